"""Training the default method: gather examples once, then fit on any subset of the labelled accounts."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import polars as pl

from hometown.core.models import Model
from hometown.core.partitions import Partitions
from hometown.homes.candidates import Survey
from hometown.homes.examples import Examples, examples_of, find_examples, joined
from hometown.homes.fitting import fit_ranker
from hometown.homes.variations import Labelled, variations
from hometown.posts.schema import LOCAL_TIME
from hometown.simulate.taggers import simulate_taggers

SIMULATED_WEIGHT = 0.1
"""The simulated accounts' weight beside all real ones."""

MOST_POSTS_TO_VARY = 1_000_000


def gather_examples(posts: Partitions, surveyed: Survey, known: pl.DataFrame, *, seed: int) -> Examples:
    """The labelled accounts (`user`, `lat`, `lon`) as found and in altered copies.

    No account's examples depend on another's label, so folds can share them.
    """
    found = find_examples(surveyed, known)
    usable = pl.concat(
        posts.map(partial(_usable_posts, known.select("user")), label="Copying labelled accounts")
    )
    rng = np.random.default_rng(seed)
    sizes = usable.group_by("user").len().sort("user").sample(fraction=1, shuffle=True, seed=seed)
    to_vary = sizes.filter(pl.col("len").cum_sum() - pl.col("len") < MOST_POSTS_TO_VARY)
    corpus = Labelled(
        usable.join(to_vary, on="user", how="semi").sort(pl.all()),
        known.join(to_vary, on="user", how="semi").sort("user"),
    )
    return joined([found, *map(examples_of, variations(corpus, rng))])


def _usable_posts(users: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.join(users, on="user", how="semi").filter(~pl.col("bot"))
    return posts.select("user", LOCAL_TIME, "lat", "lon").drop_nulls()


def fit_default(corpora: Sequence[Examples], *, seed: int) -> Model:
    """Fit on real corpora and on simulated GPS taggers. A larger corpus counts more, but not in proportion."""
    real = [np.full(len(corpus.sizes), len(corpus.sizes) ** -0.5) for corpus in corpora]
    simulated = _simulated()
    each_simulated = SIMULATED_WEIGHT * sum(weights.sum() for weights in real) / len(simulated.sizes)
    importance = np.concatenate([*real, np.full(len(simulated.sizes), each_simulated)])
    return fit_ranker(joined([*corpora, simulated]), importance, seed=seed)


@cache
def _simulated() -> Examples:
    return joined([examples_of(Labelled(*corpus)) for corpus in simulate_taggers(seed=0)])
