"""`hometown homes` beside fastmob with clustering, as whole processes on simulated check-ins.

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
from checkins import checkins, share_right, worldwide
from measure import HOMETOWN, measure, print_machine, print_table

PEER = Path(__file__).with_name("peer_homes.py")


def homes_command(posts, output):
    return [*HOMETOWN, "homes", posts, "--times", "local", "--min-probability", 0, "-o", output]


def beside_the_peer(folder, peer_python):
    output = folder / "homes.csv"
    for rows in (100_000, 10_000_000):
        posts = checkins(folder, rows)
        commands = {
            "fastmob with clustering": [peer_python, PEER, "fastmob-cluster", posts, output],
            "Hometown": homes_command(posts, output),
        }
        for name, command in commands.items():
            cost = measure(command, runs=5)
            yield f"{rows:,}", name, *cost.cells(), f"{share_right(posts, output):.1%}"
    cost = measure(homes_command(worldwide(posts), output), runs=5)
    yield f"{rows:,}", "Hometown, UTC from 18 zones", *cost.cells(), ""


def edges(folder, huge):
    output, small = folder / "homes.csv", checkins(folder, 100_000)
    yield "`--help`", *measure([*HOMETOWN, "--help"], runs=5).cells()
    with tempfile.TemporaryDirectory() as cache:
        cold = measure(homes_command(small, output), env={**os.environ, "NUMBA_CACHE_DIR": cache})
    yield "The first run, which compiles", *cold.cells()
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
        header = ["Posts", "Tool", "Seconds", "Peak MB", "Within 100 m"]
        print_table(header, beside_the_peer(folder, arguments.peer_python))
        print_table(["Case", "Seconds", "Peak MB"], edges(folder, arguments.huge))
