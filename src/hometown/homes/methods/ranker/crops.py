"""Examples for the networks that know residents and towns' tags: labelled corpora, as collected."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools
from hometown.core.geo import METRES_PER_DEGREE, moved
from hometown.core.models import Model
from hometown.core.partitions import in_memory
from hometown.homes.methods.ranker import augmentation
from hometown.homes.methods.ranker.augmentation import LabelledPosts, Rng, at_home, per_post
from hometown.homes.methods.ranker.estimate import rank_places
from hometown.homes.methods.ranker.residents import describe_residence
from hometown.homes.methods.ranker.training import Examples, fit_ranker, joined
from hometown.io.posts.schema import LOCAL_TIME
from hometown.places.candidates import extract_places
from hometown.places.points import point_keys
from hometown.places.town_tags import describe_shared_points
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.taggers import scattered_homes
from hometown.simulate.tracks import simulate_tracks

_TIME = pl.col(LOCAL_TIME)
_CROPS, _TAGGED_COPIES, _FEWEST_ACCOUNTS = 150, 72, 25


def fit_classifier(corpora: Sequence[Examples], *, kind: str, seed: int) -> Model:
    """Every corpus counts alike, and within it each copy by the root of its size."""
    weights = [np.bincount(corpus.parts)[corpus.parts] ** -0.5 for corpus in corpora]
    importance = np.concatenate([weight / weight.sum() for weight in weights])
    return fit_ranker(joined(corpora), importance, kind=kind, ensemble=2, steps=4_000, seed=seed)


def simulated_towns() -> Iterator[LabelledPosts]:
    """Of GPS taggers, of check-ins and of tracks, with more commuters than the real corpora have."""
    for seed, noise_m in enumerate((15, 0)):
        homes = scattered_homes(700, 9_000, np.random.default_rng(seed))
        posts = simulate_geotags(homes, seed=seed, noise_m=noise_m, posts_at_home=1)
        yield LabelledPosts(posts.select("user", LOCAL_TIME, "lat", "lon"), homes)
    homes = scattered_homes(150, 5_000, np.random.default_rng(2))
    fixes = simulate_tracks(homes, seed=2, days=120, minutes_apart=300, is_regular=False)
    yield LabelledPosts(fixes.select("user", LOCAL_TIME, "lat", "lon"), homes)


def resident_examples(corpus: LabelledPosts, rng: Rng) -> Examples:
    """The accounts of many crops of a corpus in which every home is known."""
    sets: list[Examples] = []
    while len(sets) < _CROPS:
        copy = augmentation.never_home(corpus, rng, rng.uniform(0, 0.8))
        copy = with_tourists(copy, corpus, rng) if rng.random() < 0.5 else copy
        copy = _as_collected(cropped(copy, rng) if rng.random() < 0.75 else copy, rng)
        if copy.posts["user"].n_unique() >= _FEWEST_ACCOUNTS:
            extracted = extract_places(in_memory(copy.posts.with_columns(bot=False)))
            accounts = rank_places(extracted, None, None).accounts.filter(pl.col("seen") > 0)
            is_resident = accounts["user"].is_in(copy.known.drop_nulls()["user"].implode())
            sets.append(_examples(describe_residence(accounts, extracted.extent), is_resident.to_numpy()))
    return joined(sets)


def tag_examples(corpus: LabelledPosts, rng: Rng) -> Examples:
    """The shared points of copies of a corpus, in most of which some accounts tag their town."""
    sets = []
    for _ in range(_TAGGED_COPIES):
        copy = corpus
        if (lot := rng.random()) < 0.08:  # households that post little but their evenings at home
            is_evening = ~corpus.posts[LOCAL_TIME].dt.hour().is_between(8, 18).to_numpy()
            is_kept = (at_home(corpus, 100) & is_evening) | (rng.random(corpus.posts.height) < 0.03)
            copy = augmentation.in_flats(corpus._replace(posts=corpus.posts.filter(is_kept)), rng, most=4)
        elif lot < 0.33:
            copy = augmentation.in_flats(corpus, rng)
        posts, towns = with_towns_tags(_as_collected(copy, rng).posts, rng)
        points = describe_shared_points(extract_places(in_memory(posts.with_columns(bot=False))).visits)
        if points.height:
            is_town = np.isin(points["point"], point_keys(*towns.to_numpy().T))
            sets.append(_examples({one.name: one.to_numpy() for one in points.drop("point")}, is_town))
    return joined(sets)


def cropped(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Only the posts in a box 6 to 100 km wide round some home. Whoever lives outside it has none."""
    homes = corpus.known.drop_nulls()
    lat, lon = homes.select("lat", "lon").row(int(rng.integers(homes.height)))
    up, across = _log_uniform(3_000, 50_000, rng) / METRES_PER_DEGREE * rng.uniform(0.8, 1.25, 2)
    lat, lon = lat + up * rng.uniform(-0.7, 0.7), lon + across * rng.uniform(-0.7, 0.7)
    is_inside = ((pl.col("lat") - lat).abs() < up) & (
        (pl.col("lon") - lon).abs() < across / np.cos(np.radians(lat))
    )
    known = corpus.known.with_columns(pl.when(is_inside).then(pl.col("lat", "lon")))
    return LabelledPosts(corpus.posts.filter(is_inside), known)


def with_tourists(corpus: LabelledPosts, hosts: LabelledPosts, rng: Rng) -> LabelledPosts:
    """With accounts that come for some days, once or more.

    Each posts at the hours of one of the hosts. In most copies it sees the sights, and else it has a routine.
    """
    count = int(hosts.known.height * _log_uniform(0.1, 3, rng))
    day = _TIME.dt.date()
    posts = hosts.posts.with_columns(
        nth=day.rank("dense").over("user").cast(pl.Int64), at_home=at_home(hosts, 300)
    ).with_columns(days=pl.col("nth").max().over("user"))
    tourist = np.repeat(np.arange(count), rng.geometric(min(rng.uniform(0.6, 1.2), 1), count))
    venues = posts.filter(~pl.col("at_home")).select("user", "lat", "lon").unique(maintain_order=True)
    # A holiday flat has a GPS fix, but is no venue to check in at.
    has_gps = 2 * venues.height > posts.height - posts["at_home"].sum()
    hotels, has_routine = venues[rng.integers(venues.height, size=count)], rng.random() < 0.25 + has_gps / 4
    flats = (rng.uniform(0.5, 1) if has_routine else 0.15) if has_gps else 0.02
    trips = pl.DataFrame(
        {
            "user": hosts.known["user"][rng.integers(hosts.known.height, size=count)[tourist]],
            "tourist": [f"tourist {number}" for number in tourist],
            "arrival": posts[LOCAL_TIME].dt.date()[rng.integers(posts.height, size=len(tourist))],
            "length": rng.poisson(rng.gamma(2, rng.uniform(0.5, 4), len(tourist))) + 1,
            "start": rng.random(len(tourist)),
            "pace": rng.integers(1, 4, count)[tourist],
            "lodging": rng.choice(["hotel", "unseen", "flat"], count, p=[*[(1 - flats) / 2] * 2, flats])[
                tourist
            ],
        }
    ).hstack(hotels.select(pl.col("lat", "lon").name.prefix("hotel_"))[tourist])
    nth = ((pl.col("nth") - pl.col("start") * pl.col("days")) % pl.col("days") / pl.col("pace")).floor()
    made = trips.join(posts, on="user", maintain_order="left_right").filter(
        nth < pl.col("length"), ~(pl.col("at_home") & (pl.col("lodging") == "unseen"))
    )
    is_sight = ~made["at_home"] & pl.Series(rng.random(made.height) < (0 if has_routine else 0.85))
    sights = venues.drop("user")[rng.integers(venues.height, size=made.height)]
    made = made.with_columns(axis.zip_with(is_sight, made[axis.name]) for axis in sights)
    in_hotel = pl.col("at_home") & (pl.col("lodging") == "hotel")
    made = made.select(
        pl.col("tourist").alias("user"),
        (pl.col("arrival") + pl.duration(days=nth)).dt.combine(_TIME.dt.time()).alias(LOCAL_TIME),
        *(pl.when(in_hotel).then(f"hotel_{axis}").otherwise(axis).alias(axis) for axis in ("lat", "lon")),
    )
    known = pl.concat([corpus.known, made.select(pl.col("user").unique(maintain_order=True))], how="diagonal")
    return LabelledPosts(pl.concat([corpus.posts, made]), known)


def with_towns_tags(posts: pl.DataFrame, rng: Rng) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The posts, with some at the point of their account's town or of the next; and those points."""
    account = posts["user"].rank("dense").to_numpy().astype(int) - 1
    accounts = int(account.max(initial=0)) + 1
    count = int(_log_uniform(1, 1 + accounts / 3, rng))
    north_m, east_m = rng.normal(0, 15_000, (2, count))
    lat, lon = moved(
        *posts.select(pl.col("lat", "lon").median().fill_null(0)).row(0), north_m=north_m, east_m=east_m
    )
    towns = pl.DataFrame({"lat": lat, "lon": lon}).select(pl.all().round(5))
    own, other = ((count * rng.random(size) ** 2).astype(int) for size in (accounts, posts.height))
    usual, alike = rng.uniform(0.15, 0.9), _log_uniform(0.5, 20, rng)
    keenness = rng.beta(usual * alike, (1 - usual) * alike, accounts) * (
        rng.random(accounts) < _log_uniform(0.03, 2, rng)
    )
    tagged = towns[np.where(rng.random(posts.height) < 0.85, own[account], other)]
    is_tagged = pl.Series(rng.random(posts.height) < keenness[account])
    # Some apps tag the town only in the evening. Where homes are GPS fixes, that is no block of flats either.
    if 2 * posts.select("lat", "lon").n_unique() > posts.height and rng.random() < 0.4:
        is_tagged = pl.Series(rng.random(posts.height) < 2 * keenness[account])
        is_tagged &= ~posts[LOCAL_TIME].dt.hour().is_between(6, int(rng.integers(16, 22)))
    return posts.with_columns(
        pl.when(is_tagged).then(axis).otherwise(axis.name).alias(axis.name) for axis in tagged
    ), towns


def _as_collected(corpus: LabelledPosts, rng: Rng) -> LabelledPosts:
    """Maybe a sample of the posts, a few weeks, each account's last posts, or the busy days or accounts."""
    if corpus.posts.is_empty():
        return corpus
    if rng.random() < 0.4:
        corpus = augmentation.thinned(corpus, rng, _log_uniform(0.02, 0.7, rng))
    posts, lots = corpus.posts, rng.random(5)
    if lots[0] < 0.25 and posts.height:
        middle = posts[LOCAL_TIME][int(rng.integers(posts.height))]
        posts = posts.filter((_TIME - middle).dt.total_hours().abs() < 12 * _log_uniform(7, 90, rng))
    if lots[1] < 0.2:
        posts = posts.filter(
            _TIME.rank("ordinal", descending=True).over("user") <= _log_uniform(15, 200, rng)
        )
    elif lots[2] < 0.2:  # each account was followed for a time of its own
        days = per_post(
            corpus._replace(posts=posts),
            rng.lognormal(np.log(_log_uniform(5, 60, rng)), 1.2, corpus.known.height),
        )
        posts = posts.filter(
            (_TIME - _TIME.median().over("user")).dt.total_hours().abs() < 12 * pl.Series(days)
        )
    if lots[4] < 0.15:
        posts = posts.filter(pl.len().over("user", _TIME.dt.date()) >= 3)
    if lots[3] < 0.5:
        posts = posts.filter(pl.len().over("user") >= rng.choice([3, 5, 10]))
    return corpus._replace(posts=posts)


def _log_uniform(low: float, high: float, rng: Rng) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _examples(features: Mapping[str, NDArray[Any]], is_so: Bools) -> Examples:
    """Each row is an account with one candidate."""
    inputs, ones = np.column_stack(list(features.values())).astype(np.float32), np.ones(len(is_so), np.int64)
    return Examples(pl.Series("user", ones), ones, 0 * ones, list(features), inputs, is_so)
