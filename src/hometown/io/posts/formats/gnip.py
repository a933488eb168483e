"""Gnip's activity streams, as PowerTrack and its search delivered tweets."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import polars as pl

from hometown.io.posts.formats import unescaped
from hometown.io.posts.formats.dumps import ACCOUNT_EVENTS, OTHER_EVENTS, PLACE, DumpFormat, Notice, Record
from hometown.io.posts.formats.twitter_v1 import Entities, Point, Polygon, box_of, mentioned_ids
from hometown.io.posts.schema import DELETE_GEOTAGS, DELETE_POST, PLACE_BOX
from hometown.io.posts.statistics import ReadStatistics


class _Named(Record, rename="camel"):
    display_name: str | None = None


class _Id(Record):
    id: str | None = None


class _Actor(_Id, rename="camel"):
    preferred_username: str | None = None
    display_name: Annotated[str | None, "name"] = None
    summary: Annotated[str | None, "bio"] = None
    location: Annotated[_Named | None, "profile_location"] = None
    followers_count: int | None = None
    friends_count: int | None = None
    statuses_count: int | None = None
    listed_count: int | None = None


class _Place(Record):
    display_name: str | None = msgspec.field(default=None, name="displayName")
    twitter_country_code: str | None = None
    geo: Polygon | None = None


class _Words(Record):
    body: Annotated[str | None, "text"] = None
    twitter_entities: Annotated[Entities | None, "mentions reply_to"] = None


class _Original(_Words):
    id: str | None = None
    actor: _Id | None = None
    long_object: _Words | None = None


class _Link(Record):
    link: str | None = None
    up_to_id: str | None = None


class _Activity(_Original):
    verb: str | None = None
    actor: _Actor | None = None
    posted_time: str | None = msgspec.field(default=None, name="postedTime")
    object: _Original | None = None
    target: _Link | None = None
    generator: Annotated[_Named | None, "app"] = None
    geo: Point | None = None
    location: Annotated[_Place | None, PLACE] = None
    twitter_lang: Annotated[str | None, "language"] = None
    twitter_quoted_status: Annotated[_Original | None, "is_quote quote_of"] = None
    in_reply_to: _Link | None = msgspec.field(default=None, name="inReplyTo")
    retweet_count: int | None = msgspec.field(default=None, name="retweetCount")
    favorites_count: int | None = msgspec.field(default=None, name="favoritesCount")


class _Line(_Activity):
    results: list[_Activity] | None = None
    info: Record | None = None
    timestamp_ms: str | None = msgspec.field(default=None, name="timestampMs")


def _number(tag: str | None) -> str | None:
    """Of an id such as `id:twitter.com:7` or `tag:search.twitter.com,2005:user/7`."""
    return tag and tag.replace("/", ":").rpartition(":")[2]


def _author(activity: Any) -> str | None:
    return activity and activity.actor and _number(activity.actor.id)


def _unpack(line: _Line, statistics: ReadStatistics) -> list[Any] | None:
    if line.results is not None:
        return line.results
    if line.verb in ("post", "share"):
        return [line]
    named, author = line.object and _number(line.object.id), _author(line)
    if line.verb == "delete" and author and named:
        return [Notice(DELETE_POST, author, named)]
    if line.verb == "scrub_geo" and author and line.target:
        return [Notice(DELETE_GEOTAGS, author, _number(line.target.up_to_id))]
    if line.verb in ACCOUNT_EVENTS and named:
        kind, is_undone = ACCOUNT_EVENTS[line.verb]
        return [Notice(kind, named, at=line.timestamp_ms, is_undone=is_undone)]
    if line.verb or line.info:
        statistics.skip(OTHER_EVENTS)
        return []
    return None


def _words(activity: Any) -> Any:
    return activity.long_object or activity


def _reply_to(activity: Any) -> str | None:
    """The link names a handle, whose id is among the mentions."""
    parts = ((activity.in_reply_to and activity.in_reply_to.link) or "").split("/")
    if len(parts) < 4:
        return None
    entities = _words(activity).twitter_entities
    ids = {user.screen_name: user.id_str for user in (entities and entities.user_mentions) or ()}
    is_own = activity.actor and activity.actor.preferred_username == parts[3]
    return _author(activity) if is_own else ids.get(parts[3]) or parts[3]


def _recognises(keys: Mapping[str, bytes]) -> bool:
    if "results" in keys:
        return b"tag:search.twitter.com" in keys["results"]
    return "verb" in keys and any(keys.get(key, b"").startswith(b"{") for key in ("actor", "object"))


FORMAT = DumpFormat(
    recognises=_recognises,
    record=_Line,
    unpack=_unpack,
    fields={
        "user": _author,
        "time": "posted_time",
        # It looks like GeoJSON, but puts latitude first.
        ("lat", "lon"): lambda post: post.geo and post.geo.coordinates,
        "text": lambda post: (
            (post.verb == "share" and post.object and _words(post.object).body) or _words(post).body
        ),
        "post_id": lambda post: _number(post.id),
        "place_name": lambda post: post.location and post.location.display_name,
        "place_country": lambda post: post.location and post.location.twitter_country_code,
        PLACE_BOX: lambda post: post.location and box_of(post.location.geo),
        "language": "twitter_lang",
        "app": lambda post: post.generator and post.generator.display_name,
        "mentions": lambda post: mentioned_ids(_words(post).twitter_entities),
        "is_repost": lambda post: post.verb == "share",
        "is_reply": lambda post: post.in_reply_to is not None,
        "is_quote": lambda post: post.twitter_quoted_status is not None,
        "repost_of": lambda post: _author(post.object) if post.verb == "share" else None,
        "reply_to": _reply_to,
        "quote_of": lambda post: _author(post.twitter_quoted_status),
        "repost_count": "retweet_count",
        "like_count": "favorites_count",
        "handle": lambda post: post.actor and post.actor.preferred_username,
        "name": lambda post: post.actor and post.actor.display_name,
        "bio": lambda post: post.actor and post.actor.summary,
        "profile_location": lambda post: (
            post.actor and post.actor.location and post.actor.location.display_name
        ),
        "followers": lambda post: post.actor and post.actor.followers_count,
        "following": lambda post: post.actor and post.actor.friends_count,
        "post_count": lambda post: post.actor and post.actor.statuses_count,
        "listed_count": lambda post: post.actor and post.actor.listed_count,
    },
    tidy={"text": unescaped(pl.col("text"))},
)
