"""A whole table of flows, from posts to what may be published. Nothing about one account outlives it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.models import Model
from hometown.core.options import Source
from hometown.counts import visited
from hometown.counts.assign import assign
from hometown.counts.disclosure import head_count
from hometown.counts.estimators import require_residents
from hometown.counts.movement import commuting, destinations, matrix
from hometown.counts.movement.homes import settled_homes
from hometown.counts.movement.moves import RADIUS_M, SHORTEST_STAY_DAYS, find_moves
from hometown.counts.movement.study import ALL, MOVED, Funnel, Study, around, in_placing_homes, with_labels
from hometown.homes.method import FIELDS, require_exact_points
from hometown.io.posts.corpus import Corpus
from hometown.io.zones import Zones

FlowKind: TypeAlias = Literal["work", "visits", "moves"]

_FEW_WORKERS = 0.1
_LEAST_HOME = 0.01
_LEAST_CELLS_ACROSS = 4
_COLUMNS = ("origin", "destination", "accounts", "^share.*$", "^visitor_share.*$", "^.*_name$")


@dataclass(frozen=True)
class FlowsPlan:
    """Which flows to count. Each kind has its own settings, and the others' are None."""

    study: Study
    kind: FlowKind
    work_model: Model | None = None
    places: Zones | None = None
    """The destinations of visits, if they are not the zones."""
    first_day: date | None = None
    last_day: date | None = None
    event: date | None = None

    @property
    def destinations(self) -> Zones:
        return self.places or self.study.zones


@dataclass(frozen=True)
class FlowsResult:
    """All that the table, the figure and the report are made from."""

    plan: FlowsPlan
    cells: pl.DataFrame
    margins: pl.DataFrame
    """The same columns, with "(all)" or "(moved)" at one end or both."""
    funnel: Funnel


class _Counted(NamedTuple):
    rows: pl.DataFrame
    set_aside: Counter[str]
    heads: Mapping[str, float]


def run_flows(source: Source, plan: FlowsPlan) -> FlowsResult:
    """Read the posts, find both ends of each account's flow, and add them up."""
    study = plan.study
    with study.open(source, visited.FIELDS if plan.kind == "visits" else FIELDS) as corpus:
        counted = {"work": _commutes, "visits": _visits, "moves": _moves}[plan.kind](plan, corpus)
    origin, destination, accounts = pl.col("origin_key"), pl.col("destination_key"), pl.col("accounts")
    rows = counted.rows.rename({"origin": "origin_key", "destination": "destination_key"})
    rows = rows.with_columns(is_margin=(origin == ALL) | destination.is_in([ALL, MOVED]))
    size = accounts.filter(~pl.col("is_margin")).sum().over(origin)
    rows = rows.sort(origin != ALL, origin < 0, -size, -origin.abs(), destination < 0, -accounts, destination)
    for end, zones in (("origin", study.zones), ("destination", plan.destinations)):
        rows = with_labels(rows, zones, key=f"{end}_key", label=end, name=f"{end}_name")
    cells, margins = (rows.filter(is_margin=wanted).select(_COLUMNS) for wanted in (False, True))
    return FlowsResult(plan, cells, margins, study.funnel(corpus, counted.set_aside, counted.heads))


def _commutes(plan: FlowsPlan, corpus: Corpus) -> _Counted:
    study = plan.study
    require_exact_points(corpus)
    located, work, accounts = commuting.locate_both(study, corpus, plan.work_model)
    study.require_members(accounts)
    require_residents(located)
    rows = commuting.commutes(located.places, work)
    heads = {
        "Accounts": accounts,
        "Placed": located.places["user"].n_unique(),
        "Counted as workers": float((rows["probability"] * rows["weight"]).sum()),
    }
    if heads["Counted as workers"] < _FEW_WORKERS * heads["Placed"]:
        warn(f"Under {_FEW_WORKERS:.0%} of the accounts post from work, and they may be unlike the rest.")
    set_aside = located.set_aside
    del located, work
    return _Counted(matrix.one_destination_each(rows, study.min_count), set_aside, heads)


def _visits(plan: FlowsPlan, corpus: Corpus) -> _Counted:
    study = plan.study
    if not corpus.filled["lat"] and not corpus.filled["place_west"]:
        raise InputError("Visits need exact points or place tags, and the posts have neither.")
    calendar = study.calendar(corpus)
    if plan.first_day or plan.last_day:
        if calendar.first is None:
            raise InputError("--visited-from and --visited-to need times, and the posts have none.")
        if (plan.first_day or date.min) > calendar.last or (plan.last_day or date.max) < calendar.first:
            raise InputError(
                f"The posts run from {calendar.first} to {calendar.last}, outside the visits' dates."
            )
    where = destinations.Destinations.of(
        plan.destinations, plan.first_day, plan.last_day, are_home_zones=plan.places is None
    )
    kept = list(dict.fromkeys(["user", "lat", "lon", *study.estimator.fields, study.estimator.clock]))
    marked = corpus.posts.rewrite(partial(where.mark, kept), label="Finding visits")
    corpus.posts.discard()
    located = study.locate(replace(corpus, posts=marked.view(destinations.without_trips)))
    require_residents(located)
    if plan.destinations.width_m < _LEAST_CELLS_ACROSS * located.grid_m:
        raise InputError(
            f"The posts' coordinates are rounded to a grid of about {located.grid_m:,.0f} m, which is too "
            f"coarse for destinations about {plan.destinations.width_m:,.0f} m across. Use larger ones."
        )
    assignment, set_aside = assign(located.places, by_city=study.estimator.by_city), located.set_aside
    homes = located.places.lazy().filter(pl.col("probability") > _LEAST_HOME, study.estimator.by_city)
    step = partial(
        destinations.list_visits, homes.select("user", "lat", "lon", "key", "probability").collect()
    )
    del located, homes
    visits, at_home, trips = map(pl.concat, zip(*marked.map(step, label="Listing visits"), strict=True))
    del step
    marked.discard()
    visits = study.of_members(visits)
    unplaced = calendar.users.filter(~calendar.users.is_in(assignment["user"].implode()))
    heads = {
        "Accounts": len(calendar.users),
        "Placed": len(calendar.users) - len(unplaced),
        "Seen in a destination": visits["user"].n_unique(),
    }
    on_trips = head_count(trips["posts"].sum(), study.min_count) if trips.height >= study.min_count else 0
    set_aside = set_aside + Counter({"on a trip to a destination": round(on_trips or 0)})
    rows = matrix.many_destinations_each(
        assignment, visits, unplaced, study.min_count, by_city=study.estimator.by_city, at_home=at_home
    )
    return _Counted(rows, in_placing_homes(set_aside), heads)


def _moves(plan: FlowsPlan, corpus: Corpus) -> _Counted:
    study, event = plan.study, plan.event
    assert event is not None
    calendar = study.calendar(corpus)
    before, after = around(event, calendar, least_days=SHORTEST_STAY_DAYS + 1)
    homes, set_aside = [], Counter[str]()
    for period in (before, after):
        located = study.locate(corpus, period)
        if period is before:
            require_residents(located)
        homes.append(settled_homes(located.places, RADIUS_M))
        set_aside += located.set_aside
        del located
    rows = find_moves(corpus.posts, homes[0], homes[1], event)
    heads = {"Accounts": len(calendar.users), "Clearly at home before and after": rows["user"].n_unique()}
    return _Counted(matrix.one_destination_each(rows, study.min_count), set_aside, heads)
