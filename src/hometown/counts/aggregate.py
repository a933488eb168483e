"""Expected numbers of accounts by any keys, with the evidence for each and the intervals of their shares."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hometown.core.metrics import wilson_interval
from hometown.counts.assign import city_weight, unplaced_once, with_weights
from hometown.io.zones import NOWHERE

LEAST_SUPPORT = 1 / 3
"""An account is evidence for a cell if its own posts put it there with this probability."""
FEWEST_STEPS = 4
"""Of a smaller multiple of the minimum count, rounding leaves only shares such as 0, a half and all."""

# The standard error of the model's log odds in one zone, as simulations show it.
_ODDS_ERROR = 0.3
# Many slight probabilities vary little, but do not prove that a zone is empty.
_MOST_GAIN = 2
_DEFAULTS = {"weight": pl.lit(1.0), "city": pl.lit(0), "support": pl.col("probability")}


def aggregate(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """For each cell, its expected `accounts`, and how many accounts give real `evidence` for it.

    Args:
        rows: `user`, the keys and `probability`, with one row for an account in a cell. `weight`, `city` and
            `support` are used if they are there, as `assign` and `with_weights` give them.
        by: The keys that name a cell.
    """
    evidence = (pl.col("support") >= LEAST_SUPPORT).sum().cast(pl.Int64)
    # Rounded, so that the order of addition cannot tip a cell over the minimum.
    cells = completed(rows).lazy().group_by(by).agg(pl.col("accounts").sum().round(3), evidence=evidence)
    return cells.collect()


def completed(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows for `aggregate` with all its optional columns, and with `accounts` in place of `weight`."""
    if "accounts" in rows.columns:
        return rows
    absent = {name: default for name, default in _DEFAULTS.items() if name not in rows.columns}
    return (
        rows.with_columns(**absent)
        .with_columns(accounts=pl.col("probability") * pl.col("weight"))
        .drop("weight")
    )


def by_account(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Rows for `aggregate`, from ones in which an account may have several for the same keys."""
    sums = pl.col("probability", "accounts", "support").sum()
    return completed(rows).group_by("user", *keys).agg(sums, pl.col("city").first())


def design_effects(rows: pl.DataFrame, by: Sequence[str], *, within: Sequence[str] = ()) -> pl.DataFrame:
    """For each cell, the `design_effect` of its share: its variance over that of a plain sample.

    It is 1 where every home is certain. It grows where few homes stand for many accounts, and with an error
    in the odds that a cell's places share, which more accounts cannot shrink.

    Args:
        rows: As for `aggregate`, and only those that the shares are of.
        by: The keys that name a cell.
        within: More keys, such as an origin. The shares sum to 1 for each value of these.
    """
    whole, keys = ["whole", *within], ["whole", *within, *by]
    accounts, probability = pl.col("accounts"), pl.col("probability")
    members = completed(rows).with_columns(own_total=accounts.sum().over("user", *within))
    parts = (
        members.lazy()
        .group_by(*within, *by, "city")
        .agg(
            accounts.sum(),
            probability.sum(),
            squares=(accounts**2).sum(),
            products=(accounts * pl.col("own_total")).sum(),
            odds_variance=(_ODDS_ERROR * (accounts * (1 - probability).clip(0)).sum()) ** 2,
        )
    )

    def in_city(name: str) -> pl.Expr:
        return pl.col(name).sum().over(*whole, "city")

    # A share within a city is a ratio of sums over accounts, and cities are weighted by their accounts.
    local = accounts / in_city("accounts")
    sampling = pl.col("squares") - 2 * local * pl.col("products") + local**2 * in_city("products")
    odds = (1 - 2 * local) * pl.col("odds_variance") + local**2 * in_city("odds_variance")
    parts = parts.with_columns(whole=0).with_columns(
        variance=sampling + odds + accounts * local,
        total=accounts.sum().over(whole),
        placed=probability.sum().over(whole),
    )
    cells = parts.group_by(keys).agg(
        accounts.sum(), pl.col("variance").sum(), pl.col("total", "placed").first()
    )
    share = accounts / pl.col("total")
    plain = accounts * (1 - share)
    effect = pl.when(plain > 1e-6).then((pl.col("variance") - accounts * share) / plain)
    least = (pl.col("total") / (_MOST_GAIN * pl.col("placed"))).clip(1)
    return cells.select(*within, *by, design_effect=pl.max_horizontal(effect, least)).collect()


def zone_cells(assignment: pl.DataFrame) -> pl.DataFrame:
    """For each zone `key` of an assignment: `accounts`, `evidence` and `design_effect`."""
    return zone_counts(zone_sums(assignment)).join(zone_effects(assignment), on="key", how="left")


def zone_sums(assignment: pl.DataFrame) -> pl.DataFrame:
    """What `zone_counts` needs of some accounts. The tables of separate accounts may be stacked."""
    rows = assignment.with_columns(unplaced_once(), evidence=pl.col("support") >= LEAST_SUPPORT)
    return rows.group_by("city", "key").agg(pl.col("probability", "unplaced", "evidence").sum())


def zone_counts(sums: pl.DataFrame) -> pl.DataFrame:
    """Each zone's `accounts` and `evidence`, with each city's homes scaled up to its accounts."""
    weighted = sums.with_columns(accounts=pl.col("probability") * city_weight(pl.col("unplaced")))
    return weighted.group_by("key").agg(pl.col("accounts").sum().round(3), pl.col("evidence").sum())


def zone_effects(assignment: pl.DataFrame) -> pl.DataFrame:
    """The design effects of the zones' shares, which leave out those who live in no zone."""
    return design_effects(with_weights(assignment).filter(pl.col("key") != NOWHERE), ["key"])


def with_shares(cells: pl.DataFrame, *, within: Sequence[str] = (), rounded_to: float = 0) -> pl.DataFrame:
    """Add `share`, `share_low` and `share_high` to cells that have `accounts` and `design_effect`."""
    total = pl.col("accounts").sum().over(within) if within else pl.col("accounts").sum()
    return with_proportion(
        cells, "share", pl.col("accounts"), total, pl.col("design_effect"), rounded_to=rounded_to
    )


def with_proportion(
    cells: pl.DataFrame,
    name: str,
    part: pl.Expr,
    whole: pl.Expr,
    design_effect: pl.Expr,
    *,
    rounded_to: float = 0,
) -> pl.DataFrame:
    """Add `name`, `name_low` and `name_high`: the part of the whole, and its 95% Wilson interval.

    If both were `rounded_to` a multiple of some number, the interval holds for all that they may have been,
    and a whole of under `FEWEST_STEPS` such multiples gets only the interval.
    """
    columns = cells.with_columns(_part=part, _whole=pl.when(whole > 0).then(whole), _effect=design_effect)
    parts, wholes, effects = (
        columns.select(pl.col("_part", "_whole", "_effect").cast(pl.Float64)).to_numpy().T
    )
    share, size, slack = parts / wholes, wholes / np.nan_to_num(effects, nan=1), rounded_to / 2
    low, _ = wilson_interval(((parts - slack) / (wholes + slack)).clip(0) * size, size)
    _, high = wilson_interval(((parts + slack) / (wholes - slack)).clip(max=1) * size, size)
    figures = {
        name: np.where(wholes >= FEWEST_STEPS * rounded_to, share, np.nan),
        f"{name}_low": np.minimum(low, share),
        f"{name}_high": np.maximum(high, share),
    }
    return cells.with_columns(
        pl.Series(column, values, nan_to_null=True) for column, values in figures.items()
    )
