"""`hometown read`."""

from json import dumps
from typing import Any

import polars as pl

from hometown.api.read import describe_posts
from hometown.cli.commands import Json, command
from hometown.cli.printing import print_table
from hometown.core.messages import note


@command(describe_posts)
def read(*, json: Json = False, **options: Any) -> None:
    """Say what a corpus holds and which estimators it can feed, and convert it to Parquet."""
    summary = describe_posts(**options)
    if options["output"]:
        note(f"Wrote {options['output']}.")
    if json:
        print(dumps(summary, indent=2))
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    if summary["earliest"]:
        print(f"From {summary['earliest']} to {summary['latest']}\n")
    counts = {name.replace("_", " "): count for name, count in summary.items() if isinstance(count, int)}
    print_table(
        pl.DataFrame({"what": list(counts), "count": list(counts.values())}), title="The corpus holds"
    )
    for name in ("posts_by_app", "exact_points_by_month", "estimators"):
        if summary[name]:
            # An app's name is its owner's text, and must not steer the terminal.
            table = pl.DataFrame(summary[name]).with_columns(
                pl.col(pl.String).str.replace_all(r"\p{Cc}", " ")
            )
            print_table(table, title=name.replace("_", " ").capitalize())
