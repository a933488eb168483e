"""Names for the types of NumPy arrays, and the rows of those that lie in runs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Arrays: TypeAlias = dict[str, NDArray[Any]]
"""Arrays by name, as a model holds them."""


def expand_ranges(starts: Ints, stops: NDArray[Any]) -> tuple[Ints, Ints]:
    """For all the numbers of some ranges: which range each is from, and the numbers themselves."""
    lengths = stops - starts
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (stops - lengths.cumsum())[which]
