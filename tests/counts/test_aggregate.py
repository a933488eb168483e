import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from hometown.counts.aggregate import aggregate, by_account, design_effects, with_proportion, with_shares
from hometown.counts.assign import assign, with_weights
from hometown.counts.disclosure import rounded


def shares_of(rows, by=("key",), within=()):
    cells = aggregate(rows, [*within, *by]).join(design_effects(rows, by, within=within), on=[*within, *by])
    return with_shares(cells, within=within).sort(*within, *by)


def test_an_account_counts_by_its_probability_and_is_evidence_only_if_that_is_high():
    rows = pl.DataFrame({"user": [*"uuuv"], "key": [0, 0, 1, 1], "probability": [0.25, 0.25, 0.125, 0.25]})
    assert aggregate(by_account(rows, ["key"]), ["key"]).sort("key").rows() == [(0, 0.5, 1), (1, 0.375, 0)]


def test_certain_homes_are_a_plain_sample_within_each_origin_and_across_cities():
    rows = pl.DataFrame({"origin": [0] * 8 + [1] * 4, "key": [0, 0, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1]})
    rows = rows.with_row_index("user").with_columns(probability=1.0, city=pl.col("user") % 3)
    cells = shares_of(rows, within=["origin"])
    assert cells["share"].to_list() == [0.75, 0.25, 0.25, 0.75]
    assert cells["design_effect"].to_list() == pytest.approx([1] * 4)


def test_the_interval_of_rounded_counts_holds_every_share_that_they_may_hide():
    exact = pl.DataFrame(
        [(part, whole) for whole in range(3, 80) for part in range(whole + 1)],
        ["part", "whole"],
        orient="row",
    )
    counts = (rounded(pl.col(name), 5) for name in ("part", "whole"))
    cells = with_proportion(exact, "share", *counts, pl.lit(1), rounded_to=5)
    assert cells.select((pl.col("part") / pl.col("whole")).is_between("share_low", "share_high").all()).item()
    assert cells.drop_nulls("share")["whole"].min() == 18
    # 10 of 40 may be as little as 7.5 of 42.5, or about 7 of 40.
    row = cells.filter(part=10, whole=40).row(0, named=True)
    assert row["share_low"] == pytest.approx(binomtest(7, 40).proportion_ci(method="wilson").low, abs=0.002)


def covered(places_of, truth, trials=150):
    rng, hits = np.random.default_rng(0), []
    for _ in range(trials):
        places = pl.DataFrame(places_of(rng)).with_row_index("user").with_columns(lon=0.0, is_evidence=True)
        cells = shares_of(with_weights(assign(places, by_city=True)))
        hits += [*(cells["share_low"] <= pl.Series(truth)) & (cells["share_high"] >= pl.Series(truth))]
    return np.mean(hits)


@pytest.mark.parametrize("people", [200, 5_000])
def test_intervals_cover_the_true_share_when_each_zones_odds_are_a_little_off(people):
    truth = [0.4, 0.3, 0.2, 0.1]

    def places(rng):
        key = rng.choice(4, people, p=truth)
        return {
            "key": key,
            "lat": 0.0,
            "probability": expit(rng.normal(1, 1.5, people) + rng.normal(0, 0.3, 4)[key]),
        }

    assert 0.92 <= covered(places, truth) <= 0.98


def test_intervals_follow_the_evidence_where_few_homes_stand_for_many_accounts():
    """Two cities of two zones. In the first, a tenth of the accounts post from home."""
    truth = [0.3, 0.2, 0.1, 0.4]

    def places(rng):
        key = rng.choice(4, 1_000, p=truth)
        at_home = rng.random(1_000) < np.where(key < 2, 0.1, 0.9)
        return {"key": key, "lat": 10.0 * (key // 2), "probability": np.where(at_home, 1, 1e-6)}

    assert 0.92 <= covered(places, truth) <= 0.98
