"""The assignment: one sparse table of each account's probability of living in each zone.

Within a city only home places tell where people live, but any post tells which city. So the probability
that an account's home is at none of its places stays in its city, as `unplaced`, for the estimator to spread.
The probability that it lives outside the area that the corpus covers is a row of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import to_xyz_m
from hometown.core.lots import draw_lots
from hometown.core.partitions import in_batches
from hometown.io.zones import NOWHERE

POOLED, UNPLACED, MOVED, ALL = -2, -3, -4, -5
"""The keys of rows that are not zones, beside `NOWHERE`."""
CITY_RADIUS_M = 50_000
GROUPS = 32
"""Accounts are dealt into this many random groups, one for each of the estimator's replicates."""
LEAST_SUPPORT = 1 / 3
"""An account is evidence for a cell if its own posts put it there with this probability."""

OF_ACCOUNT = pl.col("^(resident_probability|visits)$")
"""What a table of places may say of each place's account."""

_HOMES_OF_A_CLASS, _MOST_CLASSES = 75, 4
_NEGLIGIBLE = 0.002
_CELL_M = 10_000
_ROUNDS = 10
_DOUBT = pl.col("^doubt$")
_MOST_ROWS, _FEWEST_DRAWS = 20_000_000, 8


class HeldOut(NamedTuple):
    """What tells how far an outcome goes with the words that placed the accounts."""

    rows: pl.DataFrame
    """`account`, `zone` and `probability` for any labelled accounts, as if they had no label."""
    saw_outcome: bool
    """The outcome's own words were among those."""


@dataclass(frozen=True)
class Assignment:
    """A row for each account and each zone that holds a place of its own."""

    rows: pl.DataFrame
    """`account`, `zone` and the `probability` of a home at the account's own places there; `support`, how
    far its own posts point to the zone; its `group`; its `city`, of which a large one is split into classes
    of accounts that are about as busy; and this row's part of its `unplaced`
    probability. Where homes change, `spell` is 0 for the usual home and numbers the stays elsewhere. Where
    the model gives its own errors, `doubt` is the row's part of its zone's standard error. Where
    residence is uncertain, `tilt` is how the row's log follows the log odds of living outside."""
    users: pl.Series
    """An `account` is a row of this."""
    held_out: HeldOut | None = None
    """Where words placed the accounts."""

    @classmethod
    def of(cls, places: pl.DataFrame, *, by_city: bool) -> Self:
        """Sum an account's places by zone.

        Args:
            places: `user`, `lat`, `lon`, the zone's `key`, `probability`, any `spell`, and `is_evidence`,
                which is false where the place counts but the account's own posts do not point to its zone.
                It may have the columns `OF_ACCOUNT`.
            by_city: Whether the rest of an account's probability belongs to its city. If not, it is not
                counted.
        """
        probability, unit = pl.col("probability"), ["account", *{"spell"} & {*places.columns}]
        places = places.with_columns(probability.cast(pl.Float64)).filter(probability > 0)
        users = places.group_by("user", maintain_order=True).agg()
        places = places.join(users.with_row_index("account"), on="user")
        sums = probability.sum(), _DOUBT.sum(), (probability * pl.col("is_evidence")).sum().alias("support")
        rows = _grouped(places, [*unit, pl.col("key").cast(pl.Int64).alias("zone")], sums)
        groups = pl.Series((draw_lots(users["user"]) * GROUPS).astype(np.uint8))
        rows = rows.with_columns(group=groups.gather(rows["account"]))
        if not by_city or rows.is_empty():
            support = probability * (pl.col("support") > 0)
            return cls(
                rows.with_columns(support=support, city=pl.lit(0, pl.Int64), unplaced=0.0), users["user"]
            )
        homes = places.group_by(unit).agg(
            pl.col("lat", "lon").get(probability.arg_max()), OF_ACCOUNT.first(), placed=probability.sum()
        )
        homes = homes.with_columns(city=find_cities(homes["lat"].to_numpy(), homes["lon"].to_numpy()))
        outside = 1 - pl.max_horizontal(pl.coalesce(pl.col("^resident_probability$"), 1), "placed")
        homes = _by_activity(homes).select(*unit, "placed", "city", outside=outside * (outside > _NEGLIGIBLE))
        rows = rows.join(homes, on=unit)
        unplaced = (1 - pl.col("outside") - pl.col("placed")).clip(0)
        in_city = probability.sum().over("city", "zone") / probability.sum().over("city")
        rows = rows.with_columns(
            # Neither a place that is no home, nor other people's homes, are evidence by themselves.
            support=pl.min_horizontal(pl.col("support") / pl.col("placed"), probability + unplaced * in_city),
            unplaced=unplaced * probability / pl.col("placed"),
        )
        if (outsiders := homes.filter(pl.col("outside") > 0)).height:
            outsiders = outsiders.select(
                *unit,
                zone=pl.lit(NOWHERE, pl.Int64),
                probability="outside",
                support="outside",
                unplaced=0.0,
                group=groups.gather(outsiders["account"]),
                city=pl.lit(homes["city"].max(), pl.Int64) + 1,
                tilt=1 - pl.col("outside"),
            )
            rows = pl.concat([rows.with_columns(tilt=-pl.col("outside")), outsiders], how="diagonal_relaxed")
        return cls(rows.drop("placed", "outside"), users["user"])

    def numbered(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of another table that concern these accounts, with `account` in place of `user`."""
        return table.join(self._accounts, on="user").drop("user")

    def with_held_out(self, places: pl.DataFrame | None, *, saw_outcome: bool = False) -> Self:
        """With the `user`, `key` and `probability` that the locator gave under that name."""
        if places is None:
            return self
        return replace(
            self,
            held_out=HeldOut(self.numbered(places.select("user", "probability", zone="key")), saw_outcome),
        )

    def of_accounts(self, is_kept: Bools) -> Self:
        """Only the accounts for which this holds."""
        return replace(self, rows=self.rows.filter(is_kept[self.rows["account"].to_numpy()]))

    def remixed(self, is_kept: Bools) -> Self:
        """The same, with probabilities that follow these accounts' own mix of zones and not the corpus's.

        This is Saerens and colleagues' (2002) adjustment to a new prior, within each city.
        """
        from scipy.sparse import csr_array

        cells = self.rows.group_by("city", "zone").agg(usual=pl.col("probability").sum()).sort("city", "zone")
        rows = self.of_accounts(is_kept).rows
        if rows.height in (0, self.rows.height):
            return replace(self, rows=rows)
        found = rows.join(cells.with_row_index("cell"), on=["city", "zone"], maintain_order="left")
        account, cell, prior, unplaced = (
            found[name].to_numpy() for name in ("account", "cell", "probability", "unplaced")
        )
        city, usual = cells["city"].to_numpy(), cells["usual"].to_numpy()
        table = csr_array((prior, (account, cell)), shape=(len(self.users), cells.height))
        rest, odds = (1 - table.sum(axis=1)).clip(1e-12), np.ones(cells.height)
        for _ in range(_ROUNDS):
            homes = odds * (table.T @ (1 / (table @ odds + rest)))
            # As if each zone held one more home, so that an account does not vouch for itself.
            odds = (homes + 1) / (usual * np.bincount(city, homes)[city] / np.bincount(city, usual)[city] + 1)
        placed = (table @ odds)[account]
        weight = prior * odds[cell] / (placed + rest[account])
        drawn = unplaced * odds[cell]
        unplaced = (
            drawn * (np.bincount(account, unplaced) / np.bincount(account, drawn).clip(1e-300))[account]
        )
        unplaced /= placed + rest[account]
        return replace(self, rows=rows.with_columns(probability=weight, unplaced=unplaced))

    def marking(self, accounts: pl.Series) -> Bools:
        """For every account, whether it is one of these."""
        return np.bincount(accounts.to_numpy(), minlength=len(self.users)) > 0

    def pooled(self, shown: pl.DataFrame) -> Self:
        """With all zones but the `shown` ones merged into `POOLED`. Those who live in none stay apart."""
        shown = pl.concat([shown, pl.DataFrame({"zone": [NOWHERE]})]).unique()
        zone = pl.when(pl.col("zone").is_in(shown["zone"].implode())).then("zone").otherwise(POOLED)
        held_out = self.held_out and self.held_out._replace(rows=self.held_out.rows.with_columns(zone))
        return replace(self, rows=pooled(self.rows, "zone", shown), held_out=held_out)

    def inside_or_out(self) -> pl.DataFrame:
        """Rows with `POOLED` for all the zones, and `NOWHERE`, in which nothing is left unplaced."""
        probability, is_out = pl.col("probability"), pl.col("zone") == NOWHERE
        out_in_city = ((probability * is_out).sum() / probability.sum()).over("city")
        rows = self.rows.with_columns(out=probability * is_out + pl.col("unplaced") * out_in_city)
        amounts = {POOLED: probability + pl.col("unplaced") - pl.col("out"), NOWHERE: pl.col("out")}
        sides = pl.concat(
            rows.with_columns(zone=pl.lit(zone, pl.Int64), probability=amount, support=amount, unplaced=0.0)
            for zone, amount in amounts.items()
        )
        return by_account(sides.filter(probability > 1e-9).drop("^doubt$"), "zone", "city")

    def written_out(self) -> pl.DataFrame:
        """`user`, `zone` and `probability`, with the unplaced probability spread as its city's homes are."""
        accounts = self.rows.group_by("account", "city").agg(pl.col("unplaced").sum())
        accounts = accounts.filter(pl.col("unplaced") > 1e-9)
        shares = (
            self.rows.group_by("city", "zone").agg(share=pl.col("probability").sum()).sort("city", "zone")
        )
        shares = shares.with_columns(pl.col("share") / pl.col("share").sum().over("city"))
        if accounts.join(shares.group_by("city").len(), on="city")["len"].cast(pl.Int64).sum() <= _MOST_ROWS:
            spread = accounts.join(shares, on="city")
        else:
            accounts = accounts.with_columns(lot=draw_lots(self.users.gather(accounts["account"]), seed=1))
            spread = _sampled_zones(accounts, shares, draws=max(_MOST_ROWS // accounts.height, _FEWEST_DRAWS))
        spread = spread.select("account", "zone", probability=pl.col("unplaced") * pl.col("share"))
        whole = pl.concat([self.rows.select(spread.columns), spread]).group_by("account", "zone").sum()
        return whole.select(self.users.gather(whole["account"]), "zone", "probability")

    @cached_property
    def _accounts(self) -> pl.DataFrame:
        return self.users.to_frame().with_row_index("account")


def by_account(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """One row for each account and value of the keys, from rows like the assignment's."""
    sums = pl.col("probability", "support", "unplaced").sum()
    return _grouped(
        rows, ["account", *keys], [sums, _DOUBT.sum(), pl.col("^(city|group|tilt)$").exclude(keys).first()]
    )


def _grouped(rows: pl.DataFrame, keys: Sequence[str | pl.Expr], sums: Sequence[pl.Expr]) -> pl.DataFrame:
    """In batches of accounts, since grouping nearly distinct rows takes five times their room."""
    return pl.concat(batch.group_by(keys).agg(sums) for (batch,) in in_batches("account", rows))


def evidence(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """For each value of the keys, how many accounts give real `evidence` for it."""
    return rows.group_by(keys).agg(evidence=(pl.col("support") >= LEAST_SUPPORT).sum())


def pooled(rows: pl.DataFrame, key: str, shown: pl.DataFrame) -> pl.DataFrame:
    """The rows, with `POOLED` as the `key` of those that are in no cell of `shown`."""
    marked = rows.join(shown.with_columns(is_shown=True), on=shown.columns, how="left")
    hidden = marked.filter(pl.col("is_shown").is_null())
    if hidden.is_empty():
        return rows
    if "doubt" in rows.columns:  # the cells' errors are independent, so the pool's is less than their sum
        errors = hidden.group_by(shown.columns).agg(pl.col("doubt").sum())["doubt"].to_numpy()
        hidden = hidden.with_columns(
            pl.col("doubt") * float(np.linalg.norm(errors) / max(errors.sum(), 1e-12))
        )
    others = [name for name in ("zone", "destination") if name in rows.columns]
    pool = by_account(hidden.with_columns(pl.lit(POOLED, pl.Int64).alias(key)), *others)
    return pl.concat([marked.filter("is_shown").select(pool.columns), pool], how="vertical_relaxed")


def find_cities(lat: Floats, lon: Floats) -> Ints:
    """Number the points' cities. The fullest cell takes all within `CITY_RADIUS_M`, then the fullest left."""
    points = pl.DataFrame(np.round(to_xyz_m(lat, lon) / _CELL_M), ["x", "y", "z"], orient="row")
    cells = points.group_by("x", "y", "z").len().sort("z", "y", "x")
    xyz, radius = cells.drop("len").to_numpy(), CITY_RADIUS_M / _CELL_M
    starts, ends = np.searchsorted(xyz[:, 2], [xyz[:, 2] - radius, xyz[:, 2] + radius + 0.5])
    city = np.full(cells.height, -1)
    for centre in np.argsort(-cells["len"].to_numpy().astype(int), kind="stable").tolist():
        if city[centre] < 0:
            band = slice(starts[centre], ends[centre])
            is_near = np.square(xyz[band] - xyz[centre]).sum(axis=1) <= radius**2
            city[band][is_near & (city[band] < 0)] = centre
    numbered = cells.with_columns(city=np.unique(city, return_inverse=True)[1])
    return points.join(numbered, on=["x", "y", "z"], maintain_order="left")["city"].to_numpy()


def _by_activity(homes: pl.DataFrame) -> pl.DataFrame:
    """With each large `city` split into classes that hold as many homes.

    Quiet accounts show their homes less often, so those whose homes do not show are like the quiet ones.
    """
    if "visits" not in homes.columns:
        return homes
    levels = homes.group_by("city", "visits").agg(pl.col("placed").sum()).sort("city", "visits")
    placed = pl.col("placed").round(6)
    total, before = placed.sum().over("city"), (placed.cum_sum() - placed / 2).over("city")
    classes = (total // _HOMES_OF_A_CLASS).clip(1, _MOST_CLASSES)
    number = (classes * before / total).fill_nan(0).floor().clip(0, classes - 1)
    levels = levels.select(
        "city", "visits", split=(pl.col("city") * _MOST_CLASSES + number).rank("dense") - 1
    )
    return homes.join(levels, on=["city", "visits"], nulls_equal=True).with_columns(
        city=pl.col("split").cast(pl.Int64)
    )


def _sampled_zones(accounts: pl.DataFrame, shares: pl.DataFrame, *, draws: int) -> pl.DataFrame:
    """Systematic sampling, which biases no sum. City number c owns the stretch from c to c + 1 of a line."""
    ends = shares.select(pl.col("city") + pl.col("share").cum_sum().over("city")).to_series()
    drawn = accounts.join(pl.int_range(draws, eager=True).to_frame("draw"), how="cross")
    positions = drawn.select(pl.col("city") + (pl.col("draw") + pl.col("lot")) / draws).to_series()
    rows = ends.search_sorted(positions).clip(upper_bound=shares.height - 1)
    return drawn.with_columns(shares["zone"].gather(rows), share=1 / draws)
