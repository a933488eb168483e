"""The cascade's two networks (the paper's Table I), as they are applied. This needs no JAX."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Arrays, Singles

Network: TypeAlias = Literal["regression", "classification"]

HIDDEN_UNITS = (5, 20, 5, 5)
OUTPUTS: dict[Network, int] = {"regression": 1, "classification": 2}


def shapes(features: int) -> dict[str, tuple[int, ...]]:
    """The name and shape of each array of both networks."""
    found: dict[str, tuple[int, ...]] = {}
    for network, outputs in OUTPUTS.items():
        for layer, (before, after) in enumerate(pairwise((features, *HIDDEN_UNITS, outputs))):
            found |= {f"{network}_weights_{layer}": (before, after), f"{network}_bias_{layer}": (after,)}
    return found


def before_sigmoid(arrays: Any, network: Network, inputs: Any, dropout_masks: Sequence[Any] = ()) -> Any:
    """The last layer's sums, for NumPy and JAX arrays alike."""
    values = inputs
    for layer in range(len(HIDDEN_UNITS) + 1):
        values = values @ arrays[f"{network}_weights_{layer}"] + arrays[f"{network}_bias_{layer}"]
        if layer < len(HIDDEN_UNITS):
            values = values * (values > 0)
            if dropout_masks:
                values = values * dropout_masks[layer]
    return values


def regression_score(arrays: Arrays, inputs: Singles) -> NDArray[np.float32]:
    """DNN-R's output before its sigmoid, which keeps the order and would only add ties."""
    return before_sigmoid(arrays, "regression", inputs)[:, 0]


def classification_score(arrays: Arrays, inputs: Singles) -> NDArray[np.float64]:
    """DNN-C's output for "home", as a share of its two sigmoid outputs."""
    elsewhere, home = -np.logaddexp(0, -before_sigmoid(arrays, "classification", inputs).astype(float)).T
    return np.exp(home - np.logaddexp(elsewhere, home))
