"""The compiled loops, for tokens and for scores. Numba is slow to load, so import them only when needed."""

import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Ints, Singles
from hometown.core.kernels import kernel, natural, step

_GAP, _LETTER, _UNSPACED, _SYMBOL = range(4)
# Thai and Lao, Tibetan, Myanmar, Khmer, kana, Han, and Hangul, which joins particles to its words.
_UNSPACED_BLOCKS = (
    (0x0E00, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x9FFF),
    (0xAC00, 0xD7AF),
    (0xF900, 0xFAFF),
)
_EMOJI, _RARE_HAN = 0x1F000, 0x20000
_AT, _WIDE_AT, _LINK_START = map(ord, "@＠h")
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_HTTP, _HTTPS = (np.frombuffer(scheme, np.uint8) for scheme in (b"http://", b"https://"))
_IN_LINK = np.array([ord("!") <= byte <= ord("~") for byte in range(256)])
_IN_NAME = np.array([bytes([byte]).isalnum() or byte == ord("_") for byte in range(256)])
_PLAIN_LETTERS = np.array([bytes([byte]).isalnum() and _LOWER[byte] != _LINK_START for byte in range(256)])
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


# The loops behind `tokens.py`


@cache
def character_kinds() -> NDArray[np.uint8]:
    """The kind of each code point; the last entry stands for all that are higher."""
    kinds = np.full(_RARE_HAN + 1, _LETTER, np.uint8)
    categories = np.array([unicodedata.category(chr(point)) for point in range(0x10000)])
    kinds[:0x10000] = np.where(np.isin(categories.astype("U1"), ["L", "M", "N"]), _LETTER, _GAP)
    for first, last in _UNSPACED_BLOCKS:
        kinds[first : last + 1] *= _UNSPACED
    kinds[:0x10000][categories == "So"] = _SYMBOL
    kinds[0xFE00:0xFE10] = _GAP  # variation selectors, which trail emoji
    kinds[_EMOJI:_RARE_HAN] = _SYMBOL
    kinds[_RARE_HAN] = _UNSPACED
    return kinds


@kernel
def split(
    utf8: NDArray[np.uint8],
    bounds: Ints,
    kinds: NDArray[np.uint8],
    pairs: bool,
    starts: Ints,
    spans: NDArray[np.int32],
) -> None:
    """Fill in where each text's tokens start, and each token's span of bytes."""
    count = 0
    for text in range(len(bounds) - 1):
        start, stop, last_start, last_kind = bounds[text], bounds[text + 1], 0, _GAP
        while start < stop:
            point, end = _character(utf8, start)
            kind = kinds[natural(min(point, _RARE_HAN))]
            if _LOWER[utf8[natural(start)]] == _LINK_START and _is_link(utf8, start, stop):
                kind, end = _GAP, _after_run(utf8, start, stop, _IN_LINK)
            elif point in (_AT, _WIDE_AT):
                end = _after_run(utf8, end, stop, _IN_NAME)
            elif kind == _LETTER:
                while end < stop and _PLAIN_LETTERS[utf8[natural(end)]]:
                    end += 1
            if kind == _LETTER and last_kind == _LETTER:
                spans[natural(count - 1), 1] = end
            elif kind != _GAP:
                if pairs and kind == _UNSPACED and last_kind == _UNSPACED:
                    spans[natural(count), 0], spans[natural(count), 1] = last_start, end
                    count += 1
                spans[natural(count), 0], spans[natural(count), 1] = start, end
                count += 1
            last_start, last_kind, start = start, kind, end
        starts[text + 1] = count


@kernel
def number(
    utf8: NDArray[np.uint8],
    spans: NDArray[np.int32],
    slots: NDArray[np.int32],
    term: NDArray[np.int32],
    codes: NDArray[np.uint64],
    examples: Ints,
) -> int:
    """Fill in each token's term, and each term's code and first token.

    `slots` is an empty hash table. Returns how many terms there are, or -1 if `codes` is too short.
    """
    count, last_slot = 0, len(slots) - 1
    for token in range(len(spans)):
        code = _FNV_START
        for position in range(spans[token, 0], spans[token, 1]):
            code = (code ^ utf8[natural(position)]) * _FNV_PRIME
        slot = natural(np.int64(code ^ code >> np.uint64(32)) & last_slot)
        while slots[slot] >= 0 and codes[natural(slots[slot])] != code:
            slot = natural((slot + 1) & last_slot)
        if slots[slot] < 0:
            if count == len(codes):
                return -1
            slots[slot], codes[count], examples[count] = count, code, token
            count += 1
        term[token] = slots[slot]
    return count


@step
def _is_link(utf8: NDArray[np.uint8], start: int, stop: int) -> bool:
    return _goes_on_after(_HTTP, utf8, start, stop) or _goes_on_after(_HTTPS, utf8, start, stop)


@step
def _goes_on_after(scheme: NDArray[np.uint8], utf8: NDArray[np.uint8], start: int, stop: int) -> bool:
    if start + len(scheme) >= stop:
        return False
    for offset in range(len(scheme)):
        if _LOWER[utf8[start + offset]] != scheme[offset]:
            return False
    return _IN_LINK[utf8[start + len(scheme)]]


@step
def _after_run(utf8: NDArray[np.uint8], start: int, stop: int, allowed: Bools) -> int:
    while start < stop and allowed[utf8[start]]:
        start += 1
    return start


@step
def _character(utf8: NDArray[np.uint8], start: int) -> tuple[int, int]:
    """The code point that starts here, and where the next one starts."""
    point = np.int64(utf8[natural(start)])
    if point < 0x80:
        return point, start + 1  # type: ignore[return-value]
    length = 2 if point < 0xE0 else 3 if point < 0xF0 else 4
    point &= 0xFF >> (length + 1)
    for position in range(start + 1, start + length):
        point = point << 6 | np.int64(utf8[position]) & 0x3F
    return point, start + length  # type: ignore[return-value]


@kernel
def take(
    starts: Ints,
    term: NDArray[np.int32],
    texts: Ints,
    taken: NDArray[np.int32],
    new_term: NDArray[np.int32],
    old_term: NDArray[np.int32],
) -> int:
    """Copy the texts' tokens, numbering their terms anew. Returns how many terms they have."""
    tokens, terms = 0, 0
    for text in texts:
        for token in range(starts[text], starts[text + 1]):
            old = natural(term[natural(token)])
            if new_term[old] < 0:
                new_term[old], old_term[terms] = terms, old
                terms += 1
            taken[natural(tokens)] = new_term[old]
            tokens += 1
    return terms


@kernel
def count_terms(
    starts: Ints,
    term: NDArray[np.int32],
    totals: NDArray[np.int32],
    count: NDArray[np.int32],
    counted: NDArray[np.int32],
    offsets: Ints,
) -> None:
    """Fill in each run's distinct terms with their counts. `totals` has a zero for each term."""
    cells = 0
    for run in range(len(starts) - 1):
        for token in range(starts[run], starts[run + 1]):
            this = natural(term[natural(token)])
            counted[natural(cells)] = this  # kept only if it is new in this run
            cells += totals[this] == 0
            totals[this] += 1
        offsets[run + 1] = cells
        for cell in range(offsets[run], cells):
            count[cell], totals[counted[cell]] = totals[counted[cell]], 0


# A sparse matrix times a dense one


@kernel
def multiply(
    offsets: NDArray[np.int32], columns: NDArray[np.int32], values: Singles, dense: Singles, result: Singles
) -> None:
    """Four cells at a time, so that the row's total is read and written a quarter as often."""
    total = np.empty(dense.shape[1], np.float32)
    for row in range(len(result)):
        total[:] = 0
        cell, end = natural(offsets[row]), natural(offsets[row + 1])
        while cell + 4 <= end:
            a, b = natural(columns[cell]), natural(columns[cell + 1])
            c, d = natural(columns[cell + 2]), natural(columns[cell + 3])
            of_a, of_b, of_c, of_d = values[cell], values[cell + 1], values[cell + 2], values[cell + 3]
            for k in range(len(total)):
                total[k] += (of_a * dense[a, k] + of_b * dense[b, k]) + (
                    of_c * dense[c, k] + of_d * dense[d, k]
                )
            cell += 4
        for last in range(cell, end):
            a, of_a = natural(columns[last]), values[last]
            for k in range(len(total)):
                total[k] += of_a * dense[a, k]
        for k in range(len(total)):
            result[row, k] = total[k]
