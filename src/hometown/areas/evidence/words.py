"""The account's words: dialect, teams, shops and whatever else the teachers of one region share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.evidence.regression import (
    Fit,
    features,
    fit_regression,
    lengths,
    map_axes,
    positions,
    rarity,
)
from hometown.areas.interfaces import Batch, Floats, Saved, Scores, Study
from hometown.areas.posts import map_batches, positions_in

_MOST_TERMS = 100_000
_MOST_TEACHERS = 30_000
_MOST_TEXT_BYTES = 64 * 2**20
# Past this, an account adds few new words, so more text does not count against the sample.
_MOST_BYTES_COUNTED = 20_000
_TERM_BITS = np.uint64(48)


@dataclass(frozen=True)
class Words:
    """A regression on the terms that at least two teachers use."""

    name: ClassVar[str] = "words"

    terms: NDArray[np.uint64]
    weights: Floats
    usual_length: float
    axes: Floats
    regression: Fit
    teachers: pl.Series

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> Self | None:
        teachers = _affordable(study, teachers)
        if teachers.height < 2:
            return None
        parts = list(
            map_batches(study.placed_posts, _terms_by_user, label="Learning words", users=teachers["user"])
        )
        term = np.concatenate([part[2] for part in parts])
        terms = _shared_terms(term)
        if not len(terms):
            return None
        row = np.concatenate([positions_in(teachers["user"], users)[row] for users, row, _, _ in parts])
        counts = _count_matrix(row, term, np.concatenate([part[3] for part in parts]), terms, teachers.height)
        weights, axes = rarity(counts), map_axes(study.candidates)
        targets = axes.T[teachers["area"].to_numpy()]
        regression = fit_regression(features(counts, weights), targets, teachers["fold"].to_numpy())
        usual_length = float(np.median(lengths(counts, weights)))
        return cls(terms, weights, usual_length, axes, regression, teachers["user"])

    def scores(self, batch: Batch) -> Sequence[Scores]:
        counts = _count_matrix(*_terms(batch), self.terms, len(batch.users))
        found = positions(features(counts, self.weights), self.regression.slopes, self.regression.centre)
        teacher = positions_in(self.teachers, batch.users)
        found[teacher >= 0] = self.regression.held_out[teacher[teacher >= 0]]
        # Teachers tend to write more than others do, and a few words prove less than many.
        length = lengths(counts, self.weights)
        found *= (length / np.hypot(length, self.usual_length))[:, None]
        return [found @ self.axes]

    def save(self) -> Saved:
        fitted = {"slopes": self.regression.slopes, "centre": self.regression.centre}
        return Saved(
            {"usual_length": self.usual_length},
            {"terms": self.terms, "weights": self.weights, "axes": self.axes, **fitted},
        )

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self:
        arrays = saved.arrays
        regression = Fit(arrays["slopes"], arrays["centre"], arrays["slopes"][:0])
        return cls(
            arrays["terms"],
            arrays["weights"],
            saved.settings["usual_length"],
            arrays["axes"],
            regression,
            pl.Series(dtype=pl.String),
        )


def _affordable(study: Study, teachers: pl.DataFrame) -> pl.DataFrame:
    """The teachers with text, or the first of them if it is very much. Their order is random."""
    if "text sizes" not in study.cache:
        study.cache["text sizes"] = pl.concat(study.posts.map(_text_sizes, label="Measuring text"))
    writers = teachers.join(study.cache["text sizes"], on="user", maintain_order="left").head(_MOST_TEACHERS)
    return writers.filter(pl.col("bytes").clip(0, _MOST_BYTES_COUNTED).cum_sum() <= _MOST_TEXT_BYTES)


def _text_sizes(posts: pl.DataFrame) -> pl.DataFrame:
    sizes = posts.group_by("user").agg(bytes=pl.col("text").str.len_bytes().cast(pl.Int64).sum())
    return sizes.filter(pl.col("bytes") > 0)


def _terms(batch: Batch) -> tuple[NDArray[np.int64], NDArray[np.uint64], NDArray[np.int32]]:
    """Row, term and count. A term is the low bits of a token's code, so that one sort does the counting."""
    tokens = batch.tokens
    row = batch.posts["row"].to_numpy().astype(np.uint64)[tokens.post]
    mask = (np.uint64(1) << _TERM_BITS) - np.uint64(1)
    keys, count = np.unique(row << _TERM_BITS | tokens.code & mask, return_counts=True)
    return (keys >> _TERM_BITS).view(np.int64), keys & mask, count.astype(np.int32)


def _terms_by_user(
    batch: Batch,
) -> tuple[pl.Series, NDArray[np.int64], NDArray[np.uint64], NDArray[np.int32]]:
    return batch.users, *_terms(batch)


def _shared_terms(term: NDArray[np.uint64]) -> NDArray[np.uint64]:
    terms, users = np.unique(term, return_counts=True)
    commonest = np.argsort(-users, kind="stable")[:_MOST_TERMS]
    return np.sort(terms[commonest[users[commonest] >= 2]])


def _count_matrix(
    row: NDArray[np.int64],
    term: NDArray[np.uint64],
    count: NDArray[np.int32],
    terms: NDArray[np.uint64],
    rows: int,
) -> sparse.csr_array:
    column = np.searchsorted(terms, term).clip(max=len(terms) - 1)
    known = terms[column] == term
    cells = row[known].astype(np.int32), column[known].astype(np.int32)
    return sparse.csr_array((count[known], cells), shape=(rows, len(terms)))
