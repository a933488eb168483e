"""Ridge regression from the terms that an account uses to a position on smooth axes of the map.

A few dozen axes stand for all the areas, so neighbours share what they learn and the cost does not
grow with the number of candidates.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import linalg, sparse

from hometown.areas.candidates import CandidateAreas
from hometown.areas.kernels import empty_matrix, product
from hometown.areas.labels import FOLDS
from hometown.core.arrays import Bools, Ints, Singles

_AXES = 64
_DAMPING = 0.3
_RIDGE = 6.0
_STEPS = 8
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
    squares, vectors = linalg.eigh(nearness @ nearness.T, subset_by_index=largest)
    axes = vectors * squares.clip(min=0) ** 0.125 / np.sqrt(prior)[:, None]
    return np.ascontiguousarray(axes.T[::-1], np.float32)


def idf(counts: sparse.csr_array) -> Singles:
    """A weight for each term, from how few of the accounts use it."""
    users = np.bincount(counts.indices, minlength=counts.shape[1])
    return (np.log1p(counts.shape[0] / np.maximum(users, 1)) ** 1.5).astype(np.float32)


def features(counts: sparse.csr_array, weights: Singles) -> tuple[sparse.csr_array, Singles]:
    """Damped, weighted counts, of unit length for each account; and the lengths, or how much each says."""
    values = counts.data.astype(np.float32) ** np.float32(_DAMPING) * weights.take(counts.indices)
    squares = _with_values(counts, values**2) @ np.ones(counts.shape[1])
    lengths = np.sqrt(squares).clip(min=1e-9).astype(np.float32)
    return _with_values(counts, values / np.repeat(lengths, np.diff(counts.indptr))), lengths


def _with_values(cells: sparse.csr_array, values: Singles) -> sparse.csr_array:
    return sparse.csr_array((values, cells.indices, cells.indptr), shape=cells.shape)


def positions(rows: sparse.csr_array, coefficients: Singles, centre: Singles) -> Singles:
    """Zeros for an account with no known term."""
    return (product(rows, coefficients) - centre) * (np.diff(rows.indptr) > 0)[:, None]


def scores_at(found: Singles, axes: Singles) -> Singles:
    """The areas' scores for some positions.

    They are summed in double precision, so that a row does not depend on which others share its batch.
    """
    if not found.any():
        return np.zeros((len(found), axes.shape[1]), np.float32)
    return np.matmul(found, axes, dtype=float).astype(np.float32)


def fit_regression(rows: sparse.csr_array, targets: Singles, fold: Ints) -> RidgeFit:
    """From the labelled accounts' features and the positions of their areas."""
    columns, held_out = sparse.csr_array(rows.T), np.zeros_like(targets)
    problem = _Problem(rows, columns, _with_values(columns, np.ones_like(columns.data)), targets)

    def hold_out(number: int) -> None:
        if (out := fold == number).any() and not out.all():
            held_out[out] = positions(rows[out], *problem.fit(~out))

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        whole = pool.submit(problem.fit, np.ones(len(fold), bool))
        list(pool.map(hold_out, range(FOLDS)))
    return RidgeFit(*whole.result(), held_out)


class _Problem(NamedTuple):
    """All folds share these. An account is left out of a fit by keeping its rows of each vector at zero."""

    rows: sparse.csr_array
    columns: sparse.csr_array
    """The `rows`, transposed."""
    uses: sparse.csr_array
    """The `columns`, with a 1 in each cell."""
    targets: Singles

    def fit(self, chosen: Bools) -> tuple[Singles, Singles]:
        """The coefficients and the centre, from the chosen accounts."""
        targets, users = _centred(self.targets, chosen), self.uses @ chosen.astype(np.float32)
        freedom = ((1 + _LOCALITY_GAIN * self._locality(targets, chosen, users)) * (users >= 2))[:, None]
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
