"""Labelled candidates to fit the ranker on: as found, in altered copies, and simulated."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import distance_m
from hometown.core.partitions import Spilled, in_memory
from hometown.homes.candidates import Survey, find_candidates, survey
from hometown.homes.clustering import PLACE_RADIUS_M
from hometown.homes.crowd import Crowd
from hometown.homes.variations import Labelled
from hometown.homes.visits import Visits


class Examples(NamedTuple):
    """Account `a` has `sizes[a]` rows of `inputs` and `is_home`, one for each candidate."""

    users: pl.Series
    sizes: NDArray[np.int64]
    features: list[str]
    inputs: NDArray[np.float32]
    is_home: NDArray[np.bool_]

    def only(self, accounts: NDArray[np.bool_]) -> "Examples":
        rows = np.repeat(accounts, self.sizes)
        return Examples(
            self.users.filter(accounts),
            self.sizes[accounts],
            self.features,
            self.inputs[rows],
            self.is_home[rows],
        )


def joined(parts: Sequence[Examples]) -> Examples:
    """Several sets of examples as one."""
    return Examples(
        pl.concat(part.users for part in parts),
        np.concatenate([part.sizes for part in parts]),
        parts[0].features,
        np.concatenate([part.inputs for part in parts]),
        np.concatenate([part.is_home for part in parts]),
    )


def find_examples(surveyed: Survey, known: pl.DataFrame) -> Examples:
    """The candidates of the labelled accounts; the other accounts make up the crowd."""
    return joined(
        list(surveyed.visits.map(partial(_labelled, known, surveyed.crowd), label="Describing places"))
    )


def examples_of(corpus: Labelled) -> Examples:
    """The same, for posts in memory."""
    return find_examples(survey(in_memory(corpus.posts.with_columns(bot=False))), corpus.known)


def _labelled(known: pl.DataFrame, crowd: Crowd | Spilled, visits: Visits) -> Examples:
    candidates = find_candidates(crowd, visits)
    sizes = np.diff(candidates.starts)
    homes = candidates.users.to_frame().join(
        known.with_columns(known=True), on="user", how="left", maintain_order="left"
    )
    home_lat, home_lon = (np.repeat(homes[name].to_numpy(), sizes) for name in ("lat", "lon"))
    is_home = distance_m(candidates.lat, candidates.lon, home_lat, home_lon) <= PLACE_RADIUS_M
    inputs = np.column_stack(list(candidates.features.values()))
    examples = Examples(candidates.users, sizes, list(candidates.features), inputs, is_home)
    return examples.only(homes["known"].is_not_null().to_numpy() & (sizes > 0))
