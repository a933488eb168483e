"""The shipped outlines, against places whose side of a border is well known."""

import numpy as np
import polars as pl
import pytest
import shapely

import hometown
from hometown.areas.gazetteer.outlines import land_of
from hometown.areas.gazetteer.places import COUNTRY, REGION, places, towns
from hometown.areas.gazetteer.zones import WorldZones
from hometown.io.zones import NOWHERE

LANDMARKS = {
    "Union Station, Kansas City": (39.085, -94.586, "US-MO"),
    "Kansas City, Kansas": (39.114, -94.640, "US-KS"),
    "Piazza Navona": (41.899, 12.473, "IT-62"),
    "Trastevere": (41.889, 12.470, "IT-62"),
    "Detroit": (42.335, -83.050, "US-MI"),
    "Windsor": (42.310, -83.030, "CA-ON"),
    "El Paso": (31.770, -106.480, "US-TX"),
    "Ciudad Juárez": (31.730, -106.480, "MX-CHH"),
    "the desert north of Sonoyta": (32.100, -113.000, "US-AZ"),
    "the prairie south of Coutts": (48.850, -111.700, "US-MT"),
    "Strasbourg": (48.582, 7.751, "FR-GES"),
    "Kehl": (48.572, 7.816, "DE-BW"),
    "Brazzaville": (-4.263, 15.260, "CG-BZV"),
    "Kinshasa": (-4.320, 15.310, "CD-KN"),
    "Trinity College, Dublin": (53.344, -6.255, "IE-D"),
    "Orchard Road": (1.304, 103.832, "SG-all"),
    "Johor Bahru": (1.470, 103.760, "MY-01"),
}


def codes_at(zones, lat, lon):
    keys = WorldZones.parse(zones).locate(np.asarray(lat), np.asarray(lon))
    return places()["code"].gather(pl.Series(keys).replace(NOWHERE, None))


def test_landmarks_are_on_their_own_side():
    lat, lon, codes = zip(*LANDMARKS.values(), strict=True)
    assert codes_at("regions", lat, lon).to_list() == list(codes)
    assert codes_at("countries", lat, lon).to_list() == [code[:2] for code in codes]
    chosen = [code if code[:2] in ("US", "GB", "DE") else None for code in codes]
    assert codes_at("regions:us, UK,Germany", lat, lon).to_list() == chosen


def test_names_and_points_agree_on_every_towns_region():
    regions = places().filter(kind=REGION)
    assert regions["code"].drop_nulls().n_unique() == regions.height
    assert not towns()["in_region"].has_nulls()
    found = WorldZones("regions").locate(towns()["lat"].to_numpy(), towns()["lon"].to_numpy())
    assert np.average(found == towns()["in_region"].to_numpy(), weights=towns()["population"]) > 0.995


def test_no_country_holds_a_part_of_antarctica():
    countries = places().filter(pl.col("code") != "AQ", kind=COUNTRY)
    assert shapely.total_bounds(land_of(countries["place"].to_numpy()))[1] > -60


def test_an_unknown_country_is_refused():
    with pytest.raises(hometown.InputError, match="'ZZ' is no country's code"):
        WorldZones.parse("regions:US,ZZ")
