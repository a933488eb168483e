"""What every kind of table file is opened into: a header, a sample, and parts to read by themselves."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

import polars as pl

from hometown.core.errors import InputError

SAMPLE_ROWS = 2_000
MOST_COLUMNS = 2_000
# In one block of a file. Each is looked at by itself, which is slow.
MOST_BROKEN = 200_000

# Given a header, the columns to read: our name to the header's.
Pick: TypeAlias = Callable[[Sequence[str]], Mapping[str, str]]


@dataclass
class Damage:
    """What could not be read. Line numbers count from the start of their part."""

    count: int = 0
    """Of broken lines."""
    line: int = 0
    """The first such line."""
    cause: str = ""
    totals: int = 0
    """A last row of sums."""
    keys: Counter[str] = field(default_factory=Counter)
    """JSON values of the wrong type, which their records do without."""

    def add(self, line: int, cause: str, count: int = 1) -> None:
        if not self.count or line < self.line:
            self.line, self.cause = line, cause
        self.count += count


def check_damage(name: str, *, rows: int, broken: int, first: str) -> str:
    """Raise if most of a file's rows are broken. Otherwise, a sentence that tells where to look."""
    if 2 * broken > rows:
        raise InputError(f"{name}: {broken:,} of its {rows:,} rows cannot be read. The first is {first}")
    return f"The first broken line is {first}"


def too_broken(name: str) -> InputError:
    """The error for a block with more than `MOST_BROKEN` broken lines."""
    return InputError(
        f"{name}: past the limit of {MOST_BROKEN:,} broken lines close together. It is damaged, or no table."
    )


class RawRows(NamedTuple):
    """Rows as the file holds them, under our column names."""

    rows: pl.DataFrame
    line_of: Callable[[int], int]


class Part(Protocol):
    """A piece of a table. It pickles, and holds rows only if the table was in memory."""

    @property
    def row_count(self) -> int:
        """Roughly, where counting would mean reading."""

    def batches(self, pick: Pick, damage: Damage, typed: Collection[str] = ()) -> Iterator[RawRows]:
        """The picked columns. Those in `typed` may come as numbers or times, where that is quicker."""

    def where(self, line: int) -> str:
        """The file and line, for a message."""


@dataclass(frozen=True)
class InputTable:
    """An opened table, of which only the first rows have been read."""

    name: str
    header: Sequence[str]
    sample: pl.DataFrame
    """The first rows, as the file holds them. A repeated or empty column name is left out."""
    parts: Sequence[Part]
    separator: str | None = None
    """Of delimited text."""
    geometry: tuple[str, str | None] | None = None
    """The column that the file declares to hold its shapes, and their reference system if it names one."""
    nested: Collection[str] = ()
    """The last columns of the header, which are fields inside another and are named by their path."""

    @property
    def outer_header(self) -> Sequence[str]:
        """The header as the file has it."""
        return self.header[: len(self.header) - len(self.nested)]

    def first_values(self, cell: str) -> pl.Series:
        """A column of the sample, under a name that Polars cannot take for a pattern."""
        return self.sample[cell].alias("values")
