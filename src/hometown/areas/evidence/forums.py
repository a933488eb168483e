"""The forums and servers that name no place, such as a team's or a university's."""

from typing import ClassVar
from zlib import crc32

import numpy as np
import polars as pl
import scipy

from hometown.areas.accounts import AccountBatch, Digest
from hometown.areas.context import Context
from hometown.areas.evidence.community import FORUM
from hometown.areas.evidence.words import MOST_LABELLED, TermCounts, Words
from hometown.areas.gazetteer.communities import read_communities
from hometown.io.posts.corpus import Corpus


class Forums(Words):
    """They are learnt from the labelled accounts as words are."""

    name: ClassVar[str] = "forums"
    fields: ClassVar = ("community",)

    @classmethod
    def digest(cls, corpus: Corpus) -> Digest | None:
        return Digest(_memberships) if corpus.filled["community"] else None

    @classmethod
    def terms_of(cls, batch: AccountBatch) -> TermCounts:
        forums = batch.digested(cls.name)
        names = forums["value"].unique()
        codes = np.array([crc32(name.encode()) for name in names], np.uint64)
        terms, term = np.unique(codes, return_inverse=True)
        cells = forums["row"], forums["value"].replace_strict(names, term, return_dtype=pl.Int32)
        counts = scipy.sparse.csr_array(
            (forums["posts"].cast(pl.Float32), cells), (len(batch.users), len(terms))
        )
        return TermCounts(batch.users, terms, counts)

    @classmethod
    def affordable(cls, context: Context, labelled: pl.DataFrame) -> pl.DataFrame:
        return labelled.filter("posts").head(MOST_LABELLED if "community" in context.filled else 0)


def _memberships(posts: pl.DataFrame) -> pl.DataFrame:
    """Less the forums that are named for a place, which count as the account's own word."""
    forums = posts.group_by("row", value=FORUM).len("posts").drop_nulls()
    named = read_communities(forums["value"].unique()).filter(pl.col("share").sum().over("location") > 0.5)
    return forums.join(named, left_on="value", right_on="location", how="anti")
