"""`count` from posts, through the command line and Python."""

import json
import re

import geopandas
import h3
import pandas as pd
import polars as pl
import pytest
import shapely

import hometown
from hometown import InputError

SAN_JUAN, PUERTO_RICO = (18.45, -66.07), "-67.3,17.9,-65.2,18.6"


pytestmark = pytest.mark.usefixtures("plain_homes")


def exact_count(posts, **options):
    return hometown.count(posts, **{"min_count": 1, **options})


def assert_counts(table, expected):
    assert dict(table.select("zone", "accounts").rows()) == expected


def test_the_command_writes_only_the_table(world, cli, tmp_path):
    for zone, people in {0: 30, 1: 12, 2: 4, 3: 3, 6: 8}.items():
        world.settle(zone, people)
    posts, zones = world.posts_file(), world.zones(["a", "=1+cmd()", "c", "d"])
    ran = cli("count", posts, "--zones", zones, "-o", tmp_path / "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    assert table.columns == ["zone", "accounts", "share", "share_low", "share_high"]
    assert_counts(table, {"a": 30, "'=1+cmd()": 10, "(small zones)": 5, "(outside)": 10})
    assert "(small zones)" in ran.out
    assert {path.name for path in tmp_path.iterdir()} == {"posts.parquet", "zones.geojson", "out.csv"}


def test_pandas_posts_and_geopandas_zones_give_pandas(world):
    world.settle(1, 20)
    zones = geopandas.read_file(world.zones(["a", "b"])).to_crs(3857)
    table = hometown.count(world.posts().to_pandas(), zones=zones)
    assert isinstance(table, pd.DataFrame)
    assert table[["zone", "share"]].values.tolist() == [["b", 1]]


def test_geojson_and_figures_hold_no_trace_of_a_hidden_cell(world, tmp_path):
    def outputs(hidden_in):
        for zone in hidden_in:
            world.settle(zone, 2)
        for name in ("out.geojson", "out.svg"):
            hometown.count(world.posts(), zones="h3:3", output=tmp_path / name)
        svg = (tmp_path / "out.svg").read_text()
        return geopandas.read_file(tmp_path / "out.geojson"), re.findall(
            r'mark="\w+">\s*<path d="(.*?)"', svg
        )

    world.settle(1, 20)
    _, alone = outputs([])
    cells, drawn = outputs([60, 120, 180, 240])
    assert cells["zone"].tolist() == [h3.latlng_to_cell(*world.point(1), 3), "(small zones)"]
    assert cells.geometry[0].contains(shapely.Point(world.point(1)[::-1]))
    assert cells.geometry[1] is None
    assert drawn == alone != []


@pytest.mark.parametrize("as_file", [False, True])
def test_visitors_are_counted_at_home_however_much_they_posted_away(world, cli, tmp_path, as_file):
    world.settle(0, 20)
    for user in world.settle(0, 6, days=[*range(10), *range(70, 80)]):
        world.stay(user, SAN_JUAN, range(12, 68))
    for user in world.settle(1, 10, days=range(20)):
        world.stay(user, SAN_JUAN, range(21, 60))
    for number, user in enumerate(world.settle(1, 8, days=range(30, 34))):  # islanders in a Miami hotel
        world.stay(user, (18.2, -66.5 + number / 100), [*range(29), *range(35, 60)])
    region = PUERTO_RICO
    if as_file:
        region = world.zones(["island"], [shapely.box(*map(float, region.split(",")))], "island.geojson")
    zones = world.zones([{"name": "a", "pop": 1000}, {"name": "b", "pop": 1000}])
    options = ["--zones", zones, "--visited", region, "--population", "pop", "--min-count", 1]
    assert cli("count", world.posts_file(), *options, "-o", tmp_path / "out.csv").status == 0
    table = pl.read_csv(tmp_path / "out.csv")
    assert_counts(table, {"b": 10, "a": 6, "(outside)": 8})


def test_visit_dates_choose_visitors_and_leave_homes_to_all_posts(world):
    for zone, trip in enumerate([range(70, 75), range(100, 105)]):
        for user in world.settle(zone, 8):
            world.stay(user, SAN_JUAN, trip)
    options = {"zones": world.zones(["march", "april"]), "visited": (-67.3, 17.9, -65.2, 18.6)}
    assert_counts(exact_count(world.posts(), **options, visited_start="2016-04-01"), {"april": 8, "march": 0})
    assert_counts(exact_count(world.posts(), **options, visited_end="2016-03-11"), {"march": 8, "april": 0})


def test_those_who_live_in_a_visited_part_of_town_keep_their_homes(world):
    for number, user in enumerate(world.settle(0, 10)):
        world.stay(user, world.point(1, 100 + number), [7, 21, 35])
    for number, user in enumerate(world.settle(1, 7)):
        world.stay(user, world.point(0, 100 + number), [7, 21, 35])
    world.settle(1, 9)
    table = exact_count(world.posts(), zones=world.zones(["a", "b"]), visited=world.square(0).bounds)
    assert_counts(table, {"a": 10, "b": 7})


def test_a_commuter_into_the_region_is_left_to_the_model_but_a_frequent_flyer_is_not(world):
    for number, user in enumerate(world.settle(1, 6, days=range(0, 60, 4))):
        world.stay(user, world.point(0, number), range(1, 58, 2))
    for user in world.settle(1, 9, days=range(0, 60, 4)):
        world.stay(user, SAN_JUAN, range(1, 52, 2))
    region = geopandas.GeoDataFrame(
        geometry=[world.square(0), shapely.Point(SAN_JUAN[::-1]).buffer(0.1)], crs=4326
    )
    assert_counts(exact_count(world.posts(), zones=world.zones(["a", "b"]), visited=region), {"a": 6, "b": 9})


def test_a_beach_just_off_a_coarse_coast_is_a_visit(world, shared):
    countries = geopandas.read_file(shared / "data/zones/world_countries.geojson")
    island, beach = countries[countries["id"] == "PR"], (18.475, -66.1)
    assert not island.contains(shapely.Point(beach[::-1])).any()
    for user in world.settle(0, 6):
        world.stay(user, beach, [70])
    assert_counts(exact_count(world.posts(), zones=world.zones(["a"]), visited=island), {"a": 6})


def test_a_place_tag_inside_the_region_is_a_visit_but_a_country_tag_is_not(world):
    boxes = {0: (-66.2, 18.3, -66.0, 18.5), 1: (-100.0, 0.0, -32.0, 36.5)}
    users = {zone: world.settle(zone, 8) for zone in boxes}
    columns = ["user", "place_west", "place_south", "place_east", "place_north"]
    tags = pl.DataFrame(
        [(user, *boxes[zone]) for zone in boxes for user in users[zone]], columns, orient="row"
    )
    posts = pl.concat([world.posts(), tags.with_columns(time=world.posts()["time"].head(16))], how="diagonal")
    assert_counts(exact_count(posts, zones=world.zones(["a", "b"]), visited=PUERTO_RICO), {"a": 8, "b": 0})


def test_only_takes_a_list_a_table_or_the_nationals(world, tmp_path):
    kept, left = world.settle(0, 8) + world.settle(1, 12), world.settle(0, 20)
    (tmp_path / "bare.txt").write_text("\r\n".join(kept))
    (tmp_path / "sheet.csv").write_text("Note;User ID\n" + "".join(f"x;{user}\n" for user in kept))
    nationals = pl.DataFrame(
        {"user": kept + left, "probability": 0.5, "national": [True] * 20 + [False] * 20}
    )
    nationals.write_csv(tmp_path / "nationals.csv")
    zones = world.zones(["a", "b"])
    for only in (
        set(kept),
        nationals,
        *(tmp_path / name for name in ("bare.txt", "sheet.csv", "nationals.csv")),
    ):
        assert_counts(exact_count(world.posts(), zones=zones, only=only), {"a": 8, "b": 12})
    with pytest.raises(InputError, match="ids match"):
        exact_count(world.posts(), zones=zones, only=["nobody"])


def test_periods_and_dates_show_a_move(world):
    for number, user in enumerate(world.settle(0, 12, days=range(0, 90, 3))):
        world.stay(user, world.point(1, number), range(92, 180, 3))
    world.settle(0, 7, days=range(0, 180, 3))
    posts, zones = world.posts(), world.zones(["a", "b"])
    table = exact_count(posts, zones=zones, per="quarter")
    assert table["period"].unique(maintain_order=True).to_list() == ["2016-Q1", "2016-Q2"]
    assert_counts(table.filter(period="2016-Q1"), {"a": 19})
    assert_counts(table.filter(period="2016-Q2"), {"a": 7, "b": 12})
    assert_counts(exact_count(posts, zones=zones, start="2016-04-02"), {"a": 7, "b": 12})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--visited", "18,-67,-66"], "four numbers"),
        (["--visited", "-67,18.6,-65,17.9"], "south below north"),
        (["--visited-from", "2016-01-01"], "need a --visited"),
        (["--visited", PUERTO_RICO, "--visited-to", "June"], "2016-06-30"),
        (["--known", "homes.csv", "--by", "homes"], "--by areas"),
        (["--report", "page.txt"], ".html"),
    ],
)
def test_bad_options_are_named(world, cli, tmp_path, options, cause):
    world.settle(0, 1)
    ran = cli(
        "count", world.posts_file(), "--zones", world.zones(["a"]), "-o", tmp_path / "out.csv", *options
    )
    assert (ran.status, cause in ran.err) == (1, True)
    assert not (tmp_path / "out.csv").exists()


def test_the_zone_file_is_never_overwritten_and_far_zones_are_an_error(world, cli):
    world.settle(40, 6)
    zones = world.zones(["a"])
    assert "also an input" in cli("count", world.posts_file(), "--zones", zones, "-o", zones).err
    assert json.loads(zones.read_text())["features"][0]["properties"] == {"name": "a"}
    with pytest.raises(InputError, match="cover the accounts"):
        exact_count(world.posts(), zones=zones)


def test_geopandas_zones_give_their_shapes_back_in_their_own_system(world):
    world.settle(1, 10), world.settle(5, 10)
    zones = geopandas.read_file(world.zones(["a", "b"])).to_crs(3857)
    table = exact_count(world.posts(), zones=zones)
    assert (table.crs, table["zone"].tolist()) == (zones.crs, ["b", "(outside)"])
    assert table.geometry[0].area == pytest.approx(zones.geometry[1].area)
    assert table.geometry[1] is None


def test_a_rule_and_given_homes_are_counted_as_certain(world, cli, tmp_path):
    for number, user in enumerate(world.settle(0, 10) + world.settle(1, 5)):
        world.stay(user, world.point(2, number), [1, 3])
    posts, out, homes = world.posts_file(), tmp_path / "out.csv", tmp_path / "homes.csv"
    options = ["--zones", world.zones("abc"), "-o", out]
    assert cli("count", posts, *options, "--method", "night").status == 0
    assert_counts(pl.read_csv(out), {"a": 10, "b": 5})
    found = hometown.find_homes(posts, method="night")
    found.filter(pl.col("lon") < world.point(1)[1]).write_csv(homes)
    assert "about 5 could not be placed" in cli("count", posts, *options, "--homes", homes).err
    assert_counts(pl.read_csv(out), {"a": 10})
    assert "leave out --method" in cli("count", posts, *options, "--homes", homes, "--method", "night").err


def test_the_public_steps_add_up_to_the_count(world):
    world.settle(0, 10), world.settle(1, 5), world.settle(7, 5)
    posts, zones = world.posts(), world.zones("ab")
    for source in (posts, hometown.find_places(posts)):
        assigned = hometown.assign_zones(source, zones)
        sums = assigned.group_by("zone").agg(accounts=pl.col("probability").sum())
        assert_counts(sums, dict(exact_count(posts, zones=zones).select("zone", "accounts").rows()))


def test_the_encoding_reaches_the_zones(world, tmp_path):
    world.settle(0, 12)
    geopandas.read_file(world.zones(["港区"])).to_file(path := tmp_path / "wards.shp", encoding="cp932")
    path.with_suffix(".cpg").unlink()
    assert hometown.count(world.posts(), zones=path, encoding="cp932")["zone"].to_list() == ["港区"]
