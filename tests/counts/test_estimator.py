"""Simulated probabilities, whose truth is known."""

import numpy as np
import polars as pl
import pytest
from counts.tables import published
from scipy.special import expit, softmax

from hometown.counts import estimator
from hometown.counts.assignment import Assignment
from hometown.counts.estimator import expected, proportions, regressed


def assigned(columns, *, by_city=False):
    places = pl.DataFrame(columns).with_columns(lon=0.0, is_evidence=True)
    return Assignment.of(places if "user" in columns else places.with_row_index("user"), by_city=by_city)


def uncertain_homes(rng, people, zones=4):
    """Each account's true zone, and calibrated probabilities that are right about 60% of the time."""
    zone = rng.integers(zones, size=people)
    probability = softmax(1.2 * rng.normal(1.2 * np.eye(zones)[zone]), axis=1)
    user, key = np.indices(probability.shape).reshape(2, -1)
    return zone, assigned({"user": user, "key": key, "probability": probability.ravel()})


def covers(tables, truth, column):
    rows = pl.concat(tables).drop_nulls("key").with_columns(truth=pl.lit(pl.Series(truth)).gather("key"))
    return rows.select(pl.col("truth").is_between(f"{column}_low", f"{column}_high").mean()).item()


def test_certain_homes_give_the_plain_sums_and_add_no_error():
    rng = np.random.default_rng(0)
    key, values = rng.integers(5, size=200), rng.random(200)
    rows = assigned({"key": 7 * key, "probability": 1.0}).rows
    cells = proportions(regressed(rows, values), expected(rows, "zone"), are_values=True)
    assert cells["part"].to_list() == pytest.approx(np.bincount(key, values))
    assert cells["squares"].to_list() == pytest.approx(
        [values[key == zone].var() * sum(key == zone) for zone in range(5)]
    )
    assert cells["error"].max() < 1e-6


def test_the_sparse_table_is_the_dense_one():
    rng = np.random.default_rng(0)
    key = rng.integers(7, size=90)
    columns = {
        "user": np.arange(90) // 3,
        "lat": 5.0 * (key % 2),
        "key": key,
        "probability": rng.random(90) / 3,
    }
    homes = assigned(columns, by_city=True)
    written, dense = homes.written_out(), np.zeros((30, 7))
    dense[written["user"], written["zone"]] = written["probability"]
    table, columns = estimator._Probabilities(homes.rows, np.ones(30)), rng.random((7, 1))
    assert table.diagonal == pytest.approx((dense**2).sum(axis=0))
    assert table.solve(columns, 0.5) == pytest.approx(
        np.linalg.solve(dense.T @ dense + 0.5 * np.eye(7), columns)
    )


@pytest.mark.parametrize("truth", [[0.8, 0.2, 0.6, 0.4], [0.3] * 4, [0.02, 0.1, 0.05, 0.05], [0.6, 0, 0, 0]])
def test_uncertain_homes_neither_flatten_rates_nor_make_differences(truth):
    rng, tables = np.random.default_rng(0), []
    for _ in range(30):
        zone, homes = uncertain_homes(rng, 2_000)
        tables.append(published(homes, 4, group=rng.random(2_000) < np.array(truth)[zone])[0])
    rates = pl.concat(tables).group_by("key").agg(pl.col("rate").mean()).sort("key")["rate"]
    assert rates.to_list() == pytest.approx(truth, abs=0.03)
    assert covers(tables, np.array(truth, float), "rate") >= 0.92


def test_profiles_that_may_be_untrue_give_the_plain_mean_and_a_wider_interval():
    rows = assigned({"key": [0, 1] * 1_000, "probability": 0.8}).rows
    cells = proportions(regressed(rows, np.array([0.0, 1] * 1_000)), expected(rows, "zone"), are_values=True)
    assert (cells["part"] / cells["whole"]).to_list() == pytest.approx([0, 1])
    assert (cells["error"] / cells["whole"]).to_list() == pytest.approx([0.05, 0.05], rel=0.01)


def test_a_means_interval_covers_the_truth():
    rng, truth, tables = np.random.default_rng(1), np.array([-3.0, 0, 1, 5]), []
    for _ in range(40):
        zone, homes = uncertain_homes(rng, 600)
        tables.append(published(homes, 4, values=truth[zone] + rng.exponential(2, 600) - 2)[0])
    assert 0.92 <= covers(tables, truth, "mean") < 1


@pytest.mark.parametrize("people", [200, 5_000])
def test_intervals_cover_the_true_share_when_each_zones_odds_are_a_little_off(people):
    rng, truth, tables = np.random.default_rng(0), [0.4, 0.3, 0.2, 0.1], []
    for _ in range(100):
        key = rng.choice(4, people, p=truth)
        probability = expit(rng.normal(1, 1.5, people) + rng.normal(0, 0.3, 4)[key])
        tables.append(
            published(
                assigned({"key": key, "lat": 0.0, "probability": probability}, by_city=True), 4, min_count=0
            )[0]
        )
    assert 0.92 <= covers(tables, truth, "share") <= 0.985


def test_intervals_follow_the_evidence_where_few_homes_stand_for_many_accounts():
    """Two cities of two zones. In the first, a tenth of the accounts post from home."""
    rng, truth, tables = np.random.default_rng(0), [0.3, 0.2, 0.1, 0.4], []
    for _ in range(100):
        key = rng.choice(4, 1_000, p=truth)
        at_home = rng.random(1_000) < np.where(key < 2, 0.1, 0.9)
        homes = assigned(
            {"key": key, "lat": 10.0 * (key // 2), "probability": np.where(at_home, 1, 1e-6)}, by_city=True
        )
        tables.append(published(homes, 4, min_count=0)[0])
    assert 0.92 <= covers(tables, truth, "share") <= 0.985


def test_the_national_rates_interval_covers_with_uncertain_homes_and_uneven_weights():
    rng, truth, people, covered = (
        np.random.default_rng(0),
        np.array([0.5, 0.1, 0.0, 0.2]),
        [9e5, 1e5, 3e5, 1e5],
        [],
    )
    for _ in range(60):
        zone, homes = uncertain_homes(rng, 1_000)
        rate = published(homes, 4, group=rng.random(1_000) < truth[zone], population=people)[1]["rate"]
        covered.append(rate["rate_low"] <= np.average(truth, weights=people) <= rate["rate_high"])
        assert rate["rate_high"] - rate["rate_low"] < 0.25
    assert np.mean(covered) >= 0.92


def test_the_gap_between_busy_accounts_is_not_taken_for_that_between_quiet_ones():
    """A fifth are busy, sure of their zone, and match ten times as often as the rest, who tell nothing."""
    rng = np.random.default_rng(0)
    zone, is_busy = rng.integers(2, size=20_000), rng.random(20_000) < 0.2
    matches = rng.random(20_000) < np.where(zone, 0.8, 0.2) * np.where(is_busy, 1, 0.1)
    probability = np.where(is_busy[:, None], np.eye(2)[zone], 0.5)
    user, key = np.indices(probability.shape).reshape(2, -1)
    rows = assigned({"user": user, "key": key, "probability": probability.ravel()}).rows
    totals = regressed(rows, matches * 1.0, posts=np.where(is_busy, 30, 1)).cells["total"]
    assert (totals / 10_000).to_list() == pytest.approx([0.056, 0.224], abs=0.03)
