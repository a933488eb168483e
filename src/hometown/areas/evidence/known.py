"""The homes, regions and countries of `--known`, which are taken as certain."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.claims import at_places, at_points
from hometown.areas.context import AreaData, Context, Saved
from hometown.areas.evidence import Evidence, Testimony
from hometown.areas.indexing import Index
from hometown.areas.labels import KNOWN


@dataclass(frozen=True)
class KnownHomes(Evidence):
    """Other evidence can still tell where in its region an account lives."""

    name: ClassVar[str] = "known home"
    fields: ClassVar = ()

    homes: pl.DataFrame

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self:
        return cls(labelled.filter(source=KNOWN))

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self:
        return cls(context.labelled.filter(source=KNOWN))

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        return cls.fit(context, context.labelled)

    def testimony(self, batch: AccountBatch) -> Testimony:
        position = self._index.positions(batch.users)
        row = np.flatnonzero(position >= 0)
        homes = self.homes[position[row]].with_columns(row=row, evidence=pl.lit(self.name), probability=1.0)
        claims = [at_points(homes.filter(pl.col("place").is_null())), at_places(homes.drop_nulls("place"))]
        return Testimony(pl.concat(claims).sort("row"))

    @cached_property
    def _index(self) -> Index:
        return Index(self.homes["user"])
