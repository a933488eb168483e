"""Bluesky: both versions of Jetstream, and what its API returns for posts, profiles and follows."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any

import msgspec

from hometown.io.posts.formats.dumps import OTHER_EVENTS, DumpFormat, Notice, Record, microseconds
from hometown.io.posts.schema import (
    ABOUT_ACCOUNT,
    ABOUT_FRIEND,
    ACCOUNT_LEFT_OUT,
    DELETE_ACCOUNT,
    DELETE_POST,
    FOLLOW,
    HIDE_ACCOUNT,
    NOTICE,
    VERSION,
)
from hometown.io.posts.statistics import OPTED_OUT, ReadStatistics

POST, _REPOST, PROFILE = "app.bsky.feed.post", "app.bsky.feed.repost", "app.bsky.actor.profile"
# The collections that are read, each with the notice that its records are.
_KINDS = {
    POST: None,
    _REPOST: None,
    PROFILE: ABOUT_ACCOUNT,
    "app.bsky.graph.follow": FOLLOW,
}
_HOLDERS = ("payload", "posts", "feed", "post", "thread", "records", "data", "profiles", "actors", "subject")
_OF_POSTS = ("text", "uri", "bio", "time", "record", "location")
_TECHNICAL = ("desynchronized", "throttled")
OPT_OUT = "!no-unauthenticated"
_HOUR_US = 3_600 * 10**6
_EARLIEST_US = 1_136_073_600 * 10**6  # 2006, as posts may have been imported from Twitter


def _camel(name: str) -> Any:
    """The key as the API spells it. Python's atproto package saves the same key with underscores."""
    return msgspec.field(default=None, name=name)


class _Link(Record):
    uri: str | None = None


class _Embedded(_Link):
    record: _Link | None = None  # a quote with media lies one level deeper


class _Embed(Record):
    record: _Embedded | None = None


class _Reply(Record):
    parent: _Link | None = None


class _Feature(Record):
    did: str | None = None


class _Facet(Record):
    features: list[_Feature] | None = None


class _Label(Record):
    val: str | None = None
    neg: bool | None = None


class _SelfLabels(Record):
    values: list[_Label] | None = None


class _Author(_Feature):
    handle: Annotated[str | None, "handle"] = None
    display: Annotated[str | None, "name"] = _camel("displayName")
    display_name: Annotated[str | None, "name"] = None
    description: Annotated[str | None, "bio"] = None
    labels: list[_Label] | _SelfLabels | None = None
    fans: Annotated[int | None, "followers"] = _camel("followersCount")
    followers_count: Annotated[int | None, "followers"] = None
    friends: Annotated[int | None, "following"] = _camel("followsCount")
    follows_count: Annotated[int | None, "following"] = None
    written: Annotated[int | None, "post_count"] = _camel("postsCount")
    posts_count: Annotated[int | None, "post_count"] = None


class _Content(_Author):
    """A record of any of the collections."""

    created: str | None = _camel("createdAt")
    created_at: str | None = None
    text: Annotated[str | None, "text"] = None
    langs: Annotated[list[str] | None, "language"] = None
    facets: Annotated[list[_Facet] | None, "mentions"] = None
    reply: Annotated[_Reply | None, "is_reply reply_to"] = None
    embed: Annotated[_Embed | None, "is_quote quote_of"] = None
    subject: Annotated[_Link | str | None, "repost_of followed"] = None


class _Commit(Record):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: _Content | None = None


class _Account(_Feature):
    handle: str | None = None
    active: bool | None = None
    status: str | None = None


class _Event(_Commit):
    """Version 1 nests the commit, and version 2 lays it flat."""

    did: str | None = None
    time_us: int | None = None
    time: str | None = None
    commit: _Commit | None = None
    account: _Account | None = None
    identity: _Account | None = None
    sync: _Account | None = None


class _Indexed(_Author):
    """It has a profile's keys too, so that a line may be either."""

    uri: str | None = None
    indexed: str | None = _camel("indexedAt")
    indexed_at: str | None = None


class _View(_Indexed):
    author: _Author | None = None
    record: _Content | None = None
    value: _Content | None = None  # from listRecords
    likes: int | None = _camel("likeCount")
    reposts: int | None = _camel("repostCount")
    replies: int | None = _camel("replyCount")
    quotes: int | None = _camel("quoteCount")
    like_count: int | None = None
    repost_count: int | None = None
    reply_count: int | None = None
    quote_count: int | None = None


class _Reason(_Indexed):
    by: _Author | None = None


class _FeedItem(Record):
    post: _View | None = None
    reason: _Reason | None = None


class _Line(_View):
    """A bare post, profile, event or feed item, or any of the envelopes."""

    time_us: int | None = None
    time: str | None = None
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    commit: _Commit | None = None
    account: _Account | None = None
    identity: _Account | None = None
    sync: _Account | None = None
    payload: _Event | None = None
    post: _View | None = None
    reason: _Reason | None = None
    data: _View | None = None  # Zeeschuimer's
    posts: list[_View] | None = None
    records: list[_View] | None = None
    feed: list[_FeedItem] | None = None
    thread: Any = None
    profiles: list[_Author] | None = None
    actors: list[_Author] | None = None
    subject: _Author | None = None
    follows: list[_Author] | None = None
    followers: list[_Author] | None = None


class _Row(Record):
    """A post or, with a `notice`, a profile or follows."""

    did: str | None
    uri: str | None = None
    time_us: int | None = None
    version: int | None = None
    content: Any = None
    is_repost: bool = False
    view: Any = None
    author: Any = None
    notice: str | None = None
    followed: list[Any] | None = None


_NOTHING = _Content()


def _unpack(line: Any, statistics: ReadStatistics) -> list[Any] | None:
    if line.payload or (line.did and (line.time_us or line.time)):
        return _unpack_event(line.payload or line, statistics)
    items: Any = [line] if line.post else line.feed
    if line.thread:
        items = list(_thread_items(line.thread))
    if items is not None:
        return [
            _reposted(item) if item.reason and item.reason.by else _viewed(item.post)
            for item in items
            if item.post
        ]
    views = (
        [line.data or line] if line.uri or line.data else line.posts if line.records is None else line.records
    )
    if views is None:
        return _unpack_profiles(line)
    rows = [_viewed(view) for view in views if _part(view.uri, 3) in _KINDS]
    statistics.skip(OTHER_EVENTS, len(views) - len(rows))
    return rows


def _unpack_profiles(line: Any) -> list[Any] | None:
    def profiles(authors: list[Any], notice: str) -> list[_Row]:
        return [_Row(one.did, content=_NOTHING, author=one, notice=notice) for one in authors]

    def follows(follower: Any, followed: list[Any]) -> _Row:
        return _Row(follower.did, content=_NOTHING, notice=FOLLOW, followed=[one.did for one in followed])

    if line.subject and (line.follows is not None or line.followers is not None):
        friends = profiles([*(line.follows or ()), *(line.followers or ())], ABOUT_FRIEND)
        ties = [follows(one, [line.subject]) for one in line.followers or ()]
        ties += [follows(line.subject, line.follows)] if line.follows else []
        return [*profiles([line.subject], ABOUT_ACCOUNT), *friends, *ties]
    authors = [line] if line.did else line.actors if line.profiles is None else line.profiles
    return None if authors is None else profiles(authors, ABOUT_ACCOUNT)


def _unpack_event(event: Any, statistics: ReadStatistics) -> list[Any]:
    commit, did, seen_us = event.commit or event, event.did, event.time_us or microseconds(event.time)
    if did and commit.collection in _KINDS:
        uri = f"at://{did}/{commit.collection}/{commit.rkey}"
        if commit.operation == "delete":
            return [Notice(DELETE_POST, did, uri, version=seen_us)]
        if content := commit.record:
            row = _recorded(_Row(did, uri, seen_us, seen_us, content), commit.collection)
            if not row.notice and seen_us:
                row.time_us = _when_made(content.created, seen_us, commit.operation == "update", statistics)
            return [row]
    if did and (account := event.account) and account.status not in _TECHNICAL:
        return [Notice(HIDE_ACCOUNT, did, is_undone=bool(account.active), version=seen_us)]
    if did and event.sync:  # the account's records follow again
        return [Notice(DELETE_ACCOUNT, did, version=(seen_us or 0) - 1)]
    if did and event.identity and (handle := event.identity.handle):
        return [
            _Row(did, version=seen_us, content=_NOTHING, author=_Author(handle=handle), notice=ABOUT_FRIEND)
        ]
    statistics.skip(OTHER_EVENTS)
    return []


def _when_made(claimed: str | None, seen_us: int, is_edit: bool, statistics: ReadStatistics) -> int:
    """`createdAt` is whatever the client says, and may be a local time or a wrong clock's.

    But an archive copies a post, and its author edits or imports it, long after it was made.
    """
    made_us = microseconds(claimed) or 0
    if made_us > _EARLIEST_US and seen_us - made_us > (0 if is_edit else 24 * _HOUR_US):
        return made_us
    if claimed and abs(made_us - seen_us) >= _HOUR_US:
        statistics.remarks["Bluesky posts claim another time than the server's, which was used"] += 1
    return seen_us


def _recorded(row: _Row, collection: str | None) -> _Row:
    row.notice, row.is_repost = _KINDS.get(collection or ""), collection == _REPOST
    if row.notice == ABOUT_ACCOUNT:
        row.author = row.content
    elif row.notice == FOLLOW and isinstance(row.content.subject, str):
        row.followed = [row.content.subject]
    return row


def _thread_items(thread: Any) -> Any:
    waiting = [*thread] if isinstance(thread, list) else [thread]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            waiting += [
                *(node["replies"] if isinstance(node.get("replies"), list) else ()),
                node.get("parent"),
                node.get("value"),
            ]
            try:
                yield msgspec.convert(node, _FeedItem, strict=False)
            except msgspec.ValidationError:
                yield _FeedItem(post=_View())  # counted as a row that names no account


def _viewed(view: Any) -> _Row:
    """A post may have been indexed anew long after it was made, but never before."""
    content = view.record or view.value or _NOTHING
    made_us, seen_us = map(
        microseconds, (content.created or content.created_at, view.indexed or view.indexed_at)
    )
    did = (view.author and view.author.did) or _part(view.uri, 2)
    time_us = min(filter(None, (made_us, seen_us)), default=None)
    return _recorded(
        _Row(did, view.uri, time_us, seen_us, content, False, view, view.author), _part(view.uri, 3)
    )


def _reposted(item: Any) -> _Row:
    """A feed shows a repost as the original, with who reposted it and when."""
    reason, original = item.reason, item.post
    record = _NOTHING if has_opted_out(original.author) else original.record or _NOTHING
    content = _Content(text=record.text, langs=record.langs, subject=_Link(original.uri))
    uri = reason.uri or f"at://{reason.by.did}/{_REPOST}/{original.uri}"
    time_us = microseconds(reason.indexed or reason.indexed_at)
    return _Row(reason.by.did, uri, time_us, time_us, content, True, None, reason.by)


def _part(uri: str | None, number: int) -> str | None:
    """Of at://account/collection/key, the account is part 2 and the collection part 3."""
    return f"{uri}///".split("/", 4)[number] if uri else None


def _has_label(author: Any, value: str) -> bool:
    labels = author and author.labels
    return bool(labels) and any(
        one.val == value and not one.neg for one in getattr(labels, "values", labels) or ()
    )


def has_opted_out(author: Any) -> bool:
    """Whether a profile asks not to be shown to readers who are logged out."""
    return bool(author) and _has_label(author, OPT_OUT)


def _author(link: Any) -> str | None:
    """Of the post that a link names. A feed or a list can be embedded too, and is no quote."""
    uri = getattr(link, "uri", None)
    return uri.split("/")[2] if uri and uri.startswith("at://") and f"/{POST}/" in uri else None


def _quoted(post: _Row) -> str | None:
    embed = post.content.embed
    return embed and embed.record and _author(embed.record.record or embed.record)


def _mentions(post: _Row) -> list[str]:
    facets = post.content.facets
    return [part.did for facet in facets for part in facet.features or () if part.did] if facets else []


def _either(holder: str, camel: str, snake: str) -> Any:
    of, both = attrgetter(holder), attrgetter(camel, snake)
    return lambda post: (keys := of(post)) and next((one for one in both(keys) if one is not None), None)


def _recognises(keys: Mapping[str, bytes]) -> bool:
    if "did" in keys:
        is_profile = (
            keys["did"].startswith(b'"did:') and "handle" in keys and keys.keys().isdisjoint(_OF_POSTS)
        )
        return is_profile or {"time_us", "kind"} <= keys.keys() or b"jetstream" in keys.get("$type", b"")
    if keys.get("uri", b"").startswith(b'"at:'):
        return any(keys.get(key, b"").startswith(b"{") for key in ("record", "value"))
    holders = (keys.get(key, b"") for key in _HOLDERS)
    return any(
        value.startswith((b"{", b"["))
        and any(sign in value for sign in (b"did:plc:", b"did:web:", b".bsky."))
        for value in holders
    )


FORMAT = DumpFormat(
    recognises=_recognises,
    record=_Line,
    unpack=_unpack,
    fields={
        "user": "did",
        NOTICE: "notice",
        VERSION: "version",
        ACCOUNT_LEFT_OUT: lambda post: OPTED_OUT if has_opted_out(post.author) else None,
        "bot": lambda post: post.author and _has_label(post.author, "bot"),
        "time": "time_us",
        "text": "content.text",
        "post_id": "uri",
        "language": lambda post: langs[0] if (langs := post.content.langs) else None,
        "mentions": _mentions,
        "is_repost": "is_repost",
        "is_reply": lambda post: post.content.reply is not None,
        "is_quote": lambda post: _quoted(post) is not None,
        "repost_of": lambda post: (subject := post.content.subject or None) and _author(subject),
        "reply_to": lambda post: (reply := post.content.reply) and _author(reply.parent),
        "quote_of": _quoted,
        "repost_count": _either("view", "reposts", "repost_count"),
        "reply_count": _either("view", "replies", "reply_count"),
        "like_count": _either("view", "likes", "like_count"),
        "quote_count": _either("view", "quotes", "quote_count"),
        "handle": lambda post: post.author and post.author.handle,
        "name": _either("author", "display", "display_name"),
        "bio": lambda post: post.author and post.author.description,
        "followers": _either("author", "fans", "followers_count"),
        "following": _either("author", "friends", "follows_count"),
        "post_count": _either("author", "written", "posts_count"),
        "followed": "followed",
    },
)
