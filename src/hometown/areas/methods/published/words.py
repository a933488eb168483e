"""Steps 5 and 6 of the paper's preprocessing: from a post to its words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.context import Context
from hometown.areas.text.tokens import tokenise
from hometown.core.errors import import_extra
from hometown.core.messages import warn

_TAGS_LINKS_NAMES = r"https?://[!-~]+|[#＃]\w+|[@＠][A-Za-z0-9_]+|\x00"
_KANA = r"[\p{Hiragana}\p{Katakana}]"
_JAPANESE = r"[\p{Hiragana}\p{Katakana}\p{Han}]"
_WORD = r"\w+|\p{So}"
_LEAST_KANA_SHARE = 0.01


@dataclass(frozen=True)
class Splitter:
    """Splits Japanese with MeCab if it may, and all else as the default method does."""

    mecab: bool

    @classmethod
    def for_corpus(cls, context: Context) -> Self:
        """Use MeCab if the corpus has Japanese and the `japanese` extra is installed."""
        if "splitter" not in context.cache:
            with_kana, texts = np.sum(
                list(context.posts.map(_count_kana, label="Looking for Japanese")), axis=0
            )
            japanese = bool(with_kana > _LEAST_KANA_SHARE * texts)
            installed = all(map(find_spec, ("fugashi", "unidic_lite")))
            if japanese and not installed:
                warn(
                    "Japanese is split into characters and pairs of them. For MeCab's words, "
                    'run in Hometown\'s source folder: pip install ".[japanese]"'
                )
            context.cache["splitter"] = cls(japanese and installed)
        return context.cache["splitter"]

    def words(self, texts: pl.Series) -> pl.DataFrame:
        """`post` (the text's position) and `word`, in order, less hashtags, links and screen names."""
        texts = texts.fill_null("").str.replace_all(_TAGS_LINKS_NAMES, " ")
        if not self.mecab:
            return _tokens(texts)
        japanese = texts.str.contains(_JAPANESE)
        parse = _tagger().parse
        spaced = pl.Series([parse(text) for text in texts.filter(japanese)], dtype=pl.String)
        parsed = pl.DataFrame(
            {
                "post": japanese.arg_true().cast(pl.Int32),
                "word": spaced.str.to_lowercase().str.extract_all(_WORD),
            }
        )
        others = _tokens(texts.set(japanese, ""))
        return pl.concat([parsed.explode("word").drop_nulls(), others]).sort("post", maintain_order=True)

    def having(self, entries: Sequence[str], posts: pl.DataFrame) -> pl.DataFrame:
        """Step 7: the posts whose `text` has one of the entries, each a word or a run of words."""
        phrases = self._spaced(pl.Series(entries, dtype=pl.String))["spaced"]
        if self.mecab:  # MeCab may cut a word on its own otherwise than in a sentence
            phrases = phrases.extend(pl.Series([f" {entry.lower()} " for entry in entries]))
        first_words = phrases.str.extract(r"(\S+)").drop_nulls().to_list()
        posts = posts.filter(pl.col("text").str.to_lowercase().str.contains_any(first_words))
        matches = self._spaced(posts["text"]).filter(pl.col("spaced").str.contains_any(phrases.to_list()))
        return posts[matches["post"]]

    def _spaced(self, texts: pl.Series) -> pl.DataFrame:
        joined = (
            self.words(texts).group_by("post", maintain_order=True).agg(spaced=pl.col("word").str.join(" "))
        )
        return joined.with_columns(spaced=" " + pl.col("spaced") + " ")


def count_matrix(words: pl.DataFrame, vocabulary: pl.Series, posts: int) -> sparse.csr_array:
    """How often each post has each word of the vocabulary."""
    known = words.join(vocabulary.rename("word").to_frame().with_row_index("term"), on="word")
    cells = (known["post"].to_numpy().astype(np.int32), known["term"].to_numpy().astype(np.int32))
    return sparse.csr_array((np.ones(known.height, np.float32), cells), shape=(posts, len(vocabulary)))


def _tokens(texts: pl.Series) -> pl.DataFrame:
    tokens = tokenise(texts)
    return pl.DataFrame({"post": tokens.post, "word": tokens.terms["word"][tokens.term]})


def _count_kana(posts: pl.DataFrame) -> tuple[int, int]:
    return int(posts["text"].str.contains(_KANA).sum()), posts["text"].count()


@cache
def _tagger() -> Any:
    return import_extra("fugashi", extra="japanese", needed_for="Splitting Japanese with MeCab").Tagger(
        "-Owakati"
    )
