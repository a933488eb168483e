"""Whole-process time and memory, and the tables that benchmarks print."""

import platform
import subprocess
import sys
import tempfile
import time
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


def _run_once(command, env):
    with tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=env)
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(0.01 if time.perf_counter() - start < 1 else 0.03)
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{errors.read()}")
    return Cost(seconds, peak / 1e6)


def _resident_bytes(process):
    try:
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0


def print_table(header, rows):
    """Print a Markdown table, ready for the docs."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def print_machine():
    memory_gb = psutil.virtual_memory().total / 2**30
    software = f"{platform.system()}, Python {platform.python_version()}"
    print(f"{psutil.cpu_count()} cores, {memory_gb:.0f} GB, {software}\n")
