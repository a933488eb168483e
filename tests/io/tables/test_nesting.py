import json

import polars as pl
import pytest
from post_records import TIME

from hometown import InputError, read_posts

BIG = 1_750_000_000_000_000_001
RECORDS = [
    {
        "createdAt": "2019-03-04T10:00:00Z",
        "text": f"hello @bo {number}",
        "author": {"id": BIG + number, "userName": f"p{number}", "location": "Leeds"},
        "meta": {"owner": {"key": f"k{number}"}, "mood": 3 - number} if number < 2 else None,
    }
    for number in range(3)
]


@pytest.fixture(params=["list", "lines", "parquet", "table"])
def source(request, tmp_path):
    path = tmp_path / "posts"
    if request.param == "table":
        return pl.DataFrame(RECORDS)
    if request.param == "parquet":
        pl.DataFrame(RECORDS).write_parquet(path)
    elif request.param == "list":
        path.write_text(json.dumps(RECORDS, indent=1))
    else:  # a key that only a late record has
        path.write_text("\n".join(map(json.dumps, [*RECORDS[:2], RECORDS[2] | {"late": 1}])))
    return path


def test_nested_fields_with_usual_names_need_no_option(source):
    posts = read_posts(source).select("user", "handle", "profile_location", "time", "mentions")
    assert posts.rows() == [(str(BIG + n), f"p{n}", "Leeds", TIME, ["bo"]) for n in range(3)]


def test_any_nested_field_can_be_named_by_its_path(source):
    posts = read_posts(
        source, columns={"user": "author.userName", "name": "meta.owner.key"}, keep="meta.mood"
    )
    assert posts.select("user", "name", "meta.mood").rows() == [
        ("p0", "k0", 3),
        ("p1", "k1", 2),
        ("p2", None, None),
    ]
    with pytest.raises(InputError, match=r"no table of posts has a column `meta\.owner\.name`"):
        read_posts(source, columns={"name": "meta.owner.name"})


def test_a_record_is_never_taken_for_an_account(tmp_path):
    (tmp_path / "posts.json").write_text(json.dumps([{"text": "hi", "author": {"nick": "ann"}}]))
    with pytest.raises(InputError, match=r"author\.nick"):
        read_posts(tmp_path / "posts.json")
