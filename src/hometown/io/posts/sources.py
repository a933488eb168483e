"""Cuts the input into chunks that workers read by themselves."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from typing import Protocol, Self, cast

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path, listed, to_polars
from hometown.core.messages import warn
from hometown.core.options import ReadOptions, Source
from hometown.io.posts.cleaning import IMPOSSIBLE, Cleaning
from hometown.io.posts.columns import check_accounts, format_of, holds_posts, open_posts_table
from hometown.io.posts.files import Neighbours, plan_files, tell_passed_over
from hometown.io.posts.formats.tables import TableFormat
from hometown.io.posts.from_tables import RUINED_IDS, TablePosts, is_uniform, plan_table
from hometown.io.posts.schema import ABOUT, EXTRA, NOTICE, ROW, SCHEMA
from hometown.io.posts.statistics import BROKEN, NOTICES, ReadStatistics
from hometown.io.tables.archives import input_files
from hometown.io.tables.names import Column, describe_header, match_columns
from hometown.io.tables.opening import as_json
from hometown.io.tables.points import PAIR_FIELDS
from hometown.io.tables.table import InputTable, check_damage
from hometown.io.tables.text import MIB, File, Span
from hometown.io.tables.typed import open_frame
from hometown.io.tables.values import as_text

# Under this much JSON, starting processes takes longer than parsing it on one core.
_WORTH_PROCESSES_BYTES = 96 * MIB
UNPACKED_BYTES = 24 * MIB
_ROW_BITS = 36
_SAMPLED_FILES = 8


class Reader(Protocol):
    """A format's reader of one part of a file."""

    @property
    def span(self) -> Span | None:
        """Its stretch of a file of text."""

    def with_span(self, span: Span) -> Self:
        """The reader of another stretch of that file."""

    def batches(self, statistics: ReadStatistics) -> Iterator[pl.DataFrame]:
        """Posts. All rows but the broken ones are counted in the statistics, and those in its `damage`."""

    def where(self, line: int) -> str:
        """The file and line, for a message."""


@dataclass(frozen=True)
class Chunk:
    """A part of the input. It pickles, and holds posts only when the input was a table in memory."""

    name: str
    """Of its file."""
    reader: Reader
    cleaning: Cleaning
    table_bytes: int
    """About how much memory its posts take."""
    json_bytes: int = 0
    holds_gil: bool = False
    number: int = 0
    has_integer_users: bool = False
    warnings: Sequence[str] = ()

    def with_integer_users(self) -> "Chunk":
        """The same chunk, if its table holds `user` as integers, without turning them into text."""
        reader = cast(TablePosts, self.reader)
        return replace(self, reader=replace(reader, parser=replace(reader.parser, whole_numbers=["user"])))

    def in_parts(self) -> Iterator["Chunk"]:
        """A compressed file as several chunks, each unpacked when it is asked for."""
        whole = cast(Span, self.reader.span)
        for span in whole.unpacked(UNPACKED_BYTES):
            table_bytes = self.table_bytes * span.size // max(whole.size, 1)
            yield replace(self, reader=self.reader.with_span(span), table_bytes=table_bytes)

    def without_copy(self) -> "Chunk":
        """The chunk to keep for messages, which lets an unpacked part be deleted once it is read."""
        span = self.reader.span
        return (
            replace(self, reader=self.reader.with_span(replace(span, copy=None)))
            if span and span.copy
            else self
        )

    def read(self, statistics: ReadStatistics) -> Iterator[pl.DataFrame]:
        """Clean batches with those of the asked fields that the source has."""
        row = self.number << _ROW_BITS
        for batch in self.reader.batches(statistics):
            statistics.posts += batch.height
            if NOTICE in batch.columns:
                statistics.posts -= batch[NOTICE].count()
                statistics.profiles += int(batch[NOTICE].is_in(ABOUT).sum())
            if ROW in self.cleaning.fields:
                batch = batch.with_columns(pl.int_range(row, row := row + batch.height).alias(ROW))
            yield self.cleaning.clean(batch, statistics)
        statistics.skip("a last row of totals", statistics.damage.totals)
        for key, count in statistics.damage.keys.items():
            statistics.remarks[f"rows lack `{key}`, whose value is of the wrong type"] += count
        statistics.rows += statistics.damage.count
        statistics.set_aside += {BROKEN: statistics.damage.count - statistics.set_aside[RUINED_IDS]}


def plan_chunks(
    source: Source,
    fields: Collection[str],
    options: ReadOptions,
    *,
    extra: Mapping[str, Column] | None = None,
    strict: bool = False,
) -> list[Chunk]:
    """The chunks of every file and table in the source, in order.

    A `--column` that fits none may be meant for the command's other tables: only `strict` refuses it.
    """
    cleaning, chunks = Cleaning.of(fields, options, extra or {}), []

    def plan(file: File, may_pass_over: bool, neighbours: Neighbours) -> list[Chunk]:
        return _open_file(cleaning, options, file, may_pass_over, neighbours)[0]

    plan_joined = partial(_plan_joined, cleaning, options)
    for number, item in enumerate(listed(source), 1):
        if is_path(item):
            chunks += plan_files(item, plan, plan_joined, is_alone=len(listed(source)) == 1)
        else:
            table = open_frame("The table" if item is source else f"Table {number}", to_polars(item))
            chunks += _plan_table(table, format_of(table), cleaning, options)
    _check_extra(chunks, cleaning.extra)
    for warning, name in {
        warning: chunk.name for chunk in reversed(chunks) for warning in chunk.warnings
    }.items():
        warn(f"{name}: {warning}")
    if fault := _unmatched_column(chunks, options.get("columns") or {}):
        if strict:
            raise InputError(fault)
        warn(fault)
    holds_gil = sum(chunk.json_bytes for chunk in chunks) > _WORTH_PROCESSES_BYTES
    return [replace(chunk, holds_gil=holds_gil) for chunk in chunks]


def share_with_points(source: Source, options: ReadOptions) -> float | None:
    """Of the first posts of a few of the source's files, if it has any, those with an exact point."""
    cleaning, chunks = Cleaning.of(("user", "lat", "lon"), options, {}), []
    with suppress(InputError):  # the reading itself tells of each fault
        for item in listed(source):
            if not is_path(item):
                table = open_frame("", to_polars(item))
                chunks += _plan_table(table, format_of(table), cleaning, options)[:1]
                continue
            files = input_files(item, may_be_none=True)[0]
            for file in files[:: len(files) // _SAMPLED_FILES + 1]:
                chunks += _open_file(cleaning, options, file, len(files) > 1, lambda _: None)[0][:1]
        sampled = chunks[:: len(chunks) // _SAMPLED_FILES + 1]
        batches = [batch for chunk in sampled for batch in islice(chunk.read(ReadStatistics()), 1)]
        if posts := sum(batch.height for batch in batches):
            return sum(batch["lat"].count() for batch in batches if "lat" in batch.columns) / posts
    return None


def shared_out(chunks: Sequence[Chunk], workers: int) -> tuple[Iterator[Chunk], int]:
    """The chunks with their numbers, and about how many there are.

    A compressed file cannot be entered midway. If it is more than one worker's fair share of the input,
    the caller unpacks it as it goes, and the workers parse the parts.
    """
    spans = [chunk.reader.span for chunk in chunks]
    fair_bytes = max(sum(span.size for span in spans if span) // (2 * workers), 2 * UNPACKED_BYTES)
    counts = [
        span.size // UNPACKED_BYTES + 1
        if span and span.file.opener and span.size > fair_bytes and workers > 1
        else 1
        for span in spans
    ]
    parts = chain.from_iterable(
        chunk.in_parts() if count > 1 else [chunk] for chunk, count in zip(chunks, counts, strict=True)
    )
    return (replace(chunk, number=number) for number, chunk in enumerate(parts)), sum(counts)


def _check_extra(chunks: Sequence[Chunk], extra: Mapping[str, Column]) -> None:
    parsers = [chunk.reader.parser for chunk in chunks if isinstance(chunk.reader, TablePosts)]
    for name in [name for name in extra if not any(name in parser.found for parser in parsers)]:
        numeric = ", ".join(field for field, dtype in SCHEMA.items() if dtype.is_integer())
        columns = describe_header(parsers[0].header) if parsers else f" A platform's JSON has {numeric}."
        raise InputError(f"The posts have no column `{name.removeprefix(EXTRA)}`.{columns}")


def _unmatched_column(chunks: Sequence[Chunk], mapped: Mapping[str, str]) -> str | None:
    headers = [chunk.reader.parser.header for chunk in chunks if isinstance(chunk.reader, TablePosts)]
    for field, name in mapped.items():
        if (
            name
            and field in (*SCHEMA, *PAIR_FIELDS)
            and not any(match_columns(header, {name: Column("text")}) for header in headers)
        ):
            columns = describe_header(headers[0]) if headers else ""
            return f"`--column {field}={name}`: no table of posts has a column `{name}`.{columns}"
    return None


def _plan_joined(cleaning: Cleaning, options: ReadOptions, file: File) -> list[Chunk]:
    """The chunks of some small files joined into one, if a trial shows that they read as they would apart."""
    with suppress(InputError):  # planned alone, the file at fault is named
        chunks, table = _open_file(cleaning, options, file, True, lambda _: None)
        if chunks and table:
            reader = cast(TablePosts, chunks[0].reader)
            # Only each file's first line was left out, so that must be the header.
            is_headed = not table.separator or (
                reader.span and reader.span.start == file.head.find(b"\n") + 1
            )
            if not (is_headed and is_uniform(table, reader.parser, options)):
                return []
        statistics = ReadStatistics()
        deque((batch for chunk in chunks for batch in chunk.read(statistics)), maxlen=0)
        if not (statistics.damage.count or statistics.remarks[IMPOSSIBLE]):
            return chunks
    return []


def _open_file(
    cleaning: Cleaning, options: ReadOptions, file: File, may_pass_over: bool, neighbours: Neighbours
) -> tuple[list[Chunk], InputTable | None]:
    json_bytes = 0
    if json_file := as_json(file, options):
        from hometown.io.posts.from_dumps import plan_dump
        from hometown.io.tables.json_lines import open_flat, open_json

        span = open_json(json_file)
        if readers := plan_dump(span, cleaning, neighbours):
            return [
                Chunk(file.name, part, cleaning, part.table_bytes, part.span.size) for part in readers
            ], None
        table, json_bytes = open_flat(span), span.size
        form = format_of(table)
    else:
        table, form = open_posts_table(file, options)
    if may_pass_over and not holds_posts(table, form, options):
        return [], table
    check_accounts(table, form, options, is_json=bool(json_file))
    chunks = _plan_table(table, form, cleaning, options)
    return [replace(chunk, json_bytes=json_bytes // len(chunks)) for chunk in chunks], table


def _plan_table(
    table: InputTable, form: TableFormat, cleaning: Cleaning, options: ReadOptions
) -> list[Chunk]:
    readers, warnings = plan_table(table, form, cleaning, options)
    found = readers[0].parser.found
    texts = [table.first_values(found[name]) for name in found if name in ("text", "bio", "name")]
    row_bytes = 10 * readers[0].kept_columns + int(
        sum(as_text(text).estimated_size() / max(len(text), 1) for text in texts)
    )
    integers = table.sample[found["user"]].dtype in (pl.Int64, pl.Int32, pl.UInt32) and not form.marks
    return [
        Chunk(
            table.name,
            reader,
            cleaning,
            row_bytes * reader.part.row_count,
            has_integer_users=integers,
            warnings=warnings,
        )
        for reader in readers
    ]


def total_statistics(chunks: Sequence[Chunk], all_statistics: Sequence[ReadStatistics]) -> ReadStatistics:
    """The sum of the chunks' statistics. Raises if a whole file proved unusable, or if none holds a post."""
    total, without_posts = ReadStatistics(), []
    for name, group in groupby(zip(chunks, all_statistics, strict=True), key=lambda pair: pair[0].name):
        parts, of_file = list(group), ReadStatistics()
        for _, statistics in parts:
            of_file.add(statistics)
        if damaged := [
            (chunk.reader, statistics.damage) for chunk, statistics in parts if statistics.damage.count
        ]:
            reader, damage = damaged[0]
            first = f"{reader.where(damage.line)}: {damage.cause}"
            broken = sum(damage.count for _, damage in damaged)
            advice = check_damage(name, rows=of_file.rows, broken=broken, first=first)
            total.advice = total.advice or [advice]
        _check_points(name, of_file)
        total.add(of_file)
        without_posts += [] if of_file.posts or of_file.profiles or of_file.set_aside[NOTICES] else [name]
    if not total.posts + total.profiles:
        reasons = "".join(
            f" {count:,} of its rows are {reason}." for reason, count in (+total.set_aside).items()
        )
        raise InputError(f"The input holds no posts.{reasons}")
    if without_posts:
        tell_passed_over(without_posts)
    return total


def _check_points(name: str, statistics: ReadStatistics) -> None:
    """Swapped columns show only where longitudes pass 90°, which in America is a minority of posts."""
    impossible = statistics.remarks[IMPOSSIBLE]
    is_most = 2 * impossible > statistics.points and (impossible >= 3 or 2 * impossible > statistics.rows)
    if is_most or (impossible >= 50 and 5 * impossible > statistics.points):
        raise InputError(
            f"{name}: {impossible:,} of its points are impossible or unreadable. Coordinates must be decimal "
            "degrees. If latitude and longitude are swapped, name them with "
            "`--column lat=NAME` and `--column lon=NAME`; if the columns hold something else, "
            "leave them out with `--column lat=`."
        )
