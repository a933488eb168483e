"""From each zone's expected residents to the rows that may be published."""

import numpy as np
import polars as pl

from hometown.core.notes import note
from hometown.core.scores import wilson_interval
from hometown.study.census import compare_with_census
from hometown.study.suppression import protect
from hometown.study.zones import NOWHERE, Zones

SMALL_ZONES = "(small zones)"
OUTSIDE = "(outside)"
LEADING = ("zone", "accounts", "share", "share_low", "share_high")


def sum_by_zone(places: pl.DataFrame, group: pl.Series | None) -> pl.DataFrame:
    """`accounts` of the group, and the `others`, expected to live in each zone `key` of the places."""
    chance = pl.col("probability").cast(pl.Float64)
    member = pl.lit(True) if group is None else pl.col("user").is_in(group.implode())
    chances = places.select("key", accounts=chance * member, others=chance * ~member)
    # Rounded, so that the order of addition cannot tip a zone over the minimum.
    return chances.group_by("key").agg(pl.all().sum().round(3))


def publishable_rows(sums: pl.DataFrame, zones: Zones, *, min_count: float, grouped: bool) -> pl.DataFrame:
    """The largest zone first, then the rows that are not zones, whose `key` is null."""
    inside = (
        zones.listing(sums["key"])
        .join(sums, on="key", how="left", maintain_order="left")
        .with_columns(pl.col("accounts", "others").fill_null(0))
        .sort("accounts", descending=True, maintain_order=True)
    )
    shown, pooled = protect(inside["accounts"].to_numpy(), min_count)
    if (inside["accounts"].filter(pooled) >= min_count).any():
        note("The smallest zone over the minimum count is pooled too, or the pool would give the rest away.")
    rows = inside.filter(shown)
    if pooled.any():
        pool = inside.filter(pooled).select(pl.col("^(accounts|others|population)$").sum().round(3))
        rows = pl.concat([rows, pool.with_columns(zone=pl.lit(SMALL_ZONES))], how="diagonal_relaxed")
    rows = _with_shares(rows)
    if "population" in rows.columns:
        rows = compare_with_census(
            rows, inside.filter(~shown & ~pooled), zones=inside, grouped=grouped, min_count=min_count
        )
    outside = sums.filter(pl.col("key") == NOWHERE, pl.col("accounts") >= min_count, pl.col("accounts") > 0)
    rows = pl.concat([rows, outside.select("accounts", zone=pl.lit(OUTSIDE))], how="diagonal_relaxed")
    return rows.select(*LEADING, pl.exclude(*LEADING, "others"))


def _with_shares(rows: pl.DataFrame) -> pl.DataFrame:
    """A home is in one zone or another, so the interval is a binomial one, of the expected residents."""
    accounts = rows["accounts"].to_numpy()
    total = accounts.sum() or np.nan
    low, high = wilson_interval(accounts, total)
    share = accounts / total
    bounds = {"share": share, "share_low": np.minimum(low, share), "share_high": np.maximum(high, share)}
    return rows.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in bounds.items())
