"""Steps 1 to 4 of the paper's preprocessing: geotagged posts, each with an area and a rain label."""

from functools import partial

import numpy as np
import polars as pl

from hometown.areas.candidates import Candidates
from hometown.areas.interfaces import Study
from hometown.areas.weather.coverage import nearest_gauge
from hometown.areas.weather.rain import Rain
from hometown.core.errors import InputError
from hometown.core.notes import warn
from hometown.core.partitions import Partitions

STATION_KM = 10


def labelled_posts(study: Study, teachers: pl.DataFrame, rain: Rain) -> Partitions:
    """`user`, `text`, `area`, `row` of the rain grid and `wet`. The study has already dropped bots' posts.

    In a corpus with no geotags, the posts of accounts with a known home count as made at home.
    """
    posts = study.posts
    if not any(posts.map(_has_geotags, label="Looking for geotags")):
        warn("No post is geotagged, so the posts of accounts with a known home are taken as made at home.")
        posts = posts.view(partial(_at_home, teachers.select("user", "lat", "lon")))
    labelled = posts.rewrite(partial(_label, study.candidates, rain), label="Labelling posts with rain")
    if not any(labelled.map(len, label="Counting labels")):
        raise InputError(
            "The weather records miss the posts' places: no geotagged post was made within "
            f"{STATION_KM} km of a station at an hour that it recorded. Get records for where the posts are."
        )
    return labelled


def _has_geotags(posts: pl.DataFrame) -> bool:
    return posts["lat"].count() > 0


def _at_home(homes: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.select("user", "time", "text").join(homes, on="user")


def _label(candidates: Candidates, rain: Rain, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("user", "time", "text", "lat", "lon").drop_nulls()
    area, row = nearest_gauge(candidates, rain, posts, within_km=STATION_KM), rain.rows_at(posts["time"])
    chance = rain.chance[row, area]
    labelled = posts.select("user", "text", area=area, row=row, wet=chance > 0)
    return labelled.filter((area >= 0) & (row >= 0) & ~np.isnan(chance))
