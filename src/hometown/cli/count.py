"""`hometown count`, `flows`, `visitors` and `displacement`."""

import logging
from typing import Any

import polars as pl

from hometown.api import count as api
from hometown.api import movement
from hometown.cli.commands import command
from hometown.cli.printing import print_table, summary_table
from hometown.core.messages import log, printable
from hometown.counts.assignment import ALL
from hometown.counts.run import LABELS
from hometown.report.names import with_cell_names

_PRINTED_ROWS = 15


@command(api.count)
def count(*, output: api.CountOutput, **options: Any) -> None:
    """Count residents by zone, for a publishable table, map or report."""
    findings = []

    def keep_for_later(record: logging.LogRecord) -> bool:
        if is_finding := hasattr(record, "is_finding"):
            findings.append(printable(vars(record)["for_shell"]))
        return not is_finding

    log.addFilter(keep_for_later)
    try:
        table = api.count(output=output, **options)
    finally:
        log.removeFilter(keep_for_later)
    print_table(summary_table(with_cell_names(table.head(_PRINTED_ROWS), "zone")))
    if table.height > _PRINTED_ROWS:
        print(f"These are the first {_PRINTED_ROWS} of {table.height:,} rows.")
    for sentence in findings:
        print(sentence)


@command(movement.flows)
def flows(*, output: movement.MovementOutput, **options: Any) -> None:
    """Count commuters, visitors or movers by origin and destination."""
    table: pl.DataFrame = movement.flows(output=output, **options)
    largest = table.sort("accounts", descending=True, maintain_order=True).head(_PRINTED_ROWS)
    ends = {end: pl.coalesce(pl.col(f"^{end}_name$"), end) for end in ("origin", "destination")}
    if largest.height:
        print_table(with_cell_names(largest.with_columns(**ends).drop("^.*_name$"), *ends))
    if largest.height < table.height:
        print(f"These are the largest {largest.height} of {table.height:,} rows.")


@command(movement.visitors)
def visitors(*, output: api.CountOutput, **options: Any) -> None:
    """Count the accounts seen in each zone, and the share who live elsewhere."""
    table = movement.visitors(output=output, **options)
    if table.height:
        print_table(with_cell_names(table.head(_PRINTED_ROWS), "zone"))
    if table.height > _PRINTED_ROWS:
        print(f"These are the first {_PRINTED_ROWS} of {table.height:,} rows.")


@command(movement.displacement)
def displacement(*, output: movement.MovementOutput, **options: Any) -> None:
    """Follow the share of residents who are away from home round an event."""
    table = movement.displacement(output=output, **options)
    after = table.filter(
        pl.col("period") >= str(api.parse_day(options["event"], "--event")), zone=LABELS[ALL]
    )
    if after.height:
        print_table(
            after.head(_PRINTED_ROWS).select("period", "accounts", "share", "usual_share", "^displaced.*$"),
            title="The whole cohort, from the event on",
        )
