"""The default method: Bayesian logistic regression, whose belief about its weights more labels can refine."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.errors import ModelError
from hometown.core.models import Model
from hometown.nationals.features import FEATURES, feature_matrix
from hometown.nationals.methods import DEFAULT

Floats = NDArray[np.float64]

# Some well-connected accounts are resident foreigners or cannot be placed, and no count tells which.
CEILING = 0.98
_FARTHEST_SPREADS = 4
_DRAWS = 1_000
_ACCOUNTS_IN_DRAWS = 2_000


def _chance(score: Floats) -> Floats:
    return CEILING * (1 + np.tanh(score / 2)) / 2


class Belief(NamedTuple):
    """A normal distribution over the weights. The intercept comes first."""

    weights: Floats
    doubt: Floats

    def refined(self, design: Floats, labels: NDArray[np.bool_]) -> "Belief":
        """The belief after seeing labels, by Laplace's approximation."""
        firmness = np.linalg.inv(self.doubt)
        weights = self.weights
        for _ in range(200):
            chance = _chance(design @ weights)
            slope = (1 - chance / CEILING) / (1 - chance)
            information = firmness + (design.T * (chance * (1 - chance) * slope**2)) @ design
            pull = design.T @ ((labels - chance) * slope) - firmness @ (weights - self.weights)
            move = np.linalg.solve(information, pull)
            # Short steps: from a belief far off the labels, a full one overshoots.
            weights = weights + move / (1 + np.abs(move).max())
            if np.abs(move).max() < 1e-6:
                break
        return Belief(weights, np.linalg.inv(information))

    def probability(self, design: Floats) -> Floats:
        """The chance that each account is a national, drawn towards a half by doubt about the weights."""
        variance = ((design @ self.doubt) * design).sum(axis=1)
        return _chance(design @ self.weights / np.sqrt(1 + np.pi * variance / 8))

    def share_draws(self, design: Floats) -> Floats:
        """Plausible shares of nationals among the accounts, given both doubt and chance."""
        rng = np.random.default_rng(0)
        by_score = np.argsort(design @ self.weights)
        evenly = np.linspace(0, len(design) - 1, min(len(design), _ACCOUNTS_IN_DRAWS)).astype(int)
        weights = rng.multivariate_normal(self.weights, self.doubt, _DRAWS, method="cholesky")
        expected = _chance(weights @ design[by_score[evenly]].T).mean(axis=1)
        return rng.binomial(len(design), expected) / len(design)


@dataclass(frozen=True)
class Classifier:
    """A belief, the scale of its features, and what its corpus was like."""

    belief: Belief
    centre: Floats
    covariance: Floats
    corpus: dict[str, Any]

    def design(self, accounts: pl.DataFrame) -> Floats:
        """Ones, then the standardised features. One that is missing is foretold from the others."""
        spread = np.sqrt(np.diag(self.covariance))
        values = np.clip(
            (feature_matrix(accounts) - self.centre) / spread, -_FARTHEST_SPREADS, _FARTHEST_SPREADS
        )
        correlation = self.covariance / np.outer(spread, spread) + 0.01 * np.eye(len(spread))
        patterns = np.isnan(values) @ (1 << np.arange(len(spread)))
        for pattern in np.unique(patterns[patterns > 0]):
            rows = patterns == pattern
            lost = np.isnan(values[rows.argmax()])
            guess = np.linalg.solve(correlation[np.ix_(~lost, ~lost)], correlation[np.ix_(~lost, lost)])
            values[np.ix_(rows, lost)] = values[np.ix_(rows, ~lost)] @ guess
        return np.column_stack([np.ones(len(values)), values])

    def loosened(self) -> Self:
        """The same classifier, ready to let labels overrule it."""
        slack = np.diag([1.5**2, *(0.3**2 * feature.travels for feature in FEATURES.values())])
        return replace(self, belief=Belief(self.belief.weights, self.belief.doubt + slack))

    def to_model(self) -> Model:
        settings = {"features": list(FEATURES), "corpus": self.corpus}
        arrays = {**self.belief._asdict(), "centre": self.centre, "covariance": self.covariance}
        return Model("nationals", DEFAULT, settings, arrays)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        settings, arrays = model.settings, model.arrays
        if settings.get("features") != list(FEATURES):
            raise ModelError("This model uses features that this release does not have. Upgrade Hometown.")
        belief = Belief(arrays["weights"], arrays["doubt"])
        return cls(belief, arrays["centre"], arrays["covariance"], settings["corpus"])
