"""Whether two zones differ, as the page answers it."""

import re

import numpy as np
import polars as pl
import pytest
from report.publications import MARKUP, count_table, publication
from scipy.stats import binomtest

from hometown.report.outputs import publish


def with_wilson(table, column, counts, totals):
    bounds = [binomtest(*pair).proportion_ci(method="wilson") for pair in zip(counts, totals, strict=True)]
    low, high = np.transpose(bounds)
    return table.with_columns(
        **{column: np.divide(counts, totals), f"{column}_low": low, f"{column}_high": high}
    )


def opened(tab, path, table, measure):
    publish(publication(table, table["zone"].to_list(), measure=measure), path / "page.html")
    tab.open(path / "page.html")


def answer(tab, *labels):
    for place, label in enumerate(labels):
        choice = f"document.querySelectorAll('select')[{place}]"
        tab.run(f"{choice}.selectedIndex = [...{choice}.options].findIndex(({{text}}) => text === {label!r})")
        tab.run(f"{choice}.dispatchEvent(new Event('change', {{bubbles: true}}))")
    return tab.text(".comparison output")


def test_two_rates_are_compared_as_in_newcombes_paper_and_the_largest_zones_lead(tab, tmp_path):
    # Examples (a) and (b) of Newcombe (1998), Statistics in Medicine 17, 873-890, by his method 10.
    counts, totals = [9, 56, 3, 48], [10, 70, 10, 80]
    table = count_table(
        dict(zip(["Tiny", "Alpha", "Small", MARKUP], counts, strict=True)), all_accounts=pl.Series(totals)
    )
    opened(tab, tmp_path, with_wilson(table, "rate", counts, totals), "rate")
    assert tab.text("tbody td") == MARKUP
    assert answer(tab) == (
        f"The rate is clearly higher in Alpha (80.0%) than in {MARKUP} (60.0%). "
        "The gap is 20.0 points (95% interval 5.2 to 33.4)."
    )
    assert answer(tab, "Small", "Tiny").endswith("The gap is 60.0 points (95% interval 17.1 to 80.9).")
    assert answer(tab, "Alpha", "Tiny").startswith("The rate does not differ clearly between Tiny")
    assert answer(tab, "Alpha", "Alpha") == "Choose two different zones."


def test_shares_of_one_whole_are_not_taken_as_independent(tab, tmp_path):
    counts = [470, 420, 110]
    table = count_table(dict(zip("ABC", counts, strict=True)))
    opened(tab, tmp_path, with_wilson(table, "share", counts, [1_000] * 3), "share")
    drawn = np.random.default_rng(0).multinomial(1_000, np.divide(counts, 1_000), 100_000) @ [0.1, -0.1, 0]
    low, high = map(float, re.search(r"interval (\S+) to (\S+)\)", answer(tab)).groups())
    assert (low, high) == pytest.approx(np.quantile(drawn, [0.025, 0.975]), abs=0.15)
    assert "does not differ clearly" in answer(tab)
