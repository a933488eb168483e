"""The records of a JSON file, and flat records or GeoJSON features as a table.

Records are read a line at a time, so any other layout is first rewritten so.
"""

import mmap
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
import polars as pl
from msgspec import Raw

from hometown.core.errors import InputError
from hometown.io.tables.nesting import Paths, paths_in_records, values_at
from hometown.io.tables.table import (
    MOST_BROKEN,
    MOST_COLUMNS,
    SAMPLE_ROWS,
    Damage,
    InputTable,
    Pick,
    RawRows,
    too_broken,
)
from hometown.io.tables.text import HEAD_BYTES, MIB, File, Lines, Span

LINE_LIMIT_BYTES = 32 * MIB
NESTING_LIMIT = 500
LEAST_PART_BYTES, MOST_PART_BYTES = 16 * MIB, 128 * MIB
# Small blocks decode quickest, as their records stay in the processor's cache until they are used.
BLOCK_BYTES = MIB // 4
_CLOSE_TOGETHER_BYTES = 4 * MIB

_TO_LINES = "Save it with one post a line, as `jq -c '.data[]'` does to the list under `data`."
_TOO_DEEP = f"the JSON is nested deeper than the limit of {NESTING_LIMIT} levels."
_UNREADABLE = (ValueError, msgspec.DecodeError)
_SAMPLE_RECORDS = 50
_SHORT_LINE_BYTES, _PROBE_BYTES = 500, 10_000
_MOST_WRONG_KEYS = 2_000
_BLANK_LINES = re.compile(rb"\s*\n")
_ONE_LINE = bytes.maketrans(b"\r\n\0", b"  \n")
# What Python writes and JSON forbids: NaN, and half an emoji in a text that was cut short.
_NOT_JSON = re.compile(
    rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|(?<=[:,\[ ])((?-i:NaN|-?Infinity))(?=\s*[,}\]])",
    re.IGNORECASE,
)
_MAYBE_NOT_JSON = (b"NaN", b"Infinity", b"\\ud", b"\\uD")

FLAT_BLOCK_BYTES = MIB

_PLAIN_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}
_MOST_STRUCT_KEYS = 64
_BLOCKS_IN_BATCH = 32


class Records(NamedTuple):
    """Decoded records, the line of each, and how many bytes they came from."""

    items: list[Any]
    lines: Sequence[int]
    size: int


def _last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def open_json(file: File) -> Span:
    """The whole of a JSON file, with whole records on each line."""
    if _is_document(file):
        file = File.holding(_as_lines(file.plain()), name=file.name, unit="record")
    return Span.of(file, Lines(_last_line_end, LINE_LIMIT_BYTES, _TO_LINES))


def _is_document(file: File) -> bool:
    """Whether it is a list, GeoJSON, or records that span lines or share one."""
    head = file.head.removeprefix(BOM_UTF8).lstrip()
    if head.startswith(b"["):
        return not re.match(rb".*\]\s*\n\s*[\[{]", head)
    is_unbroken = len(file.head) >= HEAD_BYTES and b"\n" not in head
    if is_unbroken and b"\n" not in (start := file.first_bytes(LINE_LIMIT_BYTES + 1)):
        return len(start) > LINE_LIMIT_BYTES or b'"FeatureCollection"' in head
    return bool(re.match(rb'\{(\s*\n|.*\n[ \t]+"|.*"FeatureCollection")', head))


def _as_lines(file: File) -> Iterator[bytes]:
    with file.opened() as (stream, _):
        data: Any = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        values = msgspec.json.Decoder(Raw).decode_lines(
            memoryview(_as_strict_json(data))[3 * (data[:3] == BOM_UTF8) :]
        )
        records = _records_among(values)
        while some := list(islice(records, 10_000)):
            yield b"\0".join([*some, b""]).translate(_ONE_LINE)
    except _UNREADABLE as error:
        found = re.search(r"\(byte (\d+)\)", str(error))
        line = 1 + sum(piece.count(b"\n") for piece in file.pieces(stop=found and int(found[1])))
        raise InputError(f"{file.name}, line {line:,}: the JSON is cut off or damaged ({error}).") from None
    except RecursionError:
        raise InputError(f"{file.name}: {_TOO_DEEP}") from None


def _as_strict_json(data: Any) -> Any:
    if comma := re.search(rb",\s*\]\s*\Z", data[-100:]):  # as a loop leaves after a list's last item
        data = data[: -len(comma[0])] + b"]"
    if all(data.find(sign) < 0 for sign in _MAYBE_NOT_JSON):
        return data
    with suppress(*_UNREADABLE):  # most such signs are whole emoji, or words in a text
        msgspec.json.Decoder(Raw).decode_lines(data)
        return data
    return _NOT_JSON.sub(lambda found: b"?" if found[1] else b"null" if found[2] else found[0], data)


def _records_among(values: Iterable[Raw]) -> Iterator[Raw]:
    """A list stands for its items, and a GeoJSON collection for its features."""
    for value in values:
        if memoryview(value)[0] == ord("["):
            yield from _records_among(msgspec.json.decode(value, type=list[Raw]))
        elif b'"FeatureCollection"' in bytes(memoryview(value)[:HEAD_BYTES]):
            keys = msgspec.json.decode(value, type=dict[str, Raw])
            yield from _records_among([keys["features"]]) if "features" in keys else [value]
        else:
            yield value


def split_json(span: Span) -> list[Span]:
    """Parts for workers to read."""
    even = span.size // (8 * pl.thread_pool_size()) + 1
    return span.split(min(max(even, LEAST_PART_BYTES), MOST_PART_BYTES))


def read_records(
    span: Span, kind: Any, damage: Damage, block_bytes: int | None = None, *, usual: Any = None
) -> Iterator[Records]:
    """Each block's records as msgspec decodes them to a type.

    `usual` is a narrower, quicker type, which a block may come as if all its lines fit it.
    """
    decoder, quick = (msgspec.json.Decoder(each, strict=False) for each in (kind, usual or kind))
    line, stretch_bytes, most_broken = 1, 0, damage.count + MOST_BROKEN
    for block in span.blocks(block_bytes or BLOCK_BYTES):
        if stretch_bytes >= _CLOSE_TOGETHER_BYTES:
            stretch_bytes, most_broken = 0, damage.count + MOST_BROKEN
        stretch_bytes += len(block)
        is_text = _is_utf8(block)
        if is_text and (items := _clean_lines(block, quick)):
            yield Records(items, range(line, line := line + len(items)), len(block))
        else:
            records, line = _line_by_line(span, block, line, decoder, damage, is_text, most_broken)
            yield records


def _is_utf8(block: bytes) -> bool:
    """msgspec checks only the values that it decodes, which differ from command to command."""
    try:
        return block.isascii() or bool(
            len(pl.Series([block]).cast(pl.String))
        )  # four times as quick as `decode`
    except pl.exceptions.ComputeError:
        return False


def _clean_lines(block: bytes, decoder: msgspec.json.Decoder[Any]) -> list[Any]:
    """The records in one call, if each line holds one. Only with short lines is that quicker."""
    if block.count(b"\n", 0, _PROBE_BYTES) * _SHORT_LINE_BYTES < min(len(block), _PROBE_BYTES):
        return []
    with suppress(*_UNREADABLE, RecursionError):
        if len(items := decoder.decode_lines(block)) == block.count(b"\n"):
            return items
    return []


def _line_by_line(
    span: Span,
    block: bytes,
    line: int,
    decoder: msgspec.json.Decoder[Any],
    damage: Damage,
    is_text: bool,
    most_broken: int,
) -> tuple[Records, int]:
    """The records, and the number of the line after them."""
    items, lines, view, start = [], [], memoryview(block), 0
    while start < len(block):
        end = block.find(b"\n", start) + 1 or len(block)
        try:
            if block[start] <= ord(" ") and (blank := _BLANK_LINES.match(block, start)):
                start, line = blank.end(), line + block.count(b"\n", start, blank.end())
                continue
            try:
                items.append(decoder.decode(view[start:end] if is_text else block[start:end].decode()))
                lines.append(line)
            except _UNREADABLE:
                items += _unusual_line(block[start:end], decoder.type, line, damage)
                lines += [line] * (len(items) - len(lines))
                if damage.count > most_broken:
                    raise too_broken(span.file.name) from None
        except RecursionError:
            raise InputError(f"{span.where(line)}: {_TOO_DEEP}") from None
        start, line = end, line + 1
    return Records(items, lines, len(block)), line


def _unusual_line(line: bytes, kind: Any, number: int, damage: Damage) -> list[Any]:
    """The records of a line that holds several, or one with a value of the wrong type."""
    line = line.removeprefix(BOM_UTF8).rstrip(b", \t\r\n")
    if line.startswith(b"```"):
        return []
    try:
        line.decode()
        values = msgspec.json.Decoder(Raw).decode_lines(_as_strict_json(line))
        records = [_decoded(value, kind, damage) for value in _records_among(values)]
    except UnicodeDecodeError:
        damage.add(number, "it is not UTF-8, as JSON must be whatever --encoding says.")
        return []
    except _UNREADABLE:
        damage.add(number, "it is not valid JSON, or is cut short.")
        return []
    if strays := sum(record is None for record in records):
        damage.add(number, "it is not a record of this file's format.", strays)
    return [record for record in records if record is not None]


def _decoded(value: Raw, kind: Any, damage: Damage) -> Any:
    """A record without its values of the wrong type, so that its row stands whichever keys are asked for."""
    with suppress(msgspec.ValidationError):
        return msgspec.json.decode(value, type=kind, strict=False)
    record = msgspec.json.decode(value)
    for _ in range(_MOST_WRONG_KEYS):
        try:
            return msgspec.convert(record, kind, strict=False)
        except msgspec.ValidationError as error:
            path = str(error).partition(" - at `$")[2].rstrip("`")
        steps = [int(index) if index else key for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path)]
        if not steps:
            break
        holder = record
        for step in steps[:-1]:
            holder = holder[step]
        if holder.pop(steps[-1]):  # R writes a missing value as {}, which loses nothing
            damage.keys[".".join(step for step in steps if isinstance(step, str))] += 1
    return None


def first_keys(span: Span) -> list[dict[str, bytes]]:
    """The first records' keys: enough to tell formats apart."""
    blocks = islice(read_records(span, dict[str, Raw], Damage(), HEAD_BYTES), 10)
    records = next((block.items for block in blocks if block.items), [])
    return list(map(keys_of, records[:_SAMPLE_RECORDS]))


def keys_of(record: dict[str, Raw]) -> dict[str, bytes]:
    """A record's keys, each with the first bytes of its value."""
    return {key: bytes(memoryview(value)[:200]) for key, value in record.items()}


@dataclass(frozen=True)
class _FlatRecords:
    span: Span
    header: Sequence[str]
    paths: Paths
    row_count: int = 0

    def batches(self, pick: Pick, damage: Damage, typed: Collection[str] = ()) -> Iterator[RawRows]:
        """Small blocks decode quickest, as they stay in the processor's cache; large batches suit Polars."""
        run: list[tuple[pl.DataFrame, Sequence[int]]] = []
        types: dict[str, pl.DataType] = {}
        usual = _struct(self.header)
        for items, lines, _ in read_records(self.span, dict[str, Any], damage, FLAT_BLOCK_BYTES, usual=usual):
            rows = self._rows(items, pick)
            own = {name: dtype for name, dtype in rows.schema.items() if dtype != pl.Null}
            if len(run) == _BLOCKS_IN_BATCH or types | own != own | types:  # no value may change its type
                yield _joined(run)
                run, types = [], {}
            run.append((rows, lines))
            types |= own
        if run:
            yield _joined(run)

    def _rows(self, records: Sequence[Any], pick: Pick) -> pl.DataFrame:
        if not records or isinstance(records[0], dict):
            records = _as_flat(records)
            return _columns(records, pick([*_all_keys(records), *self.paths]), self.paths)
        cells, width = list(chain.from_iterable(map(msgspec.structs.astuple, records))), len(self.header)
        columns = {}
        for name, cell in pick([*self.header, *self.paths]).items():
            key, *inner = self.paths.get(cell, (cell,))
            columns[name] = _series(values_at(cells[self.header.index(key) :: width], inner))
        return pl.DataFrame(columns)

    def where(self, line: int) -> str:
        return self.span.where(line)


def open_flat(span: Span) -> InputTable:
    """The table whose columns are the records' keys."""
    damage = Damage()
    head = next(read_records(span, dict[str, Any], damage, HEAD_BYTES), Records([], [], 1))
    if damage.count and not head.items:
        raise InputError(f"{span.where(damage.line)}: {damage.cause}")
    records = _as_flat(head.items[:SAMPLE_ROWS])
    header = _all_keys(records)[:MOST_COLUMNS]
    paths = paths_in_records(records, header)
    parts = [
        _FlatRecords(part, header, paths, part.size * len(head.items) // head.size)
        for part in split_json(span)
    ]
    header = [*header, *paths]
    sample = _columns(records, {key: key for key in header if key}, paths).cast({pl.Null: pl.String})
    is_geojson = bool(head.items) and _is_feature(head.items[0])
    geometry = ("geometry", None) if is_geojson else None
    return InputTable(span.file.name, header, sample, parts, geometry=geometry, nested=list(paths))


def _is_feature(record: dict[str, Any]) -> bool:
    return record.get("type") == "Feature" and "geometry" in record


def _as_flat(records: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """GeoJSON features as their properties and their `geometry`."""
    if not (records and _is_feature(records[0])):
        return records
    properties = (found if isinstance(found := record.get("properties"), dict) else {} for record in records)
    return [
        own | {"geometry": record.get("geometry")} for own, record in zip(properties, records, strict=True)
    ]


def _joined(run: Sequence[tuple[pl.DataFrame, Sequence[int]]]) -> RawRows:
    tables, lines = zip(*run, strict=True)
    rows = pl.concat(tables, how="diagonal_relaxed", rechunk=True)
    return RawRows(rows, lambda row: next(islice(chain(*lines), row, None)))


def _struct(header: Sequence[str]) -> type[msgspec.Struct] | None:
    """Records with no keys but these, which decode several times quicker than dictionaries."""
    # Every record has room for every key, and msgspec takes no key that JSON must escape.
    if (
        len(header) > _MOST_STRUCT_KEYS
        or "geometry" in header
        or re.search(r'["\\\x00-\x1f]', "".join(header))
    ):
        return None
    keys = {f"field_{place}": key for place, key in enumerate(header)}
    fields = [(field, Any, None) for field in keys]
    return msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def _all_keys(records: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records)))


def _columns(records: Sequence[dict[str, Any]], picked: Mapping[str, str], paths: Paths) -> pl.DataFrame:
    return pl.DataFrame(
        {name: _series(values_at(records, paths.get(cell, (cell,)))) for name, cell in picked.items()}
    )


def _series(values: list[Any]) -> pl.Series:
    """Values of one plain type as they are, and others as text, so that no id meets a float on the way."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pl.Series(values, dtype=pl.Null)
    if len(kinds) == 1 and (dtype := _PLAIN_TYPES.get(next(iter(kinds)))):
        with suppress(TypeError, OverflowError):  # a number past 64 bits
            return pl.Series(values, dtype=dtype)
    if kinds == {list}:
        spelled = pl.Series(msgspec.json.Encoder().encode_lines(values).decode().split("\n")[:-1])
        return spelled.set(spelled == "null", None)
    spell = str if kinds.isdisjoint((list, dict)) else _spelled
    return pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
