import polars as pl
import pytest

import hometown

PROFILES = ["Dublin, Ireland"] * 300 + ["Cork, Ireland"] * 100 + ["Leeds, UK"] * 100


@pytest.mark.parametrize(("zones", "rest"), [("regions", "GB-ENG"), ("regions:IE", "(outside)")])
def test_every_account_is_in_its_region_or_outside_the_chosen_ones(zones, rest):
    posts = pl.DataFrame({"user": range(len(PROFILES)), "profile_location": PROFILES})
    accounts = dict(pl.DataFrame(hometown.count(posts, zones=zones))["zone", "accounts"].rows())
    assert accounts.keys() == {"IE-D", "IE-CO", rest}
    parts = [accounts[zone] / sum(accounts.values()) for zone in ("IE-D", "IE-CO", rest)]
    assert parts == pytest.approx([0.6, 0.2, 0.2], abs=0.02)
