"""How much to trust each score: a softmax over the areas, fitted on labelled accounts' held-out scores."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from hometown.core.arrays import Bools, Floats, Ints, Singles

_ENOUGH_FOR_SCALE = 1_000


def softmax(scores: Singles) -> Singles:
    """Each row as probabilities."""
    # The floor keeps products clear of subnormal numbers, which processors handle a hundred times slower.
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, -40, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


class Labels(NamedTuple):
    """The areas of some labelled accounts, which may be untrue."""

    area: Ints
    least_true: Floats
    """A label is true with a probability from this up to 1, as fits best."""
    by_chance: Floats
    """The probability that an untrue label would have this area."""


def fit_weights(scores: Singles, labels: Labels, usual: Singles, counted: Bools) -> Singles:
    """The likeliest weights, none negative, for scores by accounts by areas, from the `counted` accounts.

    Each leans to its usual value, which it keeps if no labelled account has that score.
    """
    flat, most_untrue = scores.reshape(len(scores), -1), (1 - labels.least_true) * counted
    at_home = scores[:, np.arange(len(counted)), labels.area].astype(float)
    # Scores differ in scale a hundredfold; the search is much quicker in units that make them alike.
    spread = [view[:_ENOUGH_FOR_SCALE].var(axis=1).mean() * counted.sum() for view in scores]
    unit = 1 / np.sqrt(np.append(spread, most_untrue.sum()) + 1)

    def cost(scaled: Floats) -> tuple[float, Floats]:
        weights, untrue = (scaled * unit)[:-1], (scaled * unit)[-1] * most_untrue
        total = (weights.astype(np.float32) @ flat).reshape(scores.shape[1:])
        probabilities = softmax(total)
        log_if_true = weights @ at_home - total.max(axis=1) + np.log(probabilities.max(axis=1))
        with np.errstate(divide="ignore"):
            log_likelihood = np.logaddexp(np.log1p(-untrue) + log_if_true, np.log(untrue * labels.by_chance))
        is_true = (1 - untrue) * np.exp(log_if_true - log_likelihood) * counted
        probabilities *= is_true.astype(np.float32)[:, None]
        by_weight = flat @ probabilities.ravel() - at_home @ is_true + weights - usual
        by_untrue = is_true / (1 - untrue) - labels.by_chance * np.exp(-log_likelihood.clip(min=-50))
        gradient = np.append(by_weight, most_untrue @ by_untrue)
        return ((weights - usual) ** 2).sum() / 2 - log_likelihood @ counted, gradient * unit

    bounds = [*[(0, None)] * len(scores), (0.01 / unit[-1], 1 / unit[-1])]
    start = np.append(usual, 0.5) / unit
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return (best.x * unit)[:-1].astype(np.float32)
