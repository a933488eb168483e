"""Tables whose cells have types already: Parquet files, tables in memory and Excel workbooks."""

import json
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hometown.core.errors import InputError
from hometown.io.tables.names import HEADER_ROWS, Column, find_header, is_totals_row
from hometown.io.tables.nesting import Paths, field_at, paths_in_schema
from hometown.io.tables.table import SAMPLE_ROWS, Damage, InputTable, Pick, RawRows
from hometown.io.tables.text import MIB, File

PART_ROWS = 1_000_000
_PART_BYTES = 48 * 2**20
_SMALL_PARQUET_BYTES = 2**17

WORKBOOK_LIMIT_BYTES = 512 * MIB
MOST_SHEET_CELLS = 50_000_000
_EXACT_BELOW = 1e15  # Excel keeps 15 digits


@dataclass(frozen=True)
class _Rows:
    name: str
    source: File | pl.DataFrame
    header: list[str]
    paths: Paths
    start: int
    row_count: int
    lines: pl.Series | None = None
    totals: int = 0

    def batches(self, pick: Pick, damage: Damage, typed: Collection[str] = ()) -> Iterator[RawRows]:
        columns = [
            field_at(self.header, self.paths.get(cell, (cell,))).alias(name)
            for name, cell in pick([*self.header, *self.paths]).items()
        ]
        with _reading(self.name):
            if isinstance(self.source, pl.DataFrame):
                rows = self.source.select(columns)
            else:
                rows = _scan(self.source).select(columns).slice(self.start, self.row_count).collect()
        damage.totals += self.totals
        yield RawRows(rows, lambda row: row + 1)

    def where(self, line: int) -> str:
        row = self.start + line
        return f"{self.name}, row {row if self.lines is None else self.lines[row - 1]:,}"


def open_parquet(file: File) -> InputTable:
    """A Parquet or GeoParquet file."""
    name, source = file.name, file.without_head()
    with _reading(name):
        _check_headers(source)
        try:
            metadata = pl.read_parquet_metadata(file.path)
        except pl.exceptions.ComputeError:
            source = _without_geometry_types(source)
            metadata = pl.read_parquet_metadata(source.path)
        sample = _scan(source).head(SAMPLE_ROWS).collect()
        height = _scan(source).select(pl.len()).collect().item()
    paths = paths_in_schema(sample.schema)
    parts = [_Rows(name, source, sample.columns, paths, *cut) for cut in _cuts(sample, height)]
    table = _table(name, sample, paths, parts)
    return replace(table, geometry=_geometry(name, metadata.get("geo"), sample.columns))


def _table(name: str, sample: pl.DataFrame, paths: Paths, parts: list[_Rows]) -> InputTable:
    sample = sample.with_columns(field_at(sample.columns, path).alias(cell) for cell, path in paths.items())
    return InputTable(name, sample.columns, sample, parts, nested=list(paths))


def _without_geometry_types(file: File) -> File:
    """A copy with plain bytes in place of Parquet's own type for shapes, which Polars does not know."""
    import pyarrow
    from pyarrow.parquet import ParquetFile, ParquetWriter

    copy = File.holding([], name=file.name)
    with ParquetFile(file.path, arrow_extensions_enabled=False) as parquet:
        types = {column.name: json.loads(column.logical_type.to_json()) for column in parquet.schema}
        shapes = {cell: kind for cell, kind in types.items() if kind["Type"] in ("Geometry", "Geography")}
        geo = json.dumps({"primary_column": next(iter(shapes), None), "columns": shapes})
        fields = [
            field.with_type(pyarrow.binary()).remove_metadata() if field.name in shapes else field
            for field in parquet.schema_arrow
        ]
        schema = pyarrow.schema(fields, {"geo": (parquet.metadata.metadata or {}).get(b"geo", geo)})
        with ParquetWriter(copy.path, schema) as writer:
            for batch in parquet.iter_batches():
                writer.write_batch(batch.cast(schema))
    return copy


def _geometry(name: str, metadata: str | None, header: list[str]) -> tuple[str, str | None] | None:
    """GeoParquet's column of shapes, and their reference system unless that is plain degrees."""
    try:
        geo = json.loads(metadata or "{}")
        if (cell := geo.get("primary_column")) not in header:
            return None
        crs = geo["columns"][cell].get("crs")
        if not crs or (isinstance(crs, dict) and crs.get("id", {}).get("code") in (4326, "CRS84")):
            return cell, None
        from pyproj import CRS

        # PROJJSON, or WKT in the first versions, or a code.
        return cell, CRS(crs.replace("srid:", "EPSG:") if isinstance(crs, str) else crs).to_wkt()
    except (ValueError, LookupError, AttributeError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{name}: the file's `geo` metadata gives no reference system that can be read. "
            "Save it again as GeoParquet, or with columns `lat` and `lon`."
        ) from error


def open_frame(
    name: str, rows: pl.DataFrame, *, lines: pl.Series | None = None, totals: int = 0
) -> InputTable:
    """A table in memory. `lines` numbers its rows as the user sees them; `totals` were left out below."""
    sample, paths = rows.head(SAMPLE_ROWS), paths_in_schema(rows.schema)
    parts = [
        _Rows(name, rows.slice(*cut), rows.columns, paths, *cut, lines) for cut in _cuts(sample, rows.height)
    ]
    return _table(name, sample, paths, [*parts[:-1], replace(parts[-1], totals=totals)])


def _cuts(sample: pl.DataFrame, height: int) -> list[tuple[int, int]]:
    size = min(PART_ROWS, int(_PART_BYTES * sample.height / max(sample.estimated_size(), 1)) + 1)
    return [(start, min(size, height - start)) for start in range(0, max(height, 1), size)]


def _check_headers(source: File) -> None:
    """Polars aborts the process on some damaged headers, where Arrow raises an error.

    Reading twice is worth it only for a small file, of which headers are a good part.
    """
    if source.plain_size() < _SMALL_PARQUET_BYTES:
        from pyarrow.parquet import ParquetFile

        with ParquetFile(source.path) as file:
            for batch in file.iter_batches():
                batch.validate(full=True)


def _scan(source: File) -> pl.LazyFrame:
    return pl.scan_parquet(source.path, glob=False, hive_partitioning=False)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        ValueError,
        LookupError,
        AttributeError,
        NotImplementedError,
        MemoryError,
    ) as error:
        raise InputError(
            f"{name}: the Parquet file is cut off or damaged. Copy or write it again."
        ) from error


def workbook_sheets(file: File) -> dict[str, pl.DataFrame]:
    """Each sheet's cells as text, by its name."""
    import fastexcel

    try:
        _check_workbook_size(file)
        book = fastexcel.read_excel(file.path.read_bytes())
        return {sheet: _sheet_cells(book, sheet) for sheet in book.sheet_names}
    except InputError:
        raise
    except Exception as error:  # zipfile alone raises six kinds
        raise InputError(f"{file.name}: this is a damaged workbook. Save it again as xlsx.") from error


def open_workbook(file: File, columns: Mapping[str, Column], mapped: Mapping[str, str] | None) -> InputTable:
    """The table on the sheet that has the most of the wanted columns."""
    name, sheets = file.name, workbook_sheets(file).values()
    found = [
        (*find_header(cells.head(HEADER_ROWS).fill_null("").rows(), columns, mapped), cells)
        for cells in sheets
        if not cells.is_empty()
    ]
    if not found:
        raise InputError(f"{name}: the workbook is empty.")
    found.sort(key=lambda sheet: sheet[1][0], reverse=True)
    row, (named, _), cells = found[0]
    if len(found) > 1 and named and found[1][1][0] == named:
        raise InputError(f"{name}: several sheets hold such a table. Save each as a file of its own.")
    return _table_under(name, cells, row)


def _check_workbook_size(file: File) -> None:
    """A sheet is loaded as a full grid, so one far-off cell could fill the memory."""
    with zipfile.ZipFile(file.path) as archive:
        too_large = sum(member.file_size for member in archive.infolist()) > WORKBOOK_LIMIT_BYTES
        for member in archive.namelist():
            if not too_large and "worksheets/" in member:
                too_large = _cells_spanned(archive.read(member)) > MOST_SHEET_CELLS
    if too_large:
        raise InputError(
            f"{file.name}: the workbook is past the limit of {WORKBOOK_LIMIT_BYTES // MIB} MiB unpacked or "
            f"{MOST_SHEET_CELLS:,} cells a sheet. Save the table as CSV."
        )


def _cells_spanned(sheet: bytes) -> int:
    filled = rb'<c r="%b"[^>]*(?<!/)>'
    letters = set(re.findall(filled % rb"([A-Z]{1,3})\d+", sheet))
    width = max(
        (sum((code - 64) * 26**place for place, code in enumerate(name[::-1])) for name in letters), default=0
    )
    return width * max(map(int, re.findall(rb'<row r="(\d{1,9})"', sheet)), default=0)


def _sheet_cells(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text, with numbers in full. Only a cell that holds a number can be read as a boolean."""
    texts, booleans, floats = (
        pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))
        for kind in ("string", "boolean", "float")
    )
    cells = []
    for text, boolean, number in zip(texts, booleans, floats, strict=True):
        is_number = boolean.is_not_null() & number.is_not_null()
        cells.append(
            pl.when(is_number & (number.abs() >= _EXACT_BELOW))
            .then((number / _EXACT_BELOW).cast(pl.String) + "E+15")
            .when(is_number & (number != number.floor()))
            .then(number.cast(pl.String))
            .otherwise(text.str.strip_prefix("1899-12-31 ").str.strip_chars().replace("", None))
            .alias(text.name)
        )
    return pl.select(cells)


def _table_under(name: str, cells: pl.DataFrame, header_row: int) -> InputTable:
    header = [cell or "" for cell in cells.row(header_row)]
    rows = cells.slice(header_row + 1).with_row_index("line", offset=header_row + 2)
    rows = rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    last_rows = [",".join(cell or "" for cell in row[1:]) for row in rows.tail(2).rows()]
    totals = int(len(last_rows) == 2 and is_totals_row(*reversed(last_rows)))
    rows = rows.head(rows.height - totals)
    named = rows.select(pl.nth(header.index(cell) + 1).alias(cell) for cell in dict.fromkeys(header) if cell)
    return replace(open_frame(name, named, lines=rows["line"], totals=totals), header=header)
