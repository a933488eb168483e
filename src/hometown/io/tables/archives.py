"""Zip and tar archives, whose members are read like the files of a folder."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from hometown.core.errors import HometownError, InputError
from hometown.core.files import find_files
from hometown.core.options import FilePath
from hometown.io.tables.text import MIB, File, check_compression

MOST_MEMBERS = 100_000
MOST_NESTING = 3
ZIP = b"PK\x03\x04"

_FILES_NAMED = 20
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "mimetype")
_NO_DATA_SUFFIXES = (
    *(".md", ".rst", ".pdf", ".html", ".docx", ".pptx", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".xml"),
    *(".log", ".py", ".r", ".rmd", ".rproj", ".ipynb", ".sh", ".toml", ".yaml", ".yml", ".model"),
    *(".gpkg", ".shp", ".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd"),
    *(".ini", ".db", ".sqlite", ".lnk", ".rds", ".rdata", ".pkl", ".torrent", ".mp4"),
)


def is_document(name: str) -> bool:
    """Whether a file in a folder or an archive is, by its name, no table and no JSON."""
    path = PurePath(name)
    is_note = path.stem.lower() in ("readme", "license", "licence")
    return is_note or path.suffix.lower() in _NO_DATA_SUFFIXES or path.name.startswith((".", "~$"))


def list_files(names: Sequence[str]) -> str:
    """Some files' number and names, to end a sentence."""
    count = f"{len(names):,} files" if names[1:] else "1 file"
    return f"{count}: {', '.join(names[:_FILES_NAMED])}{', …' if names[_FILES_NAMED:] else '.'}"


def is_archive(file: File) -> bool:
    """Whether a file is a tar, or a zip that is no workbook."""
    if not file.head.startswith(ZIP):
        return file.head.startswith((b"ustar\0", b"ustar  \0"), 257)
    plain = file.plain()
    with _reading(file), zipfile.ZipFile(plain.path) as archive:
        return set(archive.namelist()).isdisjoint(_WORKBOOK_MEMBERS)


def unpacked(file: File) -> Iterator[File]:
    """The file itself or, of an archive, a temporary copy of each member, whose name is never a path."""
    size, copied, members = file.path.stat().st_size, 0, 0

    def pieces(archive: File, member: IO[bytes]) -> Iterator[bytes]:
        nonlocal copied
        with _reading(archive):
            while piece := member.read(4 * MIB):
                copied += len(piece)
                check_compression(file.name, packed=size, plain=copied)
                yield piece

    def files_in(outer: File, depth: int) -> Iterator[File]:
        nonlocal members
        if (depth and is_document(outer.name)) or not is_archive(outer):
            yield outer
            return
        for name, member in _members(outer):
            members += 1
            if depth == MOST_NESTING or members > MOST_MEMBERS:
                raise _too_many(file)
            if not re.search(r"(^|/)(__MACOSX/|\._|\.DS_Store)", name):
                shown = f"{outer.name}/" + "".join(filter(str.isprintable, name.removeprefix("./")))
                yield from files_in(File.holding(pieces(outer, member), name=shown), depth + 1)

    return files_in(file, 0)


def _too_many(file: File) -> InputError:
    return InputError(
        f"{file.name}: past the limit of {MOST_MEMBERS:,} files, or of {MOST_NESTING} archives "
        "in one another. Unpack it, and name the folder."
    )


def _joined(file: File) -> InputError:
    return InputError(
        f"{file.name}: this is several archives joined into one file. Give each as a file of its own, or "
        "unpack it and name the folder; for tar, that takes its option -i."
    )


def input_files(source: FilePath, *, may_be_none: bool = False) -> tuple[list[File], list[str]]:
    """The files that a path, folder, glob or archive holds; and the names of documents and empty files."""
    named, files, others = Path(source).expanduser(), [], []
    for path in find_files(source):
        if path != named and is_document(path.name):
            others.append(str(path))
            continue
        for file in unpacked(File.at(path)):
            if (file.temporary and is_document(file.name)) or file.is_empty:
                others.append(file.name)
            else:
                files.append(file.without_head())
    if not files and not may_be_none:
        cause = "the file is empty" if others == [str(named)] else "no file holds data"
        raise InputError(f"{source}: {cause}.")
    return files, others


def _members(file: File) -> Iterator[tuple[str, IO[bytes]]]:
    """The regular files, so no link."""
    with _reading(file):
        if file.head.startswith(ZIP):
            plain = file.plain()
            with zipfile.ZipFile(plain.path) as zipped:
                _check_listing(file, zipped.infolist())
                yield from ((one.filename, zipped.open(one)) for one in zipped.infolist() if not one.is_dir())
            return
        with file.opened() as (packed, stream), tarfile.open(fileobj=stream, mode="r|") as tar:
            for one in tar:
                check_compression(file.name, packed=packed.tell(), plain=one.offset_data)
                if one.isfile() and (member := tar.extractfile(one)):
                    yield one.name, member
            # tarfile takes a missing or damaged header for the end, which is two blocks of zeros.
            if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it has no end")
            while rest := tar.fileobj.read(MIB):
                check_compression(file.name, packed=packed.tell(), plain=tar.fileobj.tell())
                if rest.strip(b"\0"):
                    raise _joined(file)


def _check_listing(file: File, members: Sequence[zipfile.ZipInfo]) -> None:
    """A zip lists its members at its end, so most refusals need not wait for them to be copied."""
    if sum(not one.is_dir() for one in members) > MOST_MEMBERS:
        raise _too_many(file)
    check_compression(file.name, packed=file.path.stat().st_size, plain=sum(one.file_size for one in members))
    if min((one.header_offset for one in members), default=0):
        raise _joined(file)


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except HometownError:
        raise
    except Exception as error:  # zipfile alone raises six kinds
        raise InputError(
            f"{file.name}: the archive or workbook is cut off, damaged or encrypted. "
            "Copy or download it again, or unpack it."
        ) from error
