"""A table with a row for each zone: shares, a group's rates, means, and how they stand to the census."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.counts.assignment import POOLED, Assignment, by_account, evidence
from hometown.counts.census import Census
from hometown.counts.estimator import (
    Totals,
    ValueScale,
    expected,
    extrapolated,
    proportions,
    regressed,
    top_coded,
    weighted_to_census,
)
from hometown.counts.publisher import FEWEST_STEPS, Publisher
from hometown.counts.run import LABELS
from hometown.io.zones import NOWHERE, Polygons, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.report.publication import LEAST_CENSUS_SHOWN

COLUMNS = ("zone", "accounts", "share", "share_low", "share_high")

_OF_ZONES = ("^name$", "^population$", "^census_share$", "^representation$", "^weight$")
_OF_MEASURES = ("^all_accounts$", "^rate.*$", "^weighted_total$", "^representation_.*$", "^mean.*$")
_IS_INSIDE = pl.col("zone") != NOWHERE
# One account more or less in a hidden zone would show in the mean of a smaller pool than this many minimums.
_LEAST_POOL_FOR_A_MEAN = 20
# If more of the pool lives in zones that the census lacks, the pool cannot stand for the zones that it has.
_MOST_UNCOVERED = 0.1
_TOO_LITTLE_SHOWN, _ENOUGH_SHOWN = 0.5, 0.75


class _Measure(NamedTuple):
    """A rate's or a mean's sums, for weighting to the census."""

    parts: Totals
    wholes: Totals
    scale: ValueScale | None = None


class ZoneTable:
    """Begins as the shares of all accounts. A zone is shown for its accounts, whatever they measure."""

    def __init__(self, homes: Assignment, publisher: Publisher, unseen: pl.DataFrame | None = None) -> None:
        """Pool the small zones, and count the accounts.

        Args:
            homes: The accounts to count.
            publisher: Rounds and withholds.
            unseen: What moves that were not found add to the zones.
        """
        shown = publisher.shown(evidence(homes.rows, "zone"))
        is_named = pl.col("zone").is_in(shown["zone"].implode()) | ~_IS_INSIDE
        self.homes, self._unpooled, self._publisher = homes.pooled(shown), homes, publisher
        self._unseen = (
            None if unseen is None else unseen.with_columns(pl.when(is_named).then("zone").otherwise(POOLED))
        )
        everyone = expected(self.homes.rows, "zone").plus(*extrapolated(self._unseen))
        counts = publisher.rounded(proportions(everyone, everyone)).filter(publisher.can_show())
        self._rows = counts["zone", "accounts"]
        self._everyone = self._counted = self._of_rows(everyone)
        self._measures: dict[str, _Measure] = {}

    def count_group(self, is_member: Bools, totals: Totals | None = None, posts: Ints | None = None) -> None:
        """Count these accounts instead, with their rates. Their `totals` are `regressed` unless given."""
        values, publisher = is_member.astype(float), self._publisher
        totals = totals or regressed(self.homes.rows, values, posts=posts, held_out=self.homes.held_out)
        group = self._everyone.emptied().plus(totals, *extrapolated(self._unseen, values))
        self._counted = self._of_rows(group)
        rates = publisher.with_proportion(
            publisher.rounded(proportions(self._counted, self._everyone)), "rate"
        )
        self._rows = rates.select("zone", "^(all_)?accounts$", "^rate.*$")
        self._measures["rate"] = _Measure(self._counted, self._everyone)

    def add_means(self, values: Floats, posts: Ints | None = None) -> None:
        """From a value or NaN for each account, in the zones where enough accounts have one."""
        has_value, min_count = ~np.isnan(values), self._publisher.min_count
        rows = self.homes.of_accounts(has_value).rows
        unseen = None if self._unseen is None else self._unseen.filter(has_value[self._unseen["account"]])
        least = pl.when(pl.col("zone") == POOLED).then(_LEAST_POOL_FOR_A_MEAN).otherwise(1) * min_count
        valued = self._of_rows(expected(rows, "zone").plus(*extrapolated(unseen)))
        valued = valued.where(pl.col("evidence").round(3) >= least)
        # Accounts that are in no published mean do not set the scale, so they leave no trace.
        is_shown = self.homes.marking(rows.join(valued.cells, on="zone", how="semi")["account"])
        if is_shown.sum() < FEWEST_STEPS * min_count:  # once their extremes are hidden, too little is left
            valued = valued.where(pl.col("zone").is_null())
        coded, scale = top_coded(values, is_shown, min_count)
        sums = regressed(rows, coded, posts=posts, held_out=self.homes.held_out).plus(
            *extrapolated(unseen, coded)
        )
        means = self._publisher.with_mean(proportions(sums, valued, are_values=True), scale)
        self._rows = self._rows.join(means.select("zone", "^mean.*$"), on="zone", how="left")
        self._measures["mean"] = _Measure(sums, valued, scale)

    def published(
        self, zones: Zones, census: Census | None
    ) -> tuple[pl.DataFrame, dict[str, dict[str, Any]]]:
        """The rows, and the "rate" and "mean" weighted to the census, each as a row with its `population`.

        The largest zone comes first, and last the rows that are not zones, whose `key` is null.
        """
        keys = pl.concat([self._unpooled.rows["zone"].unique(), *([census.table["key"]] if census else [])])
        listing = zones.listing(keys.filter(keys >= 0)).select(pl.col("key").cast(pl.Int64), "zone", "^name$")
        listing = listing.join(census.table, on="key", how="left") if census else listing
        listing = listing.rename({"zone": "id", "key": "zone"})
        # With nothing to hide, the empty zones are shown too.
        empty = Totals.empty(listing.select("zone").head(0 if self._publisher.min_count else listing.height))
        rows = self._rows.join(empty.cells.select("zone"), on="zone", how="full", coalesce=True)
        rows = rows.with_columns(pl.col("^(all_)?accounts$").fill_null(0))
        shares = self._publisher.with_proportion(
            self._shares(self._counted.plus(empty), rows), "share", in_odds=True
        )
        rows = rows.join(shares.select("zone", *COLUMNS[2:]), on="zone", how="left")
        rows, weighted = rows.join(self._with_other_rows(listing, rows), on="zone"), {}
        if census:
            sizes = rows.with_columns(accounts=pl.coalesce(pl.col("^all_accounts$"), "accounts"))
            rows = self._with_census(rows, self._shares(self._everyone.plus(empty), sizes), census)
            peopled = rows.filter("is_peopled")["zone", "population"]
            weighted = {name: row for name in self._measures if (row := self._weighted(name, peopled))}
        is_zone = pl.col("zone") >= 0
        rows = rows.sort(~is_zone, ~_IS_INSIDE, *rows.select(-pl.col("^(all_)?accounts$").round(6)), "zone")
        rows = rows.with_columns(key=pl.when(is_zone).then("zone"), zone="id")
        return rows.select(*COLUMNS, "key", *_OF_ZONES, *_OF_MEASURES), weighted

    def advice(self, zones: Zones, published: pl.DataFrame) -> str | None:
        """What to try when the `published` rows show little, for too few accounts or too fine zones."""
        min_count, inside = self._publisher.min_count, published.filter(pl.col("zone") != LABELS[NOWHERE])
        if inside.height and not inside.select("^(share|rate)$").count().sum_horizontal().item():
            fewest = FEWEST_STEPS * min_count
            return f"Fewer than {fewest:g} accounts are counted, so each share is given only as an interval."
        pooled = inside.filter(zone=LABELS[POOLED])["accounts"].sum()
        is_mostly_pooled = pooled > (1 - _TOO_LITTLE_SHOWN) * float(inside["accounts"].sum())
        if not 0 < min_count <= len(self.homes.users) or (inside["key"].count() and not is_mostly_pooled):
            return None
        problem = "The zones are too fine: most of the accounts counted are in zones that are withheld."
        rows = self._unpooled.rows.filter(_IS_INSIDE)
        for option, merged in _coarser(zones, rows["zone"].unique()):
            coarse = by_account(rows.join(merged, on="zone"), "merged")
            named = coarse.join(self._publisher.shown(evidence(coarse, "merged")), on="merged")
            if float(named["probability"].sum()) > _ENOUGH_SHOWN * float(coarse["probability"].sum()):
                return f"{problem} Try `{option}`."
        return f"{problem} Use larger zones, or more posts."

    def _of_rows(self, totals: Totals) -> Totals:
        return totals.where(pl.col("zone").is_in(self._rows["zone"].implode()))

    def _shares(self, totals: Totals, rows: pl.DataFrame) -> pl.DataFrame:
        """The rounded cells of each zone's part of the rows' `accounts` that live in the zones."""
        inside = totals.where(_IS_INSIDE)
        cells = self._publisher.rounded(proportions(inside, inside.by())).drop("accounts")
        return self._publisher.summing_to_one(cells.join(rows["zone", "accounts"], on="zone"))

    def _with_other_rows(self, listing: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """The listing, with the pool and the outside. The pool has the population of all the zones in it."""
        hidden = listing.join(rows, on="zone", how="anti")
        pool = hidden.select(pl.col("^population$").sum(), zone=POOLED, id=pl.lit(LABELS[POOLED]))
        if "population" in listing.columns:
            accounts, pooled = pl.col("probability"), self._unpooled.rows.join(hidden, on="zone")
            if pooled.select(
                accounts.dot(pl.col("population").is_null()) > _MOST_UNCOVERED * accounts.sum()
            ).item():
                pool = pool.drop("population")
        outside = pl.DataFrame({"zone": [NOWHERE], "id": [LABELS[NOWHERE]]})
        return pl.concat([listing, pool, outside], how="diagonal_relaxed")

    def _with_census(self, rows: pl.DataFrame, everyone: pl.DataFrame, census: Census) -> pl.DataFrame:
        """Representation and weight come from the rounded cells of `everyone`, also for a group."""
        population, people = pl.col("population"), census.table["population"].drop_nulls()
        rows = rows.with_columns(
            census_share=population / people.sum(), is_peopled=population >= census.fewest_residents
        )
        named, tail = rows.filter(pl.col("zone") >= 0).drop_nulls("population"), 0.025
        # Zones that are shown for looking large get Benjamini and Yekutieli's (2005) false coverage rate.
        if named.height and named["census_share"].sum() < LEAST_CENSUS_SHOWN:
            tail *= named.height / len(people)
            # That far out, Wilson's bounds for a small count are about two accounts from the exact ones.
            everyone = everyone.with_columns(pl.col("step") + 4 * pl.col("weight"))
        shares = self._publisher.with_proportion(
            everyone, "representation", z=-NormalDist().inv_cdf(tail), in_odds=True
        )
        rows = rows.join(shares.select("zone", "^representation.*$"), on="zone", how="left")
        # The accounts of zones that have no census are compared with nothing.
        ratio = pl.col("representation")
        compared = (1 - ratio.filter(population.is_null()).sum()) * pl.col("census_share")
        return rows.with_columns(
            pl.when("is_peopled").then(pl.col("^representation.*$") / compared)
        ).with_columns(
            pl.when("is_peopled").then(pl.col("^rate$") * population).name.map(lambda _: "weighted_total"),
            weight=pl.when(ratio > 0).then(1 / ratio),
        )

    def _weighted(self, name: str, peopled: pl.DataFrame) -> dict[str, Any]:
        (parts, wholes, scale), publisher = self._measures[name], self._publisher
        peopled = peopled.join(wholes.cells, on="zone", how="semi")
        if peopled.is_empty():
            return {}
        overall = weighted_to_census(parts, wholes, peopled, are_values=scale is not None)
        overall = (
            publisher.with_mean(overall, scale)
            if scale
            else publisher.with_proportion(publisher.rounded(overall), name)
        )
        return overall.select(f"^{name}.*$").row(0, named=True) | {"population": peopled["population"].sum()}


def _coarser(zones: Zones, keys: pl.Series) -> Iterator[tuple[str, pl.DataFrame]]:
    """Options that merge the zones, finest first, each with what every `zone` is `merged` into."""
    if isinstance(zones, Hexagons):
        from h3.api.basic_int import cell_to_parent

        for resolution in reversed(range(zones.resolution)):
            parents = pl.Series([cell_to_parent(key, resolution) for key in keys], dtype=pl.Int64)
            yield f"--zones h3:{resolution}", pl.DataFrame({"zone": keys, "merged": parents})
    elif isinstance(zones, Polygons):
        for values in sorted(zones.groupings, key=pl.Series.n_unique, reverse=True):
            yield f"--zone-id {values.name}", zones.table.select(zone="key", merged=values)
