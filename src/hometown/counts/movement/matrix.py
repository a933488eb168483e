"""From each account's probability of an origin and a destination to the rows that may be published."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from hometown.counts.aggregate import (
    aggregate,
    by_account,
    completed,
    design_effects,
    with_proportion,
    with_shares,
)
from hometown.counts.assign import unplaced_once, with_weights
from hometown.counts.disclosure import POOLED, can_show, coarse, pool_small, rounded
from hometown.counts.means import zone_means
from hometown.counts.movement.study import ALL, MOVED, UNPLACED

# Where every visitor was there only at home, they must stand for the others after all.
_TINY = 1e-6
# How far that correction may be off: some whose homes do not show have posted from there all the same.
_CORRECTION_ERROR = 0.5
_BATCH_ROWS = 1_000_000
_ENDS = ["origin", "destination"]
_SHARES = ("share", "share_low", "share_high")


def one_destination_each(rows: pl.DataFrame, min_count: float) -> pl.DataFrame:
    """The cells and margins where an account has one destination, so that each origin's shares sum to 1."""
    homes = by_account(rows, ["origin"])
    origins = aggregate(homes, ["origin"])
    rows, homes = (pool_small(part, "origin", origins, min_count=min_count) for part in (rows, homes))
    wholes = _origins(homes)
    del homes
    parts = [
        *(
            _shares(_merged(batch, "origin", "destination"), "destination", "origin", wholes, min_count)
            for batch in _in_batches(rows, "origin")
        ),
        _shares(_from_all(rows, "destination"), "destination", "origin", wholes, min_count),
        _counts(wholes, min_count).with_columns(destination=_key(ALL)),
    ]
    if "moved" in rows.columns:
        parts.append(_movers(wholes, _origins(by_account(rows.filter("moved"), ["origin"])), min_count))
    return pl.concat(parts, how="diagonal").drop("design_effect")


def many_destinations_each(
    assignment: pl.DataFrame,
    visits: pl.DataFrame,
    unplaced: pl.Series,
    min_count: float,
    *,
    by_city: bool,
    at_home: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The cells and margins of visits, each as a share of its origin and of its destination's visitors.

    Args:
        assignment: The homes of all accounts, visitors or not.
        visits: `user` and `destination`.
        unplaced: The accounts that are not in the assignment.
        min_count: The minimum count.
        by_city: As it was given to `assign`. Otherwise the homes are areas, which are far less certain.
        at_home: By city, the visits that may be no more than posts from home, as `list_visits` gives them.
    """
    no_city = int(assignment["city"].to_numpy().max(initial=0)) + 1
    nowhere = unplaced.to_frame("user").with_columns(
        key=_key(UNPLACED), probability=1.0, support=1.0, city=_key(no_city), unplaced=0.0
    )
    assignment = pl.concat([assignment, nowhere], how="diagonal_relaxed")
    homes = with_weights(assignment).rename({"key": "origin"})
    origins = _origins(homes)
    wholes = _counts(origins, min_count).with_columns(destination=_key(ALL))
    weigh = partial(_by_homes, _once_each(homes), at_home) if by_city else partial(_by_areas, assignment)
    batches = _in_batches(visits, "destination", rows_each=homes.height / homes["user"].n_unique())
    cells = pl.concat(_visitors(_within_origins(weigh(batch), origins), min_count) for batch in batches)
    cells = cells.join(wholes.select("origin", whole="accounts"), on="origin", how="left")
    whole = pl.col("whole").fill_null(0)
    part = pl.min_horizontal("accounts", whole)
    doubt = (_CORRECTION_ERROR * pl.col("correction")) ** 2 / (part * (1 - part / whole) + 1)
    effect = coarse(pl.col("effect") + doubt, min_count)
    cells = with_proportion(cells, "share", part, whole, effect, rounded_to=min_count)
    return pl.concat([cells.drop("design_effect", "effect", "correction", "whole"), wholes], how="diagonal")


def _in_batches(rows: pl.DataFrame, end: str, *, rows_each: float = 1) -> Iterator[pl.DataFrame]:
    """Whole origins or destinations, few enough to work on if each row is to become `rows_each`."""
    sizes = rows[end].value_counts().sort("count", end)
    number = (pl.col("count").cum_sum() * rows_each // _BATCH_ROWS).alias("batch")
    for batch in sizes.with_columns(number).partition_by("batch") or [sizes]:
        yield rows.filter(pl.col(end).is_in(batch[end].implode()))


def _within_origins(rows: pl.DataFrame, origins: pl.DataFrame) -> pl.DataFrame:
    """No origin sends more visitors than live there. The excess goes to the origins that have room."""
    accounts, residents = pl.col("accounts"), pl.col("residents")
    cells = (
        rows.group_by(_ENDS)
        .agg(pl.col("probability").sum(), accounts=(pl.col("probability") * pl.col("weight")).sum())
        .join(origins.select("origin", residents="accounts"), on="origin")
        .filter(accounts > 0, residents > 0)
    )
    if not cells.select((accounts > residents + 0.01).any()).item():
        return rows
    # Only visitors whose homes do not show can be of another origin.
    room = (accounts - pl.col("probability")).clip(0) * (1 - accounts / residents).clip(0)
    excess = (accounts - residents).clip(0).sum().over("destination")
    gain = (excess * room / room.sum().over("destination")).fill_nan(0)
    factors = cells.select(*_ENDS, factor=pl.min_horizontal(accounts + gain, residents) / accounts)
    rows = rows.join(factors, on=_ENDS, how="left")
    return rows.with_columns(pl.col("weight") * pl.col("factor").fill_null(1)).drop("factor")


def _visitors(rows: pl.DataFrame, min_count: float) -> pl.DataFrame:
    """The cells and margins of some destinations, with their `visitor_share`, `effect` and `correction`."""
    rows = completed(rows)
    visitors = aggregate(_from_all(rows, "destination"), _ENDS)
    cells = _shares(rows, "origin", "destination", visitors, min_count).rename(
        {name: f"visitor_{name}" for name in _SHARES}
    )
    cells = pl.concat([cells, _counts(visitors, min_count)], how="diagonal")
    effects = rows.group_by(_ENDS).agg(pl.col("effect").mean(), pl.col("correction").sum())
    return cells.join(effects, on=_ENDS, how="left")


def _once_each(homes: pl.DataFrame) -> pl.DataFrame:
    """The homes with their weight as `effect`, and each account's `unplaced` probability in one row alone."""
    return homes.rename({"weight": "effect"}).with_columns(unplaced_once())


def _by_homes(homes: pl.DataFrame, at_home: pl.DataFrame | None, visits: pl.DataFrame) -> pl.DataFrame:
    """Rows for `aggregate`. Visitors whose homes do not show live as their city's other visitors do.

    Those visitors never post from home, so an account that was there only at home cannot stand for them.
    The `correction` is what that changes. The design `effect` of an origin's share is how many accounts
    each of its homes stands for.
    """
    rows, probability = homes.join(visits, on="user"), pl.col("probability")
    went_out = probability
    if at_home is not None:
        at_home = at_home.filter(pl.col("destination").is_in(visits["destination"].unique().implode()))
        rows = rows.join(at_home, on=["user", *_ENDS], how="left")
        went_out = pl.max_horizontal(probability - pl.col("at_home").fill_null(0), _TINY * probability)
    unplaced, among = pl.col("unplaced"), ["city", "destination"]
    plain, corrected = (part / part.sum().over(among) for part in (probability, went_out))
    rows = rows.with_columns(unplaced.sum().over(among), plain=plain, corrected=corrected)
    return rows.with_columns(
        weight=1 + unplaced * pl.col("corrected") / probability,
        correction=unplaced * (pl.col("corrected") - pl.col("plain")),
    ).drop("unplaced", "plain", "corrected", "^at_home$")


def _by_areas(assignment: pl.DataFrame, visits: pl.DataFrame) -> pl.DataFrame:
    """The same, weighted to the rates of `zone_means`. Plain weights would make all origins look alike."""
    accounts, rate = assignment.select(pl.col("user").unique()), pl.col("mean").clip(0, 1)
    parts = [assignment.clear().with_columns(destination=_key(0), weight=1.0, effect=1.0)]
    for visitors in visits.partition_by("destination"):
        rates = zone_means(
            assignment, accounts.with_columns(value=pl.col("user").is_in(visitors["user"].implode()))
        )
        effect = (
            pl.col("variance") * pl.col("accounts") / (rate * (1 - rate) + 0.5 / (pl.col("accounts") + 1))
        )
        rates = rates.select("key", visitors=rate * pl.col("accounts"), effect=effect.clip(1))
        rows = assignment.join(visitors, on="user").join(rates, on="key")
        weight = pl.col("visitors") / pl.col("probability").sum().over("key")
        parts.append(rows.with_columns(weight=weight).drop("visitors"))
    return pl.concat(parts, how="diagonal").rename({"key": "origin"}).with_columns(correction=0.0)


def _key(value: int) -> pl.Expr:
    return pl.lit(value, pl.Int64)


def _merged(rows: pl.DataFrame, pooled: str, *others: str) -> pl.DataFrame:
    """Rows for `aggregate`, from ones in which only the pool may hold an account more than once."""
    rows, is_pooled = completed(rows), pl.col(pooled) == POOLED
    pool = by_account(rows.filter(is_pooled), others).with_columns(_key(POOLED).alias(pooled))
    return pl.concat([rows.filter(~is_pooled).select(pool.columns), pool], how="vertical_relaxed")


def _from_all(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return by_account(rows, keys).with_columns(origin=_key(ALL))


def _origins(homes: pl.DataFrame) -> pl.DataFrame:
    """The cells of each origin, and of all."""
    return pl.concat(aggregate(rows, ["origin"]) for rows in (_merged(homes, "origin"), _from_all(homes)))


def _shares(
    rows: pl.DataFrame, key: str, within: str, wholes: pl.DataFrame, min_count: float
) -> pl.DataFrame:
    """The cells that may be shown, with their shares of each value of `within`, whose cells are `wholes`."""
    ends, accounts = [within, key], pl.col("accounts")
    rows = _merged(pool_small(rows, key, aggregate(rows, ends), min_count=min_count), key, within)
    wholes = wholes.select(within, whole_evidence="evidence")
    cells = aggregate(rows, ends).join(design_effects(rows, [key], within=[within]), on=ends)
    # A pool is no place, so all its accounts are evidence. One too small to show is still part of the whole.
    of_pool = pl.min_horizontal(accounts, "whole_evidence")
    cells = cells.join(wholes, on=within).with_columns(
        evidence=pl.when(pl.col(key) == POOLED)
        .then(pl.max_horizontal("evidence", of_pool))
        .otherwise("evidence")
    )
    cells = cells.select(
        *ends,
        rounded(accounts, min_count),
        design_effect=coarse(pl.col("design_effect"), min_count),
        is_shown=can_show(min_count) & (accounts > 0),
    )
    return with_shares(cells, within=[within], rounded_to=min_count).filter("is_shown").drop("is_shown")


def _counts(cells: pl.DataFrame, min_count: float) -> pl.DataFrame:
    shown = cells.filter(can_show(min_count), pl.col("accounts") > 0)
    return shown.with_columns(rounded(pl.col("accounts"), min_count)).drop("evidence")


def _movers(origins: pl.DataFrame, movers: pl.DataFrame, min_count: float) -> pl.DataFrame:
    """The share of each origin that moved house, within its zone or not. A count may round to 0."""
    accounts = pl.col("accounts")
    cells = _counts(origins, min_count).with_columns(destination=_key(MOVED))
    cells = cells.join(movers.select("origin", moved=rounded(accounts, min_count)), on="origin", how="left")
    moved = pl.col("moved").fill_null(0)
    cells = with_proportion(cells, "share", moved, accounts, pl.lit(1), rounded_to=min_count)
    return cells.with_columns(accounts=moved).drop("moved")
