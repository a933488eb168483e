"""The numerical parts, against slow and obvious answers."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import nbinom

from hometown.areas.evidence.rain import Rain
from hometown.areas.evidence.rate_model import BLOCK_HOURS, Activity, Propensity, _Sample


@given(st.lists(st.tuples(st.integers(0, 399), st.booleans()), min_size=1, max_size=30))
def test_the_mean_over_active_hours_is_the_one_worked_hour_by_hour(posts):
    rng = np.random.default_rng(0)
    hours, rain = np.arange(400), rng.random((400, 2), np.float32)
    activity = Activity(hours, rng.dirichlet(np.full(24, 5)), rng.dirichlet(np.ones(4)))
    table = pl.DataFrame(posts, ["row", "is_weather"], orient="row").with_columns(account=0)
    awake = activity.daily_rhythm[hours % 24] * (hours >= table["row"].min()) * (hours <= table["row"].max())
    others = [row for row, is_weather in posts if not is_weather]
    expected = 0
    for width, share in zip(BLOCK_HOURS, activity.shares, strict=True):
        blocks = [hours // width == row // width for row in others] or [True]
        expected += share * np.mean(
            [np.average(rain, axis=0, weights=awake * block) for block in blocks], axis=0
        )
    np.testing.assert_allclose(
        (activity.averager(table, 1) @ activity.running_total(rain))[0], expected, atol=1e-3
    )


def test_posters_who_come_in_bursts_are_learned_as_such():
    rng = np.random.default_rng(0)
    sessions = rng.integers(700, size=(40, 5)) * 3
    rows = np.repeat(sessions, 8, axis=1).ravel() + rng.integers(3, size=1600)
    posts = pl.DataFrame(
        {"account": np.repeat(np.arange(40), 40), "row": rows, "is_weather": rng.random(1600) < 0.2}
    )
    assert Activity.fit(posts, np.arange(2100)).shares[0] > 0.9


def test_the_gradient_is_the_numerical_one():
    rng = np.random.default_rng(0)
    posts = pl.DataFrame({"account": np.arange(60) % 4, "row": 0, "home": 0, "term": [0, 1, None] * 20})
    sample = _Sample(posts, Rain(np.arange(1), np.full((1, 1), 0.2, np.float32)), terms=2)
    values, rain = rng.random(7), (rng.random((40, 3)), rng.random((4, 3)))
    numerical = approx_fprime(values, lambda moved: sample._loss(moved, *rain)[0])
    assert sample._loss(values, *rain)[1] == pytest.approx(numerical, abs=1e-5)


def test_the_propensity_is_the_gamma_that_made_the_counts():
    rng = np.random.default_rng(0)
    posts = rng.integers(50, 2000, size=5000).astype(float)
    propensity = Propensity.of(rng.poisson(0.02 * posts * rng.gamma(3, 1 / 3, 5000)).astype(float), posts)
    assert (propensity.share, propensity.shape) == pytest.approx((0.02, 3), rel=0.1)


def test_exposure_completes_the_negative_binomial():
    rates = np.array([[1, 0.5, 2]])
    expected = nbinom.logpmf(7, 3, 3 / (3 + 0.02 * 200 * rates))
    exposure = Propensity(0.02, 3).log_exposure(np.array([7]), np.array([200]), rates)
    np.testing.assert_allclose(7 * np.log(rates) - exposure, expected - expected[0, 0], atol=1e-9)


def test_the_loss_is_finite_at_the_bounds_of_the_search():
    posts = pl.DataFrame({"account": 0, "home": 0, "row": [0, 1], "term": [0, None]})
    sample = _Sample(posts, Rain(np.arange(2), np.ones((2, 1), np.float32)), terms=1)
    loss, coefficients = sample._loss(np.array([30.0, -30.0, 1.0]), np.ones((1, 1)), np.ones((1, 1)))
    assert np.isfinite([loss, *coefficients]).all()
