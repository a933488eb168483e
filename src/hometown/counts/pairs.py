"""What the tables of flows share: pairs of an origin and a destination, their margins, and their words."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import polars as pl

from hometown.counts import words
from hometown.counts.assignment import ALL, MOVED, POOLED, by_account, evidence, pooled
from hometown.counts.estimator import Totals, expected, proportions
from hometown.counts.publisher import Publisher
from hometown.counts.run import LABELS, Run, with_labels
from hometown.io.zones import NOWHERE, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.report.names import with_cell_names
from hometown.report.publication import Publication, is_zone

COLUMNS = ("origin", "destination", "accounts", "share", "share_low", "share_high")
CHART = "matrix"

_ENDS = ("zone", "destination")
_ALL, _POOL = LABELS[ALL], LABELS[POOLED]
_TOO_LITTLE_SHOWN = 0.5


def one_destination_each(rows: pl.DataFrame, publisher: Publisher) -> tuple[pl.DataFrame, Totals]:
    """The published cells and margins where each origin's shares sum to 1, and the origins' totals.

    Args:
        rows: Like the assignment's, for each pair of a `zone` and a `destination`.
        publisher: Pools the origins, and then each origin's destinations.
    """
    homes = by_account(rows, "zone")
    shown = publisher.shown(evidence(homes, "zone"))
    origins = expected(pooled(homes, "zone", shown), "zone")
    origins = origins.plus(expected(from_all(homes), "zone"))
    del homes
    tables = [margins(origins, publisher).with_columns(destination=key(ALL))]
    for is_margin in (False, True):
        pairs = from_all(rows, "destination") if is_margin else pooled(rows, "zone", shown)
        pairs = pooled(pairs, "destination", publisher.shown(evidence(pairs, *_ENDS)))
        totals = expected(pairs, *_ENDS, uncertain=_ENDS)
        del pairs
        cells = publisher.summing_to_one(publisher.rounded(proportions(totals, totals.by("zone"))), "zone")
        # An origin's total is the very number that its shares are of.
        wholes = cells.select("zone", accounts="all_accounts").filter(pl.col("accounts") > 0).unique()
        tables[0] = tables[0].update(wholes, on="zone")
        cells = publisher.with_proportion(cells, "share").filter(publisher.can_show(), pl.col("accounts") > 0)
        tables.append(cells.join(tables[0], on="zone", how="semi").select(*_ENDS, *COLUMNS[2:]))
    return pl.concat(tables, how="diagonal"), origins


def margins(totals: Totals, publisher: Publisher) -> pl.DataFrame:
    """The keys and `accounts` of the totals that may be shown."""
    cells = publisher.rounded(proportions(totals, totals))
    return cells.filter(publisher.can_show(), pl.col("accounts") > 0).select(*totals.keys, "accounts")


def from_all(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The rows with all origins as one."""
    return by_account(rows, *keys).with_columns(zone=key(ALL))


def key(value: int) -> pl.Expr:
    """The key of a row that is not a zone."""
    return pl.lit(value, pl.Int64)


class Pairs(NamedTuple):
    """A published table of flows, with the largest origin first."""

    cells: pl.DataFrame
    margins: pl.DataFrame
    """The same columns, with "(all)" or "(moved)" at one end or both."""

    @classmethod
    def labelled(cls, rows: pl.DataFrame, origins: Zones, destinations: Zones) -> Self:
        origin, destination, accounts = pl.col("origin"), pl.col("destination"), pl.col("accounts")
        rows = rows.rename({"zone": "origin"})
        rows = rows.with_columns(is_margin=(origin == ALL) | destination.is_in([ALL, MOVED]))
        size = accounts.filter(~pl.col("is_margin")).sum().over(origin).round(6)
        rows = rows.sort(
            origin != ALL, origin < 0, -size, -origin.abs(), destination < 0, -accounts, destination
        )
        for end, zones in (("origin", origins), ("destination", destinations)):
            rows = with_labels(rows, zones, end, f"{end}_name")
        columns = (*COLUMNS, "^visitor_share.*$", "^.*_name$")
        return cls(*(rows.filter(is_margin=wanted).select(columns) for wanted in (False, True)))

    def busiest(self) -> list[dict[str, Any]]:
        """The margin of the destination with most accounts, if any is shown, with its `label`."""
        rows = self.margins.filter(is_zone("destination"), origin=_ALL).head(1)
        label = pl.coalesce(pl.col("^destination_name$"), "destination")
        return with_cell_names(rows.with_columns(label=label), "label").to_dicts()

    def withheld(self, min_count: float) -> list[str]:
        """How much of the whole the named pairs leave out, where each account is in one pair."""
        if not min_count or self.cells.is_empty():
            return []
        named = self.cells.filter(pl.col("origin") != _POOL, pl.col("destination") != _POOL)
        # An origin too small for shares still has its counts.
        part = pl.col("share").fill_null(pl.col("accounts") / pl.col("whole"))
        origins = self.margins.filter(pl.col("origin") != _ALL, destination=_ALL).select(
            "origin", whole="accounts"
        )
        shown = named.join(origins, on="origin").select(part.dot("whole")).item()
        withheld = 1 - shown / float(origins["whole"].sum() or 1)
        if not withheld >= 0.005:
            return []
        return [f"Withheld pairs hold about {withheld:.0%} of the accounts: a missing pair is not zero."]

    def publication(
        self,
        run: Run,
        counted: Mapping[str, float],
        *,
        with_margins: bool,
        title: str,
        subtitle: str,
        who: str,
        methods: Sequence[str],
        findings: Sequence[str],
        terms: Mapping[str, str],
        is_scaled: bool = True,
        destinations: Zones | None = None,
    ) -> Publication:
        """The table with its words.

        Args:
            run: What was asked and read.
            counted: How many accounts reached each stage.
            with_margins: Whether the totals are rows of the table.
            title: Unless the request has one.
            subtitle: What the shares are of.
            who: Ends the sentence "Fewer than 5 accounts ...", for an empty table.
            methods: The kind's own sentences.
            findings: Sentences to lead with.
            terms: What its columns and rows in brackets mean.
            is_scaled: Whether homes stood for the accounts whose homes do not show.
            destinations: If they are not the zones.
        """
        request, posts, accounts = run.request, run.post_stages(), run.account_stages(counted)
        listed = ["Only the accounts on a given list were counted."] * (request.members is not None)
        return Publication(
            pl.concat([self.cells, self.margins]) if with_margins else self.cells,
            CHART,
            request.zones,
            request.title or title,
            subtitle,
            words.methods_paragraph(run, posts, accounts, [*listed, *methods], is_scaled=is_scaled),
            words.CAVEAT,
            request.publisher.min_count,
            funnels={"Posts": posts, "Accounts": accounts},
            findings=findings,
            advice=self._advice(request.zones, request.publisher.min_count, who),
            terms={
                **terms,
                LABELS[NOWHERE]: "In none of the zones.",
                _POOL: "The withheld pairs, added together. They may include large zones.",
                _ALL: "All origins or all destinations together.",
            },
            destinations=destinations,
            more_tables={} if with_margins else {"Totals": self.margins},
        )

    def _advice(self, zones: Zones, min_count: float, who: str) -> str | None:
        if self.cells.is_empty():
            return f"Fewer than {max(min_count, 1):g} accounts {who}, so nothing can be shown."
        pools = self.cells.filter((pl.col("origin") == _POOL) | (pl.col("destination") == _POOL))
        if float(pools["accounts"].sum()) <= _TOO_LITTLE_SHOWN * float(self.cells["accounts"].sum()):
            return None
        mend = "Use larger zones, or merge them with --zone-id."
        if isinstance(zones, Hexagons):
            mend = f"Try `--zones h3:{zones.resolution - 1}`." if zones.resolution else "Use more posts."
        return f"Most accounts are in pairs that are too small to show. {mend}"
