"""Whether `hometown displacement` finds what was planted, and nothing else.

    python benchmarks/storms.py [QUESTION...] [--runs N]

The questions are shuffled, planted and staggered. The real posts are tweets of Hurricanes Sandy and Irma
(Project EPIC) and Foursquare check-ins (Yang and colleagues), each with a model that never saw them.
docs/data.md gives the public source and the layout of each file.
"""

import argparse
import logging
from datetime import date, timedelta
from functools import cache, partial

import numpy as np
import polars as pl
from measure import print_table
from movement import local_posts, run, unseen_model

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, shuffled, with_evacuation
from hometown.simulate.town import simulate_town

TIME = pl.col("local_time")
DAY = TIME.dt.date()
LEAVE, DAYS = 0.3, 7
HEADER = ["Accounts seen", "Mean figure", "Cover", "Width"]


@cache
def corpus(name, seed=0):
    """The posts, a day with ordinary weeks before and after it, and the options."""
    if name == "irma":
        posts = local_posts("storms/irma")
        return posts.filter(DAY.is_between(date(2017, 8, 31), date(2017, 9, 11))), date(2017, 9, 8), {}
    if name in ("town", "light"):
        homes = simulate_town(2_000, seed=100 + seed).homes
        posts = simulate_geotags(homes, seed=100 + seed, days=49, median_posts=49 if name == "town" else 10)
        return posts.drop("^at_.*$"), date(2016, 2, 15), {}
    path, event = {"sandy": ("tweets/sandy", date(2012, 10, 15)), "nyc": ("checkins/nyc", date(2012, 5, 11))}[
        name
    ]
    return local_posts(path).filter(event + timedelta(DAYS) > DAY), event, {"model": unseen_model(name)}


def displaced(posts, event, options, **more):
    table = hometown.displacement(
        posts.rename({"local_time": "time"}),
        zones="h3:1",
        event=event,
        times="local",
        keep_feeds=True,
        **options,
        **more,
    )
    return table.filter(pl.col("period") >= str(event), zone="(all)").drop_nulls("displaced")


def scores(tables, truth):
    rows, low, high = pl.concat(tables), pl.col("displaced_low"), pl.col("displaced_high")
    if rows.is_empty():
        return ["too few", "", "", ""]
    figures = (
        pl.col("accounts").mean(),
        pl.col("displaced").mean(),
        ((low <= truth) & (truth <= high)).mean(),
        (high - low).median().alias("width"),
    )
    seen, mean, cover, width = rows.select(figures).row(0)
    return [f"{seen:.0f}", f"{mean:.1%}", f"{cover:.0%}", f"{100 * width:.0f}"]


def shuffled_days():
    """Each account's days change places, so nothing happens on any date."""
    rows = []
    for name, before in (
        ("irma", 8),
        ("sandy", 8),
        ("sandy", 21),
        ("sandy", 44),
        ("nyc", 8),
        ("nyc", 21),
        ("nyc", 38),
    ):
        posts, event, options = corpus(name)
        posts = posts.filter(event - timedelta(before) <= DAY)
        copies = [shuffled(posts, "1d", seed=seed) for seed in range(arguments.runs)]
        for per in ("day", "event"):
            rows.append(
                [
                    f"{name}, {before} days before",
                    per,
                    *scores([displaced(one, event, options, per=per) for one in copies], 0),
                ]
            )
    print_table(["Days shuffled", "Per", *HEADER], rows)


def thinned(posts, which, rng):
    return posts.filter(~which | pl.Series(rng.random(posts.height) < 1 / 3))


def indoors(posts, which, before):
    """From the best guess at the account's home."""
    homes = run(hometown.find_homes, posts.filter(before), min_probability=0)
    homes = homes.select(pl.col("user").cast(posts["user"].dtype), "lat", "lon")
    posts = posts.join(homes, on="user", how="left", suffix="_home", maintain_order="left")
    return posts.with_columns(
        pl.coalesce(pl.when(which).then(f"{axis}_home"), axis).alias(axis) for axis in ("lat", "lon")
    ).drop("^.*_home$")


def as_tags(posts, which):
    """The box of a grid about 10 km wide, in place of the point."""
    west, south = (pl.when(which).then((pl.col(axis) * 10).floor() / 10) for axis in ("lon", "lat"))
    box = {"place_west": west, "place_south": south, "place_east": west + 0.1, "place_north": south + 0.1}
    return posts.with_columns(pl.when(~which).then(pl.col("lat", "lon")), **box)


def changes(event, gone, rng):
    """By name: whether 30% leave, and what the collector then sees."""
    after, chance = event <= DAY, lambda posts: pl.Series(rng.random(posts.height))
    is_cut = (DAY - event).dt.total_days().is_between(1, 3) & (TIME.dt.hour() >= 16)
    return {
        "nobody leaves": (False, lambda posts: posts),
        "30% leave": (True, lambda posts: posts),
        "they leave the box": (True, lambda posts: posts.filter(~(after & gone))),
        "leavers post a third as much": (True, partial(thinned, which=after & gone, rng=rng)),
        "stayers post a third as much": (True, partial(thinned, which=after & ~gone, rng=rng)),
        "stayers stop going out": (True, partial(indoors, which=after & ~gone, before=~after)),
        "place tags alone": (True, partial(as_tags, which=pl.lit(True))),
        "nobody leaves, all post a third as much": (False, partial(thinned, which=after, rng=rng)),
        "nobody leaves, all post three times as much": (False, partial(thinned, which=~after, rng=rng)),
        "nobody leaves, 30% fall silent": (False, lambda posts: posts.filter(~(after & gone))),
        "nobody leaves, tags begin": (False, lambda posts: as_tags(posts, after & (chance(posts) < 0.5))),
        "nobody leaves, three days are cut": (False, lambda posts: posts.filter(~is_cut)),
    }


def planted():
    """A week away is planted in ordinary weeks, which keep their order."""
    for name in arguments.corpus:
        tables = {}
        for seed in range(arguments.runs):
            posts, event, options = corpus(name, seed)
            evacuees = choose_accounts(posts["user"], LEAVE, seed=seed)
            left = with_evacuation(posts, evacuees, event, days=DAYS, seed=seed)
            for title, (leaves, change) in changes(
                event, pl.col("user").is_in(evacuees.implode()), np.random.default_rng(seed)
            ).items():
                tables.setdefault((title, leaves), []).append(
                    displaced(change(left if leaves else posts), event, options)
                )
        print_table(
            [name, *HEADER],
            ([title, *scores(found, LEAVE * leaves)] for (title, leaves), found in tables.items()),
        )


def staggered():
    """`--per event`, where 30% leave: for the whole week, or in three waves of three days each."""
    rows = []
    for name in arguments.corpus:
        for title, waves in (
            ("nobody", []),
            ("together", [(0, DAYS)]),
            ("in waves", [(0, 3), (2, 3), (4, 3)]),
        ):
            tables = []
            for seed in range(arguments.runs):
                posts, event, options = corpus(name, seed)
                evacuees, left = choose_accounts(posts["user"], LEAVE, seed=seed), posts
                for number, (start, days) in enumerate(waves):
                    left = with_evacuation(
                        left,
                        evacuees.gather_every(len(waves), number),
                        event + timedelta(start),
                        days=days,
                        seed=seed,
                    )
                tables.append(displaced(left, event, options, per="event"))
            rows.append([name, title, *scores(tables, LEAVE * bool(waves))])
    print_table(["Posts", "Who leaves", *HEADER], rows)


if __name__ == "__main__":
    questions = {"shuffled": shuffled_days, "planted": planted, "staggered": staggered}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="*", default=[*questions])
    parser.add_argument("--corpus", nargs="+", default=["town", "light", "sandy", "nyc"])
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    logging.getLogger("hometown").setLevel(logging.ERROR)
    for question in arguments.question:
        questions[question]()
