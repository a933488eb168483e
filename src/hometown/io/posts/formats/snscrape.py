"""Tweets as snscrape writes them."""

from typing import Annotated, Any

import polars as pl

from hometown.io.posts.formats import unescaped
from hometown.io.posts.formats.dumps import OTHER_EVENTS, DumpFormat, Record, as_id
from hometown.io.posts.statistics import ReadStatistics


class _Id(Record):
    id: int | str | None = None


class _User(_Id, rename="camel"):
    username: Annotated[str | None, "handle"] = None
    displayname: Annotated[str | None, "name"] = None
    raw_description: Annotated[str | None, "bio"] = None
    location: Annotated[str | None, "profile_location"] = None
    followers_count: int | None = None
    friends_count: int | None = None
    statuses_count: int | None = None
    listed_count: int | None = None


class _Point(Record):
    latitude: float | None = None
    longitude: float | None = None


class _Place(Record, rename="camel"):
    full_name: str | None = None
    country_code: str | None = None


class _Original(Record, rename="camel"):
    user: _Id | None = None
    raw_content: Annotated[str | None, "text"] = None
    content: Annotated[str | None, "text"] = None


class _Tweet(_Id, rename="camel"):
    user: _User | None = None
    date: str | None = None
    raw_content: Annotated[str | None, "text"] = None
    content: Annotated[str | None, "text"] = None
    coordinates: Annotated[_Point | None, "lat"] = None
    place: _Place | None = None
    lang: Annotated[str | None, "language"] = None
    source_label: Annotated[str | None, "app"] = None
    mentioned_users: Annotated[list[_Id] | None, "mentions"] = None
    retweeted_tweet: _Original | None = None
    quoted_tweet: Annotated[_Original | None, "is_quote quote_of"] = None
    in_reply_to_tweet_id: int | str | None = None
    in_reply_to_user: Annotated[_Id | None, "reply_to"] = None
    retweet_count: int | None = None
    reply_count: int | None = None
    like_count: int | None = None
    quote_count: int | None = None


def _unpack(tweet: _Tweet, statistics: ReadStatistics) -> list[Any] | None:
    if not tweet.user:
        if not tweet.id:
            return None
        statistics.skip(OTHER_EVENTS)  # a profile, or the tombstone of a deleted tweet
        return []
    if not tweet.date:
        return None
    # With no true point, snscrape writes a corner of the place's box, and leaves the box out.
    if tweet.place and tweet.coordinates:
        tweet.coordinates = None
        statistics.remarks[
            "snscrape points count as place tags, since each may be a corner of its place"
        ] += 1
    return [tweet]


def _id(named: Any) -> str | None:
    return named and as_id(named.id)


FORMAT = DumpFormat(
    recognises=lambda keys: keys.get("user", b"").startswith(b"{") and "date" in keys and "id" in keys,
    record=_Tweet,
    unpack=_unpack,
    fields={
        "user": lambda tweet: _id(tweet.user),
        "time": "date",
        "lat": lambda tweet: tweet.coordinates and tweet.coordinates.latitude,
        "lon": lambda tweet: tweet.coordinates and tweet.coordinates.longitude,
        "text": lambda tweet: (source := tweet.retweeted_tweet or tweet).raw_content or source.content,
        "post_id": _id,
        "place_name": lambda tweet: tweet.place and tweet.place.full_name,
        "place_country": lambda tweet: tweet.place and tweet.place.country_code,
        "language": "lang",
        "app": "source_label",
        "mentions": lambda tweet: [_id(user) for user in tweet.mentioned_users or ()],
        "is_repost": lambda tweet: tweet.retweeted_tweet is not None,
        "is_reply": lambda tweet: tweet.in_reply_to_tweet_id is not None,
        "is_quote": lambda tweet: tweet.quoted_tweet is not None,
        "repost_of": lambda tweet: tweet.retweeted_tweet and _id(tweet.retweeted_tweet.user),
        "reply_to": lambda tweet: _id(tweet.in_reply_to_user) if tweet.in_reply_to_tweet_id else None,
        "quote_of": lambda tweet: tweet.quoted_tweet and _id(tweet.quoted_tweet.user),
        "repost_count": "retweet_count",
        "reply_count": "reply_count",
        "like_count": "like_count",
        "quote_count": "quote_count",
        "handle": "user.username",
        "name": "user.displayname",
        "bio": "user.raw_description",
        "profile_location": "user.location",
        "followers": "user.followers_count",
        "following": "user.friends_count",
        "post_count": "user.statuses_count",
        "listed_count": "user.listed_count",
    },
    tidy={"text": unescaped(pl.col("text"))},
)
