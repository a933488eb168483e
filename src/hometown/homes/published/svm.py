"""Kavak et al. (2018): a linear SVM on seven of the features.

Departure: the features are scaled to [-1, 1], as the cascade's are.
"""

from functools import partial
from typing import Any, ClassVar, Self

import polars as pl

from hometown.homes.method import HomeData
from hometown.homes.published.pickers import (
    FEATURES,
    TrainedPicker,
    best_places,
    calibrate,
    fit_scaling,
    labelled_places,
    scaled,
    training_places,
)

_UNUSED = ("daily_check_in_rate", "check_ins", "account_check_ins")
_COLUMNS = [column for column, name in enumerate(FEATURES) if name not in _UNUSED]


class Svm(TrainedPicker):
    """The linear SVM of Kavak et al.; it needs a model."""

    name = "svm"
    shapes: ClassVar = {"weights": (len(_COLUMNS),), "bias": (1,)}

    @classmethod
    def fit(cls, data: HomeData, labels: pl.DataFrame, options: Any, *, seed: int) -> Self:
        places = labelled_places(data, labels)
        training, fit = training_places(places, seed=seed), partial(cls._uncalibrated, seed=seed)
        return cls(fit(training).arrays | calibrate(fit, training=training, scored=places, seed=seed))

    @classmethod
    def _uncalibrated(cls, places: pl.DataFrame, *, seed: int) -> Self:
        from sklearn.svm import LinearSVC

        scaling = fit_scaling(places)
        machine = LinearSVC(class_weight="balanced", dual=False, random_state=seed)
        machine.fit(scaled(scaling, places)[:, _COLUMNS], places["is_home"].to_numpy())
        return cls({**scaling, "weights": machine.coef_[0], "bias": machine.intercept_})

    def pick(self, places: pl.DataFrame) -> pl.DataFrame:
        """Each account's place that lies furthest on the home side."""
        inputs = scaled(self.arrays, places)[:, _COLUMNS]
        return best_places(places, inputs @ self.arrays["weights"] + self.arrays["bias"])
