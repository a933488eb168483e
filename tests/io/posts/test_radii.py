"""How fine each post's location is, as its format tells it."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

import hometown
from hometown.core.geo import distance_m

POINT = {"user": "a", "time": "2017-09-01T12:00:00Z", "lat": 25.8, "lon": -80.3}


def read(**columns):
    return hometown.read_posts(pl.DataFrame([POINT | columns])).row(0, named=True)


@pytest.mark.parametrize(
    ("columns", "radius_m", "is_point"),
    [
        ({}, None, True),
        ({"accuracy": 12}, 12, True),
        ({"accuracy": -1}, None, True),
        ({"horizontal_accuracy": 9_000}, 9_000, False),
        ({"app": "Instagram"}, 250, True),
        ({"text": "Lunch @ Corner Bakery https://t.co/x"}, 250, True),
        ({"text": "Windy @ Doral, Florida https://t.co/x"}, 5_000, False),
        ({"text": "meet @ noon, maybe"}, None, True),
    ],
)
def test_a_points_radius_comes_from_its_accuracy_its_app_or_its_caption(columns, radius_m, is_point):
    post = read(**columns)
    assert (post["radius_m"], post["lat"] is not None) == (radius_m, is_point)


@pytest.mark.parametrize("lon", [-80.3, 179.99])
def test_a_vague_point_becomes_the_box_that_its_radius_reaches(lon):
    post = read(accuracy=9_000, lon=lon)
    reaches = [
        distance_m(25.8, lon, post["place_north"], lon),
        distance_m(25.8, lon, 25.8, post["place_east"]),
    ]
    assert reaches == pytest.approx([9_000, 9_000], rel=0.01)


def test_an_obscured_observation_is_no_point_and_is_timed_when_it_was_made(tmp_path):
    (tmp_path / "observations.csv").write_text(
        "id,observed_on,time_observed_at,created_at,user_id,latitude,longitude,coordinates_obscured,private_latitude\n"
        "1,2026-05-02,2026-05-02 08:10:00 UTC,2026-06-01 20:00:00 UTC,7,47.1,8.2,false,\n"
        "2,2026-05-03,2026-05-03 09:00:00 UTC,2026-06-01 20:01:00 UTC,7,47.3,8.4,true,47.2222\n"
    )
    posts = hometown.read_posts(tmp_path / "observations.csv").sort("time")
    assert posts.select("lat", "radius_m").rows() == [(47.1, None), (None, 25_000)]
    assert posts["time"][0] == datetime(2026, 5, 2, 8, 10, tzinfo=UTC)


def test_flickrs_zoom_is_a_radius_and_a_private_photo_is_left_out(tmp_path):
    photo = {"owner": "1@N01", "latitude": 47.1, "longitude": 8.2, "datetaken": "2014-05-02 10:00:00"}
    photos = [
        photo | {"id": "1", "accuracy": 16},
        photo | {"id": "2", "accuracy": 11},
        photo | {"id": "3", "accuracy": 16, "ispublic": 0},
    ]
    (tmp_path / "search.json").write_text(json.dumps({"photos": {"photo": photos}}))
    posts = hometown.read_posts(tmp_path / "search.json").sort("post_id")
    assert posts.select("lat", "radius_m").rows() == [(47.1, None), (None, 5_000)]
    assert posts["local_time"][0] == datetime(2014, 5, 2, 10)


@pytest.mark.parametrize("name", ["flickr_search.json", "yfcc100m.tsv", "inaturalist.csv"])
def test_the_samples_of_photos_match_their_independent_counts(shared, name):
    folder = shared / "samples" / "networks"
    expected, posts = (
        json.loads((folder / "expected.json").read_text())[name],
        hometown.read_posts(folder / name),
    )
    found = (posts.height, posts["user"].n_unique(), posts["lat"].count(), posts["place_west"].count())
    assert found == tuple(expected[key] for key in ("posts", "accounts", "points", "place_level_points"))
