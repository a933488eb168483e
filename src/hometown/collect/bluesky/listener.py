"""Stage 1: the period's posts from the stream, less those that it later withdraws."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

import httpx
import polars as pl

from hometown.collect.bluesky.jetstream import REPLAY_HOURS, Event, SilenceError, events
from hometown.collect.bluesky.lines import UNREADABLE, Kind, Line, deletion, opt_out, read_line
from hometown.collect.bluesky.progress import Listened, Opened
from hometown.collect.bluesky.settings import BlueskySettings
from hometown.collect.bluesky.store import Store
from hometown.collect.pacing import Clock, PassingError, retried
from hometown.core.errors import InputError
from hometown.core.messages import note, track, warn

# A page ends after so much of the stream, which is the most that a resumed run reads again.
PAGE_US, PAGE_BYTES = 10 * 10**6, 2**20
_PROGRESS_STEPS = 1000
_POSTS_BEFORE_WARNING = 20_000


class Listener:
    """Reads the stream a page at a time. An event that comes twice changes nothing the second time."""

    def __init__(
        self, url: httpx.URL, store: Store, settings: BlueskySettings, matches: pl.Expr | None, clock: Clock
    ) -> None:
        """`matches` tells the posts of the topic by their `text`."""
        self._url, self._store, self._settings, self._matches = url, store, settings, matches
        self._clock, self._progress, self._index = clock, store.progress, store.index
        self._events: Generator[Event, None, None] | None = None
        self._failure: PassingError | None = None
        self._length_us = self._connection_events = self._posts_passed = 0
        self._has_worked = self._has_run_dry = False

    @property
    def end_us(self) -> int:
        """The end of the period, which is not part of it."""
        assert self._progress.opened
        return self._progress.opened.start_us + self._length_us

    def listen(self, minutes: float) -> None:
        """Read what the folder lacks of the period."""
        self._length_us = max(1, round(minutes * 60e6))
        if self._settings.start and not self._progress.opened:
            self._open_in_the_past(self._settings.start.timestamp())
        if not self._is_over:
            note(f"Stage 1: {minutes:g} minutes of the stream. Stop at any time; the same command resumes.")
        try:
            for _ in track(self._steps(), total=_PROGRESS_STEPS, label="Reading the stream"):
                pass
        finally:
            if self._events:
                self._events.close()

    def _open_in_the_past(self, start: float) -> None:
        if not 0 <= self._clock.time() - start <= REPLAY_HOURS * 3600:
            raise InputError(
                f"--from must be in the last {REPLAY_HOURS} hours, which is as far back as the stream "
                "replays. It is in UTC unless it names a zone."
            )
        self._progress.add(Opened(round(start * 1e6), start))

    @property
    def _is_over(self) -> bool:
        return self._has_run_dry or bool(self._progress.opened and self._progress.heard_us >= self.end_us)

    def _steps(self) -> Iterator[int]:
        done = 0
        while not self._is_over:
            retried(self._read_page, self._clock)
            reached = (
                _PROGRESS_STEPS + _PROGRESS_STEPS * (self._progress.heard_us - self.end_us) // self._length_us
            )
            yield from range(done, done := reached)

    def _read_page(self) -> None:
        """Save the next stretch of the stream. If the connection fails within it, the next call raises."""
        if failure := self._failure:
            self._failure = None
            raise failure
        frames: list[bytes] = []
        until_us = 0
        try:
            for event in self._page_events():
                until_us = max(until_us, min(event.time_us, self.end_us))
                if event.time_us < self.end_us:
                    frames.append(event.frame)
        except PassingError as error:
            self._events = None
            if until_us <= self._progress.heard_us:
                self._save(frames, until_us)
                self._after_no_progress(error)
                return
            self._failure = self._with_patience(error)
        self._save(frames, until_us)

    def _page_events(self) -> Iterator[Event]:
        progress, size = self._progress, 0
        if self._events is None:
            self._events, self._connection_events = events(self._url, progress.heard_us or None), 0
        for event in self._events:
            self._has_worked, self._connection_events = True, self._connection_events + 1
            if not progress.opened:
                progress.add(Opened(event.time_us, self._clock.time()))
            if event.follows_gap:
                progress.add(Listened(self._clock.time(), min(event.time_us, self.end_us), is_gap=True))
                note("The stream no longer holds the time since the last run, and goes on after a gap.")
            yield event
            size += len(event.frame)
            if event.time_us >= min(progress.heard_us + PAGE_US, self.end_us) or size >= PAGE_BYTES:
                return

    def _after_no_progress(self, error: PassingError) -> None:
        """A server that repeats what we have, and has no more once the period is over, has run dry."""
        if not (isinstance(error, SilenceError) and self._connection_events and self._has_time_passed):
            raise self._with_patience(error) from None
        self._has_run_dry = True

    def _with_patience(self, error: PassingError) -> PassingError:
        """A stream that has worked is worth waiting for while the period lasts."""
        is_patient = self._has_worked and not self._has_time_passed
        return PassingError(str(error), patient=True) if is_patient else error

    @property
    def _has_time_passed(self) -> bool:
        return self._clock.time() >= self._progress.local_time(self.end_us)

    def _save(self, frames: Sequence[bytes], until_us: int) -> None:
        if not until_us:
            return
        read = []
        for frame in frames:
            with suppress(*UNREADABLE):
                read.append(read_line(frame))
        lines = list(filter(None, read))
        posts = [line for line in lines if line.kind == Kind.POST]
        wanted = self._wanted(posts)
        for line in lines:
            self._take(line, is_wanted=line.data in wanted)
        until_us = max(until_us, self._progress.heard_us)
        self._store.save(Listened(self._clock.time(), until_us, unreadable=len(frames) - len(read)))
        self._warn_if_nothing_matches(len(posts))

    def _wanted(self, posts: Sequence[Line]) -> set[bytes]:
        posts = [post for post in posts if self._settings.takes_language(post.row.content.langs)]
        if self._matches is not None:
            texts = pl.DataFrame({"text": [post.row.content.text for post in posts]}, {"text": pl.String})
            matching = texts.select(self._matches).to_series()
            posts = [post for post, matches in zip(posts, matching, strict=True) if matches]
        return {post.data for post in posts}

    def _take(self, line: Line, *, is_wanted: bool) -> None:
        index, account, kind = self._index, line.account, line.kind
        if is_wanted and self._is_new_post(line):
            self._store.keep(line)
        elif kind in (Kind.POST, Kind.DELETION, Kind.SYNC):
            # An edit voids the version before it. After a sync, the posts that still stand come again.
            until_us = line.version - (kind == Kind.POST)
            address = None if kind == Kind.SYNC else line.key
            for voided in index.posts_of(account, until_us=until_us, address=address):
                self._store.keep(deletion(account, voided, line.version))
        elif kind == Kind.OPTED_OUT:
            if index.has_account(account) and index.version(account, kind) < 0:
                self._store.keep(opt_out(account))
        elif kind == Kind.HIDDEN:
            if index.has_account(account) and line.version > index.version(account, kind):
                self._store.keep(line)
        elif kind == Kind.SHOWN:
            hidden_us = index.version(account, Kind.HIDDEN)
            if index.version(account, kind) < hidden_us < line.version:
                self._store.keep(line)

    def _is_new_post(self, post: Line) -> bool:
        """Not a repeat, and not an old post that was imported or edited in the period."""
        assert self._progress.opened
        index, account = self._index, post.account
        earlier_us = index.version(account, post.key)
        return (
            (post.row.time_us >= self._progress.opened.start_us or earlier_us >= 0)
            and post.version > max(earlier_us, index.version(account, Kind.HIDDEN))
            and not index.is_left_out(account)
        )

    def _warn_if_nothing_matches(self, posts: int) -> None:
        before, self._posts_passed = self._posts_passed, self._posts_passed + posts
        if before < _POSTS_BEFORE_WARNING <= self._posts_passed and not self._progress.pages:
            warn(f"None of the first {self._posts_passed:,} posts was wanted. Check --lang and --matching.")
