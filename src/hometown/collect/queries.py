"""The search queries of the two stages. Every term is built from checked values."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence

from hometown.collect.settings import Settings
from hometown.collect.tiles import tiles


def place_queries(settings: Settings) -> list[str]:
    """The queries for the posts geotagged in the country or box."""
    if settings.bbox is None:
        terms = [f"place_country:{settings.country}"]
    else:
        terms = [f"bounding_box:[{' '.join(map(_degrees, tile))}]" for tile in tiles(settings.bbox)]
    return [_query(pack, settings) for pack in _packs(terms, settings)]


def author_packs(authors: Iterable[str], settings: Settings) -> list[list[str]]:
    """The authors in the seed's random order, as many to a pack as one query holds."""
    order = sorted(authors, key=lambda author: hashlib.sha256(f"{settings.seed}:{author}".encode()).digest())
    return list(_packs(order, settings, prefix="from:"))


def timeline_query(authors: Sequence[str], settings: Settings) -> str:
    """The query for all posts of these authors."""
    return _query([f"from:{author}" for author in authors], settings)


def is_account_id(text: str) -> bool:
    """Whether an id from the service can stand in a query without adding to it."""
    return re.fullmatch(r"\w{1,32}", text, re.ASCII) is not None


def _degrees(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def _query(terms: Sequence[str], settings: Settings) -> str:
    """X binds AND (a space) tighter than OR, so each list of choices needs its brackets."""
    lists = [terms, [f"lang:{code}" for code in settings.lang]]
    return " ".join(f"({' OR '.join(any_of)})" if any_of[1:] else any_of[0] for any_of in lists if any_of)


def _packs(values: Iterable[str], settings: Settings, prefix: str = "") -> Iterator[list[str]]:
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
