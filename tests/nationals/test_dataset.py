import polars as pl

import hometown
from hometown.api.datasets import for_nationals


def test_the_demos_labels_belong_to_the_guides_pages(caplog):
    posts, *labels, audit = for_nationals(0)
    assert not caplog.records
    found = hometown.find_nationals(posts, known=labels)
    for file, among in [*((file, None) for file in labels), (audit, found)]:
        page = hometown.sample(posts, among=among).with_row_index("number", offset=1)
        assert file.select("number", "user").rows() == page.rows()
    assert "identical" not in caplog.text


def test_the_demos_profiles_and_words_tell_who_is_a_national():
    posts, first, *_ = for_nationals(0)
    at_home = posts.group_by("user").agg(pl.col("profile_location").first().str.contains("Valdoria"))
    shares = dict(first.join(at_home, on="user").group_by("label").agg(pl.mean("profile_location")).rows())
    assert shares[0] < 0.2 and shares[1] > 0.6
    assert posts["text"].null_count() == 0
