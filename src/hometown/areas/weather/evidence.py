"""The weather as one kind of evidence: `Weather` follows `hometown.areas.interfaces.Evidence`."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.interfaces import Batch, Saved, Scores, Study
from hometown.areas.weather.activity import Activity
from hometown.areas.weather.coverage import rain_for
from hometown.areas.weather.cues import Cues
from hometown.areas.weather.learning import Learned, learn
from hometown.areas.weather.rain import Rain
from hometown.areas.weather.sums import sum_by_account
from hometown.areas.weather.talk import Talk
from hometown.core.notes import note, warn


class Weather:
    """The log-likelihood, at each station, of when an account wrote its weather posts and with which cue.

    How many it wrote is left out, since people differ in that far more than places do. The fit has
    two rates a cue and a few weights, and nothing of any one teacher, so all folds share it.
    """

    name: ClassVar[str] = "weather"

    def __init__(self, learned: Learned, rain: Rain) -> None:
        self.cues, self.talk, self.activity = learned
        self._meant = Rain(rain.hours, self.talk.rain_meant(rain.filled()))
        self._running_total = self.activity.running_total(self._meant.chance)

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
        return cls(learned, rain)

    def scores(self, batch: Batch) -> Sequence[Scores]:
        posts = self._talkers_posts(batch.posts)
        weather = posts.filter("is_weather")
        account, row, cue = (weather[name].to_numpy() for name in ("account", "row", "cue"))
        lift = (self.talk.wet / self.talk.dry - 1).astype(np.float32)

        def log_rates(block: slice) -> NDArray[np.float32]:
            return np.log1p(lift[cue[block], None] * self._meant.chance[row[block]])

        shape = (len(batch.users), self._meant.chance.shape[1])
        scores = sum_by_account(log_rates, account, shape)
        met = (self.activity.averager(posts, shape[0]) @ self._running_total).clip(0, 1)
        written = np.bincount(account, minlength=shape[0]).astype(np.float32)
        scores -= written[:, None] * np.log1p(np.float32(self.talk.lift - 1) * met)
        return [scores]

    def _talkers_posts(self, posts: pl.DataFrame) -> pl.DataFrame:
        """The posts within the records, of the accounts that have a weather post among them."""
        posts = posts.select(
            "text", account=pl.col("row").cast(pl.Int64), row=self._meant.rows_at(posts["time"])
        )
        posts = posts.filter(pl.col("row") >= 0, pl.col("text").is_not_null())
        posts = posts.with_columns(self.cues.of(posts["text"])).with_columns(
            is_weather=pl.col("cue").is_not_null()
        )
        return posts.filter(pl.col("is_weather").any().over("account"))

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
        return cls(Learned(Cues(arrays["codes"], settings["words"]), talk, activity), rain)
