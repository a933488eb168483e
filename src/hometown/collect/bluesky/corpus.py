"""The authors of a corpus of Bluesky posts that was collected in another way."""

from collections.abc import Iterator, Mapping

import polars as pl

from hometown.collect.bluesky.lines import DID
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.options import Source
from hometown.io.posts.corpus import open_corpus


def corpus_authors(source: Source, columns: Mapping[str, str] | None) -> Iterator[str]:
    """Each account that has a post there, less those that the corpus shows to be hidden or opted out."""
    accounts = authors = usable = 0
    # When a post was made does not matter here, so neither does the zone of its time.
    with open_corpus(source, ("text", "post_id"), {"columns": columns, "times": "utc"}) as corpus:
        for part in corpus.posts.map(_accounts, label="Listing authors"):
            writers = part.filter("has_post")["user"]
            ids = writers.filter(writers.str.contains(f"^{DID.pattern}$"))
            accounts, authors, usable = accounts + part.height, authors + len(writers), usable + len(ids)
            yield from ids
    if not authors:
        raise InputError(
            "--authors-of takes a corpus of posts, with their text or ids, and never a list of accounts. "
            "Name the text's column with `--column text=NAME`."
        )
    if not usable:
        raise InputError(
            "--authors-of: no author has a Bluesky id such as did:plc:..., and handles are not looked up. "
            "Name the ids' column with `--column user=NAME`."
        )
    if usable < accounts:
        warn(
            f"Passed over {accounts - usable:,} of {accounts:,} accounts, which lack a Bluesky id or a post."
        )


def _accounts(posts: pl.DataFrame) -> pl.DataFrame:
    is_post = pl.col("text").is_not_null() | pl.col("post_id").is_not_null()
    return posts.group_by("user").agg(has_post=is_post.any())
