"""`flows --kind evacuation`: where those who left because of an event went."""

from datetime import date

import polars as pl

from hometown.counts import words
from hometown.counts.assignment import ALL, MOVED, POOLED, UNPLACED
from hometown.counts.events.study import Study
from hometown.counts.pairs import COLUMNS, Pairs, key, one_destination_each
from hometown.counts.run import LABELS, Request
from hometown.io.zones import Zones
from hometown.report.publication import Publication


def count_evacuees(
    request: Request, *, event: date, until: date | None, km: float, places: Zones | None, with_margins: bool
) -> Publication:
    """Split each zone's part that ever left, as `displacement` gives it, by where its leavers were seen."""
    study, publisher, places = (
        Study.of(request, event, until, km, as_a_whole=True),
        request.publisher,
        places or request.zones,
    )
    leavers, homes = study.leavers(), study.cohort.homes.rows
    seen = leavers.spells.places
    found = pl.Series(places.locate(seen["lat"].to_numpy(), seen["lon"].to_numpy()), dtype=pl.Int64)
    destination = pl.when(2 * pl.col("radius_m") <= places.width_m).then(found).otherwise(UNPLACED)
    rows = homes.join(seen.select("account", left="probability", destination=destination), on="account")
    rows = rows.with_columns(pl.col("probability") * pl.col("left")).filter(pl.col("probability") > 0)
    sizes = homes.group_by("zone").agg(size=pl.col("probability").sum())
    sizes = pl.concat([sizes, sizes.select(zone=key(ALL), size=pl.col("size").sum())])
    sizes = sizes.with_columns(
        size=pl.Series([publisher.head_count(size) for size in sizes["size"]], dtype=pl.Float64)
    )
    origins = leavers.cells.drop_nulls("displaced").join(sizes.drop_nulls(), on="zone")
    origins = origins.select("zone", "size", pl.col("^displaced.*$").clip(0))

    left, part = pl.col("displaced"), pl.col("share")
    totals = origins.select("zone", destination=key(ALL), accounts="size")
    tables = [
        origins.select(
            "zone",
            "size",
            destination=key(MOVED),
            share=left,
            share_low="displaced_low",
            share_high="displaced_high",
        )
    ]
    if rows.height:
        # The pool of origins with few leavers is not the pool of those with few accounts.
        cells = (
            one_destination_each(rows.drop("left"), publisher)[0]
            .drop_nulls("share_low")
            .filter(pl.col("zone") != POOLED)
        )
        cells = cells.with_columns(part.fill_null(pl.mean_horizontal("share_low", "share_high"))).join(
            origins, on="zone"
        )

        def bound(end: str, side: int) -> pl.Expr:
            gaps = part * (pl.col(f"displaced_{end}") - left), left * (pl.col(f"share_{end}") - part)
            return (part * left + side * (gaps[0] ** 2 + gaps[1] ** 2).sqrt()).clip(0, 1).round(3)

        tables.append(
            cells.select(
                "zone",
                "size",
                "destination",
                share=(part * left).round(3),
                share_low=bound("low", -1),
                share_high=bound("high", 1),
            )
        )
    cells = pl.concat(tables)
    cells = cells.with_columns(accounts=publisher.in_steps((cells["share"] * cells["size"]).to_numpy()))
    cells = cells.filter((pl.col("accounts") > 0) | (pl.col("destination") == MOVED))
    pairs = Pairs.labelled(
        pl.concat([cells.select("zone", *COLUMNS[1:]), totals], how="diagonal"), request.zones, places
    )

    when, everyone = (
        words.dates(event, study.later_days[-1]),
        leavers.cells.filter(zone=ALL).drop_nulls("displaced").to_dicts(),
    )
    findings = [
        f"At some time{when}, {words.share_in_words(row, 'displaced')} of the cohort was displaced."
        for row in everyone
    ]
    findings += [
        f"The commonest destination that can be shown is {row['label']}: "
        f"{words.share_in_words(row)} of the cohort."
        for row in pairs.busiest()
    ]
    return pairs.publication(
        study.run,
        study.counted,
        with_margins=with_margins,
        title="Where the leavers went",
        subtitle=f"Share of each zone's cohort that left for each destination{when}",
        who="clearly left for any one destination",
        methods=[
            *study.methods(as_a_whole=True),
            "That part was split as the leavers who were seen away were.",
        ],
        findings=[*findings, *study.cautions(everyone[0] if everyone else None)],
        terms={
            "share": "Of the origin's cohort, the part that left for the destination because of the event.",
            LABELS[MOVED]: "All who left, wherever they went.",
            LABELS[UNPLACED]: "Known only by a tag that is too wide for the zones.",
        },
        is_scaled=False,
        destinations=places,
    )
