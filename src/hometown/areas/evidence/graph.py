"""The mention graph: who names whom, and how strongly that ties two accounts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import Accounts, plain_name
from hometown.areas.context import Context
from hometown.areas.indexing import Index, distinct

# A name that more accounts than this mention is a public figure or an outlet, not a common friend.
MOST_FRIENDS = 12
_MOST_MENTIONS_COUNTED = 10
_DIRECT_WEIGHT = 2.0
_EDGES = pl.Schema({"user": pl.String, "named": pl.String, "times": pl.UInt32})


@dataclass(frozen=True)
class Graph:
    """Sparse matrices with a row for each of `users`."""

    users: pl.Series
    ties: sparse.csr_array
    """Symmetric: direct mentions, each way counted, and common friends, the rarer the stronger."""
    public: sparse.csr_array
    """How often each account mentions each widely mentioned name."""

    @classmethod
    def of(cls, edges: pl.DataFrame, labelled: pl.Series) -> Self:
        """A labelled account with no posts still stands in the graph if others mention it."""
        users = distinct(pl.concat([edges["user"], labelled]))
        others = distinct(edges["named"])
        names = pl.concat([users, others.filter(Index(users).positions(others) < 0)])
        cells = Index(users).positions(edges["user"]), Index(names).positions(edges["named"])
        times = edges["times"].to_numpy().astype(np.float32)
        mentions = sparse.csr_array((times, tuple(map(np.int32, cells))), shape=(len(users), len(names)))
        mentions.data.clip(1, _MOST_MENTIONS_COUNTED, out=mentions.data)
        fans, strength = np.bincount(mentions.indices, minlength=len(names)), mentions.sqrt()

        is_friend = (fans > 1) & (fans <= MOST_FRIENDS)
        friends = strength[:, is_friend] @ sparse.diags_array((fans[is_friend] - 1.0) ** -0.75)
        common = friends @ friends.T
        common -= sparse.diags_array(common.diagonal())
        privacy = np.minimum(MOST_FRIENDS / fans[: len(users)].clip(min=1), 1) ** 2
        direct = strength[:, : len(users)] @ sparse.diags_array(_DIRECT_WEIGHT * privacy)
        ties = sparse.csr_array(common + direct + direct.T, dtype=np.float32)
        return cls(users, ties, mentions[:, fans > MOST_FRIENDS])


def read_edges(context: Context) -> pl.DataFrame:
    """`user`, `named` and `times`. A name is the account's id if the corpus tells it, else in lower case.

    An account that is named both by its id and by a handle has a row for each.
    """
    if "edges" not in context.cache:
        mentions = context.accounts.mentions
        named = mentions.with_columns(named=_as_ids(mentions["named"], context.accounts))
        context.cache["edges"] = (
            named.filter(pl.col("user") != pl.col("named")).select(_EDGES.names()).cast(_EDGES)
        )
    return context.cache["edges"]


def _as_ids(names: pl.Series, accounts: Accounts) -> pl.Series:
    """An id wins over a handle that is spelled alike."""
    ids = names
    for table, column in ((accounts.handles, "handle"), (accounts.table, "user")):
        aliases = table.select("user", alias=plain_name(pl.col(column))).sort("user")
        aliases = aliases.filter(pl.col("alias").hash().is_first_distinct())
        position = Index(aliases["alias"]).positions(names)
        found = np.flatnonzero(position >= 0)
        ids = ids.clone().scatter(found, aliases["user"][position[found]])
    return ids
