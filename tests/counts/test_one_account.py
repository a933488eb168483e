"""No one account's home or value moves what any statistic publishes by more than a step. All is simulated."""

import logging
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hometown
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, with_moves
from hometown.simulate.town import island_geojson, simulate_town, with_trips

EVENT, PEOPLE, STEP = date(2016, 5, 15), 500, 5
STATISTICS = {
    "shares": ("count", {"population": "population"}),
    "months": ("count", {"per": "quarter"}),
    "rates": ("count", {"matching": "flu", "population": "population"}),
    "means": ("count", {"mean": "followers", "population": "population"}),
    "trips": ("count", {"visited": "island.geojson"}),
    "visitors": ("visitors", {"per": "quarter"}),
    "commutes": ("flows", {"margins": True}),
    "visits": ("flows", {"kind": "visits", "margins": True}),
    "moves": ("flows", {"kind": "moves", "event": EVENT, "margins": True}),
    "displacement": ("displacement", {"event": EVENT, "per": "week"}),
    "leavers": ("displacement", {"event": EVENT, "per": "event"}),
}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    town, folder, rng = (
        simulate_town(PEOPLE, seed=8),
        tmp_path_factory.mktemp("town"),
        np.random.default_rng(8),
    )
    (folder / "zones.geojson").write_text(town.districts_geojson())
    (folder / "island.geojson").write_text(island_geojson())
    posts = with_trips(simulate_geotags(town.homes, seed=8), town)
    posts = with_moves(posts, town.homes, choose_accounts(town.homes["user"], 0.1), EVENT)
    about = town.homes.select(
        "user", followers=rng.lognormal(5, 1.5, PEOPLE).round(), text=rng.choice(["flu", "hi"], PEOPLE)
    )
    return folder, town.homes, posts.join(about, on="user").rename({"local_time": "time"})


def publish(town, posts, name, caplog, **more):
    """The table, and the text of the messages."""
    function, options = STATISTICS[name]
    options = {key: town[0] / value if key == "visited" else value for key, value in options.items()}
    caplog.clear()
    with caplog.at_level(logging.INFO, "hometown"):
        options = {
            "zones": town[0] / "zones.geojson",
            "times": "local",
            "keep_feeds": True,
            **options,
            **more,
        }
        return getattr(hometown, function)(posts, **options), "\n".join(caplog.messages)


def numbers_by_line(text):
    pattern = r"\d[\d,]*"
    return {
        re.sub(pattern, "#", line): [int(found.replace(",", "")) for found in re.findall(pattern, line)]
        for line in text.splitlines()
    }


@pytest.mark.parametrize("name", STATISTICS)
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, PEOPLE - 1), st.integers(0, PEOPLE - 1), st.sampled_from([0, 7e6]))
def test_a_new_home_and_value_for_one_account_move_nothing_by_more_than_a_step(
    town, caplog, name, who, where, followers
):
    _, homes, posts = town
    is_theirs = pl.col("user") == homes["user"][who]
    changed = posts.with_columns(
        *(
            pl.col(axis) + is_theirs * (homes[axis][where] + 0.002 - homes[axis][who])
            for axis in ("lat", "lon")
        ),
        followers=pl.when(is_theirs).then(followers).otherwise("followers"),
        text=pl.when(is_theirs).then(pl.lit("flu")).otherwise("text"),
    )
    (before, said), (after, now_said) = (publish(town, table, name, caplog) for table in (posts, changed))
    keys = before.select("^(zone|origin|destination|period)$").columns
    both = before.join(after, on=keys, suffix="_after")
    assert both.height >= 0.9 * before.height > 0

    # A pair that reaches the minimum leaves its pool, which is the one way that a row can move further.
    changes = pl.concat([before.join(after, on=keys, how="anti"), after.join(before, on=keys, how="anti")])
    if changes.height:
        both = both.filter(~pl.any_horizontal(pl.col(keys) == "(small zones)"))
    for column in before.select("^(all_)?accounts$").columns:
        assert (both[column] % STEP == 0).all()
        assert (both[column] - both[f"{column}_after"]).abs().max() <= STEP
    if name == "means":
        # The step is a round number, and a mean of fewer accounts has a larger one.
        means = both.drop_nulls(["mean", "mean_after"])
        step = np.gcd(means["mean"].cast(int).to_numpy(), means["mean_after"].cast(int).to_numpy())
        assert (step > 1).all() and ((means["mean"] - means["mean_after"]).abs().to_numpy() <= step).all()
    if name == "displacement":  # the step is that of a day's accounts, who may be a seventh of the week's
        assert (
            (both["usual_share"] - both["usual_share_after"]).abs()
            <= (7 * 2.5 / both["accounts"]).clip(0.0101)
        ).all()
    earlier, later = numbers_by_line(said), numbers_by_line(now_said)
    for line in earlier.keys() & later.keys():
        if "%" not in line and "census" not in line:  # those sentences repeat the table's figures
            step = 5_000 if "set aside" in line else STEP
            assert np.abs(np.subtract(earlier[line], later[line])).max(initial=0) <= step, line


def test_a_famous_account_leaves_no_trace_on_the_page_or_the_map(town, caplog, tmp_path):
    _, homes, posts = town

    def outputs(who, followers, **more):
        famous = posts.with_columns(
            followers=pl.when(pl.col("user") == homes["user"][who]).then(followers).otherwise("followers")
        )
        table, said = publish(town, famous, "means", caplog, **more)
        return table, said, more.get("report") and more["report"].read_text(encoding="utf-8")

    page = {"report": tmp_path / "page.html"}
    (table, *texts), (same, *same_texts) = outputs(0, 7e6, **page), outputs(0, 9e4, **page)
    assert table.equals(same) and texts == same_texts
    leads = []
    for who in range(10):
        table = outputs(who, 7e6)[0].drop_nulls("mean")
        assert (table["accounts"] * table["mean"]).max() < 1e5
        leads.append(table.sort("mean")["zone"][-1] == homes["district"][who])
    assert sum(leads) <= 4


def test_one_accounts_trip_is_not_told_by_its_number_of_posts(world, caplog, tmp_path):
    for number, user in enumerate(world.settle(0, 30, days=range(0, 200, 2))):
        world.stay(user, (18.45, -66.07), range(71, 88) if number == 0 else [])
    for options in (
        {"function": "count", "visited": "-67,17,-65,19"},
        {"function": "flows", "kind": "visits"},
    ):
        getattr(hometown, options.pop("function"))(
            world.posts(), zones="h3:3", report=tmp_path / "page.html", **options
        )
        assert "set aside" not in caplog.text + (tmp_path / "page.html").read_text(encoding="utf-8")
