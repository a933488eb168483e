"""Random numbers that depend on a key alone: not on the other keys, their order or a library's release."""

import zlib

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from hometown.core.arrays import Floats


def draw_lots(keys: pl.Series, seed: int = 0) -> Floats:
    """A number from 0 to 1 for each key, such as an account's id. The number 7 and the text "7" draw alike.

    Args:
        keys: Text or whole numbers. A million take about a fifth of a second.
        seed: Another seed gives unrelated lots.
    """
    texts = keys.cast(pl.String).fill_null("").cast(pl.Binary).to_list()
    return scrambled(np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts)), seed) / 2.0**64


def scrambled(numbers: ArrayLike, seed: int = 0) -> NDArray[np.uint64]:
    """64 bits for each whole number that look unrelated to it: the output step of SplitMix64.

    Args:
        numbers: An array of integers.
        seed: Another seed gives unrelated bits.
    """
    bits = np.asarray(numbers).astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
