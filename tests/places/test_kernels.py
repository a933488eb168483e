"""The default method's kernels against slow, obvious answers."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown.core.geo import distance_m, moved, to_xyz_m
from hometown.places.features import PlaceCounts, quick_moves
from hometown.places.points import points_by_account, thin_points
from hometown.places.visitor_grid import count_visitors, find_visitors, merge_grids
from hometown.places.visits import find_visits

MONDAY = datetime(2015, 3, 2)
A, B, C = (41.90, -87.70), (41.88, -87.63), (41.95, -87.66)
EVERYWHERE = [
    (40.7, -74),
    (-33.9, 151.2),
    (-1.3, 36.8),
    (64.1, -21.9),
    (-16.8, 180),
    (0.0005, 0.0005),
    (89.9, 9),
]


def table(rows):
    """Rows of (user, hours since Monday 00:00, point)."""
    rows = [(user, MONDAY + timedelta(hours=hours), *map(float, point), False) for user, hours, point in rows]
    return pl.DataFrame(rows, schema=["user", "local_time", "lat", "lon", "bot"], orient="row")


def visits_of(rows):
    return find_visits(points_by_account(table(rows)))


def spread_out(lat, lon):
    """One account's visits to these points, three hours apart."""
    return visits_of([("a", 3 * index, point) for index, point in enumerate(zip(lat, lon, strict=True))])


@given(st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 180)), min_size=1, max_size=20))
def test_positions_match_the_library_trigonometry(points):
    rows = [("a", index, point) for index, point in enumerate(points)]
    xyz = thin_points(points_by_account(table(rows)), drop_tracks=False).xyz
    np.testing.assert_allclose(xyz, to_xyz_m(*np.transpose(points)), rtol=0, atol=1e-6)


def test_latitude_and_longitude_are_not_confused():
    assert len(spread_out([41.90, 41.918], [-87.70, -87.70]).lat) == 2
    assert len(spread_out([41.90, 41.90], [-87.70, -87.699]).lat) == 1


@given(
    st.sampled_from(EVERYWHERE),
    st.integers(0, 99),
    st.sampled_from([30, 200, 2_000]),
    st.sampled_from([5, 900]),
)
def test_every_visit_is_near_its_place(centre, seed, spread_m, count):
    north_m, east_m = np.random.default_rng(seed).normal(0, spread_m, (2, count))
    lat, lon = moved(*centre, north_m=north_m, east_m=east_m)
    visits = spread_out(lat, lon)
    assert set(visits.places) == set(range(len(visits.lat)))
    # 100 m to the mean of a 32 m cube, and at most its diagonal from there.
    assert distance_m(lat, lon, visits.lat[visits.places], visits.lon[visits.places]).max() < 156


@pytest.mark.parametrize("centre", EVERYWHERE[:-1])
def test_a_place_does_not_grow_along_a_street(centre):
    east_m = np.concatenate([np.zeros(30), np.arange(20, 3_000, 20)])
    visits = spread_out(*moved(*centre, north_m=0 * east_m, east_m=east_m))
    home = visits.places[0]
    assert distance_m(visits.lat[home], visits.lon[home], *centre) < 5
    assert east_m[visits.places == home].max() <= 120


def test_stray_fixes_do_not_pull_the_centre():
    north_m = np.concatenate([np.zeros(10), np.full(6, 90)])
    visits = spread_out(*moved(*A, north_m=north_m, east_m=0 * north_m))
    assert distance_m(visits.lat, visits.lon, *A).tolist() == [pytest.approx(0, abs=0.01)]


def test_an_unbroken_stay_is_one_visit_in_two_and_a_half_hours():
    visits = visits_of([("a", hours, A) for hours in (0, 0.5, 0.9, 1.0, 2.0, 3.0)] + [("a", 3.1, B)])
    assert visits.posts.tolist() == [5, 1, 1]


def test_posts_that_alternate_between_two_places_within_an_hour_are_two_visits():
    rows = [("a", minutes / 60, (A, B)[minutes // 8 % 2]) for minutes in range(0, 56, 8)]
    assert visits_of([*rows, ("a", 1.9, A)]).posts.tolist() == [4, 3, 1]


def test_a_track_leaves_its_ends_and_its_stops():
    north_m = np.concatenate([np.arange(20) * 300, np.full(30, 6_000), 6_300 + np.arange(20) * 300])
    lat, lon = moved(*A, north_m=north_m, east_m=0 * north_m)
    visits = visits_of([("a", minute / 60, point) for minute, point in enumerate(zip(lat, lon, strict=True))])
    assert sorted(distance_m(visits.lat, visits.lon, *A).round()) == [0, 6_000, 12_000]
    assert visits.set_aside == {"in passing on a GPS track": 38}


def test_a_trip_is_set_aside_and_the_other_accounts_keep_their_places():
    weekly = [(user, 168 * week, point) for user, point in (("a", A), ("b", B)) for week in range(1, 9)]
    visits = visits_of([("a", 0, (18.4, -66.1)), ("a", 30, (18.5, -66.1)), *weekly, ("a", 2_000, C)])
    assert visits.set_aside == {"on a trip of over 100 km": 2}
    place = visits.places + np.repeat(visits.place_starts[:-1], np.diff(visits.starts))
    assert visits.lat[place].round(2).tolist() == [A[0]] * 8 + [C[0]] + [B[0]] * 8


def counts_at(rows, point):
    visits = visits_of(rows)
    counts = PlaceCounts(visits, most_places=100)
    row = distance_m(visits.lat[counts.raw.places], visits.lon[counts.raw.places], *point).argmin()
    steps, (departures, arrivals) = visits.steps(), quick_moves(counts)
    tallies = {
        "stays": counts.count_among(np.flatnonzero(steps.is_stay)),
        "left": departures,
        "reached": arrivals,
    }
    return {name: values[..., row] for name, values in (counts.raw.at_place | tallies).items()}


def test_counts_of_a_hand_worked_week():
    monday = [(8, A), (12, B), (18, C), (22.2, A), (25, A)]  # 01:00 still belongs to Monday
    tuesday, saturday = [(31, A), (34, B)], [(140, A)]
    at_a = counts_at([("a", hours, point) for hours, point in monday + tuesday + saturday], A)
    expected = {
        "visits": 5,
        "days": 3,
        "weeks": 1,
        "nights": 1,
        "weekend_visits": 1,
        "office_visits": 0,
    }
    expected |= {"opens": 2, "closes": 1, "only_place": 1, "day_ends": 2, "weekend_day_ends": 1}
    expected |= {"overnights": 1, "stays": 1, "left": 0, "reached": 0, "mornings_after": 1}
    assert {name: at_a[name] for name in expected} == expected


def test_one_accounts_last_post_does_not_lead_to_the_next_accounts_first():
    steps = visits_of([("a", 10, A), ("b", 10.1, B), ("b", 11, C), ("c", 11.1, C)]).steps()
    assert steps.in_account.tolist() == steps.is_move.tolist() == [False, True, False]
    assert not steps.is_stay.any()


def test_a_quick_move_counts_at_both_its_ends():
    rows = [("a", 9, A), ("a", 10.5, B), ("a", 18, C), ("a", 19, A)]
    ends = [(counts_at(rows, point)["left"], counts_at(rows, point)["reached"]) for point in (A, B, C)]
    assert ends == [(1, 1), (0, 1), (1, 0)]


def test_an_accounts_totals_include_the_places_that_are_no_candidates():
    rows = [("a", 24 * day + 12, A) for day in range(3)] + [("a", 18, B), ("a", 42, C), ("b", 5, B)]
    counts = PlaceCounts(visits_of(rows), most_places=1)
    assert (counts.here("visits").tolist(), counts.total("visits").tolist()) == ([3, 1], [5, 1])


@pytest.mark.parametrize("centre", EVERYWHERE[:4])
def test_visitors_count_those_at_the_place_and_not_those_down_the_road(centre):
    far = moved(*centre, north_m=120, east_m=0)
    near = moved(*centre, north_m=-15, east_m=15)
    own = visits_of([("a", 24 * day, centre) for day in range(3)])
    others = visits_of([("b", 12, near), ("c", 12, far), *(("d", 24 * day + 23, centre) for day in range(6))])
    visitors = find_visitors(merge_grids(map(count_visitors, [own, others])), own, np.array([0])).here
    expected = {
        "accounts": 2,
        "passers": 1,
        "regulars": 1,
        "visits": 7,
        "office_visits": 1,
        "night_visits": 6,
        "sleepers": 1,
    }
    assert {kind: values[0] for kind, values in visitors.items()} == expected
