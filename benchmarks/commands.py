"""Every command, through the command line and the Python API, on small and large simulated inputs.

    python benchmarks/commands.py [--only PATTERN] [--keep FOLDER] [--beside OTHER_VERSIONS_SRC]

The command line's time is the whole process. The API's is one call in a process that has made it before.
"""

import argparse
import json
import logging
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measure import HOMETOWN, measure, print_machine, print_table, side_by_side

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.interactions import simulate_interactions
from hometown.simulate.regions import simulate_region
from hometown.simulate.town import simulate_town

SEED = 2027
SIZES = (100_000, 2_000_000)
LABELS = 400
HOMES_KNOWN = {"known": "geotags_known.csv"}
AREAS_KNOWN = {"known": "words_known.csv"}
NATIONALS_KNOWN = {"known": "timelines_known.csv"}

# The command, its input, its function, and its options.
JOBS = [
    *(
        ("read", f"words.{form}", "describe_posts", {"output": "out.parquet"})
        for form in ("parquet", "csv", "jsonl")
    ),
    *(("homes", f"geotags.{form}", "find_homes", {}) for form in ("parquet", "csv", "jsonl")),
    ("homes", "geotags.parquet", "find_homes", {"method": "night"}),
    ("train homes", "geotags.parquet", "train", HOMES_KNOWN),
    ("evaluate homes", "geotags.parquet", "evaluate", HOMES_KNOWN),
    *(
        ("count", f"geotags.{form}", "count", {"zones": "zones.geojson"})
        for form in ("parquet", "csv", "jsonl")
    ),
    ("count", "geotags.parquet", "count", {"zones": "h3:8", "per": "month", "report": "out.html"}),
    ("count", "geotags.parquet", "count", {"zones": "zones.geojson", "output": "out.png"}),
    *(("areas", f"words.{form}", "find_areas", {}) for form in ("parquet", "csv", "jsonl")),
    ("train areas", "words.parquet", "train", AREAS_KNOWN),
    ("evaluate areas", "words.parquet", "evaluate", AREAS_KNOWN),
    *(
        ("nationals", f"timelines.{form}", "find_nationals", NATIONALS_KNOWN)
        for form in ("parquet", "csv", "jsonl")
    ),
    ("train nationals", "timelines.parquet", "train", NATIONALS_KNOWN),
    ("evaluate nationals", "timelines.parquet", "evaluate", NATIONALS_KNOWN),
    ("sample", "timelines.parquet", "sample", {"output": "out.html"}),
]


def skewed(posts):
    """One account in addition makes a twentieth of all posts."""
    busy = posts.sample(fraction=0.05, seed=SEED)
    later = pl.col("time") + pl.duration(seconds=1)
    return pl.concat(
        [posts, busy.with_columns(later, user=pl.lit("busy")).drop("post_id", strict=False)], how="diagonal"
    )


def write_inputs(rows):
    """Three corpora of about this many posts, each in three formats, with labels."""
    town = simulate_town(rows // 80, seed=SEED)
    geotags = hometown.read_posts(simulate_geotags(town.homes, seed=SEED).drop("at_home"))
    Path("zones.geojson").write_text(town.districts_geojson())
    region = simulate_region(rows // 60, seed=SEED)
    accounts = rows // 110
    people = pl.DataFrame({"user": np.arange(accounts).astype(str), "national": np.arange(accounts) % 4 > 0})
    corpora = {
        "geotags": (geotags.select("user", "time", "lat", "lon"), town.homes.select("user", "lat", "lon")),
        "words": (region.posts, region.homes.filter(~pl.col("geotags")).select("user", "lat", "lon")),
        "timelines": (simulate_interactions(people, seed=SEED), people.rename({"national": "label"})),
    }
    for name, (posts, known) in corpora.items():
        posts = skewed(posts).sort("time")
        posts.write_parquet(f"{name}.parquet")
        posts.write_ndjson(f"{name}.jsonl")
        posts.with_columns(pl.col(pl.List(pl.String)).list.join(" ")).write_csv(f"{name}.csv")
        known.head(LABELS).write_csv(f"{name}_known.csv")


def command_line(command, source, options):
    if "output" not in options and not command.startswith("evaluate"):
        options = {**options, "output": "out.csv"}
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    return [*HOMETOWN, *shlex.split(command), source, *flags]


def time_call(command, source, function, options):
    """Print the seconds of a second call; the first is on the small input."""
    kind = command.split()[1:]
    for folder in (Path.cwd().with_name(str(SIZES[0])), Path.cwd()):
        os.chdir(folder)
        start = time.perf_counter()
        getattr(hometown, function)(*kind, source, **options)
    print(time.perf_counter() - start)


def cells(job):
    command, source, _, options = job
    cost = measure(command_line(command, source, options))
    call = subprocess.run(
        [sys.executable, __file__, "--call", json.dumps(job)], check=True, capture_output=True
    )
    return f"{cost.seconds:.1f}", f"{float(call.stdout):.1f}", f"{cost.peak_mb:,.0f}"


def cells_beside(other_src, job):
    command = command_line(job[0], job[1], job[3])
    ours, theirs = side_by_side(command, ["env", f"PYTHONPATH={other_src}", *command], runs=3)
    return f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{theirs.seconds / ours.seconds:.1f}"


def table_rows(root, jobs, cells):
    for rows in SIZES:
        folder = root / str(rows)
        if not folder.exists():
            folder.mkdir()
            os.chdir(folder)
            write_inputs(rows)
    for job in jobs:
        command, source, _, options = job
        shown = [f"--{name} {value}" for name, value in options.items() if name in ("method", "per")]
        shown += ["-o map.png"] * (options.get("output") == "out.png")
        row = [f"`{' '.join([command, *shown])}`", source.split(".")[1]]
        for rows in SIZES:
            os.chdir(root / str(rows))
            row += cells(job)
        yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="time the commands whose name and input match this pattern"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the simulated inputs")
    parser.add_argument("--beside", type=Path, help="another version's src, to time in turn with this one")
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    logging.getLogger("hometown").setLevel(logging.ERROR)
    if arguments.call:
        sys.exit(time_call(*arguments.call))
    print_machine()
    measures, timer = ("command, s", "API, s", "MB"), cells
    if arguments.beside:
        measures, timer = (
            ("s", "the other, s", "times as fast"),
            partial(cells_beside, arguments.beside.resolve()),
        )
    columns = [f"{size}: {what}" for size in ("Small", "Large") for what in measures]
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [job for job in JOBS if re.search(arguments.only, f"{job[0]} {job[1]}")]
        root = (arguments.keep or Path(scratch)).resolve()
        print_table(["Command", "Input", *columns], table_rows(root, jobs, timer))
