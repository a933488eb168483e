"""The location in the account's profile, read with the gazetteer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved
from hometown.areas.kernels import product
from hometown.areas.labels import PROFILE, agreeing
from hometown.areas.profiles import CLEAR, SHARE_TRUE, with_readings
from hometown.core.arrays import Singles

_SHARE_TRUE_IN_VERSION_1 = 0.8
_PRIOR_ACCOUNTS, _MOST_TRUE = 20, 0.97
# In a corpus from Illinois, Springfield is seldom the one in Oregon.
_WEIGHT_OUT_OF_REACH = 0.01


@dataclass(frozen=True)
class Profile:
    """A profile names the home town or one in its region, unless it is out of date or a joke."""

    name: ClassVar[str] = "profile"

    candidates: CandidateAreas
    readings: pl.DataFrame
    """The corpus's, with ambiguous names drawn to the places that are in some area."""
    share_true: float
    least_true_as_label: float = 1.0
    """As `share_true`, but higher until it is measured: to assume too many untrue labels is overconfident."""

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        """Clear profiles are checked against the labels that owe nothing to them."""
        others = labelled.filter(pl.col("source") != PROFILE).join(context.profiles.clear_homes, on="user")
        agree = agreeing(others)

        def shrunk_to(usual: float) -> float:
            share = float(agree.sum() + _PRIOR_ACCOUNTS * usual) / (len(agree) + _PRIOR_ACCOUNTS)
            return min(round(share, 4), _MOST_TRUE)

        readings = _drawn_to_areas(context)
        return cls(context.candidates, readings, shrunk_to(SHARE_TRUE), shrunk_to((1 + SHARE_TRUE) / 2))

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        meant = with_readings(batch.locations, self.readings)
        scores = np.zeros((2, len(batch.users), len(self.candidates)), np.float32)
        if meant.height:
            rows, row = np.unique(meant["row"].to_numpy(), return_inverse=True)
            shares = sparse.csr_array((meant["share"].to_numpy(), (row, np.arange(meant.height))))
            true = (self.share_true * shares @ self.candidates.shares_of(meant["place"])).astype(np.float32)
            for view, ratios in zip(
                scores, (self.candidates.same_town, self.candidates.same_region), strict=True
            ):
                view[rows] = np.log1p(product(true, ratios) - true.sum(axis=1)[:, None])
        return list(scores)

    def save(self) -> Saved:
        return Saved({"share_true": self.share_true}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        share_true = saved.settings.get("share_true", _SHARE_TRUE_IN_VERSION_1)
        return cls(context.candidates, _drawn_to_areas(context), share_true)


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
