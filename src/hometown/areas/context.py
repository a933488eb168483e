"""What the methods may look at: the corpus as the task prepares it, and one fit's view of that."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from hometown.areas.accounts import Accounts
from hometown.areas.candidates import CandidateAreas
from hometown.areas.profiles import Profiles
from hometown.areas.tags import Visitors
from hometown.core.partitions import Partitions


@dataclass(frozen=True)
class AreaData:
    """What all methods and folds share."""

    posts: Partitions
    """`user`, `time`, `lat`, `lon`, `text` and the other `hometown.areas.posts.FIELDS`; any may be null.

    Bots' posts and reposts have no text, point or place tag. Nor has an account that is being
    evaluated any point or place tag, so a fit may learn from every geotagged post that it finds here.
    """
    accounts: Accounts
    """The same posts summed up by account, which is far quicker to go through."""
    labelled: pl.DataFrame
    """The labels that a saved model may use. A fit uses only those that it is given."""
    profiles: Profiles
    visitors: Visitors
    has_text: bool
    """Some post has text or names an account."""
    has_tags: bool
    stations: CandidateAreas | None
    weather: pl.DataFrame | None
    """What `hometown.io.weather.read_weather` returned."""
    radius_km: float
    seed: int
    cache: dict[str, Any] = field(default_factory=dict)
    """Room for what depends on neither labels, candidates nor geotags."""
    is_evaluation: bool = False
    """Methods are being scored, so a saved model that does not suit the corpus is used all the same."""

    def context(self, candidates: CandidateAreas, seed: int) -> "Context":
        """The view of a fit or a saved model that has these candidates."""
        return Context(
            self.posts, self.accounts, candidates, self.weather, seed, self.cache, None, self.profiles
        )


@dataclass(frozen=True)
class Context:
    """The `AreaData` with the candidate areas of one fit."""

    posts: Partitions
    accounts: Accounts
    candidates: CandidateAreas
    weather: Any = None
    seed: int = 0
    cache: dict[str, Any] = field(default_factory=dict)
    labelled: pl.DataFrame | None = None
    """When a saved model is applied: the labels that the new corpus has, as for `Evidence.fit`."""
    profiles: Profiles = field(default_factory=Profiles)

    @property
    def has_text(self) -> bool:
        """Some post has text or names an account."""
        return bool(self.accounts.table["texts"].sum() or self.accounts.mentions.height)
