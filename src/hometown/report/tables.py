"""Tables as people read them. A column has one format in the terminal, a figure, a tooltip and a page."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

INTERVAL = "95% interval"
MOST_ROWS = 5_000

_HEADINGS = {"label": "zone", "auc": "AUC", "representation": "ratio", "weighted_total": "people"}
_PLAIN_NUMBERS = re.compile(r"auc|kappa|threshold|weight|.*_per_account|(.*_)?k?m")
_COUNTS = re.compile(r"(.*_)?(accounts|visitors|days)|population|weighted_total")


class Cell(NamedTuple):
    """A value's text, and what it sorts by."""

    text: str
    order: float | None = None


class Bar(NamedTuple):
    """Where things lie along the bars' column, from 0 to 1."""

    zero: float
    value: float
    low: float
    high: float


class Row(NamedTuple):
    """One row of a page's table."""

    cells: Sequence[Cell]
    mark: str | None = None
    """What it marks in the drawings."""
    bar: Bar | None = None
    remark: str = ""
    """Stands in place of the cells that the row lacks."""
    within: str = ""
    """The wider places that hold its zone, by which a search finds it too."""


class Table(NamedTuple):
    """A table of text, led by columns that name the rows."""

    columns: Sequence[str]
    """The source's names. That of an interval ends in `_low`."""
    rows: Sequence[Row]
    words: int = 1
    """How many columns lead."""
    unlisted: int = 0

    @property
    def headings(self) -> list[str]:
        return [heading(column) for column in self.columns]

    def found_by(self, wider: Mapping[str, str]) -> "Table":
        """The table in which each row that marks a zone is `within` these names for it."""
        return self._replace(rows=[row._replace(within=wider.get(row.mark or "", "")) for row in self.rows])


def heading(column: str) -> str:
    """A snake_case name as words, with its unit."""
    if column.endswith("_low"):
        return INTERVAL
    words = re.sub(r"(?<= )k?m$", r"(\g<0>)", _HEADINGS.get(column, column).replace("_", " "))
    return re.sub(r"(confident|keeping) \d+$", r"\g<0>%", words)


def format_of(values: pl.Series) -> Callable[[Any], str]:
    """How to write a column's values. Shares are percentages, and gaps between shares are points."""
    name = values.name
    if values.dtype == pl.Boolean:
        return lambda is_so: "yes" if is_so else "no"
    if not values.dtype.is_numeric():
        return str
    if _COUNTS.fullmatch(name) or values.dtype.is_integer():
        return whole
    if name == "representation":
        return times
    if name in ("difference", "calibration_error"):
        return lambda gap: f"{100 * gap:{'+' if name == 'difference' else ''}.1f} points"
    if name == "mean":
        return number
    if _PLAIN_NUMBERS.fullmatch(name) or (values.abs() > 1.000001).any():
        return lambda value: f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:#.3g}".removesuffix(".")
    return percent


def as_cells(frame: pl.DataFrame) -> dict[str, list[Cell]]:
    """Each column as text. `x_low` and `x_high` become one column, under the first name."""
    frame, cells = frame.fill_nan(None), {}
    for values in frame:
        stem, _, end = values.name.rpartition("_")
        if end == "low" and {stem, f"{stem}_high"} <= set(frame.columns):
            write = format_of(frame[stem])
            bounds = zip(values, frame[f"{stem}_high"], strict=True)
            cells[values.name] = [_interval(write, low, high) for low, high in bounds]
        elif end != "high" or f"{stem}_low" not in cells:
            write, is_number = format_of(values), values.dtype.is_numeric()
            cells[values.name] = [
                Cell(MISSING) if value is None else Cell(write(value), value if is_number else None)
                for value in values
            ]
    return cells


def _interval(write: Callable[[float], str], low: float | None, high: float | None) -> Cell:
    if low is None or high is None:
        return Cell(MISSING)
    start = re.sub(r"%|×| points", "", write(low))
    return Cell(f"{start}{'–' if low >= 0 and start[0] != '+' else ' to '}{write(high)}", low)


def as_table(frame: pl.DataFrame, *, marks: pl.Series | None = None, bars: str | None = None) -> Table:
    """A frame's first rows. `bars` names the column to draw beside its figure."""
    listed = frame.head(MOST_ROWS)
    cells = as_cells(listed)
    words = next((place for place, values in enumerate(frame) if values.dtype.is_numeric()), frame.width)
    extents = _bars(listed, bars) if bars else [None] * listed.height
    rows = [
        Row(row, None if marks is None else marks[place], extents[place])
        for place, row in enumerate(zip(*cells.values(), strict=True))
    ]
    return Table(list(cells), rows, max(words, 1), frame.height - listed.height)


def _bars(frame: pl.DataFrame, column: str) -> list[Bar | None]:
    """Rows that are not zones get none, lest a large pool flatten all others."""
    extents = frame.select(pl.when(~pl.first().str.starts_with("(")).then(pl.col(f"^{column}(_low|_high)?$")))
    least = min(extents.min().min_horizontal().item() or 0, 0)
    span = max(extents.max().max_horizontal().item() or 0, 0) - least
    if not span:
        return [None] * frame.height
    return [None if None in row else Bar(-least / span, *row) for row in ((extents - least) / span).rows()]


def tooltips(frame: pl.DataFrame) -> list[str]:
    """For each row, its first column, then a line for each other."""
    (_, names), *others = as_cells(frame).items()
    lines = [[f"{heading(column).capitalize()}: {cell.text}" for cell in cells] for column, cells in others]
    return ["\n".join([name.text, *rest]) for name, *rest in zip(names, *lines, strict=True)]


def with_interval(frame: pl.DataFrame, column: str) -> list[str]:
    """A column, and its bounds if the frame has them."""
    return [name for name in (column, f"{column}_low", f"{column}_high") if name in frame.columns]


MISSING = "–"


def percent(share: float | None) -> str:
    """One decimal, or two digits under 1%."""
    if share is None:
        return MISSING
    decimals = 1 if share >= 0.00995 or share < 5e-7 else -1 - math.floor(math.log10(share))
    return f"{share:z.{decimals}%}"


def whole(count: float | None) -> str:
    """A count to the nearest one."""
    return MISSING if count is None else f"{count:,.0f}"


def times(ratio: float | None) -> str:
    """A ratio, as in 1.25×."""
    return MISSING if ratio is None else f"{ratio:,.{2 if ratio < 10 else 0}f}×"


def interval(low: float | None, high: float | None) -> str:
    """A range of shares."""
    return MISSING if low is None else f"{percent(low).removesuffix('%')}–{percent(high)}"


def significant(value: float, digits: int) -> float:
    """A value rounded to some significant digits."""
    return float(f"{value:.{digits}g}")


def labelled(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a `label`: the zone's name, with its id where the name is missing or shared."""
    if "name" not in rows.columns:
        return rows.with_columns(label="zone")
    shared = pl.col("zone").n_unique().over("name") > 1
    name = pl.when(shared).then(pl.format("{} ({})", "name", "zone")).otherwise("name")
    return rows.with_columns(label=pl.coalesce(name, "zone"))


def number(value: float | None) -> str:
    """A mean, with the digits that it was published with, up to four."""
    return MISSING if value is None else f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:z.4g}"
