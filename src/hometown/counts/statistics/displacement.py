"""`displacement`: the part of a cohort that an event took from home, by period and home zone."""

from datetime import date, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.counts import words
from hometown.counts.assignment import ALL, POOLED, UNPLACED
from hometown.counts.estimator import of_certain_homes
from hometown.counts.events.absence import Absence
from hometown.counts.events.study import AFTERMATH_DAYS, Leavers, Study
from hometown.counts.publisher import FEWEST_STEPS
from hometown.counts.run import LABELS, Request, with_labels
from hometown.io.zones import NOWHERE
from hometown.report.publication import Publication, is_zone
from hometown.report.tables import whole

COLUMNS = (
    *("zone", "period", "accounts", "share", "share_low", "share_high", "usual_share"),
    *("displaced", "displaced_low", "displaced_high"),
)
CHART = "curves"
PERIOD_DAYS = {"day": 1, "week": 7, "event": None}

_OF_EVENT = ("left_on", "back_on", "km", "difference", "difference_low", "difference_high")
_DISTANCES_KM = (0, 20, 50, 100, 250, 500, np.inf)
_ALL = LABELS[ALL]


def count_displaced(request: Request, *, event: date, until: date | None, per: str, km: float) -> Publication:
    """Follow the cohort through every period, or through the event as one."""
    length = PERIOD_DAYS[per]
    study = Study.of(request, event, until, km, as_a_whole=not length)
    if length:
        cells, more_tables = _by_period(study, length), {}
    else:
        leavers = study.leavers()
        cells, more_tables = _of_event(study, leavers), _journeys(study, leavers)
    place = pl.col("zone").replace_strict({ALL: 0, POOLED: 2, NOWHERE: 3, UNPLACED: 4}, default=1)
    cells = cells.sort(place, -pl.col("accounts").sum().over("zone").round(6), "zone", "period")
    cells = cells.with_columns(
        period=(event + pl.col("period") * timedelta(length or 0)).cast(pl.Date).cast(pl.String)
    )
    table = with_labels(cells, request.zones, "zone")
    findings = _peak(study, table, per, length) if length else _ever(study, table)

    run, last = study.run, study.later_days[-1]
    posts, accounts = run.post_stages(), run.account_stages(study.counted)
    listed = ["Only the accounts on a given list were counted."] * (request.members is not None)
    advice = "No zone has enough of the cohort for a figure of its own. Use larger zones" + (
        ", or `--per week`." if length == 1 else "."
    )
    when = f"each {per}" if length else f"at some time{words.dates(event, last)}"
    return Publication(
        table.select(*COLUMNS, *(() if length else _OF_EVENT), "^name$"),
        CHART if length else "leavers",
        request.zones,
        request.title or (f"Who was away from home, before and after {event}" if length else "Who left home"),
        f"Part of the cohort that was over {km:g} km from home {when}, beyond what is usual",
        words.methods_paragraph(
            run, posts, accounts, [*listed, *study.methods(as_a_whole=not length)], is_scaled=False
        ),
        words.CAVEAT,
        request.publisher.min_count,
        measure="displaced",
        funnels={"Posts": posts, "Accounts": accounts},
        findings=findings,
        advice=None if table.filter(is_zone())["displaced"].count() else advice,
        terms=_terms(km, is_event=not length),
        event=event,
        days_off=study.cohort.days_off,
        more_tables=more_tables,
    )


def _by_period(study: Study, length: int) -> pl.DataFrame:
    """Periods are numbered from the event. A week's figures are those of its average day."""
    from scipy.sparse import csr_array

    numbers, column = np.unique(study.cohort.days // length, return_inverse=True)
    periods = csr_array((np.ones(len(column)), (np.arange(len(column)), column)))
    cells = Absence(study.cohort).published(periods, study.run.request.publisher)
    return cells.with_columns(period=pl.Series(numbers).gather(cells["period"]))


def _of_event(study: Study, leavers: Leavers) -> pl.DataFrame:
    """With what the middle leaver of each zone did, and each zone's difference from the rest."""
    cohort, spells, days = study.cohort, leavers.spells, study.later_days
    places = spells.places.sort("km")
    weights = cohort.members[:, places["account"].to_numpy()] * places["probability"].to_numpy()
    weights, km = weights.tocsr(), places["km"].to_numpy()
    weights.sort_indices()
    rows = zip(
        *(np.split(part, weights.indptr[1:-1]) for part in (weights.data, weights.indices)), strict=True
    )
    returns = [day + timedelta(1) for day in days[:-1]]
    middles = pl.DataFrame(
        {
            "zone": np.append(cohort.zones, ALL),
            "leavers": weights.sum(axis=1),
            "left_on": pl.Series(days)[_middle(cohort.members @ spells.left)],
            "back_on": pl.Series([*returns, None], dtype=pl.Date)[_middle(cohort.members @ spells.back)],
            "km": [float(f"{km[where[_middle(part)]]:.1g}") if len(part) else None for part, where in rows],
        },
        schema_overrides={"km": pl.Float64},
    )
    is_told = (pl.col("leavers") >= 2 * study.run.request.publisher.min_count) & (pl.col("displaced_low") > 0)
    cells = leavers.cells.join(middles, on="zone").with_columns(
        pl.when(is_told).then(pl.col("left_on", "back_on").cast(pl.String)), pl.when(is_told).then("km")
    )

    def of_all(figure: pl.Expr) -> pl.Expr:
        return figure.filter(pl.col("zone") == ALL).first()

    displaced, rest = pl.col("displaced"), 1 - pl.col("accounts") / of_all(pl.col("accounts"))
    is_compared = rest * of_all(pl.col("accounts")) >= max(
        FEWEST_STEPS * study.run.request.publisher.min_count, 1
    )
    difference = pl.when(is_compared).then((displaced - of_all(displaced)) / rest)
    down, up = displaced - pl.col("displaced_low"), pl.col("displaced_high") - displaced

    def of_rest(reach: pl.Expr) -> pl.Expr:
        """The squared reach of the other zones' mean, had they all the accounts of the rest."""
        accounts = pl.when(pl.col("zone") != ALL, displaced.is_not_null()).then("accounts").otherwise(0)
        squares = (accounts * reach.fill_null(0)) ** 2
        return (squares.sum() - squares) / (accounts.sum() - accounts) / (rest * of_all(pl.col("accounts")))

    cells = cells.with_columns(
        difference=difference.round(3),
        difference_low=(difference - (down**2 + of_rest(up)).sqrt()).clip(-1).round(3),
        difference_high=(difference + (up**2 + of_rest(down)).sqrt()).clip(upper_bound=1).round(3),
    )
    return cells.with_columns(pl.when(pl.col("difference_low").is_finite()).then(pl.col("^difference.*$")))


def _middle(weights: Floats) -> Any:
    """The place of the weighted median along the last axis."""
    return (2 * weights.cumsum(axis=-1) < weights.sum(axis=-1, keepdims=True)).sum(axis=-1)


def _journeys(study: Study, leavers: Leavers) -> dict[str, pl.DataFrame]:
    """For the page, and only if some clearly left: when those who were seen away went, and how far."""
    places, publisher = leavers.spells.places, study.run.request.publisher
    total = float(places["probability"].sum())
    if leavers.cells.filter(pl.col("displaced_low") > 0, zone=ALL).is_empty() or not publisher.head_count(
        total
    ):
        return {}

    def shares(parts: Floats, name: str) -> pl.DataFrame:
        cells = of_certain_homes(
            pl.DataFrame({"count": parts, "weight": 1.0}), pl.col("count"), pl.lit(total), pl.lit(0)
        )
        return publisher.with_proportion(publisher.rounded(cells), name).select(f"^{name}.*$")

    left, back = (
        days[places["account"]].sum(axis=0).cumsum() for days in (leavers.spells.left, leavers.spells.back)
    )
    bands = [
        f"{low}–{high} km" if high < np.inf else f"Over {low} km" for low, high in pairwise(_DISTANCES_KM)
    ]
    distances = np.histogram(places["km"], _DISTANCES_KM, weights=places["probability"])[0]
    days = pl.DataFrame({"day": map(str, study.later_days)})
    return {
        "When the leavers had left, and were back": days.hstack(shares(left, "gone")).hstack(
            shares(np.append(0, back[:-1]), "back")
        ),
        "How far they went": pl.DataFrame({"distance": bands}).hstack(shares(distances, "share")),
    }


def _peak(study: Study, table: pl.DataFrame, per: str, length: int) -> list[str]:
    """The period in which the whole cohort was most clearly away, within a week of the first such."""
    event, first = study.cohort.event, pl.col("period").str.to_date()
    after = table.filter(
        first.is_between(event, event + timedelta(AFTERMATH_DAYS - 1)), zone=_ALL
    ).drop_nulls("displaced")
    if after.is_empty():
        return study.cautions(None)
    above, span = (
        after.filter(pl.col("displaced_low") > 0),
        f"In the first {AFTERMATH_DAYS // 7} weeks from {event}",
    )
    if above.is_empty():
        top = after.sort(-pl.col("displaced_high"), "period").row(0, named=True)
        lead = (
            f"{span}, no {per} had clearly more accounts away than usual. The intervals reach "
            f"{top['displaced_high']:.0%} of the cohort."
        )
        return [lead, *study.cautions(top)]
    top = (
        above.filter(first < first.min() + timedelta(7))
        .sort(-pl.col("displaced_low"), "period")
        .row(0, named=True)
    )
    when = f"On {top['period']}" if length == 1 else f"On an average day of the week from {top['period']}"
    holidays = {
        name
        for day, name in study.cohort.days_off.holidays.items()
        if any(0 <= (day - start).days < length for start in above.select(first).to_series())
    }
    return [
        f"{when}, {words.share_in_words(top, 'displaced')} of the cohort was displaced. Of the "
        f"{whole(top['accounts'])} accounts seen, {top['share']:.0%} were "
        f"away, where {top['usual_share']:.0%} is usual.",
        *study.cautions(top),
        f"{span}, {above.height:,} of the {after.height:,} {per}s shown had clearly more accounts away than "
        "usual; chance alone gives about one in forty."
        + f" People also travel on holidays, and these are among them: {'; '.join(sorted(holidays))}."
        * bool(holidays),
    ]


def _ever(study: Study, table: pl.DataFrame) -> list[str]:
    if (everyone := table.filter(zone=_ALL).drop_nulls("displaced")).is_empty():
        return study.cautions(None)
    row, when = everyone.row(0, named=True), words.dates(study.cohort.event, study.later_days[-1])
    sentences = [f"At some time{when}, {words.share_in_words(row, 'displaced')} of the cohort was displaced."]
    if row["km"] is not None:
        back = f"were back by {row['back_on']}" if row["back_on"] else "were still away at the end"
        sentences.append(
            f"Half of them had left by {row['left_on']}, half went about "
            f"{row['km']:,g} km or more, and half {back}."
        )
    above = table.filter(is_zone(), pl.col("difference_low") > 0).sort(-pl.col("difference_low"), "zone")
    sentences += [
        f"In {zone.get('name') or zone['zone']}, the part was "
        f"{100 * zone['difference']:.0f} points higher than in the "
        f"rest of the cohort (95% interval {100 * zone['difference_low']:.0f} "
        f"to {100 * zone['difference_high']:.0f})."
        for zone in above.head(1).to_dicts()
    ]
    return [sentences[0], *study.cautions(row), *sentences[1:]]


def _terms(km: float, *, is_event: bool) -> dict[str, str]:
    terms = {
        "displaced": f"The part of the cohort that {'was ever' if is_event else 'is'} away because of the "
        "event. Under 0, fewer are away than usual."
        + " Before the event, each figure is a placebo."
        * (not is_event),
        "share": f"Of the accounts seen on a day, the part with no post within {km:g} km of home, at the "
        "usual amount of posting.",
        "accounts": "The cohort's accounts that were seen in the period.",
        "usual_share": "The same share on such days before the event.",
        LABELS[NOWHERE]: "Accounts of the cohort that live in none of the zones.",
        LABELS[UNPLACED]: "Accounts whose home town is known, but is too wide for the zones.",
        _ALL: "The whole cohort, wherever its accounts live.",
    }
    of_event = {
        "left_on": "The day by which half of the leavers had left.",
        "back_on": "The day by which half were back, if they were.",
        "km": "Half of them went at least this far.",
        "difference": "The part displaced, less that in the rest of the cohort.",
    }
    return terms | (of_event if is_event else {})
