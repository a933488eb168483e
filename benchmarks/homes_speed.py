"""`hometown homes` and `flows` beside fastmob with clustering, as whole processes on simulated posts.

    python benchmarks/homes_speed.py --peer-python PYTHON_WITH_FASTMOB [--huge]

--huge adds 100 million posts, which take 15 GB of memory to simulate.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from checkins import bursty, checkins, worldwide
from measure import HOMETOWN, measure, print_machine, print_table, side_by_side

PEER = Path(__file__).with_name("peer_homes.py")


def homes_command(posts, output):
    return [*HOMETOWN, "homes", posts, "--times", "local", "--min-probability", 0, "-o", output]


def beside_the_peer(folder, peer_python):
    output, large = folder / "homes.csv", checkins(folder, 10_000_000)
    flows = [*HOMETOWN, "flows", large, "--times", "local", "--zones", "h3:6", "-o", output]
    jobs = {
        f"`homes`, {name}": (homes_command(posts, output), "fastmob-cluster", posts)
        for name, posts in {
            "100,000 posts": checkins(folder, 100_000),
            "10 million": large,
            "10 million in bursts": bursty(large),
        }.items()
    } | {"`flows`, 10 million": (flows, "fastmob-commutes", large)}
    for name, (command, peer, posts) in jobs.items():
        ours, theirs = side_by_side(command, [peer_python, PEER, peer, posts, output], runs=5)
        yield name, *ours.cells(), *theirs.cells(), f"{theirs.seconds / ours.seconds:.1f}"


def edges(folder, huge):
    output, small = folder / "homes.csv", checkins(folder, 100_000)
    yield "`--help`", *measure([*HOMETOWN, "--help"], runs=5).cells()
    with tempfile.TemporaryDirectory() as cache:
        cold = measure(homes_command(small, output), env={**os.environ, "NUMBA_CACHE_DIR": cache})
    yield "The first run, which compiles", *cold.cells()
    in_utc = homes_command(worldwide(checkins(folder, 10_000_000)), output)
    yield "10 million posts in UTC, from 18 time zones", *measure(in_utc, runs=3).cells()
    lat, lon = np.random.default_rng(0).normal([41.9, -87.7], 0.0001, (200_000, 2)).T
    times = np.datetime64("2000-01-01", "us") + np.arange(len(lat)) * np.timedelta64(61, "m")
    pl.DataFrame({"user": "a", "time": times, "lat": lat, "lon": lon}).write_parquet(folder / "spot.parquet")
    yield (
        "One account, 200,000 posts on one spot",
        *measure(homes_command(folder / "spot.parquet", output)).cells(),
    )
    if huge:
        yield (
            "100,000,000 posts",
            *measure(homes_command(checkins(folder, 100_000_000), output), runs=2).cells(),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--huge", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the simulated inputs")
    arguments = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        header = ["Job", "Seconds", "Peak MB", "fastmob, seconds", "fastmob, MB", "Times as fast"]
        print_table(header, beside_the_peer(folder, arguments.peer_python))
        print_table(["Case", "Seconds", "Peak MB"], edges(folder, arguments.huge))
