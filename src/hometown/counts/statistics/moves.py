"""`flows --kind moves`: the home before an event against the home after it.

Accounts are chosen by what movers and stayers have alike: a clear, lasting home on each side. Among them, two
different guesses are a move only if the account gave up the old place and took up the new one. If it did
not, one guess is wrong, and the account is left out.
"""

from datetime import date
from functools import partial

import polars as pl

from hometown.core.partitions import Partitions
from hometown.counts.assignment import ALL, MOVED, Assignment, by_account, evidence, pooled
from hometown.counts.estimator import Totals, expected, proportions
from hometown.counts.locators import ByHomes, require_residents
from hometown.counts.pairs import COLUMNS, Pairs, from_all, key, one_destination_each
from hometown.counts.periods import Period
from hometown.counts.publisher import Publisher
from hometown.counts.relocation import (
    LEAST_RISE,
    SETTLED_PROBABILITY,
    dated_points,
    is_near,
    of_accounts_in,
    settled_homes,
)
from hometown.counts.run import LABELS, Request
from hometown.counts.words import share_in_words
from hometown.homes.method import FIELDS
from hometown.report.publication import Publication

_SHORTEST_STAY_DAYS = 14
_FEWEST_DAYS = 3
_RADIUS_M = ByHomes.radius_m
_MOST_CHANCE = 0.001


def count_moves(request: Request, *, event: date, with_margins: bool) -> Publication:
    """Find each account's home before the event and from it on, and count the pairs."""
    with request.open(FIELDS, dated=True) as run:
        accounts = run.count_members()
        homes: list[pl.DataFrame] = []
        run.require_days_round(event, _SHORTEST_STAY_DAYS + 1)
        for period in (Period("before", date.min, event), Period("after", event, date.max)):
            located = run.locate(run.corpus.posts.view(period.posts))
            if not homes:
                require_residents(located)
            homes.append(settled_homes(run.of_members(located.places), _RADIUS_M))
            del located
        found = find_moves(run.corpus.posts, homes[0], homes[1], event)
    compared = Assignment.of(found.with_columns(is_evidence=True), by_city=False)
    rows = compared.numbered(found.rename({"key": "zone"})).join(
        compared.rows.drop("probability", "support"), on=["account", "zone"]
    )
    rows = rows.with_columns(support="probability")
    cells, origins = one_destination_each(rows.drop("moved"), request.publisher)
    cells = pl.concat([cells, _movers(rows, origins, request.publisher)], how="diagonal")
    pairs = Pairs.labelled(cells, request.zones, request.zones)
    findings = [
        f"Of the accounts with a clear home before and after {event}, {share_in_words(row)} moved house."
        for row in pairs.margins.filter(origin=LABELS[ALL], destination=LABELS[MOVED]).to_dicts()
    ]
    return pairs.publication(
        run,
        {"Accounts": accounts, "Clearly at home before and after": len(compared.users)},
        with_margins=with_margins,
        title="Where the accounts moved",
        subtitle=f"Share of each zone's accounts before {event}, by their zone after it",
        who="have a clear home both before and after",
        methods=[
            f"Homes were estimated separately before {event} and from then on.",
            f"We compared the accounts whose home on each side had a probability of at least "
            f"{SETTLED_PROBABILITY:g} and was used on {_FEWEST_DAYS} days or more, over at least "
            f"{_SHORTEST_STAY_DAYS} days.",
            "Different homes were a move only if the account gave up the old place and took up the new one; "
            "otherwise it was left out.",
            "An account that stayed counted by the probability that its place was a home.",
        ],
        findings=[*findings, *pairs.withheld(request.publisher.min_count)],
        terms={
            "share": "Of the origin's accounts before, the part that lived in the destination after.",
            LABELS[MOVED]: "Accounts that moved house, whether or not they left their zone.",
        },
        is_scaled=False,
    )


def _movers(rows: pl.DataFrame, origins: Totals, publisher: Publisher) -> pl.DataFrame:
    """The share of each origin that moved house, within its zone or not. A count may round to 0."""
    shown = publisher.shown(evidence(by_account(rows, "zone"), "zone"))
    homes = pooled(by_account(rows.filter("moved"), "zone"), "zone", shown)
    movers = expected(homes, "zone").plus(expected(from_all(homes), "zone"), origins.emptied())
    cells = publisher.with_proportion(publisher.rounded(proportions(movers, origins)), "share")
    cells = cells.filter(publisher.can_show("all_accounts", "evidence_whole"))
    return cells.select("zone", *COLUMNS[2:], destination=key(MOVED))


def find_moves(posts: Partitions, old: pl.DataFrame, new: pl.DataFrame, event: date) -> pl.DataFrame:
    """`user`, its old zone's `key`, `destination`, `probability` and `moved`, where that can be judged.

    Args:
        posts: With points and times.
        old: The `settled_homes` within `_RADIUS_M`, from the posts before the event.
        new: The same from the later posts.
        event: The first day of the later posts.
    """
    old_homes, new_homes = (
        homes.select("user", "lat", "lon", "certainty").unique("user") for homes in (old, new)
    )
    pairs = old_homes.join(new_homes, on="user", suffix="_place").with_columns(stayed=is_near(_RADIUS_M))
    step = partial(_judged, pairs, (event - date(1970, 1, 1)).days)
    judged = pl.concat(posts.map(step, label="Comparing homes")).join(pairs, on="user")
    # A place that is no home, such as an office, would look the same if its owner had moved.
    stayers = judged.filter("stayed").select(
        "user", moved=False, part=pl.max_horizontal("certainty", "certainty_place")
    )
    movers = judged.filter(~pl.col("stayed"), "moved").select("user", "moved")
    origins = old.select("user", "probability", "key")
    rows = [
        origins.join(stayers, on="user").with_columns(destination="key"),
        origins.join(movers, on="user").join(
            new.select("user", destination="key", part="probability"), on="user"
        ),
    ]
    return pl.concat(rows, how="diagonal").with_columns(pl.col("probability") * pl.col("part")).drop("part")


def _judged(pairs: pl.DataFrame, event: int, posts: pl.DataFrame) -> pl.DataFrame:
    """The accounts whose posts would show a move, and whether they gave up one place for the other."""
    points, pairs = dated_points(posts).lazy(), of_accounts_in(posts, pairs)
    for name, suffix in (("old", ""), ("new", "_place")):
        homes = pairs.lazy().select("user", lat_place=f"lat{suffix}", lon_place=f"lon{suffix}")
        points = points.join(homes, on="user").with_columns(is_near(_RADIUS_M).alias(name)).drop("^.*_place$")
    day, at_old, at_new = pl.col("day"), pl.col("old"), pl.col("new")
    days = points.group_by("user", "day").agg(at_old.any(), at_new.any())
    lived = {"old": at_old & (day < event), "new": at_new & (day >= event)}
    first = {name: pl.when(there).then(day).min() for name, there in lived.items()}
    last = {name: pl.when(there).then(day).max() for name, there in lived.items()}
    # The move may have come some time before or after the event.
    days = days.with_columns(early=day <= last["old"].over("user"), late=day >= first["new"].over("user"))

    def rate(there: pl.Expr, when: str) -> pl.Expr:
        return (there & pl.col(when)).sum() / pl.col(when).sum()

    lasted = [
        (lived[name].sum() >= _FEWEST_DAYS) & (last[name] - first[name] >= _SHORTEST_STAY_DAYS)
        for name in lived
    ]
    # How likely each home's absence from the other side would be, if the account had used both all along.
    sides = {"old": day < event, "new": day >= event}
    chance = [(1 - lived[name].sum() / side.sum()) ** (~side).sum() for name, side in sides.items()]
    gave_up = rate(at_old, "early") >= LEAST_RISE * rate(at_old, "late")
    took_up = rate(at_new, "late") >= LEAST_RISE * rate(at_new, "early")
    # Who goes back to the first place, or was at the second before it, was on a long trip.
    returns = (at_old & (day > last["new"])).sum() + (at_new & (day < first["old"])).sum()
    accounts = days.group_by("user").agg(
        is_judged=pl.all_horizontal(*lasted, chance[0] * chance[1] <= _MOST_CHANCE),
        moved=gave_up & took_up & (returns <= 1),
    )
    return accounts.filter("is_judged").drop("is_judged").collect()
