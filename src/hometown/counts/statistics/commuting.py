"""`flows --kind work`: each account's probability of living in one zone and working in another."""

from dataclasses import replace

import polars as pl

from hometown.core.messages import warn
from hometown.core.models import Model
from hometown.core.partitions import in_batches
from hometown.counts.assignment import ALL, Assignment
from hometown.counts.locators import ByHomes, Located, located_homes, require_residents, scale_of
from hometown.counts.pairs import Pairs, one_destination_each
from hometown.counts.relocation import is_near
from hometown.counts.run import Request, Run
from hometown.counts.words import share_in_words
from hometown.counts.zoning import in_zones
from hometown.homes.labels import HIT_M
from hometown.homes.method import FIELDS, require_exact_points
from hometown.homes.methods.ranker.method import Ranker
from hometown.report.publication import Publication

_FEW_WORKERS = 0.1
# Four fifths of the pairs are under this many accounts, and hold 0.3% of them in all.
_NEGLIGIBLE = 0.001
_PLACE = ("user", "lat", "lon", "key", "probability")


def count_commutes(request: Request, *, work_model: Model | None, with_margins: bool) -> Publication:
    """Find both ends of each account's commute, and add them up."""
    with request.open(FIELDS) as run:
        require_exact_points(run.corpus)
        accounts = run.count_members()
        located, work = _locate_both(run, work_model)
    require_residents(located)
    homes = Assignment.of(located.places, by_city=True)
    candidates = located.places.select(_PLACE).filter(pl.col("probability") > _NEGLIGIBLE)
    del located
    rows = commutes(homes, candidates, work)
    del candidates, work
    cells, origins = one_destination_each(rows, request.publisher)
    workers = float(origins.cells.filter(zone=ALL)["total"].sum())
    if workers < _FEW_WORKERS * len(homes.users):
        warn(f"Under {_FEW_WORKERS:.0%} of the accounts post from work, and they may be unlike the rest.")
    pairs = Pairs.labelled(cells, request.zones, request.zones)
    findings = [
        f"Of the accounts with a work place, {share_in_words(row)} work in {row['label']}."
        for row in pairs.busiest()
    ]
    model = "a separately trained model" if work_model else "the bundled model"
    return pairs.publication(
        run,
        {"Accounts": accounts, "Placed": len(homes.users), "Counted as workers": workers},
        with_margins=with_margins,
        title="Where the accounts work",
        subtitle="Share of each home zone's working accounts, by zone of work",
        who="have both a home and a work place",
        methods=[
            f"Work places were ranked with {model}, and each account counted toward a pair of zones by the "
            "product of its probabilities of living in one and of working at another place in the other.",
            "Shares are of the origin's accounts that have a work place.",
        ],
        findings=[*findings, *pairs.withheld(request.publisher.min_count)],
        terms={
            "share": "Of the origin's accounts with a work place, the part that works in the destination."
        },
    )


def _locate_both(run: Run, work_model: Model | None) -> tuple[Located, pl.DataFrame]:
    """The members' candidate homes, and all candidate work places. The default method finds both at once."""
    from hometown.homes.methods.ranker.estimate import rank_homes_and_work
    from hometown.places.candidates import extract_places

    locator, zones = run.request.locator, run.request.zones
    is_ranked = isinstance(locator, ByHomes) and locator.choice.method is Ranker
    extracted = extract_places(run.corpus.posts, scale_of(zones))
    if is_ranked:
        run.corpus.posts.discard()
    home_model = locator.model if isinstance(locator, ByHomes) and is_ranked else None
    homes, work = rank_homes_and_work(extracted, home_model, work_model)
    del extracted
    located = located_homes(homes, zones) if is_ranked else locator.locate(run.corpus, zones)
    run.unused += located.set_aside
    offices = work.places.select("user", "lat", "lon", pl.col("probability").cast(pl.Float64))
    if is_ranked and not work.grid_m:  # the same places in the same order
        offices = offices.with_columns(located.places["key"].head(offices.height))
    else:
        offices = in_zones(offices, zones, work.grid_m)
    return located._replace(places=run.of_members(located.places)), offices.select(_PLACE).filter(
        pl.col("probability") > _NEGLIGIBLE
    )


def commutes(assignment: Assignment, homes: pl.DataFrame, work: pl.DataFrame) -> pl.DataFrame:
    """Rows like the assignment's for each pair, from the candidate places. No place is both home and work."""
    # Only those who post from home tell of commuting, so they stand for their city's other accounts.
    stands_for = pl.col("unplaced").sum().over("city") / pl.col("probability").sum().over("city")
    assignment = replace(assignment, rows=assignment.rows.with_columns(unplaced=stands_for))
    batches = in_batches("account", assignment.rows, *map(assignment.numbered, (homes, work)), rows_each=3)
    return pl.concat(_pairs(*batch) for batch in batches)


def _pairs(origins: pl.DataFrame, homes: pl.DataFrame, work: pl.DataFrame) -> pl.DataFrame:
    work = work.filter(pl.col("probability") > 0).with_row_index("place")
    same = (
        work.lazy()
        .drop("probability")
        .join(homes.lazy().drop("key"), on="account", suffix="_place")
        .filter(is_near(HIT_M))
        .group_by("place")
        .agg(is_home=pl.col("probability").sum().clip(upper_bound=1))
    )
    is_home = pl.col("is_home").fill_null(0)
    works_there = pl.min_horizontal("probability", 1 - is_home)
    # Given that the account works at a place, its other places share the whole probability of being the home.
    part = works_there / (1 - is_home).clip(1e-9)
    ends = (
        work.lazy()
        .join(same, on="place", how="left")
        .group_by("account", destination=pl.col("key").cast(pl.Int64))
        .agg(part=part.sum(), at_home=(part * is_home).sum())
    )
    one_place = pl.col("at_home") * (pl.col("zone") == pl.col("destination"))
    both = pl.col("probability") * pl.col("part") - one_place
    rows = origins.lazy().join(ends, on="account")
    rows = rows.with_columns(
        probability=both,
        support=pl.min_horizontal("support", both / pl.col("probability")),
        unplaced=both * pl.col("unplaced"),
    )
    return (
        rows.filter(pl.col("probability") + pl.col("unplaced") > _NEGLIGIBLE)
        .drop("part", "at_home")
        .collect()
    )
