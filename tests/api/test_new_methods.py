"""The files of the contributors' page are all that new methods and a new kind of evidence need."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from homes.published.towns import hits, labelled_town

from hometown.simulate.regions import TOWNS

PAGE = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text(encoding="utf-8")

# One process runs every command, with one more folder in the packages of methods and of evidence.
SCRIPT = """
import contextlib, io, json, pydoc, sys
import hometown.areas.evidence, hometown.homes.methods
hometown.areas.evidence.__path__.append("evidence")
hometown.homes.methods.__path__.append("methods")
from hometown.cli.main import main

printed = [pydoc.render_doc(hometown.train)]
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(command.split()) == 0, command
    printed.append(out.getvalue())
print(json.dumps(printed))
"""


@pytest.mark.slow
def test_a_rule_and_a_trained_method_are_one_file_each(tmp_path):
    (tmp_path / "methods").mkdir()
    for name, code in re.findall(r"`homes/methods/(\w+\.py)`.*?```python\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / "methods" / name).write_text(code)
    posts, known = labelled_town(150, seed=1)
    posts.write_parquet(tmp_path / "posts.parquet")
    known.write_csv(tmp_path / "known.csv")
    labelled = "homes posts.parquet --known known.csv"
    commands = [
        "homes --help",
        "train homes --help",
        f"evaluate {labelled} --method logistic --method busiest-day --penalty 2 --folds 2 --json",
        f"train {labelled} --method logistic -o logistic.model",
        f"train {labelled} --method logistic --penalty 100 -o shrunk.model",
        "homes posts.parquet --model logistic.model --min-probability 0 -o logistic.csv",
        "homes posts.parquet --method busiest-day -o rule.csv",
    ]
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    python_help, find_help, train_help, evaluation, *_ = json.loads(ran.stdout)

    assert "penalty: For logistic. How far to shrink" in python_help
    assert "logistic" in find_help and "busiest-day" in find_help and "--penalty" not in find_help
    assert "--penalty" in train_help and "busiest-day" not in train_help
    logistic, rule = json.loads(evaluation)["methods"]
    assert (logistic["method"], rule["method"]) == ("logistic", "busiest-day")
    assert logistic["accuracy"] > rule["accuracy"] + 0.1
    assert (tmp_path / "logistic.model").read_bytes() != (tmp_path / "shrunk.model").read_bytes()
    assert hits(pl.read_csv(tmp_path / "logistic.csv"), known.drop_nulls()).mean() > rule["accuracy"] + 0.1
    assert hits(pl.read_csv(tmp_path / "rule.csv"), known.drop_nulls()).mean() == rule["accuracy"]


@pytest.mark.slow
def test_a_kind_of_evidence_with_a_field_of_its_own_is_one_file(tmp_path):
    (tmp_path / "evidence").mkdir()
    (tmp_path / "evidence/app.py").write_text(
        re.search(r"evidence/app\.py`.*?```python\n(.*?)```", PAGE, re.DOTALL)[1]
    )
    town = np.arange(300) % 3
    homes = TOWNS[town * 7].select("lat", "lon", user=pl.int_range(300))
    homes.select("user", app=pl.format("app {}", pl.Series(town))).write_csv(tmp_path / "posts.csv")
    homes.head(150).write_csv(tmp_path / "known.csv")
    commands = [
        "evaluate areas posts.csv --known known.csv --folds 2 --json",
        "train areas posts.csv --known known.csv -o app.model",
        "areas posts.csv --model app.model -o areas.csv",
    ]
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    alone = json.loads(json.loads(ran.stdout)[1])["evidence_alone"]
    assert [(row["evidence"], row["accuracy"]) for row in alone] == [("app", 1)]
    found = homes.tail(150).join(pl.read_csv(tmp_path / "areas.csv"), on="user")
    assert set(found["evidence"]) == {"app"} and ((found["lon"] - found["lon_right"]).abs() < 0.1).all()
