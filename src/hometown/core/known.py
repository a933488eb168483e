"""The `--known` table of homes."""

import polars as pl

from hometown.core.options import ReadOptions, Source
from hometown.core.tables import Column, read_table


def read_known_homes(source: Source, options: ReadOptions) -> pl.DataFrame:
    """`user`, `lat`, `lon`, one row an account. Empty coordinates: it never posts from home."""
    columns = {"user": Column("id"), "lat": Column("number"), "lon": Column("number")}
    return read_table(source, columns, options, what="table of known homes")
