"""Finds the gazetteer's names in texts."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import polars as pl

from hometown.areas.gazetteer.places import (
    BREAK,
    COUNTRY,
    MOSTLY,
    REGION,
    folded,
    key,
    names,
    places,
    unaccented,
    words,
)
from hometown.areas.indexing import ranges

_MOST_WORDS = 16
_CUT_AT = 30
"""Twitter cuts a location after this many characters."""
_FEWEST_LEFT, _SURE_BEGINNING = 4, 18
"""Letters: a shorter end tells nothing, and a longer one begins a name only if it was cut from it."""
_WORTH_PRUNING = 100_000  # words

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


@dataclass(frozen=True)
class Vocabulary:
    """How a kind of text is read."""

    most_characters: int = 120
    aliases: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"alias": str, "name": str}))
    """Words that stand for a `name` of the gazetteer. A match carries any further columns."""
    fillers: tuple[str, ...] = ()
    """More words that leave a name alone in its part."""


class Found(NamedTuple):
    """The longest names in some texts."""

    matches: pl.DataFrame
    """Each has its `text` (a position among them), `name`, `start` and `end` in words, and the number of its
    `part` between commas and of its `item` in a list. `is_alone`: its part holds nothing but names and words
    such as "north". `is_origin`: the part has a word such as "born". `ends_part`, `follows_comma`,
    `in_capitals` and `is_capitalised` tell a name or a code from a word."""
    entries: pl.DataFrame
    """The gazetteer's rows for those names, sorted by name."""
    words: pl.DataFrame
    """Every `word`, with its `text`, `item` and `part`."""


def find_names(texts: pl.Series, vocabulary: Vocabulary) -> Found:
    """Where two names overlap, the first and longer counts."""
    tokens, aliases = _words(texts.str.head(vocabulary.most_characters)), vocabulary.aliases
    phrases = _with_cut_names(_phrases(tokens, aliases["alias"]), tokens, texts)
    if aliases.height:
        phrases = phrases.join(aliases, left_on="name", right_on="alias", how="left")
        phrases = phrases.with_columns(name=pl.coalesce("name_right", "name")).drop("name_right")
    entries = names().filter(pl.col("name").is_in(phrases["name"].unique().implode()))  # still sorted by name
    found = phrases.join(entries, on="name", how="semi").sort("start", "end", descending=[False, True])
    found = found.filter(pl.col("end") > pl.col("end").cum_max().shift(fill_value=0))
    covered = found.select(pl.int_ranges("start", "end", dtype=pl.UInt32)).to_series().explode()
    unknown = tokens.filter(
        ~pl.col("start").is_in(covered.implode()),
        ~pl.col("word").is_in([*_FILLERS.split(), *vocabulary.fillers]),
    )
    next_part = tokens["part"].shift(-1).gather(found["end"] - 1)
    matches = found.with_columns(
        is_alone=~pl.col("part").is_in(unknown["part"].implode()),
        ends_part=pl.col("part").ne_missing(next_part),
        is_origin=pl.col("part").is_in(tokens.filter(pl.col("word").is_in(_OF_ORIGIN))["part"].implode()),
    )
    return Found(matches.with_row_index("match"), entries, tokens)


def _words(locations: pl.Series) -> pl.DataFrame:
    """A row for each word. A flag becomes a word such as "flagke", which the gazetteer lists."""
    text = (
        pl.col("location")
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
        folded(pl.col("word")),
        in_capitals=pl.col("word").str.to_uppercase() == pl.col("word"),
        is_capitalised=pl.col("word").str.contains(r"^\p{Lu}"),
    )
    return (
        parts.rename({"word": "written"})
        .join(listed, on="written", maintain_order="left_right")
        .drop("written")
        .with_row_index("start")
    )


def _phrases(tokens: pl.DataFrame, aliases: pl.Series) -> pl.DataFrame:
    """Every run of words within a part that is short enough to be a name.

    A run goes on into the next part only as a name does, such as "Korea, North" or "Trinidad & Tobago".
    """
    runs = [tokens.rename({"word": "name"}).with_columns(end=pl.col("start") + 1)]
    ends = tokens.select(
        is_last=pl.col("text").ne_missing(pl.col("text").shift(-1)),
        ends_part=pl.col("part").ne_missing(pl.col("part").shift(-1)),
    )
    name, last_word = pl.col("name"), pl.col("end") - 1
    is_last, ends_part = (pl.lit(ends[column]).gather(last_word) for column in ends.columns)
    for length in range(2, _MOST_WORDS + 1):
        going = runs[-1].filter(~is_last & (~ends_part | name.is_in(_before_breaks().implode())))
        if length == 3 and tokens.height > _WORTH_PRUNING:
            going = going.filter(name.is_in(pl.concat([_beginnings(), _first_two(aliases)]).implode()))
        longer = name + pl.when(ends_part).then(pl.lit(BREAK)).otherwise(pl.lit(" "))
        runs.append(going.with_columns(longer + tokens["word"].gather(going["end"]), pl.col("end") + 1))
    # "Korea / South Africa" is a list.
    return pl.concat(runs).filter(ends_part | ~name.str.contains(BREAK, literal=True))


def _with_cut_names(phrases: pl.DataFrame, tokens: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    """Where a text may have been cut off within its last part, that is read as the name that it begins."""
    letters = pl.col("name").str.len_chars()
    last = tokens.group_by("text").agg(
        start=pl.col("start").filter(pl.col("part") == pl.col("part").max()).min(),
        end=pl.col("start").max() + 1,
    )
    ends = phrases.join(last, on=["start", "end"], how="semi", maintain_order="left")
    # One character may be a space, which was trimmed.
    was_cut = texts.str.len_chars().is_between(_CUT_AT - 1, _CUT_AT) | texts.str.contains(r"(…|\.\.\.)\s*$")
    ends = ends.with_columns(was_cut=was_cut.gather(ends["text"]))
    # In "Charleston, West Virginia, Uni", the end is no town in Russia.
    stubs = ends.filter("was_cut", "follows_comma", ~pl.col("in_capitals")).join(
        _begun_countries(), on="name"
    )
    long = ends.filter(
        letters >= pl.when("was_cut").then(_FEWEST_LEFT).otherwise(_SURE_BEGINNING),
        ~pl.col("part").is_in(stubs.filter(pl.col("count") > 1)["part"].implode()),  # "England, United"
    )
    whole = phrases.filter(~pl.col("part").is_in(stubs["part"].implode()))
    return pl.concat([whole, _completed(long.drop("was_cut"))])


@cache
def _begun_countries() -> pl.DataFrame:
    """What may be left of a country's `name` without being another's, and the `count` that begin so."""
    whole = set(places().filter(kind=COUNTRY).select(key(pl.col("name")))["name"])
    own = names().filter(pl.col("place").is_in(places().filter(kind=COUNTRY)["place"].implode()), use=1)
    begun = pl.Series("name", [name[:end] for name in whole for end in range(len(name))])
    return begun.value_counts().join(own, on="name", how="anti")


def _completed(ends: pl.DataFrame) -> pl.DataFrame:
    """Those of the phrases that mostly begin one name, with that name."""
    name = pl.col("name")
    first, after = (
        names()["name"].search_sorted(ends["name"] + more).to_numpy() for more in ("", "\U0010ffff")
    )
    row, entry = ranges(first, after - first)
    options = names()[entry].with_columns(row=row, begun=ends["name"].gather(row))
    options = options.hstack(places().select(pl.col("kind", "population").gather(options["place"])))
    # One word begins too many towns' names.
    options = options.filter(
        (name != pl.col("begun")).all().over("row"),
        pl.col("begun").str.contains(" ") | ((pl.col("kind") >= REGION) & (pl.col("use") == 1)),
    )
    options = options.with_columns(people=pl.col("population") * pl.col("use")).sort("row", "people", "name")
    options = options.unique(["row", "place"], keep="last", maintain_order=True)
    is_clear = pl.col("people").sum().over("row", "name") >= MOSTLY * pl.col("people").sum().over("row")
    best = options.filter(is_clear).unique("row", keep="last", maintain_order=True)
    return ends[best["row"]].with_columns(best["name"])


def spelled(listed: str) -> pl.Series:
    """Some phrases with commas between them, as the table would spell them."""
    return pl.select(key(pl.lit(pl.Series(listed.split(", "))))).to_series()


@cache
def _before_breaks() -> pl.Series:
    broken = names()["name"].filter(names()["name"].str.contains(BREAK, literal=True)).unique().to_list()
    return pl.Series(
        sorted(
            {
                BREAK.join(parts[:end])
                for parts in (one.split(BREAK) for one in broken)
                for end in range(1, len(parts))
            }
        )
    )


def _first_two(names: pl.Series) -> pl.Series:
    """The first two words of the names that have more."""
    return names.str.extract("^([^ ]+ [^ ]+) ").drop_nulls()


@cache
def _beginnings() -> pl.Series:
    return _first_two(names()["name"]).unique()
