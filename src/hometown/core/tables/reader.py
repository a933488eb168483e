"""Small tables with named, typed columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path, to_polars
from hometown.core.options import ReadOptions, Source

_TYPES = {"id": pl.String(), "text": pl.String(), "number": pl.Float64(), "time": pl.Datetime("us", "UTC")}


@dataclass(frozen=True)
class Column:
    """A column to find, whatever its letter case and punctuation."""

    kind: Literal["id", "text", "number", "time"]
    aliases: tuple[str, ...] = ()
    required: bool = True


def read_table(
    source: Source, columns: Mapping[str, Column], options: ReadOptions, *, what: str
) -> pl.DataFrame:
    """Those of the columns that one file or table has, under our names. `what` names the table in errors."""
    if not is_path(source):
        table = to_polars(source)
    elif str(source).endswith(".parquet"):
        table = pl.read_parquet(source)
    else:
        table = pl.read_csv(source, infer_schema=False)
    found = []
    for name, column in columns.items():
        matches = [header for header in table.columns if header in (name, *column.aliases)]
        if matches:
            values = table[matches[0]]
            if column.kind == "time" and values.dtype == pl.String:
                values = values.str.to_datetime(time_zone="UTC")
            found.append(values.cast(_TYPES[column.kind]).alias(name))
        elif column.required:
            raise InputError(f"The {what} has no `{name}` column.")
    return pl.DataFrame(found)
