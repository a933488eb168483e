"""Flows as arrows on a map. An arrow's width is its number of accounts."""

from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.patches import FancyArrowPatch

from hometown.areas.gazetteer.zones import WorldZones
from hometown.io.zones import Polygons, Zones
from hometown.report.canvas import ACCENT, FAINT, INK, shortened
from hometown.report.drawing import Drawing
from hometown.report.labels import PLATE, Labeller
from hometown.report.names import named_zones
from hometown.report.projection import Parts, as_paths, projected
from hometown.report.publication import is_zone

_MOST_ARROWS, _MOST_NAMES, _MOST_AROUND = 30, 14, 3_000
_WIDEST_PT = 7
_USED, _UNUSED = "#d5dde5", "#eef0f2"


def arrows_of(drawing: Drawing, destinations: Zones | None) -> pl.DataFrame:
    """The largest pairs of two different zones. With none, there is nothing to map."""
    pairs = drawing.rows.filter(is_zone("origin"), is_zone("destination"), pl.col("accounts") > 0)
    if destinations in (None, drawing.zones):
        pairs = pairs.filter(pl.col("origin") != pl.col("destination"))
    return pairs.sort(-pl.col("accounts"), "origin", "destination").head(_MOST_ARROWS)


def draw_arrows(ax: Axes, pairs: pl.DataFrame, zones: Zones, destinations: Zones | None) -> None:
    """The zones, with the pairs that `arrows_of` gave."""
    ends = {"origin": zones, "destination": destinations or zones}
    layers = {among is zones: among for among in reversed(ends.values())}
    names, outlines = [], []
    for are_origins, among in layers.items():
        used = pl.concat(pairs[end] for end in ends if ends[end] is among)
        named = named_zones(among, used).with_columns(
            are_origins=are_origins, is_used=pl.col("zone").is_in(used.implode())
        )
        if not isinstance(among, Polygons) or named.height > _MOST_AROUND:
            named = named.filter("is_used")
        names.append(named)
        outlines.append(among.outlines(named["key"].to_numpy()))
    countries = WorldZones("countries")
    land = (
        None
        if isinstance(zones, Polygons)
        else Parts.of(countries.outlines(countries.table["key"].to_numpy()))
    )
    layout = projected(pl.concat(names), Parts.of(np.concatenate(outlines)), land=land)
    west, south, east, north = layout.bounds
    ax.set(xlim=(west, east), ylim=(south, north), aspect=1)
    ax.set_axis_off()
    ax.apply_aspect()
    for shapes, colours in (
        (layout.land, _UNUSED),
        (layout.shapes, np.where(layout.zones["is_used"], _USED, _UNUSED)),
    ):
        ground = PathCollection(as_paths(shapes), facecolors=colours, edgecolors="white", linewidths=0.6)
        ax.add_collection(ground, autolim=False)
    boxes = as_paths(np.array([*layout.insets.values()], object))
    ax.add_collection(
        PathCollection(boxes, facecolors="none", edgecolors=FAINT, linewidths=0.5), autolim=False
    )

    is_used = layout.zones["is_used"].to_numpy()
    middles = shapely.get_coordinates(shapely.point_on_surface(layout.shapes[is_used]))
    # A zone that is also enlarged in a box is joined where it lies.
    at = dict(
        zip(
            layout.zones.filter(is_used)["are_origins", "zone"].rows()[::-1],
            map(tuple, middles[::-1]),
            strict=True,
        )
    )
    most = pairs["accounts"][0]
    labels: dict[tuple[float, ...], tuple[str, int]] = {}
    for row in pairs.to_dicts():
        start, end = (at.get((ends[side] is zones, row[side])) for side in ends)
        if start and end:
            width = max(_WIDEST_PT * row["accounts"] / most, 0.5)
            style = f"simple,tail_width={width},head_width={width + 4},head_length={width + 4}"
            arrow = FancyArrowPatch(
                start, end, arrowstyle=style, connectionstyle="arc3,rad=0.15", shrinkA=3, shrinkB=3
            )
            arrow.set(facecolor=ACCENT, edgecolor="white", linewidth=0.3, alpha=0.8)
            ax.add_artist(arrow)
            # A name goes on the side away from its largest arrow.
            labels.setdefault(end, (row["destination_label"], 1 if end[1] > start[1] else -1))
            labels.setdefault(start, (row["origin_label"], 1 if start[1] > end[1] else -1))
    labeller = Labeller(ax, np.empty(0, object))
    for point, (label, side) in list(labels.items())[:_MOST_NAMES]:
        ax.plot(*point, "o", markersize=3.5, color=INK, markeredgecolor="white", markeredgewidth=0.5)
        text: dict[str, Any] = {
            "textcoords": "offset points",
            "ha": "center",
            "va": "center",
            "size": "small",
            "bbox": PLATE,
        }
        any(
            labeller.write(shortened(label, 26), point, xytext=(0, up), **text)
            for up in (10 * side, -10 * side)
        )
    remark = f"The widest arrow is {most:,.0f} accounts" + f"; the {_MOST_ARROWS} largest are drawn" * (
        pairs.height == _MOST_ARROWS
    )
    ax.annotate(
        remark, (0, 0), (0, -4), "axes fraction", "offset points", va="top", size="small", color=FAINT
    )
