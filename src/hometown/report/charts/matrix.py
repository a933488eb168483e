"""A matrix of flows, with origins down and destinations across."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from hometown.core.arrays import Floats
from hometown.report.arrows import arrows_of, draw_arrows
from hometown.report.canvas import (
    INK,
    LEFT,
    RIGHT,
    TOP,
    Marks,
    inline_svg,
    new_figure,
    on_two_lines,
    shortened,
)
from hometown.report.colours import classes_of, ink_on
from hometown.report.drawing import Drawing
from hometown.report.page import Section
from hometown.report.publication import Publication, is_zone
from hometown.report.tables import as_table, tooltips, with_interval

_MOST_ENDS = 14
_ROOMY = 8
_ROOM_FOR_TEXT = 0.15
_MARGINS = ["(all)", "(moved)"]
_NEARLY_ALL, _STAYED = 0.8, "#f3e3b8"


def draw(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    """The map and the matrix under their findings. Gives remarks for the footer."""
    pairs = arrows_of(drawing, publication.destinations)
    left = 0.19 + 0.35 * bool(pairs.height)
    ax = figure.add_axes((left, 0.25, RIGHT - left, TOP - 0.25))
    if pairs.height:
        draw_arrows(
            figure.add_axes((LEFT, 0.12, 0.36, TOP - 0.12)),
            pairs,
            publication.zones,
            publication.destinations,
        )
    if drawing.rows.is_empty():
        ax.set_axis_off()
        return []
    _draw_matrix(ax, drawing.rows, drawing.withheld_because)
    if not publication.advice:  # a matrix of moves can look as if nobody moved
        figure.text(LEFT, 0.842, shortened(" ".join(publication.findings), 190), size=9.5)
    grey = "are withheld, and need not be zero" if publication.min_count else "have no accounts"
    return [f"Each row's shares are of that origin's accounts. Grey cells {grey}."]


def sections(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    """The matrix and the table of all pairs, and then the map."""
    rows = drawing.rows.sort(
        ~is_zone("origin") | ~is_zone("destination"), -pl.col("accounts"), maintain_order=True
    )
    height = min(rows["origin"].n_unique(), _MOST_ENDS)
    is_narrow = rows["destination"].n_unique() <= 7 and "visitor_share" not in rows.columns
    figure = Figure((4.8 if is_narrow else 7.5, 1.8 + 0.36 * height), layout="constrained")
    _draw_matrix(figure.add_subplot(), drawing.rows, drawing.withheld_because)
    listed = rows.select(
        pl.col("origin_label").alias("origin"),
        pl.col("destination_label").alias("destination"),
        *with_interval(rows, "share"),
        *with_interval(rows, "visitor_share"),
        "accounts",
    )
    about = (
        "Each row of the matrix gives shares of that origin's accounts. "
        f"A pair that is grey, or is not in the table, has no figure. {drawing.withheld_because}."
    )
    svg, table = inline_svg(figure, "Matrix of flows"), as_table(listed, marks=_pair_names(rows))
    paragraphs = [about, *_absent_origins(drawing)]
    yield Section("", paragraphs, [("", svg)], [table], "beside" if is_narrow else "wide")
    if (pairs := arrows_of(drawing, publication.destinations)).height:
        figure = Figure((7.5, 5.5))
        draw_arrows(
            figure.add_axes((0.01, 0.05, 0.98, 0.94)), pairs, publication.zones, publication.destinations
        )
        yield Section(
            "On the map", drawings=[("", inline_svg(figure, "Map of the largest flows"))], layout="wide"
        )


def _absent_origins(drawing: Drawing) -> list[str]:
    """A sentence on the zones that have no share as an origin, and so no row in the matrix."""
    with_share = drawing.rows.drop_nulls("share").select(zone="origin")
    absent = drawing.named.join(with_share, on="zone", how="anti")["label"].sort()
    if absent.is_empty():
        return []
    who = (
        "; ".join(absent)
        if len(absent) <= _ROOMY
        else "the zones that are not in the table, or have a dash there"
    )
    return [f"Too few accounts for a row in the matrix: {who}."]


def plot(drawing: Drawing, ax: Any, *, column: str | None, event: date | None) -> Any:
    """The matrix on the axes."""
    ax = ax or new_figure(layout="constrained").add_subplot()
    _draw_matrix(ax, drawing.rows, drawing.withheld_because)
    return ax


def _busiest(flows: pl.DataFrame, end: str, most: int) -> pl.DataFrame:
    """`end` and its label, for the zones with most accounts at that end, then the rows that are not zones."""
    sums = flows.group_by(end, f"{end}_label").agg(pl.col("accounts").sum())
    sums = sums.sort("accounts", end, descending=[True, False]).drop("accounts")
    return pl.concat([sums.filter(is_zone(end)).head(most), sums.filter(~is_zone(end))])


def _draw_matrix(ax: Axes, flows: pl.DataFrame, withheld_because: str, *, most: int = _MOST_ENDS) -> None:
    """Origins down and destinations across, coloured by the share of the origin's accounts."""
    is_margin = pl.any_horizontal(pl.col("origin", "destination").is_in(_MARGINS))
    flows = flows.drop_nulls("share").filter(~is_margin)
    origins, destinations = _busiest(flows, "origin", most), _busiest(flows, "destination", most)
    # The same order both ways, so that those who stay lie on the diagonal.
    order = pl.col("destination").replace_strict(origins["origin"], range(origins.height), default=most)
    destinations = destinations.sort(~is_zone("destination"), order, maintain_order=True)
    cells = origins.with_row_index("y").join(destinations.with_row_index("x"), how="cross")
    cells = cells.join(flows, on=["origin", "destination"], how="left", suffix="_again").sort("y", "x")
    cells = cells.with_columns(label=pl.format("{} → {}", "origin_label", "destination_label"))
    colours = _matrix_colours(cells)
    texts = tooltips(cells.select("label", *with_interval(cells, "share"), "accounts"))
    # The cells of a lone column look like bars, so they are drawn to scale.
    are_bars = destinations.height == 1
    cells = cells.with_columns(
        width=(pl.col("share") / pl.max("share")).fill_nan(0).fill_null(1) if are_bars else 1.0
    )
    marks = Marks(
        [
            Path.unit_rectangle().transformed(Affine2D().scale(width, 1).translate(x - 0.5, y - 0.5))
            for x, y, width in cells["x", "y", "width"].rows()
        ],
        names=_pair_names(cells).to_list(),
        tooltips=[
            text if share is not None else f"{label}\n{withheld_because}"
            for text, label, share in zip(texts, cells["label"], cells["share"], strict=True)
        ],
        facecolors=colours,
        edgecolors="white",
        linewidths=1.5,
    )
    ax.add_collection(marks, autolim=False)
    size = "medium" if max(origins.height, destinations.height) <= _ROOMY else "small"
    for (x, y, share, width), colour in zip(cells["x", "y", "share", "width"].rows(), colours, strict=True):
        if share is not None:
            text = f"{share:.0%}" if share >= 0.005 or not share else "<1%"
            middle, ink = (
                (width / 2, ink_on(colour)) if width > _ROOM_FOR_TEXT else (width + _ROOM_FOR_TEXT / 2, INK)
            )
            ax.text(x - 0.5 + middle, y, text, ha="center", va="center", color=ink, size=size)
    ax.set(xlim=(-0.5, max(destinations.height, 1) - 0.5), ylim=(max(origins.height, 1) - 0.5, -0.5))
    for axis, ends, name in ((ax.xaxis, destinations, "destination"), (ax.yaxis, origins, "origin")):
        is_tight = name == "origin" and ends.height > _ROOMY
        labels = [
            shortened(label, 32) if is_tight else on_two_lines(label, 20) for label in ends[f"{name}_label"]
        ]
        axis.set_ticks(range(ends.height), labels, color=INK, size=size, parse_math=False)
        left_out = flows[name].n_unique() - ends.height
        axis.set_label_text(name.capitalize() + (f" (and {left_out:,} more)" if left_out else ""))
    for label in ax.get_xticklabels():
        label.set(rotation=35, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _matrix_colours(cells: pl.DataFrame) -> Floats:
    """Where nearly all stay, they get a colour apart, or every move would be in the palest class."""
    stays = (pl.col("origin") == pl.col("destination")) & pl.col("share").is_not_null()
    most_stay = (stays & (pl.col("share") > _NEARLY_ALL)).sum() > pl.col("origin").n_unique() / 2
    is_apart = cells.select(stays & most_stay).to_series()
    colours = classes_of(cells.filter(~is_apart), "share").colours_of(cells["share"].to_numpy())
    colours[is_apart.to_numpy()] = to_rgba(_STAYED)
    return colours


def _pair_names(flows: pl.DataFrame) -> pl.Series:
    """What ties a row of flows to its cell."""
    return flows.select(pl.format("{} → {}", "origin", "destination")).to_series()
