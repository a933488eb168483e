"""Downloads one query at a time: never twice, and never past the budget or the approved price."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from hometown.collect.client import LARGEST_PAGE, BadRequestError, Client, check_moves_on
from hometown.collect.counter import count_posts, digest
from hometown.collect.folder import Folder
from hometown.collect.journal import Search, Searched
from hometown.collect.pages import Page
from hometown.collect.prices import MOST_POSTS_PER_RESULT, SMALLEST_PAGE, Allowance
from hometown.collect.queries import is_account_id
from hometown.collect.settings import Settings
from hometown.core.messages import note, warn

RESERVE = SMALLEST_PAGE * MOST_POSTS_PER_RESULT
"""With fewer posts left, even the smallest page could pass the budget."""

# X also counts deleted and protected posts, so a few may lie before the oldest that it sends.
_FEW_POSTS = 10
_FEW_OF_COUNT = 0.1


class Downloader:
    """Joins the client to the folder."""

    def __init__(self, client: Client, folder: Folder, settings: Settings) -> None:
        self._client, self._folder, self._journal = client, folder, folder.journal
        self._settings = settings
        self.buys_reply_profiles = client.buys_reply_profiles
        self.allowance = Allowance()
        self.partial_errors = 0
        self.cut_short: set[str] = set()
        """The queries whose earlier posts X counts, but would not send in this run."""

    @property
    def posts_left(self) -> int:
        return self._settings.max_posts - self._journal.bought

    @property
    def needs_approval(self) -> bool:
        """Whether the budget has room for another page, but the approved price has not."""
        return self.posts_left >= RESERVE and self.allowance.results < SMALLEST_PAGE

    def progress(self, query: str) -> Search:
        """What the folder holds of a query."""
        return self._journal.searches.get(self._digest(query), Search())

    def count(self, query: str, *, before: datetime | None = None) -> int:
        """How many posts X says that the query has in the period, or in its part `before` a time."""
        start, end = self._settings.start, before or self._settings.end
        return count_posts(self._client, self._journal, query, start, end)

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

    def _page_size(self) -> int:
        return min(LARGEST_PAGE, self.posts_left // MOST_POSTS_PER_RESULT, self.allowance.results)

    def _restart_time(self, oldest: datetime | None) -> datetime:
        """X refuses `until_id` beside `start_time`, so a search restarts by time, repeating one second."""
        if oldest is None:
            return self._settings.end
        return oldest.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)

    def _buy_page(self, query: str, authors: Sequence[str], end: datetime, token: str | None) -> None:
        start, size = self._settings.start, self._page_size()
        line, page = self._client.search(query, start, end, next_token=token, size=size)
        self.allowance.spend(page, self._client.clock.time())
        check_moves_on(token, page.next_token)
        self.partial_errors += len(page.errors)
        posts = page.data or []
        oldest = min((post.created_at for post in posts if post.created_at), default=None)
        unlisted = [author for author in authors if author not in self._journal.begun]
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
        self._folder.save(line, entry)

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
        return [author for author in seen if is_account_id(author) and author not in self._journal.authors]

    def _digest(self, query: str) -> str:
        return digest(query, self._settings.start, self._settings.end)
