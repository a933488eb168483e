"""How often accounts are seen only away from home, beside how often they usually are.

Whoever posts less is more often seen only at work, and so seems to be away. Each period is therefore
compared with the time before the event at an equal amount of posting: the busier of the two is thinned, in
expectation, until both have as many hours with a post for each account seen (rarefaction).
"""

from datetime import date
from itertools import groupby

import numpy as np
import polars as pl

from hometown.core.arrays import Floats, Ints
from hometown.counts.aggregate import LEAST_SUPPORT
from hometown.counts.relocation import is_near
from hometown.io.posts.schema import LOCAL_TIME

HALF_LIFE_DAYS = 28
"""A day's weight in what is usual halves with each span of this length before the event."""

_THINNED = (0.6, 0.35, 0.18, 0.08, 0.02)
# The shares of hours that are kept, in the period and before the event. The period gains along the list.
_KEPT = [*((kept, 1.0) for kept in reversed(_THINNED)), (1.0, 1.0), *((1.0, kept) for kept in _THINNED)]
_WHOLE = len(_THINNED)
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
    """For each `key` and `period`, the `evidence` and the sums of `shares_away`, which add across partitions.

    Args:
        activity: From `hours_by_period`.
        cohort: `user`, zone `key`, and the `probability` of living there.
        days: The length of a period.
        homes_given: Whether the homes are known otherwise than from the posts before the event.
    """
    accounts = cohort.select(pl.col("user").unique()).with_row_index("account")
    activity = activity.join(accounts, on="user")
    usually = _usually(activity.filter(pl.col("period") < 0), accounts.height, days)
    rows = activity.join(cohort, on="user").sort("key", "period")
    cells = rows.group_by("key", "period", maintain_order=True).agg(
        pl.len(), evidence=(pl.col("probability") >= LEAST_SUPPORT).sum().cast(pl.Float64)
    )
    firsts = (cells["len"].cum_sum() - cells["len"]).to_numpy().astype(np.int64)
    account, period, hours, near = _columns(rows)
    is_discounted = (period >= 0) & (not homes_given)
    baseline, probability = account + accounts.height * is_discounted, rows["probability"].to_numpy()

    sums = {}
    for kept_now, steps in groupby(enumerate(_KEPT), key=lambda step: step[1][0]):
        seen, away, hours_now = (probability * values for values in _thinned(hours, near, kept_now))
        for step, (_, kept_before) in steps:
            usual, usual_hours = (seen * values.take(baseline) for values in usually[kept_before])
            for name, values in zip(_SUMS, (seen, away, usual, hours_now - usual_hours), strict=True):
                sums[f"{name} {step}"] = np.add.reduceat(values, firsts)
    return cells.drop("len").with_columns(**sums)


def _columns(activity: pl.DataFrame) -> list[Ints]:
    return [activity[name].to_numpy().astype(np.int64) for name in ("account", "period", "hours", "near")]


def _thinned(hours: Ints, near: Ints, kept: float) -> tuple[Floats, Floats, Floats]:
    """If each hour were kept by chance: P(seen), P(seen only away), and the expected hours."""
    all_lost = (1 - kept) ** np.arange(hours.max(initial=0) + 1)
    return 1 - all_lost[hours], all_lost[near] - all_lost[hours], kept * hours.astype(np.float64)


def _usually(before: pl.DataFrame, accounts: int, days: int) -> dict[float, tuple[Floats, Floats]]:
    """By the share of hours kept: each account's share of periods away, and its hours in a period.

    All accounts come twice: for comparing periods before the event, then for those after it. A home is only
    found where its owner was seen, so the posts that found it overstate how often they are there. For later
    periods, one period at home is therefore discounted, as in Weinberg's proband method.
    """
    account, period, hours, near = _columns(before)
    weight = np.maximum(0.5 ** (-period * days / HALF_LIFE_DAYS), 1e-9)
    discounted = weight * (1 - (near > 0) / np.maximum(np.bincount(account, near > 0), 2)[account])

    def totals(values: Floats) -> Floats:
        return np.concatenate([np.bincount(account, one * values, accounts) for one in (weight, discounted)])

    usually = {}
    for kept in (1.0, *_THINNED):
        seen, away, hours_kept = map(totals, _thinned(hours, near, kept))
        usually[kept] = away / np.maximum(seen, 1e-300), hours_kept / np.maximum(seen, 1e-300)
    return usually


def shares_away(sums: pl.DataFrame) -> pl.DataFrame:
    """For each `key` and `period`: its `evidence`, the `accounts` seen, their `usual_share` away, and their
    `share` away at the usual amount of posting, with the `design_effect` of that correction.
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
        "key",
        "period",
        "evidence",
        accounts=accounts,
        share=share,
        usual_share=usual_share,
        design_effect=effect.clip(1),
    )


def _matching_steps(more_hours: Floats) -> Floats:
    """Weights that interpolate between the steps of `_KEPT`, to the least thinning that evens the hours."""
    cells, steps = np.arange(len(more_hours)), np.zeros_like(more_hours)
    direction = np.where(more_hours[:, _WHOLE] > 0, -1, 1)
    path = _WHOLE + direction[:, None] * np.arange(_WHOLE + 1)
    gap = -direction[:, None] * np.take_along_axis(more_hours, path, axis=1)
    is_closed = gap[:, 1:] <= 1e-9
    last = np.where(is_closed.any(axis=1), is_closed.argmax(axis=1), _WHOLE - 1)
    part = (gap[cells, last] / np.maximum(gap[cells, last] - gap[cells, last + 1], 1e-9)).clip(0, 1)
    steps[cells, path[cells, last]], steps[cells, path[cells, last + 1]] = 1 - part, part
    return steps
