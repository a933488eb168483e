"""The mention graph: who names whom, and how strongly that ties two accounts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.accounts import plain_name
from hometown.areas.context import Context
from hometown.areas.indexing import Index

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
        users = pl.concat([edges["user"], labelled]).unique().sort()
        names = pl.concat([users, edges["named"].unique().sort()]).unique(maintain_order=True)
        cells = Index(users).positions(edges["user"]), Index(names).positions(edges["named"])
        times = edges["times"].clip(1, _MOST_MENTIONS_COUNTED).to_numpy().astype(np.float32)
        mentions = sparse.csr_array((times, tuple(map(np.int32, cells))), shape=(len(users), len(names)))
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
    """`user`, `named` and `times`. A name is the account's id if the corpus tells it, else in lower case."""
    if "edges" not in context.cache:
        accounts = context.accounts
        aliases = pl.concat(
            table.select(id="user", alias=plain_name(pl.col(column)), is_handle=column == "handle")
            for table, column in ((accounts.table, "user"), (accounts.handles, "handle"))
        )
        ids = aliases.sort("is_handle", "id").unique("alias", keep="first")
        named = accounts.mentions.join(ids, left_on="named", right_on="alias", how="left")
        named = named.group_by("user", named=pl.coalesce("id", "named")).agg(pl.col("times").sum())
        context.cache["edges"] = named.filter(pl.col("user") != pl.col("named")).cast(_EDGES)
    return context.cache["edges"]
