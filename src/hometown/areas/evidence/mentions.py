"""Where the account's contacts live, and their contacts, and who else mentions the same outlets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from hometown.areas.candidates import Candidates
from hometown.areas.evidence.graph import Graph, read_edges
from hometown.areas.evidence.regression import features, fit_regression, map_axes, positions, rarity
from hometown.areas.interfaces import Batch, Floats, Saved, Scores, Study
from hometown.areas.posts import positions_in
from hometown.areas.storage import from_arrays, to_arrays
from hometown.areas.teachers import FOLDS

_HOPS = 4
# As if each account had this much more tie, to nobody: one weak tie then proves little.
_DOUBT = 2.0
_LEAST_VOTE = 0.002
_BLOCK_ACCOUNTS = 20_000
_MOST_PUBLIC_NAMES = 50_000
_TEACHER_COLUMNS = ("user", "area", "fold")


@dataclass(frozen=True)
class Mentions:
    """Rows follow `users`. A teacher's row is worked out without the homes of its fold."""

    name: ClassVar[str] = "mentions"

    candidates: Candidates
    users: pl.Series
    votes: sparse.csr_array
    """The chance that a walk along the ties first meets a teacher of each area."""
    contacts: sparse.csr_array
    """How many teachers of each area the account is tied to."""
    public: Floats
    """The position on `axes` that widely mentioned names give."""
    axes: Floats
    teachers: pl.DataFrame
    edges: pl.DataFrame

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> Self | None:
        return cls._of(read_edges(study), teachers.select(_TEACHER_COLUMNS), study.candidates)

    @classmethod
    def _of(cls, edges: pl.DataFrame, teachers: pl.DataFrame, candidates: Candidates) -> Self | None:
        if edges.is_empty():
            return None
        graph = Graph.of(edges, teachers["user"])
        placed = teachers.with_columns(row=positions_in(graph.users, teachers["user"]))
        votes, contacts = _held_out_votes(graph.ties, placed, len(candidates))
        axes = map_axes(candidates)
        public = _public_positions(graph.public, placed, axes)
        return cls(candidates, graph.users, votes, contacts, public, axes, teachers, edges)

    def scores(self, batch: Batch) -> Sequence[Scores]:
        row = positions_in(self.users, batch.users)
        found = np.flatnonzero(row >= 0)
        pick = sparse.csr_array(
            (np.ones(len(found), np.float32), (found, row[found])), (len(row), len(self.users))
        )
        votes, areas = pick @ self.votes, self.candidates
        contacts = pick @ self.contacts
        damping = 1 / np.sqrt(contacts.sum(axis=1).clip(min=1))
        return [
            *(
                np.log1p(5 * (votes @ ratios))
                for ratios in (areas.same_town, areas.nearby, areas.same_region)
            ),
            contacts @ np.log1p(areas.nearby / 2) * damping[:, None],
            pick @ self.public @ self.axes,
        ]

    def save(self) -> Saved:
        """The teachers and their own mentions, through which a new corpus's accounts may reach them."""
        taught = self.edges.filter(pl.col("user").is_in(self.teachers["user"].implode())).sort(
            "user", "named"
        )
        return Saved({}, {**to_arrays(self.teachers, "teachers"), **to_arrays(taught, "edges")})

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self | None:
        new = read_edges(study)
        if new.is_empty():
            return None
        edges = pl.concat([new, from_arrays(saved.arrays, "edges")])
        edges = edges.group_by("user", "named").max()
        teachers = [from_arrays(saved.arrays, "teachers")]
        if study.located is not None:
            teachers.append(study.located.select(_TEACHER_COLUMNS))
        newest = pl.concat(teachers, how="vertical_relaxed").unique("user", keep="last", maintain_order=True)
        return cls._of(edges, newest, study.candidates)


def _held_out_votes(
    ties: sparse.csr_array, teachers: pl.DataFrame, areas: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    accounts = ties.shape[0]
    row, area, fold = (teachers[name].to_numpy() for name in ("row", "area", "fold"))
    fold_of = np.full(accounts, FOLDS)
    fold_of[row] = fold
    steps = sparse.csr_array(sparse.diags_array(1 / (ties.sum(axis=1) + _DOUBT)) @ ties)
    votes, contacts = (sparse.csr_array((accounts, areas), dtype=np.float32) for _ in range(2))
    for number in range(FOLDS + 1):
        taught = fold != number
        homes = sparse.csr_array(
            (np.ones(taught.sum(), np.float32), (row[taught], area[taught])), votes.shape
        )
        unplaced = _only(np.diff(homes.indptr) == 0, steps)
        belief = homes
        for _ in range(_HOPS - 1):
            belief = homes + _pruned_product(unplaced, belief)
        votes += _pruned_product(_only(fold_of == number, steps), belief)
        contacts += _only(fold_of == number, ties).sign() @ homes
    return votes, contacts


def _only(rows: NDArray[np.bool_], matrix: sparse.csr_array) -> sparse.csr_array:
    """The matrix with its other rows emptied."""
    return sparse.csr_array(sparse.diags_array(rows, dtype=np.float32) @ matrix)


def _pruned_product(steps: sparse.csr_array, belief: sparse.csr_array) -> sparse.csr_array:
    """Dropping tiny votes, a block at a time, keeps each row short."""
    blocks = []
    for first in range(0, steps.shape[0], _BLOCK_ACCOUNTS):
        block = steps[first : first + _BLOCK_ACCOUNTS] @ belief
        block.data[block.data < _LEAST_VOTE] = 0
        block.eliminate_zeros()
        blocks.append(block.copy())
    return sparse.vstack(blocks, format="csr")


def _public_positions(counts: sparse.csr_array, teachers: pl.DataFrame, axes: Floats) -> Floats:
    row = teachers["row"].to_numpy()
    fans = np.bincount(counts[row].indices, minlength=counts.shape[1])
    commonest = np.argsort(-fans, kind="stable")[:_MOST_PUBLIC_NAMES]
    counts = counts[:, commonest[fans[commonest] >= 2]]
    rows = features(counts, rarity(counts))
    teachers = teachers.filter(np.diff(rows.indptr)[row] > 0)
    if teachers.is_empty():
        return np.zeros((counts.shape[0], len(axes)), np.float32)
    row = teachers["row"].to_numpy()
    fit = fit_regression(rows[row], axes.T[teachers["area"].to_numpy()], teachers["fold"].to_numpy())
    found = positions(rows, fit.slopes, fit.centre)
    found[row] = fit.held_out
    return found
