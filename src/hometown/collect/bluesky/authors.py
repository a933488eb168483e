"""The stages that call the API: the authors' profiles, their recent posts and their follows."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from hometown.collect.bluesky.client import (
    BATCH,
    GET_FEED,
    GET_FOLLOWS,
    GET_POSTS,
    GET_PROFILES,
    LARGEST_PAGE,
    AccountGoneError,
    Client,
    Feed,
    Follows,
)
from hometown.collect.bluesky.estimates import RequestEstimate
from hometown.collect.bluesky.index import Paging
from hometown.collect.bluesky.lines import Kind, Line, deletion, hiding, line_of, opt_out
from hometown.collect.bluesky.progress import Asked
from hometown.collect.bluesky.store import Store
from hometown.collect.pacing import Clock, GaveUpError, PassingError, retried
from hometown.core.errors import CollectError
from hometown.core.messages import note, track, warn

Item = TypeVar("Item")

# Erasing cannot be undone, so when this many seem gone in a row, the server is doubted first.
_SUSPICIOUS_RUN = 10
_MOST_FAILED_IN_A_ROW = 3
_MOST_EMPTY_PAGES = 20
_FRIEND_KEYS = ("did", "handle", "displayName", "description", "labels")
_UNKNOWN = "The server knows none of the accounts that it was asked for"


class ListStage(NamedTuple):
    """A further stage, which pages through a list of each author's."""

    number: int
    method: str
    items: str
    option: str


RECENT_POSTS = ListStage(3, GET_FEED, "recent posts", "--recent-posts")
FOLLOWS = ListStage(4, GET_FOLLOWS, "follows", "--follows")


class AuthorStages:
    """Asks for what the folder lacks. An account that is gone or has opted out is left as an id alone."""

    def __init__(self, client: Client, store: Store, clock: Clock) -> None:
        self._client, self._store, self._clock = client, store, clock
        self._index, self._progress = store.index, store.progress

    def fetch_profiles(self) -> None:
        """Stage 2. The API leaves out the accounts that are gone, with no error."""
        authors, rows = self._index.without_profile()
        subject = f"the profiles of {authors:,} authors"
        for batch in self._in_batches(authors, rows, subject, label="Downloading profiles"):
            accounts = [account for (account,) in batch]
            views = self._confirmed(self._client.profiles, accounts)
            profiles = {line.account: line for line in map(line_of, views) if line}
            if len(profiles) < len(set(map(bytes, views))):
                raise CollectError("The server sent a profile that cannot be read. Check --api-url.")
            for account in accounts:
                self._keep(profiles.get(account) or hiding(account, self._now_us(account)))
            self._store.save(Asked(self._clock.time(), GET_PROFILES))

    def check_posts(self) -> None:
        """Erase the posts that were deleted in a time that the stream was not read for."""
        posts, rows = self._index.streamed_posts(after=self._progress.checked_through)
        subject = f"whether {posts:,} posts have been deleted since"
        for batch in self._in_batches(posts, rows, subject, label="Checking for deletions"):
            standing = self._confirmed(self._client.standing_posts, [address for _, address in batch])
            for account, address in batch:
                if address not in standing:
                    self._store.keep(deletion(account, address, self._now_us(account)))
            self._store.save(Asked(self._clock.time(), GET_POSTS, cursor=batch[-1][1]))

    def _in_batches(
        self, count: int, rows: Iterator[Any], subject: str, *, label: str
    ) -> Iterator[list[Any]]:
        if requests := math.ceil(count / BATCH):
            note(str(RequestEstimate(2, subject, requests, requests * self._client.seconds_per_request)))
        return track(iter(lambda: list(islice(rows, BATCH)), []), total=requests, label=label)

    def _confirmed(self, ask: Callable[[Sequence[str]], list[Item]], names: Sequence[str]) -> list[Item]:
        """An answer with nothing in it is asked for again, once the server has shown that it works."""
        if (found := ask(names)) or len(names) < _SUSPICIOUS_RUN:
            return found
        retried(self._check_server, self._clock)
        return ask(names)

    def _check_server(self) -> None:
        if not self._client.profiles(self._index.likely_shown(BATCH)):
            raise PassingError(f"{_UNKNOWN} (is --api-url right?)")

    def _keep(self, line: Line) -> None:
        self._store.keep(opt_out(line.account) if line.kind == Kind.OPTED_OUT else line)

    def _now_us(self, account: str) -> int:
        """Later than all that is held of the account, even if this machine's clock is behind."""
        return max(round(self._clock.time() * 1e6), self._index.latest_version(account) + 1)

    # The further stages

    def estimate(self, stage: ListStage, wanted: int) -> RequestEstimate:
        """For up to `wanted` items of each author's list."""
        authors, rows = self._unfinished(stage, wanted)
        requests = sum(
            max(1, math.ceil((min(wanted, wanted if length is None else length) - items) / LARGEST_PAGE))
            for _, items, _, _, length in rows
        )
        subject = f"up to {wanted:,} {stage.items} of each of {authors:,} authors"
        return RequestEstimate(stage.number, subject, requests, requests * self._client.seconds_per_request)

    def fetch_lists(self, stage: ListStage, wanted: int) -> None:
        """An author whose list the server fails on is passed over until the next run."""
        authors, rows = self._unfinished(stage, wanted)
        gone: list[str] = []
        failed = failed_in_a_row = 0
        for *start, _ in track(rows, total=authors, label=f"Downloading {stage.items}"):
            paging = Paging(*start)
            try:
                for step in self._pages(stage, paging, wanted):
                    self._hide(gone)
                    self._record(stage, paging := step)
                failed_in_a_row = 0
            except AccountGoneError:
                gone.append(paging.account)
                if len(gone) >= _SUSPICIOUS_RUN:
                    raise CollectError(f"{_UNKNOWN}, so none was erased. Check --api-url.") from None
            except GaveUpError:
                self._record(stage, paging._replace(failures=paging.failures + 1))
                failed, failed_in_a_row = failed + 1, failed_in_a_row + 1
                if failed_in_a_row >= _MOST_FAILED_IN_A_ROW:
                    raise
        if gone:
            self._hide(gone)
            self._store.save(Asked(self._clock.time(), stage.method))
        if failed:
            warn(f"The server failed on the {stage.items} of {failed:,} authors. Run again to ask for them.")

    def _unfinished(self, stage: ListStage, wanted: int) -> tuple[int, Iterator[Any]]:
        steps = (
            Paging(entry.account, entry.items, entry.cursor, entry.failures)
            for entry in self._progress.entries()
            if isinstance(entry, Asked) and entry.method == stage.method
        )
        return self._index.unfinished_lists(steps, of_follows=stage == FOLLOWS, wanted=wanted)

    def _record(self, stage: ListStage, paging: Paging) -> None:
        self._store.save(Asked(self._clock.time(), stage.method, **paging._asdict()))

    def _hide(self, accounts: list[str]) -> None:
        while accounts:
            account = accounts.pop()
            self._store.keep(hiding(account, self._now_us(account)))

    def _pages(self, stage: ListStage, paging: Paging, wanted: int) -> Iterator[Paging]:
        """Keep each page's lines, and say how far that came. Only a missing cursor ends a list."""
        account, empty_pages = paging.account, 0
        while paging.cursor is not None and paging.items < wanted and not self._index.is_left_out(account):
            ask = self._client.follows if stage == FOLLOWS else self._client.feed
            page = ask(account, size=min(LARGEST_PAGE, wanted - paging.items), cursor=paging.cursor)
            for line in (
                self._follows_lines(account, page) if isinstance(page, Follows) else _feed_lines(page)
            ):
                if line and line.account == account and self._is_new(line):
                    self._keep(line)
            empty_pages = 0 if page.items else empty_pages + 1
            leads_on = page.cursor and page.cursor != paging.cursor and empty_pages < _MOST_EMPTY_PAGES
            paging = paging._replace(
                items=paging.items + len(page.items), cursor=page.cursor if leads_on else None
            )
            yield paging

    def _is_new(self, line: Line) -> bool:
        return not self._index.is_left_out(line.account) and self._index.version(line.account, line.key) < 0

    def _follows_lines(self, account: str, page: Follows) -> Iterator[Line | None]:
        """The author may have opted out since its profile came. Friends who have are left out."""
        if (subject := line_of(page.subject)) and subject.kind == Kind.OPTED_OUT:
            yield subject
        views = [{key: view[key] for key in _FRIEND_KEYS if key in view} for view in page.items]
        friends = [
            view
            for view, line in zip(views, map(line_of, views), strict=True)
            if line and line.kind == Kind.PROFILE and not self._index.is_left_out(line.account)
        ]
        if friends:
            yield line_of({"subject": {"did": account}, "follows": friends})


def _feed_lines(page: Feed) -> Iterator[Line | None]:
    """Other people's words are dropped: a repost or a quote keeps only the address of the original."""
    for item in page.items:
        if item.reason and "by" in item.reason:
            yield line_of({"post": {"uri": item.post.get("uri")}, "reason": item.reason})
        else:
            yield line_of({"post": {key: value for key, value in item.post.items() if key != "embed"}})
