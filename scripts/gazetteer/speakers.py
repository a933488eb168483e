"""Builds `speakers.csv` from Unicode CLDR, as Babel ships it:

    pip install babel==2.19.0
    python scripts/gazetteer/speakers.py

CLDR counts all who can speak a language. People post in their first one, so each share is squared, and is
cut to a fifth if the language is not official. Everywhere, some post in English. A country's posts are taken
to grow more slowly than its people, and to be few where few people are on the open networks.
"""

import polars as pl
from babel.languages import get_territory_language_info

from hometown.areas.gazetteer.languages import language_code
from hometown.areas.gazetteer.places import COUNTRY, DATA, places

UNOFFICIAL, IN_ENGLISH, LEAST_SHARE, POWER_OF_PEOPLE = 0.2, 0.1, 0.002, 0.8
ONLINE = {
    0.0: "KP",
    0.05: "AF AO BF BI BJ CD CF CG CI CM CN DJ ER ET GA GM GN GQ GW HT KM LR MG ML MM MR MW MZ NE PG RW SD "
    "SL SN SO SS SY TD TG TJ TL TM TZ UG YE ZM ZW",
    0.25: "BD BO DZ EG GH GT HN IN IQ IR KE KG KH LA LK LY MA NG NI NP PK TN UZ VN",
    2.0: "AU BR CA ES GB IE JP NZ SA US",
}

online = {country: factor for factor, listed in ONLINE.items() for country in listed.split()}
rows = []
for country, people in places().filter(kind=COUNTRY).select("code", "population").drop_nulls().rows():
    posts = people**POWER_OF_PEOPLE * online.get(country, 1)
    rows.append((country, posts, "en", IN_ENGLISH))
    for language, facts in get_territory_language_info(country).items():
        weight = (facts["population_percent"] / 100) ** 2 * (1 if facts["official_status"] else UNOFFICIAL)
        rows.append((country, posts, language, weight))
table = pl.DataFrame(rows, ["country", "posts", "language", "weight"], orient="row")
table = table.group_by("country", "posts", language_code(pl.col("language"))).agg(pl.sum("weight"))
table = table.with_columns(of_country=pl.col("weight") / pl.col("weight").sum().over("country"))
table = table.filter(pl.col("of_country") >= LEAST_SHARE, pl.col("posts") > 0)
posts = pl.col("posts") * pl.col("of_country")
table = table.select("language", "country", "of_country", of_language=posts / posts.sum().over("language"))
table.sort("language", "country").write_csv(DATA / "speakers.csv", float_precision=3)
