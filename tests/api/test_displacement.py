from datetime import date, timedelta

import polars as pl
import pytest

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, with_evacuation
from hometown.simulate.town import simulate_town

EVENT, BEFORE, AFTER = "2016-01-29", range(28), range(28, 35)
STORM = date(2016, 2, 8)
IS_LATER = pl.col("local_time").dt.date() >= STORM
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


def test_weeks_start_at_the_event_and_give_their_average_day(world, storm):
    table = hometown.displacement(world.posts(), **storm, per="week", min_count=0).filter(zone="West")
    assert table["period"].to_list() == ["2016-01-15", "2016-01-22", EVENT]
    assert table["share"].to_list() == pytest.approx([0, 0, 3 * 12 / (3 * 32 + 4 * 40)])


def test_those_who_fall_silent_may_have_stayed_or_left(world, storm):
    row = hometown.displacement(world.posts(), **storm, min_count=0).filter(zone="West", period="2016-01-30")
    low, found, high = row.select("displaced_low", "displaced", "displaced_high").row(0)
    assert low < 12 / 40 < 20 / 40 < high and found == pytest.approx(12 / 32, abs=0.05)


def test_the_event_as_one_period_tells_who_left_when_and_how_far(world, storm):
    table = hometown.displacement(world.posts(), **storm, per="event", min_count=0)
    west, east = (table.row(by_predicate=pl.col("zone") == zone, named=True) for zone in ("West", "East"))
    assert west["displaced"] == pytest.approx(12 / 32, abs=0.05) and east["displaced"] == 0
    assert (west["left_on"], west["back_on"], west["km"]) == (EVENT, "2016-02-01", 50)
    assert east["left_on"] is None
    assert 0 < west["difference_low"] < west["displaced"] < west["difference_high"]


def test_an_evacuations_flows_are_shares_of_the_origins_cohort(world, storm):
    shelters = world.zones(["Inland"], [world.square(FAR)], "inland.geojson")
    options = {"kind": "evacuation", "destinations": shelters, "min_count": 0, "margins": True}
    table = hometown.flows(world.posts(), **storm, **options).filter(origin="West")
    ever = hometown.displacement(world.posts(), **storm, per="event", min_count=0).filter(zone="West")
    shares = dict(table["destination", "share"].rows())
    assert shares == {"Inland": ever["displaced"].item(), "(moved)": ever["displaced"].item(), "(all)": None}


def test_the_last_day_is_kept_to(world, storm):
    assert hometown.displacement(world.posts(), **storm, until="2016-01-30")["period"].max() == "2016-01-30"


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
    for number, user in enumerate(world.settle(0, 20, range(20, 28))):
        world.stay(user, world.point(FAR, number), range(28, 80))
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
        ({"per": "month"}, "day, week, event"),
        ({"until": "2016-01-28"}, "is before"),
        ({"until": "2017-01-01", "per": "event"}, "92 days at most"),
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
    assert "of the cohort was displaced" in ran.err
    assert "Of the 50 accounts seen, 20% were away" in texts[2] and "Placebo" in texts[1]
    assert "rarefaction" in texts[2]


@pytest.fixture(scope="module")
def town():
    """Simulated posts for five weeks and one, the same with 30% away in the last, and which are theirs."""
    posts = simulate_geotags(simulate_town(1_500, seed=3).homes, seed=3, median_posts=60, days=42).drop(
        "^at_.*$"
    )
    evacuees = choose_accounts(posts["user"], 0.3)
    return posts, with_evacuation(posts, evacuees, STORM, days=7), pl.col("user").is_in(evacuees.implode())


def displaced(posts, event=STORM, **options):
    table = hometown.displacement(
        posts.rename({"local_time": "time"}), zones="h3:2", event=event, times="local", **options
    )
    return table.filter(pl.col("period") >= str(event), zone="(all)")


def covers(table, truth):
    return ((table["displaced_low"] <= truth) & (truth <= table["displaced_high"])).mean() > 0.8


def width(table):
    return (table["displaced_high"] - table["displaced_low"]).median()


def a_third(which):
    return ~which | (pl.int_range(pl.len()) % 3 == 0)


def test_a_planted_evacuation_is_found_and_a_change_in_posting_is_none(town):
    posts, left, _ = town
    found = displaced(left)
    assert (
        found["displaced"].mean() == pytest.approx(0.3, abs=0.04)
        and covers(found, 0.3)
        and width(found) < 0.16
    )
    for thinned in (IS_LATER, ~IS_LATER):
        found = displaced(posts.filter(a_third(thinned)))
        assert abs(found["displaced"].mean()) < 0.06 and covers(found, 0)


@pytest.mark.parametrize("silence", ["leavers vanish", "leavers post less", "stayers post less"])
def test_the_interval_holds_whatever_silence_hides(town, silence, caplog):
    caplog.set_level("INFO", "hometown")
    _, left, is_gone = town
    kept = {
        "leavers vanish": ~(IS_LATER & is_gone),
        "leavers post less": a_third(IS_LATER & is_gone),
        "stayers post less": a_third(IS_LATER & ~is_gone),
    }
    found = displaced(left.filter(kept[silence]))
    assert covers(found, 0.3) and width(found) < 0.5
    assert silence != "leavers vanish" or "Silence adds" in caplog.text


def test_stayers_who_stop_commuting_do_not_hide_the_leavers(town):
    _, left, is_gone = town
    homes = left.select("user").join(simulate_town(1_500, seed=3).homes, on="user", maintain_order="left")
    indoors = (
        pl.when(IS_LATER & ~is_gone).then(homes[axis]).otherwise(axis).alias(axis) for axis in ("lat", "lon")
    )
    found = displaced(left.with_columns(indoors))
    assert found["displaced"].mean() == pytest.approx(0.3, abs=0.05) and covers(found, 0.3)


def test_a_short_baseline_makes_no_displacement(town):
    found = displaced(town[0], start=STORM - timedelta(8))
    assert abs(found["displaced"].mean()) < 0.04 and covers(found, 0)


def test_a_day_on_which_collection_stopped_has_no_figure(town, caplog):
    caplog.set_level("INFO", "hometown")
    is_lost = (pl.col("local_time").dt.date() == STORM + timedelta(2)) & (
        pl.col("local_time").dt.hour() >= 16
    )
    assert "2016-02-10" not in displaced(town[0].filter(~is_lost))["period"]
    assert "collection stopped for some hours: 2016-02-10" in caplog.text


def as_tags(posts, which):
    west, south = (pl.when(which).then((pl.col(axis) * 10).floor() / 10) for axis in ("lon", "lat"))
    box = {"place_west": west, "place_south": south, "place_east": west + 0.1, "place_north": south + 0.1}
    return posts.with_columns(pl.when(~which).then(pl.col("lat", "lon")), **box)


def test_place_tags_alone_show_an_evacuation_and_their_start_is_none(town):
    posts, left, _ = town
    assert displaced(as_tags(left, pl.lit(True)))["displaced"].mean() == pytest.approx(0.3, abs=0.04)
    assert abs(displaced(as_tags(posts, IS_LATER))["displaced"].mean()) < 0.04


def test_more_left_at_some_time_than_on_any_one_day(town):
    posts, _, is_gone = town
    evacuees = posts.filter(is_gone)["user"].unique().sort()
    for number, start in enumerate((0, 4)):
        posts = with_evacuation(posts, evacuees.gather_every(2, number), STORM + timedelta(start), days=3)
    assert displaced(posts)["displaced"].max() < 0.22
    assert displaced(posts, per="event")["displaced"].item() == pytest.approx(0.3, abs=0.07)


def test_one_old_post_is_no_baseline(town):
    recent = town[0].filter(pl.col("local_time").dt.date() >= STORM - timedelta(2))
    old = recent.head(1).with_columns(pl.col("local_time").dt.offset_by("-1y"))
    with pytest.raises(hometown.InputError, match="cover 2 earlier days"):
        displaced(pl.concat([old, recent]))


def test_a_public_holiday_is_named_and_marked(world, plain_homes, caplog):
    """The small world is in Florida, where 15 February 2016 was Washington's Birthday."""
    caplog.set_level("INFO", "hometown")
    for number, user in enumerate(world.settle(0, 40, [day for day in range(50) if day != 45])):
        world.stay(user, world.point(FAR, number), [45])
    hometown.displacement(
        world.posts(), zones=world.zones(["West"]), event="2016-02-10", output=world.folder / "a.svg"
    )
    assert "Washington's Birthday" in caplog.text
    assert "Public holiday" in (world.folder / "a.svg").read_text(encoding="utf-8")


@pytest.mark.slow
def test_sandys_evacuation_shows(shared):
    table = hometown.displacement(shared / "data/tweets/sandy.parquet", zones="h3:3", event="2012-10-28")
    assert table.filter(zone="(all)", period="2012-10-31")["displaced_low"].item() > 0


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
