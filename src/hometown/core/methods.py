"""The one shape of a method, and the one check of a method against its options and its model."""

import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import polars as pl

from hometown.core.errors import HometownError, InputError, ModelError
from hometown.core.messages import flag_of
from hometown.core.models import Model, ModelSource, load_model
from hometown.core.options import Option, ReadOptions, declared_options, mark_of

Data = TypeVar("Data")
"""What a task prepares from its input, for all its methods and folds. It holds no label to be scored."""

DEFAULT = "default"
BUNDLED = "bundled"
"""Only for `evaluate`: the default method with the model that ships."""


@dataclass(frozen=True)
class NoOptions:
    """The options of a method that has none."""


class Method(ABC, Generic[Data]):
    """One way to do a task. An instance is ready to predict. `--help` shows the docstring's first line.

    A method's module is imported to list its options, so it imports kernels and heavy libraries lazily.
    """

    name: ClassVar[str]
    Options: ClassVar[type[Any]] = NoOptions
    """A frozen dataclass whose fields are annotated with `Option`. `__post_init__` checks them."""
    learns: ClassVar[bool] = True
    """False for a rule, which needs only `predict` and is made with its options as the one argument."""
    bundled: ClassVar[Path | None] = None
    """The model that ships with it."""
    repeats: ClassVar[int] = 1
    """How often `evaluate` deals the folds unless it is told."""

    @classmethod
    def fit(cls, data: Data, labels: pl.DataFrame, options: Any, *, seed: int) -> Self:
        """Learn from these labelled accounts, and from no other label."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, data: Data, users: pl.Series | None = None) -> pl.DataFrame:
        """A long table for these accounts, or all: `user`, `rank`, `score`, `probability` and the answer.

        Rank 1 is an account's best answer. `score` orders accounts by confidence. `probability` is null if
        the method has none. An account with no answer may have no row.
        """

    def to_model(self) -> Model:
        """What `from_model` needs, as plain settings and arrays."""
        raise NotImplementedError

    @classmethod
    def from_model(cls, model: Model, data: Data, options: Any) -> Self:
        """The saved method, for new data. A missing or misshapen part may raise any lookup or value error."""
        raise NotImplementedError

    def ablations(self, data: Data, labels: pl.DataFrame, *, seed: int) -> Mapping[str, "Method[Data]"]:
        """Parts of the method by name, to be scored beside it. The arguments are those of its `fit`."""
        return {}


def methods_in(*packages: str, where: Callable[[Any], bool] = bool) -> dict[str, type[Method[Any]]]:
    """The methods that packages' modules define, by name: the default, those that learn, then rules.

    A subpackage defines its own in `method.py`. Modules whose name starts with `_` are not looked at.
    `where` chooses among the methods, for packages that serve several tasks.
    """
    found: dict[str, type[Method[Any]]] = {}
    for package in packages:
        for _, name, is_package in pkgutil.iter_modules(import_module(package).__path__):
            if not name.startswith("_"):
                members = vars(import_module(f"{package}.{name}" + ".method" * is_package)).values()
                found |= {one.name: one for one in members if _is_method(one) and where(one)}
    return dict(sorted(found.items(), key=lambda item: (item[0] != DEFAULT, not item[1].learns)))


def _is_method(member: object) -> bool:
    return inspect.isclass(member) and issubclass(member, Method) and "name" in vars(member)


@dataclass(frozen=True)
class Choice(Generic[Data]):
    """A method with its checked options, and its model if one was given."""

    method: type[Method[Data]]
    options: Any
    model: Model | None = None

    @property
    def needs_labels(self) -> bool:
        """Whether `fit` is the only way to make the method ready."""
        return self.method.learns and self.model is None and self.method.bundled is None

    def fit(self, data: Data, labels: pl.DataFrame, *, seed: int) -> Method[Data]:
        """The method, fitted to these labels."""
        return self.method.fit(data, labels, self.options, seed=seed)

    def load(self, data: Data) -> Method[Data]:
        """The method with no fitting: a rule, or the given model, or else the bundled one."""
        if not self.method.learns:
            return self.method(self.options)  # type: ignore[call-arg]
        model = self.model or load_model(self.method.bundled or "")
        try:
            return self.method.from_model(model, data, self.options)
        except HometownError:
            raise
        except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise ModelError(
                f"The {model.method} model is damaged. Make it again with `hometown train {model.kind}`."
            ) from error


def checked_model(source: ModelSource, kind: str, methods: Mapping[str, type[Method[Data]]]) -> Model:
    """A model of this kind, for a method that this release has."""
    model = load_model(source, kind=kind)
    if model.method not in methods or not methods[model.method].learns:
        raise ModelError(f"The model's method, {model.method!r}, is not in this release. Upgrade Hometown.")
    return model


def with_options(
    methods: Mapping[str, type[Method[Data]]],
    names: Sequence[str],
    model: Model | None,
    keywords: Mapping[str, Any],
) -> dict[str, Choice[Data]]:
    """The named methods, each with those keywords that are its options. None stands for "not given"."""
    given = {
        keyword: value
        for keyword, value in keywords.items()
        if value is not None and keyword not in ReadOptions.__annotations__
    }
    takes = {
        name: {keyword.name: mark_of(keyword.annotation, Option) for keyword in declared_options(one.Options)}
        for name, one in methods.items()
    }
    for keyword in given:
        takers = [name for name in methods if keyword in takes[name]]
        if not set(takers) & set(names):
            choices = " or ".join(f"`--method {name}`" for name in takers) or "another command"
            raise InputError(f"{flag_of(keyword)} applies only to {choices}.")
        if model and set(takers) & set(names) == {model.method}:
            option = takes[model.method][keyword]
            if option and not option.after_fit:
                raise InputError(
                    f"{flag_of(keyword)} cannot change a model that is already trained. "
                    f"Give it to `hometown train {model.kind}`."
                )
    return {
        name: Choice(
            methods[name],
            methods[name].Options(**{keyword: given[keyword] for keyword in takes[name].keys() & given}),
            model if model and model.method == name else None,
        )
        for name in names
    }
