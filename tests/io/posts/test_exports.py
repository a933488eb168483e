"""Invented records in the layouts of other tools. Each is account 7's post at 10:00 UTC."""

import csv

import pytest
from post_records import POINT, TIME, bluesky, json_lines, mastodon, v1, v2

from hometown import InputError, describe_posts, read_posts

ID = 1102509023032246272  # a snowflake of TIME
LINK = '<a href="http://example.org" rel="nofollow">TweetMyJOBS</a>'
V1_TIME = "Mon Mar 04 10:00:00 +0000 2019"
RING = [[[-74.0, 40.5], [-74.0, 41.5], [-73.5, 41.5], [-73.5, 40.5]]]
BOX = {"place_west": -74.0, "place_south": 40.5, "place_east": -73.5, "place_north": 41.5}
HERE, NOWHERE = {"lat": 40.75, "lon": -73.98}, {"lat": None, "lon": None}
PROFILE = {"handle": "ann", "name": "Ann", "bio": "Tea", "profile_location": "Queens", "followers": 3}

HYDRATOR = {"coordinates": "10.5,50.5", "created_at": V1_TIME, "id": ID, "tweet_url": "x", "place": "Town"}
HYDRATOR |= {"source": LINK, "text": "a &amp; b", "user_name": "Ann", "user_screen_name": "ann"}
HYDRATOR |= {"in_reply_to_screen_name": "bob", "in_reply_to_status_id": 5, "in_reply_to_user_id": 8}
RTWEET = {"user_id": "x7", "status_id": f"x{ID}", "created_at": "2019-03-04 10:00:00", "screen_name": "ann"}
RTWEET |= {"is_retweet": "FALSE", "mentions_user_id": "x8 x9", "reply_to_user_id": "NA", "name": "Ann"}
RTWEET |= {"geo_coords": "40.75 -73.98", "coords_coords": "-73.98 40.75", "followers_count": 3}
RTWEET |= {
    "bbox_coords": "-74 -73.5 -73.5 -74 40.5 40.5 41.5 41.5",
    "location": "Queens",
    "description": "Tea",
}
TWINT = {"id": ID, "conversation_id": ID, "created_at": "2019-03-04 05:00:00 Eastern Standard Time"}
TWINT |= {"date": "2019-03-04", "time": "05:00:00", "timezone": "-0400", "user_id": 7, "username": "ann"}
TWINT |= {"place": {"type": "Point", "coordinates": [40.75, -73.98]}, "tweet": "hi", "mentions": []}
TWINT |= {"reply_to": [], "retweet": False, "geo": "1.5,2.5,10km", "source": "IFTTT", "user_rt_id": ""}
FOUR_CAT = {"id": ID, "thread_id": ID, "timestamp": "2019-03-04 11:00:00", "unix_timestamp": 1551693600}
FOUR_CAT |= {"body": "hi", "author": "ann", "author_id": 7, "is_retweet": "no", "place_name": "Town"}
TCAT = {"id": ID, "time": 1551693600, "created_at": "2019-03-04 11:00:00", "from_user_name": "ann"}
TCAT |= {"text": "@bob hi", "to_user_name": "bob", "in_reply_to_status_id": 5, "source": LINK}
TCAT |= {"location": "Queens", "lat": 40.75, "lng": -73.98, "from_user_id": 7, "from_user_realname": "Ann"}
TCAT |= {"from_user_description": "Tea", "from_user_followercount": 3}
GEOTWEET = {
    "message_id": ID,
    "date": "2019-03-04 10:00:00",
    "user_id": 7,
    "latitude": 40.75,
    "longitude": -73.98,
}

TABLES = {
    "Hydrator": (
        HYDRATOR,
        {"user": "ann", "lat": 50.5, "lon": 10.5, "reply_to": "bob", "bot": True, "text": "a & b"}
        | {"place_name": "Town", "name": "Ann"},
    ),
    "Hydrator with ids": (HYDRATOR | {"user_id": 7}, {"reply_to": "8", "handle": "ann"}),
    "Hydrator's repost": (
        HYDRATOR | {"reweet_id": 4, "retweet_screen_name": "cy"},
        {"user": "ann", "is_repost": True, "repost_of": "cy", **NOWHERE},
    ),
    "twarc 1": (
        HYDRATOR
        | {"user_id": 7, "coordinates": "-73.98 40.75", "tweet_type": "quote", "retweet_or_quote_user_id": 9},
        {"is_quote": True, "quote_of": "9", "is_repost": False, **HERE},
    ),
    "rtweet": (
        RTWEET,
        {"post_id": str(ID), "mentions": ["8", "9"], "is_reply": False, **HERE, **BOX, **PROFILE},
    ),
    "rtweet's centres": (
        RTWEET
        | {
            "coords_coords": "NA NA",
            "geo_coords": "NA NA",
            "lat": 41.1,
            "lng": -73.7,
            "reply_to_user_id": "x8",
        },
        {"reply_to": "8", **NOWHERE, **BOX},
    ),
    "rtweet by write.csv": (
        RTWEET | {"coords_coords": "c(-73.98, 40.75)", "mentions_user_id": 'c("8", "9")'},
        {"mentions": ["8", "9"], **HERE},
    ),
    "Twint in summer": (TWINT, {"is_reply": False, "reply_to": None, "app": None, **HERE}),
    "Twint's reply": (
        TWINT | {"id": 5, "timezone": "-500", "reply_to": [{"screen_name": "bob", "name": "B", "id": "8"}]},
        {"is_reply": True, "reply_to": "8", "mentions": ["8"]},
    ),
    "early Twint": (
        TWINT | {"timezone": "EST", "place": "Pier 39", "reply_to": [{"user_id": "7", "username": "ann"}]},
        {"is_reply": False, "place_name": "Pier 39", **NOWHERE},
    ),
    "rtweet's two names of a place": (
        RTWEET | {"place_name": "Town", "place_full_name": "Town, NY"},
        {"place_name": "Town, NY"},
    ),
    "academictwitteR's tidy table": (
        {
            "tweet_id": ID,
            "user_username": "ann",
            "author_id": 7,
            "user_name": "Ann",
            "created_at": "2019-03-04T10:00:00.000Z",
        }
        | {"sourcetweet_type": "quoted", "sourcetweet_author_id": 8},
        {"handle": "ann", "name": "Ann", "quote_of": "8", "is_repost": False},
    ),
    "4CAT from the API": (FOUR_CAT | {"long_lat": "-73.98, 40.75"}, {"handle": "ann", **HERE}),
    "4CAT from Zeeschuimer": (FOUR_CAT | {"long_lat": "-74.0,41.0"}, {"place_west": -74.0, **NOWHERE}),
    "DMI-TCAT": (TCAT, {"bot": True, "is_reply": True, "reply_to": "bob", **HERE, **PROFILE}),
    "Geotweets with GPS": (GEOTWEET | {"GPS": "t", "spatialerror": 10}, {"place_west": None, **HERE}),
    "Geotweets without": (GEOTWEET | {"GPS": "False"}, {"place_south": 40.75, **NOWHERE}),
    "twarc-csv's repost with no original": (
        {"id": ID, "author_id": 7, "author.username": "ann", "created_at": "2019-03-04T10:00:00.000Z"}
        | {"referenced_tweets.retweeted.id": 4, "retweeted_user_id": "", "text": "RT @bob: hi"},
        {"is_repost": True, "repost_of": "bob", "mentions": ["bob"]},
    ),
    "pandas' json_normalize": (
        {"id": ID, "created_at": V1_TIME, "user.id": 7, "user.name": "Ann", "user.screen_name": "ann"}
        | {"coordinates.coordinates": [-73.98, 40.75], "place.bounding_box.coordinates": RING}
        | {"entities.user_mentions": [{"screen_name": "bob", "id": 8, "indices": [0, 4]}]},
        {"handle": "ann", "mentions": ["8"], **HERE, **BOX},
    ),
}

GNIP = {
    "id": f"tag:search.twitter.com,2005:{ID}",
    "verb": "post",
    "postedTime": "2019-03-04T10:00:00.000Z",
    "body": "cut",
    "actor": {"id": "id:twitter.com:7", "preferredUsername": "ann", "displayName": "Ann", "summary": "Tea"}
    | {"location": {"displayName": "Queens"}, "followersCount": 3},
    "generator": {"displayName": "IFTTT"},
    "geo": {"type": "Point", "coordinates": [40.75, -73.98]},
    "location": {"displayName": "Town", "twitter_country_code": "US", "geo": {"coordinates": RING}},
    "inReplyTo": {"link": "http://twitter.com/bob/statuses/5"},
    "long_object": {
        "body": "whole",
        "twitter_entities": {"user_mentions": [{"screen_name": "bob", "id_str": "8"}]},
    },
}
ACCOUNT = {"core": {"screen_name": "ann", "name": "Ann"}, "location": {"location": "Queens"}}
ACCOUNT |= {"legacy": {"description": "Tea", "followers_count": 3}}
LEGACY = {"user_id_str": "7", "created_at": V1_TIME, "full_text": "cut", "coordinates": POINT}
WEB = {"rest_id": str(ID), "core": {"user_results": {"result": ACCOUNT}}, "legacy": LEGACY, "source": LINK}
LIMITED = {"result": {"tweet": {"legacy": {"user_id_str": "8", "full_text": "cold"}}}}
RECORD = {"text": "hi", "createdAt": "2019-03-04T10:00:00Z"}
VIEW = {"uri": "at://did:plc:7/app.bsky.feed.post/a", "author": {"did": "did:plc:7", "handle": "ann"}}
VIEW |= {"record": RECORD, "indexedAt": "2020-01-01T00:00:00Z", "likeCount": 0}
VIEWED = {"user": "did:plc:7", "handle": "ann", "text": "hi", "like_count": 0}
COMMIT = {
    "$type": "network.bsky.jetstream.subscribeEvents#commit",
    "did": "7",
    "time": "2019-03-04T10:00:00Z",
}

DUMPS = {
    "Gnip": (
        GNIP,
        {"post_id": str(ID), "text": "whole", "reply_to": "8", "bot": True, **HERE, **BOX, **PROFILE},
    ),
    "Gnip's search": ({"results": [GNIP], "requestParameters": {}}, {"place_country": "US"}),
    "Gnip's repost": (
        GNIP | {"verb": "share", "object": {"actor": {"id": "id:twitter.com:8"}, "body": "cold"}},
        {"repost_of": "8", "text": "cold", **NOWHERE},
    ),
    "Zeeschuimer": ({"source_platform": "twitter.com", "data": WEB}, {"bot": True, **HERE, **PROFILE}),
    "Zeeschuimer in 4CAT": (
        WEB
        | {
            "note_tweet": {"note_tweet_results": {"result": {"text": "whole"}}},
            "quoted_status_result": LIMITED,
        },
        {"text": "whole", "quote_of": "8"},
    ),
    "Zeeschuimer's repost": (
        WEB | {"legacy": LEGACY | {"retweeted_status_result": LIMITED}},
        {"text": "cold", "repost_of": "8", **NOWHERE},
    ),
    "4CAT's API results": (
        v2(author_user={"username": "ann"}, geo={"place_id": "p", "place": {"full_name": "Town"}}),
        {"handle": "ann", "place_name": "Town"},
    ),
    "v2 with a username": ({"data": [v2(username="ann")]}, {"handle": "ann", **HERE}),
    "Jetstream 2": ({"$type": "message", "payload": COMMIT | bluesky()["commit"]}, {"mentions": ["8"]}),
    "Bluesky's post": (VIEW, VIEWED),
    "Bluesky's search": ({"posts": [VIEW], "cursor": "2"}, VIEWED),
    "Bluesky's feed": ({"feed": [{"post": VIEW}]}, VIEWED),
    "Bluesky's thread": ({"thread": {"replies": [{"post": VIEW}, {"blocked": True}]}}, VIEWED),
    "Bluesky's records": ({"records": [{"uri": VIEW["uri"], "value": RECORD}]}, {"user": "did:plc:7"}),
    "Bluesky from Python": (
        VIEW | {"record": {"created_at": RECORD["createdAt"]}, "likeCount": None, "like_count": 2},
        {"user": "did:plc:7", "like_count": 2},
    ),
    "Bluesky's repost": (
        {"post": VIEW, "reason": {"by": {"did": "7"}, "indexedAt": RECORD["createdAt"]}},
        {"is_repost": True, "repost_of": "did:plc:7", "text": "hi"},
    ),
}


def write_csv(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def check(path, expected, **options):
    (post,) = read_posts(path, **options).to_dicts()
    expected = {"user": "7", "time": TIME} | expected
    assert {name: post[name] for name in expected} == expected


@pytest.fixture
def dump(tmp_path):
    def write(*records, name="dump"):
        (tmp_path / name).write_bytes(json_lines(*records))
        return tmp_path / name

    return write


@pytest.mark.parametrize(("row", "expected"), TABLES.values(), ids=TABLES)
def test_a_tools_table_as_csv_and_as_json(row, expected, tmp_path, dump, caplog):
    check(write_csv(tmp_path / "posts.csv", row, row.values()), expected)
    check(dump(row), expected)
    assert "was not read" not in caplog.text


@pytest.mark.parametrize(("record", "expected"), DUMPS.values(), ids=DUMPS)
def test_a_tools_json(record, expected, dump):
    check(dump(record), expected)


def test_hydrator_writes_one_column_twice(tmp_path):
    path = write_csv(tmp_path / "posts.csv", [*HYDRATOR, "user_screen_name"], [*HYDRATOR.values(), "ann"])
    check(path, {"user": "ann"})


def test_twints_own_zone_outranks_the_option(dump):
    check(dump(TWINT), {}, times="Asia/Tokyo")
    with pytest.raises(InputError, match="zone is unknown"):
        read_posts(dump(TWINT | {"id": 5, "timezone": "Some Time"}))


def test_academictwitter_joins_its_second_file_and_writes_missing_values_as_objects(dump, tmp_path, caplog):
    post = v2(geo={"place_id": "p", "coordinates": {"coordinates": {}}}, entities={"mentions": {}}, lang={})
    data = dump([post], name="data_5.json")
    dump(
        {"users": [{"id": "7", "location": "Queens"}], "places": [{"id": "p", "full_name": "Town"}]},
        name="users_5.json",
    )
    for source in (tmp_path, data):
        check(source, {"profile_location": "Queens", "place_name": "Town", **NOWHERE})
    assert not caplog.text


def event(kind, second, **keys):
    return {"data": {kind: {"event_at": f"2023-01-01T00:00:0{second}.000Z", **keys}}}


ANN, FIRST = {"id": "7"}, {"id": v2()["id"], "author_id": "7"}


@pytest.mark.parametrize(
    ("notices", "lats"),
    [
        ([event("scrub_geo", 0, user=ANN, up_to_tweet_id=FIRST["id"])], [None, 40.75, 40.75]),
        ([event("user_delete", 0, user=ANN)], [40.75]),
        ([event("user_unprotect", 1, user=ANN), event("user_protect", 0, user=ANN)], [40.75] * 3),
        ([event("user_suspend", 0, user=ANN), event("user_unprotect", 1, user=ANN)], [40.75]),
        ([event("drop", 0, tweet=FIRST)], [40.75] * 2),
        ([event("drop", 0, tweet=FIRST), event("undrop", 1, tweet=FIRST)], [40.75] * 3),
        ([{"id": "7", "action": "delete", "reason": "deactivated"}], [40.75]),
        ([{"id": FIRST["id"], "action": "delete", "reason": "deleted"}], [40.75] * 2),
        ([{"id": FIRST["id"], "action": "delete", "reason": "scrub_geo"}], [None, 40.75, 40.75]),
        (
            [{"verb": "delete", "object": {"id": f"tag:x:{FIRST['id']}"}, "actor": {"id": "id:x:7"}}],
            [40.75] * 2,
        ),
        ([{"user_delete": {"id": 7}}], [40.75]),
        ([{"user_protect": {"id": 7}}], [40.75]),
        ([{"user_suspend": {"id": 7}}, {"user_unprotect": {"id": 7}}], [40.75]),
        (
            [
                {"user_unsuspend": {"id": 7, "timestamp_ms": "2"}},
                {"user_suspend": {"id": 7, "timestamp_ms": "1"}},
            ],
            [40.75] * 3,
        ),
        ([{"verb": "user_protect", "object": {"id": "tag:x:user/7"}}], [40.75]),
        (
            [{"verb": verb, "object": {"id": "tag:x:user/7"}} for verb in ("user_suspend", "user_unsuspend")],
            [40.75] * 3,
        ),
    ],
)
def test_compliance_events_reach_another_file(notices, lats, dump):
    paths = [dump(v2(1), v2(2), v2(3, author_id="9"), name="posts"), dump(*notices)]
    assert read_posts(paths)["lat"].to_list() == lats


def test_an_edited_post_counts_once_in_its_last_version(dump):
    ids = [v2(number)["id"] for number in (1, 2, 3)]
    versions = [v2(number, text=str(number), edit_history_tweet_ids=ids[:number]) for number in (2, 3, 1)]
    assert read_posts(dump(*versions, v2(4)))["text"].to_list() == ["3", "rain & tea"]
    assert (
        read_posts(dump(v1(1), v1(2, edit_history={"initial_tweet_id": ids[0]})))["post_id"].to_list()
        == ids[1:2]
    )
    assert read_posts(dump(*versions, v2(4), event("delete", 0, tweet=FIRST))).height == 1


def test_an_advert_in_a_timeline_is_no_post(dump):
    items = [{"source_platform": "twitter.com", "data": WEB | {"promoted": is_ad}} for is_ad in (True, False)]
    summary = describe_posts(dump(*items))
    assert (summary["posts"], summary["set_aside"]) == (1, {"adverts": 1})


def test_a_page_with_no_authors_says_what_to_request(dump):
    with pytest.raises(InputError, match="asks for `author_id`"):
        read_posts(dump({"data": [{"id": "1", "text": "hi"}], "meta": {}}))


def test_a_mastodon_account_has_one_name_on_every_server(dump):
    abroad = {"acct": "7@example", "url": "https://a.example/@7"}
    assert read_posts(dump(mastodon(), mastodon(account=abroad)))["user"].to_list() == ["7@a.example"]


@pytest.mark.parametrize(
    "records", [[{"meta": {"result_count": 0}}], [{"data": []}], [{"limit": {}}], [{"a": 1}], [[]]]
)
def test_json_that_holds_no_post_is_an_error(records, dump, tmp_path):
    dump(*records, name="more")
    for source in (dump(*records), tmp_path):
        with pytest.raises(InputError, match="holds no posts"):
            read_posts(source)


def test_a_dump_with_no_post_is_named_beside_others(dump, tmp_path, caplog):
    dump({"data": [{"id": "7", "username": "ann"}]}, name="profiles.jsonl")
    dump(v1())
    assert read_posts(tmp_path).height == 1
    assert "profiles.jsonl" in caplog.text


# Posts, exact points, and posts of bots.
SAMPLES = {"4cat.csv": (2, 1, 0), "academictwitteR": (5, 3, 0), "bluesky_search.json": (2, 0, 0)}
SAMPLES |= {"bluesky_postviews.jsonl": (2, 0, 0), "jetstream_v2.jsonl": (2, 0, 0), "rtweet07.csv": (2, 1, 0)}
SAMPLES |= {"tcat.csv": (2, 2, 2), "twint.json": (2, 2, 0), "v2_bot_no_source.jsonl": (200, 200, 200)}
SAMPLES |= {"v2_compliance.jsonl": (1, 0, 0), "windows_folder": (1, 1, 0), "zeeschuimer.ndjson": (2, 0, 0)}


def test_the_sample_exports(shared):
    folder = shared / "samples" / "exports"
    with_gps = (folder / "harvard.tsv").read_text().count("\ttrue\t")
    for name, expected in (SAMPLES | {"harvard.tsv": (3_649, with_gps, 0)}).items():
        summary = describe_posts(folder / name)
        assert (summary["posts"], summary["exact_points"], summary["from_bot_apps"]) == expected, name
