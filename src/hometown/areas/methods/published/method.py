"""The published methods, which rank the candidate areas by a score and give no probability."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Protocol, Self

import numpy as np
import polars as pl

from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.gazetteer.places import nearest_towns, places
from hometown.areas.method import PREDICTIONS, RANKS, AreaMethod, as_predictions, prepare
from hometown.core.arrays import Singles
from hometown.core.errors import InputError
from hometown.core.lots import draw_lots, scrambled
from hometown.core.options import OneSource, Option, OutputPath

_ACCOUNTS = 1024


@dataclass(frozen=True)
class LexiconOptions:
    """What every published method takes."""

    lexicon: Annotated[
        OneSource | None, Option("Weather words: a file with one on each line, or a list.")
    ] = None


@dataclass(frozen=True)
class WeatherMatchOptions(LexiconOptions):
    """What weather-match takes."""

    export_lexicon: Annotated[
        OutputPath | None, Option("Write the words used here, to edit for `lexicon`.", jobs=("find", "train"))
    ] = None


class _Scorer(Protocol):
    """The mathematics of a published method."""

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame, options: Any) -> Self:
        """Learn as the paper does, which may choose its own training set from `context.posts`."""

    def scores(self, posts: pl.DataFrame, accounts: int) -> Singles:
        """Accounts by areas; higher is likelier. An area that cannot be ranked has -inf.

        The posts have `time`, `text` and their account's `row`, and are sorted by that.
        """

    def save(self) -> Saved:
        """What scoring another corpus needs."""

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        """The saved scorer, for a new corpus and new weather records."""


def _points(labels: pl.DataFrame) -> pl.DataFrame:
    """The papers learn from points, and have no use for a region."""
    return labels.filter(pl.col("place").is_null())


@dataclass(frozen=True)
class _Published(AreaMethod):
    areas: CandidateAreas
    scorer: _Scorer
    seed: int

    @property
    def candidates(self) -> CandidateAreas:
        return self.areas

    @staticmethod
    @abstractmethod
    def scorer_type() -> type[_Scorer]:
        """Imported only when it is used."""

    @classmethod
    def fit(cls, data: AreaData, labels: pl.DataFrame, options: Any, *, seed: int) -> Self:
        context = prepare(data, _points(labels), seed)
        scorer = cls.scorer_type().fit(context, context.labelled.filter("inside"), options)
        return cls(context.candidates, scorer, seed)

    @classmethod
    def check_labels(cls, data: AreaData, labels: pl.DataFrame) -> None:
        super().check_labels(data, _points(labels))

    def save(self) -> Saved:
        return self.scorer.save()

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        return cls(context.candidates, cls.scorer_type().load(saved, context), context.seed)

    def predict(self, data: AreaData, users: pl.Series | None = None) -> pl.DataFrame:
        return pl.concat(data.posts.map(partial(self._predictions, users), label="Placing accounts"))

    def _predictions(self, chosen: pl.Series | None, posts: pl.DataFrame) -> pl.DataFrame:
        """Of one partition's accounts, so few at a time that accounts by areas is a small matrix."""
        if chosen is not None:
            posts = posts.filter(pl.col("user").is_in(chosen.implode()))
        users, tables = posts["user"].unique().sort(), [pl.DataFrame(schema=PREDICTIONS)]
        row = posts["user"].replace_strict(users, np.arange(len(users)), return_dtype=pl.Int64)
        posts = posts.select("time", "text", row=row).sort("row", maintain_order=True)
        for first in range(0, len(users), _ACCOUNTS):
            start, end = np.searchsorted(posts["row"].to_numpy(), [first, first + _ACCOUNTS]).tolist()
            own = posts[start:end].with_columns(pl.col("row") - first)
            tables.append(self._rank(users[first : first + _ACCOUNTS], own))
        return pl.concat(tables)

    def _rank(self, users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
        scores = self.scorer.scores(posts, len(users))
        rows = np.arange(len(scores))
        # Each account draws its own lots, so a tie favours no station, however the accounts are batched.
        own = (draw_lots(users, self.seed) * 2**52).astype(np.int64)
        lots = scrambled(own[:, None] + np.arange(scores.shape[1]))
        ranks = []
        for rank in range(1, RANKS + 1):
            top = scores.max(axis=1)
            best = np.where(scores == top[:, None], lots | np.uint64(1), np.uint64(0)).argmax(axis=1)
            answers = self.areas.answers(best).hstack(self._codes[best])
            ranks.append(answers.with_columns(row=rows, rank=rank, score=top).filter(np.isfinite(top)))
            scores[rows, best] = -np.inf
        return as_predictions(pl.DataFrame({"user": users, "row": rows}), pl.concat(ranks))

    @cached_property
    def _codes(self) -> pl.DataFrame:
        """Each area's `country` and `region`."""
        towns, code = nearest_towns(self.areas.lat, self.areas.lon), places()["code"]
        return pl.DataFrame(
            {"country": code.gather(towns["in_country"]), "region": code.gather(towns["in_region"])}
        )


class WeatherMatchMethod(_Published):
    """The weather paper's: the station whose rain best matches the account's weather posts."""

    name = "weather-match"
    Options = WeatherMatchOptions

    @classmethod
    def check_labels(cls, data: AreaData, labels: pl.DataFrame) -> None:
        """It chooses its own training set."""

    @classmethod
    def check_inputs(cls, data: AreaData) -> None:
        if data.weather is None:
            raise InputError("weather-match needs weather records. Give --weather and --stations.")

    @staticmethod
    def scorer_type() -> type[_Scorer]:
        from hometown.areas.methods.published.weather_match import WeatherMatch

        return WeatherMatch


class WordSumMethod(_Published):
    """That paper's baseline A: the sum of P(area | word) over the account's words."""

    name = "word-sum"
    Options = LexiconOptions

    @staticmethod
    def scorer_type() -> type[_Scorer]:
        from hometown.areas.methods.published.baselines import WordSum

        return WordSum


class PostVoteMethod(_Published):
    """Its baseline B: each post votes for the area that baseline A gives it."""

    name = "post-vote"
    Options = LexiconOptions

    @staticmethod
    def scorer_type() -> type[_Scorer]:
        from hometown.areas.methods.published.baselines import PostVote

        return PostVote
