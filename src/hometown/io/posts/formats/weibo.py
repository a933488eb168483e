"""Weibo's posts, comments and profiles, as WeiboSpider saves them."""

from typing import Annotated, Any

import msgspec
import polars as pl

from hometown.io.posts.formats.dumps import PLACE, DumpFormat, Record, as_id
from hometown.io.posts.schema import ABOUT_ACCOUNT, NOTICE, PLACE_BOX
from hometown.io.posts.statistics import ReadStatistics

_SHIFT_M = 700.0


class _User(Record):
    id: str | int | None = msgspec.field(default=None, name="_id")
    nick_name: Annotated[str | None, "handle"] = None
    description: Annotated[str | None, "bio"] = None


class _Venue(Record):
    title: str | None = None


class _Geo(Record):
    coordinates: list[float] | None = None
    detail: _Venue | None = None


class _Item(_User):
    user: _User | None = None
    comment_user: _User | None = None
    created_at: str | None = None
    content: Annotated[str | None, "text"] = None
    ip_location: Annotated[str | None, "profile_location"] = None
    geo: Annotated[_Geo | str | None, PLACE, "radius_m"] = None
    source: Annotated[str | None, "app"] = None
    is_retweet: bool | None = None
    reposts_count: int | None = None
    comments_count: int | None = None
    attitudes_count: int | None = None


def _unpack(item: _Item, statistics: ReadStatistics) -> list[Any] | None:
    return [item] if item.id else None


def _author(item: _Item) -> _User:
    return item.user or item.comment_user or item


def _box(item: Any) -> list[float] | None:
    """Latitude comes first. The point is a venue's, on China's shifted grid, so it is not taken as exact."""
    point = getattr(item.geo, "coordinates", None)
    return point[1::-1] * 2 if point and point[1:] else None


FORMAT = DumpFormat(
    recognises=lambda keys: (
        "_id" in keys and not keys.keys().isdisjoint(("mblogid", "comment_user", "nick_name"))
    ),
    record=_Item,
    unpack=_unpack,
    fields={
        "user": lambda item: as_id(_author(item).id),
        NOTICE: lambda item: ABOUT_ACCOUNT if _author(item) is item else None,
        "time": lambda item: (
            (item.created_at and _author(item) is not item and f"{item.created_at}+08:00") or None
        ),
        "text": "content",
        "post_id": lambda item: as_id(item.id),
        "place_name": lambda item: (venue := getattr(item.geo, "detail", None)) and venue.title,
        PLACE_BOX: _box,
        "radius_m": lambda item: _box(item) and _SHIFT_M,
        "app": "source",
        "is_repost": "is_retweet",
        "repost_count": "reposts_count",
        "reply_count": "comments_count",
        "like_count": "attitudes_count",
        "handle": lambda item: _author(item).nick_name,
        "bio": lambda item: _author(item).description,
        "profile_location": "ip_location",
    },
    tidy={"profile_location": pl.col("profile_location").str.replace("^(发布于|来自|IP属地：)", "")},
)
