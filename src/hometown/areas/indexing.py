"""Finding rows, in time that grows with how many are sought and not with the table."""

import numpy as np
import polars as pl

from hometown.core.arrays import Ints


class Index:
    """A list of keys without repeats, sorted once for many look-ups."""

    def __init__(self, keys: pl.Series) -> None:
        order = keys.arg_sort()
        self._sorted, self._position = keys.rechunk()[order], order.to_numpy().astype(np.int64)

    def positions(self, sought: pl.Series) -> Ints:
        """Where each stands in the list, or -1."""
        if self._sorted.is_empty():
            return np.full(len(sought), -1)
        at = self._sorted.search_sorted(sought, "left").to_numpy().clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[at].eq_missing(sought), self._position[at], -1)


def matches(sorted_keys: pl.Series, sought: pl.Series) -> tuple[Ints, Ints]:
    """Each pair of a position in `sought` and one in `sorted_keys` that hold the same value."""
    first, end = (sorted_keys.search_sorted(sought, side).to_numpy() for side in ("left", "right"))
    return ranges(first, end - first)


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For ranges of whole numbers: each range's position, repeated, beside each number in it."""
    lengths = lengths.astype(np.int64)
    position = np.repeat(np.arange(len(starts)), lengths)
    return position, np.arange(len(position)) + (starts + lengths - np.cumsum(lengths))[position]
