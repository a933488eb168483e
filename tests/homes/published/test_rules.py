import subprocess
import sys

import polars as pl
import pytest
from homes.published.towns import labelled_town
from polars.testing import assert_frame_equal

import hometown
from hometown.core import partitions
from hometown.homes.task import HomesTask

RULES = [name for name, method in HomesTask.methods().items() if not method.learns]
HOME, WORK = (41.90, -87.70), (41.88, -87.63)
AFTERNOON = [(f"2015-03-02T14:0{minute}", *WORK) for minute in range(10)]
NIGHTS = [(f"2015-03-0{day}T23:00", *HOME) for day in (3, 4, 5)]


def homes_by(rule, rows, **options):
    posts = pl.DataFrame(rows, ["time", "lat", "lon"], orient="row").with_columns(user=pl.lit("a"))
    return hometown.find_homes(posts, method=rule, times="local", **options)


@pytest.mark.parametrize(
    ("rule", "home"), [("most-visited", WORK), ("most-days", HOME), ("night", HOME), ("last-of-day", HOME)]
)
def test_a_rule_answers_with_no_probability_and_no_threshold(rule, home):
    assert homes_by(rule, AFTERNOON + NIGHTS, min_probability=1).rows() == [("a", *home, None, "found", None)]


@pytest.mark.parametrize(
    ("rule", "reason"), [("night", "no posts at night"), ("last-of-day", "no day with an evening post")]
)
def test_a_rule_with_nothing_to_go_by_does_not_give_the_workplace(rule, reason):
    assert homes_by(rule, AFTERNOON).rows() == [("a", None, None, None, f"unknown: {reason}", None)]


def test_a_tie_goes_to_the_place_with_more_visits():
    work = [("2015-03-02T23:00", *WORK), ("2015-03-02T10:00", *WORK), ("2015-03-02T14:00", *WORK)]
    assert homes_by("night", [NIGHTS[0], *work]).select("lat", "lon").row(0) == WORK


@pytest.mark.parametrize("rule", RULES)
def test_spilled_partitions_in_any_order_give_the_same_row_for_each_account(rule, monkeypatch):
    posts, known = labelled_town(150, seed=1)
    pointless = posts.head(12).with_columns(user=pl.format("silent{}", pl.int_range(12)), lat=None, lon=None)
    posts = pl.concat([posts, pointless])
    whole = hometown.find_homes(posts, method=rule)
    assert whole.height == known.height + 12
    assert (whole["status"] == "unknown: no usable points").sum() == 12
    for limit in ("SMALL_BYTES", "SPILL_BYTES"):
        monkeypatch.setattr(partitions, limit, 1)
    assert_frame_equal(hometown.find_homes(posts.reverse(), method=rule), whole)


def test_listing_the_methods_loads_no_kernel():
    code = "import sys, hometown.cli.homes; print({'numba', 'sklearn', 'jax'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
