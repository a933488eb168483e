import numpy as np
import polars as pl
import pytest
import shapely

from hometown import InputError
from hometown.core.geo import METRES_PER_DEGREE
from hometown.counts.zoning import apply_spatial_prior, in_zones
from hometown.homes.method import FIELDS
from hometown.homes.methods.ranker.estimate import estimate_homes
from hometown.io.posts.corpus import open_corpus
from hometown.io.zones import NOWHERE, open_zones
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import simulate_town


def places(lat, lon, probability, user):
    return pl.DataFrame(
        {"user": np.array(user).astype(str), "lat": lat, "lon": lon, "probability": probability}
    )


def test_slight_chances_do_not_add_up_to_residents_of_a_business_district():
    rng, people = np.random.default_rng(0), np.arange(500)
    homes = places(rng.uniform(40.1, 40.15, 500), rng.uniform(-74, -73.95, 500), 0.8, people)
    offices = places(rng.uniform(40, 40.005, 500), -74.0, 0.05, people)
    weighed = apply_spatial_prior(pl.concat([homes, offices]).sort("user"))
    assert weighed.filter(pl.col("lat") < 40.1)["probability"].sum() < 0.1 * 25
    assert weighed.group_by("user").agg(pl.col("probability").sum())["probability"].is_between(0.8, 1).all()


def test_the_estimator_keeps_each_accounts_places_together():
    posts = simulate_geotags(simulate_town(1000).homes).select("user", "lat", "lon", time="local_time")
    with open_corpus(posts, FIELDS, {"times": "local"}) as corpus:
        users = estimate_homes(corpus.posts).places["user"]
    assert len(users) > len(users.rle()) == users.n_unique()


def test_a_district_of_light_posters_keeps_its_residents():
    heavy = places(40.0, -74.0, np.full(100, 0.97), range(100))
    light = places(41.0, -74.0, np.full(100, 0.4), range(100, 200))
    given = pl.concat([heavy, light])
    assert apply_spatial_prior(given)["probability"].to_list() == pytest.approx(
        given["probability"].to_list()
    )


def split(world, lons, step=0.01):
    path = world.zones("ab", shapely.segmentize(shapely.box([0, 0.101], -1, [0.101, 0.196], 1), 0.002))
    places = pl.DataFrame({"user": range(len(lons)), "lat": 0.05, "lon": lons, "probability": 1.0})
    zones = open_zones(path, zone_id=None, population=None)
    parts = in_zones(places, zones, step * METRES_PER_DEGREE)
    return dict(parts.group_by("key").agg(pl.col("probability").sum()).rows())


def test_a_cell_on_a_border_is_split_by_area(world):
    assert split(world, [0.1]) == pytest.approx({0: 0.6, 1: 0.4})


def test_the_outside_of_a_cell_is_sea_unless_people_post_beyond_it(world):
    assert split(world, [0.2]) == pytest.approx({1: 1})
    assert split(world, [0.2, 0.21])[NOWHERE] > 1.3


def test_zones_near_the_size_of_the_grid_are_refused(world):
    with pytest.raises(InputError, match="rounded to a grid of about 5,560 m"):
        split(world, [0.1], step=0.05)
