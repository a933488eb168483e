"""The operations on large matrices that take most of the time, as compiled loops."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hometown.core.arrays import Bools, Singles
from hometown.core.kernels import kernel, natural

_LINE_BYTES = 64
_DENSE_ENOUGH = 0.02  # BLAS is so much quicker that it may as well multiply the zeros too
_Parts = tuple[NDArray[np.int32], NDArray[np.int32], Singles]
"""A sparse matrix's offsets, columns and values."""


def product(rows: sparse.csr_array, dense: Singles) -> Singles:
    """`rows @ dense` in single precision, two or three times as fast as SciPy's."""
    result = empty_matrix(rows.shape[0], dense.shape[1])
    _product(*_parts(rows), _plain(dense), result)
    return result


def dense_product(dense: Singles, other: sparse.csr_array) -> Singles:
    """`dense @ other` in single precision."""
    if other.nnz >= _DENSE_ENOUGH * other.shape[0] * other.shape[1]:
        return _plain(dense) @ _plain(other.toarray())
    result = np.zeros((len(dense), other.shape[1]), np.float32)
    rows = np.repeat(np.arange(other.shape[0], dtype=np.int32), np.diff(other.indptr))
    _dense_product(_plain(dense), rows, *_parts(other)[1:], result)
    return result


def pruned_product(rows: sparse.csr_array, other: sparse.csr_array, least: float) -> sparse.csr_array:
    """`rows @ other` for matrices with no negative value, less the cells under `least`."""
    # A row has no more cells than its sum allows. Only the part of this room that is written takes memory.
    room = int(np.minimum(rows @ other.sum(axis=1) / least + 2, other.shape[1]).sum())
    offsets, columns, values = (
        np.zeros(rows.shape[0] + 1, np.int32),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    _pruned_product(_parts(rows), _parts(other), other.shape[1], least, (offsets, columns, values))
    cells = values[: offsets[-1]].copy(), columns[: offsets[-1]].copy(), offsets
    return sparse.csr_array(cells, shape=(rows.shape[0], other.shape[1]))


def weighted_sum(matrices: Sequence[Singles] | Singles, weights: Singles) -> tuple[Singles, Bools]:
    """The sum of each matrix times its weight, and the rows that are not all zero in some matrix."""
    total, is_filled = np.zeros(matrices[0].shape, np.float32), np.zeros(len(matrices[0]), bool)
    for matrix, weight in zip(matrices, weights, strict=True):
        _add(_plain(matrix), np.float32(weight), total, is_filled)
    return total, is_filled


def empty_matrix(rows: int, columns: int) -> Singles:
    """One that starts on a cache line. `product` reads such a matrix a quarter faster."""
    room = np.empty(rows * columns + _LINE_BYTES // 4, np.float32)
    return room[-room.ctypes.data % _LINE_BYTES // 4 :][: rows * columns].reshape(rows, columns)


def _plain(values: Singles) -> Singles:
    """In the one layout that the kernels are compiled for."""
    return np.require(values, np.float32, ["C", "W"])


def _parts(matrix: sparse.csr_array) -> _Parts:
    return np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32), _plain(matrix.data)


@kernel
def _add(matrix: Singles, weight: np.float32, total: Singles, is_filled: Bools) -> None:
    for row in range(len(matrix)):
        filled = 0
        for k in range(matrix.shape[1]):
            filled += matrix[row, k] != 0
        if filled:
            is_filled[row] = True
            for k in range(matrix.shape[1]):
                total[row, k] += weight * matrix[row, k]


@kernel
def _dense_product(
    dense: Singles, rows: NDArray[np.int32], columns: NDArray[np.int32], values: Singles, result: Singles
) -> None:
    for row in range(len(dense)):
        for cell in range(len(values)):
            result[row, natural(columns[cell])] += dense[row, natural(rows[cell])] * values[cell]


@kernel
def _pruned_product(left: _Parts, right: _Parts, width: int, least: float, result: _Parts) -> None:
    (offsets, columns, values), (right_offsets, right_columns, right_values) = left, right
    kept_offsets, kept_columns, kept_values = result
    total, seen, kept = np.zeros(width, np.float32), np.empty(width + 1, np.int32), 0
    for row in range(len(offsets) - 1):
        count = 0
        for cell in range(offsets[row], offsets[row + 1]):
            middle, value = natural(columns[cell]), values[cell]
            for other in range(natural(right_offsets[middle]), natural(right_offsets[middle + 1])):
                column, part = natural(right_columns[other]), value * right_values[other]
                seen[natural(count)] = column  # kept only if it is new in this row
                count += (total[column] == 0) & (part > 0)
                total[column] += part
        for column in seen[:count]:
            if total[column] >= least:
                kept_columns[kept], kept_values[kept] = column, total[column]
                kept += 1
            total[column] = 0
        kept_offsets[row + 1] = kept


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
