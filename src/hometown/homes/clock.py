"""The calendar of visits, whose times are whole hours since 03:00 on 1 January 1970 on the poster's clock."""

from hometown.core.kernels import step

DAY_STARTS_AT = 3
"""A day runs from 03:00 to 02:59, so that a late night belongs to its evening."""


@step
def clock_hour(hour: int) -> int:
    """The hour that the poster's clock showed."""
    return (hour + DAY_STARTS_AT) % 24


@step
def weekday(day: int) -> int:
    """Monday is 0."""
    return (day + 3) % 7


@step
def week(day: int) -> int:
    """Weeks start on Monday."""
    return (day + 3) // 7


@step
def is_weekend(day: int) -> bool:
    """Saturday and Sunday."""
    return weekday(day) >= 5


@step
def is_office_hour(hour: int) -> bool:
    """Weekdays, 09:00 to 16:59."""
    return not is_weekend(hour // 24) and 9 <= clock_hour(hour) < 17


@step
def is_night(hour: int) -> bool:
    """22:00 to 06:59."""
    return not 7 <= clock_hour(hour) < 22
