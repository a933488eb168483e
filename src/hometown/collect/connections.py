"""Which addresses may be used, how they are reached, and what may be repeated of their answers."""

import ipaddress
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from hometown.core.errors import InputError

TIMEOUT_S = 60
UNUSABLE_PROXY = "The environment names a proxy that cannot be used. Set an HTTP one, or none."
_PLAIN_SCHEMES = {"https": "http", "wss": "ws"}


def safe_url(address: str, *, option: str, example: str) -> httpx.URL:
    """An address of the example's kind, if nobody on the way can read it. Messages do not repeat it."""
    encrypted = httpx.URL(example).scheme
    plain = _PLAIN_SCHEMES[encrypted]
    try:
        url = httpx.URL(address.strip())
        usable = url.scheme in (plain, encrypted) and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or url.userinfo or url.query or url.fragment:
        raise InputError(f"{option} must be a plain address, such as {example}.")
    if url.scheme == plain and not is_loopback(url):
        raise InputError(
            f"{option}: others could read {plain}://, so it is for loopback only. Use {encrypted}://."
        )
    return url


def is_loopback(url: httpx.URL) -> bool:
    """Whether the address names this machine, with no name server's say in it."""
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"


@contextmanager
def connect(url: httpx.URL, headers: Mapping[str, str]) -> Iterator[httpx.Client]:
    """A connection that takes the headers to this address alone, and logs no query."""
    try:
        # A proxy sees only an encrypted tunnel for HTTPS, but would read plain HTTP.
        http = httpx.Client(
            base_url=url,
            headers=headers,
            timeout=TIMEOUT_S,
            follow_redirects=False,
            trust_env=not is_loopback(url),
        )
    except (ValueError, ImportError, httpx.InvalidURL):
        raise InputError(UNUSABLE_PROXY) from None

    def names_no_accounts(record: logging.LogRecord) -> bool:
        return str(http.base_url) not in record.getMessage()

    logging.getLogger("httpx").addFilter(names_no_accounts)
    try:
        with http:
            yield http
    finally:
        logging.getLogger("httpx").removeFilter(names_no_accounts)


def harmless(text: str) -> str:
    """A server's words, cut short, without account ids or terminal codes."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:2000])
    return re.sub(r"(from|did)(:|%3A)[\w:%.-]+|\d{5,}", "[id]", printable)[:300]
