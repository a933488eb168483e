import json

import geopandas
import polars as pl
from scipy.stats import chisquare

from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import TRIP_DAYS, island_geojson, simulate_town, with_trips


def within(points, geojson):
    shapes = geopandas.GeoDataFrame.from_features(json.loads(geojson))
    located = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(points["lon"], points["lat"]))
    return points.with_columns(found=pl.Series(located.sjoin(shapes, how="left")["name"]))


def test_homes_lie_in_their_districts_in_the_stated_shares():
    town = simulate_town(3_000, seed=1)
    homes = within(town.homes, town.districts_geojson())
    assert homes["found"].eq_missing(homes["district"]).all()
    drawn = [(homes["district"] == name).sum() for name in town.districts["name"]]
    assert chisquare(drawn, 3_000 * town.districts["share"]).pvalue > 0.001


def test_exactly_the_visitors_post_from_the_island_in_summer():
    town = simulate_town(200)
    away = within(with_trips(simulate_geotags(town.homes), town), island_geojson()).drop_nulls("found")
    assert set(away["user"]) == set(town.homes.filter("visitor")["user"])
    assert away["local_time"].dt.date().is_between(*TRIP_DAYS).all()
