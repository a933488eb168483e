"""The journal of a collection from X: what was counted and bought, one line a request."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from hometown.collect.journal import Journal


class Counted(msgspec.Struct, tag="counted", omit_defaults=True):
    """A page of counts."""

    query: str
    """A digest of the query and its period."""
    at: float
    posts: int
    """On this page and those before it."""
    next_token: str | None = None
    end: datetime | None = None
    """The request's end time, if it was not the period's."""
    uncounted_before: datetime | None = None
    """Where the days counted so far begin, until that is the period's start."""

    @property
    def finished(self) -> bool:
        return self.next_token is None and self.uncounted_before is None


class Searched(msgspec.Struct, tag="searched", omit_defaults=True):
    """A page of posts, written down once its file is safe."""

    query: str
    at: float
    stage: int
    posts: int
    referenced: int
    end: datetime
    """The request's end time, which `next_token` is valid with."""
    next_token: str | None = None
    oldest: datetime | None = None
    authors: list[str] = []
    """Stage 1: those first seen on this page. Stage 2: the query's, on its first page."""
    ended_early: bool = False
    """X sent no token, though it counts more posts. The search goes on from its oldest post."""


@dataclass
class Search:
    """How far one query's posts have come."""

    last: Searched | None = None
    posts: int = 0
    oldest: datetime | None = None
    authors: list[str] = field(default_factory=list)
    early_ends: int = 0
    """How often it has ended early since it last brought an older post."""

    @property
    def finished(self) -> bool:
        return self.last is not None and self.last.next_token is None and not self.last.ended_early

    def early_ends_after(self, oldest: datetime | None) -> int:
        """`early_ends`, once a page has reached back to `oldest`."""
        return 0 if oldest and (self.oldest is None or oldest < self.oldest) else self.early_ends


class Purchases(Journal[Counted | Searched]):
    """The running totals of the requests."""

    entry_type = Counted | Searched

    def __init__(self, path: Path) -> None:
        self.counts: dict[str, Counted] = {}
        self.searches: dict[str, Search] = defaultdict(Search)
        self.times: dict[type, list[float]] = {Counted: [], Searched: []}
        self.authors: dict[str, bool] = {}
        """Everyone who geotagged in the place, and whether their timeline is whole."""
        self.begun: set[str] = set()
        """The authors whose timelines were asked for."""
        self.posts = 0
        self.referenced = 0
        self._counted = self._delivered = 0
        super().__init__(path)

    @property
    def has_begun(self) -> bool:
        return bool(self.searches)

    @property
    def bought(self) -> int:
        """All the posts that X charges for."""
        return self.posts + self.referenced

    @property
    def undercount(self) -> float:
        """Posts delivered for each post counted, over the finished searches; at least 1."""
        return max(1.0, self._delivered / self._counted) if self._counted else 1.0

    @property
    def shortfall(self) -> int:
        """The posts that X counted but never sent, over the finished searches that brought under half."""
        finished = ((query, search.posts) for query, search in self.searches.items() if search.finished)
        totals = ((self.counts[query].posts, posts) for query, posts in finished if query in self.counts)
        return sum(counted - posts for counted, posts in totals if 2 * posts < counted)

    def _apply(self, entry: Counted | Searched) -> None:
        self.times[type(entry)].append(entry.at)
        if isinstance(entry, Counted):
            self.counts[entry.query] = entry
            return
        search = self.searches[entry.query]
        search.early_ends = search.early_ends_after(entry.oldest) + entry.ended_early
        search.last, search.oldest = entry, entry.oldest or search.oldest
        search.posts += entry.posts
        search.authors += entry.authors
        self.pages += entry.posts > 0
        self.posts += entry.posts
        self.referenced += entry.referenced
        if search.finished and entry.query in self.counts:
            self._counted += self.counts[entry.query].posts
            self._delivered += search.posts
        if entry.stage == 1:
            self.authors |= dict.fromkeys(entry.authors, False)
        else:
            self.begun.update(entry.authors)
            self.authors |= dict.fromkeys(search.authors, search.finished)
