from datetime import date, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown.counts import rarefaction
from hometown.counts.statistics import displacement

EVENT = date(2016, 2, 1)


def shares(rows, **options):
    """From (user, period, hours, near), all in one zone."""
    activity = pl.DataFrame(rows, ["user", "period", "hours", "near"], orient="row")
    cohort = activity.select(pl.col("user").unique(), zone=0, probability=1.0)
    return rarefaction.shares_away(rarefaction.sum_by_zone(activity, cohort, days=1, **options)).sort(
        "period"
    )


def test_hours_are_counted_once_and_periods_start_at_the_events_midnight():
    midnight, far = datetime(2016, 2, 1), 0.046  # 5.1 km
    seen = [(-1, 0, False), (0, far, False), (20, far, False), (70, 0.044, False), (200, 0, True)]
    posts = pl.DataFrame(
        [("a", midnight + timedelta(minutes=minutes), lat, 0.0, bot) for minutes, lat, bot in seen],
        {"user": str, "local_time": pl.Datetime("us"), "lat": float, "lon": float, "bot": bool},
        orient="row",
    )
    homes = pl.DataFrame({"user": ["a"], "lat": [0.0], "lon": [0.0]})
    hours = rarefaction.hours_by_period(posts, homes, EVENT, 1, 5_000).sort("period")
    assert hours.select("period", "hours", "near").rows() == [(-1, 1, 1), (0, 2, 1)]


@given(st.integers(0, 4), st.integers(1, 3), st.floats(0.05, 1))
def test_thinning_agrees_with_listing_every_subset(near, far, kept):
    expected = np.zeros(3)
    for keeps in product([0, 1], repeat=near + far):
        chance = kept ** sum(keeps) * (1 - kept) ** (len(keeps) - sum(keeps))
        expected += chance * np.array([any(keeps), any(keeps) and not any(keeps[:near]), sum(keeps)])
    assert np.ravel(rarefaction._thinned(np.array([near + far]), np.array([near]), kept)) == pytest.approx(
        expected
    )


def test_with_unchanged_posting_the_share_is_the_plain_count():
    before = [
        (user, day, 3, 0 if (user + day) % 5 == 0 else 2) for user in range(20) for day in range(-20, 0)
    ]
    table = shares([*before, *((user, 0, 3, 0 if user < 9 else 3) for user in range(20))])
    assert table["share"].to_list() == pytest.approx([4 / 20] * 20 + [9 / 20])
    assert table["accounts"].to_list() == [20] * 21


def test_no_day_at_home_is_discounted_where_the_homes_were_given():
    rows = [(user, day, 1, (user + day) % 2) for user in range(20) for day in range(-4, 1)]
    given, found = (shares(rows, homes_given=known)["usual_share"][-1] for known in (True, False))
    assert given == pytest.approx(1 / 2)
    assert found == pytest.approx(2 / 3, abs=0.001)


@pytest.mark.parametrize(("before", "after"), [(1, 1 / 3), (1 / 3, 1), (1, 0.1)])
def test_commuters_who_post_more_or_less_have_not_left(before, after):
    rng = np.random.default_rng(0)
    user, day = np.array([*product(range(6_000), range(-28, 1))]).T
    near, far = rng.poisson(2 * np.where(day < 0, before, after), (2, len(day)))
    is_seen = near + far > 0
    event = shares(np.column_stack([user, day, near + far, near])[is_seen]).row(-1, named=True)
    plain = [(near[is_seen & side] == 0).mean() for side in (day < 0, day == 0)]
    assert abs(plain[1] - plain[0]) > 0.15
    assert event["share"] == pytest.approx(event["usual_share"], abs=0.04)


@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(-6, 3), st.integers(0, 9), st.integers(0, 9)), min_size=1
    )
)
def test_shares_stay_between_0_and_1(rows):
    days = {(user, -7): (1, 0) for user, *_ in rows} | {
        (user, day): (near, far) for user, day, near, far in rows
    }
    table = shares(
        [(*key, near + far, near) for key, (near, far) in days.items() if near + far] + [(9, -1, 1, 1)]
    )
    assert table.select(pl.col("share", "usual_share").is_between(-1e-9, 1 + 1e-9).all()).row(0) == (
        True,
        True,
    )


def test_sums_that_are_folded_as_they_arrive_lose_nothing(monkeypatch):
    monkeypatch.setattr(displacement, "_MOST_ROWS_WAITING", 0)
    cells = np.random.default_rng(0).integers(4, size=(20, 2, 5))
    parts = (pl.DataFrame({"zone": key, "period": period, "seen": 1}) for key, period in cells)
    expected = np.bincount((4 * cells[:, 0] + cells[:, 1]).ravel())
    assert displacement._added_up(parts).sort("zone", "period")["seen"].to_list() == expected.tolist()
