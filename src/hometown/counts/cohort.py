"""One set of accounts through all periods. Only the movers are summed again for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import polars as pl

from hometown.counts.aggregate import zone_counts, zone_effects, zone_sums
from hometown.counts.assign import assign, city_weight
from hometown.counts.periods import CalendarPeriod


@dataclass(frozen=True)
class Cohort:
    """The assignment of the accounts that never move, and one for each spell of those that do."""

    settled: pl.DataFrame
    movers: pl.DataFrame | None = None
    """Also with the `spell`, and its `first` and `last` day, which are null for an account's usual home."""
    scale: float = 1
    """How many moves each one in `movers` stands for."""

    @classmethod
    def of(
        cls, usual: pl.DataFrame, stays: pl.DataFrame | None = None, scale: float = 1, *, by_city: bool
    ) -> Self:
        """From places as `follow_moves` gives them."""
        if stays is None or stays.is_empty():
            return cls(assign(usual, by_city=by_city))
        places = pl.concat(
            [
                usual.with_columns(spell=pl.col("user").hash()),
                stays.with_columns(spell=pl.struct("user", "lat", "lon").hash()),
            ],
            how="diagonal",
        )
        spells = places.select("spell", "user", "first", "last").unique("spell")
        rows = assign(places.with_columns(user="spell"), by_city=by_city).rename({"user": "spell"})
        rows, moves = spells.join(rows, on="spell"), pl.col("user").is_in(stays["user"].implode())
        return cls(rows.filter(~moves).drop("spell", "first", "last"), rows.filter(moves), scale)

    @cached_property
    def users(self) -> pl.Series:
        return self.assignment(None)["user"].unique()

    def assignment(self, period: CalendarPeriod | None) -> pl.DataFrame:
        """Of all the accounts in a period, or at their usual homes."""
        return pl.concat([self.settled, self._movers_in(period)], rechunk=False)

    def cells(self, period: CalendarPeriod | None) -> pl.DataFrame:
        """`zone_cells` of that assignment, with the design effects of the usual homes."""
        sums = pl.concat([self._settled_sums, zone_sums(self._movers_in(period))])
        return zone_counts(sums).join(self._effects, on="key", how="left")

    def cells_of(self, assignment: pl.DataFrame) -> pl.DataFrame:
        """The same for only some accounts of a period."""
        return zone_counts(zone_sums(assignment)).join(self._effects, on="key", how="left")

    def unseen_moves(self, periods: Sequence[CalendarPeriod]) -> list[pl.DataFrame | None]:
        """For each period, what the moves that were not found add to the zones.

        An account whose move was missed is counted at both homes all along, as if at its average over time.
        So each mover stands for others by how far it is from its own average.

        Returns:
            `user` and `key`, with the `shift` in accounts and the `variance` that it adds.
        """
        if self.scale == 1:
            return [None] * len(periods)
        weights = self._usual_sums.select("city", weight=city_weight(pl.col("unplaced"))).unique("city")
        weight = pl.col("weight").fill_null(1)
        homes = [
            self._movers_in(period)
            .join(weights, on="city", how="left")
            .select("user", "key", accounts=pl.col("probability") * weight)
            for period in periods
        ]
        average = pl.concat(homes).group_by("user", "key").agg(-pl.col("accounts").sum() / len(periods))
        change = pl.col("accounts").sum()
        return [
            pl.concat([rows, average])
            .group_by("user", "key")
            .agg(shift=(self.scale - 1) * change, variance=self.scale * (self.scale - 1) * change**2)
            for rows in homes
        ]

    def _movers_in(self, period: CalendarPeriod | None) -> pl.DataFrame:
        """A stay replaces the usual home if it lasts over half of the period."""
        if self.movers is None:
            return self.settled.clear()
        is_usual = pl.col("first").is_null()
        if period is None:
            return self.movers.filter(is_usual).select(self.settled.columns)
        first, after = ((day - date(1970, 1, 1)).days for day in (period.first, period.after))
        overlap = (pl.col("last") + 1).clip(upper_bound=after) - pl.col("first").clip(first)
        spells = self._ranked_spells.filter(is_usual | (2 * overlap > after - first)).unique(
            "user", keep="last"
        )
        return self.movers.filter(pl.col("spell").is_in(spells["spell"].implode())).select(
            self.settled.columns
        )

    @cached_property
    def _ranked_spells(self) -> pl.DataFrame:
        """The usual homes, then the stays from the least probable to the most."""
        assert self.movers is not None
        spells = self.movers.group_by("spell", "user", "first", "last").agg(pl.col("probability").sum())
        return spells.sort(pl.col("first").is_not_null(), "probability", "spell")

    @cached_property
    def _settled_sums(self) -> pl.DataFrame:
        return zone_sums(self.settled)

    @cached_property
    def _usual_sums(self) -> pl.DataFrame:
        return pl.concat([self._settled_sums, zone_sums(self._movers_in(None))])

    @cached_property
    def _effects(self) -> pl.DataFrame:
        return zone_effects(self.assignment(None))
