"""The areas that an account may be placed in: weather stations, or cells fitted to the teachers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hometown.core.geo import distance_m, to_xyz_m


@dataclass(frozen=True)
class Candidates:
    """An area is all that lies nearer to one candidate than to any other. It is known by its row."""

    table: pl.DataFrame
    """`lat`, `lon` and `name`. Stations also have `station`, and `region` if their file gave one."""

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def lat(self) -> NDArray[np.float64]:
        return self.table["lat"].to_numpy()

    @cached_property
    def lon(self) -> NDArray[np.float64]:
        return self.table["lon"].to_numpy()

    def nearest(self, lat: ArrayLike, lon: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each point's area, and its distance in km from that candidate. Points must be finite."""
        _, area = self._tree.query(to_xyz_m(lat, lon))
        return area, distance_m(lat, lon, self.lat[area], self.lon[area]) / 1000

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(to_xyz_m(self.lat, self.lon))
