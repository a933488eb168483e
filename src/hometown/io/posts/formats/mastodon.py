"""Mastodon statuses. Ids differ from server to server, so accounts are named as user@server."""

from typing import Annotated, Any

import polars as pl

from hometown.io.posts.formats.dumps import DumpFormat, Record
from hometown.io.posts.statistics import ReadStatistics

_ESCAPES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&apos;": "'", "&nbsp;": " "}


class _Mention(Record):
    id: str | int | None = None
    acct: str | None = None
    url: str | None = None


class _Account(_Mention):
    bot: bool | None = None
    display_name: Annotated[str | None, "name"] = None
    note: Annotated[str | None, "bio"] = None
    followers_count: int | None = None
    following_count: int | None = None
    statuses_count: int | None = None


class _Original(Record):
    account: _Mention | None = None
    content: Annotated[str | None, "text"] = None


class _Quote(_Original):
    """Mastodon wraps the quoted status; other servers put it here bare."""

    quoted_status: _Original | None = None


class _Application(Record):
    name: str | None = None


class _Status(Record):
    uri: str | None = None
    account: _Account | None = None
    visibility: str | None = None
    created_at: Annotated[str | None, "time"] = None
    content: Annotated[str | None, "text"] = None
    language: Annotated[str | None, "language"] = None
    application: Annotated[_Application | None, "app"] = None
    mentions: Annotated[list[_Mention] | None, "mentions reply_to"] = None
    reblog: _Original | None = None
    quote: Annotated[_Quote | None, "is_quote quote_of"] = None
    in_reply_to_id: str | int | None = None
    in_reply_to_account_id: str | int | None = None
    reblogs_count: int | None = None
    replies_count: int | None = None
    favourites_count: int | None = None
    quotes_count: int | None = None


def _unpack(status: _Status, statistics: ReadStatistics) -> list[Any] | None:
    if not status.account:
        return None
    if status.visibility in ("public", "unlisted", None):
        return [status]
    statistics.skip("private and direct statuses")
    return []


def _address(account: Any) -> str | None:
    """A server leaves its own name off its own accounts, and others may know it by a shorter one.

    Only the host of the profile's page is the same wherever the status was collected.
    """
    host = account and account.url and account.url.partition("://")[2].partition("/")[0].removeprefix("www.")
    return f"{account.acct.partition('@')[0]}@{host}" if host and account.acct else account and account.acct


def _reply_to(status: _Status) -> str | None:
    if (parent := status.in_reply_to_account_id) is None:
        return None
    accounts = (status.account, *(status.mentions or ()))
    return next((_address(account) for account in accounts if account and account.id == parent), None)


def _plain(html: pl.Expr) -> pl.Expr:
    text = html.str.replace_all(r'<p class="quote-inline">.*?</p>', "")
    text = text.str.replace_all("</p>", "\n\n").str.replace_all(r"<br\s*/?>", "\n")
    return text.str.replace_all("<[^>]*>", "").str.replace_many(_ESCAPES)


FORMAT = DumpFormat(
    recognises=lambda keys: (
        keys.get("account", b"").startswith(b"{") and ("uri" in keys or "content" in keys)
    ),
    record=_Status,
    unpack=_unpack,
    fields={
        "user": lambda status: _address(status.account),
        "time": "created_at",
        "text": lambda status: (status.reblog or status).content,
        "post_id": "uri",
        "language": "language",
        "app": lambda status: status.application and status.application.name,
        "bot": "account.bot",
        "mentions": lambda status: [_address(account) for account in status.mentions or ()],
        "is_repost": lambda status: status.reblog is not None,
        "is_reply": lambda status: status.in_reply_to_id is not None,
        "is_quote": lambda status: status.quote is not None,
        "repost_of": lambda status: status.reblog and _address(status.reblog.account),
        "reply_to": _reply_to,
        "quote_of": lambda status: (
            status.quote and _address((status.quote.quoted_status or status.quote).account)
        ),
        "repost_count": "reblogs_count",
        "reply_count": "replies_count",
        "like_count": "favourites_count",
        "quote_count": "quotes_count",
        "handle": lambda status: (
            acct if "@" in (acct := status.account.acct or "") else _address(status.account)
        ),
        "name": "account.display_name",
        "bio": "account.note",
        "followers": "account.followers_count",
        "following": "account.following_count",
        "post_count": "account.statuses_count",
    },
    tidy={name: _plain(pl.col(name)) for name in ("text", "bio")},
)
