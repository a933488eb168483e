import json

import polars as pl
import pytest

from hometown.simulate.regions import simulate_region


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("region")
    for name, table in simulate_region(300, posts_each=30, days=20)._asdict().items():
        table.write_csv(folder / f"{name}.csv")
    return folder


@pytest.mark.parametrize("method", ["default", "word-sum"])
def test_a_trained_model_gives_the_answers_of_a_direct_run(cli, files, tmp_path, method):
    posts = [files / "posts.csv", "--weather", files / "weather.csv", "--stations", files / "stations.csv"]
    assert cli("areas", *posts, "--method", method, "-o", tmp_path / "direct.csv").status == 0
    assert cli("train", "areas", *posts, "--method", method, "-o", tmp_path / "model").status == 0
    ran = cli("areas", *posts, "--model", tmp_path / "model", "-o", tmp_path / "saved.csv")
    assert (ran.status, ran.out) == (0, "")
    strangers = pl.read_csv(files / "homes.csv").filter(~pl.col("geotags")).select("user")
    direct, saved = (
        pl.read_csv(tmp_path / f"{name}.csv").join(strangers, on="user").sort("user")
        for name in ("direct", "saved")
    )
    assert direct.equals(saved)
    assert direct["station"].n_unique() > 1
    assert (direct["probability"].count() > 0) == (method == "default")
    assert {(tmp_path / name).stat().st_mode & 0o077 for name in ("model", "saved.csv")} == {0}


def test_evaluate_prints_json_and_writes_a_report(cli, files, tmp_path):
    methods = ["--method", "default", "--method", "post-vote"]
    ran = cli(
        "evaluate",
        "areas",
        files / "posts.csv",
        *methods,
        "--folds",
        2,
        "--json",
        "--report",
        tmp_path / "r.html",
    )
    assert [row["method"] for row in json.loads(ran.out)["methods"]] == ["default", "post-vote"]
    assert "Precision@5" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("option", ["-o", "--export-lexicon"])
def test_no_output_replaces_an_input(cli, files, tmp_path, option):
    outputs = {"-o": tmp_path / "areas.csv", option: files / "stations.csv"}
    ran = cli("areas", files / "posts.csv", "--stations", files / "stations.csv", *sum(outputs.items(), ()))
    assert ran.status == 1
    assert "also an input" in ran.err
