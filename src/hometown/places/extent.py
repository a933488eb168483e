"""The area that a corpus covers, as far as its places show it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import METRES_PER_DEGREE

_CELL_DEGREES, _NEARLY_ALL = 0.5, 0.97


class Extent(NamedTuple):
    """The area that a corpus covers."""

    box: Floats
    """South, west, north and east of all its places."""
    width_m: float
    """That of a square as large as the ground on which nearly all of them lie."""

    def from_edge_m(self, lat: Floats, lon: Floats) -> Floats:
        """How far inside the box each point lies."""
        south, west, north, east = self.box
        across = np.minimum(lon - west, east - lon) * np.cos(np.radians(lat))
        return np.minimum(np.minimum(lat - south, north - lat), across).clip(0) * METRES_PER_DEGREE


class Ground(NamedTuple):
    """Where one partition's places lie: their box, if there are any, and how many are in each cell."""

    boxes: Floats
    cells: Ints
    places: Ints

    @classmethod
    def of(cls, lat: Floats, lon: Floats) -> "Ground":
        boxes = np.array([[lat.min(), lon.min(), lat.max(), lon.max()]] if len(lat) else []).reshape(-1, 4)
        rows, columns = ((axis + 180) * (1 / _CELL_DEGREES) for axis in (lat, lon))
        counts = np.bincount(rows.astype(np.int32) << 10 | columns.astype(np.int32))
        cells = np.flatnonzero(counts)
        return cls(boxes, cells, counts[cells])


def find_extent(parts: Iterable[Ground]) -> Extent:
    """From every partition's part."""
    boxes, cells, places = map(np.concatenate, zip(*parts, strict=True))
    if not len(boxes):
        return Extent(np.zeros(4), 0)
    box = np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]
    counts = np.sort(np.bincount(cells, places))[::-1]
    covered = (np.searchsorted(counts.cumsum(), _NEARLY_ALL * counts.sum()) + 1) * _CELL_DEGREES**2
    square_degrees = min(covered, np.prod(box[2:] - box[:2])) * np.cos(np.radians(box[::2].mean()))
    return Extent(box, float(square_degrees**0.5 * METRES_PER_DEGREE))
