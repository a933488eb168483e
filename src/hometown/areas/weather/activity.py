"""When an account could have posted, which says how much rain it had the chance to talk about.

An account's own posting times are a noisy sample of that. They are spread over the hours around
them, and over the account's whole span, in the shares that best foretell the teachers' weather posts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize

# Rows of the rain grid in one block of time. The last stands for the account's whole span.
BLOCK_HOURS = (3, 24, 168, 2**31)
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Activity:
    """Methods take posts as `account` (0, 1, ...), `row` of the rain grid, and `is_weather`."""

    hours: NDArray[np.int64]
    """The rain grid's hours."""
    daily_rhythm: NDArray[np.float64]
    """The share of posts in each hour of the UTC day."""
    shares: NDArray[np.float64]
    """The weight of each of `BLOCK_HOURS`."""

    @classmethod
    def fit(cls, posts: pl.DataFrame, hours: NDArray[np.int64]) -> Self:
        """Learn the rhythm from all posts, and the shares by maximum likelihood."""
        counts = np.bincount(hours[posts["row"].to_numpy()] % 24, minlength=24) + 1
        shares = np.full(len(BLOCK_HOURS), 1 / len(BLOCK_HOURS))
        even = cls(hours, counts / counts.sum(), shares)
        density = np.column_stack([even._density_at_weather_posts(posts, width) for width in BLOCK_HOURS])
        shares = minimize(_mixture_loss, shares, (density,), jac=True, bounds=[(1e-3, 1)] * len(shares)).x
        shares[:-1][shares[:-1] < _LEAST_SHARE] = 0
        return cls(hours, even.daily_rhythm, shares / shares.sum())

    def running_total(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Hours-by-stations values, summed down the hours in the form that `averager` multiplies."""
        total = np.zeros((len(values) + 1, values.shape[1]), np.float32)
        np.multiply(values, self._awake[:, None], out=total[1:], casting="same_kind")
        return np.cumsum(total, axis=0, out=total)

    def averager(self, posts: pl.DataFrame, accounts: int) -> sparse.csr_array:
        """A matrix that turns a `running_total` into each account's mean over its active hours."""
        blocks = pl.concat(
            self._blocks(posts, width).with_columns(pl.col("density") * share)
            for width, share in zip(BLOCK_HOURS, self.shares, strict=True)
            if share
        )
        account, start, stop, density = (
            blocks[name].to_numpy() for name in ("account", "start", "stop", "density")
        )
        cells = (np.tile(account, 2), np.concatenate([stop, start]))
        steps = np.concatenate([density, -density]).astype(np.float32)
        return sparse.csr_array((steps, cells), shape=(accounts, len(self.hours) + 1))

    @cached_property
    def _awake(self) -> NDArray[np.float64]:
        return self.daily_rhythm[self.hours % 24]

    def _blocks(self, posts: pl.DataFrame, width: int) -> pl.DataFrame:
        """Each account's blocks of time, cut to its span, weighted by its posts on other subjects."""
        row = pl.col("row")
        spans = posts.group_by("account").agg(
            first=row.min(), last=row.max(), others=(~pl.col("is_weather")).sum()
        )
        counted = posts.filter(~pl.col("is_weather")).group_by("account", block=row // width).len()
        blocks = spans.join(counted, on="account", how="left").select(
            "account",
            "block",
            start=pl.max_horizontal("first", pl.col("block") * width),
            stop=pl.min_horizontal(pl.col("last") + 1, (pl.col("block") + 1) * width),
            share=(pl.col("len") / pl.col("others")).fill_null(1),
        )
        awake = np.concatenate([[0], np.cumsum(self._awake)])
        length = awake[blocks["stop"].to_numpy()] - awake[blocks["start"].to_numpy()]
        return blocks.with_columns(density=blocks["share"] / length).sort("account", "start")

    def _density_at_weather_posts(self, posts: pl.DataFrame, width: int) -> NDArray[np.float64]:
        blocks = self._blocks(posts, width)
        weather = posts.filter("is_weather").with_columns(block=pl.col("row") // width)
        found = weather.join(blocks, on=["account", "block"], how="left", maintain_order="left")
        # An account with no other posts has only its span, at every width.
        spans = blocks.filter(pl.col("block").is_null()).select("account", whole="density")
        found = found.join(spans, on="account", how="left", maintain_order="left")
        return found.select(pl.coalesce("density", "whole", 0.0)).to_series().to_numpy()


def _mixture_loss(
    shares: NDArray[np.float64], density: NDArray[np.float64]
) -> tuple[float, NDArray[np.float64]]:
    """With its gradient. The penalty makes the best shares sum to 1."""
    mixed = density @ shares
    return shares.sum() - np.log(mixed).mean(), 1 - (1 / mixed) @ density / len(mixed)
