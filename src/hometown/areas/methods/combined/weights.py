"""How much to trust each score: a softmax over the areas, fitted on labelled accounts' held-out scores."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import minimize

from hometown.core.arrays import Bools, Floats, Ints, Singles

_ENOUGH_FOR_SCALE = 1_000
_BLOCK_CELLS = 200_000  # a block's scores stay in the processor's cache between their two uses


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


def fit_weights(
    scores: Sequence[Singles] | Singles, labels: Labels, usual: Singles, counted: Bools
) -> Singles:
    """The likeliest weights, none negative, for scores by accounts by areas, from the `counted` accounts.

    Each leans to its usual value, which it keeps if no labelled account has that score.
    """
    rows = np.flatnonzero(counted)
    if not len(rows):
        return usual
    parts = np.array_split(rows, len(rows) * scores[0].shape[1] // _BLOCK_CELLS + 1)
    blocks = [np.stack([view[part] for view in scores]) for part in parts]
    own_labels = [
        Labels(labels.area[part], labels.least_true[part], labels.by_chance[part]) for part in parts
    ]
    # Scores differ in scale a hundredfold; the search is much quicker in units that make them alike.
    spread = [view[:_ENOUGH_FOR_SCALE].var(axis=1).mean() * len(rows) for view in scores]
    unit = 1 / np.sqrt(np.append(spread, (1 - labels.least_true[rows]).sum()) + 1)

    def cost(scaled: Floats) -> tuple[float, Floats]:
        values = scaled * unit
        losses, gradients = zip(*pool.map(partial(_loss, values), blocks, own_labels), strict=True)
        change = np.append(values[:-1] - usual, 0)
        return change @ change / 2 + sum(losses), (change + sum(gradients)) * unit

    bounds = [*[(0, None)] * len(scores), (0.01 / unit[-1], 1 / unit[-1])]
    start = np.append(usual, 0.5) / unit
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7})
    return (best.x * unit)[:-1].astype(np.float32)


def _loss(values: Floats, scores: Singles, labels: Labels) -> tuple[float, Floats]:
    """The labels' negative log-likelihood, and its gradient.

    The values are the weights, then the untrue share of the labels as a part of the most that it may be.
    """
    flat, most_untrue = scores.reshape(len(scores), -1), 1 - labels.least_true
    weights, untrue = values[:-1], values[-1] * most_untrue
    at_home = scores[:, np.arange(len(labels.area)), labels.area].astype(float)
    total = (weights.astype(np.float32) @ flat).reshape(scores.shape[1:])
    probabilities = softmax(total)
    log_if_true = weights @ at_home - total.max(axis=1) + np.log(probabilities.max(axis=1))
    with np.errstate(divide="ignore"):
        log_likelihood = np.logaddexp(np.log1p(-untrue) + log_if_true, np.log(untrue * labels.by_chance))
    is_true = (1 - untrue) * np.exp(log_if_true - log_likelihood)
    probabilities *= is_true.astype(np.float32)[:, None]
    by_weight = flat @ probabilities.ravel() - at_home @ is_true
    by_untrue = is_true / (1 - untrue) - labels.by_chance * np.exp(-log_likelihood.clip(min=-50))
    return -log_likelihood.sum(), np.append(by_weight, most_untrue @ by_untrue)
