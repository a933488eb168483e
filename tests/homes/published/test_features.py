from datetime import datetime, timedelta
from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from hometown.core.geo import EARTH_RADIUS_M, distance_m, to_lat_lon, to_xyz_m
from hometown.homes.published._features import dbscan, describe_places
from hometown.homes.published.pickers import FEATURES

SPOTS = {
    "Chicago": (41.9, -87.7),
    "Santiago": (-33.4, -70.6),
    "Oslo": (59.9, 10.7),
    "Nairobi": (-1.3, 36.8),
    "Tokyo": (35.7, 139.7),
    "Sydney": (-33.9, 151.2),
    "McMurdo": (-77.8, 166.7),
    "north pole": (90, 0),
    "south pole": (-90, 0),
    "across 180": (-16.8, 180),
}
HOME, WORK, BAR = (41.90, -87.70), (41.88, -87.63), (41.91, -87.68)


def posts_of(*rows):
    rows = [(user, time, *point, False) for user, time, point in rows]
    return pl.DataFrame(rows, ["user", "local_time", "lat", "lon", "bot"], orient="row")


def assert_like_scikit_learn(accounts):
    starts = np.cumsum([0, *map(len, accounts)])
    xyz = to_xyz_m(*np.vstack(accounts).T)
    places, place_starts, _ = dbscan(starts, np.arange(len(xyz)), xyz)
    for points, ours, count in zip(
        accounts, np.split(places, starts[1:-1]), np.diff(place_starts), strict=True
    ):
        theirs = DBSCAN(100 / EARTH_RADIUS_M, min_samples=1, metric="haversine").fit_predict(
            np.radians(points)
        )
        assert ours.tolist() == theirs.tolist()
        assert count == theirs.max() + 1


def scatter(centre, count, spread_m, rng):
    return np.column_stack(to_lat_lon(to_xyz_m(*centre) + rng.normal(0, spread_m, (count, 3))))


@pytest.mark.parametrize("spot", SPOTS)
def test_dbscan_agrees_with_scikit_learn_everywhere(spot):
    rng = np.random.default_rng(0)
    seeds = scatter(SPOTS[spot], 30, 350, rng)
    clumps = np.vstack([scatter(seed, 15, 12, rng) for seed in seeds])
    assert_like_scikit_learn([scatter(SPOTS[spot], 400, 600, rng), rng.permutation(clumps), seeds[:1]])


@given(st.floats(-90, 90), st.floats(-180, 180), st.integers(1, 150), st.floats(0, 800), st.integers(0, 99))
def test_dbscan_agrees_with_scikit_learn_at_any_density(lat, lon, count, spread_m, seed):
    assert_like_scikit_learn([scatter((lat, lon), count, spread_m, np.random.default_rng(seed))])


def test_a_place_across_180_lies_at_180():
    day = datetime(2015, 3, 2)
    posts = posts_of(("a", day, (-16.8, 179.9999)), ("a", day + timedelta(1), (-16.8, -179.9999)))
    ((lat, lon),) = describe_places(posts).places.select("lat", "lon").rows()
    assert (lat, abs(lon)) == pytest.approx((-16.8, 180))


def test_the_ten_features_of_a_worked_week():
    def at(day, hour, point, minute=0):
        return "a", datetime(2015, 3, day, hour, minute), point

    posts = posts_of(
        *(at(6, 6, HOME), at(6, 10, WORK), at(6, 10, WORK, 30), at(6, 18, WORK)),  # Friday; 10:30 is thinned
        *(at(7, 20, BAR), at(8, 2, HOME)),  # Saturday, which lasts until 03:00
        *(at(8, 12, HOME), at(9, 1, BAR)),  # Sunday
        at(9, 16, HOME),  # Monday ends too early to count
    )
    places = describe_places(posts).places.sort("lat")
    counted = places.select(FEATURES[:8]).to_dict(as_series=False)
    assert counted == {
        "check_in_ratio": [2 / 8, 4 / 8, 2 / 8],
        "daily_check_in_rate": [2, 2, 2],
        "end_of_day_ratio": pytest.approx([1 / 3, 1 / 3, 1 / 3]),
        "end_of_inactive_day_ratio": [0, 1 / 2, 1 / 2],
        "distance_from_most_visited_m": pytest.approx([distance_m(*HOME, *WORK), 0, distance_m(*HOME, *BAR)]),
        "midnight_ratio": pytest.approx([0, 2 / 3, 1 / 3]),
        "check_ins": [2, 4, 2],
        "account_check_ins": [8, 8, 8],
    }


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(2, 12)), min_size=1, max_size=60))
def test_pageranks_agree_with_networkx(steps):
    spots, hours = [spot for spot, _ in steps], np.cumsum([gap for _, gap in steps]).tolist()
    moves = nx.MultiDiGraph()
    moves.add_nodes_from(spots)
    for (source, left), (target, came) in pairwise(zip(spots, hours, strict=True)):
        if source != target and (left - 3) // 24 == (came - 3) // 24:
            moves.add_edge(source, target)
    times = (datetime(2015, 3, 2) + timedelta(hours=hour) for hour in hours)
    posts = posts_of(*(("a", time, (10.0 + spot, 20.0)) for spot, time in zip(spots, times, strict=True)))
    places = describe_places(posts).places.sort("lat")
    for feature, graph in (("pagerank", moves), ("reverse_pagerank", moves.reverse())):
        expected = nx.pagerank(graph, alpha=0.85, tol=1e-10, max_iter=1_000)
        assert places[feature].to_list() == pytest.approx(
            [expected[spot] for spot in sorted(moves)], abs=1e-5
        )


def test_no_move_leads_from_one_account_to_the_next():
    posts = posts_of(("a", datetime(2015, 3, 2, 10), HOME), ("b", datetime(2015, 3, 2, 10, 5), WORK))
    assert describe_places(posts).places["pagerank"].to_list() == [1, 1]


def test_200_000_posts_at_one_spot_are_one_place():
    lat, lon = scatter(HOME, 200_000, 12, np.random.default_rng(0)).T
    times = np.datetime64("1995-01-01", "us") + np.arange(len(lat)) * np.timedelta64(61, "m")
    posts = pl.DataFrame({"user": "a", "local_time": times, "lat": lat, "lon": lon, "bot": False})
    assert describe_places(posts).places["check_ins"].to_list() == [200_000]
