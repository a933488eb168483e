"""X API v2: pages, the stream, and twarc2's flattened posts, with keys that say "tweet" or "post"."""

import re
from typing import Annotated, Any, NamedTuple

import polars as pl

from hometown.io.posts.formats import unescaped
from hometown.io.posts.formats.dumps import (
    ACCOUNT_EVENTS,
    COUNTS,
    OTHER_EVENTS,
    PLACE,
    PROFILE,
    Companion,
    DumpFormat,
    Notice,
    Record,
    as_id,
)
from hometown.io.posts.schema import DELETE_GEOTAGS, DELETE_POST, FIRST_VERSION, PLACE_BOX
from hometown.io.posts.statistics import ReadStatistics

_ORIGINALS = "text repost_of quote_of reply_to"
# Keys that tell a flattened post from a row of a flat table with the same names for its ids.
_NESTED = (
    "author",
    "geo",
    "entities",
    "public_metrics",
    "referenced_tweets",
    "referenced_posts",
    "author_user",
    "__twarc",
)
_NOTICES = {
    "delete": (DELETE_POST, False),
    "scrub_geo": (DELETE_GEOTAGS, False),
    "drop": ("drop post", False),
    "undrop": ("drop post", True),
    **ACCOUNT_EVENTS,
}


class _Metrics(Record):
    retweet_count: int | None = None
    repost_count: int | None = None
    reply_count: int | None = None
    like_count: int | None = None
    quote_count: int | None = None
    followers_count: int | None = None
    following_count: int | None = None
    tweet_count: int | None = None
    post_count: int | None = None
    listed_count: int | None = None


class _Mention(Record):
    id: str | None = None
    username: str | None = None


class _User(_Mention):
    name: Annotated[str | None, "name"] = None
    description: Annotated[str | None, "bio"] = None
    location: Annotated[str | None, "profile_location"] = None
    public_metrics: Annotated[_Metrics | None, PROFILE] = None


class _Entities(Record):
    mentions: list[_Mention] | None = None


class _Note(Record):
    text: Annotated[str | None, "text"] = None
    entities: Annotated[_Entities | None, "mentions"] = None


class _Shape(Record):
    coordinates: list[float | None] | None = None
    bbox: list[float | None] | None = None


class _Place(Record):
    id: str | None = None
    place_id: str | None = None
    geo: _Shape | None = None
    full_name: str | None = None
    country_code: str | None = None


class _Geo(_Place):
    """A post's geotag. twarc's flattening merges the place into it, and 4CAT's puts the place in it."""

    coordinates: _Shape | None = None
    place: _Place | None = None


class _Original(Record):
    """An included post, or a reference to one. Flattening merges the first into the second."""

    type: str | None = None
    id: str | None = None
    author_id: str | None = None
    text: Annotated[str | None, "text"] = None
    note_tweet: Annotated[_Note | None, "text"] = None
    note_post: Annotated[_Note | None, "text"] = None


class _Event(Record):
    """Of the compliance streams."""

    tweet: _Original | None = None
    post: _Original | None = None
    user: _Mention | None = None
    event_at: str | None = None
    up_to_tweet_id: str | None = None
    up_to_post_id: str | None = None


class _Post(Record):
    id: str | int | None = None
    author_id: str | int | None = None
    author: Annotated[_User | None, PROFILE] = None
    author_user: Annotated[_User | None, PROFILE] = None  # 4CAT's
    created_at: Annotated[str | None, "time"] = None
    text: Annotated[str | None, "text"] = None
    note_tweet: Annotated[_Note | None, "text mentions"] = None
    note_post: Annotated[_Note | None, "text mentions"] = None
    entities: Annotated[_Entities | None, "mentions repost_of"] = None
    geo: Annotated[_Geo | None, "lat", PLACE] = None
    lang: Annotated[str | None, "language"] = None
    source: Annotated[str | None, "app"] = None
    referenced_tweets: list[_Original] | None = None
    referenced_posts: list[_Original] | None = None
    in_reply_to_user_id: str | int | None = None
    public_metrics: Annotated[_Metrics | None, COUNTS] = None
    edit_history_tweet_ids: list[str] | str | None = None
    edit_history_post_ids: list[str] | None = None
    # Other endpoints share the envelope.
    username: str | None = None
    delete: _Event | None = None
    drop: _Event | None = None
    undrop: _Event | None = None
    scrub_geo: _Event | None = None
    user_delete: _Event | None = None
    user_undelete: _Event | None = None
    user_protect: _Event | None = None
    user_unprotect: _Event | None = None
    user_suspend: _Event | None = None
    user_unsuspend: _Event | None = None


class _Includes(Record):
    users: Annotated[list[_User] | None, PROFILE, "mentions repost_of"] = None
    tweets: Annotated[list[_Original] | None, _ORIGINALS] = None
    posts: Annotated[list[_Original] | None, _ORIGINALS] = None
    places: Annotated[list[_Place] | None, PLACE] = None


class _Line(_Post):
    data: list[_Post] | _Post | None = None
    includes: _Includes | None = None
    meta: Record | None = None
    errors: list[Record] | None = None


class _Lookup(NamedTuple):
    """What a page's `includes` hold, by id. `ids` are the users' by handle."""

    users: dict[Any, _User]
    ids: dict[Any, str | None]
    originals: dict[Any, _Original]
    places: dict[Any, _Place]


_NOTHING = _Lookup({}, {}, {}, {})
_NO_METRICS = _Metrics()


def _index(includes: list[_Includes]) -> _Lookup:
    users = {user.id: user for page in includes for user in page.users or ()}
    return _Lookup(
        users,
        {user.username: user.id for user in users.values()},
        {post.id: post for page in includes for post in page.tweets or page.posts or ()},
        {place.id: place for page in includes for place in page.places or ()},
    )


class _Joined:
    """A post, with what the page's `includes` say of it."""

    __slots__ = ("author", "author_counts", "counts", "ids", "originals", "place", "post")

    def __init__(self, post: _Post, lookup: _Lookup) -> None:
        users, self.ids, originals, places = lookup
        self.post = post
        self.author = (
            post.author or post.author_user or users.get(post.author_id) or _User(username=post.username)
        )
        self.counts = post.public_metrics or _NO_METRICS
        self.author_counts = self.author.public_metrics or _NO_METRICS
        self.place = post.geo and places.get(post.geo.place_id, post.geo.place or post.geo)
        references = post.referenced_tweets or post.referenced_posts
        self.originals = {to.type: originals.get(to.id, to) for to in references} if references else {}
        if "reposted" in self.originals:
            self.originals["retweeted"] = self.originals["reposted"]


def _unpack(line: _Line, statistics: ReadStatistics, lookup: _Lookup = _NOTHING) -> list[Any] | None:
    if line.data is None and not line.id:
        return [] if line.meta or line.errors else None
    if isinstance(line.data, list) and line.data and not (line.meta or line.data[0].id):
        return None  # some other program's `data`
    lookup = _index([line.includes]) if line.includes else lookup
    found: list[Any] = []
    for post in line.data if isinstance(line.data, list) else [line.data or line]:
        if post.id and (post.author_id or not post.username):
            found.append(joined := _Joined(post, lookup))
            place = joined.place
            if place and place.place_id and not (place.geo or place.full_name or place.country_code):
                statistics.remarks["posts name a place that their page does not describe"] += 1
        elif notice := _notice(post):
            found.append(notice)
        else:
            statistics.skip(OTHER_EVENTS)
    return found


def _notice(item: _Post) -> Notice | None:
    for key, (kind, is_undone) in _NOTICES.items():
        if event := getattr(item, key):
            post = event.tweet or event.post
            if user := post.author_id if post else event.user and event.user.id:
                post_id = post.id if post else event.up_to_tweet_id or event.up_to_post_id
                return Notice(kind, user, post_id, event.event_at, is_undone)
    return None


def _first_version(joined: _Joined) -> str | None:
    versions = joined.post.edit_history_tweet_ids or joined.post.edit_history_post_ids
    return versions[0] if isinstance(versions, list) and len(versions) > 1 else None


def _users_file(name: str) -> str | None:
    """academictwitteR saves each page's `data` and `includes` apart."""
    found = re.fullmatch(r"(.*[/\\]|)data_(\w*\.json[.\w]*)", name)
    return found and f"{found[1]}users_{found[2]}"


def _text(joined: _Joined) -> str | None:
    original = joined.originals.get("retweeted")
    source = original if original and original.text else joined.post
    note = source.note_tweet or source.note_post
    return (note and note.text) or source.text


def _originals_words(text: pl.Expr) -> pl.Expr:
    """Unescaped, and without the "RT @handle: " of a repost whose original is not at hand."""
    return unescaped(pl.when("is_repost").then(text.str.replace(r"^RT @\w+: ", "")).otherwise(text))


def _mentions(joined: _Joined) -> list[str | None]:
    note = joined.post.note_tweet or joined.post.note_post
    entities = (note and note.entities) or joined.post.entities
    mentions = (entities and entities.mentions) or ()
    return [user.id or joined.ids.get(user.username) or user.username for user in mentions]


def _author_of(joined: _Joined, kind: str) -> str | None:
    original = joined.originals.get(kind)
    return original.author_id if original else None


def _repost_of(joined: _Joined) -> str | None:
    """A repost's first mention is the original's author."""
    if "retweeted" not in joined.originals:
        return None
    return _author_of(joined, "retweeted") or next(iter(_mentions(joined)), None)


def _reply_to(joined: _Joined) -> str | None:
    if "replied_to" not in joined.originals:
        return None
    return as_id(joined.post.in_reply_to_user_id) or _author_of(joined, "replied_to")


def _either(first: int | None, second: int | None) -> int | None:
    return second if first is None else first


def _recognises(keys: Any) -> bool:
    if "id" in keys and "author_id" in keys:
        return any(keys.get(key, b"").startswith((b"{", b"[")) for key in _NESTED)
    if any(key in keys for key in ("id", "source_platform", "user", "author", "text")):  # no page has these
        return False
    return any(keys.get(key, b"").startswith((b"{", b"[")) for key in ("data", "meta"))


FORMAT = DumpFormat(
    recognises=_recognises,
    record=_Line,
    unpack=_unpack,
    fields={
        "user": "post.author_id",
        "time": "post.created_at",
        ("lon", "lat"): lambda j: (geo := j.post.geo) and geo.coordinates and geo.coordinates.coordinates,
        "text": _text,
        "post_id": "post.id",
        FIRST_VERSION: _first_version,
        "place_name": lambda j: j.place and j.place.full_name,
        "place_country": lambda j: j.place and j.place.country_code,
        PLACE_BOX: lambda j: j.place and j.place.geo and j.place.geo.bbox,
        "language": "post.lang",
        "app": "post.source",
        "mentions": _mentions,
        "is_repost": lambda j: "retweeted" in j.originals,
        "is_reply": lambda j: "replied_to" in j.originals,
        "is_quote": lambda j: "quoted" in j.originals,
        "repost_of": _repost_of,
        "reply_to": _reply_to,
        "quote_of": lambda j: _author_of(j, "quoted"),
        "repost_count": lambda j: _either(j.counts.retweet_count, j.counts.repost_count),
        "reply_count": "counts.reply_count",
        "like_count": "counts.like_count",
        "quote_count": "counts.quote_count",
        "handle": "author.username",
        "name": "author.name",
        "bio": "author.description",
        "profile_location": "author.location",
        "followers": "author_counts.followers_count",
        "following": "author_counts.following_count",
        "post_count": lambda j: _either(j.author_counts.tweet_count, j.author_counts.post_count),
        "listed_count": "author_counts.listed_count",
    },
    tidy={"text": _originals_words(pl.col("text"))},
    companion=Companion(_users_file, _Includes, _index),
    advice=" X names it only if the request asks for `author_id` among its expansions.",
)
