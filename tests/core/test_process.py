import subprocess
import sys

import pytest

HOST = """
import gc, logging, os, random, signal, sys, threading, warnings
import numba.core.event, numpy, polars, threadpoolctl
# These add warning filters and variables of their own, whoever imports them.
import joblib, scipy.linalg, sklearn.ensemble

def settings():
    return {
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)),
        "switching": (sys.getswitchinterval(), sys.getrecursionlimit()),
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": [(log.level, list(log.handlers)) for log in map(logging.getLogger, ("", "hometown"))],
        "random": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "numpy": numpy.geterr(),
        "polars": polars.Config.state(),
        "numba": {kind: list(heard) for kind, heard in numba.core.event._registered.items() if heard},
        "blas": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "threads": threading.active_count(),
    }

before = settings()
import hometown
from hometown.core import partitions
partitions.SMALL_BYTES = 0  # so that the engine's threads start
hour = polars.int_range(2_000)
posts = polars.select(user=hour % 9, time=1_551_693_600 + 3_600 * hour, lat=40 + hour % 18 / 99, lon=-74.0)
hometown.read_posts(posts)
hometown.find_homes(posts)
print(*(name for name, value in settings().items() if value != before[name]), end="")
"""
HEAVY_IMPORTS = """
import sys, polars, hometown
hour = polars.int_range(2_000)
posts = polars.select(user=hour % 9, time=1_551_693_600 + 3_600 * hour, lat=40 + hour % 18 / 99, lon=-74.0)
hometown.find_homes(posts, work=True)
hometown.find_homes(posts, method="night")
print(*sys.modules.keys() & {"scipy.linalg", "numba.np.arraymath", "sklearn", "matplotlib"}, end="")
"""


def printed(*script):
    return subprocess.run([sys.executable, "-c", *script], capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_a_library_call_leaves_its_hosts_settings_alone():
    assert printed(HOST) == ""


@pytest.mark.slow
def test_compiled_kernels_load_without_the_compiler_or_linear_algebra():
    printed(HEAVY_IMPORTS)  # compiles, if need be
    assert printed(HEAVY_IMPORTS) == ""
