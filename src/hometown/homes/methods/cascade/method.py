"""Ghaffari et al.: a forest keeps places, DNN-R picks one, and DNN-C accepts it or not.

Departures: the networks learn from the places that the forest keeps out of bag, not in a first round of
folds; and an account of which the forest keeps nothing gets DNN-R's pick with a score of 0.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from importlib import import_module
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Arrays
from hometown.core.errors import OptionError
from hometown.core.models import Model
from hometown.core.options import Option, check_share, check_whole
from hometown.homes.method import HomeData, HomeMethod
from hometown.homes.methods.cascade import networks, stages
from hometown.homes.methods.cascade.forest import count_votes, forest_in, grow_forest
from hometown.homes.published.method import FEATURES, best_places
from hometown.homes.published.training import (
    FEWEST_ACCOUNTS,
    TrainedPicker,
    calibrate,
    fit_scaling,
    labelled_places,
    scaled,
    training_places,
)
from hometown.homes.scoring import Scores


@dataclass(frozen=True)
class CascadeOptions:
    """What can be set of the cascade. The defaults are the paper's."""

    dropout: Annotated[
        float | None, Option("Of both networks. By default, 0.3 and 0.2.", jobs=("train", "evaluate"))
    ] = None
    epochs: Annotated[int, Option("Passes over the training places.", jobs=("train", "evaluate"))] = 50
    threshold: Annotated[
        float | None,
        Option("The answer is unknown under this score. By default, the model's own, or 0.", after_fit=True),
    ] = None

    def __post_init__(self) -> None:
        if self.dropout is not None and not 0 <= self.dropout < 1:
            raise OptionError("The dropout must be at least 0 and under 1.")
        check_whole("number of epochs", self.epochs, least=1)
        check_share("threshold", self.threshold or 0)


@dataclass(frozen=True)
class Cascade(TrainedPicker):
    """The forest and two networks of Ghaffari et al.; it needs a model."""

    name = "cascade"
    Options = CascadeOptions
    shapes: ClassVar = networks.shapes(len(FEATURES))

    options: CascadeOptions = CascadeOptions()

    @classmethod
    def fit(cls, data: HomeData, labels: pl.DataFrame, options: CascadeOptions, *, seed: int) -> Self:
        """Calibration is out of fold for the networks, and out of bag for the trees."""
        import_module("hometown.homes.methods.cascade.network_training")  # a missing extra is told first
        places = labelled_places(data, labels)
        training = training_places(places, seed=seed)
        scaling = fit_scaling(training)
        forest = grow_forest(scaled(scaling, training), training["is_home"].to_numpy(), seed=seed)
        kept = pl.lit(pl.Series(forest.kept_out_of_bag))
        lost_homes = training.filter(pl.col("is_home") & ~kept)
        # Where the forest alone tells homes apart, it leaves the networks nothing to learn from.
        if training.filter(kept & ~pl.col("is_home"))["user"].n_unique() >= FEWEST_ACCOUNTS:
            training = training.filter(kept | pl.col("is_home"))
        start = cls(scaling | forest.arrays, replace(options, threshold=options.threshold or 0.0))

        def fit(places: pl.DataFrame) -> Cascade:
            return replace(start, arrays=start._with_networks(places, seed=seed))

        scored = places.join(lost_homes, on=["user", "is_home"], how="anti", maintain_order="left")
        arrays = fit(training).arrays | calibrate(fit, training=training, scored=scored, seed=seed)
        return replace(start, arrays=arrays)

    def _with_networks(self, places: pl.DataFrame, *, seed: int) -> Arrays:
        """The arrays, with both networks fitted anew on these places."""
        from hometown.homes.methods.cascade.network_training import fit_network

        inputs, is_home, arrays = scaled(self.arrays, places), places["is_home"].to_numpy(), dict(self.arrays)
        for network in networks.OUTPUTS:
            arrays |= fit_network(
                network, inputs, is_home, dropout=self.options.dropout, epochs=self.options.epochs, seed=seed
            )
        return arrays

    def pick(self, places: pl.DataFrame) -> pl.DataFrame:
        """Each account's best place by DNN-R among those that the forest keeps, scored by DNN-C.

        The forest is the slow stage and nearly always keeps DNN-R's favourite, so it sees an account's other
        places only if it does not.
        """
        favourites = self._with_forest(self._favourites(places))
        dropped = favourites.filter(~pl.col("kept"))
        unsettled = places.join(dropped, on="user", how="semi", maintain_order="left")
        runners_up = self._favourites(self._with_forest(unsettled).filter("kept"))
        picks = pl.concat([runners_up, favourites], how="diagonal")
        picks = picks.unique("user", keep="first", maintain_order=True)
        acceptance = networks.classification_score(self.arrays, scaled(self.arrays, picks))
        return picks.with_columns(score=np.where(picks["kept"], acceptance, 0)).drop("kept")

    def _favourites(self, places: pl.DataFrame) -> pl.DataFrame:
        return best_places(places, networks.regression_score(self.arrays, scaled(self.arrays, places)))

    def _with_forest(self, places: pl.DataFrame) -> pl.DataFrame:
        return places.with_columns(kept=count_votes(self.arrays, scaled(self.arrays, places), enough=1) > 0)

    def predict(self, data: HomeData, users: pl.Series | None = None) -> pl.DataFrame:
        return super().predict(data, users).filter(pl.col("score") >= self.options.threshold)

    def doubts(self, min_probability: float) -> dict[str, pl.Expr]:
        is_refused = pl.col("score") < self.options.threshold
        return {"under the cascade's threshold": is_refused, **super().doubts(min_probability)}

    def to_model(self) -> Model:
        model = super().to_model()
        return replace(model, settings=model.settings | asdict(self.options))

    @classmethod
    def from_model(cls, model: Model, data: HomeData, options: CascadeOptions) -> Self:
        if not forest_in(model.arrays).is_sound(len(FEATURES)):
            raise ValueError("a walk would leave the forest")
        stored = CascadeOptions(**{field.name: model.settings[field.name] for field in fields(options)})
        threshold = float(model.settings["threshold"]) if options.threshold is None else options.threshold
        return replace(super().from_model(model, data, options), options=replace(stored, threshold=threshold))

    def ablations(self, data: HomeData, labels: pl.DataFrame, *, seed: int) -> Mapping[str, HomeMethod]:
        """Without the forest, the networks learn from all places."""
        alone = self._with_networks(training_places(labelled_places(data, labels), seed=seed), seed=seed)
        return stages.stages(alone, whole=self.pick)

    @classmethod
    def ablation_tables(cls, ablations: Mapping[str, Scores]) -> dict[str, pl.DataFrame]:
        return stages.tables(ablations)
