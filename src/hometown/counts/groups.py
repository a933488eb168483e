"""Who is in the group that a count is of, and each account's value to average."""

from collections import Counter
from functools import partial, reduce

import polars as pl

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.partitions import Partitions
from hometown.counts.disclosure import head_count
from hometown.counts.estimators import ByAreas, Located
from hometown.counts.periods import SPANS, day_of
from hometown.counts.plan import CountPlan

# From these shares of matching posts or accounts, the corpus was most likely collected by those words.
_NEARLY_EVERY_POST, _NEARLY_EVERY_ACCOUNT = 0.8, 0.95


def account_activity(plan: CountPlan, posts: Partitions) -> pl.DataFrame:
    """What each account did, for choosing the group and for the mean.

    If those differ by period, an account has a row for each one in which it posted, named by its `first` day.
    """
    summaries = _summaries(plan)
    per = plan.per if plan.grouped or plan.mean else None
    return pl.concat(posts.map(partial(_activity, summaries, per), label="Listing accounts"))


def _summaries(plan: CountPlan) -> dict[str, pl.Expr]:
    summaries: dict[str, pl.Expr] = {}
    if plan.visit:
        summaries |= {"visited": pl.col("visit").any(), "trip_posts": pl.col("on_trip").sum()}
    if plan.topic:
        summaries |= {"matches": plan.topic.matches().sum(), "texts": pl.col("text").count()}
    if plan.mean:
        value = pl.col(plan.mean).cast(pl.Float64, strict=False)
        summaries["value"] = pl.when(value.is_finite()).then(value).mean()
    return summaries


def _activity(summaries: dict[str, pl.Expr], per: str | None, posts: pl.DataFrame) -> pl.DataFrame:
    periods = [day_of(posts).dt.truncate(SPANS[per][0]).alias("first")] if per else []
    return posts.group_by("user", *periods).agg(**summaries)


def trip_posts(plan: CountPlan, activity: pl.DataFrame) -> Counter[str]:
    """The posts that were set aside as made on a trip, as that number may be published."""
    if not plan.visit:
        return Counter()
    trips = activity.filter(pl.col("trip_posts") > 0)
    if trips["user"].n_unique() < plan.min_count:
        return Counter()
    posts = head_count(int(trips["trip_posts"].sum()), plan.min_count)
    return Counter({"on a trip to the visited region": round(posts or 0)})


def group_members(plan: CountPlan, activity: pl.DataFrame, in_period: pl.DataFrame) -> pl.Series:
    """The accounts that pass every filter. A visit with dates counts in all periods."""
    passing = [] if plan.members is None else [plan.members]
    if plan.visit:
        passing.append((activity if plan.visit.dated else in_period).filter("visited")["user"])
    if plan.topic:
        passing.append(in_period.filter(pl.col("matches") > 0)["user"])
    return reduce(lambda group, users: group.filter(group.is_in(users.implode())), passing).unique()


def check_group(plan: CountPlan, activity: pl.DataFrame, located: Located) -> None:
    """Say that a group is too small, but not whether it is empty."""
    if not plan.grouped:
        return
    placed = located.places["user"].unique()
    if plan.members is not None and not placed.is_in(plan.members.implode()).any():
        raise InputError("No account that --only lists has evidence of a home. Check that the ids match.")
    if placed.is_in(group_members(plan, activity, activity).implode()).sum() < max(plan.min_count, 1):
        few = f"Fewer than {plan.min_count:g}" if plan.min_count > 1 else "No"
        warn(f"{few} placed accounts are in the group. Check what selects it.")
    if plan.members is not None and isinstance(plan.estimator, ByAreas):
        warn(
            "If the accounts of --only were chosen by their words or mentions, those also help to place "
            "them, which exaggerates the differences between zones. --matching hides the words it selects by."
        )


def is_selected_by_topic(plan: CountPlan, activity: pl.DataFrame) -> bool:
    """Whether the corpus seems to have been collected by the words of `--matching`. If so, it says so."""
    if not plan.topic:
        return False
    matches = activity.group_by("user").agg(pl.col("matches").sum())["matches"]
    if matches.sum() >= _NEARLY_EVERY_POST * int(activity["texts"].sum()):
        what = "post"
    elif (matches > 0).sum() >= _NEARLY_EVERY_ACCOUNT * len(matches):
        what = "account"
    else:
        return False
    warn(
        f"Nearly every {what} matches, so the corpus seems to have been selected by these words. Its rates "
        "say nothing about people in general, and no total of people is given."
    )
    return True
