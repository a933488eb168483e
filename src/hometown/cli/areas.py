"""`hometown areas`, `hometown train areas` and `hometown evaluate areas`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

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
    Report,
    Seed,
)
from hometown.core.errors import InputError
from hometown.core.files import check_output
from hometown.core.notes import note

MethodName = Literal["default", "weather-match", "word-sum", "post-vote"]
Method = Annotated[
    MethodName | None, Parameter(help="The default combines all evidence; the others are published.")
]
Radius = Annotated[
    float, Parameter(help="An answer this near the home counts as right.", validator=validators.Number(gt=0))
]
ExportLexicon = Annotated[
    Path | None, Parameter(help="Write weather-match's words here, to edit for --lexicon.")
]


@Parameter(name="*", group=Group("What to learn from", sort_key=8))
@dataclass(frozen=True, kw_only=True)
class Teaching:
    """The files that go with the posts."""

    known: Annotated[Path | None, Parameter(help="Known homes: a table of user, lat, lon.")] = None
    weather: Annotated[
        tuple[str, ...],
        Parameter(help="Files, folders or globs of rain records.", consume_multiple=True, show_default=False),
    ] = ()
    stations: Annotated[
        Path | None,
        Parameter(help="The candidate areas: a table of station, lat, lon, and maybe name and region."),
    ] = None
    lexicon: Annotated[Path | None, Parameter(help="Weather words, one a line, for a published method.")] = (
        None
    )

    def options(self) -> dict[str, Any]:
        """The same choices as the Python API's keywords."""
        return {**vars(self), "weather": self.weather or None}

    def files(self) -> list[object]:
        return [self.known, *self.weather, self.stations, self.lexicon]


_NO_TEACHING = Teaching()


def areas(
    posts: Posts,
    /,
    *,
    output: Output,
    method: Method = None,
    model: ModelFile = None,
    min_probability: MinProbability = 0.5,
    radius_km: Radius = 161,
    export_lexicon: ExportLexicon = None,
    seed: Seed = 0,
    teaching: Teaching = _NO_TEACHING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Find each account's home area from its geotags, profile, words, mentions and the weather."""
    from hometown.core.output import POINT_SUFFIXES, write_table

    inputs = [*posts, *teaching.files(), model, reading.bot_apps]
    check_output(output, inputs=inputs, suffixes=POINT_SUFFIXES)
    _check_apart(output, export_lexicon)
    found = hometown.find_areas(
        posts,
        method=method,
        model=model,
        min_probability=min_probability,
        radius_km=radius_km,
        export_lexicon=export_lexicon,
        seed=seed,
        **teaching.options(),
        **reading.options(),
    )
    write_table(found, output, private=True)
    note(f"Wrote {output}.")


def train(
    posts: Posts,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The model file to write.")],
    method: Method = None,
    export_lexicon: ExportLexicon = None,
    seed: Seed = 0,
    teaching: Teaching = _NO_TEACHING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Fit a model for `hometown areas`. It knows its teachers, so keep it private."""
    check_output(output, inputs=[*posts, *teaching.files(), reading.bot_apps])
    _check_apart(output, export_lexicon)
    options = {"export_lexicon": export_lexicon, "seed": seed, **teaching.options(), **reading.options()}
    hometown.train("areas", posts, method=method or "default", **options).save(output)
    note(f"Wrote {output}.")


def evaluate(
    posts: Posts,
    /,
    *,
    method: Annotated[tuple[MethodName, ...], Parameter(help="A method to score. Repeatable.")] = (
        "default",
    ),
    radius_km: Radius = 161,
    own_geotags: Annotated[
        bool,
        Parameter(help="Let scored accounts use their own geotags: only if --known owes nothing to them."),
    ] = False,
    folds: Folds = 5,
    seed: Seed = 0,
    as_json: Json = False,
    report: Report = None,
    teaching: Teaching = _NO_TEACHING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Score the methods of `hometown areas` on accounts that fitting never saw."""
    from hometown.cli.printing import show_evaluation

    if report:
        check_output(report, inputs=[*posts, *teaching.files(), reading.bot_apps])
    options = {"radius_km": radius_km, "own_geotags": own_geotags, "folds": folds, "seed": seed}
    scores = hometown.evaluate(
        "areas", posts, method=method, **options, **teaching.options(), **reading.options()
    )
    show_evaluation(scores, as_json=as_json, report=report)


def _check_apart(output: Path, export_lexicon: Path | None) -> None:
    if export_lexicon and export_lexicon.resolve() == output.resolve():
        raise InputError(f"{output}: named for both --output and --export-lexicon. Name two files.")
