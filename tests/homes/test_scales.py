"""A post is evidence only at its own scale, and an account may live outside the corpus. All is simulated."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from homes.people import HOME, MONDAY, WORK, commuter, posts_at

import hometown
from hometown.core.geo import distance_m
from hometown.simulate.distortions import KnownCorpus, snap_to_masts
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.taggers import scattered_homes
from hometown.simulate.tracks import simulate_tracks

HOMES = scattered_homes(400, 4_000, np.random.default_rng(5))


def find(posts, **options):
    posts = posts.rename({"local_time": "time"}, strict=False).drop("^at_.*$")
    return hometown.find_homes(posts, times="local", **options)


def errors_m(found, known=HOMES):
    both = known.join(found, on="user", suffix="_found")
    return distance_m(*both.select("lat", "lon", "lat_found", "lon_found").to_numpy().T)


def test_an_account_that_tags_only_its_town_has_no_home():
    tags = posts_at((41.885, -87.785), range(60), [7, 23], "b").with_columns(
        text=pl.lit("Hi @ Oak Park, Illinois")
    )
    found = find(pl.concat([commuter(), tags], how="diagonal"), keep_feeds=True)
    assert found["lat"].is_null().to_list() == [False, True]


def test_a_vague_point_counts_only_for_a_radius_that_is_as_wide():
    posts = pl.concat([commuter().with_columns(accuracy=600), commuter("b", (42.0, -87.7))], how="diagonal")
    assert [find(posts, radius_m=radius_m)["lat"][0] for radius_m in (100, 1_000)] == [None, HOME[0]]


def test_stays_with_a_start_and_an_end_give_the_place_where_the_nights_are_spent():
    """By their starts alone, the home is only ever seen in the afternoon."""
    stays = [
        ("a", MONDAY + timedelta(day, hours=start), MONDAY + timedelta(day, hours=end), *point)
        for day in range(21)
        for point, start, end in ((WORK, 8, 14), (HOME, 15, 31))
        if point == HOME or day % 7 < 5
    ]
    found = find(pl.DataFrame(stays, ["user_id", "started_at", "finished_at", "lat", "lon"], orient="row"))
    assert found.select("lat", "lon").row(0) == HOME and found["probability"][0] > 0.9


def test_masts_give_no_home_to_100_m_and_most_to_a_kilometre():
    fixes = simulate_tracks(HOMES, seed=5)
    fixes = snap_to_masts(KnownCorpus(fixes, HOMES, {}, None), np.random.default_rng(5)).posts
    assert find(fixes)["lat"].count() == 0
    assert (errors_m(find(fixes, radius_m=1_000)) <= 1_000).mean() > 0.8


def test_the_days_off_show_where_night_workers_live():
    night, day = (
        simulate_tracks(homes, seed=5, late_risers=late) for homes, late in ((HOMES[:60], 1), (HOMES[60:], 0))
    )
    errors = errors_m(find(pl.concat([night, day])), HOMES[:60])
    assert (errors <= 100).mean() > 0.8 and (errors > 100).mean() < 0.12


def test_commuters_into_a_box_are_told_from_its_residents():
    homes = scattered_homes(1_500, 9_000, np.random.default_rng(6))
    is_inside = ((pl.col("lat") - 20).abs() < 0.06) & ((pl.col("lon") - 20).abs() < 0.06)
    found = find(simulate_geotags(homes, seed=6).filter(is_inside))
    found = found.join(homes.select("user", resides=is_inside), on="user")
    assert ((found["resident_probability"] >= 0.5) == found["resides"]).mean() > 0.74
    assert found["resident_probability"].mean() == pytest.approx(found["resides"].mean(), abs=0.13)


def test_a_timeline_that_was_cut_short_is_no_short_stay():
    posts = simulate_geotags(HOMES, seed=7)
    is_busy = pl.len().over("user") > 200
    cut = posts.with_columns(is_busy=is_busy).filter(
        pl.col("local_time").rank(descending=True).over("user") <= 40
    )
    found = find(cut).join(cut.filter("is_busy"), on="user", how="semi")
    assert found.height > 10 and found["resident_probability"].mean() > 0.85


@pytest.mark.parametrize("radius_m", [50, 2_001, float("nan")])
def test_a_radius_that_cannot_be_answered_is_refused(radius_m):
    with pytest.raises(hometown.InputError, match="from 100 to 2,000"):
        find(commuter(), radius_m=radius_m)
