import numpy as np
import polars as pl
import pytest

from hometown.areas.gazetteer.places import describe_points, nearest_towns, places, share_within, towns
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.geo import distance_m
from hometown.io.zones import NOWHERE


def test_points_are_named_for_their_town():
    names = describe_points(np.array([40.70, 39.5, 0]), np.array([-89.60, -116.9, -140]))
    assert (names[0], names[1][:5], names[2]) == ("Peoria, IL, US", "near ", "around 0.00, -140.00")


def test_a_few_points_get_the_towns_that_they_would_among_many():
    shared = towns().filter(pl.struct("lat", "lon").is_duplicated()).sample(200, seed=0)
    lat, lon = np.tile(shared["lat"], 2), np.r_[shared["lon"], shared["lon"] + 0.005]
    together = nearest_towns(lat, lon)
    apart = pl.concat(nearest_towns(lat[part], lon[part]) for part in np.split(np.arange(400), 8))
    assert apart.equals(together)
    point = ["lat", "lon", "in_region"]
    largest = (
        together[:200].select(point).join(towns().group_by(point).max(), on=point, maintain_order="left")
    )
    assert (together["km"][:200] < 0.001).mean() > 0.95  # a few lie just over their region's border
    assert together["population"][:200].equals(largest["population"])
    least_m = distance_m(lat[-1], lon[-1], towns()["lat"], towns()["lon"]).min()
    assert together["km"][-1] == pytest.approx(least_m / 1000, abs=0.001)


@pytest.mark.parametrize("code", ["IN", "US-CA", "BE"])
def test_a_wide_place_is_as_concentrated_as_its_towns(code):
    wide = places().filter(code=code)
    members = towns().filter(pl.any_horizontal(pl.col("in_country", "in_region") == wide["place"].item()))
    near = distance_m(members["lat"], members["lon"], wide["lat"].item(), wide["lon"].item()) <= 161_000
    expected = np.average(near, weights=members["population"])
    assert share_within(wide["place"], 161)[0] == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("level", "codes"), [("countries", ["US", "CA", "FJ"]), ("regions", ["US-NY", "CA-ON", "FJ-N"])]
)
def test_world_zones_hold_points(level, codes):
    zones = WorldZones(level)
    keys = zones.locate(np.array([40.758, 42.30, -16.6, 0]), np.array([-73.985, -83.02, -179.9, -140]))
    listed = dict(zones.listing(pl.Series(keys)).select("key", "zone").rows())
    assert [listed[key] for key in keys[:3]] == codes
    assert keys[3] == NOWHERE
