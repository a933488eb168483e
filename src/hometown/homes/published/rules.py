"""Rules that need no labels: the home, or work place, is the place with the largest share of some count."""

import polars as pl

from hometown.homes.published.pickers import Rule


class MostVisited(Rule):
    """The place with most posts."""

    name = "most-visited"
    share = pl.col("post_share")


class MostDays(Rule):
    """The place with most days."""

    name = "most-days"
    share = pl.col("day_share")


class Night(Rule):
    """The place with most posts from 22:00 to 06:59."""

    name = "night"
    share = pl.col("night_post_share")
    lacking = "no posts at night"


class LastOfDay(Rule):
    """The place where most days end."""

    name = "last-of-day"
    share = pl.col("end_of_day_ratio")
    lacking = "no day with an evening post"


class OfficeHours(Rule):
    """The place with most visits on weekdays from 09:00 to 16:59."""

    name = "office-hours"
    kind = "work"
    share = pl.col("office_share")
    lacking = "no posts in office hours"
