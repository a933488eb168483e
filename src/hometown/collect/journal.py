"""The record of what a collection has done, one line a step, from which a run resumes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from hometown.core.errors import InputError

Entry = TypeVar("Entry")


class Journal(ABC, Generic[Entry]):
    """Appends entries to a file. A network's subclass keeps their running totals."""

    entry_type: ClassVar[Any]
    outlives_settings: ClassVar[bool] = True
    """Whether the entries still hold if the settings change before anything is collected."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.pages = 0
        """The entries that came with a page."""
        path.touch(mode=0o600)
        for entry in self.entries():
            self._apply(entry)

    @property
    @abstractmethod
    def has_begun(self) -> bool:
        """Whether something was collected, which binds the folder to its settings."""

    @abstractmethod
    def _apply(self, entry: Entry) -> None: ...

    def add(self, entry: Entry) -> None:
        """Write an entry through to the disk."""
        with self._path.open("ab") as file:
            file.write(msgspec.json.encode(entry) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self._apply(entry)

    def entries(self) -> Iterator[Entry]:
        """Every entry so far. A last line that a crash tore is cut off."""
        decoder = msgspec.json.Decoder(self.entry_type)
        with self._path.open("r+b") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                    return
                try:
                    yield decoder.decode(line)
                except (msgspec.DecodeError, UnicodeError):
                    raise InputError(
                        f"{self._path}, line {number}: damaged. Restore the file from a backup to resume."
                    ) from None
