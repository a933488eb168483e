"""The rules that hold for posts from any format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

import polars as pl

from hometown.core.dates import Period
from hometown.core.errors import InputError
from hometown.core.options import FilePath, ReadOptions
from hometown.io.posts.radii import with_radii, with_radii_of_boxes
from hometown.io.posts.schema import (
    ACCOUNT_LEFT_OUT,
    CONTENT,
    DURATION,
    FIRST_VERSION,
    GEOTAG,
    LEFT_OUT,
    LOCAL_TIME,
    NOTICE,
    NOTICE_COLUMNS,
    PARENT,
    PLACE_BOX,
    SERVER_ID,
    VERSION,
)
from hometown.io.posts.statistics import ReadStatistics
from hometown.io.tables import Column

IMPOSSIBLE = "rows have impossible or unreadable coordinates, so no point"

_SAME_DEGREES = 1e-6
# The fields that the rules need in order to get another field right.
_NEEDS = {
    **dict.fromkeys(GEOTAG, ("is_repost",)),
    **dict.fromkeys(("lat", "lon", "radius_m"), ("lat", "lon", *PLACE_BOX, "is_repost")),
    DURATION: ("end_time",),
    **dict.fromkeys(("is_reply", "is_quote", "reply_to", "quote_of"), ("is_repost",)),
    "bot": ("app",),
}
_TO_TELL_APART = ("user", "post_id", "time", LOCAL_TIME, "lat", "lon", FIRST_VERSION, VERSION, CONTENT)
_TO_LEAVE_OUT = (NOTICE, SERVER_ID, ACCOUNT_LEFT_OUT)


@dataclass(frozen=True)
class Cleaning:
    """What a command asked for, and the choices that bear on it."""

    asked: frozenset[str]
    """By the command."""
    fields: frozenset[str]
    """Those, and what it takes to count each post once and to find feeds."""
    period: Period
    bot_apps: frozenset[str]
    has_own_bots: bool
    extra: Mapping[str, Column]
    """The tables' own columns to carry along. They are among the `fields`."""

    @classmethod
    def of(cls, fields: Collection[str], options: ReadOptions, extra: Mapping[str, Column]) -> Self:
        period = Period.of(options.get("start"), options.get("end"), times=options.get("times"))
        own = options.get("bot_apps")
        carried = {*fields, *extra, *_TO_TELL_APART, *_TO_LEAVE_OUT, *[PARENT] * ("reply_to" in fields)}
        carried |= {DURATION} if "end_time" in fields else set()
        if "bot" in fields and not options.get("keep_feeds"):
            carried |= {"text", "is_repost"}
        return cls(frozenset(fields), frozenset(carried), period, _read_bot_apps(own), own is not None, extra)

    @property
    def needed(self) -> frozenset[str]:
        """The fields to read."""
        for_radii = () if self.asked.isdisjoint(("lat", "radius_m")) else ("radius_m", "app", "text")
        return self.fields.union([LEFT_OUT], for_radii, *(_NEEDS.get(name, ()) for name in self.fields))

    @property
    def as_written(self) -> frozenset[str]:
        """The fields that need no tidying, as they are only searched for templates and handles."""
        return frozenset({"text"}) - self.asked

    def clean(self, posts: pl.DataFrame, statistics: ReadStatistics) -> pl.DataFrame:
        """A reader's batch, with the rules applied and only the asked fields left."""
        if LEFT_OUT in posts.columns and posts[LEFT_OUT].count():
            statistics.set_aside += dict(posts[LEFT_OUT].drop_nulls().value_counts().iter_rows())
            posts = posts.filter(pl.col(LEFT_OUT).is_null())
        if self.period.is_limited:
            posts = self._in_period(posts, statistics)
        if "is_repost" in posts.columns and posts["is_repost"].any():
            posts = _without_the_originals_facts(posts)
        if "lat" in posts.columns:
            posts = _with_exact_points(posts, statistics if "lat" in self.asked else ReadStatistics())
            posts = with_radii(posts)
        if "radius_m" in self.fields:
            posts = with_radii_of_boxes(posts)
        if "app" in posts.columns and "bot" in self.fields:
            posts = posts.with_columns(bot=self._is_bot(posts.columns))
        return posts.select(name for name in posts.columns if name in self.fields or name in NOTICE_COLUMNS)

    def _in_period(self, posts: pl.DataFrame, statistics: ReadStatistics) -> pl.DataFrame:
        tests = {
            "time": self.period.holds(pl.col("time")),
            LOCAL_TIME: self.period.holds(pl.col(LOCAL_TIME), on_clock=True),
            NOTICE: pl.col(NOTICE).is_not_null(),
        }
        kept = posts.filter(
            pl.any_horizontal(False, *(tests[name] for name in tests if name in posts.columns))
        )
        statistics.set_aside += {"not within --from and --to": posts.height - kept.height}
        return kept

    def _is_bot(self, columns: Collection[str]) -> pl.Expr:
        is_listed = pl.col("app").str.to_lowercase().is_in(sorted(self.bot_apps))
        if "bot" not in columns:
            return is_listed
        return is_listed.fill_null(pl.col("bot")) if self.has_own_bots else is_listed | pl.col("bot")


def _read_bot_apps(path: FilePath | None) -> frozenset[str]:
    file = files("hometown.io.posts") / "bot_apps.txt" if path is None else Path(path)
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: --bot-apps needs a UTF-8 file of app names, one a line. {error}") from None
    return frozenset(name for line in lines if (name := line.strip().lower()) and name[0] != "#")


def _without_the_originals_facts(posts: pl.DataFrame) -> pl.DataFrame:
    """A repost's geotag, and what it replies to or quotes, belong to the original."""
    is_own = ~pl.col("is_repost").fill_null(False)
    borrowed = [name for name in (*GEOTAG, "is_reply", "is_quote", "reply_to", "quote_of") if name in posts]
    borrowed = [name for name in borrowed if (posts[name].is_not_null() & posts["is_repost"]).any()]
    return posts.with_columns(pl.when(is_own).then(pl.col(name)) for name in borrowed)


def _with_exact_points(posts: pl.DataFrame, statistics: ReadStatistics) -> pl.DataFrame:
    lat, lon = pl.col("lat"), pl.col("lon")
    faults = {
        IMPOSSIBLE: (lat.abs() > 90) | (lon.abs() > 180),
        "rows lie at (0, 0), so have no point": (lat == 0) & (lon == 0),
    }
    if set(PLACE_BOX) <= set(posts.columns):
        faults["rows hold their place's centre or corner, which is no exact point"] = _is_part_of_box()
    counts = posts.select(**{remark: fault.sum() for remark, fault in faults.items()}).row(0, named=True)
    statistics.points += posts["lat"].count()
    statistics.remarks += counts
    if not any(counts.values()) and not posts["lat"].has_nulls() and not posts["lon"].has_nulls():
        return posts
    is_exact = lat.is_not_null() & lon.is_not_null() & ~pl.any_horizontal(faults.values()).fill_null(False)
    return posts.with_columns(pl.when(is_exact).then(degrees) for degrees in (lat, lon))


def _is_part_of_box() -> pl.Expr:
    west, south, east, north = map(pl.col, PLACE_BOX)

    def is_at(name: str, *degrees: pl.Expr) -> pl.Expr:
        return pl.any_horizontal((pl.col(name) - value).abs() < _SAME_DEGREES for value in degrees)

    is_corner = is_at("lat", south, north) & is_at("lon", west, east)
    return is_corner | (is_at("lat", (south + north) / 2) & is_at("lon", (west + east) / 2))
