"""The mean of a value in each zone, where nobody is sure which zone an account lives in.

Weighting accounts by their probabilities mixes each zone's mean with the others', which flattens them.
If the probabilities are calibrated, an account's expected value is their product with the zones' means. So
the values are regressed on the probabilities, with a ridge that the data choose, and what the ridge holds
back is then given to the zones by plain weights. Where homes are certain, that is exactly the plain mean.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Up to this many zones are solved for together. More are taken a block at a time, against all others as one.
_MOST_TOGETHER, _BLOCK = 500, 125
# Zones' means are taken to differ by at least this many standard deviations of the accounts' values.
_LEAST_SPREAD = 0.2
# How far the correction for uncertain homes may be off, as their probabilities are not perfectly calibrated.
_CORRECTION_ERROR = 0.2
_TINY = 1e-12


class _Probabilities(NamedTuple):
    """The table of zones by accounts, as `own + cities @ unplaced`. A dense one would not fit in memory."""

    own: "csr_array"
    """For each zone, each account's probability by its own places."""
    unplaced: "csr_array"
    """For each city, the rest of each account's probability."""
    cities: "csr_array"
    """For each zone, its share of each city's homes."""

    def sums(self, values: Floats) -> Floats:
        return self.own @ values + self.cities @ (self.unplaced @ values)

    def expected(self, means: Floats) -> Floats:
        return means @ self.own + (means @ self.cities) @ self.unplaced

    def products(self, weights: Floats, blocks: list[slice]) -> Iterator[Floats]:
        """The table's weighted product with itself, for each block's zones and then all others as one."""
        unplaced = self.unplaced.multiply(weights).T.tocsr()
        own = _products_in_blocks(self.own, weights, blocks[0].stop)
        across = self.own @ unplaced + self.cities @ (self.unplaced @ unplaced) / 2
        totals = self.sums(weights * self.expected(np.ones(self.own.shape[0])))
        for block in blocks:
            half = across[block] @ self.cities[block].toarray().T
            inside = own[block, : len(half)] + half + half.T
            if len(blocks) == 1:
                yield inside
                continue
            rest = totals[block] - inside.sum(axis=1)
            corner = totals.sum() - totals[block].sum() - rest.sum()
            yield np.block([[inside, rest[:, None]], [rest, corner]])


def _products_in_blocks(table: "csr_array", weights: Floats, size: int) -> Floats:
    """For each row, its weighted products with the rows of its block. Blocks are runs of `size` rows."""
    from scipy.sparse import csr_array

    entries = table.tocsc().tocoo()
    # With a column of its own for each block, one product of the whole table pairs no rows of two blocks.
    column = (
        np.cumsum(np.diff(entries.col * np.int64(table.shape[0]) + entries.row // size, prepend=-1) > 0) - 1
    )
    plain, weighted = (
        csr_array((values, (entries.row, column)))
        for values in (entries.data, entries.data * weights[entries.col])
    )
    pairs, products = (plain @ weighted.T).tocoo(), np.zeros((table.shape[0], size))
    products[pairs.row, pairs.col % size] = pairs.data
    return products


def zone_means(
    assignment: pl.DataFrame, values: pl.DataFrame, unseen: pl.DataFrame | None = None
) -> pl.DataFrame:
    """For each zone `key`: its expected `accounts`, their `mean`, and the `variance` of that estimate.

    Args:
        assignment: As `assign` gives it. The values must have played no part in it.
        values: `user` and `value`. Accounts without a value are left out.
        unseen: The `shift` and `variance` of moves that were not found, by `user` and `key`.
    """
    values = values.drop_nulls("value")
    rows = assignment.join(values.with_row_index("account"), on="user")
    keys = rows["key"].unique().sort()
    if keys.is_empty():
        return keys.to_frame().with_columns(
            pl.Series(name, [], pl.Float64) for name in ("accounts", "mean", "variance")
        )
    means = _solve(*_factored(rows, keys)).with_columns(keys)
    return means if unseen is None else _with_unseen(means, unseen.join(values, on="user"))


def _with_unseen(means: pl.DataFrame, unseen: pl.DataFrame) -> pl.DataFrame:
    """Those who moved unseen are taken to have the values of those who were seen to."""
    gap = pl.col("value").cast(pl.Float64) - pl.col("mean")
    sums = (
        unseen.join(means.select("key", "mean"), on="key")
        .group_by("key")
        .agg(pl.col("shift").sum(), pull=pl.col("shift").dot(gap), doubt=pl.col("variance").dot(gap**2))
    )
    accounts = (pl.col("accounts") + pl.col("shift")).clip(_TINY)
    return (
        means.join(sums, on="key", how="left", maintain_order="left")
        .with_columns(pl.col("shift", "pull", "doubt").fill_null(0))
        .select(
            accounts,
            pl.col("mean") + pl.col("pull") / accounts.clip(1),
            pl.col("variance") + pl.col("doubt") / accounts.clip(1) ** 2,
            "key",
        )
    )


def _factored(rows: pl.DataFrame, keys: pl.Series) -> tuple[_Probabilities, Floats]:
    """The table and each account's value, from an assignment with the `value` and its row, the `account`."""
    from scipy.sparse import csr_array

    account, city = (_numbered(rows[name].to_numpy()) for name in ("account", "city"))
    zone = rows["key"].replace_strict(keys, np.arange(len(keys))).to_numpy()
    probability, a_row = rows["probability"].to_numpy(), np.empty(account.max() + 1, np.int64)
    a_row[account] = np.arange(len(account))
    probabilities = _Probabilities(
        csr_array((probability, (zone, account))),
        csr_array((rows["unplaced"].to_numpy()[a_row], (city[a_row], account[a_row]))),
        csr_array((probability / np.bincount(city, probability)[city], (zone, city))),
    )
    return probabilities, rows["value"].cast(pl.Float64).to_numpy()[a_row]


def _numbered(numbers: Ints) -> Ints:
    """Small numbers renumbered from 0, without gaps."""
    return np.cumsum(np.bincount(numbers) > 0)[numbers] - 1


def _solve(probabilities: _Probabilities, values: Floats) -> pl.DataFrame:
    ones = np.ones(len(values))
    accounts = probabilities.sums(ones).clip(_TINY)
    # An account that may live in no zone at all is taken to live in one, and weighs less.
    placed = probabilities.expected(np.ones(len(accounts))).clip(_TINY)
    overall = probabilities.sums(values).sum() / accounts.sum()
    sums, noise = probabilities.sums(values - overall), max(values.var(), _TINY**2)
    size = len(accounts) if len(accounts) <= _MOST_TOGETHER else _BLOCK
    blocks = [slice(first, min(first + size, len(accounts))) for first in range(0, len(accounts), size)]

    means, still_mixed, sampling = np.zeros((3, len(accounts)))
    solvers = []
    for block, products in zip(blocks, probabilities.products(1 / placed, blocks), strict=True):
        own_accounts, own_sums = (
            np.append(part[block], part.sum() - part[block].sum())[: len(products)]
            for part in (accounts, sums)
        )
        solver, mixed = (
            part[: block.stop - block.start] for part in _ridge(products, own_accounts, own_sums, noise)
        )
        means[block], still_mixed[block] = solver @ own_sums, mixed
        solvers.append(solver)

    residuals = values - overall - probabilities.expected(means) / placed
    for block, solver, spread in zip(
        blocks, solvers, probabilities.products(residuals**2, blocks), strict=True
    ):
        sampling[block] = (solver @ spread * solver).sum(axis=1)
    miscalibration = (_CORRECTION_ERROR * (means - sums / accounts)) ** 2
    strangers = ((1 - probabilities.sums(placed) / accounts) * means / 2) ** 2
    variance = sampling.clip(0) + still_mixed + miscalibration + strangers
    return pl.DataFrame({"accounts": accounts, "mean": overall + means, "variance": variance})


def _ridge(products: Floats, accounts: Floats, sums: Floats, noise: float) -> tuple[Floats, Floats]:
    """The matrix that turns the zones' sums into their means, and the variance of the mixing that remains."""
    # The variance of the zones' true means, by the method of moments.
    excess = ((sums**2 - noise * products.diagonal()) / accounts).sum()
    between = max(excess / ((products**2).sum(axis=1) / accounts).sum(), _LEAST_SPREAD**2 * noise)
    ridge, identity = noise / between, np.eye(len(accounts))
    inverse, restored = np.linalg.inv(products + ridge * identity), (1 + ridge / accounts)[:, None]
    mixing = restored * (identity - ridge * inverse) - identity
    return restored * inverse, between * (mixing**2).sum(axis=1)
