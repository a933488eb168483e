"""The input as partitions by account, each post once: what every estimator works on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from hometown.core.engine import Engine, importing
from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.core.partitions import Partitions, Piece, Step, Store, by_partition, gather
from hometown.io.posts.feeds import Signs, choose_feeds, find_signs
from hometown.io.posts.joins import answers, reply_links, with_answers, with_profiles
from hometown.io.posts.local_time import fill_times
from hometown.io.posts.repeats import standing
from hometown.io.posts.schema import EXTENT, EXTENT_FIELDS, EXTRA, FIELD_TYPES, NOTICE, PARENT, SCHEMA
from hometown.io.posts.sources import Chunk, plan_chunks, shared_out, total_statistics
from hometown.io.posts.statistics import ReadStatistics
from hometown.io.tables import Column

_JOINED = "profiles and follows, which are joined to their account's posts if it has any"


@dataclass(frozen=True)
class Corpus:
    """A step given to `posts.map` gets all posts of some accounts, with exactly the asked fields."""

    posts: Partitions
    statistics: ReadStatistics
    filled: Counter[str]
    """How many posts have a value in each field."""
    others: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"user": pl.String}))
    """If `followed` was asked for, the profiles of the accounts that have no row in the posts."""


@contextmanager
def open_corpus(
    source: Source,
    fields: Collection[str],
    options: ReadOptions,
    *,
    keep: Collection[str] = (),
    numbers: Collection[str] = (),
    integer_users: bool = False,
    shrink: Step | None = None,
    strict: bool = False,
    lone_profiles: bool = False,
    kernels: str | None = None,
) -> Iterator[Corpus]:
    """Read the given fields, and `user`, from files or tables. Temporary files last as long as the block.

    `keep` names more of the tables' own columns, which come last. `numbers` does too, and reads them as
    floats. A name that is one of our fields means that field.

    With `integer_users`, `user` stays an integer if every table holds it so, which is quicker to move.
    `shrink` runs on each batch before it is stored, and may give fields smaller types.
    With `strict`, a `--column` that fits no table of posts is an error, as no other table could be meant.
    With `lone_profiles`, or if there are no posts, an account with a profile and no post has a row too.
    `kernels` names a module of compiled code that the caller will need. It is imported during the reading.
    """
    needed = {"user", *fields, *SCHEMA.keys() & {*keep, *numbers}}
    optional = {*EXTENT_FIELDS} - needed if EXTENT in fields else set()
    fields = [name for name in FIELD_TYPES if name in needed | optional]
    extra = _extra_columns(keep, numbers)
    fields += extra
    chunks = plan_chunks(source, fields, options, extra=extra, strict=strict)
    if integer_users := integer_users and all(chunk.has_integer_users for chunk in chunks):
        chunks = [chunk.with_integer_users() for chunk in chunks]
    with Engine(options.get("scheduler")) as engine, importing(kernels):
        store = Store.sized_for(
            sum(chunk.table_bytes for chunk in chunks), engine, has_text=not integer_users
        )
        chunks, read = _read_all(engine, store, chunks, partial(_read, fields, shrink))
        statistics = total_statistics(chunks, [part.statistics for part in read])
        scattered = [pieces for part in read for pieces in part.scattered]
        if links := by_partition(pieces for part in read for pieces in part.links):
            scattered += engine.map(partial(answers, store), links, label="Joining replies")
        groups = by_partition(scattered)
        notices = [table for part in read for table in part.unaddressed]
        lone_profiles = not statistics.posts or (lone_profiles and not chunks[0].cleaning.period.is_limited)
        del read, chunks, scattered, links
        finds_feeds = "bot" in fields and not options.get("keep_feeds")
        find = partial(find_signs, corpus_posts=statistics.posts, partitions=len(groups))
        look_for_feeds = find if finds_feeds else None
        unaddressed = pl.concat(notices) if notices else None
        step = partial(_deduplicate, store, fields, unaddressed, look_for_feeds, lone_profiles)
        filled: Counter[str] = Counter()
        signs, others = [], [pl.DataFrame(schema={"user": pl.String})]
        for number, part in enumerate(engine.map(step, groups, label="Checking for repeats")):
            groups[number] = list(part.pieces)
            statistics.set_aside += part.set_aside
            statistics.profiles -= part.lone_profiles
            filled += {name.removeprefix(EXTRA): count for name, count in part.filled.items()}
            signs += [part.signs] if part.signs else []
            others += [] if part.others is None else [part.others]
        statistics.set_aside += {_JOINED: statistics.profiles}
        has_suspects = any(part.suspects is not None for part in signs)
        feeds = _tell_feeds(choose_feeds(signs), statistics) if has_suspects else None
        (warn if statistics.set_aside or statistics.remarks else note)(str(statistics))
        fields = [name for name in fields if filled[name] or name not in optional]
        posts = Partitions(engine, store, groups).view(partial(_with_fields, fields, numbers, feeds))
        yield Corpus(posts, statistics, filled, pl.concat(others, how="diagonal").sort("user"))


def _tell_feeds(feeds: pl.DataFrame, statistics: ReadStatistics) -> pl.Series | None:
    statistics.feeds = feeds.height
    for sign, posts in feeds.group_by("sign").agg(pl.col("posts").sum()).sort("sign").iter_rows():
        statistics.remarks[f"posts count as a bot's, for their account's {sign}"] = posts
    if feeds.is_empty():
        return None
    statistics.advice.append("To keep accounts that post like machines, give --keep-feeds.")
    return feeds["user"]


def _extra_columns(keep: Collection[str], numbers: Collection[str]) -> dict[str, Column]:
    for name in numbers:
        if name in SCHEMA and not (SCHEMA[name].is_numeric() or SCHEMA[name] == pl.Boolean):
            raise InputError(f"The posts' `{name}` holds no numbers.")
    for name in {*keep, *numbers} & FIELD_TYPES.keys() - SCHEMA.keys():
        raise InputError(f"A column called `{name}` cannot be kept, as the name is reserved. Rename it.")
    return {
        EXTRA + name: Column("number" if name in numbers else "any", (name,), required=False, is_extra=True)
        for name in (*keep, *numbers)
        if name not in SCHEMA
    }


class _ReadChunk(NamedTuple):
    scattered: list[dict[int, Piece]]
    unaddressed: list[pl.DataFrame]
    """Notices that name no account, so must reach every partition."""
    links: list[dict[int, Piece]]
    """The `reply_links`, by their key."""
    statistics: ReadStatistics


class _Deduplicated(NamedTuple):
    pieces: Sequence[Piece]
    set_aside: Counter[str]
    filled: Counter[str]
    signs: Signs | None
    lone_profiles: int
    others: pl.DataFrame | None


def _read_all(
    engine: Engine, store: Store, planned: Sequence[Chunk], read: Callable[[tuple[Chunk, Store]], _ReadChunk]
) -> tuple[list[Chunk], list[_ReadChunk]]:
    """The chunks as they were read, and what each gave."""
    holds_gil = any(chunk.holds_gil for chunk in planned)
    # A cluster's workers get their share by reading the storage, and never through the client.
    coming, count = shared_out(planned, 1 if engine.scheduler else engine.workers)
    chunks = []
    if holds_gil:  # a file brings pieces back from another process more quickly than a pipe
        store = replace(store, folder=engine.scratch)

    def tasks() -> Iterator[tuple[Chunk, Store]]:
        size = 0
        for chunk in coming:
            chunks.append(chunk.without_copy())
            size += chunk.table_bytes
            # The first chunks stay in memory even if the rest spill, unless reading processes need the room.
            yield chunk, store if holds_gil else store.for_first(size)

    return chunks, list(engine.map(read, tasks(), label="Reading", holds_gil=holds_gil, count=count))


def _read(fields: Sequence[str], shrink: Step | None, task: tuple[Chunk, Store]) -> _ReadChunk:
    (chunk, store), read = task, _ReadChunk([], [], [], ReadStatistics())
    for batch in chunk.read(read.statistics):
        if NOTICE in batch.columns and batch["user"].has_nulls():
            read.unaddressed.append(batch.filter(pl.col("user").is_null()).select(NOTICE, "post_id"))
            batch = batch.drop_nulls("user")
        if {PARENT, "post_id"} <= {*batch.columns}:
            read.links.append(store.scatter(reply_links(batch), "key"))
        batch = fill_times(batch.drop(PARENT, strict=False), fields, by_account=False)
        read.scattered.append(store.scatter(shrink(batch) if shrink else batch, "user"))
    return read


def _deduplicate(
    store: Store,
    fields: Sequence[str],
    notices: pl.DataFrame | None,
    look_for_feeds: Callable[[pl.DataFrame], Signs | None] | None,
    lone_profiles: bool,
    pieces: Sequence[Piece],
) -> _Deduplicated:
    """Do what needs all of an account's rows. Write them again only if they changed, or to shed text."""
    raw = gather(pieces, rechunk=False)
    posts, set_aside, about, answered = standing(raw, notices)
    posts, count, others = with_answers(posts, answered), posts.height, None
    if about.height:
        posts, others = with_profiles(posts, about, lone_profiles=lone_profiles)
    signs = look_for_feeds(posts) if look_for_feeds else None
    posts = fill_times(posts, fields, by_account=True)
    present = [name for name in fields if name in posts.columns]
    if store.folder is None or posts is not raw or ("text" in posts.columns and "text" not in fields):
        pieces = store.keep([posts.select(present)])
    filled = Counter({name: posts[name].count() for name in present})
    others = others if "followed" in fields else None
    return _Deduplicated(pieces, set_aside, filled, signs, posts.height - count, others)


def _with_fields(
    fields: Sequence[str], numbers: Collection[str], feeds: pl.Series | None, posts: pl.DataFrame
) -> pl.DataFrame:
    absent = [pl.lit(None, FIELD_TYPES.get(name)).alias(name) for name in fields if name not in posts.columns]
    flags = [name for name in fields if FIELD_TYPES.get(name) == pl.Boolean]
    posts = posts.with_columns(absent).with_columns(pl.col(flags).fill_null(False)).select(fields)
    if feeds is not None:
        posts = posts.with_columns(pl.col("bot") | pl.col("user").is_in(feeds.implode()))
    posts = posts.rename({name: name.removeprefix(EXTRA) for name in fields if name.startswith(EXTRA)})
    return posts.cast({name: pl.Float64 for name in numbers if name not in SCHEMA}) if numbers else posts
