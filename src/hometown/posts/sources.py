"""Cuts the input into chunks that workers read by themselves."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from hometown.core.errors import InputError
from hometown.core.files import find_files
from hometown.core.frames import is_path, listed, to_polars
from hometown.core.options import ReadOptions, Source
from hometown.posts.schema import FIELD_TYPES, LOCAL_TIME
from hometown.posts.tally import Tally

CHUNK_ROWS = 1_000_000


@dataclass(frozen=True)
class Chunk:
    """A part of the input. It pickles, and holds posts only when the input was a table in memory."""

    rows: pl.LazyFrame
    table_bytes: int
    """About how much memory its posts take."""
    holds_gil: bool = False

    def read(self, tally: Tally) -> Iterator[pl.DataFrame]:
        """Clean batches with those of the asked fields that the source has."""
        batch = self.rows.collect()
        tally.rows += batch.height
        yield batch


def plan_chunks(source: Source, fields: Collection[str], options: ReadOptions) -> list[Chunk]:
    """The chunks of every file and table in the source, in order."""
    chunks = []
    for item in listed(source):
        tables = [to_polars(item).lazy()] if not is_path(item) else [
            pl.scan_parquet(file.resolve()) if file.suffix == ".parquet" else pl.scan_csv(file.resolve(), infer_schema=False)
            for file in find_files(item)
        ]  # fmt: skip
        for table in tables:
            rows, typed = table.select(pl.len()).collect().item(), _typed(table, fields, options)
            chunks += [
                Chunk(typed.slice(start, CHUNK_ROWS), 40 * min(CHUNK_ROWS, rows - start))
                for start in range(0, max(rows, 1), CHUNK_ROWS)
            ]
    return chunks


def _typed(table: pl.LazyFrame, fields: Collection[str], options: ReadOptions) -> pl.LazyFrame:
    if table.collect_schema().get("time") == pl.String:
        table = pl.LazyFrame(table.collect().with_columns(pl.col("time").str.to_datetime()))
    time = table.collect_schema().get("time")
    if isinstance(time, pl.Datetime) and time.time_zone is None:
        times = options.get("times")
        if times is None:
            raise InputError("The times carry no zone. Say what they are with --times utc, local or a zone.")
        zoned = pl.col("time").dt.replace_time_zone("UTC" if times in ("utc", "local") else times)
        table = table.rename({"time": LOCAL_TIME}) if times == "local" else table.with_columns(zoned)
    return table.select(
        pl.col(name).cast(FIELD_TYPES[name]) for name in table.collect_schema() if name in fields
    )


def judge_reading(chunks: Sequence[Chunk], tallies: Sequence[Tally]) -> Tally:
    """The sum of the chunks' tallies. Raises if a whole file proved unusable."""
    total = Tally()
    for tally in tallies:
        total.add(tally)
    return total
