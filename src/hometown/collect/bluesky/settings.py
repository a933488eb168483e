"""What a collection takes from Bluesky: posts by time, language and topic, or the authors of a corpus."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from numbers import Real

from hometown.collect.settings import Settings, language_tags
from hometown.core.dates import Period
from hometown.core.errors import OptionError


class BlueskySettings(Settings, frozen=True, kw_only=True):
    """The choices that a folder is bound to. The minutes and the further stages may change between runs."""

    network = "bluesky"

    start: datetime | None
    """None for the moment of the first run."""
    lang: tuple[str, ...]
    matching: str | None
    authors_of: bool

    def takes_language(self, tags: Sequence[str] | None) -> bool:
        """Whether any of a post's tags is wanted. `de` takes `de-AT` too, but `pt-BR` does not take `pt`."""
        return not self.lang or any(
            f"{tag}-".lower().startswith(f"{wanted}-".lower()) for tag in tags or () for wanted in self.lang
        )


def checked_settings(
    *,
    minutes: float | None,
    start: str | date | None,
    lang: str | Sequence[str] | None,
    matching: str | None,
    has_corpus: bool,
) -> BlueskySettings:
    """The user's choices in one spelling, or a refusal."""
    if has_corpus == (minutes is not None):
        raise OptionError("Give either --minutes, to take posts from the stream, or --authors-of.")
    if has_corpus and (start, lang, matching) != (None, None, None):
        raise OptionError("--from, --lang and --matching select from the stream, which --authors-of skips.")
    if minutes is not None and not (isinstance(minutes, Real) and 0 < minutes < math.inf):
        raise OptionError("--minutes must be a number above 0.")
    first = Period.of(start, None).start
    return BlueskySettings(
        start=first and first.astimezone(UTC),
        lang=language_tags(lang),
        matching=matching,
        authors_of=has_corpus,
    )
