"""Placing accounts that have no location field. The accounts and their posts are simulated."""

import json

import numpy as np
import polars as pl
import pytest

import hometown
from hometown.areas.gazetteer.communities import read_communities
from hometown.areas.gazetteer.languages import detect_languages
from hometown.areas.gazetteer.places import full_names
from hometown.core.errors import InputError
from hometown.simulate.geotags import simulate_geotags

FORUMS = {"US-IL": "chicago", "US-WA": "SeattleWA", "US-MA": "boston", "US-TX": "houston", "US-CO": "Denver"}
TOWNS = dict(zip(FORUMS, ["Chicago", "Seattle", "Boston", "Houston", "Denver"], strict=True))


def placed(**columns):
    count = len(next(iter(columns.values())))
    table = pl.DataFrame({"user": [f"u{n:03}" for n in range(count)], **columns})
    return hometown.find_areas(table, keep_feeds=True)


HOMES = {
    "Nurse 📍 Leeds": "Leeds, GB",
    "Illustrator based in Glasgow. Cats.": "Glasgow, GB",
    "Ich wohne in Leipzig und mag Bücher": "Leipzig, DE",
    "moro em Curitiba, amo café": "Curitiba, BR",
    "Londoner, runner": "London, GB",
    "NYC → Los Angeles": "Los Angeles, CA, US",
    "From Lagos, living in Toronto": "Toronto, CA",
    "J'habite à Nantes": "Nantes, FR",
    "Vivo en Bogotá": "Bogotá, CO",
    "tinggal di Bandung": "Bandung, ID",
    "札幌在住の会社員です": "Sapporo, JP",
    "Öğretmen, Bursa'da yaşıyorum": "Bursa, TR",
    "مهندس أعيش في جدة": "Jeddah, SA",
    "부산에 살아요": "Busan, KR",
    "อยู่เชียงใหม่ ชอบแมว": "Chiang Mai, TH",
}
NO_HOMES = [
    "Dad, DJ, foodie",
    "PR and marketing",
    "Batman fan",
    "Free Palestine",
    "New York Times bestselling author",
    "I love reading and nice coffee",
    "Java developer",
]


def test_a_bio_gives_the_home_and_not_an_origin_a_slogan_or_a_word():
    found = placed(bio=[*HOMES, *NO_HOMES])
    assert found["area"].to_list() == [*HOMES.values(), *[None] * len(NO_HOMES)]
    assert found["country"][len(HOMES) :].is_null().all() and found["evidence"][0] == "description"


def test_a_name_counts_only_by_its_flag_or_pin_and_a_flair_counts_whole():
    found = placed(
        name=["Victoria Austin", "Sam 📍 Leeds", "Sam", "Paris"], flair=[None, None, "Tacoma, WA", None]
    )
    assert found["area"].to_list() == [None, "Leeds, GB", "Tacoma, WA, US", None]


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("Well, I live in Chicago and it is cold.", "Chicago, IL, US"),
        ("Ich wohne in Leipzig, da ist es flach.", "Leipzig, DE"),
        ("I am flying to Chicago.", None),
        ("> I live in Chicago\n\nPoor you.", None),
        ('She said "I live in Chicago" to me.', None),
        ("If I live in Chicago, what tax is due?", None),
    ],
)
def test_only_an_accounts_own_statement_counts(text, area):
    assert placed(text=[text, "hello"], bio=[None, "📍 Leeds"])["area"][0] == area


def test_a_repost_is_no_statement():
    found = placed(text=["I live in Chicago"] * 2, is_repost=[True, False])
    assert found["area"].to_list() == [None, "Chicago, IL, US"]


def test_a_bio_and_a_location_that_agree_are_no_surer_than_either_kind():
    found = placed(bio=["based in Leeds", None], profile_location=["Leeds, UK"] * 2)
    assert found["probability"][1] < found["probability"][0] <= 0.9


def test_the_latest_bio_counts():
    posts = pl.DataFrame(
        {"user": "a", "time": ["2026-02-01T00:00Z", "2026-01-01T00:00Z"], "bio": ["📍 Leeds", "📍 Toronto"]}
    )
    assert hometown.find_areas(posts)["area"].to_list() == ["Leeds, GB"]


def test_communities_that_are_places():
    places = {
        "suomi": "Finland",
        "asklosangeles": "Los Angeles, CA, US",
        "seattlewa": "Seattle, WA, US",
        "stlouis": "St. Louis, MO, US",
        "mastodon.nl": "The Netherlands",
        "muenchen.social": "Munich, DE",
        ".fr": "France",
    }
    others = [
        "java",
        "askreddit",
        "python",
        "mastodon.social",
        "hachyderm.io",
        ".com",
        ".art",
        ".app",
        ".dev",
    ]
    readings = read_communities(pl.Series([*places, *others])).filter(pl.col("share") > 0.5)
    assert dict(zip(readings["location"], full_names(readings["place"]), strict=True)) == places


def test_a_handles_ending_gives_the_country():
    found = placed(handle=["sam.example.de", "sam.bsky.social", "sam@example.de"])
    assert found["country"].to_list() == ["DE", None, None]


def test_languages_are_detected_and_made_up_words_are_not():
    texts = {
        "Huomenna sataa lunta, joten jään kotiin lukemaan kirjaa.": "fi",
        "Yarın hava çok soğuk olacak, evde kalacağım.": "tr",
        "I think that the weather will turn tomorrow.": "en",
        "ok": None,
        "https://example.org/ein-sehr-langer-deutscher-pfad": None,
        " ".join(f"w{n}" for n in range(99)): None,
    }
    assert detect_languages(pl.Series([*texts])).to_list() == [*texts.values()]


def test_with_no_label_a_language_gives_its_country_and_the_shares_admit_the_guess():
    languages = ["ja", "fi-FI", "pt", "en"]
    assert placed(language=languages)["country"].to_list() == ["JP", "FI", "BR", None]
    posts = pl.DataFrame({"user": np.arange(1000).astype(str), "language": "de"})
    germany = hometown.count(posts, zones="countries").filter(zone="DE")
    assert germany["share_low"].item() < 0.4 and germany["share_high"].item() > 0.9  # they may all be Swiss


def test_a_language_that_no_label_has_keeps_its_country():
    found = placed(bio=["📍 Leeds"] * 30 + [None] * 10, language=["en"] * 30 + ["th"] * 10)
    assert found["country"].to_list() == ["GB"] * 30 + ["TH"] * 10


def test_english_alone_places_nobody():
    with pytest.raises(InputError, match="Too few accounts to learn from"):
        placed(text=["I think that the weather will turn"] * 20)


def reddit(seed, size=3_000, revealing=(0.5, 0.5, 0.15, 0.15, 0.15), teams=0.0, local_words=0.1):
    """Some accounts post in their town's forum, in words that only that forum has. All post elsewhere."""
    rng = np.random.default_rng(seed)
    town = rng.integers(5, size=size)
    is_local = rng.random((size, 8)) < local_words
    words = np.where(
        is_local,
        100 * (town[:, None] + 1) + rng.integers(15, size=(size, 8)),
        rng.integers(60, size=(size, 8)),
    )
    posts = pl.DataFrame(
        {"user": np.arange(size).astype(str), "text": [" ".join(f"w{n}" for n in row) for row in words]}
    )
    posts = posts.with_columns(
        subreddit=np.where(rng.random(size) < teams, [f"team{n}" for n in town], "AskReddit")
    )
    own = posts.with_columns(
        subreddit=np.array([*FORUMS.values()])[town], text=np.array([f"x{n} y{n} z{n}" for n in town])
    ).filter(rng.random(size) < np.array(revealing)[town])
    truth = posts.select(
        "user", true=np.array([*FORUMS])[town], is_labelled=pl.col("user").is_in(own["user"].implode())
    )
    return pl.concat([posts, own, own.with_columns(pl.col("text") + " again")]), truth


def judged(posts, truth, **options):
    found = hometown.find_areas(posts, min_probability=0, keep_feeds=True, **options).join(truth, on="user")
    others = found.filter(~pl.col("is_labelled"))
    return others["region"].eq_missing(others["true"]).mean(), others["region_probability"].fill_null(
        0
    ).mean()


def test_local_forums_label_the_rest_with_honest_probabilities():
    right, stated = judged(*reddit(0))
    assert right > 0.55 and stated == pytest.approx(right, abs=0.06)


def test_count_needs_no_option_and_its_intervals_cover(caplog):
    caplog.set_level("INFO", "hometown")
    posts, truth = reddit(1)
    table = hometown.count(posts, zones="regions", keep_feeds=True)
    assert "Counting home areas" in caplog.text
    shares = truth["true"].value_counts(normalize=True).join(table, left_on="true", right_on="zone")
    assert (
        shares.height == 5
        and shares["proportion"].is_between(shares["share_low"], shares["share_high"]).all()
    )
    assert (shares["proportion"] - shares["share"]).abs().sum() / 2 < 0.07


def test_a_forum_that_names_no_place_is_learnt_and_saved():
    posts, truth = reddit(2, teams=0.7, local_words=0)
    right, stated = judged(posts, truth)
    assert right > 0.7 and stated == pytest.approx(right, abs=0.08)
    later, truth = reddit(3, teams=0.7, local_words=0, revealing=[0] * 5)
    assert judged(later, truth, model=hometown.train("areas", posts, keep_feeds=True))[0] > 0.7


def test_a_forum_whose_members_live_elsewhere_is_no_place():
    towns = [*TOWNS.values()] * 6
    forums = ["Bergen"] * 10 + ["AskReddit"] * 20 + ["Bergen", "Stavanger"]
    found = placed(bio=[f"📍 {town}" for town in towns] + [None] * 2, subreddit=forums)
    assert found["country"][-1] == "NO" != found["country"][-2]


def test_evaluation_hides_the_bio_that_gave_the_label():
    rng = np.random.default_rng(0)
    bios = [f"📍 {town}" for town in rng.choice([*TOWNS.values()], 200)]
    posts = pl.DataFrame({"user": np.arange(200).astype(str), "bio": bios, "text": "good morning"})
    scores = hometown.evaluate("areas", posts, folds=2, keep_feeds=True)
    assert scores.tables["methods"]["accuracy"][0] < 0.35


def test_a_statement_is_not_learnt_as_words_too():
    towns = np.random.default_rng(0).choice([*TOWNS.values()], 200)
    posts = pl.DataFrame(
        {"user": np.arange(200).astype(str), "text": [f"Hi all. I live in {town}." for town in towns]}
    )
    assert hometown.evaluate("areas", posts, folds=2, keep_feeds=True).tables["methods"]["accuracy"][0] < 0.35


def test_an_account_lives_near_those_that_it_follows(tmp_path):
    rng, events = np.random.default_rng(0), []

    def commit(user, collection, key, **record):
        record |= {"$type": collection, "createdAt": "2026-06-01T00:00:00Z"}
        change = {"operation": "create", "collection": collection, "rkey": key, "record": record}
        events.append(
            {"did": f"did:plc:u{user}", "time_us": 1780272000_000000, "kind": "commit", "commit": change}
        )

    for user in range(400):
        commit(user, "app.bsky.feed.post", "p", text=f"w{user % 7}")
        if user < 200:
            commit(user, "app.bsky.actor.profile", "self", description=f"📍 {[*TOWNS.values()][user % 5]}")
        for friend in rng.choice(80, 4, replace=False) * 5 + user % 5:
            commit(user, "app.bsky.graph.follow", f"f{friend}", subject=f"did:plc:u{friend}")
    (path := tmp_path / "jetstream.jsonl").write_text("\n".join(map(json.dumps, events)))
    found = hometown.find_areas(path, keep_feeds=True)
    number = found["user"].str.extract(r"(\d+)").cast(int).to_numpy()
    assert (found["region"].to_numpy() == np.array([*TOWNS])[number % 5])[number >= 200].mean() > 0.9


def test_count_keeps_to_homes_where_most_posts_have_a_point(caplog):
    caplog.set_level("INFO", "hometown")
    posts = simulate_geotags(pl.DataFrame({"user": np.arange(60).astype(str), "lat": 41.9, "lon": -87.7}))
    table = hometown.count(posts, zones="countries")
    assert "Counting homes from geotags" in caplog.text
    assert table.equals(hometown.count(posts, zones="countries", by="homes"))
