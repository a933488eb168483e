"""`count` with the real locators."""

import re

import numpy as np
import polars as pl
import pytest
import shapely

import hometown
from hometown import InputError
from hometown.homes.methods.ranker.method import Ranker
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import simulate_town


@pytest.fixture
def talkers():
    """Three cities, two degrees apart, that each have a word. A third of the accounts have known homes."""
    rng = np.random.default_rng(0)
    city = np.repeat([0, 1, 2], [180, 90, 30])
    lat, lon = rng.normal([np.full(300, 40.0), -99.0 + 2 * city], 0.001)
    words = np.array(["hoagie", "grinder", "poboy"])[city]
    people = pl.DataFrame({"user": np.arange(300).astype(str), "lat": lat, "lon": lon, "text": words})
    return pl.concat([people.select("user", "text")] * 3), people.drop("text").gather_every(3)


def test_by_areas_counts_accounts_that_never_geotag(world, cli, tmp_path, talkers):
    talkers[0].write_parquet(tmp_path / "posts.parquet")
    talkers[1].write_csv(tmp_path / "known.csv")
    zones = world.zones(["a", "b", "c"], [shapely.box(west, 39, west + 2, 41) for west in (-100, -98, -96)])
    options = ["--by", "areas", "--known", tmp_path / "known.csv", "--zones", zones]
    assert cli("count", tmp_path / "posts.parquet", *options, "-o", tmp_path / "out.csv").status == 0
    table = pl.read_csv(tmp_path / "out.csv")
    assert table["share"].to_list() == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert table["accounts"].sum() == pytest.approx(300, rel=0.1)


def test_an_area_that_straddles_a_border_is_shared_out(world):
    """One town, too tight to split, with three homes in ten just east of the border."""
    known = pl.DataFrame(
        {"user": list(map(str, range(100))), "lat": 40.0, "lon": [-98.001] * 70 + [-97.999] * 30}
    )
    known = pl.concat([known, known.with_columns(pl.col("user") + "x", lon=-99.5)])
    zones = world.zones("ab", [shapely.box(west, 39, west + 2, 41) for west in (-100, -98)])
    table = hometown.count(
        known.select("user", text=pl.lit("hello")), by="areas", known=known, zones=zones, min_count=0
    )
    assert table["accounts"].to_list() == pytest.approx([170, 30], abs=0.5)


def test_by_areas_refuses_zones_much_finer_than_the_candidates(talkers):
    with pytest.raises(InputError, match=r"much finer.*170 km apart"):
        hometown.count(talkers[0], by="areas", known=talkers[1], zones="h3:5")


def test_by_areas_refuses_districts_when_only_tags_teach(world):
    """The middles of accounts' tags crowd into the centre, wherever they live."""
    world.settle(0, 60), world.settle(1, 60)
    with pytest.raises(InputError, match=r"much finer.*the town and not the district"):
        hometown.count(world.posts().drop("time"), by="areas", zones=world.zones("ab"))


def test_posts_with_few_points_are_told_of_areas(world, cli, plain_homes):
    world.settle(0, 10)
    few = world.posts().with_columns(pl.when(pl.col("user").is_first_distinct()).then(pl.col("lat", "lon")))
    few.write_parquet(posts := world.folder / "posts.parquet")
    count = ("count", posts, "--zones", "h3:3", "-o", world.folder / "out.csv")
    assert "Counting home areas" in cli(*count).err
    assert "--by areas" in cli(*count, "--by", "homes").err


def test_posts_with_no_points_are_sent_to_areas(talkers):
    with pytest.raises(InputError, match="areas"):
        hometown.count(talkers[0], zones="h3:5")


def test_a_city_where_few_post_from_home_keeps_its_share(world):
    """Two simulated towns of one size, far apart."""
    homes = simulate_town(600, seed=3).homes
    shy = homes.with_columns(pl.col("user") + "x", pl.col("lat") + 10)
    posts = pl.concat([simulate_geotags(homes), simulate_geotags(shy, seed=1, posts_at_home=0.25)])
    zones = world.zones("ab", [shapely.box(-50, south, -40, south + 10) for south in (26, 36)])
    table = hometown.count(posts.rename({"local_time": "time"}), zones=zones, times="local")
    assert table["share"].to_list() == pytest.approx([0.5, 0.5], abs=0.01)
    assert (table["share_high"] - table["share_low"]).max() < 0.07


def test_new_yorks_boroughs_need_the_spatial_prior(shared, monkeypatch):
    def misplaced():
        zones = {"zones": shared / "data/zones/nyc_nta_2010.geojson", "zone_id": "borough"}
        table = hometown.count(shared / "data/checkins/nyc.parquet", **zones, population="population")
        return (table["share"] - table["census_share"]).abs().sum() / 2

    adjusted = misplaced()
    monkeypatch.setattr("hometown.counts.zoning.apply_spatial_prior", lambda places: places)
    assert adjusted < min(0.08, misplaced() - 0.02)


def test_count_applies_the_spatial_prior(world):
    """500 homes in the suburb, whose owners each have a slight probability at one office block."""
    rng, users = np.random.default_rng(0), np.arange(500)
    suburb = {
        "lat": rng.uniform(25.7, 25.75, 500),
        "lon": rng.uniform(-80.5, -80.45, 500),
        "probability": 0.8,
    }
    office = {"lat": 25.72, "lon": -80.42, "probability": 0.05}
    places = pl.concat(pl.DataFrame({"user": users, **place}) for place in (suburb, office))
    table = hometown.count(places.select("user"), homes=places, zones=world.zones("ab"), min_count=0)
    assert table.filter(zone="b")["accounts"].item() < 0.1 * 25


def test_a_corpus_in_doubt_is_counted_by_city_but_not_by_district(world, plain_homes, monkeypatch, caplog):
    estimate = Ranker.estimate
    monkeypatch.setattr(Ranker, "estimate", lambda *given: estimate(*given)._replace(caveat="It looks odd."))
    world.settle(0, 10)
    with pytest.raises(InputError, match=r"It looks odd\. So these zones cannot be counted"):
        hometown.count(world.posts(), zones=world.zones("ab"))
    assert hometown.count(world.posts(), zones="h3:2")["accounts"].to_list() == [10]
    assert "It looks odd." in caplog.text


def test_tourists_are_no_residents(world, caplog):
    world.settle(0, 30, days=range(0, 270, 5)), world.settle(1, 10, days=range(0, 270, 5))
    for week in range(20):
        world.settle(1, 1, days=range(7 * week, 7 * week + 6))
    table = hometown.count(world.posts(), zones=world.zones("ab"))
    assert table.select("zone", "accounts").rows() == [("a", 30), ("b", 10), ("(outside)", 20)]
    assert re.search("20 seem to live outside", caplog.text)


def test_rounded_coordinates_give_states_but_not_boroughs(shared):
    posts, states = (
        pl.read_parquet(shared / "data/tweets/sandy.parquet"),
        shared / "data/zones/us_states.geojson",
    )
    rounded = posts.with_columns(pl.col("lat", "lon").round(2))
    exact, rough = (hometown.count(source, zones=states)["share"][0] for source in (posts, rounded))
    assert rough == pytest.approx(exact, abs=0.03)
    with pytest.raises(InputError, match="rounded to a grid"):
        hometown.count(rounded, zones=shared / "data/zones/nyc_nta_2010.geojson", zone_id="borough")


def test_a_count_of_profiles_says_what_to_add_and_why_the_table_holds_fewer(cli, tmp_path):
    posts, output = tmp_path / "profiles.csv", tmp_path / "countries.csv"
    pl.DataFrame({"user": range(200), "profile_location": ["Lagos", "Toronto"] * 100}).write_csv(posts)
    count = ("count", posts, "--zones", "regions", "-o", output)
    assert "--by areas" in cli(*count, "--by", "homes").err
    said = " ".join(cli(*count, "--by", "areas").err.split())
    part = int(said.partition("so the table holds about ")[2].partition("%")[0])
    assert pl.read_csv(output)["accounts"].sum() == pytest.approx(2 * part, abs=10)


def test_a_district_that_posts_in_bursts_keeps_its_share(tmp_path):
    town, zones = simulate_town(1_000, seed=5), tmp_path / "zones.geojson"
    zones.write_text(town.districts_geojson())
    posts = simulate_geotags(town.homes, seed=5).rename({"local_time": "time"})
    theirs = posts.join(
        town.homes.filter(district="University"), on="user", how="semi", maintain_order="left"
    )
    again = theirs.gather_every(2).with_columns(pl.col("time") + pl.duration(minutes=10))
    before, after = (
        hometown.count(table, zones=zones, times="local", min_count=0)
        .filter(zone="University")["share"]
        .item()
        for table in (posts, pl.concat([posts, again]))
    )
    assert after == pytest.approx(before, abs=0.005)
