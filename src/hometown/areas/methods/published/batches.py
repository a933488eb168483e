"""The published methods split text in their own way, so they read the posts themselves."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.partitions import Partitions

_ACCOUNTS = 1024


class PostBatch(NamedTuple):
    """The posts of so few accounts that accounts by areas is a small matrix."""

    users: pl.Series
    posts: pl.DataFrame
    """`time`, `text` and `row`, the account's position in `users`. Sorted by `row`."""


def map_batches(
    posts: Partitions, step: Callable[[PostBatch], pl.DataFrame], users: pl.Series | None
) -> Iterator[pl.DataFrame]:
    """The step's table for each batch of all accounts, or of the given ones."""
    for tables in posts.map(partial(_each_batch, step, users), label="Placing accounts"):
        yield from tables


def _each_batch(
    step: Callable[[PostBatch], pl.DataFrame], chosen: pl.Series | None, posts: pl.DataFrame
) -> list[pl.DataFrame]:
    if chosen is not None:
        posts = posts.filter(pl.col("user").is_in(chosen.implode()))
    users = posts["user"].unique().sort()
    row = posts["user"].replace_strict(users, np.arange(len(users)), return_dtype=pl.Int64)
    posts, tables = posts.select("time", "text", row=row).sort("row", maintain_order=True), []
    for first in range(0, len(users), _ACCOUNTS):
        start, end = np.searchsorted(posts["row"].to_numpy(), [first, first + _ACCOUNTS]).tolist()
        own = posts[start:end].with_columns(pl.col("row") - first)
        tables.append(step(PostBatch(users[first : first + _ACCOUNTS], own)))
    return tables
