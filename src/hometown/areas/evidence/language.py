"""The languages that an account's posts are marked with, those that it reposts included."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence import Evidence
from hometown.areas.evidence.regression import product
from hometown.areas.indexing import Index
from hometown.areas.labels import FOLDS
from hometown.core.arrays import Singles


@dataclass(frozen=True)
class Language(Evidence):
    """An account lives in the country, or near the area, of the labelled accounts that share its language."""

    name: ClassVar[str] = "language"
    fields: ClassVar = ("language",)

    candidates: CandidateAreas
    speakers: pl.DataFrame
    """`user`, `area`, `fold`, and the `share` of its posts in each language, the `value`."""

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        if "language" not in context.filled:
            return None
        shares = pl.concat(context.accounts.map(_shares, label="Learning languages", users=labelled["user"]))
        speakers = shares.drop("row").join(labelled["user", "area", "fold"], on="user").sort("user", "value")
        return cls(context.candidates, speakers) if speakers.height else None

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        from scipy.sparse import csr_array

        spoken = _shares(batch).filter(pl.col("value").is_in(self._languages.implode()))
        fold = np.append(self._accounts["fold"].to_numpy(), FOLDS)[self._index.positions(spoken["user"])]
        cells = (
            spoken["row"],
            fold * len(self._languages) + self._languages.search_sorted(spoken["value"]).to_numpy(),
        )
        uses = csr_array((spoken["share"], cells), (len(batch.users), len(self._by_language[0])))
        return [product(uses, scores) for scores in self._by_language]

    @cached_property
    def _by_language(self) -> list[Singles]:
        """The scores of each language without each fold, and then with all: by country, and by nearness."""
        areas, speakers = self.candidates, self.speakers
        counts = np.zeros((FOLDS + 1, len(self._languages), len(areas)), np.float32)
        cells = speakers["fold"], self._languages.search_sorted(speakers["value"]), speakers["area"]
        np.add.at(counts, tuple(one.to_numpy() for one in cells), speakers["share"].to_numpy())
        counts = (counts.sum(axis=0) - counts).reshape(-1, len(areas))
        country = areas.divisions("in_country")[1].argmax(axis=1)
        same_country = np.equal.outer(country, country).astype(np.float32)
        same_country /= (same_country @ areas.prior)[:, None]
        # As if one more account of each language lived anywhere.
        return [np.log1p(counts @ ratios) for ratios in (same_country, areas.nearby)]

    @cached_property
    def _languages(self) -> pl.Series:
        return self.speakers["value"].unique().sort()

    @cached_property
    def _accounts(self) -> pl.DataFrame:
        return self.speakers.unique("user", maintain_order=True)

    @cached_property
    def _index(self) -> Index:
        return Index(self._accounts["user"])

    def save(self) -> Saved:
        return Saved({}, to_arrays(self.speakers, "speakers"))

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        is_marked = "language" in context.filled
        return cls(context.candidates, from_arrays(saved.arrays, "speakers")) if is_marked else None


def _shares(batch: AccountBatch) -> pl.DataFrame:
    """Of each account's posts, by language without its region: "pt-BR" is "pt"."""
    posts = batch.values["language"].with_columns(
        pl.col("value").str.to_lowercase().str.replace("[-_].*", "")
    )
    share = pl.col("posts") / pl.col("posts").sum().over("row")
    shares = posts.group_by("row", "value", maintain_order=True).sum().select("row", "value", share=share)
    return shares.with_columns(batch.users[shares["row"]])
