"""Whether `collect` keeps up with 2,000 events a second from Bluesky on one core, in flat memory.

    python benchmarks/collecting.py [MINUTES...]

The stream is simulated, and comes from the tests' stand-in on loopback as fast as it is read. Time is the CPU
time of the whole collecting process, with its start and the profiles, so other work on the machine and
the stand-in's own do not count. Waits for the rate limit are skipped.
"""

import os
import random
import sys
import tempfile
from collections import deque
from contextlib import closing
from pathlib import Path

from measure import measure, print_machine, print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from collect.bluesky.network import CID, START_US, WORDS, Network
from collect.bluesky.stand_in import Bluesky, frame_of

EVENTS_PER_MINUTE = 2_000 * 60
EVENTS_PER_ACCOUNT = 10

COLLECT = """
import os, sys, time, types
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
import hometown

folder, minutes, lang, api_url, stream_url = sys.argv[1:]
clock = types.SimpleNamespace(time=time.time, sleep=lambda _: None)
hometown.collect_posts(folder, network="bluesky", minutes=float(minutes), lang=lang or None,
                       api_url=api_url, stream_url=stream_url, clock=clock)
"""


class BusyBluesky(Bluesky):
    """Makes each event as it is sent. A twentieth are deletions, and a tenth of the posts are German."""

    def __init__(self, events):
        super().__init__(Network(events // EVENTS_PER_ACCOUNT))
        self.window_limit = events

    def frames(self, request):
        rng, network, recent = random.Random(0), self.network, deque(maxlen=10_000)
        accounts = list(network.accounts.values())
        for account in rng.sample(accounts, len(accounts) // 20):
            account.opted_out = True
        for number in range(sys.maxsize):
            network.now_us = START_US + number * 60 * 10**6 // EVENTS_PER_MINUTE
            account, lot = rng.choice(accounts), rng.random()
            if lot < 0.05 and recent:
                network.delete(recent.popleft())
            elif lot < 0.051:
                network.set_status(account, "deactivated")
            elif lot < 0.06:
                network.edit_profile(account, opt_out=account.opted_out)
            else:
                link = {"uri": recent[-1].uri, "cid": CID} if recent and lot < 0.5 else None
                more = {"reply": {"root": link, "parent": link}} if link else {}
                words, language = " ".join(rng.choices(WORDS, k=20)), "de" if rng.random() < 0.1 else "en"
                recent.append(network.post(account, words, [language], **more))
                account.posts.clear()
            yield frame_of(network.events.pop(), number, version=2)


def cpu_and_memory(command):
    before = os.times()
    peak_mb = measure(command).peak_mb
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, peak_mb


def row(minutes, lang):
    events = round(minutes * EVENTS_PER_MINUTE)
    with closing(BusyBluesky(events)) as sky, tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", COLLECT, folder, minutes, lang, sky.api_url, sky.stream_url]
        seconds, peak_mb = cpu_and_memory(command)
        if len(sky.connections) != 1:
            raise SystemExit("The connection broke, and this stream cannot replay. Run it again.")
        folder_mb = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        reopening_s, _ = cpu_and_memory(command)
    figures = (events, seconds, events / seconds, peak_mb, folder_mb, reopening_s)
    return f"`--lang {lang}`" if lang else "Every post", *(f"{figure:,.0f}" for figure in figures)


if __name__ == "__main__":
    print_machine()
    sizes = [float(minutes) for minutes in sys.argv[1:]] or [1, 10]
    print_table(
        ["Kept", "Events", "CPU seconds", "Events a second", "Peak MB", "Folder MB", "Seconds to reopen"],
        (row(minutes, lang) for lang in ("", "de") for minutes in sizes),
    )
