"""What an account does at each of its places, as plain counts. Features are made from these."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hometown.core.kernels import kernel, step
from hometown.homes.clock import clock_hour, is_night, is_office_hour, is_weekend, week, weekday
from hometown.homes.clustering import sort_order
from hometown.homes.visits import Visits

_COUNTS = (
    "posts",  # before thinning
    "night_posts",  # 22:00 to 06:59, before thinning
    "visits",
    "days",
    "weeks",
    "months",  # of 28 days
    "first_day",  # counted from the account's first day
    "last_day",
    "first_visit",  # counted from the account's first visit
    "last_visit",
    "weekend_visits",
    "office_visits",  # weekdays, 09:00 to 16:59
    "day_ends",  # the day's last post, if at 17:00 or later
    "weekend_day_ends",
    "opens",  # the first post of a day with several places
    "closes",  # the last post of such a day
    "only_place",  # days with no other place
    "overnights",  # one day's last post and the next day's first
    "mornings_after",  # days with a post, following a day that ended here
    "returns",  # coming back on the same day
    "stays",  # the next visit on the same day is here too
    "quick_arrivals",  # within two clock hours of a post elsewhere
    "quick_departures",
    "silence_before",  # the sum of log(1 + hours since the last visit anywhere)
    "silence_after",
)
_PROFILES = {
    "by_hour": 24,  # visits, from 03:00 on
    "by_weekend_part": 8,  # weekend visits in each three hours, from 03:00 on
    "by_weekday": 7,  # days, from Monday on
}
HABITS = np.dtype(
    [*((name, "f4") for name in _COUNTS), *((name, "f4", size) for name, size in _PROFILES.items())]
)

_LOG_HOURS = np.log1p(np.arange(1_000, dtype=np.float32))

Ints = NDArray[np.int64]


class Habits(NamedTuple):
    """Account `a` has the candidate places `starts[a]:starts[a + 1]`."""

    starts: Ints
    places: Ints
    """Each candidate's index among all places of the visits."""
    at_place: NDArray[Any]
    elsewhere: NDArray[Any]
    """For each account, its other places as if they were one."""
    active_days: NDArray[np.float32]
    active_weeks: NDArray[np.float32]


def count_habits(visits: Visits, *, most_places: int) -> Habits:
    """Counts for up to `most_places` of each account's places, those with the most days and nights."""
    sizes = np.minimum(np.diff(visits.place_starts), most_places)
    starts = np.append(0, sizes.cumsum())
    records = np.zeros(starts[-1] + len(sizes), HABITS)
    places, days, weeks = _count_all(
        visits.starts,
        visits.hours,
        visits.posts,
        visits.places,
        visits.place_starts,
        starts,
        records,
    )
    return Habits(starts, places, records[: starts[-1]], records[starts[-1] :], days, weeks)


@kernel
def _count_all(
    visit_starts: Ints,
    all_hours: NDArray[np.int32],
    all_posts: NDArray[np.int32],
    all_places: NDArray[np.int32],
    place_starts: Ints,
    starts: Ints,
    records: NDArray[Any],
) -> tuple[Ints, NDArray[np.float32], NDArray[np.float32]]:
    accounts = len(starts) - 1
    candidates = np.empty(starts[-1], np.int64)
    active_days, active_weeks = np.zeros(accounts, np.float32), np.zeros(accounts, np.float32)
    for account in range(accounts):
        first, end = visit_starts[account], visit_starts[account + 1]
        hours, posts, places = all_hours[first:end], all_posts[first:end], all_places[first:end]
        record_of = np.empty(place_starts[account + 1] - place_starts[account], np.int64)
        for rank, place in enumerate(_most_homelike(hours, places, len(record_of))):
            record_of[place] = starts[account] + rank
            if record_of[place] < starts[account + 1]:
                candidates[record_of[place]] = place_starts[account] + place
            else:
                record_of[place] = starts[-1] + account
        _count_times(hours, posts, places, record_of, records)
        active_days[account], active_weeks[account] = _count_days(hours, places, record_of, records)
    return candidates, active_days, active_weeks


@step
def is_move(hours: NDArray[np.int32], places: NDArray[np.int32], visit: int) -> bool:
    """Whether the visit before this one was on the same day, at another place."""
    return places[visit - 1] != places[visit] and hours[visit - 1] // 24 == hours[visit] // 24


@step
def _most_homelike(hours: NDArray[np.int32], places: NDArray[np.int32], count: int) -> Ints:
    """Places by their days, an evening or early one counting extra. Ties go to the one seen first."""
    keys, last_day = np.zeros(count, np.int64), np.empty(count, np.int64)
    for visit, place in enumerate(places):
        day, clock = hours[visit] // 24, clock_hour(hours[visit])
        if keys[place] == 0 or last_day[place] != day:
            keys[place] += (visit if keys[place] == 0 else 0) - ((3 if clock >= 20 or clock < 9 else 2) << 32)
            last_day[place] = day
    return sort_order(keys)


@step
def _count_times(
    hours: NDArray[np.int32],
    posts: NDArray[np.int32],
    places: NDArray[np.int32],
    record_of: Ints,
    records: NDArray[Any],
) -> None:
    first_day = hours[0] // 24 if len(hours) else 0
    for visit, hour in enumerate(hours):
        here = records[record_of[places[visit]]]
        day, is_first, last_day = hour // 24, here.visits == 0, first_day + int(here.last_day)
        if is_first:
            here.first_day, here.first_visit = day - first_day, visit
        if is_first or day != last_day:
            here.days += 1
            here.by_weekday[weekday(day)] += 1
            here.weeks += is_first or week(day) != week(last_day)
            here.months += is_first or (day - first_day) // 28 != (last_day - first_day) // 28
        elif places[visit - 1] != places[visit]:
            here.returns += 1
        else:
            here.stays += 1
        here.last_day, here.last_visit = day - first_day, visit
        here.visits += 1
        here.posts += posts[visit]
        here.night_posts += posts[visit] * is_night(hour)
        here.by_hour[hour % 24] += 1
        here.weekend_visits += is_weekend(day)
        here.by_weekend_part[hour % 24 // 3] += is_weekend(day)
        here.office_visits += is_office_hour(hour)
        if visit:
            silence = _LOG_HOURS[min(hour - hours[visit - 1], len(_LOG_HOURS) - 1)]
            here.silence_before += silence
            before = records[record_of[places[visit - 1]]]
            before.silence_after += silence
            is_quick = hour - hours[visit - 1] <= 2 and is_move(hours, places, visit)
            before.quick_departures += is_quick
            here.quick_arrivals += is_quick


@step
def _count_days(
    hours: NDArray[np.int32], places: NDArray[np.int32], record_of: Ints, records: NDArray[Any]
) -> tuple[int, int]:
    """How each day opens and closes. Returns the account's active days and weeks."""
    days = weeks = first = 0
    while first < len(hours):
        day, last, moved = hours[first] // 24, first, False
        while last + 1 < len(hours) and hours[last + 1] // 24 == day:
            last += 1
            moved |= places[last] != places[first]
        opening, closing = records[record_of[places[first]]], records[record_of[places[last]]]
        opening.opens += moved
        closing.closes += moved
        closing.only_place += not moved
        if hours[last] % 24 >= 17 - 3:
            closing.day_ends += 1
            closing.weekend_day_ends += is_weekend(day)
        if last + 1 < len(hours) and hours[last + 1] // 24 == day + 1:
            closing.mornings_after += 1
            closing.overnights += places[last + 1] == places[last]
        days += 1
        weeks += first == 0 or week(day) != week(hours[first - 1] // 24)
        first = last + 1
    return days, weeks
