"""The location in the account's profile, read with the gazetteer."""

from typing import ClassVar, Self

import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence.own_word import OwnWord
from hometown.areas.labels import PROFILE
from hometown.areas.profiles import Profiles

_VERSION_1 = {"share_true": 0.8}


class Profile(OwnWord):
    """The field that Twitter has for it, or the one that a Mastodon account names so."""

    name: ClassVar[str] = PROFILE
    fields: ClassVar = ("profile_location",)

    @classmethod
    def read(cls, data: AreaData | Context, labelled: pl.DataFrame) -> Profiles:
        return data.profiles

    @classmethod
    def labels(cls, data: AreaData, labelled: pl.DataFrame) -> list[pl.DataFrame]:
        """None more: `find_labelled` has them, as they rank among those from geotags."""
        return []

    def locations(self, batch: AccountBatch) -> pl.DataFrame:
        return batch.locations

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        return super().load(Saved(_VERSION_1 | saved.settings, {}), context)
