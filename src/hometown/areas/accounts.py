"""The posts by account: one pass that sums up each account and tokenises its text for all later steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from hometown.areas.indexing import ranges
from hometown.areas.tags import summarise_tags, tagged_spots
from hometown.areas.tokens import Phrases, Tokens, tokenise
from hometown.core.arrays import Ints
from hometown.core.partitions import Held, Partitions, Piece, Spilled, Step, Store, load
from hometown.homes import method as homes
from hometown.io.posts.corpus import Corpus
from hometown.io.posts.local_time import fill_times
from hometown.io.posts.schema import EXTENT, LOCAL_TIME, PLACE_BOX

Result = TypeVar("Result")

TAG_FIELDS = ("lat", "lon", "place_name", *PLACE_BOX)
FLAGS = ("bot", "is_repost")
_OWN_FIELDS = ("text", "mentions", "reply_to", *TAG_FIELDS)
CORE_FIELDS = ("time", "handle", "profile_location", "followed", EXTENT, *FLAGS, *_OWN_FIELDS)
"""These are summed up in tables of their own."""

# A batch is as large as keeps its matrices of accounts by areas small.
_LEAST_ACCOUNTS, _MOST_ACCOUNTS, _MOST_CELLS = 1024, 4096, 3_400_000

HOUR_MS = 3_600_000
# Each batch costs some hundred calls whatever its size, so small partitions are joined up to this.
_POSTS_A_BATCH = 250_000
_SHARE_OF_POSTS_SIZE = 0.3


_VALUES = pl.Schema({"row": pl.Int32, "value": pl.String, "posts": pl.UInt32})
_DIGESTED = "digested by "


class Digest(NamedTuple):
    """How a kind of evidence sums up each account while the posts are read. Both steps must pickle."""

    values: Step
    """From the posts of some accounts, each with its account's `row`: `row`, a text `value`, and `posts`."""
    hidden: Step | None = None
    """The same rows of posts, less what this kind has used up and no other may see."""
    is_read_whole: bool = False
    """Whether `AccountTables.digested` has the values too, and not only each batch."""


def own_evidence(posts: pl.DataFrame) -> pl.DataFrame:
    """The same rows, less what bots wrote and what was only passed on."""
    is_own = ~(posts["bot"] | posts["is_repost"])
    if not is_own.all():
        # Gathering is ten times quicker than `when` on a column of lists.
        rows = pl.when(is_own).then(pl.int_range(pl.len()))
        profile = pl.when(~pl.col("bot")).then("profile_location")
        posts = posts.with_columns(pl.col(_OWN_FIELDS).gather(rows), profile)
    return posts.drop(FLAGS)


def hide(columns: str | Sequence[str], users: pl.Series, table: pl.DataFrame) -> pl.DataFrame:
    """The table, with these columns empty for these accounts."""
    return table.with_columns(pl.when(~pl.col("user").is_in(users.implode())).then(pl.col(columns)))


@dataclass(frozen=True)
class AccountBatch:
    """Some thousands of accounts, quick to score. Each is known by its `row` in `table`.

    The other tables are sorted by that.
    """

    table: pl.DataFrame
    """`user`, the profile's latest `location`, and `share_tagged`: of its posts, those with a geotag."""
    spots: pl.DataFrame
    """The accounts' `tagged_spots`."""
    texts: pl.DataFrame
    """The posts that have text: `row`, and the `hour` counted from 1970 in UTC, which may be null."""
    tokens: Tokens
    """Of those texts."""
    values: Mapping[str, pl.DataFrame]
    """For each other field that evidence declares: `row`, each `value`, and its number of `posts`."""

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

    def digested(self, kind: str) -> pl.DataFrame:
        """The values of this kind of evidence's `Digest`."""
        return self.values.get(_DIGESTED + kind, pl.DataFrame(schema=_VALUES))

    @property
    def activity(self) -> Ints:
        """For each account, how often the number of its words can be halved."""
        words = np.bincount(self.texts["row"], np.diff(self.tokens.starts), self.table.height)
        return np.log2(words + 1).astype(int)

    def uses(self, phrases: Phrases) -> tuple[Ints, Ints]:
        """Each account's row with each phrase that it uses, once."""
        (text, phrase), count = phrases.find(self.tokens.without_pairs()), len(phrases.keys)
        row = self.texts["row"].to_numpy()[text].astype(np.int64)
        return np.divmod(np.unique(row * count + phrase), count)

    def take(self, rows: Ints) -> Self:
        """The batch of these accounts alone."""

        def of_rows(table: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
            row, kept = _rows_of(rows, table)
            return table[kept].with_columns(row=row.astype(np.int32)), kept

        texts, kept = of_rows(self.texts)
        values = {name: of_rows(table)[0] for name, table in self.values.items()}
        return type(self)(self.table[rows], of_rows(self.spots)[0], texts, self.tokens.take(kept), values)

    def without_tags(self, users: pl.Series) -> Self:
        """As if these accounts had never given a point or a place tag."""
        is_hidden = self.users.is_in(users.implode())
        return replace(self, spots=self.spots.filter(~is_hidden.gather(self.spots["row"])))

    def without_profiles(self, users: pl.Series) -> Self:
        """As if these accounts had given no location."""
        return replace(self, table=hide("location", users, self.table))

    def without_digest(self, kind: str, users: pl.Series) -> Self:
        """As if these accounts had no evidence of this kind."""
        values = self.digested(kind)
        values = values.filter(~self.users.is_in(users.implode()).gather(values["row"]))
        return replace(self, values={**self.values, _DIGESTED + kind: values})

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
            {name: stacked(batch.values[name] for batch in batches) for name in batches[0].values},
        )


def _rows_of(accounts: Ints, table: pl.DataFrame) -> tuple[Ints, Ints]:
    """Each position in `accounts` beside each of that account's rows in the table."""
    first, end = np.searchsorted(table["row"].to_numpy(), np.array([accounts, accounts + 1], np.int32))
    return ranges(first, end - first)


def _only(users: pl.Series | None, batch: AccountBatch) -> AccountBatch:
    return batch if users is None else batch.take(np.flatnonzero(batch.users.is_in(users.implode())))


@dataclass(frozen=True)
class AccountTables:
    """A corpus by account. Bots' posts, and the words and places of reposts, are left out."""

    table: pl.DataFrame
    """Every `user`, with its profile's `location` and the number of its `texts` and of their `bytes`."""
    tags: pl.DataFrame
    """`summarise_tags` by `user`, for the accounts with a point or a place tag."""
    mentions: pl.DataFrame
    """How many `times` each `user` mentions, answers or follows each `named`, which is in lower case."""
    handles: pl.DataFrame
    """Each `user` with each `handle` that it has had."""
    hours: pl.DataFrame
    """For each `hour` with a post, how many `texts` it has."""
    followed: pl.DataFrame
    """The profiles of the accounts that have no posts."""
    batches: Held[AccountBatch]
    points: Partitions
    """The posts with exact points, as finding homes needs them."""
    digests: Mapping[str, pl.DataFrame]
    views: tuple[Callable[[AccountBatch], AccountBatch], ...] = ()
    """What hides a part of each batch on every pass."""

    @classmethod
    def read(
        cls, corpus: Corpus, fields: Sequence[str] = (), digests: Mapping[str, Digest] | None = None
    ) -> Self:
        """From a corpus that was opened with the `CORE_FIELDS`, these `fields` and the `digests`' own."""
        posts, store = corpus.posts, corpus.posts.store.for_part(_SHARE_OF_POSTS_SIZE)
        count = max(corpus.statistics.kept // _POSTS_A_BATCH, posts.engine.workers)
        parts = np.array_split(np.arange(len(posts.groups)), min(count, len(posts.groups)))
        joined = replace(posts, groups=[[piece for n in part for piece in posts.groups[n]] for part in parts])
        step = partial(_read, store, [name for name in fields if name not in CORE_FIELDS], digests or {})
        tables, digested, held, points = zip(*joined.map(step, label="Reading accounts"), strict=True)
        table, tags, mentions, handles, hours = map(pl.concat, zip(*tables, strict=True))
        return cls(
            table,
            tags.sort("user"),
            mentions,
            handles,
            hours.group_by("hour").sum(),
            corpus.others,
            Held(posts.engine, store, held),
            Partitions(posts.engine, store, list(points)),
            {kind: pl.concat(part[kind] for part in digested) for kind in digested[0]},
        )

    def map(
        self,
        step: Callable[[AccountBatch], Result],
        *,
        label: str,
        users: pl.Series | None = None,
        areas: int | None = None,
    ) -> Iterator[Result]:
        """The step's result for each batch of all accounts, or of the given `users`.

        The step must pickle. If it makes matrices of accounts by `areas`, the batches are cut to suit.
        """
        engine, held, at_once = self.batches.engine, self.batches.values, 1
        if users is not None:
            chosen = self.table.filter(pl.col("user").is_in(users.implode()))
            share = max(chosen.height / self.table.height, _bytes(chosen) / max(_bytes(self.table), 1), 1e-6)
            at_once = max(min(int(1 / share), len(held) // engine.workers), 1)
        groups = [held[first : first + at_once] for first in range(0, len(held), at_once)]
        size = min(max(_MOST_CELLS // areas, _LEAST_ACCOUNTS), _MOST_ACCOUNTS) if areas else None
        for results in engine.map(partial(_run, self.views, step, users, size), groups, label=label):
            yield from results

    def digested(self, kind: str) -> pl.DataFrame:
        """The values of this kind of evidence's `Digest`, by `user`."""
        return self.digests.get(
            kind, pl.DataFrame(schema=_VALUES).rename({"row": "user"}).cast({"user": str})
        )

    def without_tags(self, users: pl.Series) -> Self:
        """As if these accounts had never given a point or a place tag."""
        others = ~pl.col("user").is_in(users.implode())
        return replace(
            self,
            tags=self.tags.filter(others),
            views=(*self.views, partial(AccountBatch.without_tags, users=users)),
            points=self.points.view(methodcaller("filter", others)),
        )

    def without_profiles(self, users: pl.Series) -> Self:
        """As if these accounts had given no location."""
        view = partial(AccountBatch.without_profiles, users=users)
        return replace(self, table=hide("location", users, self.table), views=(*self.views, view))

    def without_digest(self, kind: str, users: pl.Series) -> Self:
        """As if these accounts had no evidence of this kind, in the batches."""
        return replace(
            self, views=(*self.views, partial(AccountBatch.without_digest, kind=kind, users=users))
        )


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


class _Tables(NamedTuple):
    """One batch's part of the tables of `AccountTables`."""

    table: pl.DataFrame
    tags: pl.DataFrame
    mentions: pl.DataFrame
    handles: pl.DataFrame
    hours: pl.DataFrame


def _read(
    store: Store, fields: Sequence[str], digests: Mapping[str, Digest], posts: pl.DataFrame
) -> tuple[_Tables, dict[str, pl.DataFrame], AccountBatch | Spilled, list[Piece]]:
    points = fill_times(posts.filter(pl.col("lat").is_not_null()), homes.FIELDS, by_account=False)
    users = posts["user"].unique(maintain_order=True)
    row = pl.int_range(pl.len()) if len(users) == posts.height else pl.col("user").cast(pl.Enum(users))
    hour = (pl.col("time").dt.epoch("ms") // HOUR_MS).cast(pl.Int32)
    posts = posts.with_columns(row=row.to_physical().cast(pl.Int32), hour=hour)
    people = posts.filter(~pl.col("bot")) if posts["bot"].any() else posts
    values = {name: people.group_by("row", value=name).len("posts") for name in fields}
    for kind, digest in digests.items():
        values[_DIGESTED + kind] = digest.values(people)
        posts = digest.hidden(posts) if digest.hidden else posts
    values = {name: table.drop_nulls().sort("row", "value") for name, table in values.items()}
    followed = people.select("row", named="followed").drop_nulls().explode("named", empty_as_null=False)
    posts = own_evidence(posts)
    spots, texts = tagged_spots(posts), posts.select("row", "hour", "text").drop_nulls("text")
    texts = texts[np.argsort(texts["row"].to_numpy().astype(np.min_scalar_type(len(users))), kind="stable")]
    table = _by_account(users, posts)
    batch = AccountBatch(
        table.select("user", "location", "share_tagged"),
        spots,
        texts.drop("text"),
        tokenise(texts["text"]),
        values,
    )

    def by_user(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop("row").with_columns(users.gather(rows["row"]))

    tables = _Tables(
        table.drop("share_tagged"),
        by_user(summarise_tags(spots)),
        by_user(_mentions(posts, followed)),
        by_user(posts.select("row", "handle").drop_nulls().unique()),
        posts.drop_nulls("hour").group_by("hour").agg(texts=pl.col("text").count().cast(pl.Int64)),
    )
    whole = {kind: by_user(batch.digested(kind)) for kind, digest in digests.items() if digest.is_read_whole}
    return (
        tables,
        whole,
        store.keep([batch])[0],
        store.keep([points.select("user", LOCAL_TIME, "lat", "lon", "bot", "^radius_m$")]),
    )


def _by_account(users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    row = posts["row"].to_numpy()

    def total(values: pl.Expr) -> Ints:
        return np.bincount(row, posts.select(values.fill_null(0)).to_series(), len(users)).astype(np.int64)

    tagged = total(pl.any_horizontal(pl.col("lat", "place_west", "place_name").is_not_null()))
    return pl.DataFrame(
        {
            "user": users,
            "location": _latest_locations(posts, len(users)),
            "share_tagged": tagged / np.bincount(row, minlength=len(users)),
            "texts": total(pl.col("text").is_not_null()),
            "bytes": total(pl.col("text").str.len_bytes()),
        }
    )


def _latest_locations(posts: pl.DataFrame, accounts: int) -> pl.Series:
    if accounts == posts.height:  # a table of accounts
        return posts["profile_location"].replace("", None)
    said = posts.select("row", "time", location="profile_location").filter(pl.col("location") != "")
    latest = said.filter(pl.col("time").eq_missing(pl.col("time").max().over("row"))).group_by("row").max()
    return pl.repeat(None, accounts, dtype=pl.String, eager=True).scatter(latest["row"], latest["location"])


def _mentions(posts: pl.DataFrame, followed: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("row", "mentions", "reply_to").with_row_index("post")
    mentioned = posts.select("post", "row", named="mentions").explode("named", empty_as_null=False)
    named = pl.concat([mentioned, posts.select("post", "row", named="reply_to"), followed], how="diagonal")
    once_a_post = named.drop_nulls("named").with_columns(plain_name(pl.col("named"))).unique()
    return once_a_post.group_by("row", "named").len("times")


def plain_name(name: pl.Expr) -> pl.Expr:
    """An id or a handle as `AccountTables.mentions` spells it."""
    return name.str.to_lowercase().str.strip_prefix("@")


def _bytes(table: pl.DataFrame) -> int:
    return int(table["bytes"].sum())
