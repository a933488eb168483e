import logging
import pickle

import pytest

from hometown import InputError
from hometown.core.messages import flag_of, for_python, warn


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Lower --min-count, or (--from) and --to.", "Lower `min_count`, or (`start`) and `end`."),
        ("Try `--by areas` or `--min-count 0`.", 'Try `by="areas"` or `min_count=0`.'),
        ("Use `--column user=NAME`.", 'Use `columns={"user": ...}`.'),
        ("Leave it out with `--column lat=`.", 'Leave it out with `columns={"lat": ""}`.'),
        ("Run `hometown areas`.", "Run `hometown.find_areas()`."),
        (
            "`hometown train homes POSTS --known FILE --yes --method svm`",
            '`hometown.train("homes", ..., known=..., yes=True, method="svm")`',
        ),
    ],
)
def test_flags_become_keywords(written, in_python):
    assert for_python(written) == in_python


@pytest.mark.parametrize("text", ["a--b.csv: no such file.", "out/--old/x.csv", "--old.csv: bad", "`--cell`"])
def test_users_own_text_stays(text):
    assert for_python(text) == text


def test_a_keyword_and_its_flag_agree():
    for keyword in ("start", "columns", "min_count", "visited_end"):
        assert for_python(flag_of(keyword)) == f"`{keyword}`"


def test_an_error_keeps_both_forms_on_its_way_back_from_a_worker():
    error = pickle.loads(pickle.dumps(InputError("Give --known.")))
    assert (str(error), error.for_shell) == ("Give `known`.", "Give --known.")


def test_python_sees_keywords_and_the_shell_flags(caplog, cli, tmp_path):
    with caplog.at_level(logging.INFO, "hometown"):
        warn("See --zone-id.")
    assert caplog.messages == ["See `zone_id`."]
    assert "needs --model" in cli("homes", "posts.csv", "--method", "svm", "-o", tmp_path / "out.csv").err
