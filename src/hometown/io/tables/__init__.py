"""Tables as people save them: labels, stations, accounts and posts.

`read_table` gives a table that fits in memory, with named, typed columns. Readers of special layouts can use
its pieces: `names.find_header`, `numbers.parse_numbers`, `times.parse_times` and `text.File`.
"""

from collections.abc import Iterator, Mapping

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path, listed, to_polars
from hometown.core.messages import warn
from hometown.core.options import FilePath, ReadOptions, Source
from hometown.io.tables.archives import input_files, list_files
from hometown.io.tables.names import LAT_ALIASES, LON_ALIASES, USER_ALIASES, Column
from hometown.io.tables.opening import open_table
from hometown.io.tables.parser import TYPES, Parser, find_cells
from hometown.io.tables.table import Damage, InputTable, check_damage
from hometown.io.tables.typed import open_frame

__all__ = ["LAT_ALIASES", "LON_ALIASES", "USER_ALIASES", "Column", "find_columns", "read_table", "typed_rows"]


def read_table(
    source: Source, columns: Mapping[str, Column], options: ReadOptions, *, what: str
) -> pl.DataFrame:
    """Those of the columns that the files or tables have, under our names. `what` names them in errors.

    An empty cell is null. A value that cannot be read is an error, since null would often mean something.
    """
    tables = [typed_rows(table, columns, options, what) for table in _opened(source, columns, options)]
    return pl.concat(tables, how="diagonal")


def find_columns(source: Source, columns: Mapping[str, Column], options: ReadOptions) -> set[str]:
    """Which of the columns the first file or table has, by its header alone."""
    table = next(_opened(source, columns, options))
    return set(find_cells(table, columns, options.get("columns") or {})[0])


def _opened(source: Source, columns: Mapping[str, Column], options: ReadOptions) -> Iterator[InputTable]:
    for item in listed(source):
        if is_path(item):
            yield from _tables_in(item, columns, options)
        else:
            yield open_frame("The table", to_polars(item))


def _tables_in(source: FilePath, columns: Mapping[str, Column], options: ReadOptions) -> list[InputTable]:
    """Beside its table, a census office's archive holds notes and keys, which lack the columns."""
    files, others = input_files(source)
    required = {name for name, column in columns.items() if column.required}
    mapped = options.get("columns") or {}
    tables = {file: open_table(file, columns, options) for file in files}
    notes = [
        file
        for file, table in tables.items()
        if file.temporary and required - find_cells(table, columns, mapped)[0].keys()
    ]
    notes = notes if len(notes) < len(files) else []
    if others or notes:
        warn(f"Passed over {list_files([*others, *(file.name for file in notes)])}")
    return [table for file, table in tables.items() if file not in notes]


def typed_rows(
    table: InputTable, columns: Mapping[str, Column], options: ReadOptions, what: str
) -> pl.DataFrame:
    """Like `read_table`, for one table that is already open."""
    parser = Parser.of(table, columns, options, what=what).settled(table, columns)
    if not parser.found:
        return pl.DataFrame()
    schema = {name: TYPES[column.kind] for name, column in columns.items() if name in parser.found}
    batches, broken, first = [pl.DataFrame(schema=schema)], 0, ""
    for part in table.parts:
        damage = Damage()
        for rows, unreadable, batch in parser.read(part, damage):
            for name, failed in unreadable.items():
                raise InputError(f"{part.where(batch.line_of(failed.arg_true()[0]))}: {parser.cause(name)}")
            if set(rows.columns) - set(columns):
                raise InputError(
                    f"{table.name}: the {what} has local times, and no way to tell their zone. "
                    "Name it, as in `--times Asia/Tokyo`, or give the times an offset."
                )
            batches.append(rows)
        if damage.totals:
            warn(f"{table.name}: its last row was taken for a row of totals, and left out.")
        broken += damage.count
        if damage.count and not first:
            first = f"{part.where(damage.line)}: {damage.cause}"
    rows = pl.concat(batches, how="diagonal")
    if broken:
        advice = check_damage(table.name, rows=rows.height + broken, broken=broken, first=first)
        warn(f"Skipped {broken:,} broken lines of the {what}. {advice}")
    return rows
