"""The tasks of finding homes and work places: their labels, and how a guess is judged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar, cast

import polars as pl

from hometown.core.errors import InputError, OptionError
from hometown.core.evaluation import EvaluationTables
from hometown.core.messages import warn
from hometown.core.methods import DEFAULT, Choice, Method, methods_in
from hometown.core.models import ModelSource
from hometown.core.options import Option, ReadOptions, Source
from hometown.core.tasks import Scored, Task
from hometown.homes import scoring
from hometown.homes.labels import (
    HAS_HOME,
    HIT_M,
    mark_homes,
    match_labels,
    read_labels,
    require_labels,
)
from hometown.homes.method import FIELDS, HomeData, HomeMethod, require_exact_points
from hometown.io.posts.corpus import open_corpus


@dataclass(frozen=True, kw_only=True)
class HomesTask(Task[HomeData]):
    """Each account's home, to 100 m, from its geotags."""

    kind = "homes"
    package = "hometown.homes.methods"
    compared: ClassVar[tuple[str, ...]] = (DEFAULT, "svm")
    place: ClassVar[str] = "home"
    """What messages call the place sought."""

    known: Annotated[
        Source | None,
        Option("Tables of user, lat, lon. Empty coordinates, or only a user column: never posts from home."),
    ] = None
    radius_m: Annotated[
        float, Option("An answer this near the known place counts as right.", jobs=("evaluate",))
    ] = HIT_M

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.radius_m < float("inf"):
            raise OptionError("The radius must be a number of metres above 0.")

    @classmethod
    def methods(cls) -> dict[str, type[Method[HomeData]]]:
        return methods_in(cls.package, "hometown.homes.published", where=lambda one: one.kind == cls.kind)

    @classmethod
    def choose_ready(
        cls, method: str | None, model: ModelSource | None, keywords: Mapping[str, Any]
    ) -> Choice[HomeData]:
        """Like `choose`, for a job that has no labels to fit to."""
        choice = cls.choose(method, model, keywords)
        if choice.needs_labels:
            raise InputError(
                f"`--method {method}` needs --model. Make one from known {cls.place}s with "
                f"`hometown train {cls.kind} POSTS --known FILE --method {method}`."
            )
        return choice

    @contextmanager
    def open(self, source: Source, reading: ReadOptions) -> Iterator[tuple[HomeData, pl.DataFrame]]:
        known = read_labels(self.known, reading, self.place)
        with open_corpus(source, FIELDS, reading) as corpus:
            require_exact_points(corpus)
            labels = match_labels(corpus.posts, known, self.place)
            yield HomeData(corpus.posts, labels, self.seed), labels

    def check_labels(self, data: HomeData, labels: pl.DataFrame, choices: Sequence[Choice[HomeData]]) -> None:
        require_labels(labels, self.place, to_fit=True)

    def fit(self, choice: Choice[HomeData], data: HomeData, labels: pl.DataFrame) -> Method[HomeData]:
        fitted = cast(HomeMethod, super().fit(choice, data, labels))
        if labels.select(HAS_HOME.all()).item() and not fitted.adapts_to_corpus:
            warn(
                "No account in --known is marked as never posting from home. The model's probabilities will "
                "be too high for a corpus that has such accounts."
            )
        return fitted

    def to_score(self, data: HomeData, labels: pl.DataFrame, *, in_folds: bool) -> pl.DataFrame:
        require_labels(labels, self.place, to_fit=False)
        if in_folds and self.folds > (homes := labels.select(HAS_HOME.sum()).item()):
            raise InputError(f"There are more folds than the {homes} accounts with a known {self.place}.")
        return labels

    def strata(self, labels: pl.DataFrame) -> pl.Series:
        return labels.select(HAS_HOME).to_series()

    def judge(
        self, method: Method[HomeData], predictions: pl.DataFrame, labels: pl.DataFrame
    ) -> pl.DataFrame:
        """The best guess, with its `error_m`."""
        best = pl.col("lat", "lon", "score", "probability", "error_m").sort_by("rank").first()
        counts = cast(HomeMethod, method).guess_counts()
        guesses = mark_homes(predictions, labels).group_by("user").agg(best, **counts)
        return labels.join(guesses, on="user", how="left").with_columns(
            pl.col("error_m").fill_null(float("inf"))
        )

    def summarise(
        self, data: HomeData, labels: pl.DataFrame, scored: Mapping[str, Scored[HomeData]]
    ) -> EvaluationTables:
        scores = {name: scoring.Scores(one.repeats, self.radius_m) for name, one in scored.items()}
        tables, settings = scoring.tables(scores), {"radius_m": self.radius_m}
        for one in scored.values():
            settings |= _options_used(one.choice)
            if parts := {name: scoring.Scores(part, self.radius_m) for name, part in one.ablations.items()}:
                tables |= cast(type[HomeMethod], one.choice.method).ablation_tables(parts)
        has_rule = not all(one.choice.method.learns for one in scored.values())
        description = self._describe(labels, has_rule=has_rule)
        return EvaluationTables(
            self.kind, description, tables, scoring.charts(scores, self.radius_m, self.place), settings
        )

    def _describe(self, labels: pl.DataFrame, *, has_rule: bool) -> str:
        homes = labels.select(HAS_HOME.sum()).item()
        rules = "A rule has no probability, so its confidence is the share that its place won. "
        never_home = (
            f"Calibration also counts {labels.height - homes:,} accounts that never post from there."
            if homes < labels.height
            else "No account is marked as never posting from there, so these are the figures for those that "
            "do. If many unlabelled accounts do not, the default's probabilities allow for it and look too "
            "low here."
        )
        return (
            f"{rules if has_rule else ''}Accuracy is the share of {homes:,} accounts with a known "
            f"{self.place} placed within {self.radius_m:g} m of it; no answer is a miss. {never_home}"
        )


@dataclass(frozen=True, kw_only=True)
class WorkTask(HomesTask):
    """Each account's work place, to 100 m, from its geotags."""

    kind = "work"
    compared = (DEFAULT,)
    place = "work place"

    known: Annotated[
        Source | None, Option("Tables of user, lat, lon. Empty coordinates: never posts from a work place.")
    ] = None


def _options_used(choice: Choice[HomeData]) -> dict[str, Any]:
    """A model keeps its own options, but for those that the caller changed."""
    usual, stored = asdict(choice.method.Options()), choice.model.settings if choice.model else {}
    options = asdict(choice.options).items()
    return {name: stored.get(name, value) if value == usual[name] else value for name, value in options}
