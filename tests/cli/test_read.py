import json
import sys

import polars as pl
import pytest
from post_records import FILES, json_lines, v1

from hometown import read_posts
from hometown.core import partitions


@pytest.fixture
def corpus(tmp_path):
    folder = tmp_path / "corpus"
    folder.mkdir()
    texts = ["=1+1", "'=quoted", "@bob hi", 'two\nlines, "quoted"', "NA", "RT @bob: typed", "-5", ""]
    posts = [v1(n, text=text, user={"id_str": str(n)}, source="Cumulus") for n, text in enumerate(texts)]
    (folder / "a.jsonl").write_bytes(json_lines(*posts))
    for name in ("mastodon", "bluesky", "snap"):
        (folder / name).write_bytes(FILES[name](2))
    return folder


def test_the_summary(cli, corpus):
    summary = json.loads(cli("read", corpus, "--json").out)
    assert summary["posts_by_app"][0] == {"app": "Cumulus", "posts": 8, "exact_points": 8, "bot": True}
    assert summary["exact_points_by_month"] == [{"month": "2019-03", "posts": 14, "exact_points": 10}]
    assert [estimator["accounts"] for estimator in summary["estimators"]] == [1, 2, 2]
    ran = cli("read", corpus)
    assert ("Cumulus" in ran.out, "40.75" in ran.out + ran.err) == (True, False)


@pytest.mark.parametrize("name", ["posts.parquet", "posts.csv"])
@pytest.mark.parametrize("spills", [False, True])
def test_the_output_is_private_and_reads_back(cli, corpus, tmp_path, monkeypatch, name, spills):
    expected = read_posts(corpus)
    if spills:
        monkeypatch.setattr(partitions, "SPILL_BYTES", 0)
        monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    assert cli("read", corpus, "-o", tmp_path / name).status == 0
    found = read_posts(tmp_path / name)
    order = ["user", "time", "post_id"] if spills else pl.int_range(pl.len())
    assert found.sort(order).equals(expected.sort(order))
    assert sys.platform == "win32" or (tmp_path / name).stat().st_mode & 0o077 == 0


def test_a_csv_holds_no_formula(cli, corpus, tmp_path):
    cli("read", corpus, "-o", tmp_path / "posts.csv")
    assert pl.read_csv(tmp_path / "posts.csv", infer_schema=False)["text"][0] == "'=1+1"


def test_bad_input_leaves_no_output(cli, tmp_path):
    (tmp_path / "posts.csv").write_text("user,time\n7,2019-03-04 10:00\n")
    ran = cli("read", tmp_path / "posts.csv", "-o", tmp_path / "out.parquet")
    assert (ran.status, "--times" in ran.err, (tmp_path / "out.parquet").exists()) == (1, True, False)
    assert cli("read", tmp_path / "posts.csv", "--times", "utc", "-o", tmp_path / "posts.csv").status == 1
