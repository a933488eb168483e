"""The areas that an account may be placed in: weather stations, or cells fitted to the teachers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hometown.core.geo import distance_m, to_xyz_m

REACH_KM = 161.0
"""A point farther than this from every candidate is in no area."""
_TOWN_KM = 10.0


@dataclass(frozen=True)
class Candidates:
    """An area is all that lies nearer to one candidate than to any other. It is known by its row."""

    table: pl.DataFrame
    """`lat`, `lon` and `name`. Stations also have `station`, and `region` if their file gave one.

    `with_teachers` adds `teachers`, how many live in the area, and `spread_km`, how far from its centre.
    """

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
        lat, lon = np.asarray(lat, float), np.asarray(lon, float)
        _, area = self._tree.query(to_xyz_m(lat, lon))
        return area, distance_m(lat, lon, self.lat[area], self.lon[area]) / 1000

    def with_teachers(self, teachers: pl.DataFrame) -> Self:
        area, km = self.nearest(teachers["lat"], teachers["lon"])
        area, km = area[km <= REACH_KM], km[km <= REACH_KM]
        counts, usual_km = np.bincount(area, minlength=len(self)), km.mean() if len(km) else _TOWN_KM
        spread_km = (np.bincount(area, km, len(self)) + usual_km) / (counts + 1)
        return type(self)(self.table.with_columns(teachers=counts, spread_km=np.maximum(spread_km, 0.5)))

    @property
    def are_stations(self) -> bool:
        return "station" in self.table.columns

    @cached_property
    def residents(self) -> NDArray[np.float32]:
        """Each area's teachers, and a little more, so that an area with none stays possible."""
        counts = self.table["teachers"].to_numpy()
        return (counts + min(0.5, (counts.sum() + 1) / len(self))).astype(np.float32)

    @cached_property
    def prior(self) -> NDArray[np.float32]:
        return self.residents / self.residents.sum()

    @cached_property
    def apart_km(self) -> NDArray[np.float32]:
        """The distance between each two candidates."""
        rows = [distance_m(lat, lon, self.lat, self.lon) for lat, lon in zip(self.lat, self.lon, strict=True)]
        return np.array(rows, np.float32) / np.float32(1000)

    @cached_property
    def spacing_km(self) -> float:
        """The usual distance from a candidate to the next."""
        second = min(1, len(self) - 1)
        return max(float(np.median(np.partition(self.apart_km, second)[:, second])), 1.0)

    @cached_property
    def same_town(self) -> NDArray[np.float32]:
        """Row j: how much likelier each area is to be home, given a sign that points at j itself."""
        return self._likelihood_ratios(_TOWN_KM, 2)

    @cached_property
    def nearby(self) -> NDArray[np.float32]:
        """As `same_town`, for a sign that points at j or its neighbours."""
        return self._likelihood_ratios(self.spacing_km / 2, 1)

    @cached_property
    def same_region(self) -> NDArray[np.float32]:
        """As `same_town`, for a sign that points at j's part of the map."""
        return self._likelihood_ratios(self.spacing_km * 4, 1.5)

    def _likelihood_ratios(self, scale_km: float, tail: float) -> NDArray[np.float32]:
        closeness = (1 + (self.apart_km / scale_km) ** 2) ** -tail
        return closeness / (closeness @ self.prior)[:, None]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(to_xyz_m(self.lat, self.lon))
