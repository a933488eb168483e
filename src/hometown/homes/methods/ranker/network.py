"""A small network scores each place; a softmax over them and "none of these" gives probabilities."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Singles
from hometown.core.errors import ModelError
from hometown.core.models import Model

BUNDLED = Path(__file__).with_name("bundled.model")
BUNDLED_WORK = Path(__file__).with_name("bundled_work.model")

PRIOR_SHARE = 0.6
PRIOR_ACCOUNTS = 4
"""The share of accounts that post from home is shrunk to `PRIOR_SHARE` as if by this many accounts."""


class Odds(NamedTuple):
    """The two factors of a place's probability."""

    of_place: Singles
    """For each candidate, its probability of being the home if any is."""
    log_odds: Singles
    """For each account with candidates, the log odds that one is the home."""


def score(model: Model, features: Mapping[str, Singles]) -> Singles:
    """Each candidate's log odds against "none of these", for a corpus where half post from home."""
    if missing := set(model.settings["features"]) - features.keys():
        raise ModelError(
            f"The model uses a feature that this release lacks, {min(missing)!r}. Upgrade Hometown."
        )
    inputs = np.stack([features[name] for name in model.settings["features"]])
    weights = model.arrays
    hidden = weights["hidden"] @ inputs
    hidden += weights["hidden_bias"][:, None]
    return (
        weights["output"] @ np.maximum(hidden, 0, out=hidden) + weights["direct"] @ inputs + weights["bias"]
    )


def split_odds(scores: Singles, sizes: NDArray[np.int64]) -> Odds:
    """A softmax within each account, whose candidates are `sizes` rows in a row."""
    sizes = sizes[sizes > 0]
    firsts = sizes.cumsum() - sizes
    best = np.maximum.reduceat(scores, firsts)
    relative = np.exp(scores - np.repeat(best, sizes))
    total = np.add.reduceat(relative, firsts)
    return Odds(relative / np.repeat(total, sizes), best + np.log(total))


def is_best(values: NDArray[np.floating], sizes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the highest value of each account, whose candidates are `sizes` rows in a row."""
    sizes = sizes[sizes > 0]
    return values == np.repeat(np.maximum.reduceat(values, sizes.cumsum() - sizes), sizes)


def probability_of_a_home(log_odds: NDArray[np.floating], share: float) -> NDArray[np.float64]:
    """The probability that an account posts from home, in a corpus where this share does."""
    return 0.5 + 0.5 * np.tanh((log_odds.astype(float) + np.log(share / (1 - share))) / 2)


def share_with_a_home(log_odds: NDArray[np.floating]) -> float:
    """The share of accounts that post from home, with no labels.

    This is the fixed point of expectation-maximisation under prior shift (Saerens et al. 2002), by bisection.
    """
    values, accounts = np.unique(log_odds.round(2), return_counts=True)
    low, high = 0.0, 1.0
    for _ in range(30):
        share = (low + high) / 2
        expected = accounts @ probability_of_a_home(values, share) + PRIOR_SHARE * PRIOR_ACCOUNTS
        low, high = (share, high) if expected > share * (len(log_odds) + PRIOR_ACCOUNTS) else (low, share)
    return share
