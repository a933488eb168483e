"""The posts that `--matching` selects, and how their words are kept from placing their authors."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import polars as pl

from hometown.core.errors import InputError
from hometown.core.lots import draw_lots
from hometown.core.partitions import Partitions

# What keyboards and capitals make of one letter or sign, beyond what NFKC and a regex's case folding undo.
_SPELLINGS = {
    **dict.fromkeys(["ı", "İ", "i\u0307"], "i"),
    **dict.fromkeys("ßẞ", "ss"),
    **dict(zip("άέήίόύώΆΈΉΊΌΎΏёЁ", "αεηιουω" * 2 + "ее", strict=True)),
    **dict(zip("أإآيىك", "اااییک", strict=True)),
    **dict.fromkeys("‘’ʼ′`", "'"),
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("‐‒–—−", "-"),
    # Unseen signs, and Arabic's stretching stroke and optional vowels.
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufe0f\ufeff\u0640", ""),
    **dict.fromkeys(map(chr, range(0x64B, 0x653)), ""),
}
# Of a pattern: an escape, a class in brackets, or a run of plain text.
_PIECE = re.compile(r"(\\.)|(\[\^?\]?(?:\\.|[^]])*\])|((?:[A-Za-z]?[^\x00-\x7f])+|.)", re.DOTALL)
_FLAGS = {re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
# The rest of a matching word, in the scripts that put spaces between words.
_REST_OF_WORD = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{Devanagari}\d_#@]*"
_WORD = r"[#@]?\w+"
# A word goes with the topic if it is this many times as common in the matching posts as in the others.
_LEAST_LIFT, _FEWEST_USES = 3, 5
# And if it is in this share of them. Rarer words are as often those of the places where the topic is common.
_LEAST_SHARE = 0.1
# A model knows a topic's words if they shift its accounts this far, beside what their other words do.
_TELLING_SHIFT = 0.2
# Of the matching posts, and of the others.
_SAMPLED_POSTS = 100_000


@dataclass(frozen=True)
class Topic:
    """A regular expression that finds a word however it was typed, in time proportional to the text."""

    pattern: str

    @classmethod
    def of(cls, pattern: str | re.Pattern[str]) -> Self:
        """From what a caller gave as `matching`."""
        text = pattern.pattern if isinstance(pattern, re.Pattern) else pattern
        if not isinstance(text, str):
            raise TypeError('matching must be one regular expression, such as "flu|fever".')
        flags = "".join(letter for flag, letter in _FLAGS.items() if getattr(pattern, "flags", 0) & flag)
        return cls(f"(?{flags}){text}" if flags else text)

    def __post_init__(self) -> None:
        try:
            matches_nothing = pl.DataFrame({"text": [""]}).select(self.matches()).item()
            pl.select(
                pl.lit("").str.contains(regex).alias(regex) for regex in (self.pattern, self._whole_words)
            )
        except pl.exceptions.ComputeError as error:
            cause = next(
                (line for line in str(error).splitlines() if line.startswith("error: ")),
                "error: it is too large",
            )
            raise InputError(
                f"--matching is not a usable regular expression: {cause.removeprefix('error: ')}."
            ) from None
        if matches_nothing:
            raise InputError("--matching matches an empty text, and so every post. Look for a stray | or *.")

    @cached_property
    def _regex(self) -> str:
        """The pattern, spelt as `_respelt` spells the posts. A space stands for any gap between words."""
        is_verbose = re.match(r"\(\?[a-z]*x", self.pattern)

        def respelt(piece: re.Match[str]) -> str:
            if piece[0] == " " and not is_verbose:
                return r"(?:\s+)"
            if piece[0].isascii() and piece[0] != "`":
                return piece[0]
            if piece[2]:
                return re.sub(r"[^\x00-\x7f]+|`", lambda letters: _literal(letters[0]), piece[2])
            # A quantifier that follows is of the last letter alone, also if that is respelt as two or none.
            text, last = _literal(piece[0].removeprefix("\\")), _literal(piece[0][-1])
            return f"{text.removesuffix(last)}(?:{last})" if text.endswith(last) else text

        return "(?i:" + _PIECE.sub(respelt, self.pattern) + "\n" * bool(is_verbose) + ")"

    @property
    def _whole_words(self) -> str:
        return f"{_REST_OF_WORD}{self._regex}{_REST_OF_WORD}"

    def matches(self) -> pl.Expr:
        """Whether a post's text matches."""
        return _respelt(pl.col("text")).str.contains(self._regex)

    def hidden_in(self, posts: Partitions, *, matching: int, others: int) -> Partitions:
        """The posts without the matching words, and without the words that go with those.

        Args:
            posts: With `user` and `text`.
            matching: About how many of them match.
            others: About how many do not.
        """
        step = partial(self._word_counts, _SAMPLED_POSTS / max(matching, 1), _SAMPLED_POSTS / max(others, 1))
        counts = pl.concat(posts.map(step, label="Finding the topic's words")).group_by("word").sum()
        on, off = pl.col("on_topic"), pl.col("off_topic")
        is_companion = (on >= _FEWEST_USES) & (on / on.sum() >= _LEAST_LIFT * (off + 1) / (off.sum() + 1))
        # The empty word counts the posts.
        is_companion &= (on >= _LEAST_SHARE * on.filter(word="").sum()) & (pl.col("word") != "")
        companions = counts.filter(is_companion)["word"]
        return posts.rewrite(partial(self.masked, companions), label="Masking the topic")

    def _word_counts(self, of_matching: float, of_others: float, posts: pl.DataFrame) -> pl.DataFrame:
        """In a sample of these parts of the posts, which is the same however they are partitioned."""
        users = posts["user"].unique()
        lot = pl.col("user").replace_strict(users, draw_lots(users), return_dtype=pl.Float64)
        lot = (lot + pl.col("text").str.len_bytes() * 0.6180339887) % 1
        sample = posts.filter(lot < max(of_matching, of_others)).with_columns(on_topic=self.matches())
        sample = sample.filter(lot < pl.when("on_topic").then(of_matching).otherwise(of_others))
        sample = sample.with_columns(_respelt(pl.col("text")))
        words = sample.select(
            "on_topic", word=pl.col("text").str.to_lowercase().str.extract_all(_WORD).list.concat(pl.lit(""))
        )
        words = words.explode("word").drop_nulls()
        return words.group_by("word").agg(pl.col("on_topic").sum(), off_topic=(~pl.col("on_topic")).sum())

    def masked(self, companions: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
        """Cut those words out of all posts, so that those who match lose no more than others do.

        If one was a handle, the post's mentions go too.
        """
        text, piece = pl.col("text"), pl.element()
        pieces = (
            pl.when(
                self.matches()
                | _respelt(text).str.to_lowercase().str.contains_any(pl.lit(companions).implode())
            )
            .then(_respelt(text))
            .str.replace_all(self._whole_words, " ")
            .str.extract_all(rf"{_WORD}|\W")
        )
        rest = pieces.list.filter(~piece.str.to_lowercase().is_in(companions.implode())).list.join("")
        posts = posts.with_columns(
            pl.coalesce(rest.str.strip_chars(), text), handles=text.str.count_matches("@", literal=True)
        )
        is_intact = text.str.count_matches("@", literal=True).eq_missing(pl.col("handles"))
        rows = pl.when(is_intact).then(pl.int_range(pl.len()))
        return posts.with_columns(pl.col("^(mentions|reply_to)$").gather(rows)).drop("handles")


def is_read_rightly(masked: pl.DataFrame, unmasked: pl.DataFrame, matching: pl.Series) -> bool:
    """Whether a saved model knows a topic's words, and they still mean what they did when it was trained.

    It knows them if they shift the accounts that use them. Their meaning holds unless the rest of those
    accounts' posts leans that way less than half as far as it then should.

    Args:
        masked: Each `user`, zone `key` and `probability`, without the topic's words.
        unmasked: The same with them.
        matching: The users with a post that matches.
    """
    from scipy.sparse import csr_array

    users, keys = (pl.concat([masked[name], unmasked[name]]).unique().sort() for name in ("user", "key"))
    if users.is_empty():
        return False
    without, within = (
        csr_array(
            (rows["probability"], (users.search_sorted(rows["user"]), keys.search_sorted(rows["key"]))),
            (len(users), len(keys)),
        )
        for rows in (masked, unmasked)
    )
    matches, sizes = users.is_in(matching.implode()).to_numpy().astype(float), within.sum(axis=0) + 1e-9
    plain, rates = (matches @ without + matches.mean()) / (without.sum(axis=0) + 1), matches @ within / sizes
    by_words, by_rest = rates - plain, plain - matches.mean()
    lean = without @ by_words
    lean -= lean.mean()
    seen, foreseen, noise = lean @ matches, lean @ (within @ rates), matches.var() * (lean @ lean)
    is_known = sizes @ by_words**2 > _TELLING_SHIFT**2 * (sizes @ by_rest**2)
    return bool(is_known and seen * foreseen + noise >= (foreseen**2 + noise) / 2)


def _respelt(text: pl.Expr) -> pl.Expr:
    """Text with one spelling for each letter and sign. Plain ASCII, which is most of it, is passed over."""
    odd = (
        pl.when(text.str.contains(r"[^\x00-_a-\x7f]")).then(text).str.replace_all("\u00b4", "'", literal=True)
    )
    return pl.coalesce(odd.str.normalize("NFKC").str.replace_many(_SPELLINGS), text)


def _literal(text: str) -> str:
    return pl.select(_respelt(pl.lit(text)).str.escape_regex()).item()
