"""Altered copies of labelled accounts, so that the ranker learns corpora unlike the one it was given."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import distance_m, moved
from hometown.homes.clustering import PLACE_RADIUS_M
from hometown.posts.schema import LOCAL_TIME

Rng = np.random.Generator


class Labelled(NamedTuple):
    """Posts (`user`, `local_time`, `lat`, `lon`) and their accounts' homes (`user`, `lat`, `lon`)."""

    posts: pl.DataFrame
    known: pl.DataFrame


def _per_post(corpus: Labelled, per_account: NDArray[np.generic]) -> NDArray[np.float64]:
    values = corpus.known.select("user", value=per_account)
    return (
        corpus.posts.select("user")
        .join(values, on="user", how="left", maintain_order="left")["value"]
        .to_numpy()
    )


def _shifted(table: pl.DataFrame, north_m: NDArray[np.float64], east_m: NDArray[np.float64]) -> pl.DataFrame:
    lat, lon = moved(table["lat"].to_numpy(), table["lon"].to_numpy(), north_m=north_m, east_m=east_m)
    return table.with_columns(lat=lat.clip(-90, 90), lon=lon).fill_nan(None)


def jittered(corpus: Labelled, rng: Rng, noise_m: float = 25) -> Labelled:
    """GPS fixes instead of venues."""
    return corpus._replace(posts=_shifted(corpus.posts, *rng.normal(0, noise_m, (2, corpus.posts.height))))


def thinned(corpus: Labelled, rng: Rng) -> Labelled:
    """People who post less."""
    kept_share = _per_post(corpus, np.exp(rng.uniform(np.log(0.05), np.log(0.8), corpus.known.height)))
    return corpus._replace(posts=corpus.posts.filter(rng.random(corpus.posts.height) < kept_share))


def shortened(corpus: Labelled, rng: Rng) -> Labelled:
    """A shorter collection."""
    length = np.exp(rng.uniform(np.log(0.05), np.log(0.6), corpus.known.height))
    start = rng.random(len(length)) * (1 - length)
    progress = corpus.posts.select((pl.col(LOCAL_TIME).rank("ordinal") / pl.len()).over("user")).to_series()
    since_start = progress.to_numpy() - _per_post(corpus, start)
    return corpus._replace(
        posts=corpus.posts.filter((since_start > 0) & (since_start < _per_post(corpus, length)))
    )


def scattered(corpus: Labelled, rng: Rng) -> Labelled:
    """Smaller corpora: groups of accounts, from one to hundreds, move far from each other."""
    group = np.exp(rng.uniform(0, np.log(20_000), corpus.known.height)).astype(int)
    north_m, east_m = rng.uniform(-8e5, 8e5, (2, group.max() + 1))[:, group]
    posts = _shifted(corpus.posts, _per_post(corpus, north_m), _per_post(corpus, east_m))
    return Labelled(posts, _shifted(corpus.known, north_m, east_m))


def packed(corpus: Labelled, rng: Rng) -> Labelled:
    """A denser town: each spot moves, with all who use it, into a small square with a crowded middle."""
    seed = int(rng.integers(2**31))
    spot = pl.struct(pl.col("lat").round(3), pl.col("lon").round(3))
    spots = corpus.posts.select(spot.n_unique()).item()
    side = rng.uniform(80, 200) * spots**0.5 / 111_000

    def place(table: pl.DataFrame) -> pl.DataFrame:
        def axis(name: str, offset: int) -> pl.Expr:
            towards_middle = (spot.hash(seed + offset) / 2**64 - 0.5) * (spot.hash(seed + 2) / 2**64) ** 0.7
            return 10 + side * 2 * towards_middle + pl.col(name) - pl.col(name).round(3)

        return table.with_columns(lat=axis("lat", 0), lon=axis("lon", 1))

    return Labelled(place(corpus.posts), place(corpus.known))


def never_home(corpus: Labelled, rng: Rng) -> Labelled:
    """Half of the accounts keep quiet at home."""
    home_lat = np.where(rng.random(corpus.known.height) < 0.5, corpus.known["lat"].to_numpy(), np.nan)
    home = _per_post(corpus, home_lat), _per_post(corpus, corpus.known["lon"].to_numpy())
    at_home = distance_m(corpus.posts["lat"], corpus.posts["lon"], *home) < 2 * PLACE_RADIUS_M
    return corpus._replace(posts=corpus.posts.filter(~at_home))


def on_holiday(corpus: Labelled, rng: Rng) -> Labelled:
    """Some accounts with a long record spend up to three weeks at a hotel, posting a lot."""
    stays = (
        corpus.posts.group_by("user", maintain_order=True)
        .agg(pl.col("lat", "lon").first(), first=pl.col(LOCAL_TIME).min(), last=pl.col(LOCAL_TIME).max())
        .with_columns(span=(pl.col("last") - pl.col("first")).dt.total_days())
        .filter(pl.col("span") > 28)
    )
    stays = stays.filter(rng.random(stays.height) < 0.4)
    stays = _shifted(stays, *rng.uniform(-8e5, 8e5, (2, stays.height)))
    span = stays["span"].to_numpy()
    days = rng.integers(2, np.minimum(span // 4, 21) + 1)
    stay = np.repeat(np.arange(stays.height), (days * rng.uniform(1, 5, stays.height) ** 2).astype(int))
    day = rng.integers(-days, span + 1)[stay] + rng.integers(days[stay])
    hour = rng.uniform(rng.choice([0, 7, 20], stays.height)[stay], rng.uniform(24, 30, stays.height)[stay])
    since = pl.Series(((day * 24 + hour) * 3_600).astype(np.int64) * 1_000_000).cast(pl.Duration("us"))
    posts = stays[stay].with_columns((pl.col("first").dt.truncate("1d") + since).alias(LOCAL_TIME))
    outing_m = 3_000 * (rng.random(len(stay)) < rng.uniform(-0.5, 0.6, stays.height)[stay])
    posts = _shifted(posts, *rng.normal(0, outing_m, (2, len(stay))))
    return corpus._replace(posts=pl.concat([corpus.posts, posts.select(corpus.posts.columns)]))


_RECIPES: tuple[tuple[Callable[[Labelled, Rng], Labelled], ...], ...] = (
    (jittered,),
    (packed,),
    (packed, jittered),
    (scattered,),
    (thinned, packed),
    (shortened, scattered, jittered),
    (on_holiday, packed, jittered),
    (never_home, on_holiday, scattered),
)


def variations(corpus: Labelled, rng: Rng) -> Iterator[Labelled]:
    """One copy of the corpus for each recipe."""
    for recipe in _RECIPES:
        copy = corpus
        for alter in recipe:
            copy = alter(copy, rng)
        yield copy
