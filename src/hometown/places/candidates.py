"""Each account's candidate places, described for the ranker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Floats, Ints
from hometown.core.partitions import Held, Partitions, Spilled, load
from hometown.places.clustering import PLACE_RADIUS_M
from hometown.places.extent import Extent, Ground, find_extent
from hometown.places.features import PlaceCounts, describe_home
from hometown.places.noise import USUAL_NOISE_M
from hometown.places.points import points_by_account, vague_points
from hometown.places.presence import count_presence
from hometown.places.resolution import COARSE_GRID_M, Resolution, find_resolution
from hometown.places.town_tags import find_town_tags, without_tags
from hometown.places.visitor_grid import VisitorGrid, count_visitors, find_visitors, merge_grids
from hometown.places.visits import PlaceVisits, find_visits

MOST_CANDIDATES = 8

Result = TypeVar("Result")


class CandidatePlaces(NamedTuple):
    """One partition's. Account `a` has `counts.sizes[a]` rows in a row of `lat`, `lon` and the features."""

    visits: PlaceVisits
    lat: Floats
    lon: Floats
    features: dict[str, NDArray[np.float32]]
    counts: PlaceCounts
    grid_m: Floats
    """For each account, the size of the grid that its coordinates lie on, or 0."""


@dataclass(frozen=True)
class CorpusPlaces:
    """Every account's visits, and what only the whole corpus tells of its places."""

    visits: Held[PlaceVisits]
    tags: Ints
    """The keys of the points that stand for a town or a tagged place."""
    visitor_grid: VisitorGrid | Spilled
    resolution: Resolution
    extent: Extent

    def map(self, step: Callable[[CandidatePlaces], Result], *, label: str) -> Iterator[Result]:
        """Run a step on each partition's candidates."""
        return self.visits.map(
            partial(_on_candidates, step, self.tags, self.visitor_grid, self.resolution), label=label
        )


def extract_places(posts: Partitions, scale_m: float = PLACE_RADIUS_M) -> CorpusPlaces:
    """All the passes over a corpus that do not depend on the model. Only points this fine make places."""
    visits = posts.hold(partial(_visits, scale_m), label="Finding places", share=0.5)
    resolution = find_resolution(visits)
    if resolution.noise_m:
        del visits
        widened = partial(_visits, scale_m, widening=resolution.noise_m / USUAL_NOISE_M)
        visits = posts.hold(widened, label="Finding wider places", share=0.5)
    stated, grounds = zip(*visits.map(_tags_and_ground, label="Finding the corpus's extent"), strict=True)
    # On a grid every point is shared, and none is a tag.
    tags = np.unique(np.concatenate([*stated, *([] if resolution.grid_m else [find_town_tags(visits)])]))
    visitor_grid = merge_grids(visits.map(partial(_count_visitors, tags), label="Counting visitors"))
    return CorpusPlaces(visits, tags, visits.share(visitor_grid), resolution, find_extent(grounds))


def _visits(scale_m: float, posts: pl.DataFrame, widening: float = 1.0) -> PlaceVisits:
    visits = find_visits(points_by_account(posts, scale_m), widening)
    located, tags = vague_points(posts, scale_m)
    seen = visits if located is None else find_visits(points_by_account(located), widening)
    return visits._replace(presence=count_presence(seen), ground=seen.ground, tags=tags)


def _tags_and_ground(visits: PlaceVisits) -> tuple[Ints, Ground]:
    assert visits.tags is not None and visits.ground is not None
    return visits.tags, visits.ground


def _count_visitors(tags: Ints, visits: PlaceVisits) -> VisitorGrid:
    return count_visitors(without_tags(visits, tags))


def _on_candidates(
    step: Callable[[CandidatePlaces], Result],
    tags: Ints,
    visitor_grid: VisitorGrid | Spilled,
    resolution: Resolution,
    visits: PlaceVisits,
) -> Result:
    visitor_grid, visits = load(visitor_grid), without_tags(visits, tags)
    counts, grids_m = PlaceCounts(visits, most_places=MOST_CANDIDATES), resolution.of_accounts(visits)
    places, on_grid = counts.raw.places, counts.of_account((grids_m >= COARSE_GRID_M) | resolution.has_masts)
    visitors = find_visitors(visitor_grid, visits, places)
    if on_grid.any():
        for values in (*visitors.here.values(), *visitors.beside.values()):
            values *= 1 - on_grid
    features = describe_home(counts, visitors, visitor_grid) | {"on_grid": on_grid}
    lat, lon = visits.lat[places], visits.lon[places]
    return step(CandidatePlaces(visits, lat, lon, features, counts, grids_m))
