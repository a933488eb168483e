"""The default method from end to end: posts in, a probability for each candidate home or work place out."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Arrays, Bools
from hometown.core.messages import note, warn
from hometown.core.models import Model, load_model
from hometown.core.partitions import Partitions
from hometown.homes.labels import HIT_M
from hometown.homes.method import HomeEstimate
from hometown.homes.methods.ranker import network, safeguards
from hometown.io.posts.statistics import ReadStatistics
from hometown.places.candidates import CandidatePlaces, CorpusPlaces, extract_places
from hometown.places.features import describe_posting, describe_work
from hometown.places.noise import probability_within

_NEGLIGIBLE = 0.002
_WORRYING_SHORTFALL = 3.0


class _Ranked(NamedTuple):
    """Guesses before the corpus's share with a home is known."""

    accounts: pl.DataFrame
    """With `home_odds`, the log odds that one of its places is the home; `home_plain`, the score of its plain
    home, or NaN; and any `work_odds` and `work_plain`."""
    places: pl.DataFrame
    """The row of the `account`, `lat`, `lon`, and the probability of being its `home` or `work` if any is.
    In a noisy corpus, `is_near` is the probability that the point is within 100 m of its place."""
    has_one_clock_time: Bools
    statistics: ReadStatistics


def estimate_homes(posts: Partitions, model: Model | None = None) -> HomeEstimate:
    """Rank every account's places, with the bundled model unless one is given."""
    return rank_homes(extract_places(posts), model)


def rank_homes(extracted: CorpusPlaces, model: Model | None = None) -> HomeEstimate:
    """The last step alone, so that several models can share the extracted places.

    The accounts also have `is_seen_there`, the probability that any of their places is the home;
    `is_visitor`; and the `grid_m` of their coordinates.
    """
    return _homes(_rank(extracted, model, None), extracted)


def rank_homes_and_work(
    extracted: CorpusPlaces, home_model: Model | None = None, work_model: Model | None = None
) -> tuple[HomeEstimate, HomeEstimate]:
    """Both from one pass. A place's probabilities of being the home and the work place sum to at most 1."""
    ranked = _rank(extracted, home_model, work_model or load_model(network.BUNDLED_WORK))
    homes, account = _homes(ranked, extracted), ranked.places["account"]
    has_work = _probability_of_any(ranked.accounts, "work")
    not_home = 1 - ranked.places["home"] * homes.accounts["is_seen_there"].gather(account)
    probability = ranked.places["work"] * has_work.gather(account) * not_home
    return homes, _estimate(ranked, has_work, probability, extracted)


def _homes(ranked: _Ranked, extracted: CorpusPlaces) -> HomeEstimate:
    has_home = _probability_of_any(ranked.accounts, "home")
    probability = ranked.places["home"] * has_home.gather(ranked.places["account"])
    homes = _estimate(ranked, has_home, probability, extracted)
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
        network.probability_of_a_home(odds, network.share_with_a_home(anchored[rows]))
        for rows in (~np.isnan(odds), is_regular)
    )
    probability = np.maximum(
        np.where(is_regular, of_regulars, of_all), is_plain * safeguards.PLAIN_PROBABILITY
    )
    return pl.Series(probability, nan_to_null=True) * accounts["resides"]


def _estimate(
    ranked: _Ranked, is_seen_there: pl.Series, probability: pl.Series, extracted: CorpusPlaces
) -> HomeEstimate:
    places = ranked.places.select("account", "lat", "lon", score=probability, probability=probability)
    rows = np.flatnonzero(network.is_best(probability.to_numpy(), np.bincount(places["account"])))[::-1]
    best_row = np.full(ranked.accounts.height, np.nan)
    best_row[places["account"].to_numpy()[rows]] = rows  # of equals, the first
    best_rows = pl.Series(best_row, nan_to_null=True).cast(pl.UInt32)
    best = places.drop("account").select(pl.all().gather(best_rows))
    accounts = ranked.accounts.select("user", "visits", "is_visitor", "grid_m", is_seen_there=is_seen_there)
    # A home is anywhere in its cell of a grid, and only a small part of the cell is near the point.
    near_the_point = (np.pi * HIT_M**2 / pl.col("grid_m") ** 2).clip(upper_bound=1)
    if extracted.resolution.noise_m:
        near_the_point *= ranked.places["is_near"].gather(best_rows)
    owners = accounts.select("user", "is_visitor")[places["account"]]
    return HomeEstimate(
        accounts.hstack(best).with_columns(pl.col("probability") * near_the_point),
        owners.hstack(places).filter(~pl.col("is_visitor")).drop("account", "is_visitor"),
        ranked.statistics,
        extracted.resolution.grid_m,
    )


def _rank(extracted: CorpusPlaces, home_model: Model | None, work_model: Model | None) -> _Ranked:
    home_model = home_model or load_model(network.BUNDLED)
    step = partial(_rank_partition, home_model, work_model)
    ranked = _joined(list(extracted.map(step, label="Ranking places")))
    safeguards.require_clock_times(ranked.has_one_clock_time)
    is_regular = ~pl.col("is_visitor") & (pl.col("visits") >= home_model.settings.get("regular_visits", 1))
    return ranked._replace(
        accounts=safeguards.with_short_stays(ranked.accounts).with_columns(is_regular=is_regular)
    )


def _joined(parts: Sequence[_Ranked]) -> _Ranked:
    places, statistics, first_row = [], ReadStatistics(), 0
    for part in parts:
        places.append(part.places.with_columns(pl.col("account") + first_row))
        first_row += part.accounts.height
        statistics.add(part.statistics)
    accounts = pl.concat((part.accounts for part in parts), rechunk=True)
    has_one_clock_time = np.concatenate([part.has_one_clock_time for part in parts])
    return _Ranked(accounts, pl.concat(places, rechunk=True), has_one_clock_time, statistics)


def _rank_partition(home_model: Model, work_model: Model | None, candidates: CandidatePlaces) -> _Ranked:
    visits, counts, features = candidates.visits, candidates.counts, candidates.features
    if not features.keys() >= set(home_model.settings["features"]):
        features = features | describe_posting(counts)
    # Many passers tell against a home, unless many sleepers come with them.
    callers = np.minimum(features["passers"], features["guests_a_sleeper"])
    penalty = home_model.settings.get("passers_penalty", 0) * callers
    targets = {"home": (network.score(home_model, features), safeguards.is_plain_home(counts), penalty)}
    if work_model:
        scores = network.score(work_model, features | describe_work(counts))
        targets["work"] = (scores, safeguards.is_plain_work(counts), np.zeros_like(scores))

    account, sizes = counts.accounts, counts.sizes
    accounts = {
        "visits": np.diff(visits.starts),
        "days_spanned": counts.raw.days_spanned,
        "grid_m": candidates.grid_m,
    }
    places: Arrays = {"account": account.astype(np.uint32), "lat": candidates.lat, "lon": candidates.lon}
    if candidates.noise_m:
        posts = np.bincount(visits.place_indices, visits.posts)[counts.raw.places]
        places["is_near"] = probability_within(HIT_M, candidates.noise_m, posts)
    for target, (scores, is_plain, penalty) in targets.items():
        least = np.where(is_plain, safeguards.LEAST_PLAIN_SCORE, -np.inf).astype(np.float32)
        log_odds, plain_score = np.full((2, len(sizes)), np.nan)
        log_odds[sizes > 0] = network.split_odds(np.maximum(scores, least), sizes).log_odds
        plain_score[account[is_plain]] = scores[is_plain]
        accounts |= {f"{target}_odds": log_odds, f"{target}_plain": plain_score}
        places[target] = network.split_odds(np.maximum(scores - penalty, least), sizes).of_place
    rows = np.flatnonzero(np.maximum.reduce([places[target] for target in targets]) > _NEGLIGIBLE)
    return _Ranked(
        pl.DataFrame({"user": visits.users, **accounts}),
        pl.DataFrame({name: values[rows] for name, values in places.items()}),
        safeguards.has_one_clock_time(counts),
        ReadStatistics(int(visits.posts.sum()) + visits.set_aside.total(), Counter(visits.set_aside)),
    )
