"""What the default method knows of a few thousand accounts, in a form that is quick to score."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import polars as pl

from hometown.areas.indexing import ranges
from hometown.areas.text.tokens import Tokens
from hometown.core.arrays import Ints
from hometown.core.engine import Engine
from hometown.core.partitions import Spilled, load

if TYPE_CHECKING:
    from hometown.areas.text.phrases import Phrases

Result = TypeVar("Result")

# A batch is as large as keeps its matrices of accounts by areas small.
_LEAST_ACCOUNTS, _MOST_ACCOUNTS, _MOST_CELLS = 1024, 4096, 3_400_000


@dataclass(frozen=True)
class AccountBatch:
    """An account is known by its `row` in `table`. The other tables are sorted by that."""

    table: pl.DataFrame
    """`user`, the profile's latest `location`, and `share_tagged`: of its posts, those with a geotag."""
    spots: pl.DataFrame
    """The accounts' `tagged_spots`."""
    texts: pl.DataFrame
    """The posts that have text: `row`, and the `hour` counted from 1970 in UTC, which may be null."""
    tokens: Tokens
    """Of those texts."""

    @property
    def users(self) -> pl.Series:
        return self.table["user"]

    @property
    def accounts(self) -> pl.DataFrame:
        """`user` and `row`."""
        return self.table.select("user", row=pl.int_range(pl.len()))

    @property
    def locations(self) -> pl.DataFrame:
        """`row` and `location`, for the accounts that have one."""
        return self.table.select("location", row=pl.int_range(pl.len())).drop_nulls()

    def uses(self, phrases: "Phrases") -> tuple[Ints, Ints]:
        """Each account's row with each phrase that it uses, once."""
        found, count = phrases.find(self.tokens.without_pairs()), len(phrases.keys)
        row = self.texts["row"].to_numpy()[found.post].astype(np.int64)
        return np.divmod(np.unique(row * count + found.phrase), count)

    def take(self, rows: Ints) -> Self:
        """The batch of these accounts alone."""
        (spot_row, spot), (text_row, text) = (_rows_of(rows, part) for part in (self.spots, self.texts))
        return type(self)(
            self.table[rows],
            self.spots[spot].with_columns(row=spot_row.astype(np.int32)),
            self.texts[text].with_columns(row=text_row.astype(np.int32)),
            self.tokens.take(text),
        )

    def without_tags(self, users: pl.Series) -> Self:
        """As if these accounts had never given a point or a place tag."""
        is_hidden = self.users.is_in(users.implode())
        return replace(self, spots=self.spots.filter(~is_hidden.gather(self.spots["row"])))

    def without_profiles(self, users: pl.Series) -> Self:
        """As if these accounts had given no location."""
        location = pl.when(~pl.col("user").is_in(users.implode())).then("location")
        return replace(self, table=self.table.with_columns(location))

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        """The accounts of several batches, in their order."""
        if len(batches) == 1:
            return batches[0]
        firsts = np.cumsum([0, *(batch.table.height for batch in batches[:-1])]).tolist()

        def stacked(tables: Iterator[pl.DataFrame]) -> pl.DataFrame:
            moved = zip(tables, firsts, strict=True)
            return pl.concat((table.with_columns(pl.col("row") + by) for table, by in moved), rechunk=True)

        return cls(
            pl.concat((batch.table for batch in batches), rechunk=True),
            stacked(batch.spots for batch in batches),
            stacked(batch.texts for batch in batches),
            Tokens.concat([batch.tokens for batch in batches]),
        )


@dataclass(frozen=True)
class Batches:
    """All of a corpus's accounts, held in memory or in temporary files."""

    engine: Engine
    held: Sequence[AccountBatch | Spilled]
    views: tuple[Callable[[AccountBatch], AccountBatch], ...] = ()

    def view(self, step: Callable[[AccountBatch], AccountBatch]) -> Self:
        """The same batches as seen through a step, which runs on each later pass."""
        return replace(self, views=(*self.views, step))

    def map(
        self,
        step: Callable[[AccountBatch], Result],
        *,
        label: str,
        users: pl.Series | None,
        at_once: int,
        areas: int | None,
    ) -> Iterator[Result]:
        """As `Accounts.map`. So many held batches are joined `at_once`, after `users` are picked."""
        groups = [self.held[first : first + at_once] for first in range(0, len(self.held), at_once)]
        size = min(max(_MOST_CELLS // areas, _LEAST_ACCOUNTS), _MOST_ACCOUNTS) if areas else None
        for results in self.engine.map(
            partial(self._run, self.views, step, users, size), groups, label=label
        ):
            yield from results

    @staticmethod
    def _run(
        views: Sequence[Callable[[AccountBatch], AccountBatch]],
        step: Callable[[AccountBatch], Result],
        users: pl.Series | None,
        size: int | None,
        held: Sequence[AccountBatch | Spilled],
    ) -> list[Result]:
        batch = AccountBatch.concat([_only(users, load(kept)) for kept in held])
        for view in views:
            batch = view(batch)
        if not (accounts := batch.table.height):
            return []
        if size is None or accounts <= size:
            return [step(batch)]
        return [step(batch.take(rows)) for rows in np.array_split(np.arange(accounts), -(-accounts // size))]


def _rows_of(accounts: Ints, table: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each position in `accounts` beside each of that account's rows in the table."""
    first, end = np.searchsorted(table["row"].to_numpy(), np.array([accounts, accounts + 1], np.int32))
    return ranges(first, end - first)


def _only(users: pl.Series | None, batch: AccountBatch) -> AccountBatch:
    return batch if users is None else batch.take(np.flatnonzero(batch.users.is_in(users.implode())))
