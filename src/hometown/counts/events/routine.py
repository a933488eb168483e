"""How many of a cohort would be seen only away on each day if nobody had left, such as at work.

The usual days tell, but an event changes two things, and both show in those who are seen at home. Whoever
posts less is more often seen only at work, and posts from home twice less often. Whoever stays in is seen
neither only at work, nor both at home and away.
"""

from typing import NamedTuple

import numpy as np

from hometown.core.arrays import Floats, Ints
from hometown.counts.events.cohort import Cohort
from hometown.counts.events.days import dated
from hometown.counts.events.recapture import over

_KEPT = 1 / 3
"""The usual days are thinned to this part of their hours, to learn what posting less does."""
_MOST_THINNING = (-3, 1.5)
_STEP_ERROR = 0.25
_CLEAR_FALL = 3
"""In standard errors. Only a fall in outings is allowed for, so chance must seldom pass for one."""
_IMAGINED_ACCOUNTS = 100


class Routine(NamedTuple):
    """Tables of zones by days."""

    away: Floats
    error: Floats


def usual_weights(cohort: Cohort, home: Floats, away: Floats) -> Floats:
    """For each day, a column of weights for the other usual days that stand for it.

    They are all days, those that are days off or not as it is, or those of its weekday: whichever foretells
    the placebos best, given how many of the whole cohort are seen at `home` and only `away` on each day.
    """
    is_off = np.array([cohort.days_off.holds(day) for day in dated(cohort.days, cohort.event)])
    others = cohort.is_usual[:, None] * (1 - np.eye(len(is_off)))
    alike = others * np.where(is_off[:, None] == is_off, 1, 1e-3)
    weekly = alike * np.where((cohort.days[:, None] - cohort.days) % 7 == 0, 1, 1e-3)
    seen = home + away

    def misfit(weights: Floats) -> float:
        gaps = away - seen * over(away @ weights, seen @ weights)
        return float(over(gaps**2, seen)[cohort.is_usual].sum().round(6))

    best = min((others, alike, weekly), key=misfit)
    return over(best, best.sum(axis=0))


def find_routine(cohort: Cohort, home_days: Floats, away_days: Floats, weights: Floats) -> Routine:
    """From each zone's accounts at home and only away on each day, and the `usual_weights`."""
    near, far = (cohort.sightings[name].to_numpy() for name in ("near", "far"))
    twice_days, both_days = (
        cohort.by_zone(cohort.by_day(seen)) for seen in (near > 1, (near > 0) & (far > 0))
    )
    is_usual = cohort.is_usual[cohort.sightings["day"].to_numpy()]
    thinned, whole = (
        _rates(near[is_usual].astype(int), far[is_usual].astype(int), kept) for kept in (_KEPT, 1)
    )

    def as_usual(days: Floats) -> Floats:
        return home_days * over(days @ weights, home_days @ weights)

    def with_the_whole(days: Floats) -> Floats:
        """A small zone follows the whole cohort."""
        imagined = np.minimum(_IMAGINED_ACCOUNTS, home_days[-1] - home_days).clip(0)
        return days + imagined * over(days[-1], home_days[-1])

    # The thinning is 1 on a day that is like the thinned ones, and under 0 on a busier day.
    accounts, span = with_the_whole(home_days), max(whole.twice - thinned.twice, 1e-9)
    fall = over(with_the_whole(as_usual(twice_days) - twice_days), accounts)
    noise = over(whole.twice * (1 - whole.twice), accounts) / span**2
    is_real = -np.expm1(-0.5 * over((fall / span) ** 2, noise))
    # The more post twice already, the more posting it takes to raise that part.
    thinning = fall / span * np.sqrt((1 - thinned.twice) / (1 - whole.twice + fall).clip(0.1))
    thinning = (thinning * is_real).clip(*_MOST_THINNING)
    thinning_variance = np.minimum(noise * is_real, 1) + (_STEP_ERROR * thinning) ** 2
    rise = np.log(thinned.away / whole.away)
    away = as_usual(away_days) * np.exp(rise * thinning)

    expected = with_the_whole(as_usual(both_days)) * (1 - thinning * (1 - thinned.both / whole.both)).clip(
        0.1
    )
    stays_in = (1 - over(with_the_whole(both_days), expected)).clip(0, 1)
    doubt = np.sqrt(over(1, expected) + (_STEP_ERROR * thinning) ** 2)
    stays_in *= 1 / (1 + np.exp(3 * (_CLEAR_FALL - stays_in / doubt)))
    variance = (rise * (1 - stays_in)) ** 2 * thinning_variance + (_STEP_ERROR * stays_in) ** 2
    return Routine(away * (1 - stays_in), away * np.sqrt(variance))


class _Rates(NamedTuple):
    """For each account that is seen at home, those seen: only away, at home twice, and at home and away."""

    away: float
    twice: float
    both: float


def _rates(near: Ints, far: Ints, kept: float) -> _Rates:
    """Of some sightings, if each of their hours were kept by chance."""
    lost = 1 - kept
    none_near, some_far = lost**near, 1 - lost**far
    twice = 1 - none_near - near * kept * lost ** (near - 1).clip(0)
    counts = (none_near * some_far).sum() + 0.5, twice.sum(), ((1 - none_near) * some_far).sum() + 0.5 * kept
    return _Rates(*(float(over(count, (1 - none_near).sum())) for count in counts))
