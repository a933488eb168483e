from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown.areas.candidates import fit_areas
from hometown.areas.task import AreasTask, area_fields
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.schema import PLACE_BOX
from hometown.simulate.geotags import simulate_geotags

CHICAGO, DENVER = {"lat": 41.85, "lon": -87.65}, {"lat": 39.74, "lon": -104.98}


def box(*sides):
    return dict(zip(PLACE_BOX, sides, strict=True))


def labels_of(posts, known=None, **reading):
    with open_corpus(posts, area_fields(), reading) as corpus:
        return AreasTask(known=known).prepare(corpus, reading).labelled


def test_who_stays_in_one_area():
    noon = datetime(2023, 5, 1, 18, tzinfo=UTC)
    days = {
        "stays": [CHICAGO] * 4 + [DENVER],
        "roams": [CHICAGO, DENVER] * 3,
        "tags a city": [box(-105.1, 39.6, -104.8, 39.9)] * 3,
        "tags a state": [box(-109.0, 37.0, -102.0, 41.0)] * 3,
        "tags across the date line": [box(179.9, -16.9, -179.9, -16.7)] * 3,
        "names a place": [{"place_name": "Peoria, IL"}] * 3,
        "bot": [{**CHICAGO, "bot": True}] * 5,
        "one busy day away": [CHICAGO] * 4,
        "known": [CHICAGO] * 4,
    }
    rows = [
        {"user": user, "time": noon + timedelta(days=day), **tag}
        for user in days
        for day, tag in enumerate(days[user])
    ]
    rows += [
        {"user": "one busy day away", "time": noon - timedelta(days=9, minutes=n), **DENVER}
        for n in range(30)
    ]
    found = labels_of(pl.DataFrame(rows, infer_schema_length=None), pl.DataFrame({"user": "known", **DENVER}))
    assert dict(found.select("user", pl.col("lon").abs().round()).rows()) == {
        "stays": 88,
        "tags a city": 105,
        "tags across the date line": 180,
        "names a place": 90,
        "one busy day away": 88,
        "known": 105,
    }


def test_confident_homes_label_with_the_home_itself():
    rng = np.random.default_rng(0)
    lat, lon = rng.normal([41.85, -87.65], 0.05, (60, 2)).T
    homes = pl.DataFrame({"user": [f"u{n}" for n in range(60)], "lat": lat, "lon": lon})
    posts = simulate_geotags(homes).rename({"local_time": "time"}).drop("at_home")
    confident = labels_of(posts, times="local").filter(source="home").join(homes, on="user")
    assert confident.height > 10
    assert ((confident["lat"] - confident["lat_right"]).abs() < 0.001).mean() > 0.8


@given(st.lists(st.tuples(st.floats(-89, 89), st.floats(-180, 180)), min_size=1, max_size=6))
def test_a_few_labelled_accounts_anywhere_each_get_a_named_cell(points):
    homes = pl.DataFrame(points, schema=["lat", "lon"], orient="row")
    cells = fit_areas(homes.with_columns(place=None))
    assert cells.nearest(homes["lat"], homes["lon"])[1] == pytest.approx(0, abs=10)
    assert cells.table["name"].drop_nulls().n_unique() == len(cells)
