"""How weather talk follows the rain: a rate of posts for each term, fitted to the labelled accounts.

A post with term `k` comes at a rate of `dry[k] * (1 - v) + wet[k] * v`, times the account's own
activity. `v` is the rain that the poster may mean: a weighted mean of the rain at home some hours
earlier or later, the rain at a few much-discussed stations, and the mean rain of all stations.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.optimize import minimize

from hometown.areas.evidence.weather.rain import Rain
from hometown.core.arrays import Floats, Singles

# How many hours before a post the rain fell; below 0 it was still to come.
_LAGS_HOURS = (-3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 12)
_MOST_HUBS = 4
_HUB_Z = 4.0
# Posts imagined in each weather for each term, so that no rate is 0.
_PRIOR_POSTS = 0.5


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
        best = minimize(self._loss, start, (at_posts, met), "L-BFGS-B", jac=True, bounds=bounds).x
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
