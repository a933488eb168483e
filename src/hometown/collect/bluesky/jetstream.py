"""One connection to Jetstream, in either version of its protocol.

The cursor is a time, since a sequence number holds only on the server that gave it.
"""

import logging
from collections.abc import Generator
from typing import NamedTuple

import httpx
import msgspec
from websockets.exceptions import InvalidProxy, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from hometown.collect.bluesky.client import failure
from hometown.collect.bluesky.lines import UNREADABLE
from hometown.collect.connections import TIMEOUT_S, UNUSABLE_PROXY, harmless, is_loopback
from hometown.collect.pacing import PassingError
from hometown.core.errors import CollectError, InputError
from hometown.io.posts.formats.bluesky import POST, PROFILE
from hometown.io.posts.formats.dumps import microseconds

STREAM_URL = "wss://jetstream.us-east.bsky.network"
REPLAY_HOURS = 36
# Bluesky has many posts a second, so such a silence is a fault, and such a leap a gap.
SILENCE_S = 15
_LEAP_US = 10 * 10**6
# Another server behind the same name sees each event at a slightly different time.
_REWIND_US = 3 * 10**6

_METHOD = "/xrpc/network.bsky.jetstream.subscribeEvents"
_LARGEST_EVENT_BYTES = 2**20
_MOST_STRANGE_FRAMES = 100
# At level DEBUG, websockets logs each frame's text.
_NO_LOG = logging.Logger(__name__, logging.CRITICAL + 1)


class Event(NamedTuple):
    """A frame, and when the server saw its event. A frame that cannot be read has the time before it."""

    time_us: int
    frame: bytes
    follows_gap: bool
    """The server could not replay the time between the cursor and this event."""


class SilenceError(PassingError):
    """The connection is open, and nothing comes."""


class _Payload(msgspec.Struct, gc=False):
    time: str | None = None
    witnessed: str | None = msgspec.field(default=None, name="witnessedAt")
    name: str | None = None


class _Frame(msgspec.Struct, gc=False):
    """Version 1 has a time, and version 2 a payload or an error."""

    time_us: int | None = None
    payload: _Payload = msgspec.field(default_factory=_Payload)
    error: str | None = None


_DECODER = msgspec.json.Decoder(_Frame)


def events(url: httpx.URL, since_us: int | None) -> Generator[Event, None, None]:
    """The posts, profiles and account events from a little before `since_us`, or else from now, on.

    It ends only by raising: a `PassingError` if another connection may do better.
    """
    try:
        with connect(
            _address(url, since_us),
            proxy=None if is_loopback(url) else True,
            open_timeout=TIMEOUT_S,
            ping_interval=None,
            close_timeout=0,  # the server's goodbye would come after all that it has sent ahead
            max_size=2 * _LARGEST_EVENT_BYTES,
            logger=_NO_LOG,
        ) as connection:
            yield from _received(connection, since_us)
    except InvalidStatus as error:
        answer = error.response
        raise failure(answer.status_code, bytes(answer.body or b""), option="--stream-url") from None
    except (InvalidProxy, ImportError):
        raise InputError(UNUSABLE_PROXY) from None
    except (WebSocketException, OSError, EOFError) as error:
        raise PassingError(f"The stream's connection failed ({harmless(str(error))})") from None


def _address(url: httpx.URL, since_us: int | None) -> str:
    path = url.path.rstrip("/")
    if is_version_1 := path.endswith("/subscribe"):
        url = url.copy_with(path=path)
    else:
        url = url.copy_with(path=path.removesuffix(_METHOD).removesuffix("/xrpc") + _METHOD)
    # Events about accounts come whatever the collections are.
    collections = "wantedCollections" if is_version_1 else "collections"
    url = url.copy_merge_params({collections: [POST, PROFILE], "maxMessageSizeBytes": _LARGEST_EVENT_BYTES})
    return str(url if since_us is None else url.copy_add_param("cursor", since_us - _REWIND_US))


def _received(connection: ClientConnection, since_us: int | None) -> Generator[Event, None, None]:
    last_us, strange_frames, leap_us = 0, 0, _LEAP_US
    while strange_frames < _MOST_STRANGE_FRAMES:
        try:
            data = connection.recv(SILENCE_S, decode=False)
        except TimeoutError:
            raise SilenceError(f"The stream was silent for {SILENCE_S:g} s") from None
        try:
            frame = _DECODER.decode(data)
        except UNREADABLE:
            frame = _Frame()
        if frame.error:
            raise PassingError(f"The stream ended with an error ({harmless(frame.error)})")
        payload = frame.payload
        if time_us := frame.time_us or microseconds(payload.witnessed or payload.time):
            # Version 1 skips ahead without a word.
            follows_gap = not last_us and since_us is not None and time_us > since_us + leap_us
            last_us, strange_frames = time_us, 0
            if since_us is None or time_us >= since_us - _REWIND_US:
                yield Event(time_us, data, follows_gap)
        else:
            strange_frames += 1
            if payload.name == "OutdatedCursor":
                leap_us = 0
            elif last_us and not payload.name:
                yield Event(last_us, data, False)
    raise CollectError("The stream does not send Jetstream's events. Check --stream-url.")
