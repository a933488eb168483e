"""Claims: the places that an account's own word gives as its home, and how two sources of them combine."""

from collections.abc import Sequence
from functools import reduce
from operator import itemgetter

import numpy as np
import polars as pl

from hometown.areas.gazetteer.places import COUNTRY, COUNTY, PARENTS, REGION, TOWN, nearest_towns, places
from hometown.areas.profiles import SAME_COUNTRY
from hometown.core.geo import distance_m

CLAIMS = pl.Schema(
    {
        "row": pl.Int64(),
        "evidence": pl.String(),
        "place": pl.Int32(),
        "kind": pl.Int8(),
        "is_point": pl.Boolean(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "probability": pl.Float64(),
    }
)
"""Sorted by `row`. A point's `place` is the nearest town. A claim with no `evidence` is never an answer."""

_SAME_TOWN_KM = 100
# How often another claim would lie in a place of each kind by chance.
_COINCIDENCE = {TOWN: 0.02, COUNTY: 0.02, REGION: 0.1, COUNTRY: 0.5}


def at_places(table: pl.DataFrame) -> pl.DataFrame:
    """The claims of a table of `row`, `evidence`, `probability` and the gazetteer's `place`."""
    if table.is_empty():
        return pl.DataFrame(schema=CLAIMS)
    located = table.with_columns(places().select("kind", "lat", "lon")[table["place"]], is_point=False)
    return located.select(CLAIMS.names()).cast(CLAIMS)


def at_points(table: pl.DataFrame) -> pl.DataFrame:
    """The same with `lat` and `lon` for the place."""
    if table.is_empty():
        return pl.DataFrame(schema=CLAIMS)
    towns = nearest_towns(table["lat"], table["lon"]).select("place", "kind")
    return table.with_columns(towns, is_point=True).select(CLAIMS.names()).cast(CLAIMS)


def of_own_word(parts: Sequence[tuple[pl.DataFrame, float]]) -> pl.DataFrame:
    """The claims of an account's texts, each kind with the share of them that is true.

    A bio and a location are out of date together, so where they agree, they are no truer than the truer.
    An untrue one often names the right country.
    """
    parts = [(claims, share_true) for claims, share_true in parts if claims.height]
    if not parts:
        return pl.DataFrame(schema=CLAIMS)
    claims = reduce(together, (claims for claims, _ in parts))
    row, probability = claims["row"].to_numpy(), claims["probability"].to_numpy()
    most = np.zeros(row[-1] + 1)
    for own, share_true in sorted(parts, key=itemgetter(1)):
        most[own["row"].to_numpy()] = share_true
    meant = probability / np.maximum(most, np.bincount(row, probability))[row]
    countries = (
        claims.select(
            "row",
            place=places()["in_country"].gather(claims["place"]),
            probability=meant * (1 - most[row]) * SAME_COUNTRY,
        )
        .drop_nulls()
        .group_by("row", "place", maintain_order=True)
        .sum()
    )
    said = claims.with_columns(probability=meant * most[row])
    return pl.concat([said, at_places(countries.with_columns(evidence=None))]).sort(
        "row", maintain_order=True
    )


def beneath(claims: pl.DataFrame, prior: pl.DataFrame) -> pl.DataFrame:
    """The claims, and what they leave open shared out by those of a `prior`."""
    if prior.is_empty():
        return claims
    row = prior["row"].to_numpy()
    rest = (1 - np.bincount(claims["row"], claims["probability"], row[-1] + 1)).clip(0)
    prior = prior.with_columns(pl.col("probability") * rest[row]).filter(pl.col("probability") > 0)
    return pl.concat([claims, prior]).sort("row", maintain_order=True)


def together(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """Bayes' rule for two sources: one is right, or both are, or neither.

    Where they agree, the narrower claim stands for both. Of a point and a town, that is the town, whose name
    is better, unless the point is certain.
    """
    if first.is_empty() or second.is_empty():
        return pl.concat([first, second])
    claims = pl.concat([first, second]).with_row_index("claim")
    row, probability = claims["row"].to_numpy(), claims["probability"].to_numpy()
    is_first = np.arange(claims.height) < first.height
    untrue = [(1 - np.bincount(row, probability * these)).clip(0) for these in (is_first, ~is_first)]
    weight = probability * np.where(is_first, untrue[1][row], untrue[0][row])

    width = pl.when(probability=1, is_point=True).then(-1).otherwise(2 * pl.col("kind") + pl.col("is_point"))
    claims = claims.with_columns(width=width)
    pairs = claims[: first.height].join(claims[first.height :], on="row").select("claim", "claim_right")
    pair = pairs.to_numpy()
    order = np.argsort(claims["width"].to_numpy()[pair], axis=1, kind="stable")
    narrow, wide = (claims[side] for side in np.take_along_axis(pair, order, axis=1).T)
    parents = places().select(PARENTS)[narrow["place"]]
    is_inside = parents.select(pl.any_horizontal(pl.all() == wide["place"]).fill_null(False)).to_series()
    is_near = distance_m(narrow["lat"], narrow["lon"], wide["lat"], wide["lon"]) <= _SAME_TOWN_KM * 1000
    agree = (is_inside | (pl.Series(is_near) & (wide["kind"] <= COUNTY))).to_numpy()
    both = narrow["probability"] * wide["probability"] / wide["kind"].replace_strict(_COINCIDENCE)
    weight += np.bincount(narrow["claim"], both.to_numpy() * agree, claims.height)
    total = np.bincount(row, weight) + untrue[0] * untrue[1]
    claims = claims.select(CLAIMS.names()).with_columns(probability=weight / total[row])
    return claims.filter(pl.col("probability") > 0).sort("row", maintain_order=True)
