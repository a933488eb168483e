"""Which format a table is in, and under which names its columns hold the fields of posts, if they do."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import cast

import polars as pl

from hometown.core.errors import InputError
from hometown.core.options import ReadOptions
from hometown.io.posts.formats.tables import FORMATS, TableFormat, inputs_of
from hometown.io.posts.schema import CLOCK, LOCAL_TIME, SCHEMA
from hometown.io.tables import LAT_ALIASES, LON_ALIASES, USER_ALIASES, Column
from hometown.io.tables.delimited import CsvLayout, end_of_line, open_delimited, records_in
from hometown.io.tables.names import Kind, describe_header, plain_name
from hometown.io.tables.opening import open_table
from hometown.io.tables.parser import find_cells
from hometown.io.tables.points import PAIR_FIELDS, PointColumn
from hometown.io.tables.table import InputTable
from hometown.io.tables.text import File
from hometown.io.tables.values import as_text

_ALIASES = {
    "user": USER_ALIASES,
    "time": (
        *("created_at", "timestamp", "datetime", "created", "posted_at", "checkin_time", "tweet_time"),
        "tweet_created",
        *("post_time", "created_time", "published_at", "timestamp_ms", "time_ms", "unix_time", "epoch", "ts"),
        *("tracked_at", "tweet_created_at", "posted_time", "unix_timestamp", "publish_date", "tweet_date"),
        *("started_at", "start_time", "arrival_time", "date"),
    ),
    "end_time": ("finished_at", "ended_at", "departure_time", "leaving_datetime"),
    "radius_m": (
        *("accuracy", "accuracy_m", "horizontal_accuracy", "positional_accuracy"),
        "coordinate_uncertainty_in_meters",
    ),
    "lat": LAT_ALIASES,
    "lon": LON_ALIASES,
    "text": ("full_text", "tweet_text", "post_text", "raw_content", "content", "tweet", "message", "body"),
    "post_id": ("tweet_id", "status_id", "id_str", "id"),
    "place_name": ("place_full_name", "geo_full_name", "place_name"),
    "place_country": ("place_country_code", "geo_country_code", "place_country", "country_code"),
    "language": ("lang", "tweet_language", "tweet_lang"),
    "app": ("source_label", "source", "client", "application", "tweet_client_name"),
    "bot": ("is_bot",),
    "mentions": ("mentions_user_id", "user_mentions", "mentioned_users", "entities_user_mentions"),
    "is_repost": ("is_retweet",),
    "is_quote": ("is_quote_status", "is_quote_tweet"),
    "repost_of": ("retweeted_user_id", "retweet_user_id", "retweeted_status_user_id"),
    "reply_to": ("in_reply_to_user_id_str", "in_reply_to_user_id", "reply_to_user_id"),
    "quote_of": ("quoted_user_id", "quoted_status_user_id"),
    "repost_count": ("retweet_count", "retweets_count", "retweets", "reposts"),
    "reply_count": ("replies_count", "replies"),
    "like_count": ("favorite_count", "favourite_count", "likes_count", "likes"),
    "quote_count": ("quotes_count", "quotes"),
    "handle": ("screen_name", "user_screen_name", "username", "author_username", "author_handle"),
    "name": ("display_name", "user_display_name", "author_name"),
    "bio": ("user_description", "user_profile_description", "user_bio", "author_description", "author_bio"),
    "profile_location": ("user_location", "user_reported_location", "author_location", "tweet_location"),
    "followers": ("followers_count", "follower_count", "user_followers_count", "user_followers"),
    "following": ("following_count", "friends_count", "user_friends_count", "user_friends"),
    "post_count": ("statuses_count", "tweet_count", "user_statuses_count"),
    "listed_count": ("user_listed_count",),
    "community": ("subreddit",),
    "flair": ("author_flair_text", "author_flair"),
}
# Columns that are no field, but from which one follows.
_HELPERS = {
    "place_box": ("place_bbox", "place_bounding_box", "place_bounding_box_coordinates", "geo_geo_bbox"),
    "edit_history": ("edit_history_tweet_ids", "edit_history_post_ids"),
    "reposted_post": ("retweeted_status_id", "retweet_status_id", "retweeted_id", "retweet_id"),
    "replied_post": ("in_reply_to_status_id_str", "in_reply_to_status_id", "reply_to_status_id"),
    "quoted_post": ("quoted_status_id_str", "quoted_status_id"),
    "reposted_handle": ("retweet_screen_name", "retweeted_username", "retweeted_user"),
    "replied_handle": ("in_reply_to_screen_name", "reply_to_screen_name", "in_reply_to_username"),
    "quoted_handle": ("quoted_screen_name", "quoted_username", "quoted_user"),
}
_IDS = ("user", "post_id", "repost_of", "reply_to", "quote_of")
_KINDS: dict[object, Kind] = {
    pl.String: "text",
    pl.Datetime: "time",
    pl.Float64: "degrees",
    pl.Int64: "count",
    pl.Boolean: "flag",
    pl.List: "ids",
}
_PROFILE = r"((user|author|profile|account) )*"
# For each field: words in the name of a column that seems to hold it.
_TELLING_NAMES = {
    "time": r"\b(date|time|timestamp|datetime|year|created)\b(?! zone)",
    "lat": r"\b(lat|lon|lng|latitude|longitude|coord\w*|geom\w*|wkt|easting|northing)\b|^geo$",
    "place_name": r"^(tweet |geo )?(place|bbox|bounding box)\b(?!.* id$)",
    "profile_location": rf"^{_PROFILE}(location|loc|city|hometown|home town)$",
    "bio": rf"^{_PROFILE}(bio|description)$",
}

POST_COLUMNS = {
    name: Column("id" if name in _IDS else _KINDS[dtype.base_type()], _ALIASES.get(name, ()), name == "user")
    for name, dtype in SCHEMA.items()
} | {name: Column("raw", aliases, required=False) for name, aliases in _HELPERS.items()}
POST_COLUMNS["radius_m"] = replace(POST_COLUMNS["radius_m"], kind="number")
# A second column of times, as `hometown read` writes beside `time`.
POST_COLUMNS[CLOCK] = Column("time", (LOCAL_TIME,), required=False)

_ROWS_TRIED = 20
_OBJECT = r"""^\{\s*["']"""
_SIGNS_OF_POSTS = {"time", "text", "post_id", "mentions", "repost_of", "reply_to", "quote_of"}


def format_of(table: InputTable) -> TableFormat:
    """The format that a table's header shows, or the plain table."""
    names = set(map(plain_name, table.outer_header))
    for form in FORMATS:
        if any(names.issuperset(map(plain_name, marks.split())) for marks in form.marks):
            return form
    return TableFormat(expects_points=True)


def open_posts_table(file: File, options: ReadOptions) -> tuple[InputTable, TableFormat]:
    """A file's table, and its format."""
    for form in FORMATS:
        if form.cells and (layout := _headerless_layout(file.head[:4_096], form.cells)):
            return open_delimited(file.as_utf8("latin-1") if b"\n" not in file.head else file, layout), form
    table = open_table(file, POST_COLUMNS, options)
    return table, format_of(table)


def _headerless_layout(head: bytes, cells: Mapping[str, str]) -> CsvLayout | None:
    """The layout, if the first row of the right width is no header and most rows look like the format's."""
    for separator in [separator for separator in "\t;," if ord(separator) in head]:
        records = islice(records_in(head.removeprefix(BOM_UTF8), separator), _ROWS_TRIED)
        filled = [(row, line) for row, line in records if sum(map(bool, row)) > 2]
        rows = [(row, line) for row, line in filled if len(row) >= len(cells) and not any(row[len(cells) :])]
        fits = [
            [bool(re.fullmatch(*pair)) for pair in zip(cells.values(), row, strict=False)] for row, _ in rows
        ]
        if fits and fits[0][list(cells).index("time")] and 2 * sum(map(all, fits)) > len(filled):
            first, line = rows[0]
            start = end_of_line(head, line - 1) or len(BOM_UTF8) * head.startswith(BOM_UTF8)
            return CsvLayout(separator, [*cells, *first[len(cells) :]], start, is_latin_1=True)
    return None


def columns_of(form: TableFormat, options: ReadOptions) -> tuple[dict[str, Column], ReadOptions]:
    """The columns to look for in a format, and the options with what the format settles."""
    columns, mapped = dict(POST_COLUMNS), dict(options.get("columns") or {})
    names_points = not mapped.keys().isdisjoint(("lat", "lon", *PAIR_FIELDS))
    for name, cells in form.names.items():
        if name in columns and cells:
            columns[name] = replace(columns[name], aliases=(*cells.split(), *columns[name].aliases))
        elif not (name in PAIR_FIELDS and names_points):
            mapped.setdefault(name, cells)
    for root in inputs_of(form.clock_ahead, *form.derived.values()) - columns.keys():
        kind, _, cell = root.partition(":")
        columns[root] = Column(cast(Kind, kind), (cell,), required=False, is_extra=True)
    times = "utc" if form.clock_ahead is not None else options.get("times") or form.times
    return columns, {**options, "columns": mapped, "times": times}


def _found(table: InputTable, form: TableFormat, options: ReadOptions) -> dict[str, str]:
    columns, options = columns_of(form, options)
    return find_cells(table, columns, options.get("columns") or {})[0]


def holds_posts(table: InputTable, form: TableFormat, options: ReadOptions) -> bool:
    """False for labels, homes, stations and the like; true for posts, even if they lack an account column."""
    found = _found(table, form, options).keys()
    if "user" in found:
        return not found.isdisjoint(_SIGNS_OF_POSTS)
    return "text" in found or found >= {"time", "lat"}


def check_accounts(table: InputTable, form: TableFormat, options: ReadOptions, *, is_json: bool) -> None:
    """Refuse a table that names no accounts in a way that `--column` could put right."""
    cell = _found(table, form, options).get("user")
    # A whole profile changes from post to post, so as an id it would split an account.
    if cell and as_text(table.first_values(cell)).str.contains(_OBJECT).any():
        raise InputError(
            f"{table.name}: `{cell}` holds whole objects, not account ids. Give the platform's own JSON, "
            f"or name a column of ids with `--column user=NAME`.{describe_header(list(table.nested))}"
        )
    if is_json and not cell and not holds_posts(table, form, options):
        raise InputError(
            f"{table.name}: the JSON holds no posts in a layout that Hometown knows."
            f"{describe_header(table.header)} If each record is a post, name its account's key with "
            "`--column user=NAME`."
        )


def unread_columns(table: InputTable, taken: Collection[str], missing: Collection[str]) -> Iterator[str]:
    """A warning for each missing field that one of the table's other columns seems to hold."""
    others = [cell for cell in table.sample.columns if cell not in taken and describe_header([cell])]
    for name, words in _TELLING_NAMES.items():
        if name not in missing:
            continue
        cells = [cell for cell in others if re.search(words, _as_words(cell))]
        advice = f"`--column {name}=NAME`"
        if name == "lat":
            texts = [cell for cell in others if table.sample[cell].dtype == pl.String and cell not in cells]
            cells += [
                cell
                for cell in texts
                if (PointColumn(cell).share_of_points(table.first_values(cell)[:20]) or 0) > 0.5
            ]
            advice += " and `--column lon=NAME`, or with `--column lat_lon=NAME` if one holds both"
        if cells:
            named = ", ".join(f"`{cell}`" for cell in cells[:6])
            yield f"{named} was not read. If it holds `{name}`, name it with {advice}."


def _as_words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
