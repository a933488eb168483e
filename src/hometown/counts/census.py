"""Zones beside their census: who is over-represented, and what rates and means come to among residents."""

from typing import NamedTuple

import numpy as np
import polars as pl

LEAST_CENSUS_SHOWN = 0.8
"""If the zones shown hold less of the population, the minimum count has picked them for looking large."""

# A park or an airport has under both of these many residents.
_FEW_RESIDENTS = 2_500
_FEW_OF_MEAN_ZONE = 0.05


class Weighted(NamedTuple):
    """A rate or a mean among residents, if they were like their zone's accounts, with a 95% interval."""

    value: float
    low: float
    high: float
    population: float
    """The residents of the rows that have the figure."""


def with_census(
    rows: pl.DataFrame, everyone: pl.DataFrame, listing: pl.DataFrame, *, rounded_to: float
) -> pl.DataFrame:
    """Add the census columns to published rows, which have a `population`.

    Representation and weight come from the shares of `everyone`, also when the rows count a group.
    """
    census = listing["population"].drop_nulls().to_numpy()
    population = pl.col("population")
    is_peopled = population >= min(_FEW_RESIDENTS, _FEW_OF_MEAN_ZONE * census.mean())
    # The accounts of zones that have no census are compared with nothing.
    compared = 1 - everyone.filter(population.is_null())["share"].sum()
    ratios = {
        f"representation{end}": pl.when(is_peopled).then(
            pl.col(f"share{end}_all") / compared / pl.col("census_share")
        )
        for end in ("", "_low", "_high")
    }
    rows = rows.join(everyone.select("key", pl.col("^share.*$").name.suffix("_all")), on="key", how="left")
    rows = (
        rows.with_columns(census_share=population / census.sum()).with_columns(**ratios).drop("^share.*_all$")
    )
    ratio = pl.col("representation")
    return _allowing_for_selection(rows, everyone, len(census), rounded_to).with_columns(
        pl.when(is_peopled).then(pl.col("^rate$") * population).name.map(lambda _: "weighted_total"),
        weight=pl.when(ratio > 0).then(1 / ratio),
    )


def _allowing_for_selection(
    rows: pl.DataFrame, everyone: pl.DataFrame, zones: int, rounded_to: float
) -> pl.DataFrame:
    """Widen the ratios' intervals so that 95% of those shown still hold (Benjamini and Yekutieli, 2005).

    That reaches far into the tails of a small count, so the bounds are Poisson's exact ones.
    """
    shown = rows.filter(pl.col("key") >= 0).drop_nulls("population")
    if shown.is_empty() or float(shown["census_share"].sum()) >= LEAST_CENSUS_SHOWN:
        return rows
    from scipy.special import gammaincinv

    sizes = everyone.join(shown, on="key", how="semi").filter(pl.col("accounts") > 0)
    size, least, most = (
        ((sizes["accounts"] + slack) / sizes["design_effect"]).to_numpy()
        for slack in (0, -rounded_to / 2, rounded_to / 2)
    )
    tail = 0.025 * shown.height / zones
    factors = sizes.select(
        "key", low=gammaincinv(least, tail) / size, high=gammaincinv(most + 1, 1 - tail) / size
    )
    ratio = pl.col("representation")
    return (
        rows.join(factors, on="key", how="left")
        .with_columns(
            pl.min_horizontal("representation_low", ratio * pl.col("low")),
            pl.max_horizontal("representation_high", ratio * pl.col("high")),
        )
        .drop("low", "high")
    )


def weighted_to_census(rows: pl.DataFrame, measure: str) -> Weighted | None:
    """The rows' "rate" or "mean", each weighted by its population. It uses published figures only."""
    if not {measure, "population"} <= set(rows.columns):
        return None
    if measure == "rate":  # small zones are shown for their high rates, and leaving them out would bias it
        rows = rows.with_columns(pl.col("rate").fill_null(pl.col("accounts") / pl.col("all_accounts")))
    known = rows.drop_nulls([measure, "weight"]).select(
        measure, f"{measure}_low", f"{measure}_high", "population"
    )
    if known.is_empty():
        return None
    value, low, high, population = known.to_numpy().T
    weights = population / population.sum()
    below, above = (float(np.linalg.norm((bound - value) * weights)) for bound in (low, high))
    overall = float(value @ weights)
    return Weighted(overall, overall - below, overall + above, float(population.sum()))
