"""The 22 counts of Quijano and Gil-Herrera (2023) for each account, from its posts.

An account is In if it wrote a post of the corpus or is known to have geotagged in the country, else Out.
"""

from collections import Counter
from functools import partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Ints
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.io.posts.corpus import Corpus
from hometown.io.tables.values import is_spelt_with

Interactions: TypeAlias = Literal["partners", "events"]

# The counts that come from a field of the posts, and that field.
PROFILE_FIELDS = {
    "followers": "followers",
    "following": "following",
    "lifetime_posts": "post_count",
    "lists": "listed_count",
}
_REACTION_FIELDS = {
    "total_reposts": "repost_count",
    "total_replies": "reply_count",
    "total_likes": "like_count",
    "total_quotes": "quote_count",
}
PROFILE, REACTIONS = tuple(PROFILE_FIELDS), tuple(_REACTION_FIELDS)

KINDS = ("mentions", "reposts", "replies", "quotes")
DIRECTIONS = ("to_in", "to_out", "from_in")
INTERACTIONS = tuple(f"{kind}_{direction}" for kind in KINDS for direction in DIRECTIONS)

COUNTS = (*PROFILE, "posts", *REACTIONS, *INTERACTIONS, "activity")

_PARTNER_FIELDS = dict(zip(KINDS, ("mentions", "repost_of", "reply_to", "quote_of"), strict=True))
_FLAGS = {"reposts": "is_repost", "replies": "is_reply", "quotes": "is_quote"}
FIELDS = (
    "time",
    "bot",
    "handle",
    *_PARTNER_FIELDS.values(),
    *_FLAGS.values(),
    *PROFILE_FIELDS.values(),
    *_REACTION_FIELDS.values(),
)

LOCATION = "profile_location"

_OUT = -1
# The bits of a name's key that tell how it is spelt. They are 0 for lower case with no @.
_SPELLING = 0xFFFF
_NAME = 2**64 - 1 - _SPELLING
_FOLDED_LETTERS = b"abcdefghijklmnopqrstuvwxyz0123456789_.:-"


def _keys(names: pl.Series) -> pl.Series:
    """Names as numbers. Handles mean the same in any letter case, with or without the @; ids may not.

    The numbers change with the release of Polars, so they may only be compared for equality.
    """
    if is_spelt_with(names, _FOLDED_LETTERS):
        keys = names.hash() & _NAME
    else:
        keys = names.str.strip_prefix("@").str.to_lowercase().hash() ^ (names.hash() & _SPELLING)
    return keys.set((names == "").fill_null(True), None)


def compacted(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts in fewer bytes: keys in place of names, and counters in the smallest type."""
    keys = [
        _listed_keys(posts[field]) if field == "mentions" else _keys(posts[field])
        for field in ("handle", *_PARTNER_FIELDS.values())
        if field in posts.columns
    ]
    counters = [
        field for field in (*PROFILE_FIELDS.values(), *_REACTION_FIELDS.values()) if field in posts.columns
    ]
    return posts.with_columns(*(posts[field].shrink_dtype() for field in counters), *keys)


def _listed_keys(lists: pl.Series) -> pl.Series:
    return lists.list.eval(pl.element().map_batches(_keys, pl.UInt64, is_elementwise=True))


class _Directory(NamedTuple):
    """The sorted keys of the In accounts' ids and handles, each with the number of its account."""

    keys: NDArray[np.uint64]
    """The last is larger than any name's."""
    numbers: Ints
    firsts: Ints
    """Where the keys start that have each value of the leading bits."""

    @classmethod
    def of(cls, keys: NDArray[np.uint64], numbers: Ints) -> Self:
        """A key that stands twice keeps its first number."""
        keys, first = np.unique(np.append(keys, np.uint64(2**64 - 1)), return_index=True)
        bits = len(keys).bit_length() + 1
        firsts = np.searchsorted(keys, np.arange(2**bits, dtype=np.uint64) << np.uint64(64 - bits))
        return cls(keys, np.append(numbers, _OUT)[first], firsts)

    def look_up(self, keys: NDArray[np.uint64]) -> Ints:
        """The number of each name's account, as it is spelt or else in lower case; `_OUT` if it has none."""
        numbers = self._numbers_of(keys)
        again = np.flatnonzero((numbers == _OUT) & (keys & np.uint64(_SPELLING) > 0))
        numbers[again] = self._numbers_of(keys[again] & np.uint64(_NAME))
        return numbers

    def _numbers_of(self, keys: NDArray[np.uint64]) -> Ints:
        """Keys are spread evenly, so the leading bits lead to within a step or two of each.

        With `np.searchsorted` instead, counting 1.6 million posts takes about 15% longer.
        """
        places = self.firsts[(keys >> np.uint64(65 - len(self.firsts).bit_length())).view(np.int64)]
        behind = np.flatnonzero(self.keys[places] < keys)
        while behind.size:
            places[behind] += 1
            behind = behind[self.keys[places[behind]] < keys[behind]]
        return np.where(self.keys[places] == keys, self.numbers[places], _OUT)


def latest(field: str) -> pl.Expr:
    """A profile field as an account's latest post that has it gives it."""
    known = pl.col(field).is_not_null()
    time = pl.col("time").to_physical().fill_null(0)
    return pl.col(field).filter(known & (time == time.filter(known).max())).max()


def without_bots(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts that people wrote."""
    return posts.filter(~posts["bot"]) if posts["bot"].any() else posts


def count_corpus(corpus: Corpus, others_in: pl.Series, interactions: Interactions) -> pl.DataFrame:
    """`user` and the counts, in order of `user`. `others_in` names more accounts to count as In.

    The corpus is to be opened with `compacted` as its `shrink`. If it has a `LOCATION`, so has the result.
    """
    authors = corpus.posts.view(without_bots).hold(_by_author, label="Counting posts", share=0.2)
    summaries, unknown = [], Counter[str]()
    for summary, lost in authors.map(_without_partners, label="Listing accounts"):
        summaries.append(summary)
        unknown += lost
    for kind, count in unknown.items():
        warn(f"{count:,} {kind} do not say whose post they refer to, and count as neither In nor Out.")
    accounts = pl.concat(summaries).sort("user")
    if accounts.is_empty():
        raise InputError("The input holds no posts to count, other than bots'.")
    directory = _directory(accounts, others_in)

    totals = np.zeros((len(INTERACTIONS), accounts.height + len(others_in)), np.int64)
    for columns in authors.map(partial(_interactions, directory, interactions), label="Counting partners"):
        for name, (numbers, counts) in columns.items():
            totals[INTERACTIONS.index(name), numbers] += counts
    counted = dict(zip(INTERACTIONS, totals[:, : accounts.height], strict=True))
    unrecorded = [
        pl.lit(None, pl.Int64).alias(name)
        for name, field in _REACTION_FIELDS.items()
        if not corpus.filled[field]
    ]
    accounts = accounts.with_columns(*unrecorded, **counted)
    accounts = accounts.with_columns(activity=pl.sum_horizontal(INTERACTIONS))
    return accounts.select("user", *COUNTS, *[LOCATION] * bool(corpus.filled[LOCATION]))


class _Authors(NamedTuple):
    """One partition's accounts."""

    counts: pl.DataFrame
    """Each one's own counts and handles."""
    partners: dict[str, pl.DataFrame]
    """For each kind of interaction, the row of the `author` and the `key` that it names."""
    lost: Counter[str]
    """How many references name no account."""


def _by_author(posts: pl.DataFrame) -> _Authors:
    accounts = posts.group_by("user").agg(
        posts=pl.len().cast(pl.Int64),
        handles=pl.col("handle").cast(pl.UInt64).drop_nulls().unique(),
        **{name: pl.col(field).cast(pl.Int64).sum() for name, field in _REACTION_FIELDS.items()},
        **{name: latest(field).cast(pl.Int64) for name, field in PROFILE_FIELDS.items()},
        **{name: latest(name) for name in posts.columns if name == LOCATION},
    )
    author = posts["user"].cast(pl.Enum(accounts["user"])).to_physical().alias("author")
    named = {
        kind: pl.DataFrame([author, posts[field].alias("key")]) for kind, field in _PARTNER_FIELDS.items()
    }
    named["mentions"] = named["mentions"].explode("key", empty_as_null=False, keep_nulls=False)
    partners = {kind: pairs.drop_nulls().cast({"key": pl.UInt64}) for kind, pairs in named.items()}
    lost = {
        kind: (posts[flag] & posts[_PARTNER_FIELDS[kind]].is_null()).sum() for kind, flag in _FLAGS.items()
    }
    return _Authors(accounts, partners, Counter(lost))


def _without_partners(authors: _Authors) -> tuple[pl.DataFrame, Counter[str]]:
    return authors.counts, authors.lost


def _directory(accounts: pl.DataFrame, others_in: pl.Series) -> _Directory:
    """A name that could mean two accounts goes to the first: ids as written come before any handle."""
    numbered = accounts.with_columns(number=pl.int_range(pl.len()))
    ids = numbered.select("number", key=_keys(accounts["user"]))
    handles = numbered.select("number", key="handles").explode("key", empty_as_null=False)
    others = others_in.to_frame("user").select(
        number=pl.int_range(pl.len()) + accounts.height, key=_keys(others_in)
    )
    folded = [table.with_columns(pl.col("key") & _NAME) for table in (ids, handles, others)]
    names = pl.concat([ids, *folded]).drop_nulls()
    return _Directory.of(names["key"].to_numpy(), names["number"].to_numpy())


def _interactions(
    directory: _Directory, interactions: Interactions, authors: _Authors
) -> dict[str, tuple[Ints, Ints]]:
    """What these authors add to each interaction column, as account numbers and counts.

    An author lies in one partition, so the distinct partners that accounts receive add up across them.
    """
    numbers, columns = directory.look_up(_keys(authors.counts["user"]).to_numpy()), {}
    for kind, pairs in authors.partners.items():
        row, keys = pairs["author"].to_numpy(), pairs["key"].to_numpy()
        partner = directory.look_up(keys)
        outside = np.flatnonzero(partner == _OUT)
        inside = np.flatnonzero((partner != _OUT) & (partner != numbers[row]))
        to_in, from_in, to_out = row[inside], partner[inside], row[outside]
        if interactions == "partners":
            to_in, from_in = _distinct_pairs(to_in, from_in.astype(np.uint64))
            to_out, _ = _distinct_pairs(to_out, keys[outside] >> np.uint64(_SPELLING.bit_length()))
        for direction, rows in (("to_in", to_in), ("to_out", to_out)):
            columns[f"{kind}_{direction}"] = numbers, np.bincount(rows, minlength=len(numbers))
        columns[f"{kind}_from_in"] = np.unique(from_in, return_counts=True)
    return columns


def _distinct_pairs(rows: NDArray[Any], others: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Each pair once. Both go into one number, in which `others` keeps the bits that `rows` leaves."""
    row_bits = np.uint64(int(rows.max(initial=0)).bit_length())
    pairs = np.sort(others << row_bits | rows.astype(np.uint64))
    pairs = np.append(pairs[:1], pairs[1:][pairs[1:] != pairs[:-1]])
    others = pairs >> row_bits
    return (pairs - (others << row_bits)).astype(np.int64), others.astype(np.int64)
