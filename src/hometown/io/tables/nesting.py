"""The fields inside nested records, as columns that are named by their path, such as `author.id`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias

import polars as pl

from hometown.io.tables.table import MOST_COLUMNS

Paths: TypeAlias = Mapping[str, tuple[str, ...]]
_MOST_DEPTH = 4


def paths_in_records(records: Sequence[dict[str, Any]], header: Sequence[str]) -> Paths:
    """The keys that lead to each nested field of some JSON records."""

    def below(record: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for key, value in record.items():
            if path:
                yield (*path, key)
            if type(value) is dict and len(path) + 1 < _MOST_DEPTH:
                yield from below(value, (*path, key))

    return _named(dict.fromkeys(path for record in records for path in below(record, ())), header)


def paths_in_schema(schema: Mapping[str, Any]) -> Paths:
    """The same for a table's columns of structs."""

    def below(dtype: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        for field in dtype.fields if dtype == pl.Struct and len(path) < _MOST_DEPTH else ():
            yield (*path, field.name)
            yield from below(field.dtype, (*path, field.name))

    return _named((path for name, dtype in schema.items() for path in below(dtype, (name,))), list(schema))


def _named(paths: Iterable[tuple[str, ...]], header: Sequence[str]) -> Paths:
    named = ((".".join(path), path) for path in paths)
    return {name: path for name, path in islice(named, MOST_COLUMNS) if name not in header}


def values_at(values: Any, keys: Sequence[str]) -> list[Any]:
    """What each JSON value holds under these keys, one within the other."""
    for key in keys:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values


def field_at(header: Sequence[str], path: Sequence[str]) -> pl.Expr:
    """A table's column or a field within it, whatever Polars would take the column's name for."""
    column = pl.nth(header.index(path[0]))
    for key in path[1:]:
        column = column.struct.field(key)
    return column
