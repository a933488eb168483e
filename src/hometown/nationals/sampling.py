"""A random sample of accounts, and the page on which people label it."""

import hashlib
import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.core.files import guard_formulas
from hometown.core.frames import each_table
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source, check_whole
from hometown.io.posts.corpus import open_corpus
from hometown.io.tables import Column, read_table
from hometown.nationals.accounts import any_zone, holds_counts, read_accounts
from hometown.nationals.interactions import INTERACTIONS, PROFILE, PROFILE_FIELDS, latest, without_bots
from hometown.nationals.votes import AUDIT, Purpose

_LATEST_POSTS = 10
_LARGEST_SAMPLE = 20_000

_WORDS = {
    "handle": Column("text", ("username",), required=False),
    "name": Column("text", required=False),
    "bio": Column("text", ("description",), required=False),
    "profile_location": Column("text", ("location", "localization"), required=False),
}
_POST = ("time", "text", "is_repost", "place_name", "bot")


def sample_size(confidence: float, margin: float, size: int | None = None) -> int:
    """`size`, or else Cochran's number for a share of a half: 385 at 95% and 5%."""
    if not (0 < confidence < 1 and 0 < margin < 1):
        raise InputError("--confidence and --margin are shares between 0 and 1, such as 0.95 and 0.05.")
    if size is None:
        size = math.ceil((NormalDist().inv_cdf((1 - confidence) / 2) / (2 * max(margin, 1e-9))) ** 2)
    check_whole("sample's size", size, least=1)
    if size > _LARGEST_SAMPLE:
        raise InputError(
            f"A page holds 1 to {_LARGEST_SAMPLE:,} accounts, not {size:,}. Change --size or --margin."
        )
    return size


class Sample(NamedTuple):
    """Accounts drawn at random."""

    cards: pl.DataFrame
    """Each account's profile and latest posts, in the order drawn."""
    order: str
    """A digest of the order in which all accounts would be drawn, which the size does not change."""


def draw_sample(source: Source, pool: pl.Series | None, size: int, seed: int, options: ReadOptions) -> Sample:
    """Draw from all accounts, or from a pool of them. A larger sample begins with a smaller one."""
    if holds_counts(source, options):
        cards = _table_cards(source, options)
        drawn, order = _draw(cards["user"], pool, size, seed)
        if cards["user"].equals(pl.int_range(1, cards.height + 1, eager=True).cast(pl.String)):
            # Row numbers are the same in every table of this length, and its counts are not.
            order = _digest(order + read_accounts(source, options).select(INTERACTIONS).write_csv())
    else:
        with open_corpus(source, [*_WORDS, *PROFILE_FIELDS.values(), *_POST], any_zone(options)) as corpus:
            posts = corpus.posts.view(without_bots)
            drawn, order = _draw(pl.concat(posts.map(_authors, label="Listing accounts")), pool, size, seed)
            cards = pl.concat(posts.map(partial(_post_cards, drawn), label="Finding the latest posts"))
    return Sample(drawn.join(cards, on="user", maintain_order="left"), order)


def _authors(posts: pl.DataFrame) -> pl.Series:
    return posts["user"].unique()


def _draw(users: pl.Series, pool: pl.Series | None, size: int, seed: int) -> tuple[pl.DataFrame, str]:
    if pool is not None:
        users = users.filter(users.is_in(pool.implode()))
        if 0 < len(users) < len(pool):
            warn(f"{len(pool) - len(users):,} kept accounts are not in the input, and cannot be drawn.")
    if users.is_empty():
        raise InputError(
            "The input holds no " + ("accounts." if pool is None else "account that --among keeps.")
        )
    rows = np.random.default_rng(seed).permutation(len(users))[:size]
    note(f"Drew {len(rows):,} of {len(users):,}{'' if pool is None else ' kept'} accounts with seed {seed}.")
    users = users.sort()
    return users.gather(rows).to_frame(), _digest(f"{seed}\n{users.str.join(chr(0)).item()}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _post_cards(drawn: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    post = pl.struct("text", "is_repost", "place_name", day=pl.col("time").dt.strftime("%Y-%m-%d"))
    profile = {
        name: latest(field) for name, field in ({name: name for name in _WORDS} | PROFILE_FIELDS).items()
    }
    return (
        posts.join(drawn, on="user", how="semi", maintain_order="left")
        .sort("time", maintain_order=True)
        .group_by("user")
        .agg(**profile, latest=post.tail(_LATEST_POSTS).reverse())
    )


def _table_cards(source: Source, options: ReadOptions) -> pl.DataFrame:
    accounts = read_accounts(source, options).select("user", *PROFILE)
    profiles = read_table(each_table(source), _WORDS, options, what="table of counts")
    return accounts.hstack(profiles) if profiles.height == accounts.height else accounts


def labelling_page(sample: Sample, country: str, purpose: Purpose) -> str:
    """One HTML file that needs no server. A browser keeps answers by labeller and number, and no ids."""
    from hometown.core.pages import render

    # The size is no part of the key, since a larger draw begins with the smaller one.
    key = _digest(repr((country, purpose == AUDIT, sample.order)))[:16]
    accounts = sample.cards.with_columns(cell=guard_formulas(pl.col("user")).alias("cell")).to_dicts()
    if not any(post["text"] for account in accounts for post in account.get("latest", ())):
        warn("The input has no text of posts, so the page shows little to judge by.")
    return render(__package__, "labelling.html", accounts=accounts, country=country, key=key, purpose=purpose)
