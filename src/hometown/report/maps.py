"""One measure of a count as a map, with its legend, scale and names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Affine2D, Bbox, ScaledTranslation, blended_transform_factory
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from hometown.core.arrays import Floats
from hometown.io.zones.outlines import Shapes
from hometown.report.canvas import FAINT, INK, LINE, Marks, shortened
from hometown.report.colours import WITHHELD, Classes, ink_on
from hometown.report.projection import Layout, as_paths
from hometown.report.tables import format_of, heading, significant, tooltips, with_interval

_MANY_ZONES = 400
_MOST_NAMES, _MOST_NAMES_ASIDE, _MOST_TOWNS = 25, 6, 10
_DOT_PT = 2
_ALL_IN_ONE_DISC = 0.06
"""The radius that a disc of all accounts would have, in widths of the map."""
_ASIDE_PT = [
    (far * x, far * y)
    for far in (14, 26, 40)
    for x, y in ((1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
]
_PLATE = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}


@dataclass(frozen=True)
class Choropleth:
    """What all periods' maps of one column share."""

    layout: Layout
    column: str
    classes: Classes
    withheld_because: str
    accounts: float
    """In the fullest period, by which discs are sized."""

    def draw(self, ax: Axes, rows: pl.DataFrame, *, full: bool = True) -> None:
        """Colour the zones by these rows. A small map is not `full`: it has no names, legend or scale."""
        zones = self.layout.zones.select("zone", "label").join(
            rows.drop("label", strict=False), on="zone", how="left", maintain_order="left"
        )
        unit_per_pt = self._frame(ax, full=full)
        shapes = self._shapes(zones, unit_per_pt)
        colours = self.classes.colours_of(zones[self.column].to_numpy())
        is_many = zones.height > _MANY_ZONES or not full
        marks = Marks(
            as_paths(shapes),
            names=zones["zone"].to_list(),
            tooltips=self._tooltips(zones),
            facecolors=colours,
            edgecolors=FAINT if self.layout.are_points else "white",
            linewidths=0.15 if is_many else 0.4 if zones.height > _MOST_NAMES else 0.8,
            alpha=0.9 if self.layout.unit == "degrees" else None,
        )
        ax.add_collection(marks, autolim=False)
        boxes = PathCollection(
            as_paths(np.array([*self.layout.insets.values()], object)), facecolors="none", edgecolors=LINE
        )
        ax.add_collection(boxes, autolim=False)
        taken: list[Bbox] = []
        if not zones[self.column].count():
            words = "No zone can be shown" + f"\n{self.withheld_because}" * full
            ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center", bbox=_PLATE)
        for label, box in self.layout.insets.items() if full else ():
            west, _, east, north = box.bounds
            name = shortened(label, round((east - west) / unit_per_pt / 4.5))
            ax.annotate(name, (west, north), (0, 2), textcoords="offset points", size="x-small", color=FAINT)
        if full and (self.layout.unit != "degrees" or self.layout.are_points):
            self._name_zones(ax, zones, shapes, colours, unit_per_pt, taken)
        if self.layout.unit == "degrees":
            _draw_towns(ax, taken, named=full and not self.layout.are_points)
        if full and zones[self.column].count():
            self.draw_legend(ax, withheld=zones[self.column].has_nulls())
        if full and self.layout.unit == "m":
            _draw_scale(ax)

    def _frame(self, ax: Axes, *, full: bool) -> float:
        """Fill the axes with the frame at its true shape. Gives the map's units east in a point."""
        layout, room = self.layout, ax.get_window_extent()
        centre, size = layout.bounds.reshape(2, 2).mean(axis=0), layout.bounds[2:] - layout.bounds[:2]
        wider = room.width / room.height / layout.aspect
        half = 0.51 * size * [max(wider, 1), max(1 / wider, 1)]
        (west, south), (east, north) = centre - half, centre + half
        if layout.unit == "degrees":
            south, north = max(south, -90), min(north, 90)
        ax.set(xlim=(west, east), ylim=(south, north), aspect=layout.stretch)
        ax.apply_aspect()
        if layout.unit == "degrees" and full:
            for axis, sides in ((ax.xaxis, "WE"), (ax.yaxis, "SN")):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 3, 5, 10]))
                axis.set_major_formatter(FuncFormatter(lambda value, _, sides=sides: _degrees(value, sides)))
            ax.tick_params(labelsize="small", length=0)
            ax.grid(color=LINE, linewidth=0.5)
            ax.set_axisbelow(True)
            ax.spines[:].set(visible=True, color=LINE)
        else:
            ax.set_axis_off()
        return (east - west) / (room.width * 72 / ax.figure.dpi)

    def _shapes(self, zones: pl.DataFrame, unit_per_pt: float) -> Shapes:
        """Points become discs whose area is their accounts. So do shown zones too small to see."""
        shapes, accounts = self.layout.shapes.copy(), zones["accounts"].fill_null(0).to_numpy()
        radius = np.full(len(shapes), _DOT_PT * unit_per_pt)
        if self.layout.are_points:
            width = np.ptp(self.layout.bounds[::2])
            radius = np.maximum(
                0.8 * radius, _ALL_IN_ONE_DISC * width * np.sqrt(accounts / (self.accounts or 1))
            )
        is_tiny = shapely.area(shapes) * self.layout.stretch < radius**2
        if not self.layout.are_points:
            is_tiny &= (accounts > 0) & (len(shapes) <= _MANY_ZONES)
        turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
        circle = np.column_stack([np.cos(turn), np.sin(turn) / self.layout.stretch])
        centres = shapely.get_coordinates(shapely.point_on_surface(shapes[is_tiny]))
        shapes[is_tiny] = shapely.polygons(centres[:, None] + radius[is_tiny, None, None] * circle)
        return shapes

    def _tooltips(self, zones: pl.DataFrame) -> list[str]:
        texts = tooltips(zones.select("label", *with_interval(zones, self.column), pl.col("^accounts$")))
        return [
            text if accounts is not None else f"{label}\n{self.withheld_because}"
            for text, label, accounts in zip(texts, zones["label"], zones["accounts"], strict=True)
        ]

    def _name_zones(
        self,
        ax: Axes,
        zones: pl.DataFrame,
        shapes: Shapes,
        colours: Floats,
        unit_per_pt: float,
        taken: list[Bbox],
    ) -> None:
        """Largest count first: on the zone if it has room, or else on blank ground nearby."""
        coloured = shapely.STRtree(shapes[zones[self.column].is_not_null().to_numpy()])
        write, aside = format_of(zones[self.column]), 0
        wanted = zones.with_row_index().filter(
            pl.col(self.column).is_not_null() | (zones.height <= _MOST_NAMES)
        )
        wanted = wanted.sort("accounts", descending=True, nulls_last=True, maintain_order=True)
        for row, label, value in wanted.head(_MOST_NAMES).select("index", "label", self.column).rows():
            circle = shapely.maximum_inscribed_circle(shapes[row], unit_per_pt)
            point, name = circle.coords[0], shortened(label, 24)
            text = f"{name}\n{'withheld' if value is None else write(value)}"
            style = {"color": ink_on(colours[row]), "ha": "center", "va": "center", "size": "small"}
            width_px = 2 * circle.length / unit_per_pt * ax.figure.dpi / 72
            if not self.layout.are_points and _place(
                ax, text, point, taken, widest_px=1.25 * width_px, **style
            ):
                continue
            if value is not None and aside < _MOST_NAMES_ASIDE:
                aside += _place_aside(ax, name, point, taken, coloured)

    def draw_legend(self, ax: Axes, *, withheld: bool) -> None:
        """Under the axes' left corner: the ramp, and below it the grey of what is withheld, and remarks."""
        figure: Any = ax.get_figure(root=True)
        below_pt = 34 if self.layout.unit == "degrees" and ax.axison else 18
        width_pt, colours = ax.get_window_extent().width * 72 / figure.dpi, self.classes.colours
        swatch = min(44 / width_pt, 0.72 / len(colours))
        points_up = blended_transform_factory(
            ax.transAxes,
            Affine2D().scale(1 / 72)
            + figure.dpi_scale_trans
            + ScaledTranslation(0, 0, cast(Any, ax.transAxes)),
        )
        small: dict[str, Any] = {"size": "small", "color": FAINT, "transform": points_up}

        def box(x: float, y_pt: float, width: float, colour: Any) -> None:
            patch = Rectangle((x, y_pt - below_pt), width, 9, color=colour, linewidth=0, transform=points_up)
            ax.add_artist(patch).set_clip_on(False)

        for place, colour in enumerate(colours):
            box(place * swatch, 0, 0.97 * swatch, colour)
        for place, label in enumerate(self.classes.labels, 1):
            ax.text(place * swatch, -below_pt - 3, label, ha="center", va="top", **small)
        if withheld:
            box(0, -25, 14 / width_pt, WITHHELD)
            ax.text(18 / width_pt, -below_pt - 24, "Not shown", **small)
        remarks = [
            f"Colour: {heading(self.column)}",
            *(["area: accounts"] if self.layout.are_points else []),
            *(["boxed zones are not to scale"] if self.layout.insets else []),
            *(["towns: GeoNames"] if self.layout.unit == "degrees" else []),
            *([f"{self.layout.beyond:,} more beyond the frame"] if self.layout.beyond else []),
        ]
        ax.text(withheld * 74 / width_pt, -below_pt - 24, "; ".join(remarks), **small)


def _degrees(value: float, sides: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{sides[int(value > 0)] if value % 180 else ''}"


def _place(
    ax: Axes, text: str, point: Any, taken: list[Bbox], *, widest_px: float = np.inf, **style: Any
) -> bool:
    """Write the text, unless it would be too wide, leave the map or cover another."""
    label = ax.annotate(text, point, **style)
    box = label.get_window_extent().padded(1)
    if max(box.width, box.height) > widest_px or not _is_free(ax, box, taken):
        label.remove()
        return False
    taken.append(box)
    return True


def _place_aside(ax: Axes, text: str, point: Any, taken: list[Bbox], coloured: shapely.STRtree) -> bool:
    """At the end of a line to its zone. Over another coloured zone, the name would seem to be that one's."""
    label, to_map = (
        ax.annotate(text, point, (0, 0), textcoords="offset points", size="small", va="center"),
        ax.transData.inverted(),
    )
    for x, y in _ASIDE_PT:
        label.set(position=(x, y), ha="left" if x > 0 else "right")
        box = label.get_window_extent().padded(2)
        if (
            _is_free(ax, box, taken)
            and not coloured.query(shapely.box(*box.transformed(to_map).extents), "intersects").size
        ):
            line = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.6, "shrinkA": 1, "shrinkB": 0}
            ax.annotate("", point, (x, y), textcoords="offset points", arrowprops=line)
            taken.append(box)
            return True
    label.remove()
    return False


def _is_free(ax: Axes, box: Bbox, taken: Sequence[Bbox]) -> bool:
    room = ax.get_window_extent()
    return room.contains(*box.min) and room.contains(*box.max) and not box.count_overlaps(taken)


def _draw_towns(ax: Axes, taken: list[Bbox], *, named: bool) -> None:
    """Where there is no outline, towns show the land as dots, and the largest are named."""
    from hometown.areas.gazetteer.places import towns

    (west, east), (south, north) = ax.get_xlim(), ax.get_ylim()
    near = towns().select("name", "population", "lat", lon=(pl.col("lon") - west) % 360 + west)
    near = near.filter(pl.col("lon") < east, pl.col("lat").is_between(south, north))
    near = near.sort("population", "name", descending=True)
    step = (east - west) / 150
    dots = near.filter(pl.struct(pl.col("lat", "lon") // step).is_first_distinct())
    ax.plot(dots["lon"], dots["lat"], ".", markersize=2.5, markeredgewidth=0, color="#c5ccd3", zorder=0.8)
    wanted = len(taken) + _MOST_TOWNS * named
    for name, lon, lat in near.head(60).select("name", "lon", "lat").rows():
        style: dict[str, Any] = {
            "xytext": (3, 3),
            "textcoords": "offset points",
            "size": "small",
            "bbox": _PLATE,
        }
        if len(taken) < wanted and _place(ax, name, (lon, lat), taken, **style):
            taken[-1] = taken[-1].padded(ax.figure.dpi / 8)
            ax.plot(lon, lat, "o", markersize=3, color=INK, markeredgecolor="white", markeredgewidth=0.5)


def _draw_scale(ax: Axes) -> None:
    length_m = significant(
        MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, np.ptp(ax.get_xlim()) * 0.8)[1], 1
    )
    text = f"{length_m / 1000:,.0f} km" if length_m >= 1000 else f"{length_m:g} m"
    bar = AnchoredSizeBar(
        ax.transData,
        length_m,
        text,
        "upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=ax.transAxes,
        borderpad=0.4,
        sep=3,
        color=FAINT,
        frameon=False,
        label_top=True,
        fontproperties=FontProperties(size="small"),
    )
    ax.add_artist(bar)
