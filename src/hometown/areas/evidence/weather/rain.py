"""Weather records as a grid of hours by stations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import HOUR_MS
from hometown.core.arrays import Bools, Ints, Singles

# A few stations say little of the rest, so their mean is drawn to that of all hours.
_PRIOR_STATIONS = 10


@dataclass(frozen=True)
class Rain:
    """When it rained where. Only hours that some station recorded have a row."""

    hours: Ints
    """Each row's hour, counted from 1970 in UTC, rising."""
    chance: Singles
    """The chance that it rained in an hour at a station; NaN where nothing was recorded."""

    @classmethod
    def from_records(cls, records: pl.DataFrame, stations: pl.Series) -> Self:
        """Lay records on the nearest whole hours. Where they overlap, the shortest one counts."""
        column = records["station"].cast(pl.Enum(stations), strict=False).to_physical()
        length = pl.col("hours").round().clip(1).cast(pl.Int64)
        middle = pl.col("time").dt.epoch("ms") / HOUR_MS - pl.col("hours") / 2
        first = (middle - (length - 1) / 2).floor().cast(pl.Int64)
        spans = records.select("wet", column=column, length=length, first=first).drop_nulls("column")
        starts = spans.select("first", "length").unique()
        covered = starts.select(pl.int_ranges("first", pl.col("first") + pl.col("length")).explode().unique())
        hours = covered.to_series().sort().to_numpy()
        chance = np.full((len(hours), len(stations)), np.nan, np.float32)
        alike = spans.partition_by("length", "wet", as_dict=True)
        for count, wet in sorted(alike, key=lambda key: (-key[0], key[1])):
            part = alike[count, wet]
            rows, columns = cls(hours, chance).rows_in(part["first"]), part["column"].to_numpy()
            for later in range(count):
                # About √n of the hours of a wet n-hour period are wet: 21% of a wet day's in Japan.
                chance[rows + later, columns] = wet / np.sqrt(count)
        return cls(hours, chance)

    @cached_property
    def has_records(self) -> Bools:
        """Whether each station has any record."""
        return ~np.isnan(np.fmax.reduce(self.chance, axis=0))

    def at(self, row: Ints, station: Ints) -> Singles:
        """`chance[row, station]`, which is quicker so where a station's posts stand together."""
        return self._by_station.take(station * len(self.hours) + row)

    @cached_property
    def _by_station(self) -> Singles:
        return self.chance.T.ravel()

    def rows_at(self, times: pl.Series) -> Ints:
        """The row of each time; -1 for an empty time or one outside the records."""
        return self.rows_in(times.dt.epoch("ms") // HOUR_MS)

    def rows_in(self, hours: pl.Series) -> Ints:
        """As `rows_at`, for hours counted from 1970."""
        return self._rows_of(hours.fill_null(self.hours[0] - 1).to_numpy())

    def rows_before(self, lag_hours: int) -> Ints:
        """For each row, the row so many hours earlier, or itself if that hour has none."""
        rows = self._rows_of(self.hours - lag_hours)
        return np.where(rows < 0, np.arange(len(rows)), rows)

    def _rows_of(self, hours: Ints) -> Ints:
        row = np.full(self.hours[-1] - self.hours[0] + 3, -1)  # with an hour to spare at each end
        row[self.hours - self.hours[0] + 1] = np.arange(len(self.hours))
        return row.take(hours - self.hours[0] + 1, mode="clip")

    def without_stations(self) -> "Rain":
        """Only the hours, which is all that `rows_at` needs: small enough to send to workers."""
        return Rain(self.hours, self.chance[:, :0])

    def filled(self) -> "Rain":
        """Each missing hour as the chance of rain anywhere at that hour: no better, no worse."""
        missing = np.isnan(self.chance)
        wet, recorded = np.nansum(self.chance, axis=1), (~missing).sum(axis=1)
        anywhere = (wet + _PRIOR_STATIONS * wet.sum() / recorded.sum()) / (recorded + _PRIOR_STATIONS)
        return Rain(self.hours, np.where(missing, anywhere[:, None].astype(np.float32), self.chance))

    def lagged(self, weights: Mapping[int, float]) -> Singles:
        """The weighted sum of the probabilities so many hours earlier."""
        total = np.zeros_like(self.chance)
        for lag, weight in weights.items():
            earlier = self.chance[self.rows_before(lag)]
            earlier *= np.float32(weight)
            total += earlier
        return total


_BLOCK_CELLS = 2**19


def sum_by_account(rows_of: Callable[[slice], Singles], account: Ints, shape: tuple[int, int]) -> Singles:
    """Add up a posts-by-candidates table that is made a small block at a time. `account` must be rising."""
    total = np.zeros(shape, np.float32)
    size, end = _BLOCK_CELLS // shape[1] + 1, 0
    while (start := end) < len(account):
        end = start + size
        # A block ends between accounts if it can, so that an account's sum does not depend on the others.
        if end < len(account) and account[end] != account[start]:
            end = int(np.searchsorted(account, account[end]))
        block = slice(start, end)
        owners, firsts = np.unique(account[block], return_index=True)
        count = len(account[block])
        adder = sparse.csr_array((np.ones(count, np.float32), np.arange(count), np.append(firsts, count)))
        total[owners] += adder @ rows_of(block)
    return total
