"""Tells from a file's first bytes which kind of table it holds."""

import re
from collections.abc import Mapping

from hometown.core.errors import InputError
from hometown.core.options import ReadOptions
from hometown.io.tables.archives import ZIP, is_archive, is_document, unpacked
from hometown.io.tables.delimited import find_layout, open_delimited
from hometown.io.tables.names import Column
from hometown.io.tables.table import InputTable
from hometown.io.tables.text import File, encoding_named
from hometown.io.tables.typed import open_parquet, open_workbook

_PARQUET = b"PAR1"
_UNREAD: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as xlsx or CSV",
    (
        b"SQLite format 3\0",
        b"\0\0\x27\x0a",
    ): "a database, GeoPackage or shapefile. Export it as GeoJSON or CSV",
    (b"7z\xbc\xaf", b"Rar!\x1a"): "a 7z or RAR archive. Unpack it, and name the folder",
    (b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"): "an R data file. Write the table as CSV or Parquet",
}


def as_json(file: File, options: ReadOptions) -> File | None:
    """The file, ready to be read as JSON, if it holds that.

    JSON is Unicode by definition, so an `--encoding` such as cp932 is meant for the tables beside it.
    """
    encoding = encoding_named(options.get("encoding"))
    encoding = encoding if encoding.startswith("utf") else "utf-8"
    text = file.head.decode(encoding, errors="replace").lstrip("\ufeff \t\r\n")
    # The first line may be the tail of a record, if a stream was joined midway, or a comment.
    is_json = re.match(r'\[[\s\[]*[{\]\[]|\{\s*["}]|.*\n[\s\[]*\{\s*"[^"\n]*"\s*:', text)
    return file.as_utf8(encoding) if is_json and not file.head.startswith((_PARQUET, ZIP)) else None


def open_table(file: File, columns: Mapping[str, Column], options: ReadOptions) -> InputTable:
    """A file's table, or the first in an archive. The wanted columns help to find its header."""
    mapped = options.get("columns")
    if is_archive(file):
        if not (first := next((member for member in unpacked(file) if not is_document(member.name)), None)):
            raise InputError(f"{file.name}: the archive holds no table.")
        file = first
    if file.is_empty:
        raise InputError(f"{file.name}: the file is empty.")
    if file.head.startswith(_PARQUET):
        return open_parquet(file.plain())
    if file.head.startswith(ZIP):
        return open_workbook(file.plain(), columns, mapped)
    for starts, what in _UNREAD.items():
        if file.head.startswith(starts):
            raise InputError(f"{file.name}: this is {what}.")
    if json_file := as_json(file, options):
        from hometown.io.tables.json_lines import open_flat, open_json

        return open_flat(open_json(json_file))
    file = file.as_utf8(encoding_named(options.get("encoding")))
    return open_delimited(file, find_layout(file, columns, mapped))
