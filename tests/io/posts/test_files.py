import gzip
import json
import logging

import polars as pl
import pytest
from post_records import FILES

from hometown import InputError, describe_posts, read_posts
from hometown.io.posts import files as post_files
from hometown.io.posts import sources

ACCOUNTS = 70
HEADER = "user,time,lat,lon,likes,post_id,text\n"


def rows_of(account):
    return "".join(
        f"u{account},2020-01-{day:02}T08:00:00Z,40.{account},-74.5,{day},{10**12 + 100 * account + day},hi\n"
        for day in range(1, 4)
    )


def write_accounts(folder, odd=None):
    for account in range(ACCOUNTS):
        text = odd if odd and account == 30 else HEADER + rows_of(account)
        (folder / f"{account:03}.csv").write_text(text.removesuffix("\n" * (account % 2)))


def outcome(folder, caplog):
    caplog.clear()
    with caplog.at_level(logging.INFO, "hometown"):
        try:
            return read_posts(folder).rows(), caplog.messages
        except InputError as error:
            return str(error)


def assert_as_apart(folder, caplog, monkeypatch):
    joined = outcome(folder, caplog)
    monkeypatch.setattr(post_files, "FEWEST_JOINED", 10**6)
    assert joined == outcome(folder, caplog)


def count_chunks(folder):
    return len(sources.plan_chunks(folder, ["user", "time", "lat", "lon"], {}))


@pytest.mark.parametrize("name", ["v1", "flat", "v2_page", "csv", "parquet", "gzip"])
def test_a_file_for_each_account_is_read_as_one(name, tmp_path, caplog, monkeypatch):
    for account in range(ACCOUNTS):
        path, data = tmp_path / f"{account:03}", (HEADER + rows_of(account)).encode()
        if name == "parquet":
            pl.read_csv(data, try_parse_dates=True).write_parquet(path)
        elif name == "flat":
            pl.read_csv(data).write_ndjson(path)
        else:
            path.write_bytes({"csv": data, "gzip": gzip.compress(data)}.get(name) or FILES[name](account + 1))
    assert count_chunks(tmp_path) == 1
    assert_as_apart(tmp_path, caplog, monkeypatch)


@pytest.mark.parametrize(("name", "chunks"), [("v1", 1), ("flat", 9), ("csv", 9)])
def test_only_a_platforms_json_is_joined_past_the_usual_size(name, chunks, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(post_files, "SMALL_BYTES", 100)
    for account in range(9):
        (tmp_path / str(account)).write_bytes(FILES[name](account + 5))
    assert count_chunks(tmp_path) == chunks
    assert_as_apart(tmp_path, caplog, monkeypatch)


ODD_FILES = {
    "no rows": HEADER,
    "a broken line": HEADER + rows_of(30) + "x,y\n",
    "mostly broken": HEADER + "x,y\n" * 3,
    "totals": HEADER + rows_of(30) + "Total,,,,6,,\n",
    "swapped": HEADER + rows_of(30).replace("40.30,-74.5", "140.3,35.5"),
    "an open quote": HEADER + rows_of(30).replace("hi\n", '"hi\n', 1),
    "other columns": HEADER.replace("lat,lon", "lon,lat") + rows_of(30),
    "no ids": HEADER + "u30,2020-01-01T08:00:00Z,40.3,-74.5,1,,hi\n" * 2,
    "day first": HEADER + rows_of(30).replace("2020-01-01T", "25/01/2020 "),
    "ambiguous dates": HEADER + rows_of(30).replace("2020-01-01T", "02/01/2020 "),
    "thousands": HEADER + "u30,2020-01-01T08:00:00Z,,,1.234,1000000003001,hi\n",
    "no zone": HEADER + rows_of(30).replace("Z", ""),
    "labels": "user,label\nu1,1\n",
    "json": json.dumps({"user": "u30", "time": "2020-01-01T08:00:00Z"}),
}


@pytest.mark.parametrize("odd", ODD_FILES.values(), ids=ODD_FILES)
def test_an_odd_file_among_many_is_read_and_named_as_if_alone(odd, tmp_path, caplog, monkeypatch):
    write_accounts(tmp_path, odd)
    assert_as_apart(tmp_path, caplog, monkeypatch)


def test_an_odd_file_leaves_most_others_joined(tmp_path):
    write_accounts(tmp_path, ODD_FILES["a broken line"])
    assert count_chunks(tmp_path) < ACCOUNTS / 3
    assert describe_posts(tmp_path)["set_aside"] == {"broken lines": 1}


def test_files_that_share_only_a_title_are_not_joined(tmp_path, caplog, monkeypatch):
    for account in range(10):
        header = HEADER.replace("lat,lon", "lon,lat") if account % 2 else HEADER
        (tmp_path / f"{account}.csv").write_text("My export\n" + header + rows_of(account))
    assert_as_apart(tmp_path, caplog, monkeypatch)
