"""Finds the gazetteer's names in short texts, such as the locations of profiles."""

import polars as pl

from hometown.areas.gazetteer.places import names
from hometown.areas.gazetteer.spelling import UNSPACED, folded, unaccented, words

MOST_CHARACTERS = 120
_MOST_WORDS, _MOST_UNSPACED = 7, 16

_NO_PLACE = r"https?://\S+|www\.\S+|\S+@\S+|\S+\.(?:com|org|net)\b\S*"
_FLAG_LETTERS = {chr(0x1F1E6 + letter): chr(ord("a") + letter) for letter in range(26)}
# The flags of England, Scotland and Wales are spelled in invisible tag characters.
_TAG_FLAGS = {
    "".join(chr(0xE0000 + ord(letter)) for letter in code): f"|{name}|"
    for code, name in {"gbeng": "England", "gbsct": "Scotland", "gbwls": "Wales"}.items()
}
_BETWEEN_ITEMS = r"[/|;&+•·→➡✈>\n~↔⇄\p{So}]"
_BETWEEN_PARTS = r"[,、،()]|\s[-–—]\s"
_OF_ORIGIN = ("from", "born", "originally", "raised", "native", "ex", "formerly")
_FILLERS = (
    "north south east west northern southern eastern western central northeast northwest southeast southwest "
    "ne nw se sw n s e w upper lower greater metro downtown uptown rural sunny near outside around area city "
    "county co state province region district republic of the in from based living live and y via now born "
    "de do da del en di im bei kota kab 市 区 県 府 都 町 在 住 시"
)


def find_names(locations: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The longest names in each text, and the gazetteer's rows for those names.

    A match has its `text` (the position in `locations`), `name`, `start` and `end` in words, and the number
    of its `part` between commas and of its `item` in a list. `is_alone`: its part holds nothing but names and
    words such as "north". `is_origin`: the part has a word such as "born". `ends_part`, `follows_comma` and
    `in_capitals` tell a code from a short word.
    """
    tokens = _words(locations)
    phrases = _phrases(tokens)
    entries = names().filter(pl.col("name").is_in(phrases["name"].unique().implode()))  # still sorted by name
    found = phrases.join(entries, on="name", how="semi").sort("start", "end", descending=[False, True])
    found = found.filter(pl.col("end") > pl.col("end").cum_max().shift(fill_value=0))
    covered = found.select(pl.int_ranges("start", "end", dtype=pl.UInt32)).to_series().explode()
    unknown = tokens.filter(
        ~pl.col("start").is_in(covered.implode()), ~pl.col("word").is_in(_FILLERS.split())
    )
    next_part = tokens["part"].shift(-1).gather(found["end"] - 1)
    matches = found.with_columns(
        is_alone=~pl.col("part").is_in(unknown["part"].implode()),
        ends_part=pl.col("part").ne_missing(next_part),
        is_origin=pl.col("part").is_in(tokens.filter(pl.col("word").is_in(_OF_ORIGIN))["part"].implode()),
    )
    return matches.with_row_index("match"), entries


def _words(locations: pl.Series) -> pl.DataFrame:
    """A row for each word. A flag becomes a word such as "flagke", which the gazetteer lists."""
    text = (
        pl.col("location")
        .str.head(MOST_CHARACTERS)
        .str.replace_all(_NO_PLACE, "|")
        .str.replace_all(r"[\x{1F1E6}-\x{1F1FF}]{2}", "|flag${0}|")
        .str.replace_many(_FLAG_LETTERS | _TAG_FLAGS)
    )
    items = unaccented(text).str.replace_all(_BETWEEN_PARTS, ",")
    parts = (
        locations.to_frame("location")
        .lazy()
        .with_row_index("text")
        .select("text", word=items.str.replace_all(_BETWEEN_ITEMS, "|").str.split("|"))
        .explode("word")
        .with_row_index("item")
        .with_columns(pl.col("word").str.split(","))
        .explode("word")
        .with_row_index("part")
        .with_columns(follows_comma=~pl.col("item").is_first_distinct())
        .collect()
    )
    # Parts such as " USA" recur, so each distinct one is split once.
    listed = parts.select(written=pl.col("word").unique()).with_columns(word=words(pl.col("written")))
    listed = listed.explode("word").drop_nulls()
    listed = listed.with_columns(
        folded(pl.col("word")), in_capitals=pl.col("word").str.to_uppercase() == pl.col("word")
    )
    return (
        parts.rename({"word": "written"})
        .join(listed, on="written", maintain_order="left_right")
        .drop("written")
        .with_row_index("start")
    )


def _phrases(tokens: pl.DataFrame) -> pl.DataFrame:
    """Every run of words within a part that is short enough to be a name."""
    runs = [tokens.rename({"word": "name"}).with_columns(end=pl.col("start") + 1)]
    part, word = tokens["part"].extend_constant(None, 1), tokens["word"]
    for length in range(2, _MOST_UNSPACED + 1):
        going = runs[-1].filter(pl.col("part") == part.gather(runs[-1]["end"]))
        if length == _MOST_WORDS + 1:
            going = going.filter(pl.col("name").str.contains(UNSPACED))
        runs.append(going.with_columns(pl.col("name") + " " + word.gather(going["end"]), pl.col("end") + 1))
    return pl.concat(runs)
