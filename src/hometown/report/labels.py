"""Writes zones' names on a map: on the zone where there is room, or else at the end of a short line."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation

from hometown.core.arrays import Floats
from hometown.io.zones.outlines import Shapes
from hometown.report.canvas import INK

PLATE = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}
_ON_ITS_ZONE, _HARDLY_COVERED = 0.99, 0.05
"""Of a name's box. A name that lies more on other ground would be hard to read, or seem to be another's."""
_DISTANCES_PT = np.array([5, 10, 16, 24, 34, 46, 60])
_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_COVERING_PT, _CROSSING = 60, 1.5
"""What a name over coloured ground costs, as a length of line; and a line over it, per unit of length."""
_LATER_FORM_PT = 4


@dataclass
class Labeller:
    """All shapes here are in the axes' pixels."""

    ax: Axes
    coloured: Shapes
    """The zones that have a figure."""
    taken: list[Any] = field(default_factory=list)
    """The boxes of the names so far, their lines, and whatever else must stay clear."""

    def __post_init__(self) -> None:
        self._tree = shapely.STRtree(self.coloured)
        self._frame = shapely.box(*self.ax.get_window_extent().extents)
        self._pt = self.ax.figure.dpi / 72

    def write(
        self, text: str, point: Any, *, on: Any = None, must: bool = False, clear_pt: float = 1, **style: Any
    ) -> bool:
        """Write at a point of the map, unless that would leave the map or the shape, or cover a name."""
        label = self.ax.annotate(text, point, **style)
        box = shapely.box(*label.get_window_extent().extents)
        fits = on is None or box.intersection(on).area >= _ON_ITS_ZONE * box.area
        if must or (fits and self._are_free(np.array([box]))[0]):
            self.taken.append(box.buffer(clear_pt * self._pt, join_style="mitre"))
            return True
        label.remove()
        return False

    def write_aside(
        self,
        forms: Sequence[str],
        shape: Any,
        anchor: Floats,
        later: Shapes,
        *,
        may_cover: bool,
        **style: Any,
    ) -> bool:
        """One of a name's forms, at the end of the shortest line that crosses no other, on blank ground.

        The line starts at the `anchor` in the zone's `shape`. The points of `later` names are kept clear.
        """
        point = self.ax.transData.inverted().transform(anchor)
        style |= {"textcoords": "offset points", "ha": "center", "va": "center", "linespacing": 1}
        label = self.ax.annotate("", tuple(point), (0, 0), **style)
        halves = []
        for text in forms:
            label.set_text(text)
            halves.append(np.array(label.get_window_extent().size) / 2 + self._pt)
        form, far_pt, turn = map(np.ravel, np.meshgrid(range(len(forms)), _DISTANCES_PT, _TURNS))
        half, heading = np.array(halves)[form], np.column_stack([np.cos(turn), np.sin(turn)])
        ends = anchor + heading * far_pt[:, None] * self._pt
        centres = ends + half * (heading / np.abs(heading).max(axis=1, keepdims=True)).round(3)
        boxes = shapely.box(*(centres - half).T, *(centres + half).T)
        lines = shapely.linestrings(np.stack([np.broadcast_to(anchor, ends.shape), ends], axis=1))
        covered = self._over_colour(boxes, shapely.area) / shapely.area(boxes)
        crossed_pt = self._over_colour(shapely.difference(lines, shape), shapely.length) / self._pt
        cost = far_pt + _COVERING_PT * np.sqrt(covered) + _CROSSING * crossed_pt + _LATER_FORM_PT * form
        cost += _COVERING_PT * np.sqrt(shapely.area(shapely.intersection(boxes, shape)) / shape.area)
        is_allowed = self._are_free(boxes) & self._are_free(lines) & (may_cover | (covered < _HARDLY_COVERED))
        for shapes in (boxes, lines):
            cost[shapely.STRtree(later).query(shapes, "dwithin", 2 * self._pt)[0]] += 2 * _COVERING_PT
        if not is_allowed.any():
            label.remove()
            return False
        best = np.where(is_allowed, cost, np.inf).argmin()
        label.set(text=forms[form[best]], position=(centres[best] - anchor) / self._pt)
        label.set_bbox(PLATE if covered[best] else None)
        self._draw_line(point, (ends[best] - anchor) / self._pt)
        self.taken += [boxes[best], lines[best].buffer(self._pt)]
        return True

    def _draw_line(self, point: Floats, end_pt: Floats) -> None:
        line = {"arrowstyle": "-", "color": INK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 0}
        line["path_effects"] = [withStroke(linewidth=1.2, foreground="white", alpha=0.7)]  # over dark zones
        self.ax.add_artist(
            Annotation("", tuple(point), tuple(end_pt), textcoords="offset points", arrowprops=line)
        )
        self.ax.plot(*point, "o", markersize=2.2, color=INK, markeredgecolor="white", markeredgewidth=0.4)

    def _are_free(self, shapes: Shapes) -> np.ndarray:
        is_free = shapely.covers(self._frame, shapes)
        is_free[shapely.STRtree(self.taken).query(shapes, "intersects")[0]] = False
        return is_free

    def _over_colour(self, shapes: Shapes, measure: Any) -> Floats:
        shape, zone = self._tree.query(shapes, "intersects")
        overlaps = measure(shapely.intersection(shapes[shape], self.coloured[zone]))
        return np.bincount(shape, overlaps, len(shapes)).astype(float)
