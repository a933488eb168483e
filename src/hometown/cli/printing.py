"""Tables and evaluations on stdout."""

import sys
from collections.abc import Mapping

import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from hometown.core.messages import note
from hometown.core.options import FilePath
from hometown.report.evaluation import Evaluation
from hometown.report.tables import MISSING, as_cells, heading, interval, labelled, number, percent, times

_GAP = 3


def print_table(table: pl.DataFrame, *, title: str = "") -> None:
    """Print a small table. No cell is cut short or read as markup.

    One too wide for the terminal comes in blocks, each led by the first column.
    """
    cells = {name: [cell.text for cell in column] for name, column in as_cells(table).items()}
    widths = {name: _width(name, texts) for name, texts in cells.items()}
    console = Console(width=max(sum(widths.values()) + _GAP * (table.width + 1), cell_len(title)))
    if title:
        console.print(Text(title, style="bold"))
    for block in _blocks(widths, Console().width if sys.stdout.isatty() else console.width):
        drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in block:
            justify: JustifyMethod = "right" if table[name].dtype.is_numeric() else "left"
            drawn.add_column(Text(heading(name)), justify=justify, width=widths[name])
        for row in zip(*(cells[name] for name in block), strict=True):
            drawn.add_row(*map(Text, row))
        console.print(drawn, "")


def _width(name: str, texts: list[str]) -> int:
    """In terminal cells, of which a Japanese character takes two. A heading may wrap between words."""
    return max(map(cell_len, [*heading(name).split(), *texts]), default=1)


def _blocks(widths: Mapping[str, int], room: int) -> list[list[str]]:
    first, *others = widths
    blocks = [[first]]
    for name in others:
        if len(blocks[-1]) > 1 and sum(widths[shown] + _GAP for shown in blocks[-1]) + widths[name] > room:
            blocks.append([first])
        blocks[-1].append(name)
    return blocks


def summary_table(table: pl.DataFrame) -> pl.DataFrame:
    """The main columns of a count, as text. The interval is that of the column before it."""
    country = pl.col("zone").str.extract("^([A-Z]{2})-")  # of a region, by its ISO code
    suffix = pl.when(country.drop_nulls().n_unique() > 1, pl.col("label") != pl.col("zone")).then(country)
    label = pl.concat_str("label", suffix, separator=", ", ignore_nulls=True)
    rows = labelled(table).with_columns(label=label).to_dicts()
    columns = {
        "period": [row.get("period") for row in rows],
        "zone": [row["label"] for row in rows],
        "accounts": [round(row["accounts"]) for row in rows],
        "representation": [times(row.get("representation")) for row in rows],
        "share": [percent(row["share"]) for row in rows],
        "rate": [percent(row.get("rate")) for row in rows],
        "mean": [number(row.get("mean")) for row in rows],
    }
    shown = {name: texts for name, texts in columns.items() if name in table.columns}
    measure = [*shown][-1]
    bounds = table.select(f"{measure}_low", f"{measure}_high").iter_rows()
    intervals = [_span(*pair) if measure == "mean" else interval(*pair) for pair in bounds]
    return pl.DataFrame({**shown, "95% interval": intervals})


def _span(low: float | None, high: float | None) -> str:
    return MISSING if low is None else f"{number(low)} to {number(high)}"


def show_evaluation(evaluation: Evaluation, *, as_json: bool, report: FilePath | None) -> None:
    """Print an evaluation, and write its page if one was asked for."""
    if report:
        evaluation.write_report(report)
        note(f"Wrote {report}.")
    if as_json:
        print(evaluation.to_json())
        return
    if evaluation.verdict:
        Console().print(Text(evaluation.verdict + "\n", style="bold"))
    Console().print(Text(evaluation.description + "\n"))
    for name, table in evaluation.polars_tables.items():
        print_table(table, title=heading(name).capitalize())
