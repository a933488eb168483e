import json

import polars as pl

from hometown.core.evaluation import Chart, EvaluationTables

NAME = "<b>night</b>"
EVALUATION = EvaluationTables(
    "homes",
    "Scored.",
    {"methods": pl.DataFrame({"method": [NAME], "accuracy": [0.5], "median_error_m": [float("nan")]})},
    [Chart("Curve", "x", "y", {NAME: [(0.0, 1.0), (1.0, 0.5)]})],
)


def test_json_has_rows_and_curves_and_no_nan():
    parsed = json.loads(EVALUATION.to_json())
    assert parsed["methods"] == [{"method": NAME, "accuracy": 0.5, "median_error_m": None}]
    assert parsed["curves"] == {"Curve": {NAME: [[0, 1], [1, 0.5]]}}
