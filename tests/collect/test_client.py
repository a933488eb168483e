import json
import logging
import traceback
from itertools import pairwise
from urllib.parse import unquote

import pytest
from collect.stand_in import TOKEN, FakeClock, Reply, StandIn, all_ids, in_panama, saved_ids, saved_posts

from hometown.core.errors import CollectError

CAPPED = {"title": "UsageCapExceeded", "type": "https://api.x.com/2/problems/usage-capped"}


def at_search(service, number, *replies):
    """Send these replies, in turn, from the given search request on."""
    waiting = list(replies)
    service.fault = lambda _: waiting.pop(0) if waiting and len(service.searches) >= number else None


def gaps(requests):
    return [after.at - before.at for before, after in pairwise(requests)]


@pytest.mark.parametrize("send_limits", [True, False])
def test_hundreds_of_pages_keep_within_the_rate_limits(collect, service, folder, send_limits):
    service.page_size, service.send_limits = 6, send_limits
    collect()
    times = [request.at for request in service.searches]
    assert len(times) > 310 and min(gaps(service.requests)) >= 1
    assert all(late - early >= 900 for early, late in zip(times, times[300:], strict=False))
    assert times[-1] - times[0] < 1100
    assert {request.status for request in service.requests} == {200}
    assert saved_ids(folder) == all_ids(service.posts)


def test_a_lower_limit_in_the_headers_is_kept(collect, service):
    service.window_limit = 2
    collect()
    assert {request.status for request in service.requests} == {200}


def test_a_429_is_waited_out_until_its_reset(collect, service, folder):
    reset = int(service.clock.now) + 500
    at_search(service, 2, Reply(429, {"title": "Too Many Requests"}, {"x-rate-limit-reset": reset}))
    collect()
    assert reset <= service.searches[2].at <= reset + 5
    assert saved_ids(folder) == all_ids(service.posts)


@pytest.mark.parametrize("headers", [{}, {"x-rate-limit-reset": "soon"}, {"x-rate-limit-reset": 5}])
def test_a_429_without_a_usable_reset_backs_off(collect, service, folder, headers):
    at_search(service, 2, *[Reply(429, "slow down", headers)] * 5)
    collect()
    assert gaps(service.searches)[1:6] == [1, 2, 4, 8, 16]
    assert saved_ids(folder) == all_ids(service.posts)


def test_a_429_with_requests_remaining_is_the_limit_of_one_a_second(collect, service):
    headers = {"x-rate-limit-remaining": 250, "x-rate-limit-reset": int(service.clock.now) + 890}
    at_search(service, 2, Reply(429, {"title": "Too Many Requests"}, headers))
    collect()
    assert gaps(service.searches)[1] == 1


def test_pages_shrink_while_large_ones_fail_and_grow_again(collect, service, folder):
    def too_large(request):
        return int(request.parameters.get("max_results", 0)) > 100

    service.page_size, service.fault = 20, lambda request: Reply(503) if too_large(request) else None
    collect()
    assert saved_ids(folder) == all_ids(service.posts)
    assert 2 <= sum(map(too_large, service.searches)) <= 3


def test_a_reset_far_away_is_waited_for_one_window(collect, service):
    at_search(service, 2, Reply(429, {}, {"x-rate-limit-reset": 10**15}))
    collect()
    assert 900 <= gaps(service.searches)[1] <= 905


@pytest.mark.parametrize(
    "reply",
    [
        *map(Reply, (500, 502, 503, 504, 0)),
        Reply(200, {"data": [], "meta": {"result_count": 0}}, cut=True),
        Reply(200, "<html>Over capacity</html>"),
        Reply(200, {"errors": [{"title": "Internal Error"}]}),
    ],
)
def test_a_failure_is_retried_with_growing_waits(collect, service, folder, reply):
    at_search(service, 3, *[reply] * 4)
    collect()
    assert gaps(service.searches)[2:6] == [1, 2, 4, 8]
    assert saved_ids(folder) == all_ids(service.posts)


@pytest.mark.parametrize(
    ("reply", "tries", "cause"),
    [
        (Reply(429, CAPPED, {"x-rate-limit-reset": 1}), 1, "usage cap"),
        (Reply(402, {"title": "CreditsDepleted"}), 1, "credit is spent"),
        (Reply(401, {"title": "Unauthorized"}), 1, "refused the token"),
        (Reply(403, {"title": "Client Forbidden"}), 1, "refused the token"),
        (Reply(404), 1, "`api_url`"),
        (Reply(200, {"errors": [CAPPED]}), 1, "usage cap"),
        (Reply(200, {"errors": [{"title": "Search is down"}]}), 9, "Search is down"),
        (Reply(503), 9, "answered 503"),
        (Reply(0), 9, "connection failed"),
        (Reply(429), 20, "rate limit"),
    ],
)
def test_a_lasting_refusal_stops_the_run_and_the_next_one_resumes(
    collect, service, folder, reply, tries, cause
):
    at_search(service, 3, *[reply] * tries)
    with pytest.raises(CollectError, match=cause):
        collect()
    assert len(service.searches) == 2 + tries
    collect()
    assert len(saved_posts(folder)) == len(all_ids(service.posts)) + len(in_panama(service.posts))


def test_empty_pages_and_partial_errors_are_passed(collect, service, folder, caplog):
    def two_empty_pages_first(request):
        token = request.parameters.get("next_token", "")
        if request.endpoint == "search" and not token.startswith("--"):
            return Reply(200, {"meta": {"result_count": 0, "next_token": f"-{token}"}})
        if token := request.parameters.pop("next_token", "").lstrip("-"):
            request.parameters["next_token"] = token
        return None

    error = {"title": "Not Found Error", "detail": "No post with id [1340000000000000001]."}
    service.fault, service.edit = two_empty_pages_first, lambda _, page: page.update(errors=[error])
    collect()
    assert saved_ids(folder) == all_ids(service.posts)
    assert f"{len(service.searches) // 3} partial errors" in caplog.text
    assert "1340000000000000001" not in caplog.text


def test_a_page_spread_over_lines_is_saved_as_one(collect, service, folder):
    service.edit = lambda _, page: Reply(200, json.dumps(page, indent=2, ensure_ascii=False))
    collect()
    assert {post["text"] for post in saved_posts(folder)} == {"lluvia\ny café"}


@pytest.mark.parametrize("endpoint", ["search", "counts"])
def test_an_expired_paging_token_loses_and_repeats_next_to_nothing(collect, service, folder, endpoint):
    def cap_midway(request):
        return (
            Reply(429, CAPPED)
            if request.endpoint == endpoint and "next_token" in request.parameters
            else None
        )

    service.page_size, service.fault = 100, cap_midway
    with pytest.raises(CollectError):
        collect()
    service.token_age, service.fault = 1, lambda _: None
    estimates = []
    collect(yes=False, confirm=lambda estimate: estimates.append(estimate) or True)
    assert estimates[0].posts == len(in_panama(service.posts)) - 100 * (endpoint == "search")
    assert saved_ids(folder) == all_ids(service.posts)
    assert len(saved_posts(folder)) <= len(all_ids(service.posts)) + len(in_panama(service.posts)) + 1


@pytest.mark.parametrize("endpoint", ["search", "counts"])
def test_a_token_that_leads_to_itself_stops_the_run(collect, service, endpoint):
    page = {"meta": {"total_tweet_count": 1, "next_token": "again"}}
    service.fault = lambda request: Reply(200, page) if request.endpoint == endpoint else None
    with pytest.raises(CollectError, match="same page twice"):
        collect()


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
@pytest.mark.parametrize("echo", [TOKEN, unquote(TOKEN), TOKEN[20:45] + "…"])
def test_an_error_that_echoes_the_request_shows_neither_token_nor_account(
    collect, service, caplog, status, echo
):
    def echo_back(request):
        if "from:" in request.parameters["query"]:
            return Reply(status, {"detail": f"Bad \x1b[2J'Bearer {echo}' for {request.parameters['query']}"})
        return None

    service.fault = echo_back
    caplog.set_level(logging.DEBUG)
    with pytest.raises(CollectError) as raised:
        collect()
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert not any(secret in shown for secret in ("MadeUp", "for4tests", "notAReal", "\x1b", "12000000"))


def test_no_file_holds_the_token_even_when_a_page_echoes_it(collect, service, folder):
    service.edit = lambda _, page: page.update(errors=[{"detail": f"Bearer {TOKEN}"}])
    collect()
    assert saved_ids(folder) == all_ids(service.posts)
    assert not any(b"notAReal" in file.read_bytes() for file in folder.iterdir())


@pytest.fixture
def bystander():
    other = StandIn([], FakeClock())
    yield other
    other.close()


def test_a_redirect_is_not_followed(collect, service, bystander):
    service.fault = lambda _: Reply(307, {}, {"Location": f"{bystander.url}/2/tweets/counts/all"})
    with pytest.raises(CollectError, match="redirects are not followed"):
        collect()
    assert bystander.requests == []


def test_plain_http_never_goes_through_a_proxy(collect, service, folder, bystander, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, bystander.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    collect()
    assert bystander.requests == []
    assert saved_ids(folder) == all_ids(service.posts)
