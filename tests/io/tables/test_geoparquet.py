import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from pyproj import CRS

from hometown import InputError, read_posts

# The origin of EPSG:3035, by its definition.
DEGREES, METRES = (10, 52), (4_321_000, 3_210_000)


class Shapes(pa.ExtensionType):
    """GeoArrow's type, which Arrow writes as Parquet's own type for shapes."""

    def __init__(self, crs):
        self.crs = crs
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps({"crs": self.crs}).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage, serialized):
        return cls(json.loads(serialized)["crs"])


def write(path, point, crs, *, is_native=False, has_metadata=True):
    shapes = pa.array([shapely.Point(point).wkb])
    table = pa.table({"user": ["a"], "shape": Shapes(crs).wrap_array(shapes) if is_native else shapes})
    geo = {"primary_column": "shape", "columns": {"shape": {"encoding": "WKB", "crs": crs}}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)} if has_metadata else {}), path)
    assert ("Geometry" in str(pq.ParquetFile(path).schema)) == is_native
    return path


@pytest.mark.parametrize(
    ("point", "crs", "form"),
    [
        (DEGREES, CRS(4326).to_wkt(), {}),
        (METRES, CRS(3035).to_wkt(), {}),
        (METRES, CRS(3035).to_json_dict(), {"is_native": True}),
        (METRES, CRS(3035).to_json_dict(), {"is_native": True, "has_metadata": False}),
        (DEGREES, "OGC:CRS84", {"is_native": True, "has_metadata": False}),
    ],
    ids=["0.1 in degrees", "0.1 projected", "2.0", "Parquet's own type alone", "the same in degrees"],
)
def test_every_version_is_read(tmp_path, point, crs, form):
    posts = read_posts(write(tmp_path / "posts.parquet", point, crs, **form))
    assert posts.select("lon", "lat").row(0) == pytest.approx(DEGREES)


def test_an_unknown_reference_system_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match="no reference system that can be read"):
        read_posts(write(tmp_path / "posts.parquet", METRES, "the usual one"))
