"""Steps 1 to 4 of the paper's preprocessing: geotagged posts, each with an area and a rain label."""

from functools import partial

import numpy as np
import polars as pl

from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.evidence.weather.coverage import nearest_gauge
from hometown.areas.evidence.weather.rain import Rain
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.partitions import Partitions

STATION_KM = 10


def rain_labelled_posts(context: Context, labelled: pl.DataFrame, rain: Rain) -> Partitions:
    """`user`, `text`, `area`, `row` of the rain grid and `wet`. Bots' posts are already gone.

    In a corpus with no geotags, the posts of accounts with a known home count as made at home.
    """
    posts = context.posts
    if not any(posts.map(_has_geotags, label="Looking for geotags")):
        warn("No post is geotagged, so the posts of accounts with a known home are taken as made at home.")
        posts = posts.view(partial(_at_home, labelled.select("user", "lat", "lon")))
    rain_posts = posts.rewrite(partial(_label, context.candidates, rain), label="Labelling posts with rain")
    if not any(rain_posts.map(len, label="Counting labels")):
        raise InputError(
            "The weather records miss the posts' places: no geotagged post was made within "
            f"{STATION_KM} km of a station at an hour that it recorded. Get records for where the posts are."
        )
    return rain_posts


def _has_geotags(posts: pl.DataFrame) -> bool:
    return posts["lat"].count() > 0


def _at_home(homes: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.select("user", "time", "text").join(homes, on="user")


def _label(candidates: CandidateAreas, rain: Rain, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("user", "time", "text", "lat", "lon").drop_nulls()
    area, row = nearest_gauge(candidates, rain, posts, within_km=STATION_KM), rain.rows_at(posts["time"])
    chance = rain.chance[row, area]
    rain_posts = posts.select("user", "text", area=area, row=row, wet=chance > 0)
    return rain_posts.filter((area >= 0) & (row >= 0) & ~np.isnan(chance))
