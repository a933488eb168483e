"""Boundary files as offices ship them, and files that point to something else."""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hometown import InputError
from hometown.io.zones import open_zones
from hometown.io.zones.files import read_boundaries
from hometown.io.zones.layer import check_crs_text


def ids(source, zone_id=None, **options):
    return open_zones(source, zone_id=zone_id, population=None, **options).table["zone"].to_list()


@pytest.fixture
def save(world, tmp_path):
    """Write zones with these names in the format of the path's suffix, by GDAL."""

    def write(path, names=("a", "b"), shapes=None, crs=4326, **options):
        shapes = shapes or [world.square(number) for number in range(len(names))]
        path = tmp_path / path
        path.parent.mkdir(parents=True, exist_ok=True)
        geopandas.GeoDataFrame({"name": names}, geometry=shapes, crs=4326).to_crs(crs).to_file(
            path, **options
        )
        return path

    return write


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".fgb"])
def test_an_archive_with_folders_notes_and_other_layers(save, tmp_path, kind, suffix):
    folder = save(f"download/2020/wards{suffix}", crs=32617).parent
    save("download/2020/labels.shp", ["x"], [shapely.Point(1, 2)])
    save("download/borders.geojson", ["x"], [shapely.LineString([(1, 2), (3, 4)])])
    (folder / "metadata.json").write_text('{"licence": "CC BY"}')
    (folder / "README.txt").write_text("Boundaries of 2020")
    assert sorted(ids(shutil.make_archive(tmp_path / "wards", kind, folder.parent))) == ["a", "b"]
    assert sorted(ids(folder.parent)) == ["a", "b"]


def test_the_choice_that_a_message_offers_works(save, tmp_path):
    save("levels/coarse/towns.shp", ["coarse"])
    save("levels/fine/towns.shp", ["fine"])
    for layer in ("states", "counties"):
        save("levels/census.gpkg", [layer], layer=layer)
    for source in (tmp_path / "levels", shutil.make_archive(tmp_path / "levels", "zip", tmp_path / "levels")):
        with pytest.raises(InputError, match="census, coarse/towns, fine/towns"):
            ids(source)
        with pytest.raises(InputError, match=r"as in .*levels(\.zip)?:census:states"):
            ids(f"{source}:census")
        assert ids(f"{source}:fine/towns") + ids(f"{source}:census:counties") == ["fine", "counties"]


def test_a_layer_in_two_formats_is_one_and_an_archive_may_hold_another(save, tmp_path):
    save("inner/wards.shp", ["港区"], encoding="cp932").with_suffix(".cpg").unlink()
    save("inner/wards.geojson", ["港区"])
    shutil.make_archive(tmp_path / "outer/wards", "zip", tmp_path / "inner")
    assert ids(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "outer")) == ["港区"]


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson"])
@pytest.mark.parametrize("folder", ["final!", "a.zip!b", "why? #1 %20", "2020:v2", "地図"])
def test_any_path(save, tmp_path, folder, suffix):
    save(f"plain/zones{suffix}").parent.rename(tmp_path / folder)
    assert ids(tmp_path / folder / f"zones{suffix}") == ["a", "b"]


def test_upper_case_suffixes_and_compression(save, tmp_path):
    for part in save("old/wards.shp", crs=32617).parent.iterdir():
        part.rename(part.with_name(part.name.upper()))
    (tmp_path / "wards.geojson.gz").write_bytes(gzip.compress(save("wards.geojson").read_bytes()))
    assert ids(tmp_path / "old/WARDS.SHP") == ids(tmp_path / "wards.geojson.gz") == ["a", "b"]


@pytest.mark.parametrize(
    ("names", "written", "code_page", "given", "is_read"),
    [
        (["港区", "渋谷区"], "cp932", 0, "cp932", True),
        (["港区", "渋谷区"], "cp932", 0, None, False),
        (["港区", "渋谷区"], "cp932", 0x57, None, False),
        (["港区", "渋谷区"], "cp932", 0x13, "cp1252", True),
        (["港区", "渋谷区"], "utf-8", 0, "cp932", True),
        (["Bogotá", "Šabac"], "cp1252", 0x57, None, True),
        (["Bogotá", "Cali"], "cp1252", 0, None, False),
    ],
)
def test_a_shapefile_with_no_cpg(save, names, written, code_page, given, is_read):
    path = save("wards.shp", names, encoding=written)
    assert ids(path, encoding="cp1251") == names
    path.with_suffix(".cpg").unlink()
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = code_page
    path.with_suffix(".dbf").write_bytes(table)
    if is_read:
        assert ids(path, encoding=given) == names
    else:
        with pytest.raises(InputError, match="`encoding`"):
            ids(path, encoding=given)


def test_properties_that_are_lists(world, tmp_path):
    path = world.zones([{"code": ["01"], "towns": ["x", "y"], "pop": [12]}, {"code": ["02"], "pop": [30]}])
    zones = open_zones(path, zone_id=None, population="pop")
    assert zones.table.select("zone", "population").rows() == [("01", 12), ("02", 30)]
    assert ids(path, "towns") == ids(geopandas.read_file(path), "towns") == ["x, y"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_geojson_as_programs_write_it(world, tmp_path, encoding):
    ring = [[*corner, 9.0] for corner in world.square(0).exterior.coords[:-1]]
    polygon = {"type": "Polygon", "coordinates": [ring, []]}
    geometries = [
        polygon,
        {"type": "GeometryCollection", "geometries": [polygon]},
        {"type": "MultiPolygon", "coordinates": [[]]},
    ]
    features = [
        {
            "type": "Feature",
            "id": f"0{n}",
            "properties": {"pop": float("nan"), "long": 2**60 + n},
            "geometry": shape,
        }
        for n, shape in enumerate(geometries)
    ]
    (tmp_path / "a.json").write_text(json.dumps({"features": features}), encoding)
    assert ids(tmp_path / "a.json") == ["00", "01"]
    assert ids(tmp_path / "a.json", "long") == [str(2**60), str(2**60 + 1)]
    (tmp_path / "a.json").write_text(json.dumps(polygon), encoding)
    assert read_boundaries(tmp_path / "a.json").parts[0].equals(world.square(0))


SQUARE = [[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]]
TOPOLOGY = {
    "type": "Topology",
    "objects": {
        "wards": {
            "type": "GeometryCollection",
            "geometries": [{"type": "Polygon", "arcs": [[0]], "properties": {"name": "a"}}],
        }
    },
    "arcs": [SQUARE],
}
ESRI = {
    "geometryType": "esriGeometryPolygon",
    "spatialReference": {"wkid": 4326},
    "fields": [{"name": "name", "type": "esriFieldTypeString"}],
    "features": [{"attributes": {"name": "a"}, "geometry": {"rings": [SQUARE]}}],
}


def test_real_files_are_read_as_gdal_reads_them(shared):
    for name in ("tokyo_municipalities", "us_states", "world_countries"):
        path = shared / f"data/zones/{name}.geojson"
        ours, theirs = read_boundaries(path), read_boundaries(geopandas.read_file(path))
        assert shapely.equals_exact(ours.parts, theirs.parts).all()
        assert all(ours.values(name).equals(theirs.values(name)) for name in theirs.properties)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 400), st.integers(0, 30), st.sampled_from(["", "null", "[]", "{}", '"x"', "1e999", "NaN"])
)
def test_damaged_geojson_is_read_or_refused_cleanly(world, start, length, filling):
    path = world.zones([{"name": "a", "pop": 1}, {"name": "b", "pop": 2}])
    text = path.read_text()
    path.write_text(text[:start] + filling + text[start + length :])
    try:
        assert np.isfinite(shapely.area(read_boundaries(path).parts)).all()
    except InputError as error:
        assert "zones.geojson" in str(error)


@pytest.fixture
def server():
    """A server on this machine that notes what it is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.asked, listening.url = [], f"http://127.0.0.1:{listening.server_port}"
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        yield listening
        listening.shutdown()


@pytest.mark.parametrize("kind", ["link", "url"])
def test_a_crs_that_is_a_link_is_not_followed(world, server, tmp_path, kind):
    link = {"crs": {"type": kind, "properties": {"href": server.url, "url": server.url}}}
    collection = json.loads(world.zones(["a"]).read_text())
    collection["features"][0]["geometry"] |= link
    for document in (collection, TOPOLOGY, ESRI):
        (tmp_path / "a.json").write_text(json.dumps(document | link))
        assert ids(tmp_path / "a.json") == ["a"]
    assert server.asked == []


def test_a_link_to_an_epsg_code_gives_the_code(save, world, server):
    path = save("a.geojson", crs=2236)
    link = {"type": "link", "properties": {"href": f"{server.url}/ref/epsg/2236/proj4/"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"crs": link}))
    assert read_boundaries(path).parts[0].area == pytest.approx(world.square(0).area, rel=1e-3)
    assert server.asked == []


@pytest.mark.parametrize("suffix", [".geojson", ".json", ".shp", ".gpkg", ".fgb"])
def test_a_file_that_is_a_pointer_in_disguise_is_refused(save, server, tmp_path, suffix):
    for target in (f"{server.url}/other.geojson", save("other.geojson")):
        layer = f'<OGRVRTLayer name="other"><SrcDataSource>{target}</SrcDataSource></OGRVRTLayer>'
        path = save(f"folder/zones{suffix}")
        path.write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
        with zipfile.ZipFile(tmp_path / "zones.zip", "w") as archive:
            archive.write(path, path.name)
        for source in (path, path.parent, tmp_path / "zones.zip"):
            with pytest.raises(InputError):
                ids(source)
        path.unlink()
    assert server.asked == []


def test_a_geopackage_table_that_is_another_file_is_refused(save):
    other, path = save("other.shp").with_suffix(""), save("zones.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        table = f"CREATE VIRTUAL TABLE other USING VirtualShape('{other}', 'UTF-8', 4326)"
        database.execute("INSERT INTO sqlite_master VALUES ('table', 'other', 'other', 0, ?)", [table])
    with pytest.raises(InputError, match="plain tables"):
        ids(path)


def test_a_coordinate_system_that_names_a_file_is_refused(save, tmp_path):
    (tmp_path / "systems").write_text("<1> +proj=longlat +datum=WGS84 <>")
    init = f"+init={tmp_path}/systems:1"
    shapefile, package, geojson = (save(f"zones.{suffix}") for suffix in ("shp", "gpkg", "geojson"))
    wkt = shapefile.with_suffix(".prj").read_text()[:-1] + f',EXTENSION["PROJ4","{init}"]]'
    shapefile.with_suffix(".prj").write_text(wkt)
    with closing(sqlite3.connect(package)) as database, database:
        database.execute("UPDATE gpkg_spatial_ref_sys SET definition = ?", [wkt])
    geojson.write_text(json.dumps(json.loads(geojson.read_text()) | {"crs": {"properties": {"name": init}}}))
    (tmp_path / "esri.json").write_text(json.dumps(ESRI | {"spatialReference": {"wkt": wkt}}))
    for path in (shapefile, package, geojson, tmp_path / "esri.json"):
        with pytest.raises(InputError, match="refers to another file"):
            ids(path)


@pytest.mark.slow
def test_no_datum_grid_is_downloaded_even_where_proj_may(save, server, tmp_path):
    path = save("nad27.gpkg", crs=4267)
    program = (
        "import sys, pyproj; from hometown.io.zones.files import read_boundaries; "
        "read_boundaries(sys.argv[1]); assert pyproj.network.is_network_enabled()"
    )
    online = {
        "PROJ_NETWORK": "ON",
        "PROJ_NETWORK_ENDPOINT": server.url,
        "PROJ_USER_WRITABLE_DIRECTORY": str(tmp_path),
    }
    subprocess.run([sys.executable, "-c", program, path], env=os.environ | online, check=True)
    assert server.asked == []


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".fgb"])
def test_a_system_may_name_an_installed_grid_but_no_path(save, tmp_path, suffix):
    mercator = "+proj=merc +a=6378137 +b=6378137 +wktext +nadgrids=@null"
    assert sorted(ids(save(f"zones{suffix}", crs=mercator))) == ["a", "b"]
    for version in ("WKT1_GDAL", "WKT2_2019"):
        check_crs_text(pyproj.CRS("+proj=longlat +ellps=bessel +nadgrids=BETA2007.gsb").to_wkt(version), "a")
        with pytest.raises(InputError, match="another file"):
            check_crs_text(
                pyproj.CRS(f"+proj=longlat +ellps=bessel +nadgrids={tmp_path}/a").to_wkt(version), "a"
            )


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".fgb", ".geojson"])
def test_a_download_that_was_cut_off_is_refused(save, suffix):
    path = save(f"zones{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(InputError, match=r"cut off|not a readable"):
        ids(path)


def kml(body, *, before=""):
    return f'<?xml version="1.0" encoding="UTF-8"?>{before}<kml xmlns="http://www.opengis.net/kml/2.2">{body}</kml>'


def kml_polygon(*rings):
    sides = ["outer", *["inner"] * len(rings)]
    return "<Polygon>{}</Polygon>".format(
        "".join(
            f"<{side}BoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing></{side}BoundaryIs>"
            for side, ring in zip(sides, rings, strict=False)
        )
    )


def test_kml_is_read_as_gdal_reads_it(tmp_path):
    shapes = [
        shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2),
        shapely.box(4, 0, 5, 1) | shapely.box(6, 0, 7, 1),
    ]
    table = geopandas.GeoDataFrame(
        {"Name": ["São Brás", "A & B"], "pop": [10, 20]}, geometry=shapes, crs=4326
    )
    table.to_file(path := tmp_path / "zones.kml", driver="KML")
    if "SimpleData" not in path.read_text(encoding="utf-8"):
        pytest.skip("this GDAL writes no other properties to KML")
    with zipfile.ZipFile(tmp_path / "packed.kmz", "w") as archive:
        archive.write(path, "doc.kml")
        archive.writestr("files/icon.png", b"")
    for source in (path, tmp_path / "packed.kmz"):
        zones = open_zones(source, zone_id=None, population="pop")
        assert zones.table["zone", "population"].rows() == [("São Brás", 10), ("A & B", 20)]
        assert shapely.equals(zones.outlines(zones.table["key"].to_numpy()), shapes).all()


def test_kml_as_people_draw_it(tmp_path):
    ring = kml_polygon("\n 0, 0, 5\t1,0,5 1,1,5 0,1,5 ")
    pin = "<Placemark><name>Pin</name><Point><coordinates>0,0</coordinates></Point></Placemark>"
    data = '<ExtendedData><Data name="ward"><value>01</value></Data></ExtendedData>'
    mark = f"<Placemark><name><![CDATA[<b>]]></name>{data}{ring}</Placemark>"
    body = f'<Folder xsi:loose="prefix">{pin}{mark}</Folder>'
    (path := tmp_path / "drawn.KML").write_text("\n" + kml(body))
    assert (ids(path), ids(path, "ward")) == (["<b>"], ["01"])


def test_kml_opens_nothing_else(server, tmp_path):
    address, requests = server.url, server.asked
    (secret := tmp_path / "secret.txt").write_text("secret")
    polygon = kml_polygon("0,0 1,0 1,1")
    mark = f"<Placemark><name>{{}}</name><styleUrl>{address}#a</styleUrl>{polygon}</Placemark>"
    link, path = f"<NetworkLink><Link><href>{address}</href></Link></NetworkLink>", tmp_path / "zones.kml"
    path.write_text(kml(link + mark.format("A")))
    assert ids(path) == ["A"]
    for text, cause in {
        kml(link): "links are not followed",
        kml(mark.format("&x;"), before=f'<!DOCTYPE kml [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'): "DOCTYPE",
        kml(mark.format("A"))[:-20]: "not a readable KML",
        kml(f"<Placemark>{kml_polygon('0,0 1 x,1')}</Placemark>"): "coordinate",
    }.items():
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            ids(path)
    assert not requests
