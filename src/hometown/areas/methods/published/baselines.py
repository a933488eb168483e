"""The weather paper's two baselines: the word method of Cheng et al., with no filtering or smoothing."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence.rain import sum_by_account
from hometown.areas.methods.published.lexicon import Splitter, count_matrix, read_lexicon
from hometown.core.arrays import Ints, Singles
from hometown.core.errors import InputError

_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class _WordAreas:
    """The share of each word's uses that come from each area's labelled accounts.

    The paper kept only weather posts. That needs a `lexicon` here; without one, every post counts.
    """

    splitter: Splitter
    lexicon: list[str] | None
    vocabulary: pl.Series
    shares: sparse.csr_array
    seed: int

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame, options: Any) -> Self:
        splitter, given = Splitter.for_corpus(context), options.lexicon
        lexicon = None if given is None else read_lexicon(given)
        step = partial(_count_by_area, splitter, lexicon, labelled.select("user", "area"))
        counts = pl.concat(context.posts.map(step, label="Counting words")).group_by("word", "area").sum()
        if counts.is_empty():
            raise InputError(
                "No account with a known home has any words to learn from. Give posts with text."
            )
        counts = counts.sort("word", "area")
        share = counts.select(pl.col("len") / pl.col("len").sum().over("word")).to_series().cast(pl.Float32)
        vocabulary = counts["word"].unique(maintain_order=True)
        cells = (counts["word"].rle_id().to_numpy(), counts["area"].to_numpy())
        shares = sparse.csr_array((share.to_numpy(), cells), shape=(len(vocabulary), len(context.candidates)))
        return cls(splitter, lexicon, vocabulary, shares, context.seed)

    def save(self) -> Saved:
        arrays = {"shares": self.shares.data, "areas": self.shares.indices, "starts": self.shares.indptr}
        settings = {"mecab": self.splitter.mecab, "lexicon": self.lexicon}
        return Saved(settings, arrays | to_arrays(self.vocabulary.to_frame(), "vocabulary"))

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        settings, arrays = saved
        vocabulary = from_arrays(arrays, "vocabulary")["word"]
        parts = (arrays["shares"], arrays["areas"], arrays["starts"])
        shares = sparse.csr_array(parts, shape=(len(vocabulary), len(context.candidates)))
        return cls(Splitter(settings["mecab"]), settings["lexicon"], vocabulary, shares, context.seed)

    def _uses(self, posts: pl.DataFrame) -> tuple[sparse.csr_array, Ints]:
        """The word counts and the account of each post that has a known word."""
        posts = _kept(self.splitter, self.lexicon, posts.select("row", "text"))
        uses = count_matrix(self.splitter.words(posts["text"]), self.vocabulary, posts.height)
        has_words = np.diff(uses.indptr) > 0
        return uses[has_words], posts["row"].to_numpy().astype(np.int64)[has_words]


class WordSum(_WordAreas):
    """Baseline A: the area with the greatest sum of P(area | word) over the account's words."""

    def scores(self, posts: pl.DataFrame, accounts: int) -> Singles:
        uses, account = self._uses(posts)
        cells = (account, np.arange(len(account)))
        adder = sparse.csr_array((np.ones(len(account), np.float32), cells), (accounts, len(account)))
        return _or_no_answer((adder @ uses @ self.shares).toarray())


class PostVote(_WordAreas):
    """Baseline B: each post is placed as baseline A would place it, and the area with most posts wins."""

    def scores(self, posts: pl.DataFrame, accounts: int) -> Singles:
        uses, account = self._uses(posts)
        areas = self.shares.shape[1]
        nudge = 1 + _TIE_BREAK * np.random.default_rng(self.seed).random(areas)

        def votes(block: slice) -> Singles:
            chosen = ((uses[block] @ self.shares).toarray() * nudge).argmax(axis=1)
            return (chosen[:, None] == np.arange(areas)).astype(np.float32)

        return _or_no_answer(sum_by_account(votes, account, (accounts, areas)))


def _kept(splitter: Splitter, lexicon: list[str] | None, posts: pl.DataFrame) -> pl.DataFrame:
    return posts if lexicon is None else splitter.having(lexicon, posts)


def _count_by_area(
    splitter: Splitter, lexicon: list[str] | None, homes: pl.DataFrame, posts: pl.DataFrame
) -> pl.DataFrame:
    posts = _kept(splitter, lexicon, posts.select("user", "text").join(homes, on="user"))
    words = splitter.words(posts["text"])
    return words.with_columns(posts["area"][words["post"]]).group_by("word", "area").len()


def _or_no_answer(scores: Singles) -> Singles:
    return np.where(scores.any(axis=1, keepdims=True), scores, np.float32(-np.inf))
