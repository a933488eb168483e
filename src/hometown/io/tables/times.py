"""Dates and times. We work out each spelling's format from an example, and Polars parses by it."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple

import polars as pl

from hometown.core.dates import zone_names, zone_rules

DateOrder = Literal["dmy", "mdy", "ymd"]

UTC_TIME, CLOCK_TIME = pl.Datetime("us", "UTC"), pl.Datetime("us")

_CLOCK = re.compile(
    r"(?:\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[AaPp][Mm]\b)?"
    r"|(?<=\d{8}[T ])(?P<compact>\d{4}(?:\d\d)?))"
    r"(?P<zone> ?(?P<name>(?:Z|UTC|GMT|[A-Z]{1,4}T|MSK)\b)? ?(?P<offset>[-+]\d\d(?::?\d\d)?\b)?(?: UTC)?)",
    re.IGNORECASE,
)
_WORDS = re.compile(
    r"(?P<remark>[(\[][^%\0)\]]*[)\]])|(?P<number>\d+)|(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?P<long_month>[a-z]*)|(?P<weekday>mon|tue|wed|thu|fri|sat|sun)(?P<long_weekday>[a-z]*)"
    r"|(?P<other>(?!(?:st|nd|rd|th|of|at|t)(?![a-z]))[a-z]+|[^-/., \0年月日a-z])|[a-z]+",
    re.IGNORECASE,
)
_MAY_NAME_ZONE = re.compile(r".(?!(?i:mon|tue|wed|thu|fri|sat|sun)).*?[A-Za-z]{2}")
_RESPELLINGS = {
    r"\s+": " ",
    r"([^-+\d]\d\d?:\d\d(?::\d\d)?) ?\(([A-Z]{3,5})\)": "$1 $2",
    r"(:\d\d:\d\d),(\d)": "${1}.$2",
    r"(?i)\b([ap])\. ?m\.?": "${1}m",
    r"(?i)((?:^| )(?:1[3-9]|2\d|00?):[\d:]+) ?[ap]m\b": "$1",
    r"(?i)\b(sep)t\b|\b(tue)s\b|\b(thu)rs?\b": "$1$2$3",
    r"(?i)(:\d\d ?(?:[ap]m ?)?(?:utc|gmt)?[-+])(\d)\b": "${1}0$2",
}
_END_OF_DAY = r"([ T])24(:00(?::00)?(?:[^:\d]|$))"
_YEAR_LAST = r"^\s*(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d\d)(?:\D|$)"
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2099
_SPREADSHEET_DAY_OF_1970 = 25_569
_MOST_SHAPES = 5_000


class Times(NamedTuple):
    """Each value is in one of the two, or in neither if it is missing or unreadable."""

    instants: pl.Series
    """Times that carry an offset or count from the epoch, in UTC."""
    clocks: pl.Series
    """Times with no zone."""


class _Spelling(NamedTuple):
    format: str
    zone_name: str | None
    """Such as UTC or JST, unless the format reads an offset."""


def parse_times(values: pl.Series, order: DateOrder | None = None, zone: str | None = None) -> Times:
    """Read a column of any type.

    Dates such as 01/02/2024 are read only if `order` is given, and times in CST only if `zone` has one.
    """
    if values.dtype.is_numeric():
        return _from_numbers(values)
    if values.dtype in (pl.Datetime, pl.Date):
        return _sorted_by_zone(values)
    if values.dtype != pl.String or not values.count():
        return _sorted_by_zone(pl.repeat(None, len(values), dtype=CLOCK_TIME, eager=True))
    first = values[values.is_not_null().arg_max() or 0]
    if first.isdigit():
        times = _from_numbers(values.cast(pl.Int64, strict=False))
    else:
        times = _parsed_as(values, _spelling_of(first, order, expects_one_offset=True), zone)
    if times.instants.count() + times.clocks.count() == values.count():
        return times
    left = (values.is_not_null() & times.instants.is_null() & times.clocks.is_null()).arg_true()
    others = _parsed_by_shape(values.gather(left), order, zone)
    return Times(*(column.scatter(left, other) for column, other in zip(times, others, strict=True)))


def _parsed_by_shape(values: pl.Series, order: DateOrder | None, zone: str | None) -> Times:
    """Texts that differ only in their digits are spelled alike."""
    text = values.str.normalize("NFKC").str.strip_chars()
    for pattern, replacement in _RESPELLINGS.items():
        text = text.str.replace_all(pattern, replacement) if text.str.contains(pattern).any() else text
    # An epoch time with an exponent counts only if the spreadsheet kept its seconds.
    is_number = text.str.contains(r"^\d+([.,]\d+)?$|^\d[.,]\d{9,}[eE]\+?\d+$")
    times = _from_numbers(text.set(~is_number, None).str.replace(",", ".").cast(pl.Float64, strict=False))
    is_end_of_day = text.str.contains(_END_OF_DAY)
    text = text.str.replace(_END_OF_DAY, "${1}00$2") if is_end_of_day.any() else text
    rows = pl.DataFrame(
        {"text": text, "shape": text.str.replace_many(dict.fromkeys("123456789", "0"))}
    ).with_row_index()
    shapes = defaultdict(list)
    for shape in rows["shape"].value_counts(sort=True)["shape"].head(_MOST_SHAPES):
        if spelling := _spelling_of(shape, order):
            shapes[spelling].append(shape)
    for spelling, alike in shapes.items():
        some = rows.filter(pl.col("shape").is_in(alike))
        for column, parsed in zip(times, _parsed_as(some["text"], spelling, zone), strict=True):
            column.scatter(some["index"], parsed)
    return Times(*(column + is_end_of_day.cast(pl.Int64) * timedelta(days=1) for column in times))


def _spelling_of(text: str, order: DateOrder | None, *, expects_one_offset: bool = False) -> _Spelling | None:
    """The format of an example, whatever the values of its digits. None if it is no date."""
    if len(text) > 100 or "\0" in text:
        return None
    clock, clock_format, zone_name = _CLOCK.search(text), "", None
    if clock:
        text, offset = f"{text[: clock.start()]}\0{text[clock.end() :]}", clock["offset"]
        fraction = len(clock["fraction"] or ".") - 1
        clock_format = (
            "%H%M%S"[: len(clock["compact"])]
            if clock["compact"]
            else ("%I:%M" if clock["half"] else "%H:%M")
            + (":%S" if clock["seconds"] else "")
            + (f".%{fraction}f" if fraction in (3, 6) else "%.f" if fraction else "")
            + re.sub(r"\w+", "%p", clock["half"] or "")
        )
        # Polars is several times quicker where the zone is only letters to skip.
        if not offset or (expects_one_offset and not offset.strip("+-:0")):
            clock_format += clock["zone"]
            zone_name = "UTC" if offset else clock["name"] and clock["name"].upper()
        else:
            clock_format += clock["zone"].replace(offset, "%#z" if len(offset) == 3 else "%z")
    words = list(_WORDS.finditer(text))
    numbers = [word["number"] for word in words if word["number"]]
    fields = _date_fields(numbers, any(word["month"] for word in words), order)
    # A remark such as (JST) may be all that tells the zone.
    hides_zone = not (clock and clock["zone"].strip()) and any(
        _MAY_NAME_ZONE.match(word["remark"] or "") for word in words
    )
    if not fields or hides_zone or any(word["other"] for word in words):
        return None

    def spelled(word: re.Match[str]) -> str:
        if word["month"] or word["weekday"]:
            code = "%b" if word["month"] else "%a"
            return code.upper() if word["long_month"] or word["long_weekday"] else code
        return fields.pop(0) if word["number"] else word[0]

    return _Spelling(_WORDS.sub(spelled, text).replace("\0", clock_format), zone_name)


def _date_fields(numbers: list[str], has_month_name: bool, order: DateOrder | None) -> list[str]:
    """What each of a date's numbers stands for."""
    digits = [len(number) for number in numbers]
    if digits == [8] and not has_month_name:
        return ["%Y%m%d"]
    if len(digits) != 3 - has_month_name:
        return []
    letters: str | None = "ymd" if digits[0] == 4 else "dmy" if has_month_name else order
    if has_month_name and letters:
        letters = letters.replace("m", "")
    sizes = dict(zip(letters or "", digits, strict=False))
    if sizes.get("y") not in (2, 4) or max(sizes.get("m", 1), sizes["d"]) > 2:
        return []
    return ["%Y" if size == 4 else f"%{letter}" for letter, size in sizes.items()]


def _parsed_as(values: pl.Series, spelling: _Spelling | None, zone: str | None) -> Times:
    offsets = _offsets_named(spelling.zone_name, zone) if spelling and spelling.zone_name else set()
    if spelling is None or offsets is None:
        return parse_times(values.clear(len(values)))
    times = values.str.to_datetime(spelling.format, time_unit="us", strict=False, cache=False)
    # %Y makes the first century of 01-02-24, which is another spelling.
    too_early = times.to_physical() < -(2**53)
    times = times.set(too_early, None) if too_early.any() else times
    for offset in offsets:
        times = (times - offset if offset else times).cast(UTC_TIME)
    return _sorted_by_zone(times)


def unplaced_zone(text: str, order: DateOrder | None, zone: str | None) -> str | None:
    """The abbreviation in a time, if that is what keeps it from being read."""
    name = (spelling := _spelling_of(text.strip(), order)) and spelling.zone_name
    return name if name and _offsets_named(name, zone) is None else None


def _offsets_named(name: str, zone: str | None) -> set[timedelta] | None:
    """The one offset that an abbreviation stands for; none if it means the zone's clock; None if several."""
    if name in ("Z", "UTC", "GMT"):
        return {timedelta()}
    own = _abbreviations(zone) if zone else {}
    if offsets := own.get(name) or _abbreviations(None).get(name):
        return offsets if len(offsets) == 1 else set() if name in own else None
    # The database has no letters for many zones, such as Singapore's SGT.
    return set() if own and not any(map(str.isalpha, own)) and zone != "UTC" else None


@cache
def _abbreviations(zone: str | None) -> dict[str, set[timedelta]]:
    """What a zone, or any zone, has called its offsets since social media began."""
    found = defaultdict(set)
    for clock in map(zone_rules, [zone] if zone else zone_names()):
        for year in range(2006, 2030, 3):
            for time in (datetime(year, month, 15, tzinfo=clock) for month in (1, 7)):
                found[time.tzname() or ""].add(time.utcoffset() or timedelta())
    return dict(found)


def date_orders(values: pl.Series) -> dict[DateOrder | None, int]:
    """For each order, the first row whose date can be read no other way; under None, the first ambiguous."""
    # A quick look at the third letter spares ISO dates and epoch numbers the regular expression.
    if (
        values.dtype != pl.String
        or values.str.head(3).cast(pl.UInt16, strict=False).count() == values.count()
    ):
        return {}
    parts = values.str.extract_groups(_YEAR_LAST).struct.unnest()
    first, second, third = (part.cast(pl.Int16, strict=False) for part in parts)
    # 16/01/04 is a day of 2016 or of 2004. The last number is the year only if it varies the less.
    # No year counts as too late, so that a file reads the same whenever it is read.
    fits_year_first = (second <= 12) & third.is_between(1, 31) & (parts[:, 2].str.len_bytes() == 2)
    may_be_year_first = fits_year_first.all() and first.n_unique() <= third.n_unique()
    is_day_first = first.is_between(13, 31) & (second <= 12)
    cases: dict[DateOrder | None, pl.Series] = {
        "dmy": is_day_first & (not may_be_year_first),
        "mdy": second.is_between(13, 31) & (first <= 12),
        None: ((first <= 12) | may_be_year_first) & (second <= 12),
    }
    return {order: rows.arg_true()[0] for order, rows in cases.items() if rows.any()}


def is_time_of_day(values: pl.Series) -> bool:
    """Whether a column holds clock times or hours, whose dates stand elsewhere."""
    text = values.cast(pl.String) if values.dtype.is_numeric() or values.dtype == pl.Time else values
    if text.dtype != pl.String:
        return False
    return 2 * text.str.contains(r"^\s*(\d{1,2}:\d\d|\d{1,4}(\.0)?\s*$)").sum() > text.count()


def is_bare_date(values: pl.Series) -> bool:
    """Whether a column holds dates with no time of day."""
    if values.dtype == pl.String and values.str.contains(r"[1-9]0?:|:0?[1-9]").any():
        return False
    readings = (parse_times(values, order) for order in ("dmy", "mdy"))
    times = pl.concat(column.cast(CLOCK_TIME) for reading in readings for column in reading).drop_nulls()
    return len(times) > 0 and (times == times.dt.truncate("1d")).all()


def joined_times(day: pl.Series, clock: pl.Series, minute: pl.Series | None) -> pl.Series:
    """A date and a time of day, which may be an hour such as 8 or 0830, as one text."""
    time = clock.cast(pl.String)
    if not time.str.contains(":", literal=True).all():
        time = time.str.strip_chars().str.strip_suffix(".0").str.replace(r"^(\d\d?)(\d\d)$", "$1:$2")
        minutes = "00" if minute is None else minute.cast(pl.String).str.strip_suffix(".0").str.zfill(2)
        time = (time + ":" + minutes).zip_with(time.str.contains(r"^\d\d?$").fill_null(False), time)
    return day.cast(pl.String).str.replace(r"[ T]0?0:00.*", "") + " " + time


def _sorted_by_zone(times: pl.Series) -> Times:
    if getattr(times.dtype, "time_zone", None):
        instants = times.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
        return Times(instants, pl.repeat(None, len(times), dtype=CLOCK_TIME, eager=True))
    return Times(
        pl.repeat(None, len(times), dtype=UTC_TIME, eager=True), times.cast(CLOCK_TIME, strict=False)
    )


def _from_numbers(values: pl.Series) -> Times:
    """Seconds to nanoseconds since 1970, told apart by size; 2024033118; or a spreadsheet's count of days."""
    number = pl.col("number")
    real, whole = number.cast(pl.Float64), number.cast(pl.Int64, strict=False)
    # Dates and hours from 1990 to 2099 would, as seconds, all fall in 2033 to 2036: the less likely reading.
    is_compact = pl.any_horizontal(real.is_between(199 * 10**k, 210 * 10**k) for k in (5, 7, 9, 11))
    fraction = 0 if values.dtype.is_integer() else real - whole

    def scaled(factor: int) -> pl.Expr:
        return whole * factor + (pl.lit(factor) * fraction).round().cast(pl.Int64, strict=False)

    microseconds = (
        pl.when(is_compact)
        .then(None)
        .when(real.is_between(1e8, 5e9))
        .then(scaled(10**6))
        .when(real.is_between(1e11, 5e12))
        .then(scaled(10**3))
        .when(real.is_between(1e14, 5e15))
        .then(whole)
        .when(real.is_between(1e17, 5e18))
        .then(whole // 10**3)
    )
    seconds = ((real - _SPREADSHEET_DAY_OF_1970) * 86_400).round().cast(pl.Int64, strict=False)
    digits = pl.when(is_compact).then(whole).cast(pl.String).str.pad_end(14, "0")
    table = values.to_frame("number").select(
        instants=microseconds.cast(UTC_TIME),
        clocks=pl.when(real.is_between(*_SPREADSHEET_DAYS))
        .then((seconds * 10**6).cast(CLOCK_TIME))
        .otherwise(digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)),
    )
    return Times(*table.get_columns())
