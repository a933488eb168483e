"""Labels that are a region or a country. The accounts are simulated."""

import numpy as np
import polars as pl
import pytest

import hometown
from hometown.areas.candidates import fit_areas
from hometown.areas.gazetteer.locations import read_divisions
from hometown.areas.gazetteer.places import places
from hometown.areas.labels import with_places

HOUSTON = {"lat": 29.76, "lon": -95.36}


def corpus(words):
    """Forty labelled accounts for each word, and one more that has no label."""
    rows = [(f"{word}{n}", f"{word} said{n % 7}") for word in words for n in range(41)]
    return pl.DataFrame(rows, ["user", "text"], orient="row")


def labels(**by_word):
    rows = [{"user": f"{word}{n}", **label} for word, label in by_word.items() for n in range(40)]
    return pl.DataFrame(rows, infer_schema_length=None)


def test_regions_and_countries_are_read_by_code_or_name():
    given = {
        ("US-TX", None): "US-TX",
        (" us-tx", None): "US-TX",
        ("TX", "US"): "US-TX",
        ("Texas", None): "US-TX",
        ("Georgia", "United States"): "US-GA",
        (None, "Georgia"): "GE",
        (None, "ke"): "KE",
        (None, "NA"): "NA",
        (None, "Deutschland"): "DE",
        ("广东", None): "CN-GD",
        ("Texas", "Kenya"): None,
        ("Mordor", None): None,
    }
    regions, countries = (pl.Series(column, dtype=pl.String) for column in zip(*given, strict=True))
    assert places()["code"].gather(read_divisions(regions, countries)).to_list() == [*given.values()]


def test_each_label_trains_at_its_own_level_and_a_model_keeps_that(tmp_path):
    known = labels(howdy={"region": "Texas"}, jambo={"country": "KE"}, deepdish={"lat": 41.85, "lon": -87.65})
    posts = corpus(["howdy", "jambo", "deepdish"])
    known.write_csv(tmp_path / "known.csv")
    hometown.train("areas", posts, known=tmp_path / "known.csv").save(tmp_path / "model")
    for options in ({"known": known}, {"model": tmp_path / "model"}):
        rows = hometown.find_areas(posts, **options).rows_by_key("user", named=True, unique=True)
        answers = [
            [rows[f"{word}40"][name] for name in ("area", "region", "country")]
            for word in ("howdy", "jambo", "deepdish")
        ]
        assert answers[0] == [None, "US-TX", "US"]
        assert answers[1][1:] == [None, "KE"]
        assert answers[2] == ["Chicago, IL, US", "US-IL", "US"]
    scores = hometown.evaluate("areas", posts, known=known, folds=2).tables["methods"]
    assert scores["accuracy"].item() == 1 and scores["mean_km"].item() < 1


def test_a_region_is_what_its_own_cells_leave_and_a_cell_over_the_border_takes_nothing():
    known = labels(a=HOUSTON, b={"region": "US-TX"}, c={"lat": 40.71, "lon": -74.01}, d={"region": "US-NJ"})
    labelled = with_places(known.with_columns(country=pl.lit(None, pl.String)))
    areas = fit_areas(labelled).with_labelled(labelled)
    names = areas.table["name"].gather(
        areas.nearest([29.3, 31.76, 40.73, 40.65], [-94.8, -106.4, -74.17, -73.95])[0]
    )
    assert names.to_list() == ["Houston, TX, US", "Texas, US", "New Jersey, US", "New York City, NY, US"]
    counts = dict(areas.table["name", "labelled"].rows())
    # About a quarter of Texans live round Houston.
    assert counts["Houston, TX, US"] == pytest.approx(50, abs=3) and counts[
        "New Jersey, US"
    ] == pytest.approx(40)


def test_words_tell_where_in_its_known_region_an_account_lives():
    known = labels(astros=HOUSTON, mavs={"lat": 32.78, "lon": -96.8})
    known = pl.concat([known, pl.DataFrame({"user": "astros40", "region": "Texas"})], how="diagonal")
    row = hometown.find_areas(corpus(["astros", "mavs"]), known=known).filter(user="astros40")
    assert row.select("area", "region", "status").row(0) == ("Houston, TX, US", "US-TX", "found")


def test_blank_accounts_are_not_found_at_the_one_town_that_profiles_name():
    rng, provinces = np.random.default_rng(0), ["广东", "四川", "浙江", "山东", "河南"]
    said = [*np.repeat(provinces, 100).tolist(), *["北京"] * 30, *["香港"] * 3, *[None] * 800]
    text = ["".join(map(chr, rng.integers(0x4E00, 0x4E40, 12))) for _ in said]
    posts = pl.DataFrame(
        {"user": [f"u{n:04}" for n in range(len(said))], "profile_location": said, "text": text}
    )
    found = hometown.find_areas(posts)
    assert "found" not in found["status"].tail(800) and found["region"][0] == "CN-GD"


def test_a_region_that_cannot_be_read_is_named():
    with pytest.raises(hometown.InputError, match="'Mordor'"):
        hometown.find_areas(corpus(["a"]), known=labels(a={"region": "Mordor"}))
    with pytest.raises(hometown.InputError, match="or `region`, or `country`"):
        hometown.find_areas(corpus(["a"]), known=labels(a={"town": "Leeds"}))
    with pytest.raises(hometown.InputError, match="only one of"):
        hometown.find_areas(corpus(["a"]), known=labels(a={"lat": 3.0}))


def test_a_language_places_an_account_that_only_reposts():
    known = labels(th={"country": "TH"}, pt={"country": "BR"}, ja={"country": "JP"})
    posts = corpus(["th", "pt", "ja"]).with_columns(language=pl.col("user").str.head(2), is_repost=True)
    posts = posts.with_columns(language=pl.when(user="pt40").then(pl.lit("PT-br")).otherwise("language"))
    for options in ({"known": known}, {"model": hometown.train("areas", posts, known=known)}):
        found = hometown.find_areas(posts, **options).filter(pl.col("user").str.ends_with("40"))
        assert found["country"].to_list() == ["JP", "BR", "TH"]


def test_an_account_that_names_only_its_country_follows_the_corpus_and_not_the_census():
    known = labels(peoria={"lat": 40.69, "lon": -89.59}, bronx={"lat": 40.85, "lon": -73.87})
    model = hometown.train("areas", corpus(["peoria", "bronx"]), known=known)
    posts = pl.DataFrame(
        {"user": range(101), "text": ["hello"] + ["peoria"] * 100, "profile_location": ["USA"] + [None] * 100}
    )
    assert hometown.find_areas(posts, model=model, min_probability=0)["region"][0] == "US-IL"
