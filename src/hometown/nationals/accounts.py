"""One row of counts for each account, whether the input is posts or a ready table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Floats
from hometown.core.errors import InputError
from hometown.core.frames import each_table, is_path, listed
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.io.posts.authors import TIMELINE, author_lists, read_authors
from hometown.io.posts.corpus import open_corpus
from hometown.io.tables import USER_ALIASES, Column, find_columns, read_table
from hometown.nationals.domain_shift import describe_corpus
from hometown.nationals.features import feature_matrix
from hometown.nationals.interactions import (
    COUNTS,
    FIELDS,
    INTERACTIONS,
    LOCATION,
    Interactions,
    compacted,
    count_corpus,
)

# The name in the published tables, then any other spelling in the paper's text.
PAPER_NAMES = {
    "lifetime_posts": ("tweet_count",),
    "lists": ("listed_count",),
    "posts": ("cant_tweets_muestra", "cant_tweets_sample"),
    "total_reposts": ("rt",),
    "total_replies": ("vreplicas", "vreplies"),
    "total_likes": ("likes",),
    "total_quotes": ("rtquotes", "rquotes"),
    "mentions_to_in": ("menciones_a_In", "mentions_a_In"),
    "mentions_to_out": ("menciones_a_Out", "mentions_a_Out"),
    "mentions_from_in": ("menciones_de_In", "mentions_of_In"),
    "reposts_to_in": ("rt_a_In",),
    "reposts_to_out": ("rt_a_Out",),
    "reposts_from_in": ("rt_de_In",),
    "replies_to_in": ("rp_a_In",),
    "replies_to_out": ("rp_a_Out",),
    "replies_from_in": ("rp_de_In",),
    "quotes_to_in": ("rq_a_In",),
    "quotes_to_out": ("rq_a_Out",),
    "quotes_from_in": ("rq_de_In",),
    "activity": ("Actividad",),
}

# A per-account table's own labels. They are never a feature.
LABEL = "label"

USER_COLUMN = Column("id", USER_ALIASES)
LABEL_COLUMN = Column("flag", ("paisSN",))

_NEEDED = ("posts", *INTERACTIONS)
_TABLE = {
    "user": replace(USER_COLUMN, required=False),
    **{name: Column("count", PAPER_NAMES.get(name, ()), required=name in _NEEDED) for name in COUNTS},
    TIMELINE: Column("flag", required=False),
    LABEL: replace(LABEL_COLUMN, required=False),
}
_LARGEST_COUNT = 10**15

Rows: TypeAlias = NDArray[np.integer] | slice


@dataclass(frozen=True)
class AccountCounts:
    """The accounts of one corpus: what every method and fold works on."""

    table: pl.DataFrame
    """`user` and the counts, and never a label."""
    interactions: Interactions
    scheduler: str | None = None
    agreement: Mapping[str, Any] = field(default_factory=dict)
    """The summary of the labellers' votes, for an evaluation to show."""
    locations: pl.Series | None = None
    """Each account's profile location, if these were asked for and the posts have any."""

    @cached_property
    def features(self) -> Floats:
        """A row for each account."""
        return feature_matrix(self.table)

    @cached_property
    def statistics(self) -> dict[str, Any]:
        """What a model remembers of the corpus."""
        return describe_corpus(self.table, self.interactions)

    @cached_property
    def _row_by_user(self) -> dict[str, int]:
        return {user: row for row, user in enumerate(self.table["user"])}

    def rows_of(self, users: pl.Series) -> NDArray[np.intp]:
        """Where these accounts are in the table."""
        return np.array([self._row_by_user[user] for user in users], np.intp)


def holds_counts(source: Source, options: ReadOptions) -> bool:
    """Whether a source has a row of counts for each account, rather than posts."""
    try:
        tables = each_table(source)
        return bool(tables) and all(find_columns(t, _TABLE, options) & set(INTERACTIONS) for t in tables)
    except InputError:  # not a table; the readers of posts will say what is wrong, if anything
        return False


def load_accounts(
    source: Source,
    *,
    authors: Source | None,
    interactions: Interactions,
    options: ReadOptions,
    locations: bool = False,
) -> pl.DataFrame:
    """`user` and the 22 counts; then `timeline` and a table's own `label`, where there are any.

    With `locations`, posts also give each account's `LOCATION`.
    """
    if interactions not in get_args(Interactions):
        raise InputError(f"--interactions is partners or events, not {interactions!r}.")
    if not holds_counts(source, options):
        return _count_posts(source, [*FIELDS, *[LOCATION] * locations], authors, interactions, options)
    if authors is not None or options.get("start") or options.get("end"):
        raise InputError("--authors, --from and --to need posts; this input is a table of ready counts.")
    return read_accounts(source, options)


def any_zone(options: ReadOptions) -> ReadOptions:
    """Options for work that needs only the order of posts, so times may lack a zone unless dates select."""
    if options.get("times") or options.get("start") or options.get("end"):
        return options
    return {**options, "times": "utc"}


def _count_posts(
    source: Source,
    fields: list[str],
    authors: Source | None,
    interactions: Interactions,
    options: ReadOptions,
) -> pl.DataFrame:
    geotaggers = _read_authors(source, authors, options)
    with open_corpus(source, fields, any_zone(options), shrink=compacted) as corpus:
        # A folder's tables of counts were passed over, unless it holds no true posts.
        _refuse_counts(listed(source) if corpus.filled["time"] else each_table(source), options)
        if not corpus.statistics.kept:
            raise InputError("The input holds no posts to count.")
        accounts = count_corpus(corpus, geotaggers["user"], interactions)
    partial = pl.col("user").is_in(geotaggers.filter(~pl.col(TIMELINE))["user"].implode())
    if cut_short := accounts.select(partial.sum()).item():
        warn(
            f"The timelines of {cut_short:,} of {accounts.height:,} accounts were not collected. They count "
            "as In, but have only their geotagged posts here, so their own counts say little, and "
            "everyone's received counts are thinned."
        )
        accounts = accounts.with_columns((~partial).alias(TIMELINE))
    return accounts


def _refuse_counts(sources: list[Source], options: ReadOptions) -> None:
    for source in sources:
        if holds_counts(source, options):
            name = source if is_path(source) else "A table"
            raise InputError(
                f"{name}: this is a table of counts among other files. Name it alone, or move it."
            )


def _read_authors(source: Source, authors: Source | None, options: ReadOptions) -> pl.DataFrame:
    """The accounts known to have geotagged in the country: those given, and those that `collect` listed."""
    geotaggers = read_authors([*author_lists(source), *([] if authors is None else listed(authors))], options)
    if geotaggers.height:
        note(f"Counting as In {geotaggers.height:,} listed accounts that geotagged in the country.")
    return geotaggers


def read_accounts(source: Source, options: ReadOptions) -> pl.DataFrame:
    """Ready tables of counts, under our names or the paper's. Rows with no `user` are numbered from 1."""
    tables = [_checked(table, options) for table in each_table(source)]
    if len({"user" in table.columns for table in tables}) > 1:
        raise InputError("Some of the tables of counts have a `user` column and some do not.")
    accounts = pl.concat(tables, how="diagonal")
    if "user" not in accounts.columns:
        accounts = accounts.with_columns(user=pl.int_range(1, pl.len() + 1).cast(pl.String))
    absent = {name: pl.lit(None, pl.Int64) for name in COUNTS if name not in accounts.columns}
    accounts = accounts.with_columns(**absent).with_columns(
        pl.col("activity").fill_null(pl.sum_horizontal(INTERACTIONS))
    )
    accounts = accounts.select(name for name in _TABLE if name in accounts.columns)
    if accounts["user"].is_duplicated().any():
        accounts = accounts.unique(maintain_order=True)
        if repeated := accounts.height - accounts["user"].n_unique():
            raise InputError(
                f"{repeated:,} rows give other counts for an earlier row's `user`. Keep one row an account."
            )
    return accounts


def _checked(source: Source, options: ReadOptions) -> pl.DataFrame:
    table = read_table(source, _TABLE, options, what="table of counts")
    name = source if is_path(source) else "The table of counts"
    if table.is_empty():
        raise InputError(f"{name}: there are no accounts under the header.")
    for column in table.select(name for name in ("user", *COUNTS) if name in table):
        faults = {"is empty": column.is_null()} if column.name in ("user", *_NEEDED) else {}
        if column.name != "user":
            faults["is negative or too large"] = ~column.is_between(0, _LARGEST_COUNT)
        for fault, rows in faults.items():
            if rows.any():
                raise InputError(
                    f"{name}: in row {rows.arg_true()[0] + 1} of the data, `{column.name}` {fault}."
                )
    return table
