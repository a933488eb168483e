"""What a network gives apart from the posts, joined to them: profiles, follows, and whom a reply answers."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from hometown.core.partitions import Piece, Store, gather
from hometown.io.posts.schema import ABOUT_ACCOUNT, ABOUT_FRIEND, ANSWER, NOTICE, PARENT, PROFILE, VERSION


def reply_links(posts: pl.DataFrame) -> pl.DataFrame:
    """Each post under its own id as the `key`, and each reply under its parent's with its `post_id`."""
    own, parent = (pl.col(name).str.strip_prefix("t1_").alias("key") for name in ("post_id", PARENT))
    # A table may give ids without their kind, and a submission may have the same id as a comment.
    own = pl.when(parent.is_null()).then("t3_" + own.str.strip_prefix("t3_")).otherwise(own).alias("key")
    replies = posts.select("user", "post_id", parent).drop_nulls()
    return pl.concat([posts.select("user", own).drop_nulls(), replies], how="diagonal")


def answers(store: Store, pieces: Sequence[Piece]) -> dict[int, Piece]:
    """From a partition of `reply_links`, a notice for each reply whose parent is in the input, by account."""
    links, is_reply = gather(pieces), pl.col("post_id").is_not_null()
    authors = links.filter(~is_reply).select("key", reply_to="user").unique("key", keep="first")
    found = links.filter(is_reply).join(authors, on="key").drop("key")
    return store.scatter(found.with_columns(pl.lit(ANSWER).alias(NOTICE)), "user")


def with_answers(posts: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The posts, with `reply_to` from such notices."""
    if found.is_empty():
        return posts
    return _updated(posts, found.select("post_id", "reply_to").unique("post_id", keep="first"), "post_id")


class Joined(NamedTuple):
    """Some accounts' posts, and the profiles that had none to join."""

    posts: pl.DataFrame
    others: pl.DataFrame


def with_profiles(posts: pl.DataFrame, about: pl.DataFrame, *, lone_profiles: bool) -> Joined:
    """Put each account's latest profile on its posts, and all that it follows on the first.

    With `lone_profiles`, an account that has a profile and no post gets a row too, unless it is only
    known from another's list of follows.
    """
    names = [name for name in (*PROFILE, "bot") if name in about.columns]
    about = about.sort(VERSION, maintain_order=True) if VERSION in about.columns else about
    profiles = about.group_by("user", maintain_order=True).agg(
        pl.col(names).drop_nulls().last(), is_lone=(pl.col(NOTICE) == ABOUT_ACCOUNT).any()
    )
    others = profiles.join(posts, on="user", how="anti")
    if lone_profiles:
        firsts = about.join(others.filter("is_lone"), on="user", how="semi").unique("user", keep="first")
        posts = pl.concat([posts, firsts.select("user", "^row$")], how="diagonal")
        others = others.filter(~pl.col("is_lone"))
    if "bot" in names:  # a profile can mark posts as a bot's, but not clear them
        profiles = profiles.with_columns(pl.when("bot").then("bot"))
    posts = _updated(posts, profiles.drop("is_lone"), "user")
    if "followed" in about.columns:
        pairs = about.select("user", "followed").explode("followed", empty_as_null=False).drop_nulls()
        lists = pairs.unique().sort("followed").group_by("user").agg("followed")
        firsts = posts.select("user", first=pl.int_range(pl.len())).unique("user", keep="first")
        posts = posts.with_columns(first=pl.int_range(pl.len()))
        posts = _updated(posts, firsts.join(lists, on="user").drop("user"), "first").drop("first")
    friends = about.filter(pl.col(NOTICE).is_in([ABOUT_ACCOUNT, ABOUT_FRIEND]))
    return Joined(posts, others.join(friends, on="user", how="semi").drop("is_lone"))


def _updated(posts: pl.DataFrame, values: pl.DataFrame, key: str) -> pl.DataFrame:
    """The posts with the values of their key, where those are not null."""
    new = posts.select(key).join(values, on=key, how="left", maintain_order="left").drop(key)
    return posts.with_columns(
        column.zip_with(column.is_not_null(), posts[column.name]) if column.name in posts.columns else column
        for column in new
    )
