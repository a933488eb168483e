"""Names of towns and regions in the account's posts. The gazetteer places them without any label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import ClassVar, Self

import numpy as np
import polars as pl
import scipy

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence import Evidence, Signs
from hometown.areas.gazetteer.places import REGION, TOWN, common_names, places
from hometown.areas.indexing import Index
from hometown.areas.labels import FOLDS, NO_FOLDS
from hometown.areas.tokens import Phrases
from hometown.core.arrays import Floats, Singles

_LEAST_POPULATION, _WELL_KNOWN_POPULATION = 15_000, 100_000
_RARE_WORD = 3e-6
_LOCAL_SHARES = np.array([0.002, 0.03, 0.1, 0.3, 0.6, 0.9])


@dataclass(frozen=True)
class PlaceNames(Evidence):
    """Each name is used by locals at a rate of its own: often for Tacoma, hardly for Reading or Paris."""

    name: ClassVar[str] = "place names"
    fields: ClassVar = ("text",)

    candidates: CandidateAreas
    phrases: Phrases
    areas: scipy.sparse.csr_array
    """Names by areas."""
    local: Singles
    """The share of each name's users who live there: a row without each fold, then one from all labels."""
    labelled: pl.DataFrame

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        if not context.has_text:
            return None
        listed = _large_places(_LEAST_POPULATION)
        shares = context.candidates.shares_of(listed["place"])
        listed = listed.with_row_index("listed").filter(shares.sum(axis=1) >= 0.5)
        names = common_names(listed)
        if names.is_empty():
            return None
        phrases, row = Phrases.of(names["name"])
        meant = names.with_columns(row=row).unique(["row", "place"]).sort("row", "place")
        share = meant.select(pl.col("population") / pl.col("population").sum().over("row")).to_series()
        cells, shape = (meant["row"], meant["listed"]), (len(phrases.keys), shares.shape[0])
        areas = (scipy.sparse.csr_array((share.to_numpy(), cells), shape) @ shares).astype(np.float32)
        step = partial(_uses_by_user, phrases)
        uses = pl.concat(context.accounts.map(step, label="Finding place names", users=labelled["user"]))
        uses = uses.join(labelled, on="user").sort("name", "user")
        if uses.is_empty():
            return None
        fitted = cls(
            context.candidates, phrases, areas, np.empty(0, np.float32), labelled.select("user", "fold")
        )
        return replace(fitted, local=fitted._fit_local_shares(uses))

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        row, name = batch.uses(self.phrases)
        fold = np.append(self.labelled["fold"].to_numpy(), -1)[self._index.positions(batch.users)]
        (fold_of, name_of), column = np.unique([fold[row], name], axis=1, return_inverse=True)
        local = self.local[fold_of, name_of][:, None]
        ratios = np.log1p(local * (self.areas[name_of] @ self.candidates.nearby - 1))
        uses = scipy.sparse.csr_array(
            (np.ones(len(row), np.float32), (row, column)), (len(batch.users), len(ratios))
        )
        return [uses @ ratios]

    def signs(self, batch: AccountBatch) -> Signs:
        """The world's well-known places that each account names."""
        row, phrase = batch.uses(_well_known()[0])
        given, local = (
            np.bincount(row, part, len(batch.users)).astype(float) for part in (None, self._inside[phrase])
        )
        return Signs(given, local)

    @cached_property
    def _inside(self) -> Floats:
        return self.candidates.shares_of(_well_known()[1]).sum(axis=1).clip(0, 1)

    @cached_property
    def _index(self) -> Index:
        return Index(self.labelled["user"])

    def _fit_local_shares(self, uses: pl.DataFrame) -> Singles:
        used, name = np.unique(uses["name"].to_numpy(), return_inverse=True)
        at_home = (self.areas[used] @ self.candidates.nearby)[name, uses["area"].to_numpy()]
        fits = np.log1p(_LOCAL_SHARES * (at_home[:, None] - 1))
        local = np.empty((FOLDS + 1, len(self.phrases.keys)), np.float32)
        for fold in range(FOLDS + 1):
            kept = uses["fold"].to_numpy() != fold
            by_name = np.column_stack([np.bincount(name[kept], fit[kept], len(used)) for fit in fits.T])
            local[fold], local[fold, used] = _empirical_bayes(by_name.astype(float))
        return local

    def save(self) -> Saved:
        areas = self.areas.tocoo()
        arrays = {"name": areas.row, "area": areas.col, "share": areas.data, "local": self.local}
        arrays |= to_arrays(self.labelled, "labelled")
        return Saved({}, {"keys": self.phrases.keys, "beginnings": self.phrases.beginnings, **arrays})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        arrays = saved.arrays
        phrases = Phrases(arrays["keys"], arrays["beginnings"])
        shape = len(phrases.keys), len(context.candidates)
        areas = scipy.sparse.csr_array((arrays["share"], (arrays["name"], arrays["area"])), shape)
        labelled = from_arrays(arrays, "labelled")
        return cls(
            context.candidates, phrases, areas, arrays["local"], labelled if labelled.width else NO_FOLDS
        )


def _large_places(least_population: int) -> pl.DataFrame:
    return places().filter(pl.col("population") >= least_population, pl.col("kind").is_in([TOWN, REGION]))


@cache
def _well_known() -> tuple[Phrases, pl.Series]:
    """Names that are seldom ordinary words, each with the largest place that bears it."""
    named = common_names(_large_places(_WELL_KNOWN_POPULATION)).filter(pl.col("word_rate") < _RARE_WORD)
    named = named.sort("population", "place", "name")
    phrases, phrase = Phrases.of(named["name"])
    place = np.empty(len(phrases.keys), np.int32)
    place[phrase] = named["place"]
    return phrases, pl.Series(place)


def _empirical_bayes(log_fits: Floats) -> tuple[float, Floats]:
    """The expected local share of an unseen name and of each seen one, from its fit at each share."""
    fits = np.exp(log_fits - log_fits.max(axis=1, keepdims=True))
    usual = np.full(len(_LOCAL_SHARES), 1 / len(_LOCAL_SHARES))
    for _ in range(20):
        posterior = fits * usual / (fits @ usual)[:, None]
        usual = (posterior.sum(axis=0) + 1) / (len(posterior) + len(usual))
    return float(usual @ _LOCAL_SHARES), posterior @ _LOCAL_SHARES


def _uses_by_user(phrases: Phrases, batch: AccountBatch) -> pl.DataFrame:
    row, name = batch.uses(phrases)
    return pl.DataFrame({"user": batch.users[row], "name": name})
