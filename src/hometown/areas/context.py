"""What a method or a kind of evidence is given, and the form in which it saves what it learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.accounts import FLAGS, TAG_FIELDS, AccountTables
from hometown.areas.candidates import CandidateAreas
from hometown.areas.labels import NO_LABELS, has_tags, in_areas
from hometown.areas.profiles import Profiles
from hometown.areas.tags import VisitorModel
from hometown.core.arrays import Arrays
from hometown.core.partitions import Partitions
from hometown.io.posts.schema import PROFILE

_TEXT = ".json"


@dataclass(frozen=True)
class AreaData:
    """What all methods and folds share."""

    posts: Partitions
    """`user`, `time`, `lat`, `lon`, `text` and the other fields that evidence reads; any may be null.

    Bots' posts and reposts have no text, point or place tag. Nor has an account that is being
    evaluated any point or place tag, so a fit may learn from every geotagged post that it finds here.
    """
    accounts: AccountTables
    """The same posts summed up by account, which is far quicker to go through."""
    labelled: pl.DataFrame
    """The labels that a saved model may use. A fit uses only those that it is given."""
    profiles: Profiles
    visitors: VisitorModel
    filled: frozenset[str]
    """The fields that some post has."""
    stations: CandidateAreas | None
    weather: pl.DataFrame | None
    """What `hometown.io.weather.read_weather` returned."""
    radius_km: float
    seed: int
    cache: dict[str, Any] = field(default_factory=dict)
    """Room for what depends on neither labels, candidates nor geotags."""
    is_evaluation: bool = False
    """Methods are being scored, so a saved model that does not suit the corpus is used all the same."""

    @property
    def has_text(self) -> bool:
        """Some post has something to learn from: text, a mention, or a field of another kind of evidence."""
        return bool(self.filled - {"user", "time", "flair", *PROFILE, *FLAGS, *TAG_FIELDS})

    @property
    def has_tags(self) -> bool:
        return has_tags(self.filled)

    def context(self, candidates: CandidateAreas, labels: pl.DataFrame, seed: int) -> "Context":
        """The view of a fit or a saved model that has these candidates and may use these labels."""
        labelled = in_areas(labels, candidates, seed)
        shared = self.cache, labelled, self.profiles, self.visitors, self.filled
        return Context(self.posts, self.accounts, candidates, self.weather, seed, *shared)


@dataclass(frozen=True)
class Context:
    """The `AreaData` with the candidate areas of one fit."""

    posts: Partitions
    accounts: AccountTables
    candidates: CandidateAreas
    weather: Any = None
    seed: int = 0
    cache: dict[str, Any] = field(default_factory=dict)
    labelled: pl.DataFrame = field(default_factory=NO_LABELS.clone)
    """All the labels that may be used, as `in_areas` gives them."""
    profiles: Profiles = field(default_factory=Profiles)
    visitors: VisitorModel = field(default_factory=VisitorModel)
    filled: frozenset[str] = frozenset()

    @property
    def has_text(self) -> bool:
        """Some post has text or names an account."""
        return bool(self.accounts.table["texts"].sum() or self.accounts.mentions.height)


class Saved(NamedTuple):
    """One part of a model file."""

    settings: dict[str, Any]
    """Anything that JSON can hold."""
    arrays: Arrays
    """Numbers or fixed-width strings, never objects."""


def under(part: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """The arrays, named as belonging to a part."""
    return {f"{part}/{name}": array for name, array in arrays.items()}


def arrays_under(arrays: Mapping[str, NDArray[Any]], part: str) -> Arrays:
    """Undo `under`."""
    return {
        name.removeprefix(f"{part}/"): array for name, array in arrays.items() if name.startswith(f"{part}/")
    }


def to_arrays(table: pl.DataFrame, part: str) -> Arrays:
    """An array for each column. One of text becomes the bytes of a JSON list."""
    arrays = {}
    for column in table:
        if column.dtype == pl.String:
            arrays[column.name + _TEXT] = np.frombuffer(msgspec.json.encode(column.to_list()), np.uint8)
        else:
            arrays[column.name] = column.to_numpy()
    return under(part, arrays)


def from_arrays(arrays: Mapping[str, NDArray[Any]], part: str) -> pl.DataFrame:
    """Undo `to_arrays`."""
    return pl.DataFrame(
        pl.Series(name.removesuffix(_TEXT), msgspec.json.decode(array.tobytes()), pl.String)
        if name.endswith(_TEXT)
        else pl.Series(name, array)
        for name, array in arrays_under(arrays, part).items()
    )
