"""Reading a corpus into one table, and converting it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Unpack

import polars as pl
import polars.selectors as cs

from hometown.api.keywords import public
from hometown.core.errors import InputError
from hometown.core.files import TABLE_SUFFIXES, guard_formulas, whole_file, write_parquet
from hometown.core.frames import like_source, listed
from hometown.core.messages import warn
from hometown.core.options import FilePath, ReadOptions, Source, Written
from hometown.io.posts import summary
from hometown.io.posts.corpus import Corpus, open_corpus
from hometown.io.posts.schema import CLOCK, FIELD_TYPES, LOCAL_TIME, ROW, SCHEMA
from hometown.io.tables.points import PAIR_FIELDS

_ALL_FIELDS = (*SCHEMA, ROW)
_LISTS = [name for name, dtype in SCHEMA.items() if dtype == pl.List]


@public()
def read_posts(source: Source, *, keep: str | Sequence[str] = (), **reading: Unpack[ReadOptions]) -> Any:
    """The posts table of any input: each post once, in the input's order.

    The table is held in memory. `describe_posts` converts a corpus of any size.

    Args:
        source: Files, folders, globs or tables of posts.
        keep: More columns of the input's tables to carry along, such as a score for each post.

    Returns:
        One row a post, with the columns that docs/reading.md lists and then those in `keep`. It is a pandas
        table if the source was one, and else a Polars table.

    Example:
        >>> import polars as pl
        >>> table = pl.DataFrame({"Author": ["ann"], "Latitude": [40.7], "Longitude": [-74.0], "mood": [3]})
        >>> hometown.read_posts(table, keep=["mood"]).select("user", "lat", "lon", "mood").rows()
        [('ann', 40.7, -74.0, 3)]
    """
    with _opened(source, _ALL_FIELDS, reading, keep=listed(keep)) as corpus:
        return like_source(_finished(corpus.filled[CLOCK] > 0, _taken(corpus)), source)


@public()
def describe_posts(
    source: Source,
    *,
    output: Annotated[FilePath, Written(TABLE_SUFFIXES)] | None = None,
    **reading: Unpack[ReadOptions],
) -> dict[str, Any]:
    """What a corpus holds and which estimators it can feed.

    Args:
        source: Files, folders, globs or tables of posts.
        output: Also write the posts table to this private .parquet or .csv file.

    Returns:
        Counts of posts, accounts, points and rows set aside, and lists by app, month and estimator. They
        hold no account id, point or text.

    Example:
        >>> summary = hometown.describe_posts("posts.parquet")
        >>> summary["posts"] + sum(summary["set_aside"].values()) == summary["rows_read"]
        True
    """
    with _opened(source, summary.FIELDS if output is None else _ALL_FIELDS, reading) as corpus:
        described = summary.summarise(corpus)
        if not corpus.filled["app"]:
            warn("No post names its app, so bots are known only by how they post.")
        if output is not None:
            write = _write_csv if Path(output).suffix.lower() == ".csv" else _write_parquet
            with whole_file(output, private=True) as draft:
                write(_tables(corpus), draft)
        return described


@contextmanager
def _opened(
    source: Source, fields: Collection[str], reading: ReadOptions, keep: Sequence[str] = ()
) -> Iterator[Corpus]:
    if unknown := (reading.get("columns") or {}).keys() - {*SCHEMA, *PAIR_FIELDS}:
        raise InputError(
            f"--column: posts have no field `{min(unknown)}`. They have {', '.join([*SCHEMA, *PAIR_FIELDS])}."
        )
    with open_corpus(source, [*fields, CLOCK], reading, keep=keep, strict=True) as corpus:
        if corpus.filled[CLOCK] > corpus.filled["time"]:
            warn("Local times of accounts with no point have no known zone, so stand only in `local_time`.")
        yield corpus


def _taken(corpus: Corpus) -> pl.DataFrame:
    """All the posts, which the corpus then no longer holds."""
    posts = corpus.posts.table()
    corpus.posts.discard()
    return posts


def _finished(has_local_times: bool, posts: pl.DataFrame) -> pl.DataFrame:
    local = [pl.col(CLOCK).alias(LOCAL_TIME)] if has_local_times else []
    order = posts[ROW].arg_sort()
    for place in range(posts.width):  # in place, so that the table is never in memory twice
        if posts.to_series(place).count():
            posts.replace_column(place, posts.to_series(place).rechunk().gather(order))
    posts = posts.with_columns(pl.col(_LISTS).fill_null([]))
    return posts.select(*SCHEMA, *local, pl.exclude(*FIELD_TYPES))


def _tables(corpus: Corpus) -> Iterator[pl.DataFrame]:
    """The posts in the input's order if they are in memory, and else a partition of accounts at a time."""
    finished = partial(_finished, corpus.filled[CLOCK] > 0)
    if corpus.posts.store.folder is None:
        return iter([finished(_taken(corpus))])
    return corpus.posts.map(finished, label="Writing")


def _write_parquet(tables: Iterator[pl.DataFrame], path: Path) -> None:
    first, *more = islice(tables, 2)
    if not more:
        return write_parquet(first, path)
    from pyarrow.parquet import ParquetWriter  # Polars cannot append

    with ParquetWriter(path, first.clear().to_arrow().schema, compression="zstd") as writer:
        for table in chain([first], more, tables):
            writer.write_table(table.to_arrow())
    return None


def _write_csv(tables: Iterator[pl.DataFrame], path: Path) -> None:
    lists = "[" + pl.col(_LISTS).list.eval('"' + pl.element() + '"').list.join(",") + "]"
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            text = table.with_columns(lists.name.keep()).with_columns(guard_formulas(cs.string()))
            text.write_csv(file, include_header=number == 0, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
