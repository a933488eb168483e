"""Ghaffari et al.: a forest keeps places, DNN-R picks one, and DNN-C accepts it or not.

Departures: the networks learn from the places that the forest keeps out of bag, not in a first round of
folds; and an account of which the forest keeps nothing gets DNN-R's pick with a score of 0.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Arrays, Bools, Floats, Singles
from hometown.core.errors import OptionError
from hometown.core.models import Model
from hometown.core.options import Option, check_share, check_whole
from hometown.homes.method import HomeData, HomeEstimate, HomeMethod
from hometown.homes.published import _networks as networks
from hometown.homes.published.pickers import (
    FEATURES,
    FEWEST_ACCOUNTS,
    PlacePicker,
    TrainedPicker,
    best_places,
    calibrate,
    fit_scaling,
    labelled_places,
    places_of,
    scaled,
    training_places,
)
from hometown.homes.scoring import Scores, as_table
from hometown.io.posts.statistics import ReadStatistics

if TYPE_CHECKING:
    from hometown.core.forests import Forest

TREES = 500

_THRESHOLDS = np.arange(10) / 10

_Step = Callable[[pl.DataFrame], pl.DataFrame]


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
        import_module("hometown.homes.published._network_training")  # a missing extra is told first
        places = labelled_places(data, labels)
        training = training_places(places, seed=seed)
        scaling = fit_scaling(training)
        forest, is_kept = grow_forest(scaled(scaling, training), training["is_home"].to_numpy(), seed=seed)
        kept = pl.lit(pl.Series(is_kept))
        lost_homes = training.filter(pl.col("is_home") & ~kept)
        # Where the forest alone tells homes apart, it leaves the networks nothing to learn from.
        if training.filter(kept & ~pl.col("is_home"))["user"].n_unique() >= FEWEST_ACCOUNTS:
            training = training.filter(kept | pl.col("is_home"))
        start = cls(scaling | forest, replace(options, threshold=options.threshold or 0.0))

        def fit(places: pl.DataFrame) -> Cascade:
            return replace(start, arrays=start._with_networks(places, seed=seed))

        scored = places.join(lost_homes, on=["user", "is_home"], how="anti", maintain_order="left")
        arrays = fit(training).arrays | calibrate(fit, training=training, scored=scored, seed=seed)
        return replace(start, arrays=arrays)

    def _with_networks(self, places: pl.DataFrame, *, seed: int) -> Arrays:
        """The arrays, with both networks fitted anew on these places."""
        from hometown.homes.published._network_training import fit_network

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

    def reasons_to_withhold(self, min_probability: float) -> dict[str, pl.Expr]:
        is_refused = pl.col("score") < self.options.threshold
        return {"under the cascade's threshold": is_refused, **super().reasons_to_withhold(min_probability)}

    def to_model(self) -> Model:
        model = super().to_model()
        return replace(model, settings=model.settings | asdict(self.options))

    @classmethod
    def from_model(cls, model: Model, data: HomeData, options: CascadeOptions) -> Self:
        if not _forest_in(model.arrays).is_sound(len(FEATURES)):
            raise ValueError("a walk would leave the forest")
        stored = CascadeOptions(**{field.name: model.settings[field.name] for field in fields(options)})
        threshold = float(model.settings["threshold"]) if options.threshold is None else options.threshold
        return replace(super().from_model(model, data, options), options=replace(stored, threshold=threshold))

    def ablations(self, data: HomeData, labels: pl.DataFrame, *, seed: int) -> Mapping[str, HomeMethod]:
        """Without the forest, the networks learn from all places."""
        alone = self._with_networks(training_places(labelled_places(data, labels), seed=seed), seed=seed)
        return _stages(alone, whole=self.pick)

    @classmethod
    def ablation_tables(cls, ablations: Mapping[str, Scores]) -> dict[str, pl.DataFrame]:
        return _stage_tables(ablations)


def grow_forest(inputs: Singles, is_home: Bools, *, seed: int) -> tuple[Arrays, Bools]:
    """Fully grown trees on bootstrap samples, and the places with a vote from a tree that never drew them."""
    from sklearn.ensemble import RandomForestClassifier

    from hometown.core.forests import LEAF, Forest

    grown = RandomForestClassifier(TREES, n_jobs=pl.thread_pool_size(), oob_score=True, random_state=seed)
    trees = [estimator.tree_ for estimator in grown.fit(inputs, is_home).estimators_]
    sizes = np.array([tree.node_count for tree in trees])
    roots = sizes.cumsum() - sizes
    right = np.concatenate([tree.children_right for tree in trees])
    is_leaf = right < 0
    votes = np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees])
    forest = Forest(
        roots.astype(np.int32),
        np.where(is_leaf, LEAF, np.concatenate([tree.feature for tree in trees])).astype(np.int8),
        np.where(is_leaf, votes, np.concatenate([tree.threshold for tree in trees])),
        np.where(is_leaf, LEAF, right + np.repeat(roots, sizes)).astype(np.int32),
    )
    arrays = {f"forest_{name}": array for name, array in forest._asdict().items()}
    return arrays, grown.oob_decision_function_[:, 1] > 0


def _forest_in(arrays: Arrays) -> "Forest":
    """The forest among a cascade's arrays."""
    from hometown.core.forests import Forest

    return Forest(*(arrays[f"forest_{name}"] for name in Forest._fields))


def count_votes(arrays: Arrays, inputs: Singles, *, enough: float = np.inf) -> Floats:
    """How many trees call each place a home. Counting stops at `enough`."""
    return _forest_in(arrays).sum_votes(inputs, enough=enough)


@dataclass(frozen=True)
class _Stage(PlacePicker):
    """A stage of the cascade on its own, as in the paper's Table IV and Figures 6 and 7."""

    scored: _Step
    """Adds `score` to the places that the stage has a view on."""

    def pick(self, places: pl.DataFrame) -> pl.DataFrame:
        places = self.scored(places)
        return best_places(places, places["score"])

    def estimate(self, data: HomeData, users: pl.Series | None = None) -> HomeEstimate:
        """With every place that it scores, so that the forest's recall can be measured."""
        assert users is not None
        places = self.scored(places_of(data, users)).with_columns(probability=pl.lit(None, pl.Float64))
        places = places.cast({"score": pl.Float64})
        return HomeEstimate(best_places(places, places["score"]), places, ReadStatistics())

    def guess_counts(self) -> dict[str, pl.Expr]:
        is_kept, is_home = pl.col("score") > 0, pl.col("is_home")
        return {
            "places": pl.len(),
            "kept": is_kept.sum(),
            "homes": is_home.sum(),
            "kept_homes": (is_kept & is_home).sum(),
        }


def _stages(arrays: Arrays, *, whole: _Step) -> dict[str, PlacePicker]:
    """From the forest to the whole. The arrays' networks were fitted without the forest."""

    def by(score: Callable[[Arrays, Any], Any]) -> _Step:
        return lambda places: places.with_columns(score=score(arrays, scaled(arrays, places)))

    regressed = _Stage(by(networks.regression_score))
    return {
        "forest": _Stage(by(count_votes)),
        "DNN-R": regressed,
        "DNN-C": _Stage(by(networks.classification_score)),
        "DNN-R, DNN-C": _Stage(lambda places: by(networks.classification_score)(regressed.pick(places))),
        "forest, DNN-R, DNN-C": _Stage(whole),
    }


def _stage_tables(by_stage: Mapping[str, Scores]) -> dict[str, pl.DataFrame]:
    """The forest's figures, each stage's accuracy, and the whole at each threshold."""
    known = {name: scores.known_homes() for name, scores in by_stage.items()}
    forest, *_, whole = known.values()
    sums = pl.concat(forest.repeats).select("places", "kept", "homes", "kept_homes").sum().row(0, named=True)
    recall = {
        "recall": sums["kept_homes"] / sums["homes"],
        "kept_share": sums["kept"] / sums["places"],
        "places_per_account": sums["places"] / forest.column("posts").size,
        "kept_per_account": sums["kept"] / forest.column("posts").size,
    }
    alone = [{"stage": name, "accuracy": one.hits.mean(), **one.by_coverage()} for name, one in known.items()]
    return {
        "cascade_forest": as_table([recall]),
        "cascade_stages": as_table(alone),
        "cascade_thresholds": as_table([_accepted(whole, threshold) for threshold in _THRESHOLDS]),
    }


def _accepted(scores: Scores, threshold: float) -> dict[str, Any]:
    accepted = scores.column("score") >= threshold
    hits = scores.column("error_m")[accepted] <= scores.radius_m
    return {
        "threshold": threshold,
        "accepted": accepted.mean(),
        "accuracy": hits.mean() if hits.size else None,
    }
