import json

import pytest

from hometown.core.errors import InputError
from hometown.io.tables import Column, json_lines, read_table

COLUMNS = {"user": Column("id"), "likes": Column("count", required=False)}


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads records a few at a time, so that blocks differ from the head and from each other."""
    monkeypatch.setattr(json_lines, "FLAT_BLOCK_BYTES", 400)
    monkeypatch.setattr(json_lines, "HEAD_BYTES", 100)

    def read(records):
        (tmp_path / "rows.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return read_table(tmp_path / "rows.jsonl", COLUMNS, {}, what="table")

    return read


def test_no_id_meets_a_float_from_another_block(read):
    ids = [2**60 + 1] * 40 + [None] * 40 + [7.0] * 40 + ["a"] * 40
    expected = [str(2**60 + 1)] * 40 + [None] * 40 + ["7"] * 40 + ["a"] * 40
    assert read({"user": user, "likes": 1} for user in ids)["user"].to_list() == expected


@pytest.mark.parametrize("key", ["note", "", 'say "hi"', "a\\b", "año", "field_0"])
def test_a_key_may_first_appear_late_beside_keys_of_any_name(read, key):
    records = [{key: 0, "user": "a"}] * 50 + [{"user": "b", "likes": 3}] + [{"user": "c"}] * 50
    assert read(records).rows() == [("a", None)] * 50 + [("b", 3)] + [("c", None)] * 50


def test_an_error_names_its_line_in_joined_blocks(read):
    with pytest.raises(InputError, match="line 61: its `likes`"):
        read({"user": "a", "likes": likes} for likes in ["1"] * 60 + ["many"] + ["1"] * 9)


def test_lists_keep_their_rows_beside_nulls_and_line_breaks(tmp_path):
    lists = [["@a", "b"], None, [], ["null"], ["c\u2028d"]]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({"ids": ids}) + "\n" for ids in lists))
    read = read_table(tmp_path / "rows.jsonl", {"ids": Column("ids")}, {}, what="table")
    assert read["ids"].to_list() == [["a", "b"], None, [], ["null"], ["c\u2028d"]]
