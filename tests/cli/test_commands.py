"""Commands are made from the public functions' declarations."""

import re
from pathlib import Path

import pytest

import hometown
from hometown.api.keywords import keywords_of
from hometown.core.messages import flag_of


@pytest.fixture(autouse=True)
def posts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("posts.csv").write_text(
        "who,time,lat,lon\na,2015-03-02T23:00Z,51.5,-0.1\nb,2016-03-02T23:00Z,51.5,-0.2\n"
    )


@pytest.mark.parametrize("command", ["homes", "areas", "nationals"])
def test_help_has_a_flag_for_every_keyword(cli, command):
    flags = set(re.findall(r"--[a-z-]+", cli(command, "--help").out))
    assert flags >= {flag_of(name) for name in keywords_of(getattr(hometown, f"find_{command}"))} - {
        "--source"
    }


def test_flags_reach_their_keywords(cli):
    options = ("--method", "night", "--column", "user=who", "--from", "2016-01-01")
    assert cli("homes", "posts.csv", *options, "-o", "homes.csv").status == 0
    assert Path("homes.csv").read_text().splitlines()[1:] == ["b,51.5,-0.2,,found,"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--min-probability", 2), 2, "between 0 and 1"),
        (("--method", "magic"), 2, "magic"),
        (("--column", "who"), 2, "FIELD=NAME"),
        (("--epochs", 3), 2, "--epochs"),
        (("--threshold", 0.5), 1, "--threshold applies only to `--method cascade`"),
    ],
)
def test_bad_usage_is_told_in_flags(cli, options, status, message):
    ran = cli("homes", "posts.csv", "-o", "homes.csv", *options)
    assert ran.status == status
    assert message in ran.err


@pytest.mark.parametrize("inputs", [("posts.csv",), ("*.csv",), (".",), ("x.csv", "--bot-apps", "posts.csv")])
def test_no_input_is_overwritten_however_it_is_named(cli, inputs):
    assert "also an input" in cli("homes", *inputs, "-o", "posts.csv").err


def test_two_outputs_cannot_share_a_file(cli):
    assert "Name two files" in cli("areas", "posts.csv", "-o", "a.csv", "--export-lexicon", "./a.csv").err
