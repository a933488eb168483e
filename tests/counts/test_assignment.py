import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown.core.geo import distance_m
from hometown.counts import assignment as module
from hometown.counts.assignment import CITY_RADIUS_M, Assignment, by_account, evidence, find_cities
from hometown.counts.estimator import expected


def assigned(*rows):
    places = pl.DataFrame(rows, ["user", "lat", "key", "probability"], orient="row")
    return Assignment.of(places.with_columns(lon=0.0, is_evidence=True), by_city=True)


def test_each_citys_homes_are_scaled_up_to_its_own_accounts():
    rows = assigned(
        ("a", 0, 0, 0.75), ("b", 0, 1, 0.2), ("b", 0, 0, 0.05), ("c", 9, 2, 0.1), ("d", 9, 2, 0.2)
    )
    cells = expected(rows.rows, "zone").cells
    assert cells["total"].to_list() == pytest.approx([1.6, 0.4, 2])
    assert cells["evidence"].to_list() == [1, 1, 2]


def test_an_account_is_evidence_only_where_its_places_add_up_to_a_high_probability():
    rows = assigned(("u", 0, 0, 0.25), ("u", 0, 1, 0.25), ("u", 0, 2, 0.25), ("u", 0, 3, 0.25)).rows
    assert evidence(rows, "zone")["evidence"].sum() == 0
    assert evidence(by_account(rows.with_columns(pl.col("zone") // 2), "zone"), "zone")["evidence"].sum() == 2


def test_those_who_never_post_from_home_are_no_evidence_for_a_lone_residents_zone():
    rows = assigned(("resident", 0, 0, 1.0), *((f"worker{n}", 0, 1, 0.001) for n in range(20)))
    assert expected(rows.rows, "zone").cells["evidence"].to_list() == [1, 0]


@pytest.mark.parametrize("most_rows", [10**7, 1])
def test_whole_distributions_sum_to_one_and_to_the_counts(monkeypatch, most_rows):
    monkeypatch.setattr(module, "_MOST_ROWS", most_rows)
    rng = np.random.default_rng(0)
    keys = rng.integers(20, size=3_000)
    rows = assigned(
        *zip(range(3_000), keys // 10 * 5, keys, rng.random(3_000) ** (1 + keys % 3), strict=True)
    )
    whole = rows.written_out()
    assert whole.group_by("user").sum()["probability"].to_list() == pytest.approx([1] * 3_000)
    assert whole.group_by("zone").sum().sort("zone")["probability"].to_list() == pytest.approx(
        expected(rows.rows, "zone").cells["total"].to_list(), rel=0.06
    )


@given(st.floats(-89, 89), st.sampled_from([-180, 0, 77]), st.integers(0, 99))
def test_a_town_is_one_city_and_no_city_is_much_wider_than_two_radii(lat, lon, seed):
    north, east = np.random.default_rng(seed).uniform(-1, 1, (2, 200))
    assert len(set(find_cities(lat + north / 10, lon + east / 10))) == 1
    lats, lons = lat + north, lon + 3 * east
    city = find_cities(lats, lons)
    gaps_m = distance_m(lats[:, None], lons[:, None], lats, lons)
    assert gaps_m[city[:, None] == city].max() < 2.4 * CITY_RADIUS_M


def test_a_subset_of_accounts_gets_its_own_mix_of_zones():
    """A sign is right four times in five. The corpus is even, and the subset has 90% in zone 0."""
    signs = [0] * 740 + [1] * 260 + [0] * 260 + [1] * 740
    rows = [(str(n), 0, key, 0.8 if key == sign else 0.2) for n, sign in enumerate(signs) for key in (0, 1)]
    homes = assigned(*rows)
    is_first = homes.users.cast(int).to_numpy() < 1_000
    assert expected(homes.of_accounts(is_first).rows, "zone").cells["total"][0] == pytest.approx(644)
    assert expected(homes.remixed(is_first).rows, "zone").cells["total"][0] == pytest.approx(900, abs=40)
    is_fair = homes.users.cast(int).to_numpy() % 2 == 0
    assert homes.remixed(is_fair).rows["probability"].sort().to_list() == pytest.approx(
        [0.2] * 1_000 + [0.8] * 1_000
    )
