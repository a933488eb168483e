"""The days round an event that a corpus covers, and which of them are days off."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from hometown.core.arrays import Bools, Ints
from hometown.core.partitions import Partitions
from hometown.io.posts.schema import LOCAL_TIME
from hometown.report.publication import DaysOff

_TYPICAL_DAYS = 28
_THINNEST = 0.25
_GAP_HOURS = (2, 4, 8, 24)
# A gap is a stretch that has this small a part of its posts, would hold enough to tell, and would matter.
_NEXT_TO_NONE, _FEWEST_POSTS, _LEAST_PART_OF_A_DAY = 0.1, 10, 0.05


def days_off(lat: float, lon: float, first: date, last: date) -> DaysOff:
    """The weekend and public holidays of the country that holds a point. At sea there are no holidays."""
    import holidays

    from hometown.areas.gazetteer.zones import WorldZones

    countries = WorldZones("countries")
    code = countries.table.filter(key=countries.locate(np.array([lat]), np.array([lon]))[0])["zone"]
    years = range(first.year, last.year + 1)
    if not len(code) or not hasattr(holidays, code[0]):
        return DaysOff()
    calendar = holidays.country_holidays(code[0], years=years, language="en_US")
    return DaysOff(
        frozenset(calendar.weekend), {day: calendar[day] for day in calendar if first <= day <= last}
    )


def covered_days(posts: Partitions, event: date) -> tuple[Ints, Ints]:
    """The days, counted from the event, on which collection ran at all, and on which it never stopped.

    People are at home at some hours and out at others, so a part of a day cannot be compared with a whole.
    """
    hours = pl.concat(posts.map(_posts_by_hour, label="Finding the days covered"))
    if hours.is_empty():
        return np.empty(0, np.int64), np.empty(0, np.int64)
    day, hour = np.divmod(hours["hour"].to_numpy() - 24 * (event - date(1970, 1, 1)).days, 24)
    days, row = np.unique(day, return_inverse=True)
    counts = np.bincount(24 * row + hour, hours["posts"].to_numpy(), 24 * len(days)).reshape(-1, 24)
    recent = counts[days < 0][-_TYPICAL_DAYS:] if days[0] < 0 else counts
    totals = recent.sum(axis=1)
    typical = recent[2 * totals >= np.quantile(totals, 0.5, weights=totals, method="inverted_cdf")]
    has_gap: Bools = np.zeros(len(days), bool)
    whole = np.median(typical.sum(axis=1))
    for length in _GAP_HOURS:
        seen, usual = (sliding_window_view(one, length, axis=1).sum(axis=2) for one in (counts, typical))
        # The posts may only have come at another hour, unless the day lacks them or hardly any day does.
        quiet, quietest = np.quantile(usual, [0.25, 0.05], axis=0, method="lower")
        is_short: Bools = counts.sum(axis=1, keepdims=True) < whole - 0.6 * quiet
        expected = quietest + is_short * (quiet - quietest)
        is_telling = expected >= max(_FEWEST_POSTS, _LEAST_PART_OF_A_DAY * whole)
        has_gap |= (is_telling & (seen <= _NEXT_TO_NONE * expected)).any(axis=1)
    # After the event a thin day may be its effect. Before it, such a day says nothing of what is usual.
    is_active = (days >= 0) | (counts.sum(axis=1) >= _THINNEST * whole)
    return days[is_active], days[is_active & ~has_gap]


def dated(days: Ints, event: date) -> list[date]:
    """The dates of days that are counted from the event."""
    return [event + timedelta(day) for day in days.tolist()]


def _posts_by_hour(posts: pl.DataFrame) -> pl.DataFrame:
    is_located = pl.any_horizontal(pl.col("lat", "^place_west$").is_not_null())
    hours = (
        posts.lazy().filter(is_located, ~pl.col("bot")).select(hour=pl.col(LOCAL_TIME).dt.epoch("s") // 3_600)
    )
    return hours.drop_nulls().group_by("hour").len("posts").collect()
