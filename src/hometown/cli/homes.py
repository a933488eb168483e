"""`hometown homes`, `hometown train homes` and `hometown evaluate homes`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

import hometown
from hometown.cli.options import (
    DEFAULT_READING,
    Folds,
    Json,
    MinProbability,
    ModelFile,
    Output,
    Posts,
    Reading,
    Repeats,
    Report,
    Seed,
)
from hometown.core.files import check_output
from hometown.core.notes import note

Trained = Literal["default", "cascade", "svm"]
Method = Literal[Trained, "most-visited", "most-days", "night", "last-of-day"]

Known = Annotated[
    list[str],
    Parameter(
        help="Tables of user, lat, lon. Empty coordinates, or only a user column: never posts from home.",
        consume_multiple=True,
        required=True,
    ),
]
Threshold = Annotated[
    float | None,
    Parameter(
        help="The cascade answers 'unknown' under this score.", validator=validators.Number(gte=0, lte=1)
    ),
]


@Parameter(name="*", group=Group("The cascade", sort_key=8))
@dataclass(frozen=True, kw_only=True)
class Cascade:
    """What can be set of the cascade."""

    dropout: Annotated[
        float | None,
        Parameter(
            help="For both networks; by default 0.3 and 0.2.", validator=validators.Number(gte=0, lt=1)
        ),
    ] = None
    epochs: Annotated[int | None, Parameter(help="50 by default.", validator=validators.Number(gte=1))] = None
    threshold: Threshold = None


_AS_PUBLISHED = Cascade()


def homes(
    posts: Posts,
    /,
    *,
    output: Output,
    method: Annotated[
        Method | None, Parameter(help="The default, or a published method. cascade and svm need --model.")
    ] = None,
    model: ModelFile = None,
    min_probability: MinProbability = 0.5,
    threshold: Threshold = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Find each account's home, to 100 m, from geotags."""
    from hometown.core.output import POINT_SUFFIXES, write_table

    check_output(output, inputs=[*posts, model, reading.bot_apps], suffixes=POINT_SUFFIXES)
    table = hometown.find_homes(
        posts,
        method=method,
        model=model,
        min_probability=min_probability,
        threshold=threshold,
        **reading.options(),
    )
    write_table(table, output, private=True)
    note(f"Wrote {output}.")


def train(
    posts: Posts,
    /,
    *,
    known: Known,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The model file to write.")],
    method: Annotated[Trained, Parameter(help="The method to fit. The rules need no fitting.")] = "default",
    seed: Seed = 0,
    cascade: Cascade = _AS_PUBLISHED,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Fit a model for `hometown homes` on accounts whose home is known."""
    check_output(output, inputs=[*posts, *known, reading.bot_apps])
    options = {"method": method, "seed": seed, **asdict(cascade), **reading.options()}
    hometown.train("homes", posts, known=known, **options).save(output)
    note(f"Wrote {output}.")


def evaluate(
    posts: Posts,
    /,
    *,
    known: Known,
    method: Annotated[
        tuple[Literal[Method, "bundled"], ...],
        Parameter(
            help="A method to score. Repeatable. By default: default, svm and the rules.", show_default=False
        ),
    ] = (),
    model: Annotated[Path | None, Parameter(help="Score this model as it is, without fitting.")] = None,
    radius_m: Annotated[
        float,
        Parameter(help="An answer this near the home counts as right.", validator=validators.Number(gt=0)),
    ] = 100,
    folds: Folds = 5,
    repeats: Repeats = 2,
    seed: Seed = 0,
    as_json: Json = False,
    report: Report = None,
    cascade: Cascade = _AS_PUBLISHED,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Score the methods of `hometown homes` on accounts that fitting never saw."""
    from hometown.cli.printing import show_evaluation

    if report:
        check_output(report, inputs=[*posts, *known, model, reading.bot_apps])
    design = {"method": method, "model": model, "radius_m": radius_m, "folds": folds, "repeats": repeats}
    options = {**design, "seed": seed, **asdict(cascade), **reading.options()}
    show_evaluation(hometown.evaluate("homes", posts, known=known, **options), as_json=as_json, report=report)
