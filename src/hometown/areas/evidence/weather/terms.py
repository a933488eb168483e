"""Finds the terms that mark a post as being about the weather, from nothing but rain records."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.indexing import Index
from hometown.areas.text.tokens import Tokens
from hometown.core.arrays import Floats, Ints

MOST_TERMS = 200
_MOST_TRIED = 2000
_LEAST_POSTS = 10
_LEAST_Z = 3.0
# A term's posts must be this much wetter or drier than the rest, in odds.
_LEAST_ODDS_RATIO = 1.5


@dataclass(frozen=True)
class WeatherTerms:
    """The terms of weather talk, strongest first."""

    codes: NDArray[np.uint64]
    words: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def mark(self, posts: pl.DataFrame, tokens: Tokens) -> pl.DataFrame:
        """Add `term`, the position of each post's strongest term or null, and `is_weather`."""
        position = Index(pl.Series(self.codes)).positions(tokens.terms["code"])
        token, post = tokens.find(position >= 0)
        best = np.full(posts.height, len(self))
        np.minimum.at(best, post, position[tokens.term[token]])
        is_weather = pl.Series(best < len(self))
        return posts.with_columns(term=pl.when(is_weather).then(pl.Series(best)), is_weather=is_weather)


def choose_terms(uses: sparse.csr_array, wet: Floats, account: Ints, day: Ints) -> list[int]:
    """Columns of a 0/1 posts-by-terms matrix whose use follows the rain at the poster's home, best first.

    Each is judged on the posts that no earlier term claimed, so a word that merely stands beside
    "rain" is left out. Posts are compared with the same account's other posts, so that the place
    names of rainy towns are left out too. A term must hold over many accounts and many days.
    """
    by_term = uses.tocsc()
    free = np.ones(len(wet), bool)
    untried = np.diff(by_term.indptr) >= _LEAST_POSTS
    least_z = max(_LEAST_Z, np.sqrt(2 * np.log(max(untried.sum(), 1))))
    excess = wet - (np.bincount(account, wet) / np.bincount(account).clip(1))[account]
    counts, sums = np.diff(by_term.indptr).astype(float), excess @ uses
    wettest = wet.max()  # under 1 where the records are daily
    terms: list[int] = []
    for _ in range(_MOST_TRIED):
        if len(terms) == MOST_TERMS or not free.any():
            break
        usual, centre = wet[free].mean(), excess[free].mean()
        gaps = (sums - counts * centre) / counts.clip(1)
        own, rest = (usual + gaps) * (wettest - usual), usual * (wettest - usual - gaps)
        strong = (own > _LEAST_ODDS_RATIO * rest) | (rest > _LEAST_ODDS_RATIO * own)
        strength = np.where(untried & strong, np.abs(gaps) * np.sqrt(counts), 0)
        if strength.max(initial=0) <= least_z * excess[free].std():
            break
        term = int(strength.argmax())
        untried[term] = False
        posts = by_term.indices[by_term.indptr[term] : by_term.indptr[term + 1]]
        posts = posts[free[posts]]
        if min(_z_over(groups[posts], excess[posts] - centre) for groups in (account, day)) >= least_z:
            terms.append(term)
            free[posts] = False
            counts -= uses[posts].sum(axis=0)
            sums -= excess[posts] @ uses[posts]
    return terms


def _z_over(groups: Ints, values: Floats) -> float:
    """How surely the values' mean is not 0, taking each group as one observation."""
    totals = np.bincount(groups - groups.min(), values)
    return abs(totals.sum()) / max(np.linalg.norm(totals), 1e-12)
