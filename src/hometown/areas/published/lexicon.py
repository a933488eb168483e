"""The paper's weather lexicon: words ranked by their PMI with the rain label."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.published.words import Splitter
from hometown.areas.weather.sums import sum_by_account
from hometown.core.errors import InputError
from hometown.core.files import write_text
from hometown.core.frames import is_path
from hometown.core.options import FilePath, Source
from hometown.core.partitions import Partitions

MORE_USES_THAN = 10
LEAST_USERS = 10
TOP_BY_PMI = 2000
MOST_WET_WORDS, MOST_DRY_WORDS = 50, 18
_SURE_Z = {"wet": 4.0, "dry": 2.0}
_JUDGING_USERS = 2000


def rank_words(labelled: Partitions, splitter: Splitter) -> pl.DataFrame:
    """Each label's top words by PMI, within the paper's limits: `word`, `weather`, `pmi`, `uses`, `users`.

    `sure_pmi` is the lower end of an interval for the PMI, which sinks the rare words that rose by chance.
    """
    counted = labelled.map(partial(_count_words, splitter), label="Counting words")
    words = pl.concat(counted).group_by("word").sum().with_columns(dry=pl.col("uses") - pl.col("wet"))
    return pl.concat(_top_words(words, weather) for weather in ("wet", "dry"))


def choose_words(
    ranked: pl.DataFrame, labelled: Partitions, splitter: Splitter, wet: NDArray[np.float32]
) -> pl.DataFrame:
    """Stands in for the authors' choice by hand, given hours-by-stations rain labels.

    It takes the words that are surely wet, and as many dry ones as place the geotagging accounts best.
    """
    ranked = ranked.sort("sure_pmi", "word", descending=[True, False])
    wet_words = ranked.filter(pl.col("weather") == "wet", pl.col("sure_pmi") > 0).head(MOST_WET_WORDS)
    if wet_words.is_empty():
        raise InputError(
            "No word is surely more common in rain, so there is no weather lexicon. "
            "Give more geotagged posts, or your own words with --lexicon."
        )
    dry_words = ranked.filter(pl.col("weather") == "dry").head(MOST_DRY_WORDS)
    words = pl.concat([wet_words, dry_words]).drop("sure_pmi")
    uses = pl.concat(
        labelled.map(partial(_first_uses, splitter, words["word"]), label="Choosing weather words")
    )
    judges = uses["user"].unique().sort().head(_JUDGING_USERS)
    uses = uses.filter(pl.col("user").is_in(judges.implode())).sort("user")
    return words.head(_best_length(uses, wet_words.height, words.height, wet))


def read_lexicon(source: Source) -> list[str]:
    """A list of words, or a UTF-8 file with a word first on each line, as `write_lexicon` writes."""
    try:
        lines = Path(source).read_text(encoding="utf-8-sig").splitlines() if is_path(source) else list(source)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{source}: a lexicon must be UTF-8 text. Save it as UTF-8.") from error
    words = pl.Series(lines, dtype=pl.String).str.extract(r"^([^,;\t]*)").str.strip_chars('" \u3000')
    words = words.filter(words != "").to_list()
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
    return counts.cast({name: pl.Int64 for name in ("uses", "wet", "users")})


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


def _first_uses(splitter: Splitter, lexicon: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    """For each post with a lexicon word: `user`, its usual `area`, `row` and the first such word's `rank`."""
    posts = posts.with_columns(pl.col("area").mode().min().over("user"))
    posts = posts.filter(pl.col("text").str.to_lowercase().str.contains_any(lexicon.to_list()))
    found = splitter.words(posts["text"]).join(lexicon.to_frame().with_row_index("rank"), on="word")
    first = found.group_by("post").agg(pl.col("rank").min())
    return posts.select("user", "area", "row")[first["post"]].with_columns(first["rank"])


def _best_length(uses: pl.DataFrame, wet_words: int, words: int, wet: NDArray[np.float32]) -> int:
    """The length of lexicon that gives the accounts' own areas the best mean reciprocal rank."""
    uses = uses.with_columns(pl.col("user").rle_id())
    areas = uses.unique("user", maintain_order=True)["area"].to_numpy()

    def rain_met(posts: pl.DataFrame) -> NDArray[np.float32]:
        row = posts["row"].to_numpy()
        return sum_by_account(
            lambda block: wet[row[block]], posts["user"].to_numpy(), (len(areas), wet.shape[1])
        )

    agreement = rain_met(uses.filter(pl.col("rank") < wet_words))
    merits = {}
    for length in range(wet_words + 1, words + 1):
        agreement -= rain_met(uses.filter(pl.col("rank") == length - 1))
        own = agreement[np.arange(len(areas)), areas, None]
        merits[length] = np.mean(2 / (1 + (agreement > own).sum(axis=1) + (agreement >= own).sum(axis=1)))
    return max(merits, key=merits.__getitem__, default=words)
