"""What an account does at each of its places, as plain counts. Features are made from these."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Ints, Singles
from hometown.core.kernels import kernel, natural, step
from hometown.places.clock import IS_HOME_HOUR, IS_LATE, IS_NIGHT, IS_OFFICE_HOUR, IS_WEEKEND, WEEK_HOURS
from hometown.places.visits import PlaceVisits

_COUNTS = (
    "visits",
    "nights",  # with a visit from 22:00 to 06:59
    "last_night",
    "days",
    "weeks",
    "months",  # of 28 days
    "first_day",  # counted from the Monday of the account's first week
    "last_day",
    "first_visit",  # counted from the account's first visit
    "last_visit",
    "office_visits",  # weekdays, 09:00 to 16:59
    "day_ends",  # the day's last post, if at 17:00 or later
    "weekend_day_ends",
    "opens",  # the first post of a day with several places
    "closes",  # the last post of such a day
    "only_place",  # days with no other place
    "overnights",  # one day's last post and the next day's first
    "mornings_after",  # days with a post, following a day that ended here
    "weekend_visits",
)
_PROFILES = {
    "by_hour": 24,  # visits, from 03:00 on
    "by_weekend_part": 8,  # weekend visits in each three hours, from 03:00 on
    "by_weekday": 7,  # days, from Monday on
}
_RECORD = np.dtype(
    [*((name, "i4") for name in _COUNTS), *((name, "i4", size) for name, size in _PROFILES.items())]
)
_WIDTH = _RECORD.itemsize // 4


class VisitCounts(NamedTuple):
    """Account `a` has the candidate places `starts[a]:starts[a + 1]`."""

    starts: Ints
    places: Ints
    """Each candidate's index among all places of the visits."""
    at_place: dict[str, Singles]
    """The last axis runs over the candidates."""
    totals: dict[str, Singles]
    """For each account, the sum over its candidates and its other places, taken as one place."""
    active_days: Singles
    active_weeks: Singles
    days_spanned: Singles


def count_visits(visits: PlaceVisits, *, most_places: int) -> VisitCounts:
    """Counts for up to `most_places` of each account's places, those with the most days and nights."""
    sizes = np.minimum(np.diff(visits.place_starts), most_places)
    starts = np.append(0, sizes.cumsum())
    records = np.zeros(sizes.max(initial=0) + 1, _RECORD)
    places, at_place, totals, of_accounts = _count_all(
        visits.starts,
        visits.hours,
        visits.places,
        visits.place_starts,
        starts,
        records,
        records.view(np.int32).reshape(-1, _WIDTH),
    )
    return VisitCounts(starts, places, _by_name(at_place), _by_name(totals), *of_accounts)


def _by_name(rows: Singles) -> dict[str, Singles]:
    profiles = np.split(rows[len(_COUNTS) :], np.cumsum(list(_PROFILES.values()))[:-1])
    return dict(zip((*_COUNTS, *_PROFILES), (*rows[: len(_COUNTS)], *profiles), strict=True))


@kernel
def _count_all(
    visit_starts: Ints,
    all_hours: NDArray[np.int32],
    all_places: NDArray[np.int32],
    place_starts: Ints,
    starts: Ints,
    records: NDArray[Any],
    numbers: NDArray[np.int32],
) -> tuple[Ints, Singles, Singles, Singles]:
    """One account at a time is counted in `records`, of which `numbers` is a plain view."""
    accounts = len(starts) - 1
    candidates, at_place = np.empty(starts[-1], np.int64), np.empty((_WIDTH, starts[-1]), np.float32)
    totals, of_accounts = np.zeros((_WIDTH, accounts), np.float32), np.zeros((3, accounts), np.float32)
    active_days, active_weeks, days_spanned = of_accounts[0], of_accounts[1], of_accounts[2]
    for account in range(accounts):
        first, end = visit_starts[account], visit_starts[account + 1]
        if first == end:
            continue
        hours, places = all_hours[first:end], all_places[first:end]
        chosen = candidates[starts[account] : starts[account + 1]]
        record_of = np.full(place_starts[account + 1] - place_starts[account], len(chosen))
        _choose_places(hours, places, len(record_of), chosen)
        for rank, place in enumerate(chosen):
            record_of[place], chosen[rank] = rank, place_starts[account] + place
        _count_times(hours, places, record_of, records)
        active_days[account], active_weeks[account] = _count_days(hours, places, record_of, records)
        days_spanned[account] = hours[-1] // 24 - hours[0] // 24 + 1
        column = natural(starts[account])
        for count in range(_WIDTH):
            total = numbers[len(chosen), count]
            for rank in range(len(chosen)):
                at_place[count, column + rank] = numbers[rank, count]
                total += numbers[rank, count]
            totals[count, account] = total
        numbers[: len(chosen) + 1] = 0
    return candidates, at_place, totals, of_accounts


# The processor cannot foresee where an account goes next, so these steps use | and & instead of branches.


@step
def _choose_places(hours: NDArray[np.int32], places: NDArray[np.int32], count: int, chosen: Ints) -> None:
    """The places with most days, a late or early visit counting extra. Ties go to the one seen last."""
    merit, last_visit, filled = np.zeros(count, np.int64), np.zeros(count, np.int64), 0
    last_day = np.full(count, -1)
    for visit in range(len(places)):
        place, hour = natural(places[visit]), natural(hours[visit])
        merit[place] += (last_day[place] != hour // 24) * (2 + IS_HOME_HOUR[hour % WEEK_HOURS])
        last_day[place], last_visit[place] = hour // 24, visit
    for place in range(count):
        merit[place] = merit[place] << 32 | last_visit[place]
        if count == len(chosen):
            chosen[place] = place
        elif filled < len(chosen) or merit[place] > merit[chosen[-1]]:
            filled = min(filled + 1, len(chosen))
            rank = filled - 1
            while rank and merit[chosen[rank - 1]] < merit[place]:
                chosen[rank] = chosen[rank - 1]
                rank -= 1
            chosen[rank] = place


@step
def _count_times(
    hours: NDArray[np.int32], places: NDArray[np.int32], record_of: Ints, records: NDArray[Any]
) -> None:
    first_monday = hours[0] // WEEK_HOURS * 7
    for visit in range(len(hours)):
        hour = natural(hours[visit])
        here, of_week, day = (
            records[natural(record_of[natural(places[visit])])],
            hour % WEEK_HOURS,
            natural(hour // 24 - first_monday),
        )
        is_first, last_day = here.visits == 0, natural(here.last_day)
        is_new_day = is_first | (day != last_day)
        here.first_day += is_first * day
        here.first_visit += is_first * visit
        here.last_day, here.last_visit = day, visit
        here.days += is_new_day
        here.weeks += is_first | (day // 7 != last_day // 7)
        here.months += is_first | (day // 28 != last_day // 28)
        night = day + (of_week % 24 >= 12) + 1  # an evening and the next dawn are one night
        is_new_night = IS_NIGHT[of_week] & (night != here.last_night)
        here.nights += is_new_night
        here.last_night += is_new_night * (night - here.last_night)
        here.visits += 1
        here.weekend_visits += IS_WEEKEND[of_week]
        here.office_visits += IS_OFFICE_HOUR[of_week]
        here.by_hour[of_week % 24] += 1
        here.by_weekend_part[of_week % 24 // 3] += IS_WEEKEND[of_week]
        here.by_weekday[of_week // 24] += is_new_day


@step
def _count_days(
    hours: NDArray[np.int32], places: NDArray[np.int32], record_of: Ints, records: NDArray[Any]
) -> tuple[int, int]:
    """How each day opens and closes. Returns the account's active days and weeks."""
    days = weeks = first = 0
    moved = False
    for visit in range(len(hours)):
        hour = natural(hours[visit])
        following = min(visit + 1, len(hours) - 1)
        days_to_next, of_week = natural(hours[following]) // 24 - hour // 24, hour % WEEK_HOURS
        closes = (days_to_next > 0) | (following == visit)
        moved |= places[visit] != places[first]
        here = records[natural(record_of[natural(places[visit])])]
        records[record_of[places[first]]].opens += closes & moved
        here.closes += closes & moved
        here.only_place += closes & (not moved)
        here.day_ends += closes & IS_LATE[of_week]
        here.weekend_day_ends += closes & IS_LATE[of_week] & IS_WEEKEND[of_week]
        here.mornings_after += days_to_next == 1
        here.overnights += (days_to_next == 1) & (places[following] == places[visit])
        days += closes
        weeks += natural(hours[following]) // WEEK_HOURS != hour // WEEK_HOURS
        first, moved = following if closes else first, moved & (not closes)
    return days, weeks + 1
