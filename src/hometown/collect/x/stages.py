"""The two stages of Quijano and Gil-Herrera (PLoS ONE 18(1), 2023): a place's posts, then their authors'.

Unlike the paper, both stages cover one period, authors are asked for by id rather than by handle, and
profiles and quoted posts come with the pages rather than from later look-ups.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from hometown.collect.x.client import LARGEST_PAGE
from hometown.collect.x.downloader import COUNTS_PAGE, RESERVE, Downloader
from hometown.collect.x.prices import COUNT_USD, Allowance, CostEstimate
from hometown.collect.x.queries import author_packs, place_queries, timeline_query
from hometown.core.errors import CollectError, InputError
from hometown.core.messages import note, track

# A group is begun only with room for each post to bring another, so that its timelines end up whole.
_PLANNED_POSTS_PER_RESULT = 2
EXTEND = "run the same command with a higher --max-posts and --extend"


class Stages:
    """Prices each stage, has it approved, and buys it. What the folder holds is passed over."""

    def __init__(self, downloader: Downloader, approve: Callable[[CostEstimate], None]) -> None:
        self._downloader, self._approve = downloader, approve
        self._journal, self._settings = downloader.journal, downloader.settings

    def buy_place(self) -> None:
        """Stage 1, all or nothing: a part of it would hold only the authors of the latest days."""
        queries = place_queries(self._settings)
        if self._finished(queries):
            return
        self._check_place_fits(queries)
        for estimate in self._approvals(partial(self._price_place, queries), partial(self._is_open, queries)):
            pages = chain.from_iterable(map(self._downloader.download, queries))
            total = estimate.posts // LARGEST_PAGE + 1
            for _ in track(pages, total=total, label="Downloading geotagged posts"):
                pass
        if self._downloader.cut_short:
            raise CollectError(
                "X's search ended early: it counts many geotagged posts before the oldest that it sent, so "
                "the list of authors is incomplete. Run the same command later to ask for them again."
            )
        if not self._finished(queries):
            raise CollectError(
                f"--max-posts ran out in stage 1, after {self._journal.bought:,} posts, so the list of "
                f"authors is incomplete. To go on, {EXTEND}."
            )

    def _finished(self, queries: Sequence[str]) -> bool:
        return all(self._downloader.progress(query).finished for query in queries)

    def _is_open(self, queries: Sequence[str]) -> bool:
        return not self._finished([query for query in queries if query not in self._downloader.cut_short])

    def _approvals(
        self, price: Callable[[], CostEstimate], is_open: Callable[[], bool]
    ) -> Iterator[CostEstimate]:
        """Have a stage approved, and again whenever the caller has spent that price and more is to buy."""
        allowance = self._downloader.allowance = Allowance()
        while is_open() and (not allowance.approved_usd or self._downloader.needs_approval):
            estimate = replace(price(), spent_usd=allowance.spent_usd)
            if self._downloader.buys_reply_profiles:
                estimate = replace(estimate, profiles=estimate.profiles + estimate.posts)
            self._approve(estimate)
            allowance.approved_usd = estimate.high_usd
            yield estimate

    def _check_place_fits(self, queries: Sequence[str]) -> None:
        expected = sum(map(self._expected, track(queries, total=len(queries), label="Pricing stage 1")))
        posts = max(0, expected - self._journal.posts)
        if not posts and not self._journal.searches:
            raise InputError("X counts no geotagged posts there in that period. Check the place and dates.")
        if posts + RESERVE > self._downloader.posts_left:
            advice = f"To go on, {EXTEND}" if self._journal.searches else "Raise it, or shorten the period"
            raise InputError(
                f"Stage 1 alone needs --max-posts of at least {self._journal.bought + posts + RESERVE:,}: "
                f"X counts {posts:,} geotagged posts to buy, and a page needs room for {RESERVE}. {advice}."
            )

    def _price_place(self, queries: Sequence[str]) -> CostEstimate:
        posts = min(sum(map(self._still_to_buy, queries)), self._downloader.posts_left)
        months = math.ceil((self._settings.end - self._settings.start) / COUNTS_PAGE)
        remarks = [f"Pricing stage 2 then costs ${months * COUNT_USD:.2f} for each query of some 35 authors."]
        if not self._has_room(posts):
            remarks.append("This stage may use all of --max-posts, and leave nothing for timelines.")
        referenced = min(posts, self._downloader.posts_left - posts)
        return CostEstimate(1, "the posts geotagged in the place", posts, referenced, posts, remarks)

    def buy_timelines(self) -> None:
        """Stage 2: authors in the seed's order, until the next one might not fit whole."""
        packs = author_packs(self._journal.authors, self._settings)
        for _ in self._approvals(partial(self._price_timelines, packs), lambda: any(self._groups(packs))):
            for group in self._groups(track(packs, total=len(packs), label="Downloading timelines")):
                if self._downloader.needs_approval:
                    break
                for _page in self._downloader.download(timeline_query(group, self._settings), group):
                    pass

    def _price_timelines(self, packs: Sequence[Sequence[str]]) -> CostEstimate:
        """Counts cost money too, so they stop where the budget is sure to have ended."""
        whole, left = self._journal.authors, self._downloader.posts_left
        waiting = sum(not done for done in whole.values())
        note(f"Pricing the timelines of {waiting:,} authors.")
        posts = authors = 0
        for pack in track(packs, total=len(packs), label="Pricing stage 2"):
            if posts >= left:
                break
            for group in self._unfinished(pack):
                posts += self._still_to_buy(timeline_query(group, self._settings))
                authors += len(group)
        remarks = []
        if not self._has_room(posts):
            remarks.append(
                f"The {left:,} posts left of --max-posts {'cannot' if posts >= left else 'may not'} cover "
                f"every author. Whole timelines are taken in random order (seed {self._settings.seed}) "
                "while they fit."
            )
        if posts > left:
            # The budget sets the cost; it divides between posts and referenced ones as it has so far.
            authors = math.ceil(authors * left / posts)
            posts = left * self._journal.posts // self._journal.bought
        subject = f"the timelines of {waiting:,} authors"
        return CostEstimate(2, subject, posts, min(posts, left - posts), authors, remarks)

    def _groups(self, packs: Iterable[Sequence[str]]) -> Iterator[Sequence[str]]:
        """The groups to buy, each judged by what the earlier ones left. A group too large is halved.

        Passing over a prolific author for a smaller one would bias the sample, so the first misfit ends it.
        """
        for pack in packs:
            waiting = list(self._unfinished(pack))
            while waiting and self._downloader.posts_left >= RESERVE:
                group = waiting.pop(0)
                if group[0] in self._journal.begun or self._fits(group):
                    yield group
                elif len(group) > 1:
                    waiting[:0] = _halves(group)
                else:
                    return
            if waiting:
                return

    def _unfinished(self, group: Sequence[str]) -> Iterator[Sequence[str]]:
        """What is left of a group, halved as earlier runs halved it."""
        query = timeline_query(group, self._settings)
        search = self._downloader.progress(query)
        if search.last is None and len(group) > 1 and not self._journal.begun.isdisjoint(group):
            for half in _halves(group):
                yield from self._unfinished(half)
        elif not search.finished and query not in self._downloader.cut_short:
            yield group

    def _fits(self, group: Sequence[str]) -> bool:
        return self._has_room(self._expected(timeline_query(group, self._settings)))

    def _has_room(self, posts: int) -> bool:
        return posts * _PLANNED_POSTS_PER_RESULT + RESERVE <= self._downloader.posts_left

    def _expected(self, query: str) -> int:
        """X's count, scaled up by as much as its counts have proved too low so far."""
        return math.ceil(self._downloader.count(query) * self._journal.undercount)

    def _still_to_buy(self, query: str) -> int:
        """By the count or, once a search has passed that, at its rate so far over the rest of the period."""
        search, start, end = self._downloader.progress(query), self._settings.start, self._settings.end
        if search.finished:
            return 0
        posts = self._expected(query) - search.posts
        if posts <= 0 and search.oldest and start < search.oldest < end:
            return math.ceil(search.posts * ((search.oldest - start) / (end - search.oldest)))
        return max(0, posts)


def _halves(group: Sequence[str]) -> list[Sequence[str]]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]
