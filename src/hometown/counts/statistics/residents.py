"""`count`: each zone's share of the accounts, a group's rate among them, and the mean of a value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.partitions import Partitions
from hometown.counts import destinations, words, zone_table
from hometown.counts.assignment import Assignment
from hometown.counts.census import Census
from hometown.counts.destinations import Destinations, Visits
from hometown.counts.locators import ByAreas, ByHomes, GivenHomes, Located, require_residents
from hometown.counts.periods import SPANS, Calendar, Period, day_of, find_calendar
from hometown.counts.relocation import Residences, follow_moves
from hometown.counts.run import LABELS, Request, Run
from hometown.counts.statistics.visits import visitors
from hometown.counts.topics import Topic, is_read_rightly
from hometown.counts.zone_table import ZoneTable
from hometown.io.posts.schema import LOCAL_TIME
from hometown.io.zones import NOWHERE
from hometown.report.publication import Publication, Stage
from hometown.report.tables import interval, number, percent, significant, whole

COLUMNS = zone_table.COLUMNS
CHART = "map"

_TERMS = {
    "share": "The zone's part of all the accounts that live in the zones.",
    "mean": "The mean over the zone's accounts. Each counts once, by the mean of its posts.",
    "representation": "The zone's share of the accounts over its share of the census. Above 1× it is "
    "over-represented.",
    "weight": "What to multiply the zone's accounts by to match the census.",
    "weighted_total": "The rate times the zone's population. It holds only if residents are like accounts.",
    LABELS[
        NOWHERE
    ]: "Accounts that live in none of the zones, such as tourists. They are in no zone's share.",
}
_EVIDENCE = {ByHomes: "geotagged posts", ByAreas: "posts and profiles", GivenHomes: "given homes"}
# From these shares of matching posts or accounts, the corpus was most likely collected by those words.
_NEARLY_EVERY_POST, _NEARLY_EVERY_ACCOUNT = 0.8, 0.95
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Question:
    """What to measure of the accounts, beside where they live."""

    request: Request
    visit: Destinations | None = None
    topic: Topic | None = None
    mean: str | None = None
    """The column of the posts to average."""
    census: Census | None = None
    per: str | None = None

    @property
    def group(self) -> str | None:
        """Who is counted, if not all accounts."""
        visit, topic = self.visit, self.topic
        traits = [
            *(
                [f"that posted in {visit.name}{words.dates(visit.first_day, visit.last_day)}"]
                if visit
                else []
            ),
            *([f"with a post that matches “{topic.pattern}”"] if topic else []),
            *(["on a given list"] if self.request.members is not None else []),
        ]
        return f"accounts {', and '.join(traits)}" if traits else None

    @property
    def measure(self) -> str:
        """The column that a map should show."""
        return "mean" if self.mean else "rate" if self.group else "share"

    @property
    def is_visit_by_period(self) -> bool:
        """A visit with dates counts in all periods."""
        return bool(self.per and self.visit and not self.visit.dated)


class _Outcomes(NamedTuple):
    """One period's accounts, and what is measured of them."""

    homes: Assignment
    unseen: pl.DataFrame | None
    """What the moves that were not found add to the zones."""
    is_member: Bools | None
    visits: Visits | None
    """The members' visits, if the group is of visitors."""
    values: Floats | None
    posts: Ints | None
    """Each account's, where they placed it as well."""


class _Table(NamedTuple):
    """One period's published rows."""

    period: str | None
    rows: pl.DataFrame
    stages: list[Stage]
    weighted: dict[str, dict[str, float]]
    """The "rate" and the "mean" weighted to the census, each as a published row with its `population`."""


def count_residents(question: Question) -> Publication:
    """Read the posts, find where the accounts live, and count each period."""
    request, per, topic, visit = question.request, question.per, question.topic, question.visit
    fields = {*(destinations.FIELDS if visit else ()), *(["text"] if topic else ())}
    if (per or visit) and not isinstance(request.locator, ByHomes):  # posts without a point have no clock
        fields |= {"time", LOCAL_TIME}
    with request.open(fields, numbers=[question.mean] if question.mean else [], by_scale=bool(visit)) as run:
        posts = telling = run.corpus.posts
        activity = _activity(question, run)
        calendar = find_calendar(posts, per, min_count=request.publisher.min_count) if per else None
        # What selects the group must not also place its members.
        if visit:
            marked = visit.marked(posts)
            run.unused["on a trip to the visited region"] = sum(
                marked.map(destinations.trip_posts, label="Counting trips")
            )
            telling = marked.view(destinations.without_trips)
        located, telling, is_masked = _located(run, telling, topic, activity)
        require_residents(located)
        residences = _residences(run, telling, located) if per else Residences(located.places)
        length = SPANS[per][0] if per and question.is_visit_by_period else None
        visits = Visits.of(marked, located.places.filter(request.locator.by_city), length) if visit else None
        posts.discard()
    homes = Assignment.of(residences.places, by_city=request.locator.by_city)
    homes = homes.with_held_out(located.held_out, saw_outcome=bool(topic) and not is_masked)
    stages = run.post_stages()
    _tell_losses(run, located, homes)
    _check_list(request, homes)
    counted = _outcomes(question, homes, residences, calendar, activity, visits)
    tables = [
        _table(question, period, accounts or run.accounts.height, one) for period, accounts, one in counted
    ]
    usual = Assignment(homes.rows.filter(spell=0), homes.users) if residences.stays is not None else homes
    advice = ZoneTable(usual, request.publisher).advice(request.zones, pl.concat(one.rows for one in tables))
    return _publication(question, run, stages, tables, calendar, advice, activity)


def _located(
    run: Run, posts: Partitions, topic: Topic | None, activity: pl.DataFrame
) -> tuple[Located, Partitions, bool]:
    """The accounts' places, the posts that gave them, and whether a topic was masked in those."""
    locator = run.request.locator
    if topic is None or not isinstance(locator, ByAreas):
        return run.locate(posts), posts, False
    matching = int(activity["matches"].sum())
    masked = topic.hidden_in(posts, matching=matching, others=int(activity["texts"].sum()) - matching)
    located = run.locate(masked)
    # A saved model would miss the words that it knows, and take their places for empty.
    if locator.model:
        unmasked = run.locate(posts)
        if is_read_rightly(located.places, unmasked.places, activity.filter(pl.col("matches") > 0)["user"]):
            return unmasked, posts, False
    return located, masked, True


def _activity(question: Question, run: Run) -> pl.DataFrame:
    """Each account's `matches`, `texts` and `value`, in each `period` in which it posted, as needed."""
    summaries: dict[str, pl.Expr] = {}
    if question.topic:
        if not run.corpus.filled["text"]:
            raise InputError(
                "--matching needs text, and the posts have none. Name it with `--column text=NAME`."
            )
        summaries |= {"matches": question.topic.matches().sum(), "texts": pl.col("text").count()}
    if question.mean:
        if not run.corpus.filled[question.mean]:
            raise InputError(f"--mean needs numbers, and `{question.mean}` holds none.")
        value = pl.col(question.mean).cast(pl.Float64, strict=False)
        summaries["value"] = pl.when(value.is_finite()).then(value).mean()
    if not summaries and not question.is_visit_by_period:
        return run.accounts
    return pl.concat(
        run.corpus.posts.map(partial(_summarised, summaries, question.per), label="Reading outcomes")
    )


def _summarised(summaries: dict[str, pl.Expr], per: str | None, posts: pl.DataFrame) -> pl.DataFrame:
    periods = [day_of(posts).dt.truncate(SPANS[per][0]).alias("period")] if per else []
    return posts.group_by("user", *periods).agg(**summaries, posts=pl.len())


def _residences(run: Run, posts: Partitions, located: Located) -> Residences:
    locator = run.request.locator
    if locator.radius_m is None:
        return Residences(located.places)
    if not run.corpus.filled["lat"]:
        warn("Only exact points can show a move, and the posts have none. Each account keeps one home.")
        return Residences(located.places)

    def places(some: Partitions) -> pl.DataFrame:
        return locator.locate(replace(run.corpus, posts=some), run.request.zones).places

    return follow_moves(posts, located.places, places, radius_m=locator.radius_m)


def _outcomes(
    question: Question,
    homes: Assignment,
    residences: Residences,
    calendar: Calendar | None,
    activity: pl.DataFrame,
    visits: Visits | None,
) -> Iterator[tuple[Period | None, int | None, _Outcomes]]:
    """Each period with its number of accounts, placed or not; or all posts as one."""
    members = question.request.members
    is_listed = None if members is None else homes.users.is_in(members.implode()).to_numpy()

    def measured(
        some: Assignment, unseen: pl.DataFrame | None, acts: pl.DataFrame, went: Visits | None
    ) -> _Outcomes:
        passes = [] if is_listed is None else [is_listed]
        if question.topic:
            passes.append(homes.marking(acts.filter(pl.col("matches") > 0)["account"]))
        if went:
            passes.append(homes.marking(homes.numbered(went.pairs)["account"]))
            is_member = pl.col("user").is_in(homes.users.filter(np.all(passes, axis=0)).implode())
            went = went._replace(pairs=went.pairs.filter(is_member))
        values = None
        if question.mean:
            values = np.full(len(homes.users), np.nan)
            values[acts["account"]] = acts["value"]
        posts = None
        # Activity helps to place an account by its words, and to tell whether it is a resident.
        if homes.held_out or "tilt" in homes.rows.columns:
            posts = np.bincount(acts["account"], acts["posts"], len(homes.users)).astype(int)
        return _Outcomes(some, unseen, np.all(passes, axis=0) if passes else None, went, values, posts)

    acts = homes.numbered(activity)
    if calendar is None:
        yield None, None, measured(homes, None, acts, visits)
        return
    by_period = acts.partition_by("period", as_dict=True) if "period" in acts.columns else {}
    of_periods = [by_period.get((period.first,), acts.clear()) for period in calendar.periods]
    # An account that was silent in a period had no chance to join a group by what it posted then.
    if question.topic or question.is_visit_by_period:
        sizes = dict(activity["period"].value_counts().rows())
        counts = [sizes[period.first] for period in calendar.periods]
        is_counted = [homes.marking(some["account"]) for some in of_periods]
    else:
        known = homes.numbered(calendar.users.to_frame().with_row_index())
        counts = [int(observed.sum()) for observed in calendar.is_observed]
        is_counted = [
            homes.marking(known["account"].filter(observed[known["index"]]))
            for observed in calendar.is_observed
        ]
    assignments = residences.by_period(homes, calendar.periods, is_counted)
    for period, count, some, (assignment, unseen) in zip(
        calendar.periods, counts, of_periods, assignments, strict=True
    ):
        went = visits
        if visits and question.is_visit_by_period:
            went = Visits(*(table.filter(period=period.first) for table in visits))
        yield period, count, measured(assignment, unseen, some, went)


def _table(question: Question, period: Period | None, accounts: int, outcomes: _Outcomes) -> _Table:
    request, (homes, unseen, is_member, visits, values, posts) = question.request, outcomes
    table, is_placed = ZoneTable(homes, request.publisher, unseen), homes.marking(homes.rows["account"])
    heads = {"Accounts": accounts, "Placed": int(is_placed.sum())}
    if is_member is not None:
        totals = visitors(table.homes, visits, by_city=request.locator.by_city).by("zone") if visits else None
        table.count_group(is_member, totals, posts)
        heads["In the group"] = int((is_placed & is_member).sum())
    if values is not None:
        table.add_means(values if is_member is None else np.where(is_member, values, np.nan), posts)
    rows, weighted = table.published(request.zones, question.census)
    stages = [Stage(label, request.publisher.head_count(count)) for label, count in heads.items()]
    stages.append(_counted_stage(rows, stages[-1], request))
    if period:
        rows.insert_column(len(COLUMNS), pl.lit(period.name).alias("period"))
    return _Table(period.name if period else None, rows, stages, weighted)


def _counted_stage(rows: pl.DataFrame, before: Stage, request: Request) -> Stage:
    """The number that the published shares are of, and what became of the other accounts of `before`."""
    accounts, is_outside = pl.col("accounts"), pl.col("zone") == LABELS[NOWHERE]
    # Zones whose members round to 0 are in the whole together, so it can be more than the rows' sum.
    of_shares = (accounts / pl.col("share")).filter(accounts > 0).max().round(6)
    counted, outside = rows.select(
        pl.coalesce(of_shares, accounts.dot(~is_outside), 0), out=accounts.dot(is_outside)
    ).row(0)
    reasons = [f"{whole(outside)} live outside them"] if outside else []
    if before.size is not None and (rest := round(before.size - counted - (outside or 0))):
        if rest < 0:
            reasons.append(f"estimating and rounding each zone adds {whole(-rest)}")
        elif request.locator.by_city:
            reasons.append(f"{whole(rest)} are lost in estimating, rounding and withholding")
        else:
            reasons.append(
                f"{whole(rest)} are lost, as an account counts only as far as its evidence can be "
                "trusted and each zone is rounded"
            )
    return Stage("Counted in the zones", float(counted), "; ".join(reasons))


def _tell_losses(run: Run, located: Located, homes: Assignment) -> None:
    publisher, placed = run.request.publisher, len(homes.users)
    lost, fewest = run.accounts.height - placed, max(publisher.min_count, 1)
    say = warn if lost >= fewest else note
    say(f"Placed {publisher.in_words(placed)} accounts; {publisher.in_words(lost)} could not be placed.")
    outsiders = (
        float(homes.rows.filter(pl.col("tilt") > 0)["probability"].sum()) if "tilt" in homes.rows else 0
    )
    if outsiders >= max(fewest, (1 - _NEARLY_ALL) * placed):
        warn(f"  Of the placed, {publisher.in_words(outsiders)} seem to live outside the posts' area.")
    known, of = (
        publisher.head_count(count)
        for count in (float(located.places["probability"].sum()), placed - outsiders)
    )
    if known and of and known < _NEARLY_ALL * of:
        part = f"about {round(20 * known / of) / 20 or 0.01:.0%}"
        note(
            f"The posts show the home of {part} of the placed accounts. Each city's homes stand for the rest."
            if run.request.locator.by_city
            else f"Each counts only as far as its evidence can be trusted, so the table holds {part} of them."
        )


def _check_list(request: Request, homes: Assignment) -> None:
    if request.members is None:
        return
    if not homes.users.is_in(request.members.implode()).any():
        raise InputError("No account that --only lists has evidence of a home. Check that the ids match.")
    if isinstance(request.locator, ByAreas):
        warn(
            "If the accounts of --only were chosen by their words or mentions, those also help to place "
            "them, which exaggerates the differences between zones. --matching hides the words it selects by."
        )


def _publication(
    question: Question,
    run: Run,
    posts: list[Stage],
    tables: list[_Table],
    calendar: Calendar | None,
    advice: str | None,
    activity: pl.DataFrame,
) -> Publication:
    request, group, min_count = question.request, question.group, question.request.publisher.min_count
    table = pl.concat(one.rows for one in tables)
    is_selected = question.topic is not None and _is_selected_by_topic(activity)
    if table.is_empty():
        warn(f"Nothing can be shown with a minimum count of {min_count:g}.")
    elif group and not any(one.stages[2].size for one in tables):  # which does not tell whether it is empty
        few = f"Fewer than {min_count:g}" if min_count > 1 else "No"
        warn(f"{few} placed accounts are in the group. Check what selects it.")
    elif question.mean and not table["mean_low"].count():
        warn(
            f"Too few accounts have values of `{question.mean}` that differ for any mean to have an interval."
        )
    fullest = max(tables, key=lambda one: one.stages[0].size or 0)
    accounts = [
        fullest.stages[0]._replace(label=f"Accounts in {fullest.period}") if calendar else fullest.stages[0],
        *fullest.stages[1:],
    ]
    stages = [
        {"period": one.period}
        | {stage.label.lower(): stage.size and round(stage.size) for stage in one.stages}
        for one in tables
    ]
    terms = {
        "rate": f"Of the accounts that live in the zone, the part that are {group}.",
        "share": f"The zone's part of the {group}, among those that live in the zones.",
        "accounts": f"The {group}, by where they live.",
        "all_accounts": "All the accounts that live in the zone.",
    }
    return Publication(
        table.drop("^weighted_total$") if is_selected else table,
        CHART,
        request.zones,
        request.title or _title(question),
        _subtitle(question, tables[0]),
        words.methods_paragraph(run, posts, accounts, _methods(question, is_selected)),
        words.CAVEAT,
        min_count,
        measure=question.measure,
        funnels={"Posts": posts} | ({} if calendar else {"Accounts": tables[0].stages}),
        findings=[*filter(None, (_weighted_sentences(one, is_selected) for one in tables))],
        advice=advice,
        terms=_TERMS | (terms if group else {}),
        periods=sorted([*(period.name for period in calendar.periods), *calendar.gaps]) if calendar else [],
        more_tables={"Accounts in each period": pl.DataFrame(stages, infer_schema_length=None)}
        if calendar
        else {},
    )


def _is_selected_by_topic(activity: pl.DataFrame) -> bool:
    """Whether the corpus seems to have been collected by the words of `--matching`. If so, it says so."""
    matches = activity.group_by("user").agg(pl.col("matches").sum())["matches"]
    is_every_post = matches.sum() >= _NEARLY_EVERY_POST * int(activity["texts"].sum())
    if not is_every_post and (matches > 0).sum() < _NEARLY_EVERY_ACCOUNT * len(matches):
        return False
    warn(
        f"Nearly every {'post' if is_every_post else 'account'} matches, so the corpus seems to have been "
        "selected by these words. Its rates say nothing about people in general, and no total of people "
        "is given."
    )
    return True


def _title(question: Question) -> str:
    if question.mean:
        what = f"Mean {question.mean}, by where the accounts live"
    elif question.topic:
        what = f"Who posted “{question.topic.pattern}”, by where they live"
    else:
        who = "visitors" if question.visit else "selected accounts" if question.group else "accounts"
        what = f"Where the {who} live"
    return what + (f", {question.per} by {question.per}" if question.per else "")


def _subtitle(question: Question, first: _Table) -> str:
    request, who = question.request, question.group or "accounts"
    counted = "" if question.per else f"{whole(first.stages[-1].size)} "
    what = {
        "share": f"Share of {counted}{who}, by zone of residence",
        "rate": f"A{who[1:]}, as a share of each zone's accounts",
        "mean": f"Mean {question.mean} of {who}, by zone of residence",
    }[question.measure]
    when = words.dates(request.reading.get("start"), request.reading.get("end"))
    return f"{what}, estimated from {_EVIDENCE[type(request.locator)]}{when}"


def _methods(question: Question, is_selected: bool) -> list[str]:
    per, measure, census = question.per, question.measure, question.census
    is_hidden, locator = question.request.publisher.min_count > 1, question.request.locator
    is_saved = isinstance(locator, ByAreas) and locator.model is not None
    sentences = {
        "Each account counted toward a zone by its estimated probability of living there, so counts are "
        "expected numbers of residents. Shares are of the accounts inside the zones.": True,
        f"An account counted in a {per} only if it was being observed then, and changed zone only if its "
        "geotags showed a move. As light posters' moves are missed, the moves found were scaled up to their "
        "rate among the accounts that often posted from home.": per,
        f"We counted the {question.group}; a rate is their part of a zone's accounts.": question.group,
        "Posts made on trips there were not used to place homes.": question.visit,
        "The matching words were masked before accounts were placed"
        + ", unless the model knew them and the other words agreed" * is_saved
        + ".": question.topic and isinstance(locator, ByAreas),
        f"For the mean of “{question.mean}”, each account counted once, by its own mean"
        + ", and extreme values were top-coded so that no one account shows" * is_hidden
        + ".": question.mean,
        f"So that uncertain homes would not flatten the differences, the zones' {measure}s were estimated "
        "by ridge regression on the accounts' probabilities of living in each.": measure != "share",
        f"A zone's representation is its share of all accounts over its census share "
        f"(“{census and census.name}”), and its weight is the inverse; neither is given for zones with "
        "almost no residents.": census,
        f"The overall {measure} weights each zone's by its population.": census and measure != "share",
        "Nearly the whole corpus matched, so no total of people is given.": census and is_selected,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _weighted_sentences(table: _Table, is_selected: bool) -> str:
    """The rate and the mean weighted to the census, and the group's size in people."""
    lead, sentences = f"Weighted to the census{f' for {table.period}' if table.period else ''},", []
    for name, row in table.weighted.items():
        value, low, high = (row[name + end] for end in ("", "_low", "_high"))
        if low is None:
            continue
        figure, bounds = percent(value), interval(low, high)
        if name == "mean":
            digits = 1 - math.floor(math.log10(high - low or 1e-3))
            figure, least, most = (number(one and round(one, digits)) for one in (value, low, high))
            bounds = f"{least} to {most}"
        found = f"{bounds} (95% interval)" if value is None else f"{figure} (95% interval {bounds})"
        sentences.append(
            f"{lead} the {name} is {found} among the {whole(row['population'])} residents of the rows that "
            "have one."
        )
        if name == "rate" and value is not None and not is_selected:
            people, least, most = (
                whole(significant(part * row["population"], 3)) for part in (value, low, high)
            )
            sentences.append(f"Population-weighted total: {people} people (95% interval {least} to {most}).")
    return " ".join(sentences)
