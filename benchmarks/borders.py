"""How well the shipped outlines place points, and how fast.

    python benchmarks/borders.py [--rebuild DOWNLOADS]

The outlines were fitted to the gazetteer's towns. `--rebuild` draws them again without a fifth of the towns,
and scores those. It needs what scripts/gazetteer/build.py lists, and takes five minutes. Japan's prefectures
are from MLIT's National Land Numerical Information, which the outlines never saw.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from measure import SHARED, print_machine, print_table
from scipy.spatial import KDTree

from hometown.areas.gazetteer.places import REGION, places, towns
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.geo import to_xyz_m
from hometown.io.zones import NOWHERE, open_zones
from hometown.io.zones.locate import locate
from hometown.io.zones.outlines import polygon_parts

POINTS = 1_000_000


def agreement(label, found, true, people):
    """Of codes such as US-MO."""
    same = [(found.str.head(end) == true.str.head(end)).fill_null(False).to_numpy() for end in (99, 2)]
    shares = [np.average(same[0], weights=people), same[0].mean(), np.average(same[1], weights=people)]
    return [label, f"{len(true):,}", *(f"{share:.2%}" for share in shares)]


def codes_at(lat, lon):
    keys = pl.Series(WorldZones("regions").locate(np.asarray(lat), np.asarray(lon)))
    return places()["code"].gather(keys.replace(NOWHERE, None))


def near_towns(listed, count, rng, degrees=0.03):
    """Simulated homes, scattered round towns in proportion to their people."""
    people = listed["population"].to_numpy().astype(float)
    drawn = listed[rng.choice(listed.height, count, p=people / people.sum())]
    return (drawn[axis].to_numpy() + rng.normal(0, degrees, count) for axis in ("lat", "lon"))


def japan():
    zones = open_zones(SHARED / "data/zones/japan_prefectures.geojson", zone_id="id", population=None)
    own = towns().filter(in_country=places().filter(code="JP")["place"].item())
    lat, lon = near_towns(own, 100_000, np.random.default_rng(0))
    key = zones.locate(lat, lon)
    lat, lon, key = (values[key != NOWHERE] for values in (lat, lon, key))
    true = "JP-" + zones.table["zone"].str.extract(r"(\d+)$").str.zfill(2).gather(key)
    nearest = KDTree(to_xyz_m(own["lat"], own["lon"])).query(to_xyz_m(lat, lon))[1]
    by_town = places()["code"].gather(own["in_region"].gather(nearest))
    return [
        agreement("Simulated homes in Japan, against MLIT's prefectures", codes_at(lat, lon), true, None),
        agreement("The same by the nearest town, for comparison", by_town, true, None),
    ]


def held_out(downloads):
    sys.path.insert(0, str(Path(__file__).parents[1] / "scripts/gazetteer"))
    sys.argv[1:] = [downloads]
    import build

    _, divisions, listed = build.read_sources()
    listed = listed.drop_nulls("code")
    is_hidden = np.random.default_rng(0).random(listed.height) < 0.2
    extents, hidden = build.draw_extents(listed.filter(~is_hidden), divisions), listed.filter(is_hidden)
    parts, owner = polygon_parts(np.array(list(extents.values())))
    part = locate(parts, hidden["lat"].to_numpy(), hidden["lon"].to_numpy(), within_m=5_000)
    found = pl.Series([*np.array(list(extents))[owner], None], dtype=pl.String).gather(part)
    return agreement("Towns that a rebuild never saw", found, hidden["code"], hidden["population"])


def seconds():
    """The first call also reads the outlines."""
    rng = np.random.default_rng(0)
    anywhere = np.degrees(np.arcsin(rng.uniform(-1, 1, POINTS))), rng.uniform(-180, 180, POINTS)
    homes = tuple(near_towns(towns(), POINTS, rng))
    jobs = {"Round the world's towns, first call": homes, "The same again": homes, "Land and sea": anywhere}
    for name, (lat, lon) in jobs.items():
        start = time.process_time()
        WorldZones("regions").locate(lat, lon)
        yield name, f"{time.process_time() - start:.2f}"


def main(options):
    print_machine()
    print_table([f"{POINTS:,} simulated points", "CPU seconds"], seconds())
    listed, regions = towns(), places().filter(kind=REGION)
    true, found = places()["code"].gather(listed["in_region"]), codes_at(listed["lat"], listed["lon"])
    rows = [agreement("The gazetteer's towns", found, true, listed["population"])]
    rows += japan() if SHARED.exists() else []
    rows += [held_out(options.rebuild)] if options.rebuild else []
    print_table(
        ["Points", "Number", "People in the right region", "Points", "People in the right country"], rows
    )
    drawn = ~shapely.is_empty(WorldZones("regions").outlines(regions["place"].to_numpy()))
    print(
        f"{regions.height:,} regions: {regions['code'].count():,} have an id and {drawn.sum():,} an outline. "
        f"{true.null_count():,} towns have no region."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rebuild", metavar="DOWNLOADS", help="the folder that build.py takes")
    main(parser.parse_args())
