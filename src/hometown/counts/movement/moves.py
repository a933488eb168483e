"""Who moved house: the home before an event against the home after it.

Accounts are chosen by what movers and stayers have alike: a clear, lasting home on each side. Among them, two
different guesses are a move only if the account gave up the old place and took up the new one. If it did
not, one guess is wrong, and the account is left out.
"""

from datetime import date
from functools import partial

import polars as pl

from hometown.core.partitions import Partitions
from hometown.counts.estimators import ByHomes
from hometown.counts.relocation import LEAST_RISE, dated_points, is_near, of_accounts_in

SHORTEST_STAY_DAYS = 14
FEWEST_DAYS = 3
RADIUS_M = ByHomes.radius_m

_MOST_CHANCE = 0.001


def find_moves(posts: Partitions, old: pl.DataFrame, new: pl.DataFrame, event: date) -> pl.DataFrame:
    """`user`, `origin`, `destination`, `probability` and `moved`, for the accounts that can be judged.

    Args:
        posts: With points and times.
        old: The `settled_homes` within `RADIUS_M`, from the posts before the event.
        new: The same from the later posts.
        event: The first day of the later posts.
    """
    old_homes, new_homes = (
        homes.select("user", "lat", "lon", "certainty").unique("user") for homes in (old, new)
    )
    pairs = old_homes.join(new_homes, on="user", suffix="_place").with_columns(stayed=is_near(RADIUS_M))
    step = partial(_judged, pairs, (event - date(1970, 1, 1)).days)
    judged = pl.concat(posts.map(step, label="Comparing homes")).join(pairs, on="user")
    # A place that is no home, such as an office, would look the same if its owner had moved.
    stayers = judged.filter("stayed").select(
        "user", moved=False, part=pl.max_horizontal("certainty", "certainty_place")
    )
    movers = judged.filter(~pl.col("stayed"), "moved").select("user", "moved")
    origins = old.select("user", "probability", origin="key")
    rows = [
        origins.join(stayers, on="user").with_columns(destination="origin"),
        origins.join(movers, on="user").join(
            new.select("user", destination="key", part="probability"), on="user"
        ),
    ]
    return pl.concat(rows, how="diagonal").with_columns(pl.col("probability") * pl.col("part")).drop("part")


def _judged(pairs: pl.DataFrame, event: int, posts: pl.DataFrame) -> pl.DataFrame:
    """The accounts whose posts would show a move, and whether they gave up one place for the other."""
    points, pairs = dated_points(posts).lazy(), of_accounts_in(posts, pairs)
    for name, suffix in (("old", ""), ("new", "_place")):
        homes = pairs.lazy().select("user", lat_place=f"lat{suffix}", lon_place=f"lon{suffix}")
        points = points.join(homes, on="user").with_columns(is_near(RADIUS_M).alias(name)).drop("^.*_place$")
    day, at_old, at_new = pl.col("day"), pl.col("old"), pl.col("new")
    days = points.group_by("user", "day").agg(at_old.any(), at_new.any())
    lived = {"old": at_old & (day < event), "new": at_new & (day >= event)}
    first = {name: pl.when(there).then(day).min() for name, there in lived.items()}
    last = {name: pl.when(there).then(day).max() for name, there in lived.items()}
    # The move may have come some time before or after the event.
    days = days.with_columns(early=day <= last["old"].over("user"), late=day >= first["new"].over("user"))

    def rate(there: pl.Expr, when: str) -> pl.Expr:
        return (there & pl.col(when)).sum() / pl.col(when).sum()

    lasted = [
        (lived[name].sum() >= FEWEST_DAYS) & (last[name] - first[name] >= SHORTEST_STAY_DAYS)
        for name in lived
    ]
    # How likely each home's absence from the other side would be, if the account had used both all along.
    sides = {"old": day < event, "new": day >= event}
    chance = [(1 - lived[name].sum() / side.sum()) ** (~side).sum() for name, side in sides.items()]
    gave_up = rate(at_old, "early") >= LEAST_RISE * rate(at_old, "late")
    took_up = rate(at_new, "late") >= LEAST_RISE * rate(at_new, "early")
    # Who goes back to the first place, or was at the second before it, was on a long trip.
    returns = (at_old & (day > last["new"])).sum() + (at_new & (day < first["old"])).sum()
    accounts = days.group_by("user").agg(
        is_judged=pl.all_horizontal(*lasted, chance[0] * chance[1] <= _MOST_CHANCE),
        moved=gave_up & took_up & (returns <= 1),
    )
    return accounts.filter("is_judged").drop("is_judged").collect()
