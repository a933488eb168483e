"""The location in the account's profile, read with the gazetteer."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.claims import at_places
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence import Evidence, Testimony
from hometown.areas.gazetteer.places import places
from hometown.areas.labels import PROFILE, agreeing
from hometown.areas.profiles import CLEAR, SHARE_TRUE, with_readings

_SHARE_TRUE_IN_VERSION_1 = 0.8
_PRIOR_ACCOUNTS, _MOST_TRUE = 20, 0.97
# Of the profiles that name the wrong place, about this share name one in the right country.
_SAME_COUNTRY = 0.6
# In a corpus from Illinois, Springfield is seldom the one in Oregon.
_WEIGHT_OUT_OF_REACH = 0.01


@dataclass(frozen=True)
class Profile(Evidence):
    """A profile names the home town, region or country, unless it is out of date or a joke."""

    name: ClassVar[str] = "profile"
    fields: ClassVar = ("profile_location",)

    readings: pl.DataFrame
    """The corpus's, with ambiguous names drawn to the places that are in some area."""
    share_true: float = SHARE_TRUE
    least_true_as_label: float = 1.0
    """As `share_true`, but higher until it is measured: to assume too many untrue labels is overconfident."""

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self:
        return cls(data.profiles.readings)

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        """Clear profiles are checked against the points that owe nothing to them."""
        others = labelled.filter(pl.col("source") != PROFILE, pl.col("place").is_null())
        agree = agreeing(others.join(context.profiles.clear_homes, on="user"))

        def shrunk_to(usual: float) -> float:
            share = float(agree.sum() + _PRIOR_ACCOUNTS * usual) / (len(agree) + _PRIOR_ACCOUNTS)
            return min(round(share, 4), _MOST_TRUE)

        return cls(_drawn_to_areas(context), shrunk_to(SHARE_TRUE), shrunk_to((1 + SHARE_TRUE) / 2))

    def testimony(self, batch: AccountBatch) -> Testimony:
        return Testimony(self.claims(batch.locations))

    def claims(self, accounts: pl.DataFrame) -> pl.DataFrame:
        """Those of a table of `row` and `location`."""
        meant, share = with_readings(accounts, self.readings), pl.col("share")
        if meant.is_empty():
            return at_places(meant)
        said = meant.select("row", "place", evidence=pl.lit(self.name), probability=self.share_true * share)
        countries = (
            meant.with_columns(place=places()["in_country"].gather(meant["place"]))
            .drop_nulls("place")
            .group_by("row", "place", maintain_order=True)
            .agg(probability=(1 - self.share_true) * _SAME_COUNTRY * share.sum())
        )
        return at_places(pl.concat([said, countries], how="diagonal").sort("row", maintain_order=True))

    def save(self) -> Saved:
        return Saved({"share_true": self.share_true}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        return cls(_drawn_to_areas(context), saved.settings.get("share_true", _SHARE_TRUE_IN_VERSION_1))


def _drawn_to_areas(context: Context) -> pl.DataFrame:
    readings = context.profiles.readings
    if readings.is_empty():
        return readings
    inside = context.candidates.shares_of(readings["place"]).sum(axis=1)
    readings = readings.with_columns(weight=np.maximum(inside, _WEIGHT_OUT_OF_REACH))
    share = pl.col("share")
    is_elsewhere = (share * (pl.col("weight") < 0.5)).max().over("location") >= CLEAR
    weight = share * pl.when(is_elsewhere).then(1).otherwise("weight")
    drawn = weight * share.sum().over("location") / weight.sum().over("location")
    return readings.select("location", "place", share=drawn)
