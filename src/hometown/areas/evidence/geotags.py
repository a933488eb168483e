"""The account's own exact points and place tags."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.context import Context, Saved
from hometown.areas.kernels import product
from hometown.areas.labels import KNOWN, PROFILE, agreeing
from hometown.areas.profiles import SHARE_TRUE
from hometown.areas.tags import STEADY_DAYS, Away
from hometown.core.arrays import Floats, Singles

_PRIOR_ACCOUNTS, _ENOUGH_TO_REMEASURE = 10, 30


@dataclass(frozen=True)
class Geotags:
    """A tagged day is spent in the home town or, at a rate that the corpus shows, anywhere."""

    name: ClassVar[str] = "geotags"

    candidates: CandidateAreas
    away: Away

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        """The usual rate needs no home: two days fall near each other about as often as both are at home."""
        agree = context.accounts.tags["agreement"].drop_nulls().to_numpy()
        both_at_home = _shrunk(agree, (1 - Away().usual) ** 2)
        usual = max(round(1 - float(np.sqrt(both_at_home)), 4), 0.02)
        return cls(context.candidates, _away(usual, _lone_tags_at_home(context, labelled)))

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        """Days come in trips, so many count for little more than a few."""
        row, days = batch.spots["row"].to_numpy(), batch.spots["days"].to_numpy()
        area, km = self.candidates.nearest(batch.spots["lat"], batch.spots["lon"])
        near, shape = km <= REACH_KM, (len(batch.users), len(self.candidates))
        inside = sparse.csr_array((days[near], (row[near], area[near])), shape)
        total = inside.sum(axis=1).clip(min=1)
        away, scores = self.away.rate(np.bincount(row, days, shape[0])), np.zeros(shape, np.float32)
        damped = sparse.diags_array((1 + np.log(total)) / total) @ inside
        for rate in set(self.away):
            rows = np.flatnonzero((away == rate) & (np.diff(inside.indptr) > 0))
            scores[rows] = product(damped[rows], self._by_day[rate])
        return [scores]

    @cached_property
    def _by_day(self) -> dict[float, Singles]:
        """For each rate of being away: the scores that a day in each area gives."""
        return {rate: np.log(rate + (1 - rate) * self.candidates.same_town) for rate in self.away}

    def save(self) -> Saved:
        return Saved({"away": self.away.usual, "away_if_rare": self.away.if_rare}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        usual, at_home = saved.settings["away"], _lone_tags_at_home(context, context.labelled)
        if len(at_home) >= _ENOUGH_TO_REMEASURE:
            return cls(context.candidates, _away(usual, at_home))
        return cls(context.candidates, Away(usual, saved.settings.get("away_if_rare", usual)))


def _shrunk(values: Floats, prior: float) -> float:
    return float((values.sum() + _PRIOR_ACCOUNTS * prior) / (len(values) + _PRIOR_ACCOUNTS))


def _away(usual: float, at_home: Floats) -> Away:
    if_rare = round(1 - _shrunk(at_home, 1 - max(usual, Away().if_rare)), 4)
    return Away(usual, min(max(if_rare, usual), 0.98))


def _lone_tags_at_home(context: Context, labelled: pl.DataFrame | None) -> Floats:
    """Checks lone tags against homes that are known otherwise. In some corpora most are made at airports."""
    homes = None if labelled is None else labelled.filter(pl.col("source").is_in([KNOWN, PROFILE]))
    if homes is None or homes.is_empty():
        return np.empty(0)
    rare = context.accounts.tags.filter(pl.col("days") < STEADY_DAYS).join(homes, on="user")
    return agreeing(rare) / np.where(rare["source"] == PROFILE, SHARE_TRUE, 1)  # allowing for untrue profiles
