"""Ridge regression from the terms that an account uses to a position on smooth axes of the map.

A few dozen axes stand for all the areas, so neighbours share what they learn and the cost does not
grow with the number of candidates.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from hometown.areas.candidates import CandidateAreas
from hometown.areas.labels import FOLDS
from hometown.core.arrays import Bools, Ints, Singles

_AXES = 64
_DAMPING = 0.3
_RIDGE = 6.0
_STEPS = 5
_LINE_BYTES = 64
# A term is shrunk less only until this is its weight beside the ridge. Beyond that, the solver would stall.
_MOST_WEIGHT = 5
_LOCALITY_GAIN, _MOST_LOCALITY = 3.0, 20.0


class RidgeFit(NamedTuple):
    """Positions are `positions(features, fit.coefficients, fit.centre)`, and `scores_at` scores them."""

    coefficients: Singles
    centre: Singles
    held_out: Singles
    """Each labelled account's position by the fit without its fold."""


@lru_cache(maxsize=1)  # words and mentions share them
def map_axes(candidates: CandidateAreas) -> Singles:
    """Axes by areas: the main ways in which nearness to a home varies, each scaled by its importance."""
    prior, nearness = candidates.prior, np.log(candidates.nearby + 0.2)
    nearness = nearness - prior @ nearness
    nearness = np.sqrt(prior)[:, None] * (nearness - (nearness @ prior)[:, None]) * np.sqrt(prior)
    largest = max(len(prior) - _AXES, 0), len(prior) - 1
    squares, vectors = scipy.linalg.eigh(nearness @ nearness.T, subset_by_index=largest)
    axes = vectors * squares.clip(min=0) ** 0.125 / np.sqrt(prior)[:, None]
    return np.ascontiguousarray(axes.T[::-1], np.float32)


def idf(counts: scipy.sparse.csr_array) -> Singles:
    """A weight for each term, from how few of the accounts use it."""
    users = np.bincount(counts.indices, minlength=counts.shape[1])
    return (np.log1p(counts.shape[0] / np.maximum(users, 1)) ** 1.5).astype(np.float32)


def features(counts: scipy.sparse.csr_array, weights: Singles) -> tuple[scipy.sparse.csr_array, Singles]:
    """Damped, weighted counts, of unit length for each account; and the lengths, or how much each says."""
    values = counts.data.astype(np.float32) ** np.float32(_DAMPING) * weights.take(counts.indices)
    squares = _with_values(counts, values**2) @ np.ones(counts.shape[1])
    lengths = np.sqrt(squares).clip(min=1e-9).astype(np.float32)
    return _with_values(counts, values / np.repeat(lengths, np.diff(counts.indptr))), lengths


def _with_values(cells: scipy.sparse.csr_array, values: Singles) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((values, cells.indices, cells.indptr), shape=cells.shape)


def positions(rows: scipy.sparse.csr_array, coefficients: Singles, centre: Singles) -> Singles:
    """Zeros for an account with no known term."""
    return (product(rows, coefficients) - centre) * (np.diff(rows.indptr) > 0)[:, None]


def scores_at(found: Singles, axes: Singles) -> Singles:
    """The areas' scores for some positions.

    They are summed in double precision, so that a row does not depend on which others share its batch.
    """
    if not found.any():
        return np.zeros((len(found), axes.shape[1]), np.float32)
    return np.matmul(found, axes, dtype=float).astype(np.float32)


def product(rows: scipy.sparse.csr_array, dense: Singles) -> Singles:
    """`rows @ dense` in single precision, twice as fast as SciPy's, which saves a tenth of a run."""
    from hometown.areas.kernels import multiply

    result = empty_matrix(rows.shape[0], dense.shape[1])
    offsets, columns = np.asarray(rows.indptr, np.int32), np.asarray(rows.indices, np.int32)
    # The kernel is compiled for one layout.
    values, dense = (np.require(array, np.float32, ["C", "W"]) for array in (rows.data, dense))
    multiply(offsets, columns, values, dense, result)
    return result


def empty_matrix(rows: int, columns: int) -> Singles:
    """One that starts on a cache line. `product` reads such a matrix a quarter faster."""
    room = np.empty(rows * columns + _LINE_BYTES // 4, np.float32)
    return room[-room.ctypes.data % _LINE_BYTES // 4 :][: rows * columns].reshape(rows, columns)


def fit_regression(rows: scipy.sparse.csr_array, targets: Singles, fold: Ints) -> RidgeFit:
    """From the labelled accounts' features and the positions of their areas."""
    columns, held_out = scipy.sparse.csr_array(rows.T), np.zeros_like(targets)
    squares = np.bincount(rows.indices, rows.data**2, rows.shape[1]).astype(np.float32)
    problem = _Problem(rows, columns, _with_values(columns, np.ones_like(columns.data)), targets, squares)

    def hold_out(number: int) -> None:
        if (out := fold == number).any() and not out.all():
            held_out[out] = positions(rows[out], *problem.fit(~out))

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        whole = pool.submit(problem.fit, np.ones(len(fold), bool))
        list(pool.map(hold_out, range(FOLDS)))
    return RidgeFit(*whole.result(), held_out)


class _Problem(NamedTuple):
    """All folds share these. An account is left out of a fit by keeping its rows of each vector at zero."""

    rows: scipy.sparse.csr_array
    columns: scipy.sparse.csr_array
    """The `rows`, transposed."""
    uses: scipy.sparse.csr_array
    """The `columns`, with a 1 in each cell."""
    targets: Singles
    squares: Singles
    """Of each term's features."""

    def fit(self, chosen: Bools) -> tuple[Singles, Singles]:
        """The coefficients and the centre, from the chosen accounts."""
        targets, users = _centred(self.targets, chosen), self.uses @ chosen.astype(np.float32)
        most = (_MOST_WEIGHT * _RIDGE / self.squares.clip(1e-9)).clip(1)
        freedom = np.minimum(1 + _LOCALITY_GAIN * self._locality(targets, chosen, users), most)
        freedom = (freedom * (users >= 2))[:, None]
        coefficients = freedom * product(self.columns, self._solve(targets, chosen, freedom))
        return coefficients, self.columns @ (chosen / chosen.sum()).astype(np.float32) @ coefficients

    def _locality(self, targets: Singles, chosen: Bools, users: Singles) -> Singles:
        """How alike the positions of each term's users are. Local terms are then shrunk less."""
        directions = _centred(targets / np.linalg.norm(targets, axis=1, keepdims=True).clip(min=1e-9), chosen)
        with_itself = self.uses @ (directions**2).sum(axis=1)
        between_users = (product(self.uses, directions) ** 2).sum(axis=1) - with_itself
        return (between_users / users.clip(min=1)).clip(0, _MOST_LOCALITY)

    def _solve(self, targets: Singles, chosen: Bools, freedom: Singles) -> Singles:
        """Conjugate gradients on all axes at once, which never forms the accounts-by-accounts matrix."""
        answer, left, direction = np.zeros_like(targets), targets.copy(), empty_matrix(*targets.shape)
        direction[:], size = left, _column_dots(left, left)
        for _ in range(_STEPS):
            by_term = product(self.columns, direction)
            by_term *= freedom
            pushed = _centred(product(self.rows, by_term), chosen)
            pushed += _RIDGE * direction
            stride = size / _column_dots(direction, pushed)
            answer += stride * direction
            left -= stride * pushed
            size, before = _column_dots(left, left), size
            direction *= size / before
            direction += left
        return answer


def _centred(values: Singles, chosen: Bools) -> Singles:
    """The chosen rows less their mean, and zeros in the others."""
    centred = values - (chosen / chosen.sum()).astype(np.float32) @ values
    centred[~chosen] = 0
    return centred


def _column_dots(one: Singles, other: Singles) -> Singles:
    return np.einsum("ij,ij->j", one, other) + 1e-20
