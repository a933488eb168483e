import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from hometown import InputError, count_interactions
from hometown.core import partitions
from hometown.io.posts.schema import SCHEMA
from hometown.nationals.accounts import PAPER_NAMES
from hometown.nationals.interactions import COUNTS, INTERACTIONS


def table_of(*posts):
    rows = [
        {"post_id": str(day), "time": datetime(2021, 1, 1, tzinfo=UTC) + timedelta(day)} | post
        for day, post in enumerate(posts, 1)
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame(rows, schema={name: SCHEMA[name] for name in names})


def nonzero(counts):
    return {
        row.pop("user"): {name: value for name, value in row.items() if value} for row in counts.to_dicts()
    }


HAND_WORKED = table_of(
    {"user": "ana", "mentions": ["bo", "x"], "followers": 10, "like_count": 2, "repost_count": 1},
    {"user": "ana", "mentions": ["bo"], "repost_of": "bo", "followers": 12, "repost_count": 40},
    {"user": "ana", "mentions": ["bo"], "repost_of": "bo", "followers": 11, "following": 7},
    {"user": "ana", "reply_to": "ana", "like_count": 3},
    {"user": "bo", "mentions": ["ana", "cy"], "reply_to": "ana", "post_count": 900, "listed_count": 4},
    {"user": "bo", "quote_of": "y", "reply_count": 5},
    {"user": "bo", "quote_of": "y", "quote_count": 1},
    {"user": "cy", "mentions": ["x", "y", "bo"], "reply_to": "x", "quote_of": "ana"},
    {"user": "di"},
)


def test_a_hand_worked_corpus():
    counts = count_interactions(HAND_WORKED)
    assert counts.columns == ["user", *COUNTS] and len(COUNTS) == 22
    assert counts.rows() == [
        # user, profile, posts, reactions, then In, Out and received for mentions, reposts, replies, quotes
        ("ana", 11, 7, None, None, 4, *(41, 0, 5, 0), *(1, 1, 1), *(1, 0, 0), *(0, 0, 1), *(0, 0, 1), 6),
        ("bo", None, None, 900, 4, 3, *(0, 5, 0, 1), *(2, 0, 2), *(0, 0, 1), *(1, 0, 0), *(0, 1, 0), 7),
        ("cy", None, None, None, None, 1, *(0, 0, 0, 0), *(1, 2, 1), *(0, 0, 0), *(0, 1, 0), *(1, 0, 0), 6),
        ("di", None, None, None, None, 1, *[0] * 17),
    ]


def test_events_count_every_time():
    events = nonzero(count_interactions(HAND_WORKED, interactions="events"))
    assert (events["ana"]["mentions_to_in"], events["ana"]["reposts_to_in"]) == (3, 2)
    assert [events["bo"][name] for name in ("mentions_from_in", "reposts_from_in", "quotes_to_out")] == [
        4,
        2,
        2,
    ]


def test_listed_authors_are_in_but_get_no_row():
    counts = nonzero(count_interactions(HAND_WORKED, authors=pl.DataFrame({"user": ["x", "ana"]})))
    assert list(counts) == ["ana", "bo", "cy", "di"]
    assert (
        counts["cy"]["mentions_to_in"],
        counts["cy"]["mentions_to_out"],
        counts["cy"]["replies_to_in"],
    ) == (2, 1, 1)


def test_a_collected_folder_lists_its_own_authors(tmp_path, caplog):
    HAND_WORKED.write_parquet(tmp_path / "posts.parquet")
    (tmp_path / "_authors.csv").write_text("user,timeline\nana,1\nbo,1\ncy,1\ndi,0\ny,0\n")
    counts = count_interactions(tmp_path)
    assert counts["quotes_to_in"].to_list() == [0, 1, 1, 0]
    assert counts["timeline"].to_list() == [True, True, True, False]
    assert "timelines of 1 of 4 accounts were not collected" in caplog.text


def test_an_id_and_its_handle_are_one_partner():
    posts = table_of(
        {"user": "1", "handle": "Ana", "mentions": ["BO", "2", "ana", "Out", "out"]},
        {"user": "2", "handle": "bo", "mentions": ["1"]},
        {"user": "3", "handle": "1"},
    )
    counts = count_interactions(posts).select("mentions_to_in", "mentions_to_out", "mentions_from_in")
    assert counts.rows() == [(1, 1, 1), (1, 0, 1), (0, 0, 0)]


def test_v2_pages_give_the_quoted_author(tmp_path):
    def post(number, author, **more):
        return {
            "id": number,
            "author_id": author,
            "created_at": "2021-01-01T00:00:00.000Z",
            "text": "t",
            **more,
        }

    page = {
        "data": [
            post("1", "7", referenced_tweets=[{"type": "quoted", "id": "50"}]),
            post("2", "8", referenced_tweets=[{"type": "retweeted", "id": "51"}]),
        ],
        "includes": {"tweets": [post("50", "8"), post("51", "9")]},
    }
    (tmp_path / "pages.jsonl").write_text(json.dumps(page) + "\n")
    assert nonzero(count_interactions(tmp_path)) == {
        "7": {"posts": 1, "quotes_to_in": 1, "activity": 1},
        "8": {"posts": 1, "quotes_from_in": 1, "reposts_to_out": 1, "activity": 2},
    }


NAMES = st.sampled_from("abcdef")
POSTS = st.fixed_dictionaries(
    {"user": st.sampled_from("abcd"), "mentions": st.lists(NAMES, unique=True), "reply_to": st.none() | NAMES}
)


def many_posts(seed):
    """Enough names that their keys share leading bits."""
    numbers = np.random.default_rng(seed).integers(0, [300, 600, 600, 600], (3_000, 4))
    return [
        {"user": f"n{user}", "mentions": list({f"n{one}", f"n{other}"}), "reply_to": f"n{reply}"}
        for user, one, other, reply in numbers
    ]


@given(st.lists(POSTS, min_size=1, max_size=25), st.sampled_from(["partners", "events"]))
@example(many_posts(seed=1), "partners")
@example(many_posts(seed=2), "events")
def test_counts_agree_with_a_plain_loop(posts, interactions):
    ties = [(post["user"], "mentions", name) for post in posts for name in post["mentions"]]
    ties += [(post["user"], "replies", post["reply_to"]) for post in posts if post["reply_to"]]
    authors, expected = {post["user"] for post in posts}, Counter()
    for author, kind, partner in set(ties) if interactions == "partners" else ties:
        if partner not in authors:
            expected[author, f"{kind}_to_out"] += 1
        elif partner != author:
            expected.update([(author, f"{kind}_to_in"), (partner, f"{kind}_from_in")])
    counts = count_interactions(table_of(*posts), interactions=interactions)
    assert (
        Counter({(row["user"], name): row[name] for row in counts.to_dicts() for name in INTERACTIONS})
        == expected
    )


def test_spilled_partitions_give_the_same_counts(timelines, counts, monkeypatch):
    monkeypatch.setattr(partitions, "SPILL_BYTES", 0)
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    monkeypatch.setattr(partitions, "PARTITION_BYTES", 2**19)
    assert_frame_equal(count_interactions(timelines.reverse()), counts)


def test_the_counts_do_not_depend_on_polars_hash(timelines, counts, monkeypatch):
    own_hash = pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda self, seed=0: own_hash(self, seed + 1))
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    assert_frame_equal(count_interactions(timelines), counts)


def test_a_ready_table_may_have_the_papers_names_and_no_user(counts, tmp_path):
    theirs = counts.drop("user").rename({ours: names[0] for ours, names in PAPER_NAMES.items()})
    theirs.write_csv(tmp_path / "table.csv", separator=";")
    read = count_interactions(tmp_path / "table.csv")
    assert read["user"].to_list() == [str(number) for number in range(1, 801)]
    assert_frame_equal(read.drop("user"), counts.drop("user"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("reposts_to_in"), "reposts_to_in"),
        (
            lambda table: table.with_columns(posts=pl.Series([1, -1, 1])),
            "row 2 .*`posts` is negative",
        ),
        (lambda table: table.with_columns(posts=pl.Series([1, 1, None])), "row 3 .*`posts` is empty"),
        (lambda table: table.with_columns(user=pl.lit("same")), "one row an account"),
        (lambda table: table.clear(), "no accounts"),
    ],
)
def test_a_faulty_table_is_refused(counts, change, message):
    with pytest.raises(InputError, match=message):
        count_interactions(change(counts.head(3)))


def test_twarc_csv_counts_a_partner_once_whether_named_by_handle_or_id(tmp_path):
    (tmp_path / "posts.csv").write_text(
        "id,author_id,author.username,entities.mentions,referenced_tweets.retweeted.id,"
        "retweeted_user_id,retweeted_username\n"
        '1,7,ann,"[""@Bob"", ""@out""]",,,\n'
        "2,7,ann,,90,9,out\n"
        "3,7,ann,,80,8,bob\n"
        "4,8,bob,,,,\n"
    )
    counts = count_interactions(tmp_path / "posts.csv").select("^(mentions|reposts)_.*$")
    assert counts.rows() == [(1, 1, 0, 1, 1, 0), (0, 0, 1, 0, 0, 1)]


@pytest.mark.parametrize("name", ["counts.csv", "results.csv"])
def test_an_output_saved_beside_the_posts_is_passed_over(name, tmp_path):
    posts = tmp_path / "posts.csv"
    posts.write_text("user,time,text\na,2021-01-01T00:00Z,hi @b\nb,2021-01-02T00:00Z,rain\n")
    counts = count_interactions(tmp_path)
    counts.write_csv(tmp_path / name)
    assert_frame_equal(count_interactions(tmp_path), counts)
    with pytest.raises(InputError, match="table of counts among"):
        count_interactions([posts, tmp_path / name])
    posts.write_text("user,label\na,1\n")
    with pytest.raises(InputError, match="table of counts among"):
        count_interactions(tmp_path)


def test_posts_from_bot_apps_are_left_out():
    people = HAND_WORKED.with_columns(app=pl.lit("Twitter for iPhone"))
    bots = table_of({"user": "ana", "mentions": ["di"], "followers": 5}, {"user": "x", "mentions": ["bo"]})
    bots = bots.with_columns(post_id="bot" + pl.col("post_id"), app=pl.lit("TweetMyJOBS"))
    assert_frame_equal(
        count_interactions(pl.concat([people, bots], how="diagonal")), count_interactions(people)
    )
    with pytest.raises(InputError, match="other than bots"):
        count_interactions(bots)


def test_ids_that_differ_only_in_case_are_different_accounts():
    posts = table_of({"user": "aB", "mentions": ["Ab"]}, {"user": "Ab"}, {"user": "ab"})
    assert count_interactions(posts).select("user", "mentions_from_in").rows() == [
        ("Ab", 1),
        ("aB", 0),
        ("ab", 0),
    ]


def test_files_with_small_and_huge_counters_add_up():
    small = table_of({"user": "a", "like_count": 100}, {"user": "a", "like_count": 100})
    huge = table_of({"user": "a", "like_count": 2**40}).with_columns(post_id=pl.lit("other"))
    assert count_interactions(small)["total_likes"].item() == 200
    assert count_interactions([small, huge])["total_likes"].item() == 200 + 2**40
