"""Fits the default method: each kind of evidence, then its weight on held-out scores."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import NamedTuple, Self, cast

import numpy as np
import polars as pl
from scipy.optimize import minimize

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.evidence import Evidence
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.mentions import Mentions
from hometown.areas.evidence.profile import Profile
from hometown.areas.indexing import Index
from hometown.areas.labels import ENOUGH_LABELLED, HOME, PROFILE, TAGS, within_reach
from hometown.areas.methods.combined.choice import CalibrationSample
from hometown.areas.methods.combined.claims import PRIOR
from hometown.areas.methods.combined.domain_shift import MOST_SAMPLED, NamedPlaces
from hometown.areas.methods.combined.pool import KINDS, OWN_KINDS, Pool, softmax, ties, weighted_sum
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.geo import moved

# These scores are likelihoods that need no fitting. The weights of all others start from zero.
_USUAL_WEIGHTS = {PRIOR: [1.0], Geotags.name: [1.0], Profile.name: [1.0, 0.0]}
_WIDEST_FOR_PROFILES_KM = 10
_MOST_SAMPLE_CELLS = 3_000_000
_MOST_SAMPLE_ACCOUNTS = 8_000
_KINDS_AT_ONCE = 2  # each has steps that keep only one core busy
_TOO_MANY_TO_OVERFIT = 1_000
# An assumption: the point that tags or a profile give is in the account's town, but is not its home.
_TAGS_FROM_HOME_M = 3_000

_ENOUGH_FOR_SCALE = 1_000
_BLOCK_CELLS = 200_000  # a block's scores stay in the processor's cache between their two uses


@dataclass(frozen=True)
class HeldOutScores:
    """The fitted kinds of evidence, and their held-out scores for a sample of the labelled accounts."""

    candidates: CandidateAreas
    kinds: Mapping[str, Evidence]
    labelled: pl.DataFrame
    scores: Mapping[str, Singles]
    """By kind: views by accounts by areas."""
    named: Singles | None
    """The sample's `NamedPlaces.ties`, if the corpus has text."""

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        inside = _surest_first(within_reach(labelled))
        with ThreadPoolExecutor(_KINDS_AT_ONCE) as pool:
            fitted = list(pool.map(methodcaller("fit", context, inside), reversed(KINDS)))  # slowest first
        kinds = {one.name: one for one in reversed(fitted) if one}
        sample = labelled.filter("posts").head(
            min(_MOST_SAMPLE_CELLS // len(context.candidates), _MOST_SAMPLE_ACCOUNTS)
        )
        # Evidence that made a label would only repeat it, so it is not weighed on that account.
        by_tags, by_profile = (
            sample.filter(pl.col("source").is_in(these))["user"] for these in ([HOME, TAGS], [PROFILE])
        )
        accounts = context.accounts.without_tags(by_tags).without_profiles(by_profile)
        names = NamedPlaces.around(context.candidates) if context.has_text else None
        named = np.zeros((sample.height, 3), np.float32)
        scores = {PRIOR: _prior_without_self(context.candidates, sample)[None]}
        step, index = partial(_all_scores, kinds, names), Index(sample["user"])
        for users, found, places in accounts.map(
            step, label="Weighing evidence", users=sample["user"], areas=len(context.candidates)
        ):
            rows = index.positions(users)
            if places is not None:
                named[rows] = places
            for name, views in found.items():
                if name not in scores:
                    scores[name] = np.zeros((len(views), *scores[PRIOR].shape[1:]), np.float32)
                for whole, view in zip(scores[name], views, strict=True):
                    whole[rows] = view
        return cls(context.candidates, kinds, sample, scores, named if names else None)

    @property
    def present(self) -> list[str]:
        """The kinds that some labelled account has."""
        return [name for name in self.kinds if self.scores[name].any()]

    def combine(self, names: Sequence[str] | None = None) -> Pool:
        """The method that uses these kinds, or all."""
        kinds = {name: self.kinds[name] for name in names or self.kinds}
        weights = {name: self._usual_weights(name) for name in (PRIOR, *kinds)}
        # Wide cells cannot show how well a profile finds a town, so its own measure of that stands.
        spread_km = self.candidates.prior @ self.candidates.table["spread_km"].to_numpy()
        fixed = (
            [Profile.name] if spread_km > _WIDEST_FOR_PROFILES_KM and not self.candidates.are_stations else []
        )
        learned = [PRIOR, *(name for name in self.present if name in kinds and name not in fixed)]
        scores = [view for name in learned for view in self.scores[name]]
        usual = np.concatenate([weights[name] for name in learned])
        best = self._fit(scores, usual, np.ones(self.labelled.height, bool))
        ends = np.cumsum([len(weights[name]) for name in learned])
        weights |= dict(zip(learned, np.split(best, ends[:-1]), strict=True))
        rare = [name for name in OWN_KINDS if self.scores[name].any(axis=(0, 2)).sum() < ENOUGH_LABELLED]
        pool = Pool(
            self.candidates, kinds, weights, self._sample(scores, usual, best), sorted({*rare, *fixed})
        )
        return pool if names else replace(pool, ties=self._ties(pool))

    def _ties(self, pool: Pool) -> Singles | None:
        if self.named is None:
            return None
        contributions = {name: pool.contribution(name, self.scores[name]) for name in self.kinds}
        contacts = pool.contacts(self.scores.get(Mentions.name, ()), self.labelled.height)
        others = ties(pool.learned(contributions, self.labelled.height), contacts, self.candidates.prior)
        return np.column_stack([self.named, others])[self.labelled["inside"].to_numpy()][:MOST_SAMPLED]

    def _fit(self, scores: Sequence[Singles], usual: Singles, chosen: Bools) -> Singles:
        area = self.labelled["area"].to_numpy()
        labels = NoisyLabels(area, self._least_true, self.candidates.prior[area].astype(float))
        return fit_weights(scores, labels, usual, chosen & self._fits_weights)

    @cached_property
    def _fits_weights(self) -> Bools:
        """Labels from profiles serve only where others are few, or to test the geotags, as others cannot."""
        inside, is_sure = self.labelled["inside"].to_numpy(), (self.labelled["source"] != PROFILE).to_numpy()
        if (inside & is_sure).sum() < _TOO_MANY_TO_OVERFIT:
            return inside
        return inside & (is_sure | self.scores[Geotags.name].any(axis=(0, 2)))

    @property
    def _least_true(self) -> Floats:
        """Some profiles are out of date. Taken as true, they would make all evidence look weak."""
        least_true = cast(Profile, self.kinds[Profile.name]).least_true_as_label
        return np.where(self.labelled["source"] == PROFILE, least_true, 1.0)

    def _sample(self, scores: Sequence[Singles], usual: Singles, best: Singles) -> CalibrationSample:
        """What calibration sees: each account's distribution as it would be without its own label."""
        total = weighted_sum(scores, best)
        area, fold = self.labelled["area"].to_numpy(), self.labelled["fold"].to_numpy()
        if len(total) < _TOO_MANY_TO_OVERFIT:
            for out in (fold == number for number in np.unique(fold)):
                total[out] = weighted_sum([view[out] for view in scores], self._fit(scores, usual, ~out))
        if not self.candidates.are_stations:  # a cell with one labelled account would not exist without it
            alone = np.flatnonzero(self.candidates.table["labelled"].to_numpy()[area] == 1)
            total[alone, area[alone]] = total[alone].min(axis=1) - 40
        # Rounded as a model file rounds them, so that a saved model gives the same answers.
        probabilities = softmax(total)
        probabilities *= probabilities > 2.0**-25  # these would round to 0, but very slowly
        probabilities = probabilities.astype(np.float16).astype(np.float32)
        blur_m = _TAGS_FROM_HOME_M * self.labelled["source"].is_in([TAGS, PROFILE]).to_numpy()
        north_m, east_m = np.random.default_rng(0).normal(0, blur_m, (2, len(total)))
        lat, lon = moved(*self.labelled.select("lat", "lon").to_numpy().T, north_m=north_m, east_m=east_m)
        informed = np.any([np.zeros(len(total)), *(view.any(axis=1) for view in scores[1:])], axis=0)
        return CalibrationSample(
            probabilities[informed], lat[informed], lon[informed], self._least_true[informed]
        )

    def _usual_weights(self, name: str) -> Singles:
        return np.array(_USUAL_WEIGHTS.get(name, [0] * len(self.scores[name])), np.float32)


def _surest_first(labelled: pl.DataFrame) -> pl.DataFrame:
    """Each area's labels from profiles come last, so that a sample has few untrue ones, yet every area."""
    order = pl.int_range(pl.len()).alias("order")
    by_trust = pl.col("order").sort_by(pl.col("source") == PROFILE, "order").over("area")
    return labelled[labelled.with_columns(order).select(by_trust).to_series()]


def _all_scores(
    kinds: Mapping[str, Evidence], names: NamedPlaces | None, batch: AccountBatch
) -> tuple[pl.Series, dict[str, Sequence[Singles]], Floats | None]:
    scores = {name: kind.scores(batch) for name, kind in kinds.items()}
    return batch.users, scores, names.ties(batch) if names else None


def _prior_without_self(candidates: CandidateAreas, labelled: pl.DataFrame) -> Singles:
    residents = np.tile(candidates.residents, (labelled.height, 1))
    residents[np.arange(labelled.height), labelled["area"].to_numpy()] -= labelled["inside"].to_numpy()
    return np.log(residents)


# How much to trust each score


class NoisyLabels(NamedTuple):
    """The areas of some labelled accounts, which may be untrue."""

    area: Ints
    least_true: Floats
    """A label is true with a probability from this up to 1, as fits best."""
    by_chance: Floats
    """The probability that an untrue label would have this area."""


def fit_weights(
    scores: Sequence[Singles] | Singles, labels: NoisyLabels, usual: Singles, counted: Bools
) -> Singles:
    """The likeliest weights, none negative, for scores by accounts by areas, from the `counted` accounts.

    Each leans to its usual value, which it keeps if no labelled account has that score.
    """
    rows = np.flatnonzero(counted)
    if not len(rows):
        return usual
    parts = np.array_split(rows, len(rows) * scores[0].shape[1] // _BLOCK_CELLS + 1)
    blocks = [np.stack([view[part] for view in scores]) for part in parts]
    own_labels = [
        NoisyLabels(labels.area[part], labels.least_true[part], labels.by_chance[part]) for part in parts
    ]
    # Scores differ in scale a hundredfold; the search is much quicker in units that make them alike.
    spread = [view[:_ENOUGH_FOR_SCALE].var(axis=1).mean() * len(rows) for view in scores]
    unit = 1 / np.sqrt(np.append(spread, (1 - labels.least_true[rows]).sum()) + 1)

    def cost(scaled: Floats) -> tuple[float, Floats]:
        values = scaled * unit
        losses, gradients = zip(*pool.map(partial(_loss, values), blocks, own_labels), strict=True)
        change = np.append(values[:-1] - usual, 0)
        return change @ change / 2 + sum(losses), (change + sum(gradients)) * unit

    bounds = [*[(0, None)] * len(scores), (0.01 / unit[-1], 1 / unit[-1])]
    start = np.append(usual, 0.5) / unit
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return (best.x * unit)[:-1].astype(np.float32)


def _loss(values: Floats, scores: Singles, labels: NoisyLabels) -> tuple[float, Floats]:
    """The labels' negative log-likelihood, and its gradient.

    The values are the weights, then the untrue share of the labels as a part of the most that it may be.
    """
    flat, most_untrue = scores.reshape(len(scores), -1), 1 - labels.least_true
    weights, untrue = values[:-1], values[-1] * most_untrue
    at_home = scores[:, np.arange(len(labels.area)), labels.area].astype(float)
    total = (weights.astype(np.float32) @ flat).reshape(scores.shape[1:])
    probabilities = softmax(total)
    log_if_true = weights @ at_home - total.max(axis=1) + np.log(probabilities.max(axis=1))
    with np.errstate(divide="ignore"):
        log_likelihood = np.logaddexp(np.log1p(-untrue) + log_if_true, np.log(untrue * labels.by_chance))
    is_true = (1 - untrue) * np.exp(log_if_true - log_likelihood)
    probabilities *= is_true.astype(np.float32)[:, None]
    by_weight = flat @ probabilities.ravel() - at_home @ is_true
    by_untrue = is_true / (1 - untrue) - labels.by_chance * np.exp(-log_likelihood.clip(min=-50))
    return -log_likelihood.sum(), np.append(by_weight, most_untrue @ by_untrue)
