"""Kills and interruptions, and the folder that they leave."""

import os
import random
import subprocess
import sys
from collections import Counter

import pytest
from collect.bluesky.folders import marks, on_disk, posts_in
from collect.bluesky.network import START_US, iso, simulated_network
from collect.kills import DYING, states_on_disk

import hometown
from hometown import InputError

DYING_RUN = (
    DYING
    + """
collect_posts(sys.argv[2], network="bluesky", minutes=5, recent_posts=100, follows=100, yes=True,
              api_url=sys.argv[3], stream_url=sys.argv[4], clock=clock)
"""
)
FURTHER = {"recent_posts": 100, "follows": 100}


def content(folder):
    """Every line of the pages, less the time at which the run found that an account had vanished."""
    lines = [line for file in folder.glob("pages-*") for line in file.read_bytes().splitlines()]
    return sorted(line.partition(b',"time_us"')[0] if b'"active":false' in line else line for line in lines)


@pytest.mark.slow
def test_runs_killed_at_random_points_end_as_one_whole_run_does(collect, sky, folder, tmp_path):
    rng, kills = random.Random(3), 0
    while True:
        # Each run first reads what the folder holds, so it must live longer than the one before.
        lines = rng.randint(8_000, 30_000) + 10_000 * kills
        arguments = [sys.executable, "-c", DYING_RUN, str(lines), folder, sky.api_url, sky.stream_url]
        ran = subprocess.run(arguments, capture_output=True, text=True)
        if ran.returncode != 9:
            break
        kills += 1
    assert ran.returncode == 0 and kills >= 5 and len(sky.connections) > 1, ran.stderr
    asked = Counter(str((request.method, request.parameters)) for request in sky.requests)
    assert asked.total() - len(asked) <= kills
    whole = collect(folder=tmp_path / "whole", **FURTHER)
    assert content(folder) == content(whole.folder)


def test_every_state_a_kill_can_leave_resumes_to_the_same_pages(collect, sky, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("hometown.collect.folder.BUNDLE_PAGES", 3)
    monkeypatch.setattr("hometown.collect.bluesky.store.ERASE_EVERY_S", 0)
    sky.hold(simulated_network(accounts=30, events=120, minutes=1, seed=4))
    states = states_on_disk(lambda: collect(minutes=1), folder, sky, tmp_path / "copies")
    held, first_run = collect(minutes=1), len(sky.requests)
    assert len(states) > 50 and min(held.deleted, held.hidden, held.opted_out) > 0
    for copy, sent in states:
        before = len(sky.requests)
        collect(folder=copy, minutes=1)
        assert content(copy) == content(folder) and not list(copy.glob(".*"))
        assert len(sky.requests) - before <= first_run - max(0, sent - 1)  # only the one in flight again


@pytest.mark.parametrize("seed", range(12))
def test_ctrl_c_at_any_line_loses_nothing(collect, sky, folder, seed):
    sky.hold(simulated_network(accounts=30, events=120, minutes=1, seed=seed))
    lines = random.Random(seed).randint(1, 9000)

    def trace(frame, event, _):
        nonlocal lines
        if (lines := lines - 1) == 0:
            raise KeyboardInterrupt
        return trace

    earlier = sys.gettrace()
    sys.settrace(
        lambda frame, *_: trace if "hometown.collect" in frame.f_globals.get("__name__", "") else None
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            collect(minutes=1, recent_posts=100)
    finally:
        sys.settrace(earlier)
    collect(minutes=1)
    expected = sky.network.standing(minutes=1)
    assert set(expected) <= set(posts_in(folder))
    assert max(Counter(on_disk(folder)).values()) == 1
    withdrawn = [
        (post.uri, post.text)
        for post in sky.network.posts
        if post.is_deleted or not sky.network.accounts[post.did].is_shown
    ]
    assert not set(marks(withdrawn)) & set(on_disk(folder))


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_the_folder_is_private_at_every_moment(collect, sky, folder, tmp_path):
    sky.hold(simulated_network(accounts=30, events=60, minutes=1))
    states = states_on_disk(lambda: collect(minutes=1), folder, sky, tmp_path / "copies")
    assert {path.stat().st_mode & 0o077 for copy, _ in states for path in [copy, *copy.iterdir()]} == {0}


@pytest.mark.skipif(os.name != "posix", reason="Windows has no modes")
def test_an_empty_folder_that_others_could_read_is_made_private(collect, folder):
    folder.mkdir()
    folder.chmod(0o755)
    collect()
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"lang": "de,en"}, "`lang` de"),
        ({"matching": "Regen"}, "no `matching`"),
        ({"start": iso(START_US)}, "no `start`"),
        ({"lang": None, "minutes": None, "authors_of": "posts.csv"}, "no `authors_of`"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(collect, folder, changes, named):
    collect(lang="de")
    files = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match=f"other settings .*{named}"):
        collect(**{"lang": "de"} | changes)
    assert {file: file.read_bytes() for file in folder.iterdir()} == files


def test_a_folder_belongs_to_one_network(collect, service, folder, tmp_path):
    from_x = {"country": "PA", "start": "2021-01-01", "end": "2021-01-05", "max_posts": 5000, "yes": True}
    from_x |= {"api_url": service.url, "clock": service.clock}
    collect()
    with pytest.raises(InputError, match='network="bluesky"'):
        hometown.collect_posts(folder, **from_x)
    with pytest.raises(InputError, match='network="x"'):
        collect(folder=hometown.collect_posts(tmp_path / "x", **from_x))


def test_a_damaged_page_is_refused_and_kept(collect, folder):
    collect()
    (file,) = folder.glob("pages-*")
    file.write_bytes(damaged := file.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        collect()
    assert file.read_bytes() == damaged
