"""The table of stations, and which of them a download's site is."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from hometown.core.arrays import Floats
from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.geo import distance_m
from hometown.core.messages import warn
from hometown.core.options import ReadOptions, Source
from hometown.io.tables import LAT_ALIASES, LON_ALIASES, Column, read_table
from hometown.io.weather.records import Site

# Open-Meteo answers for its own grid point, which may be this far from the place asked for.
_SAME_PLACE_KM = 25
_SAME_GAUGE_KM = 3
_FAULTY_SHARE = 0.01
_STATIONS_NAMED = 10
_NAMES = ("station", "usaf", "name_ja", "name")
_COLUMNS = {
    "station": Column("id", ("station_id", "id", "ghcn_id", "code"), required=False),
    "usaf": Column("id", required=False),
    "wban": Column("id", required=False),
    "name": Column("text", ("station_name",), required=False),
    "name_ja": Column("text", required=False),
    "lat": Column("degrees", LAT_ALIASES),
    "lon": Column("degrees", LON_ALIASES),
    "region": Column("text", ("prefecture", "state", "province"), required=False),
}


def read_stations(source: Source, options: ReadOptions) -> pl.DataFrame:
    """`station`, `name`, `lat` and `lon`, with `region` and the like if given: one row a station, by id.

    A station with no id goes by its name, and one with no name by its id.
    """
    where = f"{source}: " if is_path(source) else ""
    table = read_table(source, _COLUMNS, options, what="table of stations")
    if "station" not in table.columns and {"usaf", "wban"} <= set(table.columns):
        table = table.with_columns(station=pl.col("usaf").str.zfill(6) + "-" + pl.col("wban").str.zfill(5))
    names = [name for name in _NAMES if name in table.columns]
    if not names:
        raise InputError(f"{where}the table of stations needs a `station` or a `name` column.")
    table = table.with_columns(station=pl.coalesce(names), name=pl.coalesce(reversed(names))).unique()
    stations = table.drop_nulls(["station", "lat", "lon"]).sort("station")
    if stations.height < table.height:
        warn(f"{where}left out {table.height - stations.height:,} stations with no name or no coordinates.")
    # These names end up in tables and on terminals.
    stations = stations.with_columns(cs.string().str.replace_all(r"\p{Cc}", " "))
    return _without_faults(stations, where)


def _without_faults(stations: pl.DataFrame, where: str) -> pl.DataFrame:
    """A stray row is left out, as NOAA's own list has some. Many are a sign that the whole table is wrong."""
    if stations.is_empty():
        raise InputError(f"{where}the table has no station with coordinates.")
    on_earth = pl.col("lat").is_between(-90, 90) & pl.col("lon").is_between(-180, 180)
    off_earth = "is not on Earth", "Give `lat` and `lon` in degrees, and check that they are not swapped"
    faults = [
        (*off_earth, ~on_earth, min(2, stations.height // 2)),
        ("is listed twice, differently", "Keep one row", pl.col("station").is_duplicated(), 0),
    ]
    for fault, advice, has_it, always_few in faults:
        faulty = stations.filter(has_it)["station"]
        if len(faulty) > max(always_few, _FAULTY_SHARE * stations.height):
            raise InputError(f"{where}station {faulty[0]} {fault}. {advice}.")
        if names := faulty.unique(maintain_order=True).to_list():
            listed = ", ".join(names[:_STATIONS_NAMED]) + ", …" * (len(names) > _STATIONS_NAMED)
            warn(f"{where}left out each station that {fault}: {listed}. {advice}.")
        stations = stations.filter(~has_it)
    return stations


class StationFinder:
    """Finds a gauge by id, else by name, else by its coordinates; and the stations of a model's grid."""

    def __init__(self, stations: pl.DataFrame) -> None:
        self._ids = stations["station"].to_list()
        self._places = stations
        self._indexes = [_index(stations[name], self._ids) for name in _NAMES if name in stations.columns]

    def find(self, site: Site, where: object) -> str | None:
        """The station's id, or None if the table does not list it."""
        for name in site.names:
            if name in self._indexes[0].get(_key(name), ()):
                return name
            for index in self._indexes:
                match index.get(_key(name)):
                    case [station]:
                        return station
                    case [_, _, *_] as several:
                        raise InputError(
                            f"{where}: {name} could be station {' or '.join(several)}. "
                            "Put its id in place of its name, or list only one of them in --stations."
                        )
        if site.point is None:
            return None
        km = self._km_from(site.point)
        return self._ids[km.argmin()] if km.min() <= _SAME_GAUGE_KM else None

    def served_by(
        self, points: Sequence[tuple[float, float]], gauged: Collection[str]
    ) -> dict[str, list[int]]:
        """The grid points whose records each station takes, nearest first.

        A point serves its nearest station, and every station with no gauge that has no nearer point.
        """
        links: set[tuple[float, int, int]] = set()
        least_km, nearest = np.full(len(self._ids), np.inf), np.zeros(len(self._ids), int)
        for point, km in enumerate(map(self._km_from, points)):
            links.add((km.min(), int(km.argmin()), point))
            nearest[km < least_km], least_km = point, np.minimum(km, least_km)
        ungauged = (row for row, station in enumerate(self._ids) if station not in gauged)
        links.update((least_km[row], row, int(nearest[row])) for row in ungauged)
        served = defaultdict(list)
        for away_km, row, point in sorted(links):
            if away_km <= _SAME_PLACE_KM:
                served[self._ids[row]].append(point)
        return served

    def _km_from(self, point: tuple[float, float]) -> Floats:
        return np.asarray(distance_m(*point, self._places["lat"], self._places["lon"])) / 1000

    def points(self, names: pl.Series, where: object) -> pl.DataFrame:
        """`station`, as named, with `lat` and `lon` if it is listed."""
        ids = pl.Series([self.find(Site((name,)), where) for name in names], dtype=pl.String)
        listed = self._places.select("lat", "lon", id="station")
        return pl.DataFrame({"station": names, "id": ids}).join(listed, on="id").drop("id")


def _index(names: pl.Series, ids: list[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name, station in zip(names, ids, strict=True):
        if name is not None:
            index[_key(name)].append(station)
    return index


def _key(name: str) -> str:
    """Spreadsheets drop an id's leading zeros."""
    return name.strip().casefold().lstrip("0")
