"""Sums over posts for each account and candidate, with no whole posts-by-candidates matrix."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_BLOCK_CELLS = 2**19


def sum_by_account(
    rows_of: Callable[[slice], NDArray[np.float32]], account: NDArray[np.int64], shape: tuple[int, int]
) -> NDArray[np.float32]:
    """Add up a posts-by-candidates table that is made a small block at a time. `account` must be rising."""
    total = np.zeros(shape, np.float32)
    size = _BLOCK_CELLS // shape[1] + 1
    for start in range(0, len(account), size):
        block = slice(start, start + size)
        owners, firsts = np.unique(account[block], return_index=True)
        count = len(account[block])
        adder = sparse.csr_array((np.ones(count, np.float32), np.arange(count), np.append(firsts, count)))
        total[owners] += adder @ rows_of(block)
    return total
