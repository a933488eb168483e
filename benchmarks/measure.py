"""Whole-process time and memory, and the tables that benchmarks print."""

import platform
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
HOMETOWN = [sys.executable, "-m", "hometown"]


class Cost(NamedTuple):
    """What one run took."""

    seconds: float
    peak_mb: float

    def cells(self):
        return f"{self.seconds:.2f}" if self.seconds < 10 else f"{self.seconds:.0f}", f"{self.peak_mb:,.0f}"


def measure(command, *, runs=1, env=None):
    """The quickest of some runs. Memory is the peak sum over the process and its children."""
    return min(_run_once([str(part) for part in command], env) for _ in range(runs))


def side_by_side(*commands, runs):
    """The same for several commands, which take turns so that a slow minute of the machine hits them all."""
    rounds = [[measure(command) for command in commands] for _ in range(runs)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def _run_once(command, env):
    with tempfile.TemporaryFile("w+") as errors, ThreadPoolExecutor(1) as beside:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=env)
        peak_bytes = beside.submit(_watch_memory, process)
        process.wait()
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
    return Cost(seconds, peak_bytes.result() / 1e6)


def _watch_memory(process):
    """Children are listed rarely, since that takes enough of a core to slow what is measured."""
    peak, samples, family = 0, 0, [psutil.Process(process.pid)]
    while process.returncode is None:
        samples += 1
        with suppress(psutil.NoSuchProcess):
            if samples % 20 == 0:
                family = [family[0], *family[0].children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    return peak


def print_table(header, rows):
    """Print a Markdown table, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def print_machine():
    memory_gb = psutil.virtual_memory().total / 2**30
    software = f"{platform.system()}, Python {platform.python_version()}"
    print(f"{psutil.cpu_count()} cores, {memory_gb:.0f} GB, {software}\n")
