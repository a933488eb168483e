"""The bearer token: where it comes from, where it may go, and keeping it out of everything else."""

import ipaddress
import os
import re

import httpx

from hometown.core.errors import InputError

TOKEN_VARIABLE = "X_BEARER_TOKEN"

# A server may echo the token cut short, or with its percent signs decoded, so parts of it count too.
_TELLING_LENGTH = 10


class Token:
    """The bearer token in the environment. Its `repr` does not show it."""

    def __init__(self) -> None:
        secret = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not secret:
            raise InputError(f"{TOKEN_VARIABLE} is not set. Put your X app's bearer token in this variable.")
        if not re.fullmatch(r"[!-~]+", secret):
            raise InputError(
                f"{TOKEN_VARIABLE} holds a space, a line break or a character outside ASCII. "
                "Set it to the token alone."
            )
        self.header = {"Authorization": f"Bearer {secret}"}
        starts = range(max(1, len(secret) - _TELLING_LENGTH + 1))
        self._parts = {secret[start : start + _TELLING_LENGTH] for start in starts}

    def shows_in(self, text: str) -> bool:
        """Whether the text holds the token or a telling part of it."""
        return any(part in text for part in self._parts)

    def hide(self, text: str) -> str:
        """The text without the words that show the token."""
        return " ".join("[token]" if self.shows_in(word) else word for word in text.split())


def safe_url(api_url: str) -> httpx.URL:
    """The service's address, if the token can travel there unread. Messages do not repeat it."""
    try:
        url = httpx.URL(api_url.strip())
        usable = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or url.userinfo or url.query or url.fragment:
        raise InputError("--api-url must be a plain address, such as https://api.x.com.")
    if url.scheme == "http" and not is_loopback(url):
        raise InputError(
            "--api-url: plain HTTP would expose the token, so it is for loopback only. Use https://."
        )
    return url


def is_loopback(url: httpx.URL) -> bool:
    """Whether the address names this machine, with no name server's say in it."""
    try:
        return ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return url.host == "localhost"
