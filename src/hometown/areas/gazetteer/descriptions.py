"""Reads what people say of themselves, as in a bio, into the places where they may live.

Most names in a bio are ordinary words, teams, origins or trips. A small fitted network scores each name by
its place and the words round it, twice: as the home, and as a hint at its country. A text's names then
compete with each other and with none. `scripts/gazetteer/fit_descriptions.py` fits the network.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from hometown.areas.gazetteer.locations import (
    LEAST_SHARE,
    READINGS,
    Scorer,
    as_readings,
    read_texts,
    usual_rates,
    weighed,
)
from hometown.areas.gazetteer.matching import Vocabulary, find_names
from hometown.areas.gazetteer.places import COUNTRY, COUNTY, DATA, REGION, TOWN, key, names, places
from hometown.core.arrays import Floats, Ints, Singles

NETWORK_FILE = DATA / "descriptions.json"
_MOST_CHARACTERS = 600
_CUE = "qq"  # begins the word that stands for a sign
_REACH_WORDS = 4
_LEAST_PEOPLE_FOR_ENDINGS = 200_000
_CAUSES = ["IL", "PS", "UA"]  # whose flags and names people everywhere show in support
_FORMS = ("people", "ending", "campus")
# Names whose places are this much rarer than the word, such as Love in Oklahoma, are not scored.
_LEAST_ODDS = 1e-3
# English's possessive and Turkish's locative.
_CASE_ENDINGS = r"['’](?:s|n?[dt][ae](?:y[ıi]m)?)(?-u:\b)|[dt][ae]( ya[şs][ıi]yor)"
_HANDLES, _SENTENCE_ENDS = (
    r"(?-u:\B)@[A-Za-z0-9_.@-]+",
    r"(\p{L}{3}|\d)[.!?。！？]+(?:\s|$)|[。！？\"“”\[\]【】]",
)


class Network(NamedTuple):
    """Scores from features: a linear part, and one hidden layer for what depends on several."""

    linear: Singles
    hidden: Singles
    output: Singles
    by_mix: Singles
    """The two weights of a name's `commonness`, which is known only once the corpus has been read."""

    @classmethod
    def bundled(cls) -> Self:
        rows = pl.read_json(NETWORK_FILE)
        return cls(*(np.array(rows[name][0].to_list(), np.float32) for name in cls._fields))

    def scores(self, features: Singles) -> Singles:
        """Each row's log odds as the home, and as a hint at its country."""
        return features @ self.linear + np.tanh(features @ self.hidden) @ self.output


def read_descriptions(
    texts: pl.Series, accounts: pl.Series | None = None, network: Network | None = None
) -> pl.DataFrame:
    """The `READINGS` of distinct texts, as `read_locations` gives them, by the bundled network or another."""
    if texts.is_empty():
        return pl.DataFrame(schema=READINGS)
    return as_readings(texts, read_texts(texts, accounts, partial(_score, network or Network.bundled())))


@dataclass(frozen=True)
class _Scored(Scorer):
    """The network says how likely each match is meant, and the mix of countries which place it means."""

    scores: Floats
    by_mix: Singles

    def shares(self, rates: Floats) -> Floats:
        """Squared, so that many doubtful mentions of one country do not vouch for each other."""
        return self._both(rates)[:, 0] ** 2

    def readings(self, rates: Floats, first_text: int) -> pl.DataFrame:
        country = places()["in_country"].to_numpy()[self.place]
        columns = {"text": np.tile(self.text + first_text, 2), "place": np.r_[self.place, country]}
        return pl.DataFrame(columns | {"share": self._both(rates).T.ravel()}).filter(
            pl.col("share") >= LEAST_SHARE
        )

    def _both(self, rates: Floats) -> Floats:
        """Each reading's probability of being the home, and else of being in the home's country."""
        scores = self.scores + np.outer(commonness(self, rates), self.by_mix)
        return meanings(self, rates)[:, None] * competing(scores, self.match_text)[self.match]


def _score(network: Network, texts: pl.Series) -> Scorer:
    scorer, features = describe_matches(texts)
    return _Scored(
        **vars(scorer), scores=network.scores(features.to_numpy()).astype(float), by_mix=network.by_mix
    )


def commonness(scorer: Scorer, rates: Floats) -> Floats:
    """The log of how many more of a corpus's accounts live at each match's places than of a usual one's."""
    here, usual = (
        np.bincount(scorer.match, scorer.people * one[scorer.place], len(scorer.match_text)) + 1e-30
        for one in (rates, usual_rates())
    )
    return np.log(here / usual).clip(-3, 1)


def meanings(scorer: Scorer, rates: Floats) -> Floats:
    """Each reading's probability, if its match means a place."""
    weight = scorer.people * rates[scorer.place] + 1e-300
    return weight / np.bincount(scorer.match, weight)[scorer.match]


def competing(scores: Floats, text: Ints) -> Floats:
    """The probabilities of each text's scores, beside a score of 0 for none of them."""
    odds = np.exp(scores.clip(max=30))
    return odds / (1 + np.bincount(text, odds.sum(axis=1))[text, None])


def describe_matches(texts: pl.Series) -> tuple[Scorer, pl.DataFrame]:
    """The names in some texts, and the features of each."""
    lexicon = _lexicon()
    texts = texts.str.replace_all(_CASE_ENDINGS, "$1")
    marked = (
        texts.str.head(_MOST_CHARACTERS).str.replace_all(_HANDLES, "|").str.replace_all(_SENTENCE_ENDS, "$1|")
    )
    matches, entries, words = find_names(
        marked.str.replace_many(lexicon.signs, leftmost=True), lexicon.vocabulary
    )
    matches, entries = weighed(matches, entries)
    is_plausible = pl.col("weight") >= _LEAST_ODDS * pl.col("as_words")
    is_qualified = (pl.col("start").shift(-1) == pl.col("end")) & pl.col("follows_comma").shift(-1)
    matches = matches.filter(
        is_plausible | is_qualified | pl.col("form").is_not_null() | pl.col("follows_comma")
    )
    # A name that is repeated further on must not vouch for itself.
    follows = (pl.col("start") == pl.col("end").shift()).fill_null(False)
    is_first = pl.struct("text", "name").is_first_distinct() | follows | follows.shift(-1)
    matches = matches.filter(pl.col("form").ne_missing("brand")).with_columns(
        times=pl.len().over("text", "name")
    )
    matches = matches.filter(is_first).drop("match").with_row_index("match")
    scorer = Scorer.of(matches, entries)
    features = _of_places(scorer, matches) | _of_writing(matches) | _of_cues(matches, words, lexicon.cues)
    return scorer, pl.DataFrame({name: np.asarray(value, np.float32) for name, value in features.items()})


def _of_places(scorer: Scorer, matches: pl.DataFrame) -> dict[str, Any]:
    """What each name would mean in a usual corpus, and how it stands to the text's other names."""
    count, match, text = matches.height, scorer.match, scorer.match_text
    listed = places().select("kind", "population", "in_country")[scorer.place]
    meant = meanings(scorer, usual_rates())
    weight = np.bincount(match, scorer.people * usual_rates()[scorer.place], count) + 1e-15
    is_place = weight / (weight + scorer.as_words)

    def mean(values: Any) -> Floats:
        return np.bincount(match, meant * values, count).astype(float)

    absorbed = np.bincount(scorer.qualifier, (meant * is_place[match])[scorer.head], count).clip(max=1)
    standing = is_place * (1 - absorbed)
    in_country = pl.DataFrame(
        {"text": scorer.text, "country": listed["in_country"], "part": meant * standing[match]}
    )
    compatriots = mean(in_country.select(pl.col("part").sum().over("text", "country")).to_series().to_numpy())
    before = np.cumsum(standing) - standing
    before -= before[np.searchsorted(text, text)]
    total = np.bincount(text, standing)[text]
    return {
        "one": np.ones(count),
        **{
            f"kind {kind}": mean((listed["kind"] == kind).to_numpy())
            for kind in (TOWN, COUNTY, REGION, COUNTRY)
        },
        "people": mean(np.log10(listed["population"].to_numpy() + 100)) / 2 - 3,
        "weight": np.log10(weight).clip(-9, -1) / 3 + 1.5,
        "odds": np.log10(weight / scorer.as_words).clip(-5, 5) / 3,
        "is a place": is_place,
        "word rate": np.log10(matches["word_rate"].fill_null(0).to_numpy() + 1e-8) / 3 + 2,
        "cause": mean(
            places()["code"].gather(listed["in_country"]).is_in(_CAUSES).fill_null(False).to_numpy()
        ),
        "one meaning": mean(meant),
        "qualified": np.log10(weight / (matches["weight"].to_numpy() + 1e-15)).clip(0, 4) / 3,
        "qualifies": absorbed,
        "only qualifies": np.log10(1.01 - absorbed),
        "no reading": np.bincount(match, minlength=count) == 0,
        "places before": np.log1p(before.clip(0)),
        "places after": np.log1p((total - before - standing).clip(0)),
        "places in its country": np.log1p((compatriots - standing).clip(0)),
        "places abroad": np.log1p((total - compatriots).clip(0)),
    }


def _of_writing(matches: pl.DataFrame) -> dict[str, Any]:
    length, is_short = pl.col("length"), pl.col("length") <= 3
    is_cased = pl.col("name").str.contains(r"^[\p{Latin}\p{Cyrillic}\p{Greek}]") & ~pl.col("is_flag")
    return matches.select(
        pl.col("is_alone", "ends_part", "follows_comma", "is_flag"),
        *((pl.col("form") == form).fill_null(False).alias(form + " form") for form in _FORMS),
        uncased=~is_cased & ~pl.col("is_flag"),
        lower_case=is_cased & ~pl.col("is_capitalised"),
        short=is_short & is_cased,
        short_capitals=is_short & is_cased & pl.col("in_capitals"),
        code=is_short & pl.col("may_be_code"),
        country_code=is_short & pl.col("may_be_code") & pl.col("is_country"),
        state_code=is_short & (pl.col("as_wide") > 0) & ~pl.col("is_country"),
        times=pl.col("times").log(),
        letters=length.log() - 2,
        one_uncased_letter=~is_cased & (length == 1),
    ).to_dict()


def _of_cues(matches: pl.DataFrame, words: pl.DataFrame, cues: Mapping[str, int]) -> dict[str, Any]:
    """For each kind of cue: how near it stands before the name in its item, and after it in its part."""
    kinds = max(cues.values()) + 1
    cue = words["word"].replace_strict(cues, default=kinds, return_dtype=pl.Int16).to_numpy()
    start, end, rows = (
        *(matches[name].to_numpy().astype(int) for name in ("start", "end")),
        np.arange(matches.height),
    )
    features: dict[str, Any] = {}
    for side, own, step, scope in (("before", start, -1, "item"), ("after", end - 1, 1, "part")):
        nearness, group = np.zeros((kinds + 1, matches.height), np.float32), words[scope].to_numpy()
        for distance in range(_REACH_WORDS, 0, -1):
            at = (own + step * distance).clip(0, max(len(cue) - 1, 0))
            is_within = (group[at] == group[own]) & (at == own + step * distance)
            nearness[cue[at[is_within]], rows[is_within]] = 1 / distance**0.5
        features |= {f"cue {kind} {side}": nearness[kind] for kind in range(kinds)}
        is_word = is_within & (cue[at] == kinds)
        features[f"word {side}"] = is_word
        features[f"capital {side}"] = is_word & words["is_capitalised"].to_numpy()[at]
    text = words["text"].to_numpy()
    first, last = (np.searchsorted(text, matches["text"].to_numpy(), side) for side in ("left", "right"))
    return features | {
        "is first": start == first,
        "is last": end == last,
        "words": np.log(last - first) - 2.5,
    }


class _Lexicon(NamedTuple):
    vocabulary: Vocabulary
    cues: dict[str, int]
    """The number of each word's kind."""
    signs: dict[str, str]
    """What each sign is replaced by."""


@cache
def _lexicon() -> _Lexicon:
    listed = tomllib.loads((DATA / "descriptions.toml").read_text(encoding="utf-8"))

    def table(section: dict[str, str]) -> pl.DataFrame:
        rows = pl.DataFrame({"heading": list(section), "entry": list(section.values())})
        return (
            rows.with_columns(pl.col("entry").str.split(","))
            .explode("entry")
            .select(pl.all().str.strip_chars())
        )

    kinds = list(listed["cues"] | listed["signs"])
    spelled = table(listed["cues"]).select(key(pl.col("entry")), "heading").rows()
    cues = {word: kinds.index(kind) for word, kind in reversed(spelled)}
    cues |= {_CUE + kind: number for number, kind in enumerate(kinds)}
    # A sign such as 県 may end a name, so it stays. One that parts items would part its cue from the name.
    signs = {
        sign: f"{sign * (sign.isalpha() and kind in ('area', 'person'))} {_CUE}{kind} "
        for kind, sign in sorted(table(listed["signs"]).rows(), key=lambda row: -len(row[1]))
    }
    # Any name will do for a brand, which is matched only so that no name within it is.
    sections = {
        "brand": {"Paris": listed["brands"]},
        "people": listed["people"]["of"],
        "campus": listed["campuses"],
    }
    own = pl.concat(
        table(section).select(alias=key(pl.col("entry")), name=key(pl.col("heading")), form=pl.lit(form))
        for form, section in sections.items()
    )
    aliases = pl.concat([own, _with_endings(listed["people"]["endings"].split(", "))])
    fillers = tuple(word for word in cues if word.startswith(_CUE))
    vocabulary = Vocabulary(2 * _MOST_CHARACTERS, aliases.unique("alias", keep="first"), fillers)
    return _Lexicon(vocabulary, cues, signs)


def _with_endings(endings: list[str]) -> pl.DataFrame:
    """Such as Londoner, for the large places whose name is no common word."""
    large = places().filter(
        pl.col("population") >= _LEAST_PEOPLE_FOR_ENDINGS, pl.col("kind").is_in([TOWN, REGION])
    )
    spelled = large.select(key(pl.col("name"))).filter(pl.col("name").str.contains("^[a-z ]{5,}$"))
    stems = names().filter(pl.col("word_rate") < 1e-5).join(spelled, on="name", how="semi")
    stems = stems.select(pl.col("name").unique().sort())
    forms = stems.join(pl.DataFrame({"ending": endings}), how="cross", maintain_order="left_right")
    forms = forms.select(alias=pl.col("name") + pl.col("ending"), name="name", form=pl.lit("ending"))
    taken = names().filter(pl.col("use") == 1)
    return forms.join(taken, left_on="alias", right_on="name", how="anti", maintain_order="left")
