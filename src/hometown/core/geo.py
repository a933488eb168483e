"""Distances and positions on a spherical Earth. Latitude always comes first."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180


def to_xyz_m(lat: ArrayLike, lon: ArrayLike) -> NDArray[np.float64]:
    """Earth-centred positions on a last axis of 3: no special case at the poles or at 180°."""
    north, east = np.radians(lat), np.radians(lon)
    ring_m = EARTH_RADIUS_M * np.cos(north)
    return np.stack([ring_m * np.cos(east), ring_m * np.sin(east), EARTH_RADIUS_M * np.sin(north)], axis=-1)


def to_lat_lon(xyz: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The point on the surface above each Earth-centred position."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    return np.degrees(np.arctan2(z, np.sqrt(x * x + y * y))), np.degrees(np.arctan2(y, x))


def distance_m(lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike) -> NDArray[np.float64]:
    """Great-circle distance; the two sides broadcast against each other."""
    north, east, to_north, to_east = (
        np.radians(np.asarray(axis, float)) for axis in (lat, lon, to_lat, to_lon)
    )
    across = np.cos(north) * np.cos(to_north) * np.sin((east - to_east) / 2) ** 2
    return arc_m(2 * EARTH_RADIUS_M * np.sqrt(np.sin((north - to_north) / 2) ** 2 + abs(across)))


def arc_m(chord_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """The great-circle distance between points that are this far apart in a straight line."""
    return 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(chord_m / (2 * EARTH_RADIUS_M), 1))


def moved(
    lat: ArrayLike, lon: ArrayLike, *, north_m: ArrayLike, east_m: ArrayLike
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points shifted by distances that are small beside the distance to a pole."""
    new_lon = np.add(lon, np.divide(east_m, METRES_PER_DEGREE * np.cos(np.radians(lat))))
    return np.add(lat, np.divide(north_m, METRES_PER_DEGREE)), (new_lon + 180) % 360 - 180
