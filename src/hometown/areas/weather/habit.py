"""How much of their posting accounts give to the weather, and how widely they differ in that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# Accounts differ by at least a seventh, however alike a corpus makes them look.
_LEAST_VARIANCE = 0.02


@dataclass(frozen=True)
class Habit:
    """Each account's liking for the subject is drawn from a gamma distribution.

    Where accounts are alike, many posts about rain point to a rainy place. Where they differ widely, the
    count says nothing, and only the posts' times do.
    """

    share: float
    """The mean share of posts that are weather posts."""
    shape: float

    @classmethod
    def of(cls, written: NDArray[np.float64], posts: NDArray[np.float64]) -> Self:
        """From each account's counts of weather posts and of all posts, by the method of moments."""
        if not written.any():
            return cls(1.0, 0.0)
        share = written.sum() / posts.sum()
        expected = share * posts
        weights = 1 / (1 + expected) ** 2
        variance = weights @ ((written - expected) ** 2 - written) / (weights @ expected**2)
        return cls(float(share), float(1 / max(variance, _LEAST_VARIANCE)))

    def log_exposure(
        self, written: NDArray[np.float32], posts: NDArray[np.float32], rates: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """What each station loses for the weather posts that it would have caused.

        `rates` is accounts by stations, and 1 for a station as rainy as the usual home.
        """
        expected = (self.share * posts)[:, None]
        return (written[:, None] + self.shape) * np.log1p(
            expected / (self.shape + expected).clip(1e-9) * (rates - 1)
        )
