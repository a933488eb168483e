import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from hometown.counts import means
from hometown.counts.assign import assign, whole_distributions
from hometown.counts.means import zone_means
from hometown.counts.rows import publishable_rows

LISTING = pl.DataFrame({"key": range(4), "zone": [*"abcd"]})


def uncertain_homes(rng, people, zones=4):
    """Each account's true zone, and calibrated probabilities that are right about 60% of the time."""
    zone = rng.integers(zones, size=people)
    probability = softmax(1.2 * rng.normal(1.2 * np.eye(zones)[zone]), axis=1)
    user, key = np.indices(probability.shape).reshape(2, -1)
    places = pl.DataFrame({"user": user, "key": key, "probability": probability.ravel()})
    return zone, assign(places.with_columns(is_evidence=pl.col("probability") > 0.3), by_city=False)


@pytest.mark.parametrize("block", [500, 2])
def test_certain_homes_give_the_plain_means(monkeypatch, block):
    monkeypatch.setattr(means, "_MOST_TOGETHER", block)
    monkeypatch.setattr(means, "_BLOCK", block)
    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {"user": range(200), "key": rng.integers(5, size=200) * 7, "value": rng.normal(9, 3, 200)}
    )
    assignment = assign(people.with_columns(probability=1.0, is_evidence=True), by_city=False)
    expected = people.group_by("key").agg(
        mean=pl.col("value").mean(), variance=pl.col("value").var(0) / pl.len()
    )
    found = zone_means(assignment, people.select("user", "value")).select(expected.columns)
    assert found.to_numpy() == pytest.approx(expected.sort("key").to_numpy())


def test_a_blocks_products_are_those_of_the_dense_table_with_the_other_zones_merged():
    rng = np.random.default_rng(0)
    key = rng.integers(7, size=90)
    columns = {"lat": 5.0 * (key % 2), "lon": 0.0, "key": key, "probability": rng.random(90) / 3}
    assignment = assign(
        pl.DataFrame({"user": np.arange(90) // 3, **columns, "is_evidence": True}), by_city=True
    )
    probabilities, _ = means._factored(
        assignment.with_columns(value=0.0, account="user"), assignment["key"].unique().sort()
    )
    dense = np.column_stack([probabilities.expected(zone) for zone in np.eye(7)])
    merged, weights = np.column_stack([dense[:, :3], dense[:, 3:].sum(axis=1)]), rng.random(30)
    first, *_ = probabilities.products(weights, [slice(0, 3), slice(3, 6), slice(6, 7)])
    assert first == pytest.approx(merged.T @ (weights[:, None] * merged))


@pytest.mark.parametrize("truth", [[0.8, 0.2, 0.6, 0.4], [0.3] * 4, [0.02, 0.1, 0.05, 0.05]])
def test_uncertain_homes_neither_flatten_rates_nor_make_differences(truth):
    rng, tables = np.random.default_rng(0), []
    for _ in range(40):
        zone, assignment = uncertain_homes(rng, 2_000)
        group = pl.Series(np.flatnonzero(rng.random(2_000) < np.array(truth)[zone]))
        tables.append(publishable_rows(assignment, LISTING, min_count=5, group=group))
    rows = pl.concat(tables).drop_nulls("key").with_columns(truth=pl.lit(pl.Series(truth)).gather("key"))
    assert rows.group_by("key").agg(pl.col("rate").mean()).sort("key")["rate"].to_list() == pytest.approx(
        truth, abs=0.03
    )
    assert rows.select(pl.col("truth").is_between("rate_low", "rate_high").mean()).item() >= 0.9


def test_profiles_that_may_be_untrue_give_the_plain_mean_and_a_wider_interval():
    people = pl.DataFrame({"user": range(2_000), "key": [0, 1] * 1_000}).with_columns(
        value=pl.col("key") * 2.0
    )
    found = zone_means(
        assign(people.with_columns(probability=0.8, is_evidence=True), by_city=False), people.drop("key")
    )
    assert found["mean"].to_list() == pytest.approx([0, 2])
    assert found["variance"].sqrt().to_list() == pytest.approx([0.1, 0.1])


def test_a_means_interval_covers_the_truth():
    rng, truth, covered = np.random.default_rng(1), np.array([-3, 0, 1, 5]), []
    for _ in range(40):
        zone, assignment = uncertain_homes(rng, 600)
        values = pl.DataFrame({"user": range(600), "value": truth[zone] + rng.exponential(2, 600) - 2})
        rows = publishable_rows(assignment, LISTING, min_count=5, values=values).sort("key")
        covered += [*(rows["mean_low"] <= pl.Series(truth)) & (rows["mean_high"] >= pl.Series(truth))]
    assert 0.9 <= np.mean(covered) < 1


def test_accounts_that_never_post_from_home_count_in_their_citys_mean():
    """As if their probabilities had been written out in full."""
    rng = np.random.default_rng(2)
    key, placed = rng.integers(4, size=300), rng.random(300)
    places = pl.DataFrame(
        {"user": range(300), "key": key, "lat": 9.0 * (key // 2), "lon": 0.0, "probability": placed}
    )
    assignment = assign(places.with_columns(is_evidence=True), by_city=True)
    written_out = assign(whole_distributions(assignment).with_columns(is_evidence=True), by_city=False)
    values = pl.DataFrame({"user": range(300), "value": key + placed})
    assert zone_means(assignment, values).to_numpy() == pytest.approx(
        zone_means(written_out, values).to_numpy()
    )
