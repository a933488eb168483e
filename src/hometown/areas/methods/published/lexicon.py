"""The paper's words: how it splits a post, and its weather lexicon, ranked by PMI with the rain label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.context import Context
from hometown.areas.tokens import tokenise
from hometown.core.errors import InputError, import_extra
from hometown.core.files import write_text
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.options import FilePath, Source
from hometown.core.partitions import Partitions

_TAGS_LINKS_NAMES = r"https?://[!-~]+|[#＃]\w+|[@＠][A-Za-z0-9_]+|\x00"
_KANA = r"[\p{Hiragana}\p{Katakana}]"
_JAPANESE = r"[\p{Hiragana}\p{Katakana}\p{Han}]"
_WORD = r"\w+|\p{So}"
_LEAST_KANA_SHARE = 0.01

MORE_USES_THAN = 10
LEAST_USERS = 10
TOP_BY_PMI = 2000
MOST_WET_WORDS, MOST_DRY_WORDS = 50, 18
_SURE_Z = {"wet": 4.0, "dry": 2.0}
_LEAST_SHARE_OF_BEST_PMI = 0.25
_LEAST_NEW_SHARE = 0.1
_COMMONEST_DRY = 4
_MOST_DRY_POSTS_A_WET_ONE = 2


@dataclass(frozen=True)
class Splitter:
    """Steps 5 and 6 of the paper. Splits Japanese with MeCab if it may, and all else as the default does."""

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


# The weather lexicon


def rank_words(rain_posts: Partitions, splitter: Splitter) -> pl.DataFrame:
    """Each label's top words by PMI, within the paper's limits: `word`, `weather`, `pmi`, `uses`, `users`.

    `sure_pmi` is the lower end of an interval for the PMI, which sinks the rare words that rose by chance.
    """
    counted = rain_posts.map(partial(_count_words, splitter), label="Counting words")
    words = pl.concat(counted).group_by("word").sum().with_columns(dry=pl.col("uses") - pl.col("wet"))
    return pl.concat(_top_words(words, weather) for weather in ("wet", "dry"))


def choose_words(ranked: pl.DataFrame, rain_posts: Partitions, splitter: Splitter) -> pl.DataFrame:
    """Stands in for the authors' choice by hand.

    It takes the words that are surely wet or surely dry, less those that only repeat a better word, as the
    pieces of one word do. Rain is rare, so most words lean a little dry: the dry list stops before it marks
    over twice as many posts as the wet one.
    """
    words = _sure_words(ranked)
    marked = rain_posts.map(partial(_posts_marked, splitter, words["word"]), label="Choosing weather words")
    is_wet, place = pl.col("weather") == "wet", pl.int_range(pl.len()).over("weather")
    wet_posts = pl.col("marked").filter(is_wet).sum()
    return (
        words.with_columns(marked=sum(marked))
        .filter(pl.col("marked") >= _LEAST_NEW_SHARE * pl.col("uses"))
        .filter(place < pl.when(is_wet).then(MOST_WET_WORDS).otherwise(MOST_DRY_WORDS))
        .filter(pl.col("marked").cum_sum() <= (1 + _MOST_DRY_POSTS_A_WET_ONE) * wet_posts)
        .drop("sure_pmi", "marked")
    )


def _sure_words(ranked: pl.DataFrame) -> pl.DataFrame:
    """The wet words, then the dry ones, each best first."""
    sure = pl.col("sure_pmi")
    ranked = ranked.filter(sure > 0, sure >= _LEAST_SHARE_OF_BEST_PMI * sure.max().over("weather"))
    ranked = ranked.sort(sure, pl.col("word").str.len_chars(), "word", descending=True)
    wet_words = ranked.filter(weather="wet")
    if wet_words.is_empty():
        raise InputError(
            "No word is surely more common in rain, so there is no weather lexicon. "
            "Give more geotagged posts, or your own words with --lexicon."
        )
    # A word that is commoner than any wet word by this much is no weather word, but one like "the".
    too_common = pl.col("uses") > _COMMONEST_DRY * max(wet_words["uses"])
    return pl.concat([wet_words, ranked.filter(~too_common, weather="dry")])


def read_lexicon(source: Source) -> list[str]:
    """A list of words, or a UTF-8 file with a word first on each line, as `write_lexicon` writes."""
    try:
        lines = Path(source).read_text(encoding="utf-8-sig").splitlines() if is_path(source) else list(source)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{source}: a lexicon must be UTF-8 text. Save it as UTF-8.") from error
    cells = pl.Series(lines, dtype=pl.String).str.extract(r"^([^,;\t]*)").str.strip_chars('" \u3000')
    words = cells.filter(cells != "").to_list()
    if words and words[0].lower() == "word":
        del words[0]
    if not words:
        raise InputError("The lexicon has no words. Put one word on each line.")
    return words


def write_lexicon(words: pl.DataFrame, path: FilePath) -> None:
    """Write a CSV table to edit, or only the words if the name ends in .txt."""
    is_list = Path(path).suffix.lower() == ".txt"
    text = (
        words.select("word").write_csv(include_header=False)
        if is_list
        else words.write_csv(float_precision=3)
    )
    write_text(text, path, private=False)


def _count_words(splitter: Splitter, posts: pl.DataFrame) -> pl.DataFrame:
    words = splitter.words(posts["text"])
    uses = words.hstack(posts.select("user", "wet")[words["post"]])
    counts = uses.group_by("word").agg(
        uses=pl.len(), wet=pl.col("wet").sum(), users=pl.col("user").n_unique()
    )
    return counts.cast(dict.fromkeys(("uses", "wet", "users"), pl.Int64))


def _top_words(words: pl.DataFrame, weather: str) -> pl.DataFrame:
    usual = words.select(pl.col(weather).sum() / pl.col("uses").sum()).item()
    share, spread = pl.col(weather) / pl.col("uses"), _SURE_Z[weather] ** 2 / pl.col("uses")
    wilson_low = (share + spread / 2 - (spread * share * (1 - share) + spread**2 / 4).sqrt()) / (1 + spread)
    scored = words.filter(pl.col("uses") > MORE_USES_THAN).select(
        "word",
        pl.lit(weather).alias("weather"),
        (share / usual).log().alias("pmi"),
        "uses",
        "users",
        sure_pmi=(wilson_low / usual).log(),
    )
    top = scored.filter(pl.col("pmi").is_between(0, np.inf, closed="none")).sort(
        "pmi", "word", descending=True
    )
    return top.head(TOP_BY_PMI).filter(pl.col("users") >= LEAST_USERS)


def _posts_marked(splitter: Splitter, lexicon: pl.Series, posts: pl.DataFrame) -> NDArray[np.intp]:
    """For each word, how many posts have it and no earlier word."""
    texts = posts["text"].filter(posts["text"].str.to_lowercase().str.contains_any(lexicon.to_list()))
    found = splitter.words(texts).join(lexicon.to_frame().with_row_index("rank"), on="word")
    return np.bincount(found.group_by("post").agg(pl.col("rank").min())["rank"], minlength=len(lexicon))
