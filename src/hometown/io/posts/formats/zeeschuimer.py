"""What X's web client receives, as Zeeschuimer saves it and 4CAT keeps it: a v1.1 status in a wrapping."""

from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Annotated, Any

from hometown.io.posts.formats.dumps import OTHER_EVENTS, DumpFormat, Record
from hometown.io.posts.formats.twitter_v1 import FORMAT as STATUSES
from hometown.io.posts.formats.twitter_v1 import Edits, Entities, Status, User
from hometown.io.posts.statistics import ReadStatistics


class _Profile(User):
    """X has moved a profile's keys out of `legacy` one by one, into several small objects."""

    followers: int | None = None
    following: int | None = None
    tweets: int | None = None


class _Account(Record):
    rest_id: str | None = None
    legacy: _Profile | None = None
    core: _Profile | None = None
    location: _Profile | None = None
    profile_bio: _Profile | None = None
    relationship_counts: _Profile | None = None
    tweet_counts: _Profile | None = None


class _AccountResult(Record):
    result: _Account | None = None


class _Core(Record):
    user_results: _AccountResult | None = None


class _Note(Record):
    text: Annotated[str | None, "text"] = None
    entity_set: Annotated[Entities | None, "mentions"] = None


class _NoteResult(Record):
    result: _Note | None = None


class _Notes(Record):
    note_tweet_results: _NoteResult | None = None


class _Words(Record):
    user_id_str: str | None = None
    full_text: Annotated[str | None, "text"] = None


class _Original(Record):
    legacy: _Words | None = None
    note_tweet: _Notes | None = None


class _Limited(_Original):
    tweet: _Original | None = None  # a post whose reach is limited lies one level deeper


class _Result(Record):
    result: _Limited | None = None


class _Legacy(Status):
    user_id_str: str | None = None
    retweeted_status_result: _Result | None = None


class _Tweet(Record):
    rest_id: str | None = None
    source: Annotated[str | None, "app"] = None
    core: _Core | None = None
    user: _Profile | None = None  # in searches up to 2023
    legacy: _Legacy | None = None
    note_tweet: _Notes | None = None
    edit_control: Edits | None = None
    quoted_status_result: Annotated[_Result | None, "is_quote quote_of"] = None


class _Item(_Tweet):
    tweet: _Tweet | None = None
    promoted: bool | None = None


class _Line(_Item):
    data: _Item | None = None


class _AsStatus:
    """A status's keys, with those that the wrapping holds put back."""

    def __init__(self, tweet: _Tweet, legacy: _Legacy) -> None:
        self._legacy = legacy
        self.id_str, self.source = tweet.rest_id or legacy.id_str, tweet.source or legacy.source
        self.user, self.extended_tweet, self.edit_history = (
            _user(tweet, legacy),
            _long_text(tweet),
            tweet.edit_control,
        )
        self.retweeted_status = _original(legacy.retweeted_status_result)
        self.quoted_status = _original(tweet.quoted_status_result)

    def __getattr__(self, key: str) -> Any:
        return getattr(self._legacy, key)


def _user(tweet: _Tweet, legacy: _Legacy) -> SimpleNamespace:
    account: Any = tweet.core and tweet.core.user_results and tweet.core.user_results.result
    homes = ("core", "location", "profile_bio", "relationship_counts", "tweet_counts", "legacy")
    parts = [part for part in (*(getattr(account, name, None) for name in homes), tweet.user) if part]

    def first(*keys: str) -> Any:
        return next(
            (value for part in parts for key in keys if (value := getattr(part, key)) is not None), None
        )

    return SimpleNamespace(
        id_str=legacy.user_id_str or (account and account.rest_id) or first("id_str"),
        id=None,
        **{key: first(key) for key in ("screen_name", "name", "description", "location", "listed_count")},
        followers_count=first("followers_count", "followers"),
        friends_count=first("friends_count", "following"),
        statuses_count=first("statuses_count", "tweets"),
    )


def _long_text(tweet: Any) -> SimpleNamespace | None:
    note = (
        tweet.note_tweet
        and tweet.note_tweet.note_tweet_results
        and tweet.note_tweet.note_tweet_results.result
    )
    return note and SimpleNamespace(full_text=note.text, entities=note.entity_set)


def _original(wrapped: _Result | None) -> SimpleNamespace | None:
    if not (wrapped and wrapped.result):
        return None
    tweet = wrapped.result.tweet or wrapped.result
    words = tweet.legacy or _Words()
    user = SimpleNamespace(id_str=words.user_id_str, id=None)
    return SimpleNamespace(user=user, full_text=words.full_text, text=None, extended_tweet=_long_text(tweet))


def _unpack(line: _Line, statistics: ReadStatistics) -> list[Any] | None:
    item = line.data or line
    tweet = item.tweet or item
    if item.promoted:
        statistics.skip("adverts")
        return []
    if tweet.legacy:
        return [_AsStatus(tweet, tweet.legacy)]
    if line.data or tweet.rest_id:
        statistics.skip(OTHER_EVENTS)  # the tombstone of a post that is gone
        return []
    return None


def _recognises(keys: Mapping[str, bytes]) -> bool:
    platform = keys.get("source_platform", b"")
    return platform in (b'"twitter.com"', b'"x.com"') or keys.get("legacy", b"").startswith(b"{")


FORMAT: DumpFormat = replace(STATUSES, recognises=_recognises, record=_Line, unpack=_unpack)
