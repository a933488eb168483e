import re
from collections import Counter

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from hometown.areas.tokens import Phrases, Tokens, tokenise


def spelled(texts, **options):
    tokens = tokenise(pl.Series(texts, dtype=pl.String), **options)
    return list(zip(tokens.post.tolist(), tokens.terms["word"][tokens.term], strict=True))


def test_spaced_and_unspaced_scripts_in_one_text():
    found = spelled(["Hi @bob #Rain https://x.example/a ☔️雨が降る", None, "Дождь"])
    assert [word for _, word in found] == [
        "hi",
        "rain",
        "☔",
        "雨",
        "雨が",
        "が",
        "が降",
        "降",
        "降る",
        "る",
        "дождь",
    ]
    assert found[-1][0] == 2


@given(st.lists(st.text("abéЖ9 .-雨傘\n", max_size=12), max_size=5))
def test_agrees_with_a_regular_expression(texts):
    expected = [
        (post, word)
        for post, text in enumerate(texts)
        for word in re.findall("[abéж9]+|[雨傘]", text.lower())
    ]
    assert spelled(texts, pairs=False) == expected
    single = tokenise(pl.Series(texts, dtype=pl.String)).without_pairs()
    assert list(zip(single.post, single.terms["word"][single.term], strict=True)) == expected


@given(
    st.lists(st.sampled_from(["http", "HTtP", "s", "S", "://", "@", "＠", "h", "é", "_", "9", " ", "/"])).map(
        "".join
    )
)
def test_links_and_names_go_as_by_a_regular_expression(text):
    plain = re.sub(r"https?://[!-~]+|[@＠][A-Za-z0-9_]+", " ", text.lower())
    assert [word for _, word in spelled([text])] == re.findall("[a-zé9]+", plain)


@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=6), min_size=2, max_size=6), st.randoms())
def test_taking_joining_and_counting_keep_each_texts_words(texts, random):
    order = np.array(random.sample(range(len(texts)), len(texts)))
    tokens = tokenise(pl.Series([" ".join(words) for words in texts]))
    joined = Tokens.concat([tokens.take(order[:1]), tokens.take(order[1:])])
    count, term, offsets = joined.counts(np.arange(len(texts) + 1))
    for text, start, end in zip(order, offsets, offsets[1:], strict=False):
        words = joined.terms["word"][term[start:end]]
        assert dict(zip(words, count[start:end], strict=True)) == Counter(texts[text])


def test_codes_are_the_published_fnv_1a_because_models_store_them():
    assert tokenise(pl.Series(["a FOOBAR"])).codes.tolist() == [0xAF63DC4C8601EC8C, 0x85944171F73967E8]


def test_phrases_match_longest_first_and_never_across_posts():
    listed = ["New York", "York", "New York City", "東京"]
    phrases, numbers = Phrases.of(pl.Series(listed))
    texts = pl.Series(["in NEW-YORK city, not york", "new", "york and yorkshire", "今日は東京です"])
    posts, found = phrases.find(tokenise(texts, pairs=False))
    names = [listed[numbers.tolist().index(number)] for number in found]
    assert list(zip(posts, names, strict=True)) == [
        (0, "New York City"),
        (0, "York"),
        (2, "York"),
        (3, "東京"),
    ]
