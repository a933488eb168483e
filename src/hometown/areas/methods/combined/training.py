"""Fits the default method: each kind of evidence, then its weight on held-out scores."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from operator import methodcaller
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize

from hometown.areas import evidence
from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.evidence import Evidence, Signs
from hometown.areas.evidence.own_word import OwnWord
from hometown.areas.indexing import Index
from hometown.areas.labels import IS_OWN_WORD, TAGS, within_reach
from hometown.areas.methods.combined.likelihood import (
    FIT,
    Sample,
    Trained,
    as_ratios,
    contribution,
    fit_signs,
    softmax,
    strength,
)
from hometown.areas.methods.combined.mix import sample_size
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.geo import moved

_KINDS_AT_ONCE = 2  # each has steps that keep only one core busy
_TOO_MANY_TO_OVERFIT = 1_000
# An assumption: the point that tags or a profile give is in the account's town, but is not its home.
_TAGS_FROM_HOME_M = 3_000
_OFFSET_ROUNDS = 6

_ENOUGH_FOR_SCALE = 1_000
_BLOCK_CELLS = 200_000  # a block's scores stay in the processor's cache between their two uses


@dataclass(frozen=True)
class HeldOutScores:
    """The fitted kinds of evidence, and their held-out scores and signs for some labelled accounts."""

    candidates: CandidateAreas
    kinds: Mapping[str, Evidence]
    labelled: pl.DataFrame
    scores: Mapping[str, Singles]
    """By kind: views by accounts by areas."""
    signs: Mapping[str, Signs]
    activity: Ints

    @classmethod
    def fit(cls, context: Context) -> Self:
        inside = _surest_first(within_reach(context.labelled))
        fit = methodcaller("fit", context, inside.filter(pl.col("area") >= 0))
        with ThreadPoolExecutor(_KINDS_AT_ONCE) as pool:
            fitted = list(pool.map(fit, reversed(evidence.kinds())))  # words are slowest
        kinds = {one.name: one for one in reversed(fitted) if one}
        areas = len(context.candidates)
        sample = context.labelled.filter("posts").head(sample_size(areas))
        scores: dict[str, Singles] = {}
        signs: dict[str, Floats] = {}
        activity = np.zeros(sample.height, int)
        step, index = partial(_all_scores, kinds), Index(sample["user"])
        for users, found, given, busy in context.accounts.map(
            step, label="Weighing evidence", users=sample["user"], areas=areas
        ):
            rows = index.positions(users)
            activity[rows] = busy
            for name, one in given.items():
                signs.setdefault(name, np.zeros((2, sample.height)))[:, rows] = one
            for name, views in found.items():
                if name not in scores:
                    scores[name] = np.zeros((len(views), sample.height, areas), np.float32)
                for whole, view in zip(scores[name], views, strict=True):
                    whole[rows] = view
        return cls(
            context.candidates, kinds, sample, scores, {name: Signs(*signs[name]) for name in signs}, activity
        )

    def combine(self, names: Sequence[str] | None = None) -> Trained:
        """The method that uses these kinds, or all."""
        kinds, prior = {name: self.kinds[name] for name in names or self.kinds}, self.candidates.prior
        weights = {
            name: np.zeros(len(self.scores[name]), np.float32) for name in kinds if name in self.scores
        }
        present = [name for name in weights if self.scores[name].any()]
        views = [view for name in present for view in self.scores[name]]
        total = held_out = np.zeros(self._log_prior.shape, np.float32)
        if views:
            best = self._fit(views, np.ones(len(total), bool))
            ends = np.cumsum([len(weights[name]) for name in present])
            weights |= dict(zip(present, np.split(best, ends[:-1]), strict=True))
            total = held_out = contribution(views, best, prior)
        if views and len(total) < _TOO_MANY_TO_OVERFIT:
            held_out, fold = total.copy(), self.labelled["fold"].to_numpy()
            for out in (fold == number for number in np.unique(fold)):
                held_out[out] = contribution([view[out] for view in views], self._fit(views, ~out), prior)
        inside = self.labelled["inside"].to_numpy()
        offsets = fit_offsets(total[inside], self._labels.areas[inside], prior)
        ratios = as_ratios(held_out, offsets, prior)
        signs = {name: self.signs[name] for name in kinds if name in self.signs}
        sample = self._sample(ratios, signs | {FIT: fit_signs(ratios, self.candidates)})
        return Trained(self.candidates, kinds, weights, offsets, sample)

    def _fit(self, views: Sequence[Singles], chosen: Bools) -> Singles:
        """Labels from the accounts' own word serve only where others are few."""
        inside, is_sure = (
            self.labelled["inside"].to_numpy(),
            self.labelled.select(~IS_OWN_WORD).to_series().to_numpy(),
        )
        counted = inside & (is_sure | ((inside & is_sure).sum() < _TOO_MANY_TO_OVERFIT))
        return fit_weights(self._log_prior, views, self._labels, chosen & counted)

    @cached_property
    def _labels(self) -> "NoisyLabels":
        """Some profiles are out of date. Taken as true, they would make all evidence look weak."""
        areas = self.candidates.shares_of_labels(self.labelled)
        said = {
            name: kind.least_true_as_label for name, kind in self.kinds.items() if isinstance(kind, OwnWord)
        }
        least_true = self.labelled["source"].replace_strict(said, default=1.0).to_numpy()
        by_chance = areas.sign() @ self.candidates.prior.astype(float)
        return NoisyLabels(areas, least_true, by_chance)

    @cached_property
    def _log_prior(self) -> Singles:
        """For each account, from the labels of the others."""
        return np.log(self.candidates.residents - self._labels.areas.astype(np.float32).toarray())

    def _sample(self, ratios: Singles, signs: Mapping[str, Signs]) -> Sample:
        """Rounded as a model file rounds it, so that a saved model gives the same answers."""
        labelled = self.labelled
        blur_m = (
            _TAGS_FROM_HOME_M
            * labelled.select(IS_OWN_WORD | (pl.col("source") == TAGS)).to_series().to_numpy()
        )
        north_m, east_m = np.random.default_rng(0).normal(0, blur_m, (2, labelled.height))
        points = moved(labelled["lat"], labelled["lon"], north_m=north_m, east_m=east_m)
        lat, lon = np.where(labelled["place"].is_null(), points, np.nan)
        return Sample(
            ratios.clip(max=np.finfo(np.float16).max).astype(np.float16).astype(np.float32),
            {name: Signs(*np.array(one, np.float32).astype(float)) for name, one in signs.items()},
            self.activity,
            self._labels.areas,
            lat,
            lon,
            self._labels.least_true,
        )


def _surest_first(labelled: pl.DataFrame) -> pl.DataFrame:
    """In each area, own words come last, so that a sample has few untrue labels, yet every area."""
    order = pl.int_range(pl.len()).alias("order")
    by_trust = pl.col("order").sort_by(IS_OWN_WORD, "order").over("area")
    return labelled[labelled.with_columns(order).select(by_trust).to_series()]


def _all_scores(
    kinds: Mapping[str, Evidence], batch: AccountBatch
) -> tuple[pl.Series, dict[str, Sequence[Singles]], dict[str, Signs], Ints]:
    scores = {name: views for name, kind in kinds.items() if (views := kind.scores(batch))}
    signs = {name: given for name, kind in kinds.items() if (given := kind.signs(batch))}
    return batch.users, scores, signs, batch.activity


def fit_offsets(scores: Singles, areas: sparse.csr_array, prior: Singles) -> Singles:
    """Class-by-class calibration (Alexandari and colleagues, 2020): what each area's scores lack.

    Without it, an area whose words were learnt best would seem to hold ever more of any corpus.
    """
    counts, offsets = areas.sum(axis=0).astype(np.float32), np.zeros(len(prior), np.float32)
    weight = strength(scores, prior)
    if not weight.any():
        return offsets
    for _ in range(_OFFSET_ROUNDS):
        ratios = as_ratios(scores, offsets, prior)
        expected = counts * ((1 / (ratios @ counts)) @ ratios)
        # Two imagined accounts hold back the offset of an area with few labels.
        offsets += (counts - expected - 2 * offsets) / (expected * np.sqrt(weight.mean()) + 2)
    return offsets


# How much to trust each score


class NoisyLabels(NamedTuple):
    """The labels of some accounts, which may be wide and may be untrue."""

    areas: sparse.csr_array
    """Accounts by areas: the share of the label's people in each."""
    least_true: Floats
    """A label is true with a probability from this up to 1, as fits best."""
    by_chance: Floats
    """The probability that an untrue label would be this one."""


def fit_weights(
    log_prior: Singles, scores: Sequence[Singles] | Singles, labels: NoisyLabels, counted: Bools
) -> Singles:
    """The likeliest weights, none negative, for scores by accounts by areas, from the `counted` accounts.

    Each leans to 0, which it keeps if no labelled account has that score.
    """
    rows = np.flatnonzero(counted)
    if not len(rows):
        return np.zeros(len(scores), np.float32)
    parts = np.array_split(rows, len(rows) * log_prior.shape[1] // _BLOCK_CELLS + 1)
    blocks = [np.stack([view[part] for view in (*scores, log_prior)]) for part in parts]
    own_labels = [NoisyLabels(*(values[part] for values in labels)) for part in parts]
    # Scores differ in scale a hundredfold; the search is much quicker in units that make them alike.
    spread = [view[:_ENOUGH_FOR_SCALE].var(axis=1).mean() * len(rows) for view in scores]
    unit = 1 / np.sqrt(np.append(spread, (1 - labels.least_true[rows]).sum()) + 1)

    def cost(scaled: Floats) -> tuple[float, Floats]:
        values = scaled * unit
        losses, gradients = zip(*pool.map(partial(_loss, values), blocks, own_labels), strict=True)
        weights = np.append(values[:-1], 0)
        return weights @ weights / 2 + sum(losses), (weights + sum(gradients)) * unit

    bounds = [*[(0, None)] * len(scores), (0.01 / unit[-1], 1 / unit[-1])]
    start = np.append(np.zeros(len(scores)), 0.5) / unit
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return (best.x * unit)[:-1].astype(np.float32)


def _loss(values: Floats, scores: Singles, labels: NoisyLabels) -> tuple[float, Floats]:
    """The labels' negative log-likelihood, and its gradient. The last of the scores is the log prior.

    The values are the weights, then the untrue share of the labels as a part of the most that it may be.
    """
    flat, most_untrue = scores.reshape(len(scores), -1), 1 - labels.least_true
    untrue, area = values[-1] * most_untrue, labels.areas.indices
    row = np.repeat(np.arange(len(untrue)), np.diff(labels.areas.indptr))
    probabilities = softmax((np.append(values[:-1], 1).astype(np.float32) @ flat).reshape(scores.shape[1:]))
    in_label = probabilities[row, area].astype(float)
    if_true = np.bincount(row, in_label, len(untrue))
    likelihood = (1 - untrue) * if_true + untrue * labels.by_chance
    is_true = (1 - untrue) * if_true / likelihood
    probabilities[row, area] -= in_label / if_true[row]
    probabilities *= is_true.astype(np.float32)[:, None]
    by_untrue = most_untrue @ ((if_true - labels.by_chance) / likelihood)
    return -np.log(likelihood).sum(), np.append(flat[:-1] @ probabilities.ravel(), by_untrue)
