"""The JSON that platforms and scrapers write. A format types the keys it uses; msgspec skips the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, reduce
from importlib import import_module
from operator import or_
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec
import polars as pl

from hometown.io.posts import schema

DUMPS = (
    *("bluesky", "flickr", "gnip", "mastodon", "reddit", "snscrape"),
    *("twitter_v1", "weibo", "x_compliance", "x_v2", "zeeschuimer"),
)
"""The modules beside this one that have a `FORMAT`."""

OTHER_EVENTS = "notices and events that are not posts"

ACCOUNT_EVENTS = {
    f"user_{'un' * is_undone}{verb}": (kind, is_undone)
    for verb, kind in (
        ("delete", schema.DELETE_ACCOUNT),
        ("protect", schema.PROTECT_ACCOUNT),
        ("suspend", schema.HIDE_ACCOUNT),
    )
    for is_undone in (False, True)
}
"""Twitter's events that hide an account or show it again, each with its notice's kind and `is_undone`."""

PROFILE = " ".join(schema.PROFILE)
PLACE = "place_name place_country place_west place_south place_east place_north"
COUNTS = "repost_count reply_count like_count quote_count"


class Record(msgspec.Struct, gc=False):
    """A JSON object. A key typed `Annotated[T, "text"]` is parsed only if the field `text` is asked for."""


class Notice(NamedTuple):
    """A request to delete or hide something."""

    kind: str
    user: str | None
    post_id: str | None = None
    at: str | None = None
    is_undone: bool = False
    """It takes back an earlier notice of its kind."""
    version: int | None = None
    """A deletion spares later versions."""


class Companion(NamedTuple):
    """A second file that describes a file's posts, such as their authors."""

    name_for: Callable[[str], str | None]
    record: type[Record]
    make_lookup: Callable[[list[Any]], Any]
    """Makes of its records what `unpack` gets as `lookup`."""


@dataclass(frozen=True)
class DumpFormat:
    """How to tell a format's records, find the posts in them, and fill each field."""

    recognises: Callable[[Mapping[str, bytes]], bool]
    """Given a record's keys, each with the first bytes of its value."""
    record: type[Record]
    unpack: Callable[..., list[Any] | None] | None
    """Given a record and the statistics, its posts and `Notice`s, or None if it is not of this format.

    A format whose every record is one post has none.
    """
    fields: Mapping[Any, str | Callable[[Any], Any]]
    """Each field's value for a post, or the quicker dotted path to it. A time may be text or a number.

    Under a tuple of names is a list of as many numbers, or None.
    """
    tidy: Mapping[str, pl.Expr] = field(default_factory=dict)
    """What is quicker done to a whole column. It may use other fields."""
    companion: Companion | None = None
    advice: str = ""
    """What to do if posts name no account."""


@cache
def load_format(name: str) -> DumpFormat:
    """The format of one of the `DUMPS`."""
    return import_module(f"{__package__}.{name}").FORMAT


def as_id(value: int | str | float | None) -> str | None:
    """An id as text. One that a float may have rounded is lost."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else None
    return None if value is None else str(value)


def microseconds(text: str | None) -> int | None:
    """Since 1970, of an ISO time that has a zone."""
    try:
        time = datetime.fromisoformat(text or "")
        return round(time.timestamp() * 1e6) if time.tzinfo else None
    except (ValueError, OverflowError):
        return None


@cache
def narrowed(kind: Any, fields: frozenset[str]) -> Any:
    """A type without the keys that no asked field needs. Reading such a key gives its default."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return reduce(or_, (narrowed(argument, fields) for argument in arguments))
    if origin is list:
        return origin[narrowed(arguments[0], fields)]
    if not (isinstance(kind, type) and issubclass(kind, Record)):
        return kind
    keys, skipped, hints = [], {}, get_type_hints(kind, include_extras=True)
    for key in msgspec.structs.fields(kind):
        hint = hints[key.name]
        plain, *serves = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if serves and not any(name in fields for names in serves for name in names.split()):
            skipped[key.name] = key.default
        else:
            keys.append(
                (key.name, narrowed(plain, fields), msgspec.field(default=key.default, name=key.encode_name))
            )
    return msgspec.defstruct(kind.__name__, keys, namespace=skipped, kw_only=True, gc=False)
