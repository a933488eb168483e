import re

import polars as pl
import pytest

from hometown import Evaluation
from hometown.core.evaluation import Chart

NAME = "<b>night</b>"


def evaluation(*, error=0.02, low=0.05, accounts=1_000):
    methods = {
        "method": [NAME, "default"],
        "accounts": [accounts] * 2,
        "accuracy": [0.7, 0.84],
        "accuracy_low": [0.67, 0.81],
        "accuracy_high": [0.73, 0.86],
        "most_confident_80": [0.75, 0.9],
        "median_error_m": [float("nan"), 12.0],
        "calibration_error": [None, error],
    }
    pair = {"method": NAME, "against": "default", "difference": -0.14}
    differences = [pair | {"difference_low": -0.2, "difference_high": -low}]
    tables = {"methods": pl.DataFrame(methods), "differences": pl.DataFrame(differences)}
    return Evaluation(
        "homes", "Scored.", tables, [Chart("Curve", "x", "y", {NAME: [(0.0, 1.0), (1.0, 0.5)]})]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, f"“default” is best, with an accuracy of 84.0%, clearly ahead of “{NAME}” (70.0%); its prob"),
        ({}, "probabilities hold, to 2.0 points"),
        ({"low": -0.01}, "but not clearly ahead"),
        ({"error": 0.1}, "do not hold: they are off by 10.0 points"),
        ({"error": 0.1, "accounts": 60}, "may be chance"),
        ({"error": None}, "gives no probabilities"),
    ],
)
def test_the_verdict(options, words):
    assert words in evaluation(**options).verdict


def test_the_page_defines_its_terms_has_one_format_and_keeps_names_as_text(tmp_path):
    evaluation().write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert NAME not in page
    assert re.findall("<dt>(.*?)</dt>", page) == [
        "accuracy",
        "95% interval",
        "most confident N",
        "median error (m)",
        "calibration error",
        "difference",
    ]
    cells = re.findall("<td[^>]*>(.*?)</td>", page)
    assert cells[7:14] == ["default", "1,000", "84.0%", "81.0–86.0%", "90.0%", "12.0", "2.0 points"]
    assert cells[-2:] == ["-14.0 points", "-20.0 to -5.0 points"]


def test_a_notebook_and_a_prompt_show_the_verdict_and_the_scores():
    shown = evaluation()._repr_html_()
    assert "<td>&lt;b&gt;night&lt;/b&gt;</td>" in shown and NAME not in shown and "<html" not in shown
    assert repr(evaluation()).startswith("“default” is best") and "81.0–86.0%" in repr(evaluation())


@pytest.mark.parametrize(
    ("came_true", "others", "words"),
    [
        (0.8, {}, "cannot tell whether its probabilities hold"),
        (0.4, {}, "do not hold"),  # accounts with no home to find could only make this worse
        (0.8, {"all_labelled_accounts": pl.DataFrame({"accounts": [1_500]})}, "do not hold"),
    ],
)
def test_labels_that_all_have_a_home_cannot_show_that_a_method_is_too_unsure(came_true, others, words):
    calibration = Chart("Calibration", "x", "y", {"default": [(0.6, came_true)]}, diagonal=True)
    tables = evaluation(error=0.2).polars_tables | others
    assert words in Evaluation("homes", "Scored.", tables, [calibration]).verdict
