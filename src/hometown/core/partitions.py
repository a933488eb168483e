"""A table split by a key into partitions, held in memory or in private temporary files."""

import math
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import polars as pl

from hometown.core.engine import Engine
from hometown.core.errors import HometownError

Result = TypeVar("Result")
Value = TypeVar("Value")
Step: TypeAlias = Callable[[pl.DataFrame], pl.DataFrame]

SPILL_BYTES = 192 * 2**20
TEXT_ROOM = 3.5
"""A table with text may stay in memory up to this many times `SPILL_BYTES`, as text is slow to store."""
PARTITION_BYTES = 16 * 2**20
SMALL_BYTES = 2 * 2**20
MOST_PARTITIONS = 512
BATCH_ROWS = 1_000_000


class Spilled(NamedTuple):
    """Where a value lies in a temporary file."""

    path: str
    offset: int


Piece: TypeAlias = pl.DataFrame | Spilled


@dataclass(frozen=True)
class Store:
    """How a table is split and where its pieces go. Workers get a copy."""

    count: int
    folder: Path | None
    table_bytes: float = math.inf
    """About what the table takes; infinite on a cluster, where nothing may stay in memory."""

    @classmethod
    def sized_for(cls, table_bytes: int, engine: Engine, *, has_text: bool) -> Self:
        # Pieces number chunks times partitions, so past a point larger partitions are cheaper than more.
        count = math.ceil(table_bytes / PARTITION_BYTES)
        count = min(max(count // 2, min(count, 64), 2 * engine.workers), MOST_PARTITIONS)
        size = math.inf if engine.scheduler else table_bytes
        folder = engine.scratch if size > SPILL_BYTES * (TEXT_ROOM if has_text else 1) else None
        return cls(count if table_bytes > SMALL_BYTES else 1, folder, size)

    def for_part(self, share: float) -> Self:
        """The store for results that are about this share of the table, which may fit in memory."""
        size = share * self.table_bytes
        return replace(self, folder=self.folder if size > SPILL_BYTES else None, table_bytes=size)

    def for_first(self, table_bytes: int) -> Self:
        """The store for so many of the table's first bytes, which may take most of the memory allowed."""
        if self.folder is None or self.table_bytes == math.inf:
            return self
        return self.for_part(1.4 * table_bytes / self.table_bytes)

    def scatter(self, table: pl.DataFrame, key: str) -> dict[int, Piece]:
        """The table's pieces by partition. Rows with one key go to one partition, in their order."""
        if self.count == 1 or table.is_empty():
            return {0: self.keep([table])[0]}
        numbers = table[key].hash().to_numpy().astype(np.uint16) % np.uint16(self.count)
        numbers = numbers.astype(np.min_scalar_type(self.count - 1))  # sorting takes a pass for each byte
        order, sizes = np.argsort(numbers, kind="stable").astype(np.uint32), np.bincount(numbers)
        table, starts, filled = table.rechunk()[order], sizes.cumsum() - sizes, np.flatnonzero(sizes).tolist()
        parts = (table.slice(starts[number], sizes[number]) for number in filled)
        return dict(zip(filled, self.keep(parts), strict=True))

    def keep(self, values: Iterable[Value]) -> list[Value | Spilled]:
        """Hold values for later. Each call has a file of its own, so a retried task harms nothing."""
        if self.folder is None:
            return list(values)
        kept: list[Value | Spilled] = []
        try:
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                for value in values:
                    kept.append(Spilled(file.name, file.tell()))
                    _Pickler(file, protocol=5).dump(value)
        except OSError as error:
            raise HometownError(
                f"Could not write temporary files under {self.folder.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room that every worker can reach."
            ) from error
        return kept


class _Pickler(pickle.Pickler):
    """Writes text end to end. Polars' own layout is larger, and a slice may hold the whole's letters."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, pl.DataFrame) or not {pl.String(), pl.List(pl.String)} & {*value.dtypes}:
            return NotImplemented
        stream = value.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
        return pl.read_ipc_stream, (stream.getvalue(),)


def load(kept: Value | Spilled) -> Value:
    """A value that a store holds."""
    if not isinstance(kept, Spilled):
        return kept
    with Path(kept.path).open("rb") as file:
        file.seek(kept.offset)
        return pickle.load(file)


def gather(pieces: Sequence[Piece], *, rechunk: bool = True) -> pl.DataFrame:
    """One partition's rows. A column that a piece lacks is null there."""
    return pl.concat([load(piece) for piece in pieces], how="diagonal_relaxed", rechunk=rechunk)


def by_partition(scattered: Iterable[dict[int, Piece]]) -> list[list[Piece]]:
    """Turn the results of many `scatter`s into the pieces of each partition."""
    groups: dict[int, list[Piece]] = {}
    for pieces in scattered:
        for number, piece in pieces.items():
            groups.setdefault(number, []).append(piece)
    return [groups[number] for number in sorted(groups)]


@dataclass(frozen=True)
class Partitions:
    """Steps run on each partition wherever the engine has workers, so they must pickle:
    use module-level functions and `functools.partial`.
    """

    engine: Engine
    store: Store
    groups: list[list[Piece]]
    views: tuple[Step, ...] = ()

    def map(self, step: Callable[[pl.DataFrame], Result], *, label: str) -> Iterator[Result]:
        """Each partition's result, which should be small beside the partition."""
        return self.engine.map(partial(_run, self.views, step), self.groups, label=label)

    def view(self, step: Step) -> Self:
        """The same partitions as seen through a step, which runs on each later pass."""
        return replace(self, views=(*self.views, step))

    def rewrite(self, step: Step, *, label: str) -> "Partitions":
        """Run a step once and hold its tables for later passes."""
        tables = self.map(partial(_keep_result, self.store, step), label=label)
        return Partitions(self.engine, self.store, [[table] for table in tables])

    def hold(self, step: Callable[[pl.DataFrame], Value], *, label: str, share: float = 1) -> "Held[Value]":
        """Like `rewrite`, for a step that gives something else, about this share of the table's size."""
        store = self.store.for_part(share)
        return Held(self.engine, store, list(self.map(partial(_keep_result, store, step), label=label)))

    def discard(self) -> None:
        """Free the rows' memory and temporary files before the job ends. No pass may follow, on any view."""
        for path in {piece.path for pieces in self.groups for piece in pieces if isinstance(piece, Spilled)}:
            Path(path).unlink()
        self.groups.clear()

    def table(self) -> pl.DataFrame:
        """All rows in this process's memory."""
        return pl.concat([_viewed(self.views, pieces) for pieces in self.groups], how="diagonal_relaxed")


@dataclass(frozen=True)
class Held(Generic[Value]):
    """A value for each partition."""

    engine: Engine
    store: Store
    values: Sequence[Value | Spilled]

    def map(self, step: Callable[[Value], Result], *, label: str) -> Iterator[Result]:
        return self.engine.map(partial(_run_on_held, step), self.values, label=label)

    def share(self, summary: Result) -> Result | Spilled:
        """A summary that every step will `load`. A cluster gets it from storage, not with each task."""
        return self.store.keep([summary])[0] if self.engine.scheduler else summary


def _run_on_held(step: Callable[[Value], Result], kept: Value | Spilled) -> Result:
    return step(load(kept))


def _keep_result(store: Store, step: Callable[[pl.DataFrame], Value], table: pl.DataFrame) -> Value | Spilled:
    return store.keep([step(table)])[0]


def _viewed(views: Sequence[Step], pieces: Sequence[Piece]) -> pl.DataFrame:
    table = gather(pieces)
    for view in views:
        table = view(table)
    return table


def _run(views: Sequence[Step], step: Callable[[pl.DataFrame], Result], pieces: Sequence[Piece]) -> Result:
    return step(_viewed(views, pieces))


def in_memory(table: pl.DataFrame) -> Partitions:
    """A table as one partition, whose steps run in the caller's thread."""
    return Partitions(Engine(), Store(1, None), [[table]])


def in_batches(key: str, *tables: pl.DataFrame, rows_each: float = 1) -> Iterator[list[pl.DataFrame]]:
    """Tables in memory, split alike by a key, for a step that would not fit if it took them whole.

    Args:
        key: A column of all the tables.
        tables: The first sets the number of batches.
        rows_each: How many rows the step makes of each of its rows.
    """
    count = math.ceil(tables[0].height * rows_each / BATCH_ROWS)
    if count <= 1:
        yield list(tables)
        return
    # Ranges of keys with about as many rows each, so that two common keys never share a batch.
    cuts = tables[0][key].sort().gather_every(tables[0].height // count + 1).unique().sort()
    orders = [table[key].arg_sort() for table in tables]
    edges = [
        [0, *table[key].gather(order).search_sorted(cuts), table.height]
        for table, order in zip(tables, orders, strict=True)
    ]
    for spans in zip(*map(pairwise, edges), strict=True):
        if spans[0][0] < spans[0][1]:
            yield [
                table[order[slice(*span)]] for table, order, span in zip(tables, orders, spans, strict=True)
            ]
