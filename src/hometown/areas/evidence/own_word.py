"""The base of the kinds of evidence in which an account says where it lives, truly or not."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.claims import at_places
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence import Evidence, Testimony
from hometown.areas.labels import IS_OWN_WORD, agreeing
from hometown.areas.profiles import CLEAR, SHARE_TRUE, Profiles, with_readings

_PRIOR_ACCOUNTS, _MOST_TRUE = 20, 0.97
# In a corpus from Illinois, Springfield is seldom the one in Oregon.
_WEIGHT_OUT_OF_REACH = 0.01


@dataclass(frozen=True)
class OwnWord(Evidence):
    """A text names the home town, region or country, unless it is out of date or a joke.

    The accounts whose text is clear are labels for the other kinds.
    """

    usually_true: ClassVar[float] = SHARE_TRUE

    readings: pl.DataFrame
    """The corpus's, with ambiguous names drawn to the places that are in some area."""
    share_true: float = SHARE_TRUE
    least_true_as_label: float = 1.0
    """As `share_true`, but higher until it is measured: to assume too many untrue labels is overconfident."""

    @classmethod
    def read(cls, data: AreaData | Context, labelled: pl.DataFrame) -> Profiles:
        """Who says what in the whole corpus. The `labelled` accounts may be used to check it."""
        raise NotImplementedError

    def locations(self, batch: AccountBatch) -> pl.DataFrame:
        """`row`, and the `location` by which the `readings` know what that account says."""
        raise NotImplementedError

    @classmethod
    def labels(cls, data: AreaData, labelled: pl.DataFrame) -> list[pl.DataFrame]:
        said = cls.read(data, labelled)
        return [said.clear_homes, said.clear_regions]

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self | None:
        return cls(cls.read(data, labelled).readings, cls.usually_true)

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        """Clear texts are checked against the points that owe nothing to any account's word."""
        said = cls.read(context, context.labelled)
        others = labelled.filter(~IS_OWN_WORD, pl.col("place").is_null())
        agree = agreeing(others.join(said.clear_homes, on="user"))

        def shrunk_to(usual: float) -> float:
            share = float(agree.sum() + _PRIOR_ACCOUNTS * usual) / (len(agree) + _PRIOR_ACCOUNTS)
            return min(round(share, 4), _MOST_TRUE)

        usual = cls.usually_true
        return cls(_drawn_to_areas(said.readings, context), shrunk_to(usual), shrunk_to((1 + usual) / 2))

    def testimony(self, batch: AccountBatch) -> Testimony | None:
        return self.testimony_at(self.locations(batch)) if self.readings.height else None

    def testimony_at(self, accounts: pl.DataFrame) -> Testimony:
        """That of a table of `row` and `location`."""
        said = with_readings(accounts, self.readings).with_columns(
            evidence=pl.lit(self.name), probability=self.share_true * pl.col("share")
        )
        return Testimony(at_places(said), share_true=self.share_true)

    def claimable(self) -> pl.Series:
        return self.readings["place"]

    def is_in(self, data: AreaData) -> bool:
        return self.readings.height > 0

    def save(self) -> Saved:
        return Saved({"share_true": self.share_true}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        readings = _drawn_to_areas(cls.read(context, context.labelled).readings, context)
        return cls(readings, saved.settings.get("share_true", cls.usually_true))


def _drawn_to_areas(readings: pl.DataFrame, context: Context) -> pl.DataFrame:
    if readings.is_empty():
        return readings
    inside = context.candidates.shares_of(readings["place"]).sum(axis=1)
    readings = readings.with_columns(weight=np.maximum(inside, _WEIGHT_OUT_OF_REACH))
    share = pl.col("share")
    is_elsewhere = (share * (pl.col("weight") < 0.5)).max().over("location") >= CLEAR
    weight = share * pl.when(is_elsewhere).then(1).otherwise("weight")
    drawn = weight * share.sum().over("location") / weight.sum().over("location")
    return readings.select("location", "place", share=drawn)
