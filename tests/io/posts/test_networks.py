"""Bluesky, Mastodon, Reddit and Weibo: what comes apart from the posts, and what must be left out."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import pyzstd
from post_records import TIME, bluesky, json_lines, mastodon

from hometown import InputError, read_posts
from hometown.api.read import describe_posts
from hometown.core import partitions

NOW = bluesky()["time_us"]
OPT_OUT = [{"val": "!no-unauthenticated"}]


@pytest.fixture
def dump(tmp_path):
    def write(*records, name="dump"):
        (tmp_path / name).write_bytes(json_lines(*records))
        return tmp_path / name

    return write


def event(collection, record=None, *, did="7", after=1, key="self"):
    commit = {
        "operation": "create" if record else "delete",
        "collection": f"app.bsky.{collection}",
        "rkey": key,
    }
    return {"did": did, "time_us": NOW + after, "kind": "commit", "commit": commit | {"record": record}}


def status(after, **account):
    return {"did": "7", "time_us": NOW + after, "kind": "account", "account": account}


def comment(number, author, parent="t3_aaaaaa0", **keys):
    names = {"id": f"aaaaaa{number}", "author": author, "parent_id": parent, "link_id": "t3_aaaaaa0"}
    return names | {"created_utc": 1551693600 + number, "body": f"tea {number}", "subreddit": "tea"} | keys


def test_the_last_profile_and_the_standing_follows_reach_posts_in_another_file(dump):
    profiles = dump(
        event("actor.profile", {"displayName": "new"}, after=2),
        event("actor.profile", {"displayName": "old", "description": "Leeds"}),
        *(event("graph.follow", {"subject": name}, key=name) for name in ("8", "9")),
        event("graph.follow", key="9", after=2),
        event("actor.profile", {"description": "never posts"}, did="5"),
        {"did": "7", "time_us": NOW, "kind": "identity", "identity": {"handle": "a.example"}},
        name="profiles",
    )
    files = [dump(bluesky(1), bluesky(2)), profiles]
    posts, summary = read_posts(files), describe_posts(files)
    assert posts["user", "name", "bio", "handle", "followed"].rows() == [
        ("7", "new", None, "a.example", ["8"]),
        ("7", "new", None, "a.example", []),
    ]
    assert summary["rows_read"] == 9 == summary["posts"] + sum(summary["set_aside"].values())


def test_profiles_alone_are_a_table_of_accounts(dump):
    views = [{"did": f"did:plc:{name}", "handle": "h", "description": name} for name in "ab"]
    for records in (
        views,
        [{"profiles": views}],
        [*views, views[0] | {"did": "did:plc:c", "labels": OPT_OUT}],
    ):
        assert read_posts(dump(*records))["user", "bio"].rows() == [("did:plc:a", "a"), ("did:plc:b", "b")]


@pytest.mark.parametrize(
    ("events", "texts"),
    [
        ([status(1, active=False, status="takendown")], []),
        ([status(2, active=True), status(1, active=False, status="deactivated")], ["rain & tea"]),
        ([status(1, active=True), status(2, active=False)], []),
        ([status(1, active=False, status="throttled")], ["rain & tea"]),
        ([event("actor.profile", {"labels": {"values": OPT_OUT}})], []),
        ([event("actor.profile", {"labels": {"values": OPT_OUT}}, did="8")], ["rain & tea"]),
        ([bluesky(1, "update", text="redacted") | {"time_us": NOW + 9}], ["redacted"]),
        ([event("feed.post", key="r1"), bluesky(text="again") | {"time_us": NOW + 2}], ["again"]),
        ([event("feed.post", key="r1", after=3), bluesky(text="again") | {"time_us": NOW + 2}], []),
        ([{"did": "7", "time_us": NOW + 1, "kind": "sync", "sync": {}}], []),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_last_word_on_a_bluesky_post_counts_in_any_order(dump, events, texts, step):
    assert read_posts(dump(*[bluesky(), *events][::step]))["text"].to_list() == texts


def test_a_post_that_was_copied_later_keeps_its_date_but_a_wrong_clock_does_not(dump):
    claims = ["2017-05-01T00:00:00Z", "2019-03-04T01:00:00Z", "1970-01-02T00:00:00Z", "2030-01-01T00:00:00Z"]
    posts = read_posts(dump(*(bluesky(number, createdAt=claim) for number, claim in enumerate(claims))))
    assert posts["time"].to_list() == [datetime(2017, 5, 1, tzinfo=UTC), TIME, TIME, TIME]


def test_a_repost_does_not_carry_the_words_of_an_account_that_opted_out(dump):
    view = {"uri": "at://did:plc:b/app.bsky.feed.post/1", "author": {"did": "did:plc:b", "labels": OPT_OUT}}
    item = {"post": view | {"record": {"text": "mine"}}, "reason": {"by": {"did": "did:plc:a"}}}
    boost = mastodon(reblog=mastodon(2, account={"acct": "b", "noindex": True}))
    assert [read_posts(dump(one))["text"].to_list() for one in ({"feed": [item]}, boost)] == [[None], [None]]


@pytest.mark.parametrize(
    ("name", "is_location"),
    [
        *((name, True) for name in ("Location:", "📍", "WOHNORT", "Lives in", "Ubicación", "居住地", "Home")),
        *(
            (name, False)
            for name in ("Homepage", "Born in town", "Where to find me", "Pronouns", "Sport", "Local time")
        ),
    ],
)
def test_a_mastodon_field_is_a_location_by_its_name(dump, name, is_location):
    account = mastodon()["account"] | {"fields": [{"name": name, "value": "<b>Leeds</b>"}]}
    for record in (mastodon(account=account), account | {"note": ""}):
        rows = read_posts(dump(record))["user", "profile_location"].rows()
        assert rows == [("7@a.example", "Leeds" if is_location else None)]


def test_mastodons_stream_with_an_edit_a_deletion_and_a_broken_payload(dump):
    edited = mastodon(1, id="1", content="new", edited_at="2019-03-05T00:00:00Z")
    statuses = [edited, mastodon(1, id="1"), mastodon(2, id="2"), mastodon(3, id="3", visibility="unlisted")]
    events = [{"event": "update", "payload": json.dumps(one)} for one in statuses]
    path = dump(*events, {"event": "delete", "payload": "2"}, {"event": "update", "payload": "{"})
    assert read_posts(path)["text", "community"].rows() == [("new", "a.example")]
    assert describe_posts(path)["set_aside"]["broken lines"] == 1


def test_one_status_with_noindex_takes_out_the_whole_account(dump):
    hidden = mastodon(2, visibility="unlisted", account=mastodon()["account"] | {"noindex": True})
    assert describe_posts(dump(mastodon(1), hidden))["set_aside"]["of accounts that opted out"] == 1


@pytest.mark.parametrize("form", ["zst", "csv"])
def test_replies_find_their_parents_across_files_and_partitions(form, tmp_path, monkeypatch, dump):
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    rng = np.random.default_rng(0)
    authors, parents = [f"user{n}" for n in rng.integers(40, size=300)], rng.integers(-20, 320, 300)
    comments = [
        comment(number, author, f"t1_aaaaaa{parent}" if parent >= 0 else "t3_aaaaaa0")
        for number, (author, parent) in enumerate(zip(authors, parents.tolist(), strict=True))
    ]
    submission = {"id": "aaaaaa0", "author": "op", "created_utc": "1551693000", "title": "T", "selftext": "s"}
    path = tmp_path / "comments"
    if form == "csv":
        pl.DataFrame(comments).write_csv(path)
    else:
        with pyzstd.open(path, "wb", level_or_option={pyzstd.CParameter.windowLog: 31}) as file:
            file.write(json_lines(*comments))
    posts = read_posts([path, dump(submission)])
    expected = ["op" if parent < 0 else authors[parent] if parent < 300 else None for parent in parents]
    assert posts["reply_to"].to_list() == [*expected, None]
    assert posts.tail(2)["text", "community", "is_reply"].rows() == [
        ("tea 299", "tea", True),
        ("T\ns", None, False),
    ]


@pytest.mark.parametrize("as_table", [False, True])
def test_reddits_placeholders_are_no_accounts_and_no_text(dump, as_table):
    rows = [
        comment(1, "[deleted]"),
        comment(2, "a", body="[removed]"),
        comment(3, "AutoModerator", body="u/ann"),
    ]
    posts = read_posts(pl.DataFrame(rows) if as_table else dump(*rows))
    assert posts["user", "text", "bot", "mentions"].rows() == [
        ("a", None, False, []),
        ("AutoModerator", "u/ann", True, ["ann"]),
    ]


def test_a_cut_off_dump_is_refused(tmp_path):
    packed = pyzstd.compress(json_lines(*(comment(number, "a") for number in range(5_000))))
    (tmp_path / "cut.zst").write_bytes(packed[:-9])
    with pytest.raises(InputError, match="cut off"):
        read_posts(tmp_path / "cut.zst")


def test_minets_reposts_belong_to_who_reposted():
    row = {"did": "k", "uri": "at://a/k", "timestamp_utc": 1551693000, "local_time": "2019-03-04T20:00:00"}
    row |= {"user_did": "a", "repost_by_user_did": "b", "repost_timestamp_utc": 1551693600}
    profile = {"did": "b", "handle": "b.example", "description": "Leeds", "created_at": "2018-01-01T00:00:00"}
    posts = read_posts([pl.DataFrame([row]), pl.DataFrame([profile])])
    assert posts["user", "time", "repost_of", "bio"].rows() == [("b", TIME, "a", "Leeds")]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_the_new_fields_read_back(dump, tmp_path, suffix):
    files = [
        dump(bluesky(), event("graph.follow", {"subject": "did:plc:b"})),
        dump(comment(1, "a", author_flair_text="F"), name="r"),
    ]
    describe_posts(files, output=tmp_path / f"out{suffix}")
    fields = ["user", "community", "flair", "followed"]
    assert read_posts(tmp_path / f"out{suffix}")[fields].rows() == [
        ("7", None, None, ["did:plc:b"]),
        ("a", "tea", "F", []),
    ]


COUNTS = {
    "posts": pl.len(),
    "accounts": pl.col("user").n_unique(),
    "points": pl.col("lat").count(),
    "reposts": pl.col("is_repost").sum(),
    "bot_posts": pl.col("bot").sum(),
    "follows": pl.col("followed").list.len().sum(),
    "posts_with_text": pl.col("text").count(),
    "replies_to_a_known_account": pl.col("reply_to").count(),
    "place_level_points": pl.col("place_west").count(),
    "first_time": pl.col("time").min().dt.strftime("%FT%TZ"),
    **{
        f"accounts_with_{name}": pl.col("user").filter(pl.col(name).is_not_null()).n_unique()
        for name in ("bio", "flair", "profile_location")
    },
}


def test_the_samples_match_their_independent_counts(shared):
    folder = shared / "samples" / "networks"
    samples = json.loads((folder / "expected.json").read_text())
    for name in [name for name in samples if name.startswith(("bluesky", "mastodon", "reddit", "weibo"))]:
        expected = {key: value for key, value in samples[name].items() if key in COUNTS}
        assert (
            read_posts(folder / name).select(**{key: COUNTS[key] for key in expected}).row(0, named=True)
            == expected
        )
