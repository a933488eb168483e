"""`plot`: a published table on Matplotlib's axes."""

from datetime import date
from typing import Any

from hometown.api.count import choose_zones, parse_day
from hometown.api.keywords import public
from hometown.core.errors import InputError
from hometown.core.frames import to_polars
from hometown.core.options import OneSource
from hometown.counts import pairs
from hometown.counts.statistics import displacement, residents
from hometown.report.canvas import styled
from hometown.report.charts import chart_named
from hometown.report.drawing import Drawing


@public()
def plot(
    table: Any,
    zones: OneSource | None = None,
    ax: Any = None,
    *,
    zone_id: str | None = None,
    column: str | None = None,
    event: str | date | None = None,
) -> Any:
    """Draw a count or visitors as a map, flows as a matrix, or displacement as a curve with its band.

    The drawing takes the fonts and sizes of your Matplotlib style, and changes none of its settings.

    Args:
        table: What `count`, `visitors`, `flows` or `displacement` returned, or some of its rows. Of
            displacement, the whole cohort is drawn, or else the largest zone among the rows.
        zones: The zones that the table was made with. A map needs them; the others take names from them.
        ax: Matplotlib axes to draw on. By default, a new pyplot figure.
        zone_id: The property that names the zones, as the table was made with.
        column: What to map: share, rate, mean, displaced, representation or accounts. By default the
            table's own measure.
        event: The day to mark on a curve of displacement.

    Returns:
        The axes. For a count of several periods, an array with each period's.

    Example:
        >>> table = hometown.count("posts.parquet", zones="zones.geojson")
        >>> ax = hometown.plot(table, "zones.geojson")
        >>> ax.figure.savefig("residents.pdf")
    """
    rows = to_polars(table.drop(columns="geometry") if hasattr(table, "geometry") else table)
    # A bare table says nothing of itself, so it must have all the columns that one statistic declares.
    makers = [maker for maker in (pairs, displacement, residents) if {*maker.COLUMNS} <= {*rows.columns}]
    if not makers:
        raise InputError("Only a table from count, flows or displacement can be drawn, with all its columns.")
    chart = "leavers" if "left_on" in rows.columns else makers[0].CHART
    drawing = Drawing.of_table(rows, None if zones is None else choose_zones(zones, zone_id))
    with styled(drawing.labels, own_figure=False):
        return chart_named(chart).plot(drawing, ax, column=column, event=parse_day(event, "--event"))
