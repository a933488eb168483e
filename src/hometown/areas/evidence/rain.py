"""Weather records as a grid of hours by stations, lined up with the posts and the candidates."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from hometown.areas.accounts import HOUR_MS
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.core.arrays import Bools, Ints, Singles
from hometown.core.errors import InputError
from hometown.core.messages import warn

# A few stations say little of the rest, so their mean is drawn to that of all hours.
_PRIOR_STATIONS = 10
_BLOCK_CELLS = 2**19

_MARGIN = timedelta(days=2)
_LEAST_COVERED = 0.01


@dataclass(frozen=True)
class Rain:
    """When it rained where. Only hours that some station recorded have a row."""

    hours: Ints
    """Each row's hour, counted from 1970 in UTC, rising."""
    probability: Singles
    """The probability that it rained in an hour at a station; NaN where nothing was recorded."""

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
        probability = np.full((len(hours), len(stations)), np.nan, np.float32)
        alike = spans.partition_by("length", "wet", as_dict=True)
        for count, wet in sorted(alike, key=lambda key: (-key[0], key[1])):
            part = alike[count, wet]
            rows, columns = cls(hours, probability).rows_in(part["first"]), part["column"].to_numpy()
            for later in range(count):
                # About √n of the hours of a wet n-hour period are wet: 21% of a wet day's in Japan.
                probability[rows + later, columns] = wet / np.sqrt(count)
        return cls(hours, probability)

    @cached_property
    def has_records(self) -> Bools:
        """Whether each station has any record."""
        return ~np.isnan(np.fmax.reduce(self.probability, axis=0))

    def at(self, row: Ints, station: Ints) -> Singles:
        """`probability[row, station]`, which is quicker so where a station's posts stand together."""
        return self._by_station.take(station * len(self.hours) + row)

    @cached_property
    def _by_station(self) -> Singles:
        return self.probability.T.ravel()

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

    def without_stations(self) -> Rain:
        """Only the hours, which is all that `rows_at` needs: small enough to send to workers."""
        return Rain(self.hours, self.probability[:, :0])

    def filled(self) -> Rain:
        """Each missing hour as the probability of rain anywhere at that hour: no better, no worse."""
        missing = np.isnan(self.probability)
        wet, recorded = np.nansum(self.probability, axis=1), (~missing).sum(axis=1)
        anywhere = (wet + _PRIOR_STATIONS * wet.sum() / recorded.sum()) / (recorded + _PRIOR_STATIONS)
        return Rain(self.hours, np.where(missing, anywhere[:, None].astype(np.float32), self.probability))

    def lagged(self, weights: Mapping[int, float]) -> Singles:
        """The weighted sum of the probabilities so many hours earlier."""
        total = np.zeros_like(self.probability)
        for lag, weight in weights.items():
            earlier = self.probability[self.rows_before(lag)]
            earlier *= np.float32(weight)
            total += earlier
        return total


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
        adder = scipy.sparse.csr_array(
            (np.ones(count, np.float32), np.arange(count), np.append(firsts, count))
        )
        total[owners] += adder @ rows_of(block)
    return total


def rain_for(context: Context) -> Rain:
    """The context's records over the posts' dates, with a column for each candidate."""
    if not context.candidates.are_stations:
        raise InputError(
            "This model's areas are not weather stations. Train it with --weather and --stations."
        )
    stations = context.candidates.table["station"]
    key = f"rain at {hash(tuple(stations))}"
    if key not in context.cache:
        context.cache[key] = _checked_rain(context, stations)
    return context.cache[key]


def nearest_gauge(candidates: CandidateAreas, rain: Rain, points: pl.DataFrame, *, within_km: float) -> Ints:
    """For each `lat` and `lon`, the nearest candidate that has records, or -1 if it is too far."""
    recorded = np.flatnonzero(rain.has_records)
    nearest, km = CandidateAreas(candidates.table[recorded]).nearest(points["lat"], points["lon"])
    return np.where(km <= within_km, recorded[nearest], -1)


def _checked_rain(context: Context, stations: pl.Series) -> Rain:
    records = context.weather.filter(_is_among(context.weather["station"], stations))
    if records.is_empty():
        raise InputError("The weather records miss the places: none is from a station that the model knows.")
    time = (pl.col("hour").cast(pl.Int64) * HOUR_MS).cast(pl.Datetime("ms", "UTC"))
    counted = context.accounts.hours.filter(pl.col("texts") > 0).with_columns(time=time)
    if counted.is_empty():
        raise InputError(
            "No post has both a time and a text, so the weather cannot be matched to the posts' dates. "
            "Leave out --weather, or name the columns with --column."
        )
    first, last = _ends(counted["time"])
    during = records.filter(pl.col("time").is_between(first - _MARGIN, last + _MARGIN))
    rain = Rain.from_records(during, stations) if during.height else None
    covered = counted["texts"].filter(rain.rows_at(counted["time"]) >= 0).sum() if rain else 0
    share = int(covered) / int(counted["texts"].sum())
    dates = f"The records run {_period(records['time'])}, the posts {_period(counted['time'])}."
    if rain is None or share < _LEAST_COVERED:
        raise InputError(
            f"The weather records miss the posts' dates. {dates} "
            "Get records for the posts' dates, or keep the dates they share with --from and --to."
        )
    if share < 0.9:
        warn(
            f"The weather records cover {share:.0%} of the posts; the rest give no weather evidence. {dates}"
        )
    return rain


def _is_among(station: pl.Series, stations: pl.Series) -> pl.Series:
    return station.is_in(stations.cast(station.dtype, strict=False).drop_nulls().implode())


def _ends(times: pl.Series) -> tuple[datetime, datetime]:
    return times.to_frame().select(first=pl.first().min(), last=pl.first().max()).row(0)


def _period(times: pl.Series) -> str:
    return "from {:%Y-%m-%d} to {:%Y-%m-%d}".format(*_ends(times))
