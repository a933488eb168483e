"""When the leavers left and came back, from the days on which each account was seen at home or away.

An account either keeps its routine, in which it is now and then seen only away, or has one spell in which it
is never at home. How common each spell is follows by expectation-maximisation, as in Turnbull's estimator.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.lots import draw_lots
from hometown.counts.events.cohort import Cohort

_MOST_CELLS = 8_000_000
_DISCOUNT = 0.8
"""Of a spell's likelihood. Without it, the routine's errors would pass for many short spells."""
_UNCLEAR = 0.01
"""So many are taken to be away throughout. Where no day stands out, all then count alike."""
_ROUNDS, _IMAGINED_ACCOUNTS = 150, 2


@dataclass(frozen=True)
class Spells:
    """Days are places in the cohort's days from the event on."""

    profile: Floats
    """For each day, the part of the leavers that is away."""
    left: Singles
    """For each account and day, the probability that it left then."""
    back: Singles
    """That it was away for the last time then. On the last day, it is not yet back."""
    places: pl.DataFrame
    """For each `account` that was seen away: the `probability` that it left, and where it most surely was."""

    @classmethod
    def of(cls, cohort: Cohort, displaced: Floats, is_clear: Bools) -> Self:
        """Given the part of the cohort that the event took from home on each day, and whether clearly so."""
        near = cohort.sightings["near"].to_numpy()
        home, away = (cohort.by_day(seen).astype(np.int8).toarray() for seen in (near > 0, near == 0))
        later, count = ~cohort.is_usual, len(displaced)
        first, last = np.triu_indices(count)
        covers = (first[:, None] <= np.arange(count)) & (np.arange(count) <= last[:, None])
        routine = _routine(away[:, ~later].sum(axis=1), home[:, ~later].sum(axis=1))
        home, away = home[:, later], away[:, later]

        def odds(rows: Ints) -> Floats:
            return _likelihoods(home[rows], away[rows], routine[rows], first, last)

        seen = np.flatnonzero((home | away).any(axis=1))
        seen = seen[np.argsort(draw_lots(cohort.homes.users.gather(seen)), kind="stable")]
        batches = np.array_split(seen, len(seen) * len(first) // _MOST_CELLS + 1)
        weights = _commonness(
            odds(batches[0]) * np.append(1, np.full(len(first), _DISCOUNT)).astype(np.float32)
        )
        # People also travel for other reasons, so a spell counts as far as its days are unusual.
        unusual = (displaced / (weights[1:] @ covers)).clip(0, 1)
        is_caused, is_surely = (covers @ days / covers.sum(axis=1) for days in (unusual, unusual * is_clear))
        caused = weights[1:] * is_surely + _UNCLEAR * covers.all(axis=1)
        left, back, gone = np.zeros((3, len(home), count), np.float32)
        for rows in batches:
            likelihoods = odds(rows)
            found = likelihoods[:, 1:] * (weights[1:] * is_caused) / (likelihoods @ weights)[:, None]
            left[rows], back[rows] = (found @ np.eye(count)[end] for end in (first, last))
            gone[rows] = found @ covers
        places = cohort.sightings.filter(pl.col("near") == 0).drop_nulls("km")
        account, day = places["account"].to_numpy(), places["day"].to_numpy() - (~later).sum()
        places = places.with_columns(
            probability=left.sum(axis=1, dtype=float)[account], sure=gone[account, day].round(1)
        )
        places = places.sort("sure", "km", "day").unique("account", keep="last").sort("account")
        return cls(caused @ covers / caused.sum(), left, back, places)


def _routine(away: Ints, home: Ints) -> Floats:
    """For each account, the days away and at home that a beta prior and its usual days add up to."""
    days = away + home
    share = (away.sum() + 0.5) / (days.sum() + 1)
    chance = share * (1 - share)
    likeness = (np.square(away - share * days).sum() - chance * days.sum()) / (
        chance * (days @ (days - 1) + 1)
    )
    return np.column_stack([away, home]) + (1 / np.clip(likeness, 0.02, 0.9) - 1) * np.array(
        [share, 1 - share]
    )


def _likelihoods(home: Ints, away: Ints, routine: Floats, first: Ints, last: Ints) -> Floats:
    """A row for each account that is at most 1: of no spell, and then of each."""
    before_home, before_away = (
        np.pad(days.cumsum(axis=1, dtype=np.int16), ((0, 0), (1, 0))) for days in (home, away)
    )
    all_away = routine[:, :1] + before_away[:, -1:]
    everything, taken = all_away + routine[:, 1:] + before_home[:, -1:], np.arange(1, home.shape[1] + 1)
    # Each day away that a spell explains is one that the routine need not.
    gains = np.log((everything - taken).clip(1e-9) / (all_away - taken).clip(1e-9)) * (
        taken <= before_away[:, -1:]
    )
    gains = np.pad(gains.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.float32)
    logs = np.take_along_axis(gains, before_away[:, last + 1] - before_away[:, first], axis=1)
    logs[before_home[:, last + 1] > before_home[:, first]] = -np.inf
    logs = np.pad(logs, ((0, 0), (1, 0)))
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def _commonness(likelihoods: Floats) -> Floats:
    count = likelihoods.shape[1] - 1
    weights = start = np.append(0.8, np.full(count, 0.2 / count))
    for _ in range(_ROUNDS):
        single = weights.astype(np.float32)
        weights = weights * ((1 / (likelihoods @ single)) @ likelihoods) + _IMAGINED_ACCOUNTS * start
        weights /= weights.sum()
    return weights
