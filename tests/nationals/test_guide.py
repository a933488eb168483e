import re
import shlex
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs" / "nationals.md").read_text(encoding="utf-8")


def test_the_guides_commands_run(cli, timelines, truth, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    timelines.write_parquet("timelines.parquet")
    for name in ("first", "second", "third", "audit"):
        truth.slice(400 * (name == "audit"), 385).write_csv(f"{name}.csv")
    commands = re.findall(r"^hometown (?!demo)(.*)", GUIDE, re.MULTILINE)
    assert len(commands) > 5
    for command in commands:
        ran = cli(*shlex.split(command), *["--forests", 60] * ("forest-search" in command))
        assert ran.status == 0, ran.err


def test_the_guides_python_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], {})
    assert "after" in capsys.readouterr().out
