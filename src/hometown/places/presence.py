"""When each account is seen in the area that the corpus covers."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Ints
from hometown.core.kernels import kernel, natural
from hometown.places.clock import IS_HOME_HOUR, IS_NIGHT, IS_OFFICE_HOUR, IS_WEEKEND, WEEK_HOURS
from hometown.places.visits import PlaceVisits

COUNTS = (
    *("seen", "days", "weeks", "stays", "first_day", "last_day", "longest_gap", "places", "base_days"),
    *("at_night", "at_home_hours", "in_office_hours", "at_weekends", "overnight"),
)
"""Of visits, unless the name says otherwise. The base is the place with most days."""
_GAP_DAYS = 4
"""A silence this long ends a stay: a weekend away does not."""


def count_presence(visits: PlaceVisits) -> pl.DataFrame:
    """A row for each account: the `COUNTS`, and its base as `seen_lat`, `seen_lon` and `is_pinned`."""
    counts, base = _count(visits.starts, visits.hours, visits.places, visits.place_starts)
    table = dict(zip(COUNTS, counts, strict=True))
    points = {f"seen_{axis}": np.append(getattr(visits, axis), np.nan)[base] for axis in ("lat", "lon")}
    table["is_pinned"] = np.append(visits.is_pinned, False)[base]
    return pl.DataFrame(table | points, nan_to_null=True)


@kernel
def _count(
    starts: Ints, hours: NDArray[np.int32], places: NDArray[np.int32], place_starts: Ints
) -> tuple[NDArray[np.int32], Ints]:
    counts, base = np.zeros((14, len(starts) - 1), np.int32), np.full(len(starts) - 1, -1)
    days_at, last_day_at = np.zeros(place_starts[-1], np.int32), np.full(place_starts[-1], -1, np.int32)
    for account in range(len(starts) - 1):
        first, end = natural(starts[account]), natural(starts[account + 1])
        if first == end:
            continue
        days = weeks = stays = 1
        longest = night = home_hours = office = weekend = overnight = 0
        last_day = natural(hours[first]) // 24
        for visit in range(first, end):
            hour, place = natural(hours[visit]), natural(place_starts[account] + places[visit])
            day, of_week = hour // 24, hour % WEEK_HOURS
            days += day > last_day
            weeks += day // 7 > last_day // 7
            stays += day - last_day >= _GAP_DAYS
            overnight += day - last_day == 1
            longest, last_day = max(longest, day - last_day), day
            night += IS_NIGHT[of_week]
            home_hours += IS_HOME_HOUR[of_week]
            office += IS_OFFICE_HOUR[of_week]
            weekend += IS_WEEKEND[of_week]
            days_at[place] += last_day_at[place] != day
            last_day_at[place] = day
            if base[account] < 0 or days_at[place] > days_at[base[account]]:
                base[account] = place
        own, most = place_starts[account + 1] - place_starts[account], days_at[base[account]]
        counts[0, account], counts[1, account], counts[2, account] = end - first, days, weeks
        counts[3, account], counts[4, account], counts[5, account] = stays, hours[first] // 24, last_day
        counts[6, account], counts[7, account], counts[8, account] = longest, own, most
        counts[9, account], counts[10, account], counts[11, account] = night, home_hours, office
        counts[12, account], counts[13, account] = weekend, overnight
    return counts, base
