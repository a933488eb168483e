"""Posts from tables: CSV and its kin, Parquet, xlsx, flat JSON, GeoJSON, and tables in memory."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import polars as pl

from hometown.core.errors import InputError
from hometown.core.options import ReadOptions
from hometown.io.posts.cleaning import Cleaning
from hometown.io.posts.columns import columns_of, unread_columns
from hometown.io.posts.formats.tables import TableFormat, inputs_of, numbers_in
from hometown.io.posts.schema import (
    CLOCK,
    CONTENT,
    DURATION,
    EXTRA,
    FIRST_VERSION,
    LOCAL_TIME,
    PLACE_BOX,
    SCHEMA,
)
from hometown.io.posts.statistics import ReadStatistics
from hometown.io.tables.names import Column
from hometown.io.tables.parser import TYPES, Parsed, Parser
from hometown.io.tables.points import chosen_points, find_points
from hometown.io.tables.table import Damage, InputTable, Part
from hometown.io.tables.text import Span
from hometown.io.tables.values import as_text, is_missing, parse_ids

RUINED_IDS = "account id rounded like 9.0E+17 by a spreadsheet or a float"

_HANDLE = r"(?-u:\B)@[A-Za-z0-9_]+(?:@[a-z0-9-]+(?:\.[a-z0-9-]+)+|[a-z0-9-]*\.bsky\.social)?"
# Only the platform's own form, at the very start. Words before "RT" are the account's own.
_REPOST = r"^RT @([A-Za-z0-9_]+): "
# A flag, and the columns that name the other account by id, the other post, and that account by handle.
_INTERACTIONS = {
    "is_repost": ("repost_of", "reposted_post", "reposted_handle"),
    "is_reply": ("reply_to", "replied_post", "replied_handle"),
    "is_quote": ("quote_of", "quoted_post", "quoted_handle"),
}
_OTHER = "other "
# Values whose meaning depends on the rest of their file: a mark that may group digits, or a bare date.
_AMBIGUOUS = {"degrees": ",", "number": ",", "count": r",|\.\d{3}", "time": r"^\d{1,8}$|^[^:]*[^:\d.][^:]*$"}


@dataclass(frozen=True)
class TablePosts:
    """The posts in one part of a table."""

    part: Part
    parser: Parser
    format: TableFormat
    cleaning: Cleaning
    content: Collection[str]
    """The columns that, beside time and point, tell apart rows with no id."""
    has_ids: bool
    by_handle: bool
    """Whether accounts are named by handle, so that their partners must be too."""

    def batches(self, statistics: ReadStatistics) -> Iterator[pl.DataFrame]:
        fields = self.cleaning.needed
        for parsed in self.parser.read(self.part, statistics.damage):
            posts = _by_stated_instants(_with_local_times(self._usable(parsed, statistics)))
            if self.format.cells and "time" in posts.columns and posts["time"].has_nulls():
                statistics.skip(
                    "check-ins with no time", posts["time"].null_count()
                )  # an account's placeholder
                posts = posts.drop_nulls("time")
            statistics.rows += posts.height
            posts = _with_helpers(_with_content(posts, self.content))
            if self.has_ids and "post_id" in posts.columns and posts["post_id"].has_nulls():
                # Ids that stop far down: no content was read to compare, so only its place tells a row apart.
                posts = posts.with_row_index(CONTENT).cast({CONTENT: pl.UInt64})
            derived = {
                name: value
                for name, value in self.format.derived.items()
                if name in fields - self.cleaning.as_written
            }
            yield _with_implied(_with_derived(posts, derived), fields)

    @property
    def span(self) -> Span | None:
        """Its stretch of a file of text."""
        return getattr(self.part, "span", None)

    def with_span(self, span: Span) -> "TablePosts":
        return replace(self, part=replace(cast(Any, self.part), span=span))

    @property
    def kept_columns(self) -> int:
        """How many of the table's columns go on into its posts."""
        return sum(not name.startswith(_OTHER) for name in self.parser.found)

    def where(self, line: int) -> str:
        return self.part.where(line)

    def _usable(self, parsed: Parsed, statistics: ReadStatistics) -> pl.DataFrame:
        """Without the rows whose account or time is lost. Any other unreadable value is only remarked on."""
        posts, unreadable, batch = parsed
        if "user" not in posts.columns:  # in flat JSON, a run of other records
            posts = posts.with_columns(
                pl.repeat(None, batch.rows.height, dtype=pl.String, eager=True).alias("user")
            )
        lost = {self.parser.cause(name): unreadable[name] for name in ("user", "time") if name in unreadable}
        lost["it names no account."] = posts["user"].is_null()
        if self.format.clock_ahead is not None and "time" in posts.columns:
            placed = _with_derived(posts, {"time": pl.col("time") - self.format.clock_ahead})
            lost["its time zone is unknown."] = placed["time"].is_null() & posts["time"].is_not_null()
            posts = placed
        is_usable = pl.repeat(True, posts.height, eager=True)
        for cause, rows in lost.items():
            if (rows := rows & is_usable).any():
                line = (
                    statistics.damage.line
                    if statistics.damage.count > 1_000
                    else batch.line_of(rows.arg_true()[0])
                )
                statistics.damage.add(line, cause, int(rows.sum()))
                is_usable &= ~rows
        if "user" in unreadable:
            statistics.set_aside[RUINED_IDS] += int(unreadable["user"].sum())
        for name, rows in unreadable.items():
            if name in ("lat", "lon"):  # cleaning counts these with the impossible ones
                posts = posts.with_columns(pl.when(rows).then(float("inf")).otherwise(name).alias(name))
            elif name.removeprefix(EXTRA) in self.cleaning.asked or name.startswith(EXTRA) or ":" in name:
                remark = (
                    f"rows lack `{name.removeprefix(EXTRA)}`: {self.parser.cause(name).removesuffix('.')}"
                )
                statistics.remarks += {remark: int((rows & is_usable).sum())}
        posts = _with_interactions(posts, unreadable, by_handle=self.by_handle)
        posts = posts if is_usable.all() else posts.filter(is_usable)
        if self.format.expects_points and "lat" in posts.columns and "lat" in self.cleaning.asked:
            missing = posts.select((pl.col("lat").is_null() | pl.col("lon").is_null()).sum()).item()
            statistics.remarks += {"rows have no coordinates": missing}
        return posts


def plan_table(
    table: InputTable, form: TableFormat, cleaning: Cleaning, options: ReadOptions
) -> tuple[list[TablePosts], list[str]]:
    """A reader for each part of a table, and warnings about what it leaves unread."""
    columns, options = columns_of(form, options)
    if cleaning.asked.isdisjoint(("time", LOCAL_TIME)) and not cleaning.period.is_limited:
        options["times"] = options.get("times") or "utc"  # times then only tell posts apart
    parser = Parser.of(table, columns | dict(cleaning.extra), options, what="table of posts")
    found = parser.found
    if ("lat" in found) != ("lon" in found) and "lat" in cleaning.asked:
        has, lacks = ("lat", "lon") if "lat" in found else ("lon", "lat")
        if found[has].lower() not in ("x", "y"):
            raise InputError(
                f"{table.name}: there is `{has}` but no `{lacks}`. Name it with `--column {lacks}=NAME`, or "
                f"leave `{found[has]}` out with `--column {has}=`."
            )
    if parser.points and parser.points.is_lon_first is None and "lat" not in cleaning.asked:
        parser = replace(parser, points=replace(parser.points, is_lon_first=True))
    has_bare_dates = parser.has_bare_dates(table, "time")
    content = _content_columns(table, found, has_bare_dates)
    others = {name: Column("raw") for name in content if name.startswith(_OTHER)}
    parser = replace(
        parser,
        columns={**parser.columns, **others},
        found={**found, **{name: name.removeprefix(_OTHER) for name in others}},
    )
    missing = cleaning.asked - found.keys() - form.derived.keys() - (options.get("columns") or {}).keys()
    warnings = list(unread_columns(table, [*found.values(), *" ".join(form.names.values()).split()], missing))
    if has_bare_dates and LOCAL_TIME in cleaning.asked and table.sample.height > 1:
        warnings.append(
            f"`{found['time']}` holds dates with no time of day, so each post counts as midnight's."
        )
    if "text" in cleaning.as_written and "text" in found and "text" not in content:
        parser = replace(parser, columns={**parser.columns, "text": replace(columns["text"], kind="raw")})
    parser = parser.settled(table, {*_columns_behind(cleaning, found, form), *content})
    return [
        TablePosts(
            part,
            parser,
            form,
            cleaning,
            content,
            _has_ids(table, found),
            found.get("handle") == found["user"],
        )
        for part in table.parts
    ], warnings


def is_uniform(table: InputTable, parser: Parser, options: ReadOptions) -> bool:
    """Whether any stretch of a table would, as a file of its own, be read by the same decisions."""
    batches = (
        batch.rows
        for part in table.parts
        for batch in part.batches(lambda header: {cell: cell for cell in header if cell}, Damage())
    )
    whole, found = replace(table, sample=pl.concat(batches, how="diagonal_relaxed")), parser.found
    if whole.sample.width != table.sample.width or parser.date_order != options.get("date_order"):
        return False
    if parser.points and not chosen_points(table.header, parser.mapped or {}):  # so told by the values
        return False
    if "lat" not in found and find_points(whole, []):
        return False
    if "post_id" in found and whole.first_values(found["post_id"]).count() and not _has_ids(whole, found):
        return False
    return not any(
        cells.str.contains(_AMBIGUOUS[column.kind]).any()
        for name, column in parser.columns.items()
        if name in found and column.kind in _AMBIGUOUS
        if (cells := whole.first_values(found[name])).dtype == pl.String
    )


def _has_ids(table: InputTable, found: Mapping[str, str]) -> bool:
    """Whether all its first rows have an id that no spreadsheet has rounded."""
    if "post_id" not in found or (first := table.first_values(found["post_id"])).dtype.is_nested():
        return False
    return not is_missing(parse_ids(first if first.dtype.is_numeric() else as_text(first))).any()


def _content_columns(table: InputTable, found: Mapping[str, str], has_bare_dates: bool) -> list[str]:
    """The same for every command, so that all see the same rows."""
    if "time" not in found or _has_ids(table, found):
        return []
    if has_bare_dates or not ("text" in found or "lat" in found):
        key = {found.get(name) for name in ("user", "time", "lat", "lon")}
        return [_OTHER + cell for cell in sorted(table.sample.columns) if cell not in key]
    return ["text"] if "text" in found else []


def _columns_behind(cleaning: Cleaning, found: Mapping[str, str], form: TableFormat) -> set[str]:
    wanted = {"user", *cleaning.needed}
    if found.keys() >= SCHEMA.keys():  # `hometown read` wrote it, and has judged the text for `bot`
        wanted -= {"text"} - cleaning.asked
    wanted |= inputs_of(form.clock_ahead, *(value for name, value in form.derived.items() if name in wanted))
    for flag, names in _INTERACTIONS.items():
        wanted |= {flag, *names} if not wanted.isdisjoint((flag, names[0])) else set()
    wanted |= {
        helper
        for helper, name in (("place_box", "place_west"), ("edit_history", FIRST_VERSION))
        if name in wanted
    }
    if found.get(CLOCK) != found.get("time"):
        wanted.add(CLOCK)
    else:
        wanted.discard(CLOCK)
    if ("mentions" in wanted and "mentions" not in found) or "repost_of" in cleaning.asked:
        wanted.add("text")
    # A row with a point is no repost, so a command that wants points and no words is spared the text.
    if "is_repost" in cleaning.asked and "lat" not in cleaning.asked and _marks_no_reposts(found):
        wanted.add("text")
    return wanted - {"lat", "lon"} if ("lat" in found) != ("lon" in found) else wanted


def _marks_no_reposts(columns: Collection[str]) -> bool:
    return not any(name in columns for name in ("is_repost", *_INTERACTIONS["is_repost"]))


def _with_local_times(posts: pl.DataFrame) -> pl.DataFrame:
    for name, second in (("time", CLOCK), (LOCAL_TIME, f"local_{CLOCK}")):
        if second in posts.columns:
            sources = [column for column in (name, second) if column in posts.columns]
            posts = posts.with_columns(pl.coalesce(sources).alias(name)).drop(second)
    ends = {"time": "end_time", LOCAL_TIME: "local_end_time"}
    if lengths := [
        pl.col(end) - pl.col(start) for start, end in ends.items() if {start, end} <= {*posts.columns}
    ]:
        length = pl.coalesce(lengths)
        posts = posts.with_columns(pl.when(length >= pl.duration()).then(length).alias(DURATION))
    return posts.with_columns(pl.col(LOCAL_TIME).alias(CLOCK)) if LOCAL_TIME in posts.columns else posts


def _by_stated_instants(posts: pl.DataFrame) -> pl.DataFrame:
    """A clock beside an instant may be the collector's, so the poster's is worked out from the instant."""
    if not {"time", LOCAL_TIME} <= {*posts.columns}:
        return posts
    return posts.with_columns(pl.when(pl.col("time").is_null()).then(LOCAL_TIME))


def _with_content(posts: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """A hash of some columns, for the rows that no id tells apart."""
    names = [name for name in names if name in posts.columns]
    if not names:
        return posts
    lacks_id = posts["post_id"].is_null() if "post_id" in posts.columns else None
    rows = posts if lacks_id is None else posts.select(names).filter(lacks_id)
    cells = pl.DataFrame(as_text(rows[name]).alias(str(place)) for place, name in enumerate(names))
    is_filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    hashes = cells.hash_rows().set(~is_filled, None)
    if lacks_id is not None:
        hashes = hashes.clear(posts.height).scatter(lacks_id.arg_true(), hashes)
    return posts.with_columns(hashes.alias(CONTENT))


def _with_interactions(
    posts: pl.DataFrame, unreadable: Mapping[str, pl.Series], *, by_handle: bool
) -> pl.DataFrame:
    """A row that names another post or account, even by a ruined id, is a repost, reply or quote."""
    for flag, (target, post, handle) in _INTERACTIONS.items():
        accounts = [posts[target]] if target in posts.columns else []
        if handle in posts.columns:
            handles = as_text(posts[handle]).str.strip_chars("@ ")
            accounts.insert(0 if by_handle else 1, handles.set(is_missing(handles), None))
        account = pl.select(pl.coalesce(accounts)).to_series().alias(target) if accounts else None
        if post in posts.columns:
            ids = as_text(posts[post])
            is_so = ~is_missing(ids) & ~ids.str.contains(r"^(0|-1)(\.0)?$")
        elif account is not None:
            is_so = account.is_not_null() | unreadable.get(target, False)
        else:
            continue
        is_so = posts[flag].fill_null(is_so) if flag in posts.columns else is_so
        posts = posts.with_columns(is_so.alias(flag))
        if account is not None:
            # Twitter also names the account that a post merely starts with.
            posts = posts.with_columns(account.set(~is_so, None) if post in posts.columns else account)
    return posts


def _with_helpers(posts: pl.DataFrame) -> pl.DataFrame:
    if "place_box" in posts.columns:
        # West, south, east and north, or else a ring of corners: longitudes and latitudes take turns.
        numbers = numbers_in(pl.lit(as_text(posts["place_box"])))
        lons, lats = (numbers.list.gather_every(2, offset) for offset in (0, 1))
        is_plain = numbers.list.len() == 4
        west = pl.when(is_plain).then(lons.list.first()).otherwise(lons.list.min())
        east = pl.when(is_plain).then(lons.list.last()).otherwise(lons.list.max())
        posts = posts.with_columns(
            **dict(zip(PLACE_BOX, (west, lats.list.min(), east, lats.list.max()), strict=True))
        )
    if "edit_history" in posts.columns:
        posts = posts.with_columns(
            as_text(posts["edit_history"]).str.extract(r"(\d+)\D+\d").alias(FIRST_VERSION)
        )
    if "app" in posts.columns and posts["app"].str.starts_with("<a ").any():
        posts = posts.with_columns(pl.col("app").str.replace_all("<[^>]*>", ""))
    return posts


def _with_derived(posts: pl.DataFrame, derived: Mapping[str, pl.Expr]) -> pl.DataFrame:
    derived = {
        name: value for name, value in derived.items() if not inputs_of(value).isdisjoint(posts.columns)
    }
    absent = inputs_of(*derived.values()) - set(posts.columns)
    nulls = [
        pl.lit(None, SCHEMA.get(root) or TYPES.get(root.partition(":")[0], pl.String)).alias(root)
        for root in absent
    ]
    return posts.with_columns(posts.with_columns(nulls).select(**derived)) if derived else posts


def _with_implied(posts: pl.DataFrame, fields: Collection[str]) -> pl.DataFrame:
    """What the text shows, where the table has no column for it."""
    if "text" not in posts.columns:
        return posts
    posts, text, implied = posts.with_columns(as_text(posts["text"])), pl.col("text"), {}
    if "mentions" in fields and "mentions" not in posts.columns:
        implied["mentions"] = text.str.extract_all(_HANDLE).list.eval(pl.element().str.slice(1))
    if posts["text"].str.starts_with("RT @").any():
        handle = text.str.extract(_REPOST)
        if "is_repost" in posts.columns:
            named = ["repost_of"] if "repost_of" in posts.columns else []
            implied["repost_of"] = pl.coalesce(*named, pl.when("is_repost").then(handle))
        else:
            # Platforms put no geotag on a repost, so a row with one was written by its account.
            has_point = (pl.col("lat") != 0).fill_null(False) if "lat" in posts.columns else pl.lit(False)
            implied["repost_of"] = pl.when(~has_point).then(handle)
            implied["is_repost"] = implied["repost_of"].is_not_null()
    return posts.with_columns(**implied)
