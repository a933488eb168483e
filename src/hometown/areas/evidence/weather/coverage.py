"""Lines the records up with the posts and the candidates, and refuses records that miss either."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from hometown.areas.accounts import HOUR_MS
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.evidence.weather.rain import Rain
from hometown.core.arrays import Ints
from hometown.core.errors import InputError
from hometown.core.messages import warn

_MARGIN = timedelta(days=2)
_LEAST_COVERED = 0.01


def rain_for(context: Context) -> Rain:
    """The context's records over the posts' dates, with a column for each candidate."""
    if "station" not in context.candidates.table.columns:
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
