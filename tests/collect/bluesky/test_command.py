"""`hometown collect --network bluesky`, from an empty folder to a map."""

import io
from collections import Counter

import polars as pl
import pytest
from collect.bluesky.network import CITIES, is_german, simulated_network


def test_an_empty_folder_becomes_a_map_with_no_login_and_no_question(command, cli, sky, folder, tmp_path):
    sky.hold(simulated_network(accounts=400, events=1200))
    ran = command("--minutes", 5, "--lang", "de")
    posts = sky.network.standing(minutes=5, wanted=is_german)
    authors = {uri.split("/")[2] for uri, _ in posts}
    assert ran.status == 0 and f"{len(posts):,} posts, the profiles of {len(authors)} authors" in ran.out
    assert "did:" not in ran.out + ran.err and "--follows 100" in ran.err
    for output in ("map.png", "counts.csv"):
        ran = cli("count", folder, "--zones", "regions", "-o", tmp_path / output)
        assert ran.status == 0, ran.err
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    truth = Counter(sky.network.accounts[did].bio.split()[2] for did in authors)
    shares = pl.read_csv(tmp_path / "counts.csv")["share"].drop_nulls().top_k(len(CITIES)).sort()
    assert shares.to_list() == pytest.approx(
        [count / len(authors) for count in sorted(truth.values())], abs=0.05
    )


@pytest.mark.parametrize(("typed", "status", "said"), [("y\n", 0, "Run stage 3?"), ("", 1, "add --yes")])
def test_a_further_stage_says_its_size_and_asks(command, sky, monkeypatch, typed, status, said):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    ran = command("--minutes", 5, "--recent-posts", 50)
    assert ran.status == status and said in ran.err and "requests, which take" in ran.err
    assert bool(sky.asked("getAuthorFeed")) == (status == 0)


def test_authors_of_takes_several_files(command, sky, tmp_path):
    shown = [did for did, account in sky.network.accounts.items() if account.is_shown]
    for number in range(2):
        (tmp_path / f"{number}.csv").write_text(f"wer,text\n{shown[number]},Regen\n")
    ran = command("--authors-of", tmp_path / "0.csv", tmp_path / "1.csv", "--column", "user=wer")
    assert ran.status == 0 and "profiles of 2 authors" in ran.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "either --minutes"),
        (("--minutes", 5, "--authors-of", "posts.csv"), "either --minutes"),
        (("--authors-of", "posts.csv", "--lang", "de"), "select from the stream"),
        *((("--minutes", minutes), "above 0") for minutes in (0, "nan", "inf")),
        (("--minutes", 5, "--follows=-1"), "whole number"),
        (("--minutes", 5, "--lang", "de&dids=x"), "language codes"),
        (("--minutes", 5, "--matching", "(regen"), "regular expression"),
        (("--minutes", 5, "--from", "gestern"), "not a date"),
        (("--minutes", 5, "--country", "DE"), "--country is only for `--network x`"),
        (("--minutes", 5, "--to", "2027-01-01"), "--to is only for"),
        (("--minutes", 5, "--user", "someone"), "--user"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(command, sky, folder, arguments, cause):
    ran = command(*arguments)
    assert ran.status in (1, 2) and cause in ran.err
    assert not folder.exists() and sky.requests == sky.connections == []


def test_forgetting_the_network_is_told(cli, sky, folder):
    ran = cli("collect", folder, "--minutes", 5, "--api-url", sky.api_url, "--stream-url", sky.stream_url)
    assert ran.status == 2 and "--minutes is only for `--network bluesky`" in ran.err
