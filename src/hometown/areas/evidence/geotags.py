"""The account's own exact points and place tags."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import TAG_FIELDS, AccountBatch
from hometown.areas.claims import at_points
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence import Evidence, Testimony
from hometown.areas.indexing import Index
from hometown.areas.labels import HOME, KNOWN, PROFILE, agreeing
from hometown.areas.profiles import SHARE_TRUE
from hometown.areas.tags import STEADY_DAYS, Away, VisitorModel, stays
from hometown.core.arrays import Floats

_PRIOR_ACCOUNTS, _ENOUGH_TO_REMEASURE = 10, 30
_MOST_SPOTS, _SPOT_DEGREES = 4, 0.5


@dataclass(frozen=True)
class Geotags(Evidence):
    """A tagged day is spent in the home town or, at a rate that the corpus shows, anywhere."""

    name: ClassVar[str] = "geotags"
    fields: ClassVar = ("time", *TAG_FIELDS)

    away: Away
    visitors: VisitorModel
    homes: pl.DataFrame
    """The labels that are confident homes, each with its `certainty`."""

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self:
        return cls(Away(), data.visitors, labelled.filter(source=HOME))

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        """The usual rate needs no home: two days fall near each other about as often as both are at home."""
        agree = context.accounts.tags["agreement"].drop_nulls().to_numpy()
        both_at_home = _shrunk(agree, (1 - Away().usual) ** 2)
        usual = max(round(1 - float(np.sqrt(both_at_home)), 4), 0.02)
        away = _away(usual, _lone_tags_at_home(context))
        return cls(away, context.visitors, context.labelled.filter(source=HOME))

    def testimony(self, batch: AccountBatch) -> Testimony | None:
        if batch.spots.is_empty():
            return None
        table, accounts = stays(batch.spots), len(batch.users)
        visiting = np.bincount(table["row"], self.visitors.probability(table), accounts).astype(float)
        position = self._index.positions(batch.users)
        row = np.flatnonzero(position >= 0)
        homes = self.homes[position[row]].select("lat", "lon", row=row, probability="certainty")

        # Days come in trips, so many count for little more than a few.
        total = np.bincount(table["row"], table["days"], accounts)
        at_home = (1 - self.away.rate(total) ** (1 + np.log(total.clip(min=1)))) * (1 - visiting)
        at_home *= 1 - np.bincount(row, homes["probability"], accounts)
        towns = _busiest_towns(batch.spots)
        towns = towns.with_columns(probability=pl.col("share") * at_home[towns["row"].to_numpy()])
        spots = pl.concat([homes, towns.select(homes.columns)], how="vertical_relaxed")
        claims = at_points(spots.sort("row", maintain_order=True).with_columns(evidence=pl.lit(self.name)))
        # An account that mostly posts untagged is in the corpus for some other reason.
        return Testimony(claims, visiting * (batch.table["share_tagged"].to_numpy() >= 0.5))

    @cached_property
    def _index(self) -> Index:
        return Index(self.homes["user"])

    def save(self) -> Saved:
        return Saved({"away": self.away.usual, "away_if_rare": self.away.if_rare}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        usual, at_home = saved.settings["away"], _lone_tags_at_home(context)
        is_remeasured = len(at_home) >= _ENOUGH_TO_REMEASURE
        away = (
            _away(usual, at_home) if is_remeasured else Away(usual, saved.settings.get("away_if_rare", usual))
        )
        return cls(away, context.visitors, context.labelled.filter(source=HOME))


def _busiest_towns(spots: pl.DataFrame) -> pl.DataFrame:
    """`row`, `lat`, `lon`, and the `share` of the probability that the home is at one of them."""
    days = pl.col("days")
    squares = (pl.col("lat", "lon") / _SPOT_DEGREES).floor().name.prefix("square_")
    towns = spots.group_by("row", squares).agg(days.sum(), pl.col("lat", "lon").get(days.arg_max()))
    towns = towns.sort("row", "days", "lat", "lon").group_by("row", maintain_order=True).tail(_MOST_SPOTS)
    # Who tags elsewhere on a third of their days rarely lives there; on two thirds, usually.
    return towns.with_columns(share=days**3 / (days**3).sum().over("row"))


def _shrunk(values: Floats, prior: float) -> float:
    return float((values.sum() + _PRIOR_ACCOUNTS * prior) / (len(values) + _PRIOR_ACCOUNTS))


def _away(usual: float, at_home: Floats) -> Away:
    if_rare = round(1 - _shrunk(at_home, 1 - max(usual, Away().if_rare)), 4)
    return Away(usual, min(max(if_rare, usual), 0.98))


def _lone_tags_at_home(context: Context) -> Floats:
    """Checks lone tags against homes that are known otherwise. In some corpora most are made at airports."""
    homes = context.labelled.filter(pl.col("source").is_in([KNOWN, PROFILE]), pl.col("place").is_null())
    rare = context.accounts.tags.filter(pl.col("days") < STEADY_DAYS).join(homes, on="user")
    return agreeing(rare) / np.where(rare["source"] == PROFILE, SHARE_TRUE, 1)  # allowing for untrue profiles
