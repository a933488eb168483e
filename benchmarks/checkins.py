"""Simulated check-ins for timing, made once and kept in a folder."""

import subprocess
import sys

import numpy as np
import polars as pl
from measure import SHARED

from hometown.core.geo import distance_m

CENTRE = (41.88, -87.75)
CITIES = {
    "America/Los_Angeles": (34.05, -118.2),
    "America/Denver": (39.7, -105.0),
    "America/Chicago": (41.88, -87.75),
    "America/New_York": (40.75, -74.0),
    "America/Mexico_City": (19.4, -99.1),
    "America/Bogota": (4.7, -74.1),
    "America/Sao_Paulo": (-23.55, -46.6),
    "Europe/London": (51.5, -0.1),
    "Europe/Madrid": (40.4, -3.7),
    "Europe/Zurich": (47.4, 8.5),
    "Europe/Istanbul": (41.0, 29.0),
    "Africa/Lagos": (6.6, 3.35),
    "Africa/Nairobi": (-1.3, 36.8),
    "Asia/Kolkata": (19.1, 72.9),
    "Asia/Jakarta": (-6.2, 106.8),
    "Asia/Manila": (14.6, 121.0),
    "Asia/Tokyo": (35.7, 139.7),
    "Australia/Sydney": (-33.9, 151.1),
}


def checkins(folder, rows, seed=7):
    """A Parquet file in time order with local times and no zone; its true homes lie beside it."""
    path = folder / f"checkins_{rows}.parquet"
    if not path.exists():
        command = [
            SHARED / "tools" / "make_checkins.py",
            rows,
            path.with_suffix(""),
            "--seed",
            seed,
            "--no-csv",
        ]
        subprocess.run([sys.executable, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return path


def worldwide(local_path):
    """The same accounts dealt over many cities, with their times in UTC."""
    path = local_path.with_stem(f"{local_path.stem}_utc")
    if not path.exists():
        posts = pl.read_parquet(local_path)
        parts = [
            posts.filter(pl.col("user") % len(CITIES) == number).with_columns(
                pl.col("time")
                .dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
                .dt.convert_time_zone("UTC"),
                (pl.col("lat") + lat - CENTRE[0]).round(6),
                (pl.col("lon") + lon - CENTRE[1]).round(6),
            )
            for number, (zone, (lat, lon)) in enumerate(CITIES.items())
        ]
        pl.concat(parts).drop_nulls().sort("time").write_parquet(path)
    return path


def share_right(posts_path, homes_path):
    """The share of all accounts whose answer is within 100 m of the true home."""
    truth = pl.read_csv(posts_path.with_name(f"{posts_path.stem}_homes.csv"))
    both = truth.join(pl.read_csv(homes_path), on="user", how="left")
    return float(np.mean(distance_m(both["lat"], both["lon"], both["lat_right"], both["lon_right"]) <= 100))
