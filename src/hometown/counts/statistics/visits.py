"""`flows --kind visits`: the part of each zone's accounts that posted in each destination."""

from datetime import date

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.core.partitions import in_batches
from hometown.counts import destinations
from hometown.counts.assignment import ALL, GROUPS, POOLED, UNPLACED, Assignment, evidence
from hometown.counts.destinations import Destinations, Visits
from hometown.counts.estimator import Totals, expected, proportions, regressed
from hometown.counts.locators import Located, require_residents
from hometown.counts.pairs import COLUMNS, Pairs, key, margins
from hometown.counts.publisher import Publisher
from hometown.counts.run import LABELS, Request, Run
from hometown.counts.words import dates, share_in_words
from hometown.counts.zoning import LEAST_CELLS_ACROSS
from hometown.io.zones import NOWHERE, Zones
from hometown.report.publication import Publication
from hometown.report.tables import whole

# Fewer travellers from one city say too little of how its zones differ to be worth a regression.
_FEWEST_TRAVELLERS = 10
# Where every visitor was there only at home, they must stand for the others after all.
_TINY = 1e-6
_ENDS = ("zone", "destination")


def count_visits(
    request: Request,
    *,
    places: Zones | None,
    first_day: date | None,
    last_day: date | None,
    with_margins: bool,
) -> Publication:
    """Find who posted in each destination, and where they live.

    Args:
        request: The shared options.
        places: The destinations, if they are not the zones.
        first_day: The first day on which a post is a visit.
        last_day: The last such day.
        with_margins: Whether the totals are rows of the table.
    """
    publisher, ends = request.publisher, places or request.zones
    with request.open(destinations.FIELDS, dated=True, by_scale=True) as run:
        accounts = run.count_members()
        _require_visits(run, first_day, last_day)
        where = Destinations.of(ends, first_day, last_day, are_home_zones=places is None)
        marked = where.marked(run.corpus.posts)
        run.corpus.posts.discard()
        located = run.locate(marked.view(destinations.without_trips), remark=", when placing homes")
        require_residents(located)
        _require_fine_points(located, ends)
        located = located._replace(places=run.of_members(located.places))
        run.unused["on a trip, when placing homes"] = sum(
            marked.map(destinations.trip_posts, label="Counting trips")
        )
        visits = Visits.of(marked, located.places.filter(request.locator.by_city))
        marked.discard()
    homes = Assignment.of(located.places, by_city=request.locator.by_city)
    del located
    homes = homes.pooled(publisher.shown(evidence(homes.rows, "zone")))
    unplaced = run.of_members(run.accounts).join(homes.users.to_frame(), on="user", how="anti")
    nowhere = Assignment.of(
        unplaced.with_columns(key=UNPLACED, probability=1.0, is_evidence=True), by_city=False
    )
    origins = expected(homes.rows, "zone").plus(expected(nowhere.rows, "zone"))
    tables = [margins(origins.plus(origins.by(zone=ALL)), publisher).with_columns(destination=key(ALL))]
    rows_each = 2 * homes.rows.height / len(homes.users)
    for pairs, at_home in in_batches("destination", *visits, rows_each=rows_each):
        batch = Visits(pairs, at_home)
        totals = visitors(homes, batch, by_city=request.locator.by_city).plus(
            visitors(nowhere, batch, by_city=True)
        )
        tables += _published(totals, origins, run.of_members(pairs), publisher)
    table = Pairs.labelled(pl.concat(tables, how="diagonal"), request.zones, ends)
    when, seen = dates(first_day, last_day), run.of_members(visits.pairs)["user"].n_unique()
    return table.publication(
        run,
        {"Accounts": accounts, "Placed": len(homes.users), "Seen in a destination": seen},
        with_margins=with_margins,
        title="Where the accounts go",
        subtitle=f"Share of each home zone's accounts that posted in each destination{when}",
        who="posted in any one destination",
        methods=[
            f"A visit is a post{when} from inside a destination, or with a place tag there that is no "
            "larger than it.",
            "Each visitor counted once. Posts on trips beyond the account's city did not place its home, "
            "and the zones' rates of such trips were estimated by ridge regression on the accounts' "
            "probabilities of living in each.",
        ],
        findings=_findings(table),
        terms={
            "share": "Of the accounts that live in the origin, the part that posted in the destination.",
            "visitor_share": "Of the destination's visitors, the part that lives in the origin.",
            LABELS[
                UNPLACED
            ]: "Accounts whose posts do not tell where they live, such as those with only place tags.",
        },
        destinations=places,
    )


def visitors(homes: Assignment, visits: Visits, *, by_city: bool) -> Totals:
    """For each `zone` and `destination`, the residents who posted there. `count --visited` uses it too.

    A trip played no part in placing its traveller, so it is regressed. Other visits did, and are weighted.
    Homes that are areas are too uncertain for that, so then all visits are regressed.
    """
    rows = homes.rows.join(
        homes.numbered(visits.pairs.select("user", "destination", "on_trip")), on="account"
    )
    is_trip = pl.col("on_trip") | (not by_city)
    travellers = ((pl.col("probability") + pl.col("unplaced")) * is_trip).sum().over("city", "destination")
    rows = rows.with_columns(is_regressed=is_trip & (travellers.round(3) >= _FEWEST_TRAVELLERS))
    trips, rows = rows.filter("is_regressed"), rows.filter(~pl.col("is_regressed"))
    # Visitors whose homes do not show never post from home, so one who was there only at home is unlike them.
    at_home = homes.numbered(visits.at_home.select("user", *_ENDS, "at_home"))
    probability = pl.col("probability")
    rows = rows.join(at_home, on=["account", *_ENDS], how="left").with_columns(
        donor=pl.max_horizontal(probability - pl.col("at_home").fill_null(0), _TINY * probability)
    )
    cities = homes.rows.partition_by("city", as_dict=True) if trips.height else {}
    parts = []
    for (destination,), went in trips.partition_by("destination", as_dict=True).items():
        residents = pl.concat(cities[city,] for city in went["city"].unique().sort())
        totals = regressed(residents, homes.marking(went["account"]).astype(float))
        parts.append(totals.by("zone", destination=destination))
    return expected(rows, *_ENDS, within=["destination"]).plus(*parts)


def _published(
    totals: Totals, origins: Totals, pairs: pl.DataFrame, publisher: Publisher
) -> list[pl.DataFrame]:
    """The cells and margins of some destinations."""
    is_shown = (pl.col("evidence") >= publisher.min_count) & (pl.col("zone") != POOLED)
    named, pools = totals.where(is_shown), totals.where(~is_shown).by("destination", zone=POOLED)
    # All who were there are known, wherever they live.
    counts = pairs.group_by("destination").agg(total=pl.len().cast(pl.Float64))
    sums = dict.fromkeys(("own", "evidence", "weighted"), "total")
    everyone = Totals(counts.with_columns(**sums, squares=0.0), np.zeros((counts.height, GROUPS)))

    cells = publisher.rounded(proportions(named.plus(pools), everyone))
    cells = publisher.with_proportion(publisher.summing_to_one(cells, "destination"), "visitor_share")
    is_pool = pl.col("zone") == POOLED
    cells = cells.with_columns(
        evidence=pl.when(is_pool).then(pl.min_horizontal("part", "whole")).otherwise("evidence")
    )
    shares = publisher.with_proportion(publisher.rounded(proportions(named, origins)), "share")
    cells = cells.join(shares.select(*_ENDS, *COLUMNS[2:]), on=_ENDS, how="left", suffix="_of_origin")
    cells = cells.with_columns(accounts=pl.coalesce("accounts_of_origin", "accounts"))
    cells = cells.filter(publisher.can_show(), pl.col("accounts") > 0)
    return [
        cells.select(*_ENDS, *COLUMNS[2:], "^visitor_share.*$"),
        margins(everyone, publisher).with_columns(zone=key(ALL)),
    ]


def _require_visits(run: Run, first_day: date | None, last_day: date | None) -> None:
    if not run.corpus.filled["lat"] and not run.corpus.filled["place_west"]:
        raise InputError("Visits need exact points or place tags, and the posts have neither.")
    if not (first_day or last_day):
        return
    if run.first_day is None:
        raise InputError("--visited-from and --visited-to need times, and the posts have none.")
    if (first_day or date.min) > run.last_day or (last_day or date.max) < run.first_day:
        raise InputError(f"The posts run from {run.first_day} to {run.last_day}, outside the visits' dates.")


def _require_fine_points(located: Located, places: Zones) -> None:
    if places.width_m < LEAST_CELLS_ACROSS * located.grid_m:
        raise InputError(
            f"The posts' coordinates are rounded to a grid of about {located.grid_m:,.0f} m, which is too "
            f"coarse for destinations about {places.width_m:,.0f} m across. Use larger ones."
        )


def _findings(table: Pairs) -> list[str]:
    findings = []
    for row in table.busiest():
        findings.append(
            f"{row['label']} had most visitors: {whole(row['accounts'])} accounts, residents included."
        )
        origins = table.cells.filter(destination=row["destination"])
        for origin, words in ((NOWHERE, "live outside the zones"), (UNPLACED, "cannot be placed")):
            cells = origins.filter(origin=LABELS[origin]).to_dicts()
            findings += [
                f"Of its visitors, {share_in_words(cell, 'visitor_share')} {words}." for cell in cells
            ]
    return findings
