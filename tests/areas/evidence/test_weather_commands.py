"""The commands of docs/weather.md."""

import json

import polars as pl
import pytest
from areas.evidence.world import make_world

WEATHER = ("--weather", "rain.csv", "--stations", "stations.csv")


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = make_world()
    monkeypatch.chdir(tmp_path)
    world.posts.write_parquet("posts.parquet")
    world.records.write_csv("rain.csv")
    world.stations.with_columns(region=pl.col("lat") > 35).write_csv("stations.csv")
    world.targets.write_csv("homes.csv")
    return world


def share_right(world):
    return (
        pl.read_csv("areas.csv").join(world.targets, on=["user", "lat", "lon"]).height / world.targets.height
    )


def test_the_default_places_accounts_by_the_weather(world, cli):
    assert cli("areas", "posts.parquet", *WEATHER, "-o", "areas.csv").status == 0
    assert share_right(world) > 0.9


@pytest.mark.parametrize("option", ["--export-lexicon", "--lexicon"])
def test_the_papers_method(world, cli, tmp_path, option):
    (tmp_path / "words.csv").write_text("rain\numbrella\nsunny\nsunshine\n")
    method = ("--method", "weather-match", option, "words.csv", "--min-probability", 0)
    assert cli("areas", "posts.parquet", *WEATHER, *method, "-o", "areas.csv").status == 0
    assert share_right(world) > 0.8
    assert ("pmi" in (tmp_path / "words.csv").read_text()) == (option == "--export-lexicon")


def test_the_papers_comparison(world, cli):
    methods = [part for name in ("weather-match", "word-sum", "post-vote") for part in ("--method", name)]
    ran = cli("evaluate", "areas", "posts.parquet", *WEATHER, "--known", "homes.csv", *methods, "--json")
    assert ran.status == 0
    assert "post-vote" in json.dumps(json.loads(ran.out))
