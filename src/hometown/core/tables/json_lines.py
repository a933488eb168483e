"""JSON, one record a line or as one document, and flat records as a table."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import polars as pl

from hometown.core.errors import InputError
from hometown.core.tables.table import SAMPLE_ROWS, Batch, Damage, Pick, Table
from hometown.core.tables.text import HEAD_BYTES, MIB, File, Lines, Span

LINE_LIMIT_BYTES = 32 * MIB
NESTING_LIMIT = 500
LEAST_PART_BYTES, MOST_PART_BYTES = 16 * MIB, 128 * MIB

_TO_LINES = "Save it with one record a line, as `jq -c '.[]'` does to a list."
_UNREADABLE = (ValueError, msgspec.DecodeError)
_SURVEYED_RECORDS = 50
_PLAIN_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}


class Records(NamedTuple):
    """Decoded records, the line of each, and how many bytes they came from."""

    items: list[Any]
    lines: Sequence[int]
    size: int


def _last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def _last_document_end(data: bytes) -> int:
    """In indented JSON, only a document's own closing bracket starts a line."""
    closing = max(data.rfind(b"\n}"), data.rfind(b"\n]"))
    return 0 if closing < 0 else data.find(b"\n", closing + 1) + 1


def open_json(file: File) -> Span:
    """The whole of a JSON file."""
    head = file.first_bytes().decode(file.encoding, errors="replace").lstrip("\ufeff \t\r\n")
    is_indented = re.match(r"[\[{\s]*\n|\[\s*\{.*,\s*\n", head)
    last_end = _last_document_end if is_indented else _last_line_end
    return Span(file, Lines(last_end, LINE_LIMIT_BYTES, 4 * MIB, _TO_LINES))


def split_json(span: Span) -> list[Span]:
    """Parts for workers to read."""
    even = span.size // (4 * pl.thread_pool_size()) + 1
    return (
        span.split(min(max(even, LEAST_PART_BYTES), MOST_PART_BYTES))
        if span.lines.last_end is _last_line_end
        else [span]
    )


def read_records(span: Span, kind: Any, damage: Damage, block_bytes: int | None = None) -> Iterator[Records]:
    """Each block's records as msgspec decodes them to a type. A list stands for its items."""
    decode = msgspec.json.Decoder(kind, strict=False).decode
    split = _lines if span.lines.last_end is _last_line_end else _documents
    number = 1
    for block in span.blocks(block_bytes):
        items, lines = [], []
        for text, line_breaks in split(block):
            if len(text) > LINE_LIMIT_BYTES + 1:
                raise _past_limit(
                    span, number, f"larger than the limit of {LINE_LIMIT_BYTES // MIB} MiB. {_TO_LINES}"
                )
            try:
                try:
                    items.append(decode(text))
                    lines.append(number)
                except _UNREADABLE:
                    mended = _mended(bytes(text), decode, number, damage)
                    items += mended
                    lines += [number] * len(mended)
            except RecursionError:
                raise _past_limit(
                    span, number, f"nested deeper than the limit of {NESTING_LIMIT} levels."
                ) from None
            number += line_breaks
        yield Records(items, lines, len(block))


def _past_limit(span: Span, line: int, limit: str) -> InputError:
    return InputError(f"{span.where(line)}: the JSON is {limit}")


def _lines(block: bytes) -> Iterator[tuple[memoryview, int]]:
    view, start, size = memoryview(block), 0, len(block)
    while start < size:
        end = block.find(b"\n", start) + 1 or size
        yield view[start:end], 1
        start = end


def _documents(block: bytes) -> Iterator[tuple[memoryview, int]]:
    for document in re.split(rb"(?<=\n[\]}]\n)|(?<=\n[\]}]\r\n)|(?<=\n[\]}])(?=[\[{])", block):
        yield memoryview(document), document.count(b"\n")


def _mended(line: bytes, decode: Callable[[Any], Any], number: int, damage: Damage) -> list[Any]:
    """The records of a line that is blank, a list, or holds what Python writes and JSON forbids."""
    line = line.removeprefix(b"\xef\xbb\xbf").strip()
    if not line or line.startswith(b"```"):
        return []
    try:
        if re.search(rb"NaN|Infinity|\\u[dD][89a-fA-F]", line):  # half an emoji, in a text cut short
            line = json.dumps(json.loads(line, parse_constant=lambda _: None), ensure_ascii=False).encode(
                errors="replace"
            )
        line.decode()
        msgspec.json.decode(
            line, type=msgspec.Raw
        )  # too deep a line is refused, whatever else is wrong with it
        is_list = re.match(rb"\[\s*[{\]]", line)
        items = msgspec.json.decode(line, type=list[msgspec.Raw]) if is_list else [msgspec.Raw(line)]
    except UnicodeDecodeError:
        damage.add(number, "it is not UTF-8, as JSON must be whatever --encoding says.")
        return []
    except _UNREADABLE:
        damage.add(number, "it is not valid JSON, or is cut short.")
        return []
    records = []
    for item in items:
        try:
            records.append(decode(item))
        except _UNREADABLE as error:
            damage.add(number, f"it is not a record of this file's format ({error}).")
    return records


def survey(span: Span) -> list[dict[str, bytes]]:
    """The first records' keys, each with the first bytes of its value: enough to tell formats apart."""
    records: list[dict[str, msgspec.Raw]] = []
    for blocks, read in enumerate(read_records(span, dict[str, msgspec.Raw], Damage(), HEAD_BYTES)):
        records += read.items
        if records or blocks > 10:
            break
    return [
        {key: bytes(memoryview(value)[:20]) for key, value in record.items()}
        for record in records[:_SURVEYED_RECORDS]
    ]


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
    header = _keys(records)[:2_000]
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
