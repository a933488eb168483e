"""A whole count, from posts to what may be published. Nothing about one account outlives it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import polars as pl

from hometown.core.engine import Engine
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.options import Source
from hometown.core.partitions import Partitions
from hometown.counts import visited
from hometown.counts.advice import advise_coarser_zones
from hometown.counts.cohort import Cohort
from hometown.counts.disclosure import head_count
from hometown.counts.estimators import ByAreas, ByHomes, Located, require_residents
from hometown.counts.filters import whole_timelines
from hometown.counts.funnel import Stage, post_stages, tell_losses
from hometown.counts.groups import (
    account_activity,
    check_group,
    group_members,
    is_selected_by_topic,
    trip_posts,
)
from hometown.counts.periods import CalendarPeriod, find_periods
from hometown.counts.plan import CountPlan
from hometown.counts.relocation import Residences, follow_moves
from hometown.counts.rows import publishable_rows
from hometown.io.posts.corpus import Corpus, open_corpus
from hometown.io.posts.schema import LOCAL_TIME


@dataclass(frozen=True)
class PeriodCount:
    """The publishable result for one period, or for all posts."""

    period: str | None
    rows: pl.DataFrame
    funnel: list[Stage]


@dataclass(frozen=True)
class CountResult:
    """All that the table, the figure and the report are made from."""

    plan: CountPlan
    post_funnel: list[Stage]
    counts: list[PeriodCount]
    whole_timelines_only: bool
    skipped_periods: list[str]
    """Those in which too few accounts posted."""
    advice: str | None
    """What to try instead, if the zones are too fine for most accounts to be shown."""
    selected_by_topic: bool
    """Nearly every post or account matches, so the rates say nothing of people in general."""

    @property
    def measure(self) -> Literal["share", "rate", "mean"]:
        """The column that a map should show."""
        return "mean" if self.plan.mean else "rate" if self.plan.grouped else "share"

    @property
    def group_name(self) -> str | None:
        """Who is counted, if not all accounts."""
        plan = self.plan
        traits = [
            *([f"that posted in {plan.visit}"] if plan.visit else []),
            *([f"with a post that matches “{plan.topic.pattern}”"] if plan.topic else []),
            *(["on a given list"] if plan.members is not None else []),
        ]
        return f"accounts {', and '.join(traits)}" if traits else None

    def keyed_table(self) -> pl.DataFrame:
        """The table, with each zone's `key`."""
        if not self.plan.per:
            return self.counts[0].rows
        return pl.concat(
            count.rows.clone().insert_column(5, pl.lit(count.period).alias("period")) for count in self.counts
        )

    def table(self) -> pl.DataFrame:
        return self.keyed_table().drop("key")


def run_count(source: Source, plan: CountPlan) -> CountResult:
    """Read the posts, find where the accounts live, and count each period."""
    estimator, numbers = plan.estimator, [plan.mean] if plan.mean else []
    fields = {*estimator.fields, *(visited.FIELDS if plan.visit else ()), *(["text"] if plan.topic else ())}
    if (plan.per or plan.visit) and not isinstance(estimator, ByHomes):  # posts without a point have no clock
        fields |= {"time", LOCAL_TIME}
    integer_users = isinstance(estimator, ByHomes) and plan.members is None  # listed ids are text
    kernels = estimator.kernels if isinstance(estimator, ByHomes) else None
    with open_corpus(
        source, fields, plan.reading, numbers=numbers, integer_users=integer_users, kernels=kernels
    ) as read:
        corpus = read if plan.all_authors else whole_timelines(read, source, plan.min_count)
        _check_corpus(plan, corpus)
        posts = plan.visit.mark(corpus.posts) if plan.visit else corpus.posts
        periods, skipped = find_periods(posts, plan.per, min_count=plan.min_count) if plan.per else ([], [])
        activity = account_activity(plan, posts)
        located, residences = _locate(plan, replace(corpus, posts=_evidence(plan, posts)))
        read.posts.discard()
    unused = located.set_aside + trip_posts(plan, activity)
    tell_losses(unused, activity["user"].n_unique(), located, plan.min_count, by_city=estimator.by_city)
    check_group(plan, activity, located)
    counts = _count_periods(plan, activity, residences, periods)
    if selected := is_selected_by_topic(plan, activity):
        counts = [replace(count, rows=count.rows.drop("^weighted_total$")) for count in counts]
    members = located.places
    if plan.grouped:
        members = members.filter(pl.col("user").is_in(group_members(plan, activity, activity).implode()))
    if not any(count.rows.height for count in counts) and not plan.grouped:
        warn(f"Nothing can be shown with a minimum count of {plan.min_count:g}.")
    if advice := advise_coarser_zones(members, counts[-1].rows, plan.zones, plan.min_count):
        warn(advice)
    return CountResult(
        plan, post_stages(corpus.statistics, unused), counts, corpus is not read, skipped, advice, selected
    )


def _check_corpus(plan: CountPlan, corpus: Corpus) -> None:
    plan.estimator.check(corpus)
    if plan.topic and not corpus.filled["text"]:
        raise InputError("--matching needs text, and the posts have none. Name it with `--column text=NAME`.")
    if plan.mean and not corpus.filled[plan.mean]:
        raise InputError(f"--mean needs numbers, and `{plan.mean}` holds none.")


def _evidence(plan: CountPlan, posts: Partitions) -> Partitions:
    """What selects the group must not also place its members."""
    if plan.visit:
        posts = posts.view(visited.without_trips)
    if plan.topic and isinstance(plan.estimator, ByAreas):
        posts = plan.topic.hidden_in(posts)
    return posts


def _locate(plan: CountPlan, corpus: Corpus) -> tuple[Located, Residences]:
    estimator = plan.estimator
    located = estimator.locate(corpus, plan.zones)
    require_residents(located)
    if not plan.per or estimator.radius_m is None:
        return located, Residences(located.places)
    if not corpus.filled["lat"]:
        warn("Only exact points can show a move, and the posts have none. Each account keeps one home.")
        return located, Residences(located.places)

    def estimate(posts: Partitions) -> pl.DataFrame:
        return estimator.locate(replace(corpus, posts=posts), plan.zones).places

    return located, follow_moves(corpus.posts, located.places, estimate, radius_m=estimator.radius_m)


def _count_periods(
    plan: CountPlan, activity: pl.DataFrame, residences: Residences, periods: list[CalendarPeriod]
) -> list[PeriodCount]:
    """A count for each period, or one for all posts."""
    # Accounts are matched many times from here on, which is much quicker by number than by name.
    number = pl.col("user").hash()
    usual, stays, scale = residences
    stays = None if stays is None else stays.with_columns(number)
    cohort = Cohort.of(usual.with_columns(number), stays, scale, by_city=plan.estimator.by_city)
    plan = replace(plan, members=None if plan.members is None else plan.members.hash())
    activity = activity.with_columns(number)
    count = partial(_count_period, plan, activity, cohort, activity["user"].n_unique())
    if not periods:
        return [count()]
    with Engine() as engine:
        tasks = list(zip(periods, cohort.unseen_moves(periods), strict=True))
        return list(engine.map(lambda task: count(*task), tasks, label="Counting periods"))


def _count_period(
    plan: CountPlan,
    activity: pl.DataFrame,
    cohort: Cohort,
    accounts: int,
    period: CalendarPeriod | None = None,
    unseen: pl.DataFrame | None = None,
) -> PeriodCount:
    in_period = activity.filter(first=period.first) if period and (plan.grouped or plan.mean) else activity
    assignment, placed = cohort.assignment(period), cohort.users
    # An account that was silent in a period had no chance to join a group by what it posted then.
    if period and (plan.topic or (plan.visit and not plan.visit.dated)):
        assignment = assignment.filter(pl.col("user").is_in(in_period["user"].implode()))
        cells, accounts, placed = cohort.cells_of(assignment), in_period.height, assignment["user"].unique()
        unseen = None if unseen is None else unseen.filter(pl.col("user").is_in(placed.implode()))
    else:
        cells = cohort.cells(period)
    group = group_members(plan, activity, in_period) if plan.grouped else None
    values = in_period.select("user", "value") if plan.mean else None
    listing = plan.listing(cells["key"])
    rows = publishable_rows(
        assignment, listing, min_count=plan.min_count, group=group, values=values, cells=cells, unseen=unseen
    )

    heads = {"Accounts": accounts, "Placed": len(placed)}
    if group is not None:
        heads["In the group"] = int(placed.is_in(group.implode()).sum())
    funnel = [Stage(label, head_count(count, plan.min_count)) for label, count in heads.items()]
    funnel.append(Stage("Counted in the zones", float(rows.drop_nulls("share_low")["accounts"].sum())))
    return PeriodCount(period.name if period else None, rows, funnel)
