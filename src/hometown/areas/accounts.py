"""The one pass over the posts, which sums up each account and tokenises its text for all later steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from hometown.areas.batches import AccountBatch, Batches
from hometown.areas.posts import own_evidence
from hometown.areas.tags import summarise_tags, tagged_spots
from hometown.areas.text.tokens import tokenise
from hometown.core.arrays import Ints
from hometown.core.partitions import Partitions, Piece, Spilled, Store
from hometown.homes import method as homes
from hometown.io.posts.corpus import Corpus
from hometown.io.posts.local_time import fill_times

Result = TypeVar("Result")

HOUR_MS = 3_600_000
# Each batch costs some hundred calls whatever its size, so small partitions are joined up to this.
_POSTS_A_BATCH = 250_000
_SHARE_OF_POSTS_SIZE = 0.3


@dataclass(frozen=True)
class Accounts:
    """A corpus by account. Bots' posts, and the words and places of reposts, are left out."""

    table: pl.DataFrame
    """Every `user`, with its profile's `location` and the number of its `texts` and of their `bytes`."""
    tags: pl.DataFrame
    """`summarise_tags` by `user`, for the accounts with a point or a place tag."""
    mentions: pl.DataFrame
    """How many `times` each `user` mentions or answers each `named`, which is in lower case."""
    handles: pl.DataFrame
    """Each `user` with each `handle` that it has had."""
    hours: pl.DataFrame
    """For each `hour` with a post, how many `texts` it has."""
    batches: Batches
    points: Partitions
    """The posts with exact points, as finding homes needs them."""

    @classmethod
    def read(cls, corpus: Corpus) -> Self:
        """From a corpus that was opened with `FIELDS`."""
        posts, store = corpus.posts, corpus.posts.store.for_part(_SHARE_OF_POSTS_SIZE)
        count = max(corpus.statistics.kept // _POSTS_A_BATCH, posts.engine.workers)
        parts = np.array_split(np.arange(len(posts.groups)), min(count, len(posts.groups)))
        joined = replace(posts, groups=[[piece for n in part for piece in posts.groups[n]] for part in parts])
        tables, held, points = zip(*joined.map(partial(_read, store), label="Reading accounts"), strict=True)
        table, tags, mentions, handles, hours = map(pl.concat, zip(*tables, strict=True))
        return cls(
            table,
            tags.sort("user"),
            mentions,
            handles,
            hours.group_by("hour").sum(),
            Batches(posts.engine, held),
            Partitions(posts.engine, store, list(points)),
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
        at_once = 1
        if users is not None:
            chosen = self.table.filter(pl.col("user").is_in(users.implode()))
            share = max(chosen.height / self.table.height, _bytes(chosen) / max(_bytes(self.table), 1), 1e-6)
            at_once = max(min(int(1 / share), len(self.batches.held) // self.batches.engine.workers), 1)
        return self.batches.map(step, label=label, users=users, at_once=at_once, areas=areas)

    def without_tags(self, users: pl.Series) -> Self:
        """As if these accounts had never given a point or a place tag."""
        others = ~pl.col("user").is_in(users.implode())
        return replace(
            self,
            tags=self.tags.filter(others),
            batches=self.batches.view(partial(AccountBatch.without_tags, users=users)),
            points=self.points.view(partial(_only, others)),
        )

    def without_profiles(self, users: pl.Series) -> Self:
        """As if these accounts had given no location."""
        location = pl.when(~pl.col("user").is_in(users.implode())).then("location")
        batches = self.batches.view(partial(AccountBatch.without_profiles, users=users))
        return replace(self, table=self.table.with_columns(location), batches=batches)


class _Tables(NamedTuple):
    """One batch's part of the tables of `Accounts`."""

    table: pl.DataFrame
    tags: pl.DataFrame
    mentions: pl.DataFrame
    handles: pl.DataFrame
    hours: pl.DataFrame


def _read(store: Store, posts: pl.DataFrame) -> tuple[_Tables, AccountBatch | Spilled, list[Piece]]:
    points = fill_times(posts.filter(pl.col("lat").is_not_null()), homes.FIELDS, by_account=False)
    users = posts["user"].unique(maintain_order=True)
    row = pl.int_range(pl.len()) if len(users) == posts.height else pl.col("user").cast(pl.Enum(users))
    hour = (pl.col("time").dt.epoch("ms") // HOUR_MS).cast(pl.Int32)
    posts = own_evidence(posts).with_columns(row=row.to_physical().cast(pl.Int32), hour=hour)
    spots, texts = tagged_spots(posts), posts.select("row", "hour", "text").drop_nulls("text")
    texts = texts[np.argsort(texts["row"].to_numpy().astype(np.min_scalar_type(len(users))), kind="stable")]
    table = _by_account(users, posts)
    batch = AccountBatch(
        table.select("user", "location", "share_tagged"),
        spots,
        texts.drop("text"),
        tokenise(texts["text"]),
    )

    def by_user(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.drop("row").with_columns(users.gather(rows["row"]))

    tables = _Tables(
        table.drop("share_tagged"),
        by_user(summarise_tags(spots)),
        by_user(_mentions(posts)),
        by_user(posts.select("row", "handle").drop_nulls().unique()),
        posts.drop_nulls("hour").group_by("hour").agg(texts=pl.col("text").count().cast(pl.Int64)),
    )
    return tables, store.keep([batch])[0], store.keep([points.select(pl.col("user", *homes.FIELDS))])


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


def _mentions(posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("row", "mentions", "reply_to").with_row_index("post")
    mentioned = posts.select("post", "row", named="mentions").explode("named", empty_as_null=False)
    named = pl.concat([mentioned, posts.select("post", "row", named="reply_to")])
    once_a_post = named.drop_nulls().with_columns(plain_name(pl.col("named"))).unique()
    return once_a_post.group_by("row", "named").len("times")


def plain_name(name: pl.Expr) -> pl.Expr:
    """An id or a handle as `Accounts.mentions` spells it."""
    return name.str.to_lowercase().str.strip_prefix("@")


def _bytes(table: pl.DataFrame) -> int:
    return int(table["bytes"].sum())


def _only(kept: pl.Expr, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.filter(kept)
