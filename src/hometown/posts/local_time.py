"""Between UTC and the poster's clock, by the time zone of each post's coordinates."""

from collections.abc import Collection
from functools import cache, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.posts.schema import FIELD_TYPES, LOCAL_TIME

# Look-ups are shared within grid cells whose corners and centre agree. Cells on a border are
# tried again on the next grid, and at last point by point.
_CELLS_PER_DEGREE = (8, 128)
_BORDER = -1


def fill_times(posts: pl.DataFrame, fields: Collection[str]) -> pl.DataFrame:
    """Work out `time` from `local_time` or the reverse, where asked for and missing.

    A post with no point takes its account's most usual zone. Returns the same object if nothing is missing.
    """
    for wanted, given in (("time", LOCAL_TIME), (LOCAL_TIME, "time")):
        if wanted not in fields or not {given, "lat", "lon"} <= set(posts.columns):
            continue
        if wanted in posts.columns and not posts[wanted].has_nulls():
            continue
        found = _convert(posts[given], _zones_of_posts(posts), to=wanted)
        posts = posts.with_columns(
            (pl.coalesce(wanted, found) if wanted in posts.columns else found).alias(wanted)
        )
    return posts


def _zones_of_posts(posts: pl.DataFrame) -> pl.Series:
    if not posts["lat"].has_nulls():
        return pl.Series(zones_at(posts["lat"].to_numpy(), posts["lon"].to_numpy()))
    located = posts["lat"].is_not_null()
    points = posts.select("lat", "lon").filter(located)
    zones = pl.repeat(None, posts.height, dtype=pl.Int16, eager=True)
    zones.scatter(located.arg_true(), zones_at(points["lat"].to_numpy(), points["lon"].to_numpy()))
    usual = pl.col("zone").drop_nulls().mode().min().over("user")
    return posts.select("user", zone=zones).select(pl.col("zone").fill_null(usual)).to_series()


def _convert(times: pl.Series, zones: pl.Series, *, to: str) -> pl.Series:
    converted = pl.repeat(None, len(times), dtype=FIELD_TYPES[to], eager=True)
    rows = pl.DataFrame({"time": times, "zone": zones}).with_row_index()
    parts = [
        (part["index"], _in_zone(part["time"], _zone_names()[zone], to=to))
        for (zone,), part in rows.partition_by("zone", as_dict=True).items()
        if zone is not None
    ]
    if parts:
        converted.scatter(pl.concat(index for index, _ in parts), pl.concat(values for _, values in parts))
    return converted


def _in_zone(times: pl.Series, zone: str, *, to: str) -> pl.Series:
    if to == LOCAL_TIME:
        return times.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return zoned_to_utc(times, zone)


def zoned_to_utc(times: pl.Series, zone: str) -> pl.Series:
    """One zone's clock times in UTC. A repeated hour is its first pass; a skipped one is the next hour."""

    def placed(clock: pl.Series) -> pl.Series:
        return clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")

    zoned = placed(times)
    if zoned.null_count() > times.null_count():
        zoned = zoned.fill_null(placed(times.dt.offset_by("1h")))
    return zoned.dt.convert_time_zone("UTC")


def zones_at(lat: NDArray[np.float64], lon: NDArray[np.float64], level: int = 0) -> NDArray[np.int16]:
    """Each point's time zone, as an index into the list of zone names."""
    if level == len(_CELLS_PER_DEGREE):
        return np.fromiter(map(_zone_of_point, lat.tolist(), lon.tolist()), np.int16, len(lat))
    scale = _CELLS_PER_DEGREE[level]
    width = 360 * scale + 1
    cells = pl.Series(((lat + 90) * scale).astype(np.int64) * width + ((lon + 180) * scale).astype(np.int64))
    distinct = cells.unique()
    found = [_zone_of_cell(*divmod(cell, width), scale) for cell in distinct]
    zones = cells.replace_strict(distinct, found, return_dtype=pl.Int16).to_numpy(writable=True)
    on_border = np.flatnonzero(zones == _BORDER)
    if on_border.size:
        zones[on_border] = zones_at(lat[on_border], lon[on_border], level + 1)
    return zones


@lru_cache(maxsize=2**17)
def _zone_of_cell(row: int, column: int, scale: int) -> int:
    probes = ((0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5))
    zones = {_zone_of_point((row + up) / scale - 90, (column + right) / scale - 180) for up, right in probes}
    return zones.pop() if len(zones) == 1 else _BORDER


def _zone_of_point(lat: float, lon: float) -> int:
    import tzfpy

    name = tzfpy.get_tz(min(max(lon, -179.9999), 179.9999), min(max(lat, -89.9999), 89.9999))
    return _zone_numbers()[name or f"Etc/GMT{-round(lon / 15):+d}"]


@cache
def _zone_names() -> list[str]:
    import tzfpy

    return sorted({*tzfpy.timezonenames(), "Etc/GMT+0"})


@cache
def _zone_numbers() -> dict[str, int]:
    return {name: number for number, name in enumerate(_zone_names())}
