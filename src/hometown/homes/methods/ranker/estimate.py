"""The default method from end to end: posts in, a probability for each candidate home or work place out."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Arrays, Bools, Floats
from hometown.core.geo import distance_m
from hometown.core.messages import note, warn
from hometown.core.models import Model, load_model
from hometown.core.network import estimate_share, probability_at, score
from hometown.core.partitions import Partitions
from hometown.homes.labels import HIT_M
from hometown.homes.method import HomeEstimate
from hometown.homes.methods.ranker import network, safeguards
from hometown.homes.methods.ranker.residents import lasting, resident_probability
from hometown.io.posts.statistics import ReadStatistics
from hometown.places.candidates import CandidatePlaces, CorpusPlaces, extract_places
from hometown.places.features import describe_posting, describe_work
from hometown.places.resolution import Resolution

_NEGLIGIBLE = 0.002
_WORRYING_SHORTFALL = 3.0
_BRIEF_DAYS = 15


class Ranked(NamedTuple):
    """Guesses before the corpus's share with a home is known."""

    accounts: pl.DataFrame
    """With its presence; `home_odds`, the log odds that one of its places is the home; `home_plain`, the
    score of its plain home, or NaN; and any `work_odds` and `work_plain`."""
    places: pl.DataFrame
    """The row of the `account`, `lat`, `lon`, and the probability of being its `home` or `work` if any is.
    In a noisy corpus, also the `posts` made there."""
    has_one_clock_time: Bools
    statistics: ReadStatistics


def estimate_homes(posts: Partitions, model: Model | None = None) -> HomeEstimate:
    """Rank every account's places, with the bundled model unless one is given."""
    return rank_homes(extract_places(posts), model)


def rank_homes(
    extracted: CorpusPlaces, model: Model | None = None, *, radius_m: float = HIT_M
) -> HomeEstimate:
    """The last step alone, so that several models can share the extracted places.

    The accounts also have `is_seen_there`, the probability that any of their places is the home; `is_brief`;
    and the `grid_m` of their coordinates.
    """
    return _homes(_with_residents(rank_places(extracted, model, None), extracted), extracted, radius_m)


def rank_homes_and_work(
    extracted: CorpusPlaces,
    home_model: Model | None = None,
    work_model: Model | None = None,
    *,
    radius_m: float = HIT_M,
) -> tuple[HomeEstimate, HomeEstimate]:
    """Both from one pass. A place's probabilities of being the home and the work place sum to at most 1."""
    ranked = rank_places(extracted, home_model, work_model or load_model(network.BUNDLED_WORK))
    ranked = _with_residents(ranked, extracted)
    homes, account = _homes(ranked, extracted, radius_m), ranked.places["account"]
    # A commuter works here without living here. A tourist does neither.
    stays = ranked.accounts.select(pl.when("is_brief").then("resident_probability").otherwise(1)).to_series()
    has_work = _probability_of_any(ranked.accounts, "work") * stays
    not_home = 1 - ranked.places["home"] * homes.accounts["is_seen_there"].gather(account)
    probability = ranked.places["work"] * has_work.gather(account) * not_home
    return homes, _estimate(ranked, has_work, probability, extracted.resolution, radius_m)


def _with_residents(ranked: Ranked, extracted: CorpusPlaces) -> Ranked:
    """With `resident_probability`, and `has_home`: that one of the account's places is its home."""
    resides, long = pl.col("resident_probability"), pl.col("lasting")
    accounts = ranked.accounts.with_columns(
        resident_probability=pl.Series(
            resident_probability(ranked.accounts, extracted.extent), nan_to_null=True
        ),
        lasting=lasting(ranked.accounts),
        is_brief=pl.col("last_day") - pl.col("first_day") < _BRIEF_DAYS,
    ).with_columns(pl.col("is_regular") & (pl.max_horizontal(resides, long) >= 0.5))
    # Whoever has a lasting home here lives here, and only who lives here has a home here.
    sleeps_here = pl.lit(_probability_of_any(accounts, "home"))
    accounts = accounts.with_columns(pl.max_horizontal(resides, sleeps_here * long))
    has_home = pl.when(sleeps_here > resides).then(resides).otherwise(sleeps_here)
    return ranked._replace(accounts=accounts.with_columns(has_home=has_home))


def _homes(ranked: Ranked, extracted: CorpusPlaces, radius_m: float) -> HomeEstimate:
    has_home = ranked.accounts["has_home"]
    probability = ranked.places["home"] * has_home.gather(ranked.places["account"])
    homes = _estimate(ranked, has_home, probability, extracted.resolution, radius_m)
    if noise_m := extracted.resolution.noise_m:
        note(f"Points scatter about {noise_m:.0f} m round their places, so places were widened.")
    return homes._replace(caveat=safeguards.find_caveat(homes.accounts, noise_m))


def _probability_of_any(accounts: pl.DataFrame, target: str) -> pl.Series:
    """That an account posts from its "home" or "work", given the share of the corpus that does."""
    is_regular = accounts["is_regular"].to_numpy()
    plain_scores = accounts[f"{target}_plain"].to_numpy()
    is_plain = ~np.isnan(plain_scores)
    shortfall = safeguards.score_shortfall(plain_scores[is_plain & is_regular], int(is_regular.sum()))
    if shortfall > _WORRYING_SHORTFALL:
        warn(
            f"This corpus is unlike those that the model knows: it doubts {target} places that are plain by "
            "any rule. Its scores were raised to match them, so take the probabilities as rough."
        )
    odds = accounts[f"{target}_odds"].to_numpy() + shortfall
    # Plain places count as certain, so they hold the share up whatever the network makes of them.
    anchored = np.where(is_plain, np.inf, odds)
    # Tourists all sleep somewhere and one-off accounts nowhere. Neither tells the share among the others.
    of_all, of_regulars = (
        probability_at(odds, estimate_share(anchored[rows], network.PRIOR_SHARE, network.PRIOR_ACCOUNTS))
        for rows in (~np.isnan(odds), is_regular)
    )
    probability = np.maximum(
        np.where(is_regular, of_regulars, of_all), is_plain * safeguards.PLAIN_PROBABILITY
    )
    return pl.Series(probability, nan_to_null=True)


def _estimate(
    ranked: Ranked, is_seen_there: pl.Series, probability: pl.Series, resolution: Resolution, radius_m: float
) -> HomeEstimate:
    places = ranked.places.select("account", "lat", "lon", score=probability, probability=probability)
    rows = np.flatnonzero(network.is_best(probability.to_numpy(), np.bincount(places["account"])))[::-1]
    best_row = np.full(ranked.accounts.height, np.nan)
    best_row[places["account"].to_numpy()[rows]] = rows  # of equals, the first
    best = places.drop("account").select(
        pl.all().gather(pl.Series(best_row, nan_to_null=True).cast(pl.UInt32))
    )
    accounts = ranked.accounts.select(
        *("user", "visits", "grid_m", "resident_probability", "seen_lat", "seen_lon", "is_brief"),
        is_seen_there=is_seen_there,
    ).hstack(best)
    if radius_m > HIT_M or resolution.noise_m or accounts["grid_m"].to_numpy().any():
        within = _probability_within(
            radius_m, accounts, ranked.places.with_columns(probability=probability), resolution
        )
        accounts = accounts.with_columns(
            probability=pl.when(pl.col("lat").is_not_null()).then(pl.lit(within))
        )
    owners = accounts.select("user", "resident_probability", "visits")[places["account"]]
    return HomeEstimate(accounts, owners.hstack(places.drop("account")), ranked.statistics, resolution.grid_m)


def _probability_within(
    radius_m: float, accounts: pl.DataFrame, places: pl.DataFrame, resolution: Resolution
) -> Floats:
    """That the home is this near each account's best guess, whichever place it is at."""
    best = accounts.select("lat", "lon", "grid_m")[places["account"]]
    to_spare_m = radius_m - distance_m(places["lat"], places["lon"], best["lat"], best["lon"])
    near, is_near = places.filter(to_spare_m > 0), to_spare_m > 0
    posts = near["posts"].to_numpy() if resolution.noise_m else np.empty(0, np.int64)
    within = resolution.probability_within(
        to_spare_m[is_near],
        near["lat"].to_numpy(),
        near["lon"].to_numpy(),
        best["grid_m"].to_numpy()[is_near],
        posts,
    )
    return np.bincount(near["account"], within * near["probability"].to_numpy(), accounts.height).astype(
        float
    )


def rank_places(extracted: CorpusPlaces, home_model: Model | None, work_model: Model | None) -> Ranked:
    """Every candidate's score, before anything is estimated of the corpus."""
    home_model = home_model or load_model(network.BUNDLED)
    step = partial(_rank_partition, home_model, work_model, bool(extracted.resolution.noise_m))
    ranked = _joined(list(extracted.map(step, label="Ranking places")))
    safeguards.require_clock_times(ranked.has_one_clock_time)
    is_regular = pl.col("visits") >= home_model.settings.get("regular_visits", 1)
    return ranked._replace(accounts=ranked.accounts.with_columns(is_regular=is_regular))


def _joined(parts: Sequence[Ranked]) -> Ranked:
    places, statistics, first_row = [], ReadStatistics(), 0
    for part in parts:
        places.append(part.places.with_columns(pl.col("account") + first_row))
        first_row += part.accounts.height
        statistics.add(part.statistics)
    accounts = pl.concat((part.accounts for part in parts), rechunk=True)
    has_one_clock_time = np.concatenate([part.has_one_clock_time for part in parts])
    return Ranked(accounts, pl.concat(places, rechunk=True), has_one_clock_time, statistics)


def _rank_partition(
    home_model: Model, work_model: Model | None, is_noisy: bool, candidates: CandidatePlaces
) -> Ranked:
    visits, counts, features = candidates.visits, candidates.counts, candidates.features
    if not features.keys() >= set(home_model.settings["features"]):
        features = features | describe_posting(counts)
    # Many passers tell against a home, unless many sleepers come with them.
    callers = np.minimum(features["passers"], features["guests_a_sleeper"])
    penalty = home_model.settings.get("passers_penalty", 0) * callers
    targets = {"home": (score(home_model, features), safeguards.is_plain_home(counts), penalty)}
    if work_model:
        scores = score(work_model, features | describe_work(counts))
        targets["work"] = (scores, safeguards.is_plain_work(counts), np.zeros_like(scores))

    account, sizes = counts.accounts, counts.sizes
    accounts = {"visits": np.diff(visits.starts), "grid_m": candidates.grid_m}
    places: Arrays = {"account": account.astype(np.uint32), "lat": candidates.lat, "lon": candidates.lon}
    if is_noisy:
        places["posts"] = np.bincount(visits.place_indices, visits.posts)[counts.raw.places]
    for target, (scores, is_plain, penalty) in targets.items():
        least = np.where(is_plain, safeguards.LEAST_PLAIN_SCORE, -np.inf).astype(np.float32)
        log_odds, plain_score = np.full((2, len(sizes)), np.nan)
        log_odds[sizes > 0] = network.split_odds(np.maximum(scores, least), sizes).log_odds
        plain_score[account[is_plain]] = scores[is_plain]
        accounts |= {f"{target}_odds": log_odds, f"{target}_plain": plain_score}
        places[target] = network.split_odds(np.maximum(scores - penalty, least), sizes).of_place
    rows = np.flatnonzero(np.maximum.reduce([places[target] for target in targets]) > _NEGLIGIBLE)
    return Ranked(
        pl.DataFrame({"user": visits.users, **accounts}).with_columns(visits.presence),
        pl.DataFrame({name: values[rows] for name, values in places.items()}),
        safeguards.has_one_clock_time(counts),
        ReadStatistics(int(visits.posts.sum()) + visits.set_aside.total(), Counter(visits.set_aside)),
    )
