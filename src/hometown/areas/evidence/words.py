"""The account's words: dialect, teams, shops and whatever else the labelled accounts of one region share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

from hometown.areas.accounts import AccountBatch
from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence import Evidence
from hometown.areas.evidence.regression import (
    RidgeFit,
    features,
    fit_regression,
    idf,
    map_axes,
    positions,
    product,
    scores_at,
)
from hometown.areas.gazetteer.places import MOSTLY
from hometown.areas.indexing import Index
from hometown.core.arrays import Singles

_MOST_TERMS = 100_000
MOST_LABELLED = 30_000
_MOST_TEXT_BYTES = 64 * 2**20
# Past this, an account adds few new words, so more text does not count against the sample.
_MOST_BYTES_COUNTED = 20_000
_LABELLED = {"user": pl.String, "length": pl.Float32}
_TERM_BITS = np.uint64(2**48 - 1)  # a model knows a term by these bits of its code


@dataclass(frozen=True)
class Words(Evidence):
    """A regression on the terms that at least two labelled accounts use."""

    name: ClassVar[str] = "words"
    fields: ClassVar = ("text",)

    terms: NDArray[np.uint64]
    weights: Singles
    usual_length: float
    axes: Singles
    regression: RidgeFit
    labelled: pl.DataFrame
    """The `user` and `length` of each account in the fit."""

    @classmethod
    def terms_of(cls, batch: AccountBatch) -> TermCounts:
        """What the regression is on."""
        first_texts = np.searchsorted(batch.texts["row"].to_numpy(), np.arange(len(batch.users) + 1))
        count, term, offsets = batch.tokens.counts(first_texts)
        shape = len(batch.users), batch.tokens.terms.height
        counts = scipy.sparse.csr_array((count, term, offsets.astype(np.int32)), shape=shape)
        return TermCounts(batch.users, batch.tokens.codes & _TERM_BITS, counts)

    @classmethod
    def affordable(cls, context: Context, labelled: pl.DataFrame) -> pl.DataFrame:
        """The labelled accounts with text, or the first of them if it is very much."""
        sizes = context.accounts.table.select("user", "bytes").filter(pl.col("bytes") > 0)
        writers = labelled.join(sizes, on="user", maintain_order="left").head(MOST_LABELLED)
        return writers.filter(pl.col("bytes").clip(0, _MOST_BYTES_COUNTED).cum_sum() <= _MOST_TEXT_BYTES)

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        # A wide label that most others lie in, such as their country, tells nothing.
        wide = context.labelled.filter("inside", area=-1)
        wide = wide.filter(
            context.candidates.shares_of_labels(wide).sign() @ context.candidates.prior < MOSTLY
        )
        labelled = cls.affordable(context, pl.concat([labelled, wide]))
        if labelled.height < 2:
            return None
        parts = list(context.accounts.map(cls.terms_of, label=f"Learning {cls.name}", users=labelled["user"]))
        terms = _shared_terms(parts)
        if not len(terms):
            return None
        order = Index(pl.concat(part.users for part in parts)).positions(labelled["user"])
        counts = scipy.sparse.vstack([part.of_terms(terms) for part in parts], format="csr")[order]
        del parts
        counts = counts.tocsc().tocsr()  # sorts each row, so that no sum depends on the order of the posts
        weights, axes = idf(counts), map_axes(context.candidates)
        targets = product(context.candidates.shares_of_labels(labelled), axes.T)
        rows, length = features(counts, weights)
        regression = fit_regression(rows, targets, labelled["fold"].to_numpy())
        return cls(
            terms, weights, float(np.median(length)), axes, regression, labelled.select("user", length=length)
        )

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        counts = self.terms_of(batch).of_terms(self.terms)
        rows, length = features(counts, self.weights)
        found = positions(rows, self.regression.coefficients, self.regression.centre)
        position = self._index.positions(batch.users)
        # The same account with other words, in a later corpus, is scored like any other.
        was_fitted = np.isclose(np.append(self.labelled["length"], np.nan)[position], length, rtol=1e-4)
        found[was_fitted] = self.regression.held_out[position[was_fitted]]
        # Labelled accounts tend to write more than others do, and a few words prove less than many.
        found *= (length / np.hypot(length, self.usual_length))[:, None]
        return [scores_at(found, self.axes)]

    @cached_property
    def _index(self) -> Index:
        return Index(self.labelled["user"])

    def save(self) -> Saved:
        fitted = {"slopes": self.regression.coefficients, "centre": self.regression.centre}
        fitted |= {"held_out": self.regression.held_out, **to_arrays(self.labelled, "labelled")}
        return Saved(
            {"usual_length": self.usual_length},
            {"terms": self.terms, "weights": self.weights, "axes": self.axes, **fitted},
        )

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        arrays = saved.arrays
        regression = RidgeFit(
            arrays["slopes"], arrays["centre"], arrays.get("held_out", arrays["slopes"][:0])
        )
        labelled = from_arrays(arrays, "labelled") if "held_out" in arrays else pl.DataFrame(schema=_LABELLED)
        usual_length = saved.settings["usual_length"]
        return cls(arrays["terms"], arrays["weights"], usual_length, arrays["axes"], regression, labelled)


class TermCounts(NamedTuple):
    """How often each of a batch's accounts uses each of the batch's terms."""

    users: pl.Series
    terms: NDArray[np.uint64]
    counts: scipy.sparse.csr_array

    def of_terms(self, terms: NDArray[np.uint64]) -> scipy.sparse.csr_array:
        """The counts with a column for each of these sorted terms, and for no other."""
        column = np.searchsorted(terms, self.terms).clip(max=len(terms) - 1).astype(np.int32)
        is_known, own = terms[column] == self.terms, self.counts.indices
        cells = self.counts.data * is_known.take(own), column.take(own), self.counts.indptr.copy()
        counts = scipy.sparse.csr_array(cells, shape=(len(self.users), len(terms)))
        counts.eliminate_zeros()
        return counts


def _shared_terms(parts: Sequence[TermCounts]) -> NDArray[np.uint64]:
    users = pl.concat(
        pl.DataFrame(
            {"term": part.terms, "users": np.bincount(part.counts.indices, minlength=len(part.terms))}
        )
        for part in parts
    )
    shared = users.group_by("term").sum().filter(pl.col("users") >= 2)
    return shared.top_k(_MOST_TERMS, by=["users", "term"], reverse=[False, True])["term"].sort().to_numpy()
