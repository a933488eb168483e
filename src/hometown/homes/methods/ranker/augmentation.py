"""Altered copies of labelled accounts, so that the ranker learns corpora unlike the one it was given."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import distance_m, moved
from hometown.io.posts.schema import LOCAL_TIME
from hometown.places.clock import DAY_STARTS_AT
from hometown.places.clustering import PLACE_RADIUS_M

Rng = np.random.Generator


class LabelledPosts(NamedTuple):
    """Posts (`user`, `local_time`, `lat`, `lon`) and their accounts' homes (`user`, `lat`, `lon`)."""

    posts: pl.DataFrame
    known: pl.DataFrame


def per_post(corpus: LabelledPosts, per_account: NDArray[np.generic]) -> NDArray[np.float64]:
    """A value for each known account, repeated for its posts."""
    values = corpus.known.select("user", value=per_account)
    return (
        corpus.posts.select("user")
        .join(values, on="user", how="left", maintain_order="left")["value"]
        .to_numpy()
    )


def _shifted(table: pl.DataFrame, north_m: NDArray[np.float64], east_m: NDArray[np.float64]) -> pl.DataFrame:
    lat, lon = moved(table["lat"].to_numpy(), table["lon"].to_numpy(), north_m=north_m, east_m=east_m)
    return table.with_columns(lat=lat.clip(-90, 90), lon=lon).fill_nan(None)


def jittered(corpus: LabelledPosts, rng: Rng, noise_m: float = 25) -> LabelledPosts:
    """GPS fixes instead of venues."""
    return corpus._replace(posts=_shifted(corpus.posts, *rng.normal(0, noise_m, (2, corpus.posts.height))))


def thinned(corpus: LabelledPosts, rng: Rng, kept_share: float = 0.4) -> LabelledPosts:
    """People who post less."""
    return corpus._replace(posts=corpus.posts.filter(rng.random(corpus.posts.height) < kept_share))


def out_of_hours(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Other towns keep other hours."""
    shift = _microseconds(per_post(corpus, rng.normal(0, 2.5, corpus.known.height)))
    return corpus._replace(posts=corpus.posts.with_columns(pl.col(LOCAL_TIME) + shift))


def on_night_shifts(corpus: LabelledPosts, rng: Rng, share: float = 0.5) -> LabelledPosts:
    """Some people's day starts in the evening. On their days off, half of them keep the usual hours."""
    count = corpus.known.height
    hours = per_post(corpus, (rng.random(count) < share) * rng.uniform(10, 15, count))
    is_day_off = corpus.posts[LOCAL_TIME].dt.offset_by(f"-{DAY_STARTS_AT}h").dt.weekday().to_numpy() > 5
    hours = hours * ~(is_day_off & (per_post(corpus, rng.random(count)) < 0.5))
    return corpus._replace(posts=corpus.posts.with_columns(pl.col(LOCAL_TIME) + _microseconds(hours)))


def _microseconds(hours: NDArray[np.float64]) -> pl.Series:
    return pl.Series((hours * 3.6e9).astype(np.int64)).cast(pl.Duration("us"))


def by_day(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """A collection that stops at night, as apps and diary studies do."""
    hour = pl.col(LOCAL_TIME).dt.hour()
    return corpus._replace(posts=corpus.posts.filter(hour.is_between(int(rng.integers(7, 10)), 21)))


def shortened(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """A shorter collection."""
    length = np.exp(rng.uniform(np.log(0.05), np.log(0.6), corpus.known.height))
    start = rng.random(len(length)) * (1 - length)
    progress = corpus.posts.select((pl.col(LOCAL_TIME).rank("ordinal") / pl.len()).over("user")).to_series()
    since_start = progress.to_numpy() - per_post(corpus, start)
    return corpus._replace(
        posts=corpus.posts.filter((since_start > 0) & (since_start < per_post(corpus, length)))
    )


def split(corpus: LabelledPosts, rng: Rng, most_groups: int = 12) -> LabelledPosts:
    """Smaller corpora: groups of accounts, of very different sizes, move far from each other."""
    group = np.exp(rng.uniform(0, np.log(most_groups), corpus.known.height)).astype(int)
    north_m, east_m = rng.uniform(-8e5, 8e5, (2, most_groups))[:, group]
    posts = _shifted(corpus.posts, per_post(corpus, north_m), per_post(corpus, east_m))
    return LabelledPosts(posts, _shifted(corpus.known, north_m, east_m))


def packed(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """A dense town, where venues have neighbours: each spot moves with all who use it, homes further out."""
    spot = {"spot_lat": pl.col("lat").round(3), "spot_lon": pl.col("lon").round(3)}
    spots = pl.concat(
        [corpus.posts.select(**spot, home=False), corpus.known.drop_nulls().select(**spot, home=True)]
    )
    spots = spots.group_by(*spot).agg(pl.col("home").any()).sort(*spot)
    is_home = spots["home"].to_numpy()
    from_centre_m = (
        60 * spots.height**0.5 * rng.lognormal(np.where(is_home, 0.3, -0.4), np.where(is_home, 0.6, 0.9))
    )
    bearing = rng.uniform(0, 2 * np.pi, spots.height)
    lat, lon = moved(10, 10, north_m=from_centre_m * np.cos(bearing), east_m=from_centre_m * np.sin(bearing))
    spots = spots.with_columns(north=lat - spots["spot_lat"], east=lon - spots["spot_lon"])

    def place(table: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
        placed = table.with_columns(anchors.select(**spot))
        placed = placed.join(spots, on=list(spot), how="left", maintain_order="left")
        return table.with_columns(lat=placed["lat"] + placed["north"], lon=placed["lon"] + placed["east"])

    return LabelledPosts(place(corpus.posts, _anchors(corpus)), place(corpus.known, corpus.known))


def never_home(corpus: LabelledPosts, rng: Rng, share: float = 0.5) -> LabelledPosts:
    """Some of the accounts keep quiet at home."""
    keeps_quiet = per_post(corpus, rng.random(corpus.known.height)) < share
    return corpus._replace(posts=corpus.posts.filter(~(keeps_quiet & at_home(corpus, 3 * PLACE_RADIUS_M))))


def at_home(corpus: LabelledPosts, radius_m: float) -> NDArray[np.bool_]:
    """Whether each post is this near its account's home."""
    home = (per_post(corpus, corpus.known[axis].to_numpy()) for axis in ("lat", "lon"))
    return distance_m(corpus.posts["lat"], corpus.posts["lon"], *home) < radius_m


def _anchors(corpus: LabelledPosts) -> pl.DataFrame:
    """Each post's point, or its owner's home if that is near: GPS fixes round a home must move together."""
    is_home, axes = at_home(corpus, 1.5 * PLACE_RADIUS_M), ("lat", "lon")
    homes = {axis: per_post(corpus, corpus.known[axis].to_numpy()) for axis in axes}
    return pl.DataFrame({axis: np.where(is_home, homes[axis], corpus.posts[axis]) for axis in axes})


def in_flats(corpus: LabelledPosts, rng: Rng, most: int = 400) -> LabelledPosts:
    """Homes move into shared buildings of 3 to `most` accounts, and their guests come with them."""
    homes = corpus.known.select("lat", "lon").drop_nulls().unique(maintain_order=True)
    homes = homes[rng.permutation(homes.height)]
    sizes = np.minimum(3 * rng.random(homes.height) ** -0.8, min(most, 3 + homes.height // 3)).astype(int)
    buildings = homes[np.repeat(sizes.cumsum() - sizes, sizes)[: homes.height]]
    moves = homes.with_columns(north=buildings["lat"] - homes["lat"], east=buildings["lon"] - homes["lon"])

    def move(table: pl.DataFrame, anchors: pl.DataFrame) -> pl.DataFrame:
        by = anchors.join(moves, on=["lat", "lon"], how="left", maintain_order="left").fill_null(0)
        return table.with_columns((table["lat"] + by["north"]).round(6), (table["lon"] + by["east"]).round(6))

    return LabelledPosts(move(corpus.posts, _anchors(corpus)), move(corpus.known, corpus.known))


def with_guests(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Other accounts call at each home at its owner's hours: up to as many as use the usual venue."""
    from_home = corpus.posts.filter(at_home(corpus, PLACE_RADIUS_M))
    at_a_venue = corpus.posts.select(pl.col("user").n_unique().over("lat", "lon").median()).item()
    guests = at_a_venue * np.exp(rng.uniform(np.log(0.1), 0, corpus.known.height))
    guests = per_post(corpus._replace(posts=from_home), guests)
    own_posts = from_home.select(pl.len().over("user")).to_series().to_numpy()
    calls = from_home[np.repeat(np.arange(from_home.height), rng.poisson(guests / own_posts))]
    calls = calls.with_columns(
        corpus.known["user"].sample(calls.height, with_replacement=True, seed=int(rng.integers(2**31)))
    )
    calls = calls[np.repeat(np.arange(calls.height), rng.geometric(0.45, calls.height))]
    later = _microseconds(24 * rng.integers(-20, 20, calls.height) + rng.normal(0, 1.5, calls.height))
    return corpus._replace(posts=pl.concat([corpus.posts, calls.with_columns(pl.col(LOCAL_TIME) + later)]))


def lingering(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """People who go on posting for as long as they stay, as on Twitter, where a check-in marks an arrival."""
    posts = corpus.posts.sort("user", LOCAL_TIME)
    corpus = corpus._replace(posts=posts)
    to_next = posts.select(-pl.col(LOCAL_TIME).diff(-1).over("user").dt.total_seconds() / 3_600).to_series()
    stay_hours = np.fmin(to_next.to_numpy(), rng.lognormal(0.5, 0.9, posts.height))
    again = rng.poisson(stay_hours * per_post(corpus, rng.uniform(0, 1, corpus.known.height)))
    later = posts[np.repeat(np.arange(posts.height), again)]
    later_by = _microseconds(np.repeat(stay_hours, again) * rng.random(later.height))
    return corpus._replace(posts=pl.concat([posts, later.with_columns(pl.col(LOCAL_TIME) + later_by)]))


def rounded(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Coordinates cut to two decimals, about a kilometre."""
    return LabelledPosts(*(table.with_columns(pl.col("lat", "lon").round(2)) for table in corpus))


def on_holiday(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Some accounts spend up to three weeks away, posting a lot, but too near to count as a trip."""
    stays = (
        corpus.posts.group_by("user", maintain_order=True)
        .agg(pl.col("lat", "lon").first(), first=pl.col(LOCAL_TIME).min(), last=pl.col(LOCAL_TIME).max())
        .with_columns(span=(pl.col("last") - pl.col("first")).dt.total_days())
        .filter(pl.col("span") > 28)
    )
    stays = stays.filter(rng.random(stays.height) < 0.4)
    stays = _shifted(stays, *rng.uniform(-6e4, 6e4, (2, stays.height)))
    span = stays["span"].to_numpy()
    days = rng.integers(2, np.minimum(span // 4, 21) + 1)
    stay = np.repeat(np.arange(stays.height), (days * rng.uniform(1, 5, stays.height) ** 2).astype(int))
    day = rng.integers(-days, span + 1)[stay] + rng.integers(days[stay])
    hour = rng.uniform(rng.choice([0, 7, 20], stays.height)[stay], rng.uniform(24, 30, stays.height)[stay])
    since = _microseconds(day * 24 + hour)
    posts = stays[stay].with_columns((pl.col("first").dt.truncate("1d") + since).alias(LOCAL_TIME))
    outing_m = 3_000 * (rng.random(len(stay)) < rng.uniform(-0.5, 0.6, stays.height)[stay])
    posts = _shifted(posts, *rng.normal(0, outing_m, (2, len(stay))))
    return corpus._replace(posts=pl.concat([corpus.posts, posts.select(corpus.posts.columns)]))


_scattered = partial(split, most_groups=20_000)
_Steps = tuple[Callable[[LabelledPosts, Rng], LabelledPosts], ...]
AUGMENTATIONS: dict[str, list[tuple[float, _Steps]]] = {
    "homes": [
        (0.6, (jittered,)),
        (0.2, (packed,)),
        (0.4, (packed, jittered)),
        (0.2, (packed, split)),
        (0.5, (out_of_hours,)),
        (0.4, (on_night_shifts,)),
        (0.4, (on_night_shifts, lingering, jittered)),
        (0.33, (split,)),
        (0.33, (thinned,)),
        (0.1, (partial(thinned, kept_share=0.12), _scattered)),
        (0.1, (shortened, _scattered, jittered)),
        (0.25, (on_holiday, out_of_hours, packed)),
        (0.3, (in_flats,)),
        (0.2, (in_flats, jittered)),
        (0.95, (with_guests,)),
        (0.3, (shortened,)),
        (0.4, (by_day,)),
        (0.4, (lingering, jittered)),
        (0.2, (rounded,)),
        (0.15, (never_home, on_holiday, _scattered)),
    ],
    "work": [
        (0.5, (jittered,)),
        (0.1, (packed, jittered)),
        (0.2, (on_night_shifts,)),
        (0.3, (split,)),
        (0.3, (thinned,)),
        (0.2, (shortened,)),
        (0.2, (by_day,)),
        (0.3, (lingering, jittered)),
        (0.1, (rounded,)),
    ],
}
"""For each kind of model: each copy's weight beside the corpus as found, and how it is made."""


def augmented_copies(corpus: LabelledPosts, kind: str, rng: Rng) -> Iterator[LabelledPosts]:
    """One copy of the corpus for each augmentation."""
    for _, steps in AUGMENTATIONS[kind]:
        # Without accounts that lack a home, the ranker would learn that this kind of corpus always has one.
        copy = corpus if corpus.known["lat"].has_nulls() else never_home(corpus, rng)
        for alter in steps:
            copy = alter(copy, rng)
        yield copy
