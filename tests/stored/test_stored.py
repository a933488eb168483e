"""Models and collections that a release wrote must open, and answer as they did, in every later one.

Never regenerate these files. Each model was fitted to a simulated corpus here, and `answers.json` holds
the answers of the release that wrote them. A new format gets a folder of its own.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from collect.bluesky.folders import assert_holds, posts_in
from collect.bluesky.network import simulated_network
from collect.bluesky.stand_in import Bluesky
from collect.stand_in import TOKEN, FakeClock, StandIn, simulated_posts
from polars.testing import assert_frame_equal

import hometown
from hometown.core.geo import distance_m

HERE = Path(__file__).parent
FINDERS = {"homes": hometown.find_homes, "areas": hometown.find_areas, "nationals": hometown.find_nationals}


@pytest.mark.parametrize("path", sorted(HERE.glob("format-1/*.model")), ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did(path):
    kind = hometown.load_model(path).kind
    found = FINDERS[kind](path.with_name(f"{kind}.parquet"), model=path).sort("user")
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    probability = found["probability"].fill_null(0).head(len(expected))
    if path.stem == "areas-default":
        assert_nearly_as_sure(probability, expected)
    else:
        assert probability.to_list() == pytest.approx(expected, abs=0.01)


def assert_nearly_as_sure(found, expected):
    """The default method of areas keeps what a model learnt, and weighs it by today's posterior."""
    assert np.corrcoef(found, expected)[0, 1] > 0.9
    assert ((found > 0.5) == (pl.Series(expected) > 0.5)).mean() > 0.85


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("release-*/*.model")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_releases_model_answers_as_it_did(path):
    kind, release = hometown.load_model(path).kind, path.parent
    if kind == "nationals":
        source = "timelines.parquet" if release.name == "release-0.2.0" else "counts.parquet"
        found = hometown.find_nationals(release / source, model=path)
    elif kind == "areas":
        found = hometown.find_areas(release / "texts.parquet", model=path, min_probability=0)
    else:
        work = {"work": True, "work_model": path, "model": release / "homes-default.model"}
        models = work if kind == "work" else {"model": path}
        found = hometown.find_homes(release / "geotags.parquet", min_probability=0, **models)
    expected = pl.DataFrame(json.loads((release / "answers.json").read_text())[path.stem])
    found = found.sort("user").head(expected.height).select(expected.columns)
    if path.stem == "areas-default":
        assert_nearly_as_sure(found["probability"], expected["probability"])
        is_same = distance_m(found["lat"], found["lon"], expected["lat"], expected["lon"]) < 20_000
        assert is_same[expected["probability"].to_numpy() > 0.6].all()
        return
    probability = pl.selectors.ends_with("probability")
    if kind in ("homes", "work") and path.stem.endswith("default"):
        # Residence, which no stored model holds, bears on the probabilities too.
        for column in expected.select(probability).columns:
            assert (found[column] - expected[column]).abs().mean() < 0.02
        found, expected = found.drop(probability), expected.drop(probability)
    for columns, tolerance in ((probability, 0.01), (~probability, 0.0001)):
        assert_frame_equal(
            found.select(columns), expected.select(columns), check_dtypes=False, rel_tol=0, abs_tol=tolerance
        )


WEATHER = HERE / "format-1-weather"
RECORDS = {"weather": WEATHER / "rain.parquet", "stations": WEATHER / "stations.csv"}


@pytest.mark.parametrize(
    ("path", "posts", "records"),
    [
        (WEATHER / "areas-weather-match.model", WEATHER / "areas.parquet", RECORDS),
        (HERE / "format-1-words/areas-word-sum.model", HERE / "format-1/areas.parquet", {}),
        (HERE / "format-1-words/areas-post-vote.model", HERE / "format-1/areas.parquet", {}),
    ],
    ids=["weather-match", "word-sum", "post-vote"],
)
def test_a_stored_published_areas_model_picks_the_same_areas(path, posts, records):
    def picked(posts):
        found = hometown.find_areas(posts, model=path, min_probability=0, keep_feeds=True, **records)
        return set(found.select(pl.col("user").str.replace("#.*", ""), "lat", "lon").rows())

    expected = set(map(tuple, json.loads(path.with_name("answers.json").read_text())[path.stem]))
    posts = pl.read_parquet(posts)
    differing = expected - picked(posts)
    # Areas that tie are drawn by the account's id, so under other ids the stored one must come up.
    tied = posts.filter(pl.col("user").is_in([user for user, *_ in differing]))
    copies = [tied.with_columns(pl.col("user") + f"#{number}") for number in range(40)]
    assert differing <= picked(pl.concat([posts, *copies]))


@pytest.mark.parametrize(("name", "posts"), [("whole", 1_544), ("stopped", 300)])
def test_a_stored_collection_is_read_whole(name, posts):
    assert hometown.read_posts(HERE / "collect-1" / name).height == posts


@pytest.mark.parametrize(("name", "missing"), [("whole", 0), ("stopped", 1_586)])
def test_a_stored_collection_resumes_without_buying_a_page_again(name, missing, tmp_path, monkeypatch):
    folder = shutil.copytree(HERE / "collect-1" / name, tmp_path / name)
    monkeypatch.setenv("X_BEARER_TOKEN", TOKEN)
    service = StandIn(simulated_posts(), FakeClock())
    query = {"country": "PA", "start": "2021-01-01", "end": "2021-03-31", "max_posts": 100_000}
    try:
        hometown.collect_posts(folder=folder, yes=True, api_url=service.url, clock=service.clock, **query)
    finally:
        service.close()
    assert sum(len(search.posts) for search in service.searches) == pytest.approx(missing, abs=10)
    assert hometown.read_posts(folder).height == 1_544


RELEASE_0_4 = HERE / "release-0.4.0"


def test_a_stored_label_file_keeps_its_votes_and_its_purpose():
    file, counts = RELEASE_0_4 / "labels-simulated.csv", RELEASE_0_4 / "counts.parquet"
    columns = ["user", "label", "purpose"]
    assert sorted(hometown.merge_labels(file)[columns].rows()) == sorted(pl.read_csv(file)[columns].rows())
    kept = hometown.find_nationals(counts, known=file)
    assert 0 < kept["national"].sum() < kept.height
    with pytest.raises(hometown.InputError, match="audit"):
        hometown.evaluate("nationals", counts, known=file, among=kept)


def stored_network():
    return simulated_network(accounts=40, events=120, minutes=1, seed=4)


def test_a_stored_bluesky_collection_is_read_with_its_bios():
    assert posts_in(RELEASE_0_4 / "bluesky-whole") == stored_network().standing(minutes=1)
    assert hometown.read_posts(RELEASE_0_4 / "bluesky-whole")["bio"].null_count() == 0


@pytest.mark.parametrize(("name", "requests"), [("bluesky-whole", 0), ("bluesky-stopped", 1)])
def test_a_stored_bluesky_collection_resumes_where_it_stopped(name, requests, tmp_path):
    folder, sky = shutil.copytree(RELEASE_0_4 / name, tmp_path / name), Bluesky(stored_network())
    try:
        hometown.collect_posts(folder, network="bluesky", minutes=1, yes=True, **sky.options)
    finally:
        sky.close()
    assert (len(sky.connections), len(sky.requests)) == (0, requests)
    assert_holds(folder, sky.network.standing(minutes=1))
