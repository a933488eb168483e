"""The README's examples run, and the docs' links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import hometown

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands_of(page):
    return re.findall(r"^hometown (?!demo)(.*)", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)


def names_after_python_of(page):
    text, names = (ROOT / page).read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    return names


def test_the_readme_and_the_homes_guide_run_on_the_demo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("demo").status == 0
    assert names_after_python_of("README.md")["states"]["share"].sum() == pytest.approx(1, abs=0.01)
    monkeypatch.chdir("hometown-demo")
    stand_ins = {
        "jetstream.jsonl profiles.jsonl": "bios.parquet",
        "RC_2026-06.zst": "bios.parquet",
        "statuses.jsonl": "bios.parquet",
        "tweets/": "opinion/posts.csv",
        "geotags.parquet": "posts.parquet",
        "districts.geojson": "zones.geojson",
    }
    counts = [command for command in commands_of("README.md") if not command.startswith("collect")]
    assert len(counts) == 5
    for command in counts + commands_of("docs/homes.md"):
        ran = cli(*shlex.split(re.sub("|".join(stand_ins), lambda name: stand_ins[name[0]], command)))
        assert ran.status == 0, ran.err
    assert names_after_python_of("docs/homes.md")["homes"].height == 3_000


@pytest.mark.slow
def test_the_guide_to_figures_runs_on_the_demo(cli, tmp_path, monkeypatch):
    assert cli("demo", tmp_path / "demo").status == 0
    monkeypatch.chdir(tmp_path / "demo")
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    assert cli(*shlex.split(re.search(r"^hometown (.*)", text, re.MULTILINE)[1])).status == 0
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert Path("map.pdf").exists() and Path("residents.pdf").exists()


def test_the_api_page_has_every_public_name():
    assert anchors(ROOT / "docs" / "api.md") >= {name.lower() for name in hometown.__all__}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
