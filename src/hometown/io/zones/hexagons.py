"""Zones that are the cells of the H3 grid."""

from dataclasses import dataclass
from itertools import repeat
from typing import Self

import h3.api.basic_int as h3
import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from hometown.core.arrays import Floats
from hometown.core.errors import InputError
from hometown.io.zones.outlines import Shapes, joined, polygon_parts

_BATCH = 500_000
_FEW_POINTS, _SAMPLE_STEP = 20_000, 64


@dataclass(frozen=True)
class Hexagons:
    """A zone's `key` is its H3 index."""

    resolution: int

    @classmethod
    def parse(cls, text: str, *, zone_id: str | None, population: str | None) -> Self:
        resolution = text[len("h3:") :].strip()
        if resolution not in map(str, range(16)):
            raise InputError(f"{text}: write h3:N with N from 0 to 15. Cells of h3:8 are about 900 m across.")
        if zone_id or population:
            raise InputError("H3 cells have no properties: --zone-id and --population need a boundary file.")
        return cls(int(resolution))

    @property
    def width_m(self) -> float:
        """The side of a square as large as the mean cell."""
        return h3.average_hexagon_area(self.resolution, "m^2") ** 0.5

    def locate(self, lat: Floats, lon: Floats) -> NDArray[np.int64]:
        """Each point's cell. Where many share cells, the library is asked only about a few of them."""
        cells, rows = np.zeros(len(lat), np.int64), np.arange(len(lat))
        while len(rows) > _FEW_POINTS:
            sample = np.arange(0, len(rows), _SAMPLE_STEP)
            sample_cells = self._locate_each(lat[rows[sample]], lon[rows[sample]])
            if 2 * len(set(sample_cells.tolist())) > len(sample):
                break
            from hometown.io.zones.busy_cells import cells_like_sample

            cells[rows] = found = cells_like_sample(lat[rows], lon[rows], sample, sample_cells, self.width_m)
            rows = rows[found == 0]
            if len(rows) > 0.8 * len(found):
                break
        cells[rows] = self._locate_each(lat[rows], lon[rows])
        return cells

    def _locate_each(self, lat: Floats, lon: Floats) -> NDArray[np.int64]:
        cells = np.empty(len(lat), np.int64)
        for start in range(0, len(lat), _BATCH):
            batch = slice(start, start + _BATCH)
            found = map(h3.latlng_to_cell, lat[batch].tolist(), lon[batch].tolist(), repeat(self.resolution))
            cells[batch] = list(found)
        return cells

    def listing(self, occupied: pl.Series) -> pl.DataFrame:
        """Only the occupied cells, which are therefore private until they prove large enough to show."""
        keys = occupied.unique().sort()
        return pl.DataFrame({"key": keys, "zone": pl.Series(map(h3.int_to_str, keys), dtype=pl.String)})

    def outlines(self, keys: NDArray[np.int64]) -> Shapes:
        rings = [shapely.Polygon(np.fliplr(h3.cell_to_boundary(key))) for key in keys.tolist()]
        return joined(*polygon_parts(np.array(rings, object)), np.arange(len(keys)))
