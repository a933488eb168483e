import numpy as np
import polars as pl
import pytest

from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context
from hometown.areas.methods.published.baselines import PostVote, WordSum
from hometown.areas.methods.published.method import LexiconOptions
from hometown.io.posts.corpus import open_corpus

TRAINING = pl.DataFrame({"user": ["a", "a", "b", "other"], "text": ["tea tea", "tea bay", "tea fog", "fog"]})
LABELLED = pl.DataFrame({"user": ["a", "b"], "area": [0, 1]})
ASKED = pl.DataFrame({"row": [0, 0, 0, 0, 1], "text": ["tea", "tea", "fog fog fog", "unseen", "unseen"]})


def scores(method, **options):
    candidates = CandidateAreas(pl.DataFrame({"lat": [0.0, 1, 2], "lon": 0.0}))
    with open_corpus(TRAINING, ["text"], {}) as corpus:
        context = Context(corpus.posts, None, candidates)
        return method.load(method.fit(context, LABELLED, LexiconOptions(**options)).save(), context).scores(
            ASKED, 2
        )


def test_word_sum_adds_each_words_share_of_uses():
    assert scores(WordSum)[0] == pytest.approx([2 * 0.75, 2 * 0.25 + 3, 0])


def test_post_vote_gives_each_post_one_vote():
    assert scores(PostVote)[0].tolist() == [2, 1, 0]


@pytest.mark.parametrize("method", [WordSum, PostVote])
def test_an_account_with_no_known_word_has_no_answer(method):
    assert np.isneginf(scores(method)[1]).all()


def test_a_lexicon_keeps_only_the_weather_posts():
    assert scores(WordSum, lexicon=["fog"])[0].tolist() == [0, 3, 0]
