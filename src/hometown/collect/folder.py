"""A collection's folder: private, used by one run at a time, bound to its settings, and safe from a kill."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import msgspec

from hometown.collect.journal import Journal, Searched
from hometown.collect.queries import Settings, check_same
from hometown.core.errors import InputError
from hometown.core.files import whole_file, write_text
from hometown.io.posts.authors import AUTHORS_FILE

FORMAT_VERSION = 1
_SETTINGS_FILE = "_collection.json"
_JOURNAL_FILE = "_journal.jsonl"
_LOCK_FILE = "_lock"
_DRAFTS = ".*.part"

# The authors' file is rewritten the less often the longer it is, so that a page's work stays constant.
_AUTHORS_PER_PAGE = 2000

BUNDLE_BYTES = 64 * 2**20
BUNDLE_PAGES = 500

_PAGES_FILE = re.compile(r"pages-(\d+)-(\d+)\.jsonl")


class _Header(msgspec.Struct):
    format: int
    settings: msgspec.Raw


class Folder:
    """Saves each page, then records it."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self.path, self.journal = path, journal
        self.files = PageFiles(path, journal.pages)
        self._unlisted_pages = 0

    def save(self, line: bytes, entry: Searched) -> None:
        """Keep a page. One without posts is only recorded."""
        if entry.posts:
            self.files.save(line)
        self.journal.add(entry)
        self._unlisted_pages += 1
        if self._unlisted_pages * _AUTHORS_PER_PAGE >= len(self.journal.authors):
            self.list_authors()

    def list_authors(self) -> None:
        """Write who geotagged in the place, and whose timeline is whole."""
        rows = "".join(f"{author},{whole:d}\n" for author, whole in self.journal.authors.items())
        write_text("user,timeline\n" + rows, self.path / AUTHORS_FILE, private=True)
        self._unlisted_pages = 0


@contextmanager
def open_folder(path: Path, settings: Settings, *, extend: bool) -> Iterator[Folder]:
    """Start or resume a collection. Until its first page is bought, its settings may change."""
    _claim(path)
    try:
        lock = filelock.FileLock(path / _LOCK_FILE, mode=0o600)
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path}: another run is collecting into this folder. Let it end first.") from None
    with held:
        saved = _saved_settings(path / _SETTINGS_FILE)
        journal = Journal(path / _JOURNAL_FILE)
        if saved is not None and journal.searches:
            check_same(saved, settings, path, extend=extend)
        folder = Folder(path, journal)
        for draft in path.glob(_DRAFTS):
            draft.unlink()
        if settings != saved:
            header = msgspec.json.encode({"format": FORMAT_VERSION, "settings": settings})
            write_text(msgspec.json.format(header).decode() + "\n", path / _SETTINGS_FILE, private=True)
        try:
            yield folder
        finally:
            if journal.authors:
                folder.list_authors()


def _claim(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path}: this is a file. Name a folder for the collection.")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path / _SETTINGS_FILE).exists():
        names = {file.name for file in path.iterdir() if not file.match(_DRAFTS)}
        if names - {_LOCK_FILE, _JOURNAL_FILE, ".DS_Store"}:
            raise InputError(f"{path}: this folder holds other files. Name a new or an empty one.")
        path.chmod(0o700)


def _saved_settings(path: Path) -> Settings | None:
    if not path.exists():
        return None
    try:
        header = msgspec.json.decode(path.read_bytes(), type=_Header)
        if header.format > FORMAT_VERSION:
            raise InputError(
                f"{path}: this collection has format {header.format}, newer than the {FORMAT_VERSION} "
                "that this release resumes. Upgrade Hometown."
            )
        return msgspec.json.decode(header.settings, type=Settings)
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
        self._saved = 0
        self._loose: list[Path] = []
        spare = []
        names = filter(None, (_PAGES_FILE.fullmatch(file.name) for file in folder.iterdir()))
        for name in sorted(names, key=lambda name: (int(name[1]), -int(name[2]))):
            file, first, last = folder / name[0], int(name[1]), int(name[2])
            if last <= self._saved or first == last == recorded + 1:
                spare.append(file)  # bundled already, or saved but not recorded
            elif first == self._saved + 1 and last <= recorded:
                self._saved = last
                self._loose = [*self._loose, file] if first == last else []
            elif last > recorded:
                raise InputError(f"{folder}: its journal lacks pages that it holds. Restore it to resume.")
        if self._saved < recorded:
            raise InputError(f"{folder}: page {self._saved + 1} is missing. Put its file back to resume.")
        for file in spare:
            file.unlink()
        self._loose_bytes = sum(file.stat().st_size for file in self._loose)

    def save(self, line: bytes) -> None:
        """Add a page. The pages before it must be on record by now."""
        if self._loose_bytes >= BUNDLE_BYTES or len(self._loose) >= BUNDLE_PAGES:
            self.bundle()
        self._loose.append(self._write(self._saved + 1, self._saved + 1, [line]))
        self._saved += 1
        self._loose_bytes += len(line)

    def bundle(self) -> None:
        """Join the single pages. A kill midway leaves some twice, which the readers count once."""
        if len(self._loose) > 1:
            self._write(self._saved - len(self._loose) + 1, self._saved, map(Path.read_bytes, self._loose))
            for file in self._loose:
                file.unlink()
            self._loose, self._loose_bytes = [], 0

    def _write(self, first: int, last: int, lines: Iterable[bytes]) -> Path:
        path = self._folder / f"pages-{first:07}-{last:07}.jsonl"
        with whole_file(path, private=True) as draft, draft.open("wb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        return path
