"""The weather as evidence: which terms follow the rain, and where it rained when an account used them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy
from numpy.typing import NDArray

from hometown.areas.accounts import AccountBatch
from hometown.areas.context import Context, Saved
from hometown.areas.evidence import Evidence
from hometown.areas.evidence.rain import Rain, nearest_gauge, rain_for, sum_by_account
from hometown.areas.evidence.rate_model import Activity, Propensity, RateModel, fit_rate_model
from hometown.areas.evidence.regression import product
from hometown.areas.indexing import Index
from hometown.areas.tokens import Tokens, tokenise
from hometown.core.arrays import Floats, Ints, Singles
from hometown.core.errors import InputError
from hometown.core.messages import note, warn

_GAUGE_KM = 50
_SAMPLE_TEXT_BYTES = 40 * 2**20
_MOST_POSTS_AN_ACCOUNT = 5000
# Only for finding the terms. The lags that score are then learned from the terms' posts.
_FIRST_LAGS = {0: 0.5, 1: 0.3, 2: 0.2}
_MOST_OFFSET_HOURS = 26
_NATURAL_LAG_HOURS = 3

_MOST_TERMS = 200
_MOST_TRIED = 2000
_LEAST_POSTS = 10
_LEAST_Z = 3.0
# A term's posts must be this much wetter or drier than the rest, in odds.
_LEAST_ODDS_RATIO = 1.5


@dataclass(frozen=True)
class _WeatherTerms:
    """The terms of weather posts, strongest first."""

    codes: NDArray[np.uint64]
    words: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def mark(self, posts: pl.DataFrame, tokens: Tokens) -> pl.DataFrame:
        """Add `term`, the position of each post's strongest term or null, and `is_weather`."""
        position = Index(pl.Series(self.codes)).positions(tokens.terms["code"])
        token, post = tokens.find(position >= 0)
        best = np.full(posts.height, len(self))
        np.minimum.at(best, post, position[tokens.term[token]])
        is_weather = pl.Series(best < len(self))
        return posts.with_columns(term=pl.when(is_weather).then(pl.Series(best)), is_weather=is_weather)


class _WeatherModel(NamedTuple):
    """All that scoring needs, but for the records."""

    terms: _WeatherTerms
    rate_model: RateModel
    activity: Activity


class Weather(Evidence):
    """The log-likelihood, at each station, of when an account wrote its weather posts and with which term.

    The fit has two rates a term and a few weights, and nothing of any one labelled account, so the folds that
    weigh the evidence share it. `evaluate` fits it anew without the accounts that it scores.
    The accounts' `Propensity` needs no homes, and is measured anew on each corpus.
    """

    name: ClassVar[str] = "weather"
    fields: ClassVar = ("time", "text")

    def __init__(self, learned: _WeatherModel, rain: Rain, context: Context) -> None:
        self.terms, self.rate_model, self.activity = learned
        self._meant = Rain(rain.hours, self.rate_model.rain_meant(rain.filled()))
        self._running_total = self.activity.running_total(self._meant.probability)
        self._prior = context.candidates.prior
        step = partial(_count_posts, self.terms, rain.without_stations())
        counts = np.hstack(list(context.accounts.map(step, label="Counting weather posts")))
        self._propensity = Propensity.of(*counts[:, np.lexsort(counts)])  # sorted, so that sums never vary

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        """None without records, or if no term follows the rain. Raises if the records miss the posts."""
        if context.weather is None:
            return None
        rain = rain_for(context)
        learned = _fit_model(context, labelled.filter(pl.col("place").is_null()), rain)
        if learned is None:
            warn("No word follows the rain at the labelled accounts' homes, so the weather is not used.")
            return None
        note(f"Weather: {len(learned.terms)} terms follow the rain. {learned.rate_model}")
        return cls(learned, rain, context)

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        posts = _marked(self.terms, self._meant, batch)
        written, posted = _counts(posts, len(batch.users)).astype(np.float32)
        weather = posts.filter("is_weather")
        account, row, term = (weather[name].to_numpy() for name in ("account", "row", "term"))
        lift = (self.rate_model.wet / self.rate_model.dry - 1).astype(np.float32)

        def log_rates(block: slice) -> Singles:
            rates = self._meant.probability[row[block]]
            rates *= lift[term[block], None]
            return np.log1p(rates, out=rates)

        scores = sum_by_account(log_rates, account, (len(batch.users), len(self._prior)))
        talkers = posts.filter(written[posts["account"].to_numpy()] > 0)
        rates = product(self.activity.averager(talkers, len(scores)), self._running_total)
        rates.clip(0, 1, out=rates)
        rates *= np.float32(self.rate_model.lift - 1)
        rates += 1
        rates /= np.vecdot(rates, self._prior)[:, None]
        scores -= self._propensity.log_exposure(written, posted * (written > 0), rates)
        return [scores]

    def save(self) -> Saved:
        settings = {
            "words": self.terms.words,
            "lags": list(self.rate_model.lags.items()),
            "anywhere": self.rate_model.anywhere,
            "hubs": list(self.rate_model.hubs.items()),
        }
        arrays = {
            "codes": self.terms.codes,
            "dry": self.rate_model.dry,
            "wet": self.rate_model.wet,
            "daily_rhythm": self.activity.daily_rhythm,
            "shares": self.activity.shares,
        }
        return Saved(settings, arrays)

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        if context.weather is None:
            warn("The model learned from the weather, but no records were given. Add --weather to use it.")
            return None
        rain, (settings, arrays) = rain_for(context), saved
        rate_model = RateModel(
            arrays["dry"], arrays["wet"], dict(settings["lags"]), settings["anywhere"], dict(settings["hubs"])
        )
        activity = Activity(rain.hours, arrays["daily_rhythm"], arrays["shares"])
        terms = _WeatherTerms(arrays["codes"], settings["words"])
        return cls(_WeatherModel(terms, rate_model, activity), rain, context)


def _marked(terms: _WeatherTerms, rain: Rain, batch: AccountBatch) -> pl.DataFrame:
    """The texts that lie within the records: `account`, the `row` of the rain, `term` and `is_weather`."""
    posts = batch.texts.select(account="row", row=rain.rows_in(batch.texts["hour"]))
    return terms.mark(posts, batch.tokens).filter(pl.col("row") >= 0)


def _counts(posts: pl.DataFrame, accounts: int) -> Floats:
    """Two rows: each account's weather posts, and all its posts."""
    account = posts["account"].to_numpy()
    return np.array(
        [np.bincount(account, weights, accounts) for weights in (posts["is_weather"].to_numpy(), None)], float
    )


def _count_posts(terms: _WeatherTerms, rain: Rain, batch: AccountBatch) -> Floats:
    counts = _counts(_marked(terms, rain, batch), len(batch.users))
    return counts[:, counts[1] > 0]


# Learning from the labelled accounts


def _fit_model(context: Context, labelled: pl.DataFrame, rain: Rain) -> _WeatherModel | None:
    """None if no term follows the rain at the labelled accounts' homes."""
    posts, tokens = _training_posts(context, _near_gauges(context, labelled, rain), rain)
    rain = rain.filled()
    terms = _find_terms(posts, tokens, rain) if posts.height else None
    if not terms:
        return None
    posts = terms.mark(posts, tokens)
    rate_model = fit_rate_model(posts, rain, len(terms), _clock_offset_hours(posts, rain))
    return _WeatherModel(terms, rate_model, Activity.fit(posts, rain.hours))


def _near_gauges(context: Context, labelled: pl.DataFrame, rain: Rain) -> pl.DataFrame:
    home = nearest_gauge(context.candidates, rain, labelled, within_km=_GAUGE_KM)
    near = labelled.select("user", home=home).filter(pl.col("home") >= 0)
    if near.is_empty():
        raise InputError(
            f"The weather records miss the posts' places: none of the {labelled.height:,} known homes "
            f"is within {_GAUGE_KM} km of a station that has records. Get records for those places."
        )
    if near.height < labelled.height / 2:
        warn(f"Only {near.height:,} of {labelled.height:,} known homes have records within {_GAUGE_KM} km.")
    return near


def _training_posts(context: Context, homes: pl.DataFrame, rain: Rain) -> tuple[pl.DataFrame, Tokens]:
    """`account`, `home` and `row`, with the tokens: of the first labelled accounts if their text is large."""
    hours = context.accounts.hours
    covered = hours["texts"].filter(rain.rows_in(hours["hour"]) >= 0).sum() / hours["texts"].to_numpy().sum()
    size = pl.col("bytes") * (_MOST_POSTS_AN_ACCOUNT / pl.col("texts")).clip(upper_bound=covered)
    writers = homes.join(context.accounts.table.filter(pl.col("texts") > 0), on="user", maintain_order="left")
    chosen = writers.filter(size.cum_sum() - size <= _SAMPLE_TEXT_BYTES)
    step = partial(_latest_texts, Index(chosen["user"]), rain.without_stations())
    parts = list(context.accounts.map(step, label="Learning weather talk", users=chosen["user"]))
    if not parts:
        return pl.DataFrame(), tokenise(pl.Series(dtype=pl.String))
    posts, tokens = pl.concat(posts for posts, _ in parts), Tokens.concat([tokens for _, tokens in parts])
    del parts
    # Sums over the posts, and ties between terms, must not depend on how the accounts were partitioned.
    order = np.argsort(posts["account"].to_numpy(), kind="stable")
    posts, tokens = posts[order], Tokens.concat([tokens.take(order)])
    return posts.with_columns(chosen["home"].gather(posts["account"])), tokens


def _latest_texts(users: Index, rain: Rain, batch: AccountBatch) -> tuple[pl.DataFrame, Tokens]:
    account = users.positions(batch.users)[batch.texts["row"].to_numpy()]
    posts = pl.DataFrame({"account": account, "row": rain.rows_in(batch.texts["hour"])})
    is_kept = pl.col("row") >= 0
    if np.bincount(account).max() > _MOST_POSTS_AN_ACCOUNT:
        is_kept &= pl.col("row").rank("max", descending=True).over("account") <= _MOST_POSTS_AN_ACCOUNT
    kept = np.flatnonzero(posts.select(is_kept).to_series())
    return posts[kept], batch.tokens.take(kept)


def _find_terms(posts: pl.DataFrame, tokens: Tokens, rain: Rain) -> _WeatherTerms:
    _, term, offsets = tokens.counts(np.arange(posts.height + 1))
    cells = np.ones(len(term), bool), term, offsets.astype(np.int32)
    uses = scipy.sparse.csr_array(cells, shape=(posts.height, tokens.terms.height))
    row, home, account = (posts[name].to_numpy() for name in ("row", "home", "account"))
    wet = rain.lagged(_FIRST_LAGS)[row, home].astype(float)
    chosen = tokens.terms[_choose_terms(uses, wet, account, row // 24)]
    return _WeatherTerms(chosen["code"].to_numpy(), chosen["word"].to_list())


def _clock_offset_hours(posts: pl.DataFrame, rain: Rain) -> int:
    """How far the posts' clock runs ahead of the records', where that is plain; else 0."""
    row, home = posts["row"].to_numpy(), posts["home"].to_numpy()
    wet_now = posts.select("term", wet=rain.at(row, home))
    is_rain_talk = pl.col("term").is_not_null() & (pl.col("wet").mean().over("term") > pl.col("wet").mean())
    talked = wet_now.select(is_rain_talk).to_series().to_numpy()
    if not talked.any():
        return 0
    lags = np.arange(-_MOST_OFFSET_HOURS, _MOST_OFFSET_HOURS + 1)
    row, home = row[talked], home[talked]
    wet: Singles = np.stack([rain.at(rain.rows_before(lag)[row], home) for lag in lags.tolist()])
    share = wet.mean(axis=1)
    best, natural = share.argmax(), np.where(np.abs(lags) <= _NATURAL_LAG_HOURS, share, -1).argmax()
    gain = wet[best] - wet[natural]
    if gain.mean() <= max(5 * gain.std() / np.sqrt(len(gain)), 0.1 * share[natural]):
        return 0
    offset = int(lags[best])
    warn(
        f"Talk of rain comes {abs(offset)} hours {'after' if offset > 0 else 'before'} the recorded rain, "
        "so the posts or the records were probably read in the wrong time zone. "
        "The estimates allow for that; check --times."
    )
    return offset


def _choose_terms(uses: scipy.sparse.csr_array, wet: Floats, account: Ints, day: Ints) -> list[int]:
    """Columns of a 0/1 posts-by-terms matrix whose use follows the rain at the poster's home, best first.

    Each is judged on the posts that no earlier term claimed, so a word that merely stands beside
    "rain" is left out. Posts are compared with the same account's other posts, so that the place
    names of rainy towns are left out too. A term must hold over many accounts and many days.
    """
    by_term = uses.tocsc()
    free = np.ones(len(wet), bool)
    untried = np.diff(by_term.indptr) >= _LEAST_POSTS
    least_z = max(_LEAST_Z, np.sqrt(2 * np.log(max(untried.sum(), 1))))
    excess = wet - (np.bincount(account, wet) / np.bincount(account).clip(1))[account]
    counts, sums = np.diff(by_term.indptr).astype(float), excess @ uses
    wettest = wet.max()  # under 1 where the records are daily
    terms: list[int] = []
    for _ in range(_MOST_TRIED):
        if len(terms) == _MOST_TERMS or not free.any():
            break
        usual, centre = wet[free].mean(), excess[free].mean()
        gaps = (sums - counts * centre) / counts.clip(1)
        own, rest = (usual + gaps) * (wettest - usual), usual * (wettest - usual - gaps)
        strong = (own > _LEAST_ODDS_RATIO * rest) | (rest > _LEAST_ODDS_RATIO * own)
        strength = np.where(untried & strong, np.abs(gaps) * np.sqrt(counts), 0)
        if strength.max(initial=0) <= least_z * excess[free].std():
            break
        term = int(strength.argmax())
        untried[term] = False
        posts = by_term.indices[by_term.indptr[term] : by_term.indptr[term + 1]]
        posts = posts[free[posts]]
        if min(_z_over(groups[posts], excess[posts] - centre) for groups in (account, day)) >= least_z:
            terms.append(term)
            free[posts] = False
            counts -= uses[posts].sum(axis=0)
            sums -= excess[posts] @ uses[posts]
    return terms


def _z_over(groups: Ints, values: Floats) -> float:
    """How surely the values' mean is not 0, taking each group as one observation."""
    totals = np.bincount(groups - groups.min(), values)
    return abs(totals.sum()) / max(np.linalg.norm(totals), 1e-12)
