"""Between UTC and the poster's clock, by the time zone of each post's coordinates."""

from collections.abc import Collection
from functools import cache, lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.dates import clock_to_utc, utc_to_clock
from hometown.io.posts.radii import BOX_CENTRE
from hometown.io.posts.schema import DURATION, FIELD_TYPES, LOCAL_TIME, MINUTES_AHEAD

# Look-ups are shared within grid cells whose corners and centre agree. Cells on a border are
# tried again on the next grid, and at last point by point.
_CELLS_PER_DEGREE = (8, 128)
_BORDER = -1
_DAY_US, _YEAR_DAYS = 86_400_000_000, 365
_CHANGES = 1  # no offset is one microsecond
_OTHER = {"time": LOCAL_TIME, LOCAL_TIME: "time"}


def fill_times(posts: pl.DataFrame, fields: Collection[str], *, by_account: bool) -> pl.DataFrame:
    """Work out `time` from `local_time` or the reverse, where asked for and missing.

    With `by_account`, a post with no point takes its account's most usual zone. A time that was not
    asked for is dropped once it has served. Returns the same object if there is nothing to do.
    """
    for wanted, given in _OTHER.items():
        if wanted not in fields or given not in posts or not ("lat" in posts or "place_west" in posts):
            continue
        if wanted not in posts.columns or posts[wanted].has_nulls():
            found = _convert(posts[given], _zones_of_posts(posts, by_account), to=wanted).alias(wanted)
            posts = posts.with_columns(pl.coalesce(wanted, found) if wanted in posts.columns else found)
        if given not in fields:
            if given == "time" and MINUTES_AHEAD not in posts.columns:  # the hour that autumn repeats is two
                ahead = (posts[LOCAL_TIME].to_physical() - posts["time"].to_physical()) // 60_000_000
                posts = posts.with_columns(ahead.cast(pl.Int16, strict=False).alias(MINUTES_AHEAD))
            still_needed = pl.when(pl.col(wanted).is_null()).then(given)
            posts = posts.with_columns(still_needed) if posts[wanted].has_nulls() else posts.drop(given)
    if by_account and "end_time" in fields and {"time", DURATION} <= {*posts.columns}:
        posts = posts.with_columns(end_time=pl.col("time") + pl.col(DURATION))
    return posts


def known_instants(posts: pl.DataFrame) -> pl.Expr:
    """Each post's time as the input gave it, whichever of the two columns `fill_times` left it in."""
    times = [
        pl.col(name).cast(FIELD_TYPES[LOCAL_TIME]) for name in ("time", LOCAL_TIME) if name in posts.columns
    ]
    if MINUTES_AHEAD in posts.columns:
        ahead = 60_000_000 * pl.col(MINUTES_AHEAD).cast(pl.Int64).fill_null(0)
        times[-1] = (times[-1].to_physical() - ahead).cast(FIELD_TYPES[LOCAL_TIME])
    return pl.coalesce(times or pl.lit(None, FIELD_TYPES[LOCAL_TIME])).alias("instant")


def _zones_of_posts(posts: pl.DataFrame, by_account: bool) -> pl.Series:
    if "place_west" in posts.columns and posts["place_west"].count():
        centres = {axis: pl.coalesce(pl.col(f"^{axis}$"), centre) for axis, centre in BOX_CENTRE.items()}
        is_on_earth = (pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 180)
        posts = posts.select("user", **centres).with_columns(pl.when(is_on_earth).then(pl.col("lat", "lon")))
    elif "lat" not in posts.columns:
        return pl.repeat(None, posts.height, dtype=pl.Int16, eager=True)
    if not posts["lat"].has_nulls():
        return pl.Series(zones_at(posts["lat"].to_numpy(), posts["lon"].to_numpy()))
    located = posts["lat"].is_not_null()
    points = posts.select("lat", "lon").filter(located)
    zones = pl.repeat(None, posts.height, dtype=pl.Int16, eager=True)
    zones.scatter(located.arg_true(), zones_at(points["lat"].to_numpy(), points["lon"].to_numpy()))
    if not by_account:
        return zones
    usual = pl.col("zone").drop_nulls().mode().min().over("user")
    return posts.select("user", zone=zones).select(pl.col("zone").fill_null(usual)).to_series()


def _convert(times: pl.Series, zones: pl.Series, *, to: str) -> pl.Series:
    """A zone's offset is looked up once a day, and post by post only on the days when it changes."""
    if times.is_empty() or times.has_nulls() or zones.has_nulls():
        return _convert_each(times, zones, to=to)
    instants, zone = times.to_physical().to_numpy(), zones.to_numpy()
    years = range(instants.min() // (_YEAR_DAYS * _DAY_US), instants.max() // (_YEAR_DAYS * _DAY_US) + 1)
    present = np.flatnonzero(np.bincount(zone)).tolist()
    if len(present) * len(years) * _YEAR_DAYS > len(times):
        return _convert_each(times, zones, to=to)
    offsets = np.concatenate([_daily_offsets(number, year, to) for number in present for year in years])
    zone_starts = (np.searchsorted(present, np.arange(present[-1] + 1)) * len(years) - years[0]) * _YEAR_DAYS
    slots = instants // _DAY_US
    slots += zone_starts.take(zone)
    result = offsets.take(slots)
    changing = np.flatnonzero(result == _CHANGES)
    result += instants
    if changing.size:
        result[changing] = _convert_each(times[changing], zones[changing], to=to).to_physical()
    return pl.Series(result).cast(FIELD_TYPES[to])


@lru_cache(maxsize=4_096)
def _daily_offsets(zone: int, year: int, to: str) -> NDArray[np.int64]:
    """What to add on each day of a 365-day block since 1970, or `_CHANGES` on a day with two offsets."""
    midnights = pl.Series((year * _YEAR_DAYS + np.arange(_YEAR_DAYS + 1)) * _DAY_US)
    converted = _in_zone(midnights.cast(FIELD_TYPES[_OTHER[to]]), _zone_names()[zone], to=to)
    offsets = (converted.to_physical() - midnights).to_numpy()
    return np.where(offsets[:-1] == offsets[1:], offsets[:-1], _CHANGES)


def _convert_each(times: pl.Series, zones: pl.Series, *, to: str) -> pl.Series:
    converted = pl.repeat(None, len(times), dtype=FIELD_TYPES[to], eager=True)
    rows = pl.DataFrame({"time": times, "zone": zones}).with_row_index().drop_nulls()
    parts = [
        (part["index"], _in_zone(part["time"], _zone_names()[zone], to=to))
        for (zone,), part in rows.partition_by("zone", as_dict=True).items()
    ]
    if parts:
        converted.scatter(pl.concat(index for index, _ in parts), pl.concat(values for _, values in parts))
    return converted


def _in_zone(times: pl.Series, zone: str, *, to: str) -> pl.Series:
    return utc_to_clock(times, zone) if to == LOCAL_TIME else clock_to_utc(times, zone)


def zones_at(lat: NDArray[np.float64], lon: NDArray[np.float64], level: int = 0) -> NDArray[np.int16]:
    """Each point's time zone, as an index into the list of zone names."""
    if level == len(_CELLS_PER_DEGREE):
        return np.fromiter(map(_zone_of_point, lat.tolist(), lon.tolist()), np.int16, len(lat))
    scale = _CELLS_PER_DEGREE[level]
    width = 360 * scale + 1
    cells = ((lat + 90) * scale).astype(np.uint32) * np.uint32(width) + ((lon + 180) * scale).astype(
        np.uint32
    )
    distinct = np.sort(pl.Series(cells).unique().to_numpy())
    found = np.array([_zone_of_cell(*divmod(cell, width), scale) for cell in distinct.tolist()], np.int16)
    if level == 0:  # coarse enough for a table of the whole Earth
        table = np.empty(180 * scale * width + width, np.int16)
        table[distinct] = found
        zones = table.take(cells)
    else:
        zones = found[np.searchsorted(distinct, cells)]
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
