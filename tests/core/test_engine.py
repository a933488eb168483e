"""Threads, temporary files and a cluster give one answer, and leave nothing behind."""

import errno
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hometown
from hometown.core import partitions
from hometown.core.engine import Engine
from hometown.homes.method import FIELDS
from hometown.homes.methods.ranker.estimate import estimate_homes
from hometown.io.posts.corpus import open_corpus
from hometown.simulate.geotags import simulate_geotags


@pytest.fixture(scope="module")
def posts_file(tmp_path_factory):
    lat, lon = np.random.default_rng(0).normal([48.85, 2.35], 0.03, (900, 2)).T
    posts = simulate_geotags(pl.DataFrame({"user": np.arange(900).astype(str), "lat": lat, "lon": lon}))
    on_the_square = pl.int_range(pl.len()) % 50 == 0
    posts = posts.with_columns(
        pl.when(on_the_square).then(pl.lit(48.0)).otherwise(n).alias(n) for n in ("lat", "lon")
    )
    path = tmp_path_factory.mktemp("posts") / "posts.parquet"
    posts.drop("at_home").write_parquet(path)
    return path


@pytest.fixture(scope="module")
def expected(posts_file):
    return hometown.find_homes(posts_file, min_probability=0)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Even this small input spills, into many partitions, under the returned folder."""
    monkeypatch.setattr(partitions, "SPILL_BYTES", 0)
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 300_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def assert_same_homes(found, expected):
    assert_frame_equal(found, expected, rel_tol=0, abs_tol=1.1e-4)


def test_row_order_and_the_number_of_files_do_not_matter(posts_file, expected, tmp_path):
    shuffled = pl.read_parquet(posts_file).sample(fraction=1, shuffle=True, seed=0)
    shuffled.head(40_000).write_parquet(tmp_path / "first.parquet")
    shuffled.slice(30_000).write_csv(tmp_path / "second.csv")
    assert_same_homes(hometown.find_homes(tmp_path, min_probability=0), expected)


def test_spilled_partitions_give_the_same_homes(posts_file, expected, scratch):
    assert_same_homes(hometown.find_homes(posts_file, min_probability=0), expected)
    assert not list(scratch.iterdir())


def test_spilled_lists_take_no_more_room_in_many_partitions(tmp_path):
    user = pl.int_range(20_000).cast(pl.String)
    posts = pl.select(user=user, mentions=pl.concat_list(user.str.zfill(19)))
    sizes = []
    for count in (2, 64):
        pieces = list(partitions.Store(count, tmp_path).scatter(posts, "user").values())
        assert_frame_equal(partitions.gather(pieces), posts, check_row_order=False)
        sizes.append(Path(pieces[0].path).stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_temporary_posts_are_private(posts_file, scratch):
    with open_corpus(posts_file, FIELDS, {}):
        (folder,) = scratch.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert any(folder.iterdir())


def test_a_full_disk_is_one_message_and_leaves_nothing(posts_file, scratch, tmp_path, cli, monkeypatch):
    def fill_up(file, protocol):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(partitions, "_Pickler", fill_up)
    ran = cli("homes", posts_file, "-o", tmp_path / "homes.csv")
    assert ran.status == 1
    assert "No space left on device. Set TMPDIR" in ran.err
    assert list(tmp_path.rglob("*")) == [scratch]


INTERRUPTED_RUN = """
import os, sys
from hometown.cli.main import run
from hometown.core import partitions
from hometown.places import candidates

partitions.SPILL_BYTES, number, find_visits = 0, int(sys.argv.pop()), candidates.find_visits
candidates.find_visits = lambda *points: os.kill(os.getpid(), number) or find_visits(*points)
run()
"""


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send itself these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_repeated_interrupts_leave_nothing(posts_file, tmp_path, number):
    command = [
        sys.executable,
        "-c",
        INTERRUPTED_RUN,
        "homes",
        posts_file,
        "-o",
        tmp_path / "out.csv",
        f"{number:d}",
    ]
    ran = subprocess.run(command, env={**os.environ, "TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (130, False)
    assert not list(tmp_path.iterdir())


def test_a_cluster_gives_the_local_homes(posts_file, expected, cluster, scratch):
    assert_same_homes(hometown.find_homes(posts_file, min_probability=0, scheduler=cluster), expected)
    assert not list(scratch.iterdir())


def test_a_cluster_gives_the_local_posts_and_counts(posts_file, cluster):
    assert_frame_equal(hometown.read_posts(posts_file, scheduler=cluster), hometown.read_posts(posts_file))
    counts = [hometown.count(posts_file, zones="h3:7", scheduler=address) for address in (cluster, None)]
    assert_frame_equal(*counts, abs_tol=1e-4)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster") / "demo"
    hometown.demo(folder)
    shutil.make_archive(folder / "opinion", "zip", folder / "opinion", "posts.csv")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "read opinion.zip",
        "homes posts.parquet --work",
        "homes posts.parquet --method night",
        "areas areas/posts.parquet --weather areas/weather.csv --stations areas/stations.csv",
        "areas areas/posts.parquet --method word-sum",
        "nationals nationals/timelines.parquet",
        "count posts.parquet --zones zones.geojson --visited island.geojson --per quarter",
        "count opinion.zip --by areas --zones regions --matching vaccin",
    ],
)
def test_a_cluster_gives_each_commands_local_answer(cli, demo, cluster, monkeypatch, command):
    monkeypatch.chdir(demo)
    for options in (["-o", "local.parquet"], ["-o", "cluster.parquet", "--scheduler", cluster]):
        ran = cli(*command.split(), *options)
        assert ran.status == 0, ran.err
    assert_frame_equal(pl.read_parquet("cluster.parquet"), pl.read_parquet("local.parquet"), abs_tol=1.1e-3)


def test_workers_that_cannot_see_the_temporary_folder_say_so(cluster, monkeypatch):
    monkeypatch.setattr(Path, "replace", lambda *_: None)  # so the task is not where they look
    with Engine(cluster) as engine, pytest.raises(hometown.HometownError, match="Set TMPDIR"):
        list(engine.map(abs, [1], label="Working"))


def test_a_worker_killed_midway_changes_nothing(posts_file, cluster, scratch, tmp_path):
    def die_once(marker, posts):
        if (posts["user"] == "7").any() and not marker.exists():
            marker.touch()
            os._exit(1)
        return posts

    with open_corpus(posts_file, FIELDS, {"scheduler": cluster}) as corpus:
        found = estimate_homes(corpus.posts.view(partial(die_once, tmp_path / "died"))).accounts
    with open_corpus(posts_file, FIELDS, {}) as corpus:
        assert_same_homes(found, estimate_homes(corpus.posts).accounts)
    assert (tmp_path / "died").exists()
