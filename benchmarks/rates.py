"""Rates and means by zone on GeoText's real homes, with simulated values: python benchmarks/rates.py.

Each account is placed by a model that was not given its home, in five folds. GeoText is by Eisenstein and
colleagues (EMNLP 2010), and the states are the US Census Bureau's. docs/data.md gives each file's layout.
"""

import json
import logging
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import SHARED, print_table

import hometown
from hometown.counts.assignment import Assignment
from hometown.counts.publisher import Publisher
from hometown.counts.zone_table import ZoneTable
from hometown.io.zones import open_zones

POSTS, HOMES = SHARED / "data/text/geotext.parquet", SHARED / "data/text/geotext_homes.csv"
# The Census Bureau's regions, by the states' FIPS codes. The others are the South.
STATES = {
    "Northeast": [9, 23, 25, 33, 34, 36, 42, 44, 50],
    "Midwest": [17, 18, 19, 20, 26, 27, 29, 31, 38, 39, 46, 55],
    "West": [2, 4, 6, 8, 15, 16, 30, 32, 35, 41, 49, 53, 56],
}
TRUTH = {"Northeast": 0.8, "Midwest": 0.2, "South": 0.6, "West": 0.4}
SEEDS, FOLDS = 200, 5


def write_regions(path):
    states = json.loads((SHARED / "data/zones/us_states.geojson").read_text())
    region_of = {code: region for region, codes in STATES.items() for code in codes}
    for state in states["features"]:
        state["properties"] = {"region": region_of.get(int(state["properties"]["id"]), "South")}
    path.write_text(json.dumps(states))


def held_out_probabilities(homes, regions):
    folds = homes.with_columns(fold=np.random.default_rng(0).permutation(homes.height) % FOLDS)
    return pl.concat(
        hometown.assign_zones(
            POSTS, regions, zone_id="region", by="areas", known=folds.filter(pl.col("fold") != fold)
        ).join(folds.filter(fold=fold), on="user", how="semi")
        for fold in range(FOLDS)
    )


def simulated_values(homes, probabilities, zones):
    """Yes-or-no values and scores, with the regions' true means apart and alike."""
    places = probabilities.join(zones.table, on="zone").with_columns(is_evidence=pl.col("probability") > 0.25)
    assignment, rows = Assignment.of(places, by_city=False), []
    for kind, truth in [("rate", TRUTH), ("mean", TRUTH), ("rate", dict.fromkeys(TRUTH, 0.4))]:
        expected, tables = homes["zone"].replace_strict(truth).to_numpy(), []
        for rng in map(np.random.default_rng, range(SEEDS)):
            drawn = rng.random(homes.height) < expected if kind == "rate" else rng.normal(expected, 0.2)
            values = homes.select("user", value=drawn)
            table = ZoneTable(assignment, Publisher(5))
            measure = table.count_group if kind == "rate" else table.add_means
            measure(assignment.numbered(values).sort("account")["value"].to_numpy())
            plain = (
                places.join(values, on="user")
                .group_by("zone")
                .agg(
                    plain=pl.col("probability").dot(pl.col("value").cast(float)) / pl.col("probability").sum()
                )
            )
            tables.append(table.published(zones, None)[0].join(plain, on="zone"))
        true, found = pl.col("zone").replace_strict(truth), pl.col(kind)
        scores = (
            pl.concat(tables)
            .group_by("zone")
            .agg(
                true.first().alias("truth"),
                pl.col("plain").mean(),
                found.mean(),
                near=((found - true).abs() <= 0.08).mean(),
                covered=true.is_between(f"{kind}_low", f"{kind}_high").mean(),
            )
        )
        for zone, *means, near, covered in scores.sort("zone").rows():
            rows.append([kind, zone, *(f"{mean:.2f}" for mean in means), f"{near:.0%}", f"{covered:.0%}"])
    print_table(
        ["Value", "Region", "Truth", "Plain weights", "`count`", "Runs within 0.08", "Intervals that cover"],
        rows,
    )


def regional_topic(homes, regions):
    """Four in ten accounts, wherever they live, post five times about a team with a city's name."""
    posts, model = pl.read_parquet(POSTS), hometown.train("areas", POSTS, known=homes)
    fans = posts.select(pl.col("user").unique().sort()).sample(fraction=0.4, seed=0)
    posts = pl.concat([posts, *[fans.with_columns(text=pl.lit("go atlanta hawks"))] * 5], how="diagonal")
    rows = []
    for name, group in {"`--only`": {"only": fans}, "`--matching`": {"matching": "hawks"}}.items():
        table = hometown.count(posts, zones=regions, zone_id="region", by="areas", model=model, **group)
        rows.append([name, *(f"{rate:.2f}" for rate in table.drop_nulls("share").sort("zone")["rate"])])
    print_table(["True rate 0.40", *sorted(TRUTH)], rows)


if __name__ == "__main__":
    logging.getLogger("hometown").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        write_regions(regions := Path(scratch, "regions.geojson"))
        zones, homes = open_zones(regions, zone_id="region", population=None), pl.read_csv(HOMES)
        homes = homes.with_columns(key=zones.locate(homes["lat"].to_numpy(), homes["lon"].to_numpy())).join(
            zones.table, on="key"
        )
        simulated_values(homes, held_out_probabilities(homes, regions), zones)
        regional_topic(homes, regions)
