"""The stages that call the API, with each of its faults."""

import json
import math
from itertools import pairwise

import polars as pl
import pytest
from collect.bluesky.folders import assert_holds, marks, on_disk, posts_in
from collect.bluesky.network import did_of, simulated_network
from collect.bluesky.stand_in import frame_of, refusal
from collect.stand_in import Reply

import hometown
from hometown import CollectError, InputError

FURTHER = {"recent_posts": 100, "follows": 100}


def authors(sky):
    dids = {uri.split("/")[2] for uri, _ in sky.network.standing(minutes=5)}
    return [sky.network.accounts[did] for did in sorted(dids)]


def all_posts_of(accounts):
    return sorted((post.uri, post.text) for one in accounts for post in one.posts if not post.is_deleted)


def at_request(sky, number, *replies):
    """Send these replies, in turn, from the given request to the API on."""
    waiting = list(replies)
    sky.fault = lambda _: waiting.pop(0) if waiting and len(sky.requests) >= number else None


def gaps(requests):
    return [round(late.at - early.at, 3) for early, late in pairwise(requests)]


def assert_nothing_was_asked_twice(sky):
    answered = [request for request in sky.requests if request.reply.status == 200]
    asked = [
        (request.method, account, request.one("cursor"))
        for request in answered
        for account in request.parameters.get("actors") or request.parameters["actor"]
    ]
    assert len(asked) == len(set(asked))


def test_each_author_gets_its_own_bio_and_those_left_out_leave_none(collect, sky, folder):
    held = collect()
    bios = hometown.read_posts(held).select("user", "bio").unique().sort("user").rows()
    assert bios == [(account.did, account.bio) for account in authors(sky)] and held.authors == len(bios)
    assert on_disk(folder, "bio") == marks(bios)
    data = "".join(file.read_text() for file in folder.iterdir())
    assert not any(one.handle in data for one in sky.network.accounts.values() if not one.is_shown)
    sizes = [len(request.parameters["actors"]) for request in sky.requests]
    assert sizes[:-1] == [25, 25] and min(gaps(sky.requests)) >= 0.1


def test_those_that_only_the_profiles_show_to_be_left_out_are_counted_by_reason(collect, network, folder):
    posts = [network.post(network[number]) for number in range(4)]
    network[1].opted_out = True
    network[2].status = network[3].status = "deleted"
    network.wait_out(5)
    held = collect()
    assert (held.authors, held.opted_out, held.hidden) == (1, 1, 2)
    assert_holds(folder, [(posts[0].uri, posts[0].text)])


def test_a_finished_collection_asks_for_nothing_more(collect, sky):
    held = collect(**FURTHER)
    before = len(sky.requests), len(sky.connections)
    assert collect(**FURTHER) == held and (len(sky.requests), len(sky.connections)) == before
    assert_nothing_was_asked_twice(sky)


@pytest.mark.parametrize("page_size", [100, 1])
def test_recent_posts_are_the_authors_own_words_each_once(collect, sky, folder, page_size):
    """With pages of one, a deleted post makes an empty page that is not the last."""
    sky.page_size = page_size
    held = collect(recent_posts=100)
    posts, expected = hometown.read_posts(held), all_posts_of(authors(sky))
    assert sorted(posts.filter(~pl.col("is_repost")).select("post_id", "text").rows()) == expected
    assert on_disk(folder) == marks(expected)
    reposts = [(one.did, post.did) for one in authors(sky) for post in one.reposts]
    reposts = [pair for pair in reposts if not sky.network.accounts[pair[1]].status]
    assert sorted(posts.filter("is_repost").select("user", "repost_of").rows()) == sorted(reposts) != []
    assert held.posts + held.recent_posts == posts.height


def test_follows_come_with_bios_and_without_friends_who_opted_out(collect, sky, folder):
    sky.page_size = 7
    posts = hometown.read_posts(collect(follows=100))
    pairs = [(one.did, friend) for one in authors(sky) for friend in one.follows if friend.is_shown]
    found = [
        (user, friend) for user, followed in posts.select("user", "followed").rows() for friend in followed
    ]
    assert sorted(found) == sorted((did, friend.did) for did, friend in pairs)
    shown = [*authors(sky), *(friend for _, friend in pairs)]
    assert set(on_disk(folder, "bio")) == {one.bio.split()[-1] for one in shown}


def test_a_higher_number_goes_on_where_the_lists_stopped(collect, sky):
    first = hometown.read_posts(collect(follows=3, recent_posts=3))
    assert first["followed"].list.len().max() == 3
    assert first.filter(pl.col("like_count").is_not_null())["user"].value_counts()["count"].max() <= 3
    later = hometown.read_posts(collect(**FURTHER)).filter(~pl.col("is_repost"))
    assert sorted(later.select("post_id", "text").rows()) == all_posts_of(authors(sky))
    assert_nothing_was_asked_twice(sky)


def test_an_estimate_comes_first_and_is_right(collect, sky):
    sky.hold(simulated_network(accounts=260, events=60))
    for account in sky.network.accounts.values():
        account.status = None
        account.follows = list(sky.network.accounts.values())[: len(account.follows) * 8]
    sky.fault = lambda _: sky.clock.sleep(0.4)  # a slow line
    seen = []

    def confirm(estimate):
        seen.append((estimate, len(sky.requests), sky.clock.now))
        return True

    collect(yes=False, confirm=confirm, recent_posts=100, follows=200)
    seen.append((None, len(sky.requests), sky.clock.now))
    assert [estimate.stage for estimate, _, _ in seen[:2]] == [3, 4]
    for (estimate, before, began), (_, after, ended) in pairwise(seen):
        assert estimate.requests == after - before > 30
        assert estimate.seconds == pytest.approx(ended - began, rel=0.05)


def test_the_estimate_allows_for_a_limit_in_the_headers(collect, sky):
    sky.window_limit, sky.window_s, seen = 10, 60, []
    collect(
        yes=False, confirm=lambda estimate: seen.append((estimate, sky.clock.now)) or True, recent_posts=100
    )
    ((estimate, began),) = seen
    assert estimate.seconds == pytest.approx(sky.clock.now - began, abs=60)


def test_the_further_stages_are_offered_and_need_a_yes(collect, sky, caplog):
    collect()
    assert f"`recent_posts=100`: about {len(authors(sky))} requests" in caplog.text
    with pytest.raises(CollectError, match="Stage 3 was declined"):
        collect(yes=False, confirm=lambda _: False, **FURTHER)
    assert sky.requests == sky.asked("getProfiles")


def test_the_lists_of_a_few_accounts_are_not_collected(collect, network, sky):
    for number in range(9):
        network.post(network[number])
    network.wait_out(5)
    with pytest.raises(InputError, match="studies populations"):
        collect(**FURTHER)
    assert sky.requests == sky.asked("getProfiles")


@pytest.mark.parametrize("option", list(FURTHER))
@pytest.mark.parametrize("change", [{"status": "takendown"}, {"opted_out": True}])
def test_an_author_who_leaves_between_stages_is_erased(collect, sky, folder, option, change):
    before, everyone = collect(), [one for one in authors(sky) if one.follows]
    leavers = [everyone[0], everyone[20], everyone[-1]]
    for account in leavers:
        vars(account).update(change)
    held = collect(**{option: 100})
    assert held.hidden + held.opted_out == before.hidden + before.opted_out + 3
    assert not set(marks(all_posts_of(leavers))) & set(on_disk(folder))
    assert set(hometown.read_posts(folder)["user"]) == {one.did for one in authors(sky)}


@pytest.mark.parametrize(
    ("error", "erased"), [("AccountTakedown", 1), ("AccountDeactivated", 1), ("BlockedByActor", 0)]
)
def test_the_named_errors_of_one_account_do_not_stop_the_stage(collect, sky, error, erased):
    before = collect()
    at_request(sky, len(sky.requests) + 5, refusal(error, "for this account"))
    assert collect(recent_posts=10).authors == before.authors - erased


@pytest.mark.parametrize(
    "reply",
    [
        *map(Reply, (500, 502, 503, 504, 0)),
        Reply(200, {"profiles": [], "feed": []}, cut=True),
        Reply(200, {}),
        *(Reply(status, "<html>Profile not found</html>") for status in (200, 400, 403, 502)),
        Reply(429, "<html>Slow down</html>"),
    ],
)
@pytest.mark.parametrize("number", [2, 6], ids=["profiles", "feed"])
def test_a_failure_is_retried_with_growing_waits_and_erases_nobody(collect, sky, folder, reply, number):
    at_request(sky, number, *[reply] * 4)
    collect(recent_posts=100)
    assert gaps(sky.requests)[number - 1 : number + 3] == [1, 2, 4, 8]
    assert on_disk(folder) == marks(all_posts_of(authors(sky)))


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        (Reply(503), 9, "answered 503"),
        (Reply(429), 20, "rate limit"),
        (Reply(404, "<html>"), 1, "404.*`api_url`"),
        (Reply(307, "", {"Location": "/elsewhere"}), 1, "307"),
        (refusal("InvalidRequest", f"bad {did_of(1)}"), 1, r"InvalidRequest: bad \[id\]\)"),
        (Reply(200, {"profiles": [{"did": 7}]}), 1, "cannot be read"),
    ],
)
def test_a_lasting_refusal_stops_the_run_and_the_next_one_resumes(collect, sky, folder, reply, tries, cause):
    at_request(sky, 2, *[reply] * tries)
    with pytest.raises(CollectError, match=cause):
        collect()
    assert len(sky.requests) == 1 + tries
    collect()
    assert_holds(folder, sky.network.standing(minutes=5))
    assert len(sky.requests) == 3 + tries


def test_a_stopped_collection_is_read_with_a_warning_until_it_is_finished(collect, sky, folder, caplog):
    at_request(sky, 2, Reply(404))
    with pytest.raises(CollectError):
        collect()
    assert set(posts_in(folder)) > set(sky.network.standing(minutes=5)) and "unfinished" in caplog.text
    collect()
    caplog.clear()
    assert posts_in(folder) and "unfinished" not in caplog.text


@pytest.mark.parametrize(("limit", "send_limits"), [(5, True), (3000, False)])
def test_requests_keep_within_the_rate_limit(collect, sky, limit, send_limits):
    sky.window_limit, sky.send_limits = limit, send_limits
    collect(**FURTHER)
    assert {request.reply.status for request in sky.requests} == {200} and min(gaps(sky.requests)) >= 0.1
    assert sky.requests[-1].at - sky.requests[0].at < 302 * math.ceil(len(sky.requests) / limit)


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": 700}), (503, {"Retry-After": 700}), (429, {"RateLimit-Reset": 1_780_000_700})],
)
def test_a_wait_that_the_server_names_is_kept(collect, sky, status, headers):
    at_request(sky, 2, Reply(status, {"error": "Later"}, headers))
    collect()
    assert 699 <= gaps(sky.requests)[1] <= 702


def test_a_server_that_knows_nobody_erases_nothing(collect, sky, folder):
    accounts, sky.network.accounts = sky.network.accounts, {}
    with pytest.raises(CollectError, match="knows none"):
        collect()
    sky.network.accounts = accounts
    collect()
    sky.network.accounts = {}
    with pytest.raises(CollectError, match="knows none"):
        collect(**FURTHER)
    sky.network.accounts = accounts
    assert_holds(folder, sky.network.standing(minutes=5))


def test_a_passing_spell_of_empty_answers_erases_nobody(collect, sky, folder):
    at_request(sky, 2, *[Reply(200, {"profiles": []})] * 4)
    collect()
    assert_holds(folder, sky.network.standing(minutes=5))


def test_a_whole_batch_may_really_be_gone(collect, sky, folder):
    for did in sorted(sky.network.accounts)[:40]:
        sky.network.accounts[did].status = "takendown"
    collect()
    assert_holds(folder, sky.network.standing(minutes=5))


def test_lists_that_the_server_always_fails_on_do_not_hold_up_the_rest(collect, sky, folder, caplog):
    broken = [one.did for one in authors(sky)[:4]]
    sky.fault = lambda request: Reply(500) if request.one("actor") in broken else None
    with pytest.raises(CollectError, match="answered 500"):
        collect(recent_posts=100)
    with pytest.raises(CollectError, match="answered 500"):
        collect(recent_posts=100)
    assert set(marks(all_posts_of(authors(sky)[4:]))) < set(on_disk(folder))
    broken[1:] = []
    collect(recent_posts=100)
    assert "recent posts of 1 authors" in caplog.text
    broken.clear()
    collect(recent_posts=100)
    assert on_disk(folder) == marks(all_posts_of(authors(sky)))


@pytest.mark.parametrize(("cursor", "pages"), [(lambda _: "same", 2), (str, 20)])
def test_a_list_that_never_ends_is_left(collect, sky, cursor, pages):
    endless = authors(sky)[0].did
    sky.fault = lambda request: (
        Reply(200, {"feed": [], "cursor": cursor(len(sky.requests))})
        if request.one("actor") == endless
        else None
    )
    collect(recent_posts=100)
    assert sum(request.one("actor") == endless for request in sky.requests) == pages


# A corpus from elsewhere


@pytest.fixture
def dump(sky, tmp_path):
    """The period as another tool would have saved it."""
    frames = [frame_of(event, 0, 1) for event in sky.network.events]
    (tmp_path / "dump.jsonl").write_text("".join(json.dumps(frame) + "\n" for frame in frames))
    return tmp_path / "dump.jsonl"


def test_the_folder_gives_a_dump_its_bios_and_takes_out_who_has_left(collect, sky, folder, dump):
    before = dump.read_bytes()
    assert len(posts_in(dump)) > len(sky.network.standing(minutes=5))
    held = collect(minutes=None, authors_of=dump)
    assert posts_in([dump, held]) == posts_in([held, dump]) == sky.network.standing(minutes=5)
    bios = hometown.read_posts([dump, held]).select("user", "bio").unique().sort("user").rows()
    assert bios == [(account.did, account.bio) for account in authors(sky)]
    assert on_disk(folder, "bio") == marks(bios) and sky.connections == [] and dump.read_bytes() == before


def test_a_corpus_that_has_grown_costs_only_its_new_authors(collect, sky, dump):
    table = hometown.read_posts(dump).select(wer="user", text="text")
    collect(minutes=None, authors_of=table.head(40), columns={"user": "wer"})
    held = collect(minutes=None, authors_of=table.to_pandas(), columns={"user": "wer"}, **FURTHER)
    assert held.authors == len(authors(sky)) and held.recent_posts > 0
    assert_nothing_was_asked_twice(sky)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"user\n{did_of(1)}\n{did_of(2)}\n", "never a list of accounts"),
        (
            json.dumps({"profiles": [{"did": did_of(1), "handle": "a.example.com"}]}),
            "never a list of accounts",
        ),
        ("user,text\naccount1.example.com,Regen\n", "handles are not looked up"),
        (f"user,text\n{did_of(1)}&actors=x,Regen\n", "handles are not looked up"),
    ],
)
def test_names_are_not_looked_up(collect, sky, tmp_path, content, cause):
    (tmp_path / "names").write_text(content)
    with pytest.raises(InputError, match=cause):
        collect(minutes=None, authors_of=tmp_path / "names")
    assert sky.requests == []


def test_accounts_of_another_network_are_passed_over(collect, sky, caplog):
    table = pl.DataFrame({"user": [did_of(0), "1200000000000000000"], "text": ["Regen", "lluvia"]})
    collect(minutes=None, authors_of=table)
    assert [request.parameters for request in sky.requests] == [{"actors": [did_of(0)]}]
    assert "Passed over 1 of 2 accounts" in caplog.text
