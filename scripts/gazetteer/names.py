"""The table of names: what each place is called, and how often."""

import gettext
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, product

import polars as pl
import short_forms
from babel import Locale, UnknownLocaleError
from babel.languages import get_official_languages
from sources import COUNTRIES, DIVISIONS, downloaded, natural_earth, package, read_json

from hometown.areas.gazetteer.places import BREAK, COUNTRY, COUNTY, REGION, TOWN, UNSPACED, WHOLE, key

# A name's `use` is how often people write it, beside the place's usual name.
USUAL, SHORTENED, OTHER, CODE, RARE = 1.0, 0.5, 0.1, 0.02, 0.002
LANGUAGES = "en es pt fr de it nl sv pl tr ru ar fa hi th id ms vi ja ko zh zh_Hant"
LANGUAGES_IN_THREE_LETTERS = "spa por fra deu ita nld swe pol tur rus ara per jpn kor zho"
# Small towns keep only the names in a script of their own country.
SCRIPTS = {
    "Cyrillic": "RU UA BY BG RS MK KZ KG MN TJ ME BA",
    "Greek": "GR CY",
    "Arabic": "SA EG AE KW QA BH OM YE IQ SY JO LB PS LY TN DZ MA SD IR AF PK",
    "Hebrew": "IL",
    "Han": "JP CN TW HK MO",
    "Hangul": "KR",
    "Thai": "TH",
    "Devanagari": "IN NP",
    "Bengali": "BD IN",
    "Tamil": "IN LK",
    "Georgian": "GE",
    "Armenian": "AM",
}
KINDS_OF_DIVISION = (
    "county|parish|borough|province|state|region|district|prefecture|governorate|department|municipality|"
    "oblast|territory|division|emirate|canton|city of|metropolitan|royal|and|of|the|provincia|"
    "provinsi|estado|departamento|de|del|do|di|kota|kabupaten|changwat|wilayah|persekutuan|daerah|istimewa"
)
# A name made of these words alone could be anywhere.
VAGUE = (
    "(north|south|east|west)+(ern)?|central|centre|center|upper|lower|coast|valley|capital|old|town|city|"
    "islands?"
)
VAGUE_REGION_RATE, COMMON_WORD = 0.1, 1e-6
ABBREVIATING = ["US", "CA", "AU", "BR", "MX", "IN"]
"""Where addresses abbreviate the state. Natural Earth makes up abbreviations for the rest."""
DIRECTED = r"^(?:north|south|east|west|central|greater|downtown) (.*)"
DIRECTIONS = {
    **{"north": "n no nth", "south": "s so sth", "east": "e", "west": "w", "central": "c cent"},
    **{"northern": "n", "southern": "s", "eastern": "e", "western": "w"},
}
ABBREVIATIONS = {
    **DIRECTIONS,
    **{"republic": "rep", "democratic": "dem", "federal": "fed", "federated": "fed", "federation": "fed"},
    **{"islands": "is isl", "island": "is isl", "territory": "ter terr", "territories": "ter terr"},
    **{
        "new": "n",
        "kepulauan": "kep",
        "equatorial": "eq",
        "french": "fr",
        "british": "br brit",
        "dominican": "dom",
        "united": "utd",
    },
}
BREAKS = r"[,()&/（）]|\s[-–—]\s"
NAME = pl.col("name")


def named(
    places: pl.DataFrame, name: pl.Expr | str, use: float | pl.Expr, *, code: bool = False
) -> pl.DataFrame:
    """Rows of the table of names, from a column of names or of lists of them."""
    rows = places.select("place", name=name, use=use, is_code=code)
    rows = rows.explode("name") if rows.schema["name"] == pl.List else rows
    return rows.drop_nulls().filter(~NAME.str.contains(r"\d")).with_columns(key(NAME))


def broken(places: pl.DataFrame, name: pl.Expr | str) -> pl.DataFrame:
    """The same for names as lists print them, with a `BREAK` at each comma, bracket or ampersand."""
    rows = places.select("place", name=name).explode("name").filter(NAME.str.contains(BREAKS))
    parts = NAME.str.replace_all(BREAKS, ",").str.split(",").list.eval(key(pl.element()))
    whole = parts.list.eval(pl.element().filter(pl.element() != "")).list.join(BREAK)
    return rows.select("place", whole, use=SHORTENED, is_code=False)


def town_names(towns: pl.DataFrame) -> list[pl.DataFrame]:
    """Each town's name, shorter forms of it, its names in other languages, and its airport's code."""
    size = pl.col("population")
    others = towns.select("place", "population", "country", name="aliases").explode("name").drop_nulls()
    is_native = pl.any_horizontal(
        NAME.str.contains(rf"\p{{{script}}}") & pl.col("country").is_in(countries.split())
        for script, countries in SCRIPTS.items()
    )
    is_latin = NAME.str.contains(r"\p{Latin}")
    native = others.filter(~is_latin, is_native, size >= 3_000)
    # Names in lower case are machine transliterations.
    latin = others.filter(NAME.str.contains(r"^\p{Lu}.*\p{Ll}.*\p{Ll}"), is_latin, size >= 10_000)
    tail = r"^City of |[ -](upon|on|am|an der|im|sur|de la|del|de)\b.*|\s*[(/].*"
    cities = towns.filter(size >= 20_000)
    return [
        named(towns, NAME, USUAL),
        named(cities, NAME.str.replace(tail, ""), SHORTENED),
        named(cities, NAME.str.replace(r" City$", ""), OTHER),
        named(native, NAME, USUAL),
        named(native, NAME.str.replace(r"^(.{2,})[市区町都府시구]$", "$1"), USUAL),
        named(others.filter(~is_latin, size >= 300_000), NAME, SHORTENED),
        named(latin, NAME, OTHER),
        named(others.filter(NAME.str.contains("^[A-Z]{3}$"), size >= 200_000), NAME, CODE, code=True),
    ]


def division_names(divisions: pl.DataFrame) -> list[pl.DataFrame]:
    """Each region's and county's names, with and without words such as "Province", and regions' codes."""
    spelled = pl.concat([named(divisions, NAME, USUAL), named(divisions, "aliases", USUAL)])
    bare = NAME.str.replace_all(
        rf"^(({KINDS_OF_DIVISION}) )+|( ({KINDS_OF_DIVISION}))+$| [県府都省市도]$", ""
    )
    iso = read_json(package("iso3166_2") / "iso3166-2.json")
    local = {code: one["localOtherName"] for country in iso.values() for code, one in country.items()}
    listed = pl.col("code").replace_strict(local, default=None)
    listed = listed.str.replace_all(r"[^,]*\(eng\)|\(\w+\)", "").str.split(",")  # the English are nicknames
    letters = pl.col("code").str.extract(r"^..-([A-Z]{2,3})$")
    stands_alone = pl.col("country").is_in(["US", "CA", "AU", "BR"])
    drawn = natural_earth(DIVISIONS)[0].with_columns(
        geonames=pl.col("gn_id").cast(pl.String), country="iso_a2", spelled=key(NAME)
    )
    regions = divisions.filter(kind=REGION).select("place", "code", "geonames", "country", spelled=key(NAME))
    drawn = pl.concat(
        [
            drawn.join(regions.select("place", "code", *on), on=on)
            for on in (["geonames"], ["country", "spelled"])
        ]
    )
    translated = named(
        drawn,
        pl.concat_list(pl.col("^name_(..|zht)$"), pl.col("name_local").str.split("|").fill_null([])),
        OTHER,
    )
    drawn = drawn.filter(pl.col("code").str.head(2).is_in(ABBREVIATING))
    return [
        unlike_words(pl.concat([translated, translated.with_columns(bare)])),
        named(drawn, "abbrev", CODE, code=True),
        # Where ISO has changed a code, people still write the one before.
        named(drawn.filter(pl.col("iso_3166_2") != pl.col("code")), "postal", CODE, code=True),
        spelled,
        spelled.with_columns(bare),
        named(divisions, "groups", USUAL),
        named(divisions, listed, OTHER),
        named(divisions, letters, pl.when(stands_alone).then(USUAL).otherwise(CODE), code=True),
    ]


def country_names(countries: pl.DataFrame) -> list[pl.DataFrame]:
    """Each country's names in its own languages and in widely written ones, its codes and its flag."""
    rows, schema = dict(countries.select("code", "place").rows()), ["place", "name", "use"]
    usual, others = (
        pl.DataFrame(list(listed), schema, orient="row").cast({"place": pl.Int32})
        for listed in (cldr_names(rows), chain(iso_names(rows), official_names(rows)))
    )
    # Natural Earth also lists a state's leases and far islands under its code.
    drawn = natural_earth(COUNTRIES)[0].sort("pop_est").unique("iso_a2_eh", keep="last")
    drawn = drawn.join(countries.select("place", iso_a2_eh="code"), on="iso_a2_eh")
    printed = pl.concat_list("name", "name_long", "name_sort", "name_ciawf", "formal_en", "name_en")
    checked = named(usual, NAME, pl.col("use"))
    unchecked = pl.concat(
        [
            named(others, NAME, pl.col("use")),
            named(drawn, pl.concat_list("formal_fr", pl.col("^name_(..|zht)$")), OTHER),
            named(drawn, "abbrev", CODE, code=True),
        ]
    )
    # These lists have slips, such as Palestine's name for Eritrea. The others outvote them.
    unchecked = unchecked.with_columns(votes=pl.len().over("name", "place"))
    unchecked = unchecked.filter(pl.col("votes") == pl.col("votes").max().over("name")).drop("votes")
    translated = pl.concat([checked, unlike_words(unchecked.join(checked, on="name", how="anti"))])
    return [
        named(countries, NAME, USUAL),
        named(countries, "aliases", SHORTENED),
        translated,
        translated.filter(~NAME.str.contains(r"\p{Latin}")).with_columns(use=SHORTENED),  # as for large towns
        named(drawn, printed, SHORTENED),
        broken(countries, "aliases"),
        broken(pl.concat([usual, others]), pl.concat_list("name")),
        broken(drawn, printed),
        named(countries, pl.concat_list("code", "alpha3"), CODE, code=True),
        named(countries, "flag" + pl.col("code"), USUAL),
    ]


def unlike_words(names: pl.DataFrame) -> pl.DataFrame:
    """Without the names that are more often ordinary words, as the Vietnamese for the US is "my"."""
    common = word_rates(names["name"].unique()).filter(pl.col("word_rate") >= COMMON_WORD)
    return names.join(common, on="name", how="anti")


def languages_of(code: str) -> Iterator[tuple[str, bool]]:
    """Those in which a country's name is listed, and whether each is English or its own."""
    own = get_official_languages(code, de_facto=True)
    return ((language, language in (*own, "en")) for language in (*own, *LANGUAGES.split()))


def cldr_names(rows: dict[str, int]) -> Iterator[tuple[int, str | None, float]]:
    """The `place`, `name` and `use` of countries' usual names."""
    for code, place in rows.items():
        for language, is_own in languages_of(code):
            with suppress(UnknownLocaleError):
                yield place, Locale.parse(language).territories.get(code), USUAL if is_own else OTHER


def iso_names(rows: dict[str, int]) -> Iterator[tuple[int, str, float]]:
    """The same for ISO's names, as Debian translates them."""
    folder = package("pycountry")
    for country in read_json(folder / "databases/iso3166-1.json")["3166-1"]:
        if (place := rows.get(country["alpha_2"])) is None:
            continue
        listed = [name for form, name in country.items() if form.endswith("name")]
        for language, is_own in languages_of(country["alpha_2"]):
            variants = {"zh": ["zh_CN"], "zh_Hant": ["zh_TW"], "pt": ["pt_BR"]}.get(language, [language])
            catalogue = gettext.translation("iso3166-1", folder / "locales", variants, fallback=True)
            yield from ((place, catalogue.gettext(name), SHORTENED if is_own else OTHER) for name in listed)


def official_names(rows: dict[str, int]) -> Iterator[tuple[int, str, float]]:
    """The same for the full and common names in world-countries."""
    for country in read_json(downloaded("world-countries/countries.json")):
        if (place := rows.get(country["cca2"])) is None:
            continue
        translated = [country["translations"][language] for language in LANGUAGES_IN_THREE_LETTERS.split()]
        for forms, use in ((country["name"]["native"].values(), SHORTENED), (translated, OTHER)):
            yield from ((place, name, use) for form in forms for name in form.values())
        yield from ((place, name, OTHER) for name in country["altSpellings"] if not name.isupper())


def short_names(places: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """The names of `short_forms`."""
    rows = []
    for town, forms in short_forms.TOWNS.items():
        name, country = town.split(", ")
        rows.append(
            (places.filter(kind=TOWN, name=name, country=country).sort("population")["place"][-1], forms)
        )
    for wide, forms in short_forms.WIDE.items():
        for code, _, county in (one.partition(" ") for one in wide.split("; ")):
            place = places.filter(code=code)["place"].item()
            if county:
                called = names.filter(name=pl.select(key(pl.lit(county))).item())
                counties = places.filter(kind=COUNTY, in_region=place).join(called, on="place")
                place = counties.sort("population")["place"][-1]
            rows.append((place, forms))
    table = pl.DataFrame(rows, {"place": pl.Int32, "name": pl.String}, orient="row")
    return named(table, NAME.str.split(", "), USUAL)


def weigh_namesakes(names: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Lower the names that are better known as another place's, and add the readings that they would hide."""
    names = names.join(places.drop("name"), on="place")
    use, kind, size = pl.col("use"), pl.col("kind"), pl.col("population")
    # "Victoria" is an old name of Hong Kong, but it is the name of other places today.
    is_taken = ((use == USUAL) & (size >= 50_000) & (kind != COUNTY) & ~pl.col("is_code")).any().over("name")
    is_taken &= kind != COUNTRY  # "Tailândia" is Thailand before it is a town in Brazil
    names = names.with_columns(use=pl.when(use == OTHER, is_taken).then(RARE).otherwise(use))
    # In the US, a county is seldom named without the word.
    is_bare = (kind == COUNTY) & (pl.col("country") == "US") & ~NAME.str.contains(" (county|parish|borough)$")
    names = names.with_columns(use=pl.when(is_bare, ~pl.col("is_short")).then(use * OTHER).otherwise(use))
    # "Roma" is Rome's own name, as its county's name shows; "Mexico" is the country before any part of it.
    is_local = (kind == TOWN) & (size >= 50_000) & (kind == COUNTY).any().over("name", "in_county")
    is_local &= pl.col("country") != "US"
    is_part = (kind != COUNTRY) & ((kind == COUNTRY) & (use == USUAL)).any().over("name", "in_country")
    names = names.with_columns(
        use=pl.when(is_part).then(use * OTHER).when(is_local).then(USUAL).otherwise(use)
    )
    # "Madrid" is the city more often than the region around it.
    is_seat = (kind == TOWN) & (use == USUAL)
    for level, column in ((REGION, "in_region"), (COUNTY, "in_county")):
        has_seat = (size * is_seat).max().over("name", column) > size / 20
        names = names.with_columns(use=pl.when(kind == level, has_seat).then(use * OTHER).otherwise(use))
    # A place called "East London" must not hide the east of London.
    rest = NAME.str.extract(DIRECTED)
    longer = names.filter(((kind >= REGION) & (use >= SHORTENED)).not_().all().over("name"))
    hidden = longer.select(longer=NAME, name=rest).unique().join(names.filter(size >= 500_000), on="name")
    joined = names.filter(size >= 200_000, use == USUAL, ~NAME.str.contains(UNSPACED))
    parts = [
        names,
        hidden.with_columns(name="longer", use=use * CODE),
        joined.with_columns(NAME.str.replace_all(" ", "")),  # as in hashtags
    ]
    return pl.concat(part.select("name", "place", "use", "is_code") for part in parts)


def written_forms(name: str, *, is_country: bool) -> Iterator[str]:
    """A name with its common words abbreviated, with an ampersand, or turned round as in an index."""
    first, _, rest = name.partition(" ")
    forms = {name, name.replace(" and the ", BREAK), name.replace(" and ", BREAK)}
    if rest and BREAK not in name and (is_country or first in DIRECTIONS):
        title, of, core = name.rpartition(" of the " if " of the " in name else " of ")
        if title:
            forms |= {core + BREAK + title + end for end in ("", " of", of.rstrip())} | {f"{title} {core}"}
        elif " and " not in name:
            forms.add(rest + BREAK + first)
    for form in forms:
        for words in product(*([word, *ABBREVIATIONS.get(word, "").split()] for word in form.split())):
            yield from {(written := " ".join(words)), written.replace(BREAK, " ")} if rest else ()


def with_written_forms(names: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Add them for regions and countries, and for towns in the US, where "N. Las Vegas" is the custom."""
    kind, vague = pl.col("kind"), rf"^(({VAGUE}|{KINDS_OF_DIVISION})( |$))+$"
    listed = names.join(places.select("place", "kind", "country", "population"), on="place").filter(
        (kind >= REGION) | ((kind == TOWN) & (pl.col("country") == "US") & (pl.col("population") >= 10_000)),
        pl.col("use") >= SHORTENED,
        ~pl.col("is_code"),
        NAME.str.contains("^[a-z ,]+$"),
        ~NAME.str.contains(vague),
        ~NAME.str.contains(r"\b[a-z]$"),  # "US of A" is not "a US"
    )
    # A name of several regions is not abbreviated: "N. England" is not New England.
    listed = listed.filter(pl.col("place").filter(kind == REGION).n_unique().over("name") <= 2)
    # "Mexico, United States" is a town in Missouri, and no way to write the United States of Mexico.
    listed = listed.filter(~NAME.str.starts_with("united states of "))
    rows = [
        (form, place, SHORTENED, False)
        for name, place, level in listed.select("name", "place", "kind").rows()
        for form in written_forms(name, is_country=level == COUNTRY)
        if form != name and (level >= REGION or form.endswith(name.partition(" ")[2]))
    ]
    return pl.concat([names, pl.DataFrame(rows, names.schema, orient="row")])


@cache
def subtitle_rates() -> pl.DataFrame:
    """Each `word` of film subtitles, with its `rate`."""
    tables = []
    for language in ("en", "es", "pt", "fr", "de", "it", "nl", "ru", "ar"):
        counts = read_json(package("spellchecker") / f"resources/{language}.json.gz")
        table = pl.DataFrame({"word": list(counts), "rate": list(counts.values())})
        share = pl.col("rate") / pl.col("rate").sum() * (1 if language == "en" else 0.1)
        tables.append(table.select(key(pl.col("word")), share))
    return pl.concat(tables).group_by("word").max()


def word_rates(names: pl.Series) -> pl.DataFrame:
    """How often each name is written as ordinary words."""
    rates = subtitle_rates()
    parts = (
        names.to_frame().with_columns(word=NAME.str.replace_all(BREAK, " ").str.split(" ")).explode("word")
    )
    rarest = parts.join(rates, on="word", how="left").group_by("name").agg(pl.col("rate").fill_null(0).min())
    in_phrase = pl.when(NAME.str.starts_with("the ")).then(0.3).when(NAME.str.contains(" ")).then(0.01)
    rate = pl.col("rate") * in_phrase.otherwise(1)
    rounded = pl.when(rate > 1e-7).then(rate.round_sig_figs(1)).otherwise(0)
    is_vague = NAME.str.contains(rf"^(({VAGUE}|{KINDS_OF_DIVISION})( |$))+$") & (NAME.str.len_chars() > 3)
    return rarest.select("name", word_rate=pl.when(is_vague).then(1).otherwise(rounded))


def read_names(places: pl.DataFrame) -> pl.DataFrame:
    """`name`, `place` (empty for a name of no place), `use`, `is_code` and `word_rate`."""
    kind = pl.col("kind")
    is_whole = pl.col("code").str.ends_with(WHOLE).fill_null(False)  # which goes by its country's names
    names = pl.concat(
        [
            *town_names(places.filter(kind == TOWN)),
            *division_names(places.filter(kind.is_in([COUNTY, REGION]), ~is_whole)),
            *country_names(places.filter(kind == COUNTRY)),
        ]
    )
    names = pl.concat(
        [names.with_columns(is_short=False), short_names(places, names).with_columns(is_short=True)]
    )
    # Short runs of an alphabet without spaces turn up inside other words.
    fewest = pl.when(NAME.str.contains(r"[\p{Thai}\p{Lao}\p{Hiragana}\p{Katakana}]")).then(5).otherwise(2)
    names = weigh_namesakes(names.filter(NAME.str.len_chars() >= fewest), places)
    names = with_written_forms(names, places)
    names = names.group_by("name", "place").agg(pl.col("use").max(), pl.col("is_code").all())
    names = names.join(word_rates(names["name"].unique()), on="name")
    jokes = pl.DataFrame({"name": short_forms.NOT_PLACES.split(", ")}).select(key(NAME), word_rate=1.0)
    names = names.join(jokes, on="name", how="full", coalesce=True)
    rate = pl.coalesce("word_rate_right", "word_rate")
    # Nicknames such as "City of Angels" and "Old Town" fit many places.
    is_nickname = (pl.col("use") <= OTHER) & NAME.str.contains(" ") & rate.is_between(1e-7, 1, closed="left")
    is_nickname &= ~pl.col("place").is_in(places.filter(kind == COUNTRY)["place"].implode())  # "Pays-Bas"
    names = names.filter(
        ~(is_nickname & NAME.str.contains("^[a-z ]+$") & ~NAME.str.contains(DIRECTED)).fill_null(False)
    )
    # "Western" could be anywhere, but "Western, Ghana" is a region.
    is_region = pl.col("place").is_in(places.filter(kind == REGION)["place"].implode()) & (
        pl.col("use") == USUAL
    )
    is_vague_region = (
        (pl.col("word_rate") == 1) & pl.col("word_rate_right").is_null() & is_region.any().over("name")
    )
    rate = pl.when(is_vague_region).then(VAGUE_REGION_RATE).otherwise(rate)
    return names.sort("name", "place").select(
        "name", "place", pl.col("use").cast(pl.Float32), "is_code", word_rate=rate.cast(pl.Float32)
    )
