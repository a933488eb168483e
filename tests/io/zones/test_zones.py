import geopandas
import h3
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from hometown import InputError
from hometown.io.zones import NOWHERE, open_zones
from hometown.io.zones.locate import locate
from hometown.io.zones.outlines import polygon_parts, small_pieces


def opened(source, zone_id=None, population=None):
    return open_zones(source, zone_id=zone_id, population=population)


def zones_at(zones, *points):
    keys = zones.locate(*np.array(points, float).T)
    return [None if key == NOWHERE else zones.table["zone"][int(key)] for key in keys]


@given(st.integers(0, 10_000), st.integers(1, 40), st.floats(-170, 170), st.floats(-80, 80))
def test_points_land_where_geopandas_puts_them(seed, count, lon, lat):
    rng = np.random.default_rng(seed)
    middles = shapely.multipoints(rng.normal([lon, lat], 1, (count + 1, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(middles))[1:]
    x, y = rng.normal([lon, lat], 2, (500, 2)).T
    points = geopandas.GeoDataFrame(geometry=shapely.points(x, y))
    expected = points.sjoin(geopandas.GeoDataFrame(geometry=cells), how="left")["index_right"].fillna(NOWHERE)
    assert locate(cells, y, x, within_m=0).tolist() == expected.tolist()


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp", ".shp.zip"])
@pytest.mark.parametrize("crs", [4326, 4269, 3857, 2236])
def test_any_format_in_any_crs(world, tmp_path, suffix, crs):
    path = tmp_path / f"projected{suffix}"
    geopandas.read_file(world.zones(["Añasco", "b"])).to_crs(crs).to_file(path)
    assert zones_at(opened(path), world.point(0), world.point(1), world.point(3)) == ["Añasco", "b", None]


def test_a_geodataframe_may_keep_its_ids_in_its_index(world):
    table = geopandas.read_file(world.zones([{"ward": 7, "people": 10}, {"ward": 9, "people": None}]))
    zones = opened(table.set_index("ward").convert_dtypes().to_crs(32617), "ward", "people")
    assert zones_at(zones, world.point(1)) == ["9"]
    assert zones.table["population"].to_list() == [10, 0]


def test_a_shapefile_without_its_prj_is_read_only_if_it_is_in_degrees(world, tmp_path):
    table = geopandas.read_file(world.zones(["a"]))
    for crs in (4326, 32617):
        table.to_crs(crs).to_file(tmp_path / f"{crs}.shp")
        (tmp_path / f"{crs}.prj").unlink()
    assert zones_at(opened(tmp_path / "4326.shp"), world.point(0)) == ["a"]
    with pytest.raises(InputError, match=r"\.prj"):
        opened(tmp_path / "32617.shp")


def test_a_geopackage_of_several_layers_needs_a_choice(world, tmp_path):
    path = tmp_path / "levels.gpkg"
    for layer in ("states", "towns"):
        geopandas.read_file(world.zones([layer])).to_file(path, layer=layer)
    with pytest.raises(InputError, match="states, towns"):
        opened(path)
    assert opened(f"{path}:towns").table["zone"].to_list() == ["towns"]


def test_zone_id_merges_features_and_sums_a_census_stored_as_text(world):
    people = {"a": "1,200", "b": "3 400", "c": "56", "d": "n/a"}
    features = [
        {"name": name, "Side": "wwee"[n], "pop": text} for n, (name, text) in enumerate(people.items())
    ]
    zones = opened(world.zones(features), "side", "POP")
    assert zones.table.select("zone", "population").rows() == [("w", 4600), ("e", 56)]
    assert zones_at(zones, *map(world.point, range(4))) == ["w", "w", "e", "e"]
    assert zones.outlines(np.array([0]))[0].equals(world.square(0) | world.square(1))


def test_features_that_share_a_name_stay_apart_and_none_poses_as_a_bracketed_row(world):
    zones = opened(
        world.zones([{"id": "01", "name": "Springfield"}, {"id": "(outside)", "name": "Springfield"}])
    )
    assert zones.table["zone"].to_list() == ["01", "zone (outside)"]


FIJI = [(178, -18), (-178, -18), (-178, -16), (178, -16)]


@pytest.mark.parametrize("ring", [FIJI, [(lon % 360, lat) for lon, lat in FIJI]])
def test_a_zone_across_180_holds_both_sides_and_not_the_rest_of_the_world(world, ring):
    zones = opened(world.zones(["Fiji"], [shapely.Polygon(ring)]))
    assert zones_at(zones, (-17, 179.5), (-17, -179.5), (-17, 0)) == ["Fiji", "Fiji", None]


def test_a_zone_that_rings_the_earth_stays_whole(world):
    zones = opened(world.zones(["south"], [shapely.box(-180, -90, 180, -60)]))
    assert zones_at(zones, (-70, 0), (-70, 179), (0, 0)) == ["south", "south", None]


def test_a_crossed_ring_is_mended_and_an_enclave_wins(world):
    bow_tie = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    zones = opened(world.zones(["bow", "enclave", "none"], [bow_tie, shapely.box(0.1, 0.9, 0.3, 1.1), None]))
    assert zones_at(zones, (1, 1.8), (1, 0.5), (1, 0.2), (1.9, 1)) == ["bow", "bow", "enclave", None]


@pytest.mark.parametrize("crowd", [0, 5_000])
def test_a_home_just_off_the_coast_goes_to_the_nearest_zone(world, crowd):
    zones = opened(world.zones(["a", "b"]))
    just_off, far_off = [(25.699, -80.4505), (25.699, -80.4495)], [(25.69, -80.47)]
    beach = np.random.default_rng(0).uniform([25.6985, -80.499], [25.7, -80.451], (crowd, 2))
    assert zones_at(zones, *just_off, *far_off, *beach) == ["a", "b", None, *"a" * crowd]


def test_reach_follows_how_coarse_the_outlines_are(shared):
    times_square, hoboken = (40.758, -73.9855), (40.744, -74.032)
    assert zones_at(opened(shared / "data/zones/world_countries.geojson"), times_square) == ["US"]
    boroughs = opened(shared / "data/zones/nyc_nta_2010.geojson", "borough")
    assert zones_at(boroughs, times_square, hoboken) == ["Manhattan", None]


@pytest.mark.parametrize(
    ("centre", "resolution"),
    [((41.9, -87.7), 6), ((-17, 180), 5), ((89.9, 0), 2), (h3.cell_to_latlng(h3.get_pentagons(3)[3]), 3)],
)
def test_crowded_hexagons_agree_with_h3_up_to_their_corners(centre, resolution, monkeypatch):
    rng = np.random.default_rng(0)
    cells = h3.grid_disk(h3.latlng_to_cell(*centre, resolution), 2)
    corners = np.array([corner for cell in cells for corner in h3.cell_to_boundary(cell)])
    spread = h3.average_hexagon_edge_length(resolution) / 111
    points = np.vstack(
        [centre + rng.normal(0, spread, (30_000, 2)), corners + rng.normal(0, 1e-7, corners.shape)]
    )
    lat, lon = points[:, 0].clip(max=90), (points[:, 1] + 180) % 360 - 180
    expected = [h3.latlng_to_cell(*point, resolution) for point in zip(lat, lon, strict=True)]

    asked, ask = [], h3.api.basic_int.latlng_to_cell
    monkeypatch.setattr(h3.api.basic_int, "latlng_to_cell", lambda *point: asked.append(point) or ask(*point))
    assert list(map(h3.int_to_str, opened(f"h3:{resolution}").locate(lat, lon).tolist())) == expected
    assert len(asked) < len(expected)


def test_hexagons_agree_with_h3_also_at_180():
    zones = opened("h3:4")
    keys = zones.locate(np.array([-17.0, 25.7]), np.array([180.0, -80.3]))
    assert list(map(h3.int_to_str, keys)) == [
        h3.latlng_to_cell(-17, 180, 4),
        h3.latlng_to_cell(25.7, -80.3, 4),
    ]
    assert (shapely.area(zones.outlines(keys)) < 1).all()


def test_unusable_zones_are_refused_with_the_cause(world, tmp_path):
    (tmp_path / "cut.geojson").write_text('{"type": "FeatureCollection", "features": [{')
    words = world.zones([{"name": "a", "pop": "many"}])
    cases = {
        "no such file": (tmp_path / "absent.gpkg",),
        "not a readable": (tmp_path / "cut.geojson",),
        "no polygons": (world.zones(["a"], [shapely.Point(1, 2)], "points.geojson"),),
        "longitude then latitude": (world.zones(["a"], [shapely.box(35, 139, 36, 140)], "swapped.geojson"),),
        "Its properties: name, pop": (words, "borough"),
        "'many'": (words, None, "pop"),
        "0 to 15": ("h3:16",),
        "no properties": ("h3:7", None, "pop"),
    }
    for cause, arguments in cases.items():
        with pytest.raises(InputError, match=cause):
            opened(*arguments)


@pytest.mark.parametrize(
    "box", [(-170, -60, 175, 75), (-170, 30, 175, 55), (-179, -60, 179, 80), (-180, -90, 179.9, -60)]
)
def test_a_box_round_most_of_the_earth_is_not_turned_inside_out(world, box):
    zones = opened(world.zones(["belt"], [shapely.box(*box)]))
    lat = (box[1] + box[3]) / 2
    assert zones_at(zones, (lat, 0), (lat, -100), (lat, 170)) == ["belt"] * 3


@pytest.mark.parametrize("ring", [FIJI[::-1], [(165, -25), (-170, -25), (-170, -10), (165, -10)]])
def test_a_box_over_180_is_not_taken_for_a_belt(world, ring):
    assert zones_at(opened(world.zones(["sea"], [shapely.Polygon(ring)])), (-17, 179), (-17, 0)) == [
        "sea",
        None,
    ]


def test_an_island_goes_to_its_district_and_not_to_the_total(world):
    island = world.square(5)
    shapes = [world.square(0) | world.square(1) | island, world.square(0) | island]
    assert zones_at(opened(world.zones(["total", "district"], shapes)), world.point(5)) == ["district"]


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([2, 3, 7]))
def test_a_detailed_outline_gives_the_answers_of_the_whole_shape(seed, decimals):
    rng = np.random.default_rng(seed)
    angle = np.linspace(0, 2 * np.pi, 20_000, endpoint=False)
    radius = 1 + 0.2 * np.sin(rng.integers(5, 60) * angle) + rng.normal(0, 0.01, len(angle))
    ring = np.c_[radius * np.cos(angle), radius * np.sin(angle)].round(decimals) * [1, 0.5]
    parts, _ = polygon_parts(np.array([shapely.Polygon(ring, [shapely.Point(0, 0).buffer(0.2).exterior])]))
    whole = shapely.multipolygons(parts)
    x, y = rng.uniform([-1.3, -0.7], [1.3, 0.7], (600, 2)).T
    assert len(small_pieces(parts)[0]) > len(parts)
    assert ((locate(parts, y, x, within_m=0) != NOWHERE) == shapely.intersects_xy(whole, x, y)).all()
    away_m = shapely.distance(whole, shapely.points(x, y)) * 111_195
    found = locate(parts, y, x, within_m=3_000) != NOWHERE
    assert found[away_m < 2_500].all() and not found[away_m > 3_500].any()
