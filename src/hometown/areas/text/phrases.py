"""Finds listed phrases, such as place names, in tokenised text of any script."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.text.tokens import Tokens, tokenise
from hometown.core.arrays import Bools, Ints

_LONGEST = 8
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SIEVE_BITS = 23


class Found(NamedTuple):
    """Matches in order. None overlaps an earlier or a longer one."""

    post: Ints
    length: Ints
    """In tokens."""
    phrase: NDArray[np.intp]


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

    def find(self, tokens: Tokens) -> Found:
        """The matches among tokens made without pairs."""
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
        return Found(post[clear], longest[clear], phrase[clear])

    @cached_property
    def _sieve(self) -> Bools:
        """Rules out most tokens with one look-up."""
        sieve = np.zeros(2**_SIEVE_BITS, bool)
        sieve[_top_bits(self.beginnings)] = True
        return sieve


def _top_bits(keys: NDArray[np.uint64]) -> Ints:
    return (keys >> np.uint64(64 - _SIEVE_BITS)).view(np.int64)
