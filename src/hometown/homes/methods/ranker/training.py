"""Training the ranker: labelled candidates as found, in altered copies and simulated, and the fit to them.

Examples are gathered once, and a fit takes any subset of their accounts. It runs Adam on the likelihood of
each account's home, or of "none of these".
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints, Singles, expand_ranges
from hometown.core.geo import distance_m
from hometown.core.models import Model
from hometown.core.network import probability_at
from hometown.core.partitions import Partitions, in_memory
from hometown.homes.labels import HIT_M
from hometown.homes.methods.ranker.augmentation import AUGMENTATIONS, LabelledPosts, augmented_copies
from hometown.homes.methods.ranker.network import split_odds
from hometown.homes.methods.ranker.safeguards import FEW_VISITS
from hometown.io.posts.schema import LOCAL_TIME
from hometown.places.candidates import CandidatePlaces, CorpusPlaces, extract_places
from hometown.places.features import describe_work
from hometown.simulate.taggers import simulate_taggers

SIMULATED_WEIGHT = 0.4
"""The simulated accounts' weight beside all real ones."""

PASSERS_PENALTY = 1.4
"""The copies overstate how many homes have callers, so that nobody in a block of flats is denied a home.
In choosing between an account's own places as its home, this takes that back."""

MOST_POSTS_TO_VARY = 1_000_000

HIDDEN_UNITS = 16
BATCH_ACCOUNTS = 128
LEARNING_RATE = 0.004
DECAY = {"hidden": 0.25, "output": 0.25, "direct": 0.1}
"""The linear part travels best between cities, so the hidden layer must earn its place."""

Weights = dict[str, Singles]


class Examples(NamedTuple):
    """Account `a` has `sizes[a]` rows of `inputs` and `is_home`, one for each candidate.

    For the kind "work", here and in the fitting, the home is the work place.
    """

    users: pl.Series
    sizes: Ints
    parts: Ints
    """Which of the joined sets each account came from."""
    features: list[str]
    inputs: Singles
    is_home: Bools

    @property
    def has_home(self) -> Bools:
        """Whether each account's home is among its candidates."""
        return np.logical_or.reduceat(self.is_home, self.sizes.cumsum() - self.sizes)

    def only(self, accounts: Bools) -> "Examples":
        rows = np.repeat(accounts, self.sizes)
        users, sizes, parts = self.users.filter(accounts), self.sizes[accounts], self.parts[accounts]
        return Examples(users, sizes, parts, self.features, self.inputs[rows], self.is_home[rows])


def gather_examples(
    posts: Partitions, extracted: CorpusPlaces, known: pl.DataFrame, *, kind: str, seed: int
) -> Examples:
    """The labelled accounts (`user`, `lat`, `lon`) as found and in altered copies.

    In the copies, other accounts' labels only move spots and add callers, so folds can share the examples.
    """
    found = _find_examples(extracted, known, kind)
    usable = pl.concat(
        posts.map(partial(_usable_posts, known.select("user")), label="Copying labelled accounts")
    )
    rng = np.random.default_rng(seed)
    sizes = usable.group_by("user").len().sort("user").sample(fraction=1, shuffle=True, seed=seed)
    to_vary = sizes.filter(pl.col("len").cum_sum() - pl.col("len") < MOST_POSTS_TO_VARY)
    corpus = LabelledPosts(
        usable.join(to_vary, on="user", how="semi").sort(pl.all()),
        known.join(to_vary, on="user", how="semi").sort("user"),
    )
    return joined([found, *(_examples_of(copy, kind) for copy in augmented_copies(corpus, kind, rng))])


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


def _find_examples(extracted: CorpusPlaces, known: pl.DataFrame, kind: str) -> Examples:
    """The candidates of the labelled accounts; the other accounts are their visitors."""
    examples = joined(list(extracted.map(partial(_labelled, known, kind), label="Describing places")))
    # Fitting draws batches by position, which must not depend on how the accounts were partitioned.
    order = examples.users.arg_sort().to_numpy()
    rows = np.argsort(np.repeat(np.argsort(order), examples.sizes), kind="stable")
    users, sizes = examples.users.gather(order), examples.sizes[order]
    return Examples(users, sizes, 0 * sizes, examples.features, examples.inputs[rows], examples.is_home[rows])


def _examples_of(corpus: LabelledPosts, kind: str) -> Examples:
    """The same, for posts in memory."""
    return _find_examples(extract_places(in_memory(corpus.posts.with_columns(bot=False))), corpus.known, kind)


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


def _usable_posts(users: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.join(users, on="user", how="semi").filter(~pl.col("bot"))
    posts = posts.select("user", LOCAL_TIME, "lat", "lon").drop_nulls().sort(pl.all())
    # A dense track says no more than its first fix of each hour at each spot.
    visit = pl.struct("user", pl.col(LOCAL_TIME).dt.truncate("1h"), pl.col("lat", "lon").round(3))
    return posts.filter(visit.is_first_distinct())


def fit_to_corpora(corpora: Sequence[Examples], *, kind: str, seed: int) -> Model:
    """Fit on real corpora and simulated GPS taggers. A larger corpus counts more, but not in proportion.

    `kind` is "homes" or "work": the place that the examples mark.
    """
    copy_weights = np.array([1, *(weight for weight, _ in AUGMENTATIONS[kind])])
    real = [_balanced(corpus) * copy_weights[corpus.parts] / len(corpus.sizes) ** 0.5 for corpus in corpora]
    simulated = _balanced(_simulated(kind))
    simulated *= SIMULATED_WEIGHT * sum(weights.sum() for weights in real) / simulated.sum()
    examples, importance = joined([*corpora, _simulated(kind)]), np.concatenate([*real, simulated])
    # On a single corpus, more fitting than this gains nothing.
    ensemble, steps = (1, 1_000) if len(corpora) == 1 else (4, 2_000)
    model = fit_ranker(examples, importance, kind=kind, ensemble=ensemble, steps=steps, seed=seed)
    how_to_apply = {"passers_penalty": PASSERS_PENALTY, "regular_visits": FEW_VISITS}
    return replace(model, settings=model.settings | how_to_apply)


def _balanced(examples: Examples) -> Floats:
    """Weights under which half of each part has a home, so that the ranker learns evidence and no share."""
    has_home = examples.has_home
    homes, others = np.bincount(examples.parts, has_home), np.bincount(examples.parts, ~has_home)
    return np.where(has_home, 1, np.minimum((homes + 1) / (others + 1), 3)[examples.parts])


@cache
def _simulated(kind: str) -> Examples:
    towns = simulate_taggers(seed=0)
    return joined([_examples_of(LabelledPosts(posts, known[kind]), kind) for posts, known in towns])


def fit_ranker(
    examples: Examples, importance: Floats, *, kind: str, ensemble: int, steps: int, seed: int
) -> Model:
    """Accounts are drawn by their importance, half with a home among their candidates and half without.

    The model is the mean of `ensemble` networks, each fitted in so many `steps`.
    """
    rng = np.random.default_rng(seed)
    has_home = examples.has_home
    probabilities = (
        importance / np.where(has_home, importance[has_home].sum(), importance[~has_home].sum()) / 2
    )
    mean, spread = examples.inputs.mean(axis=0, dtype=float), examples.inputs.std(axis=0, dtype=float) + 0.01
    scaled = examples._replace(inputs=(examples.inputs - mean.astype(np.float32)) / spread.astype(np.float32))
    networks = [
        _fit_network(scaled, rng.choice(len(probabilities), (steps, BATCH_ACCOUNTS), p=probabilities), rng)
        for _ in range(ensemble)
    ]
    # The networks' mean is one wider network; the scaling is folded into its weights.
    hidden = np.vstack([network["hidden"] for network in networks]) / spread
    direct = np.mean([network["direct"] for network in networks], axis=0) / spread
    arrays = {
        "hidden": hidden,
        "hidden_bias": np.concatenate([network["hidden_bias"] for network in networks]) - hidden @ mean,
        "output": np.concatenate([network["output"] for network in networks]) / ensemble,
        "direct": direct,
        "bias": np.mean([network["bias"] for network in networks], axis=0) - direct @ mean,
    }
    single = {name: array.astype(np.float32) for name, array in arrays.items()}
    return Model(kind, "default", {"features": examples.features}, single)


def _fit_network(examples: Examples, batches: Ints, rng: np.random.Generator) -> Weights:
    width = len(examples.features)
    weights = {
        "hidden": rng.standard_normal((HIDDEN_UNITS, width), np.float32) / width**0.5,
        "hidden_bias": np.zeros(HIDDEN_UNITS, np.float32),
        "output": rng.standard_normal(HIDDEN_UNITS, np.float32) * 0.05,
        "direct": np.zeros(width, np.float32),
        "bias": np.zeros(1, np.float32),
    }
    momentum = {name: np.zeros_like(array) for name, array in weights.items()}
    variance = {name: np.zeros_like(array) for name, array in weights.items()}
    firsts = examples.sizes.cumsum() - examples.sizes
    for done, accounts in enumerate(batches, 1):
        sizes = examples.sizes[accounts]
        _, rows = expand_ranges(firsts[accounts], firsts[accounts] + sizes)
        rate = LEARNING_RATE * (1 - done / len(batches))
        inputs, is_home = examples.inputs.take(rows, axis=0), examples.is_home[rows]
        for name, gradient in gradients(weights, inputs, is_home, sizes).items():
            momentum[name] += 0.1 * (gradient - momentum[name])
            variance[name] += 0.01 * (gradient**2 - variance[name])
            weights[name] *= 1 - rate * DECAY.get(name, 0)
            weights[name] -= rate * momentum[name] / (np.sqrt(variance[name]) + 1e-6)
    return weights


def gradients(weights: Weights, inputs: Singles, is_home: Bools, sizes: Ints) -> Weights:
    """The gradient of the accounts' summed negative log-likelihood."""
    hidden = np.maximum(inputs @ weights["hidden"].T + weights["hidden_bias"], 0)
    scores = hidden @ weights["output"] + inputs @ weights["direct"] + weights["bias"]
    odds = split_odds(scores, sizes)
    predicted = odds.of_place * np.repeat(probability_at(odds.log_odds, 0.5), sizes).astype(scores.dtype)
    wanted = split_odds(np.where(is_home, scores, -1e9), sizes).of_place * is_home
    by_score = predicted - wanted
    by_hidden = np.outer(by_score, weights["output"]) * (hidden > 0)
    return {
        "hidden": by_hidden.T @ inputs,
        "hidden_bias": by_hidden.sum(axis=0),
        "output": by_score @ hidden,
        "direct": by_score @ inputs,
        "bias": by_score.sum(keepdims=True),
    }
