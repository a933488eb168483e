"""What a page needs in order to say whether two zones differ. `templates/comparison.js` does the sum."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from hometown.report.publication import is_zone
from hometown.report.tables import MOST_ROWS, as_cells, heading, with_interval


class Comparison(NamedTuple):
    """The zones that have a figure, of which the first two are compared until the reader picks others."""

    measure: str
    zones: Sequence[tuple[str, str, float, float, float]]
    """Each one's label, its figure as the table writes it, the figure, and the ends of its interval."""
    are_parts: bool
    """Whether the figures are parts of one whole, so that what one gains by chance the other may lose."""


def comparison_of(rows: pl.DataFrame, column: str) -> Comparison | None:
    """From a count's rows, the largest first. None if fewer than two zones have a figure."""
    figures = with_interval(rows, column)
    zones = rows.filter(is_zone()).drop_nulls(figures).head(MOST_ROWS)
    if zones.height < 2 or len(figures) < 3:
        return None
    texts = [cell.text for cell in as_cells(zones.select(column))[column]]
    # A zone's share of visitors is of its own accounts.
    are_parts = column == "share" and "account_days" not in rows.columns
    return Comparison(
        heading(column), list(zip(zones["label"], texts, *zones[figures], strict=True)), are_parts
    )
