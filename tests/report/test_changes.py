import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from report.publications import with_intervals

from hometown.report.charts.map import change_sentence, tables_over_time
from hometown.report.colours import classes_of

QUARTERS = ["Q1", "Q2", "Q3", "Q4"]


def by_quarter(**zones):
    rows = [
        {"zone": zone, "label": zone, "period": quarter, "share": share}
        for zone, shares in zones.items()
        for quarter, share in zip(QUARTERS, shares, strict=True)
        if share is not None
    ]
    return with_intervals(rows)


def test_an_arrow_compares_with_the_period_just_before_and_never_across_a_gap():
    rows = by_quarter(A=[0.1, None, 0.3, 0.2], B=[0.1, 0.2, 0.21, 0.21])
    (table,) = tables_over_time(rows.reverse(), "share", QUARTERS, ["A", "B"])
    assert [[cell.text for cell in row.cells] for row in table.rows] == [
        ["A", "10.0%", "withheld", "30.0%", "▼ 20.0%"],
        ["B", "10.0%", "▲ 20.0%", "21.0%", "21.0%"],
    ]


def test_the_sentence_names_clear_changes_and_a_slow_drift_too():
    steady = [0.2, 0.21, 0.19, 0.2]
    assert change_sentence(by_quarter(A=steady), "share", QUARTERS).startswith("No zone's share changed")
    assert change_sentence(by_quarter(A=steady, B=[0.1, 0.13, 0.16, 0.19]), "share", QUARTERS) == (
        "The share changed clearly in 1 zone: B rose from 10.0% in Q1 to 19.0% in Q4."
    )
    assert "nothing can be compared" in change_sentence(by_quarter(A=[0.1, *[None] * 3]), "share", QUARTERS)


def test_zones_that_waver_round_a_round_number_keep_their_colour():
    rows = by_quarter(
        **{f"Z{step}": np.array([-0.004, 0.003, -0.001, 0.004]) + step / 20 for step in range(1, 6)}
    )
    colours = classes_of(rows, "share").colours_of(rows["share"]).reshape(5, 4, 4)
    assert (colours == colours[:, :1]).all()
    assert len(np.unique(colours[:, 0], axis=0)) >= 4


@given(st.lists(st.floats(0, 1).map(lambda share: round(share, 5)), min_size=1, max_size=60), st.booleans())
def test_a_larger_share_is_never_lighter(shares, by_period):
    rows = with_intervals(
        {"zone": [str(place // 2) for place in range(len(shares))], "share": sorted(shares)}
    )
    classes = classes_of(rows.with_columns(period=pl.lit("Q")) if by_period else rows, "share")
    assert list(classes.breaks) == sorted(set(classes.breaks))
    assert (np.diff(classes.colours_of(rows["share"]).sum(axis=1)) <= 0).all()
