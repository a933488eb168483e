"""Models that a release wrote must open, and answer as they did, in every later one.

Never regenerate these files. Each was fitted to the simulated corpus beside it, and `answers.json` holds
the answers of the release that wrote them. A new format gets a folder of its own.
"""

import json
from pathlib import Path

import pytest

import hometown

HERE = Path(__file__).parent
FINDERS = {"homes": hometown.find_homes, "areas": hometown.find_areas, "nationals": hometown.find_nationals}


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.model")), ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did(path):
    kind = hometown.load_model(path).kind
    found = FINDERS[kind](path.with_name(f"{kind}.parquet"), model=path).sort("user")
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    assert found["probability"].fill_null(0).head(len(expected)).to_list() == pytest.approx(
        expected, abs=0.01
    )
