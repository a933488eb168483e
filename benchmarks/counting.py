"""`hometown count`: how near the census it comes, how well it follows change, and how fast it is.

python benchmarks/counting.py boroughs|countries|months|movers|halves|park|speed|periods

The real posts are Foursquare check-ins (Yang and colleagues), Project EPIC's tweets and HoWDe's phone stops.
New York's zones are its Department of City Planning's. docs/data.md gives each file's source and layout.
"""

import argparse
import json
import logging
import tempfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from measure import HOMETOWN, SHARED, measure, print_machine, print_table
from movement import local_posts, run, unseen_model

import hometown
from hometown.homes.methods.ranker.bundled import train_on_corpora
from hometown.io.zones import open_zones
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, shuffled, with_moves
from hometown.simulate.town import simulate_town

NEIGHBOURHOODS = SHARED / "data/zones/nyc_nta_2010.geojson"
TRACTS = SHARED / "data/zones/nyc_tracts_2010.geojson"


def boroughs(folder):
    """New York's check-ins against the census, with a model that never saw New York."""
    posts = SHARED / "data/checkins/nyc.parquet"
    model = train_on_corpora(SHARED / "data", leave_out=["nyc"])
    zones = open_zones(NEIGHBOURHOODS, zone_id="borough", population="population")
    rounded = pl.read_parquet(posts).with_columns(pl.col("lat", "lon").round(3))

    def counted(source):
        table = hometown.count(source, zones=NEIGHBOURHOODS, zone_id="borough", model=model, min_count=0)
        return zones.table.join(table, on="zone", maintain_order="left")["share"].to_numpy()

    unadjusted = hometown.find_places(posts, model=model)
    labelled = pl.concat(pl.read_csv(posts.with_name(f"nyc_{kind}.csv")) for kind in ("homes", "flats"))

    def shares_of(homes, weights=None):
        keys = zones.locate(*homes.drop_nulls("lat").select("lat", "lon").to_numpy().T)
        inside = np.bincount(keys + 1, weights)[1:]
        return inside / inside.sum()

    census = (zones.table["population"] / zones.table["population"].sum()).to_numpy()
    shares = {
        "Census": census,
        "The users whose home is labelled": shares_of(labelled),
        "`hometown count`": counted(posts),
        "The same, with coordinates rounded to 3 decimals": counted(rounded),
        "Its probabilities summed without the adjustment": shares_of(unadjusted, unadjusted["probability"]),
        "Each account at its likeliest place": shares_of(
            hometown.find_homes(posts, model=model, min_probability=0)
        ),
        "Each account where it posts most at night": shares_of(
            hometown.find_homes(posts, method="night", min_probability=0)
        ),
    }
    rows = [
        [name, *(f"{share:.1%}" for share in (*found, np.abs(found - census).sum() / 2))]
        for name, found in shares.items()
    ]
    print_table(["", *zones.table["zone"], "In the wrong borough"], rows)


def countries(folder):
    """Three cities' check-ins as one corpus. Each account truly lives in the country of its file."""
    cities = {"US": "nyc", "ID": "jakarta", "MY": "kualalumpur"}
    posts = pl.concat(
        pl.read_parquet(SHARED / f"data/checkins/{city}.parquet").with_columns(
            user=pl.format(code + "{}", "user"), zone=pl.lit(code)
        )
        for code, city in cities.items()
    )
    truth = posts.unique("user")["zone"].value_counts(normalize=True)
    table = hometown.count(posts.drop("zone"), zones=SHARED / "data/zones/world_countries.geojson")
    columns = table.join(truth, on="zone").select("zone", "proportion", "share", "share_low", "share_high")
    rows = [[zone, *(f"{share:.1%}" for share in shares)] for zone, *shares in columns.rows()]
    print_table(["Country", "Truth", "Share", "Low", "High"], rows)


def months(folder):
    """A simulated town in which, from May on, one district posts a tenth as much or half of it moves away."""
    town, zones, rows = simulate_town(3_000, seed=11), folder / "zones.geojson", []
    zones.write_text(town.districts_geojson())
    district = town.homes.filter(district="University")
    movers = district.gather_every(2)
    others = town.homes.filter(pl.col("district") != "University").head(movers.height)
    moved = town.homes.update(movers.with_columns(others["lat"] + 0.002, others["lon"]), on="user")
    late = pl.col("local_time") >= datetime(2016, 5, 1)
    for median_posts in (15, 60, 240):
        posts, new_lives = (
            simulate_geotags(homes, seed=11, median_posts=median_posts) for homes in (town.homes, moved)
        )
        quiet, away = (late & pl.col("user").is_in(some["user"].implode()) for some in (district, movers))
        changes = {
            "It posts a tenth as much": (posts.filter(~quiet | (pl.int_range(pl.len()) % 10 == 0)), 0),
            "Half of it moves": (
                pl.concat([posts.filter(~away), new_lives.filter(away)]),
                -movers.height / 3_000,
            ),
        }
        for name, (changed, truth) in changes.items():
            table = hometown.count(
                changed.rename({"local_time": "time"}), zones=zones, times="local", per="month"
            )
            shares = table.filter(zone="University")["share"]
            rows.append(
                [
                    name,
                    median_posts,
                    f"{100 * truth:.1f}",
                    f"{100 * (shares[5:].mean() - shares[:4].mean()):.1f}",
                ]
            )
    print_table(["From May", "Median posts", "True change, points", "Counted"], rows)


def movers(folder):
    """New York's check-ins, in which half of Brooklyn's labelled residents move at the middle of September.

    Each account's weeks are shuffled, so that nobody else moves. The whole change is what `count` shows
    if the same accounts have lived at their new homes all along.
    """
    zones, rows = open_zones(NEIGHBOURHOODS, zone_id="borough", population=None), []
    labels = (pl.read_csv(SHARED / f"data/checkins/nyc_{kind}.csv") for kind in ("homes", "flats"))
    homes = pl.concat(labels).with_columns(pl.col("user").cast(pl.String))
    brooklyn = zones.table.filter(zone="Brooklyn")["key"].item()
    residents = homes.filter(zones.locate(*homes.select("lat", "lon").to_numpy().T) == brooklyn)["user"]

    def shares(posts, **per):
        options = {"zones": NEIGHBOURHOODS, "zone_id": "borough", "model": unseen_model("nyc"), **per}
        return run(hometown.count, posts, **options).filter(zone="Brooklyn")

    day = date(2012, 9, 15)
    for seed in range(10):
        posts = shuffled(local_posts("checkins/nyc"), "1w", seed=seed)
        chosen = choose_accounts(residents, 0.5, seed=seed)
        moved, always = (with_moves(posts, homes, chosen, start, seed=seed) for start in (day, date.min))
        tables = (shares(one, per="month") for one in (posts, moved, always))
        rows.append(_changes(*(table.filter(pl.col("period") != "2012-09") for table in tables), day))
    figures = [f"{100 * change:z.1f}" for change in np.mean(rows, axis=0)]
    print_table(["True change, points", "Counted"], [figures])


def halves(folder):
    """The same in corpora that the scaling of moves was not designed on, each cut into a north and a south.

    Half of the south's clear homes move, at the start of the month of the median post.
    """
    rows, zones = [], folder / "zones.geojson"
    for name in ("tweets/sandy", "checkins/kualalumpur", "tracks/stops"):
        real, model = local_posts(name), unseen_model(name)
        homes = run(hometown.find_homes, real, model=model).drop_nulls("lat")
        middle, day = homes["lat"].median(), real["local_time"].median().date().replace(day=1)
        west, east = homes["lon"].min() - 5, homes["lon"].max() + 5
        _write_zones(zones, shapely.box(west, [middle - 10, middle], east, [middle, middle + 10]))

        def south(posts, model=model, **per):
            return run(hometown.count, posts, zones=zones, model=model, **per).filter(zone="0")

        def changes(posts, south_homes, seed, homes=homes, day=day):
            chosen = choose_accounts(south_homes["user"], 0.5, seed=seed)
            moved, always = (with_moves(posts, homes, chosen, start, seed=seed) for start in (day, date.min))
            return _changes(*(south(one, per="month") for one in (posts, moved, always)), day)

        southern = homes.filter(pl.col("lat") < middle)
        figures = [changes(shuffled(real, "1w", seed=seed), southern, seed) for seed in range(100, 105)]
        rows.append([name, *(f"{100 * mean:z.1f}" for mean in np.mean(figures, axis=0))])
    print_table(["Posts", "True change, points", "Counted"], rows)


def _changes(unmoved, moved, always, day):
    """The true and the counted change in a zone's share, beyond what accounts' coming and going explains."""
    months = unmoved.select("period", "accounts", "share")
    for name, table in (("moved", moved), ("always", always)):
        months = months.join(table.select("period", pl.col("share").alias(name)), on="period").drop_nulls()

    def gap(name, where):
        some = months.filter(where)
        return np.average(some[name] - some["share"], weights=some["accounts"])

    is_after = pl.col("period") >= f"{day:%Y-%m}"
    return gap("always", is_after), gap("moved", is_after) - gap("moved", ~is_after)


def park(folder):
    """The share that goes to a simulated town's central park, where almost nobody lives."""
    rows, zones = [], folder / "zones.geojson"
    for people, median_posts in ((1_000, 15), (3_000, 60)):
        shares = []
        for seed in range(2_000, 2_020):
            town = simulate_town(people, seed=seed)
            zones.write_text(town.districts_geojson())
            posts = simulate_geotags(town.homes, seed=seed, median_posts=median_posts)
            table = run(hometown.count, posts, zones=zones, min_count=0)
            shares.append(table.filter(zone="The Common")["share"].item())
        rows.append([f"{people:,}", median_posts, f"{np.mean(shares):.1%}"])
    print_table(["Accounts", "Median posts", "Share put in the park"], rows)


def speed(folder):
    """Simulated New Yorkers over the 2,166 tracts, from posts to table and report."""
    print_machine()
    rows = []
    for accounts in (10_000, 100_000, 1_000_000):
        posts = _new_yorkers(accounts)
        posts.write_parquet(folder / "posts.parquet")
        options = ["--times", "local", "--zones", TRACTS, "--population", "population"]
        outputs = ["-o", folder / "counts.csv", "--report", folder / "report.html"]
        cost = measure([*HOMETOWN, "count", folder / "posts.parquet", *options, *outputs], runs=2)
        rows.append([f"{accounts:,}", f"{posts.height:,}", *cost.cells()])
    print_table(["Accounts", "Posts", "Seconds", "Peak MB"], rows)


def periods(folder):
    """Fifty months of a simulated town over 5,000 squares, against the same posts as one period."""
    print_machine()
    homes = simulate_town(40_000).homes
    posts = simulate_geotags(homes, median_posts=40, days=1_515).select(
        "user", "lat", "lon", time="local_time"
    )
    rng = np.random.default_rng(0)
    text = np.where(rng.random(posts.height) < 0.3, "flu", "fine")
    posts.with_columns(score=rng.normal(size=posts.height), text=text).write_parquet(folder / "posts.parquet")
    west, south = np.meshgrid(-46.12 + 0.0024 * np.arange(100), 30.91 + 0.0036 * np.arange(50))
    _write_zones(folder / "zones.geojson", shapely.box(west, south, west + 0.0024, south + 0.0036).ravel())
    command = [
        *HOMETOWN,
        "count",
        folder / "posts.parquet",
        "--times",
        "local",
        "--zones",
        folder / "zones.geojson",
    ]
    rows = []
    for options in ([], ["--matching", "flu"], ["--mean", "score"]):
        once, monthly = (
            measure([*command, *options, *per, "-o", folder / "counts.csv"], runs=2).seconds
            for per in ([], ["--per", "month"])
        )
        rows.append([" ".join(["count", *options]), f"{once:.1f}", f"{monthly:.1f}", f"{monthly / once:.1f}"])
    print_table([f"{posts.height:,} posts", "One period, s", "50 months, s", "Ratio"], rows)


def _write_zones(path, outlines):
    features = [
        {"type": "Feature", "properties": {"id": number}, "geometry": outline.__geo_interface__}
        for number, outline in enumerate(outlines)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _new_yorkers(accounts):
    rng = np.random.default_rng(0)
    tracts = open_zones(TRACTS, zone_id=None, population="population")
    middles = shapely.get_coordinates(
        shapely.point_on_surface(tracts.outlines(tracts.table["key"].to_numpy()))
    )
    people = tracts.table["population"].to_numpy()
    lon, lat = rng.normal(rng.choice(middles, accounts, p=people / people.sum()), 0.002).T
    homes = pl.DataFrame({"user": np.arange(accounts), "lat": lat, "lon": lon})
    return simulate_geotags(homes, median_posts=4).select("user", "lat", "lon", time="local_time")


if __name__ == "__main__":
    questions = {
        question.__name__: question
        for question in (boroughs, countries, months, movers, halves, park, speed, periods)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=questions)
    logging.getLogger("hometown").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        questions[parser.parse_args().question](Path(scratch))
