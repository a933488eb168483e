from datetime import date, timedelta

import polars as pl
import pytest

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, with_evacuation
from hometown.simulate.town import simulate_town

EVENT, BEFORE, AFTER = "2016-01-29", range(28), range(28, 35)
FAR = 9  # a zone 45 km to the east


@pytest.fixture
def storm(world, plain_homes):
    """For three days, 12 of West's 40 leave and 8 fall silent. East's 20 stay."""
    west = world.settle(0, 40, BEFORE)
    world.settle(1, 20, [*BEFORE, *AFTER])
    for number, user in enumerate(west):
        world.stay(user, world.point(0, number), AFTER[3:])
        if number < 32:
            world.stay(user, world.point(FAR if number < 12 else 0, number), AFTER[:3])
    return {"zones": world.zones(["West", "East"]), "event": EVENT}


def figures(table, zone, period):
    return table.filter(zone=zone, period=period).select("accounts", "share", "usual_share").row(0)


def test_the_share_is_of_those_seen(world, storm):
    table = hometown.displacement(world.posts(), **storm, min_count=0)
    assert table["zone"].unique(maintain_order=True).to_list() == ["(all)", "West", "East"]
    assert figures(table, "West", EVENT) == pytest.approx((32, 12 / 32, 0))
    assert figures(table, "(all)", EVENT) == pytest.approx((52, 12 / 52, 0))
    assert figures(table, "East", EVENT) == (20, 0, 0)
    assert figures(table, "West", "2016-01-28") == figures(table, "West", "2016-02-01") == (40, 0, 0)
    assert hometown.displacement(world.posts(), **storm, km=60)["share"].max() == 0


def test_weeks_start_at_the_event_and_one_post_at_home_is_enough(world, storm):
    table = hometown.displacement(world.posts(), **storm, per="week").filter(zone="West")
    assert table["period"].to_list() == [f"2016-01-{day:02}" for day in (1, 8, 15, 22, 29)]
    assert table["share"].max() < 0.01


def test_shares_come_from_rounded_counts_and_small_zones_are_withheld(world, storm):
    world.settle(2, 2, [*BEFORE, *AFTER])
    table = hometown.displacement(world.posts(), zones=world.zones(["West", "East", "Hamlet"]), event=EVENT)
    assert set(table["zone"]) == {"(all)", "West", "East"}
    assert figures(table, "West", EVENT) == pytest.approx((30, 10 / 30, 0))
    assert figures(table, "(all)", EVENT) == pytest.approx((55, 10 / 55, 0))


def test_three_of_six_away_is_not_published_as_all(world, storm):
    for number, user in enumerate(world.settle(2, 6, BEFORE)):
        world.stay(user, world.point(FAR if number < 3 else 2, number), AFTER)
    table = hometown.displacement(world.posts(), zones=world.zones(["West", "East", "Hamlet"]), event=EVENT)
    row = table.filter(zone="Hamlet", period=EVENT).row(0, named=True)
    assert (row["accounts"], row["share"]) == (5, None)
    assert row["share_low"] < 0.5 < row["share_high"]


def test_later_posts_do_not_place_a_home(world, plain_homes):
    for user in world.settle(0, 20, range(20, 28)):
        world.stay(user, world.point(FAR), range(28, 80))
    world.settle(0, 10, range(28, 80))
    table = hometown.displacement(world.posts(), zones=world.zones(["West"]), event=EVENT)
    assert figures(table, "West", "2016-03-01") == (20, 1, 0)


def test_weekends_away_are_usual(world, plain_homes):
    for number, user in enumerate(world.settle(0, 100, [day for day in range(63) if day % 7 != 1])):
        world.stay(user, world.point(FAR if number < 50 else 0, number), range(1, 63, 7))
    table = hometown.displacement(world.posts(), zones=world.zones(["West"]), event="2016-02-26")
    assert figures(table, "West", "2016-02-27") == pytest.approx((100, 0.5, 0.5), abs=0.02)
    assert figures(table, "West", "2016-02-28") == pytest.approx((100, 0, 0), abs=0.02)


def test_given_homes_and_a_list_of_accounts(world, storm):
    homes = world.posts().group_by("user").first().select("user", "lat", "lon")
    listed = [f"person-{number}-x" for number in range(20)]
    table = hometown.displacement(world.posts().to_pandas(), **storm, homes=homes, only=listed, min_count=0)
    assert figures(pl.from_pandas(table), "(all)", EVENT) == pytest.approx((20, 0.6, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"event": "2016-01-01"},
            "both before and after it, and the posts run from 2016-01-01 to 2016-02-04",
        ),
        ({"event": "2017-01-01"}, "both before and after"),
        ({"event": "1/2/2016"}, "write the day as"),
        ({"km": 0}, "must be at least 0.25"),
        ({"km": float("nan")}, "must be at least 0.25"),
        ({"per": "month"}, "day, week"),
        ({"only": ["nobody"]}, "Check that the ids match"),
        ({"min_count": 100}, "Fewer than 100 accounts have a clear home"),
    ],
)
def test_refusals_name_the_cause(world, storm, options, message):
    with pytest.raises(hometown.HometownError, match=message):
        hometown.displacement(world.posts(), **storm | options)


def test_the_command_writes_nothing_about_one_account(world, storm, cli):
    for name in ("away.csv", "away.svg"):
        outputs = ["-o", world.folder / name, "--report", world.folder / "away.html"]
        ran = cli("displacement", world.posts_file(), "--zones", storm["zones"], "--event", EVENT, *outputs)
        assert ran.status == 0, ran.err
    texts = [
        (world.folder / f"away.{suffix}").read_text(encoding="utf-8") for suffix in ("csv", "svg", "html")
    ]
    assert not any("person-" in text for text in (*texts, ran.out, ran.err))
    assert "20.0% (95% interval" in ran.err
    assert "of the 50 accounts seen were away" in texts[2]
    assert "rarefaction" in texts[2]


def test_in_a_simulated_town_an_evacuation_shows_and_less_posting_does_not():
    event = date(2016, 2, 15)
    posts = simulate_geotags(simulate_town(1_000, seed=3).homes, seed=3, median_posts=100, days=52)

    def displaced(posts):
        posts = posts.select("user", "lat", "lon", time="local_time")
        table = hometown.displacement(posts, zones="h3:3", event=event, times="local", min_count=0)
        after = table.filter(
            pl.col("period").is_between(pl.lit(str(event)), pl.lit(str(event + timedelta(9))))
        )
        share, usual = after.filter(zone="(all)").select("share", "usual_share").mean().row(0)
        return (share - usual) / (1 - usual)

    evacuees = choose_accounts(posts["user"], 0.3)
    assert displaced(with_evacuation(posts, evacuees, event, days=10)) == pytest.approx(0.3, abs=0.05)
    thinned = posts.filter((pl.col("local_time").dt.date() < event) | (pl.int_range(pl.len()) % 3 == 0))
    assert displaced(thinned) == pytest.approx(0, abs=0.05)


@pytest.mark.slow
def test_sandys_evacuation_shows(shared):
    table = hometown.displacement(shared / "data/tweets/sandy.parquet", zones="h3:3", event="2012-10-28")
    day = table.filter(zone="(all)", period="2012-10-30").row(0, named=True)
    assert day["share_low"] > day["usual_share"] > 0.05


def test_a_holiday_weeks_later_is_no_finding_about_the_event(world, plain_homes, caplog):
    caplog.set_level("INFO", "hometown")
    for number, user in enumerate(world.settle(0, 40, range(70))):
        world.stay(user, world.point(FAR, number), range(70, 73))
    table = hometown.displacement(world.posts(), zones=world.zones(["West"]), event=EVENT)
    assert table["share"].max() == 1
    assert f"In the first 4 weeks from {EVENT}, no day had clearly more accounts away" in caplog.text


def test_other_accounts_after_the_event_are_refused(world, plain_homes):
    world.settle(0, 30, BEFORE), world.settle(0, 30, AFTER)
    with pytest.raises(hometown.InputError, match="same accounts on both sides"):
        hometown.displacement(world.posts(), zones=world.zones(["West"]), event=EVENT)


def test_a_few_days_before_the_event_cannot_tell_what_is_usual(world, storm):
    with pytest.raises(hometown.InputError, match="takes 7 days before `event`"):
        hometown.displacement(world.posts(), **storm, start="2016-01-25")
    assert hometown.displacement(world.posts(), **storm, start="2016-01-22").height
