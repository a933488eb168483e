import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pyarrow
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from post_records import FILES, json_lines, v1

from hometown import InputError, read_posts
from hometown.core.tables import delimited
from hometown.core.tables import json_lines as json_layer
from hometown.posts import sources
from hometown.posts.api import describe_posts
from hometown.posts.tally import Tally

COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def binary(write):
    file = io.BytesIO()
    write(pl.read_csv(FILES["csv"](4)), file)
    return file.getvalue()


SAMPLES = {name: make(4) for name, make in FILES.items()} | {
    "parquet": binary(pl.DataFrame.write_parquet),
    "xlsx": binary(pl.DataFrame.write_excel),
    "gzip": COMPRESSORS["gzip"](FILES["v1"](4)),
}


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
@pytest.mark.parametrize("name", ["v1", "csv", "foursquare", "parquet"])
def test_archives_are_read_whole_or_refused(compress, name, tmp_path):
    (tmp_path / "plain").write_bytes(SAMPLES[name])
    (tmp_path / "packed").write_bytes(compress(SAMPLES[name]))
    assert read_posts(tmp_path / "packed").equals(read_posts(tmp_path / "plain"))
    (tmp_path / "packed").write_bytes(compress(SAMPLES[name])[:-5])
    with pytest.raises(InputError, match="cut off"):
        read_posts(tmp_path / "packed")


def test_folders_and_globs_mix_formats_and_count_a_post_once(tmp_path):
    for name in ("v1", "v2_page", "snscrape", "bluesky"):
        (tmp_path / f"{name}.jsonl").write_bytes(SAMPLES[name])
    for name, text in {"README.md": "# Notes", "_state.json": "{}", "empty.jsonl": ""}.items():
        (tmp_path / name).write_text(text)
    summary = describe_posts([tmp_path, tmp_path / "v*.jsonl"])
    assert (summary["posts"], summary["set_aside"]) == (8, {"repeats of another row": 16})


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(delimited, "PART_BYTES", 300)
    monkeypatch.setattr(json_layer, "LEAST_PART_BYTES", 300)


@pytest.mark.parametrize("name", ["v1", "flat", "csv"])
def test_a_few_broken_lines_are_counted_and_many_refused(name, tmp_path, small_parts, caplog):
    lines = FILES[name](30).splitlines(keepends=True)
    lines[20] = lines[25] = lines[20][:20] + b"\n"
    (tmp_path / "posts").write_bytes(b"".join(lines))
    summary = describe_posts(tmp_path / "posts")
    assert (summary["rows_read"], summary["posts"], summary["set_aside"]) == (30, 28, {"broken lines": 2})
    assert "posts, line 21:" in caplog.text
    (tmp_path / "posts").write_bytes(b"".join(lines[:5] + [lines[20]] * 9))
    with pytest.raises(InputError, match=r"9 of its.*line 6:"):
        read_posts(tmp_path / "posts")


def test_chunks_pickle_and_outlive_a_change_of_folder(tmp_path, monkeypatch):
    for name, data in SAMPLES.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    chunks = pickle.dumps(sources.plan_chunks(".", ["user", "post_id"], {}))
    monkeypatch.chdir(tmp_path.parent)
    heights = [sum(batch.height for batch in chunk.read(Tally())) for chunk in pickle.loads(chunks)]
    assert heights == [4] * len(SAMPLES)


def test_processes_give_the_threads_answer(tmp_path, monkeypatch, small_parts):
    (tmp_path / "posts").write_bytes(FILES["v1"](40))
    expected = read_posts(tmp_path / "posts")
    monkeypatch.setattr(sources, "_WORTH_PROCESSES_BYTES", 0)
    assert read_posts(tmp_path / "posts").equals(expected)


EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 12),
    st.binary(max_size=3)
    | st.sampled_from(b'" , ; \n \r { } [ ] : null 1e999 - 99999999999999999999 \\'.split(b" ")),
)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25)
@given(edits=st.lists(EDITS, max_size=3), kept=st.just(1) | st.floats(0, 1))
def test_a_mutated_file_gives_a_table_or_our_error(name, edits, kept, tmp_path_factory):
    data = SAMPLES[name]
    for share, removed, added in edits:
        at = int(share * len(data))
        data = data[:at] + added + data[at + removed :]
    path = tmp_path_factory.getbasetemp() / "mutated"
    path.write_bytes(data[: int(kept * len(data))])
    with suppress(InputError):
        summary = describe_posts(path, output=path.with_suffix(".csv"))
        assert summary["posts"] + sum(summary["set_aside"].values()) == summary["rows_read"]


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
from hometown.cli.main import main
print([main(["read", path]) for path in sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_input_past_a_limit_is_refused_under_a_cap(tmp_path, monkeypatch):
    endless = gzip.compress(b"a" * 2**24, compresslevel=1) * 256  # 4 GiB
    files = {
        "long.jsonl": gzip.compress(json_lines(v1()) + b'{"text": "') + endless,
        "long.csv": gzip.compress(b"user,text\n7,") + endless,
        "deep.jsonl": json_lines(v1()) + b'{"other":' + b"[" * 10**6 + b"]" * 10**6 + b"}",
        "wide.csv": b"user" + b",x" * 5_000,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with xlsxwriter.Workbook(tmp_path / "vast.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "user")
        sheet.write("XFD1048576", "x")
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    command = [sys.executable, "-c", CAPPED, *sorted(tmp_path.iterdir())]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == str([1] * 5)
    assert ran.stderr.count("the limit of") == 5
    assert ran.stderr.count("line 2:") == 3


def test_nesting_up_to_the_limit_is_read(tmp_path):
    depth = json_layer.NESTING_LIMIT - 1
    (tmp_path / "posts").write_bytes(
        json_lines(v1())[:-2] + b',"other":' + b"[" * depth + b"]" * depth + b"}"
    )
    assert read_posts(tmp_path / "posts").height == 1
