"""Counts and downloads one query at a time: never twice, and never past the budget or the approved price."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from hometown.collect.folder import Folder
from hometown.collect.x.client import LARGEST_PAGE, BadRequestError, Client, Page, check_moves_on
from hometown.collect.x.prices import MOST_POSTS_PER_RESULT, SMALLEST_PAGE, Allowance
from hometown.collect.x.purchases import Counted, Purchases, Search, Searched
from hometown.collect.x.queries import XSettings, is_account_id
from hometown.core.files import write_text
from hometown.core.messages import note, warn
from hometown.io.posts.authors import AUTHORS_FILE

RESERVE = SMALLEST_PAGE * MOST_POSTS_PER_RESULT
"""With fewer posts left, even the smallest page could pass the budget."""

# X also counts deleted and protected posts, so a few may lie before the oldest that it sends.
_FEW_POSTS = 10
_FEW_OF_COUNT = 0.1

COUNTS_PAGE = timedelta(days=31)

# The authors' file is rewritten the less often the longer it is, so that a page's work stays constant.
_AUTHORS_PER_PAGE = 2000


class Downloader:
    """Joins the client to the folder."""

    def __init__(self, client: Client, folder: Folder[Purchases], settings: XSettings) -> None:
        self._client, self._folder = client, folder
        self.journal, self.settings = folder.journal, settings
        self.buys_reply_profiles = client.buys_reply_profiles
        self.allowance = Allowance()
        self.partial_errors = 0
        self.cut_short: set[str] = set()
        """The queries whose earlier posts X counts, but would not send in this run."""
        self._unlisted_pages = 0

    @property
    def posts_left(self) -> int:
        return self.settings.max_posts - self.journal.bought

    @property
    def needs_approval(self) -> bool:
        """Whether the budget has room for another page, but the approved price has not."""
        return self.posts_left >= RESERVE and self.allowance.results < SMALLEST_PAGE

    def progress(self, query: str) -> Search:
        """What the folder holds of a query."""
        return self.journal.searches.get(self._digest(query), Search())

    def count(self, query: str, *, before: datetime | None = None) -> int:
        """How many posts X says that the query has in the period, or in its part `before` a time.

        Pages of counts that the journal holds are not bought again.
        """
        end = before or self.settings.end
        nothing_yet = Counted(self._digest(query, end), at=0, posts=0, uncounted_before=end)
        last, may_start_over = self.journal.counts.get(nothing_yet.query, nothing_yet), True
        while not last.finished:
            try:
                last = _next_counts(self._client, query, self.settings.start, end, last)
            except BadRequestError:
                if last.next_token is None or not may_start_over:
                    raise
                last, may_start_over = nothing_yet, False  # the paging token has expired
            else:
                self.journal.add(last)
        return last.posts

    def download(self, query: str, authors: Sequence[str] = ()) -> Iterator[None]:
        """Buy the rest of a place's query, or of these authors', while the money lasts. Yields each page."""
        restarts: set[datetime] = set()
        while not (search := self.progress(query)).finished:
            if self._page_size() < SMALLEST_PAGE or query in self.cut_short:
                return
            last, end = search.last, self._restart_time(search.oldest)
            token = last.next_token if last else None
            try:
                self._buy_page(query, authors, last.end if last and token else end, token)
            except BadRequestError:
                if token is None or end in restarts:
                    raise
                note("X refused a paging token; going on from the oldest post saved.")
                restarts.add(end)
                self._buy_page(query, authors, end, None)
            yield

    def list_authors(self) -> None:
        """Write who geotagged in the place, and whose timeline is whole."""
        if rows := "".join(f"{author},{whole:d}\n" for author, whole in self.journal.authors.items()):
            write_text("user,timeline\n" + rows, self._folder.path / AUTHORS_FILE, private=True)
        self._unlisted_pages = 0

    def _page_size(self) -> int:
        return min(LARGEST_PAGE, self.posts_left // MOST_POSTS_PER_RESULT, self.allowance.results)

    def _restart_time(self, oldest: datetime | None) -> datetime:
        """X refuses `until_id` beside `start_time`, so a search restarts by time, repeating one second."""
        if oldest is None:
            return self.settings.end
        return oldest.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)

    def _buy_page(self, query: str, authors: Sequence[str], end: datetime, token: str | None) -> None:
        start, size = self.settings.start, self._page_size()
        line, page = self._client.search(query, start, end, next_token=token, size=size)
        self.allowance.spend(page, self._client.clock.time())
        check_moves_on(token, page.next_token)
        self.partial_errors += len(page.errors)
        posts = page.data or []
        oldest = min((post.created_at for post in posts if post.created_at), default=None)
        unlisted = [author for author in authors if author not in self.journal.begun]
        entry = Searched(
            query=self._digest(query),
            at=self._client.clock.time(),
            stage=2 if authors else 1,
            posts=len(posts),
            referenced=page.referenced,
            end=end,
            next_token=page.next_token,
            oldest=oldest,
            authors=unlisted if authors else self._new_authors(page),
            ended_early=not page.next_token and self._ended_early(query, page, oldest, is_place=not authors),
        )
        self._folder.save(line if posts else b"", entry)
        self._unlisted_pages += 1
        if self._unlisted_pages * _AUTHORS_PER_PAGE >= len(self.journal.authors):
            self.list_authors()

    def _ended_early(self, query: str, page: Page, oldest: datetime | None, *, is_place: bool) -> bool:
        """Whether a page with no token is not yet the search's last.

        A search under its count is asked once more from its oldest post. If that brings nothing, the count
        of the time before that post tells whether the rest are deleted posts or a part of the period.
        """
        search, counted = self.progress(query), self.count(query)
        missing, tries = counted - search.posts - len(page.data or []), search.early_ends_after(oldest)
        if tries == 0:
            return missing > 0 or page.meta is None
        few = max(_FEW_POSTS, _FEW_OF_COUNT * counted)
        if missing <= few or self.count(query, before=self._restart_time(search.oldest)) <= few:
            return False
        if is_place and tries > 1:  # the authors must be settled for stage 2 ever to begin
            warn(f"X again withheld some {missing:,} early geotagged posts. Their authors may be missing.")
            return False
        self.cut_short.add(query)
        return True

    def _new_authors(self, page: Page) -> list[str]:
        seen = dict.fromkeys(post.author_id or "" for post in page.data or [])
        return [author for author in seen if is_account_id(author) and author not in self.journal.authors]

    def _digest(self, query: str, end: datetime | None = None) -> str:
        """The journal's name for a query over the period, or over its part up to `end`."""
        period = f"{self.settings.start.timestamp():.0f} {(end or self.settings.end).timestamp():.0f}"
        return hashlib.sha256(f"{period} {query}".encode()).hexdigest()[:16]


def _next_counts(client: Client, query: str, start: datetime, end: datetime, last: Counted) -> Counted:
    """Follow the token or, if X sent none, ask anew for the days that are still uncounted."""
    until = (last.end if last.next_token else last.uncounted_before) or end
    page = client.count(query, start, until, next_token=last.next_token)
    check_moves_on(last.next_token, page.next_token)
    reached = last.uncounted_before
    if days := [day.start.astimezone(UTC) for day in page.data or [] if day.start]:
        reached = min(days) if min(days) < until else None
    elif page.total:
        reached = None  # with no days to go by, the token alone tells the end
    elif reached and (page.next_token or not last.next_token):
        reached -= COUNTS_PAGE  # an empty page that ends a chain of tokens is asked for again instead
    return Counted(
        query=last.query,
        at=client.clock.time(),
        posts=last.posts + (page.total or 0),
        next_token=page.next_token,
        end=None if until == end else until,
        uncounted_before=reached if reached and reached > start else None,
    )
