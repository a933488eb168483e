"""The one shape of a task, with the one `train` and the one cross-validation."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Generic

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hometown.core.errors import InputError, ModelError
from hometown.core.evaluation import EvaluationTables
from hometown.core.messages import track, warn
from hometown.core.methods import (
    BUNDLED,
    DEFAULT,
    Choice,
    Data,
    Method,
    checked_model,
    methods_in,
    with_options,
)
from hometown.core.metrics import split_folds
from hometown.core.models import Model, ModelSource
from hometown.core.options import Option, ReadOptions, Source, check_method, check_whole, reading_in

FEWEST_TO_PUBLISH = 100


@dataclass(frozen=True)
class Scored(Generic[Data]):
    """One method's predictions after `judge`: for each repeat, a row a scored account, in one order."""

    choice: Choice[Data]
    repeats: list[pl.DataFrame]
    ablations: Mapping[str, list[pl.DataFrame]] = field(default_factory=dict)
    """The same for its parts. A part that only some folds had lacks the other folds' rows."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[Data]):
    """A question that methods answer. Its fields are its own keywords in `train` and `evaluate`."""

    kind: ClassVar[str]
    package: ClassVar[str]
    """The package whose modules define its methods."""
    compared: ClassVar[tuple[str, ...]] = (DEFAULT,)
    """What `evaluate` scores, besides the rules, unless it is told."""
    source_help: ClassVar[str] = "Posts: files, folders, globs or tables."

    known: Annotated[Source | None, Option("The labelled accounts, in one table or several.")] = None
    seed: Annotated[int, Option("The seed of every random choice.")] = 0
    folds: Annotated[int, Option("Folds of accounts.", jobs=("evaluate",))] = 5
    repeats: Annotated[
        int | None, Option("How often to deal the folds; by default as suits the method.", jobs=("evaluate",))
    ] = None

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, least=0)
        check_whole("number of folds", self.folds, least=2)
        check_whole("number of repeats", 1 if self.repeats is None else self.repeats, least=1)

    # What a task supplies

    @abstractmethod
    def open(self, source: Source, reading: ReadOptions) -> AbstractContextManager[tuple[Data, pl.DataFrame]]:
        """Read the input: what all methods and folds share, and the labels (`user` and the true answer)."""

    def check_labels(self, data: Data, labels: pl.DataFrame, choices: Sequence[Choice[Data]]) -> None:
        """Refuse labels that are too few to fit these methods, or warn of what they lack."""

    def hides_labels(self, labels: pl.DataFrame) -> bool:
        """Whether the labels are so many that a model fitted to them gives no account away."""
        return labels.height >= FEWEST_TO_PUBLISH

    def to_score(self, data: Data, labels: pl.DataFrame, *, in_folds: bool) -> pl.DataFrame:
        """The rows of the labels that `evaluate` scores. Raises if they are too few."""
        return labels

    def strata(self, labels: pl.DataFrame) -> ArrayLike:
        """A value for each scored account. Folds get equal parts of each value."""
        return np.zeros(labels.height)

    def hide(self, data: Data, users: pl.Series) -> tuple[Data, Data]:
        """The data to fit on and to predict from, less whatever would give these accounts' answers away."""
        return data, data

    def predict(
        self, methods: Sequence[Method[Data]], data: Data, users: pl.Series
    ) -> Sequence[pl.DataFrame]:
        """Each method's predictions. A task may replace this to let them share one pass."""
        return [method.predict(data, users) for method in methods]

    @abstractmethod
    def judge(self, method: Method[Data], predictions: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
        """A row for each row of the labels: `user`, and what `summarise` needs to know of its answer."""

    @abstractmethod
    def summarise(
        self, data: Data, labels: pl.DataFrame, scored: Mapping[str, Scored[Data]]
    ) -> EvaluationTables:
        """Tables, charts, and a description of who was scored and what counts as right."""

    # What every task shares

    @classmethod
    def methods(cls) -> dict[str, type[Method[Data]]]:
        """The task's methods by name."""
        return methods_in(cls.package)

    @classmethod
    def choose(
        cls, method: str | None, model: ModelSource | None, keywords: Mapping[str, Any]
    ) -> Choice[Data]:
        """The method to run, checked before any work. A model alone implies its method."""
        methods = cls.methods()
        if method is not None:
            check_method(method, list(methods))
        saved = None if model is None else checked_model(model, cls.kind, methods)
        if saved and method not in (None, saved.method):
            raise ModelError(
                f"The model is for `--method {saved.method}`, not {method}. Leave out --method or --model."
            )
        name = saved.method if saved else method or DEFAULT
        return with_options(methods, [name], saved, keywords)[name]

    def fit(self, choice: Choice[Data], data: Data, labels: pl.DataFrame) -> Method[Data]:
        """The method, fitted to all the labels."""
        self.check_labels(data, labels, [choice])
        return choice.fit(data, labels, seed=self.seed)

    def train(self, source: Source, method: str | None, keywords: Mapping[str, Any]) -> Model:
        """Fit one method. `keywords` are its options and the reading options."""
        choice = self.choose(method, None, keywords)
        if not choice.method.learns:
            raise InputError(f"The rule {method} has nothing to fit. It runs without a model.")
        with self.open(source, reading_in(keywords)) as (data, labels):
            model = self.fit(choice, data, labels).to_model()
        if model.private or self.hides_labels(labels):
            return model
        warn("A model fitted to so few labels could give their accounts away, so its file is private.")
        return replace(model, private=True)

    def evaluate(
        self, source: Source, names: Sequence[str], model: ModelSource | None, keywords: Mapping[str, Any]
    ) -> EvaluationTables:
        """Score methods on accounts that fitting never saw. A model is scored as it is."""
        choices = self._choose_several(names, model, keywords)
        to_fit = {name: one for name, one in choices.items() if one.method.learns and one.model is None}
        repeats = {name: self.repeats or one.method.repeats for name, one in to_fit.items()}
        with self.open(source, reading_in(keywords)) as (data, labels):
            if to_fit:
                self.check_labels(data, labels, list(to_fit.values()))
            held_out = self.to_score(data, labels, in_folds=bool(to_fit))
            as_given = {name: one for name, one in choices.items() if name not in to_fit}
            scored = self._score_as_given(as_given, data, held_out)
            scored |= self._cross_validate(to_fit, repeats, data, labels, held_out)
            summary = self.summarise(data, held_out, {name: scored[name] for name in choices})
        sentences = [*_how_scored(choices, repeats, self.folds), summary.description]
        settings = {"seed": self.seed} | ({"folds": self.folds, "repeats": repeats} if to_fit else {})
        return replace(summary, description=" ".join(sentences), settings={**settings, **summary.settings})

    def _choose_several(
        self, names: Sequence[str], model: ModelSource | None, keywords: Mapping[str, Any]
    ) -> dict[str, Choice[Data]]:
        methods = self.methods()
        bundled = methods[DEFAULT].bundled
        for name in names:
            check_method(name, [*methods, BUNDLED] if bundled else list(methods))
        saved = None if model is None else checked_model(model, self.kind, methods)
        usual = [*self.compared, *(name for name, method in methods.items() if not method.learns)]
        names = list(dict.fromkeys([saved.method, *names] if saved else names or usual))
        choices = with_options(methods | {BUNDLED: methods[DEFAULT]}, names, saved, keywords)
        if bundled and BUNDLED in choices:
            choices[BUNDLED] = replace(choices[BUNDLED], model=checked_model(bundled, self.kind, methods))
        return choices

    def _score_as_given(
        self, choices: Mapping[str, Choice[Data]], data: Data, labels: pl.DataFrame
    ) -> dict[str, Scored[Data]]:
        if not choices:
            return {}
        to_fit_on, to_predict_from = self.hide(data, labels["user"])
        tables = self._predict_and_judge(
            [one.load(to_fit_on) for one in choices.values()], to_predict_from, labels
        )
        return {
            name: Scored(choices[name], [_in_order([table], labels)])
            for name, table in zip(choices, tables, strict=True)
        }

    def _cross_validate(
        self,
        choices: Mapping[str, Choice[Data]],
        repeats: Mapping[str, int],
        data: Data,
        labels: pl.DataFrame,
        to_score: pl.DataFrame,
    ) -> dict[str, Scored[Data]]:
        folds = [
            (repeat, to_score[rows])
            for repeat in range(max(repeats.values(), default=0))
            for _, rows in split_folds(self.strata(to_score), folds=self.folds, seed=self.seed + repeat)
        ]
        # By a method's name and its ablation's, if any; then by repeat.
        by_key: dict[tuple[str, str], dict[int, list[pl.DataFrame]]] = defaultdict(lambda: defaultdict(list))
        for repeat, held_out in track(folds, total=len(folds), label="Folds"):
            to_fit_on, to_predict_from = self.hide(data, held_out["user"])
            others, seed = (
                labels.join(held_out, on="user", how="anti", maintain_order="left"),
                self.seed + repeat,
            )
            fitted: dict[tuple[str, str], Method[Data]] = {}
            for name in (name for name in choices if repeat < repeats[name]):
                fitted[name, ""] = whole = choices[name].fit(to_fit_on, others, seed=seed)
                parts = whole.ablations(to_fit_on, others, seed=seed)
                fitted |= {(name, part): method for part, method in parts.items()}
            tables = self._predict_and_judge(list(fitted.values()), to_predict_from, held_out)
            for key, table in zip(fitted, tables, strict=True):
                by_key[key][repeat].append(table)
        results: dict[str, dict[str, list[pl.DataFrame]]] = defaultdict(dict)
        for (name, part), by_repeat in by_key.items():
            results[name][part] = [_in_order(tables, to_score) for tables in by_repeat.values()]
        return {name: Scored(choices[name], parts.pop(""), parts) for name, parts in results.items()}

    def _predict_and_judge(
        self, methods: Sequence[Method[Data]], data: Data, labels: pl.DataFrame
    ) -> list[pl.DataFrame]:
        predictions = self.predict(methods, data, labels["user"])
        return [self.judge(*pair, labels) for pair in zip(methods, predictions, strict=True)]


def _in_order(tables: Sequence[pl.DataFrame], labels: pl.DataFrame) -> pl.DataFrame:
    return labels.select("user").join(pl.concat(tables), on="user", maintain_order="left")


def _how_scored(choices: Mapping[str, Choice[Any]], repeats: Mapping[str, int], folds: int) -> list[str]:
    sentences = []
    for times in dict.fromkeys(repeats.values()):
        names = ", ".join(name for name in repeats if repeats[name] == times)
        repeated = f", repeated {times} times" * (times > 1)
        sentences.append(f"Scored by {folds}-fold cross-validation over accounts{repeated}: {names}.")
    if as_given := ", ".join(name for name, choice in choices.items() if choice.model):
        sentences.append(f"Scored as given, which is fair only if it never saw these accounts: {as_given}.")
    return sentences
