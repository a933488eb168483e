"""`plot`: a published table on Matplotlib's axes."""

from datetime import date
from typing import Any

import numpy as np

from hometown.api.count import choose_zones, parse_day
from hometown.api.keywords import public
from hometown.core.errors import InputError
from hometown.core.frames import to_polars
from hometown.core.messages import warn
from hometown.core.options import OneSource
from hometown.report import charts
from hometown.report.canvas import styled
from hometown.report.drawing import Drawing
from hometown.report.figure import draw_panels
from hometown.report.publication import main_measure

_MAPPED = ("share", "rate", "mean", "representation", "accounts")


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
    """Draw a count as a map, flows as a matrix, or displacement as a curve with its band.

    The drawing takes the fonts and sizes of your Matplotlib style, and changes none of its settings.

    Args:
        table: What `count`, `flows` or `displacement` returned, or some of its rows. Of displacement, the
            whole cohort is drawn, or else the largest zone among the rows.
        zones: The zones that the table was made with. A map needs them; the others take names from them.
        ax: Matplotlib axes to draw on. By default, a new pyplot figure.
        zone_id: The property that names the zones, as the table was made with.
        column: What to map: share, rate, mean, representation or accounts. By default the mean or the rate,
            if the table has one, and else the share.
        event: The day to mark on a curve of displacement.

    Returns:
        The axes. For a count of several periods, an array with each period's.

    Example:
        >>> table = hometown.count("posts.parquet", zones="zones.geojson")
        >>> ax = hometown.plot(table, "zones.geojson")
        >>> ax.figure.savefig("residents.pdf")
    """
    rows = to_polars(table.drop(columns="geometry") if hasattr(table, "geometry") else table)
    drawing = Drawing.of_table(rows, None if zones is None else choose_zones(zones, zone_id))
    with styled(drawing.labels, own_figure=False):
        if drawing.kind == "count":
            return _plot_count(drawing, ax, column or main_measure(drawing.rows))
        ax = ax or _new_figure(layout="constrained").add_subplot()
        if drawing.kind == "flows":
            charts.draw_matrix(ax, drawing.rows, drawing.withheld_because)
        else:
            day, rows = (
                parse_day(event, "--event"),
                drawing.rows.filter(zone=next(iter(drawing.by_size()), "")),
            )
            charts.draw_displacement(ax, rows, charts.every_period(drawing.rows, day), day)
            ax.legend(frameon=False, fontsize="small")
        return ax


def _plot_count(drawing: Drawing, ax: Any, column: str) -> Any:
    if column not in (offered := [name for name in _MAPPED if name in drawing.rows.columns]):
        raise InputError(f"There is no column {column!r} to map. Choose from {', '.join(offered)}.")
    if column == "representation" and drawing.census_bias:
        warn(drawing.census_bias)
    choropleth = drawing.choropleth(column)
    periods = drawing.rows["period"].unique().sort().to_list() if "period" in drawing.rows.columns else []
    if len(periods) <= 1:
        ax = ax or _new_figure(figsize=(7, 6)).add_axes((0.09, 0.16, 0.87, 0.78))
        choropleth.draw(ax, drawing.rows)
        return ax
    if ax is not None:
        raise InputError("One pair of axes holds one period. Give that period's rows, or leave out `ax`.")
    figure = _new_figure(figsize=(9, 6))
    return np.array(draw_panels(figure, choropleth, drawing.rows, periods, (0.03, 0.12, 0.94, 0.86)))


def _new_figure(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(**options)
