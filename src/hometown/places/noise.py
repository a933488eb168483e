"""How far a corpus's points scatter round their places. Providers add noise for privacy, and masts are vague.

Two posts from one place, each off by a normal error of σ along each axis, are most often 2σ apart on a
logarithmic scale, and seldom under a quarter of that.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Floats, Ints

USUAL_NOISE_M = 25.0
"""Places of 100 m suit this much noise, or less."""

_LEAST_NOISE_M, _MOST_NOISE_M = 40, 400
_POSTS = 16
_BINS_A_DOUBLING = 4
_BINS = 13 * _BINS_A_DOUBLING
_FEWEST_PAIRS, _LEAST_SHARE = 50, 0.03
_BIAS = 0.3
"""How far, in σ, the neighbours that a wide place takes in shift its centre."""


def count_gaps(starts: Ints, xyz: Floats) -> Ints:
    """A histogram of the log distances between a few evenly spaced posts of each account."""
    rows = starts[:-1, None] + np.diff(starts)[:, None] * np.arange(_POSTS) // _POSTS
    earlier, later = rows[:, :-1], rows[:, 1:]
    is_pair = earlier < later
    gaps = xyz.take(later[is_pair], axis=0) - xyz.take(earlier[is_pair], axis=0)
    bins = np.log2(np.einsum("ij,ij->i", gaps, gaps) + 1) * (_BINS_A_DOUBLING / 2)
    return np.bincount(np.minimum(bins.astype(np.int64), _BINS), minlength=_BINS + 1)


def find_noise_m(histograms: Iterable[Ints]) -> float:
    """The σ that the first peak of the distances shows, or 0 if that is no more than GPS has."""
    counts = np.sum(list(histograms), axis=0)
    # A doubling on each side, so that a peak is one of the corpus and not of chance.
    window = np.hanning(2 * _BINS_A_DOUBLING + 1)
    heights, below = np.convolve(counts[:-1], window, "same"), counts.cumsum()
    for peak in range(2 * _BINS_A_DOUBLING, _BINS - _BINS_A_DOUBLING):
        is_peak = heights[peak] == heights[peak - _BINS_A_DOUBLING : peak + _BINS_A_DOUBLING].max()
        if is_peak and below[peak] >= max(_FEWEST_PAIRS, _LEAST_SHARE * below[-1]):
            noise_m = 2 ** ((peak + 0.5) / _BINS_A_DOUBLING) / 2
            is_hollow = below[peak - 2 * _BINS_A_DOUBLING] <= 0.15 * below[peak]
            return noise_m if is_hollow and _LEAST_NOISE_M <= noise_m <= _MOST_NOISE_M else 0.0
    return 0.0


def probability_within(radius_m: Any, noise_m: float, posts: NDArray[Any]) -> Floats:
    """That the centre found from so many noisy posts is within a radius of the place."""
    variance = noise_m**2 * (2 / posts + _BIAS**2)  # twice a plain mean's, as the far points are left out
    return -np.expm1(-(radius_m**2) / (2 * variance))
