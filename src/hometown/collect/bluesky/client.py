"""The four methods of Bluesky's public API that a collection calls. None needs a login."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import httpx
import msgspec

from hometown.collect.bluesky.lines import UNREADABLE
from hometown.collect.connections import harmless
from hometown.collect.pacing import Clock, Pacer, PassingError, RateLimits, retried
from hometown.core.errors import CollectError

Answer = TypeVar("Answer")

API_URL = "https://public.api.bsky.app"
GET_PROFILES, GET_POSTS = "app.bsky.actor.getProfiles", "app.bsky.feed.getPosts"
GET_FEED, GET_FOLLOWS = "app.bsky.feed.getAuthorFeed", "app.bsky.graph.getFollows"
BATCH, LARGEST_PAGE = 25, 100

# The public host states no limit, so this is the one that Bluesky states for requests through a PDS.
LIMITS = RateLimits(
    "Bluesky", gap_s=0.1, requests=3000, window_s=300, longest_wait_s=3600, header_prefix="ratelimit-"
)
_BUCKET = "all methods"
_GONE = re.compile(r"Account(Takedown|Deactivated)|(Profile|Actor) not found")
_BLOCKED = ("BlockedActor", "BlockedByActor")


class AccountGoneError(Exception):
    """The network no longer shows the account."""


class _Problem(msgspec.Struct):
    error: str
    message: str | None = None


class _Profiles(msgspec.Struct):
    profiles: list[msgspec.Raw]


class _Post(msgspec.Struct):
    uri: str


class _Posts(msgspec.Struct):
    posts: list[_Post]


class FeedItem(msgspec.Struct):
    """A post or a repost, without the posts that it answers, which are other people's."""

    post: dict[str, msgspec.Raw]
    reason: dict[str, msgspec.Raw] | None = None


class Feed(msgspec.Struct):
    """A page of an account's posts and reposts, the newest first."""

    items: list[FeedItem] = msgspec.field(name="feed")
    cursor: str | None = None


class Follows(msgspec.Struct):
    """A page of the accounts that one follows, with their bios."""

    items: list[dict[str, msgspec.Raw]] = msgspec.field(name="follows")
    subject: dict[str, msgspec.Raw] = {}
    cursor: str | None = None


class Client:
    """Sends one request at a time, and gives back only whole answers."""

    def __init__(self, http: httpx.Client, clock: Clock, earlier: Sequence[float]) -> None:
        """`earlier` holds the times of earlier runs' requests."""
        self._http, self._clock = http, clock
        self._pacer = Pacer(LIMITS, clock, {_BUCKET: earlier})

    @property
    def seconds_per_request(self) -> float:
        return self._pacer.seconds_per_request(_BUCKET)

    def profiles(self, accounts: Sequence[str]) -> list[msgspec.Raw]:
        """The profiles of those accounts that the network still shows."""
        return self._get(GET_PROFILES, {"actors": accounts}, _Profiles).profiles

    def standing_posts(self, addresses: Sequence[str]) -> list[str]:
        """Those of the addresses whose posts the network still shows."""
        return [post.uri for post in self._get(GET_POSTS, {"uris": addresses}, _Posts).posts]

    def feed(self, account: str, *, size: int, cursor: str | None) -> Feed:
        """A page may be short or empty and yet have a cursor. Raises `AccountGoneError`."""
        return self._get(GET_FEED, _paging(account, size, cursor), Feed, if_blocked=Feed([]))

    def follows(self, account: str, *, size: int, cursor: str | None) -> Follows:
        """The same holds as for `feed`."""
        return self._get(GET_FOLLOWS, _paging(account, size, cursor), Follows, if_blocked=Follows([]))

    def _get(
        self, method: str, parameters: dict[str, Any], kind: type[Answer], if_blocked: Answer | None = None
    ) -> Answer:
        def attempt() -> Answer:
            response = self._send(method, parameters)
            if response.is_success:
                try:
                    return msgspec.json.decode(response.content, type=kind)
                except UNREADABLE:
                    raise PassingError("The answer was not a whole page") from None
            if response.status_code == 400 and if_blocked and (problem := _problem(response.content)):
                if _GONE.search(f"{problem.error} {problem.message}"):
                    raise AccountGoneError
                if problem.error in _BLOCKED:
                    return if_blocked
            raise failure(response.status_code, response.content, option="--api-url")

        return retried(attempt, self._clock)

    def _send(self, method: str, parameters: dict[str, Any]) -> httpx.Response:
        try:
            return self._pacer.send(partial(self._http.get, f"xrpc/{method}", params=parameters), _BUCKET)
        except httpx.RequestError as error:
            raise PassingError(f"The connection failed ({harmless(str(error))})") from None


def _paging(account: str, size: int, cursor: str | None) -> dict[str, Any]:
    return {"actor": account, "limit": size} | ({"cursor": cursor} if cursor else {})


def _problem(body: bytes) -> _Problem | None:
    try:
        return msgspec.json.decode(body, type=_Problem)
    except UNREADABLE:
        return None


def failure(status: int, body: bytes, *, option: str) -> PassingError | CollectError:
    """What an answer that is no success means. One in HTML is a gateway's, and often passes."""
    problem = _problem(body)
    if status == 429:
        return PassingError("Bluesky's rate limit was reached", patient=True)
    if (status >= 500 and status != 501) or (status >= 400 and status != 404 and not problem):
        return PassingError(f"Bluesky answered {status}")
    said = harmless(f" {problem.error}: {problem.message or ''}".rstrip(": ")) if problem else ""
    return CollectError(f"The server refused the request ({status}{said}). Check {option}.")
