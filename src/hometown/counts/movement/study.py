"""What `flows` and `displacement` share: their settings, their corpus, and the names of their rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.counts.disclosure import POOLED, head_count, in_words
from hometown.counts.estimators import ByHomes, Estimator, Located, accounts_in
from hometown.counts.filters import NOT_COLLECTED, whole_timelines
from hometown.counts.funnel import Stage, post_stages
from hometown.counts.periods import CalendarPeriod, day_of
from hometown.counts.rows import OUTSIDE, SMALL_ZONES
from hometown.io.posts.corpus import Corpus, open_corpus
from hometown.io.zones import NOWHERE, Zones

# The keys of rows that are not zones, beside `NOWHERE` and `POOLED`.
UNPLACED, MOVED, ALL = -3, -4, -5
LABELS = {POOLED: SMALL_ZONES, NOWHERE: OUTSIDE, UNPLACED: "(unplaced)", MOVED: "(moved)", ALL: "(all)"}


class Calendar(NamedTuple):
    """The accounts of a corpus, and the days of its first and last post."""

    users: pl.Series
    first: date
    last: date


class Funnel(NamedTuple):
    """How many posts and accounts got how far, as it may be published."""

    posts: list[Stage]
    accounts: list[Stage]
    whole_timelines_only: bool


@dataclass(frozen=True)
class Study:
    """The settings that every study of movement has."""

    zones: Zones
    estimator: Estimator
    min_count: float
    reading: ReadOptions
    members: pl.Series | None = None
    all_authors: bool = False

    @contextmanager
    def open(self, source: Source, fields: Collection[str]) -> Iterator[Corpus]:
        """The posts, with these fields and the estimator's."""
        fields = {*fields, *self.estimator.fields, self.estimator.clock}
        integer_users = isinstance(self.estimator, ByHomes) and self.members is None  # listed ids are text
        kernels = self.estimator.kernels if isinstance(self.estimator, ByHomes) else None
        with open_corpus(source, fields, self.reading, integer_users=integer_users, kernels=kernels) as read:
            corpus = read if self.all_authors else whole_timelines(read, source, self.min_count)
            self.estimator.check(corpus)
            yield corpus

    def locate(self, corpus: Corpus, period: CalendarPeriod | None = None) -> Located:
        """The members' candidate homes. The estimator sees all accounts, since it learns from the corpus."""
        posts = corpus.posts if period is None else corpus.posts.view(partial(_during, period))
        located = self.estimator.locate(replace(corpus, posts=posts), self.zones)
        return located._replace(places=self.of_members(located.places))

    def of_members(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of the accounts that `--only` lists, or all."""
        if self.members is None or table.is_empty():
            return table
        return table.filter(pl.col("user").is_in(self.members.implode()))

    def require_members(self, accounts: int) -> None:
        if not accounts:
            raise InputError("No account that --only lists is in the posts. Check that the ids match.")

    def calendar(self, corpus: Corpus) -> Calendar:
        parts = corpus.posts.map(_accounts_and_days, label="Listing accounts")
        accounts, days = map(pl.concat, zip(*parts, strict=True))
        users = self.of_members(accounts)["user"]
        self.require_members(len(users))
        return Calendar(users, *days.select(pl.col("first").min(), pl.col("last").max()).row(0))

    def funnel(self, corpus: Corpus, set_aside: Counter[str], heads: Mapping[str, float]) -> Funnel:
        """Tell what was set aside, and how many accounts reached each stage."""
        for reason, posts in (+set_aside).most_common():
            warn(f"  {posts:,} set aside: {reason}")
        for label, count in heads.items():
            note(f"{label}: {in_words(count, self.min_count)}.")
        accounts = [Stage(label, head_count(count, self.min_count)) for label, count in heads.items()]
        return Funnel(
            post_stages(corpus.statistics, set_aside), accounts, NOT_COLLECTED in corpus.statistics.set_aside
        )


def _during(period: CalendarPeriod, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.filter(day_of(posts).is_between(period.first, period.after, closed="left"))


def _accounts_and_days(posts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    day = day_of(posts)
    return accounts_in(posts), posts.select(first=day.min(), last=day.max())


def around(event: date, calendar: Calendar, *, least_days: int) -> tuple[CalendarPeriod, CalendarPeriod]:
    """The time before the event, and the time from it on. Each must have this many days of posts."""
    if min((event - calendar.first).days, (calendar.last - event).days + 1) < least_days:
        needed = "posts" if least_days == 1 else f"{least_days} days of posts"
        raise InputError(
            f"--event {event} needs {needed} both before and after it, "
            f"and the posts run from {calendar.first} to {calendar.last}."
        )
    return CalendarPeriod("before", date.min, event), CalendarPeriod("after", event, date.max)


def in_placing_homes(set_aside: Counter[str]) -> Counter[str]:
    """The reasons for posts that could not place a home, but may still show where an account went."""
    return Counter({f"{reason}, when placing homes": posts for reason, posts in set_aside.items()})


def with_labels(rows: pl.DataFrame, zones: Zones, *, key: str, label: str, name: str) -> pl.DataFrame:
    """Replace each key with its `label`, and its `name` if the zones have names."""
    listing = zones.listing(rows[key].filter(rows[key] >= 0)).select("key", "zone", "^name$")
    others = pl.DataFrame({"key": LABELS.keys(), "zone": LABELS.values()})
    listing = pl.concat([listing, others], how="diagonal_relaxed")
    listing = listing.rename({"key": key, "zone": label, "name": name}, strict=False)
    return rows.join(listing, on=key, maintain_order="left").drop(key)
