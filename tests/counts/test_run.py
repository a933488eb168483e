import polars as pl
import pytest

import hometown


@pytest.fixture
def collect(world, plain_homes):
    """A collection of 10 accounts in zone a and 6 in zone b, given each group's `timeline`."""

    def folder(of_a, of_b):
        numbers = {user: number for number, user in enumerate(world.settle(0, 10) + world.settle(1, 6))}
        (path := world.folder / "collection").mkdir()
        world.posts().with_columns(pl.col("user").replace_strict(numbers)).write_parquet(
            path / "posts.parquet"
        )
        pl.DataFrame({"user": range(16), "timeline": [of_a] * 10 + [of_b] * 6}).write_csv(
            path / "_authors.csv"
        )
        return path

    return folder


def test_accounts_without_a_timeline_are_left_out_and_the_report_says_so(collect, world, cli):
    out, page = world.folder / "out.csv", world.folder / "report.html"
    command = ["count", collect(1, 0), "--zones", world.zones("ab"), "-o", out, "--report", page]
    assert "Left out about 5 collected" in cli(*command).err
    assert pl.read_csv(out).select("zone", "accounts").rows() == [("a", 10)]
    assert "540 set aside: by accounts whose timelines were not collected" in page.read_text(encoding="utf-8")
    assert cli(*command, "--all-authors").status == 0
    assert pl.read_csv(out)["accounts"].to_list() == [10, 5]


def test_a_collection_with_no_timelines_is_counted_with_a_warning(collect, world, cli):
    ran = cli("count", collect(0, 0), "--zones", world.zones("ab"), "-o", world.folder / "out.csv")
    assert "No timelines were collected" in ran.err
    assert pl.read_csv(world.folder / "out.csv")["accounts"].to_list() == [10, 5]


def test_the_list_of_authors_is_never_overwritten(collect, world):
    folder = collect(1, 0)
    with pytest.raises(hometown.InputError, match="also an input"):
        hometown.count(folder, zones=world.zones("ab"), output=folder / "_authors.csv")
