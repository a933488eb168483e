"""The world's countries or regions laid out flat, framed round those that a table shows."""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely

from hometown.areas.gazetteer.outlines import CREDIT, land_of
from hometown.areas.gazetteer.places import COUNTRY, places
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.geo import distance_m
from hometown.io.zones.outlines import Shapes, area_m2
from hometown.report.projection import Enlargement, Layout, Parts, enlarged, on_the_world, projected

_MOSTLY, _MOST_BOXED = 0.5, 1 / 3
_LEADING, _MOST_ENLARGED, _FEWEST_CROWDED, _LEAST_SHARE = 20, 2, 4, 0.1
_CROWDED_M = 2_600_000
"""From the middle of the US or of Europe to the edge."""
_ROOM_FOR_A_NAME_M2 = 1_500_000**2
"""On a map of the world that is as wide as a page."""


def lay_out_world(zones: WorldZones, named: pl.DataFrame, sizes: pl.DataFrame) -> Layout:
    """Chosen countries are drawn whole. Otherwise the map suits the zones that have `accounts` in `sizes`."""
    named = named.join(zones.table.select("key", "country"), on="key").join(sizes, on="zone", how="left")
    named, is_shown = named.sort("zone"), pl.col("accounts").is_not_null()
    if zones.countries:
        named = named.with_columns(is_framed=True)
    elif zones.level == "regions":
        # A country that has most of the shown regions is drawn whole.
        is_whole = is_shown.sum().over("country") > _MOSTLY * is_shown.sum()
        named = named.filter(is_shown | is_whole).with_columns(is_framed=True)
        if named["country"].n_unique() == 1:  # the ranking and the table still name it
            named = named.with_columns(label=places()["name"].gather(named["key"]))
    else:
        named = named.with_columns(is_framed=is_shown | ~is_shown.any())
    if named.is_empty():
        return lay_out_world(WorldZones("countries"), _countries(), sizes)
    # One country needs no neighbours, and the world's countries are each other's.
    stands_alone = zones.are_of_one_state or (zones.level == "countries" and not zones.countries)
    land = Parts.of(land_of(np.array([], int) if stands_alone else _countries()["key"].to_numpy()))
    outlines = zones.outlines(named["key"].to_numpy())
    parts, is_framed = Parts.of(outlines), named["is_framed"].to_numpy()
    layout = projected(named, parts, is_framed, land)
    boxed = named.filter(pl.col("label").is_in(list(layout.insets)))
    if not zones.countries and boxed["accounts"].sum() > _MOST_BOXED * float(named["accounts"].sum()):
        layout = on_the_world(named, parts, is_framed, land)
    if not layout.unit and (crowds := _crowds(named, outlines)):
        layout = enlarged(layout, named, parts, land, crowds)
    return replace(layout, credit=CREDIT, is_land_withheld=not zones.countries)


def _countries() -> pl.DataFrame:
    listed = places().filter(kind=COUNTRY)
    return listed.select(key=pl.col("place").cast(pl.Int64), zone="code", label="name")


def _crowds(named: pl.DataFrame, outlines: Shapes) -> list[Enlargement]:
    """The groups of leading zones that are too small and too close together to be named."""
    accounts = named["accounts"].fill_null(0).to_numpy()
    rows = np.argsort(-accounts, kind="stable")[: np.count_nonzero(accounts)]
    largest = np.array([max(shapely.get_parts(shape), key=shapely.area) for shape in outlines[rows]], object)
    lon, lat = shapely.get_coordinates(shapely.centroid(largest)).T
    is_near = distance_m(lat[:, None], lon[:, None], lat, lon) <= _CROWDED_M
    is_left, is_leading = area_m2(largest) < _ROOM_FOR_A_NAME_M2, np.arange(len(rows)) < _LEADING
    shares, country = accounts[rows] / accounts[rows].sum(), named["country"].to_numpy()[rows]
    crowds: list[Enlargement] = []
    while len(crowds) < _MOST_ENLARGED:
        # Any shown zone may be the middle of a crowd.
        is_crowded = is_near & is_left & is_leading
        held = (is_crowded @ shares) * (is_crowded.sum(axis=1) >= _FEWEST_CROWDED)
        if held.max(initial=0) < _LEAST_SHARE:
            break
        members = is_crowded[middle := held.argmax()]
        first = country[members][0]
        title, names = f"{named['label'][int(rows[members][0])]} and nearby", named["label"]
        if (members & (country == first)).sum() >= _FEWEST_CROWDED:
            members = is_near[middle] & (country == first)
            title, names = places()["name"][int(first)], places()["name"].gather(named["key"])
        crowds.append(Enlargement(title, rows[members], names.gather(rows[members]), shares[members].sum()))
        is_left &= ~is_near[middle] & ~members
    return crowds
