"""Maps of the shipped outlines: their frames, boxes and names."""

from itertools import combinations

import numpy as np
import pytest
import shapely
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from report.publications import count_table

import hometown
from hometown.areas.gazetteer.zones import WorldZones
from hometown.report.drawing import Drawing


def layout(zones, accounts):
    return Drawing.of_table(count_table(accounts), WorldZones.parse(zones)).layout


@pytest.mark.parametrize(
    ("zones", "accounts", "boxed"),
    [
        ("regions:US,GU", {"US-AK": 900, "US-TX": 5}, {"Alaska", "Hawaii", "Guam"}),
        (
            "regions:FR,GP,MQ,RE,YT,GF",
            {"FR-IDF": 5},
            {"Guadeloupe", "Martinique", "Reunion", "Mayotte", "French Guiana"},
        ),
        ("regions:JP", {"JP-13": 5}, {"Okinawa"}),
        ("regions:MY", {"MY-10": 5}, set()),
        ("regions:ID", {"ID-JK": 5}, set()),
    ],
)
def test_each_far_part_is_in_the_box_that_bears_its_name(zones, accounts, boxed):
    laid = layout(zones, accounts)
    assert set(laid.insets) == boxed
    assert laid.zones.height == WorldZones.parse(zones).table.height
    shapes = dict(zip(laid.zones["label"], laid.shapes, strict=True))
    for title, box in laid.insets.items():
        assert [name for name, shape in shapes.items() if box.intersects(shape)] == [title]


def test_regions_of_several_countries_are_named_with_theirs():
    laid = layout("regions", {"US-GA": 50, "AU-VIC": 40, "GB-ENG": 30})
    assert set(laid.zones["label"]) == {"Georgia, US", "Victoria, Australia", "England, UK"}


@pytest.mark.parametrize("seed", range(3))
def test_each_name_points_at_its_own_shape_and_no_lines_cross(seed):
    names = {"US": "United States", "CA": "Canada", "GB": "United Kingdom", "IN": "India", "SG": "Singapore"}
    names |= {"MY": "Malaysia", "MX": "Mexico", "NG": "Nigeria"}
    accounts = dict(
        zip(names, np.random.default_rng(seed).integers(20, 900, len(names)).tolist(), strict=True)
    )
    ax = hometown.plot(count_table(accounts), "countries", Figure((9, 5)).add_subplot())
    marks, notes = ax.collections[0], [one for one in ax.get_children() if isinstance(one, Annotation)]
    for code, name in names.items():
        (point,) = (one.xy for one in notes if " ".join(one.get_text().split()[:-1]) == name)
        own = (path for zone, path in zip(marks.names, marks.get_paths(), strict=True) if zone == code)
        assert any(path.contains_point(point) for path in own), name
    starts = {one: ax.transData.transform(one.xy) * 72 / ax.figure.dpi for one in notes if one.arrow_patch}
    lines = [shapely.LineString([start, start + one.xyann]) for one, start in starts.items()]
    assert len(lines) > 2
    assert not any(one.intersects(other) for one, other in combinations(lines, 2))
