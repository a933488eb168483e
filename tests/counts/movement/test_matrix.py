import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hometown.counts.assign import assign
from hometown.counts.movement import commuting, matrix
from hometown.counts.movement.commuting import commutes


def test_no_place_is_both_home_and_work():
    places = pl.DataFrame({"user": "a", "lat": [0.0, 1.0], "lon": 0.0, "key": [0, 1], "is_evidence": True})
    rows = commutes(
        places.with_columns(probability=pl.Series([0.8, 0.2])),
        places.with_columns(probability=pl.Series([0.1, 0.6])),
    )
    pairs = {
        (origin, end): chance for origin, end, chance in rows["origin", "destination", "probability"].rows()
    }
    assert pairs == pytest.approx({(0, 1): 0.6, (1, 0): 0.1})


def test_commutes_in_batches_give_the_same_table(monkeypatch):
    rng, count = np.random.default_rng(0), 3_000
    places = pl.DataFrame({"user": np.arange(count) // 3, "key": rng.integers(8, size=count)}).with_columns(
        lat=pl.col("key") / 100, lon=0.0, is_evidence=True
    )
    homes, work = (
        places.with_columns(probability=rng.dirichlet([0.3] * 3, count // 3).ravel()) for _ in "hw"
    )

    def cells():
        return matrix.one_destination_each(commutes(homes, work), 5).sort("origin", "destination")

    together = cells()
    for module in (commuting, matrix):
        monkeypatch.setattr(module, "_BATCH_ROWS", 700)
    assert together.height > 50
    assert_frame_equal(cells(), together)


def test_a_pool_that_cannot_be_shown_is_still_part_of_the_whole():
    rows = pl.DataFrame(
        {"user": range(19), "origin": 0, "destination": [0] * 15 + [1, 2, 3, 4], "probability": 1.0}
    )
    cells = matrix.one_destination_each(rows.cast({"origin": pl.Int64}), 5).filter(
        pl.col("destination") > -5, origin=0
    )
    assert cells["destination", "accounts", "share"].rows() == [(0, 15, 0.75)]


def test_uncertain_areas_do_not_flatten_the_rates_of_visiting():
    rng, people = np.random.default_rng(0), 6_000
    in_first = rng.beta(2, 2, people)
    goes = rng.random(people) < np.where(rng.random(people) < in_first, 0.8, 0.2)
    assignment = pl.DataFrame(
        {
            "user": np.tile(np.arange(people), 2),
            "key": np.repeat([0, 1], people),
            "probability": np.append(in_first, 1 - in_first),
        }
    ).with_columns(support="probability", city=pl.lit(0, pl.Int64), unplaced=0.0)
    visits = pl.DataFrame({"user": np.flatnonzero(goes), "destination": np.zeros(goes.sum(), np.int64)})
    cells = matrix.many_destinations_each(assignment, visits, visits["user"].clear(), 5, by_city=False)
    cells = cells.filter(pl.col("origin") >= 0, destination=0).sort("origin")
    assert cells["share"].to_list() == pytest.approx([0.8, 0.2], abs=0.04)


def test_visits_give_the_same_cells_in_batches_of_destinations(monkeypatch):
    rng, users = np.random.default_rng(0), np.repeat(np.arange(300), 3)
    key = rng.integers(8, size=len(users))
    places = {"user": users, "key": key, "lat": 5.0 * (key // 4), "lon": 0.0, "is_evidence": True}
    assignment = assign(
        pl.DataFrame(places | {"probability": rng.dirichlet([0.3] * 4, 300)[:, :3].ravel()}), by_city=True
    )
    visits = pl.DataFrame({"user": users, "destination": rng.integers(6, size=len(users))}).unique()

    def cells():
        table = matrix.many_destinations_each(assignment, visits, visits["user"].clear(), 5, by_city=True)
        return table.sort("origin", "destination")

    together = cells()
    monkeypatch.setattr(matrix, "_BATCH_ROWS", 500)
    assert len([*matrix._in_batches(visits, "destination", rows_each=3)]) > 2
    assert_frame_equal(cells(), together)


def test_no_origin_sends_more_visitors_than_live_there():
    """Each origin has 10 homes that stand for 20 accounts. The visitors have 10 and 2 of them."""
    assignment = pl.DataFrame({"user": range(40), "key": [0] * 10 + [1] * 30}).with_columns(
        probability=pl.Series([1.0] * 20 + [1e-9] * 20), city=pl.lit(0, pl.Int64)
    )
    assignment = assignment.with_columns(support="probability", unplaced=1 - pl.col("probability"))
    visits = pl.DataFrame({"user": [*range(12), *range(20, 38)], "destination": [7] * 30})
    cells = matrix.many_destinations_each(assignment, visits, visits["user"].clear(), 0, by_city=True)
    visitors = cells.filter(pl.col("origin") >= 0, destination=7).sort("origin")["accounts"]
    assert visitors.to_list() == pytest.approx([20, 10], abs=0.01)


def test_a_pool_of_slight_probabilities_is_shown_so_that_the_shares_sum_to_one():
    chances = {0: 0.6, 1: 0.2, 2: 0.2}
    rows = pl.DataFrame(
        [(user, 0, zone, chance) for user in range(25) for zone, chance in chances.items()],
        ["user", "origin", "destination", "probability"],
        orient="row",
    )
    cells = matrix.one_destination_each(rows, 5).filter(pl.col("destination") > -5, origin=0)
    assert sorted(cells["destination", "accounts", "share"].rows()) == [(-2, 10, 0.4), (0, 15, 0.6)]


def test_a_few_heavily_weighted_accounts_do_not_show_a_pool():
    rows = pl.DataFrame({"user": [0, 1], "origin": 0, "destination": 0, "probability": 1.0, "weight": 5.0})
    assert matrix.one_destination_each(rows.cast({pl.Int32: pl.Int64}), 5).is_empty()
