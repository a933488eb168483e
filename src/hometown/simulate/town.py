"""A made-up coastal town: its districts and census, the homes of those who post, and their trips."""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from hometown.core.geo import moved

# In the open Atlantic, so that no real place is taken for it.
CENTRE = (31.0, -46.0)
TRIP_DAYS = (date(2016, 6, 1), date(2016, 8, 31))

_ISLAND_EAST_M, _ISLAND_RADIUS_M = 400_000, 12_000
_PARK = "The Common"
# Each district's middle in km east and north, its residents, and the part of them that visits the island.
_DISTRICTS = {
    "Old Town": (0.3, 0.2, 31_000, 0.22),
    "Harbourside": (3.6, -1.6, 44_000, 0.48),
    "University": (-0.4, 3.6, 38_000, 0.18),
    "Foundry": (-3.4, -1.0, 47_000, 0.14),
    "Saltmarsh": (0.2, -4.2, 36_000, 0.40),
    "Northgate": (3.4, 5.6, 41_000, 0.15),
    "Lighthouse": (7.6, 3.0, 22_000, 0.30),
    "Orchards": (-4.6, 6.0, 27_000, 0.12),
    "Westfield": (-8.0, 1.6, 39_000, 0.12),
    "Brickworks": (-7.0, -4.4, 33_000, 0.16),
    "South Downs": (-2.8, -7.2, 19_000, 0.20),
    _PARK: (-3.4, 2.4, 40, 0.1),
}
_KEENEST_POSTERS = {"University": 2.2, "Old Town": 1.8, "Harbourside": 1.3, "Westfield": 0.6, "Orchards": 0.7}


@dataclass(frozen=True)
class Town:
    """The truth that a study of the town should find."""

    districts: pl.DataFrame
    """`name`, `population`, and the `share` of all who post that live there."""
    outlines: NDArray[Any]
    homes: pl.DataFrame
    """`user`, `lat`, `lon`, `district`, and whether the person is a `visitor` of the island."""

    def districts_geojson(self) -> str:
        return _geojson(self.outlines, self.districts.select("name", "population").to_dicts())


def simulate_town(people: int, *, seed: int = 0) -> Town:
    """The districts are always the same; the seed draws who posts."""
    rng = np.random.default_rng(seed)
    names = list(_DISTRICTS)
    east_km, north_km, population, travel = np.array(list(_DISTRICTS.values())).T
    outlines = _outlines_m(1000 * np.column_stack([east_km, north_km]))
    posters = population * [_KEENEST_POSTERS.get(name, 1) for name in names]
    share = posters / posters.sum()
    district = rng.choice(len(names), people, p=share)
    points = np.empty((people, 2))
    for number, outline in enumerate(outlines):
        points[district == number] = _scatter(outline, int((district == number).sum()), rng)
    lon, lat = _in_degrees(points).T
    homes = {
        "user": [f"sim{number:06}" for number in range(people)],
        "lat": lat,
        "lon": lon,
        "district": np.array(names)[district],
        "visitor": rng.random(people) < travel[district],
    }
    districts = pl.DataFrame({"name": names, "population": population.astype(int), "share": share})
    return Town(districts, shapely.transform(outlines, _in_degrees), pl.DataFrame(homes))


def island_geojson() -> str:
    """The region that some residents visit."""
    island = shapely.Point(_ISLAND_EAST_M, 0).buffer(_ISLAND_RADIUS_M)
    return _geojson([shapely.transform(island, _in_degrees)], [{"name": "The island"}])


def with_trips(posts: pl.DataFrame, town: Town, *, seed: int = 0) -> pl.DataFrame:
    """The posts, with each visitor's replaced for a week or two by ones from a hotel on the island."""
    rng = np.random.default_rng(seed)
    users = town.homes.filter("visitor")["user"]
    nights = rng.integers(5, 15, len(users))
    first = rng.integers((TRIP_DAYS[1] - TRIP_DAYS[0]).days - nights)
    lon, lat = _in_degrees(rng.uniform(-0.6, 0.6, (len(users), 2)) * _ISLAND_RADIUS_M + [_ISLAND_EAST_M, 0]).T
    arrival = np.datetime64(TRIP_DAYS[0], "us") + first * np.timedelta64(1, "D")
    trips = pl.DataFrame({"user": users, "lat": lat, "lon": lon, "arrival": arrival, "nights": nights})
    trips = trips.with_columns(departure=pl.col("arrival") + pl.duration(days="nights"))
    away = posts.join(trips, on="user", how="left", maintain_order="left").select(
        pl.col("local_time").is_between("arrival", "departure").fill_null(False)
    )
    hotel = trips.select(
        "user",
        "lat",
        "lon",
        local_time=pl.datetime_ranges("arrival", "departure", timedelta(hours=11), closed="right"),
    ).explode("local_time")
    # Posts at even gaps would look like a machine's.
    early = pl.lit(rng.integers(180, size=hotel.height))
    hotel = hotel.with_columns(pl.col("local_time") - pl.duration(minutes=early))
    return pl.concat([posts.filter(~away.to_series()), hotel], how="diagonal").sort("local_time", "user")


def _outlines_m(middles: NDArray[np.float64]) -> NDArray[Any]:
    """The land nearest each middle, bent so that borders wander, with a bay in the south-east."""
    angle = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    radius = 9_800 + sum(
        size * np.sin(waves * angle + waves) for waves, size in ((2, 500), (5, 450), (11, 160))
    )
    land = shapely.Polygon(np.column_stack([1.12 * radius * np.cos(angle), 0.92 * radius * np.sin(angle)]))
    land -= shapely.Point(8_600, -6_200).buffer(5_400)
    cells = shapely.voronoi_polygons(shapely.MultiPoint(middles), extend_to=land, ordered=True)
    straight = shapely.segmentize(shapely.intersection(shapely.get_parts(cells), land), 100)
    return shapely.transform(
        straight, lambda xy: xy + 260 * np.sin(xy[:, ::-1] / 1_100) + 70 * np.sin(xy[:, ::-1] / 290)
    )


def _scatter(outline: Any, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Points spread evenly over a polygon."""
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(outline))
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    area = shapely.area(triangles)
    chosen = corners[rng.choice(len(area), count, p=area / area.sum())]
    return np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), count), chosen)


def _in_degrees(east_north_m: NDArray[np.float64]) -> NDArray[np.float64]:
    lat, lon = moved(*CENTRE, north_m=east_north_m[:, 1], east_m=east_north_m[:, 0])
    return np.column_stack([lon, lat]).round(6)


def _geojson(outlines: Any, properties: list[dict[str, Any]]) -> str:
    features = [
        {"type": "Feature", "properties": about, "geometry": outline.__geo_interface__}
        for outline, about in zip(shapely.orient_polygons(outlines), properties, strict=True)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})
