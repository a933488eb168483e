"""The two endpoints of the X API: their answers, their rate limits, and refusals that say what to do."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Literal, TypeAlias

import httpx
import msgspec

from hometown.collect.connections import harmless
from hometown.collect.pacing import Clock, Pacer, PassingError, RateLimits, retried
from hometown.collect.x.credentials import TOKEN_VARIABLE, Token
from hometown.core.errors import CollectError

Vocabulary: TypeAlias = Literal["tweet", "post"]

API_URL = "https://api.x.com"
SEARCH = "2/tweets/search/all"
COUNTS = "2/tweets/counts/all"

LARGEST_PAGE = 500

# A referenced post names its author, so that author's profile need not be bought.
_POST_FIELDS = {
    "tweet": {
        "tweet.fields": "author_id,created_at,entities,geo,in_reply_to_user_id,lang,note_tweet,"
        "public_metrics,referenced_tweets,source",
        "expansions": "author_id,geo.place_id,referenced_tweets.id",
    },
    # In X's OpenAPI 2.167, whatever points to another post or account is an expansion and no field.
    "post": {
        "post.fields": "created_at,entities,geo,lang,note_post,public_metrics,source",
        "expansions": "author_id,geo.place_id,in_reply_to_user_id,referenced_posts",
    },
}
_OTHER_FIELDS = {
    "user.fields": "created_at,description,location,name,public_metrics,username",
    "place.fields": "country_code,full_name,geo,name,place_type",
}
# X can fail for days on pages of 500 and yet serve pages of 100.
_LIGHT_PAGE = 100
_LIGHT_PAGES_AFTER_FAILURE = 50
_GONE = r"/(resource-not-found|resource-unavailable|not-authorized-for-resource)$"
_RESUME = "What was bought is saved; run the same command to resume"

# Each endpoint has a window of its own.
_LIMITS = RateLimits(
    "X", gap_s=1, requests=300, window_s=900, longest_wait_s=900, header_prefix="x-rate-limit-"
)


# The few parts of an answer that the download steers by, in both of X's vocabularies


class _Item(msgspec.Struct):
    """A post that matched the query, or a day of counts."""

    author_id: str | None = None
    created_at: datetime | None = None
    start: datetime | None = None


class _Included(msgspec.Struct):
    """A profile or a tagged place."""

    id: str = ""


class _Includes(msgspec.Struct):
    """What expansions brought along. X charges for each."""

    tweets: list[msgspec.Raw] = []
    posts: list[msgspec.Raw] = []
    users: list[_Included] = []
    places: list[_Included] = []


class _Meta(msgspec.Struct):
    """Paging, and the total of a counts page."""

    next_token: str | None = None
    total_tweet_count: int | None = None
    total_post_count: int | None = None


class _Problem(msgspec.Struct):
    """The body of a refusal, or one of a page's partial errors."""

    type: str = ""
    title: str = ""
    detail: str = ""
    message: str = ""
    errors: "list[_Problem]" = []

    @property
    def types(self) -> str:
        """The addresses by which X names this problem and those inside it."""
        return " ".join([self.type, *(error.types for error in self.errors)])

    def __str__(self) -> str:
        parts = (self.title, self.detail, self.message, *map(str, self.errors))
        return ": ".join(dict.fromkeys(part.rstrip(".") for part in parts if part))


class Page(msgspec.Struct):
    """One answer of the search or the counts endpoint."""

    meta: _Meta | None = None
    data: list[_Item] | None = None
    includes: _Includes = msgspec.field(default_factory=_Includes)
    errors: list[msgspec.Raw] = []

    @property
    def next_token(self) -> str | None:
        return (self.meta and self.meta.next_token) or None

    @property
    def total(self) -> int | None:
        """The posts in a page of counts."""
        meta = self.meta or _Meta()
        return meta.total_post_count if meta.total_tweet_count is None else meta.total_tweet_count

    @property
    def referenced(self) -> int:
        """How many reposted, quoted and replied-to posts came along."""
        return len(self.includes.tweets) + len(self.includes.posts)


# Requests


class Client:
    """Sends one request at a time, and gives back only answers that are whole pages."""

    def __init__(
        self,
        http: httpx.Client,
        token: Token,
        vocabulary: Vocabulary,
        clock: Clock,
        earlier: Mapping[str, Sequence[float]],
    ) -> None:
        """`earlier` holds the times of earlier runs' requests, by endpoint."""
        self._http, self._token, self.clock = http, token, clock
        self._fields = _POST_FIELDS[vocabulary] | _OTHER_FIELDS
        self.buys_reply_profiles = "in_reply_to_user_id" in self._fields["expansions"]
        self._light_pages = 0
        self._pacer = Pacer(_LIMITS, clock, earlier)

    def count(self, query: str, start: datetime, end: datetime, *, next_token: str | None) -> Page:
        """One page of daily counts, which spans 31 days. The latest days come first."""
        _, page = self._get(COUNTS, _asking(query, start, end, next_token) | {"granularity": "day"})
        if page.data and page.total is None:
            raise CollectError("X answered a count without a total, so the download cannot be priced.")
        return page

    def search(
        self, query: str, start: datetime, end: datetime, *, next_token: str | None, size: int
    ) -> tuple[bytes, Page]:
        """One page of at most `size` posts, newest first: as a line of JSON to save, and parsed."""
        body, page = self._get(SEARCH, _asking(query, start, end, next_token) | self._fields, size)
        self._light_pages = max(0, self._light_pages - 1)
        return self._as_line(body), page

    def _as_line(self, body: bytes) -> bytes:
        parts = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        kept = {
            name: part
            for name, part in parts.items()
            if name in ("data", "includes", "meta") or not self._token.shows_in(str(part, "utf-8", "replace"))
        }
        body = body if len(kept) == len(parts) else msgspec.json.encode(kept)
        # JSON has line breaks only between its values.
        return body.translate(None, b"\r\n") + b"\n"

    def _get(self, path: str, parameters: dict[str, str], size: int = 0) -> tuple[bytes, Page]:
        return retried(partial(self._try, path, parameters, size), self.clock)

    def _try(self, path: str, parameters: dict[str, str], size: int) -> tuple[bytes, Page]:
        if size:
            parameters["max_results"] = str(min(size, _LIGHT_PAGE) if self._light_pages else size)
        try:
            response = self._pacer.send(partial(self._http.get, path, params=parameters), bucket=path)
        except httpx.RequestError as error:
            raise self._failure(f"The connection failed ({self._harmless(str(error))})") from None
        if page := _page(response):
            return response.content, page
        problem = _problem(response)
        if _is_capped(problem) or _is_invalid(problem):
            raise self._refusal(response, problem)
        if response.is_success:
            cause = f"X answered with an error ({self._harmless(str(problem))})"
            raise self._failure(cause if str(problem) else "The answer was not a whole page")
        if response.is_server_error:
            raise self._failure(f"X answered {response.status_code}")
        if response.status_code == 429:
            raise PassingError("X's rate limit was reached", patient=True)
        raise self._refusal(response, problem)

    def _failure(self, cause: str) -> PassingError:
        self._light_pages = _LIGHT_PAGES_AFTER_FAILURE
        return PassingError(cause)

    def _refusal(self, response: httpx.Response, problem: _Problem) -> CollectError:
        status = response.status_code
        said = f"({status} {self._harmless(str(problem))}".rstrip() + ")"
        if status == 402 or _is_capped(problem):
            return CollectError(f"X's usage cap is reached or the credit is spent {said}. {_RESUME} later.")
        if status in (401, 403):
            return CollectError(
                f"X refused the token {said}. Check {TOKEN_VARIABLE}, and that its app may search the "
                "full archive."
            )
        if status == 400 or _is_invalid(problem):
            return BadRequestError(f"X refused the request {said}. If it names a field, change --vocabulary.")
        return CollectError(f"Unexpected answer {said}. Check --api-url; redirects are not followed.")

    def _harmless(self, text: str) -> str:
        return harmless(self._token.hide(text[:2000]))


def _asking(query: str, start: datetime, end: datetime, next_token: str | None) -> dict[str, str]:
    period = {"start_time": f"{start:%Y-%m-%dT%H:%M:%SZ}", "end_time": f"{end:%Y-%m-%dT%H:%M:%SZ}"}
    return {"query": query} | period | ({"next_token": next_token} if next_token else {})


def _page(response: httpx.Response) -> Page | None:
    """None for a failure. A 200 with nothing but errors is a page only if they are about deleted items."""
    try:
        page = msgspec.json.decode(response.content, type=Page) if response.is_success else None
    except (msgspec.DecodeError, UnicodeError):
        return None
    if page is None or page.meta or page.data:
        return page
    errors = _problem(response).errors
    return page if errors and all(re.search(_GONE, error.type) for error in errors) else None


def _problem(response: httpx.Response) -> _Problem:
    try:
        return msgspec.json.decode(response.content, type=_Problem)
    except (msgspec.DecodeError, UnicodeError):
        return _Problem()


def _is_capped(problem: _Problem) -> bool:
    return re.search(r"usage[- ]?cap", f"{problem.types} {problem}", re.IGNORECASE) is not None


def _is_invalid(problem: _Problem) -> bool:
    return "/invalid-request" in problem.types


class BadRequestError(CollectError):
    """The service refused a request's parameters, as it does an expired paging token."""


def check_moves_on(token: str | None, following: str | None) -> None:
    """Stop at a page whose token leads back to it."""
    if token is not None and token == following:
        raise CollectError("X sent the same page twice. Run the same command later to resume.")
