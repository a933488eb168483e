"""Which files of a folder, glob or archive hold posts, and which small ones can be joined into one.

Working out how to read a file takes longer than reading a small one, such as a file for each account. So it
is done once for a run of small files of one kind.
"""

import io
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from hometown.core.messages import warn
from hometown.core.options import FilePath
from hometown.io.posts.caveats import tell_caveats
from hometown.io.tables.archives import input_files, list_files
from hometown.io.tables.names import is_totals_row
from hometown.io.tables.text import MIB, File

Part = TypeVar("Part")
# Given a file's name, the file, if the input or the same folder has it.
Neighbours = Callable[[str], File | None]

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".gz")

FEWEST_JOINED = 8
# Past these sizes, a file is as quickly read alone. A platform's JSON holds far fewer posts for its size.
SMALL_BYTES, SMALL_DUMP_BYTES = MIB // 8, MIB
RUN_BYTES = 12 * MIB


def plan_files(
    source: FilePath,
    plan: Callable[[File, bool, Neighbours], list[Part]],
    plan_joined: Callable[[File], list[Part]],
    *,
    is_alone: bool,
) -> list[Part]:
    """The parts of each file with posts. `plan` gives none for another kind of table, if told that it may."""
    found, passed_over = input_files(source, may_be_none=not is_alone)
    passed_over += _hidden_data(Path(source).expanduser())
    tell_caveats(Path(source).expanduser())
    files = {file.name: file for file in found}
    used = set()

    def neighbour(name: str) -> File | None:
        used.add(name)
        return files.get(name) or (File.at(Path(name)) if Path(name).is_file() else None)

    plans = list(
        _plan_runs(found, lambda file: plan(file.without_head(), len(found) > 1, neighbour), plan_joined)
    )
    if not any(parts for _, parts in plans):
        plans = [(file, plan(file, False, neighbour)) for file in found]
    passed_over += [file.name for file, parts in plans if not parts and file.name not in used]
    if passed_over:
        tell_passed_over(passed_over)
    return [part for _, parts in plans for part in parts]


def tell_passed_over(names: list[str]) -> None:
    """Name the files that gave no posts."""
    warn(f"Passed over, as they hold no posts or are hidden, {list_files(sorted(names))}")


def _hidden_data(folder: Path) -> Iterator[str]:
    hidden = folder.rglob(".[!_]*") if folder.is_dir() else ()
    return (str(path) for path in hidden if path.suffix in _DATA_SUFFIXES)


class _Small(NamedTuple):
    """A file that can follow another of the same `kind`. One that cannot has no kind."""

    file: File
    kind: Hashable = None
    header: bytes = b""
    rows: Any = b""
    """Lines of text, or an Arrow table."""
    size: int = 0


def _plan_runs(
    files: Sequence[File], plan: Callable[[File], list[Part]], plan_joined: Callable[[File], list[Part]]
) -> Iterator[tuple[File, list[Part]]]:
    """The parts of each file, or of a run of files under its first.

    `plan_joined` gives none if anything in the run must be told of, or decided for, one file alone.
    """

    def planned(run: Sequence[_Small]) -> Iterator[tuple[File, list[Part]]]:
        if len(run) < FEWEST_JOINED:
            yield from ((small.file, plan(small.file)) for small in run)
        elif parts := plan_joined(_joined(run)):
            yield run[0].file, parts
        else:  # few files are odd, so most of the run can still be joined
            step = -(-len(run) // FEWEST_JOINED)
            for start in range(0, len(run), step):
                yield from planned(run[start : start + step])

    for run in _runs(map(_as_small if len(files) >= FEWEST_JOINED else _Small, files)):
        yield from planned(run)


def _runs(files: Iterable[_Small]) -> Iterator[list[_Small]]:
    run: list[_Small] = []
    size = 0
    for small in files:
        if run and (small.kind is None or small.kind != run[0].kind or size > RUN_BYTES):
            yield run
            run, size = [], 0
        run.append(small)
        size += small.size
    yield run


def _joined(run: Sequence[_Small]) -> File:
    pieces = [run[0].header, *(small.rows for small in run)]
    if not isinstance(run[0].rows, bytes):
        import pyarrow.parquet

        written = io.BytesIO()
        pyarrow.parquet.write_table(pyarrow.concat_tables(pieces[1:]).combine_chunks(), written)
        pieces = [written.getvalue()]
    return File.holding(pieces, name=run[0].file.name)


def _as_small(file: File) -> _Small:
    data = file.first_bytes(SMALL_BYTES)
    if len(data) == SMALL_BYTES and not data.startswith(b"{"):
        return _Small(file)
    if data.startswith(b"PAR1"):
        return _small_parquet(file, data)
    if data.startswith(b"{"):
        return _small_json(file, file.first_bytes(SMALL_DUMP_BYTES) if len(data) == SMALL_BYTES else data)
    data = data.removesuffix(b"\n") + b"\n"
    header, _, rows = data.partition(b"\n")
    above, last = [b"", *rows.rstrip(b"\r\n\t ,;").rsplit(b"\n", 2)][-2:]
    is_plain = (
        re.search(rb"\w", last)
        and b"\0" not in data
        and rows.count(b'"') % 2 == 0  # an open quote would run on into the next file
        and header + b"\n" not in rows
        and not is_totals_row(last.decode("latin-1"), above.decode("latin-1"))
    )
    return _Small(file, header if is_plain else None, header + b"\n", rows, len(rows))


def _small_json(file: File, data: bytes) -> _Small:
    from hometown.io.posts.from_dumps import kind_of_lines

    lines = data.removesuffix(b"\n") + b"\n"
    kind = kind_of_lines(file.name, lines) if len(data) < SMALL_DUMP_BYTES else None
    is_small = isinstance(kind, str) or len(data) < SMALL_BYTES
    return _Small(file, kind, rows=lines, size=len(lines)) if is_small else _Small(file)


def _small_parquet(file: File, data: bytes) -> _Small:
    import pyarrow.parquet

    with suppress(pyarrow.ArrowException, OSError, ValueError):  # planned alone, it is named as damaged
        parquet = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), pre_buffer=False)
        if 0 < parquet.metadata.num_rows * parquet.metadata.num_columns < SMALL_BYTES:
            rows = parquet.read(use_threads=False)
            rows.validate(full=True)
            if b"geo" not in (rows.schema.metadata or {}):
                return _Small(file, rows.schema, rows=rows, size=rows.get_total_buffer_size())
    return _Small(file)
