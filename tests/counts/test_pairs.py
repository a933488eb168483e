"""Flows, from probabilities that are written out by hand."""

import numpy as np
import polars as pl
import pytest

from hometown.counts.assignment import ALL, POOLED, Assignment
from hometown.counts.destinations import Visits
from hometown.counts.estimator import expected, proportions
from hometown.counts.pairs import one_destination_each
from hometown.counts.publisher import Publisher
from hometown.counts.statistics.commuting import commutes
from hometown.counts.statistics.visits import visitors

NOBODY_AT_HOME = pl.DataFrame(
    schema={**dict.fromkeys(["user", "destination", "zone"], pl.Int64), "at_home": float}
)


@pytest.mark.parametrize(
    ("keys", "pairs"),
    [([0, 1], {(0, 1): 0.6, (1, 0): 0.1}), ([0, 0], {(0, 0): 0.7})],
    ids=["two zones", "one zone"],
)
def test_no_place_is_both_home_and_work(keys, pairs):
    places = pl.DataFrame({"user": "a", "lat": [0.0, 1.0], "lon": 0.0, "key": keys, "is_evidence": True})
    homes, work = (places.with_columns(probability=pl.Series(both)) for both in ([0.8, 0.2], [0.1, 0.6]))
    rows = commutes(Assignment.of(homes, by_city=True), homes, work)["zone", "destination", "probability"]
    assert {(origin, end): chance for origin, end, chance in rows.rows()} == pytest.approx(pairs)


def cells_of(user, destination, probability=1.0, unplaced=0.0):
    rows = pl.DataFrame(
        {"account": user, "destination": destination, "probability": probability}
    ).with_columns(
        zone=pl.lit(0, pl.Int64),
        support="probability",
        unplaced=unplaced,
        city=0,
        group=pl.col("account") % 32,
    )
    cells, _ = one_destination_each(rows, Publisher(5))
    return sorted(
        cells.filter(pl.col("destination") != ALL, zone=0)["destination", "accounts", "share"].rows()
    )


def test_a_pool_that_cannot_be_shown_is_still_part_of_the_whole():
    assert cells_of(range(19), [0] * 15 + [1, 2, 3, 4]) == [(0, 15, 0.75)]


def test_a_pool_of_slight_probabilities_is_shown_so_that_the_shares_sum_to_one():
    assert cells_of(np.arange(25).repeat(3), [0, 1, 2] * 25, [0.6, 0.2, 0.2] * 25) == [
        (POOLED, 10, 0.4),
        (0, 15, 0.6),
    ]


def test_a_few_heavily_weighted_accounts_do_not_show_a_pool():
    assert cells_of([0, 1], [0, 0], unplaced=4.0) == []


def shares_of(places, goes, *, by_city, on_trip=False, at_home=NOBODY_AT_HOME):
    homes = Assignment.of(
        pl.DataFrame(places).with_columns(lat=0.0, lon=0.0, is_evidence=True), by_city=by_city
    )
    pairs = pl.DataFrame({"user": np.flatnonzero(goes)}).with_columns(
        destination=pl.lit(0, pl.Int64), on_trip=on_trip
    )
    cells = proportions(
        visitors(homes, Visits(pairs, at_home), by_city=by_city), expected(homes.rows, "zone")
    )
    publisher = Publisher(0)
    return publisher.with_proportion(publisher.rounded(cells), "share")


@pytest.mark.parametrize("by_city", [False, True])
def test_uncertain_homes_do_not_flatten_the_rates_of_trips(by_city):
    rng, people = np.random.default_rng(0), 6_000
    in_first = rng.beta(2, 2, people)
    goes = rng.random(people) < np.where(rng.random(people) < in_first, 0.8, 0.2)
    places = {
        "user": np.tile(np.arange(people), 2),
        "key": np.repeat([0, 1], people),
        "probability": np.append(in_first, 1 - in_first),
    }
    assert shares_of(places, goes, by_city=by_city, on_trip=by_city)["share"].to_list() == pytest.approx(
        [0.8, 0.2], abs=0.04
    )


def test_a_visitor_who_was_there_only_at_home_stands_for_nobody_whose_home_does_not_show():
    """Zones 0 and 1 have 10 homes each. All were seen in zone 0, as were 6 of 20 accounts with no home."""
    places = {"user": range(40), "key": [0] * 10 + [1] * 30, "probability": [1.0] * 20 + [1e-9] * 20}
    at_home = pl.DataFrame(
        {"user": range(10), "destination": 0, "zone": 0, "at_home": 1.0}, NOBODY_AT_HOME.schema
    )
    cells = shares_of(places, np.arange(40) < 26, by_city=True, at_home=at_home)
    assert cells["accounts"].to_list() == pytest.approx([10, 16], abs=0.01)


def test_the_interval_of_visits_allows_for_the_visitors_whose_homes_do_not_show():
    """A fifth of the accounts post from home. Plain intervals would cover two times in three."""
    rng, truth, covered = np.random.default_rng(0), np.array([0.6, 0.2, 0.4]), []
    for _ in range(60):
        key, is_placed = rng.integers(3, size=1_500), rng.random(1_500) < 0.2
        places = {"user": range(1_500), "key": key, "probability": np.where(is_placed, 1, 1e-9)}
        cells = shares_of(places, rng.random(1_500) < truth[key], by_city=True)
        covered += [*(cells["share_low"].to_numpy() <= truth) & (truth <= cells["share_high"].to_numpy())]
    assert np.mean(covered) >= 0.92
