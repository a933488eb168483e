"""A loopback stand-in for Jetstream and Bluesky's public API, written from their lexicons and source.

It shares no code with the client. test_lexicons.py checks its replies with the `atproto` package's models.
"""

import json
import logging
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from collect.bluesky.network import CID, OPT_OUT, START_US, iso, tid
from collect.stand_in import FakeClock, Handler, Reply
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

SUBSCRIBE = "network.bsky.jetstream.subscribeEvents"
_NO_LOG = logging.Logger("stand-in", logging.CRITICAL + 1)


@dataclass
class Request:
    method: str
    parameters: dict
    at: float
    reply: Reply | None = None

    def one(self, name, default=None):
        return self.parameters.get(name, [default])[0]


class Drop:
    """In a stream's script: cut the connection with no goodbye."""


class Stall:
    """In a stream's script: send no more, and stay open."""


def refusal(error, message):
    return Reply(400, {"error": error, "message": message})


def frame_of(event, number, version):
    time_us, did, kind, body = event
    if version == 1:
        return None if kind == "sync" else {"did": did, "time_us": time_us, "kind": kind, kind: body}
    about = {"$type": f"{SUBSCRIBE}#{kind}", "seq": number, "did": did, "time": iso(time_us)}
    payload = about | {"witnessedAt": iso(time_us)} | (body if kind == "commit" else {kind: body})
    return {"$type": "message", "payload": payload}


class Bluesky:
    """`fault(request)` may return a Reply to send instead, also to a stream's handshake.

    `script(frames)` gives what one connection sends. The stream is live at the start of the period.
    """

    def __init__(self, network):
        self.clock, self.requests, self.connections = FakeClock(), [], []
        assert self.clock.now * 1e6 == START_US
        self.fault, self.script = lambda _: None, lambda frames: frames
        self.oldest_us, self.skew_us, self.page_size = 0, 0, 100
        self.window_limit, self.window_s, self.send_limits = 3000, 300, True
        self._window_start, self._used = 0.0, 0
        self.hold(network)
        self._api = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._api.stand_in = self
        self._stream = serve(
            self._send_events,
            "127.0.0.1",
            0,
            process_request=self._handshake,
            compression=None,
            close_timeout=0.1,
            logger=_NO_LOG,
        )
        self.api_url = f"http://127.0.0.1:{self._api.server_port}"
        self.stream_url = f"ws://127.0.0.1:{self._stream.socket.getsockname()[1]}"
        self.options = {"api_url": self.api_url, "stream_url": self.stream_url, "clock": self.clock}
        threading.Thread(target=self._api.serve_forever, args=(0.01,), daemon=True).start()
        threading.Thread(target=self._serve_stream, daemon=True).start()

    def _serve_stream(self):
        with suppress(OSError, ValueError):  # closed before it began
            self._stream.serve_forever()

    def hold(self, network):
        self.network = network

    def close(self):
        self._api.shutdown()
        self._api.server_close()
        self._stream.shutdown()

    def asked(self, method):
        return [request for request in self.requests if request.method.endswith(method)]

    # The stream

    def _request(self, path):
        address = urlsplit(path)
        return Request(address.path.removeprefix("/xrpc/"), parse_qs(address.query), self.clock.time())

    def _handshake(self, connection, handshake):
        request = self._request(handshake.path)
        self.connections.append(request)
        reply = self.fault(request)
        if request.method not in (SUBSCRIBE, "/subscribe"):
            reply = Reply(404, "404 page not found")
        elif request.method == SUBSCRIBE and "wantedCollections" in request.parameters:
            reply = refusal("InvalidRequest", "use collections")
        body = reply and (reply.body if isinstance(reply.body, str) else json.dumps(reply.body))
        return reply and connection.respond(reply.status, body)

    def frames(self, request):
        version = 2 if request.method == SUBSCRIBE else 1
        collections = request.parameters.get("collections" if version == 2 else "wantedCollections")
        kinds, cursor = request.parameters.get("kinds"), int(request.one("cursor", START_US))
        assert cursor >= 10**15, "a cursor is a time here"
        if cursor < self.oldest_us and version == 2:
            yield {"$type": "message", "payload": {"$type": f"{SUBSCRIBE}#info", "name": "OutdatedCursor"}}
        for number, (time_us, did, kind, body) in enumerate(self.network.events, 1):
            time_us += self.skew_us
            is_wanted = kind != "commit" or not collections or body["collection"] in collections
            if time_us >= max(cursor, self.oldest_us) and is_wanted and kind in (kinds or [kind]):
                yield from filter(None, [frame_of((time_us, did, kind, body), number, version)])

    def _send_events(self, connection):
        with suppress(ConnectionClosed, OSError):
            for frame in self.script(self.frames(self._request(connection.request.path))):
                if frame is Drop:
                    connection.socket.shutdown(socket.SHUT_WR)
                if frame in (Drop, Stall):
                    break
                connection.send(frame if isinstance(frame, str) else json.dumps(frame, ensure_ascii=False))
                if isinstance(frame, dict) and frame.get("$type") == "error":
                    return
            connection.recv()

    # The API

    def answer(self, path, authorization):
        request = self._request(path)
        self.requests.append(request)
        if request.at >= self._window_start + self.window_s:
            self._window_start, self._used = request.at, 0
        self._used += 1
        reset = self._window_start + self.window_s
        limits = {
            "RateLimit-Limit": self.window_limit,
            "RateLimit-Remaining": max(0, self.window_limit - self._used),
            "RateLimit-Reset": int(reset),
            "RateLimit-Policy": f"{self.window_limit};w={self.window_s}",
        }
        if self._used > self.window_limit:
            waiting = {"Retry-After": int(reset - request.at) + 1}
            request.reply = Reply(429, {"error": "RateLimitExceeded"}, limits | waiting)
        elif authorization:
            request.reply = refusal("InvalidToken", "Token could not be verified")
        elif reply := self.fault(request):
            request.reply = reply
        else:
            request.reply = self._serve(request)
            request.reply.headers = limits if self.send_limits else {}
        return request.reply

    def _serve(self, request):
        accounts = self.network.accounts
        if request.method in ("app.bsky.actor.getProfiles", "app.bsky.feed.getPosts"):
            names = request.parameters.get("actors") or request.parameters["uris"]
            if len(names) > 25:
                return refusal("InvalidRequest", "Error: must not have more than 25 elements")
            if "uris" in request.parameters:
                posts = [post for post in self.network.posts if post.uri in names and self._shows(post)]
                return Reply(200, {"posts": [self._post_view(post) for post in posts]})
            shown = [accounts[did] for did in reversed(names) if did in accounts and not accounts[did].status]
            return Reply(200, {"profiles": [self._detailed(account) for account in shown]})
        if request.method not in ("app.bsky.feed.getAuthorFeed", "app.bsky.graph.getFollows"):
            return Reply(501, {"error": "MethodNotImplemented"})
        account, is_feed = accounts.get(request.one("actor")), request.method.endswith("Feed")
        if not 1 <= int(request.one("limit", 50)) <= 100:
            return refusal("InvalidRequest", "Error: limit can not be greater than 100")
        if not account or account.status:
            return refusal(
                "InvalidRequest",
                "Profile not found" if is_feed else f"Actor not found: {request.one('actor')}",
            )
        return Reply(200, self._feed(account, request) if is_feed else self._follows(account, request))

    def _page(self, items, request):
        """It is cut before what is gone is dropped, so may be short or empty."""
        first = int(request.one("cursor", 0))
        after = first + min(int(request.one("limit", 50)), self.page_size)
        return items[first:after], {"cursor": str(after)} if after < len(items) else {}

    def _shows(self, post):
        return not post.is_deleted and not self.network.accounts[post.did].status

    def _feed(self, account, request):
        own = [(post.time_us, post, False) for post in account.posts]
        entries = sorted(
            [*own, *((post.time_us + 1, post, True) for post in account.reposts)], key=lambda one: -one[0]
        )
        entries, cursor = self._page(entries, request)
        return {"feed": [self._item(account, *entry) for entry in entries if self._shows(entry[1])]} | cursor

    def _item(self, account, time_us, post, is_repost):
        item = {"post": self._post_view(post)}
        if "reply" in post.record and self._shows(parent := self._linked(post.record["reply"]["parent"])):
            view = {"$type": "app.bsky.feed.defs#postView"} | self._post_view(parent)
            item["reply"] = {"root": view, "parent": view}
        if is_repost:
            item["reason"] = {
                "$type": "app.bsky.feed.defs#reasonRepost",
                "by": self._basic(account),
                "uri": f"at://{account.did}/app.bsky.feed.repost/{tid(time_us << 10)}",
                "indexedAt": iso(time_us),
            }
        return item

    def _linked(self, link):
        author = self.network.accounts[link["uri"].split("/")[2]]
        return next(post for post in author.posts if post.uri == link["uri"])

    def _post_view(self, post):
        about = {"uri": post.uri, "cid": CID, "author": self._basic(self.network.accounts[post.did])}
        view = about | {"record": post.record, "indexedAt": iso(post.time_us), "likeCount": 2}
        if "embed" in post.record and self._shows(quoted := self._linked(post.record["embed"]["record"])):
            inner = self._post_view(quoted)
            inner |= {"$type": "app.bsky.embed.record#viewRecord", "value": inner.pop("record")}
            view["embed"] = {"$type": "app.bsky.embed.record#view", "record": inner}
        return view

    def _follows(self, account, request):
        friends, cursor = self._page(account.follows, request)
        views = [self._view(friend) for friend in friends if not friend.status]
        return {"subject": self._view(account), "follows": views} | cursor

    def _basic(self, account):
        uri = f"at://{account.did}/app.bsky.actor.profile/self"
        label = {"src": account.did, "uri": uri, "val": OPT_OUT, "cts": iso(START_US)}
        return {"did": account.did, "handle": account.handle, "labels": [label] * account.opted_out}

    def _view(self, account):
        return self._basic(account) | {"description": account.bio, "indexedAt": iso(START_US)}

    def _detailed(self, account):
        posts = sum(not post.is_deleted for post in account.posts)
        return self._view(account) | {
            "followersCount": 7,
            "followsCount": len(account.follows),
            "postsCount": posts,
        }
