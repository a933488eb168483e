"""The published rows, for accounts whose homes are certain."""

import numpy as np
import polars as pl
import pytest
from counts.tables import published
from scipy import stats

from hometown.counts.assignment import Assignment
from hometown.io.zones import NOWHERE


def assignment_of(keys):
    homes = pl.DataFrame({"key": keys}).with_row_index("user")
    return Assignment.of(homes.with_columns(probability=1.0, is_evidence=True), by_city=False)


def table_of(accounts, *, others=None, outside=0, **options):
    keys = np.arange(len(accounts))
    members = np.repeat([*keys, NOWHERE], [*accounts, outside])
    homes = assignment_of(np.append(members, np.repeat(keys, others or 0)))
    group = None if others is None else np.arange(len(homes.users)) < len(members)
    return published(homes, len(keys), group=group, **options)


def rows_of(accounts, **options):
    return table_of(accounts, **options)[0]


def counts(rows):
    return dict(rows.select("zone", "accounts").rows())


def wilson(hits, trials):
    return tuple(stats.binomtest(hits, trials).proportion_ci(method="wilson"))


def test_exact_counts_give_shares_of_the_inside_with_scipys_wilson_interval():
    rows = rows_of([10, 30, 0], outside=61, min_count=0)
    assert counts(rows) == {"b": 30, "a": 10, "c": 0, "(outside)": 61}
    assert rows["share"].to_list() == [0.75, 0.25, 0, None]
    assert rows.select("share_low", "share_high").row(1) == pytest.approx(wilson(10, 40))


@pytest.mark.parametrize(
    ("accounts", "expected"),
    [
        ([42, 18, 3, 2, 1], {"a": 40, "b": 20, "(small zones)": 5}),
        ([40, 6, 6, 2], {"a": 40, "b": 5, "c": 5}),
        ([40, 4], {"a": 40}),
        ([2, 1], {}),
    ],
)
def test_counts_are_rounded_and_shares_come_from_them(accounts, expected):
    rows = rows_of(accounts, outside=3)
    assert counts(rows) == expected
    assert rows["share"].to_list() == [count / sum(expected.values()) for count in expected.values()]


def test_intervals_allow_for_the_rounding():
    rng, covered = np.random.default_rng(0), []
    for hits in rng.binomial(60, 0.45, 60).tolist():
        row = rows_of([hits], others=[60 - hits], min_count=15)
        covered.append(row["rate_low"][0] <= 0.45 <= row["rate_high"][0])
    assert np.mean(covered) >= 0.93
    assert rows_of([10, 30])["share_high"][1] > wilson(10, 40)[1] + 0.01


def test_the_census_gives_representation_and_weight_but_not_for_a_park():
    rows = rows_of([60, 30, 10], population=[30_000, 69_990, 10], min_count=0)
    assert rows["representation"].to_list() == [pytest.approx(2), pytest.approx(0.3 / 0.6999), None]
    assert rows["weight"].to_list() == [pytest.approx(0.5), pytest.approx(0.6999 / 0.3), None]
    bounds = rows.select("representation_low", "representation_high").row(0)
    assert bounds == pytest.approx(np.divide(wilson(60, 100), 0.3))


def test_accounts_in_zones_without_a_census_are_compared_with_nothing():
    rows = rows_of([100, 30, 10], population=[None, 30_000, 10_000])
    assert rows["representation"].to_list() == [None, pytest.approx(1), pytest.approx(1)]


def test_a_pool_from_beyond_the_census_does_not_stand_for_its_hidden_zones():
    assert rows_of([30, 4, 4], population=[9_000, 4_000, 5_000])["population"].to_list() == [9_000, 9_000]
    assert rows_of([30, 4, 4], population=[9_000, 4_000, None])["population"].to_list() == [9_000, None]


def test_a_group_has_a_rate_without_a_census():
    rows = rows_of([31, 9, 2], others=[30, 92, 50])
    assert rows.select("zone", "accounts", "all_accounts", "rate").rows() == [
        ("a", 30, 60, 0.5),
        ("b", 10, 100, 0.1),
        ("c", 0, 50, 0),
    ]


def test_rates_are_weighted_to_the_census():
    rows, weighted = table_of([30, 10, 8], others=[30, 90, 32], population=[10_000, 40_000, 0], min_count=0)
    assert rows["weighted_total"].to_list() == [5_000, 4_000, None]
    assert rows["representation"][0] == pytest.approx(0.3 / 0.2)
    assert (weighted["rate"]["rate"], weighted["rate"]["population"]) == pytest.approx((0.18, 50_000))
    # The textbook interval of a stratified sample is 0.18 give or take 0.053.
    assert 0.11 < weighted["rate"]["rate_low"] < 0.135 and 0.233 < weighted["rate"]["rate_high"] < 0.27


def test_zones_where_nobody_matches_are_in_the_national_rate():
    rows, weighted = table_of([92] + [0] * 8, others=[68] + [160] * 8, population=[9_000] * 9)
    assert rows["rate"].to_list() == [90 / 160] + [0] * 8
    assert weighted["rate"]["rate"] == pytest.approx(92 / 1_440, abs=0.002)


def test_a_rare_topic_is_not_rounded_out_of_the_national_rate_or_the_shares():
    """One account of thirty matches in each of 60 zones, and 20 of 30 in another."""
    rows, weighted = table_of([20] + [1] * 60, others=[10] + [29] * 60, population=[9_000] * 61)
    assert rows["accounts"].to_list() == [20] + [0] * 60
    assert rows["share"][0] == 20 / 80
    assert weighted["rate"]["rate"] == pytest.approx(80 / 1_830)


def test_an_exact_mean_has_nearly_scipys_t_interval():
    values = np.random.default_rng(0).normal(size=300)
    row = rows_of([300], values=values, min_count=0).select("mean", "mean_low", "mean_high").row(0)
    assert row == pytest.approx(
        (values.mean(), *stats.ttest_1samp(values, 0).confidence_interval()), abs=0.003
    )


def test_an_exact_mean_of_zeros_and_ones_is_the_rate():
    rows = rows_of([40, 60], values=[1] * 10 + [0] * 50 + [1] * 40, min_count=0)
    assert rows.select("^mean.*$").row(1) == pytest.approx((0.25, *wilson(10, 40)))


@pytest.mark.parametrize("min_count", [5, 0])
@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng, size: rng.normal(size=size), 0),
        (lambda rng, size: rng.lognormal(0, 1, size), np.exp(1 / 2)),
        (lambda rng, size: rng.lognormal(0, 2, size), np.exp(2)),
        (lambda rng, size: (rng.random(size) < 0.03) * rng.exponential(1, size), 0.03),
        (lambda rng, size: -rng.pareto(2.5, size), -1 / 1.5),
    ],
    ids=["normal", "lognormal", "very lognormal", "rare", "pareto"],
)
def test_skewed_and_rare_values_have_intervals_that_cover(draw, truth, min_count):
    rng, scale = np.random.default_rng(0), np.linspace(1, 2, 9)
    tables = [
        rows_of([100] * 9, values=draw(rng, 900) * scale.repeat(100), min_count=min_count) for _ in range(25)
    ]
    rows = pl.concat(tables).with_columns(truth=truth * pl.lit(pl.Series(scale)).gather("key"))
    assert rows.select(pl.col("truth").is_between("mean_low", "mean_high").mean()).item() >= 0.92


def test_a_zone_far_above_all_others_keeps_its_mean():
    values = np.random.default_rng(0).normal(np.repeat([0, 12], [3_000, 40]))
    assert rows_of([3_000, 40], values=values)["mean"].to_list() == pytest.approx([0, 12], abs=0.5)


def test_a_published_mean_needs_enough_values_and_keeps_only_its_sure_digits():
    values = [*np.linspace(0.01, 2.06, 20), 7.0, 8.0, *[np.nan] * 8]
    rows = rows_of([20, 10], values=values)
    assert rows.select("accounts", "mean").rows() == [(20, 1.0), (10, None)]


@pytest.mark.parametrize(("usual", "other"), [(1, 2), (2, 1), (0, 1 / 49), (0, -1)])
@pytest.mark.parametrize("elsewhere", [0, 30])
@pytest.mark.parametrize("size", [8, 23, 47, 160])
def test_a_mean_of_codes_is_the_same_with_none_one_or_two_of_the_other_code(usual, other, elsewhere, size):
    def rows(few):
        return rows_of(
            [size, 100],
            values=np.repeat([other, usual, other], [few, size + 100 - few - elsewhere, elsewhere]),
        )

    assert rows(0).equals(rows(1)) and rows(0).equals(rows(2))


def test_a_mean_of_zeros_and_ones_does_not_count_a_lone_account():
    assert rows_of([25, 25], values=[1] + [0] * 24 + [1] * 11 + [0] * 14)["mean"].to_list() == [0, 0.4]


def test_zones_that_are_shown_by_luck_are_not_called_over_represented():
    """Each home stands for three accounts, as where a third of them post from home."""
    rng, tables = np.random.default_rng(0), []
    for _ in range(25):
        homes = assignment_of(rng.integers(0, 200, 260))
        homes = Assignment(homes.rows.with_columns(unplaced=2.0), homes.users)
        tables.append(published(homes, 200, population=[1e4] * 200)[0].drop_nulls("key"))
    shown = pl.concat(tables)
    assert shown.height > 40
    assert (shown["representation_low"] > 1).mean() < 0.12  # 5% and chance; plain intervals give 100%


def test_the_columns_are_the_documented_ones():
    rows = rows_of([20], others=[10], population=[9_000], values=range(30))
    assert " ".join(rows.columns) == (
        "zone accounts share share_low share_high key population census_share representation weight "
        "all_accounts rate rate_low rate_high weighted_total representation_low representation_high "
        "mean mean_low mean_high"
    )


def test_a_mean_far_from_zero_keeps_its_differences():
    values = 1e7 + np.repeat([1, 3], 20) + np.tile([-0.5, 0.5], 20)
    assert (rows_of([20, 20], values=values)["mean"] - 1e7).to_list() == [1, 3]
