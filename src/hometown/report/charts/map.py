"""A map of zones beside their ranking, or a map for each period with what changed."""

import math
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.report.canvas import (
    ACCENT,
    BAR,
    FAINT,
    INK,
    LEFT,
    LINE,
    RIGHT,
    TOP,
    inline_svg,
    new_figure,
    on_two_lines,
)
from hometown.report.comparison import comparison_of
from hometown.report.drawing import Drawing, evenly
from hometown.report.maps import Choropleth
from hometown.report.page import Section
from hometown.report.publication import Publication, is_zone
from hometown.report.tables import (
    MISSING,
    MOST_ROWS,
    Cell,
    Row,
    Table,
    as_table,
    format_of,
    heading,
    with_interval,
)

_MOST_RANKED, _MOST_IN_FIGURE = 15, 12
_MAPPED = ("displaced", "mean", "rate", "share", "representation", "accounts")
# Small, so that text is still legible when a phone scales the drawing down.
_MAP_IN, _PANEL_IN = 4.8, 2.6
_MOST_PANELS, _MOST_PANEL_SHAPES = 24, 30_000
_MOST_NAMED = 3
_FOOT = 0.19
"""Of a figure's height: room for the legend, the outlines' credit and a footer of two lines."""
_WIDE = 1.4
"""A map that is wider than this for its height takes room from the ranking."""
_PERIODS_ACROSS = 8
"""As many as fit the width of a printed page."""


def draw(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    """A map beside its ranking, or a map for each period. Gives remarks for the footer."""
    column = publication.measure
    choropleth = drawing.choropleth(column)
    if publication.periods:
        periods = evenly(list(publication.periods), _MOST_IN_FIGURE)
        _draw_panels(figure, choropleth, drawing.rows, periods, (LEFT, _FOOT, RIGHT - LEFT, TOP - _FOOT))
        left_out = len(publication.periods) > len(periods)
        return [f"{len(periods)} of the {len(publication.periods)} periods are mapped."] if left_out else []
    inset = 0.03 * (choropleth.layout.unit == "degrees")  # room for the coordinates
    ranking = 0.115 if choropleth.layout.aspect > _WIDE or choropleth.layout.insets else 0.145
    width = RIGHT - LEFT - 2.72 * ranking
    choropleth.draw(
        figure.add_axes((LEFT + inset, _FOOT + inset, width - inset, TOP - _FOOT - inset)), drawing.rows
    )
    draw_ranking(figure.add_axes((RIGHT - 1.42 * ranking, 0.1, ranking, TOP - 0.13)), drawing.rows, column)
    return []


def sections(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    """A map beside the table of every zone, for the measure, the shares and the census."""
    column, rows = publication.measure, drawing.rows
    if publication.periods:
        yield from _periods(drawing, publication, column)
        return
    dashes = [f"A zone has no {column} if too few of its accounts bear on it."] * drawing.shown[
        column
    ].has_nulls()
    counts = ("accounts", "account_days", *["all_accounts"] * (column == "rate"))
    yield mapped("", dashes, drawing, rows, column, *counts)
    if column == "mean" and "rate" in rows.columns:
        yield mapped(
            "These accounts as a part of each zone's", [], drawing, rows, "rate", "accounts", "all_accounts"
        )
    if column != "share":
        yield mapped("Where these accounts live", [], drawing, rows, "share", "accounts")
    if "representation" in rows.columns:
        yield _against_census(drawing, publication.min_count)


def plot(drawing: Drawing, ax: Any, *, column: str | None, event: date | None) -> Any:
    """A column's map on the axes, or a new figure with a map for each period."""
    offered = [name for name in _MAPPED if name in drawing.rows.columns]
    if (column := column or offered[0]) not in offered:
        raise InputError(f"There is no column {column!r} to map. Choose from {', '.join(offered)}.")
    if column == "representation" and drawing.census_bias:
        warn(drawing.census_bias)
    choropleth = drawing.choropleth(column)
    periods = drawing.rows["period"].unique().sort().to_list() if "period" in drawing.rows.columns else []
    if len(periods) <= 1:
        ax = ax or new_figure(figsize=(7, 6)).add_axes((0.09, 0.16, 0.87, 0.78))
        choropleth.draw(ax, drawing.rows)
        return ax
    if ax is not None:
        raise InputError("One pair of axes holds one period. Give that period's rows, or leave out `ax`.")
    figure = new_figure(figsize=(9, 6))
    return np.array(_draw_panels(figure, choropleth, drawing.rows, periods, (0.03, 0.12, 0.94, 0.86)))


def draw_ranking(ax: Axes, rows: pl.DataFrame, column: str) -> None:
    """The largest zones in order of a column, then the rows that are not zones, which get no bar.

    The highest rates and means would be those of the smallest zones, by chance.
    """
    rows = rows.drop_nulls(column).sort(column, descending=True, maintain_order=True)
    zones = rows.filter(is_zone())
    size = pl.col("all_accounts" if column == "rate" and "all_accounts" in rows.columns else "accounts")
    top = zones.filter(size.rank("ordinal", descending=True) <= _MOST_RANKED)
    write = format_of(rows[column])
    value, low, high = (top[name].to_numpy() for name in with_interval(rows, column))
    place = np.arange(top.height)
    if column == "mean":  # its scale has no natural zero
        ax.plot(value, place, "o", color=ACCENT, markersize=5)
    else:
        ax.barh(place, value, 0.62, color="#f7bd80" if column == "rate" else BAR)
    ax.errorbar((low + high) / 2, place, xerr=(high - low) / 2, fmt="none", color=INK, capsize=3, linewidth=1)
    lines = [(label, write(figure)) for label, figure in top["label", column].rows()]
    if more := zones.height - top.height:
        lines.append((f"and {more:,} smaller zone" + "s" * (more > 1), ""))
    lines += [(label, write(figure)) for label, figure in rows.filter(~is_zone())["label", column].rows()]
    ax.set_ylim(max(len(lines), 10) - 0.5, -0.7)
    ax.set_axis_off()
    letters = 13.5 * ax.get_window_extent().width / ax.figure.dpi
    for row, (label, figure) in enumerate(lines):
        style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
        style["color"] = INK if row < top.height else FAINT
        name = on_two_lines(label, round(1.2 * letters))
        ax.text(-1.15, row, name, size="small" if len(name) > letters else "medium", linespacing=1, **style)
        ax.text(1.42, row, figure, ha="right", weight="bold", **style)
    ax.plot([-1.15, 1.42], [1, 1], transform=ax.transAxes, color=LINE, linewidth=1, clip_on=False)
    about = f"{heading(column).capitalize()}, with its 95% interval"
    for x, text, side in ((-1.15, "Zone", "left"), (1.42, about, "right")):
        ax.text(x, 1.015, text, transform=ax.transAxes, ha=side, color=FAINT, size="small")


def _draw_panels(
    figure: Figure,
    choropleth: Choropleth,
    rows: pl.DataFrame,
    periods: Sequence[str],
    box: tuple[float, float, float, float],
) -> list[Axes]:
    """A small map for each period, as large as fits the box, over one legend."""
    left, bottom, width, height = box
    width_in, height_in = figure.get_size_inches() * (width, height)

    def map_height_in(columns: int) -> float:
        room_in = height_in / math.ceil(len(periods) / columns) - 0.3
        return min(width_in / columns / choropleth.layout.aspect, room_in)

    columns = max(range(1, len(periods) + 1), key=map_height_in)
    lines = math.ceil(len(periods) / columns)
    caption, tall = (inches / figure.get_figheight() for inches in (0.3, map_height_in(columns)))
    top, axes = bottom + (height + lines * (tall + caption)) / 2, []
    for number, period in enumerate(periods):
        line, place = divmod(number, columns)
        corner = left + place * width / columns, top - (line + 1) * (tall + caption)
        axes.append(ax := figure.add_axes((*corner, 0.97 * width / columns, tall)))
        ax.set_title(period, size="medium", weight="bold", pad=3)
        choropleth.draw(ax, rows.filter(period=period), full=False)
    legend = figure.add_axes(box, zorder=-1)
    legend.set_axis_off()
    choropleth.draw_legend(legend, withheld=True)
    return axes


def mapped(
    title: str, paragraphs: list[str], drawing: Drawing, rows: pl.DataFrame, column: str, *others: str
) -> Section:
    """A map beside the table of every zone: the shown ones, the rows in brackets, then the withheld."""
    # The largest come first, as the highest rates and means would be those of the smallest, by chance.
    size = "all_accounts" if column != "share" and "all_accounts" in rows.columns else "accounts"
    rows = rows.sort(~is_zone(), -pl.col(size), maintain_order=True)
    columns = ["label", *with_interval(rows, column), *(name for name in others if name in rows.columns)]
    table = as_table(rows[columns], marks=rows["zone"], bars=column if f"{column}_low" in columns else None)
    svg = _map_svg(drawing.choropleth(column), rows, full=True)
    comparison = comparison_of(rows, column) if column == "rate" or not title else None
    return Section(title, paragraphs, [("", svg)], [drawing.with_withheld(table)], comparison=comparison)


def _map_svg(choropleth: Choropleth, rows: pl.DataFrame, *, full: bool, period: str = "") -> str:
    has_axes = full and choropleth.layout.unit == "degrees"
    left, below, width = (
        0.55 * has_axes,
        0.02 + (0.66 + 0.15 * bool(choropleth.layout.credit)) * full + 0.22 * has_axes,
        _MAP_IN if full else _PANEL_IN,
    )
    height = (width - left) / min(max(choropleth.layout.aspect, 0.9), 2.2)
    figure = Figure((width, height + below + 0.05))
    total = figure.get_figheight()
    box = (left / width, below / total, 0.99 - left / width, height / total)
    choropleth.draw(figure.add_axes(box), rows, full=full)
    return inline_svg(figure, f"Map of each zone's {heading(choropleth.column)}{period and ' in '}{period}")


def _against_census(drawing: Drawing, min_count: float) -> Section:
    title, rows = "Against the census", drawing.rows
    if min_count and drawing.census_bias:
        return Section(title, [f"There is no map of representation. {drawing.census_bias}"])
    everyone = "all_accounts" if "all_accounts" in rows.columns else "accounts"
    inside = rows.filter(pl.col("share_low").is_not_null())[everyone].sum()
    is_judged = (pl.col("census_share") * inside >= min_count) | ~is_zone()
    rows = rows.with_columns(pl.when(is_judged).then(pl.col("^(representation.*|weight)$")))
    about = (
        "Each zone's share of all accounts over its share of the population. A zone has no ratio if its "
        "population is so small that it could only be shown by being over-represented."
    )
    rows = rows.filter(is_zone() | pl.col("representation").is_not_null())
    return mapped(title, [about], drawing, rows, "representation", "census_share", "weight")


def _periods(drawing: Drawing, publication: Publication, column: str) -> Iterator[Section]:
    rows, periods, choropleth = drawing.rows, list(publication.periods), drawing.choropleth(column)
    room = min(_MOST_PANELS, max(_MOST_PANEL_SHAPES // max(choropleth.layout.zones.height, 1), 2))
    drawn, with_zones = evenly(periods, room), set(drawing.shown.drop_nulls(column)["period"])
    paragraphs = [change_sentence(drawing.shown, column, periods)]
    if gaps := [period for period in periods if period not in with_zones]:
        paragraphs.append(
            f"No zone can be shown in {', '.join(gaps)}: none has enough accounts for a figure."
        )
    if len(drawn) < len(periods):
        paragraphs.append(f"{len(drawn)} of the {len(periods)} periods are mapped. The tables have them all.")
    panels = [
        (period, _map_svg(choropleth, rows.filter(period=period), full=False, period=period))
        for period in drawn
    ]
    legend = Figure((_MAP_IN, 0.7 + 0.15 * bool(choropleth.layout.credit)))
    (ax := legend.add_axes((0.01, 0.97, 0.99, 0.02))).set_axis_off()
    choropleth.draw_legend(ax, withheld=True)
    zones = [zone for zone in drawing.by_size() if not zone.startswith("(")]
    first, *more = tables_over_time(drawing.shown, column, periods, zones)
    paragraphs.append(
        "All maps share one scale. An arrow marks a figure whose interval lies wholly above or below that of "
        "the period just before it; there is none after a period that is withheld."
        + " A dash marks a zone with too few accounts for a figure; its count is in the next table."
        * drawing.shown[column].has_nulls()
    )
    tables = [drawing.with_withheld(first), *more]
    yield Section("", paragraphs, panels, tables, "panels", inline_svg(legend, "Legend"))
    columns = dict.fromkeys(
        [*with_interval(rows, column), *with_interval(rows, "share"), "^account(s|_days)$"]
    )
    if "representation" in rows.columns and not drawing.census_bias:
        columns |= dict.fromkeys(with_interval(rows, "representation"))
    yield Section("Each period in full", tables=[as_table(rows.select("period", "label", *columns))])


def changes(rows: pl.DataFrame, column: str, pairs: Sequence[tuple[str, str]]) -> pl.DataFrame:
    """The zones that clearly differ between a pair of periods, with `before`, `earlier` and `rose`."""
    pairs_table = pl.DataFrame(list(pairs), {"earlier": pl.String, "period": pl.String}, orient="row")
    before = rows.select("zone", earlier="period", before=column, low=f"{column}_low", high=f"{column}_high")
    both = rows.join(pairs_table, on="period").join(before, on=["zone", "earlier"])
    rose, fell = pl.col(f"{column}_low") > pl.col("high"), pl.col(f"{column}_high") < pl.col("low")
    largest_first = -(pl.col(column) - pl.col("before")).abs()
    return both.filter(rose | fell).with_columns(rose=rose).sort(largest_first, "zone", "period")


def change_sentence(rows: pl.DataFrame, column: str, periods: Sequence[str]) -> str:
    """Of each period against the one before, and of the last that is shown against the first."""
    shown = [period for period in periods if period in set(rows.drop_nulls(column)["period"])]
    if len(shown) < 2:
        return "Fewer than two periods can be shown, so nothing can be compared."
    found = changes(rows, column, list({*pairwise(periods), (shown[0], shown[-1])}))
    found, write, name = found.unique("zone", maintain_order=True), format_of(rows[column]), heading(column)
    if found.is_empty():
        return f"No zone's {name} changed clearly, from one period to the next or from the first to the last."
    examples = "; ".join(
        f"{row['label']} {'rose' if row['rose'] else 'fell'} from {write(row['before'])} in {row['earlier']} "
        f"to {write(row[column])} in {row['period']}"
        for row in found.head(_MOST_NAMED).to_dicts()
    )
    zones = "1 zone" if found.height == 1 else f"{found.height:,} zones"
    return f"The {name} changed clearly in {zones}{'. Most' * (found.height > _MOST_NAMED)}: {examples}."


def tables_over_time(
    rows: pl.DataFrame, column: str, periods: Sequence[str], zones: Sequence[str]
) -> list[Table]:
    """Zones down and periods across. An arrow compares with the period just before, never across a gap."""
    arrows = {
        (zone, period): "▲ " if rose else "▼ "
        for zone, period, rose in changes(rows, column, list(pairwise(periods)))[
            "zone", "period", "rose"
        ].rows()
    }
    values = {(zone, period): value for zone, period, value in rows["zone", "period", column].rows()}
    labels, write = dict(rows["zone", "label"].rows()), format_of(rows[column])

    def cell(at: tuple[str, str]) -> Cell:
        if (value := values.get(at)) is None:
            return Cell(MISSING if at in values else "withheld")
        return Cell(arrows.get(at, "") + write(value), value)

    blocks = -(-len(periods) // _PERIODS_ACROSS)
    across, listed = -(-len(periods) // blocks), zones[: MOST_ROWS // blocks]
    return [
        Table(
            ["zone", *block],
            [Row([Cell(labels[zone]), *(cell((zone, period)) for period in block)], zone) for zone in listed],
            unlisted=len(zones) - len(listed),
        )
        for block in (periods[start : start + across] for start in range(0, len(periods), across))
    ]
