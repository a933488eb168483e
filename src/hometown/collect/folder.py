"""A collection's folder: private, used by one run at a time, bound to its settings, and safe from a kill."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import filelock
import msgspec

from hometown.collect.journal import Journal
from hometown.collect.settings import Settings
from hometown.core.errors import InputError
from hometown.core.files import whole_file, write_text

AnyJournal = TypeVar("AnyJournal", bound=Journal[Any])
AnySettings = TypeVar("AnySettings", bound=Settings)

FORMAT_VERSION = 1
_SETTINGS_FILE = "_collection.json"
_JOURNAL_FILE = "_journal.jsonl"
_LOCK_FILE = "_lock"
_DRAFTS = ".*.part"

BUNDLE_BYTES = 64 * 2**20
BUNDLE_PAGES = 500

_PAGES_FILE = re.compile(r"pages-(\d+)-(\d+)\.jsonl")


class _Header(msgspec.Struct):
    format: int
    settings: msgspec.Raw
    network: str = "x"


@dataclass(frozen=True)
class Collection(ABC):
    """What a folder holds. Give it to another function as you would the folder's path."""

    folder: Path
    posts: int
    authors: int

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    @abstractmethod
    def summary(self) -> str:
        """The counts, in a sentence."""


class Folder(Generic[AnyJournal]):
    """Saves each page, then records it."""

    def __init__(self, path: Path, journal: AnyJournal) -> None:
        self.path, self.journal = path, journal
        self.files = PageFiles(path, journal.pages)

    def save(self, page: bytes, entry: Any) -> None:
        """Keep a page, which is whole lines of JSON. An empty one is only recorded."""
        if page:
            self.files.save(page)
        self.journal.add(entry)


@contextmanager
def open_folder(
    path: Path, settings: Settings, journal_type: type[AnyJournal], *, extend: bool = False
) -> Iterator[Folder[AnyJournal]]:
    """Start or resume a collection. Until something is collected, its settings may change."""
    _claim(path)
    try:
        lock = filelock.FileLock(path / _LOCK_FILE, mode=0o600)
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path}: another run is collecting into this folder. Let it end first.") from None
    with held:
        saved = _saved_settings(path / _SETTINGS_FILE, type(settings))
        journal = journal_type(path / _JOURNAL_FILE)
        if saved is not None and journal.has_begun:
            settings.check_resumes(saved, path, extend=extend)
        folder = Folder(path, journal)
        if settings != saved and not (journal.has_begun or journal.outlives_settings):
            (path / _JOURNAL_FILE).unlink()
            folder = Folder(path, journal_type(path / _JOURNAL_FILE))
        for draft in path.glob(_DRAFTS):
            draft.unlink()
        if settings != saved:
            header = {"format": FORMAT_VERSION, "network": settings.network, "settings": settings}
            text = msgspec.json.format(msgspec.json.encode(header)).decode()
            write_text(text + "\n", path / _SETTINGS_FILE, private=True)
        yield folder


def _claim(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: this is a file. Name a folder for the collection.")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path / _SETTINGS_FILE).exists():
        names = {file.name for file in path.iterdir() if not file.match(_DRAFTS)}
        if names - {_LOCK_FILE, _JOURNAL_FILE, ".DS_Store"}:
            raise InputError(f"{path}: this folder holds other files. Name a new or an empty one.")
        path.chmod(0o700)


def _saved_settings(path: Path, kind: type[AnySettings]) -> AnySettings | None:
    if not path.exists():
        return None
    try:
        header = msgspec.json.decode(path.read_bytes(), type=_Header)
        if header.format > FORMAT_VERSION:
            raise InputError(
                f"{path}: this collection has format {header.format}, newer than the {FORMAT_VERSION} "
                "that this release resumes. Upgrade Hometown."
            )
        if header.network != kind.network:
            raise InputError(
                f"{path.parent}: this is a collection from another network. Resume it with "
                f"`--network {header.network}`, or name a new folder."
            )
        return msgspec.json.decode(header.settings, type=kind)
    except (msgspec.DecodeError, UnicodeError):
        raise InputError(f"{path}: damaged. Restore the file from a backup to resume.") from None


class PageFiles:
    """The raw pages on disk. Each file appears whole, so the folder can be read after any kill.

    A page gets a file of its own at once, and joins others in a larger file later.
    A file's name gives the numbers of its first and last page.
    """

    def __init__(self, folder: Path, recorded: int) -> None:
        """Take over the files of `recorded` pages, and clear what a kill left beside them."""
        self._folder = folder
        self.saved = 0
        self._loose: list[Path] = []
        spare = []
        for file, first, last in self._listed():
            if last <= self.saved or first == last == recorded + 1:
                spare.append(file)  # bundled already, or saved but not recorded
            elif first == self.saved + 1 and last <= recorded:
                self.saved = last
                self._loose = [*self._loose, file] if first == last else []
            elif last > recorded:
                raise InputError(f"{folder}: its journal lacks pages that it holds. Restore it to resume.")
        if self.saved < recorded:
            raise InputError(f"{folder}: page {self.saved + 1} is missing. Put its file back to resume.")
        for file in spare:
            file.unlink()
        self._loose_bytes = sum(file.stat().st_size for file in self._loose)

    def save(self, page: bytes) -> None:
        """Add a page. The pages before it must be on record by now."""
        if self._loose_bytes >= BUNDLE_BYTES or len(self._loose) >= BUNDLE_PAGES:
            self.bundle()
        self._loose.append(self._write(self.saved + 1, self.saved + 1, [page]))
        self.saved += 1
        self._loose_bytes += len(page)

    def bundle(self) -> None:
        """Join the single pages. A kill midway leaves some twice, which the readers count once."""
        if len(self._loose) > 1:
            self._write(self.saved - len(self._loose) + 1, self.saved, map(Path.read_bytes, self._loose))
            for file in self._loose:
                file.unlink()
            self._loose, self._loose_bytes = [], 0

    def lines(self) -> Iterator[tuple[int, bytes]]:
        """Every line in order, each after the number of a page in its file."""
        for path, first, _ in self._listed():
            with path.open("rb") as file:
                yield from ((first, line) for line in file)

    def erase(self, doomed: Callable[[int, int], set[int]]) -> None:
        """Rewrite files without some lines. `doomed` gives their hashes, for a first and a last page."""
        for path, first, last in self._listed():
            if hashes := doomed(first, last):
                self._write(first, last, _lines_without(path, hashes))

    def _listed(self) -> list[tuple[Path, int, int]]:
        """Each file with its first and last page. A bundle comes before the pages that it holds."""
        names = filter(None, (_PAGES_FILE.fullmatch(file.name) for file in self._folder.iterdir()))
        files = [(self._folder / name[0], int(name[1]), int(name[2])) for name in names]
        return sorted(files, key=lambda file: (file[1], -file[2]))

    def _write(self, first: int, last: int, lines: Iterable[bytes]) -> Path:
        path = self._folder / f"pages-{first:07}-{last:07}.jsonl"
        with whole_file(path, private=True) as draft, draft.open("wb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        return path


def _lines_without(path: Path, hashes: set[int]) -> Iterator[bytes]:
    """The file is closed after its last line, as Windows cannot replace an open one."""
    with path.open("rb") as file:
        yield from (line for line in file if hash(line) not in hashes)
