import json

import polars as pl
import pytest
from post_records import FILES, POINT, TIME, bluesky, json_lines, mastodon, snscrape, v1, v2

from hometown import read_posts
from hometown.api.read import describe_posts
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.schema import SCHEMA

BOX = [[[-74.0, 40.5], [-74.0, 41.0], [-73.5, 41.0], [-73.5, 40.5]]]


@pytest.fixture
def dump(tmp_path):
    def write(*records):
        (tmp_path / "dump").write_bytes(json_lines(*records))
        return tmp_path / "dump"

    return write


def only_post(path, *fields):
    (row,) = read_posts(path).select(fields).rows()
    return row


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_known_by_its_content(name, tmp_path):
    (tmp_path / "posts.dat").write_bytes(FILES[name](3))
    posts = read_posts(tmp_path / "posts.dat")
    first = posts.row(0, named=True)
    assert (posts.schema, posts.height) == (SCHEMA, 3)
    assert (first["user"], first["time"]) == ("7@a.example" if name == "mastodon" else "7", TIME)
    assert (first["lat"], first["lon"]) == (
        (None, None) if name in ("bluesky", "mastodon") else (40.75, -73.98)
    )
    assert first["text"] == (None if name in ("snap", "foursquare") else "rain & tea")


def test_v1_geo_puts_latitude_first(dump):
    path = dump(v1(coordinates=None, geo={"coordinates": [40.75, -73.98]}))
    assert only_post(path, "lat", "lon") == (40.75, -73.98)


def test_v1_text_and_mentions_come_from_the_extended_tweet(dump):
    whole = {"full_text": "@aa tea with @bb", "entities": {"user_mentions": [{"id_str": "8"}, {"id": 9}]}}
    assert only_post(dump(v1(extended_tweet=whole)), "text", "mentions") == ("@aa tea with @bb", ["8", "9"])


def test_a_repost_has_the_originals_whole_text_and_no_geotag(dump):
    original = v1(2, user={"id_str": "8"}, full_text="cold morning")
    path = dump(
        v1(text="RT @aa: cold…", retweeted_status=original, is_quote_status=True, place={"full_name": "X"})
    )
    fields = ("text", "is_repost", "repost_of", "is_quote", "lat", "place_name")
    assert only_post(path, *fields) == ("cold morning", True, "8", False, None, None)


@pytest.mark.parametrize(
    ("lon", "lat", "kept"), [(-74.0, 41.0, None), (-73.75, 40.75, None), (-74.0, 40.75, 40.75)]
)
def test_a_places_corner_or_centre_is_no_point(dump, lon, lat, kept):
    path = dump(v1(coordinates={"coordinates": [lon, lat]}, place={"bounding_box": {"coordinates": BOX}}))
    assert only_post(path, "lat", "place_west", "place_north") == (kept, -74.0, 41.0)


def test_a_place_needs_no_box(dump):
    path = dump(v1(coordinates=None, place={"country_code": "PA"}))
    assert only_post(path, "place_country", "place_west") == ("PA", None)


def test_snscrapes_point_beside_a_place_is_a_place_tag(dump):
    assert only_post(dump(snscrape(place={"fullName": "X"})), "lat", "place_name") == (None, "X")


def test_of_two_copies_the_one_with_a_point_stands(tmp_path):
    (tmp_path / "a").write_bytes(json_lines(snscrape(place={}), snscrape(2, place={}), snscrape(3)))
    (tmp_path / "b").write_bytes(json_lines(v1()))
    assert read_posts(tmp_path)["lat"].to_list() == [None, 40.75, 40.75]


def test_notices_are_no_posts_and_a_deletion_reaches_another_file(tmp_path):
    deletion = {"delete": {"status": {"id_str": v1()["id_str"], "user_id_str": "7"}}}
    (tmp_path / "a").write_bytes(json_lines({"limit": {"track": 12}}, deletion))
    (tmp_path / "b").write_bytes(json_lines(v2(), v2(2)))
    summary = describe_posts(tmp_path, start="2019-01-01")
    assert (summary["rows_read"], summary["posts"]) == (4, 1)
    assert summary["set_aside"] == dict.fromkeys(
        ["notices and events that are not posts", "deletion notices", "deleted by their author"], 1
    )


def test_a_request_to_remove_geotags_is_honoured(dump):
    scrub = {"scrub_geo": {"user_id_str": "7", "up_to_status_id_str": v1(2)["id_str"]}}
    assert read_posts(dump(v1(1), v1(2), v1(3), scrub))["lat"].to_list() == [None, None, 40.75]


def test_v2_joins_includes_by_id_and_expects_gaps(dump):
    post = v2(
        geo={"place_id": "p"}, referenced_posts=[{"type": "quoted", "id": "1"}], note_post={"text": "long"}
    )
    users = [
        {"id": "8", "username": "bob"},
        {"id": "7", "username": "ann", "public_metrics": {"post_count": 0}},
    ]
    page = {"data": [post], "includes": {"posts": [{"id": "1", "author_id": "8"}], "users": users}}
    path = dump({"meta": {"result_count": 0}}, page, {"data": users})
    assert only_post(path, "handle", "post_count", "quote_of", "text") == ("ann", 0, "8", "long")
    assert describe_posts(path)["remarks"] == {"posts name a place that their page does not describe": 1}


def test_a_v2_repost_without_its_original(dump):
    path = dump({"data": v2(text="RT @bob: cold", referenced_tweets=[{"type": "retweeted", "id": "1"}])})
    assert only_post(path, "text", "repost_of", "lat") == ("cold", "8", None)


def test_bluesky_takes_the_servers_time_and_honours_deletions(dump):
    gone = {"did": "9", "time_us": 1, "kind": "account", "account": {"status": "deleted"}}
    late = bluesky(createdAt="2019-03-04T19:00:00")
    path = dump(late, bluesky(2), bluesky(2, "delete"), bluesky(3) | {"did": "9"}, gone)
    assert only_post(path, "time", "mentions") == (TIME, ["8"])
    assert list(describe_posts(path)["remarks"].values()) == [1]


def test_mastodon_leaves_out_private_statuses(dump):
    reply = mastodon(3, in_reply_to_id="5", in_reply_to_account_id="2")
    path = dump(mastodon(visibility="direct"), mastodon(2, visibility="private"), reply)
    assert only_post(path, "reply_to", "mentions") == ("8@b.example", ["8@b.example"])


def test_bot_apps_are_marked_by_a_list_that_can_be_replaced(dump, tmp_path):
    path = dump(v1(source='<a href="x">TweetMyJOBS</a>'), v1(2, source="Mine"), v1(3))
    (tmp_path / "bots.txt").write_text("mine\n")
    assert read_posts(path)["bot"].to_list() == [True, False, False]
    assert read_posts(read_posts(path), bot_apps=tmp_path / "bots.txt")["bot"].to_list() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([v1(1), v1(2)]),
        json.dumps([v1(1), v1(2)], indent=2),
        json.dumps({"statuses": [v1(1), v1(2)]}, indent=4).replace("\n", "\r\n"),
        json.dumps(v1(1), indent=2) + "\n" + json.dumps(v1(2), indent=2),
        f"[\n{json.dumps(v1(1))},\n{json.dumps(v1(2))}\n]\n",
        "\ufeff" + json_lines(v1(1, text="half \ud83d"), v1(2, lang=float("nan"))).decode(),
    ],
)
def test_json_as_scripts_save_it(text, tmp_path):
    (tmp_path / "posts.json").write_bytes(text.encode())
    summary = describe_posts(tmp_path / "posts.json")
    assert (summary["rows_read"], summary["exact_points"]) == (2, 2)


def test_a_flat_key_may_first_appear_far_down(dump):
    early = [{"user": n, "text": "x" * 200} for n in range(1_000)]
    assert read_posts(dump(*early, {"user": "z", "latitude": 1.5, "longitude": 2}))["lon"].to_list()[-1] == 2


def test_a_value_of_the_wrong_type_costs_no_command_its_row(dump):
    path = dump(v1(entities="not an object", coordinates=POINT))
    with open_corpus(path, ["lat"], {}) as corpus:
        assert (corpus.posts.table().rows(), corpus.statistics.remarks) == ([("7", 40.75)], {})
    summary = describe_posts(path)
    assert summary["exact_points"] == 1
    assert summary["remarks"] == {"rows lack `entities`, whose value is of the wrong type": 1}


def test_bytes_that_are_no_text_break_their_line_for_every_command(tmp_path):
    (tmp_path / "dump").write_bytes(json_lines(v1(1), v1(2), v1(3, lang="?")).replace(b"?", b"\xff"))
    for fields in (["lat"], ["language"]):
        with open_corpus(tmp_path / "dump", fields, {}) as corpus:
            assert corpus.posts.table().height == 2


COUNTS = {
    **{name: name for name in ("posts", "place_only", "replies", "quotes", "mentions", "earliest", "latest")},
    **{"distinct_authors": "accounts", "exact_point": "exact_points", "retweets": "reposts"},
}
# Where our rules set a different answer from a plain count of the records.
BY_OUR_RULES = {
    "twitter_v1_stream.jsonl": {"posts": 35, "distinct_authors": 33, "replies": 9, "mentions": 58},
    "mastodon_statuses.jsonl": {
        "posts": 12,
        "distinct_authors": 2,
        "replies": 1,
        "mentions": 3,
        "retweets": 0,
        "quotes": 0,
    },
    "snscrape_twitter.jsonl": {"exact_point": 0, "place_only": 12, "first_point_lat_lon": None},
    "twarc_csv.csv": {"mentions": 22},
}


def test_the_samples_match_their_independent_counts(shared):
    folder = shared / "samples" / "posts"
    samples = json.loads((folder / "expected.json").read_text())
    del samples["_definitions"]
    for name, counted in samples.items():
        expected, summary = counted | BY_OUR_RULES.get(name, {}), describe_posts(folder / name)
        assert {key: summary[ours] for key, ours in COUNTS.items()} == {key: expected[key] for key in COUNTS}
        points = read_posts(folder / name).select("lat", "lon").drop_nulls().rows()
        assert (list(points[0]) if points else None) == expected["first_point_lat_lon"]


def test_the_forms_of_one_v2_download_agree_and_count_once(shared):
    names = ("x_v2_pages.jsonl", "x_v2_pages_post_names.jsonl", "twarc2_flat.jsonl", "twarc_csv.csv")
    paths = [shared / "samples" / "posts" / name for name in names]
    pages, renamed, flattened, table = map(read_posts, paths)
    assert pages.equals(renamed)
    assert pages.equals(flattened)
    assert pages.select(pl.exclude("mentions", "repost_count")).equals(table.drop("mentions", "repost_count"))
    assert read_posts(paths).equals(pages)
