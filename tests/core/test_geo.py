import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances

from hometown.core.geo import EARTH_RADIUS_M, distance_m, moved, to_lat_lon, to_xyz_m

points = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


@given(points, points)
def test_distance_matches_scikit_learn(first, second):
    expected = EARTH_RADIUS_M * haversine_distances(np.radians([first, second]))[0, 1]
    assert distance_m(*first, *second) == pytest.approx(expected, abs=0.5)


@given(points)
def test_positions_turn_back_into_the_same_point(point):
    assert distance_m(*to_lat_lon(to_xyz_m(*point)), *point) < 1e-6


def test_moving_across_the_antimeridian():
    lat, lon = moved(60, 179.9999, north_m=30, east_m=40)
    assert -180 < lon < -179.99
    assert distance_m(60, 179.9999, lat, lon) == pytest.approx(50, abs=0.01)
