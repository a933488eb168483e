from datetime import timedelta

import numpy as np
import polars as pl
from areas.evidence.world import START
from hypothesis import given
from hypothesis import strategies as st

from hometown.areas.evidence.rain import Rain, sum_by_account


def grid(*records):
    rows = [
        (station, START + timedelta(hours=end), float(hours), wet) for station, end, hours, wet in records
    ]
    table = pl.DataFrame(rows, ["station", "time", "hours", "wet"], orient="row")
    return Rain.from_records(table, pl.Series(["a", "b"]))


def test_a_post_falls_in_the_hour_that_ends_after_it():
    rain = grid(("a", 1, 1, False), ("a", 2, 1, True), ("a", 4, 1, False))
    times = pl.Series(
        [START + timedelta(minutes=minutes) for minutes in (-1, 0, 59, 60, 119, 150, 240)] + [None]
    )
    assert rain.rows_at(times).tolist() == [-1, 0, 0, 1, 1, -1, -1, -1]
    assert rain.probability[:, 0].tolist() == [0, 1, 0]
    assert rain.has_records.tolist() == [True, False]


def test_the_shortest_record_counts_and_any_wet_part_wets_an_hour():
    rain = grid(("a", 4, 4, True), ("a", 2, 1, False), ("b", 0.5, 0.5, True), ("b", 1, 0.5, False))
    np.testing.assert_array_equal(rain.probability.T, [[0.5, 0, 0.5, 0.5], [1, np.nan, np.nan, np.nan]])


def test_a_missing_hour_is_not_a_dry_one():
    filled = grid(("a", 1, 1, True), ("a", 2, 1, False)).filled()
    np.testing.assert_allclose(filled.probability, [[1, 6 / 11], [0, 5 / 11]])


@given(st.integers(0, 999), st.integers(0, 40))
def test_sums_by_account_are_those_of_the_whole_matrix(seed, posts):
    rng = np.random.default_rng(seed)
    account, values = np.sort(rng.integers(5, size=posts)), rng.random((posts, 2**16), np.float32)
    expected = np.eye(5)[account].T @ values
    np.testing.assert_allclose(sum_by_account(values.__getitem__, account, (5, 2**16)), expected, rtol=1e-5)
