"""A partition's usable points, grouped by account, and the points that too many accounts share."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.partitions import Partitions
from hometown.posts.schema import LOCAL_TIME

FIELDS = (LOCAL_TIME, "lat", "lon", "bot")

SHARED_BY = 20
"""This many accounts on one point, to the digit, mark a venue or a town's centre."""

_HAS_POINT = pl.col("lat").is_not_null()
_UNUSABLE = {
    "no exact point": ~_HAS_POINT,
    "no time": pl.col(LOCAL_TIME).is_null(),
    "from a bot or advert app": pl.col("bot"),
}
_ACCOUNT_BITS = np.uint64(20)


class Points(NamedTuple):
    """Account `a` owns rows `order[starts[a]:starts[a + 1]]` of the other arrays."""

    users: pl.Series
    starts: NDArray[np.int64]
    order: NDArray[np.uint32]
    seconds: NDArray[np.int64]
    """On the poster's clock."""
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    usable: NDArray[np.bool_]
    set_aside: Counter[str]


def _point_keys(posts: pl.DataFrame) -> NDArray[np.uint64]:
    """A hash of each point, with the low bits left free."""
    return posts.select("lat", "lon").hash_rows().to_numpy() >> _ACCOUNT_BITS << _ACCOUNT_BITS


def points_by_account(posts: pl.DataFrame, shared: NDArray[np.uint64]) -> Points:
    """Group posts by account. Every account is there, even one with nothing usable."""
    unusable = dict(_UNUSABLE)
    if shared.size:
        is_shared = pl.Series(_point_keys(posts)).is_in(pl.Series(shared).implode())
        unusable[f"a point that {SHARED_BY} or more accounts share"] = pl.lit(is_shared)
    usable, set_aside = np.ones(posts.height, bool), Counter[str]()
    for fault in posts.select(**unusable):
        if fault.any():
            set_aside[fault.name] = int(np.count_nonzero(fault.to_numpy() & usable))
            usable &= ~fault.to_numpy()
    accounts = posts.select("user").with_row_index("row").group_by("user", maintain_order=True).agg("row")
    return Points(
        users=accounts["user"],
        starts=np.append(0, accounts["row"].list.len().to_numpy().cumsum(dtype=np.int64)),
        order=accounts["row"].explode().to_numpy(writable=True),
        seconds=posts[LOCAL_TIME].to_physical().fill_null(0).to_numpy() // 1_000_000,
        lat=posts["lat"].to_numpy(),
        lon=posts["lon"].to_numpy(),
        usable=usable,
        set_aside=set_aside,
    )


def find_shared_points(posts: Partitions) -> NDArray[np.uint64]:
    """The keys of the points that `SHARED_BY` or more accounts posted from."""
    uses = posts.view(_uses).regroup("point", label="Finding shared points")
    return np.concatenate(list(uses.map(_widely_used, label="Finding shared points")))


def _uses(posts: pl.DataFrame) -> pl.DataFrame:
    """A row for each point of each account."""
    posts = posts.select("user", "lat", "lon").drop_nulls()
    uses = np.sort(_point_keys(posts) | posts["user"].hash().to_numpy() >> (np.uint64(64) - _ACCOUNT_BITS))
    is_first = np.ones(len(uses), bool)
    is_first[1:] = uses[1:] != uses[:-1]
    return pl.DataFrame({"point": uses[is_first] >> _ACCOUNT_BITS << _ACCOUNT_BITS})


def _widely_used(uses: pl.DataFrame) -> NDArray[np.uint64]:
    points = np.sort(uses["point"].to_numpy())
    later = points[SHARED_BY - 1 :]
    return np.unique(later[later == points[: len(later)]])
