"""Months, quarters and years by the poster's clock, and which accounts were being observed in each.

An account is observed from its first post to its last. Beyond those it may be quiet, or out of the corpus.
How many are out is estimated in each period, from how far the silent ones exceed what chance would give.
"""

from datetime import date
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.partitions import Partitions
from hometown.io.posts.schema import LOCAL_TIME

SPANS = {"month": ("1mo", "%Y-%m"), "quarter": ("1q", "%Y-Q%q"), "year": ("1y", "%Y")}
"""Each span's length, and how its periods are named so that they sort."""


class Period(NamedTuple):
    """The days from `first` up to, but not including, `after`."""

    name: str
    first: date
    after: date

    def posts(self, posts: pl.DataFrame) -> pl.DataFrame:
        return posts.filter(day_of(posts).is_between(self.first, self.after, closed="left"))


class Calendar(NamedTuple):
    """When the corpus looked, and at whom."""

    periods: list[Period]
    """Those in which enough accounts posted for anything to be shown."""
    gaps: list[str]
    """The names of the others that lie between them."""
    users: pl.Series
    is_observed: list[Bools]
    """For each period, whether each of the users was being observed."""


def day_of(posts: pl.DataFrame) -> pl.Expr:
    """Each post's day on the poster's clock, or in UTC where that is not known."""
    return pl.coalesce(pl.col(name).dt.date() for name in (LOCAL_TIME, "time") if name in posts.columns)


def find_calendar(posts: Partitions, per: str, *, min_count: float) -> Calendar:
    """The periods of a corpus, and the accounts of each."""
    length, pattern = SPANS[per]
    parts = posts.map(partial(_windows, length), label="Finding periods")
    accounts, posters, days = map(pl.concat, zip(*parts, strict=True))
    if accounts.is_empty():
        raise InputError(f"`--per {per}` needs times, and the posts have none.")
    every = days.unique().group_by("first").len("days").join(posters.group_by("first").sum(), on="first")
    shown = every.filter(pl.col("accounts") >= min_count).sort("first")
    if shown.is_empty():
        raise InputError(
            f"No {per} has {min_count:g} accounts, so nothing could be shown. Count longer periods."
        )
    if every.height > shown.height:
        warn(f"The {per}s in which fewer than {min_count:g} accounts posted are left out.")
    # A period beyond the shown ones is not named, as that would date one account's post.
    firsts = shown["first"]
    between = pl.date_range(firsts[0], firsts[-1], length, eager=True)
    return Calendar(
        list(map(Period, firsts.dt.to_string(pattern), firsts, firsts.dt.offset_by(length))),
        between.filter(~between.is_in(firsts.implode())).dt.to_string(pattern).to_list(),
        accounts["user"],
        _observed(accounts, shown),
    )


def _windows(length: str, posts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Each account's `first` and `last` period and its days in them; each period's `accounts`; all days."""
    days = posts.select("user", day=day_of(posts)).drop_nulls()
    calendar = days.select(pl.col("day").unique()).with_columns(first=pl.col("day").dt.truncate(length))
    active = days.join(calendar, on="day").group_by("user", "first").agg(days=pl.col("day").n_unique())
    first, count = pl.col("first"), pl.col("days")
    accounts = active.group_by("user").agg(
        first.min(),
        count.sum(),
        last=first.max(),
        first_days=count.get(first.arg_min()),
        last_days=count.get(first.arg_max()),
    )
    return accounts, active.group_by("first").len("accounts"), calendar


def _observed(accounts: pl.DataFrame, periods: pl.DataFrame) -> list[Bools]:
    """Time is counted in the days on which the corpus has posts, so a gap in collection is no silence."""
    edges, firsts = np.append(0, periods["days"].cum_sum()), periods["first"].to_numpy()
    start = edges[np.searchsorted(firsts, accounts["first"].to_numpy())]
    end = edges[np.searchsorted(firsts, accounts["last"].to_numpy(), "right")]
    days, first_days, last_days = accounts.select("days", "first_days", "last_days").to_numpy().T
    total, usual_length = edges[-1], edges[-1] / periods.height
    rate = np.maximum((days - 1) / (end - start).clip(1), days / total)
    gone = _gone(start, end, rate, np.minimum(rate, last_days / usual_length), edges)
    # Those who are yet to come have gone, if time is run backwards.
    to_come = _gone(
        total - end, total - start, rate, np.minimum(rate, first_days / usual_length), total - edges[::-1]
    )
    return [~(left | later) for left, later in zip(gone, reversed(to_come), strict=True)]


def _gone(start: Ints, end: Ints, rate: Floats, last_rate: Floats, edges: Ints) -> list[Bools]:
    """For each period, the accounts that have left the corpus.

    An account's silence to the end must be too long even if its rate of posting may change, as an exponential
    draw. When it left is then judged at its usual rate.
    """
    gone, periods = np.zeros(len(start), bool), []
    for first, after in pairwise(edges):
        silent, at_risk = np.flatnonzero(end <= first), int((start < first).sum())
        has_left = _is_out(1 / (1 + last_rate[silent] * (edges[-1] - end[silent])), at_risk)
        gone[silent] |= has_left & _is_out(np.exp(-rate[silent] * (after - end[silent])), at_risk)
        periods.append(gone.copy())
    return periods


def _is_out(chance: Floats, accounts: int) -> Bools:
    """Whether each silent account, of so many, is likelier out than quiet, by the `chance` of its silence."""
    part_out = 0.5
    for step in 0.5 ** np.arange(2, 12):  # its maximum likelihood, by bisection
        part_out += step if (1 / (part_out + (1 - part_out) * chance)).sum() > accounts else -step
    return part_out > (1 - part_out) * chance
