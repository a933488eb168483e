"""Every function that takes `scheduler` gives its local answer on a Dask cluster. All data is simulated."""

import inspect

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hometown
from hometown.core import partitions
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.interactions import simulate_interactions
from hometown.simulate.movement import with_moves
from hometown.simulate.regions import simulate_region
from hometown.simulate.town import island_geojson, simulate_town, with_trips

pytestmark = pytest.mark.slow

EVENT = "2016-05-15"
TOWN = {"source": "town.parquet", "times": "local"}
ZONED = {**TOWN, "zones": "zones.geojson"}
REGION = {"source": "region.parquet"}
BY_AREAS = {**REGION, "by": "areas", "zones": "regions"}
TIMELINES = {"source": "timelines.parquet"}
LABELLED = {
    "homes": {**TOWN, "known": "homes.csv"},
    "areas": {**REGION, "known": "areas.csv"},
    "nationals": {**TIMELINES, "known": "nationals.csv"},
}
QUICKLY = {"method": "default", "folds": 2, "repeats": 1}
CALLS = {
    "read_posts": {**TOWN, "keep": ["score"]},
    "describe_posts": REGION,
    "find_homes": {**TOWN, "work": True, "min_probability": 0},
    "find_places": TOWN,
    "find_areas": {**REGION, "weather": "weather.csv", "stations": "stations.csv", "min_probability": 0},
    "find_nationals": LABELLED["nationals"],
    "count_interactions": TIMELINES,
    "merge_labels": {"known": "nationals.csv"},
    "sample": {**TIMELINES, "size": 20, "output": "page.html"},
    "assign_zones": ZONED,
    "assign_zones by areas": BY_AREAS,
    "count by month": {**ZONED, "per": "month", "mean": "score"},
    "count visitors": {**ZONED, "visited": "island.geojson", "population": "population"},
    "count given homes": {**ZONED, "homes": "homes.csv", "only": "some.csv"},
    "count a topic": {**BY_AREAS, "matching": "rain"},
    "flows to work": {**ZONED, "margins": True},
    "flows of visits": {**ZONED, "kind": "visits", "margins": True},
    "flows of visits by areas": {**BY_AREAS, "kind": "visits"},
    "flows of moves": {**ZONED, "kind": "moves", "event": EVENT, "margins": True},
    "flows of an evacuation": {**ZONED, "kind": "evacuation", "event": EVENT, "margins": True},
    "visitors": {**ZONED, "per": "quarter"},
    "displacement": {**ZONED, "event": EVENT},
    **{f"train {kind}": {"kind": kind, **LABELLED[kind]} for kind in ("areas", "nationals")},
    # `evaluate homes` fits the default method.
    "train homes": {"kind": "homes", "method": "svm", **LABELLED["homes"]},
    **{f"evaluate {kind}": {"kind": kind, **QUICKLY, **options} for kind, options in LABELLED.items()},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, town = tmp_path_factory.mktemp("inputs"), simulate_town(400, seed=1)
    posts = with_trips(simulate_geotags(town.homes, seed=1), town)
    posts = with_moves(posts, town.homes, town.homes["user"][:80], pl.Series([EVENT]).str.to_date().item())
    score = pl.col("lat") * 1_000 % 1
    posts.select("user", "lat", "lon", time="local_time", score=score).write_parquet(folder / "town.parquet")
    homes = town.homes["user", "lat", "lon"].head(100)
    homes.write_csv(folder / "homes.csv")
    homes.select("user").gather_every(2).write_csv(folder / "some.csv")
    (folder / "zones.geojson").write_text(town.districts_geojson())
    (folder / "island.geojson").write_text(island_geojson())

    region = simulate_region(400, posts_each=20, seed=1)
    region.posts.write_parquet(folder / "region.parquet")
    tables = {
        "areas": region.homes["user", "lat", "lon"],
        "weather": region.weather,
        "stations": region.stations,
    }
    people = pl.select(user=pl.format("p{}", pl.int_range(300)), national=pl.int_range(300) % 4 > 0)
    simulate_interactions(people, median_posts=35).write_parquet(folder / "timelines.parquet")
    for name, table in (tables | {"nationals": people.rename({"national": "label"})}).items():
        table.write_csv(folder / f"{name}.csv")
    return folder


def as_tables(answer, options):
    """A model is judged by what it finds."""
    if isinstance(answer, hometown.Model):
        posts = {name: options[name] for name in ("source", "times") if name in options}
        find = {"areas": hometown.find_areas, "nationals": hometown.find_nationals}
        return [find.get(answer.kind, hometown.find_homes)(**posts, model=answer)]
    if isinstance(answer, dict):
        return [pl.DataFrame({name: [repr(value)] for name, value in answer.items()})]
    return [*answer.tables.values()] if hasattr(answer, "tables") else [answer]


def without_near_ties(table):
    """The least difference can reorder an account's zones, or its areas of equal probability."""
    if {"user", "zone"} <= {*table.columns}:
        return table.sort("user", "zone")
    return table.drop("runner_up", "third", strict=False)


@pytest.mark.parametrize("call", CALLS)
def test_a_cluster_gives_the_local_answer(call, folder, cluster, monkeypatch):
    monkeypatch.chdir(folder)
    function, options = getattr(hometown, call.split()[0]), CALLS[call]
    expected = as_tables(function(**options), options)
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)  # so that the accounts are in several partitions
    found = as_tables(function(**options, scheduler=cluster), options)
    assert expected[0].height
    # A probability of areas is rounded to four decimals, so the least difference may change the last.
    tolerance = 1.1e-4 if call in ("find_areas", "train areas") else 1e-6
    for table, wanted in zip(found, expected, strict=True):
        assert_frame_equal(without_near_ties(table), without_near_ties(wanted), rel_tol=0, abs_tol=tolerance)


def test_every_function_that_takes_a_scheduler_is_called():
    functions = filter(inspect.isfunction, (getattr(hometown, name) for name in hometown.__all__))
    takers = {one.__name__ for one in functions if "scheduler" in inspect.signature(one).parameters}
    assert takers == {call.split()[0] for call in CALLS}
