import re
import shlex
from pathlib import Path

import polars as pl
import pytest

DOCS = Path(__file__).parents[2] / "docs"


def commands_of(guide):
    text = (DOCS / guide).read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(r"^hometown (?!demo)(.*)", text, re.MULTILINE)


@pytest.mark.slow
def test_the_demo_finds_the_truth_and_the_guides_run_on_its_files(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli("demo")
    assert "simulated" in ran.out
    assert str(Path("hometown-demo", "report.html")) in ran.out
    assert float(re.search(r"within 100 m: ([\d.]+)%", ran.out)[1]) > 75
    shares = [re.findall(r"([\d.]+)%", line) for line in ran.out.splitlines() if line.count("%") == 3]
    assert len(shares) > 10
    assert all(abs(float(estimate) - float(truth)) < 4 for estimate, _, truth in shares)
    states = ran.out.partition("A simulated town")[0]
    assert "bios" in states and sum(line.count("%") == 3 for line in states.splitlines()) == 5
    assert pl.read_parquet("hometown-demo/bios.parquet").columns == ["user", "time", "text", "bio"]
    assert pl.read_csv("hometown-demo/known.csv").columns == ["user", "lat", "lon"]

    suggested = re.findall(r"Then try: hometown (.*)", ran.out)
    guides = {
        "": suggested,
        "hometown-demo": [
            command
            for guide in ("counting.md", "movement.md", "visitors.md", "displacement.md")
            for command in commands_of(guide)
        ],
        "hometown-demo/opinion": commands_of("rates.md"),
        "hometown-demo/areas": commands_of("areas.md") + commands_of("weather.md"),
        "hometown-demo/nationals": ["nationals timelines.parquet --known first.csv second.csv -o kept.csv"],
    }
    for folder, commands in guides.items():
        monkeypatch.chdir(tmp_path / folder)
        assert commands
        for command in commands:
            assert cli(*shlex.split(command)).status == 0, command
    for folder, guide in {"hometown-demo": "counting.md", "hometown-demo/opinion": "rates.md"}.items():
        monkeypatch.chdir(tmp_path / folder)
        exec(
            "\n".join(
                re.findall(r"```python\n(.*?)```", (DOCS / guide).read_text(encoding="utf-8"), re.DOTALL)
            ),
            names := {},
        )
        assert names["table"].height > 10


def test_the_demo_leaves_other_peoples_files_alone(cli, tmp_path):
    (tmp_path / "posts.parquet").write_text("mine")
    ran = cli("demo", tmp_path)
    assert (ran.status, "posts.parquet" in ran.err) == (1, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("posts.parquet", "mine")]
