"""The areas that an account may be placed in: weather stations, or cells fitted to the labels."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hometown.areas.gazetteer import places as gazetteer
from hometown.core.arrays import Floats, Ints, Singles
from hometown.core.errors import InputError
from hometown.core.geo import arc_m, distance_m, to_lat_lon, to_xyz_m
from hometown.core.messages import note

if TYPE_CHECKING:
    from scipy import sparse

REACH_KM = 161.0
"""A point farther than this from every candidate is in no area."""
_MOST_STATIONS = 4_000
_TOWN_KM = 10.0


@dataclass(frozen=True, eq=False)
class CandidateAreas:
    """An area is all that lies nearer to one candidate than to any other. It is known by its row."""

    table: pl.DataFrame
    """`lat`, `lon` and `name`. Stations also have `station`, and `region` if their file gave one.

    `with_labelled` adds `labelled`, how many live in the area, and `spread_km`, how far from its centre.
    """

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def lat(self) -> Floats:
        return self.table["lat"].to_numpy()

    @cached_property
    def lon(self) -> Floats:
        return self.table["lon"].to_numpy()

    def nearest(self, lat: ArrayLike, lon: ArrayLike) -> tuple[NDArray[np.intp], Floats]:
        """Each point's area, and its distance in km from that candidate. Points must be finite."""
        lat, lon = np.asarray(lat, float), np.asarray(lon, float)
        _, area = self._tree.query(to_xyz_m(lat, lon))
        return area, distance_m(lat, lon, self.lat[area], self.lon[area]) / 1000

    def with_labelled(self, labelled: pl.DataFrame) -> Self:
        area, km = self.nearest(labelled["lat"], labelled["lon"])
        area, km = area[km <= REACH_KM], km[km <= REACH_KM]
        counts, usual_km = np.bincount(area, minlength=len(self)), km.mean() if len(km) else _TOWN_KM
        spread_km = (np.bincount(area, km, len(self)) + usual_km) / (counts + 1)
        return type(self)(self.table.with_columns(labelled=counts, spread_km=np.maximum(spread_km, 0.5)))

    def answers(self, area: NDArray[np.intp]) -> pl.DataFrame:
        """These areas as answers: `lat`, `lon`, the name as `area`, and any `station`."""
        return self.table.select("lat", "lon", pl.col("^station$"), area="name")[area]

    @cached_property
    def towns(self) -> pl.DataFrame:
        """The gazetteer's larger towns that lie in some `area`, with their distance in `km`."""
        listed = gazetteer.towns(gazetteer.LEAST_POPULATION)
        area, km = self.nearest(listed["lat"], listed["lon"])
        return listed.with_columns(area=area, km=km).filter(km <= REACH_KM)

    def shares_of(self, place: pl.Series) -> "sparse.csr_array":
        """The gazetteer's places by areas: the share of each one's people who live in each area."""
        from scipy import sparse

        distinct, row = np.unique(place.to_numpy(), return_inverse=True)
        listed = gazetteer.places()[distinct]
        members = self._wide_shares.filter(pl.col("wide").is_in(listed["place"].implode()))
        area, km = self.nearest(listed["lat"], listed["lon"])
        own = np.flatnonzero((km <= REACH_KM) & ~np.isin(distinct, members["wide"]))
        cells = np.r_[own, np.searchsorted(distinct, members["wide"])], np.r_[area[own], members["area"]]
        return sparse.csr_array(
            (np.r_[np.ones(len(own)), members["part"]], cells), (len(distinct), len(self))
        )[row]

    @cached_property
    def _wide_shares(self) -> pl.DataFrame:
        wide = pl.concat(self.towns[level] for level in gazetteer.PARENTS).drop_nulls()
        members = gazetteer.towns_in(wide, gazetteer.towns(gazetteer.LEAST_POPULATION))
        inside = members.join(self.towns.select("place", "area"), on="place")
        return inside.group_by("wide", "area").agg(pl.col("part").sum()).sort("wide", "area")

    def divisions(self, level: str) -> tuple[Ints, "sparse.csr_array"]:
        """The countries or regions (a column of the gazetteer; -1 for none), and areas' shares in each."""
        return self._divisions[level]

    @cached_property
    def _divisions(self) -> dict[str, tuple[Ints, "sparse.csr_array"]]:
        """By the people who live about as near each centre as its labelled accounts do."""
        from scipy import sparse

        area, km, people = (self.towns[name].to_numpy() for name in ("area", "km", "population"))
        weight = people / (1 + (km / self.table["spread_km"].to_numpy()[area]) ** 2) ** 2
        area, weight = np.r_[area, np.arange(len(self))], np.r_[weight, np.full(len(self), 1_000)]
        listed = pl.concat([self.towns, gazetteer.nearest_towns(self.lat, self.lon)], how="diagonal")
        shares, made = weight / np.bincount(area, weight)[area], {}
        for level in ("in_country", "in_region"):
            division = (
                pl.when(pl.col("km") <= gazetteer.FARTHEST_TOWN_KM).then(level).fill_null(-1).cast(pl.Int64)
            )
            divisions, column = np.unique(listed.select(division).to_series(), return_inverse=True)
            made[level] = divisions, sparse.csr_array((shares.astype(np.float32), (area, column)))
        return made

    @property
    def are_stations(self) -> bool:
        return "station" in self.table.columns

    @cached_property
    def residents(self) -> Singles:
        """Each area's labelled accounts, and a little more, so that an area with none stays possible."""
        counts = self.table["labelled"].to_numpy()
        return (counts + min(0.5, (counts.sum() + 1) / len(self))).astype(np.float32)

    @cached_property
    def prior(self) -> Singles:
        return self.residents / self.residents.sum()

    @cached_property
    def apart_km(self) -> Singles:
        """The distance between each two candidates."""
        from scipy.spatial.distance import cdist

        xyz = to_xyz_m(self.lat, self.lon)
        return (arc_m(cdist(xyz, xyz)) / 1000).astype(np.float32)

    @cached_property
    def spacing_km(self) -> float:
        """The usual distance from a candidate to the next."""
        second = min(1, len(self) - 1)
        return max(float(np.median(np.partition(self.apart_km, second)[:, second])), 1.0)

    @cached_property
    def same_town(self) -> Singles:
        """Row j: how much likelier each area is to be home, given a sign that points at j itself."""
        return self._likelihood_ratios(_TOWN_KM, 2)

    @cached_property
    def nearby(self) -> Singles:
        """As `same_town`, for a sign that points at j or its neighbours."""
        return self._likelihood_ratios(self.spacing_km / 2, 1)

    @cached_property
    def same_region(self) -> Singles:
        """As `same_town`, for a sign that points at j's part of the map."""
        return self._likelihood_ratios(self.spacing_km * 4, 1.5)

    def _likelihood_ratios(self, scale_km: float, tail: float) -> Singles:
        closeness = (1 + (self.apart_km / scale_km) ** 2) ** -tail
        return closeness / (closeness @ self.prior)[:, None]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(to_xyz_m(self.lat, self.lon))


_FEWEST_CELLS, _MOST_CELLS = 100, 600
_LABELLED_PER_CELL = 5
_TIGHT_M = 3_000
_MOST_POINTS = 200_000


def fit_cells(labelled: pl.DataFrame) -> CandidateAreas:
    """Halve the most scattered cell until there are enough, or all are tight."""
    xyz = to_xyz_m(labelled["lat"], labelled["lon"])[:: labelled.height // _MOST_POINTS + 1]
    wanted = min(max(labelled.height // _LABELLED_PER_CELL, _FEWEST_CELLS), _MOST_CELLS)
    cells, made = [(-_scatter(xyz), 0, xyz)], 0
    while len(cells) < wanted and cells[0][0] < 0:
        for half in _halves(heapq.heappop(cells)[2]):
            made += 1
            heapq.heappush(cells, (-_scatter(half), made, half))
    lat, lon = to_lat_lon(np.array([np.median(points, axis=0) for _, _, points in cells]))
    # Rounded, so that a cell with one labelled account does not point at that labelled account's door.
    centres = pl.DataFrame({"lat": lat.round(2), "lon": lon.round(2)}).unique().sort("lat", "lon")
    names = gazetteer.describe_points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
    return CandidateAreas(
        centres.with_columns(name=names).with_columns(name=_numbered_repeats(pl.col("name")))
    )


def station_areas(stations: pl.DataFrame, records: pl.DataFrame | None) -> CandidateAreas:
    """The stations as candidates. Of a very long table, only those with records."""
    if stations.height > _MOST_STATIONS and records is not None:
        recorded = records["station"].unique().cast(pl.String)
        stations = stations.filter(pl.col("station").is_in(recorded.implode()))
        note(f"The table of stations is long, so only the {stations.height:,} with records are candidates.")
    if stations.height > _MOST_STATIONS:
        raise InputError(
            f"There are {stations.height:,} stations, and the limit is {_MOST_STATIONS:,}. "
            "Keep those of the region that you study."
        )
    columns = [name for name in ("station", "lat", "lon", "name", "region") if name in stations.columns]
    return CandidateAreas(stations.select(columns).with_columns(name=_numbered_repeats(pl.col("name"))))


def _numbered_repeats(name: pl.Expr) -> pl.Expr:
    """Names made distinct: Leeds, Leeds (2), Leeds (3)."""
    number = pl.int_range(1, pl.len() + 1).over(name)
    return pl.when(number == 1).then(name).otherwise(pl.format("{} ({})", name, number))


def _scatter(points: Floats) -> float:
    """The sum of squared distances from the centre, or 0 for a cell too tight to split."""
    squares = ((points - points.mean(axis=0)) ** 2).sum(axis=1)
    return float(squares.sum()) if squares.mean() > _TIGHT_M**2 else 0.0


def _halves(points: Floats) -> tuple[Floats, Floats]:
    """Cut across the longest axis where that leaves the least scatter, so rarely through a town."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    order, before = np.argsort(along, kind="stable"), np.arange(1, len(points))
    cut = 1 + np.argmax(np.cumsum(along[order])[:-1] ** 2 / (before * before[::-1]))
    return points[order[:cut]], points[order[cut:]]
