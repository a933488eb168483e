"""`visitors`: the accounts seen in each zone, their days there, and the part that lives elsewhere."""

from functools import partial

import polars as pl

from hometown.core.errors import InputError
from hometown.counts import words
from hometown.counts.assignment import POOLED, Assignment
from hometown.counts.destinations import FIELDS, Destinations
from hometown.counts.estimator import expected, proportions
from hometown.counts.periods import SPANS
from hometown.counts.publisher import Publisher
from hometown.counts.run import Request, with_labels
from hometown.io.zones import NOWHERE
from hometown.report.publication import Publication
from hometown.report.tables import whole

COLUMNS = ("zone", "period", "accounts", "account_days", "share", "share_low", "share_high")
CHART = "map"

_WHOLE_TIME = "all"
_CELL = ("destination", "period")


def count_visitors(request: Request, *, per: str | None) -> Publication:
    """Find who posted in each zone and period, and whether they live in any of the zones."""
    publisher, zones = request.publisher, request.zones
    with request.open(FIELDS, dated=True, by_scale=True) as run:
        members = run.count_members()
        if run.first_day is None:
            raise InputError("Visitors are counted by day, and the posts have no times.")
        step = partial(_days_there, Destinations.of(zones, None, None, are_home_zones=False), per)
        seen = run.of_members(pl.concat(run.corpus.posts.map(step, label="Finding visits")))
        if seen.is_empty():
            raise InputError(
                "No post lies in any of the zones. Check that they cover the posts. A place tag or a vague "
                "point counts only in a zone that is as large."
            )
        places = run.locate().places
    homes = Assignment.of(places, by_city=request.locator.by_city)
    if not (judged := homes.numbered(seen)).height:
        raise InputError(
            "The posts do not tell where any of the accounts seen lives. With place tags alone, the zones "
            "must be as wide as towns, or hold nearly all the posts."
        )
    firsts = seen["period"].unique().sort()
    names = firsts.dt.to_string(SPANS[per][1]) if per else pl.Series([_WHOLE_TIME])
    rows = _published(seen, judged.join(homes.inside_or_out(), on="account"), publisher)
    rows = rows.with_columns(pl.col("period").replace_strict(firsts.to_physical(), names), key="zone")
    table = with_labels(rows.rename({"key": "own key"}), zones, "zone").select(
        *COLUMNS, "^name$", key="own key"
    )

    counted = {"Accounts": members, "Seen in a zone": seen["user"].n_unique()}
    posts, accounts = run.post_stages(), run.account_stages(counted)
    sentences = [
        *["Only the accounts on a given list were counted."] * (request.members is not None),
        "An account was seen in a zone if it posted from inside it, or with a place tag there that is no "
        "larger than the zone. An account-day is a day on which it did.",
        "The share is the mean probability that those accounts live in none of the zones, as their homes and "
        "the times at which they were seen show it.",
    ]
    return Publication(
        table,
        CHART,
        zones,
        request.title or "Visitors from elsewhere" + (f", {per} by {per}" if per else ""),
        "Share of the accounts seen in each zone that live outside all the zones",
        words.methods_paragraph(run, posts, accounts, sentences),
        "Intervals do not cover who chooses to post: accounts are not a random sample of visitors.",
        publisher.min_count,
        funnels={"Posts": posts, "Accounts": accounts},
        findings=_findings(table, per),
        advice=None if table.height else "No zone has enough accounts to be shown. Use larger zones.",
        terms={
            "accounts": "The accounts that posted in the zone, residents included.",
            "account_days": "The days on which each of them did, added up.",
            "share": "Of those accounts, the part that lives outside all the zones.",
        },
        periods=_all_periods(table, firsts, names, per),
    )


def _days_there(where: Destinations, per: str | None, posts: pl.DataFrame) -> pl.DataFrame:
    """Each `user`, `destination` and first day of a `period`, with its `days`."""
    from hometown.places.points import with_stays_by_the_hour

    days = where.days_in(with_stays_by_the_hour(posts)).drop_nulls()
    period = pl.col("day").dt.truncate(SPANS[per][0]) if per else pl.lit(0).cast(pl.Date)
    return days.group_by("user", "destination", period=period).len("days")


def _published(seen: pl.DataFrame, rows: pl.DataFrame, publisher: Publisher) -> pl.DataFrame:
    """The cells that may be shown, by period and the fullest first. An unplaced account is in no share."""
    number = pl.col("period").to_physical().cast(pl.Int64)
    totals = expected(rows.with_columns(number), "zone", *_CELL, within=_CELL)
    everyone = totals.by(*_CELL)
    outsiders = totals.where(pl.col("zone") != POOLED).plus(everyone.emptied().by(*_CELL, zone=NOWHERE))
    shares = publisher.with_proportion(publisher.rounded(proportions(outsiders, everyone)), "share")
    days = pl.col("days").cast(pl.Float64)
    cells = seen.group_by("destination", number).agg(
        accounts=pl.len(), account_days=days.sum(), most=days.max()
    )
    cells = publisher.with_days(cells.filter(pl.col("accounts") >= publisher.min_count))
    shares = shares.filter(publisher.can_show("all_accounts", "all_accounts")).select(*_CELL, "^share.*$")
    cells = cells.join(shares, on=_CELL, how="left").rename({"destination": "zone"})
    return cells.sort("period", -pl.col("accounts"), "zone")


def _all_periods(table: pl.DataFrame, firsts: pl.Series, names: pl.Series, per: str | None) -> list[str]:
    """From the first that is shown to the last. One beyond them would date a single account's post."""
    shown = firsts.filter(names.is_in(table["period"].implode()))
    if not per or shown.is_empty():
        return []
    return pl.date_range(shown[0], shown[-1], SPANS[per][0], eager=True).dt.to_string(SPANS[per][1]).to_list()


def _findings(table: pl.DataFrame, per: str | None) -> list[str]:
    fullest = table.drop_nulls("share_low").sort("accounts", descending=True, maintain_order=True).head(1)
    return [
        f"Most accounts were seen in {row.get('name') or row['zone']}{(' in ' + row['period']) * bool(per)}: "
        f"{whole(row['accounts'])}, of which {words.share_in_words(row)} live outside all the zones."
        for row in fullest.to_dicts()
    ]
