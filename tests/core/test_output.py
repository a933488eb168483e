import json
import os
import stat
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown import InputError
from hometown.core.files import (
    check_output,
    guard_formulas,
    unguard_formulas,
    whole_file,
    write_parquet,
    write_table,
)


def test_formulas_become_text_and_plain_ids_stay(tmp_path):
    names = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\tx", "-17", "@ana_1", "007"]
    write_table(pl.DataFrame({"user": names}), tmp_path / "out.csv", private=True)
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)["user"].to_list()
    assert written == ["'=1+1", "'+x", "'-2+3", "'@SUM(A1)", "'\tx", "-17", "@ana_1", "007"]


@given(st.text("'=+-@1a ", max_size=4))
def test_guarding_can_be_undone(text):
    assert (
        pl.DataFrame({"text": [text]}).select(unguard_formulas(guard_formulas(pl.col("text")))).item() == text
    )


def test_geojson_has_longitude_first_and_no_geometry_for_unknowns(tmp_path):
    write_table(
        pl.DataFrame({"lat": [1.0, None], "lon": [2.0, None]}), tmp_path / "out.geojson", private=True
    )
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [feature["geometry"] for feature in features] == [{"type": "Point", "coordinates": [2, 1]}, None]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.geojson"])
def test_a_private_file_is_its_owners_alone(tmp_path, name):
    (tmp_path / name).write_text("older, and readable by all")
    write_table(pl.DataFrame({"lat": [1.0], "lon": [2.0]}), tmp_path / name, private=True)
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, failure, seen):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(seen), whole_file(path, private=False) as draft:
        draft.write_text("half")
        raise failure
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


@pytest.mark.parametrize("source", ["posts.csv", ".", "*.csv"])
def test_an_input_is_never_the_output(tmp_path, source):
    (tmp_path / "posts.csv").write_text("user")
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "posts.csv", inputs=[tmp_path / source])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_parquet_is_an_error_of_the_system():
    with pytest.raises(OSError, match=r"^No space left"):
        write_parquet(pl.DataFrame({"lat": [1.0]}), Path("/dev/full"))
