"""How options are declared and checked. `help()` and the command line come from these declarations."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, is_dataclass
from datetime import date
from enum import Enum
from inspect import Parameter
from numbers import Integral
from os import PathLike
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeAlias,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    get_type_hints,
)

from hometown.core.errors import InputError, OptionError

Mark = TypeVar("Mark")
Job: TypeAlias = Literal["find", "train", "evaluate"]


class Files(Enum):
    """Marks the type of an option that names files to read."""

    ONE = 1
    SEVERAL = 2


@dataclass(frozen=True)
class Written:
    """Marks the type of an option that names a file to write, which is checked before any work."""

    suffixes: tuple[str, ...] = ()


FilePath: TypeAlias = str | PathLike[str]
InputPath: TypeAlias = Annotated[FilePath, Files.ONE]
OutputPath: TypeAlias = Annotated[FilePath, Written()]

Source: TypeAlias = Annotated[Any, Files.SEVERAL]
"""A path, folder or glob; a pandas, Polars, Arrow or GeoPandas table; or a list of these."""
OneSource: TypeAlias = Annotated[Any, Files.ONE]
"""The same, for an option to which the command line gives a single word."""


@dataclass(frozen=True)
class Option:
    """Describes a field of a task's or a method's options: `epochs: Annotated[int, Option("...")] = 50`."""

    help: str
    jobs: tuple[Job, ...] = ("find", "train", "evaluate")
    """The jobs that take it."""
    after_fit: bool = False
    """It still applies to a model that is already trained."""


@dataclass(frozen=True)
class Keyword:
    """One parameter of a public function."""

    name: str
    annotation: Any
    help: str
    default: Any = Parameter.empty
    group: str = ""
    """The heading under which `--help` lists it."""


class ReadOptions(TypedDict, total=False):
    """How to read the input. A missing key and None both mean the default."""

    times: Annotated[
        str | None, Option("What times without a zone mean: utc, local, or a zone such as Asia/Tokyo.")
    ]
    columns: Annotated[
        Mapping[str, str] | None, Option("The table's own names for fields, such as author for user.")
    ]
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, Option("How to read 01/02/2024.")]
    encoding: Annotated[str | None, Option("The encoding of text tables; UTF-8 by default.")]
    start: Annotated[str | date | None, Option("Keep posts from this day or instant on.")]
    end: Annotated[str | date | None, Option("Keep posts through this day, or before this instant.")]
    bot_apps: Annotated[InputPath | None, Option("A file of app names, one a line, to replace the bots'.")]
    keep_feeds: Annotated[bool | None, Option("Do not take accounts for bots by how they post.")]
    scheduler: Annotated[str | None, Option("Run on the Dask cluster at this address.")]


def reading_in(options: Mapping[str, Any]) -> ReadOptions:
    """The reading options among a function's keywords."""
    return cast(ReadOptions, {name: options[name] for name in ReadOptions.__annotations__ if name in options})


def mark_of(annotation: Any, kind: type[Mark]) -> Mark | None:
    """The marker of this kind anywhere in an annotation."""
    if isinstance(annotation, kind):
        return annotation
    return next(filter(None, (mark_of(part, kind) for part in get_args(annotation))), None)


def declared_options(options: type, job: Job | None = None) -> list[Keyword]:
    """The `Option`s of a dataclass or typed dictionary: all, or those that one job takes."""
    defaults = {field.name: field.default for field in fields(options)} if is_dataclass(options) else {}
    keywords = []
    for name, annotation in get_type_hints(options, include_extras=True).items():
        if (option := mark_of(annotation, Option)) and job in (None, *option.jobs):
            default = defaults.get(name)
            keywords.append(
                Keyword(name, annotation, option.help, Parameter.empty if default is MISSING else default)
            )
    return keywords


class Box(NamedTuple):
    """Degrees. `west` exceeds `east` when the box spans 180°."""

    west: float
    south: float
    east: float
    north: float


def checked_box(option: str, box: str | Sequence[float]) -> Box:
    """A box from `W,S,E,N` or from four numbers."""
    try:
        west, south, east, north = map(float, box.split(",") if isinstance(box, str) else box)
    except (TypeError, ValueError):
        raise InputError(f"{option}: a box is four numbers, W,S,E,N.") from None
    if not (abs(west) <= 180 and abs(east) <= 180 and west != east and -90 <= south < north <= 90):
        raise InputError(f"{option}: a box is W,S,E,N in degrees, longitude first and south below north.")
    return Box(west, south, east, north)


def check_share(what: str, value: float) -> None:
    """Refuse a value outside 0 to 1."""
    if not 0 <= value <= 1:
        raise OptionError(f"The {what} must be between 0 and 1.")


def check_whole(what: str, value: int, *, least: int) -> None:
    """Refuse a value that is fractional or too small."""
    if not isinstance(value, Integral) or value < least:
        raise OptionError(f"The {what} must be a whole number, {least} or more.")


def check_method(method: str, among: Sequence[str]) -> None:
    """Refuse a method that is not on offer."""
    if method not in among:
        raise OptionError(f"There is no method {method!r} here. Choose from {', '.join(among)}.")
