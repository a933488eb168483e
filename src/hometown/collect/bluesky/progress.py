"""The journal of a collection from Bluesky: how far the stream was read, and what the API was asked."""

from collections import deque
from pathlib import Path

import msgspec

from hometown.collect.bluesky.client import GET_POSTS, LIMITS
from hometown.collect.journal import Journal


class Opened(msgspec.Struct, tag="opened"):
    """The start of the period."""

    start_us: int
    """On the stream's clock, as are all times in microseconds."""
    at: float
    """The same instant on this machine's."""


class Listened(msgspec.Struct, tag="listened", omit_defaults=True):
    """A stretch of the stream."""

    at: float
    until_us: int
    has_page: bool = False
    is_gap: bool = False
    """The stream could not replay it."""
    unreadable: int = 0


class Asked(msgspec.Struct, tag="asked", omit_defaults=True):
    """A request to the API. Which profiles were asked for shows in the pages."""

    at: float
    method: str
    has_page: bool = False
    account: str = ""
    items: int = 0
    """Of the account's list, on this page and those before it."""
    cursor: str | None = None
    """Where the list goes on; or the address of the last post that was checked."""
    failures: int = 0


class Progress(Journal[Opened | Listened | Asked]):
    """Where the next run goes on."""

    entry_type = Opened | Listened | Asked
    outlives_settings = False

    def __init__(self, path: Path) -> None:
        self.opened: Opened | None = None
        self.heard_us = 0
        """The stream was read up to here."""
        self.lag_s = 0.0
        """How far behind the present that was at the time."""
        self.gaps: list[tuple[int, int]] = []
        self.unreadable = 0
        self.checked_through = ""
        """The last post that the API was asked about since the stream was read."""
        self.request_times: deque[float] = deque(maxlen=LIMITS.requests)
        super().__init__(path)

    @property
    def has_begun(self) -> bool:
        return bool(self.pages)

    def local_time(self, time_us: int) -> float:
        """An instant of the stream on this machine's clock, which may be off."""
        assert self.opened
        return self.opened.at + (time_us - self.opened.start_us) / 1e6

    def _apply(self, entry: Opened | Listened | Asked) -> None:
        if isinstance(entry, Opened):
            self.opened, self.heard_us = entry, entry.start_us
            return
        self.pages += entry.has_page
        if isinstance(entry, Listened):
            self.gaps += [(self.heard_us, entry.until_us)] if entry.is_gap else []
            self.heard_us, self.lag_s = entry.until_us, entry.at - self.local_time(entry.until_us)
            self.unreadable += entry.unreadable
            self.checked_through = ""
        else:
            self.request_times.append(entry.at)
            if entry.method == GET_POSTS:
                self.checked_through = entry.cursor or ""
