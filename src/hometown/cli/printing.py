"""Tables and evaluations on stdout."""

from pathlib import Path

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hometown.core.evaluation import Evaluation, cell_text, heading
from hometown.core.notes import note


def print_table(table: pl.DataFrame, *, title: str = "") -> None:
    """Print a small table. No cell is cut short or read as markup."""
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name, values in zip(table.columns, table, strict=True):
        numeric = values.dtype.is_numeric()
        longest_word = max(map(len, [*heading(name).split(), *map(cell_text, values)]), default=1)
        drawn.add_column(Text(heading(name)), justify="right" if numeric else "left", width=longest_word)
    for row in table.iter_rows():
        drawn.add_row(*(Text(cell_text(value)) for value in row))
    console = Console(width=1_000)
    if title:
        console.print(Text(title, style="bold"), end="")
    console.print(drawn)


def show_evaluation(evaluation: Evaluation, *, as_json: bool, report: Path | None) -> None:
    """Print an evaluation, and write its page if one was asked for."""
    if report:
        evaluation.write_report(report)
        note(f"Wrote {report}.")
    if as_json:
        print(evaluation.to_json())
        return
    Console().print(Text(evaluation.description + "\n"))
    for name, table in evaluation.tables.items():
        print_table(table, title=heading(name).capitalize())
