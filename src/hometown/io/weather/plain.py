"""A plain table of station, time and amount."""

import re
from dataclasses import replace
from datetime import time
from typing import get_args

import polars as pl

from hometown.core.dates import clock_to_utc, named_zone
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.options import ReadOptions
from hometown.io.posts.local_time import fill_times
from hometown.io.posts.schema import LOCAL_TIME
from hometown.io.tables import Column, typed_rows
from hometown.io.tables.names import match_columns, zone_in_name
from hometown.io.tables.opening import open_table
from hometown.io.tables.table import InputTable
from hometown.io.tables.text import File
from hometown.io.tables.times import DateOrder, parse_times
from hometown.io.tables.values import is_missing, parse_numbers
from hometown.io.weather.records import MM_AN_INCH, Site, SiteRecords, periods
from hometown.io.weather.stations import StationFinder

_RAIN = ("precip", "precipitation", "rain", "rainfall", "prcp", "amount", "precipitation_sum", "rain_sum", "")
COLUMNS = {
    "station": Column("id", ("station_id", "id", "site", "station_name", "name")),
    "time": Column("time", ("datetime", "timestamp", "end", "hour_end", "date", "day")),
    "precip_mm": Column(
        "number", tuple(f"{rain} {unit}" for unit in ("mm", "", "in", "inch", "inches") for rain in _RAIN)
    ),
}
_INCHES = re.compile(r"(?<![a-z])(in|inch|inches)\W*$", re.IGNORECASE)
_TRACE, _UNMEASURED = ("t", "tr", "trace"), ("m", "missing", "×", "///")
# Amounts such as 999.9 and 9999 are codes for a missing value.
_LEAST_CODE = 999
_LONG_STEPS_HOURS = (3, 6, 12)
_MOST_ROWS_A_DAY = 2
# UTC by another name, so that clock times are read unchanged whatever their column is called.
_AS_WRITTEN = "Etc/GMT"


def recognises(file: File, options: ReadOptions) -> bool:
    """Whether a file among others has a time or an amount of rain, unlike a note or a list of stations."""
    header = open_table(file, COLUMNS, options).header
    return not match_columns(header, COLUMNS, options.get("columns")).keys().isdisjoint(["time", "precip_mm"])


def read(table: InputTable, finder: StationFinder, options: ReadOptions) -> list[SiteRecords]:
    """A time ends its period, whose length is the table's step. A bare date is that day at the station."""
    where = table.name
    headers = match_columns(table.header, COLUMNS, options.get("columns"))
    zoneless = "time" in headers and _lacks_zone(table, headers["time"])
    is_text = "precip_mm" in headers and table.sample[headers["precip_mm"]].dtype == pl.String
    columns = COLUMNS | {"precip_mm": replace(COLUMNS["precip_mm"], kind="text" if is_text else "number")}
    reading: ReadOptions = {**options, "times": _AS_WRITTEN} if zoneless else options
    rows = typed_rows(table, columns, reading, "weather table").drop_nulls(["station", "time"])
    rows = _with_amounts(rows, headers["precip_mm"], where)
    if zoneless:
        rows = _placed(rows, finder, options.get("times"), headers["time"], where)
    names = rows["station"].unique(maintain_order=True).cast(pl.String)
    rows = rows.with_columns(pl.col("station").cast(pl.String).cast(pl.Enum(names)))  # quicker to group by
    if "hours" not in rows.columns:
        steps = _steps(rows, where)
        rows = rows.with_columns(hours=pl.col("station").replace_strict(steps["station"], steps["hours"]))
    records = periods(
        rows,
        end=pl.col("time"),
        hours=pl.col("hours"),
        mm=pl.col("mm"),
        trace=pl.col("trace"),
        keep=["station"],
    )
    parts = records.partition_by("station", as_dict=True, include_key=False)
    unmeasured = records.clear().drop("station")
    return [SiteRecords(Site((name,)), parts.get((name,), unmeasured)) for name in names]


def _lacks_zone(table: InputTable, header: str) -> bool:
    zoned = (parse_times(table.sample[header], order).instants.count() for order in get_args(DateOrder))
    return zone_in_name(header) != "utc" and not any(zoned)


def _with_amounts(rows: pl.DataFrame, header: str, where: object) -> pl.DataFrame:
    written = rows["precip_mm"]
    amount, trace = parse_numbers(written, None), pl.repeat(False, rows.height, eager=True)
    if written.dtype == pl.String and amount.null_count() > written.null_count():
        lower = written.str.to_lowercase()
        trace = lower.is_in(_TRACE).fill_null(False)
        unreadable = written.filter(
            amount.is_null() & ~trace & ~is_missing(written) & ~lower.is_in(_UNMEASURED)
        )
        if len(unreadable):
            raise InputError(
                f"{where}: {unreadable[0][:20]!r} in `{header}` is not an amount. "
                "Write a number, T for a trace, or nothing where it was not measured."
            )
        amount = amount.set(trace, 0)
    scale = MM_AN_INCH if _INCHES.search(header) else 1
    return rows.with_columns(mm=amount.set(amount >= _LEAST_CODE, None) * scale, trace=trace)


def _placed(
    rows: pl.DataFrame, finder: StationFinder, times: str | None, header: str, where: object
) -> pl.DataFrame:
    """Times with no zone in UTC. Dates also get their `hours`."""
    clock, zone = rows["time"].dt.replace_time_zone(None), named_zone(times)
    if (clock.dt.time() == time()).all():
        if rows.height > _MOST_ROWS_A_DAY * rows.n_unique(["station", "time"]):
            raise InputError(
                f"{where}: a station has many rows a day. Put the date and the hour in `{header}`."
            )
        rows, clock, zone = rows.with_columns(hours=24), clock.dt.offset_by("1d"), None
    elif zone_in_name(header) == "local" and zone in (None, "UTC"):
        zone = None
    elif times is None:
        raise InputError(
            f"{where}: the times in `{header}` have no zone or UTC offset. Add the offset, call the column "
            "`time_utc` or `time_local`, or say what they are with --times, such as `--times Asia/Tokyo`."
        )
    else:
        warn(
            f"{where}: the times have no zone, and were read as {zone or 'local'} time, as --times says. "
            "If only the posts' are, call this column `time_utc` or `time_local`."
        )
    if zone:
        return rows.with_columns(time=clock_to_utc(clock, zone))
    points = finder.points(rows["station"].unique(), where)
    located = rows.select("station", clock.alias(LOCAL_TIME)).join(
        points, on="station", how="left", maintain_order="left"
    )
    return rows.with_columns(fill_times(located, ["time"], by_account=False)["time"])


def _steps(rows: pl.DataFrame, where: object) -> pl.DataFrame:
    """Each station's `hours`: the table's shortest step, or a day for a station with only days."""
    gaps = pl.col("time").unique().sort().diff().dt.total_seconds() / 3600
    steps = rows.group_by("station").agg(hours=gaps.min())
    shortest = steps.select(pl.col("hours").min().fill_null(1)).item()
    if shortest > 25:
        raise InputError(f"{where}: the records are over a day apart. Give hourly or daily records.")
    usual = 24 if shortest >= 23 else shortest if shortest < 1 or shortest in _LONG_STEPS_HOURS else 1
    return steps.with_columns(hours=pl.when(pl.col("hours").is_between(23, 25)).then(24).otherwise(usual))
