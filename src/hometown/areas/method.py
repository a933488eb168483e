"""What all methods of areas share: candidate areas, the form of predictions, and the model file."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, cast

import polars as pl

from hometown.areas.candidates import CandidateAreas, fit_areas
from hometown.areas.context import AreaData, Context, Saved, arrays_under, from_arrays, to_arrays, under
from hometown.areas.labels import require_some
from hometown.core.errors import ModelError
from hometown.core.messages import note
from hometown.core.methods import Method
from hometown.core.models import Model

RANKS = 5
NO_EVIDENCE = "no evidence"
"""The `reason` of an answer that only follows the prior. It is never found, however likely."""
SURE = 0.9995
"""No answer is given a higher probability."""
PREDICTIONS = pl.Schema(
    {
        "user": pl.String(),
        "rank": pl.Int8(),
        "score": pl.Float64(),
        "probability": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        **dict.fromkeys(("area", "station", "evidence", "reason", "country", "region"), pl.String()),
        **dict.fromkeys(("country_probability", "region_probability"), pl.Float64()),
    }
)
"""An account's rows stand together by rank; with no answer, it has one empty row.

`reason` says why an answer may be unlikely.
"""
Summary: TypeAlias = Callable[[pl.DataFrame], pl.DataFrame]
"""Makes one row for each `user` of some `PREDICTIONS`, in their order. It must pickle."""
_MODEL_VERSION = 3
_NEEDED_COLUMNS = ("name", "lat", "lon", "labelled", "spread_km")
_STORED_COLUMNS = {"teachers": "labelled"}


class AreaMethod(Method[AreaData]):
    """A method that ranks candidate areas for each account."""

    is_ablation: bool = False
    """It is only a part of a method, scored to show what that part is worth."""

    @property
    @abstractmethod
    def candidates(self) -> CandidateAreas | None:
        """The areas that it was fitted to choose among."""

    @classmethod
    def check_labels(cls, data: AreaData, labels: pl.DataFrame) -> None:
        """Refuse labels that are too few to fit the method."""
        require_some(labels)

    @classmethod
    def check_inputs(cls, data: AreaData) -> None:
        """Refuse data that lack what the method needs."""

    @abstractmethod
    def save(self) -> Saved:
        """All that the model file needs, but for the candidates."""

    @classmethod
    @abstractmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        """The saved method, for a new corpus with its own labels and weather records."""

    @classmethod
    def predict_together(
        cls, methods: Sequence[Self], data: AreaData, users: pl.Series
    ) -> list[pl.DataFrame]:
        """The `PREDICTIONS` of several fits of this method, which may share one pass."""
        return [method.predict(data, users) for method in methods]

    def summarise(self, data: AreaData, summary: Summary) -> list[pl.DataFrame]:
        """The summary of all accounts' `PREDICTIONS` in one or more tables, as those take much more room."""
        return [summary(self.predict(data))]

    def to_model(self) -> Model:
        settings, arrays = self.save()
        arrays = under("method", arrays) | to_arrays(
            cast(CandidateAreas, self.candidates).table, "candidates"
        )
        return Model(
            "areas", self.name, {"version": _MODEL_VERSION, "method": settings}, arrays, private=True
        )

    @classmethod
    def from_model(cls, model: Model, data: AreaData, options: Any) -> Self:
        if model.settings.get("version", 0) > _MODEL_VERSION:
            raise ModelError("This areas model is from a newer release. Upgrade Hometown.")
        cls.check_inputs(data)
        candidates = CandidateAreas(
            from_arrays(model.arrays, "candidates").rename(_STORED_COLUMNS, strict=False)
        )
        candidates.table.select(_NEEDED_COLUMNS)  # raises if the file lacks one
        context = data.context(candidates, data.labelled, data.seed)
        method = cls.load(Saved(model.settings["method"], arrays_under(model.arrays, "method")), context)
        if data.stations and not data.stations.table["lat"].equals(candidates.table["lat"]):
            note("The candidate areas are the model's own, not the stations given.")
        return method


def prepare(data: AreaData, labels: pl.DataFrame, seed: int) -> Context:
    """The context of a fit, with candidates that depend on these labels alone."""
    return data.context((data.stations or fit_areas(labels)).with_labelled(labels), labels, seed)


def closeness(km: Any, radius_km: float) -> Any:
    """From 1 down to 0, how near an answer is to a home. Of two that cover it, the nearer is better."""
    return 1 / (1 + (km / (radius_km / 4)) ** 2)


def as_predictions(accounts: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """The `PREDICTIONS` of a table of `user` and `row`, from the answers of those rows that have any."""
    columns = [name for name in PREDICTIONS if name in answers.columns]
    long = accounts.join(
        answers.select("row", *columns).sort("row", "rank"), on="row", how="left", maintain_order="left_right"
    ).drop("row")
    whole = pl.concat([pl.DataFrame(schema=PREDICTIONS), long], how="diagonal_relaxed")
    return whole.with_columns(pl.col("rank").fill_null(1)).cast(PREDICTIONS)
