"""Tables that a known tool or data set wrote, whose columns need more than their names to be read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from hometown.core.options import ReadOptions
from hometown.core.tables import Column
from hometown.core.tables.delimited import Layout, open_delimited, with_line_ends
from hometown.core.tables.opening import open_table
from hometown.core.tables.table import Table
from hometown.core.tables.text import File
from hometown.posts.columns import POST_COLUMNS
from hometown.posts.formats import formats_in
from hometown.posts.tally import Tally

_SEPARATOR = r"[\t,;]"


def _as_it_is(posts: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    return posts


@dataclass(frozen=True)
class TableFormat:
    """A format with a header is known by its `marks`; one without, by the `cells` of its first rows."""

    columns: Mapping[str, Column] = field(default_factory=lambda: POST_COLUMNS)
    marks: tuple[str, ...] = ()
    """Column names that all appear in its header."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Each column's name, and a regular expression for its values."""
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns from which `finish` works out a field."""
    finish: Callable[[pl.DataFrame, Tally], pl.DataFrame] = _as_it_is
    expects_points: bool = True


def format_of(header: Sequence[str]) -> TableFormat:
    """The format that a header shows, or the plain table."""
    known = (form for form in formats_in(__name__) if form.marks and set(form.marks) <= set(header))
    return next(known, TableFormat())


def open_posts_table(file: File, options: ReadOptions) -> tuple[Table, TableFormat]:
    """A file's table, and its format."""
    head = file.first_bytes(4_096).decode("latin-1")
    for form in formats_in(__name__):
        first, *others = form.cells.values() or [""]
        row = rf"(?:\xef\xbb\xbf)?\s*{first}({_SEPARATOR})" + r"\1".join(others) + r"[\t,;]*(?:[\r\n]|\Z)"
        if others and (found := re.match(row, head)):
            layout = Layout(found[1], list(form.cells), 3 * head.startswith("\xef\xbb\xbf"), is_latin_1=True)
            return open_delimited(with_line_ends(file), layout), form
    table = open_table(file, POST_COLUMNS, options)
    return table, format_of(table.header)


def timed_only(posts: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """A check-in with no time is an account's placeholder, not a post."""
    if "time" not in posts.columns or not posts["time"].has_nulls():
        return posts
    tally.skip("check-ins with no time", posts["time"].null_count())
    return posts.drop_nulls("time")
