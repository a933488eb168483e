"""Reads free-text locations into the places that they may mean.

Each name in a text may mean any place that bears it, in proportion to that place's people in the corpus, or
may be an ordinary word. A reading gains greatly from each other name that says where it lies.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from typing import Self

import numpy as np
import polars as pl

from hometown.areas.gazetteer.matching import Vocabulary, find_names
from hometown.areas.gazetteer.other_uses import where_written_of, without_missing_values
from hometown.areas.gazetteer.places import (
    COUNTRY,
    COUNTY,
    PARENTS,
    REGION,
    TOWN,
    key,
    names,
    nearest_towns,
    places,
)
from hometown.areas.indexing import ranges
from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import to_xyz_m

READINGS = pl.Schema({"location": pl.String(), "place": pl.Int32(), "share": pl.Float64()})
LEAST_SHARE, _LEAST_PART = 0.005, 1e-5
_ROUNDS = 3
_CHUNK = 40_000
_POINT = r"(?<lat>-?[0-9]{1,2}\.[0-9]{2,}), ?(?<lon>-?[0-9]{1,3}\.[0-9]{2,})"

# How readily people name a place of each kind as their own, beside a town.
_NAMED = {TOWN: 1.0, COUNTY: 0.4, REGION: 0.3, COUNTRY: 0.15}
_CODE_ALONE = 0.3
# Of several places in one text, these are less often the home. A flag is often where the family came from.
_LATER, _ORIGIN, _FLAG = 0.8, 0.3, 0.05
# The factor for a reading that lies in, or beside, another place named in the text.
_INSIDE = {TOWN: 300.0, COUNTY: 3e3, REGION: 3e4, COUNTRY: 3e3}
_SAME_COUNTRY_TWICE, _STATE_OF_USA = 1e5, 20
_IN_ANOTHER_ITEM = 0.01
_IN_A_TERRITORY = 0.03  # a town there is seldom written with the state alone: "Saint-Denis, France"
_BESIDE_KM, _BESIDE_POPULATION = 50, 100_000
_CONTRADICTED, _GREAT_CITY, _MOSTLY = 0.03, 300_000, 0.7
_RARE_USE = 0.01

# The usual mix of countries: by a power of their people, and more if they speak English.
_ENGLISH_SPEAKING, _ENGLISH_FACTOR = ["US", "GB", "CA", "AU", "IE", "NZ"], 8
_FEWEST_FOR_REGIONS = 50
_PRIOR_ACCOUNTS, _PRIOR_SHARE, _PRIOR_REGION_ACCOUNTS = 10, 0.05, 5


def read_locations(locations: pl.Series, accounts: pl.Series | None = None) -> pl.DataFrame:
    """The `READINGS` of distinct texts. What a text's shares lack of 1 is its probability of naming no place.

    Given how many `accounts` write each text, their mix of countries and regions settles ambiguous names.
    """
    if locations.is_empty():
        return pl.DataFrame(schema=READINGS)
    pinned = _coordinates(locations)
    readings = read_texts(locations.clone().scatter(pinned["text"], ""), accounts, _score_locations)
    return as_readings(locations, pl.concat([readings, pinned], how="vertical_relaxed"))


def _score_locations(locations: pl.Series) -> "Scorer":
    found = find_names(without_missing_values(locations), Vocabulary())
    return Scorer.of(*weighed(where_written_of(found), found.entries))


def read_texts(
    texts: pl.Series, accounts: pl.Series | None, score: Callable[[pl.Series], "Scorer"]
) -> pl.DataFrame:
    """Each `text`, by its position, with the `share` of each `place`, under the corpus's mix of countries."""
    workers = pl.thread_pool_size()
    chunks = math.ceil(len(texts) / _CHUNK)
    size = math.ceil(len(texts) / (chunks + -chunks % workers if chunks > 1 else 1))  # no core is left idle
    starts, rates = range(0, len(texts), size), usual_rates()
    with ThreadPoolExecutor(workers) as pool:
        scorers = list(pool.map(score, (texts.slice(start, size) for start in starts)))
        if accounts is not None:
            writers = [accounts.slice(start, size).to_numpy() for start in starts]
            for _ in range(_ROUNDS):
                counts = pool.map(Scorer.accounts_by_place, scorers, repeat(rates), writers)
                rates = corpus_rates(np.sum(list(counts), axis=0))
        return pl.concat(pool.map(lambda scorer, start: scorer.readings(rates, start), scorers, starts))


def as_readings(texts: pl.Series, shares: pl.DataFrame) -> pl.DataFrame:
    """The `READINGS` of what `read_texts` gives."""
    summed = shares.sort("text", "place").group_by("text", "place", maintain_order=True).sum()
    return summed.select(location=texts.gather(summed["text"]), place="place", share="share").cast(READINGS)


def read_divisions(regions: pl.Series, countries: pl.Series) -> pl.Series:
    """The place that each region or else its country means, by ISO 3166 code or name. Null if unclear."""
    coded = places().drop_nulls("code")
    text = pl.DataFrame({"region": regions, "country": countries}).select(pl.all().str.strip_chars())

    def by_code(code: pl.Expr, kind: int) -> pl.Expr:
        codes = pl.concat_list(
            pl.col("code").str.to_uppercase(), pl.col("other_codes").str.split(" ").fill_null([])
        )
        listed = coded.filter(kind=kind).select("place", code=codes).explode("code")
        if kind == COUNTRY:
            code = code.str.replace(r"^(\d{1,2})$", "00$1").str.replace(r"^0(\d{3})$", "$1")
        return code.str.to_uppercase().replace_strict(listed["code"], listed["place"], default=None)

    def by_name(name: pl.Series, kind: int, country: pl.Series) -> pl.Series:
        """A name must mean one such place far more than any other."""
        given = pl.DataFrame({"name": name, "country": country}).with_row_index("row")
        meant = given.with_columns(name=key(pl.col("name"))).join(names(), on="name")
        meant = meant.join(coded.filter(kind=kind).drop("name"), on="place")
        meant = meant.filter(pl.col("country").is_null() | (pl.col("country") == pl.col("in_country")))
        weight = pl.col("use") * pl.col("population") + 1
        weights = meant.group_by("row", "place").agg(weight=weight.max())
        clear = weights.filter(pl.col("weight") >= _MOSTLY * pl.col("weight").sum().over("row"))
        return given.join(clear, on="row", how="left", maintain_order="left")["place"]

    region, nowhere = pl.col("region"), pl.repeat(None, text.height, dtype=pl.Int32, eager=True)
    country = text.select(
        pl.coalesce(by_code(pl.col("country"), COUNTRY), by_name(text["country"], COUNTRY, nowhere))
    ).to_series()
    in_country = pl.lit(places()["code"].gather(country)) + "-" + region
    found = by_code(region, REGION), by_code(in_country, REGION), by_name(text["region"], REGION, country)
    return text.select(
        place=pl.when(region.is_null()).then(country).otherwise(pl.coalesce(found))
    ).to_series()


def _coordinates(locations: pl.Series) -> pl.DataFrame:
    """The town at each text that is a point, as phone apps once wrote it: "ÜT: 40.7128,-74.0061"."""
    parts = locations.str.extract_groups(_POINT).struct.unnest().cast(pl.Float64).with_row_index("text")
    points = parts.filter(pl.col("lat").abs() <= 90, pl.col("lon").abs() <= 180)
    if points.is_empty():
        return points.select("text", place=pl.lit(0, pl.Int32), share=1.0).clear()
    towns = points.select("text").hstack(nearest_towns(points["lat"], points["lon"]))
    return towns.filter(pl.col("km") <= _BESIDE_KM).select("text", "place", share=1.0)


def _described(entries: pl.DataFrame) -> pl.DataFrame:
    """The entries with their places' columns, and how many `people` would call each place by that name."""
    entries = entries.hstack(
        places().drop("name", "code", "other_codes", "place").select(pl.all().gather(entries["place"]))
    )
    people = pl.col("population") * pl.col("use") * pl.col("kind").replace_strict(_NAMED, default=None)
    people = (people * pl.when("is_code").then(_CODE_ALONE).otherwise(1)).fill_null(0)
    return entries.with_columns(people=people, weight=people * usual_rates()[entries["place"].fill_null(0)])


def weighed(matches: pl.DataFrame, entries: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """What `find_names` gives, with how often each name means each place, and how often none."""
    entries = _described(entries)
    return _with_names(matches, entries), entries


@dataclass(frozen=True)
class Scorer:
    """Scores readings under any mix of countries. A reading is one match taken to mean one place."""

    text: Ints
    match: Ints
    place: Ints
    people: Floats
    """Times the factors from the other names that agree with the reading."""
    preference: Floats
    """Its weight against the text's other places."""
    match_text: Ints
    as_words: Floats
    head: Ints
    qualifier: Ints
    """With `head`: pairs of a reading, and a match that only says where it lies."""

    @classmethod
    def of(cls, matches: pl.DataFrame, entries: pl.DataFrame) -> Self:
        """From the tables of `weighed`."""
        match, entry = _readings(matches, entries)
        agreeing = _agreeing(matches, entries, match, entry)
        support = np.exp(np.bincount(agreeing["reading"], agreeing["factor"].log(), len(match)))
        text = matches["text"].to_numpy()
        order = np.arange(matches.height) - np.searchsorted(text, text)
        preference = (
            _LATER**order
            * np.where(matches["is_origin"], _ORIGIN, 1)
            * np.where(matches["is_flag"], _FLAG, 1)
        )
        preference = preference[match] * np.where(
            _contradicted(matches, entries, match, entry, agreeing), _CONTRADICTED, 1
        )
        # Most namesakes are hamlets that no mix of countries would raise, unless another name picks them out.
        kept = (support > 1) | (
            entries["weight"].to_numpy()[entry] >= _LEAST_PART * matches["weight"].to_numpy()[match]
        )
        absorbing = agreeing.filter("absorbs")
        return cls(
            text[match[kept]].astype(np.intp),
            match[kept],
            entries["place"].fill_null(0).to_numpy().astype(np.intp)[entry[kept]],
            entries["people"].to_numpy()[entry[kept]] * support[kept],
            preference[kept],
            text,
            matches["as_words"].to_numpy(),
            (np.cumsum(kept) - 1)[absorbing["reading"].to_numpy()],
            absorbing["qualifier"].to_numpy(),
        )

    def accounts_by_place(self, rates: Floats, writers: Ints) -> Floats:
        """How many accounts each of the gazetteer's places gets, given how many write each text."""
        return np.bincount(self.place, self.shares(rates) * writers[self.text], len(rates)).astype(float)

    def readings(self, rates: Floats, first_text: int) -> pl.DataFrame:
        """`text`, counted from `first_text`, with each `place` whose `share` is worth keeping."""
        share = self.shares(rates)
        kept = np.flatnonzero(share >= LEAST_SHARE)
        return pl.DataFrame(
            {"text": self.text[kept] + first_text, "place": self.place[kept], "share": share[kept]}
        )

    def shares(self, rates: Floats) -> Floats:
        """Each name's readings compete. Then a text's names, less those that qualify another, share it."""
        matches = len(self.match_text)
        weight = self.people * rates[self.place]
        total = np.bincount(self.match, weight, matches) + self.as_words
        meant = weight / total[self.match]
        absorbed = np.bincount(self.qualifier, meant[self.head], matches).clip(max=1 - 1e-9)
        score = meant * (1 - absorbed[self.match]) * self.preference
        some_place = 1 - np.exp(np.bincount(self.match_text, np.log(self.as_words / total)))
        totals = np.bincount(self.text, score, len(some_place))
        return score * (some_place / totals.clip(min=1e-300))[self.text]


def _with_names(matches: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Adds what is known of each match's name, and `as_words`: how often it means no place."""
    kind, weight = pl.col("kind"), pl.col("weight")
    is_wide = (kind >= REGION) & (~pl.col("is_code") | (pl.col("in_country") == _united_states()))
    names = (
        entries.with_row_index("entry")
        .group_by("name")
        .agg(
            weight.sum(),
            pl.col("word_rate").max().cast(float),
            first=pl.col("entry").min(),
            entries=pl.col("place").count(),
            may_be_code=pl.col("is_code").any(),
            is_country=(kind == COUNTRY).any(),
            as_wide=(weight * is_wide).sum(),
            as_large=(weight * ((kind > TOWN) | (pl.col("population") >= _GREAT_CITY))).sum(),
        )
    )
    names = names.with_columns(
        is_flag=pl.col("name").str.contains("^flag..$") & pl.col("is_country"),
        length=pl.col("name").str.len_chars(),
    )
    rate, length = pl.col("word_rate"), pl.col("length")
    # Short names are often words that no list holds.
    unlisted = (
        pl.when(length <= 3).then(30.0).when(length <= 5).then(3.0).when(length <= 9).then(1.0).otherwise(0.1)
    )
    is_code = pl.col("in_capitals") & pl.col("ends_part") & pl.col("is_alone") & (length <= 3)
    as_words = (
        pl.when(is_code, "may_be_code", "follows_comma").then(1e-7)
        .when(rate == 1).then(1.0)
        .when(is_code).then(1e-6)
        .when("is_alone").then(0.3 * rate + 1e-8 * unlisted)
        .otherwise(100 * rate + 1e-5 * unlisted)
    )  # fmt: skip
    return matches.join(names, on="name", maintain_order="left").with_columns(as_words=as_words)


def _readings(matches: pl.DataFrame, entries: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each match with each entry of its name. A code must be in capitals, or end its part."""
    match, entry = ranges(matches["first"].to_numpy(), matches["entries"].to_numpy())
    may_be_code = (matches["in_capitals"] | matches["ends_part"]).to_numpy()
    kept = may_be_code[match] | ~entries["is_code"].fill_null(False).to_numpy()[entry]
    return match[kept], entry[kept]


def _agreeing(matches: pl.DataFrame, entries: pl.DataFrame, match: Ints, entry: Ints) -> pl.DataFrame:
    """The `factor` that a `reading` gains from a `qualifier`: a match that holds it, or a city beside it."""
    kind, population, use = (entries[name].fill_null(0).to_numpy() for name in ("kind", "population", "use"))

    def pairs(scope: str, column: str, own_column: str, qualifies: Bools) -> pl.DataFrame:
        """Readings in one text or item, where the first's `column` is the second's `own_column`."""
        group = matches[scope].to_numpy().astype(np.int64)
        theirs = np.flatnonzero((qualifies & (use > _RARE_USE))[entry])
        own = entries[own_column].fill_null(0).to_numpy()
        keys = group[match[theirs]] * places().height + own[entry[theirs]]
        can_qualify = np.bincount(match[theirs], minlength=len(group)) > 0
        has_other = np.bincount(group, can_qualify)[group] > can_qualify
        # Most namesakes lie in no place that any text names, which is quicker to see.
        parent = entries[column].fill_null(-1).to_numpy()
        ours = np.flatnonzero(has_other[match] & np.isin(parent, own[entry[theirs]])[entry])
        wanted = group[match[ours]] * places().height + parent[entry[ours]]
        found = (
            pl.DataFrame({"reading": ours, "key": wanted})
            .join(pl.DataFrame({"other": theirs, "key": keys}), on="key")
            .drop("key")
        )
        return found.filter(match[found["reading"]] != match[found["other"]])

    beside = pairs("item", "in_country", "in_country", (kind == TOWN) & (population >= _BESIDE_POPULATION))
    beside = beside.filter(pl.col("other") > pl.col("reading"))
    xyz = to_xyz_m(entries["lat"], entries["lon"])
    apart_m = np.linalg.norm(xyz[entry[beside["reading"]]] - xyz[entry[beside["other"]]], axis=1)
    inside = (
        pairs("text", level, "place", kind == wide)
        for level, wide in zip(PARENTS, (COUNTY, REGION, COUNTRY), strict=True)
    )
    # As in "Guam, USA". A list, as in "Gibraltar / UK", means both.
    in_state = pairs("item", "state", "place", kind == COUNTRY)
    found = pl.concat([*inside, in_state, beside.filter(apart_m <= _BESIDE_KM * 1000)])

    def about(reading: pl.Series) -> pl.DataFrame:
        where = matches.select("match", "item", "start", "end")[match[reading]]
        return where.hstack(entries.select("place", "kind", "is_code", "use", "state")[entry[reading]])

    found = found.hstack(about(found["reading"])).hstack(
        about(found["other"]).select(pl.all().name.prefix("q_"))
    )
    is_after, is_self = pl.col("q_start") >= pl.col("end"), pl.col("q_place") == pl.col("place")
    found = found.filter(
        is_after | ((pl.col("q_end") <= pl.col("start")) & ~pl.col("q_is_code")),
        ~is_self | (pl.col("q_kind") == COUNTRY),
    )
    factor = pl.col("q_kind").replace_strict(_INSIDE) * pl.col("q_use").sqrt()
    factor *= pl.when(pl.col("q_item") != pl.col("item")).then(_IN_ANOTHER_ITEM).otherwise(1)
    factor *= pl.when(pl.col("kind") < COUNTRY, state=pl.col("q_place")).then(_IN_A_TERRITORY).otherwise(1)
    # "Washington, USA" is how Twitter's own menu writes the state.
    factor *= pl.when(kind=REGION, q_place=_united_states()).then(_STATE_OF_USA).otherwise(1)
    found = found.with_columns(
        factor=pl.when(is_self).then(_SAME_COUNTRY_TWICE).otherwise(factor), absorbs=is_after | ~is_self
    )
    best = found.group_by("reading", qualifier="q_match").agg(pl.col("factor", "absorbs").max())
    return best.filter(pl.col("factor") > 1).sort("reading", "qualifier")


def _contradicted(
    matches: pl.DataFrame, entries: pl.DataFrame, match: Ints, entry: Ints, agreeing: pl.DataFrame
) -> Bools:
    """Readings outside a wider place that is named after them, as in "Paris, Kenya".

    A region or country contradicts any town. A county or a great city contradicts only smaller places.
    """
    item, total = matches["item"].to_numpy(), (matches["weight"] + matches["as_words"]).to_numpy()
    is_wide, is_large = (matches[name].to_numpy() > _MOSTLY * total for name in ("as_wide", "as_large"))
    is_great = entries["population"].fill_null(0).to_numpy()[entry] >= _GREAT_CITY
    reading, qualifier = agreeing["reading"].to_numpy(), agreeing["qualifier"].to_numpy()
    is_later = (qualifier > match[reading]) & (item[qualifier] == item[match[reading]])

    def disagreeing(these: Bools) -> Bools:
        before = np.cumsum(these)
        later: Ints = before[np.searchsorted(item, item, "right") - 1] - before
        return later[match] > np.bincount(reading, is_later & these[qualifier], len(match))

    is_country = entries["kind"].fill_null(0).to_numpy()[entry] == COUNTRY
    return np.where(is_great, disagreeing(is_wide), disagreeing(is_large)) & ~is_country


@cache
def _united_states() -> int:
    return places().filter(code="US")["place"].item()


@cache
def usual_rates() -> Floats:
    """For each place, the share of a usual corpus that one of its people makes."""
    countries = places().filter(kind=COUNTRY)
    people = countries["population"].to_numpy().clip(min=100_000)
    share = people**0.6 * np.where(countries["code"].is_in(_ENGLISH_SPEAKING), _ENGLISH_FACTOR, 1)
    return (share / share.sum() / people)[places()["in_country"].to_numpy()]


def corpus_rates(accounts: Floats) -> Floats:
    """As `usual_rates`, for a corpus with so many accounts in each place."""
    country, people = places()["in_country"].to_numpy(), places()["population"].to_numpy()
    region = places()["in_region"].fill_null(places()["in_country"]).to_numpy()
    usual, total = usual_rates(), accounts.sum()
    own = np.bincount(country, accounts)[country] / people[country].clip(min=100_000)
    rates = (own + (_PRIOR_ACCOUNTS + _PRIOR_SHARE * total) * usual) / (
        _PRIOR_ACCOUNTS + (1 + _PRIOR_SHARE) * total
    )
    in_a_region = accounts * (region != country)
    seen = np.bincount(region, in_a_region)[region]
    in_country = np.bincount(country, in_a_region)[country]
    expected = in_country * people[region] / people[country]
    ratio = ((seen + _PRIOR_REGION_ACCOUNTS) / (expected + _PRIOR_REGION_ACCOUNTS)).clip(min=0.1)
    return rates * np.where((region != country) & (in_country >= _FEWEST_FOR_REGIONS), ratio, 1)
