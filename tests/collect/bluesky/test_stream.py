"""Stage 1: which posts are kept, and what broken connections and gaps do to them."""

import json
import logging
from datetime import UTC, datetime
from itertools import chain, islice, pairwise

import pytest
from collect.bluesky.folders import assert_holds, on_disk, posts_in
from collect.bluesky.network import MINUTE_US, START_US, is_german, iso, simulated_network
from collect.bluesky.stand_in import SUBSCRIBE, Bluesky, Drop, Stall, refusal
from collect.stand_in import Reply
from hypothesis import given, settings
from hypothesis import strategies as st

import hometown
from hometown import CollectError, InputError

TOO_SLOW = {"$type": "error", "error": "ConsumerTooSlow", "message": "too slow"}
both_versions = pytest.mark.parametrize("path", ["", "/subscribe"], ids=["v2", "v1"])


def cut(sky, *cuts):
    """Each connection in turn sends so many frames and then its ending. Later ones send all."""
    waiting = list(cuts)

    def script(frames):
        count, ending = waiting.pop(0) if waiting else (None, Stall)
        return chain(islice(frames, count), [ending])

    sky.script = script


def stop_after(collect, sky, frames, **options):
    """Leave a folder whose run gave up within the period."""
    cut(sky, (frames, Drop))
    sky.fault = lambda _: refusal("InvalidRequest", "closed") if len(sky.connections) > 1 else None
    with pytest.raises(CollectError):
        collect(**options)
    sky.fault = lambda _: None


@both_versions
def test_it_keeps_the_periods_posts_that_still_stand(collect, sky, folder, path):
    held, expected = collect(stream_url=sky.stream_url + path), sky.network.standing(minutes=5)
    assert_holds(folder, expected)
    assert held.posts == len(expected) > 200 and held.gaps == ()
    assert min(held.deleted, held.hidden, held.opted_out) > 0
    assert len(sky.connections) == 1 and not sky.asked("getPosts")


@pytest.mark.parametrize("path", ["/", "/xrpc", f"/xrpc/{SUBSCRIBE}", "/subscribe/"])
def test_the_streams_address_may_be_written_in_several_ways(collect, sky, path):
    assert collect(stream_url=sky.stream_url + path).posts == len(sky.network.standing(minutes=5))


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"lang": "de"}, is_german),
        ({"lang": "DE-at,ja"}, lambda post: post.record.get("langs") in (["de-AT"], ["ja"])),
        ({"matching": "regen|STRASSE"}, lambda post: "Regen" in post.text or "Straße" in post.text),
        (
            {"matching": "^katze", "lang": "de"},
            lambda post: post.text.startswith("Katze") and is_german(post),
        ),
    ],
)
def test_it_selects_by_language_and_topic(collect, sky, folder, options, wanted):
    collect(**options)
    expected = sky.network.standing(minutes=5, wanted=wanted)
    assert 10 < len(expected) < len(sky.network.standing(minutes=5))
    assert_holds(folder, expected)
    assert sky.connections[0].parameters.keys() == {"collections", "maxMessageSizeBytes"}


def test_the_period_holds_its_start_and_not_its_end(collect, network, folder):
    posts = []
    for time_us in (MINUTE_US - 1, MINUTE_US, 2 * MINUTE_US - 1, 2 * MINUTE_US):
        network.now_us = START_US + time_us
        posts.append(network.post(network[0]))
    collect.keywords["clock"].sleep(200)
    collect(start=iso(START_US + MINUTE_US), minutes=1)
    assert_holds(folder, sorted((post.uri, post.text) for post in posts[1:3]))


@pytest.mark.parametrize("hours", [-12, 12])
def test_the_period_is_on_the_servers_clock(collect, sky, folder, hours):
    sky.clock.now += hours * 3600
    collect()
    assert_holds(folder, sky.network.standing(minutes=5))
    assert not sky.asked("getPosts")


def test_an_old_post_that_is_imported_or_edited_is_not_of_the_period(collect, network, folder):
    network.post(network[0], age_s=400 * 86_400)
    network.edit(network.post(network[0], age_s=3600, is_heard=False), "neu")
    new = network.post(network[1], createdAt="2026-05-28T08:00:00Z")  # by a clock that is 12 hours behind
    network.wait_out(5)
    collect()
    assert_holds(folder, [(new.uri, new.text)])


def test_an_edit_replaces_a_post_or_takes_it_out_of_the_topic(collect, network, folder):
    stays, leaves, joins = (network.post(network[0], words) for words in ("Regen", "Regen", "Sonne"))
    network.wait(30)
    for post, words in ((stays, "mehr Regen"), (leaves, "Sonne"), (joins, "Regen")):
        network.edit(post, words)
    network.wait_out(5)
    collect(matching="regen")
    assert_holds(folder, sorted((post.uri, post.text) for post in (stays, joins)))


def test_an_account_that_comes_back_keeps_only_its_later_posts(collect, network, folder):
    network.post(network[0])
    kept = [network.post(network[1])]
    for status in ("deactivated", None):
        network.wait(20)
        network.set_status(network[0], status)
    network.set_status(network[1], "throttled")
    network.wait(20)
    kept.append(network.post(network[0]))
    network.wait_out(5)
    assert collect().hidden == 0
    assert_holds(folder, sorted((post.uri, post.text) for post in kept))
    assert hometown.read_posts(folder)["bio"].null_count() == 0


def test_after_a_sync_only_the_posts_that_come_again_stand(collect, network, folder):
    network.post(network[0], age_s=5 * 86_400, is_heard=False)
    kept, lost = network.post(network[0]), network.post(network[0])
    network.wait(30)
    lost.is_deleted = True
    network.sync(network[0])
    network.wait_out(5)
    assert collect().deleted == 1
    assert_holds(folder, [(kept.uri, kept.text)])
    assert hometown.read_posts(folder)["bio"].to_list() == [network[0].bio]


def test_events_about_other_accounts_are_not_saved(collect, network, folder):
    network.post(network[0])
    network.delete(network.post(network[1], langs=["en"]))
    network.set_status(network[2], "deleted")
    network.edit_profile(network[3], opt_out=True)
    network.wait_out(5)
    collect(lang="de")
    data = "".join(file.read_text() for file in folder.iterdir())
    assert [did for did in network.accounts if did in data] == [network[0].did]


def test_a_long_run_erases_as_it_goes(collect, network, sky, folder, monkeypatch):
    monkeypatch.setattr("hometown.collect.bluesky.store.ERASE_EVERY_S", 0)
    for number in range(3):
        network.post(network[number])
    network.wait_out(1)
    network.delete(network[0].posts[0])
    network.set_status(network[1], "takendown")
    network.wait_out(5)
    seen = []
    sky.fault = lambda request: seen.append(on_disk(folder)) if "actors" in request.parameters else None
    collect()
    assert seen == [["text3x"]]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    cuts=st.lists(st.tuples(st.integers(0, 70), st.sampled_from([Drop, TOO_SLOW])), max_size=12),
    path=st.sampled_from(["", "/subscribe"]),
    skews_ms=st.lists(st.integers(-400, 400), max_size=6),
)
def test_connections_that_break_anywhere_lose_and_double_nothing(
    tmp_path_factory, seed, cuts, path, skews_ms
):
    """Later connections may reach another server, which saw each event at a slightly different time."""
    network, folder = (
        simulated_network(accounts=20, events=150, minutes=1, seed=seed),
        tmp_path_factory.mktemp("sky"),
    )
    network.wait_out(2)
    sky = Bluesky(network)
    cut(sky, (1, Drop), *cuts)

    def change_server(request):
        if "cursor" in request.parameters and skews_ms:
            sky.skew_us = 1000 * skews_ms.pop()

    sky.fault, options = change_server, sky.options | {"stream_url": sky.stream_url + path}
    try:
        held = hometown.collect_posts(folder, network="bluesky", minutes=1, lang="de", **options)
    finally:
        sky.close()
    assert_holds(folder, network.standing(minutes=1, wanted=is_german))
    assert held.gaps == ()


@pytest.mark.parametrize(
    "reply", [Reply(503, {"error": "ServiceUnavailable"}), Reply(429), Reply(403, "<html>Forbidden</html>")]
)
def test_a_refused_handshake_is_tried_again_with_growing_waits(collect, sky, folder, reply):
    sky.fault = lambda request: reply if request.method == SUBSCRIBE and len(sky.connections) <= 4 else None
    collect()
    assert [late.at - early.at for early, late in pairwise(sky.connections)] == [1, 2, 4, 8]
    assert_holds(folder, sky.network.standing(minutes=5))


def test_a_stream_that_has_worked_is_waited_for_while_the_period_lasts(collect, sky, folder):
    sky.hold(simulated_network(minutes=120))
    cut(sky, (50, Drop))
    sky.fault = lambda request: (
        Reply(502) if sky.connections[1:] and request.at < START_US / 1e6 + 3000 else None
    )
    collect(minutes=120)
    assert_holds(folder, sky.network.standing(minutes=120))


def test_a_stream_that_never_works_stops_the_run(collect, sky):
    sky.fault = lambda _: Reply(502)
    with pytest.raises(CollectError, match="502, after 9 tries"):
        collect()


def test_a_wrong_address_is_told_at_once(collect, sky):
    with pytest.raises(CollectError, match=r"404.*`stream_url`"):
        collect(stream_url=sky.stream_url + "/elsewhere")
    sky.script = lambda _: ["not JSON"] * 200
    with pytest.raises(CollectError, match="does not send Jetstream's events"):
        collect()
    assert len(sky.connections) == 2


def test_a_stalled_connection_is_replaced(collect, sky, folder, impatient):
    cut(sky, (100, Stall))
    collect()
    assert_holds(folder, sky.network.standing(minutes=5))


def test_a_stream_that_stays_silent_is_told_and_asked_again_next_time(
    collect, sky, folder, impatient, caplog
):
    events = sky.network.events
    sky.network.events = events[:200]
    sky.clock.sleep(400)
    held = collect(start=iso(START_US))
    assert [(start.timestamp() * 1e6, end.timestamp() * 1e6) for start, end in held.gaps] == [
        (events[199][0], START_US + 5 * MINUTE_US)
    ]
    assert "fell silent" in caplog.text and held.authors > 0
    sky.network.events = events
    assert collect(start=iso(START_US)).gaps == ()
    assert_holds(folder, sky.network.standing(minutes=5))


@both_versions
def test_a_gap_that_the_stream_cannot_replay_is_told_now_and_to_every_reader(
    collect, sky, folder, caplog, path
):
    url, events = sky.stream_url + path, sky.network.events
    stop_after(collect, sky, 100, stream_url=url)
    since_us, sky.oldest_us = events[99][0], events[250][0]
    held = collect(stream_url=url)
    assert held.gaps == (tuple(datetime.fromtimestamp(us / 1e6, UTC) for us in (since_us, sky.oldest_us)),)
    assert "could not replay" in caplog.text
    caplog.clear()
    heard = {body["rkey"] for _, _, _, body in chain(events[:100], events[250:]) if "record" in body}
    standing = {uri for uri, _ in sky.network.standing(minutes=5)}
    certain = {uri for uri in standing if uri.rpartition("/")[2] in heard}
    assert certain <= {uri for uri, _ in posts_in(folder)} < standing  # so deletions in the gap are honoured
    assert f"lacks the posts from {iso(since_us)[:19].replace('T', ' ')}" in caplog.text


def test_a_gap_of_seconds_is_told_if_the_server_says_so(collect, sky):
    stop_after(collect, sky, 100)
    sky.oldest_us = sky.network.events[99][0] + 4 * 10**6
    assert len(collect().gaps) == 1


def test_a_period_that_has_left_the_stream_ends_with_what_was_saved(collect, sky):
    stop_after(collect, sky, 100)
    sky.network.wait(40 * 3600)
    sky.network.tick()
    sky.oldest_us = sky.network.now_us
    sky.clock.sleep(40 * 3600)
    held = collect()
    assert 0 < held.posts < 100 and held.gaps[0][1].timestamp() * 1e6 == START_US + 5 * MINUTE_US


def test_a_period_read_hours_later_lacks_what_was_deleted_since(collect, sky, folder):
    sky.network.wait(3600)
    for post in sky.network.posts[::3]:
        sky.network.delete(post)
    sky.clock.sleep(7200)
    sky.fault = lambda _: refusal("InvalidRequest", "no") if len(sky.asked("getPosts")) == 3 else None
    with pytest.raises(CollectError):
        collect(start=iso(START_US))
    sky.fault = lambda _: None
    held = collect(start=iso(START_US))
    assert_holds(folder, sky.network.standing(minutes=5))
    assert collect(start=iso(START_US)) == held
    asked = [
        uri for one in sky.asked("getPosts") if one.reply.status == 200 for uri in one.parameters["uris"]
    ]
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("hours", [-37, 1])
def test_a_start_that_the_stream_cannot_reach_is_refused(collect, sky, hours):
    with pytest.raises(InputError, match="last 36 hours"):
        collect(start=iso(START_US + hours * 60 * MINUTE_US))
    assert sky.connections == [] and collect().posts > 0


def test_the_minutes_may_rise_or_fall_between_runs(collect, sky, folder, caplog):
    collect(minutes=2)
    held = collect(minutes=5)
    assert_holds(folder, sky.network.standing(minutes=5))
    assert collect(minutes=3) == held and "already holds more" in caplog.text
    asked = [did for request in sky.requests for did in request.parameters["actors"]]
    assert len(asked) == len(set(asked)) and len(sky.connections) == 2


def test_strange_events_are_passed_over_and_spoil_nothing(collect, network, sky, folder, caplog):
    network.post(network[0], text=["not", "text"])
    network.post(network[0], langs=[7])
    network.post(network[0], text="half an emoji HALF")
    network.post(network[0], text="deep", more="DEEP")
    odd = [
        network.post(network[1], "Zeile\nzwei\u2028drei \0", facets="none", reply=3),
        network.post(network[1], createdAt="gestern"),
        network.post(network[1], more="NESTED"),
    ]
    network.wait_out(5)

    def distorted(frame):
        text = json.dumps(frame, indent=1).replace("HALF", "\\ud83d")
        return text.replace('"DEEP"', "[" * 5000 + "]" * 5000).replace('"NESTED"', "[" * 600 + "]" * 600)

    news = {"$type": "message", "payload": {"$type": f"{SUBSCRIBE}#info", "name": "SomethingNew"}}
    sky.script = lambda frames: (sent for frame in frames for sent in (distorted(frame), news))
    assert collect().posts == 3
    assert [uri for uri, _ in posts_in(folder)] == sorted(post.uri for post in odd)
    assert "Passed over 4 events" in caplog.text


def test_a_filter_that_takes_nothing_is_told_early_and_may_be_mended(collect, sky, caplog, monkeypatch):
    monkeypatch.setattr("hometown.collect.bluesky.listener._POSTS_BEFORE_WARNING", 100)
    assert collect(lang="ger").posts == 0
    assert caplog.text.count("was wanted") == 1 and "No post was collected" in caplog.text
    assert collect(lang="de").posts == len(sky.network.standing(minutes=5, wanted=is_german))


def test_no_log_shows_a_text_or_an_account(collect, sky, caplog):
    caplog.set_level(logging.DEBUG)
    cut(sky, (50, {"$type": "error", "error": f"\x1b[2J{sky.network[0].did}"}))
    collect(recent_posts=5, follows=5)
    assert "ended with an error" in caplog.text
    assert not any(secret in caplog.text for secret in ("plc", "Regen", "example.com", "\x1b"))


def test_loopback_is_reached_without_a_proxy(collect, sky, service, monkeypatch):
    for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, service.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert collect().posts > 0 and service.requests == []
