"""`hometown count`."""

from typing import Any

import polars as pl

from hometown.api import count as api
from hometown.cli.commands import command
from hometown.cli.printing import print_table
from hometown.report.names import with_cell_names
from hometown.report.wording import summary_table, total_sentence

_PRINTED_ROWS = 15


@command(api.count)
def count(*, output: api.CountOutput, **options: Any) -> None:
    """Count residents by zone, for a publishable table, map or report."""
    _print_summary(api.count(output=output, **options))


def _print_summary(table: pl.DataFrame) -> None:
    print_table(summary_table(with_cell_names(table.head(_PRINTED_ROWS), "zone")))
    if table.height > _PRINTED_ROWS:
        print(f"These are the first {_PRINTED_ROWS} of {table.height:,} rows.")
    for period in table["period"].unique().sort() if "period" in table.columns else [None]:
        if sentence := total_sentence(table.filter(period=period) if period else table, period):
            print(sentence)
