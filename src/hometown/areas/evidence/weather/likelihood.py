"""The weather as one kind of evidence: `Weather` follows the `Evidence` protocol."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.batches import AccountBatch
from hometown.areas.context import Context
from hometown.areas.evidence.matrices import product
from hometown.areas.evidence.weather.activity import Activity, Propensity
from hometown.areas.evidence.weather.coverage import rain_for
from hometown.areas.evidence.weather.rain import Rain, sum_by_account
from hometown.areas.evidence.weather.rate_model import RateModel
from hometown.areas.evidence.weather.terms import WeatherTerms
from hometown.areas.evidence.weather.training import WeatherModel, fit
from hometown.areas.storage import Saved
from hometown.core.arrays import Floats, Singles
from hometown.core.messages import note, warn


class Weather:
    """The log-likelihood, at each station, of when an account wrote its weather posts and with which term.

    The fit has two rates a term and a few weights, and nothing of any one labelled account, so the folds that
    weigh the evidence share it. `evaluate` fits it anew without the accounts that it scores.
    The accounts' `Propensity` needs no homes, and is measured anew on each corpus.
    """

    name: ClassVar[str] = "weather"

    def __init__(self, learned: WeatherModel, rain: Rain, context: Context) -> None:
        self.terms, self.rate_model, self.activity = learned
        self._meant = Rain(rain.hours, self.rate_model.rain_meant(rain.filled()))
        self._running_total = self.activity.running_total(self._meant.chance)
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
        learned = fit(context, labelled, rain)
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
            rates = self._meant.chance[row[block]]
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
        return cls(
            WeatherModel(WeatherTerms(arrays["codes"], settings["words"]), rate_model, activity),
            rain,
            context,
        )


def _marked(terms: WeatherTerms, rain: Rain, batch: AccountBatch) -> pl.DataFrame:
    """The texts that lie within the records: `account`, the `row` of the rain, `term` and `is_weather`."""
    posts = batch.texts.select(account="row", row=rain.rows_in(batch.texts["hour"]))
    return terms.mark(posts, batch.tokens).filter(pl.col("row") >= 0)


def _counts(posts: pl.DataFrame, accounts: int) -> Floats:
    """Two rows: each account's weather posts, and all its posts."""
    account = posts["account"].to_numpy()
    return np.array(
        [np.bincount(account, weights, accounts) for weights in (posts["is_weather"].to_numpy(), None)], float
    )


def _count_posts(terms: WeatherTerms, rain: Rain, batch: AccountBatch) -> Floats:
    counts = _counts(_marked(terms, rain, batch), len(batch.users))
    return counts[:, counts[1] > 0]
