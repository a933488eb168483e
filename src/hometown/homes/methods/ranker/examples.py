"""Labelled candidates to fit the ranker on: as found, in altered copies, and simulated."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import distance_m
from hometown.core.partitions import in_memory
from hometown.homes.labels import HIT_M
from hometown.homes.methods.ranker.augmentation import LabelledPosts
from hometown.places.candidates import CandidatePlaces, CorpusPlaces, extract_places
from hometown.places.work_features import describe_work


class Examples(NamedTuple):
    """Account `a` has `sizes[a]` rows of `inputs` and `is_home`, one for each candidate.

    For the kind "work", here and in the fitting, the home is the work place.
    """

    users: pl.Series
    sizes: NDArray[np.int64]
    parts: NDArray[np.int64]
    """Which of the joined sets each account came from."""
    features: list[str]
    inputs: NDArray[np.float32]
    is_home: NDArray[np.bool_]

    @property
    def has_home(self) -> NDArray[np.bool_]:
        """Whether each account's home is among its candidates."""
        return np.logical_or.reduceat(self.is_home, self.sizes.cumsum() - self.sizes)

    def only(self, accounts: NDArray[np.bool_]) -> "Examples":
        rows = np.repeat(accounts, self.sizes)
        users, sizes, parts = self.users.filter(accounts), self.sizes[accounts], self.parts[accounts]
        return Examples(users, sizes, parts, self.features, self.inputs[rows], self.is_home[rows])


def joined(sets: Sequence[Examples]) -> Examples:
    """Several sets of examples as one."""
    return Examples(
        pl.concat(examples.users for examples in sets),
        np.concatenate([examples.sizes for examples in sets]),
        np.repeat(np.arange(len(sets)), [len(examples.sizes) for examples in sets]),
        sets[0].features,
        np.concatenate([examples.inputs for examples in sets]),
        np.concatenate([examples.is_home for examples in sets]),
    )


def find_examples(extracted: CorpusPlaces, known: pl.DataFrame, kind: str) -> Examples:
    """The candidates of the labelled accounts; the other accounts are their visitors."""
    examples = joined(list(extracted.map(partial(_labelled, known, kind), label="Describing places")))
    # Fitting draws batches by position, which must not depend on how the accounts were partitioned.
    order = examples.users.arg_sort().to_numpy()
    rows = np.argsort(np.repeat(np.argsort(order), examples.sizes), kind="stable")
    users, sizes = examples.users.gather(order), examples.sizes[order]
    return Examples(users, sizes, 0 * sizes, examples.features, examples.inputs[rows], examples.is_home[rows])


def examples_of(corpus: LabelledPosts, kind: str) -> Examples:
    """The same, for posts in memory."""
    return find_examples(extract_places(in_memory(corpus.posts.with_columns(bot=False))), corpus.known, kind)


def _labelled(known: pl.DataFrame, kind: str, candidates: CandidatePlaces) -> Examples:
    sizes = candidates.counts.sizes
    homes = candidates.visits.users.to_frame().join(
        known.with_columns(known=True), on="user", how="left", maintain_order="left"
    )
    home_lat, home_lon = (np.repeat(homes[name].to_numpy(), sizes) for name in ("lat", "lon"))
    is_home = distance_m(candidates.lat, candidates.lon, home_lat, home_lon) <= HIT_M
    features = candidates.features | (describe_work(candidates.counts) if kind == "work" else {})
    inputs = np.column_stack(list(features.values()))
    examples = Examples(candidates.visits.users, sizes, np.zeros_like(sizes), list(features), inputs, is_home)
    return examples.only(homes["known"].is_not_null().to_numpy() & (sizes > 0))
