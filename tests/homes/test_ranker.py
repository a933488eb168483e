import numpy as np
import pytest
from homes.published.towns import labelled_town
from scipy.special import logsumexp

import hometown
from hometown.core.network import estimate_share, probability_at
from hometown.homes.methods.ranker import training
from hometown.homes.methods.ranker.network import split_odds
from hometown.homes.methods.ranker.training import gradients


def test_the_two_factors_multiply_to_a_softmax_with_none_of_these():
    scores = np.array([2.0, -1, 0.5, 30])
    odds = split_odds(scores, np.array([3, 0, 1]))
    expected = [*(np.exp(scores[:3]) / (1 + np.exp(scores[:3]).sum())), 1]
    assert odds.of_place * np.repeat(probability_at(odds.log_odds, 0.5), [3, 1]) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_share_with_a_home_is_found_without_labels(share):
    rng = np.random.default_rng(1)
    # Unit normals at +1 and -1 have a log likelihood ratio of twice the draw.
    draws = rng.normal(np.where(rng.random(20_000) < share, 1, -1))
    assert estimate_share(2 * draws, 0.6, 20) == pytest.approx(share, abs=0.015)


def test_one_account_hardly_moves_the_share():
    low, high = (estimate_share(np.array([odds]), 0.6, 20) for odds in (-9.0, 9.0))
    assert (low, high) == pytest.approx((12 / 21, 13 / 21), abs=1e-3)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    shapes = {"hidden": (4, 3), "hidden_bias": 4, "output": 4, "direct": 3, "bias": 1}
    weights = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    inputs, is_home = rng.normal(size=(6, 3)), np.array([1, 0, 1, 0, 0, 1], bool)

    def loss():
        hidden = np.maximum(inputs @ weights["hidden"].T + weights["hidden_bias"], 0)
        scores = hidden @ weights["output"] + inputs @ weights["direct"] + weights["bias"]
        every = sum(logsumexp([0, *scores[rows]]) for rows in (slice(0, 3), slice(3, 5), slice(5, 6)))
        return every - logsumexp(scores[[0, 2]]) - scores[5]

    for name, slopes in gradients(weights, inputs, is_home, np.array([3, 2, 1])).items():
        for index in np.ndindex(slopes.shape):
            before = loss()
            weights[name][index] += 1e-6
            assert (loss() - before) / 1e-6 == pytest.approx(slopes[index], abs=1e-4)
            weights[name][index] -= 1e-6


@pytest.mark.slow
def test_training_also_fits_to_corpora_unlike_the_one_given(monkeypatch):
    """The town has exact points, and a house for each account."""
    posts, known = labelled_town(150, seed=1)
    given = {}

    def fit_ranker(examples, importance, *, kind, **_):
        is_own = examples.users.is_in(known["user"].implode()).to_numpy() & (examples.parts == 0)
        weights = np.repeat(importance * is_own, examples.sizes) * examples.is_home
        given.update(zip(examples.features, examples.inputs.T, strict=True), weights=weights)
        return hometown.Model(kind, "default")

    monkeypatch.setattr(training, "fit_ranker", fit_ranker)
    hometown.train("homes", posts, known=known)
    shares = {
        "on a grid": given["on_grid"] > 0,
        "in a block of flats": given["sleepers"] > np.log(5),
    }
    for name, rows in shares.items():
        assert np.average(rows, weights=given["weights"]) > 0.01, name
