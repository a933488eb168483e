"""The raw pages on disk. Each file appears whole, so the folder can be read after any kill."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hometown.core.errors import InputError
from hometown.core.files import whole_file

BUNDLE_BYTES = 64 * 2**20
BUNDLE_PAGES = 500

_NAME = re.compile(r"pages-(\d+)-(\d+)\.jsonl")


class PageFiles:
    """A page gets a file of its own at once, and joins others in a larger file later.

    A file's name gives the numbers of its first and last page.
    """

    def __init__(self, folder: Path, recorded: int) -> None:
        """Take over the files of `recorded` pages, and clear what a kill left beside them."""
        self._folder = folder
        self._saved = 0
        self._loose: list[Path] = []
        spare = []
        names = filter(None, (_NAME.fullmatch(file.name) for file in folder.iterdir()))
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
