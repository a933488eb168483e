"""The weather paper's two baselines: the word method of Cheng et al., with no filtering or smoothing."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.interfaces import Batch, Saved, Scores, Study
from hometown.areas.published.lexicon import read_lexicon
from hometown.areas.published.words import Splitter, count_matrix
from hometown.areas.storage import from_arrays, to_arrays
from hometown.areas.weather.sums import sum_by_account
from hometown.core.errors import InputError

_TIE_BREAK = 1e-6


@dataclass(frozen=True)
class _WordAreas:
    """The share of each word's uses that come from each area's teachers.

    The paper kept only weather posts. That needs a `lexicon` here; without one, every post counts.
    """

    splitter: Splitter
    lexicon: list[str] | None
    vocabulary: pl.Series
    shares: sparse.csr_array
    seed: int

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> Self:
        splitter, given = Splitter.for_study(study), study.options.get("lexicon")
        lexicon = None if given is None else read_lexicon(given)
        step = partial(_count_by_area, splitter, lexicon, teachers.select("user", "area"))
        counts = pl.concat(study.posts.map(step, label="Counting words")).group_by("word", "area").sum()
        if counts.is_empty():
            raise InputError(
                "No account with a known home has any words to learn from. Give posts with text."
            )
        counts = counts.sort("word", "area")
        share = counts.select(pl.col("len") / pl.col("len").sum().over("word")).to_series().cast(pl.Float32)
        vocabulary = counts["word"].unique(maintain_order=True)
        cells = (counts["word"].rle_id().to_numpy(), counts["area"].to_numpy())
        shares = sparse.csr_array((share.to_numpy(), cells), shape=(len(vocabulary), len(study.candidates)))
        return cls(splitter, lexicon, vocabulary, shares, study.seed)

    def save(self) -> Saved:
        arrays = {"shares": self.shares.data, "areas": self.shares.indices, "starts": self.shares.indptr}
        settings = {"mecab": self.splitter.mecab, "lexicon": self.lexicon}
        return Saved(settings, arrays | to_arrays(self.vocabulary.to_frame(), "vocabulary"))

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self:
        settings, arrays = saved
        vocabulary = from_arrays(arrays, "vocabulary")["word"]
        parts = (arrays["shares"], arrays["areas"], arrays["starts"])
        shares = sparse.csr_array(parts, shape=(len(vocabulary), len(study.candidates)))
        return cls(Splitter(settings["mecab"]), settings["lexicon"], vocabulary, shares, study.seed)

    def _uses(self, batch: Batch) -> tuple[sparse.csr_array, NDArray[np.int64]]:
        """The word counts and the account of each post that has a known word."""
        posts = _kept(self.splitter, self.lexicon, batch.posts.select("row", "text"))
        uses = count_matrix(self.splitter.words(posts["text"]), self.vocabulary, posts.height)
        has_words = np.diff(uses.indptr) > 0
        return uses[has_words], posts["row"].to_numpy().astype(np.int64)[has_words]


class WordSum(_WordAreas):
    """Baseline A: the area with the greatest sum of P(area | word) over the account's words."""

    name: ClassVar[str] = "word-sum"

    def scores(self, batch: Batch) -> Scores:
        uses, account = self._uses(batch)
        cells = (account, np.arange(len(account)))
        adder = sparse.csr_array((np.ones(len(account), np.float32), cells), (len(batch.users), len(account)))
        return _or_no_answer((adder @ uses @ self.shares).toarray())


class PostVote(_WordAreas):
    """Baseline B: each post is placed as baseline A would place it, and the area with most posts wins."""

    name: ClassVar[str] = "post-vote"

    def scores(self, batch: Batch) -> Scores:
        uses, account = self._uses(batch)
        areas = self.shares.shape[1]
        nudge = 1 + _TIE_BREAK * np.random.default_rng(self.seed).random(areas)

        def votes(block: slice) -> NDArray[np.float32]:
            chosen = ((uses[block] @ self.shares).toarray() * nudge).argmax(axis=1)
            return (chosen[:, None] == np.arange(areas)).astype(np.float32)

        return _or_no_answer(sum_by_account(votes, account, (len(batch.users), areas)))


def _kept(splitter: Splitter, lexicon: list[str] | None, posts: pl.DataFrame) -> pl.DataFrame:
    return posts if lexicon is None else splitter.having(lexicon, posts)


def _count_by_area(
    splitter: Splitter, lexicon: list[str] | None, homes: pl.DataFrame, posts: pl.DataFrame
) -> pl.DataFrame:
    posts = _kept(splitter, lexicon, posts.select("user", "text").join(homes, on="user"))
    words = splitter.words(posts["text"])
    return words.with_columns(posts["area"][words["post"]]).group_by("word", "area").len()


def _or_no_answer(scores: Scores) -> Scores:
    return np.where(scores.any(axis=1, keepdims=True), scores, np.float32(-np.inf))
