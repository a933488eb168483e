"""Mastodon's statuses and accounts. Ids differ by server, so accounts are named as user@server."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import polars as pl

from hometown.io.posts.formats.dumps import OTHER_EVENTS, DumpFormat, Notice, Record, microseconds
from hometown.io.posts.schema import ABOUT_ACCOUNT, ACCOUNT_LEFT_OUT, DELETE_POST, NOTICE, SERVER_ID, VERSION
from hometown.io.posts.statistics import HIDDEN, OPTED_OUT, ReadStatistics

_ESCAPES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&apos;": "'", "&nbsp;": " "}
# People name their profile's fields themselves. Where they were born, or are from, is no home.
_LOCATION_NAMES = re.compile(
    r"📍|🌍|🌎|🌏|🗺|🏠|🏡|🏙|"
    r"\b(loc|locat\w*|local\w*|lokal\w*|lokas\w*|lokat\w*|based?|home ?(town|base)|lives? in|living|"
    r"resid\w+|where(abouts)?|city|town|country|region|state|province|place|geo\w*|"
    r"(wohn|stand)?ort|wohn\w+|wo|stadt|(bundes)?land|zuhause|daheim|"
    r"lieu|où|ville|pays|région|emplacement|habite|"
    r"ubicaci[oó]n?|lugar|ciudad|ciutat|pa[ií]s|d[oó]nde|vivo|moro|onde|cidade|estado|"
    r"luogo|dove|città|paese|posizione|(woon)?plaats|stad|waar|plats|bor|bosted|sted|sijainti|\w*paikka\w*|"
    r"miasto|miejsce|město|bydliště|konum|şehir|kota|domisili|"
    r"местоположение|локация|город|страна|місто|країна|τοποθεσία|الموقع الجغرافي|المدينة|مکان|מיקום)\b|"
    r"^\W*home\W*$|場所|所在|住所|居住|在住|生息|现居|現居|位置|坐标|座標|城市|地域|地区|위치|지역|거주|ที่อยู่"
)
_NOT_HOME = re.compile(r"birth|born|origin|from|time|hora|geb[ou]rt|naiss|naci|nasc|work|find|else|fav|cach")


class _Mention(Record):
    id: str | int | None = None
    acct: str | None = None
    url: str | None = None


class _Field(Record):
    name: str | None = None
    value: str | None = None


class _Author(_Mention):
    noindex: bool | None = None
    suspended: bool | None = None
    limited: bool | None = None


class _Account(_Author):
    bot: bool | None = None
    group: bool | None = None
    display_name: Annotated[str | None, "name"] = None
    note: Annotated[str | None, "bio"] = None
    fields: Annotated[list[_Field] | None, "profile_location"] = None
    followers_count: int | None = None
    following_count: int | None = None
    statuses_count: int | None = None


class _Original(Record):
    account: _Author | None = None
    spoiler_text: Annotated[str | None, "text"] = None
    content: Annotated[str | None, "text"] = None


class _Quote(_Original):
    """Mastodon wraps the quoted status; other servers put it here bare."""

    quoted_status: _Original | None = None


class _Application(Record):
    name: str | None = None


class _Status(_Account):
    """It has an account's keys too, so that a line may be either."""

    uri: str | None = None
    account: _Account | None = None
    visibility: str | None = None
    created_at: Annotated[str | None, "time"] = None
    edited_at: str | None = None
    spoiler_text: Annotated[str | None, "text"] = None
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


class _Line(_Status):
    """A status, an account, an event of the stream, or the answer to a search or for a thread."""

    event: str | None = None
    payload: str | int | _Status | None = None
    statuses: list[_Status] | None = None
    ancestors: list[_Status] | None = None
    descendants: list[_Status] | None = None
    accounts: list[_Account] | None = None


class _Profile(_Status):
    """An account that came without a status."""


def _unpack(line: Any, statistics: ReadStatistics) -> list[Any] | None:
    if line.account:
        return _if_public(line, statistics)
    if line.acct:
        return [_Profile(account=line)]
    if line.event:
        return _unpack_event(line, statistics)
    lists = [one for one in (line.statuses, line.ancestors, line.descendants) if one is not None]
    if not lists:
        return None
    statuses = (status for one in lists for status in one if status.account)
    profiles = (_Profile(account=account) for account in line.accounts or ())
    return [*(item for status in statuses for item in _if_public(status, statistics)), *profiles]


def _unpack_event(line: Any, statistics: ReadStatistics) -> list[Any] | None:
    if line.event == "delete" and line.payload:
        return [Notice(DELETE_POST, None, _server_id(line.payload))]
    if line.event not in ("update", "status.update"):
        statistics.skip(OTHER_EVENTS)
        return []
    try:
        status = line.payload
        status = (
            msgspec.json.decode(status, type=_Status, strict=False) if isinstance(status, str) else status
        )
    except (msgspec.DecodeError, RecursionError):
        return None
    return _if_public(status, statistics) if getattr(status, "account", None) else None


def _if_public(status: Any, statistics: ReadStatistics) -> list[Any]:
    if status.visibility in ("public", None):
        return [status]
    statistics.skip("unlisted, private and direct statuses")
    # An edit cannot change who sees a status, but the profile beside it may have opted out.
    return [_Profile(account=status.account)] if _why_left_out(status.account) else []


def _server_id(number: str | int | None) -> str:
    return f"status {number}"  # which no other network's post or account is called


def _why_left_out(account: Any) -> str | None:
    return HIDDEN if account.suspended or account.limited else OPTED_OUT if account.noindex else None


def _text(status: Any) -> str | None:
    shown = status.reblog or status
    if shown.account and _why_left_out(shown.account):
        return None
    warning = shown.spoiler_text
    return f"<p>{warning.replace('<', '&lt;')}</p>{shown.content or ''}" if warning else shown.content


@lru_cache(maxsize=4_096)
def _names_a_location(name: str) -> bool:
    name = name.lower().replace("_", " ")
    return bool(_LOCATION_NAMES.search(name)) and not _NOT_HOME.search(name)


def _location(status: Any) -> str | None:
    fields = status.account.fields or ()
    return ", ".join(one.value for one in fields if one.name and one.value and _names_a_location(one.name))


def _recognises(keys: Mapping[str, bytes]) -> bool:
    if keys.get("account", b"").startswith(b"{"):
        return "uri" in keys or "content" in keys
    marks = (
        {"acct", "url", "note"},
        {"event", "payload"},
        {"ancestors", "descendants"},
        {"statuses", "hashtags"},
    )
    return any(mark <= keys.keys() for mark in marks)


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
    recognises=_recognises,
    record=_Line,
    unpack=_unpack,
    fields={
        "user": lambda status: _address(status.account),
        NOTICE: lambda status: ABOUT_ACCOUNT if type(status) is _Profile else None,
        ACCOUNT_LEFT_OUT: lambda status: _why_left_out(status.account),
        VERSION: lambda status: status.edited_at and microseconds(status.edited_at),
        SERVER_ID: lambda status: _server_id(status.id),
        "time": "created_at",
        "text": _text,
        "post_id": "uri",
        "language": "language",
        "app": lambda status: status.application and status.application.name,
        "bot": lambda status: status.account.bot or status.account.group,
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
        "profile_location": _location,
        "community": lambda status: (_address(status.account) or "").partition("@")[2],
        "followers": "account.followers_count",
        "following": "account.following_count",
        "post_count": "account.statuses_count",
    },
    tidy={name: _plain(pl.col(name)) for name in ("text", "bio", "profile_location")},
)
