"""Candidate places into zones: each weighed by its surroundings, and split if it crosses a border."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.errors import InputError
from hometown.core.geo import METRES_PER_DEGREE
from hometown.io.zones import NOWHERE, Zones

LEAST_CELLS_ACROSS = 4
# Wider cells merge a business district's offices and bars into places that look like homes.
_WIDEST_PLACE_M, _LEAST_WIDE_CELLS_ACROSS = 300, 20
_SAMPLES = 5
_CELL_M = 1_000
_ROUNDS = 5
# Where this share of places are homes, a higher share says more of who posts than of the district.
_PLAINLY_RESIDENTIAL = 0.25


def in_zones(places: pl.DataFrame, zones: Zones, grid_m: float = 0) -> pl.DataFrame:
    """The places as the assignment takes them, with the zone's `key`."""
    places = places.with_columns(is_evidence=True)
    if grid_m:
        return _split_cells(places, zones, grid_m)
    return places.with_columns(key=zones.locate(places["lat"].to_numpy(), places["lon"].to_numpy()))


def homes_in_zones(places: pl.DataFrame, zones: Zones, grid_m: float = 0) -> pl.DataFrame:
    """The same for candidate homes, once the spatial prior is applied."""
    if grid_m:
        return in_zones(apply_spatial_prior(places), zones, grid_m)
    with ThreadPoolExecutor(1) as beside:  # each of the two steps keeps only one core busy
        weighed = beside.submit(apply_spatial_prior, places)
        return in_zones(places, zones).with_columns(weighed.result()["probability"])


def apply_spatial_prior(places: pl.DataFrame) -> pl.DataFrame:
    """Scale each place's odds by how often other places in its square kilometre are homes.

    Small probabilities at a thousand offices and bars would otherwise add up to many residents of a district
    where hardly anybody lives. This is a few rounds of expectation-maximisation, with no labels and no zones.
    An account's places must stand together.
    """
    prior = places["probability"].to_numpy().astype(np.float64)
    if not prior.any():
        return places
    account, cell = _accounts_and_cells(places)
    not_in_data = np.maximum(1 - np.bincount(account, prior), 0)
    others = np.bincount(cell)[cell] - 1.0

    probability = prior
    for _ in range(_ROUNDS):
        usual = probability.mean()
        # As if each cell also held one home among the usual number of places.
        nearby = (np.bincount(cell, probability)[cell] - probability + 1) / (others + 1 / usual)
        nearby, usual = np.minimum(nearby, _PLAINLY_RESIDENTIAL), min(usual, _PLAINLY_RESIDENTIAL)
        weight = prior * nearby / (1 - nearby) * ((1 - usual) / usual)
        probability = weight / (np.bincount(account, weight) + not_in_data)[account]
    return places.with_columns(probability=probability)


def _accounts_and_cells(places: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each place's account and square kilometre, numbered from 0."""
    row = (pl.col("lat") * METRES_PER_DEGREE / _CELL_M).floor()
    width = _CELL_M / METRES_PER_DEGREE / (row * _CELL_M / METRES_PER_DEGREE).radians().cos()
    cell = (row * 2**20 + (pl.col("lon") / width).floor()).cast(pl.Int64)
    accounts, cells = places.select(pl.col("user").rle_id(), cell)
    distinct = cells.unique()
    return accounts.to_numpy().astype(np.intp), cells.replace_strict(
        distinct, np.arange(len(distinct))
    ).to_numpy()


def _split_cells(places: pl.DataFrame, zones: Zones, grid_m: float) -> pl.DataFrame:
    """Add the zone `key`. The probability of a cell that crosses a border is split by area."""
    least_m = grid_m * (_LEAST_WIDE_CELLS_ACROSS if grid_m > _WIDEST_PLACE_M else LEAST_CELLS_ACROSS)
    if zones.width_m < least_m:
        raise InputError(
            f"The posts' coordinates are rounded to a grid of about {grid_m:,.0f} m, which is too coarse for "
            f"zones about {zones.width_m:,.0f} m across. Use zones at least "
            f"{least_m:,.0f} m across, or merge them with --zone-id."
        )
    step = grid_m / METRES_PER_DEGREE
    offsets = ((np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5) * step
    cells = places.select("lat", "lon").unique()
    samples = cells.join(
        pl.DataFrame([*product(offsets, offsets)], ["north", "east"], orient="row"), how="cross"
    )
    lat, lon = samples["lat"] + samples["north"], (samples["lon"] + samples["east"] + 180) % 360 - 180
    parts = samples.with_columns(key=zones.locate(lat.clip(-90, 90).to_numpy(), lon.to_numpy()))
    parts = _without_sea(parts.group_by("lat", "lon", "key").len(), step)
    parts = parts.select("lat", "lon", "key", part=pl.col("len") / pl.col("len").sum().over("lat", "lon"))
    split = places.join(parts, on=["lat", "lon"])
    return split.with_columns(pl.col("probability") * pl.col("part")).drop("part")


def _without_sea(parts: pl.DataFrame, step: float) -> pl.DataFrame:
    """A cell's part outside the zones is taken as sea, unless a wholly outside neighbour has posts."""
    from scipy.spatial import KDTree

    is_outside = parts["key"] == NOWHERE
    beyond = parts.filter(is_outside & (parts["len"] == _SAMPLES**2)).select("lat", "lon")
    gaps, _ = KDTree(beyond.to_numpy()).query(parts.select("lat", "lon").to_numpy())
    return parts.filter(~is_outside | pl.Series(gaps < 1.5 * step))
