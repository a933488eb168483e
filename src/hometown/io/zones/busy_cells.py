"""Puts points into the H3 cells that a sample of them fell in, without a call of the library for each."""

import h3.api.basic_int as h3
import numpy as np

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import METRES_PER_DEGREE, to_xyz_m
from hometown.core.kernels import kernel, natural, step

_MOST_CORNERS = 10
_SLOT_BITS = 18
_MARGIN = 1e-10
"""In radians, under a millimetre. The library decides about a point that is nearer to an edge."""


def cells_like_sample(lat: Floats, lon: Floats, sample: Ints, sample_cells: Ints, width_m: float) -> Ints:
    """Each point's cell if a sampled point close by lies in it too, and otherwise 0.

    Args:
        lat: The points.
        lon: Their longitudes.
        sample: The rows of some of them.
        sample_cells: The cells of those.
        width_m: About how wide a cell is.
    """
    cells, numbers = np.unique(sample_cells, return_inverse=True)
    found = _match(lat, lon, sample, numbers, _inward_normals(cells), 2 * METRES_PER_DEGREE / width_m)
    return np.append(cells, 0)[found]


def _inward_normals(cells: Ints) -> Floats:
    """H3 lists corners anticlockwise, and edges are great circles. Spare rows repeat the first edges."""
    rings = [h3.cell_to_boundary(cell) for cell in cells.tolist()]
    corners = np.array([(3 * ring)[: _MOST_CORNERS + 1] for ring in rings])
    xyz = to_xyz_m(corners[..., 0], corners[..., 1])
    normals = np.cross(xyz[:, :-1], np.diff(xyz, axis=1))
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


@kernel
def _match(
    lat: Floats, lon: Floats, sample: Ints, numbers: Ints, normals: Floats, boxes_a_degree: float
) -> Ints:
    """A point's box only suggests a cell, and the edges decide. So boxes may share a slot."""
    suggested, found = np.zeros(1 << _SLOT_BITS, np.int32), np.empty(len(lat), np.int64)
    for index, row in enumerate(sample):
        suggested[_slot(lat[row], lon[row], boxes_a_degree)] = numbers[index]
    for row in range(len(lat)):
        cell = natural(suggested[_slot(lat[row], lon[row], boxes_a_degree)])
        north, east, is_inside = np.radians(lat[row]), np.radians(lon[row]), True
        x, y, z = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
        for edge in range(_MOST_CORNERS):
            height = normals[cell, edge, 0] * x + normals[cell, edge, 1] * y + normals[cell, edge, 2] * z
            is_inside &= height > _MARGIN
        found[row] = cell if is_inside else -1
    return found


@step
def _slot(lat: float, lon: float, boxes_a_degree: float) -> int:
    box = int((lat + 90) * boxes_a_degree) << 32 | int((lon + 180) * boxes_a_degree)
    return box * 0x2545F4914F6CDD1D >> 40 & (1 << _SLOT_BITS) - 1
