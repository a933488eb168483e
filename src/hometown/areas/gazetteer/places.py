"""The world's countries, regions, counties and towns, and their names. `data/README.md` gives the sources."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hometown.areas.gazetteer.outlines import regions_at
from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.geo import distance_m, to_xyz_m

DATA = Path(__file__).with_name("data")
TOWN, COUNTY, REGION, COUNTRY = range(4)
"""The kinds of place. A region is a country's first-level division, and a county its second."""
PARENTS = ("in_county", "in_region", "in_country")
WHOLE = "-all"
"""Ends the code of the one region of a territory that has no divisions, as in "SG-all"."""

LEAST_POPULATION = 5_000
"""Of the towns that name a point, or stand for the people around it."""
FARTHEST_TOWN_KM = 500
"""A point with no town this near is on the high seas, and in no country."""
MOSTLY = 0.8
"""A place is taken to lie in a zone, or within a radius, that holds this share of its people."""
_NEIGHBOURS = 30
_MOST_SCANNED = 300  # for more points, it is quicker to import SciPy and build a tree
# Both searches then settle a point midway between two towns alike.
_TIE_BREAK_M = np.array([0.011, 0.007, 0.005])
_IN_TOWN_KM, _NEAR_TOWN_KM = 25, 200

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""Scripts whose words need no space between them. Each of their characters counts as a word."""

BREAK = ", "
"""Stands in a name for a comma, a bracket, a dash or an ampersand, at which a text's parts end."""

# Latin, Greek and Cyrillic accents; Hebrew and Arabic vowel marks; joiners and variation selectors.
_MARKS = r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u200b-\u200f\ufe00-\ufe0f'’‘ʻʼ`´]"
_LETTERS = {
    **{"ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "ð": "d", "ı": "i", "ħ": "h", "ß": "ss"},
    **{"æ": "ae", "Æ": "Ae", "œ": "oe", "ة": "ه", "ى": "ي", "ی": "ي", "ک": "ك", "ς": "σ", "ヶ": "ケ"},
}
_SHORT_WORDS = {"st": "saint", "ste": "sainte", "mt": "mount", "ft": "fort", "sta": "santa", "sto": "santo"}


@cache
def places() -> pl.DataFrame:
    """`place` (the row), `name`, `kind`, `lat`, `lon`, `population`, and the `PARENTS`' rows.

    A wide place is its own parent, and its point is the town with most of its people around it. Countries
    and regions have a `code`, which is ISO 3166's where it has one. A country that is one region is also
    `in_region`. A territory, such as Guam, has the `state` whose name may be written after its own.
    A country's `other_codes`, of three letters or digits or an office's own, have spaces between them.
    """
    table = pl.read_parquet(DATA / "places.parquet").rechunk()  # or each look-up would copy the columns
    return table.with_columns(
        (pl.col("lat", "lon") / 100).round(2), place=pl.int_range(pl.len(), dtype=pl.Int32)
    )


@cache
def names() -> pl.DataFrame:
    """A row for each `name` (spelled as by `spelling.key`) of each `place`.

    `use` is how often people write it, beside the place's usual name. `is_code` marks abbreviations.
    `word_rate` is its frequency as ordinary words; it is 1 for jokes and pronouns, which may have no place.
    """
    return pl.read_parquet(DATA / "names.parquet").rechunk()


@cache
def towns(least_population: int = 0) -> pl.DataFrame:
    """The `places` that are towns of this size or more."""
    return places().filter(pl.col("population") >= least_population, kind=TOWN).rechunk()


def common_names(among: pl.DataFrame) -> pl.DataFrame:
    """The given places, with a row for each usual `name` as it is written, and its `word_rate`."""
    usual = names().filter(
        pl.col("use") == 1, ~pl.col("is_code"), pl.col("place").is_in(among["place"].implode())
    )
    listed = usual.select("place", "name", "word_rate")
    # The table's spelling has no accents and writes "St." out, so each place's own is added.
    own = among.select("place", own="name", name=key(pl.col("name"))).join(listed, on=["place", "name"])
    return pl.concat([listed, own.select("place", name="own", word_rate="word_rate")]).join(
        among.drop("name"), on="place"
    )


def towns_in(wide: pl.Series, among: pl.DataFrame) -> pl.DataFrame:
    """The towns of each `wide` place, each with its `part` of their people."""
    wanted = wide.unique().implode()
    members = pl.concat(
        among.filter(pl.col(level).is_in(wanted)).with_columns(wide=level) for level in PARENTS
    )
    return members.with_columns(
        part=pl.col("population") / pl.col("population").cast(float).sum().over("wide")
    )


def share_within(place: pl.Series, radius_km: float) -> Floats:
    """The share of each place's people who live this near its point."""
    listed = places().select("kind", "population")[place]
    shares = _within(0, listed["population"].to_numpy(), radius_km)
    if (is_wide := (listed["kind"] != TOWN).to_numpy()).any():
        shares[is_wide] = _wide_shares(radius_km)[place.to_numpy()[is_wide]]
    return shares


@lru_cache(maxsize=4)
def _wide_shares(radius_km: float) -> Floats:
    """`share_within` for every wide place. They are the table's first rows."""
    members, count = towns(), places().height - towns().height
    xyz, people = _xyz_m(), members["population"].to_numpy()
    shares = np.zeros(count)
    for level in PARENTS:
        wide = members[level].fill_null(count).to_numpy()
        km = np.linalg.norm(xyz[count:] - xyz[wide], axis=1) / 1000
        near, total = (
            np.bincount(wide, part, count + 1)[:count]
            for part in (people * _within(km, people, radius_km), people)
        )
        shares += near / total.clip(min=1)
    return shares


@cache
def _xyz_m() -> Floats:
    return to_xyz_m(places()["lat"], places()["lon"])


def _within(km: ArrayLike, population: Ints, radius_km: float) -> Floats:
    """An assumption: half of those who name a town of a million live within 12 km of its centre."""
    spread_km = 3 + 9 * (population / 1e6) ** 0.4
    return 1 / (1 + (np.hypot(km, spread_km) / radius_km) ** np.where(np.less(km, spread_km), 2.5, 12))


def full_names(place: pl.Series) -> pl.Series:
    """Such as "Peoria, IL, US", "Leeds, GB" or "India"."""
    listed, code = places()[place], places()["code"]
    country, region = (pl.lit(code.gather(listed[level])) for level in ("in_country", "in_region"))
    state = pl.when(country == "US", pl.col("kind") < REGION).then(region.str.slice(3))
    parts = ["name", state, pl.when(pl.col("kind") < COUNTRY).then(country)]
    return listed.select(pl.concat_str(parts, separator=", ", ignore_nulls=True)).to_series()


def nearest_towns(lat: ArrayLike, lon: ArrayLike) -> pl.DataFrame:
    """The town nearest to each point, of those in the region that holds it, and its distance in `km`.

    Of towns at one point, the largest. A point on the high seas gets the nearest of all.
    """
    xyz = to_xyz_m(lat, lon) + _TIE_BREAK_M
    rows, points = _town_points()
    nearest = _nearest(points, xyz) if len(xyz) <= _MOST_SCANNED else _tree(0).query(xyz)[1]
    region = regions_at(np.asarray(lat, float), np.asarray(lon, float))
    region_of_town = towns()["in_region"].to_numpy()[rows]
    across = np.flatnonzero((region >= 0) & (region != region_of_town[nearest]))
    for one in np.unique(region[across]):
        own, these = np.flatnonzero(region_of_town == one), across[region[across] == one]
        nearest[these] = own[_nearest(points[own], xyz[these])]
    return towns()[rows[nearest]].with_columns(km=np.linalg.norm(xyz - points[nearest], axis=1) / 1000)


def _nearest(points: Floats, xyz: Floats) -> Ints:
    if len(xyz) <= _MOST_SCANNED:
        return np.array([(points @ point).argmax() for point in xyz], np.int64)
    from scipy.spatial import KDTree

    return KDTree(points).query(xyz)[1]


def is_in_a_country(points: pl.DataFrame) -> Bools:
    """Whether each `lat` and `lon` is near enough to its `place`, the nearest town, to share its country."""
    town = places().select("lat", "lon")[points["place"]]
    return distance_m(points["lat"], points["lon"], town["lat"], town["lon"]) <= FARTHEST_TOWN_KM * 1000


@cache
def _town_points() -> tuple[Ints, Floats]:
    """The rows of `towns` that are their region's largest at their point, and those points."""
    is_largest = pl.struct("lat", "lon", "in_region").is_first_distinct()
    listed = towns().select("lat", "lon", "in_region", "population").with_row_index("row")
    listed = listed.sort("population", descending=True, maintain_order=True).filter(is_largest)
    return listed["row"].to_numpy().astype(np.int64), np.asfortranarray(
        to_xyz_m(listed["lat"], listed["lon"])
    )


def describe_points(lat: Floats, lon: Floats) -> pl.Series:
    """The town that best names each point, weighing size against distance: "Peoria, IL, US"."""
    listed = towns(LEAST_POPULATION)
    apart_m, near = _tree(LEAST_POPULATION).query(to_xyz_m(lat, lon), k=_NEIGHBOURS)
    people = listed["population"].to_numpy()[near] * (apart_m <= _NEAR_TOWN_KM * 1000)
    best = (people / (1 + (apart_m / 8_000) ** 2) ** 2).argmax(axis=1)
    rows = np.arange(len(best))
    name, km = pl.lit(full_names(listed["place"][near[rows, best]])), pl.Series(apart_m[rows, best] / 1000)
    point = pl.Series([f"around {y:.2f}, {x:.2f}" for y, x in zip(lat, lon, strict=True)], dtype=pl.String)
    described = pl.when(km <= _IN_TOWN_KM).then(name).when(km <= _NEAR_TOWN_KM).then("near " + name)
    return pl.select(name=described.otherwise(point)).to_series()


@cache
def _tree(least_population: int) -> Any:
    from scipy.spatial import KDTree

    listed = towns(least_population)
    points = to_xyz_m(listed["lat"], listed["lon"]) if least_population else _town_points()[1]
    return KDTree(points, balanced_tree=False, compact_nodes=False)


# One spelling for each name, shared by the table and the texts looked up in it


def unaccented(text: pl.Expr) -> pl.Expr:
    """Without accents, apostrophes or decorative letters, and with "U.S.A." as "USA". Case is kept."""
    plain = text.str.normalize("NFKD").str.replace_all(_MARKS, "").str.normalize("NFC")
    initials = r"\b(\p{L})\. ?(\p{L})\b(?:\.(\p{L})\b)?\.?"
    plain = plain.str.replace_all(r"(\p{Ll}{3})(\p{Lu})", "${1} ${2}")  # as in #AustinTexas
    return plain.str.replace_many(_LETTERS).str.replace_all(initials, "${1}${2}${3} ")


def words(text: pl.Expr) -> pl.Expr:
    """The list of an `unaccented` text's words."""
    return text.str.extract_all(rf"{UNSPACED}|[\p{{L}}\p{{M}}--{UNSPACED}]+")


def folded(word: pl.Expr) -> pl.Expr:
    """A word as the table spells it."""
    return word.str.to_lowercase().replace(_SHORT_WORDS)


def key(name: pl.Expr) -> pl.Expr:
    """A whole name as the table spells it."""
    return words(unaccented(name)).list.eval(folded(pl.element())).list.join(" ")
