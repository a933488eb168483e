import geopandas
import h3
import numpy as np
import pytest
import shapely
from matplotlib.figure import Figure
from report.publications import count_table, opened, squares

import hometown
from hometown.report.drawing import Drawing
from hometown.report.projection import as_paths


def layout(zones, accounts):
    return Drawing.of_table(count_table(accounts), opened(zones)).layout


def boxes(**corners):
    shapes = [shapely.box(*box) for box in corners.values()]
    return geopandas.GeoDataFrame({"name": list(corners)}, geometry=shapes, crs=4326)


def test_the_same_zones_get_the_same_map_wherever_the_accounts_are():
    zones = squares([f"Z{number}" for number in range(20)])
    first, second = layout(zones, {"Z0": 500}), layout(zones, {"Z19": 5, "Z7": 90})
    assert shapely.equals_exact(first.shapes, second.shapes).all()
    assert first.bounds.tolist() == second.bounds.tolist()


def test_areas_are_true():
    zones = boxes(south=(10, 40, 20, 50), north=(10, 50, 20, 60))
    expected = zones.segmentize(0.1).to_crs("EPSG:6933").area
    assert shapely.area(layout(zones, {"south": 5}).shapes) == pytest.approx(expected, rel=0.005)


def test_a_remote_island_gets_a_box_and_does_not_shrink_the_rest():
    mainland = {
        f"Z{number}": (number % 4, number // 4, number % 4 + 1, number // 4 + 1) for number in range(12)
    }
    laid = layout(boxes(**mainland, Isle=(40, -20, 40.1, -19.9)), {"Isle": 500})
    assert laid.insets["Isle"].contains(laid.shapes[-1])
    assert 445_000 < laid.bounds[2] - laid.bounds[0] < 1.25 * 445_000


def test_zones_across_180_lie_side_by_side():
    laid = layout(boxes(west=(179, -17, 180, -16), east=(-180, -17, -179, -16)), {"west": 5})
    assert (laid.insets, round(laid.aspect)) == ({}, 2)


def test_cells_across_180_lie_side_by_side():
    cells = h3.grid_disk(h3.latlng_to_cell(-16.8, 180, 5), 1)
    laid = layout("h3:5", dict.fromkeys(cells, 5))
    assert laid.bounds[2] - laid.bounds[0] < 1


def test_holes_stay_open():
    (path,) = as_paths(np.array([shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)]))
    outer, hole = map(shapely.LinearRing, path.to_polygons())
    assert (outer.is_ccw, hole.is_ccw) == (True, False)


def test_hexagons_have_place_names_and_coordinates():
    cells = h3.grid_disk(h3.latlng_to_cell(48.857, 2.352, 7), 2)
    ax = hometown.plot(count_table(dict.fromkeys(cells, 5)), "h3:7", Figure().add_subplot())
    ax.figure.canvas.draw()
    assert "Paris" in [text.get_text() for text in ax.texts]
    assert any(
        label.get_text().startswith("48.") and "°N" in label.get_text() for label in ax.get_yticklabels()
    )
    labels = Drawing.of_table(count_table({cells[0]: 5}), opened("h3:7")).rows["label"]
    assert labels.str.contains(r"^\w.* \(48\.8\d,\s2\.3\d\)$").all()


@pytest.mark.parametrize("name", ["nyc_tracts_2010", "us_states", "tokyo_municipalities", "world_countries"])
def test_every_real_zone_is_on_its_map(shared, name):
    zones = opened(shared / "data" / "zones" / f"{name}.geojson")
    laid = Drawing.of_table(count_table({"(outside)": 5}), zones).layout
    assert laid.zones["zone"].to_list() == zones.table["zone"].to_list()
    assert shapely.intersects(laid.shapes, shapely.box(*laid.bounds)).all()


def test_countries_are_drawn_with_their_true_areas():
    ax = hometown.plot(count_table({"BR": 400, "IN": 100, "AU": 50}), "countries", Figure().add_subplot())
    marks = ax.collections[0]
    paths = dict(zip(marks.names, marks.get_paths(), strict=True))
    km2 = [
        max(shapely.Polygon(ring).area for ring in paths[code].to_polygons()) / 1e6 for code in ("BR", "AU")
    ]
    assert km2 == pytest.approx([8_510_000, 7_595_000], rel=0.02)
    assert marks.tooltips[marks.names.index("IN")].startswith("India\nShare: 18.2%")
