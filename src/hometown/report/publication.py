"""A publishable table with the words that go with it: all that a figure or a page is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

import polars as pl

from hometown.io.zones import Zones

LEAST_CENSUS_SHOWN = 0.8
"""If the zones shown hold less of the population, the minimum count has picked them for looking large."""


class Stage(NamedTuple):
    """How many rows or accounts got this far."""

    label: str
    size: float | None
    """None for fewer accounts than the minimum count."""
    remark: str = ""


class DaysOff(NamedTuple):
    """A country's calendar."""

    weekend: frozenset[int] = frozenset({5, 6})
    """Monday is 0."""
    holidays: Mapping[date, str] = {}

    def holds(self, day: date) -> bool:
        return day.weekday() in self.weekend or day in self.holidays


@dataclass(frozen=True)
class Publication:
    """Everything here is already rounded and withheld."""

    table: pl.DataFrame
    """A count's also has each zone's `key`, which is not written."""
    chart: str
    """A module of `charts`."""
    zones: Zones
    title: str
    subtitle: str
    """What the figures are of, with no full stop."""
    methods: str
    caveat: str
    min_count: float
    """At 0 nothing was rounded, so the files are private."""
    measure: str = "share"
    """The column that the chart leads with."""
    funnels: Mapping[str, Sequence[Stage]] = field(default_factory=dict)
    """By caption: how many rows or accounts got how far."""
    findings: Sequence[str] = ()
    """Sentences to show under the title."""
    advice: str | None = None
    """Why little can be shown, and what would work."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What its columns and its rows in brackets mean."""
    periods: Sequence[str] = ()
    """Of a count by period: all of them in order, with those that have no row."""
    event: date | None = None
    days_off: DaysOff = field(default_factory=DaysOff)
    destinations: Zones | None = None
    """Of flows, where they are not the zones."""
    more_tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By heading, for the page alone."""

    @property
    def is_private(self) -> bool:
        return is_private(self.min_count)

    @property
    def small_print(self) -> str:
        """The caveat, and how the figures are protected."""
        if self.is_private:
            return self.caveat
        return (
            f"{self.caveat} Counts are rounded to multiples of {self.min_count:g}. A figure is withheld "
            f"unless {self.min_count:g} accounts give clear evidence for it, so it may be larger than that."
        )

    @property
    def alert(self) -> str | None:
        """What no reader may miss."""
        return "Do not publish: these figures can give single accounts away." if self.is_private else None

    @property
    def withheld_because(self) -> str:
        """Why a zone, a pair or a period has no figure."""
        if self.is_private:
            return "Withheld: no account gives clear evidence" if self.min_count else "No accounts"
        return f"Withheld: clear evidence from fewer than {self.min_count:g} accounts"


def is_private(min_count: float) -> bool:
    """Whether the output can show a single account, and so is written for its owner alone."""
    return min_count <= 1


def is_zone(column: str = "zone") -> pl.Expr:
    """Rows that are not zones have their name in brackets."""
    return ~pl.col(column).str.starts_with("(")
