"""One measure of a count as a map, with its legend, scale and names."""

import re
import textwrap
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation, blended_transform_factory
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from hometown.areas.gazetteer.places import towns
from hometown.core.arrays import Bools, Floats
from hometown.core.geo import METRES_PER_DEGREE
from hometown.io.zones.outlines import Shapes
from hometown.report.canvas import FAINT, INK, LINE, Marks, shortened
from hometown.report.colours import WITHHELD, Classes, ink_on
from hometown.report.labels import PLATE, Labeller
from hometown.report.projection import Layout, as_paths
from hometown.report.tables import format_of, heading, significant, tooltips, with_interval

_MANY_ZONES = 400
_MOST_NAMES, _MOST_TOWNS = 25, 10
_MOST_TOWNS_IF_SMALL = 3
_ONE_SCALE_DEGREES = 10
"""Over more latitude than this, no one scale holds for a map in degrees."""
_MOST_NAMES_ASIDE, _ALWAYS_NAMED = 12, 10
_DOT_PT, _SMALL_DOT_PT, _MANY_DOTS = 2.2, 1.4, 100
_NO_ZONE, _BORDER = "#f6f5f2", "#98a2ac"


@dataclass(frozen=True)
class Choropleth:
    """What all periods' maps of one column share."""

    layout: Layout
    column: str
    classes: Classes
    withheld_because: str

    def draw(self, ax: Axes, rows: pl.DataFrame, *, full: bool = True) -> None:
        """Colour the zones by these rows. A small map is not `full`: it has no legend and few names."""
        zones = self.layout.zones.select(
            "zone", "label", name_here=pl.coalesce(pl.col("^name_here$"), pl.lit(None, pl.String))
        ).join(rows.drop("label", strict=False), on="zone", how="left", maintain_order="left")
        unit_per_pt = self._frame(ax, full=full)
        shapes, is_dot = self._shapes(zones, unit_per_pt)
        # No neighbour covers a dot, and no small figure a large one.
        order = np.lexsort([is_dot * zones["accounts"].fill_null(0).to_numpy(), is_dot])
        zones, shapes, is_dot = zones[order], shapes[order], is_dot[order]
        colours = self.classes.colours_of(zones[self.column].to_numpy())
        is_many = zones.height > _MANY_ZONES or not full or not self.layout.unit
        width_pt = 0.2 if is_many else 0.4 if zones.height > _MOST_NAMES else 0.8
        marks = Marks(
            as_paths(shapes),
            names=zones["zone"].to_list(),
            tooltips=self._tooltips(zones),
            facecolors=colours,
            edgecolors=[FAINT if one else "white" for one in is_dot],
            linewidths=np.where(is_dot, 0.4, width_pt),
            alpha=0.9 if self.layout.unit == "degrees" else None,
        )
        ax.add_collection(marks, autolim=False)
        self._draw_ground(ax)
        if not zones[self.column].count():
            words = "No zone can be shown" + f"\n{self.withheld_because}" * full
            ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center", va="center", bbox=PLATE)
        if self.layout.unit == "degrees":
            _draw_towns(ax, most_named=_MOST_TOWNS if full else _MOST_TOWNS_IF_SMALL)
        elif full:
            self._name_zones(ax, zones, shapes, colours)
        if full and zones[self.column].count():
            self.draw_legend(ax, withheld=zones[self.column].has_nulls() or self.layout.is_land_withheld)
        if full and self.layout.unit == "m":
            _draw_scale(ax)
        elif not full and self.layout.unit == "degrees" and np.ptp(ax.get_ylim()) < _ONE_SCALE_DEGREES:
            _draw_scale(ax, METRES_PER_DEGREE / self.layout.stretch, is_inside=True)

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

    def _shapes(self, zones: pl.DataFrame, unit_per_pt: float) -> tuple[Shapes, Bools]:
        """Shown zones that are too small to see become dots, unless they are so many as to be the map."""
        shapes = self.layout.shapes.copy()
        radius = (_DOT_PT if zones["accounts"].count() <= _MANY_DOTS else _SMALL_DOT_PT) * unit_per_pt
        is_dot = (shapely.area(shapes) * self.layout.stretch < radius**2) & (
            zones["accounts"].fill_null(0) > 0
        ).to_numpy()
        is_dot &= len(shapes) <= _MANY_ZONES or bool(self.layout.credit)
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circle = np.column_stack([np.cos(turn), np.sin(turn) / self.layout.stretch])
        centres = shapely.get_coordinates(shapely.point_on_surface(shapes[is_dot]))
        shapes[is_dot] = shapely.polygons(centres[:, None] + radius * circle)
        return shapes, is_dot

    def _draw_ground(self, ax: Axes) -> None:
        """The countries under the zones, and the boxes."""
        colour = WITHHELD if self.layout.is_land_withheld else _NO_ZONE
        land = PathCollection(
            as_paths(self.layout.land),
            facecolors=colour,
            edgecolors="white" if self.layout.is_land_withheld else LINE,
            linewidths=0.35,
            zorder=0.9,
        )
        boxes = as_paths(np.array([*filter(None, [self.layout.edge]), *self.layout.insets.values()], object))
        for shapes in (land, PathCollection(boxes, facecolors="none", edgecolors=_BORDER, linewidths=0.5)):
            ax.add_collection(shapes, autolim=False)

    def _tooltips(self, zones: pl.DataFrame) -> list[str]:
        texts = tooltips(zones.select("label", *with_interval(zones, self.column), pl.col("^accounts$")))
        return [
            text if accounts is not None else f"{label}\n{self.withheld_because}"
            for text, label, accounts in zip(texts, zones["label"], zones["accounts"], strict=True)
        ]

    def _name_zones(self, ax: Axes, zones: pl.DataFrame, shapes: Shapes, colours: Floats) -> None:
        """The largest counts first. A zone that is drawn twice is named once."""
        shapes = shapely.make_valid(shapely.transform(shapes, ax.transData.transform), method="structure")
        write, value = format_of(zones[self.column]), pl.col(self.column)
        labeller = Labeller(ax, shapes[zones[self.column].is_not_null().to_numpy()])
        zones = zones.with_row_index().sort(-pl.col("accounts"), "name_here", "index", nulls_last=True)
        zones = zones.with_columns(label=pl.coalesce("name_here", "label")).unique(
            "zone", keep="first", maintain_order=True
        )
        figures = dict(zones.drop_nulls(self.column).select("label", self.column).rows())
        for title, box in self.layout.insets.items():
            west, east = ax.transData.transform(np.reshape(box.bounds, (2, 2)))[:, 0]
            letters = max(round((east - west) * 72 / ax.figure.dpi / 4.2), 6)
            words = f"{title} {write(figures[title])}" if title in figures else title
            lines = textwrap.wrap(words, letters, break_long_words=False)
            # The end tells more than the start of "United States Virgin Islands".
            text = "…" * (len(lines) > 3) + "\n".join(shortened(line, letters + 3) for line in lines[-3:])
            labeller.write(
                text,
                box.bounds[::3],
                xytext=(0, 2),
                textcoords="offset points",
                size="x-small",
                va="bottom",
                linespacing=1,
                must=True,
            )
        boxes = shapely.transform(np.array([*self.layout.insets.values()], object), ax.transData.transform)
        labeller.taken += list(shapely.boundary(boxes))  # no name or line may stray into another's box
        wanted = zones.filter(value.is_not_null() | (zones.height <= _MOST_NAMES)).head(_MOST_NAMES)
        wanted = wanted.with_row_index("rank").filter(~pl.col("label").is_in(list(self.layout.insets)))
        poles = shapely.get_point(shapely.maximum_inscribed_circle(shapes[wanted["index"]], 1), 0)
        anchors = shapely.get_coordinates(poles)
        unnamed = []
        for (rank, row, label, figure), anchor in zip(
            wanted["rank", "index", "label", self.column].rows(), anchors, strict=True
        ):
            name, number = shortened(label, 28), "withheld" if figure is None else write(figure)
            style: dict[str, Any] = {
                "color": ink_on(colours[row]),
                "ha": "center",
                "va": "center",
                "linespacing": 1,
            }
            point = ax.transData.inverted().transform(anchor)
            forms = product(("small", "x-small"), dict.fromkeys([name, _halved(name)]))
            if (
                not any(
                    labeller.write(f"{text}\n{number}", point, on=shapes[row], size=size, **style)
                    for size, text in forms
                )
                and figure is not None
            ):
                texts = [f"{name} {number}", f"{name}\n{number}", f"{_halved(name)}\n{number}"]
                unnamed.append((rank, list(dict.fromkeys(texts)), shapes[row], anchor))
        unnamed = unnamed[:_MOST_NAMES_ASIDE]
        for place, (rank, texts, shape, anchor) in enumerate(unnamed):
            later = shapely.points(np.reshape([one[-1] for one in unnamed[place + 1 :]], (-1, 2)))
            labeller.write_aside(texts, shape, anchor, later, may_cover=rank < _ALWAYS_NAMED, size="x-small")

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
            *(["boxes are not to scale"] if self.layout.insets else []),
            *(["towns: GeoNames"] if self.layout.unit == "degrees" else []),
            *([f"{self.layout.beyond:,} more beyond the frame"] if self.layout.beyond else []),
        ]
        ax.text(withheld * 74 / width_pt, -below_pt - 24, "; ".join(remarks), **small)
        if self.layout.credit:
            ax.text(0, -below_pt - 35, f"Outlines: {self.layout.credit}", **small).set_fontsize("x-small")


def _halved(name: str) -> str:
    """On two lines, broken at the space or hyphen nearest to its middle."""
    ends = [found.end() for found in re.finditer("[ -]", name)]
    end = min(ends, key=lambda end: abs(2 * end - len(name)), default=0)
    return f"{name[:end].rstrip()}\n{name[end:]}".lstrip("\n")


def _degrees(value: float, sides: str) -> str:
    value = round((value + 180) % 360 - 180, 6)
    return f"{abs(value):g}°{sides[int(value > 0)] if value % 180 else ''}"


def _draw_towns(ax: Axes, *, most_named: int) -> None:
    """Where there is no outline, towns show the land as dots, and the largest are named."""
    (west, east), (south, north) = ax.get_xlim(), ax.get_ylim()
    near = towns().select("name", "population", "lat", lon=(pl.col("lon") - west) % 360 + west)
    near = near.filter(pl.col("lon") < east, pl.col("lat").is_between(south, north))
    near = near.sort("population", "name", descending=True)
    step = (east - west) / 150
    dots = near.filter(pl.struct(pl.col("lat", "lon") // step).is_first_distinct())
    ax.plot(dots["lon"], dots["lat"], ".", markersize=2.5, markeredgewidth=0, color="#c5ccd3", zorder=0.8)
    labeller = Labeller(ax, np.empty(0, object))
    for name, lon, lat in near.head(60).select("name", "lon", "lat").rows():
        style: dict[str, Any] = {
            "xytext": (3, 3),
            "textcoords": "offset points",
            "size": "small",
            "bbox": PLATE,
        }
        if len(labeller.taken) < most_named and labeller.write(name, (lon, lat), clear_pt=10, **style):
            ax.plot(lon, lat, "o", markersize=3, color=INK, markeredgecolor="white", markeredgewidth=0.5)


def _draw_scale(ax: Axes, unit_m: float = 1, *, is_inside: bool = False) -> None:
    length_m = significant(
        MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, np.ptp(ax.get_xlim()) * unit_m * 0.8)[1], 1
    )
    text = f"{length_m / 1000:,.0f} km" if length_m >= 1000 else f"{length_m:g} m"
    bar = AnchoredSizeBar(
        ax.transData,
        length_m / unit_m,
        text,
        "lower right" if is_inside else "upper right",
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
