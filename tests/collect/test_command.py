import io

import pytest
from collect.stand_in import TOKEN, all_ids, authors_of, in_panama, listed_authors, saved_ids

PANAMA = ("--country", "PA", "--max-posts", 100_000)


def test_the_command_shows_both_estimates_and_no_secret(command, service, folder):
    ran = command(*PANAMA, "--yes")
    authors = len(authors_of(in_panama(service.posts)))
    assert ran.status == 0 and f"whole timelines of {authors} of {authors} authors" in ran.out
    assert ran.err.count("Estimated cost: $") == 2 and "profiles" in ran.err
    assert TOKEN not in ran.out + ran.err and "12000000" not in ran.out + ran.err
    assert saved_ids(folder) == all_ids(service.posts)


@pytest.mark.parametrize(
    ("typed", "stages", "said"),
    [
        ("y\nYes\n", 2, "Buy stage 2?"),
        ("y\nn\n", 1, "Stage 2 was declined"),
        ("y\n", 1, "add --yes"),
        ("\n", 0, "Stage 1 was declined"),
        ("", 0, "add --yes"),
    ],
)
def test_only_a_yes_buys_a_stage(command, service, monkeypatch, typed, stages, said):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    ran = command(*PANAMA)
    assert len({"from:" in request.parameters["query"] for request in service.searches}) == stages
    assert ran.status == (0 if stages == 2 else 1) and said in ran.err


def test_a_western_box_is_typed_with_its_minus_sign(command, service, folder):
    assert command("--bbox", "-80,8.5,-79,9.5", "--max-posts", 100_000, "--yes").status == 0
    assert set(listed_authors(folder)) == authors_of(in_panama(service.posts))


@pytest.mark.parametrize("place", [(), ("--country", "PA", "--bbox", "0,0,1,1"), ("--user", "someone")])
def test_the_place_is_the_only_way_to_select(command, service, place):
    assert command(*place, "--max-posts", 1000, "--yes").status == 2
    assert service.requests == []


def test_a_missing_token_stops_the_command_before_anything_is_made(command, folder, monkeypatch):
    monkeypatch.delenv("X_BEARER_TOKEN")
    ran = command(*PANAMA, "--yes")
    assert ran.status == 1 and "X_BEARER_TOKEN is not set" in ran.err and not folder.exists()
