import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hometown.areas.claims import at_places, at_points, together
from hometown.areas.gazetteer.places import places

POINTS = {"Houston": (29.76, -95.36), "Dallas": (32.78, -96.8), "Paris": (48.85, 2.35)}


def tagged(name, probability):
    lat, lon = POINTS[name]
    return at_points(
        pl.DataFrame({"row": 0, "evidence": name, "lat": lat, "lon": lon, "probability": probability})
    )


def said(code, probability):
    return at_places(
        places().filter(code=code).select("place", row=0, evidence=pl.lit(code), probability=probability)
    )


def test_two_sources_by_hand():
    # Texas alone 0.8 × 0.5, Paris alone 0.2 × 0.5, and neither as much.
    assert together(said("US-TX", 0.8), tagged("Paris", 0.5))["probability"].to_list() == pytest.approx(
        [4 / 6, 1 / 6]
    )
    # Houston also gets both, 0.8 × 0.5, over the tenth of the time that they would agree by chance.
    assert together(said("US-TX", 0.8), tagged("Houston", 0.5))["probability"].to_list() == pytest.approx(
        [4 / 46, 41 / 46]
    )


@given(st.sampled_from([*POINTS]), st.sampled_from(["US-TX", "US", "FR"]), st.floats(0.01, 0.99))
def test_the_order_does_not_matter_and_what_is_certain_stays_so(town, code, probability):
    one, other = said(code, probability), tagged(town, 0.6)
    forth, back = (together(*pair).sort("evidence")["probability"] for pair in ((one, other), (other, one)))
    assert forth.to_list() == pytest.approx(back.to_list()) and forth.sum() < 1
    assert together(one, tagged(town, 1.0))["evidence", "probability"].rows() == [(town, 1)]
