"""Who was away from home round an event, by period and home zone. Nothing about one account outlives it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import polars as pl

from hometown.core.errors import InputError
from hometown.core.options import Source
from hometown.counts.aggregate import aggregate, with_proportion
from hometown.counts.disclosure import POOLED, can_show, coarse, pool_small, rounded, rounded_mean
from hometown.counts.estimators import GivenHomes, require_residents
from hometown.counts.movement.away import HALF_LIFE_DAYS, hours_by_period, shares_away, sum_by_zone
from hometown.counts.movement.homes import settled_homes
from hometown.counts.movement.study import ALL, Funnel, Study, around, in_placing_homes, with_labels
from hometown.counts.relocation import of_accounts_in
from hometown.homes.method import FIELDS, require_exact_points
from hometown.io.zones import NOWHERE

PERIOD_DAYS = {"day": 1, "week": 7}

# A zone's own weekly rhythm counts as much as the whole cohort's once it rests on this many sightings.
_SIGHTINGS_OF_A_RHYTHM = 50
_USUAL_STEP = 0.01
_MOST_ROWS_WAITING = 100_000
# Homes found from fewer days are of those who happened to stay in, so every later day looks like an exodus.
_FEWEST_DAYS_BEFORE = 7
_COLUMNS = ("zone", "period", "accounts", "share", "share_low", "share_high", "usual_share", "^name$")


@dataclass(frozen=True)
class DisplacementResult:
    """All that the table, the figure and the report are made from."""

    study: Study
    event: date
    per: str
    km: float
    table: pl.DataFrame
    funnel: Funnel


def run_displacement(source: Source, study: Study, *, event: date, per: str, km: float) -> DisplacementResult:
    """Fix the cohort's homes from the posts before the event, and follow it through every period."""
    days, min_count = PERIOD_DAYS[per], study.min_count
    with study.open(source, FIELDS) as corpus:
        require_exact_points(corpus)
        calendar = study.calendar(corpus)
        before, _ = around(event, calendar, least_days=1)
        is_given = isinstance(study.estimator, GivenHomes)
        if (event - calendar.first).days < _FEWEST_DAYS_BEFORE and not is_given:
            raise InputError(
                f"The posts start on {calendar.first}, and it takes {_FEWEST_DAYS_BEFORE} days before "
                "--event to tell where the accounts live and how often they are away. Give earlier posts."
            )
        located = study.locate(corpus, before)
        require_residents(located)
        homes, set_aside = settled_homes(located.places, 1_000 * km), in_placing_homes(located.set_aside)
        cohort = pool_small(homes, "key", aggregate(homes, ["key"]), min_count=min_count)
        step = partial(_sums, cohort, event, days, 1_000 * km, is_given)
        del located, homes
        sums = _added_up(corpus.posts.map(step, label="Following the cohort"))
    size = int(sums["cohort"].sum())
    if size < max(min_count, 1):
        raise InputError(
            f"Fewer than {max(min_count, 1):g} accounts have a clear home before {event}. "
            "Give more weeks of posts before it, or their homes with --homes."
        )
    sums = pl.concat([sums, _added_up([sums.with_columns(key=pl.lit(ALL, pl.Int64))])])
    cells = _with_weekdays(shares_away(sums), days)
    rows = _published(cells, min_count).with_columns(
        period=(event + pl.col("period") * timedelta(days)).cast(pl.Date).cast(pl.String)
    )
    rows = with_labels(rows, study.zones, key="key", label="zone", name="name").select(_COLUMNS)
    funnel = study.funnel(corpus, set_aside, {"Accounts": len(calendar.users), "In the cohort": size})
    return DisplacementResult(study, event, per, km, rows, funnel)


def _sums(
    cohort: pl.DataFrame, event: date, days: int, radius_m: float, homes_given: bool, posts: pl.DataFrame
) -> pl.DataFrame:
    cohort = of_accounts_in(posts, cohort)
    activity = hours_by_period(
        posts, cohort.select("user", "lat", "lon").unique("user"), event, days, radius_m
    )
    # Homes that were given may be of accounts with no usual behaviour to compare with.
    activity = activity.filter(pl.col("period").min().over("user") < 0)
    zones = cohort.group_by("user", "key").agg(pl.col("probability").sum())
    sums = sum_by_zone(activity, zones, days, homes_given=homes_given)
    return sums.with_columns(cohort=(pl.int_range(pl.len()) == 0) * activity["user"].n_unique())


def _added_up(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One row for each `key` and `period`. Most parts have most of these rows, so they must not pile up."""
    waiting: list[pl.DataFrame] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) > 2 * len(waiting[0]) + _MOST_ROWS_WAITING:
            waiting = [pl.concat(waiting).group_by("key", "period").sum()]
    return pl.concat(waiting).group_by("key", "period").sum()


def _with_weekdays(cells: pl.DataFrame, days: int) -> pl.DataFrame:
    """Shift the usual share by what that day of the week was like before the event."""
    if days > 1:
        return cells
    weight = pl.col("accounts") * 0.5 ** (-pl.col("period") / HALF_LIFE_DAYS)
    cells = cells.with_columns(weekday=pl.col("period") % 7)
    rhythms = (
        cells.filter(pl.col("period") < 0)
        .group_by("key", "weekday")
        .agg(
            shift=(weight * (pl.col("share") - pl.col("usual_share"))).sum(),
            weight=weight.sum(),
            days=pl.len(),
        )
        .filter(pl.col("days") > 1)
    )
    cohort = rhythms.filter(key=ALL).select("weekday", common=pl.col("shift") / pl.col("weight"))
    cells = cells.join(rhythms, on=["key", "weekday"], how="left").join(cohort, on="weekday", how="left")
    own, common, sightings = (pl.col(name).fill_nan(0).fill_null(0) for name in ("shift", "common", "weight"))
    shift = (own + _SIGHTINGS_OF_A_RHYTHM * common) / (sightings + _SIGHTINGS_OF_A_RHYTHM)
    return cells.with_columns(usual_share=(pl.col("usual_share") + shift).clip(0, 1))


def _published(cells: pl.DataFrame, min_count: float) -> pl.DataFrame:
    """The whole cohort first, then the largest zone. The usual share is a mean, not a count."""
    accounts = pl.col("accounts")
    cells = cells.filter(can_show(min_count)).select(
        "key",
        "period",
        rounded(accounts, min_count),
        coarse(pl.col("design_effect"), min_count).alias("design_effect"),
        away=rounded(pl.col("share") * accounts, min_count),
        usual_share=rounded_mean(pl.col("usual_share"), pl.lit(_USUAL_STEP), min_count)[0],
    )
    cells = with_proportion(
        cells.filter(accounts > 0),
        "share",
        pl.col("away"),
        accounts,
        pl.col("design_effect"),
        rounded_to=min_count,
    )
    place = pl.col("key").replace_strict({ALL: 0, POOLED: 2, NOWHERE: 3}, default=1)
    return cells.sort(place, -accounts.sum().over("key"), "key", "period")
