"""The parts of a cohort that still show as stayers and as leavers, by capture and recapture.

How often those seen at home on nearby days are seen there now tells how much stayers post, and likewise for
leavers. People come and go, which lowers that rate, so the side in time with the higher one counts.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from hometown.core.arrays import Floats
from hometown.counts.events.cohort import Cohort

_NEAR_DAYS = 2
_SATURATION, _SATURATION_ERROR = 0.9, 0.15
"""Busy accounts are seen on most days whatever they post, so they follow a change only to this power."""
_SUREST_RATE = 0.9


def over(top: Any, bottom: Any) -> Any:
    """A ratio that is 0 where there is nothing to count."""
    return top / np.maximum(bottom, 1e-9)


class _Group(NamedTuple):
    """Tables of zones by days. `again` and `nearby` have one for the days before, and one for those after."""

    seen: Floats
    again: Floats
    """The pairs of a sighting on the day and one of the same account nearby."""
    nearby: Floats
    usual_rate: Floats
    usually_seen: Floats

    def showing(self, periods: Any) -> tuple[Floats, Floats]:
        """The log of the group's part of the cohort, and its variance."""
        again, nearby = (
            np.stack([(side @ periods).clip(0) for side in both]) for both in (self.again, self.nearby)
        )
        most, lengths = nearby.max(axis=0), periods.sum(axis=0)
        # A side with few sightings follows the other.
        rate = over(again + over(again.sum(axis=0), nearby.sum(axis=0)) * most / 4, nearby + most / 4).max(
            axis=0
        )
        posting = np.log(over(rate, self.usual_rate).clip(1e-3))
        seen = np.log(((self.seen @ periods).clip(0) + 0.5) / (self.usually_seen * lengths + 0.5))
        caught = over(most * rate, _NEAR_DAYS * lengths**0.5)
        variance = over(1 - np.minimum(rate, _SUREST_RATE), caught) + (_SATURATION_ERROR * posting) ** 2
        return seen - posting / _SATURATION, variance


class Recapture(NamedTuple):
    """Both groups, and all who were seen away."""

    stayers: _Group
    leavers: _Group
    away_days: Floats

    @classmethod
    def of(cls, cohort: Cohort, at_home: Any, away: Any, routine: Floats) -> Self:
        """From the accounts' days at home and away, and how many of each zone are away in the `routine`."""
        from scipy.sparse import csr_array

        usual, lag = cohort.is_usual, cohort.days[:, None] - cohort.days
        is_near = (abs(lag) <= _NEAR_DAYS) & (usual[:, None] == usual)
        sides = [csr_array((is_near & (way * lag > 0)).astype(float)) for way in (-1, 1)]

        def nearby(days: Floats) -> Floats:
            return np.stack([days @ side for side in sides])

        def again(table: Any) -> Floats:
            return np.stack([cohort.by_zone(table * (table @ side)) for side in sides])

        def usually(counts: Floats, bases: Floats) -> Floats:
            return over(*(both[:, :, usual].sum(axis=(0, 2))[:, None] for both in (counts, bases)))

        home_days, away_days = cohort.by_zone(at_home), cohort.by_zone(away)
        home_again, away_again, seen_days = again(at_home), again(away), home_days + away_days
        seen_again = again((at_home + away).multiply(usual).tocsr())
        usual_home, usual_seen = (
            days[:, usual].mean(axis=1, keepdims=True) for days in (home_days, seen_days)
        )
        outings = over(over(routine, home_days), usually(away_days[None], home_days[None])).clip(max=1)
        gone, gone_again = (
            away_days - routine,
            away_again - usually(away_again, home_again) * outings * home_again,
        )
        return cls(
            _Group(
                home_days, home_again, nearby(home_days), usually(home_again, nearby(home_days)), usual_home
            ),
            _Group(gone, gone_again, nearby(gone), usually(seen_again, nearby(seen_days)), usual_seen),
            away_days,
        )

    def measures(self, periods: Any, size: Floats) -> dict[str, Floats]:
        """`stayers` and `leavers` with their `_variance`, and that of the `level` of so many accounts."""
        (stayers, of_stayers), (leavers, of_leavers) = (
            self.stayers.showing(periods),
            self.leavers.showing(periods),
        )
        # Routine absences hide the leavers among those seen away.
        hidden = over(self.away_days @ periods, self.leavers.seen @ periods).clip(1)
        return {
            "stayers": stayers,
            "stayers_variance": of_stayers,
            "leavers": leavers,
            "leavers_variance": of_leavers * hidden**2,
            "level_variance": over(1 - np.minimum(self.leavers.usual_rate, _SUREST_RATE), size),
        }
