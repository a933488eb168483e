"""What every format's reader returns."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hometown.io.tables.times import date_orders, parse_times

MM_AN_INCH = 25.4


@dataclass(frozen=True)
class Site:
    """A station as a download names it."""

    names: tuple[str, ...] = ()
    """Ids or names, the most exact first."""
    point: tuple[float, float] | None = None
    """Latitude and longitude."""

    def __str__(self) -> str:
        return self.names[0] if self.names else f"the point {self.point}"


@dataclass(frozen=True)
class SiteRecords:
    """One site's records, with the columns that `periods` makes."""

    site: Site
    records: pl.DataFrame


def periods(
    table: pl.DataFrame,
    *,
    end: pl.Expr,
    hours: float | pl.Expr,
    mm: pl.Expr,
    trace: pl.Expr | None = None,
    keep: Sequence[str] = (),
) -> pl.DataFrame:
    """`time` (the period's end), `hours`, `precip_mm` and `wet`. `end` is in UTC, with or without the zone.

    A period with no amount or a negative one was not measured, and gets no row. `keep` names more
    columns to pass on.
    """
    wet = mm > 0 if trace is None else (mm > 0) | trace.fill_null(False)
    records = table.select(
        *keep,
        time=end.dt.replace_time_zone("UTC").dt.cast_time_unit("us"),
        hours=(hours if isinstance(hours, pl.Expr) else pl.lit(hours)).cast(pl.Float32),
        precip_mm=mm.cast(pl.Float32).fill_nan(None),
        wet=wet,
    )
    return records.filter(pl.col("precip_mm") >= 0, pl.col("time").is_not_null())


def rows_of(text: str, *, marker: str) -> list[list[str]]:
    """The rows that hold anything, all of one width, of a download with headers on several lines.

    `marker` is a header that the format always has. A spreadsheet may have changed the separator after it.
    """
    beside = re.search(re.escape(marker) + r"[^,;\t\n]*([,;\t])", text, re.IGNORECASE)
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(text.splitlines(), delimiter=beside[1] if beside else ",")
    ]
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows if any(row)]


def clock_times(texts: pl.Series) -> pl.Series:
    """Times with no zone. A spreadsheet may have respelled them; raises `ValueError` if that is ambiguous."""
    clocks = parse_times(texts, next(filter(None, date_orders(texts)), None)).clocks
    if clocks.has_nulls():
        raise ValueError(f"{texts.filter(clocks.is_null())[0]!r} is not a plain date and time")
    return clocks
