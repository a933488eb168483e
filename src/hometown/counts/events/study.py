"""What the statistics of an event share: its cohort, the part that ever left, and their words."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.counts import words
from hometown.counts.events.absence import Absence
from hometown.counts.events.cohort import Cohort, follow_cohort
from hometown.counts.events.days import dated
from hometown.counts.events.spells import Spells
from hometown.counts.locators import GivenHomes
from hometown.counts.relocation import SETTLED_PROBABILITY
from hometown.counts.run import Request, Run
from hometown.homes.method import FIELDS
from hometown.report.tables import percent

AFTERMATH_DAYS = 28
"""Later on, holidays and ordinary moves of house also take people from home."""
LONGEST_EVENT_DAYS = 92
_CLEAR = 2.5
"""In standard errors. Days that chance alone raised must not choose the days that count."""
_TURNOVER_ERROR = 0.7
_WORTH_SAYING = 0.08
_MOST_DAYS_NAMED = 5


class Leavers(NamedTuple):
    """Those who were away at any time because of the event."""

    cells: pl.DataFrame
    """As `Absence.published` gives them, for one period, with `displaced` as the part that ever left."""
    spells: Spells


@dataclass(frozen=True)
class Study:
    """A cohort that was followed through an event."""

    run: Run
    cohort: Cohort
    km: float
    accounts: int

    @classmethod
    def of(cls, request: Request, event: date, until: date | None, km: float, *, as_a_whole: bool) -> Self:
        """With `as_a_whole`, the days from the event on are one period, which ends in time."""
        if as_a_whole:
            until = until or event + timedelta(AFTERMATH_DAYS - 1)
            if (until - event).days >= LONGEST_EVENT_DAYS:
                raise InputError(
                    f"An event can last {LONGEST_EVENT_DAYS} days at most. Give an earlier --until."
                )
        with request.open(FIELDS, dated=True, by_scale=True) as run:
            accounts = run.count_members()
            cohort = follow_cohort(run, event, until, km, with_places=as_a_whole)
        fewest, day = max(request.publisher.min_count, 1), cohort.sightings["day"].to_numpy()
        if len(cohort.homes.users) < fewest or np.count_nonzero(cohort.is_usual[day]) < fewest:
            raise InputError(
                f"Fewer than {fewest:g} accounts have a clear home before "
                f"{event}, and go on posting up to it. "
                "Give more weeks of posts before it, or their homes with --homes."
            )
        if np.bincount(day, ~cohort.is_usual[day]).max() < fewest:
            raise InputError(
                f"Of the accounts with a clear home before {event}, fewer "
                f"than {fewest:g} posted on any later "
                "day. Displacement needs the same accounts on both sides of --event."
            )
        return cls(run, cohort, km, accounts)

    @property
    def counted(self) -> dict[str, float]:
        return {"Accounts": self.accounts, "In the cohort": len(self.cohort.homes.users)}

    @property
    def later_days(self) -> list[date]:
        return dated(self.cohort.days[~self.cohort.is_usual], self.cohort.event)

    def leavers(self) -> Leavers:
        """The days' figures are regressed on the part of the leavers that is away on each."""
        from scipy.sparse import csr_array, eye_array

        cohort, absence = self.cohort, Absence(self.cohort)
        days = eye_array(len(cohort.days), format="csr")[:, ~cohort.is_usual]
        later = cohort.days[~cohort.is_usual]
        (displaced, error), (nearby, its_error) = (
            absence.of_the_whole(days @ csr_array(1.0 * (abs(later[:, None] - later) <= reach)))
            for reach in (0, 1)
        )
        is_clear = (displaced > _CLEAR * error) | (nearby > _CLEAR * its_error)
        spells = Spells.of(cohort, displaced.clip(0), is_clear)
        weights = (spells.profile / spells.profile.max()).round(1)
        cells = absence.published(days @ csr_array(weights[:, None]), self.run.request.publisher)
        turnover = round(float(weights.sum() / (weights @ spells.profile)), 1)
        least, most = (1 + (turnover - 1) * (1 + side * _TURNOVER_ERROR) for side in (-1, 1))
        low, high = pl.col("displaced_low"), pl.col("displaced_high")
        bounds = {
            "displaced": pl.col("displaced") * turnover,
            "displaced_low": pl.min_horizontal(low * least, low * most),
            "displaced_high": pl.max_horizontal(high * least, high * most)
            - pl.col("unsettled") * (most - turnover),
        }
        return Leavers(
            cells.with_columns(figure.clip(-1, 1).round(3).alias(name) for name, figure in bounds.items()),
            spells,
        )

    def methods(self, *, as_a_whole: bool) -> list[str]:
        """The sentences on the cohort and on `displaced`."""
        cohort, km = self.cohort, self.km
        first, *_, last = dated(cohort.days[cohort.is_usual], cohort.event)
        chosen = (
            "whose home was given"
            if isinstance(self.run.request.locator, GivenHomes)
            else f"whose posts before {first} placed their home within {km:g} km, with a probability "
            f"of at least {SETTLED_PROBABILITY:g}, or else tagged one town on most days"
        )
        return [
            f"The cohort is the accounts {chosen}.",
            f"An account was away on a day if it made a located post, and none within {km:g} km of home.",
            *self._reach(),
            f"The usual share away is that{words.dates(first, last)}, on "
            "days of the same kind, and was matched "
            "to each day's amount of posting by rarefaction of the hours with a post, "
            "and to how often those at home also went out.",
            "The part displaced is the excess over it among those who would have been at home. Its interval "
            "allows for the scatter of those earlier days, each taken as a placebo, for leavers and stayers "
            "posting at different rates, as measured by capture and "
            "recapture, and for accounts that vanished "
            "having either left or stayed.",
            *[
                "The part that ever left, and when, follow from a mixture of spells away that was fitted to "
                "each account's days."
            ]
            * as_a_whole,
            *self._gaps(),
        ]

    def cautions(self, row: dict[str, float] | None) -> list[str]:
        """What a reader of the leading figure, which is this row's, must know."""
        silence = (
            [
                f"Silence adds {percent(row['unsettled']).removesuffix('%')} "
                "points to that interval: accounts "
                "posted less than usual, and the posts do not settle whether "
                "those stayed, or left the area that "
                "the corpus covers."
            ]
            if row and (row["unsettled"] or 0) >= _WORTH_SAYING
            else []
        )
        return [*silence, *self._reach(), *self._gaps()]

    def _reach(self) -> list[str]:
        wider = self.cohort.reach_km.filter(self.cohort.reach_km > 1.2 * self.km)
        if (count := self.run.request.publisher.head_count(len(wider))) in (None, 0):
            return []
        return [
            f"About {count:,.0f} accounts tag towns, so they count as away only beyond the town: most often "
            f"at about {5 * max(round(np.median(wider) / 5), 1)} km."
        ]

    def _gaps(self) -> list[str]:
        gaps = self.cohort.gaps
        named = ", ".join(map(str, gaps[:_MOST_DAYS_NAMED]))
        more = f" and {len(gaps) - _MOST_DAYS_NAMED:,} more days" * (len(gaps) > _MOST_DAYS_NAMED)
        return [f"Left out, as collection stopped for some hours: {named}{more}."] * bool(gaps)
