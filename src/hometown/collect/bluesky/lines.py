"""The lines of a collection's pages: what the reader makes of one, and those that stand for erased things."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from hometown.io.posts.formats.bluesky import FORMAT, OPT_OUT, POST, has_opted_out
from hometown.io.posts.formats.dumps import Notice, narrowed
from hometown.io.posts.schema import ABOUT_ACCOUNT, DELETE_ACCOUNT, DELETE_POST, FOLLOW
from hometown.io.posts.statistics import ReadStatistics

UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

# The protocol's syntax, and short enough for 25 to fit in an address.
DID = re.compile(r"did:[a-z]+:[a-zA-Z0-9._:%-]{0,280}[a-zA-Z0-9._-]")

_FIELDS = frozenset({"text", "language", "post_count", "following"})
_DECODER = msgspec.json.Decoder(narrowed(FORMAT.record, _FIELDS), strict=False)


class Kind(StrEnum):
    """What a line is."""

    POST = "post"
    RECENT_POST = "recent post"
    PROFILE = "profile"
    FOLLOWS = "follows"
    DELETION = "deletion"
    HIDDEN = "hidden"
    SHOWN = "shown"
    OPTED_OUT = "opted out"
    SYNC = "sync"


class Line(NamedTuple):
    """A line of JSON. It replaces an earlier one of the same account and key."""

    data: bytes
    kind: Kind
    account: str
    key: str
    """A post's address, or else the kind."""
    version: int
    """When the server saw it, in microseconds; 0 for a profile and for follows."""
    row: Any
    """As the reader unpacks it."""


def read_line(data: bytes) -> Line | None:
    """None for JSON that says nothing of use. Raises one of `UNREADABLE` if the reader could not take it."""
    # JSON has line breaks only between its values.
    data = data.translate(None, b"\r\n") + b"\n"
    assert FORMAT.unpack
    *_, row = FORMAT.unpack(_DECODER.decode(data), ReadStatistics()) or [None]
    if row is None or not (kind := _kind_of(row)):
        return None
    account, address = (row.user, row.post_id) if isinstance(row, Notice) else (row.did, row.uri)
    if not account or not DID.fullmatch(account):
        return None
    key = address if kind in (Kind.POST, Kind.RECENT_POST, Kind.DELETION) else kind
    if kind == Kind.FOLLOWS:
        key = f"{kind} {hash(data)}"
    return Line(data, kind, account, key, row.version or 0, row) if key else None


def _kind_of(row: Any) -> Kind | None:
    if isinstance(row, Notice):
        shown = Kind.SHOWN if row.is_undone else Kind.HIDDEN
        return {DELETE_POST: Kind.DELETION, DELETE_ACCOUNT: Kind.SYNC}.get(row.kind, shown)
    if has_opted_out(row.author):
        return Kind.OPTED_OUT
    if row.notice:
        return {ABOUT_ACCOUNT: Kind.PROFILE, FOLLOW: Kind.FOLLOWS}.get(row.notice)
    return Kind.RECENT_POST if row.view or row.is_repost else Kind.POST


def line_of(value: Any) -> Line | None:
    """The line for a part of an answer, or None if the reader could not take it."""
    try:
        return read_line(msgspec.json.encode(value))
    except UNREADABLE:
        return None


# These hold an id alone, in a form that the reader honours also for posts in another corpus.


def deletion(account: str, address: str, time_us: int) -> Line:
    """That a post is gone."""
    commit = {"operation": "delete", "collection": POST, "rkey": address.split("/", 4)[-1]}
    return _notice({"did": account, "time_us": time_us, "kind": "commit", "commit": commit})


def hiding(account: str, time_us: int) -> Line:
    """That the network no longer shows an account."""
    return _notice({"did": account, "time_us": time_us, "kind": "account", "account": {"active": False}})


def opt_out(account: str) -> Line:
    """That an account asks not to be shown to readers who are logged out."""
    return _notice({"profiles": [{"did": account, "labels": [{"val": OPT_OUT}]}]})


def _notice(value: dict[str, Any]) -> Line:
    line = line_of(value)
    assert line
    return line
