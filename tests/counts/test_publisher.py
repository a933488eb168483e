"""Nothing that is published tells one hidden account from two."""

import os
import re
from datetime import datetime

import h3
import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import binomtest

import hometown
from hometown.counts.estimator import ValueScale, of_certain_homes
from hometown.counts.publisher import Publisher

SAN_JUAN, PUERTO_RICO = (18.45, -66.07), "-67.3,17.9,-65.2,18.6"
SIZES = st.one_of(st.integers(0, 6), st.integers(0, 40))


@pytest.mark.parametrize(
    ("count", "shown", "words"),
    [(0, None, "fewer than 5"), (4, None, "fewer than 5"), (7.4, 5, "about 5"), (7.5, 10, "about 10")],
)
def test_head_counts(count, shown, words):
    assert (Publisher(5).head_count(count), Publisher(5).in_words(count)) == (shown, words)


def cells_of(part, whole):
    return of_certain_homes(
        pl.DataFrame({"a": part, "b": whole, "weight": 1.0}), pl.col("a"), pl.col("b"), pl.lit(0)
    )


def test_the_interval_of_rounded_counts_holds_every_share_that_they_may_hide():
    part, whole = np.array([(part, whole) for whole in range(3, 80) for part in range(whole + 1)]).T
    cells = Publisher(5).with_proportion(Publisher(5).rounded(cells_of(part, whole)), "share")
    assert cells.select((pl.col("a") / pl.col("b")).is_between("share_low", "share_high").all()).item()
    assert cells.drop_nulls("share")["b"].min() == 18
    # 10 of 40 may be as little as 7.5 of 42.5, or about 7 of 40.
    low = cells.filter(a=10, b=40)["share_low"].item()
    assert low == pytest.approx(binomtest(7, 40).proportion_ci(method="wilson").low, abs=0.002)


def test_where_one_account_stands_for_more_than_the_minimum_the_steps_are_larger():
    cells = cells_of([43.0] * 3, [200.0] * 3).with_columns(weight=pl.Series([4.0, 7, 12]))
    assert Publisher(5).rounded(cells)["accounts"].to_list() == [45, 40, 45]
    assert Publisher(5).rounded(cells)["step"].to_list() == [5, 10, 15]


def test_a_mean_near_zero_is_published_without_a_sign():
    cells = cells_of([49.99], [100.0]).with_columns(own_whole=100.0, squares=5.0)
    assert str(Publisher(5).with_mean(cells, ValueScale(-1, 1, 0.4, 0))["mean"].item()) == "0.0"


def published(world, people, **options):
    """The table, for people as (zone, whether in the group, last month of posting)."""
    homes, posts = [], []
    for user, (zone, is_member, months) in enumerate(people):
        homes.append((user, *world.point(zone, user)))
        text = "flu" if is_member else "fine"
        posts += [(user, datetime(2016, month, 9), text, user % 7 / 3) for month in range(1, months + 1)]
    posts = pl.DataFrame(posts, ["user", "time", "text", "score"], orient="row")
    homes = pl.DataFrame(homes, ["user", "lat", "lon"], orient="row")
    return hometown.count(posts, homes=homes, times="utc", **options)


@settings(
    max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.filter_too_much]
)
@given(
    sizes=st.lists(st.tuples(SIZES, SIZES, st.integers(1, 2)), min_size=1, max_size=4),
    beside=SIZES,
    options=st.fixed_dictionaries(
        {},
        optional={
            "per": st.just("month"),
            "matching": st.just("flu"),
            "population": st.just("pop"),
            "mean": st.just("score"),
        },
    ),
)
def test_the_table_is_the_same_whether_a_hidden_cell_holds_one_account_or_two(world, sizes, beside, options):
    """The last zone hides the one or two members, `beside` accounts that are not in the group."""
    sizes, hidden, grouped = [(20, 20, 2), *sizes], len(sizes) + 1, "matching" in options
    people = [
        (zone, number < members, months)
        for zone, (members, others, months) in enumerate(sizes)
        for number in range(members + others)
    ]
    people += [(hidden, False, 2)] * beside * grouped
    for month in (1, 2):
        seen = [size for size in sizes if size[2] >= month or "per" not in options]
        for pooled in ([size for size in some if size[0] + size[1] < 5] for some in (seen, sizes)):
            members, everyone = (sum(size[0] + size[1] * others for size in pooled) for others in (0, 1))
            counts = (members, everyone + beside * grouped, beside * grouped, beside * grouped + members)
            assume(
                all(
                    len({Publisher(5).head_count(count + extra) for extra in (1, 2)}) == 1 for count in counts
                )
            )
    zones = world.zones([{"name": f"z{zone}", "pop": 9_000} for zone in range(hidden + 1)])
    one, two = (
        published(world, people + [(hidden, True, 2)] * extra, zones=zones, **options) for extra in (1, 2)
    )
    assert_frame_equal(one, two, rel_tol=1e-12)
    assert (one.select(pl.col("^(all_)?accounts$") % 5).to_numpy() == 0).all()


def test_periods_cannot_be_subtracted_to_count_a_small_zone(world):
    for zone, people in enumerate([40, 20, 20, 2]):
        world.settle(zone, people, days=range(0, 90, 3))
    table = hometown.count(world.posts(), zones=world.zones("abcd"), per="month")
    assert table["accounts"].to_list() == [40, 20, 20] * 3


@pytest.mark.parametrize("visitors", [1, 2])
def test_a_lone_visitor_is_neither_counted_nor_has_its_posts_counted(world, cli, tmp_path, visitors):
    for user in world.settle(0, 21)[:visitors]:
        world.stay(user, SAN_JUAN, range(70, 73))
    outputs = ["-o", tmp_path / "out.csv", "--report", tmp_path / "page.html"]
    ran = cli("count", world.posts_file(), "--zones", world.zones("a"), "--visited", PUERTO_RICO, *outputs)
    said = ran.out + ran.err + re.sub("<[^>]*>", " ", (tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "Fewer than 5 placed accounts are in the group" in said
    assert not re.search(r"In the group\s+\d|set aside: on a trip to|\b(21|[1-4]) accounts", said)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
@pytest.mark.parametrize(("min_count", "is_private"), [(0, True), (5, False)])
def test_exact_figures_are_private(world, plain_homes, tmp_path, min_count, is_private):
    world.settle(0, 12)
    files = {"output": tmp_path / "out.csv", "report": tmp_path / "page.html"}
    table = hometown.count(world.posts(), zones=world.zones("a"), min_count=min_count, **files)
    assert table["accounts"].item() == (12 if is_private else 10)
    assert [not path.stat().st_mode & 0o077 for path in files.values()] == [is_private] * 2


def test_a_lone_labelled_accounts_hexagon_is_not_shown():
    """Three thousand accounts say next to nothing, so each has a slight probability of the lone home."""
    rng, lone = np.random.default_rng(0), (40.9, -73.2)
    lat, lon = np.vstack([rng.normal((40.7, -74.0), 0.04, (300, 2)), lone]).T
    known = pl.DataFrame({"user": np.arange(301).astype(str), "lat": lat, "lon": lon})
    words = np.append(
        np.where(lon[:300] > -74, "east", "west"), ["zebra", *rng.choice(["east", "west", "hi"], 3_000)]
    )
    posts = pl.concat([pl.DataFrame({"user": np.arange(3_301).astype(str), "text": words})] * 3)
    shown = {
        least: hometown.count(posts, by="areas", known=known, zones="h3:6", min_count=least)["zone"]
        for least in (0, 5)
    }
    assert h3.latlng_to_cell(*lone, 6) in shown[0]
    assert h3.latlng_to_cell(*lone, 6) not in shown[5]
    assert len(shown[5]) > 0
