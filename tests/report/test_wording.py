import polars as pl

from hometown.report.tables import as_cells, number, percent


def test_zero_has_no_sign():
    assert (percent(-1e-17), number(-0.0), number(-0.25)) == ("0.0%", "0", "-0.25")


def test_booleans_are_yes_and_no():
    assert [cell.text for cell in as_cells(pl.DataFrame({"bot": [True, False]}))["bot"]] == ["yes", "no"]
