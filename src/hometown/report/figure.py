"""The figure alone, in the shape of a slide."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hometown.core.messages import warn
from hometown.report import charts
from hometown.report.canvas import ALERT, FAINT, letters_without_font, save, styled
from hometown.report.drawing import Drawing, evenly
from hometown.report.maps import Choropleth, shortened
from hometown.report.publication import Publication, main_measure

MOST_PANELS = 12
_MOST_SMALL_CURVES = 6
_SIZE_IN = (12, 6.75)
_LEFT, _RIGHT, _TOP = 0.035, 0.965, 0.825


def write_figure(publication: Publication, path: Path) -> None:
    """Write .png, .svg or .pdf."""
    drawing, words = Drawing.of(publication), [publication.title, publication.subtitle]
    if path.suffix.lower() != ".svg" and (missing := letters_without_font([*drawing.labels, *words])):
        warn(
            "No font on this machine has the letters of some names, so the figure gives those zones' ids. "
            "Install a font for their script, such as Noto, or write .svg, which uses the reader's fonts."
        )
        drawing = _with_ids(drawing, missing)
    with styled([*drawing.labels, *words]):
        figure = Figure(_SIZE_IN)
        draw = {"count": _draw_count, "flows": _draw_flows, "displacement": _draw_displacement}[drawing.kind]
        _draw_words(figure, publication, draw(figure, drawing, publication))
        save(figure, path, private=publication.is_private)


def _with_ids(drawing: Drawing, letters: frozenset[str]) -> Drawing:
    def relabelled(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(
            pl.when(pl.col(label).str.contains_any(list(letters)))
            .then(label.removesuffix("label").removesuffix("_") or "zone")
            .otherwise(label)
            .alias(label)
            for label in table.select("^.*label$").columns
        )

    return replace(drawing, rows=relabelled(drawing.rows), named=relabelled(drawing.named))


def _draw_words(figure: Figure, publication: Publication, remarks: Sequence[str]) -> None:
    title, subtitle = (
        re.sub(r"[\x00-\x1f]", " ", text) for text in (publication.title, publication.subtitle)
    )
    figure.text(
        _LEFT, 0.925, shortened(title, 130), size=min(21, 1_450 / max(len(title[:130]), 1)), weight="bold"
    )
    lines = textwrap.wrap(subtitle, 160, max_lines=2, placeholder="…")
    figure.text(_LEFT, 0.905, "\n".join(lines), size=12 if len(subtitle) < 130 else 10, color=FAINT, va="top")
    if publication.advice:
        figure.text(_LEFT, 0.842, shortened(publication.advice.replace("`", ""), 180), color=ALERT)
    footer = " ".join([*remarks, publication.small_print])
    figure.text(_LEFT, 0.022, textwrap.fill(footer, 185), size=8.5, color=FAINT)
    figure.text(_RIGHT, 0.022, f"Hometown {version('hometown')}", size=8.5, color=FAINT, ha="right")


def _draw_count(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    """A map beside its ranking, or a map for each period. Gives remarks for the footer."""
    column = main_measure(drawing.rows)
    choropleth = drawing.choropleth(column)
    if publication.periods:
        periods = evenly(list(publication.periods), MOST_PANELS)
        draw_panels(figure, choropleth, drawing.rows, periods, (_LEFT, 0.17, _RIGHT - _LEFT, _TOP - 0.17))
        left_out = len(publication.periods) > len(periods)
        return [f"{len(periods)} of the {len(publication.periods)} periods are mapped."] if left_out else []
    inset = 0.03 * (choropleth.layout.unit == "degrees")  # room for the coordinates
    choropleth.draw(
        figure.add_axes((_LEFT + inset, 0.17 + inset, 0.54 - inset, _TOP - 0.17 - inset)), drawing.rows
    )
    charts.draw_ranking(figure.add_axes((0.768, 0.1, 0.145, _TOP - 0.13)), drawing.rows, column)
    return []


def draw_panels(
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


def _draw_flows(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    ax = figure.add_axes((0.19, 0.25, _RIGHT - 0.19, _TOP - 0.25))
    if drawing.rows.is_empty():
        ax.set_axis_off()
        return []
    charts.draw_matrix(ax, drawing.rows, drawing.withheld_because)
    if not publication.advice:  # a matrix of moves can look as if nobody moved
        figure.text(_LEFT, 0.842, shortened(" ".join(publication.findings), 190), size=9.5)
    grey = "are withheld, and need not be zero" if publication.min_count else "have no accounts"
    return [f"Each row's shares are of that origin's accounts. Grey cells {grey}."]


def _draw_displacement(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    """The whole cohort, and beside it the largest zones on the same scale."""
    first, *others = drawing.by_size() or ["(all)"]
    shown = [zone for zone in drawing.worth_a_curve() if zone != first][:_MOST_SMALL_CURVES]
    days = charts.every_period(drawing.rows, publication.event)
    columns, lines = math.ceil(len(shown) / 3), max(min(len(shown), 3), 2)
    grid = figure.add_gridspec(
        lines,
        1 + columns,
        width_ratios=[2.4, *[1] * columns],
        left=0.065,
        right=_RIGHT,
        top=0.8,
        bottom=0.17,
        hspace=0.55,
        wspace=0.16,
    )
    halves: Any = grid[:, 0].subgridspec(2, 1, height_ratios=[6, 1], hspace=0.08)
    main, seen = halves.subplots(sharex=True)
    small = [figure.add_subplot(grid[place // columns, 1 + place % columns]) for place in range(len(shown))]
    for zone, ax in zip([first, *shown], [main, *small], strict=True):
        charts.draw_displacement(ax, drawing.rows.filter(zone=zone), days, publication.event)
        ax.set_title(shortened(drawing.label_of(zone), 30), loc="left", size="medium", weight="bold")
    charts.draw_seen(seen, drawing.rows.filter(zone=first), days)
    seen.legend(*main.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=(0, -0.4), ncols=4)
    for ax in small:
        ax.set_ylim(0, max(other.get_ylim()[1] for other in small))
        ax.tick_params(labelsize="small")
    more = [f"{len(others) - len(shown):,} more zones are in the table."] * (len(others) > len(shown))
    return ["A line breaks where too few accounts were seen.", *more]
