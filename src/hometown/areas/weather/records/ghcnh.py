"""NOAA's Global Historical Climatology Network hourly (GHCNh): one row a report, in UTC."""

from pathlib import Path

import polars as pl

from hometown.areas.weather.records.reading import Reading, Site, periods
from hometown.core.errors import InputError
from hometown.core.tables import Column, read_table

_AMOUNTS = {1: "precipitation"} | {hours: f"precipitation_{hours}_hour" for hours in (3, 6, 12, 24)}
_CLOCK = ("year", "month", "day", "hour", "minute")
_COLUMNS = {
    "station": Column("id", ("station_id",)),
    "date": Column("time", required=False),
    **{
        name: Column("number", required=False)
        for name in (*_CLOCK, "latitude", "longitude", *_AMOUNTS.values())
    },
    **{
        f"{amount}_{code}_code": Column("text", required=False)
        for amount in _AMOUNTS.values()
        for code in ("measurement", "quality")
    },
}
_TRACE = r"^(T|2)\b"
# Not measurable, or part of a total over a longer time. "9-Missing" says only that there is no such code.
_UNMEASURED = r"^[14-8]\b"
_SUSPECT_OR_WRONG = r"^[2367]\b"


def recognises(start: bytes) -> bool:
    """Whether a file that starts so has this format."""
    return b"_measurement_code" in start.lower()


def read(content: bytes, path: Path) -> list[Reading]:
    """Reports within an hour are running totals, so the last one stands for the hour."""
    table = read_table(path, _COLUMNS, {"times": "utc"}, what="GHCNh file")
    if set(_CLOCK) <= set(table.columns):
        table = table.with_columns(date=pl.datetime(*(pl.col(name).cast(pl.Int32) for name in _CLOCK)))
    if not {"date", "precipitation"} <= set(table.columns):
        raise InputError(f"{path}: a GHCNh file needs its `precipitation` column and its date columns.")
    absent = [pl.lit(None, pl.String).alias(name) for name in _COLUMNS if name not in table.columns]
    readings = []
    for (station,), reports in (
        table.with_columns(absent).sort("date").partition_by("station", as_dict=True).items()
    ):
        points = reports.select("latitude", "longitude").drop_nulls()
        site = Site((str(station),), points.row(-1) if points.height else None)
        readings.append(Reading(site, pl.concat(_totals(reports, hours) for hours in _AMOUNTS)))
    return readings


def _totals(reports: pl.DataFrame, hours: int) -> pl.DataFrame:
    amount = _AMOUNTS[hours]
    code, quality = pl.col(f"{amount}_measurement_code"), pl.col(f"{amount}_quality_code")
    trace = code.str.contains(_TRACE)
    unusable = code.str.contains(_UNMEASURED) | quality.str.contains(_SUSPECT_OR_WRONG)
    mm = pl.coalesce(pl.col(amount).cast(pl.Float64), pl.when(trace).then(0.0))
    hour_end = (pl.col("date") - pl.duration(seconds=1)).dt.truncate("1h") + pl.duration(hours=1)
    totals = periods(
        reports.filter(~unusable.fill_null(False)), end=hour_end, hours=hours, mm=mm, trace=trace
    )
    return totals.group_by("time", "hours", maintain_order=True).agg(
        pl.last("precip_mm"), pl.col("wet").any()
    )
