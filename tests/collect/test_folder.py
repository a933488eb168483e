import json
import os
import random
import subprocess
import sys
from datetime import date

import pytest
from collect.kills import DYING, states_on_disk
from collect.stand_in import all_ids, in_panama, listed_authors, saved_ids, saved_posts, timeline_ids

from hometown import InputError
from hometown.collect.folder import PageFiles

DYING_RUN = (
    DYING
    + """
collect_posts(sys.argv[2], country="PA", start="2021-01-01", end="2021-03-31", max_posts=100_000, yes=True,
              api_url=sys.argv[3], clock=clock)
"""
)


def test_runs_killed_at_random_points_lose_nothing_and_repeat_a_page_at_most(collect, service, folder):
    service.page_size, service.gap_s, service.window_limit = 25, 0, 10_000
    rng, kills = random.Random(8), 8
    for _ in range(kills):
        arguments = [sys.executable, "-c", DYING_RUN, str(rng.randint(3000, 9000)), folder, service.url]
        assert subprocess.run(arguments, capture_output=True).returncode == 9
    assert len(saved_posts(folder)) > len(in_panama(service.posts))
    collect()
    asked = [str(request.parameters) for request in service.requests]
    assert len(asked) - len(set(asked)) <= kills
    assert len(saved_posts(folder)) == len(all_ids(service.posts)) + len(in_panama(service.posts))
    assert saved_ids(folder) == all_ids(service.posts)


def test_every_state_a_kill_can_leave_is_readable_and_resumes_to_the_same_sample(
    collect, service, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("hometown.collect.folder.BUNDLE_PAGES", 2)
    service.window_limit = 10_000
    states = states_on_disk(lambda: collect(max_posts=800), folder, service, tmp_path / "copies")
    first_run = list(service.requests)
    assert len(states) > 50
    for copy, sent in states:
        held = saved_ids(copy)
        if (copy / "_authors.csv").exists():
            whole = {author for author, timeline in listed_authors(copy).items() if timeline}
            assert timeline_ids(service.posts, whole) <= held
        before = len(service.requests)
        service.clock.sleep(1)
        collect(folder=copy, max_posts=800)
        bought = sum(
            len(request.posts) for request in first_run[: max(0, sent - 1)] + service.requests[before:]
        )
        assert bought <= len(saved_posts(folder))  # so only the page in flight was bought again
        assert sorted(map(str, saved_posts(copy))) == sorted(map(str, saved_posts(folder)))
        assert listed_authors(copy) == listed_authors(folder)
        assert not list(copy.glob(".*"))


def test_a_line_of_the_journal_torn_by_a_crash_costs_one_page(collect, service, folder, monkeypatch):
    monkeypatch.setattr(PageFiles, "bundle", lambda _: None)
    held, requests = collect(), len(service.requests)
    journal = folder / "_journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    assert collect() == collect() == held
    again = [post for request in service.requests[requests:] for post in request.posts]
    assert again == service.requests[requests - 1].posts


def test_many_pages_end_in_few_private_files(collect, service, folder, monkeypatch):
    monkeypatch.setattr("hometown.collect.folder.BUNDLE_BYTES", 500_000)
    service.page_size = 50
    collect()
    assert len(service.searches) > 35 and 2 <= len(list(folder.glob("pages-*.jsonl"))) <= 3
    assert saved_ids(folder) == all_ids(service.posts)
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"country": "CR"}, "`country` PA"),
        ({"country": None, "bbox": (0, 0, 0.1, 0.1)}, "`country` PA, no `bbox`"),
        ({"start": "2021-01-02"}, "`start` 2021-01-01"),
        ({"end": "2021-03-30"}, "`end` 2021-04-01T00:00:00Z"),
        ({"lang": "es"}, "no `lang`"),
        ({"seed": 1}, "`seed` 0"),
        ({"max_posts": 200_000}, "`max_posts` 100000"),
        ({"max_posts": 50_000, "extend": True}, "`max_posts` 100000"),
        ({"max_posts": 200_000, "seed": 1, "extend": True}, "`seed` 0"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(collect, service, folder, changes, named):
    collect()
    requests, files = len(service.requests), {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(InputError, match=f"other settings .*{named}"):
        collect(**changes)
    assert len(service.requests) == requests
    assert {file: file.read_bytes() for file in folder.iterdir()} == files


def test_the_same_settings_spelt_another_way_resume(collect):
    assert collect(lang="es,en") == collect(country="pa", lang=["EN", "es"], start=date(2021, 1, 1))


def test_a_second_run_on_a_busy_folder_is_refused(collect, service, folder):
    def meanwhile(_):
        with pytest.raises(InputError, match="another run"):
            collect()
        return True

    collect(yes=False, confirm=meanwhile)
    assert saved_ids(folder) == all_ids(service.posts)


def test_a_folder_of_other_files_is_left_alone(collect, service, folder):
    folder.mkdir()
    (folder / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        collect()
    with pytest.raises(InputError, match="this is a file"):
        collect(folder=folder / "thesis.txt")
    assert [file.name for file in folder.iterdir()] == ["thesis.txt"] and service.requests == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("_collection.json", json.dumps({"format": 2, "settings": {}}), "Upgrade Hometown"),
        ("_collection.json", "{", "damaged"),
        ("_journal.jsonl", "nonsense\n", "line 1: damaged"),
        ("_journal.jsonl", None, "journal lacks pages"),
        ("pages-*", None, "page 1 is missing"),
    ],
)
def test_a_damaged_folder_is_refused_rather_than_bought_again(collect, service, folder, name, content, cause):
    collect()
    requests, (file,) = len(service.requests), folder.glob(name)
    if content is None:
        file.unlink()
    else:
        file.write_text(content)
    with pytest.raises(InputError, match=cause):
        collect()
    assert len(service.requests) == requests
