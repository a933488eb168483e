"""The mean of a value in each zone, where nobody is sure which zone an account lives in.

Weighting accounts by their probabilities mixes each zone's mean with the others', which flattens them.
If the probabilities are calibrated, an account's expected value is their product with the zones' means. So
the values are regressed on the probabilities, with a ridge that the data choose, and what the ridge holds
back is then given to the zones by plain weights. Where homes are certain, that is exactly the plain mean.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.counts.assign import city_shares

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Zones are solved for this many at a time, against all the others as one.
_BLOCK = 500
# Zones' means are taken to differ by at least this many standard deviations of the accounts' values.
_LEAST_SPREAD = 0.2
# How far the correction for uncertain homes may be off, as their probabilities are not perfectly calibrated.
_CORRECTION_ERROR = 0.2
_TINY = 1e-12


class _Probabilities(NamedTuple):
    """The table of accounts by zones, as a product, since one dense table would not fit in memory."""

    own: "csr_array"
    """Each account's probability for each zone by its own places, then its unplaced one for each city."""
    spread: "csr_array"
    """How each of those columns is spread over the zones."""

    def sums(self, values: Floats) -> Floats:
        return self.spread.T @ (self.own.T @ values)

    def expected(self, means: Floats) -> Floats:
        return self.own @ (self.spread @ means)

    def products(self, weights: Floats) -> Floats:
        inner = self.own.T @ self.own.multiply(weights[:, None])
        return (self.spread.T @ inner @ self.spread).toarray()


def zone_means(
    assignment: pl.DataFrame, values: pl.DataFrame, unseen: pl.DataFrame | None = None
) -> pl.DataFrame:
    """For each zone `key`: its expected `accounts`, their `mean`, and the `variance` of that estimate.

    Args:
        assignment: As `assign` gives it. The values must have played no part in it.
        values: `user` and `value`. Accounts without a value are left out.
        unseen: The `shift` and `variance` of moves that were not found, by `user` and `key`.
    """
    from scipy.sparse import csr_array

    rows = assignment.join(values.drop_nulls("value"), on="user")
    keys = rows["key"].unique().sort()
    if keys.is_empty():
        return keys.to_frame().with_columns(
            pl.Series(name, [], pl.Float64) for name in ("accounts", "mean", "variance")
        )
    probabilities, value = _factored(rows, keys)
    blocks = []
    for first in range(0, len(keys), _BLOCK):
        size, zones = min(_BLOCK, len(keys) - first), np.arange(len(keys))
        column = np.where((zones >= first) & (zones < first + size), zones - first, size)
        merged = probabilities.spread @ csr_array((np.ones(len(keys)), (zones, column)))
        blocks.append(_solve(probabilities._replace(spread=merged), value).head(size))
    means = pl.concat(blocks).with_columns(keys)
    return (
        means if unseen is None else _with_unseen(means, unseen.join(values.drop_nulls("value"), on="user"))
    )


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
    from scipy.sparse import csr_array, eye_array, vstack

    rows = rows.with_columns(
        (pl.col("user").hash().rank("dense") - 1), pl.col("key", "city").rank("dense") - 1
    )
    accounts, shares, zones = rows.unique("user").sort("user"), city_shares(rows), len(keys)
    unplaced = accounts.select("user", key=pl.col("city") + zones, probability="unplaced")
    cells = pl.concat([rows.select(unplaced.columns), unplaced], how="vertical_relaxed")
    own = csr_array((cells["probability"].to_numpy(), (cells["user"].to_numpy(), cells["key"].to_numpy())))
    cities = csr_array((shares["share"].to_numpy(), (shares["city"].to_numpy(), shares["key"].to_numpy())))
    spread = vstack([eye_array(zones), cities], format="csr")
    return _Probabilities(own, spread), accounts["value"].cast(pl.Float64).to_numpy()


def _solve(probabilities: _Probabilities, values: Floats) -> pl.DataFrame:
    ones = np.ones(len(values))
    accounts = probabilities.sums(ones).clip(_TINY)
    # An account that may live in no zone at all is taken to live in one, and weighs less.
    placed = probabilities.expected(np.ones(len(accounts))).clip(_TINY)
    products = probabilities.products(1 / placed)
    overall = probabilities.sums(values).sum() / accounts.sum()
    sums, noise = probabilities.sums(values - overall), max(values.var(), _TINY**2)

    # The variance of the zones' true means, by the method of moments.
    excess = ((sums**2 - noise * products.diagonal()) / accounts).sum()
    between = max(excess / ((products**2).sum(axis=1) / accounts).sum(), _LEAST_SPREAD**2 * noise)
    ridge, identity = noise / between, np.eye(len(accounts))
    solver = (1 + ridge / accounts)[:, None] * np.linalg.inv(products + ridge * identity)
    means = solver @ sums

    residuals = values - overall - probabilities.expected(means) / placed
    sampling = (solver @ probabilities.products(residuals**2) * solver).sum(axis=1)
    still_mixed = between * ((solver @ products - identity) ** 2).sum(axis=1)
    miscalibration = (_CORRECTION_ERROR * (means - sums / accounts)) ** 2
    strangers = ((1 - probabilities.sums(placed) / accounts) * means / 2) ** 2
    variance = sampling.clip(0) + still_mixed + miscalibration + strangers
    return pl.DataFrame({"accounts": accounts, "mean": overall + means, "variance": variance})
