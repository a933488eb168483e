"""`visitors`, in a small world whose answers are worked out by hand."""

import polars as pl
import pytest

import hometown


@pytest.fixture
def resort(world):
    """Zone a has 40 residents. Zone b has 20, and 30 guests from two zones away, on 1 to 3 March."""
    world.settle(0, 40), world.settle(1, 20)
    for number, user in enumerate(world.settle(3, 30)):
        world.stay(user, world.point(1, 60 + number), range(60, 63))
    return world


def test_accounts_days_and_the_share_from_elsewhere(resort):
    table = hometown.visitors(resort.posts(), zones=resort.zones("ab"), min_count=0)
    assert table.select("zone", "period", "accounts", "account_days").rows() == [
        ("b", "all", 50, 20 * 30 + 30 * 3),
        ("a", "all", 40, 40 * 30),
    ]
    assert table["share"].to_list() == pytest.approx([0.6, 0], abs=0.03)
    assert table["share_low"][0] < 0.6 < table["share_high"][0]


def test_each_period_has_its_own_visitors(resort):
    table = hometown.visitors(resort.posts(), zones=resort.zones("ab"), per="month").filter(zone="b")
    assert table.select("period", "accounts", "share").rows() == [
        ("2016-01", 20, 0),
        ("2016-02", 20, 0),
        ("2016-03", 30, 1),
    ]


def test_tourists_who_are_seen_nowhere_else_live_outside(world):
    world.settle(0, 30, days=range(0, 270, 5))
    for week in range(30):
        world.settle(0, 1, days=range(7 * week, 7 * week + 4))
    row = hometown.visitors(world.posts(), zones=world.zones("a")).row(0, named=True)
    assert row["share"] == pytest.approx(0.5, abs=0.1) and row["share_low"] < 0.5 < row["share_high"]


def test_a_towns_tag_is_no_visit_to_the_district_that_holds_its_point(resort):
    posts = resort.posts()
    lat, lon = resort.point(1)
    tags = posts.filter(pl.col("lon") < lon - 0.01).with_columns(
        pl.col("time").dt.offset_by("30m"), lat=lat, lon=lon, text=pl.lit("@ Doral, Florida")
    )
    table = hometown.visitors(
        pl.concat([posts, tags], how="diagonal"), zones=resort.zones("ab"), keep_feeds=True
    )
    assert table.filter(zone="b")["accounts"].item() == 50


@pytest.mark.parametrize("per", [[], ["--per", "month"]])
def test_the_command_writes_a_map_and_a_page(resort, cli, tmp_path, per):
    figure, page = tmp_path / "map.svg", tmp_path / "page.html"
    cli("visitors", resort.posts_file(), "--zones", resort.zones("ab"), *per, "-o", figure, "--report", page)
    assert "Visitors from elsewhere" in figure.read_text(encoding="utf-8")
    assert "account days" in page.read_text(encoding="utf-8")


def test_zones_that_no_post_lies_in_are_refused(resort):
    with pytest.raises(hometown.InputError, match="No post lies in any of the zones"):
        hometown.visitors(resort.posts(), zones=resort.zones(["far"], [resort.square(50)]))
