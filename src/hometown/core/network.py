"""A small network's log odds, and their probabilities in a corpus with its own share of a class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Floats, Singles
from hometown.core.errors import ModelError
from hometown.core.models import Model


def score(model: Model, features: Mapping[str, NDArray[Any]]) -> Singles:
    """Each row's log odds, for a corpus in which half are of the class."""
    if missing := set(model.settings["features"]) - features.keys():
        raise ModelError(
            f"The model uses a feature that this release lacks, {min(missing)!r}. Upgrade Hometown."
        )
    inputs = np.stack([features[name] for name in model.settings["features"]], dtype=np.float32)
    weights = model.arrays
    hidden = weights["hidden"] @ inputs
    hidden += weights["hidden_bias"][:, None]
    return (
        weights["output"] @ np.maximum(hidden, 0, out=hidden) + weights["direct"] @ inputs + weights["bias"]
    )


def probability_at(log_odds: NDArray[np.floating], share: float) -> Floats:
    """The probability of the class, in a corpus where this share is of it."""
    return 0.5 + 0.5 * np.tanh((log_odds.astype(float) + np.log(share / (1 - share))) / 2)


def estimate_share(log_odds: NDArray[np.floating], usual: float, imagined: float) -> float:
    """The share of the class, with no labels. It is shrunk to the `usual` one as if by `imagined` more rows.

    This is the fixed point of expectation-maximisation under prior shift (Saerens et al. 2002), by bisection.
    """
    values, rows = np.unique(log_odds.round(2), return_counts=True)
    low, high = 0.0, 1.0
    for _ in range(30):
        share = (low + high) / 2
        expected = rows @ probability_at(values, share) + usual * imagined
        low, high = (share, high) if expected > share * (len(log_odds) + imagined) else (low, share)
    return share
