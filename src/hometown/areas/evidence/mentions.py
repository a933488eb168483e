"""Where the account's contacts live, and their contacts, and who else mentions the same outlets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
import scipy

from hometown.areas.accounts import AccountBatch, AccountTables, plain_name
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence import Evidence, Signs
from hometown.areas.evidence.regression import (
    RidgeFit,
    features,
    fit_regression,
    idf,
    map_axes,
    positions,
    product,
    scores_at,
)
from hometown.areas.indexing import Index, distinct
from hometown.areas.labels import FOLDS, IS_OWN_WORD
from hometown.core.arrays import Bools, Floats, Singles

_HOPS = 4
# As if each account had this much more tie, to nobody: one weak tie then proves little.
_PSEUDO_TIES = 2.0
_LEAST_VOTE = 0.002  # dropping smaller ones keeps each row short
_LEAST_PROFILE_TRUST = 0.4
_MOST_PUBLIC_NAMES = 50_000
_IMAGINED_LABELS = 50
_BLOCK_ROWS = 20_000

# A name that more accounts than this mention is a public figure or an outlet, not a common friend.
MOST_FRIENDS = 12
_MOST_MENTIONS_COUNTED = 10
_DIRECT_WEIGHT = 2.0
_EDGES = pl.Schema({"user": pl.String, "named": pl.String, "times": pl.UInt32})


@dataclass(frozen=True)
class Mentions(Evidence):
    """Rows follow `users`. A labelled account's row is worked out without the homes of its fold."""

    name: ClassVar[str] = "mentions"
    fields: ClassVar = ("text", "mentions", "reply_to", "followed", "handle")

    candidates: CandidateAreas
    users: Index
    votes: scipy.sparse.csr_array
    """The probability that a walk along the ties first meets a labelled account of each area."""
    contacts: scipy.sparse.csr_array
    """How many labelled accounts of each area the account is tied to."""
    public: _PublicNames
    axes: Singles
    labelled: pl.DataFrame
    """`user`, `area`, `fold`, and `trust`: the share of a walk that stops at the account."""
    edges: pl.DataFrame

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        # Some profiles are out of date, so the more other labels there are, the less these count.
        in_profiles = labelled.select(IS_OWN_WORD.mean()).item() or 0
        trust = max(in_profiles, _LEAST_PROFILE_TRUST)
        return cls._of(_read_edges(context), _with_trust(labelled, trust), context)

    @classmethod
    def _of(cls, edges: pl.DataFrame, labelled: pl.DataFrame, context: Context) -> Self | None:
        if edges.is_empty():
            return None
        graph = Graph.of(edges, labelled["user"])
        users, candidates = Index(graph.users), context.candidates
        placed = labelled.with_columns(row=users.positions(labelled["user"]))
        votes, contacts = _held_out_votes(graph.ties, placed, len(candidates))
        # The scores take a stray tie to follow the labels' mix, but it follows those within reach.
        in_corpus = graph.users.is_in(context.accounts.table["user"].implode()).to_numpy()
        reached = placed.filter((graph.ties @ in_corpus.astype(np.float32))[placed["row"]] > 0)
        mix = np.bincount(reached["area"], minlength=len(candidates)) + _IMAGINED_LABELS * candidates.prior
        fair = scipy.sparse.diags_array((candidates.prior * mix.sum() / mix).astype(np.float32))
        votes, contacts = votes @ fair, contacts @ fair
        axes = map_axes(candidates)
        public = _PublicNames.fit(graph.public, placed, axes)
        return cls(candidates, users, votes, contacts, public, axes, labelled, edges)

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        row = self.users.positions(batch.users)
        found = np.flatnonzero(row >= 0)
        pick = scipy.sparse.csr_array(
            (np.ones(len(found), np.float32), (found, row[found])), (len(row), self.votes.shape[0])
        )
        votes, areas = pick @ self.votes, self.candidates
        contacts = pick @ self.contacts
        damping = 1 / np.sqrt(contacts.sum(axis=1).clip(min=1))
        walks = [product(5 * votes, ratios) for ratios in (areas.same_town, areas.nearby, areas.same_region)]
        return [
            *(np.log1p(view, out=view) for view in walks),
            product(scipy.sparse.csr_array(contacts * damping[:, None]), self._by_contact),
            scores_at(self.public.positions(pick), self.axes),
        ]

    def signs(self, batch: AccountBatch) -> Signs:
        """An account with ties gives one sign, which is as local as its walks end at labelled accounts."""
        row = self.users.positions(batch.users)
        return Signs((row >= 0).astype(float), np.where(row >= 0, self._reached[row], 0))

    @cached_property
    def _reached(self) -> Floats:
        return self.votes.sum(axis=1).astype(float).clip(0, 1)

    @cached_property
    def _by_contact(self) -> Singles:
        return np.log1p(self.candidates.nearby / 2)

    def save(self) -> Saved:
        """The labelled accounts and their mentions, through which a new corpus's accounts may reach them."""
        own = _summed(self.edges.filter(pl.col("user").is_in(self.labelled["user"].implode()))).sort(
            "user", "named"
        )
        return Saved(
            {"profile_trust": self.labelled["trust"].min()},
            to_arrays(self.labelled, "teachers") | to_arrays(own, "edges"),
        )

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        new = _read_edges(context)
        if new.is_empty():
            return None
        edges = pl.concat([_summed(new), from_arrays(saved.arrays, "edges")])
        edges = edges.group_by("user", "named").max()
        labelled = [from_arrays(saved.arrays, "teachers")]
        own = context.labelled.filter(pl.col("area") >= 0)
        labelled.append(_with_trust(own, saved.settings.get("profile_trust", 1.0)))
        newest = pl.concat(labelled, how="diagonal_relaxed").unique("user", keep="last", maintain_order=True)
        trust = pl.coalesce(pl.col("^trust$"), 1.0).cast(pl.Float32)
        return cls._of(edges, newest.with_columns(trust=trust), context)


def _summed(edges: pl.DataFrame) -> pl.DataFrame:
    return edges.group_by("user", "named").sum()


def _with_trust(labelled: pl.DataFrame, profile_trust: float) -> pl.DataFrame:
    trust = pl.when(IS_OWN_WORD).then(profile_trust).otherwise(1.0).cast(pl.Float32)
    return labelled.select("user", "area", "fold", trust=trust)


def _held_out_votes(
    ties: scipy.sparse.csr_array, labelled: pl.DataFrame, areas: int
) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
    accounts = ties.shape[0]
    row, area, fold, trust = (labelled[name].to_numpy() for name in ("row", "area", "fold", "trust"))
    fold_of = np.full(accounts, FOLDS)
    fold_of[row] = fold
    steps = _only(1 / (ties.sum(axis=1) + _PSEUDO_TIES), ties)
    votes, contacts = (scipy.sparse.csr_array((accounts, areas), dtype=np.float32) for _ in range(2))
    for number in range(FOLDS + 1):
        training = fold != number
        homes = scipy.sparse.csr_array((trust[training], (row[training], area[training])), votes.shape)
        unplaced = _only(1 - homes.sum(axis=1), steps)
        posterior = homes
        for _ in range(_HOPS - 1):
            posterior = homes + _pruned_product(unplaced, posterior)
        votes += _pruned_product(_only(fold_of == number, steps), posterior)
        contacts += _only(fold_of == number, ties).sign() @ homes
    return votes, contacts


def _pruned_product(steps: scipy.sparse.csr_array, votes: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """`steps @ votes` less its small cells. These can be most of it, so it is made a block at a time."""
    blocks = []
    for first in range(0, steps.shape[0], _BLOCK_ROWS):
        block = steps[first : first + _BLOCK_ROWS] @ votes
        block.data *= block.data >= _LEAST_VOTE
        block.eliminate_zeros()
        blocks.append(block.copy())  # which frees the room of the small cells
    return scipy.sparse.vstack(blocks, format="csr")


def _only(rows: Bools | Singles, matrix: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """The matrix with each row times its factor, which empties the rows that are not chosen."""
    lengths = np.diff(matrix.indptr)
    values = matrix.data * np.repeat(rows.astype(np.float32), lengths)
    offsets = np.r_[0, np.cumsum(lengths * (rows != 0))].astype(np.int32)
    is_kept = np.repeat(rows != 0, lengths)
    return scipy.sparse.csr_array((values[is_kept], matrix.indices[is_kept], offsets), matrix.shape)


class _PublicNames(NamedTuple):
    """A regression on the widely mentioned names, like that on words."""

    rows: scipy.sparse.csr_array
    """Each account's features."""
    regression: RidgeFit
    fitted: scipy.sparse.csr_array
    """Accounts by the regression's held-out positions, with a 1 at the account's own."""

    @classmethod
    def fit(cls, counts: scipy.sparse.csr_array, labelled: pl.DataFrame, axes: Singles) -> Self:
        fans = np.bincount(counts[labelled["row"].to_numpy()].indices, minlength=counts.shape[1])
        commonest = np.argsort(-fans, kind="stable")[:_MOST_PUBLIC_NAMES]
        counts = counts[:, commonest[fans[commonest] >= 2]]
        rows, _ = features(counts, idf(counts))
        labelled = labelled.filter(np.diff(rows.indptr)[labelled["row"].to_numpy()] > 0)
        row, area, fold = (labelled[name].to_numpy() for name in ("row", "area", "fold"))
        none = np.zeros((0, len(axes)), np.float32)
        regression = (
            fit_regression(rows[row], axes.T[area], fold)
            if len(row)
            else RidgeFit(none, none.sum(axis=0), none)
        )
        cells = np.ones(len(row), np.float32), (row, np.arange(len(row)))
        return cls(rows, regression, scipy.sparse.csr_array(cells, (rows.shape[0], len(row))))

    def positions(self, pick: scipy.sparse.csr_array) -> Singles:
        """On the axes, for the accounts that the matrix picks."""
        fitted = pick @ self.fitted
        found = positions(pick @ self.rows, self.regression.coefficients, self.regression.centre)
        found[np.diff(fitted.indptr) > 0] = self.regression.held_out[fitted.indices]
        return found


@dataclass(frozen=True)
class Graph:
    """Sparse matrices with a row for each of `users`."""

    users: pl.Series
    ties: scipy.sparse.csr_array
    """Symmetric: direct mentions, each way counted, and common friends, the rarer the stronger."""
    public: scipy.sparse.csr_array
    """How often each account mentions each widely mentioned name."""

    @classmethod
    def of(cls, edges: pl.DataFrame, labelled: pl.Series) -> Self:
        """A labelled account with no posts still stands in the graph if others mention it."""
        users = distinct(pl.concat([edges["user"], labelled]))
        others = distinct(edges["named"])
        names = pl.concat([users, others.filter(Index(users).positions(others) < 0)])
        cells = Index(users).positions(edges["user"]), Index(names).positions(edges["named"])
        times = edges["times"].to_numpy().astype(np.float32)
        mentions = scipy.sparse.csr_array(
            (times, tuple(map(np.int32, cells))), shape=(len(users), len(names))
        )
        mentions.data.clip(1, _MOST_MENTIONS_COUNTED, out=mentions.data)
        fans, strength = np.bincount(mentions.indices, minlength=len(names)), mentions.sqrt()

        is_friend = (fans > 1) & (fans <= MOST_FRIENDS)
        friends = strength[:, is_friend] @ scipy.sparse.diags_array((fans[is_friend] - 1.0) ** -0.75)
        common = friends @ friends.T
        common -= scipy.sparse.diags_array(common.diagonal())
        privacy = np.minimum(MOST_FRIENDS / fans[: len(users)].clip(min=1), 1) ** 2
        direct = strength[:, : len(users)] @ scipy.sparse.diags_array(_DIRECT_WEIGHT * privacy)
        ties = scipy.sparse.csr_array(common + direct + direct.T, dtype=np.float32)
        return cls(users, ties, mentions[:, fans > MOST_FRIENDS])


def _read_edges(context: Context) -> pl.DataFrame:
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


def _as_ids(names: pl.Series, accounts: AccountTables) -> pl.Series:
    """An id wins over a handle that is spelled alike."""
    ids = names
    for table, column in ((accounts.handles, "handle"), (accounts.table, "user")):
        aliases = table.select("user", alias=plain_name(pl.col(column))).sort("user")
        aliases = aliases.filter(pl.col("alias").hash().is_first_distinct())
        position = Index(aliases["alias"]).positions(names)
        found = np.flatnonzero(position >= 0)
        ids = ids.clone().scatter(found, aliases["user"][position[found]])
    return ids
