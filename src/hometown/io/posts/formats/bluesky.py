"""Bluesky: both versions of Jetstream, and what its API returns for searches, feeds, threads and records."""

from collections.abc import Mapping
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any

import msgspec

from hometown.io.posts.formats.dumps import OTHER_EVENTS, DumpFormat, Notice, Record
from hometown.io.posts.schema import DELETE_ACCOUNT, DELETE_POST
from hometown.io.posts.statistics import ReadStatistics

_POST, _REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_CLOCK_SLACK_US = 3_600 * 10**6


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


class _Content(Record):
    created: str | None = _camel("createdAt")
    created_at: str | None = None
    text: Annotated[str | None, "text"] = None
    langs: Annotated[list[str] | None, "language"] = None
    facets: Annotated[list[_Facet] | None, "mentions"] = None
    reply: Annotated[_Reply | None, "is_reply reply_to"] = None
    embed: Annotated[_Embed | None, "is_quote quote_of"] = None
    subject: Annotated[_Link | str | None, "repost_of"] = None


class _Commit(Record):
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: _Content | None = None


class _Account(Record):
    status: str | None = None


class _Event(_Commit):
    """Version 1 nests the commit, and version 2 lays it flat."""

    did: str | None = None
    time_us: int | None = None
    time: str | None = None
    commit: _Commit | None = None
    account: _Account | None = None


class _Author(_Feature):
    handle: Annotated[str | None, "handle"] = None
    display: Annotated[str | None, "name"] = _camel("displayName")
    display_name: Annotated[str | None, "name"] = None


class _Indexed(_Link):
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
    """A bare post, event or feed item, or any of the envelopes."""

    did: str | None = None
    time_us: int | None = None
    time: str | None = None
    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    commit: _Commit | None = None
    account: _Account | None = None
    payload: _Event | None = None
    post: _View | None = None
    reason: _Reason | None = None
    data: _View | None = None  # Zeeschuimer's
    posts: list[_View] | None = None
    records: list[_View] | None = None
    feed: list[_FeedItem] | None = None
    thread: Any = None


class _Post(Record):
    did: str | None
    uri: str | None
    time_us: int | None
    content: Any
    is_repost: bool
    view: Any = None
    author: Any = None


def _unpack(line: _Line, statistics: ReadStatistics) -> list[Any] | None:
    if line.did or line.payload:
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
        return None
    posts = [_viewed(view) for view in views if _POST in (view.uri or "") or _REPOST in (view.uri or "")]
    statistics.skip(OTHER_EVENTS, len(views) - len(posts))
    return posts


def _unpack_event(event: Any, statistics: ReadStatistics) -> list[Any]:
    commit = event.commit or event
    if event.did and commit.collection in (_POST, _REPOST):
        uri = f"at://{event.did}/{commit.collection}/{commit.rkey}"
        if commit.operation == "delete":
            return [Notice(DELETE_POST, event.did, uri)]
        if commit.operation == "create" and (content := commit.record):
            # `createdAt` is whatever the client says: a wrong clock, a local time, an imported post's date.
            time_us, claimed = event.time_us or _microseconds(event.time), content.created
            if claimed and abs((_microseconds(claimed) or 0) - (time_us or 0)) >= _CLOCK_SLACK_US:
                statistics.remarks["Bluesky posts claim another time than the server's, which was used"] += 1
            return [_Post(event.did, uri, time_us, content, commit.collection == _REPOST)]
    if event.did and event.account and event.account.status == "deleted":
        return [Notice(DELETE_ACCOUNT, event.did)]
    statistics.skip(OTHER_EVENTS)
    return []


def _thread_items(thread: Any) -> Any:
    waiting = [thread]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            waiting += [
                *(node["replies"] if isinstance(node.get("replies"), list) else ()),
                node.get("parent"),
            ]
            try:
                yield msgspec.convert(node, _FeedItem, strict=False)
            except msgspec.ValidationError:
                yield _FeedItem(post=_View())  # counted as a row that names no account


def _viewed(view: Any) -> _Post:
    """A post may have been indexed anew long after it was made, but never before."""
    content = view.record or view.value or _Content()
    times = map(_microseconds, (content.created or content.created_at, view.indexed or view.indexed_at))
    did = (view.author and view.author.did) or (view.uri and view.uri.removeprefix("at://").partition("/")[0])
    return _Post(
        did,
        view.uri,
        min(filter(None, times), default=None),
        content,
        _REPOST in (view.uri or ""),
        view,
        view.author,
    )


def _reposted(item: Any) -> _Post:
    """A feed shows a repost as the original, with who reposted it and when."""
    reason, original = item.reason, item.post
    content = _Content(text=original.record and original.record.text, subject=_Link(original.uri))
    uri = reason.uri or f"at://{reason.by.did}/{_REPOST}/{original.uri}"
    return _Post(
        reason.by.did, uri, _microseconds(reason.indexed or reason.indexed_at), content, True, None, reason.by
    )


def _microseconds(text: str | None) -> int | None:
    try:
        time = datetime.fromisoformat(text or "")
        return round(time.timestamp() * 1e6) if time.tzinfo else None
    except (ValueError, OverflowError):
        return None


def _author(link: Any) -> str | None:
    """Of the post that a link names. A feed or a list can be embedded too, and is no quote."""
    uri = getattr(link, "uri", None)
    return uri.split("/")[2] if uri and uri.startswith("at://") and f"/{_POST}/" in uri else None


def _quoted(post: _Post) -> str | None:
    embed = post.content.embed
    return embed and embed.record and _author(embed.record.record or embed.record)


def _mentions(post: _Post) -> list[str]:
    facets = post.content.facets
    return [part.did for facet in facets for part in facet.features or () if part.did] if facets else []


def _count(camel: str, snake: str) -> Any:
    either = attrgetter(camel, snake)
    return lambda post: post.view and next((count for count in either(post.view) if count is not None), None)


def _recognises(keys: Mapping[str, bytes]) -> bool:
    if "did" in keys:
        return {"time_us", "kind"} <= keys.keys() or b"jetstream" in keys.get("$type", b"")
    if keys.get("uri", b"").startswith(b'"at:'):
        return any(keys.get(key, b"").startswith(b"{") for key in ("record", "value"))
    holders = (
        keys.get(key, b"") for key in ("payload", "posts", "feed", "post", "thread", "records", "data")
    )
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
        "repost_count": _count("reposts", "repost_count"),
        "reply_count": _count("replies", "reply_count"),
        "like_count": _count("likes", "like_count"),
        "quote_count": _count("quotes", "quote_count"),
        "handle": lambda post: post.author and post.author.handle,
        "name": lambda post: post.author and (post.author.display or post.author.display_name),
    },
)
