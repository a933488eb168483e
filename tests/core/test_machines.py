"""Containers, Windows, clusters and forks: each works, or gives one clear line."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import hometown
from hometown.core import files
from hometown.core.engine import Engine

KERNEL = """
from hometown.core.kernels import kernel

@kernel
def double(number):
    return 2 * number
"""


def run(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, timeout=120
    )


@pytest.mark.slow
def test_kernels_run_with_no_folder_to_keep_them_in(tmp_path):
    (tmp_path / "sums.py").write_text(KERNEL)
    # A file in a folder's place stops root too.
    (blocked := tmp_path / "__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(blocked))
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    ran = run("-c", "import sums; print(sums.double(21))", PYTHONPATH=paths, **homes)
    assert ran.stdout.strip() == b"42" and b"NUMBA_CACHE_DIR" in ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "shown"), [("cp932", "東京 \\xf1 1-2"), ("cp1252", "\\u6771\\u4eac ñ 1–2")]
)
def test_output_in_a_windows_code_page(tmp_path, encoding, shown):
    program = (
        "import polars; from hometown.core import process; from hometown.cli.printing import print_table; "
        "process.take_over(); print_table(polars.DataFrame({'zone': ['\\u6771\\u4eac \\xf1 1\\u20132']}))"
    )
    ran = run("-c", program, PYTHONIOENCODING=encoding)
    assert ran.returncode == 0 and shown in ran.stdout.decode(encoding)


@pytest.mark.parametrize(
    ("version", "warned"), [((3, 11, 9), 1), ((3, 11, 10), 0), ((3, 12, 3), 1), ((3, 13), 0)]
)
def test_on_windows_a_private_file_is_made_in_a_private_folder(
    tmp_path, monkeypatch, caplog, version, warned
):
    modes, touch = [], Path.touch
    monkeypatch.setattr(Path, "touch", lambda path: modes.append(path.parent.stat().st_mode) or touch(path))
    monkeypatch.setattr(files, "_IS_WINDOWS", True)
    monkeypatch.setattr(files, "sys", SimpleNamespace(version_info=version))
    tmp_path.chmod(0o755)
    for name in "ab":
        files.write_text("homes", tmp_path / name, private=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]
    assert os.name == "nt" or [mode & 0o777 for mode in modes] == [0o700, 0o700]
    assert caplog.text.count("cannot be kept from others") == warned


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_a_disk_that_ignores_modes_is_named(tmp_path, monkeypatch, caplog):
    touch = Path.touch
    monkeypatch.setattr(Path, "touch", lambda path, **_: touch(path) or path.chmod(0o777))
    files.write_text("homes", tmp_path / "a", private=True)
    assert "Its disk ignores modes" in caplog.text


@pytest.mark.slow
def test_a_killed_worker_process_is_one_message():
    def die_if_elsewhere(caller):
        time.sleep(0.2) if os.getpid() == caller else os._exit(9)

    with Engine() as engine, pytest.raises(hometown.HometownError, match="worker process was killed"):
        engine.workers = 2
        list(engine.map(die_if_elsewhere, [os.getpid()] * 2, label="Dying", holds_gil=True))


@pytest.mark.slow
def test_tasks_that_hold_the_interpreter_are_shared_with_other_processes_and_come_in_order():
    def where(number):
        time.sleep(0.1)
        return number, os.getpid()

    with Engine() as engine:
        engine.workers = 3
        numbers, processes = zip(*engine.map(where, range(9), label="Sharing", holds_gil=True), strict=True)
    assert numbers == tuple(range(9))
    assert {os.getpid()} < set(processes)


FORKS = """
import multiprocessing, polars, hometown
posts = polars.DataFrame({"user": ["a"], "time": ["2020-01-01T00:00Z"], "text": ["rain"]})

def rows(_):
    return hometown.describe_posts(polars.DataFrame(posts.to_dict(as_series=False)))["accounts"]

rows(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(rows, [0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="others do not fork")
def test_a_fork_after_a_call_is_refused_rather_than_hung():
    assert b'get_context("spawn")' in run("-c", FORKS).stderr


@pytest.fixture
def scheduler(tmp_path):
    """A Dask scheduler with no workers, in a process of its own."""
    pytest.importorskip("distributed")
    about = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *options, "--scheduler-file", about]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
        while not (about.exists() and about.read_text().rstrip().endswith("}")):
            assert running.poll() is None
            time.sleep(0.1)
        running.address = json.loads(about.read_text())["address"]
        yield running
        running.kill()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("killed", "wait", "said"), [(False, "1s", "has no workers"), (True, "99s", "has stopped")]
)
def test_a_cluster_that_cannot_work_is_one_message(scheduler, tmp_path, killed, wait, said):
    (tmp_path / "posts.csv").write_text("user,time,text\na,2020-01-01T00:00Z,rain\n")
    command = [
        sys.executable,
        "-m",
        "hometown",
        "read",
        tmp_path / "posts.csv",
        "--scheduler",
        scheduler.address,
    ]
    environment = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": wait}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as client:
        assert "for a Dask worker" in client.stderr.readline()
        if killed:
            scheduler.kill()
        rest = client.stderr.read()
    assert client.returncode == 1 and said in rest and rest.count("\n") == 1, rest


def test_names_in_files_cannot_steer_the_terminal(world, cli):
    world.settle(0, 1)
    zones = world.zones([{"name": "a", "\x1b]0;title\x07\x9b2J": 1}])
    ran = cli(
        "count", world.posts_file(), "--zones", zones, "--zone-id", "absent", "-o", world.folder / "a.csv"
    )
    with pytest.raises(hometown.InputError, match="title") as raised:
        hometown.count(world.posts_file(), zones=zones, zone_id="absent")
    assert "title" in ran.err and (ran.err.strip() + str(raised.value)).isprintable()
