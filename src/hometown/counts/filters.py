"""Which accounts are counted: those on a list, and those whose whole timelines were collected."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.options import ReadOptions, Source
from hometown.counts.disclosure import head_count, in_words
from hometown.io.posts.authors import TIMELINE, author_lists, read_authors
from hometown.io.posts.corpus import Corpus
from hometown.io.tables import USER_ALIASES, Column, read_table

_COLUMNS = {"user": Column("id", (*USER_ALIASES, "id")), "national": Column("flag", required=False)}
_SIGNS_OF_A_TABLE = re.compile('[,;\t|"{\0\ufffd]')
NOT_COLLECTED = "by accounts whose timelines were not collected"


def read_members(source: Source, options: ReadOptions) -> pl.Series:
    """The ids in a bare list or a table's `user` column; of a `nationals` output, the nationals."""
    ids = _bare_ids(source, options)
    given = source if ids is None else pl.DataFrame({"user": ids}, schema={"user": pl.String})
    table = read_table(given, _COLUMNS, options, what="list of accounts")
    users = (table.filter("national") if "national" in table.columns else table)["user"].drop_nulls()
    if users.is_empty():
        raise InputError(f"{source if is_path(source) else '`only`'}: it names no accounts to keep.")
    return users.unique()


def _bare_ids(source: Source, options: ReadOptions) -> list[str] | None:
    """The ids of a Python collection, or of a file with one a line. A header is an id that nobody has."""
    if not is_path(source):
        return None if hasattr(source, "columns") else [str(user) for user in source]
    path = Path(source)
    if not path.is_file() or path.suffix.lower() not in ("", ".txt", ".csv") or options.get("encoding"):
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return None if _SIGNS_OF_A_TABLE.search(text) else text.splitlines()


def whole_timelines(corpus: Corpus, source: Source, min_count: float) -> Corpus:
    """A `collect` folder's corpus without the accounts that lack a timeline, unless all of them do.

    They have only their geotags inside the place, so a visitor among them looks like a resident.
    """
    authors = read_authors(author_lists(source), {}).drop_nulls()
    if authors.is_empty():
        return corpus
    if not authors[TIMELINE].any():
        warn("No timelines were collected, so visitors to the place cannot be told from its residents.")
        return corpus
    cut_short = authors.filter(~pl.col(TIMELINE))["user"]
    if cut_short.is_empty():
        return corpus
    warn(
        f"Left out {in_words(len(cut_short), min_count)} collected accounts: without their timelines, "
        "visitors among them look like residents. --all-authors counts them too."
    )
    posts = corpus.posts.view(partial(_without, cut_short))
    left_out = corpus.statistics.kept - sum(posts.map(len, label="Leaving out accounts"))
    left_out = round(head_count(left_out, min_count) or 0) if len(cut_short) >= min_count else 0
    statistics = replace(
        corpus.statistics, set_aside=corpus.statistics.set_aside + Counter({NOT_COLLECTED: left_out})
    )
    return replace(corpus, posts=posts, statistics=statistics)


def _without(users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.filter(~pl.col("user").cast(pl.String).is_in(users.implode()))
