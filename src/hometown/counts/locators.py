"""Where each account may live: by its geotags, by all evidence, or as a table says."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias, cast

import polars as pl

from hometown.areas.gazetteer.zones import LEAST_WIDTH_BY_TOWNS_M
from hometown.core.errors import InputError
from hometown.core.frames import is_path, to_polars
from hometown.core.messages import note, warn
from hometown.core.methods import Choice
from hometown.core.models import Model, ModelSource, load_model
from hometown.core.options import ReadOptions, Source
from hometown.counts.assignment import CITY_RADIUS_M, OF_ACCOUNT
from hometown.counts.zoning import homes_in_zones, in_zones
from hometown.homes.labels import HIT_M
from hometown.homes.method import (
    FEW_EXACT_POINTS,
    FIELDS,
    HomeData,
    HomeEstimate,
    HomeMethod,
    require_exact_points,
)
from hometown.homes.methods.ranker.method import Ranker
from hometown.homes.task import HomesTask
from hometown.io.known import read_known_homes
from hometown.io.posts.corpus import Corpus
from hometown.io.posts.radii import WIDEST_POINT_M
from hometown.io.posts.schema import LOCAL_TIME
from hometown.io.posts.sources import share_with_points
from hometown.io.zones import NOWHERE, Zones

_MOST_POSTS = 0.5
_NEARLY_ALL = 0.9
_RADII_ACROSS = 20


class Located(NamedTuple):
    """What a locator found."""

    places: pl.DataFrame
    """As the assignment takes them."""
    set_aside: Counter[str]
    """Posts that it could not use, by reason."""
    grid_m: float = 0
    """The size of the grid that the coordinates were rounded to, if any."""
    held_out: pl.DataFrame | None = None
    """The places of some labelled accounts, as a trained model would have given them without the label."""


@dataclass(frozen=True)
class ByHomes:
    """Candidate places from geotags."""

    choice: Choice[HomeData]
    is_inside_or_out: bool = False
    """All that matters is whether an account lives in any of the zones, which place tags can tell."""
    takes_tags: bool = False
    """The statistic places accounts by their tags itself."""
    clock = LOCAL_TIME
    fields = FIELDS
    by_city = True
    radius_m = 250

    @property
    def model(self) -> Model | None:
        return self.choice.model

    @property
    def kernels(self) -> str | None:
        """The compiled code to load while the posts are read."""
        return cast(type[HomeMethod], self.choice.method).kernels

    def check(self, corpus: Corpus) -> None:
        if (self.is_inside_or_out or self.takes_tags) and (
            corpus.filled["lat"] or corpus.filled["place_west"]
        ):
            return
        if corpus.statistics.kept and not corpus.filled["lat"]:
            raise InputError(
                "No post has exact coordinates, so no home can be found to 100 m. Counts and visits can use "
                "place tags, profiles, words and mentions instead, with `--by areas` "
                "and zones as wide as towns."
            )
        require_exact_points(corpus)
        if corpus.filled["lat"] < FEW_EXACT_POINTS * corpus.statistics.kept:
            warn(f"Only {corpus.filled['lat']:,} posts have exact coordinates. Try `--by areas`.")

    def locate(self, corpus: Corpus, zones: Zones) -> Located:
        from hometown.places.town_tags import with_town_tags

        # The papers' methods would take a town's tag for a home.
        posts = corpus.posts if self.choice.method is Ranker else with_town_tags(corpus.posts)
        data = HomeData(posts, radius_m=scale_of(zones))
        homes = cast(HomeMethod, self.choice.load(data)).estimate(data)
        return located_homes(
            homes, zones, by_towns=self.is_inside_or_out and _are_nearly_all_in(zones, homes)
        )


@dataclass(frozen=True)
class GivenHomes:
    """Homes that were found elsewhere. They are the same in every period."""

    places: pl.DataFrame
    name: str
    clock = LOCAL_TIME
    fields = ()
    by_city = True
    radius_m = None

    @classmethod
    def read(cls, source: Source, reading: ReadOptions) -> Self:
        """A table with one home an account, which is taken as certain, or the table of `find_places`."""
        name = Path(source).name if is_path(source) else "a table"
        if {"user", "lat", "lon", "probability"} == {*getattr(source, "columns", ())} - {
            "resident_probability",
            "visits",
        }:
            places = (
                to_polars(source)
                .with_columns(pl.col("user").cast(pl.String))
                .drop_nulls(["user", "lat", "lon"])
            )
            places = places.with_columns(pl.col("probability").cast(pl.Float64).fill_nan(None).fill_null(1))
            probability = pl.col("probability")
            if places.select(((probability < 0) | (probability.sum().over("user") > 1.01)).any()).item():
                raise InputError("An account's probabilities must be at least 0, and sum to at most 1.")
            return cls(places.sort("user"), name)
        return cls(read_known_homes(source, reading).drop_nulls().with_columns(probability=1.0), name)

    def check(self, corpus: Corpus) -> None:
        _require_posts(corpus)

    def locate(self, corpus: Corpus, zones: Zones) -> Located:
        """The homes of the accounts that are in the posts."""
        users = pl.concat(corpus.posts.map(_accounts_in, label="Listing accounts"))["user"]
        places = self.places.filter(pl.col("user").is_in(users.implode()))
        if places.is_empty():
            raise InputError("No account in --homes has both a home and a post. Check that the ids match.")
        return Located(homes_in_zones(places, zones), Counter())

    def locate_all(self, zones: Zones) -> pl.DataFrame:
        return homes_in_zones(self.places, zones)


@dataclass(frozen=True)
class ByAreas:
    """Candidate areas from words, mentions, profiles and weather."""

    method: str | None
    model: Model | None
    known: Source | None
    weather: Source | None
    stations: Source | None
    reading: ReadOptions
    clock = "time"
    by_city = False
    radius_m = 100_000

    @property
    def fields(self) -> Collection[str]:
        from hometown.areas.task import area_fields

        return area_fields()

    def check(self, corpus: Corpus) -> None:
        _require_posts(corpus)

    def locate(self, corpus: Corpus, zones: Zones) -> Located:
        from hometown.areas.estimate import in_zones
        from hometown.areas.task import AreasTask

        task = AreasTask(known=self.known, weather=self.weather, stations=self.stations)
        choice, data = task.choose(self.method, self.model, {}), task.prepare(corpus, self.reading)
        places, held_out = in_zones(task.ready(choice, data), data, zones)
        return Located(places, Counter(), held_out=held_out)


Locator: TypeAlias = ByHomes | ByAreas | GivenHomes


def choose_evidence(
    source: Source,
    zones: Zones,
    reading: ReadOptions,
    *,
    method: str | None,
    model: Model | None,
    homes: Source | None,
    for_areas: Collection[Source | None],
) -> str:
    """`--by` where it is not given: what the other options need, or else the zones and the posts."""
    if any(given is not None for given in for_areas) or (model and model.kind == "areas"):
        return "areas"
    if any(given is not None for given in (method, model, homes)) or zones.width_m < LEAST_WIDTH_BY_TOWNS_M:
        return "homes"
    share = share_with_points(source, reading)
    if share is None or share >= _MOST_POSTS:
        note("Counting homes from geotags, as most posts have one. `--by areas` uses all the evidence.")
        return "homes"
    note("Counting home areas from all the evidence, as most posts have no exact point.")
    return "areas"


def choose_locator(
    reading: ReadOptions,
    *,
    by: str = "homes",
    method: str | None = None,
    model: ModelSource | None = None,
    homes: Source | None = None,
    known: Source | None = None,
    weather: Source | None = None,
    stations: Source | None = None,
) -> Locator:
    """The locator that `count`'s options name, checked before any work."""
    if by not in ("homes", "areas"):
        raise InputError("--by must be homes or areas.")
    if homes is not None and (by == "areas" or method is not None or model is not None):
        raise InputError("--homes gives the homes, so leave out --method, --model and `--by areas`.")
    if by == "areas":
        loaded = None if model is None else load_model(model, kind=by)
        return ByAreas(method, loaded, known, weather, stations, reading)
    if any(given is not None for given in (known, weather, stations)):
        raise InputError("--known, --weather and --stations go with `--by areas`.")
    if homes is not None:
        return GivenHomes.read(homes, reading)
    return ByHomes(HomesTask.choose_ready(method, model, {}))


def scale_of(zones: Zones) -> float:
    """The radius in metres of the vaguest point that can tell in which of the zones a home is."""
    return min(max(zones.width_m / _RADII_ACROSS, HIT_M), WIDEST_POINT_M)


def located_homes(homes: HomeEstimate, zones: Zones, *, by_towns: bool = False) -> Located:
    """A home method's places in the zones, once the spatial prior is applied.

    An account that has only tags is placed at them if the zones are wider than towns. `by_towns` says that
    its town is all that matters, however narrow they are.
    """
    if homes.caveat and not by_towns:
        _require_whole_cities(zones, homes.caveat)
    # A rule has no probabilities, so it is taken at its word.
    probability = pl.col("probability").cast(pl.Float64).fill_null(1)
    places = homes_in_zones(
        homes.places.select("user", "lat", "lon", probability, OF_ACCOUNT), zones, homes.grid_m
    )
    if "seen_lat" in homes.accounts.columns and (by_towns or zones.width_m >= LEAST_WIDTH_BY_TOWNS_M):
        tagged = homes.accounts.filter(pl.col("visits") == 0).drop_nulls("seen_lat")
        tagged = tagged.select(
            "user", OF_ACCOUNT, lat="seen_lat", lon="seen_lon", probability="resident_probability"
        )
        places = (
            pl.concat([places, in_zones(tagged, zones)], how="diagonal_relaxed") if tagged.height else places
        )
    return Located(places, homes.statistics.set_aside, homes.grid_m)


def require_residents(located: Located) -> None:
    """Refuse zones that miss the posts."""
    if not (located.places["key"] != NOWHERE).any():
        raise InputError(
            "No account may live in any of the zones. Check that the zones cover the accounts, "
            "and that any latitudes and longitudes are not swapped."
        )


def _are_nearly_all_in(zones: Zones, homes: HomeEstimate) -> bool:
    """Whether the zones are about the area that the corpus covers."""
    seen = homes.accounts.select("^seen_(lat|lon)$").drop_nulls()
    return bool(seen.height and (zones.locate(*seen.to_numpy().T.copy()) != NOWHERE).mean() >= _NEARLY_ALL)


def _require_whole_cities(zones: Zones, caveat: str) -> None:
    """Even where the homes cannot be trusted, the posts tell each account's city."""
    if zones.width_m < 2 * CITY_RADIUS_M:
        raise InputError(f"{caveat} So these zones cannot be counted. Use zones that hold whole cities.")
    warn(f"{caveat} The counts rest on the city in which each account posts.")


def _require_posts(corpus: Corpus) -> None:
    if not corpus.statistics.kept:
        raise InputError("The input holds no posts to count.")


def _accounts_in(posts: pl.DataFrame) -> pl.DataFrame:
    """Each `user` once. The result of `unique` would keep room for as many as there are posts."""
    return posts.group_by("user").agg()
