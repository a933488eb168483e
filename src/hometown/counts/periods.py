"""Months, quarters and years, by the poster's clock."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.partitions import Partitions
from hometown.io.posts.schema import LOCAL_TIME

# Each span's length, and how its periods are named so that they sort.
SPANS = {"month": ("1mo", "%Y-%m"), "quarter": ("1q", "%Y-Q%q"), "year": ("1y", "%Y")}


def day_of(posts: pl.DataFrame) -> pl.Expr:
    """Each post's day on the poster's clock, or in UTC where that is not known."""
    return pl.coalesce(pl.col(name).dt.date() for name in (LOCAL_TIME, "time") if name in posts.columns)


@dataclass(frozen=True)
class CalendarPeriod:
    """The days from `first` up to, but not including, `after`."""

    name: str
    first: date
    after: date


def find_periods(posts: Partitions, per: str, *, min_count: float) -> tuple[list[CalendarPeriod], list[str]]:
    """The periods in which enough accounts posted for anything to be shown, and the names of any gaps."""
    length, pattern = SPANS[per]
    accounts = sum(posts.map(partial(_accounts_by_period, length), label="Finding periods"), Counter[date]())
    if not accounts:
        raise InputError(f"`--per {per}` needs times, and the posts have none.")
    firsts = pl.Series(
        sorted(first for first, count in accounts.items() if count >= min_count), dtype=pl.Date
    )
    if firsts.is_empty():
        raise InputError(
            f"No {per} has {min_count:g} accounts, so nothing could be shown. Count longer periods."
        )
    # A period beyond the shown ones is not named, as that would date one account's post.
    between = pl.date_range(firsts[0], firsts[-1], length, eager=True)
    skipped = between.filter(~between.is_in(firsts.implode())).dt.to_string(pattern).to_list()
    if len(accounts) > len(firsts):
        warn(f"The {per}s in which fewer than {min_count:g} accounts posted are left out.")
    periods = map(CalendarPeriod, firsts.dt.to_string(pattern), firsts, firsts.dt.offset_by(length))
    return list(periods), skipped


def _accounts_by_period(length: str, posts: pl.DataFrame) -> Counter[date]:
    starts = posts.select("user", first=day_of(posts).dt.truncate(length)).drop_nulls()
    return Counter(dict(starts.group_by("first").agg(pl.col("user").n_unique()).iter_rows()))
