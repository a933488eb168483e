"""The shape of a published method, which picks one row for each account from a table of places.

Those that are trained also share whom to fit on, the scaling of features, and an honest probability.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Arrays, Singles
from hometown.core.errors import InputError
from hometown.core.metrics import calibration_bins, split_folds
from hometown.core.models import Model
from hometown.homes.labels import HIT_M, mark_homes
from hometown.homes.method import HomeData, HomeEstimate, HomeMethod
from hometown.io.posts.statistics import ReadStatistics

FEATURES = (
    "check_in_ratio",
    "daily_check_in_rate",
    "end_of_day_ratio",
    "end_of_inactive_day_ratio",
    "distance_from_most_visited_m",
    "midnight_ratio",
    "check_ins",
    "account_check_ins",
    "pagerank",
    "reverse_pagerank",
)

CALIBRATION_FOLDS = 4
FEWEST_ACCOUNTS = 2 * CALIBRATION_FOLDS
MOST_PLACES = 100_000
"""More than the papers had. A fully grown forest's time and size would follow the labels without end."""

_ACCOUNTS_PER_BIN = 40
_MOST_BINS = 40


class PlacePicker(HomeMethod):
    """Places have `user`, `lat`, `lon`, the `FEATURES`, and the shares that the rules go by."""

    kernels = "hometown.homes.published._features"

    @abstractmethod
    def pick(self, places: pl.DataFrame) -> pl.DataFrame:
        """At most one of each account's places, with its `score`: see `best_places`."""

    def probability(self, scores: pl.Series) -> pl.Series:
        """The probability that a pick with each score is the home, if the method has one."""
        return scores.clear(len(scores))

    def estimate(self, data: HomeData, users: pl.Series | None = None) -> HomeEstimate:
        if users is not None:
            picks = self._guesses(places_of(data, users))
            return HomeEstimate(picks, picks, ReadStatistics())
        tables, statistics = [], ReadStatistics()
        for table, part in data.posts.map(self._estimate_partition, label="Finding homes"):
            tables.append(table)
            statistics.add(part)
        accounts = pl.concat(tables)
        return HomeEstimate(accounts, accounts.drop_nulls("lat").drop("visits"), statistics)

    def _estimate_partition(self, posts: pl.DataFrame) -> tuple[pl.DataFrame, ReadStatistics]:
        from hometown.homes.published._features import describe_places

        accounts, places, statistics = describe_places(posts)
        return accounts.join(self._guesses(places), on="user", how="left"), statistics

    def _guesses(self, places: pl.DataFrame) -> pl.DataFrame:
        picks = self.pick(places)
        return picks.select("user", "lat", "lon", "score", probability=self.probability(picks["score"]))


@dataclass(frozen=True)
class Rule(PlacePicker):
    """The home is the place with the largest `share`. This needs no labels, and gives no probability."""

    learns = False
    share: ClassVar[pl.Expr]
    lacking: ClassVar[str] = "no usable points"
    """What an account lacks if no place has a share above 0."""

    options: Any

    def pick(self, places: pl.DataFrame) -> pl.DataFrame:
        # With nothing to go by, an account gets no home rather than its workplace.
        return best_places(places, places.select(self.share).to_series()).filter(pl.col("score") > 0)

    def reasons_to_withhold(self, min_probability: float) -> dict[str, pl.Expr]:
        return {self.lacking: pl.col("lat").is_null()}


@dataclass(frozen=True)
class TrainedPicker(PlacePicker):
    """Its arrays hold the features' scaling, its own parts, and the `calibration` of its score."""

    shapes: ClassVar[Mapping[str, tuple[int, ...]]]
    """Of its own arrays."""

    arrays: Arrays

    def probability(self, scores: pl.Series) -> pl.Series:
        return pl.Series(np.interp(scores.to_numpy(), *self.arrays["calibration"]))

    def to_model(self) -> Model:
        return Model(self.kind, self.name, {"features": list(FEATURES)}, self.arrays)

    @classmethod
    def from_model(cls, model: Model, data: HomeData, options: Any) -> Self:
        np.interp(0, *model.arrays["calibration"])
        for name, shape in {"least": (len(FEATURES),), "range": (len(FEATURES),), **cls.shapes}.items():
            if model.arrays[name].shape != shape:
                raise ValueError(f"{name} is not of shape {shape}")
        return cls(model.arrays)


def places_of(data: HomeData, users: pl.Series) -> pl.DataFrame:
    """The places of some labelled accounts, in the order of their ids."""
    return data.shared(_places_of_all_labelled).filter(pl.col("user").is_in(users.implode()))


def _places_of_all_labelled(data: HomeData) -> pl.DataFrame:
    assert data.labelled is not None
    parts = data.posts.map(partial(_describe, data.labelled.select("user")), label="Describing places")
    return pl.concat(parts).sort("user", maintain_order=True)


def _describe(users: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    from hometown.homes.published._features import describe_places

    return describe_places(posts.join(users, on="user", how="semi")).places


def best_places(places: pl.DataFrame, score: pl.Series | NDArray[np.number]) -> pl.DataFrame:
    """Each account's place with the highest score, which joins it as the column `score`.

    An account's rows must lie together. A tie goes to the place with more check-ins.
    """
    places = places.with_columns(score=pl.Series(score, dtype=pl.Float64))
    rows = places.select("check_ins", "score", account=pl.col("user").rle_id()).with_row_index("row")
    for column in (pl.col("score"), pl.col("check_ins")):
        rows = rows.filter(column == column.max().over("account"))
    return places[rows.filter(pl.col("account").is_first_distinct())["row"]]


def labelled_places(data: HomeData, labels: pl.DataFrame) -> pl.DataFrame:
    """These accounts' places, with `error_m` and `is_home`."""
    return mark_homes(places_of(data, labels["user"]), labels)


def training_places(places: pl.DataFrame, *, seed: int) -> pl.DataFrame:
    """The places of the accounts whose home is one of them, as every account's is in both papers.

    Past `MOST_PLACES`, a random sample of those accounts.
    """
    accounts = (
        places.group_by("user", maintain_order=True).agg(pl.len(), pl.col("is_home").any()).filter("is_home")
    )
    shuffled = accounts[np.random.default_rng(seed).permutation(accounts.height)]
    drawn = shuffled.filter(pl.col("len").cum_sum() - pl.col("len") < MOST_PLACES)
    places = places.join(drawn, on="user", how="semi", maintain_order="left")
    with_a_choice = places.filter(~pl.col("is_home"))["user"].n_unique()
    if with_a_choice < FEWEST_ACCOUNTS:
        raise InputError(
            f"Too few labels: only {with_a_choice} accounts post both from their known home and from "
            f"elsewhere, and each fit needs {FEWEST_ACCOUNTS}."
        )
    return places


def fit_scaling(places: pl.DataFrame) -> Arrays:
    """Each feature's least value and range (the cascade paper, section III-A). A constant's range is 1."""
    values = places.select(FEATURES).to_numpy()
    ranges = np.ptp(values, axis=0)
    return {"least": values.min(axis=0), "range": np.where(ranges > 0, ranges, np.float32(1))}


def scaled(arrays: Arrays, places: pl.DataFrame) -> Singles:
    """A row for each place, in [-1, 1]. Values outside the training range stop at its ends."""
    values = places.select(FEATURES).to_numpy(order="c")
    return (2 * (values - arrays["least"]) / arrays["range"] - 1).clip(-1, 1).astype(np.float32, copy=False)


def calibrate(
    fit: Callable[[pl.DataFrame], PlacePicker], *, training: pl.DataFrame, scored: pl.DataFrame, seed: int
) -> Arrays:
    """A rising curve from score to hit rate, from picks in `scored` by fits on other folds of `training`.

    Half a hit and half a miss in each bin rule out certainty.
    """
    from sklearn.isotonic import IsotonicRegression

    users = scored["user"].unique(maintain_order=True)
    strata = users.is_in(training.filter(~pl.col("is_home"))["user"].implode())
    folds = split_folds(strata, folds=CALIBRATION_FOLDS, seed=seed)
    held_out = [pl.col("user").is_in(users.gather(rows).implode()) for _, rows in folds]
    picks = pl.concat(fit(training.filter(~fold)).pick(scored.filter(fold)) for fold in held_out)

    bins = int(np.clip(picks.height // _ACCOUNTS_PER_BIN, 2, _MOST_BINS))
    scores, hit_rates = calibration_bins(picks["score"], picks["error_m"] <= HIT_M, bins=bins).T
    size = picks.height / bins
    curve = IsotonicRegression().fit(scores, (hit_rates * size + 0.5) / (size + 1))
    return {"calibration": np.array([curve.X_thresholds_, curve.y_thresholds_])}
