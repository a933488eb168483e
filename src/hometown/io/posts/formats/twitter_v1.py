"""Twitter API v1.1: the stream, REST statuses, and the search envelope."""

from typing import Annotated, Any

import polars as pl

from hometown.io.posts.formats import unescaped
from hometown.io.posts.formats.dumps import (
    ACCOUNT_EVENTS,
    OTHER_EVENTS,
    PLACE,
    DumpFormat,
    Notice,
    Record,
    as_id,
)
from hometown.io.posts.schema import DELETE_GEOTAGS, DELETE_POST, FIRST_VERSION, PLACE_BOX
from hometown.io.posts.statistics import ReadStatistics

_EVENTS = ("limit", "warning", "disconnect", "status_withheld", "user_withheld")


class _Id(Record):
    id_str: str | None = None
    id: int | str | float | None = None


class User(_Id):
    """A post's author."""

    screen_name: Annotated[str | None, "handle"] = None
    name: Annotated[str | None, "name"] = None
    description: Annotated[str | None, "bio"] = None
    location: Annotated[str | None, "profile_location"] = None
    followers_count: int | None = None
    friends_count: int | None = None
    statuses_count: int | None = None
    listed_count: int | None = None


class _Mention(_Id):
    screen_name: Annotated[str | None, "reply_to"] = None


class Edits(Record):
    """Of a post that can be edited."""

    initial_tweet_id: str | None = None


class Entities(Record):
    """What a text names."""

    user_mentions: list[_Mention] | None = None


class _Extended(Record):
    full_text: Annotated[str | None, "text"] = None
    entities: Annotated[Entities | None, "mentions"] = None


class Point(Record):
    """Two degrees."""

    coordinates: list[float | None] | None = None


class Polygon(Record):
    """Rings of corners, longitude first."""

    coordinates: list[list[tuple[float, float]]] | None = None


class _Place(Record):
    full_name: str | None = None
    country_code: str | None = None
    bounding_box: Polygon | None = None


class _Original(Record):
    user: Annotated[_Id | None, "repost_of quote_of"] = None
    text: Annotated[str | None, "text"] = None
    full_text: Annotated[str | None, "text"] = None
    extended_tweet: Annotated[_Extended | None, "text"] = None


class Status(_Id):
    """A post."""

    user: User | None = None
    created_at: Annotated[str | None, "time"] = None
    text: Annotated[str | None, "text"] = None
    full_text: Annotated[str | None, "text"] = None
    extended_tweet: Annotated[_Extended | None, "text mentions"] = None
    entities: Annotated[Entities | None, "mentions"] = None
    coordinates: Annotated[Point | None, "lat"] = None
    geo: Annotated[Point | None, "lat"] = None
    place: Annotated[_Place | None, PLACE] = None
    lang: Annotated[str | None, "language"] = None
    source: Annotated[str | None, "app"] = None
    retweeted_status: _Original | None = None
    quoted_status: Annotated[_Original | None, "is_quote quote_of"] = None
    edit_history: Edits | None = None
    is_quote_status: bool | None = None
    in_reply_to_status_id_str: str | None = None
    in_reply_to_status_id: int | str | float | None = None
    in_reply_to_user_id_str: str | None = None
    in_reply_to_user_id: int | str | float | None = None
    retweet_count: int | str | None = None  # "100+" in 2011, which is left empty
    reply_count: int | None = None
    favorite_count: int | None = None
    quote_count: int | None = None


class _Named(_Id):
    user_id_str: str | None = None
    user_id: int | None = None
    up_to_status_id_str: str | None = None
    up_to_status_id: int | None = None


class _Deletion(Record):
    status: _Named | None = None


class _Event(_Id):
    timestamp_ms: str | int | None = None


class _Line(Status):
    date: str | None = None  # snscrape's records look much the same
    statuses: list[Status] | None = None
    results: list[Status] | None = None
    delete: _Deletion | None = None
    scrub_geo: _Named | None = None
    user_delete: _Event | None = None
    user_undelete: _Event | None = None
    user_protect: _Event | None = None
    user_unprotect: _Event | None = None
    user_suspend: _Event | None = None
    user_unsuspend: _Event | None = None
    limit: Record | None = None
    warning: Record | None = None
    disconnect: Record | None = None
    status_withheld: Record | None = None
    user_withheld: Record | None = None


def _id(named: Any) -> str | None:
    return named and (named.id_str or as_id(named.id))


def _unpack(line: _Line, statistics: ReadStatistics) -> list[Any] | None:
    if line.user:
        return None if line.date else [line]
    if line.statuses is not None or line.results is not None:
        return line.statuses or line.results or []
    named = line.scrub_geo or (line.delete and line.delete.status)
    if named and (user := named.user_id_str or as_id(named.user_id)):
        if line.scrub_geo:
            return [Notice(DELETE_GEOTAGS, user, named.up_to_status_id_str or as_id(named.up_to_status_id))]
        return [Notice(DELETE_POST, user, _id(named))]
    for key, (kind, is_undone) in ACCOUNT_EVENTS.items():
        if user := _id(event := getattr(line, key)):
            return [Notice(kind, user, at=as_id(event.timestamp_ms), is_undone=is_undone)]
    if line.delete or any(getattr(line, event) for event in _EVENTS):
        statistics.skip(OTHER_EVENTS)
        return []
    return None


def _text(post: Status) -> str | None:
    source = post.retweeted_status or post
    return (source.extended_tweet and source.extended_tweet.full_text) or source.full_text or source.text


def mentioned_ids(entities: Entities | None) -> list[str | None]:
    """The accounts that a text mentions."""
    return [_id(user) for user in entities.user_mentions or ()] if entities else []


def _point(post: Any) -> list[float | None] | None:
    """`coordinates` puts longitude first, and the older `geo` latitude."""
    if post.coordinates:
        return post.coordinates.coordinates
    return post.geo and post.geo.coordinates and post.geo.coordinates[1::-1]


def box_of(polygon: Polygon | None) -> tuple[float, ...] | None:
    """West, south, east and north."""
    if not (polygon and polygon.coordinates and polygon.coordinates[0]):
        return None
    lons, lats = zip(*polygon.coordinates[0], strict=True)
    return min(lons), min(lats), max(lons), max(lats)


def _recognises(keys: Any) -> bool:
    if keys.get("user", b"").startswith(b"{"):
        return "legacy" not in keys and ("id_str" in keys or ("created_at" in keys and "id" in keys))
    is_notice = len(keys) == 1 and not keys.keys().isdisjoint(
        ("delete", "scrub_geo", *ACCOUNT_EVENTS, *_EVENTS)
    )
    return (
        is_notice
        or keys.get("statuses", b"").startswith(b"[")
        or {"results", "requestParameters"} <= keys.keys()
    )


FORMAT = DumpFormat(
    recognises=_recognises,
    record=_Line,
    unpack=_unpack,
    fields={
        "user": lambda post: _id(post.user),
        "time": "created_at",
        ("lon", "lat"): _point,
        "text": _text,
        "post_id": _id,
        FIRST_VERSION: lambda post: post.edit_history and post.edit_history.initial_tweet_id,
        "place_name": lambda post: post.place and post.place.full_name,
        "place_country": lambda post: post.place and post.place.country_code,
        PLACE_BOX: lambda post: post.place and box_of(post.place.bounding_box),
        "language": "lang",
        "app": "source",
        "mentions": lambda post: mentioned_ids(
            (post.extended_tweet and post.extended_tweet.entities) or post.entities
        ),
        "is_repost": lambda post: post.retweeted_status is not None,
        "is_reply": lambda post: bool(post.in_reply_to_status_id_str or post.in_reply_to_status_id),
        "is_quote": lambda post: bool(post.is_quote_status or post.quoted_status),
        "repost_of": lambda post: post.retweeted_status and _id(post.retweeted_status.user),
        "reply_to": lambda post: (
            (post.in_reply_to_status_id_str or post.in_reply_to_status_id or None)
            and (post.in_reply_to_user_id_str or as_id(post.in_reply_to_user_id))
        ),
        "quote_of": lambda post: post.quoted_status and _id(post.quoted_status.user),
        "repost_count": "retweet_count",
        "reply_count": "reply_count",
        "like_count": "favorite_count",
        "quote_count": "quote_count",
        "handle": lambda post: post.user and post.user.screen_name,
        "name": lambda post: post.user and post.user.name,
        "bio": lambda post: post.user and post.user.description,
        "profile_location": lambda post: post.user and post.user.location,
        "followers": lambda post: post.user and post.user.followers_count,
        "following": lambda post: post.user and post.user.friends_count,
        "post_count": lambda post: post.user and post.user.statuses_count,
        "listed_count": lambda post: post.user and post.user.listed_count,
    },
    tidy={"text": unescaped(pl.col("text")), "app": unescaped(pl.col("app").str.replace_all("<[^>]*>", ""))},
)
