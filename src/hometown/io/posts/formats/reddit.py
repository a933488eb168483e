"""Reddit's comments and submissions, as Pushshift and Arctic Shift archive them."""

from typing import Annotated

import msgspec
import polars as pl

from hometown.io.posts.formats.dumps import DumpFormat, Record
from hometown.io.posts.formats.tables import reddit_fields
from hometown.io.posts.schema import LEFT_OUT, PARENT


class _Archiving(Record):
    was_deleted_later: bool | None = None


class _Item(Record):
    id: str | int
    author: str | None = None
    created_utc: float | None = None
    parent_id: str | int | None = None
    link_id: str | None = None
    promoted: bool | None = None
    body: Annotated[str | None, "text"] = None
    title: Annotated[str | None, "text"] = None
    selftext: Annotated[str | None, "text"] = None
    subreddit: Annotated[str | None, "community"] = None
    author_flair_text: Annotated[str | None, "flair"] = None
    score: Annotated[int | None, "like_count"] = None
    num_comments: Annotated[int | None, "reply_count"] = None
    archiving: _Archiving | None = msgspec.field(default=None, name="_meta")


FORMAT = DumpFormat(
    recognises=lambda keys: (
        {"id", "created_utc"} <= keys.keys()
        and not keys.keys().isdisjoint(("link_id", "selftext", "subreddit_id"))
    ),
    record=_Item,
    unpack=None,
    fields={
        "user": lambda item: item.author or "[deleted]",
        "time": "created_utc",
        "text": lambda item: item.body or (item.title and f"{item.title}\n{item.selftext or ''}"),
        "post_id": lambda item: f"t1_{item.id}" if item.parent_id or item.link_id else f"t3_{item.id}",
        PARENT: "parent_id",
        "is_reply": lambda item: item.parent_id is not None,
        "bot": "promoted",
        "community": "subreddit",
        "flair": "author_flair_text",
        "like_count": "score",
        "reply_count": "num_comments",
        LEFT_OUT: lambda item: "" if item.archiving and item.archiving.was_deleted_later else None,
    },
    tidy=reddit_fields(pl.col("text"), pl.col("bot"), pl.col(LEFT_OUT).is_not_null()),
)
