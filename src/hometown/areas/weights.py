"""How much to trust each score: a softmax over the areas, fitted on teachers' held-out scores."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from hometown.areas.interfaces import Floats


def softmax(scores: Floats) -> Floats:
    """Each row as probabilities."""
    # The floor keeps products clear of subnormal numbers, which processors handle a hundred times slower.
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(min=-40))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_weights(scores: Floats, area: NDArray[np.int64], usual: Floats) -> Floats:
    """The likeliest weights, none negative, for scores by teachers by areas.

    Each leans to its usual value, which it keeps if no teacher has that score.
    """
    flat, teachers = scores.reshape(len(scores), -1), np.arange(len(area))
    at_home = scores[:, teachers, area].sum(axis=1, dtype=float)
    # Scores differ in scale a hundredfold; the search is much quicker in units that make them alike.
    unit = 1 / np.sqrt(np.array([view.var(axis=1).sum() for view in scores], float) + 1)

    def cost(scaled: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = scaled * unit
        total = (weights.astype(np.float32) @ flat).reshape(scores.shape[1:])
        chances = softmax(total)
        surprise = (
            total.max(axis=1).sum(dtype=float)
            - np.log(chances.max(axis=1)).sum(dtype=float)
            - weights @ at_home
        )
        return surprise + ((weights - usual) ** 2).sum() / 2, (
            flat @ chances.ravel() - at_home + weights - usual
        ) * unit

    bounds = [(0, None)] * len(scores)
    best = minimize(cost, usual / unit, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return (best.x * unit).astype(np.float32)
