"""The titles, findings and methods of flows and displacement. They use published figures only."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import polars as pl

from hometown.counts.funnel import Stage
from hometown.counts.movement import moves
from hometown.counts.movement.away import HALF_LIFE_DAYS
from hometown.counts.movement.displacement import DisplacementResult
from hometown.counts.movement.flows import FlowsPlan, FlowsResult
from hometown.counts.movement.homes import LEAST_PROBABILITY
from hometown.counts.movement.study import ALL, LABELS, MOVED, UNPLACED, Funnel, Study
from hometown.counts.rows import OUTSIDE, SMALL_ZONES
from hometown.io.zones.hexagons import Hexagons
from hometown.report import methods
from hometown.report.names import with_cell_names
from hometown.report.publication import Publication, is_zone
from hometown.report.wording import interval, percent, whole

_ALL = LABELS[ALL]
_TOO_LITTLE_SHOWN = 0.5
# Later on, holidays and ordinary moves of house also take people from home.
_WEEKS_OF_AFTERMATH = 4
_TITLES = {
    "work": "Where the accounts work",
    "visits": "Where the accounts go",
    "moves": "Where the accounts moved",
}
_FLOW_TERMS = {
    "work": {
        "share": "Of the origin's accounts that have a work place, the part that works in the destination."
    },
    "visits": {
        "share": "Of the accounts that live in the origin, the part that posted in the destination.",
        "visitor_share": "Of the destination's visitors, the part that lives in the origin.",
        LABELS[
            UNPLACED
        ]: "Accounts whose posts do not tell where they live, such as those seen for a few days.",
    },
    "moves": {
        "share": "Of the origin's accounts before, the part that lived in the destination after.",
        LABELS[MOVED]: "Accounts that moved house, whether or not they left their zone.",
    },
}


def flows_publication(result: FlowsResult, title: str | None, *, margins: bool = False) -> Publication:
    """Flows with their words. With `margins`, the totals are rows of the table."""
    plan, study = result.plan, result.plan.study
    findings = {"work": _commuting_findings, "visits": _visit_findings, "moves": _move_findings}[plan.kind]
    subtitle = {
        "work": "Share of each home zone's working accounts, by zone of work",
        "visits": f"Share of each home zone's accounts that posted in each destination{_dates(plan)}",
        "moves": f"Share of each zone's accounts before {plan.event}, by their zone after it",
    }[plan.kind]
    return Publication(
        pl.concat([result.cells, result.margins]) if margins else result.cells,
        study.zones,
        title or _TITLES[plan.kind],
        subtitle,
        _paragraph(study, result.funnel, _flow_methods(plan), is_scaled=plan.kind != "moves"),
        methods.CAVEAT,
        study.min_count,
        funnels={"Posts": result.funnel.posts, "Accounts": result.funnel.accounts},
        findings=[*findings(result), *_withheld_findings(result)],
        advice=_flow_advice(result),
        terms={
            **_FLOW_TERMS[plan.kind],
            OUTSIDE: "In none of the zones.",
            SMALL_ZONES: "The withheld pairs, added together. They may include large zones.",
            _ALL: "All origins or all destinations together.",
        },
        destinations=plan.places,
        more_tables={} if margins else {"Totals": result.margins},
    )


def displacement_publication(result: DisplacementResult, title: str | None) -> Publication:
    """Displacement with its words."""
    study, per, km = result.study, result.per, f"{result.km:g} km"
    sentences = [
        f"The cohort is the accounts whose home before {result.event} was known to within {km}, with a "
        f"probability of at least {LEAST_PROBABILITY:g}.",
        f"An account was away in a {per} if it made a geotagged post, and none within {km} of that home.",
        "The share of those seen who were away was corrected to their usual amount of posting, by "
        "rarefaction of the hours with a post.",
        "The usual share is that of the same accounts before the event"
        + ", allowing for the day of the week" * (per == "day")
        + f", with weights that halve every {HALF_LIFE_DAYS} days.",
        "The 95% intervals are Wilson intervals.",
    ]
    advice = f"No zone has enough of the cohort seen in one {per}. Use larger zones, or `--per week`."
    return Publication(
        result.table,
        study.zones,
        title or f"Who was away from home, before and after {result.event}",
        f"Share of the accounts seen each {per} that posted only from more than {km} from home",
        _paragraph(study, result.funnel, sentences, is_scaled=False),
        "Accounts that fell silent are in no share, and accounts are not a random sample of residents.",
        study.min_count,
        funnels={"Posts": result.funnel.posts, "Accounts": result.funnel.accounts},
        findings=_displacement_findings(result),
        advice=advice if not result.table.filter(is_zone())["share"].count() else None,
        terms={
            "share": f"Of the accounts seen, the part with no post within {km} of home, at the usual "
            "amount of posting.",
            OUTSIDE: "Accounts of the cohort that live in none of the zones.",
        },
        event=result.event,
    )


def _paragraph(study: Study, funnel: Funnel, own: Sequence[str], *, is_scaled: bool) -> str:
    def size(stage: Stage) -> str:
        return f"fewer than {study.min_count:g}" if stage.size is None else whole(stage.size)

    estimated = methods.estimation_sentences(study.estimator)
    if estimated[1:] and not is_scaled:
        estimated[1:] = ["Each place's odds were adjusted for how often other places near it were homes."]
    first, *later = funnel.accounts
    stages = " and ".join(f"{size(stage)} were {stage.label.lower()}" for stage in later)
    return " ".join(
        [
            *methods.corpus_sentences(study.reading, funnel.posts, funnel.whole_timelines_only),
            *estimated,
            *["Only the accounts on a given list were counted."] * (study.members is not None),
            f"Of {size(first)} accounts, {stages}.",
            methods.zoning_sentence(study.zones),
            *own,
            methods.disclosure_sentence(study.min_count),
        ]
    )


def _dates(plan: FlowsPlan) -> str:
    first, last = plan.first_day, plan.last_day
    return (f" from {first}" if first else "") + (f" through {last}" if last else "")


def _flow_methods(plan: FlowsPlan) -> list[str]:
    model = "a separately trained model" if plan.work_model else "the bundled model"
    sentences = {
        "work": [
            f"Work places were ranked with {model}, and each account counted toward a pair of zones by the "
            "product of its probabilities of living in one and of working at another place in the other.",
            "Shares are of the origin's accounts that have a work place.",
        ],
        "visits": [
            f"A visit is a post{_dates(plan)} from inside a destination, or with a place tag there that is "
            "no larger than it.",
            "Each visitor counted once, toward each zone by its probability of living there.",
            "Posts made on trips to a destination beyond the account's city did not place its home.",
        ],
        "moves": [
            f"Homes were estimated separately before {plan.event} and from then on.",
            f"We compared the accounts whose home on each side had a probability of at least "
            f"{LEAST_PROBABILITY:g} and was used on {moves.FEWEST_DAYS} days or more, over at least "
            f"{moves.SHORTEST_STAY_DAYS} days.",
            "Different homes were a move only if the account gave up the old place and took up the new one; "
            "otherwise it was left out.",
            "An account that stayed counted by the probability that its place was a home.",
        ],
    }[plan.kind]
    return [*sentences, "The 95% intervals are Wilson intervals at an effective sample size."]


def _with_interval(row: Mapping[str, Any], share: str = "share") -> str:
    bounds = interval(row[f"{share}_low"], row[f"{share}_high"])
    return (
        f"{bounds} (95% interval)" if row[share] is None else f"{percent(row[share])} (95% interval {bounds})"
    )


def _destination(row: Mapping[str, Any]) -> str:
    return (
        row.get("destination_name") or with_cell_names(pl.DataFrame([row]), "destination")["destination"][0]
    )


def _busiest(result: FlowsResult) -> list[dict[str, Any]]:
    """The margin of the destination with most accounts, if any is shown."""
    return result.margins.filter(is_zone("destination"), origin=_ALL).head(1).to_dicts()


def _commuting_findings(result: FlowsResult) -> list[str]:
    return [
        f"Of the accounts with a work place, {_with_interval(row)} work in {_destination(row)}."
        for row in _busiest(result)
    ]


def _visit_findings(result: FlowsResult) -> list[str]:
    findings = []
    for row in _busiest(result):
        findings.append(
            f"{_destination(row)} had most visitors: {whole(row['accounts'])} accounts, residents included."
        )
        origins = result.cells.filter(destination=row["destination"])
        for origin, words in ((OUTSIDE, "live outside the zones"), (LABELS[UNPLACED], "cannot be placed")):
            cells = origins.filter(origin=origin).to_dicts()
            findings += [
                f"Of its visitors, {_with_interval(cell, 'visitor_share')} {words}." for cell in cells
            ]
    return findings


def _move_findings(result: FlowsResult) -> list[str]:
    return [
        f"Of the accounts with a clear home before and after {result.plan.event}, "
        f"{_with_interval(row)} moved house."
        for row in result.margins.filter(origin=_ALL, destination=LABELS[MOVED]).to_dicts()
    ]


def _withheld_findings(result: FlowsResult) -> list[str]:
    """How much of the whole the named pairs leave out, where each account is in one pair."""
    if result.plan.kind == "visits" or not result.plan.study.min_count or result.cells.is_empty():
        return []
    named = result.cells.filter(pl.col("origin") != SMALL_ZONES, pl.col("destination") != SMALL_ZONES)
    # An origin too small for shares still has its counts.
    part = pl.col("share").fill_null(pl.col("accounts") / pl.col("whole"))
    origins = result.margins.filter(pl.col("origin") != _ALL, destination=_ALL).select(
        "origin", whole="accounts"
    )
    shown = named.join(origins, on="origin").select(part.dot("whole")).item()
    withheld = 1 - shown / float(origins["whole"].sum() or 1)
    if not withheld >= 0.005:
        return []
    return [f"Withheld pairs hold about {withheld:.0%} of the accounts: a missing pair is not zero."]


def _flow_advice(result: FlowsResult) -> str | None:
    cells, min_count = result.cells, result.plan.study.min_count
    if cells.is_empty():
        who = {"work": "have both a home and a work place", "visits": "posted in any one destination"}
        what = who.get(result.plan.kind, "have a clear home both before and after")
        return f"Fewer than {max(min_count, 1):g} accounts {what}, so nothing can be shown."
    pooled = cells.filter((pl.col("origin") == SMALL_ZONES) | (pl.col("destination") == SMALL_ZONES))
    if float(pooled["accounts"].sum()) > _TOO_LITTLE_SHOWN * float(cells["accounts"].sum()):
        zones, mend = result.plan.study.zones, "Use larger zones, or merge them with --zone-id."
        if isinstance(zones, Hexagons):
            mend = f"Try `--zones h3:{zones.resolution - 1}`." if zones.resolution else "Use more posts."
        return f"Most accounts are in pairs that are too small to show. {mend}"
    return None


def _displacement_findings(result: DisplacementResult) -> list[str]:
    """The period soon after the event in which the whole cohort was most clearly away, if there is one."""
    per, usual, end = result.per, pl.col("usual_share"), result.event + timedelta(weeks=_WEEKS_OF_AFTERMATH)
    is_soon = pl.col("period").str.to_date().is_between(result.event, end, closed="left")
    after = result.table.filter(is_soon, zone=_ALL)
    above = after.filter(pl.col("share_low") > usual).sort(usual - pl.col("share_low"), "period")
    span = f"In the first {_WEEKS_OF_AFTERMATH} weeks from {result.event}"
    if above.is_empty():
        return [f"{span}, no {per} had clearly more accounts away than usual."] if after.height else []
    peak = above.row(0, named=True)
    when = f"On {peak['period']}" if per == "day" else f"In the week from {peak['period']}"
    return [
        f"{span}, {above.height:,} of the {after.height:,} {per}s shown had clearly more accounts away than "
        "usual; chance alone gives about one in forty.",
        f"{when}, {_with_interval(peak)} of the {whole(peak['accounts'])} accounts seen were away, where "
        f"{peak['usual_share']:.0%} is usual.",
    ]
