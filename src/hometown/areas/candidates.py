"""The areas that an account may be placed in: weather stations, or cells and regions fitted to the labels."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hometown.areas.gazetteer import places as gazetteer
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.errors import InputError
from hometown.core.geo import arc_m, distance_m, to_lat_lon, to_xyz_m
from hometown.core.messages import note

if TYPE_CHECKING:
    from scipy import sparse

REACH_KM = 161.0
"""A point farther than this from every candidate is in no area."""
_MOST_STATIONS = 4_000
TOWN_KM = 10.0
_PARTS_OF_THE_MAP, _MOST_GROUPS = (8, 64), 100


@dataclass(frozen=True, eq=False)
class CandidateAreas:
    """An area is all that lies nearer to one candidate than to any other. It is known by its row.

    A wide area is a region or a country, less what its own cells and regions take. Those come last.
    """

    table: pl.DataFrame
    """`lat`, `lon` and `name`. Stations also have `station`, and `region` if their file gave one.
    Wide areas have their ISO 3166 `code`.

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

    @cached_property
    def is_wide(self) -> Bools:
        return self._wide.is_not_null().to_numpy()

    @cached_property
    def _wide(self) -> pl.Series:
        """Each area's place in the gazetteer, if it is wide."""
        if "code" not in self.table.columns:
            return pl.repeat(None, len(self), dtype=pl.Int32, eager=True)
        coded = gazetteer.places().drop_nulls("code")
        return self.table["code"].replace_strict(coded["code"], coded["place"], default=None)

    def nearest(
        self, lat: ArrayLike, lon: ArrayLike, towns: pl.DataFrame | None = None
    ) -> tuple[NDArray[np.intp], Floats]:
        """Each point's area, and its km from that candidate, or 0 in a wide one. Points must be finite.

        Give their nearest `towns` if those are at hand.
        """
        lat, lon = np.asarray(lat, float), np.asarray(lon, float)
        area, km = np.zeros(len(lat), np.intp), np.full(len(lat), np.inf)
        if not self.is_wide.all():
            area = self._tree.query(to_xyz_m(lat, lon))[1]
            km = distance_m(lat, lon, self.lat[area], self.lon[area]) / 1000
        if not self.is_wide.any():
            return area, km
        towns = gazetteer.nearest_towns(lat, lon) if towns is None else towns
        cell, is_taken, wide = area, np.zeros(len(lat), bool), np.flatnonzero(self.is_wide)
        for level in ("in_region", "in_country"):
            own = towns[level].fill_null(-1).replace_strict(self._wide[wide], wide, default=-1).to_numpy()
            is_beside = (self._towns_at[level].gather(cell) == towns[level]).fill_null(False).to_numpy()
            is_left = (own >= 0) & ~is_taken & ~(is_beside & (km <= REACH_KM))
            area, km, is_taken = np.where(is_left, own, area), np.where(is_left, 0, km), is_taken | (own >= 0)
        return area, km

    @cached_property
    def _towns_at(self) -> pl.DataFrame:
        return gazetteer.nearest_towns(self.lat, self.lon)

    def shares_of_labels(self, labelled: pl.DataFrame) -> "sparse.csr_array":
        """Labels by areas. A row sums to 1, or to 0 if most of the label's people are in no area."""
        from scipy import sparse

        is_point = labelled["place"].is_null().to_numpy()
        area, km = self.nearest(labelled["lat"].filter(is_point), labelled["lon"].filter(is_point))
        cells = np.flatnonzero(is_point)[km <= REACH_KM], area[km <= REACH_KM]
        points = sparse.csr_array((np.ones(len(cells[0])), cells), (labelled.height, len(self)))
        if is_point.all():
            return points
        shares = self.shares_of(labelled["place"].fill_null(labelled["place"].max()))
        inside = shares.sum(axis=1)
        return points + sparse.diags_array((~is_point & (inside >= 0.5)) / inside.clip(0.5)) @ shares

    def with_labelled(self, labelled: pl.DataFrame) -> Self:
        points = labelled.filter(pl.col("place").is_null())
        area, km = self.nearest(points["lat"], points["lon"])
        area, km = area[km <= REACH_KM], km[km <= REACH_KM]
        counts, usual_km = np.bincount(area, minlength=len(self)), km.mean() if len(km) else TOWN_KM
        spread_km = np.maximum((np.bincount(area, km, len(self)) + usual_km) / (counts + 1), 0.5)
        if self.is_wide.any():
            spread_km = np.where(self.is_wide, self.table["spread_km"], spread_km)
        return type(self)(
            self.table.with_columns(labelled=self.shares_of_labels(labelled).sum(axis=0), spread_km=spread_km)
        )

    def answers(self, area: NDArray[np.intp]) -> pl.DataFrame:
        """These areas as answers: `lat`, `lon`, the name as `area`, and any `station`."""
        return self.table.select("lat", "lon", pl.col("^station$"), area="name")[area]

    @cached_property
    def towns(self) -> pl.DataFrame:
        """The gazetteer's larger towns that lie in some `area`, with their distance in `km`."""
        listed = gazetteer.towns(gazetteer.LEAST_POPULATION)
        area, km = self.nearest(listed["lat"], listed["lon"], listed)
        return listed.with_columns(area=area, km=km).filter(km <= REACH_KM)

    @cached_property
    def people(self) -> Floats:
        """Those of each area's towns. One with no town is taken to have a small one."""
        return np.bincount(self.towns["area"], self.towns["population"], len(self)).clip(
            gazetteer.LEAST_POPULATION
        )

    def shares_of(self, place: pl.Series) -> "sparse.csr_array":
        """The gazetteer's places by areas: the share of each one's people who live in each area."""
        from scipy import sparse

        distinct, row = np.unique(place.to_numpy(), return_inverse=True)
        listed = gazetteer.places()[distinct]
        members = self._wide_shares.filter(pl.col("wide").is_in(listed["place"].implode()))
        area, km = self.nearest(listed["lat"], listed["lon"], listed)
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
        listed = pl.concat([self.towns, self._towns_at], how="diagonal")
        shares, made = weight / np.bincount(area, weight)[area], {}
        for level in ("in_country", "in_region"):
            division = (
                pl.when(pl.col("km") <= gazetteer.FARTHEST_TOWN_KM).then(level).fill_null(-1).cast(pl.Int64)
            )
            divisions, column = np.unique(listed.select(division).to_series(), return_inverse=True)
            made[level] = divisions, sparse.csr_array((shares.astype(np.float32), (area, column)))
        return made

    @cached_property
    def covered_share(self) -> float:
        """Of the people of the labelled accounts' countries, those who live in some area."""
        countries, shares = self.divisions("in_country")
        covered = self.shares_of(pl.Series(countries.clip(0))).sum(axis=1)
        return float(np.clip(self.prior @ shares @ covered, 0, 1))

    @cached_property
    def groups(self) -> Singles:
        """Areas by the groups that labels may favour: countries, regions, and parts of the map of two sizes.

        Each area's squares sum to 1, or less if its region or country is one of the many smallest.
        """
        xyz, members = to_xyz_m(self.lat, self.lon), []
        for level in ("in_country", "in_region"):
            members.append(self.divisions(level)[1].argmax(axis=1))
        for wanted in _PARTS_OF_THE_MAP:
            members.append((xyz @ to_xyz_m(*_cell_centres(xyz, wanted)).T).argmax(axis=1))
        largest = (
            np.argsort(-np.bincount(group, self.prior), kind="stable")[:_MOST_GROUPS] for group in members
        )
        levels = [
            np.equal.outer(group, np.intersect1d(group, kept))
            for group, kept in zip(members, largest, strict=True)
        ]
        levels = [level for level in levels if level.shape[1] > 1] or levels[:1]
        return (np.hstack(levels) / np.sqrt(len(levels))).astype(np.float32)

    @property
    def are_stations(self) -> bool:
        return "station" in self.table.columns

    @cached_property
    def residents(self) -> Singles:
        """Each area's labelled accounts, and a little more, so that an area with none stays possible.

        Stations get more, as far as their counts differ only by chance (a gamma prior, fitted by moments).
        """
        counts = self.table["labelled"].to_numpy()
        mean, more = counts.mean(), min(0.5, (counts.sum() + 1) / len(self))
        if self.are_stations and mean:
            more = max(more, mean**2 / max(counts.var() - mean, mean * np.sqrt(2 / len(self))))
        return (counts + more).astype(np.float32)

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
        return self._likelihood_ratios(TOWN_KM, 2)

    @cached_property
    def round_a_town(self) -> "sparse.csr_array":
        """Row j: where those live who name a town in j."""
        from scipy import sparse

        shares = self.same_town * self.prior
        shares *= shares >= 0.001
        return sparse.csr_array(shares / shares.sum(axis=1, keepdims=True, dtype=float))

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

        return KDTree(to_xyz_m(self.lat, self.lon)[~self.is_wide])


_FEWEST_CELLS, _MOST_CELLS = 100, 600
_LABELLED_PER_CELL = 5
_TIGHT_M = 3_000
_MOST_POINTS = 200_000


def fit_areas(labelled: pl.DataFrame) -> CandidateAreas:
    """Cells for the labels that are points, and then the rest of each region or country that labels name."""
    points = labelled.filter(pl.col("place").is_null())
    table = (
        _fit_cells(points)
        if points.height
        else pl.DataFrame(schema={"lat": float, "lon": float, "name": str})
    )
    if points.height < labelled.height:
        table = pl.concat([table, _wide_areas(table, labelled["place"].drop_nulls())], how="diagonal")
    return CandidateAreas(table.with_columns(name=_numbered_repeats(pl.col("name"))))


def _fit_cells(labelled: pl.DataFrame) -> pl.DataFrame:
    xyz = to_xyz_m(labelled["lat"], labelled["lon"])[:: labelled.height // _MOST_POINTS + 1]
    lat, lon = _cell_centres(xyz, min(max(labelled.height // _LABELLED_PER_CELL, _FEWEST_CELLS), _MOST_CELLS))
    # Rounded, so that a cell with one labelled account does not point at that labelled account's door.
    centres = pl.DataFrame({"lat": lat.round(2), "lon": lon.round(2)}).unique().sort("lat", "lon")
    return centres.with_columns(
        name=gazetteer.describe_points(centres["lat"].to_numpy(), centres["lon"].to_numpy())
    )


def _cell_centres(xyz: Floats, wanted: int) -> tuple[Floats, Floats]:
    """Halve the most scattered cell until there are enough, or all are tight."""
    cells, made = [(-_scatter(xyz), 0, xyz)], 0
    while len(cells) < wanted and cells[0][0] < 0:
        for half in _halves(heapq.heappop(cells)[2]):
            made += 1
            heapq.heappush(cells, (-_scatter(half), made, half))
    return to_lat_lon(np.array([np.median(points, axis=0) for _, _, points in cells]))


def _wide_areas(cells: pl.DataFrame, place: pl.Series) -> pl.DataFrame:
    """Those that are left with a labelled account, the commonest first, each centred on its own people."""
    # A region with too few labels for a cell counts toward its country.
    rare = pl.len().over("place") < _LABELLED_PER_CELL
    named = (
        gazetteer.places()[place]
        .select(place=pl.when(rare).then("in_country").otherwise("place"))
        .drop_nulls()
    )
    counts = (
        named["place"]
        .value_counts(name="labels")
        .sort("labels", "place", descending=[True, False])
        .head(_MOST_CELLS)
    )
    listed = gazetteer.places()[counts["place"]]
    wide = listed.select("lat", "lon", "code", name=gazetteer.full_names(listed["place"]))
    trial = CandidateAreas(pl.concat([cells, wide], how="diagonal"))
    labels = (counts["labels"].to_numpy() @ trial.shares_of(counts["place"]))[cells.height :]
    towns = trial.towns.select("lat", "lon", "population", area=pl.col("area") - cells.height)
    own = wide.select("lat", "lon", population=1, area=pl.int_range(pl.len()))
    towns = pl.concat([towns.filter(pl.col("area") >= 0), own], how="vertical_relaxed")
    xyz, people, area = (
        to_xyz_m(towns["lat"], towns["lon"]),
        towns["population"].to_numpy(),
        towns["area"].to_numpy(),
    )

    def means(values: Floats) -> Floats:
        return np.bincount(area, people * values) / np.bincount(area, people)

    # The town that is large and near the middle, as the middle itself may be at sea or abroad.
    apart_m = np.linalg.norm(xyz - np.column_stack([means(axis) for axis in xyz.T])[area], axis=1)
    merit = np.sqrt(people) / (apart_m + means(apart_m)[area] / 2 + 1) ** 2
    centres = (
        towns.with_columns(merit=merit).sort("area", "merit").unique("area", keep="last", maintain_order=True)
    )
    spread_m = means(np.linalg.norm(xyz - to_xyz_m(centres["lat"], centres["lon"])[area], axis=1))
    wide = wide.with_columns(centres["lat", "lon"], spread_km=np.maximum(spread_m / 1000, TOWN_KM))
    return wide.filter(labels >= 0.5)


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
