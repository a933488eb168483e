"""The default method for homes and for work places: a network ranks places against "none of these"."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import polars as pl

from hometown.core.methods import DEFAULT
from hometown.core.models import Model
from hometown.homes.method import HomeData, HomeEstimate, HomeMethod
from hometown.homes.methods.ranker.network import BUNDLED, BUNDLED_WORK

if TYPE_CHECKING:
    from hometown.homes.methods.ranker.training import Examples
    from hometown.places.candidates import CorpusPlaces


@dataclass(frozen=True)
class Ranker(HomeMethod):
    """Hometown's own ranker; a model ships with it."""

    name = DEFAULT
    bundled = BUNDLED
    kernels = "hometown.homes.methods.ranker.estimate"
    adapts_to_corpus = True
    place: ClassVar[str] = "home"

    model: Model

    @classmethod
    def fit(cls, data: HomeData, labels: pl.DataFrame, options: Any, *, seed: int) -> Self:
        from hometown.homes.methods.ranker.training import fit_to_corpora

        examples = data.shared(cls._examples)
        is_given = examples.users.is_in(labels["user"].implode()).to_numpy()
        return cls(fit_to_corpora([examples.only(is_given)], kind=cls.kind, seed=seed))

    @classmethod
    def _examples(cls, data: HomeData) -> "Examples":
        from hometown.homes.methods.ranker.training import gather_examples

        assert data.labelled is not None
        known = data.labelled.select("user", lat="home_lat", lon="home_lon")
        return gather_examples(
            data.posts, data.shared(_extracted_places), known, kind=cls.kind, seed=data.seed
        )

    def estimate(self, data: HomeData, users: pl.Series | None = None) -> HomeEstimate:
        """Of everyone, since the probabilities depend on the whole corpus."""
        from hometown.homes.methods.ranker.estimate import rank_homes

        return rank_homes(data.shared(_extracted_places), self.model, radius_m=data.radius_m)

    def reasons_to_withhold(self, min_probability: float) -> dict[str, pl.Expr]:
        from hometown.homes.methods.ranker.safeguards import FEW_VISITS

        unlikely = pl.col("probability") < min_probability
        return {
            "coordinates too coarse": unlikely & (pl.col("grid_m") > 0),
            "too few posts": unlikely & (pl.col("visits") < FEW_VISITS),
            "seen too briefly": unlikely & (pl.col("resident_probability") < 0.5) & pl.col("is_brief"),
            f"no place looks like a {self.place}": unlikely & (pl.col("is_seen_there") < min_probability),
            f"several places could be the {self.place}": unlikely,
        }

    def to_model(self) -> Model:
        return self.model

    @classmethod
    def from_model(cls, model: Model, data: HomeData, options: Any) -> Self:
        units, features = len(model.arrays["output"]), len(model.settings["features"])
        shapes = {"hidden": (units, features), "hidden_bias": (units,), "direct": (features,), "bias": (1,)}
        if any(model.arrays[name].shape != shape for name, shape in shapes.items()):
            raise ValueError("the layers do not fit together")
        return cls(model)


@dataclass(frozen=True)
class WorkRanker(Ranker):
    """Hometown's own ranker; a model ships with it."""

    name = DEFAULT
    bundled = BUNDLED_WORK
    kind = "work"
    place = "work place"

    def estimate(self, data: HomeData, users: pl.Series | None = None) -> HomeEstimate:
        return self.estimate_with_homes(data)[1]

    def estimate_with_homes(self, data: HomeData) -> tuple[HomeEstimate, HomeEstimate]:
        """Homes by the bundled model, and work places. A place that is the home is not the work place."""
        from hometown.homes.methods.ranker.estimate import rank_homes_and_work

        return rank_homes_and_work(data.shared(_extracted_places), None, self.model, radius_m=data.radius_m)


def _extracted_places(data: HomeData) -> "CorpusPlaces":
    """What every ranker needs of a corpus, for `HomeData.shared`."""
    from hometown.places.candidates import extract_places

    return extract_places(data.posts, data.radius_m)
