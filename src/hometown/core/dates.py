"""The period that `--from` and `--to` name, and times in the zone that `--times` names.

Zones follow the `tzdata` package. Polars has its own copy of the rules and the system another. Both lag, and
`pip` can update neither.
"""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from hometown.core.errors import InputError

_US = 1_000_000
# Changes are searched for a block of time at once. No zone has changed its clocks twice within one probe.
_PROBE_S = 5 * 86_400
_BLOCK_S = 64 * _PROBE_S
_FIRST_BLOCK, _LAST_BLOCK = -2_200, 9_100  # within the years 1 to 9999


@dataclass(frozen=True)
class Period:
    """From `start` on and before `end`. Both carry a zone; None leaves that side open."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def of(cls, start: str | date | None, end: str | date | None, *, times: str | None = None) -> Self:
        """A bare date as `end` is included whole. Dates are in the zone that `times` names, else in UTC."""
        zone = zone_rules(named_zone(times) or "UTC")
        period = cls(_instant(start, zone, "--from", days_on=0), _instant(end, zone, "--to", days_on=1))
        if period.start and period.end and period.start >= period.end:
            raise InputError(f"--from ({start}) is not before --to ({end}).")
        return period

    @property
    def is_limited(self) -> bool:
        return self.start is not None or self.end is not None

    def holds(self, times: pl.Expr, *, on_clock: bool = False) -> pl.Expr:
        """Whether UTC times, or with `on_clock` times that have no zone, lie in the period."""

        def bound(instant: datetime) -> datetime:
            return instant.replace(tzinfo=None) if on_clock else instant.astimezone(UTC)

        inside = times.is_not_null()
        if self.start:
            inside &= times >= bound(self.start)
        if self.end:
            inside &= times < bound(self.end)
        return inside


def _instant(value: str | date | None, zone: ZoneInfo, option: str, *, days_on: int) -> datetime | None:
    if value is None:
        return None
    try:
        when = value if isinstance(value, date) else _parsed(str(value).strip())
        if not isinstance(when, datetime):
            when = datetime.combine(when + timedelta(days=days_on), time())
        when = when if when.tzinfo else when.replace(tzinfo=timezone(zone.utcoffset(when) or timedelta()))
        when.astimezone(UTC)  # overflows at the ends of the calendar
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} ({value}) is not a date. Write it as 2024-03-31 or 2024-03-31T18:00Z."
        ) from None
    return when


def _parsed(text: str) -> date:
    return date.fromisoformat(text) if len(text) <= len("2024-03-31") else datetime.fromisoformat(text)


@cache
def zone_names() -> frozenset[str]:
    """Every zone's name, such as Asia/Tokyo."""
    return frozenset((files("tzdata") / "zones").read_text().split())


@cache
def zone_rules(name: str) -> ZoneInfo:
    """The zone with one of `zone_names`. It does not pickle."""
    with (files("tzdata.zoneinfo") / name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


def named_zone(times: str | None) -> str | None:
    """The zone that a `--times` value names. None for "local", and when it was not given."""
    if times is None or times.lower() == "local":
        return None
    zone = next((name for name in zone_names() if name.lower() == times.lower()), None)
    if zone is None:
        raise InputError(f"--times must be utc, local or a zone such as Asia/Tokyo, not {times!r}.")
    return zone


def utc_to_clock(times: pl.Series, zone: str) -> pl.Series:
    """Instants as the zone's clock showed them."""
    instants = times.dt.epoch("us")
    return (instants + _offsets(instants, zone, on_clock=False)).cast(pl.Datetime("us"))


def clock_to_utc(times: pl.Series, zone: str) -> pl.Series:
    """One zone's clock times in UTC. A repeated hour is its first pass; a skipped one is the next hour."""
    clocks = times.dt.epoch("us")
    if zone != "UTC":
        clocks -= _offsets(clocks, zone, on_clock=True)
    return clocks.cast(pl.Datetime("us", "UTC"))


def _offsets(times_us: pl.Series, zone: str, *, on_clock: bool) -> pl.Series:
    """How many microseconds the clock is ahead of UTC."""
    times = times_us.fill_null(0).to_numpy()
    blocks = (times // (_BLOCK_S * _US)).clip(_FIRST_BLOCK, _LAST_BLOCK) - _FIRST_BLOCK
    used = (np.flatnonzero(np.bincount(blocks)) + _FIRST_BLOCK).tolist() or [0]
    since, offsets = (
        np.array([change for block in used for change in _changes(zone, block, on_clock)]).T * _US
    )
    latest = np.searchsorted(since[1:], times, side="right")
    return pl.Series(offsets.take(latest))


@lru_cache(maxsize=2**15)
def _changes(zone: str, block: int, on_clock: bool) -> list[tuple[int, int]]:
    """Each offset in a block of time, after the second from which it holds."""
    rules = zone_rules(zone)
    epoch = datetime(1970, 1, 1, tzinfo=rules)

    def offset_at(second: int) -> int:
        time = epoch + timedelta(0, second)
        offset = (time if on_clock else rules.fromutc(time)).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    def first_with(offset: int, seconds: range) -> int:
        return seconds.start + bisect_left(seconds, True, key=lambda second: offset_at(second) == offset)

    probes = [
        (second, offset_at(second))
        for second in range(block * _BLOCK_S, (block + 1) * _BLOCK_S + 1, _PROBE_S)
    ]
    changes = probes[:1]
    for (early, before), (late, after) in pairwise(probes):
        if before != after:
            changes.append((first_with(after, range(early, late)), after))
    return changes
