"""The bundled networks. A softmax over an account's scores and "none of these" gives probabilities."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Singles

BUNDLED = Path(__file__).with_name("bundled.model")
BUNDLED_WORK = Path(__file__).with_name("bundled_work.model")
BUNDLED_RESIDENTS = Path(__file__).with_name("bundled_residents.model")

PRIOR_SHARE = 0.6
PRIOR_ACCOUNTS = 4
"""The share of accounts that post from home is shrunk to `PRIOR_SHARE` as if by this many accounts."""


class Odds(NamedTuple):
    """The two factors of a place's probability."""

    of_place: Singles
    """For each candidate, its probability of being the home if any is."""
    log_odds: Singles
    """For each account with candidates, the log odds that one is the home."""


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
