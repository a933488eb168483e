"""Which files of a folder, glob or archive hold posts."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from hometown.core.messages import warn
from hometown.core.options import FilePath
from hometown.io.posts.small_files import plan_runs
from hometown.io.tables.archives import input_files, list_files, no_data
from hometown.io.tables.text import File

Part = TypeVar("Part")
# Given a file's name, the file, if the input or the same folder has it.
Neighbours = Callable[[str], File | None]

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".gz")


def plan_files(
    source: FilePath,
    plan: Callable[[File, bool, Neighbours], list[Part]],
    plan_joined: Callable[[File], list[Part]],
    *,
    is_alone: bool,
) -> list[Part]:
    """The parts of each file with posts. `plan` gives none for another kind of table, if told that it may."""
    found, passed_over = input_files(source)
    if not found and is_alone:
        raise no_data(source, passed_over)
    passed_over += _hidden_data(Path(source).expanduser())
    files = {file.name: file for file in found}
    used = set()

    def neighbour(name: str) -> File | None:
        used.add(name)
        return files.get(name) or (File.at(Path(name)) if Path(name).is_file() else None)

    plans = list(
        plan_runs(found, lambda file: plan(file.without_head(), len(found) > 1, neighbour), plan_joined)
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
