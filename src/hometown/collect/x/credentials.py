"""The bearer token: where it comes from, and keeping it out of everything else."""

import os
import re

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
