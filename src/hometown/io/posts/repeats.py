"""The same post counts once, in its last version, and one that is deleted or hidden not at all."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.io.posts.local_time import known_instants
from hometown.io.posts.schema import (
    ABOUT,
    ACCOUNT_LEFT_OUT,
    ANSWER,
    CONTENT,
    DELETE_GEOTAG,
    DELETE_GEOTAGS,
    FIRST_VERSION,
    GEOTAG,
    HIDE_ACCOUNT,
    NOTICE,
    NOTICE_COLUMNS,
    PROTECT_ACCOUNT,
    SERVER_ID,
    VERSION,
)
from hometown.io.posts.statistics import DELETED, HIDDEN

# A shorter id may be a row number or a venue, which another post of the account can share.
_PLATFORM_ID_LETTERS = 9
_NUMBER = pl.col("post_id").cast(pl.UInt64, strict=False)


class Standing(NamedTuple):
    """What is left of a partition's rows."""

    posts: pl.DataFrame
    """The same object as was given, if all stand."""
    set_aside: Counter[str]
    about: pl.DataFrame
    """The profiles and follows."""
    answers: pl.DataFrame


def standing(rows: pl.DataFrame, unaddressed: pl.DataFrame | None = None) -> Standing:
    """Sort all the rows of some accounts. `unaddressed` notices give an id, of a post or an account."""
    posts, about, answers, notices = rows, rows.clear(), rows.clear(), None
    if NOTICE in rows.columns:
        kind = pl.col(NOTICE)
        posts = rows.filter(kind.is_null()).drop(NOTICE)
        about, answers = rows.filter(kind.is_in(ABOUT)), rows.filter(kind == ANSWER)
        notices = rows.filter(~kind.is_in([*ABOUT, ANSWER]))
        notices = _in_force(notices) if notices.height else None
    reasons = [pl.DataFrame(schema={"user": rows["user"].dtype, ACCOUNT_LEFT_OUT: pl.String})]
    if ACCOUNT_LEFT_OUT in rows.columns:
        reasons.append(rows.select("user", ACCOUNT_LEFT_OUT).drop_nulls())
    if notices is not None:
        is_hiding = notices[NOTICE].is_in([HIDE_ACCOUNT, PROTECT_ACCOUNT])
        reasons.append(notices.filter(is_hiding).select("user", pl.lit(HIDDEN).alias(ACCOUNT_LEFT_OUT)))
        notices = notices.filter(~is_hiding)
    left_out = pl.concat(reasons).group_by("user").min()
    posts, set_aside = _each_once(posts, left_out, notices, unaddressed)
    if about.height:
        about = _each_once(about, left_out, notices, None)[0]
    return Standing(posts, set_aside, about, answers)


def _each_once(
    posts: pl.DataFrame,
    left_out: pl.DataFrame,
    notices: pl.DataFrame | None,
    unaddressed: pl.DataFrame | None,
) -> tuple[pl.DataFrame, Counter[str]]:
    set_aside: Counter[str] = Counter()
    if left_out.height:
        reasons = (
            posts.select("user").join(left_out, on="user", how="left", maintain_order="left").to_series(1)
        )
        set_aside += dict(reasons.drop_nulls().value_counts().iter_rows())
        posts = posts.filter(reasons.is_null())
    if FIRST_VERSION in posts.columns and posts[FIRST_VERSION].count() and "post_id" in posts.columns:
        is_last = _NUMBER.eq_missing(_NUMBER.max().over("user", pl.coalesce(FIRST_VERSION, "post_id")))
        before, posts = posts.height, posts.filter(is_last)
        set_aside["earlier versions of an edited post"] = before - posts.height
    if notices is not None or unaddressed is not None:
        before = posts.height
        posts = posts if "post_id" in posts.columns else posts.with_columns(post_id=pl.lit(None, pl.String))
        posts = posts if notices is None else _honouring(notices, posts)
        posts = posts if unaddressed is None else _honouring_unaddressed(unaddressed, posts)
        set_aside[DELETED] = before - posts.height
    repeated = _repeated(posts)
    if repeated.any():
        set_aside["repeats of another row"] = int(repeated.sum())
        # The last version counts as the first copy. So does one with a point, which snscrape's may lose.
        merits = [pl.col(VERSION)] if VERSION in posts.columns else []
        if {"post_id", "lat"} <= set(posts.columns) and posts["lat"].has_nulls():
            merits.append(pl.col("lat").is_not_null())
        if merits:
            by_merit = pl.arg_sort_by(merits, descending=True, nulls_last=True, maintain_order=True)
            order = posts.select(by_merit).to_series()
            repeated = _repeated(posts.rechunk()[order]).gather(order.arg_sort())
        posts = posts.filter(~repeated)
    return posts, set_aside


def _in_force(notices: pl.DataFrame) -> pl.DataFrame:
    """An account can be hidden and shown again any number of times: the last word counts."""
    in_order = notices.select(*NOTICE_COLUMNS).sort(VERSION, "notice_at", maintain_order=True)
    last = in_order.unique([NOTICE, "user", "post_id"], keep="last").filter(~pl.col("is_undone"))
    return pl.concat(
        [last.filter(pl.col(NOTICE) != DELETE_GEOTAGS), in_order.filter(pl.col(NOTICE) == DELETE_GEOTAGS)]
    )


def _honouring(notices: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    gone = notices.filter(pl.col(NOTICE) != DELETE_GEOTAGS)
    version = pl.col(VERSION).fill_null(0) if VERSION in posts.columns else 0

    def without(named: pl.DataFrame, *keys: str) -> pl.DataFrame:
        ends = named.group_by(keys).agg(until=pl.col(VERSION).fill_null(2**62).max())
        until = posts.select(keys).join(ends, on=keys, how="left", maintain_order="left")["until"]
        return posts.filter((pl.lit(until) < version).fill_null(True))

    posts = without(gone.filter(pl.col("post_id").is_null()), "user")
    for name in [name for name in ("post_id", FIRST_VERSION) if name in posts.columns]:
        posts = without(gone.rename({"post_id": name}), "user", name)
    scrubs = notices.filter(pl.col(NOTICE) == DELETE_GEOTAGS).group_by("user").agg(up_to=_NUMBER.max())
    if scrubs.is_empty():
        return posts
    return _without_geotags(
        posts, pl.col("user").replace_strict(scrubs["user"], scrubs["up_to"], default=None) >= _NUMBER
    )


def _honouring_unaddressed(notices: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    is_scrub = notices[NOTICE] == DELETE_GEOTAG
    gone, scrubbed = (notices["post_id"].filter(rows).implode() for rows in (~is_scrub, is_scrub))
    posts = posts.filter(
        ~pl.any_horizontal(pl.col("post_id", "user", f"^{SERVER_ID}$").cast(pl.String).is_in(gone)).fill_null(
            False
        )
    )
    return _without_geotags(posts, pl.col("post_id").is_in(scrubbed))


def _without_geotags(posts: pl.DataFrame, rows: pl.Expr) -> pl.DataFrame:
    return posts.with_columns(
        pl.when(~rows.fill_null(False)).then(pl.col(name)) for name in GEOTAG if name in posts.columns
    )


def _repeated(posts: pl.DataFrame) -> pl.Series:
    """Later rows with an earlier row's id or, lacking one, its time, point and content."""
    time = known_instants(posts)
    shares_time = pl.lit(_may_share_a_time(posts.with_columns(time)[time.meta.output_name()]))
    whole = [time, *(pl.col(name) for name in ("user", "lat", "lon", CONTENT) if name in posts.columns)]
    rules = [(shares_time, whole)]
    if "post_id" in posts.columns:
        post_id = pl.col("post_id")
        is_short = post_id.str.len_bytes() < _PLATFORM_ID_LETTERS
        rules = [
            (post_id.is_not_null(), [pl.col("user"), post_id, pl.when(is_short).then(time)]),
            (shares_time & post_id.is_null(), [*whole, post_id]),
        ]
    repeated = pl.repeat(False, posts.height, eager=True)
    for applies, key in rules:
        is_subject = posts.with_columns(applies=applies)["applies"]
        if not is_subject.any():
            continue
        keys = posts.filter(is_subject).select(key)
        # Equal rows have equal hashes, and sorting hashes is much quicker than comparing all rows.
        hashes = keys.hash_rows()
        ordered = np.sort(hashes.to_numpy())
        if (shared := ordered[1:][ordered[1:] == ordered[:-1]]).size:
            is_alike = hashes.is_in(pl.Series(shared).implode())
            is_first = keys.filter(is_alike).to_struct().is_first_distinct()
            repeated.scatter(is_subject.arg_true().filter(is_alike).filter(~is_first), True)
    return repeated


def _may_share_a_time(times: pl.Series) -> pl.Series:
    """Most inputs are in time order, and there a glance at its neighbours clears nearly every row."""
    if times.has_nulls() or not times.is_sorted():
        return times.is_not_null()
    ties = np.diff(times.to_physical().to_numpy()) == 0
    return pl.Series((np.append(False, ties) | np.append(ties, False))[: len(times)])
