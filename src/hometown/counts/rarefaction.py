"""How often accounts are seen only away from home, beside how often they usually are.

Whoever posts less is more often seen only at work, and so seems to be away. Each period is therefore
compared with the time before the event at an equal amount of posting: the busier of the two is thinned, in
expectation, until both have as many hours with a post for each account seen (rarefaction).
"""

from datetime import date
from functools import partial
from math import prod

import numpy as np
import polars as pl

from hometown.core.arrays import Floats, Ints
from hometown.counts.assignment import LEAST_SUPPORT
from hometown.counts.relocation import is_near
from hometown.io.posts.schema import LOCAL_TIME

HALF_LIFE_DAYS = 28
"""A day's weight in what is usual halves with each span of this length before the event."""

# The shares of hours that are kept. At the first steps the period keeps these, up to the step at which both
# are whole. From there on, the time before the event keeps them in reverse.
_KEPT = (0.02, 0.08, 0.18, 0.35, 0.6, 1.0)
_WHOLE = len(_KEPT) - 1
_STEPS = 2 * _WHOLE + 1
_SUMS = ("seen", "away", "usual", "more_hours")


def hours_by_period(
    posts: pl.DataFrame, homes: pl.DataFrame, event: date, days: int, radius_m: float
) -> pl.DataFrame:
    """For each account and `period`, numbered from the event: its `hours` with a post, and those `near` home.

    Hours and not posts, so that a burst from one spot counts once.
    """
    hour = (
        pl.col(LOCAL_TIME) - pl.lit(event).cast(pl.Datetime("us"))
    ).dt.total_microseconds() // 3_600_000_000
    points = posts.lazy().filter(~pl.col("bot")).select("user", "lat", "lon", hour=hour).drop_nulls()
    return (
        points.join(homes.lazy(), on="user", suffix="_place")
        .group_by("user", "hour")
        .agg(near=is_near(radius_m).any())
        .group_by("user", period=pl.col("hour") // (24 * days))
        .agg(hours=pl.len(), near=pl.col("near").sum())
        .collect()
    )


def sum_by_zone(
    activity: pl.DataFrame, cohort: pl.DataFrame, days: int, *, homes_given: bool = False
) -> pl.DataFrame:
    """For each `zone` and `period`, the `evidence` and the sums of `shares_away`, which partitions add to.

    Args:
        activity: From `hours_by_period`.
        cohort: `user`, `zone`, and the `probability` of living there.
        days: The length of a period.
        homes_given: Whether the homes are known otherwise than from the posts before the event.
    """
    accounts = cohort.select(pl.col("user").unique()).with_row_index("account")
    # Rows are thinned by `pattern`, their pair of hours and hours near home, of which there are few.
    width = int(activity["hours"].to_numpy().max(initial=0)) + 1
    activity = activity.join(accounts, on="user").with_columns(
        pattern=pl.col("hours") * width + pl.col("near")
    )
    hours, near = np.divmod(np.arange(width**2), width)
    thinned = np.stack([_thinned(hours, near, kept) for kept in _KEPT]).transpose(2, 1, 0)
    usually = _usually(activity.filter(pl.col("period") < 0), thinned, accounts.height, days)

    rows = activity.join(cohort, on="user")
    cells = rows.group_by("zone", "period").agg(evidence=(pl.col("probability") >= LEAST_SUPPORT).sum())
    rows = rows.join(cells.select("zone", "period").with_row_index("cell"), on=["zone", "period"])
    cell, account, period, pattern, probability = (
        rows[name].to_numpy() for name in ("cell", "account", "period", "pattern", "probability")
    )
    baseline = account + accounts.height * ((period >= 0) & (not homes_given))
    add_up = partial(_add_up, cell, cells.height)

    now = add_up(probability, pattern, thinned)
    # Either the period is thinned and the time before the event is whole, or the other way round.
    chance_seen = thinned[:, 0, :_WHOLE]
    beside_thinned = [
        add_up(probability * whole[baseline], pattern, chance_seen) for whole in usually[..., -1].T
    ]
    before = np.concatenate(
        [np.stack(beside_thinned, axis=1), add_up(probability, baseline, usually[..., ::-1])], axis=2
    )
    seen, away, hours_now = now[..., np.minimum(np.arange(_STEPS), _WHOLE)].swapaxes(0, 1)
    sums = zip(_SUMS, (seen, away, before[:, 0], hours_now - before[:, 1]), strict=True)
    return cells.with_columns(
        pl.Series(f"{name} {step}", values[:, step]) for name, values in sums for step in range(_STEPS)
    )


def _add_up(groups: Ints, count: int, weights: Floats, rows: Ints, table: Floats) -> Floats:
    """For each of so many groups, the weighted sum of its members' rows of a table."""
    from scipy.sparse import coo_array

    members = coo_array((weights, (groups, rows)), shape=(count, len(table)))
    return (members @ table.reshape(len(table), prod(table.shape[1:]))).reshape(count, *table.shape[1:])


def _thinned(hours: Ints, near: Ints, kept: float) -> tuple[Floats, Floats, Floats]:
    """If each hour were kept by chance: P(seen), P(seen only away), and the expected hours."""
    all_lost = (1 - kept) ** np.arange(hours.max(initial=0) + 1)
    return 1 - all_lost[hours], all_lost[near] - all_lost[hours], kept * hours.astype(np.float64)


def _usually(before: pl.DataFrame, thinned: Floats, accounts: int, days: int) -> Floats:
    """For each account: its share of periods away, and its hours in a period, by the share of hours kept.

    All accounts come twice: for comparing periods before the event, then for those after it. A home is only
    found where its owner was seen, so the posts that found it overstate how often they are there. For later
    periods, one period at home is therefore discounted, as in Weinberg's proband method.
    """
    account, period, near, pattern = (
        before[name].to_numpy() for name in ("account", "period", "near", "pattern")
    )
    weight = np.maximum(np.exp2(period * (days / HALF_LIFE_DAYS)), 1e-9)
    discounted = weight * (1 - (near > 0) / np.maximum(np.bincount(account, near > 0), 2)[account])
    totals = np.concatenate(
        [_add_up(account, accounts, one, pattern, thinned) for one in (weight, discounted)]
    )
    return totals[:, 1:] / np.maximum(totals[:, :1], 1e-300)


def shares_away(sums: pl.DataFrame) -> pl.DataFrame:
    """For each `zone` and `period`: its `evidence`, the `accounts` seen, their `usual_share` away, and their
    `share` away at the usual amount of posting, with the `weight` of one account in that correction.
    """
    seen, away, usual, more_hours = (sums.select(f"^{name} .*$").to_numpy() for name in _SUMS)
    accounts, steps = seen[:, _WHOLE], _matching_steps(more_hours / seen)
    usual_share = usual[:, _WHOLE] / accounts
    thinned, expected = ((steps * part / seen).sum(axis=1) for part in (away, usual))
    # Only those who would have been seen at home can be seen to leave. Half an account keeps ratios finite.
    half = 0.5 / accounts
    scale = (1 - usual_share + half) / (1 - expected + half)
    share = (usual_share + scale * (thinned - expected)).clip(0, 1)
    effect = scale**2 * (thinned * (1 - thinned) + half) / (share * (1 - share) + half)
    return sums.select(
        "zone",
        "period",
        "evidence",
        accounts=accounts,
        share=share,
        usual_share=usual_share,
        weight=effect.clip(1),
    )


def _matching_steps(more_hours: Floats) -> Floats:
    """Weights that interpolate between the steps, to the least thinning that evens the hours."""
    cells, steps = np.arange(len(more_hours)), np.zeros_like(more_hours)
    direction = np.where(more_hours[:, _WHOLE] > 0, -1, 1)
    path = _WHOLE + direction[:, None] * np.arange(_WHOLE + 1)
    gap = -direction[:, None] * np.take_along_axis(more_hours, path, axis=1)
    is_closed = gap[:, 1:] <= 1e-9
    last = np.where(is_closed.any(axis=1), is_closed.argmax(axis=1), _WHOLE - 1)
    part = (gap[cells, last] / np.maximum(gap[cells, last] - gap[cells, last + 1], 1e-9)).clip(0, 1)
    steps[cells, path[cells, last]], steps[cells, path[cells, last + 1]] = 1 - part, part
    return steps
