"""The choices that a folder is bound to, and the checks that every network makes of them."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import ClassVar, Self

import msgspec

from hometown.core.errors import InputError
from hometown.core.messages import flag_of

_MOST_LANGUAGES = 10


class Settings(msgspec.Struct, frozen=True):
    """A network's subclass has a field for each such option."""

    network: ClassVar[str]

    def check_resumes(self, saved: Self, folder: Path, *, extend: bool) -> None:
        """Refuse to mix two collections in one folder."""
        if self.changes_from(saved):
            raise self.refusal(saved, folder, advice="name a new folder")

    def changes_from(self, saved: Self) -> list[str]:
        """The fields that differ."""
        return [name for name in self.__struct_fields__ if getattr(saved, name) != getattr(self, name)]

    def refusal(self, saved: Self, folder: Path, *, advice: str) -> InputError:
        """An error that names what the folder was started with."""
        before = ", ".join(_as_typed(name, getattr(saved, name)) for name in self.changes_from(saved))
        return InputError(
            f"{folder}: this collection has other settings ({before}). Repeat them to resume it, or {advice}."
        )


def _as_typed(name: str, value: object) -> str:
    option = flag_of(name)
    if value is True:
        return option
    if value is False or value in (None, ()):
        return f"no {option}"
    if isinstance(value, datetime):
        return f"{option} {value:%Y-%m-%dT%H:%M:%SZ}"
    return f"{option} {','.join(map(str, value)) if isinstance(value, tuple) else value}"


def language_tags(lang: str | Sequence[str] | None) -> tuple[str, ...]:
    """What `--lang` names, sorted and spelt as in BCP 47: es, pt-BR, zh-Hant."""
    tags = set()
    for typed in lang.split(",") if isinstance(lang, str) else lang or ():
        if not (parts := re.fullmatch(r"([a-z]{2,3})(-[a-z]{2,4})?", typed.strip().lower())):
            raise InputError("--lang must be language codes such as es, or es,en.")
        variant = parts[2] or ""
        tags.add(parts[1] + (variant.upper() if len(variant) == 3 else variant.title()))
    if len(tags) > _MOST_LANGUAGES:
        raise InputError(f"--lang takes at most {_MOST_LANGUAGES} languages.")
    return tuple(sorted(tags))
