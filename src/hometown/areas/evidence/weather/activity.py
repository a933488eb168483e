"""An account's exposure to rain: when it could have posted, and how given it is to weather talk.

An account's own posting times are a noisy sample of that. They are spread over the hours around
them, and over the account's whole span, in the shares that best predict the labelled accounts' weather posts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.optimize import minimize

from hometown.core.arrays import Floats, Ints, Singles

# Rows of the rain grid in one block of time. The last stands for the account's whole span.
BLOCK_HOURS = (3, 24, 168, 2**31)
_LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Activity:
    """Methods take posts as `account` (0, 1, ...), `row` of the rain grid, and `is_weather`."""

    hours: Ints
    """The rain grid's hours."""
    daily_rhythm: Floats
    """The share of posts in each hour of the UTC day."""
    shares: Floats
    """The weight of each of `BLOCK_HOURS`."""

    @classmethod
    def fit(cls, posts: pl.DataFrame, hours: Ints) -> Self:
        """Learn the rhythm from all posts, and the shares by maximum likelihood."""
        counts = np.bincount(hours[posts["row"].to_numpy()] % 24, minlength=24) + 1
        shares = np.full(len(BLOCK_HOURS), 1 / len(BLOCK_HOURS))
        even = cls(hours, counts / counts.sum(), shares)
        density = np.column_stack([even._density_at_weather_posts(posts, width) for width in BLOCK_HOURS])
        shares = minimize(_mixture_loss, shares, (density,), jac=True, bounds=[(1e-3, 1)] * len(shares)).x
        shares[:-1][shares[:-1] < _LEAST_SHARE] = 0
        return cls(hours, even.daily_rhythm, shares / shares.sum())

    def running_total(self, values: Singles) -> Singles:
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
    def _awake(self) -> Floats:
        return self.daily_rhythm[self.hours % 24]

    def _blocks(self, posts: pl.DataFrame, width: int) -> pl.DataFrame:
        """Each account's blocks of time, cut to its span, weighted by its posts on other subjects.

        An account with no such posts has its span as one `block`, numbered -1.
        """
        poster, row = (posts[name].to_numpy().astype(np.int64) for name in ("account", "row"))
        is_other, accounts = ~posts["is_weather"].to_numpy(), poster.max(initial=-1) + 1
        first, last = np.full(accounts, len(self.hours)), np.full(accounts, -1)
        np.minimum.at(first, poster, row)
        np.maximum.at(last, poster, row)
        others = np.bincount(poster[is_other], minlength=accounts)
        keys, count = np.unique((poster * len(self.hours) + row // width)[is_other], return_counts=True)
        account, block = np.divmod(keys, len(self.hours))
        start, stop = (
            np.maximum(first[account], block * width),
            np.minimum(last[account] + 1, (block + 1) * width),
        )
        whole = np.flatnonzero((others == 0) & (last >= 0))
        start, stop = np.r_[start, first[whole]], np.r_[stop, last[whole] + 1]
        awake = np.r_[0, np.cumsum(self._awake)]
        return pl.DataFrame(
            {
                "account": np.r_[account, whole],
                "block": np.r_[block, np.full(len(whole), -1)],
                "start": start,
                "stop": stop,
                "density": np.r_[count / others[account], np.ones(len(whole))] / (awake[stop] - awake[start]),
            }
        )

    def _density_at_weather_posts(self, posts: pl.DataFrame, width: int) -> Floats:
        blocks = self._blocks(posts, width)
        weather = posts.filter("is_weather").select("account", block=pl.col("row") // width).cast(pl.Int64)
        found = weather.join(blocks, on=["account", "block"], how="left", maintain_order="left")
        spans = blocks.filter(block=-1).select("account", whole="density")
        found = found.join(spans, on="account", how="left", maintain_order="left")
        return found.select(pl.coalesce("density", "whole", 0.0)).to_series().to_numpy()


def _mixture_loss(shares: Floats, density: Floats) -> tuple[float, Floats]:
    """With its gradient. The penalty makes the best shares sum to 1."""
    mixed = density @ shares
    return shares.sum() - np.log(mixed).mean(), 1 - (1 / mixed) @ density / len(mixed)


# Accounts differ by at least a seventh, however alike a corpus makes them look.
_LEAST_VARIANCE = 0.02


@dataclass(frozen=True)
class Propensity:
    """Each account's liking for the subject is drawn from a gamma distribution.

    Where accounts are alike, many posts about rain point to a rainy place. Where they differ widely, the
    count says nothing, and only the posts' times do.
    """

    share: float
    """The mean share of posts that are weather posts."""
    shape: float

    @classmethod
    def of(cls, written: Floats, posts: Floats) -> Self:
        """From each account's counts of weather posts and of all posts, by the method of moments."""
        if not written.any():
            return cls(1.0, 0.0)
        share = written.sum() / posts.sum()
        expected = share * posts
        weights = 1 / (1 + expected) ** 2
        variance = weights @ ((written - expected) ** 2 - written) / (weights @ expected**2)
        return cls(float(share), float(1 / max(variance, _LEAST_VARIANCE)))

    def log_exposure(self, written: Singles, posts: Singles, rates: Singles) -> Singles:
        """What each station loses for the weather posts that it would have caused.

        `rates` is accounts by stations, and 1 for a station as rainy as the usual home.
        """
        expected = (self.share * posts)[:, None]
        lost = rates - 1
        lost *= expected / (self.shape + expected).clip(1e-9)
        np.log1p(lost, out=lost)
        lost *= written[:, None] + self.shape
        return lost
