"""A partition's usable points, grouped by account."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.kernels import kernel, natural
from hometown.io.posts.schema import LOCAL_TIME

_HAS_POINT = pl.col("lat").is_not_null()
_UNUSABLE = {
    "no exact point": ~_HAS_POINT,
    "no time": pl.col(LOCAL_TIME).is_null(),
    "from a bot, a feed or an advert app": pl.col("bot"),
}


class Points(NamedTuple):
    """Account `a` made the posts `rows[starts[a]:starts[a + 1]]` of the other arrays, in any order."""

    users: pl.Series
    starts: Ints
    rows: NDArray[np.uint32]
    microseconds: Ints
    """On the poster's clock."""
    lat: Floats
    lon: Floats
    set_aside: Counter[str]


def points_by_account(posts: pl.DataFrame) -> Points:
    """Group posts by account. Every account is there, even one with nothing usable."""
    usable, set_aside = np.ones(posts.height, bool), Counter[str]()
    for fault in posts.select(**_UNUSABLE):
        if fault.any():
            set_aside[fault.name] = int(np.count_nonzero(fault.to_numpy() & usable))
            usable &= ~fault.to_numpy()
    keys = posts["user"].hash().to_numpy().view(np.int64)
    first_rows, starts, rows = _group(keys, usable, np.zeros(2 << posts.height.bit_length(), np.uint32))
    columns = (posts[LOCAL_TIME].to_physical().fill_null(0), posts["lat"], posts["lon"])
    microseconds, lat, lon = (_read_only(column.to_numpy()) for column in columns)
    return Points(posts["user"].gather(first_rows), starts, rows, microseconds, lat, lon, set_aside)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """As Polars lends them. A copy is writable, and Numba would compile a kernel again for it."""
    values.flags.writeable = False
    return values


@kernel
def _group(keys: Ints, usable: Bools, slots: NDArray[np.uint32]) -> tuple[Ints, Ints, NDArray[np.uint32]]:
    """A counting sort by key, in a fifth of `group_by`'s time.

    Returns each key's first row, and where its rows start in a list of the usable rows.
    """
    first_rows, distinct = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    numbers, starts, accounts = np.empty(len(keys), np.uint32), np.empty(len(keys) + 1, np.int64), 0
    for row, key in enumerate(keys):
        slot = natural((key >> 24) & (len(slots) - 1))
        while slots[slot] and distinct[natural(slots[slot] - 1)] != key:
            slot = natural((slot + 1) & (len(slots) - 1))
        if not slots[slot]:
            first_rows[accounts], distinct[accounts], slots[slot] = row, key, accounts + 1
            accounts += 1
            starts[accounts] = 0
        numbers[row] = slots[slot]
        starts[slots[slot]] += usable[row]
    starts[0] = total = 0
    for number in range(1, accounts + 1):  # each moves on from its start to its end as the rows are listed
        starts[number], total = total, total + starts[number]
    rows = np.empty(total, np.uint32)
    for row in range(len(keys)):
        if usable[row]:
            rows[natural(starts[numbers[row]])] = row
            starts[numbers[row]] += 1
    return first_rows[:accounts], starts[: accounts + 1].copy(), rows
