"""Names that are abbreviated, inverted, official or cut short, and texts that only seem to be places."""

import polars as pl
import pytest

from hometown.areas.gazetteer.locations import read_locations
from hometown.areas.gazetteer.places import COUNTRY, REGION, places, towns


def shares_in(texts, codes):
    """For each text, its probability of meaning somewhere in the country or region with its code."""
    found = read_locations(pl.Series(texts).unique()).join(places(), on="place")
    inside = pl.concat(
        found.select("location", "share", code=places()["code"].gather(found[level]))
        for level in ("in_country", "in_region")
    )
    asked = pl.DataFrame({"location": texts, "code": codes})
    summed = inside.group_by("location", "code").sum()
    return asked.join(summed, on=["location", "code"], how="left", maintain_order="left").fill_null(0)


FORMS = {
    "abbreviated": {"S. Sudan": "SS", "Eq. Guinea": "GQ", "N. Carolina": "US-NC", "W. Virginia": "US-WV"},
    "ampersand": {"Bosnia & Herzegovina": "BA", "Newfoundland & Labrador": "CA-NL"},
    "inverted": {"Korea, North": "KP", "Congo, Dem. Rep.": "CD", "Virgin Islands, British": "VG"},
    "not inverted": {
        "New Mexico, United States": "US-NM",
        "Mexico, Missouri": "US-MO",
        "Tunis, Tunisia": "TN-11",
    },
    "territory": {
        "Puerto Rico, USA": "PR",
        "Hong Kong, China": "HK",
        "中国香港": "HK",
        "Réunion, France": "RE",
    },
    "official": {"سلطنة عمان": "OM", "المملكة الأردنية الهاشمية": "JO", "الجمهورية اليمنية": "YE"},
    "local": {"都内": "JP-13", "México, DF": "MX-CMX", "Western, Ghana": "GH-WP", "Nan, Thailand": "TH-55"},
    "translated": {"Pays-Bas": "NL", "Reino Unido": "GB", "Tailandia": "TH", "Армения": "AM", "فلسطين": "PS"},
    "cut": {
        "Wolverhampton, England, United": "GB-ENG",
        "Ciudad Autónoma de Buenos Aire": "AR-C",
        "Charleston, West Virginia, Uni": "US-WV",
    },
    "beside another use": {
        "Chicago | Free Palestine": "US-IL",
        "Leeds, nan": "GB",
        "Boston University": "US-MA",
    },
}


@pytest.mark.parametrize("kind", FORMS)
def test_a_name_is_read_as_it_is_written(kind):
    found = shares_in(list(FORMS[kind]), list(FORMS[kind].values()))
    assert found.filter(pl.col("share") < 0.8).rows() == []


def test_missing_values_slogans_and_namesakes_are_no_place():
    texts = ["nan", "None, None", "<NA>", "Free Palestine", "Slava Ukraini 🇺🇦", "#StandWithUkraine"]
    texts += ["Anywhere but Ohio", "George Washington University", "Oxford Street", "to go"]
    assert read_locations(pl.Series(texts)).filter(pl.col("share") > 0.1)["location"].to_list() == []


def test_any_direction_may_be_an_initial():
    wide = places().filter(
        pl.col("name").str.contains("^(North|South|East|West) [A-Z]"), pl.col("kind") >= REGION
    )
    wide = wide.filter(
        pl.col("population") > 500_000, ~pl.col("name").str.contains("West$|East$|Prov|Region")
    )
    texts = wide["name"].str.replace(r"^(.)\w+", "$1.")
    assert wide.height > 15
    assert (shares_in(texts, wide["code"])["share"] > 0.5).mean() > 0.9


def test_a_location_cut_at_thirty_characters_keeps_its_country():
    drawn = towns(50_000).sample(1_000, seed=0)
    region, country = (places()[drawn[level]] for level in ("in_region", "in_country"))
    texts = (drawn["name"] + ", " + region["name"] + ", " + country["name"]).str.head(30)
    assert (country["kind"] == COUNTRY).all()
    assert (shares_in(texts, country["code"])["share"] > 0.5).mean() > 0.99
