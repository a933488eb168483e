"""CSV and its kin. We find the separator, the header and where to cut the file; Arrow parses the rows."""

import csv
import io
import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.io.tables.names import HEADER_ROWS, Column, find_header, is_totals_row
from hometown.io.tables.table import MOST_BROKEN, MOST_COLUMNS, Damage, InputTable, Pick, RawRows, too_broken
from hometown.io.tables.text import MIB, File, Lines, Span, wrong_encoding

LINE_LIMIT_BYTES = 4 * MIB
PART_BYTES = 24 * MIB

_SEPARATORS = ",;\t|"
_LONGEST_QUOTE = MIB


class CsvLayout(NamedTuple):
    """Where a table's rows begin, and what their cells are called."""

    separator: str
    header: Sequence[str]
    start: int = 0
    is_latin_1: bool = False
    """By the format's definition. It is decoded a block at a time, which spares a copy of the file."""


def records_in(data: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """The cells of each record that is not an empty line, and how many lines have ended with it."""
    text = _with_plain_quotes(data, separator).decode(errors="replace")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    with suppress(csv.Error):  # a cell too long to be in a header
        yield from (([cell.strip() for cell in cells], reader.line_num) for cells in reader if cells)


def _with_plain_quotes(data: bytes, separator: str) -> bytes:
    """A quote that does not enclose a whole cell is a letter, and must not swallow the lines after it.

    Parsers take it so unless it comes first in the cell, so a space goes before it.
    """
    cell = (
        rf'(?<![^{separator}\r\n]) *("[^"]*+(?:""[^"]*+)*+") *(?![^{separator}\r\n])|(?<![^{separator}\r\n])"'
    )
    return re.sub(cell.encode(), lambda found: found[1] or b' "', data) if b'"' in data else data


def _last_end(separator: str, data: bytes) -> int:
    """Where the last whole record ends, in bytes that may begin anywhere in a file."""
    end = data.rfind(b"\n") + 1
    turns = _quote_turns(separator, data, end)
    while len(turns) % 2:
        end = data.rfind(b"\n", 0, turns[-1]) + 1
        del turns[bisect_left(turns, end) :]
        turns = turns or _quote_turns(separator, data, end)
    return end


def _quote_turns(separator: str, data: bytes, end: int) -> list[int]:
    """Where quotes open and close in turn, since the last place before `end` that is surely outside them.

    An odd run of quotes in the middle of a cell leaves us outside, whatever came before it.
    """

    def start_of_run(end: int, letter: str) -> int:
        while end and data[end - 1] == ord(letter):
            end -= 1
        return end

    position, floor, turns = end, max(end - _LONGEST_QUOTE, 0), []
    while (last := data.rfind(b'"', floor, position)) >= 0:
        position = start_of_run(last + 1, '"')
        if (last - position) % 2 == 0:
            before = start_of_run(position, " ")
            if before and chr(data[before - 1]) not in (separator, "\n"):
                break
            turns.append(position)
    return turns[::-1]


@dataclass(frozen=True)
class _Rows:
    span: Span
    layout: CsvLayout
    row_count: int = 0

    def batches(self, pick: Pick, damage: Damage, typed: Collection[str] = ()) -> Iterator[RawRows]:
        places = {name: self.layout.header.index(cell) for name, cell in pick(self.layout.header).items()}
        lines_before, before = 0, b""
        # A part of a plain file is one block, though its ends move a little to meet the ends of records.
        blocks = self.span.blocks(PART_BYTES + 4 * MIB)
        block = next(blocks, b"")
        while block:
            following = next(blocks, b"")
            if not following and self.span.stop is None:
                block = _without_totals(block, damage)
            lines_before, before = lines_before + before.count(b"\n"), block
            yield self.parsed(block, places, damage, typed, lines_before)
            block = following

    def where(self, line: int) -> str:
        return self.span.where(line)

    def parsed(
        self,
        data: bytes,
        places: Mapping[str, int],
        damage: Damage,
        typed: Collection[str] = (),
        lines_before: int = 0,
    ) -> RawRows:
        """The named columns of a block's records, without the empty ones and those of the wrong width."""
        data, separator = self._checked(data, lines_before), self.layout.separator
        texts = {place for name, place in places.items() if name not in typed}
        try:
            rows, misfits = _parse(data, separator, len(self.layout.header), {*places.values()}, texts)
        except ValueError as error:
            raise too_broken(self.span.file.name) from error

        def line_of_record(number: int) -> int:
            cells, end = next(islice(records_in(data, separator), number, None), ([], 1))
            return lines_before + end - "".join(cells).count("\n")

        numbers = None
        if misfits:
            numbers = np.delete(np.arange(rows.height + len(misfits), dtype=np.uint32), list(misfits))
            rows = rows.with_columns(record=numbers)
            fitted = []
            for number, text in misfits.items():
                if cells := self._fitted(text):
                    fitted.append([*(cells[int(place)] or None for place in rows.columns[:-1]), number])
                elif not re.fullmatch(rf'[\s"{separator}]*|```\w*\s*', text):
                    line = damage.line if damage.count else line_of_record(number)
                    damage.add(line, "it has more or fewer cells than the header.", 1 + text.count("\n"))
            if fitted:
                rows = rows.with_columns(pl.exclude("record").cast(pl.String))
                rows = pl.concat([rows, pl.DataFrame(fitted, rows.schema, orient="row")]).sort("record")
        if all(column.has_nulls() for column in rows if column.name != "record"):
            rows = rows.with_row_index("record") if numbers is None else rows
            rows = rows.filter(pl.any_horizontal(False, pl.exclude("record").is_not_null()))
        records = rows.get_column("record", default=None)
        return RawRows(
            rows.select(pl.col(str(place)).alias(name) for name, place in places.items()),
            lambda row: line_of_record(row if records is None else records[row]),
        )

    def _checked(self, data: bytes, lines_before: int) -> bytes:
        """UTF-8 in which only a line feed ends a row, and every quote that starts a cell also ends it."""
        if not data.isascii():
            try:
                text = data.decode("latin-1" if self.layout.is_latin_1 else "utf-8")
            except UnicodeDecodeError as error:
                raise wrong_encoding(
                    self.where(lines_before + data.count(b"\n", 0, error.start) + 1)
                ) from None
            data = text.encode() if self.layout.is_latin_1 else data
        if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
            data = re.sub(rb"\r(?!\r*\n)", b" ", data)  # in a post's text, which pandas may leave unquoted
        separator = self.layout.separator
        cell = rf'(?:"[^"]*(?:""[^"]*)*"|[^"{separator}\r\n]*)'
        # Looking is several times quicker than rewriting.
        well_formed = rf"\A{cell}(?:[{separator}\r\n]{cell})*\z"
        if b'"' in data and not pl.Series([data]).cast(pl.String).str.contains(well_formed).item():
            return _with_plain_quotes(data, separator)
        return data

    def _fitted(self, text: str) -> list[str] | None:
        """The cells of a row that differs from the header only in empty cells at its end."""
        header = self.layout.header
        cells, _ = next(records_in(text.encode(), self.layout.separator), ([], 0))
        if not any(cells) or any(header[len(cells) :]) or any(cells[len(header) :]):
            return None
        return cells + [""] * len(header)


def _parse(
    data: bytes, separator: str, width: int, places: Collection[int], texts: Collection[int]
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Some columns, named by their places, and by its number the text of each record of another width."""
    import pyarrow
    import pyarrow.csv

    misfits: dict[int, str] = {}

    def note_misfit(row: Any) -> str:
        misfits[row.number - 1] = row.text
        return "skip" if len(misfits) <= MOST_BROKEN else "error"

    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(data or b"\n"),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=[*map(str, range(width))]
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=note_misfit
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types={str(place): pyarrow.large_string() for place in texts},
            null_values=[""],
            true_values=[],
            false_values=[],
            strings_can_be_null=True,
            include_columns=[*map(str, places)],
        ),
    )
    return pl.DataFrame(table), misfits


def _without_totals(data: bytes, damage: Damage) -> bytes:
    tail = data[-4_096:].rstrip(b"\r\n\t ,;")
    *above, last = tail.split(b"\n")
    if (
        above
        and last.count(b'"') % 2 == 0
        and is_totals_row(last.decode("latin-1"), above[-1].decode("latin-1"))
    ):
        damage.totals += 1
        return data[: max(len(data) - 4_096, 0) + len(tail) - len(last)]
    return data


def _lines(separator: str) -> Lines:
    return Lines(partial(_last_end, separator), LINE_LIMIT_BYTES, "A table holds one row a line.")


def end_of_line(data: bytes, line: int) -> int:
    """The offset after so many lines."""
    return sum(map(len, data.splitlines(keepends=True)[:line]))


def find_layout(file: File, columns: Mapping[str, Column], mapped: Mapping[str, str] | None) -> CsvLayout:
    """The separator and header under which the most of the wanted columns appear."""
    head = Span(file, _lines(","), 0).head()
    if b"\0" in head[:4] or head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise wrong_encoding(file.name)
    candidates = []
    for separator in [separator for separator in _SEPARATORS if ord(separator) in head] or ",":
        records = list(islice(records_in(head.removeprefix(BOM_UTF8), separator), HEADER_ROWS)) or [([""], 1)]
        row, score = find_header([cells for cells, _ in records], columns, mapped)
        header, lines = records[row]
        # A program that ends each row with a separator may not end the header so, or the reverse.
        widths = Counter(len(cells) for cells, _ in records[row:] if not any(cells[len(header) :]))
        width = widths.most_common(1)[0][0]
        header = header if any(header[width:]) else [*header, *[""] * width][:width]
        candidates.append((score, CsvLayout(separator, header, end_of_line(head, lines))))
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    if "\ufffd" in "".join(layout.header) and "\ufffd".encode() not in head:
        raise wrong_encoding(file.name)
    return layout


def open_delimited(file: File, layout: CsvLayout) -> InputTable:
    """A delimited file's table."""
    if len(layout.header) > MOST_COLUMNS:
        raise InputError(f"{file.name}: the table is wider than the limit of {MOST_COLUMNS:,} columns.")
    whole = _Rows(Span.of(file, _lines(layout.separator), layout.start), layout)
    head = whole.span.head()
    cells = whole.parsed(head, {str(place): place for place in range(len(layout.header))}, Damage()).rows
    # Some tools write a column twice, which is no cause to ask which is meant.
    first = {name: layout.header.index(name) for name in layout.header if name}
    header = [
        "" if name and place > first[name] and cells[:, place].equals(cells[:, first[name]]) else name
        for place, name in enumerate(layout.header)
    ]
    sample = pl.DataFrame({name: cells[:, place] for name, place in first.items()})
    rows_per_byte = max(sample.height, 1) / max(len(head), 1)
    parts = [
        replace(whole, span=part, row_count=int(part.size * rows_per_byte))
        for part in whole.span.split(PART_BYTES)
    ]
    return InputTable(file.name, header, sample, parts, separator=layout.separator)
