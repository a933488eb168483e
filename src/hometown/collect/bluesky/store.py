"""Keeps lines in the folder, and erases from it what later lines void."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from hometown.collect.bluesky.index import Index
from hometown.collect.bluesky.lines import UNREADABLE, Line, read_line
from hometown.collect.bluesky.progress import Asked, Listened, Progress
from hometown.collect.folder import Folder
from hometown.collect.pacing import Clock
from hometown.core.errors import InputError

# Erasing rewrites files, so it waits this long, and longer if it would take over a tenth of the time.
ERASE_EVERY_S, _WAIT_PER_ERASING = 600, 10


class Store:
    """Gathers the lines of one page at a time. Until voided lines are erased, the reader leaves them out."""

    def __init__(self, folder: Folder[Progress], index: Index, clock: Clock) -> None:
        self._folder, self._clock = folder, clock
        self.progress, self.index = folder.journal, index
        self._page: list[bytes] = []
        for page, data in folder.files.lines():
            try:
                line = read_line(data)
            except UNREADABLE:
                line = None
            if line is None or line.data != data:
                raise InputError(f"{folder.path}: page {page} is damaged. Restore its file to resume.")
            index.add(line, page)
        self.erase()

    def keep(self, line: Line) -> None:
        """Add a line to the page."""
        self._page.append(line.data)
        self.index.add(line, self._folder.files.saved + 1)

    def save(self, entry: Listened | Asked) -> None:
        """End the page, and record the step that brought it."""
        entry.has_page = bool(self._page)
        self._folder.save(b"".join(self._page), entry)
        self._page = []
        if self._clock.time() >= self._erase_at:
            self.erase()

    def erase(self) -> None:
        """Take the voided lines off the disk."""
        began = self._clock.time()
        self._folder.files.erase(self.index.doomed)
        self.index.forget_doomed()
        ended = self._clock.time()
        self._erase_at = ended + max(ERASE_EVERY_S, _WAIT_PER_ERASING * (ended - began))


@contextmanager
def open_store(folder: Folder[Progress], clock: Clock) -> Iterator[Store]:
    """However the block ends, voided lines are erased. After a kill, the next run does that first."""
    with closing(Index()) as index:
        store = Store(folder, index, clock)
        try:
            yield store
        finally:
            store.erase()
        folder.files.bundle()
