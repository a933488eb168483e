"""Posts from a platform's JSON."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from hometown.io.posts.cleaning import Cleaning
from hometown.io.posts.formats.dumps import DUMPS, DumpFormat, Notice, load_format, narrowed
from hometown.io.posts.formats.tables import inputs_of
from hometown.io.posts.schema import ACCOUNT_LEFT_OUT, CLOCK, LOCAL_TIME, NOTICE, NOTICE_COLUMNS, SCHEMA
from hometown.io.posts.statistics import NOTICES, ReadStatistics
from hometown.io.tables.json_lines import Records, first_keys, keys_of, open_json, read_records, split_json
from hometown.io.tables.table import Damage
from hometown.io.tables.text import MIB, File, Span
from hometown.io.tables.times import parse_times
from hometown.io.tables.values import parse_text

BATCH_POSTS = 20_000
_WORDS = (
    "text",
    "place_name",
    "place_country",
    "language",
    "app",
    "handle",
    "name",
    "bio",
    "profile_location",
    "community",
    "flair",
)
_TIME_TYPES: dict[type, Any] = {int: pl.Int64, float: pl.Float64}
# Mostly empty, and then not worth carrying.
_RARE = (NOTICE, ACCOUNT_LEFT_OUT, "followed")


@dataclass(frozen=True)
class DumpPosts:
    """The posts in one span of a file."""

    span: Span
    format_name: str
    """Formats hold lambdas, which do not pickle."""
    fields: frozenset[str]
    as_written: frozenset[str]
    companion: Span | None = None
    table_bytes: int = 0

    def where(self, line: int) -> str:
        return self.span.where(line)

    def with_span(self, span: Span) -> "DumpPosts":
        return replace(self, span=span)

    def batches(self, statistics: ReadStatistics) -> Iterator[pl.DataFrame]:
        form = load_format(self.format_name)
        unpack = form.unpack
        if self.companion and form.companion and unpack:
            blocks = read_records(self.companion, narrowed(form.companion.record, self.fields), Damage())
            unpack = partial(
                unpack, lookup=form.companion.make_lookup([item for block in blocks for item in block.items])
            )
        wanted = self.fields | {"user", "is_repost"}
        wanted |= inputs_of(*(value for name, value in form.tidy.items() if name in wanted))
        getters = {
            key: attrgetter(way) if isinstance(way, str) else way
            for key, way in form.fields.items()
            if (key[0] if isinstance(key, tuple) else key) in wanted
        }
        values: dict[Any, list[Any]] = {key: [] for key in getters}
        lines: list[int] = []
        notices: list[Notice] = []
        for records in read_records(self.span, narrowed(form.record, wanted), statistics.damage):
            posts, numbers = _posts_in(records, unpack, notices, statistics) if unpack else records[:2]
            lines += numbers
            for key, value_of in getters.items():
                values[key] += map(value_of, posts)
            if len(lines) + len(notices) >= BATCH_POSTS:
                yield _with_notices(self._table(form, values, lines, statistics), notices, statistics)
                values, lines, notices = {key: [] for key in getters}, [], []
        yield _with_notices(self._table(form, values, lines, statistics), notices, statistics)

    def _table(
        self,
        form: DumpFormat,
        values: Mapping[Any, list[Any]],
        lines: Sequence[int],
        statistics: ReadStatistics,
    ) -> pl.DataFrame:
        columns = []
        for key, cells in values.items():
            columns += _number_columns(key, cells) if isinstance(key, tuple) else [_column(key, cells)]
        table = pl.DataFrame(columns)
        names = table.columns
        is_unreadable = pl.repeat(False, table.height, eager=True)
        for name in {"time", LOCAL_TIME, CLOCK} & {*names}:
            instants, clocks = parse_times(table[name])
            times = (instants if name == "time" else clocks).alias(name)
            is_unreadable |= table[name].is_not_null() & times.is_null()
            table = table.with_columns(times)
        untidy = self.fields - self.as_written
        table = table.with_columns(value.alias(name) for name, value in form.tidy.items() if name in untidy)
        table = table.with_columns(parse_text(table[name]) for name in _WORDS if name in untidy & {*names})
        table = table.drop(name for name in _RARE if name in names and not table[name].count())
        is_usable = (table["user"] != "").fill_null(False)
        faults = {f"it names no account, or does so by an id rounded like 9.0E+17.{form.advice}": ~is_usable}
        faults["its time cannot be read, or has no zone."] = is_usable & is_unreadable
        for cause, rows in faults.items():
            if rows.any():
                statistics.damage.add(lines[rows.arg_true()[0]], cause, int(rows.sum()))
                is_usable &= ~rows
        statistics.rows += int(is_usable.sum())
        return table.filter(is_usable)


def _posts_in(
    records: Records, unpack: Callable[..., Any], notices: list[Notice], statistics: ReadStatistics
) -> tuple[list[Any], Sequence[int]]:
    """The posts and the line of each. Notices are added to the list."""
    posts, lines = [], []
    for record, line in zip(records.items, records.lines, strict=True):
        found = unpack(record, statistics)
        if found is None:
            statistics.damage.add(line, "it is not a record of this file's format.")
        for item in found or ():
            if type(item) is Notice:
                notices.append(item)
            else:
                posts.append(item)
                lines.append(line)
    return posts, lines


def _number_columns(names: Sequence[str], rows: list[Any]) -> list[pl.Series]:
    filled, missing = list(compress(range(len(rows)), rows)), [None] * len(names)
    numbers = chain.from_iterable([*rows[number], *missing][: len(names)] for number in filled)
    flat, places = pl.Series(list(numbers), dtype=pl.Float64), pl.Series(filled, dtype=pl.UInt32)
    return [
        flat.clear(len(rows)).scatter(places, flat.gather_every(len(names), place)).alias(name)
        for place, name in enumerate(names)
    ]


def _column(name: str, values: list[Any]) -> pl.Series:
    if name == "time":
        kind = type(next(filter(None, values), None))
        return pl.Series(name, values, _TIME_TYPES.get(kind, pl.String), strict=False)
    if SCHEMA.get(name) == pl.List:  # Polars builds one long string far quicker than many short lists
        joined = [None if ids is None else "\0".join(filter(None, ids)) for ids in values]
        return pl.Series(name, joined, pl.String).str.extract_all("[^\0]+")
    return pl.Series(name, values, SCHEMA.get(name) or NOTICE_COLUMNS.get(name, pl.String), strict=False)


def _with_notices(posts: pl.DataFrame, notices: Sequence[Notice], statistics: ReadStatistics) -> pl.DataFrame:
    if not notices:
        return posts
    statistics.skip(NOTICES, len(notices))
    rows = pl.DataFrame(notices, schema=NOTICE_COLUMNS, orient="row")
    return pl.concat([posts, rows], how="diagonal")


def plan_dump(span: Span, cleaning: Cleaning, neighbours: Callable[[str], File | None]) -> list[DumpPosts]:
    """A reader for each part of a JSON file; none if it holds no platform's format.

    `neighbours` gives the file of a name, if the input or the same folder has it.
    """
    if not (name := _format_name(first_keys(span))):
        return []
    companion = load_format(name).companion
    beside = companion and companion.name_for(span.file.name)
    file = beside and neighbours(beside)
    whole = DumpPosts(span, name, cleaning.needed, cleaning.as_written, open_json(file) if file else None)
    share = _table_bytes_per_byte(whole) if span.size > 16 * MIB else 0.25
    return [replace(whole, span=part, table_bytes=int(share * part.size)) for part in split_json(span)]


def _format_name(records: Sequence[dict[str, bytes]]) -> str | None:
    votes = [sum(map(load_format(name).recognises, records)) for name in DUMPS]
    return DUMPS[votes.index(max(votes))] if any(votes) else None


def kind_of_lines(file_name: str, data: bytes) -> Hashable:
    """What files of JSON lines must share to be joined: a platform's format, or else flat records' keys.

    None for a file that does not start with a post, as it may have to be named for holding none.
    """
    line = data.partition(b"\n")[0]
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        keys = keys_of(msgspec.json.decode(line, type=dict[str, msgspec.Raw]))
        if not (name := _format_name([keys])):
            return tuple(keys) if data.count(b"{") == data.count(b"\n") else None
        form = load_format(name)
        record = msgspec.json.decode(line, type=narrowed(form.record, frozenset()), strict=False)
        is_post = not form.unpack or form.unpack(record, ReadStatistics())
        if is_post and not (form.companion and form.companion.name_for(file_name)):
            return name
    return None


def _table_bytes_per_byte(whole: DumpPosts) -> float:
    """By the file's first megabyte, with room for what Polars' own estimate leaves out."""
    size = len(whole.span.head(MIB))
    head = replace(whole, span=replace(whole.span, stop=size))
    return max(2 * sum(batch.estimated_size() for batch in head.batches(ReadStatistics())) / size, 0.02)
