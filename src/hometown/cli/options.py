"""Options that several commands share, each declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

from hometown.core.options import ReadOptions

_READING = Group("Reading the input", sort_key=9)


def _is_pair(_: object, pairs: tuple[str, ...]) -> None:
    if not all("=" in pair for pair in pairs):
        raise ValueError("Write FIELD=NAME, as in user=author.")


Posts = Annotated[
    list[str], Parameter(help="Files, folders or globs of posts.", consume_multiple=True, required=True)
]
Output = Annotated[
    Path, Parameter(name=["--output", "-o"], help="The file to write; its suffix sets the format.")
]
ModelFile = Annotated[Path | None, Parameter(help="A model made by `hometown train`.")]
MinProbability = Annotated[
    float,
    Parameter(help="Answer 'unknown' under this probability.", validator=validators.Number(gte=0, lte=1)),
]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON instead of tables.")]
Report = Annotated[Path | None, Parameter(help="Also write a self-contained HTML page.")]
Seed = Annotated[int, Parameter(help="The seed of every random choice.", validator=validators.Number(gte=0))]
Folds = Annotated[int, Parameter(help="Folds of accounts.", validator=validators.Number(gte=2))]
Repeats = Annotated[
    int, Parameter(help="How often to deal the folds anew.", validator=validators.Number(gte=1))
]


@Parameter(name="*", group=_READING)
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the input."""

    times: Annotated[
        str | None,
        Parameter(help="What times without a zone mean: utc, local, or a zone such as Asia/Tokyo."),
    ] = None
    column: Annotated[
        tuple[str, ...],
        Parameter(
            help="FIELD=NAME: the table's name for a field. Repeatable.",
            validator=_is_pair,
            show_default=False,
        ),
    ] = ()
    date_order: Annotated[Literal["dmy", "mdy"] | None, Parameter(help="How to read 01/02/2024.")] = None
    encoding: Annotated[str | None, Parameter(help="The encoding of text tables; UTF-8 by default.")] = None
    start: Annotated[str | None, Parameter(name="--from", help="Keep posts from this date on.")] = None
    end: Annotated[str | None, Parameter(name="--to", help="Keep posts through this date.")] = None
    bot_apps: Annotated[
        Path | None, Parameter(help="App names, one a line, to replace the list of bots.")
    ] = None
    scheduler: Annotated[str | None, Parameter(help="Run on the Dask cluster at this address.")] = None

    def options(self) -> ReadOptions:
        """The same choices as the Python API's keywords."""
        return ReadOptions(
            times=self.times,
            columns=dict(pair.split("=", 1) for pair in self.column),
            date_order=self.date_order,
            encoding=self.encoding,
            start=self.start,
            end=self.end,
            bot_apps=self.bot_apps,
            scheduler=self.scheduler,
        )


DEFAULT_READING = Reading()
