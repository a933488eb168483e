"""What a collection asks X for: the user's checked settings, and the queries built from them alone."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from hometown.collect.settings import Settings, language_tags
from hometown.core.dates import Period
from hometown.core.errors import InputError, OptionError
from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.options import Box, check_whole, checked_box

QUERY_LENGTH = 1024
_QUERY_LENGTHS = range(256, 4096 + 1)
# X keeps the withdrawn codes of Hebrew and Indonesian.
_X_LANGUAGE_CODES = {"he": "iw", "id": "in"}
# X refuses an end time nearer to the present than this.
_LAG_S = 10

# X wants each side under 25 miles, which is 40,234 m.
_SIDE_M = 40_000
# A tagged place matches only if it lies whole in one tile, so neighbours share a strip.
_OVERLAP = 0.25
_MOST_TILES = 1000


class XSettings(Settings, frozen=True, kw_only=True):
    """The choices that a folder is bound to. They are safe to put into queries as they are."""

    network = "x"

    country: str | None
    bbox: Box | None
    start: datetime
    end: datetime
    """Not included."""
    lang: tuple[str, ...]
    max_posts: int
    seed: int
    query_length: int

    def check_resumes(self, saved: Self, folder: Path, *, extend: bool) -> None:
        """With `extend`, the budget may rise."""
        if self.changes_from(saved) != ["max_posts"] or self.max_posts < saved.max_posts:
            super().check_resumes(saved, folder, extend=extend)
        elif not extend:
            raise self.refusal(saved, folder, advice="add --extend to raise its budget")


def checked_settings(
    *,
    country: str | None,
    bbox: str | Sequence[float] | None,
    start: str | date | None,
    end: str | date | None,
    lang: str | Sequence[str] | None,
    max_posts: int | None,
    seed: int,
    query_length: int,
    now: float,
) -> XSettings:
    """The user's choices in one spelling, or a refusal. Messages name the option, never its value."""
    if (country is None) == (bbox is None):
        raise OptionError("Name the place with either --country or --bbox.")
    if start is None or end is None or max_posts is None:
        raise OptionError("X needs a period and a budget: give --from, --to and --max-posts.")
    check_whole("budget, --max-posts,", max_posts, least=1)
    if query_length not in _QUERY_LENGTHS:
        raise InputError(f"--query-length must be from {_QUERY_LENGTHS[0]} to {_QUERY_LENGTHS[-1]}.")
    first, after = _period(start, end, now)
    return XSettings(
        country=None if country is None else _country(country),
        bbox=None if bbox is None else _box(bbox),
        start=first,
        end=after,
        lang=_languages(lang),
        max_posts=int(max_posts),
        seed=int(seed),
        query_length=int(query_length),
    )


def _country(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}", code.strip()):
        raise InputError("--country must be a two-letter ISO 3166 code, such as PA or GB.")
    return code.strip().upper()


def _box(bbox: str | Sequence[float]) -> Box:
    box = checked_box("--bbox", bbox)
    tiles(box)  # refuses a box that is too large
    return box


def _languages(lang: str | Sequence[str] | None) -> tuple[str, ...]:
    parts = (tag.partition("-") for tag in language_tags(lang))
    return tuple(sorted({_X_LANGUAGE_CODES.get(code, code) + dash + rest for code, dash, rest in parts}))


def _period(start: str | date, end: str | date, now: float) -> tuple[datetime, datetime]:
    period = Period.of(start, end)
    if period.start is None or period.end is None:
        raise InputError("Give the period with both --from and --to.")
    first, after = (bound.astimezone(UTC).replace(microsecond=0) for bound in (period.start, period.end))
    if after.timestamp() > now - _LAG_S:
        raise InputError("The period has not ended yet, so it cannot be priced. Give an earlier --to (UTC).")
    return first, after


# The queries of the two stages


def place_queries(settings: XSettings) -> list[str]:
    """The queries for the posts geotagged in the country or box."""
    if settings.bbox is None:
        terms = [f"place_country:{settings.country}"]
    else:
        terms = [f"bounding_box:[{' '.join(map(_degrees, tile))}]" for tile in tiles(settings.bbox)]
    return [_query(pack, settings) for pack in _packs(terms, settings)]


def author_packs(authors: Iterable[str], settings: XSettings) -> list[list[str]]:
    """The authors in the seed's random order, as many to a pack as one query holds."""
    order = sorted(authors, key=lambda author: hashlib.sha256(f"{settings.seed}:{author}".encode()).digest())
    return list(_packs(order, settings, prefix="from:"))


def timeline_query(authors: Sequence[str], settings: XSettings) -> str:
    """The query for all posts of these authors."""
    return _query([f"from:{author}" for author in authors], settings)


def is_account_id(text: str) -> bool:
    """Whether an id from the service can stand in a query without adding to it."""
    return re.fullmatch(r"\w{1,32}", text, re.ASCII) is not None


def _degrees(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _query(terms: Sequence[str], settings: XSettings) -> str:
    """X binds AND (a space) tighter than OR, so each list of choices needs its brackets."""
    lists = [terms, [f"lang:{code}" for code in settings.lang]]
    return " ".join(f"({' OR '.join(any_of)})" if any_of[1:] else any_of[0] for any_of in lists if any_of)


def _packs(values: Iterable[str], settings: XSettings, prefix: str = "") -> Iterator[list[str]]:
    pack: list[str] = []
    terms: list[str] = []
    for value in values:
        terms.append(prefix + value)
        if pack and len(_query(terms, settings)) > settings.query_length:
            yield pack
            pack, terms = [], terms[-1:]
        pack.append(value)
    if pack:
        yield pack


def tiles(box: Box) -> list[Box]:
    """Boxes small enough for X's `bounding_box:` that cover this box and nothing else."""
    spans = [(box.west, box.east)] if box.west < box.east else [(box.west, 180.0), (-180.0, box.east)]
    side = _SIDE_M / METRES_PER_DEGREE
    found = []
    for south, north in _cover(box.south, box.north, side):
        widest_lat = max(south, -north, 0)
        width = side / math.cos(math.radians(widest_lat))
        found += [Box(west, south, east, north) for span in spans for west, east in _cover(*span, width)]
        if len(found) > _MOST_TILES:
            raise InputError(
                f"--bbox needs over {_MOST_TILES} of the 25-mile boxes that X searches. Check that its order "
                "is west,south,east,north; for a large area, use --country."
            )
    return found


def _cover(low: float, high: float, side: float) -> list[tuple[float, float]]:
    spare = high - low - side
    if spare <= 0:
        return [(low, high)] if low < high else []
    steps = math.ceil(spare / (side * (1 - _OVERLAP)))
    starts = [low + spare * step / steps for step in range(steps)]
    return [(start, start + side) for start in starts] + [(high - side, high)]
