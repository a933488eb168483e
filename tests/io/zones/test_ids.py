import geopandas
import pytest
import shapely

from hometown.io.zones import open_zones


def ids(rows, zone_id):
    """Each row is a square of one degree, whose western edge is at its `west`."""
    shapes = [shapely.box(row["west"], 0, row["west"] + 1, 1) for row in rows]
    table = geopandas.GeoDataFrame(rows, geometry=shapes, crs=4326)
    return open_zones(table, zone_id=zone_id, population=None).table["zone"].to_list()


DISTRICTS = [
    {"gid": "A.1", "state": "Ash", "district": "Newton", "number": "001", "west": 0},
    {"gid": "A.2", "state": "Ash", "district": "Port", "number": "002", "west": 1},
    {"gid": "B.1", "state": "Beech", "district": "Newton", "number": "001", "west": 10},
]


def test_namesakes_are_told_apart_by_their_state(caplog):
    assert ids(DISTRICTS, "district") == ["Newton (Ash)", "Port", "Newton (Beech)"]
    assert "told apart by `state`" in caplog.text
    assert ids(DISTRICTS, "number") == ["001 (Ash)", "002", "001 (Beech)"]


def test_several_properties_or_a_comma_say_what_makes_a_zone():
    assert ids(DISTRICTS, "district,state") == ["Newton, Ash", "Port, Ash", "Newton, Beech"]
    assert ids(DISTRICTS, "district,") == ["Newton", "Port"]


def test_a_state_keeps_its_far_island_without_a_word(caplog):
    island = {"gid": "A.3", "state": "Ash", "district": "Isle", "number": "003", "west": 60}
    assert ids([*DISTRICTS, island], "state") == ["Ash", "Beech"]
    assert not caplog.text


def test_far_features_that_nothing_tells_apart_are_merged_and_it_is_said(caplog):
    assert ids([{"name": "Isles", "west": 0}, {"name": "Isles", "west": 20}], "name") == ["Isles"]
    assert "far apart share the `name` Isles, and are merged" in caplog.text


@pytest.mark.parametrize("mark", ["-99", -999, "N/A"])
def test_features_with_no_code_stay_apart(mark, caplog):
    codes = {"France": mark, "Norway": mark, "Namibia": "NA"}
    rows = [{"name": name, "iso": code, "west": west} for west, (name, code) in enumerate(codes.items())]
    assert ids(rows, "iso") == ["France", "Norway", "NA"]
    assert "no code, in 2 features" in caplog.text


def test_the_province_of_nan_is_no_missing_value():
    assert ids([{"name": "Nan", "west": 0}, {"name": "Phrae", "west": 1}], "name") == ["Nan", "Phrae"]
