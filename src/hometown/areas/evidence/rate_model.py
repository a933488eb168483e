"""How weather posts follow the rain: a rate for each term, fitted to the labelled accounts.

A post with term `k` comes at a rate of `dry[k] * (1 - v) + wet[k] * v`, times the account's own
activity. `v` is the rain that the poster may mean: a weighted mean of the rain at home some hours
earlier or later, the rain at a few much-discussed stations, and the mean rain of all stations.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from hometown.areas.evidence.rain import Rain
from hometown.core.arrays import Floats, Ints, Singles

# How many hours before a post the rain fell; below 0 it was still to come.
_LAGS_HOURS = (-3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 12)
_MOST_HUBS = 4
_HUB_Z = 4.0
# Posts imagined in each weather for each term, so that no rate is 0.
_PRIOR_POSTS = 0.5

# Rows of the rain grid in one block of time. The last stands for the account's whole span.
BLOCK_HOURS = (3, 24, 168, 2**31)
_LEAST_SHARE = 0.03
# Accounts differ by at least a seventh, however alike a corpus makes them look.
_LEAST_VARIANCE = 0.02


@dataclass(frozen=True)
class RateModel:
    """The weights of `lags`, `anywhere` and `hubs` sum to 1."""

    dry: Floats
    wet: Floats
    lags: dict[int, float]
    """The weight of the rain at home, by how many hours before the post it fell."""
    anywhere: float
    hubs: dict[int, float]
    """The weight of each much-discussed station, by its column in the rain grid."""

    def __str__(self) -> str:
        at_home = sum(self.lags.values())
        lag_hours = sum(lag * weight for lag, weight in self.lags.items()) / at_home
        return (
            f"They come {self.lift:.1f} times as often in rain, with a mean lag of {lag_hours:z.1f} hours; "
            f"{max(1 - at_home, 0):.0%} of their use is about elsewhere."
        )

    @property
    def lift(self) -> float:
        """How many times as many weather posts come in rain."""
        return self.wet.sum() / self.dry.sum()

    def rain_meant(self, rain: Rain) -> Singles:
        """`v` for each hour, for a poster living at each station. The grid must have no gaps."""
        at_home = rain.lagged(self.lags)
        elsewhere = self.anywhere * at_home.mean(axis=1) + at_home[:, list(self.hubs)] @ list(
            self.hubs.values()
        )
        at_home += (elsewhere / sum(self.lags.values()))[:, None]
        return at_home.clip(0, 1)


def fit_rate_model(posts: pl.DataFrame, rain: Rain, terms: int, offset_hours: int = 0) -> RateModel:
    """Maximise the likelihood of when the weather posts came, given how many each labelled account wrote.

    `posts` has `account`, `row`, `home` (a column of the grid) and `term` (null on other subjects).
    """
    sample = _Sample(posts, rain, terms)
    lags_hours = [offset_hours + lag for lag in _LAGS_HOURS]
    at_home = np.stack([rain.at(rain.rows_before(lag)[sample.row], sample.home) for lag in lags_hours]).T
    smoothed = rain.lagged(dict(zip(lags_hours, sample.fit(at_home).weights, strict=True)))
    hubs: list[int] = []
    while True:
        elsewhere = np.column_stack([smoothed.mean(axis=1), smoothed[:, hubs]])
        fit = sample.fit(np.vstack([at_home.T, elsewhere[sample.row].T]).T)
        z = sample.unexplained(fit, smoothed)
        if len(hubs) == _MOST_HUBS or z.max() < _HUB_Z or z.argmax() in hubs:
            break
        hubs.append(int(z.argmax()))
    of_lags, (anywhere, *of_hubs) = np.split(fit.weights, [len(lags_hours)])
    lags = dict(zip(lags_hours, of_lags.clip(1e-5).tolist(), strict=True))
    return RateModel(
        fit.dry, fit.wet, lags, float(anywhere), dict(zip(hubs, map(float, of_hubs), strict=True))
    )


def _between(dry: Floats | float, wet: Floats | float, rain: Floats) -> Floats:
    """A sum of terms that cannot cancel, so a rate stays above 0 however far the search strays."""
    return dry * (1 - rain).clip(0) + wet * rain


@dataclass(frozen=True)
class _Fit:
    dry: Floats
    wet: Floats
    weights: Floats
    residual: Floats
    """For each post, how much the likelihood would gain if more rain were meant at that time."""


class _Sample:
    """The labelled accounts' weather posts, and their other posts, which show when they were active."""

    def __init__(self, posts: pl.DataFrame, rain: Rain, terms: int) -> None:
        is_weather = pl.col("term").is_not_null()
        posts = posts.filter(is_weather.any().over("account") & ~is_weather.all().over("account"))
        self.row, self.home = posts["row"].to_numpy(), posts["home"].to_numpy()
        self.account = posts["account"].rank("dense").to_numpy().astype(np.int64) - 1
        self.is_weather = posts["term"].is_not_null().to_numpy()
        self.term, self.terms = posts["term"].drop_nulls().to_numpy(), terms
        self.written = np.bincount(self.account, self.is_weather)
        self.share = ~self.is_weather / np.bincount(self.account, ~self.is_weather)[self.account]
        self.usual_rain = float(rain.at(self.row, self.home).mean())

    def fit(self, sources: Singles) -> _Fit:
        """The best rates, and the best weights for the columns of rain at each post."""
        at_posts = sources[self.is_weather].astype(float)
        met = np.column_stack([np.bincount(self.account, self.share * source) for source in sources.T])
        rates = np.log(np.bincount(self.term, minlength=self.terms) + 1.0)
        start = np.concatenate([rates, rates, np.full(sources.shape[1], 1 / sources.shape[1])])
        bounds = [(-30, 30)] * (2 * self.terms) + [(0, None)] * sources.shape[1]
        best = scipy.optimize.minimize(
            self._loss, start, (at_posts, met), "L-BFGS-B", jac=True, bounds=bounds
        ).x
        dry, wet, weights = self._unpack(best)
        rate, total = self._rates(dry, wet, at_posts @ weights, met @ weights)
        residual = -self.share * (self.written * (wet.sum() - dry.sum()) / total)[self.account]
        residual[self.is_weather] = (wet - dry)[self.term] / rate
        return _Fit(dry / dry.sum(), wet / dry.sum(), weights, residual)

    def unexplained(self, fit: _Fit, smoothed: Singles) -> Floats:
        """For each station, the z-score of weather posts that follow its rain and are not yet explained."""
        residual = np.bincount(self.row, fit.residual, len(smoothed)).astype(np.float32)
        return (
            residual @ smoothed / np.sqrt(np.einsum("h,hs,hs->s", residual**2, smoothed, smoothed)).clip(1e-9)
        )

    def _unpack(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        dry, wet, weights = np.split(values, [self.terms, 2 * self.terms])
        return np.exp(dry), np.exp(wet), weights / max(weights.sum(), 1e-12)

    def _rates(self, dry: Floats, wet: Floats, meant: Floats, met: Floats) -> tuple[Floats, Floats]:
        """The rate of each weather post, and each account's mean rate of all of them."""
        return _between(dry[self.term], wet[self.term], meant), _between(dry.sum(), wet.sum(), met)

    def _loss(self, values: Floats, at_posts: Floats, met_by_source: Floats) -> tuple[float, Floats]:
        dry, wet, weights = self._unpack(values)
        meant, met = at_posts @ weights, met_by_source @ weights
        rate, total = self._rates(dry, wet, meant, met)
        usual = (1 - self.usual_rain) * dry.sum() + self.usual_rain * wet.sum()
        imagined = 2 * _PRIOR_POSTS * self.terms
        gain = np.log(rate).sum() - self.written @ np.log(total)
        gain += _PRIOR_POSTS * np.log(dry * wet).sum() - imagined * np.log(usual)
        expected = self.written / total
        by_dry = np.bincount(self.term, (1 - meant) / rate, self.terms) - expected @ (1 - met)
        by_wet = np.bincount(self.term, meant / rate, self.terms) - expected @ met
        by_dry = dry * (by_dry - imagined * (1 - self.usual_rain) / usual) + _PRIOR_POSTS
        by_wet = wet * (by_wet - imagined * self.usual_rain / usual) + _PRIOR_POSTS
        by_weight = ((wet - dry)[self.term] / rate) @ at_posts - (
            wet.sum() - dry.sum()
        ) * expected @ met_by_source
        by_weight = (by_weight - by_weight @ weights) / max(values[2 * self.terms :].sum(), 1e-12)
        return -gain / len(rate), -np.concatenate([by_dry, by_wet, by_weight]) / len(rate)


# An account's own activity: when it could have posted, and how often it writes of the weather


@dataclass(frozen=True)
class Activity:
    """When an account could have posted, of which its own posting times are a noisy sample.

    They are spread over the hours around them, and over the account's whole span, in the shares that best
    predict the labelled accounts' weather posts.
    Methods take posts as `account` (0, 1, ...), `row` of the rain grid, and `is_weather`.
    """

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
        shares = scipy.optimize.minimize(
            _mixture_loss, shares, (density,), jac=True, bounds=[(1e-3, 1)] * len(shares)
        ).x
        shares[:-1][shares[:-1] < _LEAST_SHARE] = 0
        return cls(hours, even.daily_rhythm, shares / shares.sum())

    def running_total(self, values: Singles) -> Singles:
        """Hours-by-stations values, summed down the hours in the form that `averager` multiplies."""
        total = np.zeros((len(values) + 1, values.shape[1]), np.float32)
        np.multiply(values, self._awake[:, None], out=total[1:], casting="same_kind")
        return np.cumsum(total, axis=0, out=total)

    def averager(self, posts: pl.DataFrame, accounts: int) -> scipy.sparse.csr_array:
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
        return scipy.sparse.csr_array((steps, cells), shape=(accounts, len(self.hours) + 1))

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
        start = np.maximum(first[account], block * width)
        stop = np.minimum(last[account] + 1, (block + 1) * width)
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
