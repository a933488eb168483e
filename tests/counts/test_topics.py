"""`--matching` and `--mean`."""

import re

import numpy as np
import polars as pl
import pytest
import shapely

import hometown
from hometown import InputError
from hometown.core.partitions import in_memory
from hometown.counts.topics import Topic


def hidden(pattern, posts):
    return Topic(pattern).hidden_in(in_memory(posts.with_row_index("user")), matching=1, others=1).table()


def matches(pattern, texts):
    return pl.DataFrame({"text": texts}).select(Topic.of(pattern).matches()).to_series().to_list()


@pytest.mark.parametrize(
    "spellings",
    [
        ["aşı", "AŞI", "as\u0327ı"],
        ["istanbul", "İstanbul", "İSTANBUL", "İstanbul".lower()],
        ["covid-19", "ＣＯＶＩＤ－１９", "𝐂𝐎𝐕𝐈𝐃‑𝟏𝟗", "co\u00advid–19"],
        ["can't", "can’t", "CAN´T", "can`t"],
        ["straße", "STRASSE", "Straẞe"],
        ["εμβόλιο", "ΕΜΒΟΛΙΟ"],
        ["ёлка", "ЕЛКА"],
        ["ワクチンが", "ﾜｸﾁﾝか\u3099"],
        ["إنفلونزا", "انفلـونزَا"],
        ["flu shot", "flu\u00a0shot", "FLU SHOT"],
        ["백신", "\u1107\u1162\u11a8\u1109\u1175\u11ab"],
    ],
    ids=lambda spellings: ascii(spellings[0]),
)
def test_a_word_is_found_however_it_or_the_pattern_was_typed(spellings):
    texts = [f"so {spelling} it is" for spelling in spellings]
    for pattern in spellings:
        assert matches(rf"\b{pattern}\b", [*texts, "so it is"]) == [True] * len(texts) + [False]
        assert hidden(pattern, pl.DataFrame({"text": texts}))["text"].to_list() == ["so   it is"] * len(texts)


@pytest.mark.parametrize(
    ("pattern", "found", "passed_over"),
    [
        (r"\bnöd\b", "NÖD", "nod"),
        ("año", "AÑO", "ano"),
        ("flu shot", "flu \n shot", "flushot"),
        ("flu ?shot", "flushot", "flu-shot"),
        ("^groß?$", "gro", "gros"),
        ("^[а-яё]+$", "Ёлка", "elka"),
        ("[ı]x", "IX", "ax"),
        ("何？", "何?", "何"),
        (r"a\Wb", "a-b", "axb"),
        (re.compile("flu | fever  # or both", re.VERBOSE), "fever", "both"),
        (re.compile("^flu", re.MULTILINE), "oh\nFLU", "oh flu"),
    ],
)
def test_a_pattern_keeps_its_meaning(pattern, found, passed_over):
    assert matches(pattern, [found, passed_over]) == [True, False]


@pytest.mark.parametrize("pattern", [["flu", "fever"], b"flu", re.compile(b"flu"), 19])
def test_what_is_not_one_pattern_is_a_type_error(world, pattern):
    with pytest.raises(TypeError, match="one regular expression"):
        hometown.count(pl.DataFrame(), zones="h3:3", matching=pattern)


def test_whole_matching_words_are_masked_and_with_a_handle_the_mentions():
    texts = ["Got my #Vaccination in Leeds @kim", "thanks @NHSvaccines", "東京でワクチン接種", None]
    posts = pl.DataFrame({"text": texts, "mentions": [["1"]] * 4, "reply_to": "1"})
    masked = hidden("vaccin|ワクチン", posts)
    assert masked["text"].to_list() == ["Got my   in Leeds @kim", "thanks", "東京で 接種", None]
    assert masked["reply_to"].to_list() == ["1", None, "1", "1"]
    assert masked["mentions"].to_list() == [["1"], None, ["1"], ["1"]]


def test_words_that_go_with_the_topic_are_masked_in_all_posts():
    texts = (
        ["Go Atlanta hawks, y'all"] * 9
        + ["y'all go home now", "y'all go out", "so long y'all"] * 9
        + ["atlanta"]
    )
    masked = hidden("hawks", pl.DataFrame({"text": texts}))["text"]
    assert (masked[0], masked[-1]) == ("Go   , y'all", "")


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(jab", "unclosed group"), ("jab|", "every post"), ("(?<!a)b", "look-")]
)
def test_a_bad_pattern_is_explained(pattern, cause):
    with pytest.raises(InputError, match=cause):
        Topic(pattern)


def test_the_topic_does_not_place_its_accounts(world, caplog):
    """The labelled accounts of the west say "hoagie". Of the others, half say it in both towns."""
    rng, town = np.random.default_rng(0), np.arange(1_200) % 2
    people = pl.DataFrame({"user": np.arange(1_200).astype(str), "lat": 40.0, "lon": -99.0 + 2 * town})
    is_fan = np.where(np.arange(1_200) < 200, town == 0, rng.random(1_200) < 0.5)
    local = np.array(["prairie", "harbour"])[np.where(rng.random(1_200) < 0.85, town, 1 - town)]
    posts = pl.concat(
        [people.select("user", text=words) for words in (local, np.where(is_fan, "hoagie", ""))] * 2
    )
    zones = world.zones("ab", [shapely.box(west, 39, west + 2, 41) for west in (-100, -98)])

    def gap(**group):
        table = hometown.count(posts, by="areas", known=people.head(200), zones=zones, min_count=0, **group)
        return table.filter(zone="a")["rate"].item() - table.filter(zone="b")["rate"].item()

    assert gap(matching="hoagie") == pytest.approx(1 / 6, abs=0.1)
    assert "chosen by their words" not in caplog.text
    assert gap(only=people.filter(is_fan)) > 0.4
    assert "chosen by their words" in caplog.text


@pytest.fixture
def moods(world, plain_homes):
    """In zone a, half post about flu, and only in January. One account posts far more than the rest."""
    ill, _, _ = world.settle(0, 10), world.settle(0, 10), world.settle(1, 20)
    world.stay(ill[0], world.point(0), range(1, 59, 2))
    is_ill = pl.col("user").is_in(ill)
    return world.posts().with_columns(
        text=pl.when(is_ill & (pl.col("time").dt.month() == 1))
        .then(pl.lit("the FLU again"))
        .otherwise(pl.lit("hi")),
        mood=pl.when(is_ill).then(-2.0).otherwise(4.0),
    )


def test_a_rate_and_a_mean_weighted_to_the_census(world, moods, cli, tmp_path):
    moods.write_csv(posts := tmp_path / "posts.csv")
    zones = world.zones([{"name": "a", "pop": 30_000}, {"name": "b", "pop": 10_000}])
    options = ["--zones", zones, "--population", "pop", "-o", tmp_path / "out.csv", "--min-count", 0]
    said = cli("count", posts, *options, "--matching", "flu").out
    assert pl.read_csv(tmp_path / "out.csv")["rate"].to_list() == [0.5, 0]
    assert "the rate is 37.5%" in said
    assert "15,000 people" in said
    assert "the mean is 1.8 " in cli("count", posts, *options, "--mean", "mood").out
    assert pl.read_csv(tmp_path / "out.csv")["mean"].to_list() == [1, 4]


def test_a_periods_rate_is_of_the_accounts_that_posted_in_it(world, moods):
    is_silent = pl.col("user").str.contains(r"-1[0-4]-") & (pl.col("time").dt.month() == 1)
    table = hometown.count(moods.filter(~is_silent), zones=world.zones("ab"), matching="flu", per="month")
    assert table.filter(zone="a")["accounts", "all_accounts"].rows() == [(10, 15), (0, 20)]


def test_a_corpus_selected_by_the_words_gets_no_total_of_people(world, moods, cli, tmp_path):
    moods.write_csv(posts := tmp_path / "posts.csv")
    zones = world.zones([{"name": "a", "pop": 30_000}, {"name": "b", "pop": 10_000}])
    ran = cli(
        "count",
        posts,
        "--zones",
        zones,
        "--population",
        "pop",
        "--matching",
        "flu|hi",
        "-o",
        tmp_path / "out.csv",
    )
    assert "Nearly every post matches" in ran.err
    assert " people (" not in ran.out
    assert "weighted_total" not in pl.read_csv(tmp_path / "out.csv").columns


@pytest.mark.parametrize(("option", "cause"), [({"mean": "mod"}, "mood"), ({"mean": "lat"}, "where")])
def test_a_mean_needs_a_column_of_numbers(world, moods, option, cause):
    with pytest.raises(InputError, match=cause):
        hometown.count(moods, zones=world.zones("ab"), **option)
