"""`train` and `evaluate`, for every kind of estimator."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack

from hometown.api.areas import AreasByZoneTask
from hometown.api.keywords import public
from hometown.api.tasks import evaluator, trainer
from hometown.core.errors import InputError
from hometown.core.models import Model, ModelSource
from hometown.core.options import FilePath, Job, Keyword, ReadOptions, Source, declared_options
from hometown.core.tasks import Task
from hometown.homes.task import HomesTask, WorkTask
from hometown.nationals.task import NationalsTask
from hometown.report.evaluation import Evaluation

TASKS: dict[str, type[Task[Any]]] = {
    task.kind: task for task in (HomesTask, WorkTask, AreasByZoneTask, NationalsTask)
}


class _FitKeywords(ReadOptions, total=False):
    """The tasks' and methods' options, for editors that do not run the code. A test keeps them whole."""

    known: Source | None
    seed: int
    dropout: float | None
    epochs: int | None
    threshold: float | None
    weather: Source | None
    stations: Source | None
    lexicon: Source | None
    authors: Source | None
    interactions: Literal["partners", "events"] | None
    talk_over: FilePath | None
    forests: int | None


class TrainKeywords(_FitKeywords, total=False):
    """Those of `train`."""

    export_lexicon: FilePath | None


class EvaluateKeywords(_FitKeywords, total=False):
    """Those of `evaluate`."""

    folds: int
    repeats: int | None
    radius_m: float
    radius_km: float
    own_geotags: bool
    zones: Source | None
    zone_id: str | None
    precision: float | None
    among: Source | None
    before: Source | None


def _task_options(job: Job) -> list[Keyword]:
    """Every task's own keywords. Where tasks differ on one, its help says what each makes of it."""
    annotations, helps = {}, dict[str, dict[str, list[str]]]()
    for kind, task in TASKS.items():
        for one in declared_options(task, job):
            text = one.help if one.default is None else f"{one.help} By default, {one.default}."
            annotations[one.name] = one.annotation
            helps.setdefault(one.name, {}).setdefault(text, []).append(kind)
    return [Keyword(name, annotations[name], _by_kind(helps[name]), None) for name in helps]


def _by_kind(helps: dict[str, list[str]]) -> str:
    return " ".join(
        text if len(kinds) == len(TASKS) else f"For {', '.join(kinds)}: {text}"
        for text, kinds in helps.items()
    )


@public(*TASKS.values(), job="train", more=_task_options("train"))
def train(kind: str, source: Source, *, method: str | None = None, **options: Unpack[TrainKeywords]) -> Model:
    """Fit a model on your own labels.

    Args:
        kind: What the model is to find, named as the command that finds it, such as "homes".
        source: Posts, or for nationals a table of counts: files, folders, globs or tables.
        method: The method to fit; by default, "default".

    Returns:
        A model to `save`, or to give as `model` to the function that finds this kind.

    Example:
        >>> model = hometown.train("homes", "posts.parquet", known="known.csv", method="svm")
        >>> model.save("town.model")
        >>> hometown.find_homes("posts.parquet", model="town.model").height
        3000
    """
    return trainer(_task(kind))(source, method=method, **options)


@public(*TASKS.values(), job="evaluate", more=_task_options("evaluate"))
def evaluate(
    kind: str,
    source: Source,
    *,
    method: str | Sequence[str] | None = None,
    model: ModelSource | None = None,
    **options: Unpack[EvaluateKeywords],
) -> Evaluation:
    """Score methods on accounts that fitting never saw.

    Each method that learns is fitted and calibrated anew without each fold of the labelled accounts.

    Args:
        kind: What the methods find, named as the command that finds it, such as "homes".
        source: Posts, or for nationals a table of counts: files, folders, globs or tables.
        method: The methods to score; by default, the usual ones of the kind. "bundled" is the default
            method with the model that ships.
        model: Score this model as it is, under its method's name. That is fair only on accounts that it
            never saw.

    Returns:
        Tables and curves that hold no account.

    Example:
        >>> methods = ["bundled", "night"]
        >>> scores = hometown.evaluate("homes", "posts.parquet", known="known.csv", method=methods)
        >>> scores.tables["methods"]["method"].to_list()
        ['bundled', 'night']
    """
    return evaluator(_task(kind))(source, method=method, model=model, **options)


def _task(kind: str) -> type[Task[Any]]:
    if not isinstance(kind, str) or kind not in TASKS:
        raise InputError(f"The first argument must be one of {', '.join(map(repr, TASKS))}.")
    return TASKS[kind]
