"""Finding input files, and writing text and tables whole or not at all."""

import glob
import json
import os
import re
import secrets
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import polars as pl
import polars.selectors as cs

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.options import FilePath

_IS_WINDOWS = os.name == "nt"
# Hidden names, and what `collect`, Spark, macOS and Python keep beside data. A handle may start with _ too.
_BOOKKEEPING = re.compile(
    r"\..*|_authors\.csv|_SUCCESS|_(common_|spark_)?metadata|_(started|committed)_\d+|_temporary|_delta_log"
    r"|__MACOSX|__pycache__"
)


def find_files(source: FilePath) -> list[Path]:
    """The files that a path, folder or glob names, in name order. Folders' bookkeeping is left out."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = [file for match in matches for file in (_files_under(match) if match.is_dir() else [match])]
    if not files:
        raise InputError(f"{source}: " + ("the folder holds no files." if matches else "no such file."))
    return list(dict.fromkeys(files))


def _files_under(folder: Path) -> list[Path]:
    def is_left_out(file: Path) -> bool:
        is_ours = file.name.startswith("_") and file.with_name("_collection.json").exists()
        return is_ours or any(map(_BOOKKEEPING.fullmatch, file.relative_to(folder).parts))

    return [file for file in sorted(folder.rglob("*")) if file.is_file() and not is_left_out(file)]


def check_output(path: FilePath, *, inputs: Collection[object], suffixes: Collection[str] = ()) -> None:
    """Refuse, before any work, an output that is an input or cannot be written.

    Inputs that are not paths (tables, None) are passed over.
    """
    path = Path(path)
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}, which sets the format.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Name a file.")
    if path.exists():
        for source in inputs:
            if isinstance(source, str | os.PathLike) and any(map(path.samefile, find_files(source))):
                raise InputError(f"{path}: this is also an input. Name another file for the output.")


@contextmanager
def whole_file(path: FilePath, *, private: bool) -> Iterator[Path]:
    """Yield a draft to write to, which replaces `path` only if the block ends well.

    A private file is readable by its owner alone.
    """
    path = Path(path)
    draft = path.with_name(f".{secrets.token_hex(6)}.part")
    try:
        if private:
            _create_private(draft)
        else:
            draft.touch(exist_ok=False)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: could not be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _create_private(path: Path) -> None:
    if _IS_WINDOWS:
        # Windows ignores a file's mode. It honours that of a folder, whose files keep its rights when moved.
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            (Path(folder) / path.name).touch()
            (Path(folder) / path.name).rename(path)
        is_private = sys.version_info >= (3, 12, 4) or (3, 11, 10) <= sys.version_info < (3, 12)
    else:
        path.touch(mode=0o600, exist_ok=False)
        is_private = not path.stat().st_mode & 0o077
    if not is_private:
        _warn_not_private(path.parent)


@cache
def _warn_not_private(folder: Path) -> None:
    cause = (
        "On Windows that takes Python 3.11.10, 3.12.4 or later" if _IS_WINDOWS else "Its disk ignores modes"
    )
    warn(f"{folder}: files here cannot be kept from others who can open the folder. {cause}.")


def write_text(text: str, path: FilePath, *, private: bool) -> None:
    """Write UTF-8 text whole or not at all."""
    with whole_file(path, private=private) as draft:
        draft.write_text(text, encoding="utf-8")


TABLE_SUFFIXES = (".csv", ".parquet")
POINT_SUFFIXES = (*TABLE_SUFFIXES, ".geojson")

_FORMULA = r"^'*[=+\-@\t\r]"
_HARMLESS = r"^(-\d+(\.\d+)?|@[\w.@]+)$"


def guard_formulas(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run. Numbers and plain handles stay."""
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()


def unguard_formulas(text: pl.Expr) -> pl.Expr:
    """Undo `guard_formulas`, so that ids in our own CSV files match their posts."""
    return pl.when(text.str.contains(_FORMULA)).then(text.str.strip_prefix("'")).otherwise(text).name.keep()


def write_table(table: pl.DataFrame, path: FilePath, *, private: bool) -> None:
    """Write a table whole or not at all. GeoJSON takes its points from `lat` and `lon`."""
    check_output(path, inputs=(), suffixes=POINT_SUFFIXES if "lat" in table.columns else TABLE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with whole_file(path, private=private) as draft:
        if suffix == ".parquet":
            write_parquet(table, draft)
        elif suffix == ".csv":
            table.with_columns(guard_formulas(cs.string())).write_csv(draft)
        else:
            draft.write_text(json.dumps(_point_features(table), default=str), encoding="utf-8")


def write_parquet(table: pl.DataFrame, draft: Path) -> None:
    """Write to a draft of `whole_file`. Polars reports a full disk as a fault in its own computing."""
    try:
        table.write_parquet(draft, compression_level=1)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from error


def _point_features(table: pl.DataFrame) -> dict[str, object]:
    features = [
        {
            "type": "Feature",
            "geometry": None
            if row["lat"] is None
            else {"type": "Point", "coordinates": [row["lon"], row["lat"]]},
            "properties": row,
        }
        for row in table.iter_rows(named=True)
    ]
    return {"type": "FeatureCollection", "features": features}
