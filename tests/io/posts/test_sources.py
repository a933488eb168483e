import bz2
import gzip
import io
import json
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
from post_records import FILES, TIME, json_lines, v1

from hometown import InputError, describe_posts, read_posts
from hometown.io.posts import sources
from hometown.io.posts.statistics import ReadStatistics
from hometown.io.tables import delimited
from hometown.io.tables import json_lines as json_layer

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
    heights = [sum(batch.height for batch in chunk.read(ReadStatistics())) for chunk in pickle.loads(chunks)]
    assert heights == [4] * len(SAMPLES)


def test_processes_give_the_threads_answer(tmp_path, monkeypatch, small_parts):
    (tmp_path / "posts").write_text(json.dumps([v1(number) for number in range(40)]))  # so a temporary file
    expected = read_posts(tmp_path / "posts")
    monkeypatch.setattr(sources, "_WORTH_PROCESSES_BYTES", 0)
    assert read_posts(tmp_path / "posts").equals(expected)


@pytest.mark.parametrize("name", ["v1", "flat", "csv"])
@pytest.mark.parametrize("compress", ["gzip", "zstd"])
def test_one_compressed_file_is_parsed_in_parts(name, compress, tmp_path, monkeypatch, caplog):
    lines = FILES[name](60).splitlines(keepends=True)
    lines[50] = lines[50][:20] + b"\n"
    (tmp_path / "plain").write_bytes(data := b"".join(lines))
    (tmp_path / "packed").write_bytes(COMPRESSORS[compress](data))
    monkeypatch.setattr(sources, "UNPACKED_BYTES", len(data) // 7)
    chunks, _ = sources.shared_out(sources.plan_chunks(tmp_path / "packed", ["user"], {}), workers=2)
    assert len(list(chunks)) >= 7
    assert read_posts(tmp_path / "packed").equals(read_posts(tmp_path / "plain"))
    assert "packed, line 51:" in caplog.text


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


@pytest.mark.slow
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


OTHER_FILES = {
    "expected.json": '{\n "posts": {\n  "count": 4\n }\n}',
    "labels.csv": "user,label\n70,1\n",
    "known.csv": "user,lat,lon\n71,9.0,-79.5\n",
    "rain.csv": "station,time,rain_mm\na,2021-01-01T00:00Z,2\n",
    "notes.txt": "Collected in March.\n",
}


def test_a_folders_other_files_are_named_and_passed_over(tmp_path, caplog):
    for name, text in OTHER_FILES.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="holds no posts"):
        read_posts(tmp_path)
    (tmp_path / "posts").write_bytes(SAMPLES["v1"])
    assert read_posts(tmp_path).equals(read_posts(tmp_path / "posts"))
    assert read_posts(tmp_path / "*").height == 4
    assert "5 files" in caplog.text and all(name in caplog.text for name in OTHER_FILES)
    assert read_posts([tmp_path / "posts", tmp_path / "known.csv"]).height == 5


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SAMPLES["v1"][:40], "not valid JSON"),
        (SAMPLES["gzip"][:-5], "cut off"),
        (b"who,time,lat,lon\n7,2021-01-01T00:00Z,9.0,-79.5\n", "columns=..user"),
        ("user,text\n7,café\n".encode("cp1252"), "`encoding`"),
    ],
)
def test_a_damaged_file_of_posts_is_not_passed_over(data, cause, tmp_path):
    (tmp_path / "good").write_bytes(SAMPLES["v1"])
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_posts(tmp_path)


LISTS = {
    "compact": json.dumps,
    "indented": lambda records: json.dumps(records, indent=2),
    "one a line": lambda records: "[" + ",\r\n".join(map(json.dumps, records)) + "]",
    "last comma": lambda records: json.dumps(records)[:-1] + ",\n]",
    "end to end": lambda records: "".join(map(json.dumps, records)),
    "documents": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
    "with commas": lambda records: "".join(json.dumps(record) + ",\n" for record in records),
    "pages": lambda records: json.dumps([records[:9], records[9:]]),
    "a list a line": lambda records: json.dumps(records[:2]) + "\n" + json.dumps(records[2:4]),
}


@pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("name", ["v1", "flat"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_json_list_of_any_size_reads_as_its_lines(spell, name, pack, tmp_path, small_parts, monkeypatch):
    monkeypatch.setattr(json_layer, "LINE_LIMIT_BYTES", 2_000)
    monkeypatch.setattr(json_layer, "BLOCK_BYTES", 700)
    monkeypatch.setattr(json_layer, "HEAD_BYTES", 700)
    lines = FILES[name](4 if spell is LISTS["a list a line"] else 60)
    (tmp_path / "lines").write_bytes(lines)
    (tmp_path / "list").write_bytes(pack(spell(list(map(json.loads, lines.splitlines()))).encode()))
    assert read_posts(tmp_path / "list").equals(read_posts(tmp_path / "lines"))


def test_a_damaged_or_cut_list_is_refused_with_its_line(tmp_path):
    items = FILES["v1"](9).splitlines()
    items[4] = b'{"id": oops}'
    (tmp_path / "list").write_bytes(data := b"[\n" + b",\n".join(items) + b"\n]")
    with pytest.raises(InputError, match="list, line 6:"):
        read_posts(tmp_path / "list")
    (tmp_path / "list").write_bytes(data.replace(b"oops", b"1")[:-20])
    with pytest.raises(InputError, match="line 10: the JSON is cut off"):
        read_posts(tmp_path / "list")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"user": {"pk": 7, "followers": 1}, "text": "rain"}', "whole objects"),
        ("user,text\n\"{'id': 7, 'followers': 1}\",rain\n", "whole objects"),
        ('{"data": [{"user": "7", "text": "rain"}]}', "not a record"),
    ],
)
def test_nested_records_of_no_known_format_are_refused(text, cause, tmp_path):
    (tmp_path / "posts").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_posts(tmp_path / "posts")


def test_a_file_for_each_account_beside_what_systems_leave(tmp_path, caplog):
    for name in ("_ann.csv", "bob.csv", ".old.csv"):
        (tmp_path / name).write_text(f"user,text\n{name},rain\n")
    (tmp_path / "desktop.ini").write_text("[.ShellClassInfo]", encoding="utf-16")
    (tmp_path / "_SUCCESS").touch()
    assert read_posts(tmp_path)["user"].to_list() == ["_ann.csv", "bob.csv"]
    assert "2 files" in caplog.text and ".old.csv" in caplog.text


def test_a_row_that_the_first_bytes_cut_short_is_no_headerless_check_in(tmp_path):
    row = "7,2019-03-04T10:00:00Z,40.75,-73.98,{:040},{}\n"
    for padding in range(0, 400, 20):
        rows = [row.format(n, "x" * (300 + padding * (n == 0))) for n in range(15)]
        (tmp_path / "posts").write_text("user,time,lat,lon,id,text\n" + "".join(rows))
        assert read_posts(tmp_path / "posts").height == 15


def test_a_list_under_a_comment_is_never_taken_for_a_table(tmp_path):
    records = [{"text": "rain", "type": "user", "author": {"type": "user", "id": "7"}}] * 3
    (tmp_path / "posts").write_text("// exported\n" + json.dumps(records, indent=1))
    with pytest.raises(InputError, match="line 1: it is not valid JSON"):
        read_posts(tmp_path / "posts")


def test_a_photos_time_is_read_however_it_is_spelt_or_its_line_is_named(tmp_path, caplog):
    photo = {"owner": "1@N00", "secret": "s", "server": "1", "latitude": 35.7, "longitude": 139.7}
    taken = ["2019-03-04T19:00:00", "2019/03/04 19:00:00", "last spring"]
    lines = [json.dumps(photo | {"id": number, "datetaken": time}) for number, time in enumerate(taken)]
    (tmp_path / "posts").write_text("\n".join(lines))
    assert read_posts(tmp_path / "posts")["time"].to_list() == [TIME] * 2
    assert "line 3: its time cannot be read" in caplog.text


def test_half_a_weibo_point_is_no_place(tmp_path):
    post = {"_id": "1", "mblogid": "a", "user": {"_id": "7"}, "geo": {"coordinates": [None, 40.5]}}
    (tmp_path / "posts").write_text(json.dumps(post))
    assert read_posts(tmp_path / "posts").select("user", "place_south").rows() == [("7", None)]
