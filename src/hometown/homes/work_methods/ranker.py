"""The default method for work places: the ranker of homes, fitted to a second target."""

from dataclasses import dataclass

import polars as pl

from hometown.core.methods import DEFAULT
from hometown.homes.method import Estimate, HomeData
from hometown.homes.methods.ranker import method as homes
from hometown.homes.methods.ranker.network import BUNDLED_WORK


@dataclass(frozen=True)
class WorkRanker(homes.Ranker):
    """Hometown's own ranker; a model ships with it."""

    name = DEFAULT
    bundled = BUNDLED_WORK
    kind = "work"
    place = "work place"

    def estimate(self, data: HomeData, users: pl.Series | None = None) -> Estimate:
        return self.estimate_with_homes(data)[1]

    def estimate_with_homes(self, data: HomeData) -> tuple[Estimate, Estimate]:
        """Homes by the bundled model, and work places. A place that is the home is not the work place."""
        from hometown.homes.methods.ranker.estimate import rank_homes_and_work

        return rank_homes_and_work(data.shared(homes.extracted_places), None, self.model)
