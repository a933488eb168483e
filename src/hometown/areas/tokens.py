"""Splits text in any script into tokens, with no dictionary, and finds listed phrases among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.indexing import ranges
from hometown.core.arrays import Bools, Ints

_USUAL_TOKENS_A_TERM = 10
_MOST_BYTES = 2**30  # the kernels count in 31 bits
_TERMS = pl.Schema({"word": pl.String, "is_pair": pl.Boolean, "code": pl.UInt64})

_LONGEST = 8
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SIEVE_BITS = 23


@dataclass(frozen=True)
class Tokens:
    """Every token of some texts, in order, with repeats."""

    starts: Ints
    """Text `t` has the tokens from `starts[t]` up to `starts[t + 1]`."""
    term: NDArray[np.int32]
    """Each token's row in `terms`."""
    terms: pl.DataFrame
    """Each distinct `word`, whether it `is_pair` of characters, and its `code`.

    The code is a hash of the spelling. Models store it, so it must never change.
    """

    @property
    def codes(self) -> NDArray[np.uint64]:
        """Of the `terms`."""
        return self.terms["code"].to_numpy()

    @property
    def post(self) -> NDArray[np.int32]:
        """The position of each token's text."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    def find(self, wanted: Bools) -> tuple[Ints, Ints]:
        """The positions of the tokens whose terms are wanted, and those of their texts."""
        token = np.flatnonzero(wanted[self.term])
        return token, np.searchsorted(self.starts, token, "right") - 1

    def take(self, texts: Ints) -> Self:
        """The tokens of the texts at these positions."""
        starts = np.r_[0, np.cumsum(np.diff(self.starts)[texts])]
        if not starts[-1]:
            return type(self)(starts, self.term[:0], self.terms.clear())
        from hometown.areas import kernels

        term, new_term = np.empty(starts[-1], np.int32), np.full(self.terms.height, -1, np.int32)
        old_term = np.empty(self.terms.height, np.int32)
        count = kernels.take(self.starts, self.term, texts, term, new_term, old_term)
        return type(self)(starts, term, self.terms[old_term[:count]])

    def counts(self, first_texts: Ints) -> tuple[NDArray[np.int32], NDArray[np.int32], Ints]:
        """How often each run of texts has each term, as the data, indices and offsets of a sparse matrix.

        Run `r` has the texts from `first_texts[r]` up to `first_texts[r + 1]`.
        """
        from hometown.areas import kernels

        (count, term), offsets = np.empty((2, len(self.term)), np.int32), np.zeros_like(first_texts)
        kernels.count_terms(
            self.starts[first_texts], self.term, np.zeros(self.terms.height, np.int32), count, term, offsets
        )
        return count[: offsets[-1]].copy(), term[: offsets[-1]].copy(), offsets

    def without_pairs(self) -> Self:
        if not self.terms["is_pair"].any():
            return self
        pair = np.flatnonzero(self.terms["is_pair"].to_numpy()[self.term])
        starts = self.starts - np.searchsorted(pair, self.starts)
        return type(self)(starts, np.delete(self.term, pair), self.terms)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """The texts of all parts, with their terms in the order of the codes."""
        terms = pl.concat(part.terms for part in parts).unique("code").sort("code")
        codes = terms["code"].to_numpy()
        term = [np.searchsorted(codes, part.codes).astype(np.int32).take(part.term) for part in parts]
        starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
        return cls(starts, np.concatenate(term), terms)


def tokenise(texts: pl.Series, *, pairs: bool = True) -> Tokens:
    """Lower-case tokens, less links and @names. An emoji is a token, and a hashtag is its word.

    In an unspaced script each character is a token and, with `pairs`, so is each two in a row.
    """
    if texts.is_empty():  # a corpus without text need not wait for the kernels to load
        return Tokens(np.zeros(1, np.int64), np.empty(0, np.int32), pl.DataFrame(schema=_TERMS))
    if len(texts) > 1 and texts.str.len_bytes().cast(pl.Int64).sum() > _MOST_BYTES:
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]
        return Tokens.concat([tokenise(half, pairs=pairs) for half in halves])
    from hometown.areas import kernels

    utf8, bounds = _utf8(texts.fill_null(""))
    room = len(utf8)  # a token starts at a character, and only characters of three bytes start two
    starts, spans = np.zeros_like(bounds), np.empty((room, 2), np.int32)
    kernels.split(utf8, bounds, kernels.character_kinds(), pairs, starts, spans)
    spans = spans[: starts[-1]]
    # Only the distinct spellings are put in lower case, and then numbered again.
    spelling, _, examples = _numbered(utf8, spans)
    words = _strings(utf8, spans[examples]).str.to_lowercase()
    letters, ends = _utf8(words)
    term, codes, first = _numbered(letters, np.column_stack([ends[:-1], ends[1:]]).astype(np.int32))
    # A pair is followed by its second character, so the two end at the same place.
    token, end = examples[first], spans[:, 1]
    is_pair = (token + 1 < len(end)) & (end[(token + 1).clip(max=len(end) - 1)] == end[token])
    terms = pl.DataFrame({"word": words[first], "is_pair": is_pair, "code": codes}, _TERMS)
    return Tokens(starts, term.take(spelling), terms)


def _utf8(texts: pl.Series) -> tuple[NDArray[np.uint8], Ints]:
    """The texts' bytes in one array, and the bounds between them."""
    import pyarrow as pa

    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(data or b"", np.uint8), bounds


def _strings(utf8: NDArray[np.uint8], spans: NDArray[np.int32]) -> pl.Series:
    import pyarrow as pa

    start, end = spans.astype(np.int64).T
    buffers = np.r_[0, np.cumsum(end - start)], utf8[ranges(start, end - start)[1]]
    return pl.Series(pa.LargeStringArray.from_buffers(len(spans), *map(pa.py_buffer, buffers)))


def _numbered(
    utf8: NDArray[np.uint8], spans: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.uint64], Ints]:
    """Each token's term, and each term's code and first token. The hash table grows until they fit."""
    from hometown.areas import kernels

    term, room = np.empty(len(spans), np.int32), len(spans) // _USUAL_TOKENS_A_TERM + 1
    while True:
        codes, examples = np.empty(room, np.uint64), np.empty(room, np.int64)
        slots = np.full(2 << room.bit_length(), -1, np.int32)
        if (count := kernels.number(utf8, spans, slots, term, codes, examples)) >= 0:
            return term, codes[:count].copy(), examples[:count]
        room *= 4


@dataclass(frozen=True)
class Phrases:
    """A phrase is known by its position in `keys`. Letter case and punctuation do not count."""

    keys: NDArray[np.uint64]
    """Sorted hashes of the whole phrases."""
    beginnings: NDArray[np.uint64]
    """Hashes of their first tokens, first two tokens, and so on."""

    @classmethod
    def of(cls, texts: pl.Series) -> tuple[Self, NDArray[np.intp]]:
        """The distinct phrases among some texts, and each text's phrase."""
        tokens = tokenise(texts, pairs=False)
        lengths, code = np.diff(tokens.starts), tokens.codes[tokens.term]
        keys, beginnings = np.zeros(len(texts), np.uint64), []
        for offset in range(lengths.max(initial=1)):
            longer = np.flatnonzero(lengths > offset)
            keys[longer] = (keys[longer] + code[tokens.starts[longer] + offset]) * _MIX
            beginnings.append(keys[longer])
        distinct, phrase = np.unique(keys, return_inverse=True)
        return cls(distinct, pl.Series(np.concatenate(beginnings)).unique().sort().to_numpy()), phrase

    def find(self, tokens: Tokens) -> tuple[Ints, Ints]:
        """Each match's text and phrase, for tokens without pairs. None overlaps an earlier or longer one."""
        codes = tokens.codes
        start, post = tokens.find(self._sieve[_top_bits(codes * _MIX)])
        keys, longest, phrase = np.zeros(len(start), np.uint64), *np.zeros((2, len(start)), np.int64)
        going, room = np.arange(len(start)), tokens.starts[post + 1] - start
        for length in range(1, _LONGEST + 1):
            going = going[length <= room[going]]
            keys[going] = (keys[going] + codes[tokens.term[start[going] + length - 1]]) * _MIX
            going = going[self._sieve[_top_bits(keys[going])]]
            at = np.searchsorted(self.keys, keys[going]).clip(max=len(self.keys) - 1)
            whole = self.keys[at] == keys[going]
            longest[going[whole]], phrase[going[whole]] = length, at[whole]
        start, post, longest, phrase = (values[longest > 0] for values in (start, post, longest, phrase))
        clear = start >= np.maximum.accumulate(np.r_[0, start + longest])[:-1]
        return post[clear], phrase[clear]

    @cached_property
    def _sieve(self) -> Bools:
        """Rules out most tokens with one look-up."""
        sieve = np.zeros(2**_SIEVE_BITS, bool)
        sieve[_top_bits(self.beginnings)] = True
        return sieve


def _top_bits(keys: NDArray[np.uint64]) -> Ints:
    return (keys >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)
