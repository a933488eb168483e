"""The keyword options that every function which reads files accepts."""

from collections.abc import Mapping
from datetime import date
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

FilePath: TypeAlias = str | PathLike[str]

# A path, folder or glob; a pandas, Polars, Arrow or GeoPandas table; or a list of these.
Source: TypeAlias = Any


class ReadOptions(TypedDict, total=False):
    """How to read the input. A missing key and None both mean the default."""

    times: str | None
    """What times without a zone mean: "utc", "local", or a zone such as "Asia/Tokyo"."""
    columns: Mapping[str, str] | None
    """Our field's name to the table's column name."""
    date_order: Literal["dmy", "mdy"] | None
    encoding: str | None
    start: str | date | None
    """Keep posts from this day or instant on."""
    end: str | date | None
    """Keep posts through this day, or before this instant."""
    bot_apps: FilePath | None
    """A file of app names, one a line, that replaces the bundled list."""
    scheduler: str | None
    """The address of a Dask scheduler to run on."""
