"""Two ways to see what a kill leaves."""

import os
import shutil
import sys

# The start of a program that dies as under `kill -9`, with no clean-up, at the given line of those that
# the package runs.
DYING = """
import os, sys, types
from hometown.api.collect import collect_posts

lines = int(sys.argv[1])

def trace(frame, event, _):
    global lines
    lines -= 1
    if lines == 0:
        os._exit(9)
    return trace

sys.settrace(lambda frame, *_: trace if frame.f_globals.get("__name__", "").startswith("hometown.") else None)
clock = types.SimpleNamespace(time=lambda: 1.78e9, sleep=lambda _: None)
"""


def states_on_disk(run, folder, service, copies):
    """Copy the folder each time a line of the run changes it: all that any kill could leave."""
    states, last = [], None

    def trace(frame, event, _):
        nonlocal last
        sizes = {file.name: file.stat().st_size for file in os.scandir(folder)} if folder.exists() else None
        if sizes != last:
            last = sizes
            states.append((shutil.copytree(folder, copies / str(len(states))), len(service.requests)))
        return trace

    writers = ("folder.py", "journal.py", "files.py")
    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: trace if frame.f_code.co_filename.endswith(writers) else None)
    try:
        run()
    finally:
        sys.settrace(earlier)
    return states
