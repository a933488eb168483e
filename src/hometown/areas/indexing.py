"""Finding rows, in time that grows with how many are sought and not with the table."""

import numpy as np
import polars as pl

from hometown.core.arrays import Ints


class Index:
    """A list of keys without repeats, sorted once for many look-ups.

    A key is known by its 64-bit hash, whose value and order never show in a result.
    """

    def __init__(self, keys: pl.Series) -> None:
        hashes = keys.hash().to_numpy()
        self._dtype, self._position = keys.dtype, np.argsort(hashes)
        self._sorted = hashes[self._position]

    def positions(self, sought: pl.Series) -> Ints:
        """Where each stands in the list, or -1."""
        if not len(self._sorted):
            return np.full(len(sought), -1)
        hashes = sought.cast(self._dtype).hash().to_numpy()
        at = np.searchsorted(self._sorted, hashes).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[at] == hashes, self._position[at], -1)


def distinct(keys: pl.Series) -> pl.Series:
    """Each key once, sorted. Keys are told apart by their hashes, which takes little memory."""
    return keys.gather(np.unique(keys.hash().to_numpy(), return_index=True)[1]).sort()


def matches(sorted_keys: pl.Series, sought: pl.Series) -> tuple[Ints, Ints]:
    """Each pair of a position in `sought` and one in `sorted_keys` that hold the same value."""
    first, end = (sorted_keys.search_sorted(sought, side).to_numpy() for side in ("left", "right"))
    return ranges(first, end - first)


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For ranges of whole numbers: each range's position, repeated, beside each number in it."""
    lengths = lengths.astype(np.int64)
    position = np.repeat(np.arange(len(starts)), lengths)
    return position, np.arange(len(position)) + (starts + lengths - np.cumsum(lengths))[position]
