"""The tables in a census download: on each sheet or in each file, under whatever titles and headers."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path, to_polars
from hometown.core.options import ReadOptions, Source
from hometown.io.tables import Column, typed_rows
from hometown.io.tables.archives import ZIP, input_files
from hometown.io.tables.delimited import records_in
from hometown.io.tables.names import HEADER_ROWS
from hometown.io.tables.opening import open_table
from hometown.io.tables.table import MOST_COLUMNS
from hometown.io.tables.text import File, encoding_named, wrong_encoding
from hometown.io.tables.typed import workbook_sheets
from hometown.io.zones.head_counts import COUNT, NOT_KNOWN

YEAR = r"(?:19\d\d|20\d\d|2100)"
_SAMPLE_ROWS = 400
_SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class CensusTable:
    """One sheet, file or table in memory."""

    name: str
    """Of its sheet, or of its file in an archive."""
    headings: list[list[str]]
    """For each column, the cells above its first figure, from the top down."""
    rows: pl.DataFrame
    """Its columns are named by their numbers. Text is as it was written, so that ids keep their zeros."""
    is_delimited: bool = False

    def heading(self, column: str) -> str:
        """What a message calls a column."""
        return next(reversed(self.above(column)), f"column {int(column) + 1}")

    def above(self, column: str) -> list[str]:
        return self.headings[int(column)]


def read_tables(source: Source, reading: ReadOptions) -> list[CensusTable]:
    """Every table that may hold populations."""
    if not is_path(source):
        return [_typed("", to_polars(source))]
    if not Path(source).is_file():
        raise InputError(f"{source}: no such file.")
    options = ReadOptions(encoding=reading.get("encoding"))
    return [table for file in input_files(source)[0] for table in _tables_in(file, options)]


def _tables_in(file: File, options: ReadOptions) -> Iterator[CensusTable]:
    name = Path(file.name).stem
    if file.head.startswith(ZIP):
        sheets = workbook_sheets(file.plain())
        yield from (_under_headers(sheet, cells) for sheet, cells in sheets.items() if not cells.is_empty())
        return
    table = open_table(file, {}, options)
    if table.separator:
        cells = _cells(file.as_utf8(encoding_named(options.get("encoding"))))
        yield replace(_under_headers(name, cells), is_delimited=True)
        return
    own = {f"column {number}": name for number, name in enumerate(filter(None, dict.fromkeys(table.header)))}
    rows = typed_rows(table, dict.fromkeys(own, Column("raw")), {**options, "columns": own}, "census")
    yield _typed(name, rows.rename(own))


def _typed(name: str, rows: pl.DataFrame) -> CensusTable:
    rows = rows.select(pl.selectors.string(include_categorical=True) | pl.selectors.numeric())
    return CensusTable(name, [[column] for column in rows.columns], _numbered(rows))


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([values.alias(str(number)) for number, values in enumerate(rows)])


def _cells(file: File) -> pl.DataFrame:
    """Delimited text, split where that leaves a figure by itself in most lines."""
    data = b"".join(file.pieces()).removeprefix(BOM_UTF8)
    try:
        data.decode()
    except UnicodeDecodeError:
        raise wrong_encoding(file.name) from None

    def lines_with_figures(separator: str) -> int:
        records = islice(records_in(data[: len(file.head)], separator), _SAMPLE_ROWS)
        return sum(len(cells) > 1 and any(re.match(COUNT, cell) for cell in cells) for cells, _ in records)

    separator = max(_SEPARATORS, key=lambda one: (lines_with_figures(one), ord(one) in file.head))
    lines = [cells for cells, _ in records_in(data, separator)]
    if "\\" in lines[0][0] and separator == "\t":  # Eurostat: "freq,sex,geo\TIME_PERIOD"
        lines = [[*first.partition("\\")[0].split(","), *rest] for first, *rest in lines]
    if (width := max(map(len, lines))) > MOST_COLUMNS:
        raise InputError(f"{file.name}: the table is wider than the limit of {MOST_COLUMNS:,} columns.")
    padded = [[cell or None for cell in cells] + [None] * (width - len(cells)) for cells in lines]
    return pl.DataFrame(padded, dict.fromkeys(map(str, range(width)), pl.String), orient="row")


def _under_headers(name: str, cells: pl.DataFrame) -> CensusTable:
    cells = _numbered(cells).filter(pl.any_horizontal(pl.all().is_not_null()))
    if cells.is_empty():
        return CensusTable(name, [[] for _ in cells.columns], cells)
    if "!!" in (cells.row(0)[-1] or "") and (cells[0, 0] or "").startswith("Label"):
        cells = _turned(cells)
    start = _first_figures(cells)
    headings = [values.head(start).drop_nulls().to_list() for values in cells]
    for left, right in pairwise(headings):  # a heading that spans several years stands over the first
        if len(right) == 1 and left and all(re.fullmatch(YEAR, cell) for cell in (left[-1], *right)):
            right[:0] = left[:-1]
    return CensusTable(name, headings, cells.slice(start))


def _turned(cells: pl.DataFrame) -> pl.DataFrame:
    """data.census.gov's export of the table on screen has a column for each "Ohio!!Estimate"."""
    rows = cells.transpose()
    place = pl.first().str.splitn("!!", 2).struct
    return _numbered(rows.select(place.unnest(), pl.nth(range(1, rows.width))))


def _first_figures(cells: pl.DataFrame) -> int:
    """The first row of data: it has figures, in columns that have been given headings."""
    sample = cells.head(_SAMPLE_ROWS)
    is_figure = pl.all().str.contains(COUNT)
    is_text = ~is_figure & ~pl.all().str.contains(NOT_KNOWN)
    figures, texts = (sample.select(marks.fill_null(False)).to_numpy() for marks in (is_figure, is_text))
    years = sample.select(pl.all().str.contains(f"^{YEAR}$").fill_null(False)).to_numpy()
    filled = sample.select(pl.all().is_not_null()).to_numpy()
    # In a column of figures, the text is headings and notes.
    below = figures.cumsum(axis=0) > 0
    columns = figures.sum(axis=0) > (texts & below).sum(axis=0)
    for row in range(1, min(sample.height, HEADER_ROWS) if columns.any() else 0):
        own = (filled & ~texts)[row] & columns
        are_years = years[row, own].all() and not (
            texts[row - 1, own].all() and filled[row - 1].sum() >= filled[row].sum()
        )
        if own.any() and not are_years and 2 * filled[:row, columns].any(axis=0).sum() >= columns.sum():
            return row
    return 1


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few, for a message."""
    first = ", ".join("".join(filter(str.isprintable, name))[:60] for name in names[:most])
    return first + (f" and {len(names) - most:,} more" if len(names) > most else "")
