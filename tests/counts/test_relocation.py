"""Shares by period move only if people do, or the accounts change. The towns are simulated."""

from datetime import datetime

import polars as pl
import pytest

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.town import simulate_town

LATE = pl.col("local_time") >= datetime(2016, 5, 10)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    town, zones = simulate_town(1_000, seed=5), tmp_path_factory.mktemp("town") / "zones.geojson"
    zones.write_text(town.districts_geojson())

    def university_by_month(posts):
        posts = posts.select("user", "lat", "lon", time="local_time")
        table = hometown.count(posts, zones=zones, times="local", per="month", min_count=0)
        return table.filter(zone="University")["share"]

    return town.homes, simulate_geotags(town.homes, seed=5, median_posts=120), university_by_month


def test_a_district_that_falls_nearly_silent_keeps_its_share(town):
    homes, posts, shares_of = town
    lives_there = pl.col("user").is_in(homes.filter(district="University")["user"].implode())
    shares = shares_of(posts.filter(~(lives_there & LATE) | (pl.int_range(pl.len()) % 20 == 0)))
    assert shares.max() - shares.min() < 0.005


def test_a_district_whose_residents_move_loses_its_share(town):
    homes, posts, shares_of = town
    movers = homes.filter(district="University").gather_every(2)
    destinations = homes.filter(pl.col("district") != "University").head(movers.height)
    moved = movers.with_columns(destinations["lat"] + 0.002, destinations["lon"])
    new_lives = simulate_geotags(homes.update(moved, on="user"), seed=5, median_posts=120)
    is_mover = pl.col("user").is_in(movers["user"].implode())
    shares = shares_of(pl.concat([posts.filter(~(is_mover & LATE)), new_lives.filter(is_mover & LATE)]))
    fall = shares[:4].mean() - shares[5:].mean()
    assert 0.75 < fall / (movers.height / homes.height) < 1.15


def test_a_long_stay_elsewhere_counts_while_it_lasts_and_a_holiday_does_not(world):
    away = [*range(60), *range(122, 182)]
    for number, user in enumerate(world.settle(0, 8, days=away)):
        world.stay(user, world.point(1, number), range(61, 121))
    for number, user in enumerate(world.settle(0, 6, days=[*range(70), *range(82, 182)])):
        world.stay(user, world.point(1, 20 + number), range(70, 82))
    table = hometown.count(world.posts(), zones=world.zones("ab"), per="month", method="night", min_count=1)
    assert table.filter(zone="b").select("period", "accounts").rows() == [("2016-03", 8), ("2016-04", 8)]
    assert table.filter(zone="a")["accounts"].to_list() == [14, 14, 6, 6, 14, 14]


@pytest.fixture
def half_seen(world):
    """A quarter of zone a's 80 accounts move to b in April. Half of the accounts post too rarely to show it.

    Of the 10 movers among those, 5 are taken to live in each zone all along. Movers have a score of 2.
    """
    movers = world.settle(0, 10, days=range(91))
    for number, user in enumerate(movers):
        world.stay(user, world.point(1, number), range(91, 182))
    movers += world.settle(0, 5, days=[0, 181]) + world.settle(1, 5, days=[0, 181])
    world.settle(0, 30, days=range(182))
    world.settle(0, 30, days=[0, 181])
    posts = world.posts().with_columns(text=pl.lit("hello"), score=2.0 * pl.col("user").is_in(movers))
    options = {"zones": world.zones("ab"), "per": "quarter", "method": "night", "min_count": 0}
    return lambda **more: hometown.count(posts, **options, **more).filter(zone="a")


def test_the_moves_of_those_who_post_too_rarely_are_made_up_for(half_seen):
    assert half_seen()["accounts"].to_list() == pytest.approx([80, 60])


def test_moves_made_while_all_accounts_post_are_not_scaled_to_the_times_when_few_do(world):
    for number, user in enumerate(world.settle(0, 10, days=range(45, 91))):
        world.stay(user, world.point(1, number), range(91, 137))
    world.settle(0, 25, days=range(45, 137))
    world.settle(0, 5, days=range(182))
    options = {"zones": world.zones("ab"), "per": "quarter", "method": "night", "min_count": 0}
    table = hometown.count(world.posts(), **options)
    assert table.filter(zone="a")["accounts"].to_list() == pytest.approx([40, 30])


def test_groups_and_means_follow_the_same_moves(half_seen):
    assert half_seen(matching="hello")["all_accounts"].to_list() == pytest.approx([80, 60])
    assert half_seen(mean="score")["mean"].to_list() == pytest.approx([0.5, 0])


def replaced(world, earlier, later):
    """Zones a and b have these accounts in 2016, and others three years later."""
    for year, sizes in ((0, earlier), (3, later)):
        for zone, people in enumerate(sizes):
            for user in world.settle(zone, people, days=[]):
                world.stay(user, world.point(zone), [366 * year + len(world._rows) % 300])
    return world.posts()


def test_unrelated_samples_keep_their_own_shares_even_with_one_day_each(world):
    posts = replaced(world, [30, 70], [5, 95])
    table = hometown.count(
        posts, zones=world.zones("ab"), per="year", homes=posts.unique("user").drop("time")
    )
    assert table.filter(zone="a").select("period", "share").rows() == [("2016", 0.3), ("2019", 0.05)]


def test_those_who_leave_the_corpus_stop_counting_and_those_who_skip_a_month_do_not(world, plain_homes):
    world.settle(0, 40, days=range(0, 182, 2))
    world.settle(1, 30, days=range(0, 60, 2))
    world.settle(1, 10, days=[5, 170])
    world.settle(2, 20, days=range(122, 182, 2))
    table = hometown.count(world.posts(), zones=world.zones("abc"), per="month")
    assert table.filter(zone="b")["accounts"].to_list() == [40, 40, 10, 10, 10, 10]
    assert table.filter(zone="c")["period"].to_list() == ["2016-05", "2016-06"]
