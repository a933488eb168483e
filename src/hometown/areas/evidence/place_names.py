"""Names of towns in the account's posts. The gazetteer knows where they are before any teacher uses them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.candidates import REACH_KM, Candidates
from hometown.areas.evidence.towns import area_shares
from hometown.areas.gazetteer import town_names, towns
from hometown.areas.interfaces import Batch, Saved, Scores, Study
from hometown.areas.phrases import Phrases
from hometown.areas.posts import map_batches, positions_in
from hometown.areas.teachers import FOLDS, NO_FOLDS

_LEAST_POPULATION = 15_000
_LOCAL_SHARES = np.array([0.002, 0.03, 0.1, 0.3, 0.6, 0.9])


@dataclass(frozen=True)
class PlaceNames:
    """Each name is used by locals at a rate of its own: often for Tacoma, hardly for Reading or Paris."""

    name: ClassVar[str] = "place names"

    candidates: Candidates
    phrases: Phrases
    areas: sparse.csr_array
    """Names by areas."""
    local: NDArray[np.float32]
    """The share of each name's users who live there: a row without each fold, then one from all teachers."""
    teachers: pl.DataFrame

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> Self | None:
        listed = towns().filter(pl.col("population") >= _LEAST_POPULATION)
        listed = listed.filter(study.candidates.nearest(listed["lat"], listed["lon"])[1] <= REACH_KM)
        names = town_names(listed).filter("is_usual")
        if names.is_empty():
            return None
        phrases, row = Phrases.of(names["name"])
        meant = (
            names.with_columns(row=row).unique(["row", "town"]).join(listed, on="town").sort("row", "town")
        )
        areas = area_shares(meant.rename({"weight": "share"}), len(phrases.keys), study.candidates)
        step = partial(_uses_by_user, phrases)
        uses = pl.concat(
            map_batches(study.placed_posts, step, label="Finding place names", users=teachers["user"])
        )
        uses = uses.join(teachers, on="user").sort("name", "user")
        if uses.is_empty():
            return None
        fitted = cls(
            study.candidates, phrases, areas, np.empty(0, np.float32), teachers.select("user", "fold")
        )
        return replace(fitted, local=fitted._learn_local_shares(uses))

    def scores(self, batch: Batch) -> Sequence[Scores]:
        row, name = _uses(self.phrases, batch)
        fold = np.append(self.teachers["fold"].to_numpy(), -1)[
            positions_in(self.teachers["user"], batch.users)
        ]
        (fold_of, name_of), column = np.unique([fold[row], name], axis=1, return_inverse=True)
        local = self.local[fold_of, name_of][:, None]
        ratios = np.log1p(local * (self.areas[name_of] @ self.candidates.nearby - 1))
        uses = sparse.csr_array(
            (np.ones(len(row), np.float32), (row, column)), (len(batch.users), len(ratios))
        )
        return [uses @ ratios]

    def _learn_local_shares(self, uses: pl.DataFrame) -> NDArray[np.float32]:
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
        arrays = {"name": areas.row, "area": areas.col, "share": areas.data, "local": self.local[-1:]}
        return Saved({}, {"keys": self.phrases.keys, "beginnings": self.phrases.beginnings, **arrays})

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self:
        arrays = saved.arrays
        phrases, shape = (
            Phrases(arrays["keys"], arrays["beginnings"]),
            (len(arrays["keys"]), len(study.candidates)),
        )
        areas = sparse.csr_array((arrays["share"], (arrays["name"], arrays["area"])), shape)
        return cls(study.candidates, phrases, areas, arrays["local"], NO_FOLDS)


def _empirical_bayes(log_fits: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """The expected local share of an unseen name and of each seen one, from its fit at each share."""
    fits = np.exp(log_fits - log_fits.max(axis=1, keepdims=True))
    usual = np.full(len(_LOCAL_SHARES), 1 / len(_LOCAL_SHARES))
    for _ in range(20):
        belief = fits * usual / (fits @ usual)[:, None]
        usual = (belief.sum(axis=0) + 1) / (len(belief) + len(usual))
    return float(usual @ _LOCAL_SHARES), belief @ _LOCAL_SHARES


def _uses(phrases: Phrases, batch: Batch) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each account's row with each name that it uses, once."""
    found = phrases.find(batch.tokens.without_pairs())
    names = len(phrases.keys)
    return np.divmod(np.unique(batch.posts["row"].to_numpy()[found.post] * names + found.phrase), names)


def _uses_by_user(phrases: Phrases, batch: Batch) -> pl.DataFrame:
    row, name = _uses(phrases, batch)
    return pl.DataFrame({"user": batch.users[row], "name": name})
