import bz2
import gc
import gzip
import io
import tarfile
import tempfile
import zipfile

import pytest
from post_records import FILES, json_lines, v1

from hometown import InputError, read_posts
from hometown.io.tables import Column, archives, read_table
from hometown.io.tables.text import check_compression

MEMBERS = {
    "2019/00.json.bz2": bz2.compress(json_lines(v1(1))),
    "../01.json": json_lines(v1(2)),
    "_ann.csv": FILES["csv"](1),
    "README.txt": b"Collected in March.",
    "__MACOSX/._ann.csv": b"\0\5\x16\7",
}


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(members):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


PACKERS = {
    "zip": zipped,
    "tar": tarred,
    "tgz": lambda members: gzip.compress(tarred(members)),
    "tar in zip": lambda members: zipped({"day.tar": tarred(members)}),
}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def write(data):
        (tmp_path / "archive").write_bytes(data)
        return tmp_path / "archive"

    return write


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_an_archive_reads_as_its_folder_and_leaves_nothing_behind(pack, saved, tmp_path, caplog):
    assert read_posts(saved(pack(MEMBERS)))["post_id"].to_list() == [v1(1)["id_str"], v1(2)["id_str"], "0"]
    assert "README.txt" in caplog.text
    gc.collect()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["archive", "temporary"]


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_cut_archive_is_refused_rather_than_read_in_part(pack, saved):
    data = pack(MEMBERS)
    for length in (1_024, 1_100, 1_600) if pack is tarred else (len(data) - 30,):
        with pytest.raises(InputError, match="cut off"):
            read_posts(saved(data[:length]))


def test_a_census_table_is_found_among_its_notes(saved, caplog):
    path = saved(
        zipped({"Metadata.csv": "Column,Label\na,b\n", "Data.csv": "id,people\n7,20\n", "Notes.txt": "-"})
    )
    assert read_table(path, {"people": Column("count")}, {}, what="census").rows() == [(20,)]
    assert "Metadata.csv" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(json_lines(v1()) + b"\n" * 2**26),
        lambda: gzip.compress(b"user,text\n" + b"7,rain\n" * 10**7),
        lambda: gzip.compress(b"user,text\n7,rain\n" + b"x\n" * 10**6),
        lambda: gzip.compress(json_lines(v1()) + b"x\n" * 10**6),
        lambda: zipped({"posts.csv": b"user\n" + b"\n" * 2**26}),
        lambda: zipped({"a": zipped({"b": zipped({"c": zipped(MEMBERS)})})}),
    ],
)
def test_what_unpacks_past_a_limit_is_refused(make, saved):
    with pytest.raises(InputError, match="the limit of"):
        read_posts(saved(make()))


@pytest.mark.parametrize("pack", [zipped, tarred, PACKERS["tgz"]], ids=["zip", "tar", "tgz"])
def test_joined_archives_are_refused_rather_than_read_in_part(pack, saved):
    with pytest.raises(InputError, match="several archives joined"):
        read_posts(saved(pack({"a.json": json_lines(v1(1))}) + pack({"b.json": json_lines(v1(2))})))


def test_a_zip_past_a_limit_is_refused_before_anything_is_copied(saved, monkeypatch):
    monkeypatch.setattr(archives, "MOST_MEMBERS", 3)
    monkeypatch.setattr(archives.File, "holding", None)
    for members in (MEMBERS, {"posts.csv": b"user\n" + b"7\n" * 2**25}):
        with pytest.raises(InputError, match="the limit of"):
            read_posts(saved(zipped(members)))


def test_a_large_result_may_have_shrunk_less_than_a_small_one():
    check_compression("small", packed=500_000, plain=140_000_000)
    check_compression("large", packed=8_000_000, plain=700_000_000)
    with pytest.raises(InputError, match="the limit of 100 times"):
        check_compression("large", packed=2_500_000, plain=700_000_000)
