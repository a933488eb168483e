"""Commands whose options, types and help come from the functions that they call."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from operator import or_
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from cyclopts import Group, Parameter

from hometown.api.keywords import as_parameter, check_outputs, keywords_of
from hometown.api.tasks import evaluator, trainer
from hometown.core.messages import flag_of, note
from hometown.core.options import Files, Keyword, Option, OutputPath, Written, mark_of
from hometown.core.tasks import Task

Command = Callable[..., None]

Json = Annotated[bool, Option("Print JSON instead of tables.")]
ModelOutput = Annotated[OutputPath, Option("The model file to write.")]

_SHORT_FLAGS = {"output": ["-o"]}


def command(function: Callable[..., Any], *, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Make `run(*, own_options, **options)` a command that takes a public function's parameters too.

    All values arrive as keywords. `run`'s own parameters are annotated with `Option`; one that the function
    also has replaces it, and may leave the help to it. The docstring of `run` describes the command.
    """

    def decorate(run: Command) -> Command:
        keywords = {name: one for name, one in keywords_of(function).items() if name not in without}
        first = next(iter(keywords))
        keywords |= _own_keywords(run, keywords)

        def checked(*arguments: Any, **given: Any) -> None:
            values = {name: keyword.default for name, keyword in keywords.items()}
            values |= dict(zip([first], arguments, strict=False)) | given
            if values.get("columns"):
                values["columns"] = dict(pair.split("=", 1) for pair in values["columns"])
            check_outputs(keywords.values(), values)
            run(**values)

        headings = dict.fromkeys(["", *(one.group for one in keywords.values())])
        groups = {name: Group(name or "Options", sort_key=place) for place, name in enumerate(headings)}
        source, *options = (as_parameter(_for_shell(one, keywords, groups)) for one in keywords.values())
        options.sort(key=lambda option: option.default is not option.empty)
        parameters = [source.replace(kind=source.POSITIONAL_ONLY), *options]
        checked.__doc__ = run.__doc__
        checked.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        vars(checked)["__signature__"] = inspect.Signature(parameters)
        return checked

    return decorate


def _own_keywords(run: Command, inherited: Mapping[str, Keyword]) -> dict[str, Keyword]:
    annotations, keywords = get_type_hints(run, include_extras=True), {}
    for name, parameter in inspect.signature(run).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            option = mark_of(annotations[name], Option)
            text = option.help if option else inherited[name].help
            keywords[name] = Keyword(name, annotations[name], text, parameter.default)
    return keywords


def _for_shell(keyword: Keyword, all_keywords: Mapping[str, Keyword], groups: Mapping[str, Group]) -> Keyword:
    """The keyword with the annotation that Cyclopts needs."""
    name, words = keyword.name, _type_of_words(keyword.annotation)
    text = re.sub(
        r"`(\w+)`", lambda found: flag_of(found[1]) if found[1] in all_keywords else found[0], keyword.help
    )
    if name == next(iter(all_keywords)):
        about = Parameter(help=text, name="INPUT" if name == "source" else name.upper())
    else:
        about = Parameter(
            help=text + (" Write FIELD=NAME; repeatable." if name == "columns" else ""),
            name=[flag_of(name), *_SHORT_FLAGS.get(name, ())],
            group=groups[keyword.group],
            validator=_check_pairs if name == "columns" else None,
            allow_leading_hyphen=words is str,  # a box may start with a negative longitude
        )
    several = Parameter(
        consume_multiple=mark_of(keyword.annotation, Files) is Files.SEVERAL,
        required=keyword.default is inspect.Parameter.empty,
    )
    return replace(keyword, annotation=Annotated[words | None, about, several])


def _type_of_words(annotation: Any) -> Any:
    """What the command line makes of an option's words."""
    if files := mark_of(annotation, Files):
        return list[str] if files is Files.SEVERAL else str
    if mark_of(annotation, Written):
        return Path
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type_of_words(parts[0])
    if origin in (Union, UnionType):
        types = [_type_of_words(part) for part in parts if part is not NoneType]
        return Path if Path in types else str if str in types else reduce(or_, types)
    if origin in (Mapping, Sequence):
        return list[str]
    return Path if origin is PathLike else str if annotation is date else annotation


def _check_pairs(_: object, pairs: Sequence[str] | None) -> None:
    if not all("=" in pair for pair in pairs or ()):
        raise ValueError("Write FIELD=NAME, as in user=author.")


def train_command(task: type[Task[Any]]) -> Command:
    """`hometown train KIND`."""
    train = trainer(task)

    def run(*, output: ModelOutput, **options: Any) -> None:
        train(**options).save(output)
        note(f"Wrote {output}.")

    run.__doc__ = f"Fit a model that finds {task.kind}, on your own labels."
    return command(train)(run)


def evaluate_command(task: type[Task[Any]]) -> Command:
    """`hometown evaluate KIND`."""
    evaluate = evaluator(task)

    def run(
        *,
        json: Json = False,
        report: Annotated[OutputPath | None, Option("Also write a self-contained HTML page.")] = None,
        **options: Any,
    ) -> None:
        from hometown.cli.printing import show_evaluation

        show_evaluation(evaluate(**options), as_json=json, report=report)

    run.__doc__ = f"Score the methods that find {task.kind}, on accounts that fitting never saw."
    return command(evaluate)(run)
