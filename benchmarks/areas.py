"""Accuracy, time and memory of `hometown areas`: python benchmarks/areas.py QUESTION (see --help)."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import HOMETOWN, SHARED, measure, print_machine, print_table

import hometown
from hometown.areas.gazetteer.places import full_names, nearest_towns
from hometown.core.geo import distance_m
from hometown.simulate.regions import simulate_region

# South, north, west and east.
REGIONS = {
    "North-east": (38.5, 50, -80.5, -60),
    "South": (24, 36.5, -95, -75),
    "Midwest": (38, 50, -97, -81),
    "West": (30, 50, -125, -110),
}


def print_scores(evaluation):
    rows = [*evaluation.tables["methods"].to_dicts(), *evaluation.tables["evidence_alone"].to_dicts()]
    print_table(
        ["Method", "Answered", "Within 161 km", "Median km", "Calibration error"],
        [
            [
                row.get("method") or f"{row['evidence']} alone",
                f"{row['answered']:.0%}",
                f"{row['accuracy']:.1%}",
                f"{row['median_km']:.0f}",
                f"{row['calibration_error']:.3f}" if row.get("calibration_error") else "",
            ]
            for row in rows
        ],
    )


def geotext(folder, _):
    """Five folds of GeoText's located users, then the time of whole commands."""
    posts, known = SHARED / "data/text/geotext.parquet", SHARED / "data/text/geotext_homes.csv"
    print_scores(hometown.evaluate("areas", posts, known=known, method=["default", "word-sum", "post-vote"]))
    commands = {
        "areas": ["areas", posts, "--known", known, "-o", folder / "areas.csv"],
        "train areas": ["train", "areas", posts, "--known", known, "-o", folder / "areas.model"],
        "areas --model": ["areas", posts, "--model", folder / "areas.model", "-o", folder / "areas.csv"],
        "evaluate areas": ["evaluate", "areas", posts, "--known", known],
    }
    costs = {name: measure([*HOMETOWN, *command]) for name, command in commands.items()}
    print_table(
        ["Command", "Seconds", "Peak MB"],
        [[name, f"{s:.1f}", f"{mb:.0f}"] for name, (s, mb) in costs.items()],
    )


def labels(_, __):
    """GeoText's located users, when labels are known or come from profiles."""
    posts = pl.read_parquet(SHARED / "data/text/geotext.parquet")
    homes = pl.read_csv(SHARED / "data/text/geotext_homes.csv")

    def row(name, scored, corpus=posts, **options):
        found = hometown.find_areas(corpus, min_probability=0, **options)
        rows = scored.join(found, on="user")
        hit = distance_m(rows["lat"], rows["lon"], rows["lat_right"], rows["lon_right"]) <= 161_000
        is_found = (rows["probability"] >= 0.5).fill_null(False).to_numpy()
        shares = (hit.mean(), is_found.mean(), (is_found & ~hit).mean(), rows["probability"].mean())
        return [name, f"{rows.height:,}", *(f"{share:.1%}" for share in shares)]

    half = homes.sample(fraction=0.5, seed=0)
    others, towns = homes.join(half, on="user", how="anti"), nearest_towns(half["lat"], half["lon"])
    rows = [row("Known homes", others, known=half)]
    for name, text in {"town and state": full_names(towns["place"]), "town alone": towns["name"]}.items():
        stated = posts.join(half.select("user", profile_location=text), on="user", how="left")
        rows.append(row(f"Profiles with the nearest {name}", others, stated))
    rng = np.random.default_rng(0)
    said = np.where(rng.random(half.height) < 0.15, rng.permutation(half.height), np.arange(half.height))
    stated = half.select("user", profile_location=full_names(towns["place"][said]))
    rows.append(
        row(
            "Profiles with town and state, 15% of them untrue",
            others,
            posts.join(stated, on="user", how="left"),
        )
    )
    print_table(["Labels", "Scored", "Within 161 km", "Found", "Found and wrong", "Mean probability"], rows)


def regions(_, __):
    """GeoText's located users, when half of those in one region are the only labels. Five draws of each."""
    posts = pl.read_parquet(SHARED / "data/text/geotext.parquet")
    homes = pl.read_csv(SHARED / "data/text/geotext_homes.csv")

    def scored(is_resident, seed):
        residents = homes.filter(is_resident)
        known = residents.sample(fraction=0.5, seed=seed)
        found = hometown.find_areas(posts, known=known, min_probability=0)
        rows = homes.join(known, on="user", how="anti").join(found, on="user")
        return rows.select(
            pl.col("probability").fill_null(0),
            hit=distance_m(rows["lat"], rows["lon"], rows["lat_right"], rows["lon_right"]) <= 161_000,
            # The corpus has as many accounts again with no known home, and none of those became a label.
            weight=pl.when(is_resident).then(3).otherwise(2),
        )

    def means(rows, *values):
        return [
            f"{np.average(value, weights=rows['weight']):.0%}"
            for value in (rows["hit"], rows["probability"], *values)
        ]

    table = []
    for name, (south, north, west, east) in REGIONS.items():
        is_resident = pl.col("lat").is_between(south, north) & pl.col("lon").is_between(west, east)
        rows = pl.concat(scored(is_resident, seed) for seed in range(1, 6))
        is_found = rows["probability"] >= 0.5
        table.append(
            [
                name,
                homes.filter(is_resident).height // 2,
                *means(rows, is_found),
                *means(rows.filter(is_found)),
            ]
        )
    header = ["Region", "Labels", "Within 161 km", "Mean probability", "Found"]
    print_table([*header, "Found: within 161 km", "Found: mean probability"], table)


def reddit(_, __):
    """Reddit's real words: half of the accounts are labelled, and the others are placed by text alone."""
    posts = pl.read_parquet(SHARED / "data/text/reddit.parquet").select("user", "text")
    homes = pl.read_csv(SHARED / "data/text/reddit_homes.csv")
    known = homes.sample(fraction=0.5, seed=0)
    others, rows = homes.join(known, on="user", how="anti"), []
    for part in (0.2, 1):
        states = known.head(int(part * known.height))["user", "region"]
        found = hometown.find_areas(posts, known=states, min_probability=0)
        found = others.join(found, on="user")
        is_right = found["region"].eq_missing(found["region_right"])
        rows.append(
            [f"{states.height:,}", f"{is_right.mean():.1%}", f"{found['region_probability'].mean():.1%}"]
        )
    print_table(["Accounts labelled with a state", "Right state", "Mean probability"], rows)

    cities = known.drop_nulls()
    model, shares = hometown.train("areas", posts.join(cities, on="user", how="semi"), known=cities), []
    for (region, _), city in others.drop_nulls().group_by("region", "lat"):
        table = hometown.count(
            posts.join(city, on="user", how="semi"), by="areas", zones="regions", model=model
        )
        shares.append(table.filter(zone=region)["share"].item())
    print_table(
        ["Cities", "Least share for its own state", "Mean"],
        [[len(shares), f"{min(shares):.0%}", f"{np.mean(shares):.0%}"]],
    )


def combination(_, __):
    """All kinds of evidence against each alone, on simulated people who never geotag."""
    region = simulate_region(3_000, seed=7)
    known = region.homes.filter(~pl.col("geotags")).select("user", "lat", "lon")
    print_scores(
        hometown.evaluate(
            "areas", region.posts, known=known, weather=region.weather, stations=region.stations
        )
    )


def scale(folder, options):
    """Simulated posts and rain at the 1,286 AMeDAS gauges, trained on the corpus's own geotags."""
    towns = pl.read_csv(SHARED / "data/weather/amedas_stations.csv", schema_overrides={"station": pl.String})
    rows = []
    for posts in options.posts:
        region = simulate_region(
            posts // options.posts_each, posts_each=options.posts_each, days=146, towns=towns
        )
        files = {name: folder / f"{name}.parquet" for name in ("posts", "weather", "stations")}
        for name, path in files.items():
            getattr(region, name).write_parquet(path)
        homes = region.homes.filter(~pl.col("geotags"))
        del region
        inputs = [files["posts"], "--weather", files["weather"], "--stations", files["stations"]]
        cost = measure([*HOMETOWN, "areas", *inputs, "--min-probability", 0, "-o", folder / "areas.parquet"])
        found = homes.join(pl.read_parquet(folder / "areas.parquet"), on="user")
        hits = distance_m(found["lat"], found["lon"], found["lat_right"], found["lon_right"]) <= 161_000
        rows.append(
            [
                f"{posts:,}",
                f"{cost.seconds:.0f}",
                f"{cost.peak_mb:.0f}",
                f"{hits.mean():.1%}",
                f"{found['probability'].mean():.1%}",
            ]
        )
    print_table(["Posts", "Seconds", "Peak MB", "Within 161 km", "Mean probability"], rows)


if __name__ == "__main__":
    questions = {
        question.__name__: question for question in (geotext, labels, regions, reddit, combination, scale)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=questions)
    parser.add_argument("--posts", type=int, nargs="+", default=[1_000_000, 10_000_000], help="for scale")
    parser.add_argument("--posts-each", type=int, default=100, help="for scale")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        questions[options.question](Path(folder), options)
