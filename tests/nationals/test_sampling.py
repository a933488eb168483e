import polars as pl
import pytest

from hometown import InputError, sample
from hometown.nationals.sampling import sample_size


@pytest.mark.parametrize(
    ("confidence", "margin", "size"), [(0.95, 0.05, 385), (0.99, 0.05, 664), (0.95, 0.03, 1068)]
)
def test_sample_sizes_are_the_textbooks(confidence, margin, size):
    assert sample_size(confidence, margin) == size


@pytest.mark.parametrize("options", [{"confidence": 95}, {"margin": 0}, {"margin": 1e-300}, {"size": 0}])
def test_an_impossible_size_is_refused(counts, options):
    with pytest.raises(InputError):
        sample(counts, **options)


def test_the_draw_depends_on_the_seed_alone(timelines, counts):
    drawn = sample(timelines)
    assert drawn["user"].n_unique() == 385
    assert drawn.equals(sample(counts.reverse()))
    assert not drawn.equals(sample(counts, seed=1))


def test_a_larger_sample_begins_with_the_smaller(counts):
    assert sample(counts, size=200).head(50).equals(sample(counts, size=50))


def test_accounts_that_only_bot_apps_post_for_are_not_drawn():
    posts = pl.DataFrame({"user": ["a", "b", "b"], "text": ["x", "y", "z"], "bot": [True, True, False]})
    assert sample(posts)["user"].to_list() == ["b"]
