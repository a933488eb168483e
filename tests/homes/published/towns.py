"""Simulated posts with their labels."""

from functools import cache

import numpy as np
import polars as pl

from hometown.core.geo import distance_m, moved
from hometown.simulate.geotags import simulate_geotags


@cache
def labelled_town(people, seed, median_posts=40):
    """Posts in UTC, where the town lies, and a `--known` table in which a quarter never post from home."""
    north_m, east_m = np.random.default_rng(seed).normal(0, 6_000, (2, people))
    lat, lon = moved(5.6, -0.2, north_m=north_m, east_m=east_m)
    homes = pl.DataFrame({"user": [f"person{number}" for number in range(people)], "lat": lat, "lon": lon})
    posts = simulate_geotags(homes, seed=seed, median_posts=median_posts, posts_at_home=0.8)
    seen_at_home = pl.col("user").is_in(posts.filter("at_home")["user"].implode())
    known = homes.join(posts, on="user", how="semi").select(
        "user", pl.when(seen_at_home).then(pl.col("lat", "lon"))
    )
    return posts.select("user", "lat", "lon", time=pl.col("local_time").dt.replace_time_zone("UTC")), known


def hits(found, known):
    """Whether each found home is within 100 m of the known one."""
    both = found.join(known, on="user", suffix="_known", maintain_order="left")
    return distance_m(*(both[name].to_numpy() for name in ("lat", "lon", "lat_known", "lon_known"))) <= 100
