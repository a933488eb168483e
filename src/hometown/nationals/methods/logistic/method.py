"""The default method: a bundled Bayesian logistic regression, updated by whatever labels there are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import InputError, ModelError
from hometown.core.messages import warn
from hometown.core.methods import DEFAULT
from hometown.core.models import Model, load_model
from hometown.nationals.accounts import LABEL, AccountCounts, Rows
from hometown.nationals.domain_shift import (
    ADVISED_LABELS,
    DRAWS,
    FEWEST_LABELS,
    LABELLED,
    domain_shift,
    evenly_by,
    odds_shift,
    prevalence_shift,
    shift_odds,
)
from hometown.nationals.features import FEATURES
from hometown.nationals.methods import Classifier

# Some well-connected accounts are resident foreigners or cannot be placed, and no count tells which.
CEILING = 0.98
_FARTHEST_SPREADS = 4

# Standard deviations, in log-odds: of a new corpus's prevalence and ceiling about the model's, and of what
# no regression on the counts captures, times the root of the number of labels.
_PREVALENCE_SPREAD = 1.0
_CEILING_SPREAD = 1.3
_MISFIT_SPREAD = 1.5
# Of a factor on all the weights, since nationals are harder to tell in some countries than in others.
_SCALE_SPREAD = 0.25
# How much farther the misfit reaches upwards than downwards.
_UPWARD_SKEW = 3

MODEL_FILE = Path(__file__).with_name("bundled.model")
# The names in a model file of the posterior's arrays, then the scaler's.
_ARRAYS = ("weights", "doubt", "centre", "covariance")


def _sigmoid(log_odds: Floats) -> Floats:
    return (1 + np.tanh(log_odds / 2)) / 2


class WeightPosterior(NamedTuple):
    """A normal distribution over the intercept, the weights, and last the log-odds of the ceiling.

    An account's probability is the ceiling times the logistic function of its weighted features.
    """

    mean: Floats
    covariance: Floats

    @classmethod
    def with_usual_ceiling(cls, weights: Floats, covariance: Floats) -> "WeightPosterior":
        """These weights, under a ceiling that is all but fixed."""
        covariance = np.pad(covariance, (0, 1))
        covariance[-1, -1] = 1e-9
        return cls(np.append(weights, np.log(CEILING / (1 - CEILING))), covariance)

    def adapted(self, design: Floats, labels: Bools) -> "WeightPosterior":
        """The posterior for another corpus, whose labels first set the prevalence and then the weights."""
        penalty = 1 / (len(labels) * _PREVALENCE_SPREAD**2)
        prior = self.shifted(float(odds_shift(self.probability(design), labels.mean(), penalty=penalty)))
        weights = np.r_[0, self.mean[1:-1], 0]
        slack = _SCALE_SPREAD**2 * np.outer(weights, weights)
        slack[0, 0], slack[-1, -1] = _PREVALENCE_SPREAD**2, _CEILING_SPREAD**2
        return WeightPosterior(prior.mean, prior.covariance + slack).updated(design, labels)

    def shifted(self, shift: float) -> "WeightPosterior":
        """The posterior that adds a number to every account's log-odds. The ceiling moves with them."""
        mean = self.mean.copy()
        mean[0] += np.log1p(_sigmoid(mean[-1]) * np.expm1(shift))
        mean[-1] += shift
        return WeightPosterior(mean, self.covariance)

    def loosened(self) -> "WeightPosterior":
        """The same weights, ready to let labels overrule them."""
        slack = np.diag([1.0, *(0.3**2 * feature.transfers for feature in FEATURES.values()), 0])
        return WeightPosterior(self.mean, self.covariance + slack)

    def updated(self, design: Floats, labels: Bools) -> "WeightPosterior":
        """The posterior after seeing labels, by Laplace's approximation with Fisher scoring."""
        precision, mean = np.linalg.inv(self.covariance), self.mean
        for _ in range(200):
            ceiling, curve = _sigmoid(mean[-1]), _sigmoid(design @ mean[:-1])
            fitted = ceiling * curve
            # The derivatives of each account's log-probability.
            jacobian = np.column_stack([design * (1 - curve)[:, None], np.full(len(design), 1 - ceiling)])
            information = precision + (jacobian.T * (fitted / (1 - fitted))) @ jacobian
            gradient = jacobian.T @ ((labels - fitted) / (1 - fitted)) - precision @ (mean - self.mean)
            move = np.linalg.solve(information, gradient)
            # Short steps: from a prior far off the labels, a full one overshoots.
            mean = mean + move / (1 + np.abs(move).max())
            if np.abs(move).max() < 1e-5:
                break
        return WeightPosterior(mean, np.linalg.inv(information))

    def probability(self, design: Floats) -> Floats:
        """Each account's probability of being a national, averaged over the uncertain weights."""
        variance = ((design @ self.covariance[:-1, :-1]) * design).sum(axis=1)
        return _sigmoid(self.mean[-1]) * _sigmoid(design @ self.mean[:-1] / np.sqrt(1 + np.pi * variance / 8))

    def share_draws(self, design: Floats, labelled: float) -> Floats:
        """Plausible shares of nationals among the accounts, given uncertain weights and sampling.

        About `labelled` of these accounts had labels. The fewer, the less the regression was checked on them.
        """
        rng = np.random.default_rng(0)
        drawn = rng.multivariate_normal(self.mean, self.covariance, DRAWS, method="cholesky")
        some = design[evenly_by(design @ self.mean[:-1])]
        expected = _sigmoid(drawn[:, -1]) * _sigmoid(drawn[:, :-1] @ some.T).mean(axis=1)
        misfit = rng.normal(0, min(_MISFIT_SPREAD / np.sqrt(labelled), 1), DRAWS)
        # Labels bound a high purity only from below: a skew that Laplace's approximation lacks.
        expected = shift_odds(expected, np.where(misfit > 0, _UPWARD_SKEW * misfit, misfit))
        return rng.binomial(len(design), expected) / len(design)


class Scaler(NamedTuple):
    """The means and covariance of the features in the corpus that set the weights' scale."""

    means: Floats
    covariance: Floats

    def design(self, features: Floats) -> Floats:
        """Ones, then the standardised features. One that is missing is imputed from the others."""
        spread = np.sqrt(np.diag(self.covariance))
        values = np.clip((features - self.means) / spread, -_FARTHEST_SPREADS, _FARTHEST_SPREADS)
        correlation = self.covariance / np.outer(spread, spread) + 0.01 * np.eye(len(spread))
        patterns = np.isnan(values) @ (1 << np.arange(len(spread)))
        for pattern in np.unique(patterns[patterns > 0]):
            rows = patterns == pattern
            lost = np.isnan(values[rows.argmax()])
            guess = np.linalg.solve(correlation[np.ix_(~lost, ~lost)], correlation[np.ix_(~lost, lost)])
            values[np.ix_(rows, lost)] = values[np.ix_(rows, ~lost)] @ guess
        return np.column_stack([np.ones(len(values)), values])


@dataclass(frozen=True)
class Logistic(Classifier):
    """Our classifier, which needs no labels and improves with them."""

    name = DEFAULT
    bundled = MODEL_FILE
    repeats = 10

    posterior: WeightPosterior
    scaler: Scaler
    corpus: Mapping[str, Any]

    @classmethod
    def check_labels(cls, accounts: AccountCounts, labels: pl.DataFrame) -> None:
        found, learnt = accounts.statistics, bundled_classifier().corpus
        if not (reasons := domain_shift(found, learnt) or prevalence_shift(found, learnt)):
            return
        if labels.height < (fewest := min(FEWEST_LABELS, accounts.table.height)):
            raise InputError(
                f"The input is unlike the bundled model's ({reasons}), so it needs at least {fewest} "
                f"labelled accounts, not {labels.height}, and {ADVISED_LABELS} are better. "
                "Label more with `hometown sample`."
            )
        warn(f"The input is unlike the bundled model's ({reasons}), so your labels count for more.")

    @classmethod
    def fit(cls, data: AccountCounts, labels: pl.DataFrame, options: Any, *, seed: int) -> "Logistic":
        start = bundled_classifier()
        prior = start.posterior.loosened() if domain_shift(data.statistics, start.corpus) else start.posterior
        design = start._design(data, data.rows_of(labels["user"]))
        return cls(
            prior.adapted(design, labels[LABEL].to_numpy()),
            start.scaler,
            data.statistics | {LABELLED: labels.height},
        )

    def score(self, accounts: AccountCounts, rows: Rows) -> Floats:
        return self.posterior.probability(self._design(accounts, rows))

    def purity_draws(self, accounts: AccountCounts, kept: Bools) -> Floats:
        return self.posterior.share_draws(
            self._design(accounts, np.flatnonzero(kept)), kept.mean() * self.corpus[LABELLED]
        )

    def _design(self, accounts: AccountCounts, rows: Rows) -> Floats:
        return self.scaler.design(accounts.features[rows])

    def to_model(self) -> Model:
        arrays = dict(zip(_ARRAYS, (*self.posterior, *self.scaler), strict=True))
        return Model("nationals", self.name, {"features": list(FEATURES), "corpus": self.corpus}, arrays)

    @classmethod
    def from_model(cls, model: Model, data: AccountCounts | None = None, options: Any = None) -> Self:
        if model.settings["features"] != list(FEATURES):
            raise ModelError("This model uses features that this release does not have. Upgrade Hometown.")
        weights, covariance, *scale = (model.arrays[name] for name in _ARRAYS)
        has_ceiling = len(weights) > 1 + len(FEATURES)
        posterior = (WeightPosterior if has_ceiling else WeightPosterior.with_usual_ceiling)(
            weights, covariance
        )
        return cls(posterior, Scaler(*scale), model.settings["corpus"])


@cache
def bundled_classifier() -> Logistic:
    """The classifier that ships with Hometown."""
    return Logistic.from_model(load_model(MODEL_FILE))
