import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from small_world import World

import hometown
from hometown.core import partitions
from hometown.core.partitions import in_memory
from hometown.counts.statistics.moves import find_moves
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, with_moves
from hometown.simulate.town import island_geojson, simulate_town, with_trips

EVENT, BEFORE, AFTER = "2016-01-31", range(0, 30, 2), range(30, 60, 2)
ISLAND = 60  # a zone 300 km to the east


def cells(table, column="accounts"):
    return {
        (origin, end): value for origin, end, value in table.select("origin", "destination", column).rows()
    }


def at_hours(users, point, hours, days):
    times = [datetime(2016, 1, 1, hour) + timedelta(day) for day in days for hour in hours]
    rows = [(user, time, *point(number)) for number, user in enumerate(users) for time in times]
    posts = pl.DataFrame(rows, ["user", "time", "lat", "lon"], orient="row")
    return posts.with_columns(pl.col("time").dt.replace_time_zone("America/Puerto_Rico"))


@pytest.fixture
def commuters(world):
    """Of West's 40, 30 work in East and 10 in West. East's 20 work outside the zones."""
    users, weekdays = (
        [f"person-{number}-x" for number in range(60)],
        [d for d in range(70) if d % 7 not in (1, 2)],
    )
    homes = at_hours(users, lambda n: world.point(n // 40, n), (7, 21, 23), range(70))
    offices = at_hours(
        users, lambda n: world.point(1 if n < 30 else 0 if n < 40 else 3, n + 91), (10, 13, 16), weekdays
    )
    return pl.concat([homes, offices])


def test_commuters_are_counted_by_both_ends(world, commuters):
    table = hometown.flows(commuters, zones=world.zones(["West", "East"]))
    assert cells(table) == {("West", "East"): 30, ("West", "West"): 10, ("East", "(outside)"): 20}
    assert table["share"].to_list() == [0.75, 0.25, 1]
    assert table.select((pl.col("share_low") < pl.col("share")).all()).item()


def test_margins_add_up_both_ways(world, commuters):
    table = hometown.flows(commuters, zones=world.zones(["West", "East"]), margins=True)
    assert cells(table.tail(-3)) == {
        **{
            ("(all)", end): count
            for end, count in {"East": 30, "West": 10, "(outside)": 20, "(all)": 60}.items()
        },
        **{("West", "(all)"): 40, ("East", "(all)"): 20},
    }


@pytest.mark.parametrize("option", ["method", "homes"])
def test_commuting_from_other_homes(world, commuters, option):
    value = "night" if option == "method" else commuters.group_by("user").first().drop("time")
    table = hometown.flows(commuters, zones=world.zones(["West", "East"]), **{option: value})
    assert cells(table)["West", "East"] == 30


def test_whoever_is_always_at_home_does_not_commute(world, caplog):
    posts = at_hours(range(30), lambda n: world.point(0, n), (7, 10, 13, 16, 22), range(60))
    assert hometown.flows(posts, zones=world.zones(["West"])).is_empty()
    assert "Fewer than 5 accounts have both a home and a work place" in caplog.text


@pytest.fixture
def outings(world):
    """The county's park is visited by 10 of West's 40, 15 of East's 20, 5 outsiders and 10 tourists."""
    west, east, outsiders = world.settle(0, 40), world.settle(1, 20), world.settle(3, 5)
    lat, lon = world.point(6)
    for user in (*west[:10], *east[:15], *outsiders, *(f"tourist-{number}" for number in range(10))):
        world.stay(user, (lat, lon), [11])
    for user in west[10:15]:
        world.stay(user, (lat, lon + 0.002), [41])  # 100 m from the park
    shapes = [shapely.Point(lon, lat).buffer(0.001), world.square(6)]
    places = world.zones(["Park", "County"], shapes, "places.geojson")
    return {"zones": world.zones(["West", "East"]), "kind": "visits", "destinations": places}


def test_visits_are_shares_of_the_origin_and_of_the_visitors(world, outings):
    table = hometown.flows(world.posts(), **outings)
    park = table.filter(destination="Park").select("origin", "accounts", "share", "visitor_share")
    assert sorted(park.rows()) == [
        ("(outside)", 15, None, 15 / 40),
        ("East", 15, 0.75, 15 / 40),
        ("West", 10, 0.25, 10 / 40),
    ]
    assert cells(table)["West", "County"] == 15


def test_visits_between_dates(world, outings):
    table = hometown.flows(world.posts(), **outings, visited_start="2016-02-11", visited_end="2016-02-11")
    assert cells(table) == {("West", "County"): 5}


def test_the_destinations_are_the_zones_by_default(world, plain_homes):
    for user in world.settle(0, 20)[:10]:
        world.stay(user, world.point(1), [11])
    table = hometown.flows(world.posts(), zones=world.zones(["West", "East"]), kind="visits")
    assert cells(table, "share") == {("West", "West"): 1, ("West", "East"): 0.5}
    hexagons = hometown.flows(world.posts(), zones=world.zones(["West"]), kind="visits", destinations="h3:2")
    assert hexagons["accounts"].to_list() == [20]


@pytest.mark.parametrize(("size", "visits"), [(0.01, 10), (1, 0)])
def test_a_place_tag_is_a_visit_only_if_it_is_no_larger(world, plain_homes, size, visits):
    users, (lat, lon) = world.settle(0, 10), world.point(1, 100)
    box = {"west": lon - size, "east": lon + size, "south": lat - size, "north": lat + size}
    tags = pl.DataFrame({"user": users, "time": world.posts()["time"][0]})
    tags = tags.with_columns(**{f"place_{side}": pl.lit(value) for side, value in box.items()})
    table = hometown.flows([world.posts(), tags], zones=world.zones(["West", "East"]), kind="visits")
    assert cells(table).get(("West", "East"), 0) == visits


def test_a_busy_holiday_does_not_become_the_home(world, plain_homes):
    for number, user in enumerate(world.settle(0, 10, [*range(0, 50, 10), *range(100, 150, 10)])):
        world.stay(user, world.point(ISLAND, number), range(55, 95))
    zones = world.zones(["West", "Island"], [world.square(0), world.square(ISLAND)])
    table = hometown.flows(world.posts(), zones=zones, kind="visits")
    assert cells(table) == {("West", "West"): 10, ("West", "Island"): 10}


def test_movers_change_zone_or_not(world):
    for number, user in enumerate(world.settle(0, 40, BEFORE)):
        world.stay(user, world.point(int(number < 10), number + 65 * (number < 15)), AFTER)
    table = hometown.flows(
        world.posts(), zones=world.zones(["West", "East"]), kind="moves", event=EVENT, margins=True
    )
    assert cells(table.head(2)) == {("West", "West"): 30, ("West", "East"): 10}
    assert cells(table, "share")["(all)", "(moved)"] == 15 / 40


@pytest.mark.parametrize(
    ("old_days", "new_days"),
    [
        pytest.param(
            [*BEFORE, *AFTER[::2]], [*range(1, 30, 4), *range(31, 60, 2)], id="two places all along"
        ),
        pytest.param([*BEFORE, *AFTER[10:]], range(30, 50), id="a long holiday"),
        pytest.param([*BEFORE, 30, 32], range(50, 60), id="a holiday as the posts end"),
    ],
)
def test_another_likeliest_place_is_not_a_move(world, plain_homes, old_days, new_days):
    world.settle(0, 10, [*BEFORE, *AFTER])
    for user in world.settle(0, 10, old_days):
        world.stay(user, world.point(1), new_days)
    table = hometown.flows(world.posts(), zones=world.zones(["West", "East"]), kind="moves", event=EVENT)
    assert list(cells(table)) == [("West", "West")]


@pytest.mark.parametrize(
    ("old_days", "new_days"),
    [(range(0, 30, 2), range(3, 60, 3)), (range(0, 60, 3), range(30, 60, 2))],
    ids=["the new place was always used", "the old place is kept"],
)
def test_a_move_needs_both_giving_up_and_taking_up(world, old_days, new_days):
    for user in world.settle(0, 1, old_days):
        world.stay(user, world.point(1), new_days)
        world.stay(user, world.point(2), range(60))
    posts = world.posts().with_columns(local_time=pl.col("time").dt.replace_time_zone(None), bot=False)
    old, new = (
        pl.DataFrame(
            [(user, *world.point(zone), zone, 1.0, 1.0)],
            ["user", "lat", "lon", "key", "probability", "certainty"],
            orient="row",
        )
        for zone in (0, 1)
    )
    assert find_moves(in_memory(posts), old, new, date(2016, 1, 31)).is_empty()


def test_visits_to_the_island_have_one_answer_and_it_holds(tmp_path):
    zones, island, covered = tmp_path / "zones.geojson", tmp_path / "island.geojson", []
    island.write_text(island_geojson())
    for seed in range(3):
        town = simulate_town(3_000, seed=seed)
        zones.write_text(town.districts_geojson())
        posts = with_trips(simulate_geotags(town.homes, seed=seed), town, seed=seed)
        options = {
            "source": posts.select("user", "lat", "lon", time="local_time"),
            "zones": zones,
            "times": "local",
        }
        counted = hometown.count(**options, visited=island).select("zone", "accounts", "^rate.*$")
        flowed = hometown.flows(**options, kind="visits", destinations=island).drop_nulls("share")
        flowed = flowed.select("origin", "accounts", "^share.*$")
        assert flowed.height >= 11
        assert set(flowed.rows()) <= set(counted.rows())
        _, _, share, low, high = flowed.filter(origin="Harbourside").row(0)
        covered.append((share, low < 0.48 < high))
    assert np.mean(covered, axis=0) == pytest.approx((0.48, 1), abs=0.035)


@pytest.mark.parametrize("kind", ["work", "visits"])
def test_batches_give_the_same_table(kind, monkeypatch):
    posts = simulate_geotags(simulate_town(500, seed=1).homes, seed=1).select(
        "user", "lat", "lon", time="local_time"
    )
    options = {"zones": "h3:6", "kind": kind, "times": "local", "margins": True}
    together = hometown.flows(posts, **options)
    monkeypatch.setattr(partitions, "BATCH_ROWS", 300)
    assert together.height > 30
    assert_frame_equal(hometown.flows(posts, **options), together)


@pytest.mark.parametrize("share", [0, 0.1])
def test_the_share_that_moves_in_a_simulated_town(share):
    town, event = simulate_town(1_500, seed=4), date(2016, 5, 15)
    posts = simulate_geotags(town.homes, seed=4, median_posts=100)
    posts = with_moves(posts, town.homes, choose_accounts(town.homes["user"], share), event)
    posts = posts.select("user", "lat", "lon", time="local_time")
    table = hometown.flows(posts, zones="h3:6", kind="moves", event=event, times="local", margins=True)
    moved = table.filter(origin="(all)", destination="(moved)").row(0, named=True)
    assert moved["share_low"] < share < moved["share_high"] < 0.15 if share else moved["share"] < 0.02


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([10, 15, 30]), st.integers(0, 2), st.sampled_from(["visits", "moves", "displacement"]))
def test_one_account_in_a_hidden_zone_looks_like_two(tmp_path, plain_homes, people, goes_to, kind):
    def published(hidden):
        world = World(tmp_path)
        world.settle(0, people, [*BEFORE, *AFTER])
        for user in world.settle(2, hidden, range(30)):
            world.stay(user, world.point(goes_to), AFTER)
        zones = world.zones(["West", "East", "Hamlet"])
        if kind == "displacement":
            return hometown.displacement(world.posts(), zones=zones, event=EVENT)
        return hometown.flows(
            world.posts(), zones=zones, kind=kind, event=EVENT if kind == "moves" else None, margins=True
        )

    table = published(1)
    assert_frame_equal(table, published(2))
    assert "Hamlet" not in table.write_csv()
    assert (table["accounts"] % 5 == 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "flights"}, "must be one of work"),
        ({"kind": "moves"}, "needs `event`"),
        ({"event": EVENT}, 'goes with `kind="moves"'),
        ({"destinations": "h3:5"}, 'goes with `kind="visits"'),
        ({"by": "areas"}, 'goes with `kind="visits"'),
        ({"kind": "moves", "event": "2016-02-25"}, "15 days of posts both before and after"),
        ({"kind": "visits", "visited_start": "2017-01-01"}, "The posts run from 2016-01-01 to 2016-02-28"),
        ({"kind": "visits", "visited_start": "2016-02-01", "visited_end": "2016-01-01"}, "is after"),
        ({"kind": "visits", "destination_id": "name"}, "goes with `destinations"),
    ],
)
def test_refusals_name_the_cause(world, options, message):
    world.settle(0, 10)
    with pytest.raises(hometown.HometownError, match=message):
        hometown.flows(world.posts(), zones=world.zones(["West"]), **options)


def test_the_command_writes_nothing_about_one_account(world, outings, cli):
    options = [word for name, value in outings.items() for word in (f"--{name}", value)]
    for name in ("visits.csv", "visits.svg"):
        outputs = ["-o", world.folder / name, "--report", world.folder / "visits.html"]
        ran = cli("flows", world.posts_file(), *options, *outputs)
        assert ran.status == 0, ran.err
    texts = [
        (world.folder / f"visits.{suffix}").read_text(encoding="utf-8") for suffix in ("csv", "svg", "html")
    ]
    assert not any("person-" in text or "tourist-" in text for text in (*texts, ran.out, ran.err))
    assert "live outside the zones" in ran.err
    assert "A visit is a post" in texts[2]
    assert cli("flows", world.posts_file(), *options, "-o", outings["destinations"]).status != 0


def test_posts_from_home_do_not_make_those_who_never_post_there_visit_their_own_zone(tmp_path):
    town, zones = simulate_town(2_000, seed=3), tmp_path / "zones.geojson"
    zones.write_text(town.districts_geojson())
    posts = simulate_geotags(town.homes, seed=3, posts_at_home=0.35)
    outline = dict(zip(town.districts["name"], town.outlines, strict=True))
    own = posts.join(town.homes["user", "district"], on="user")
    is_inside = shapely.contains_xy(
        [outline[name] for name in own["district"]], *own["lon", "lat"].to_numpy().T
    )
    truth = own.filter(is_inside)["user"].n_unique() / own["user"].n_unique()
    posts = posts.select("user", "lat", "lon", time="local_time")
    table = hometown.flows(posts, zones=zones, kind="visits", times="local", min_count=0)
    diagonal = table.filter(pl.col("origin") == pl.col("destination"))
    assert diagonal["accounts"].sum() / (diagonal["accounts"] / diagonal["share"]).sum() == pytest.approx(
        truth, abs=0.05
    )


def test_rounded_coordinates_cannot_show_visits_to_small_places(world):
    homes = simulate_town(300, seed=2).homes
    posts = simulate_geotags(homes, seed=2).select("user", pl.col("lat", "lon").round(2), time="local_time")
    with pytest.raises(hometown.InputError, match="too coarse for destinations"):
        hometown.flows(posts, zones="h3:3", kind="visits", destinations="h3:8", times="local")


def test_the_run_and_the_figure_say_how_much_is_withheld(world, commuters, caplog, tmp_path):
    caplog.set_level("INFO", "hometown")
    zones = world.zones(["West", "East"])
    hometown.flows(commuters, zones=zones)
    assert "withheld" not in caplog.text
    # In fifteens, West's 10 who stay are withheld, and are 15 of the 60.
    hometown.flows(commuters, zones=zones, min_count=15, output=tmp_path / "flows.svg")
    assert "Withheld pairs hold about 25% of the accounts" in caplog.text
    assert "Withheld pairs hold about 25% of the accounts" in (tmp_path / "flows.svg").read_text()


@pytest.mark.parametrize("command", ["flows", "count"])
def test_the_terminal_names_hexagons_and_the_file_keeps_their_ids(command, commuters, cli, tmp_path):
    commuters.write_parquet(posts := tmp_path / "posts.parquet")
    ran = cli(command, posts, "--zones", "h3:4", "-o", tmp_path / "table.csv")
    cell = pl.read_csv(tmp_path / "table.csv", infer_schema=False)[0, 0]
    assert len(cell) == 15 and cell not in ran.out + ran.err
    assert re.search(r"\d\.\d\d,\s-\d+\.\d\d", ran.out)


def test_the_pages_totals_have_no_empty_or_repeated_column(world, commuters, tmp_path):
    hometown.flows(commuters, zones="regions", kind="visits", report=tmp_path / "visits.html")
    totals = (tmp_path / "visits.html").read_text().partition(">Totals<")[2].partition("</table>")[0]
    assert "accounts" in totals and "visitor share" not in totals and "destination name" not in totals
