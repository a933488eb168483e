"""The weather as one kind of evidence: `Weather` follows `hometown.areas.interfaces.Evidence`."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.interfaces import Batch, Saved, Scores, Study
from hometown.areas.weather.activity import Activity
from hometown.areas.weather.coverage import rain_for
from hometown.areas.weather.cues import Cues
from hometown.areas.weather.habit import Habit
from hometown.areas.weather.learning import Learned, learn
from hometown.areas.weather.rain import Rain
from hometown.areas.weather.sums import sum_by_account
from hometown.areas.weather.talk import Talk
from hometown.core.notes import note, warn


class Weather:
    """The log-likelihood, at each station, of when an account wrote its weather posts and with which cue.

    The fit has two rates a cue and a few weights, and nothing of any one teacher, so the folds that
    weigh the evidence share it. `evaluate` fits it anew without the accounts that it scores.
    The accounts' `Habit` needs no homes, and is measured anew on each corpus.
    """

    name: ClassVar[str] = "weather"

    def __init__(self, learned: Learned, rain: Rain, study: Study) -> None:
        self.cues, self.talk, self.activity = learned
        self._meant = Rain(rain.hours, self.talk.rain_meant(rain.filled()))
        self._running_total = self.activity.running_total(self._meant.chance)
        self._prior = study.candidates.prior
        step = partial(_count_posts, self.cues, rain.without_stations())
        counts = pl.concat(study.posts.map(step, label="Counting weather posts")).sort("written", "posts")
        self._habit = Habit.of(*counts.to_numpy().astype(float).T)

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> Self | None:
        """None without records, or if no term follows the rain. Raises if the records miss the posts."""
        if study.weather is None:
            return None
        rain = rain_for(study)
        learned = learn(study, teachers, rain)
        if learned is None:
            warn(
                "No word of the teachers' posts follows the rain at their homes, so the weather is not used."
            )
            return None
        note(f"Weather: {len(learned.cues)} terms follow the rain. {learned.talk}")
        return cls(learned, rain, study)

    def scores(self, batch: Batch) -> Sequence[Scores]:
        posts = _marked(self.cues, self._meant, batch.posts.select("time", "text", account="row"))
        posts = posts.filter(pl.col("is_weather").any().over("account"))
        weather = posts.filter("is_weather")
        account, row, cue = (weather[name].to_numpy() for name in ("account", "row", "cue"))
        lift = (self.talk.wet / self.talk.dry - 1).astype(np.float32)

        def log_rates(block: slice) -> NDArray[np.float32]:
            return np.log1p(lift[cue[block], None] * self._meant.chance[row[block]])

        shape = (len(batch.users), self._meant.chance.shape[1])
        scores = sum_by_account(log_rates, account, shape)
        met = (self.activity.averager(posts, shape[0]) @ self._running_total).clip(0, 1)
        rates = 1 + np.float32(self.talk.lift - 1) * met
        written, posted = (
            np.bincount(table["account"], minlength=shape[0]).astype(np.float32) for table in (weather, posts)
        )
        return [scores - self._habit.log_exposure(written, posted, rates / (rates @ self._prior)[:, None])]

    def save(self) -> Saved:
        settings = {
            "words": self.cues.words,
            "lags": list(self.talk.lags.items()),
            "anywhere": self.talk.anywhere,
            "hubs": list(self.talk.hubs.items()),
        }
        arrays = {
            "codes": self.cues.codes,
            "dry": self.talk.dry,
            "wet": self.talk.wet,
            "daily_rhythm": self.activity.daily_rhythm,
            "shares": self.activity.shares,
        }
        return Saved(settings, arrays)

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self | None:
        if study.weather is None:
            warn("The model learned from the weather, but no records were given. Add --weather to use it.")
            return None
        rain, (settings, arrays) = rain_for(study), saved
        talk = Talk(
            arrays["dry"], arrays["wet"], dict(settings["lags"]), settings["anywhere"], dict(settings["hubs"])
        )
        activity = Activity(rain.hours, arrays["daily_rhythm"], arrays["shares"])
        return cls(Learned(Cues(arrays["codes"], settings["words"]), talk, activity), rain, study)


def _marked(cues: Cues, rain: Rain, posts: pl.DataFrame) -> pl.DataFrame:
    """The posts that have text and lie within the records, with `row`, `cue` and `is_weather`."""
    posts = posts.with_columns(row=rain.rows_at(posts["time"]))
    return cues.mark(posts.filter(pl.col("row") >= 0, pl.col("text").is_not_null()))


def _count_posts(cues: Cues, rain: Rain, posts: pl.DataFrame) -> pl.DataFrame:
    accounts = _marked(cues, rain, posts.select("user", "time", "text")).group_by("user")
    return accounts.agg(written=pl.col("is_weather").sum(), posts=pl.len()).drop("user")
