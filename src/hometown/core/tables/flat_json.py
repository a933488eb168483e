"""Flat JSON records as a table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from hometown.core.errors import InputError
from hometown.core.tables.delimited import MOST_COLUMNS
from hometown.core.tables.json_lines import Records, read_records, split_json
from hometown.core.tables.table import SAMPLE_ROWS, Batch, Damage, Pick, Table
from hometown.core.tables.text import HEAD_BYTES, Span

_PLAIN_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}


@dataclass(frozen=True)
class _FlatRecords:
    span: Span
    row_count: int = 0

    def batches(self, pick: Pick, damage: Damage, floats: Collection[str] = ()) -> Iterator[Batch]:
        for records in read_records(self.span, dict[str, Any], damage):
            yield Batch(_columns(records.items, pick(_keys(records.items))), records.lines.__getitem__)

    def where(self, line: int) -> str:
        return self.span.where(line)


def open_flat(span: Span) -> Table:
    """The table whose columns are the records' keys."""
    damage = Damage()
    head = next(read_records(span, dict[str, Any], damage, HEAD_BYTES), Records([], [], 1))
    if damage.count and not head.items:
        raise InputError(f"{span.where(damage.line)}: {damage.cause}")
    records = head.items[:SAMPLE_ROWS]
    header = _keys(records)[:MOST_COLUMNS]
    parts = [_FlatRecords(part, part.size * len(head.items) // head.size) for part in split_json(span)]
    sample = _columns(records, {key: key for key in header if key})
    return Table(span.file.name, header, sample, parts)


def _keys(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records)))


def _columns(records: Sequence[dict[str, Any]], picked: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame(
        {name: _series([record.get(key) for record in records]) for name, key in picked.items()}
    )


def _series(values: list[Any]) -> pl.Series:
    """Values of one plain type as they are, and others as text, so that no id meets a float on the way."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and (dtype := _PLAIN_TYPES.get(next(iter(kinds)))):
        with suppress(TypeError, OverflowError):  # a number past 64 bits
            return pl.Series(values, dtype=dtype)
    spell = str if kinds.isdisjoint((list, dict)) else _spelled
    return pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
