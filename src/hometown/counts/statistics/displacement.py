"""`displacement`: who was away from home round an event, by period and home zone."""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import partial

import polars as pl

from hometown.core.errors import InputError
from hometown.counts import words
from hometown.counts.assignment import ALL, POOLED, Assignment, evidence
from hometown.counts.estimator import of_certain_homes
from hometown.counts.locators import GivenHomes, require_residents
from hometown.counts.periods import Period
from hometown.counts.publisher import Publisher
from hometown.counts.rarefaction import HALF_LIFE_DAYS, hours_by_period, shares_away, sum_by_zone
from hometown.counts.relocation import SETTLED_PROBABILITY, of_accounts_in, settled_homes
from hometown.counts.run import LABELS, Request, with_labels
from hometown.homes.method import FIELDS, require_exact_points
from hometown.io.zones import NOWHERE
from hometown.report.publication import Publication, is_zone
from hometown.report.tables import whole

COLUMNS = ("zone", "period", "accounts", "share", "share_low", "share_high", "usual_share")
CHART = "curves"
PERIOD_DAYS = {"day": 1, "week": 7}

# A zone's own weekly rhythm counts as much as the whole cohort's once it rests on this many sightings.
_SIGHTINGS_OF_A_RHYTHM = 50
_MOST_ROWS_WAITING = 100_000
# Homes found from fewer days are of those who happened to stay in, so every later day looks like an exodus.
_FEWEST_DAYS_BEFORE = 7
# Later on, holidays and ordinary moves of house also take people from home.
_WEEKS_OF_AFTERMATH = 4


def count_displaced(request: Request, *, event: date, per: str, km: float) -> Publication:
    """Fix the cohort's homes from the posts before the event, and follow it through every period."""
    days, publisher, is_given = PERIOD_DAYS[per], request.publisher, isinstance(request.locator, GivenHomes)
    with request.open(FIELDS, dated=True) as run:
        require_exact_points(run.corpus)
        members = run.count_members()
        run.require_days_round(event, 1)
        if (event - run.first_day).days < _FEWEST_DAYS_BEFORE and not is_given:
            raise InputError(
                f"The posts start on {run.first_day}, and it takes {_FEWEST_DAYS_BEFORE} days before "
                "--event to tell where the accounts live and how often they are away. Give earlier posts."
            )
        before = run.corpus.posts.view(Period("before", date.min, event).posts)
        located = run.locate(before, remark=", when placing homes")
        require_residents(located)
        homes = settled_homes(run.of_members(located.places), 1_000 * km)
        cohort = Assignment.of(homes.with_columns(is_evidence=True), by_city=False)
        rows = cohort.pooled(publisher.shown(evidence(cohort.rows, "zone"))).rows
        zones = rows.select(cohort.users.gather(rows["account"]), "zone", "probability")
        step = partial(
            _sums, homes.select("user", "lat", "lon").unique("user"), zones, event, days, km, is_given
        )
        del located, homes, cohort, rows
        sums = _added_up(run.corpus.posts.map(step, label="Following the cohort"))
    size, fewest = int(sums["cohort"].sum()), max(publisher.min_count, 1)
    if size < fewest:
        raise InputError(
            f"Fewer than {fewest:g} accounts have a clear home before {event}. "
            "Give more weeks of posts before it, or their homes with --homes."
        )
    sums = pl.concat([sums, _added_up([sums.with_columns(zone=pl.lit(ALL, pl.Int64))])])
    cells = _published(_with_weekdays(shares_away(sums), days), publisher)
    if cells.filter(pl.col("period") >= 0).is_empty():
        raise InputError(
            f"Of the accounts with a clear home before {event}, fewer than {fewest:g} posted in any later "
            f"{per}. Displacement needs the same accounts on both sides of --event."
        )
    cells = cells.with_columns(
        period=(event + pl.col("period") * timedelta(days)).cast(pl.Date).cast(pl.String)
    )
    table = with_labels(cells, request.zones, "zone").select(*COLUMNS, "^name$")

    posts, accounts = run.post_stages(), run.account_stages({"Accounts": members, "In the cohort": size})
    sentences = [
        *["Only the accounts on a given list were counted."] * (request.members is not None),
        f"The cohort is the accounts whose home before {event} was known to within {km:g} km, with a "
        f"probability of at least {SETTLED_PROBABILITY:g}.",
        f"An account was away in a {per} if it made a geotagged post, and none within {km:g} km of home.",
        "The share of those seen who were away was corrected to their usual amount of posting, by "
        "rarefaction of the hours with a post.",
        "The usual share is that of the same accounts before the event"
        + ", allowing for the day of the week" * (per == "day")
        + f", with weights that halve every {HALF_LIFE_DAYS} days.",
    ]
    advice = f"No zone has enough of the cohort seen in one {per}. Use larger zones, or `--per week`."
    return Publication(
        table,
        CHART,
        request.zones,
        request.title or f"Who was away from home, before and after {event}",
        f"Share of the accounts seen each {per} that posted only from more than {km:g} km from home",
        words.methods_paragraph(run, posts, accounts, sentences, is_scaled=False),
        "Accounts that fell silent are in no share, and accounts are not a random sample of residents.",
        publisher.min_count,
        funnels={"Posts": posts, "Accounts": accounts},
        findings=_findings(table, event, per),
        advice=None if table.filter(is_zone())["share"].count() else advice,
        terms={
            "share": f"Of the accounts seen, the part with no post within {km:g} km of home, at the usual "
            "amount of posting.",
            "accounts": "The cohort's accounts that were seen in the period.",
            "usual_share": "The share of the same accounts that were away on such days before the event.",
            LABELS[NOWHERE]: "Accounts of the cohort that live in none of the zones.",
            LABELS[ALL]: "The whole cohort, wherever its accounts live.",
        },
        event=event,
    )


def _sums(
    homes: pl.DataFrame,
    zones: pl.DataFrame,
    event: date,
    days: int,
    km: float,
    homes_given: bool,
    posts: pl.DataFrame,
) -> pl.DataFrame:
    homes = of_accounts_in(posts, homes)
    activity = hours_by_period(posts, homes, event, days, 1_000 * km)
    # Homes that were given may be of accounts with no usual behaviour to compare with.
    activity = activity.filter(pl.col("period").min().over("user") < 0)
    sums = sum_by_zone(activity, of_accounts_in(homes, zones), days, homes_given=homes_given)
    return sums.with_columns(cohort=(pl.int_range(pl.len()) == 0) * activity["user"].n_unique())


def _added_up(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One row for each `zone` and `period`. Most parts have most of these rows, so they must not pile up."""
    waiting: list[pl.DataFrame] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) > 2 * len(waiting[0]) + _MOST_ROWS_WAITING:
            waiting = [pl.concat(waiting).group_by("zone", "period").sum()]
    return pl.concat(waiting).group_by("zone", "period").sum()


def _with_weekdays(cells: pl.DataFrame, days: int) -> pl.DataFrame:
    """Shift the usual share by what that day of the week was like before the event."""
    if days > 1:
        return cells
    weight = pl.col("accounts") * 0.5 ** (-pl.col("period") / HALF_LIFE_DAYS)
    cells = cells.with_columns(weekday=pl.col("period") % 7)
    rhythms = (
        cells.filter(pl.col("period") < 0)
        .group_by("zone", "weekday")
        .agg(
            shift=(weight * (pl.col("share") - pl.col("usual_share"))).sum(),
            sightings=weight.sum(),
            days=pl.len(),
        )
        .filter(pl.col("days") > 1)
    )
    cohort = rhythms.filter(zone=ALL).select("weekday", common=pl.col("shift") / pl.col("sightings"))
    cells = cells.join(rhythms, on=["zone", "weekday"], how="left").join(cohort, on="weekday", how="left")
    own, common, sightings = (
        pl.col(name).fill_nan(0).fill_null(0) for name in ("shift", "common", "sightings")
    )
    shift = (own + _SIGHTINGS_OF_A_RHYTHM * common) / (sightings + _SIGHTINGS_OF_A_RHYTHM)
    return cells.with_columns(usual_share=(pl.col("usual_share") + shift).clip(0, 1))


def _published(cells: pl.DataFrame, publisher: Publisher) -> pl.DataFrame:
    """The whole cohort first, then the largest zone."""
    cells = publisher.rounded(
        of_certain_homes(cells, pl.col("share") * pl.col("accounts"), pl.col("accounts"))
    )
    cells = cells.filter(publisher.can_show("all_accounts"), pl.col("all_accounts") > 0)
    usual = publisher.usual_share(cells["usual_share"].to_numpy(), cells["all_accounts"].to_numpy())
    cells = publisher.with_proportion(cells, "share").with_columns(
        accounts="all_accounts", usual_share=pl.Series(usual, nan_to_null=True)
    )
    place = pl.col("zone").replace_strict({ALL: 0, POOLED: 2, NOWHERE: 3}, default=1)
    return cells.sort(place, -pl.col("accounts").sum().over("zone").round(6), "zone", "period")


def _findings(table: pl.DataFrame, event: date, per: str) -> list[str]:
    """The period soon after the event in which the whole cohort was most clearly away, if there is one."""
    usual, end = pl.col("usual_share"), event + timedelta(weeks=_WEEKS_OF_AFTERMATH)
    is_soon = pl.col("period").str.to_date().is_between(event, end, closed="left")
    after = table.filter(is_soon, zone=LABELS[ALL])
    above = after.filter(pl.col("share_low") > usual).sort(usual - pl.col("share_low"), "period")
    span = f"In the first {_WEEKS_OF_AFTERMATH} weeks from {event}"
    if above.is_empty():
        return [f"{span}, no {per} had clearly more accounts away than usual."] if after.height else []
    peak = above.row(0, named=True)
    when = f"On {peak['period']}" if per == "day" else f"In the week from {peak['period']}"
    return [
        f"{span}, {above.height:,} of the {after.height:,} {per}s shown had clearly more accounts "
        "away than usual; chance alone gives about one in forty.",
        f"{when}, {words.share_in_words(peak)} of the {whole(peak['accounts'])} accounts seen were away, "
        f"where {peak['usual_share']:.0%} is usual.",
    ]
