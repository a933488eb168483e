"""From candidate places to each account's probability of living in each zone.

Within a city only home places tell where people live, but any post tells which city. So the probability
that an account's home is at none of its places stays in its city, and is spread as that city's homes are.
"""

import numpy as np
import polars as pl

from hometown.core.arrays import Floats, Ints
from hometown.core.geo import to_xyz_m

CITY_RADIUS_M = 50_000

_CELL_M = 10_000
_MOST_ROWS = 20_000_000
_FEWEST_DRAWS = 8


def assign(places: pl.DataFrame, *, by_city: bool) -> pl.DataFrame:
    """The assignment: a row for each account and each zone that holds a place of its own.

    Args:
        places: `user`, `lat`, `lon`, zone `key`, `probability`, and `is_evidence`, which is false where the
            place counts but the account's own posts do not point to its zone.
        by_city: Whether the rest of an account's probability belongs to its city. If not, it is not counted.

    Returns:
        `user`, `key` and the `probability` of a home at the account's own places there; the account's `city`,
        and its `unplaced` probability; and `support`, how far its own posts point to this zone.
    """
    probability = pl.col("probability").cast(pl.Float64)
    places = places.filter(probability > 0).with_columns(probability)
    rows = places.group_by("user", "key").agg(
        probability.sum(), support=(probability * pl.col("is_evidence")).sum()
    )
    if not by_city or rows.is_empty():
        return rows.with_columns(
            support=probability * (pl.col("support") > 0), city=pl.lit(0, pl.Int64), unplaced=0.0
        )
    accounts = places.group_by("user").agg(
        pl.col("lat", "lon").get(probability.arg_max()), placed=probability.sum()
    )
    accounts = accounts.select(
        "user", "placed", city=find_cities(accounts["lat"].to_numpy(), accounts["lon"].to_numpy())
    )
    rows = rows.join(accounts, on="user").with_columns(unplaced=(1 - pl.col("placed")).clip(0))
    in_city = probability.sum().over("city", "key") / probability.sum().over("city")
    # Neither a place that is no home, nor other people's homes, are evidence by themselves.
    support = pl.min_horizontal(
        pl.col("support") / pl.col("placed"), probability + pl.col("unplaced") * in_city
    )
    return rows.with_columns(support=support).drop("placed")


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
    numbered = cells.with_columns(city=city)
    return points.join(numbered, on=["x", "y", "z"], maintain_order="left")["city"].to_numpy()


def with_weights(assignment: pl.DataFrame) -> pl.DataFrame:
    """Add the `weight` that scales each city's homes up to its accounts. Choose the accounts first."""
    return assignment.with_columns(weight=unplaced_once()).with_columns(weight=city_weight(pl.col("weight")))


def unplaced_once() -> pl.Expr:
    """Each account's `unplaced` probability in its first row, and 0 in the others."""
    return pl.col("unplaced") * pl.col("user").is_first_distinct()


def city_weight(unplaced: pl.Expr) -> pl.Expr:
    """A city's accounts over its homes, where `unplaced` holds each account's unplaced probability once."""
    return 1 + unplaced.sum().over("city") / pl.col("probability").sum().over("city")


def city_shares(assignment: pl.DataFrame) -> pl.DataFrame:
    """`city`, `key`, and the `share` of the city's homes that lie in that zone."""
    sums = assignment.group_by("city", "key").agg(share=pl.col("probability").sum()).sort("city", "key")
    return sums.with_columns(pl.col("share") / pl.col("share").sum().over("city"))


def whole_distributions(assignment: pl.DataFrame) -> pl.DataFrame:
    """`user`, `key`, `probability`, with each account's unplaced probability spread over its city's zones."""
    accounts = assignment.unique("user").filter(pl.col("unplaced") > 1e-9).select("user", "city", "unplaced")
    shares = city_shares(assignment)
    if accounts.join(shares.group_by("city").len(), on="city")["len"].cast(pl.Int64).sum() <= _MOST_ROWS:
        spread = accounts.join(shares, on="city")
    else:
        spread = _sample_zones(accounts, shares, draws=max(_MOST_ROWS // accounts.height, _FEWEST_DRAWS))
    spread = spread.select("user", "key", probability=pl.col("unplaced") * pl.col("share"))
    return pl.concat([assignment.select(spread.columns), spread]).group_by("user", "key").sum()


def _sample_zones(accounts: pl.DataFrame, shares: pl.DataFrame, *, draws: int) -> pl.DataFrame:
    """Systematic sampling, which biases no sum. City number c owns the stretch from c to c + 1 of a line."""
    ends = shares.select(pl.col("city") + pl.col("share").cum_sum().over("city")).to_series()
    drawn = accounts.join(pl.int_range(draws, eager=True).to_frame("draw"), how="cross")
    offset = (pl.col("user").hash() % 1_000 + 0.5) / 1_000
    positions = drawn.select(pl.col("city") + (pl.col("draw") + offset) / draws).to_series()
    rows = ends.search_sorted(positions).clip(upper_bound=shares.height - 1)
    return drawn.with_columns(shares["key"].gather(rows), share=1 / draws)
