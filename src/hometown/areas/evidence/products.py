"""The product of a sparse and a dense matrix, where most of the fitting's time goes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hometown.core.arrays import Singles
from hometown.core.kernels import kernel, natural

_LINE_BYTES = 64


def product(rows: sparse.csr_array, dense: Singles) -> Singles:
    """`rows @ dense` in single precision, two or three times as fast as SciPy's."""
    offsets, columns = (np.asarray(part, np.int32) for part in (rows.indptr, rows.indices))
    values, dense = (np.require(part, np.float32, ["C", "W"]) for part in (rows.data, dense))
    result = empty_matrix(rows.shape[0], dense.shape[1])
    _product(offsets, columns, values, dense, result)
    return result


def empty_matrix(rows: int, columns: int) -> Singles:
    """One that starts on a cache line. `product` reads such a matrix a quarter faster."""
    room = np.empty(rows * columns + _LINE_BYTES // 4, np.float32)
    return room[-room.ctypes.data % _LINE_BYTES // 4 :][: rows * columns].reshape(rows, columns)


@kernel
def _product(
    offsets: NDArray[np.int32], columns: NDArray[np.int32], values: Singles, dense: Singles, result: Singles
) -> None:
    """Four cells at a time, so that the row's total is read and written a quarter as often."""
    total = np.empty(dense.shape[1], np.float32)
    for row in range(len(result)):
        total[:] = 0
        cell, end = natural(offsets[row]), natural(offsets[row + 1])
        while cell + 4 <= end:
            a, b = natural(columns[cell]), natural(columns[cell + 1])
            c, d = natural(columns[cell + 2]), natural(columns[cell + 3])
            of_a, of_b, of_c, of_d = values[cell], values[cell + 1], values[cell + 2], values[cell + 3]
            for k in range(len(total)):
                total[k] += (of_a * dense[a, k] + of_b * dense[b, k]) + (
                    of_c * dense[c, k] + of_d * dense[d, k]
                )
            cell += 4
        for last in range(cell, end):
            a, of_a = natural(columns[last]), values[last]
            for k in range(len(total)):
                total[k] += of_a * dense[a, k]
        for k in range(len(total)):
            result[row, k] = total[k]
