"""How near the truth `hometown flows` comes, and how fast it and `hometown displacement` are.

python benchmarks/movement.py boroughs|moves|speed|huge

The real posts are Foursquare check-ins (Yang and colleagues), Gowalla check-ins and Project EPIC's tweets
from Hurricane Sandy. docs/data.md gives the public source and the layout of each file.
"""

import argparse
import logging
import tempfile
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from checkins import checkins
from measure import HOMETOWN, SHARED, print_machine, print_table, side_by_side

import hometown
from hometown.homes.method import FIELDS, HomeData
from hometown.homes.methods.ranker.bundled import train_on_corpora
from hometown.homes.task import WorkTask
from hometown.io.posts.corpus import open_corpus
from hometown.io.zones import open_zones
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, shuffled, with_moves
from hometown.simulate.town import simulate_town

DATA = SHARED / "data"


@cache
def unseen_model(name):
    """A model of homes that never saw this corpus."""
    corpus = Path(name).name
    return train_on_corpora(DATA, leave_out=[corpus, f"{corpus}_dense"])


def local_posts(name):
    with open_corpus(DATA / f"{name}.parquet", FIELDS, {}) as corpus:
        return corpus.posts.table().drop("bot").sort("user", "local_time", "lat")


def run(function, posts, **options):
    return function(posts.select("user", "lat", "lon", time="local_time"), times="local", **options)


def misplaced(found, truth):
    """The share of accounts that would have to change pair for two tables to agree."""
    shares = [
        table.select("origin", "destination", share=sign * pl.col("accounts") / pl.col("accounts").sum())
        for sign, table in ((1, found), (-1, truth))
    ]
    return pl.concat(shares).group_by("origin", "destination").sum()["share"].abs().sum() / 2


def pairs_of(zones, homes, work):
    """The commuting table of one home and one work place an account."""
    both = homes.drop_nulls("lat").join(work.drop_nulls("lat"), on="user", suffix="_work")
    ends = {
        end: zones.table["zone"].gather(pl.Series(keys).set(pl.Series(keys < 0), None))
        for end, suffix in (("origin", ""), ("destination", "_work"))
        for keys in [zones.locate(both[f"lat{suffix}"].to_numpy(), both[f"lon{suffix}"].to_numpy())]
    }
    return pl.DataFrame(ends).drop_nulls().group_by("origin", "destination").len("accounts")


def between_zones(table):
    return table.filter(~pl.col("origin").str.starts_with("("), ~pl.col("destination").str.starts_with("("))


def with_pools_split(table):
    """All pairs, as a reader can fill them in: an origin's pool is split evenly among its missing pairs."""
    is_pool = pl.col("destination") == "(small zones)"
    shown, pools = table.filter(~is_pool), table.filter(is_pool).select("origin", "accounts")
    ends = pl.concat([shown["origin"], shown["destination"]]).unique().to_frame("destination")
    missing = pools.join(ends, how="cross").join(shown, on=["origin", "destination"], how="anti")
    return pl.concat(
        [shown, missing.with_columns(pl.col("accounts") / pl.len().over("origin"))], how="diagonal"
    )


def boroughs(folder):
    """New York's check-ins against its commuting table, with models that never saw New York."""
    posts, outlines = DATA / "checkins/nyc.parquet", DATA / "zones/nyc_nta_2010.geojson"
    truth = pl.read_csv(DATA / "zones/nyc_commuting.csv").rename({"workers": "accounts"})
    models = {
        "model": unseen_model("nyc"),
        "work_model": train_on_corpora(DATA, kind="work", leave_out=["nyc"]),
    }
    options = {"zones": outlines, "zone_id": "borough", **models}
    with open_corpus(posts, FIELDS, {}) as corpus:
        data = HomeData(corpus.posts)
        office = WorkTask.choose_ready("office-hours", None, {}).load(data).estimate(data).accounts
    zones = open_zones(outlines, zone_id="borough", population=None)
    published = hometown.flows(posts, **options)
    tables = {
        "The workers themselves": truth,
        "`hometown flows`, each origin's pool split evenly": between_zones(with_pools_split(published)),
        "The same, with withheld pairs taken as empty": between_zones(published),
        "The same, not rounded": between_zones(hometown.flows(posts, **options, min_count=0)),
        "Night rule and office-hours rule": pairs_of(
            zones, hometown.find_homes(posts, method="night"), office
        ),
    }
    rows = [
        [
            name,
            f"{misplaced(table, truth):.1%}",
            f"{table.filter(destination='Manhattan')['accounts'].sum() / table['accounts'].sum():.1%}",
        ]
        for name, table in tables.items()
    ]
    print_table(["", "In the wrong pair", "Work in Manhattan"], rows)


def moves(folder):
    """Simulated towns in which nobody or a tenth moves house; then moves planted in real posts."""

    def moved(posts, homes, share, event, seed, **options):
        posts = with_moves(posts, homes, choose_accounts(homes["user"], share, seed=seed), event, seed=seed)
        table = run(hometown.flows, posts, zones="h3:2", kind="moves", event=event, margins=True, **options)
        return table.filter(origin="(all)", destination="(moved)").select("^share.*$").row(0)

    def row(name, cases):
        none, tenth = (
            np.array([moved(*case[:2], share, *case[2:4], **case[4]) for case in cases]) for share in (0, 0.1)
        )
        covers = ((tenth[:, 1] <= 0.1) & (tenth[:, 2] >= 0.1)).sum()
        return [name, f"{none[:, 0].mean():.1%}", f"{tenth[:, 0].mean():.1%}", f"{covers} of {len(cases)}"]

    rows = []
    for people, median_posts in ((2_000, 15), (2_000, 60), (2_000, 240)):
        towns = {seed: simulate_town(people, seed=seed).homes for seed in range(4_000, 4_020)}
        cases = [
            (
                simulate_geotags(homes, seed=seed, median_posts=median_posts),
                homes,
                date(2016, 5, 15),
                seed,
                {},
            )
            for seed, homes in towns.items()
        ]
        rows.append(row(f"{people:,} simulated accounts, median {median_posts} posts", cases))
    for name in ("tweets/sandy", "checkins/nyc", "checkins/kualalumpur"):
        posts, options = local_posts(name), {"model": unseen_model(name)}
        homes = run(hometown.find_homes, posts, min_probability=0, **options).drop_nulls("lat")
        cases = [
            (shuffled(posts, "1w", seed=seed), homes, posts["local_time"].median().date(), seed, options)
            for seed in range(10)
        ]
        rows.append(row(f"{name}, weeks shuffled", cases))
    print_table(["Posts", "Nobody moves", "A tenth move", "The interval covers it"], rows)


def speed(folder, posts=10_000_000, runs=5):
    """Whole processes on simulated check-ins."""
    print_machine()
    common = [checkins(folder, posts), "--times", "local", "-o", folder / "table.csv"]
    zones, event = ["--zones", "h3:6"], ["--event", "2014-11-03"]
    commands = {
        "homes": ["homes"],
        "count": ["count", *zones],
        "flows": ["flows", *zones],
        "flows --kind visits": ["flows", *zones, "--kind", "visits"],
        "flows --kind moves": ["flows", *zones, *event, "--kind", "moves"],
        "displacement": ["displacement", *zones, *event],
    }
    lines = ([*HOMETOWN, first, *common, *rest] for first, *rest in commands.values())
    costs = dict(zip(commands, side_by_side(*lines, runs=runs), strict=True))
    rows = [
        [f"`{name}`", *cost.cells(), f"{cost.seconds / costs['homes'].seconds:.2f}"]
        for name, cost in costs.items()
    ]
    print_table(["Command", "Seconds", "Peak MB", "Times `homes`"], rows)


def huge(folder):
    """The same on 100 million, which take 15 GB of memory to simulate."""
    speed(folder, posts=100_000_000, runs=1)


if __name__ == "__main__":
    questions = {one.__name__: one for one in (boroughs, moves, speed, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=questions)
    logging.getLogger("hometown").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        questions[parser.parse_args().question](Path(scratch))
