"""The default method: the bundled regression, updated by whatever labels there are."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import InputError, ModelError
from hometown.core.messages import warn
from hometown.core.methods import DEFAULT
from hometown.core.models import Model, load_model
from hometown.nationals.accounts import LABEL, Accounts, Rows
from hometown.nationals.domain_shift import (
    ADVISED_LABELS,
    FEWEST_LABELS,
    LABELLED,
    domain_shift,
    prevalence_shift,
)
from hometown.nationals.features import FEATURES
from hometown.nationals.methods import Classifier
from hometown.nationals.methods.logistic.regression import Posterior, Scaler

MODEL_FILE = Path(__file__).with_name("bundled.model")
# The names in a model file of the posterior's arrays, then the scaler's.
_ARRAYS = ("weights", "doubt", "centre", "covariance")


@dataclass(frozen=True)
class Logistic(Classifier):
    """Our classifier, which needs no labels and improves with them."""

    name = DEFAULT
    bundled = MODEL_FILE
    repeats = 10

    posterior: Posterior
    scaler: Scaler
    corpus: Mapping[str, Any]

    @classmethod
    def check_labels(cls, accounts: Accounts, labels: pl.DataFrame) -> None:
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
    def fit(cls, data: Accounts, labels: pl.DataFrame, options: Any, *, seed: int) -> "Logistic":
        start = bundled_classifier()
        prior = start.posterior.loosened() if domain_shift(data.statistics, start.corpus) else start.posterior
        design = start._design(data, data.rows_of(labels["user"]))
        return cls(
            prior.adapted(design, labels[LABEL].to_numpy()),
            start.scaler,
            data.statistics | {LABELLED: labels.height},
        )

    def score(self, accounts: Accounts, rows: Rows) -> Floats:
        return self.posterior.probability(self._design(accounts, rows))

    def purity_draws(self, accounts: Accounts, kept: Bools) -> Floats:
        return self.posterior.share_draws(
            self._design(accounts, np.flatnonzero(kept)), kept.mean() * self.corpus[LABELLED]
        )

    def _design(self, accounts: Accounts, rows: Rows) -> Floats:
        return self.scaler.design(accounts.features[rows])

    def to_model(self) -> Model:
        arrays = dict(zip(_ARRAYS, (*self.posterior, *self.scaler), strict=True))
        return Model("nationals", self.name, {"features": list(FEATURES), "corpus": self.corpus}, arrays)

    @classmethod
    def from_model(cls, model: Model, data: Accounts | None = None, options: Any = None) -> Self:
        if model.settings["features"] != list(FEATURES):
            raise ModelError("This model uses features that this release does not have. Upgrade Hometown.")
        weights, covariance, *scale = (model.arrays[name] for name in _ARRAYS)
        has_ceiling = len(weights) > 1 + len(FEATURES)
        posterior = (Posterior if has_ceiling else Posterior.with_usual_ceiling)(weights, covariance)
        return cls(posterior, Scaler(*scale), model.settings["corpus"])


@cache
def bundled_classifier() -> Logistic:
    """The classifier that ships with Hometown."""
    return Logistic.from_model(load_model(MODEL_FILE))
