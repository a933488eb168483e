"""A quick part of benchmarks/coverage.py, on a small simulated town."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hometown.counts import publisher
from hometown.simulate.distortions import DISTORTIONS

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture(scope="module")
def suite():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        return runpy.run_path(str(BENCHMARKS / "coverage.py"))


@pytest.fixture(scope="module")
def town(suite):
    return suite["town"](np.random.default_rng(1), people=3_000, sample=600)


@pytest.mark.parametrize(
    ("distortions", "statistic"),
    [
        ("", "share"),
        ("replace_accounts", "by month"),
        ("turn_accounts_over post_in_bursts", "by month"),
        ("thin_a_group", "rate"),
        ("heavy_tails shift_hours", "mean"),
        ("rare_values", "mean"),
        ("cut_timelines", "trips"),
        ("add_tourists", "visits"),
        ("blur_points", "commutes"),
        ("fall_quiet", "moves"),
        ("thin_a_group", "displaced"),
    ],
)
def test_intervals_cover_at_a_useful_width(suite, town, distortions, statistic):
    cell = suite["measure_cell"](town, distortions.split(), statistic, runs=5)
    assert cell.passes and not cell.refusal, cell


def test_a_refusal_passes_and_intervals_that_are_too_narrow_or_too_wide_do_not(suite, town, monkeypatch):
    assert "rounded to a grid" in suite["measure_cell"](town, ["round_points"], "share", runs=1).refusal
    for half in (0.001, 0.4):
        monkeypatch.setattr(
            publisher, "_interval", lambda share, *_, half=half, **__: (share - half, share + half)
        )
        assert not suite["measure_cell"](town, [], "share", runs=2).passes


@pytest.mark.parametrize("name", DISTORTIONS)
def test_a_distortion_changes_the_corpus_keeps_its_truth_whole_and_is_seeded(town, name):
    corpus = town.corpus
    changed, again = (DISTORTIONS[name](corpus, np.random.default_rng(0)) for _ in range(2))
    assert changed.posts.equals(again.posts) and changed.accounts.equals(again.accounts)
    assert not (changed.posts.equals(corpus.posts) and changed.accounts.equals(corpus.accounts))
    assert set(changed.posts["user"]) == set(changed.accounts["user"])
    assert set(changed.accounts["zone"].drop_nulls()) <= set(changed.zones)
    windows = changed.posts.join(changed.accounts, on="user")
    assert windows.select(pl.col("local_time").dt.date().is_between("first", "last").all()).item()
