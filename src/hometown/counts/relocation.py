"""Where accounts live period by period, so that shares move only if people do.

An account keeps the home that all of its posts point to, also while it is silent. It lives elsewhere only if
it goes on posting but no longer from that home, and a place that it did not use before looks like its home.

Most accounts post from home too rarely for that. So how often people move is measured among the accounts that
would show it, and the moves that were found are scaled up to that rate.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import NamedTuple

import polars as pl

from hometown.core.arrays import Bools
from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.partitions import Partitions
from hometown.counts.assignment import Assignment
from hometown.counts.periods import Period, day_of

SETTLED_PROBABILITY = 0.5
"""An account that is followed through time must live near its likeliest place with this probability."""

_SHORTEST_STAY_DAYS = 21
_FEWEST_DAYS = 3
# An absence counts if its probability under the account's usual habits is below e to the minus this.
_LEAST_IMPROBABILITY = 3
_LEAST_PROBABILITY = 0.15
# A new home is used on at least this many times as large a share of days as it was before.
LEAST_RISE = 5
# Planted moves are found in nine of ten accounts that post from home on this many days.
_TELLING_HOME_DAYS = 16
# Beyond this, a few moves would make the curves.
_MOST_SCALE = 5
_PLACE = ("user", "lat", "lon")
_ALWAYS = 10**7


class Residences(NamedTuple):
    """Where the accounts live, and when."""

    places: pl.DataFrame
    """With a `spell` if anybody moved: 0 for the usual places, and a number for each stay at another home."""
    stays: pl.DataFrame | None = None
    """Each stay's `spell`, `user` and `probability`, and its `first` and `last` day, counted from 1970."""
    scale: float = 1
    """How many moves each one that was found stands for."""

    def by_period(
        self, assignment: Assignment, periods: Sequence[Period], is_observed: Sequence[Bools]
    ) -> Iterator[tuple[Assignment, pl.DataFrame | None]]:
        """Each period's assignment of the observed accounts, and the `accounts` that unseen moves add.

        An account whose move was missed is counted at both homes all along, as if at its average over time.
        So each mover stands for others by how far it is from its own average.
        """
        if self.stays is None:
            yield from ((assignment.remixed(observed), None) for observed in is_observed)
            return
        stays = assignment.numbered(self.stays).sort("probability", "spell")
        weight = 1 + pl.col("unplaced").sum().over("city") / pl.col("probability").sum().over("city")
        rows = assignment.rows.with_columns(accounts=(self.scale - 1) * weight * pl.col("probability"))
        is_mover = pl.col("account").is_in(stays["account"].implode())
        settled, movers = replace(assignment, rows=assignment.rows.filter(~is_mover)), rows.filter(is_mover)
        homes = [
            _homes_in(period, movers, stays).filter(pl.lit(pl.Series(observed)).gather("account"))
            for period, observed in zip(periods, is_observed, strict=True)
        ]
        shifts = [home.select("account", "zone", "group", "accounts") for home in homes]
        periods_each = pl.concat(shift["account"].unique() for shift in shifts).value_counts()
        average = pl.concat(shifts).join(periods_each, on="account").group_by("account", "zone", "group")
        less = average.agg(-(pl.col("accounts") / pl.col("count")).sum())
        for home, shift, observed in zip(homes, shifts, is_observed, strict=True):
            everyone = pl.concat([settled.remixed(observed).rows, home.drop("accounts")])
            yield (
                replace(assignment, rows=everyone),
                pl.concat([shift, less.join(shift, on="account", how="semi")]),
            )


def _homes_in(period: Period, movers: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    """The movers' rows. The likeliest stay that lasts over half of the period replaces the usual home."""
    first, after = ((day - date(1970, 1, 1)).days for day in (period.first, period.after))
    overlap = (pl.col("last") + 1).clip(upper_bound=after) - pl.col("first").clip(first)
    current = stays.filter(2 * overlap > after - first).unique("account", keep="last")
    is_usual = (pl.col("spell") == 0) & ~pl.col("account").is_in(current["account"].implode())
    return movers.filter(is_usual | pl.col("spell").is_in(current["spell"].implode()))


def follow_moves(
    posts: Partitions,
    places: pl.DataFrame,
    estimate: Callable[[Partitions], pl.DataFrame],
    *,
    radius_m: float,
) -> Residences:
    """Find the stays at other homes.

    Args:
        posts: With points and times.
        places: `user`, `lat`, `lon` and `probability`, from all the posts. A place may have several rows.
        estimate: What gave `places`. It runs once more, on the posts that accounts made while absent.
        radius_m: A post this near a place was made there.
    """
    candidates = _whole_places(places)
    homes = candidates.sort("probability", "lat", "lon").unique("user", keep="last")
    parts = posts.map(partial(_absences, homes.select(_PLACE), radius_m), label="Finding moves")
    absences, histories = map(pl.concat, zip(*parts, strict=True))
    if absences.is_empty():
        return Residences(places)
    elsewhere = estimate(posts.view(partial(_while_absent, absences))).join(absences, on="user", how="semi")
    likely = _whole_places(elsewhere).filter(pl.col("probability") >= _LEAST_PROBABILITY).select(_PLACE)
    stays = pl.concat(posts.map(partial(_stays, likely, absences, radius_m), label="Finding new homes"))

    if stays.is_empty():
        return Residences(places)
    stays = stays.sort(_PLACE).with_row_index("spell", offset=1)

    # All posts together split a mover between its homes. Each gets the whole probability in its own time.
    probability = pl.col("probability")
    movers = places.join(stays, on="user", how="semi").with_columns(placed=probability.sum().over("user"))
    before = movers.join(homes, on=_PLACE, how="semi")
    before = before.with_columns(probability * pl.col("placed") / probability.sum().over("user"))
    usual = pl.concat([places.join(before, on="user", how="anti"), before.select(places.columns)])
    new = elsewhere.join(stays, on=_PLACE).join(movers.select("user", "placed").unique("user"), on="user")
    new = new.with_columns(probability * (pl.col("placed") / probability.sum().over("spell")).clip(1))
    return Residences(
        pl.concat([usual.with_columns(spell=pl.lit(0, pl.UInt32)), new.select(*usual.columns, "spell")]),
        new.group_by("spell", "user", "first", "last").agg(probability.sum()),
        _scale_of_moves(candidates, histories, stays),
    )


def settled_homes(places: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """The accounts that probably live within a radius of their likeliest place.

    Returns:
        `user`, that place's `lat` and `lon`, and a row for each zone `key` that the candidates within the
        radius are in, with the `probability` of living there. These sum to 1 for an account; its
        `certainty` is what they summed to before.
    """
    probability = pl.col("probability")
    best = (
        _whole_places(places)
        .sort("probability", "lat", "lon")
        .unique("user", keep="last")
        .drop("probability")
    )
    near = best.join(places.filter(probability > 0), on="user", suffix="_place").filter(is_near(radius_m))
    zones = near.group_by("user", "lat", "lon", "key").agg(probability.sum())
    total = probability.sum().over("user")
    return zones.filter(total >= SETTLED_PROBABILITY).with_columns(
        probability / total, certainty=total.clip(upper_bound=1)
    )


def _scale_of_moves(places: pl.DataFrame, histories: pl.DataFrame, stays: pl.DataFrame) -> float:
    """The rate of moving among the accounts that would show a move, over the rate that was found in all."""
    probability = pl.col("probability")
    moves = stays.group_by("user").agg(pl.col("moved_on").min(), new_home_days=pl.col("home_days").sum())
    accounts = (
        places.group_by("user")
        .agg(placed=probability.sum(), likeliest=probability.max())
        .join(histories, on="user", how="left")
        .join(moves, on="user", how="left")
    )
    moved = pl.col("new_home_days").is_not_null()
    # Whoever keeps to a place has shown that they stayed only if that place is their home.
    telling = accounts.filter(
        pl.sum_horizontal("home_days", "new_home_days") >= _TELLING_HOME_DAYS
    ).with_columns(weight=pl.when(moved).then("placed").otherwise("likeliest"))
    rate = float((1 / _watched_on(telling["moved_on"].drop_nulls(), telling)).sum())
    movers = accounts.drop_nulls("moved_on").sort("moved_on")
    found = movers["placed"].dot(1 / _watched_on(movers["moved_on"], accounts.with_columns(weight="placed")))
    return round(min(max(rate / found, 1), _MOST_SCALE), 3) if found else 1


def _watched_on(days: pl.Series, accounts: pl.DataFrame) -> pl.Series:
    """For each day, the `weight` of the accounts that posted long enough before and after it to show a move.

    These are the accounts at risk in Nelson and Aalen's estimator, which holds whenever the moves happen.
    """
    weight, margin = pl.col("weight"), _SHORTEST_STAY_DAYS
    lasting = accounts.filter(pl.col("last") - pl.col("first") >= 2 * margin)
    changes = pl.concat(
        [
            lasting.select(weight, day=pl.col("first") + margin),
            lasting.select(-weight, day=pl.col("last") - margin + 1),
        ]
    )
    watched = changes.sort("day").select(pl.col("day").cast(days.dtype), weight.cum_sum())
    on_days = days.sort().to_frame("day").join_asof(watched, on="day")["weight"]
    return on_days.fill_null(0).clip(accounts["weight"].sum() / _MOST_SCALE)


def _whole_places(places: pl.DataFrame) -> pl.DataFrame:
    """One row for each place, also where it was split between zones."""
    if places.select(pl.struct(_PLACE).hash().n_unique() == pl.len()).item():
        return places.select(*_PLACE, "probability")
    return places.group_by(_PLACE).agg(pl.col("probability").sum())


def is_near(radius_m: float) -> pl.Expr:
    """Whether `lat`, `lon` is this near to `lat_place`, `lon_place`."""
    north = pl.col("lat") - pl.col("lat_place")
    east = ((pl.col("lon") - pl.col("lon_place") + 180) % 360 - 180) * pl.col("lat").radians().cos()
    return north**2 + east**2 <= (radius_m / METRES_PER_DEGREE) ** 2


def of_accounts_in(posts: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table of all accounts that concern one partition, so that joins with it are small."""
    return table.filter(pl.col("user").is_in(posts["user"].unique().implode()))


def dated_points(posts: pl.DataFrame) -> pl.DataFrame:
    """`user`, `lat`, `lon` and the `day` since 1970, of the posts that show where someone was."""
    return posts.filter(~pl.col("bot")).select(*_PLACE, day=day_of(posts).to_physical()).drop_nulls()


def _absences(homes: pl.DataFrame, radius_m: float, posts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two tables of `user`, `first` and `last` day.

    One has each run of days with posts but none from home that is too long for chance. The other has each
    account's whole history, with its `home_days`.
    """
    at_home, day = pl.col("at_home"), pl.col("day")
    points = dated_points(posts).join(of_accounts_in(posts, homes), on="user", suffix="_place")
    days = points.with_columns(at_home=is_near(radius_m)).group_by("user", "day").agg(at_home.any())
    totals = days.group_by("user").agg(
        all_days=pl.len(), home_days=at_home.sum(), first=day.min(), last=day.max()
    )
    days = days.sort(pl.col("user").hash(), "day").with_columns(run=at_home.cum_sum()).filter(~at_home)
    runs = days.group_by("user", "run").agg(first=day.min(), last=day.max(), days=pl.len())
    runs = runs.join(totals.filter(pl.col("home_days") >= _FEWEST_DAYS).drop("first", "last"), on="user")
    usual_rate = (pl.col("home_days") - 1) / (pl.col("all_days") - pl.col("days"))
    runs = runs.filter(
        pl.col("last") - pl.col("first") >= _SHORTEST_STAY_DAYS,
        -(1 - usual_rate).log() * pl.col("days") >= _LEAST_IMPROBABILITY,
    )
    return runs.select("user", "first", "last"), totals


def _is_absent(posts: pl.DataFrame, day: pl.Expr, absences: pl.DataFrame) -> pl.Series:
    days = posts.select("user", day=day).with_row_index()
    rows = days.join(absences, on="user").filter(pl.col("day").is_between("first", "last"))["index"]
    return days["index"].is_in(rows.implode())


def _while_absent(absences: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    """The other accounts keep all their posts, as the locators learn from the whole corpus."""
    is_absent = _is_absent(posts, day_of(posts).to_physical(), absences)
    return posts.filter(is_absent | ~posts["user"].is_in(absences["user"].implode()))


def _stays(
    places: pl.DataFrame, absences: pl.DataFrame, radius_m: float, posts: pl.DataFrame
) -> pl.DataFrame:
    """The new places that lasted, with `first` and `last`. A stay is open-ended where the posts end."""
    day, absent = pl.col("day"), pl.col("absent")
    points = dated_points(posts.join(places, on="user", how="semi"))
    points = points.with_columns(absent=_is_absent(points, day, absences))
    days = {"absent": day.filter(absent).n_unique(), "present": day.filter(~absent).n_unique()}
    accounts = points.group_by("user").agg(start=day.min(), end=day.max(), **days)
    there = points.join(places, on="user", suffix="_place").filter(is_near(radius_m))
    stays = there.group_by("user", lat="lat_place", lon="lon_place").agg(
        first=day.filter(absent).min(), last=day.filter(absent).max(), **days
    )
    first, last = pl.col("first"), pl.col("last")
    stays = stays.join(accounts, on="user", suffix="_all").filter(
        absent >= _FEWEST_DAYS,
        last - first >= _SHORTEST_STAY_DAYS,
        absent / pl.col("absent_all") >= LEAST_RISE * pl.col("present") / pl.col("present_all"),
    )
    usual_gap = (last - first) / (absent - 1)
    came_first = first - 4 * usual_gap <= pl.col("start")
    return stays.select(
        *_PLACE,
        home_days=absent,
        moved_on=pl.when(came_first).then(last).otherwise(first),
        first=pl.when(came_first).then(-_ALWAYS).otherwise(first - usual_gap / 2),
        last=pl.when(last + 4 * usual_gap >= pl.col("end")).then(_ALWAYS).otherwise(last + usual_gap / 2),
    )
