"""The same post counts once, in its last version, and a deleted one not at all."""

from collections import Counter

import numpy as np
import polars as pl

from hometown.io.posts.local_time import known_instants
from hometown.io.posts.schema import (
    CONTENT,
    DELETE_GEOTAG,
    DELETE_GEOTAGS,
    FIRST_VERSION,
    GEOTAG,
    NOTICE,
    NOTICE_COLUMNS,
)

# A shorter id may be a row number or a venue, which another post of the account can share.
_PLATFORM_ID_LETTERS = 9
_NUMBER = pl.col("post_id").cast(pl.UInt64, strict=False)


def each_post_once(
    posts: pl.DataFrame, unaddressed: pl.DataFrame | None = None
) -> tuple[pl.DataFrame, Counter[str]]:
    """The posts that stand (the same object if all do), and how many were set aside, by reason.

    `unaddressed` notices give an id that may be a post's or an account's.
    """
    set_aside: Counter[str] = Counter()
    notices = None
    if NOTICE in posts.columns:
        notices = posts.filter(pl.col(NOTICE).is_not_null()).select(*NOTICE_COLUMNS)
        posts = posts.filter(pl.col(NOTICE).is_null()).drop(NOTICE)
    if FIRST_VERSION in posts.columns and posts[FIRST_VERSION].count() and "post_id" in posts.columns:
        is_last = _NUMBER.eq_missing(_NUMBER.max().over("user", pl.coalesce(FIRST_VERSION, "post_id")))
        before, posts = posts.height, posts.filter(is_last)
        set_aside["earlier versions of an edited post"] = before - posts.height
    if notices is not None or unaddressed is not None:
        before = posts.height
        posts = posts if "post_id" in posts.columns else posts.with_columns(post_id=pl.lit(None, pl.String))
        posts = posts if notices is None else _honouring(notices, posts)
        posts = posts if unaddressed is None else _honouring_unaddressed(unaddressed, posts)
        set_aside["deleted by their author"] = before - posts.height
    repeated = _repeated(posts)
    if repeated.any():
        set_aside["repeats of another row"] = int(repeated.sum())
        if {"post_id", "lat"} <= set(posts.columns) and posts["lat"].has_nulls():
            # One copy may have lost its point, as snscrape's do: a copy that has it counts as the first.
            order = pl.concat([posts["lat"].is_not_null().arg_true(), posts["lat"].is_null().arg_true()])
            repeated = _repeated(posts.rechunk()[order]).gather(order.arg_sort())
        posts = posts.filter(~repeated)
    return posts, set_aside


def _honouring(notices: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    # An account can be protected and opened again any number of times: the last word counts.
    last = notices.sort("notice_at", maintain_order=True).unique([NOTICE, "user", "post_id"], keep="last")
    gone = last.filter(~pl.col("is_undone"), pl.col(NOTICE) != DELETE_GEOTAGS)
    posts = posts.join(gone.filter(pl.col("post_id").is_null()), on="user", how="anti", maintain_order="left")
    for name in [name for name in ("post_id", FIRST_VERSION) if name in posts.columns]:
        posts = posts.join(
            gone, left_on=["user", name], right_on=["user", "post_id"], how="anti", maintain_order="left"
        )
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
        ~pl.any_horizontal(pl.col("post_id", "user").cast(pl.String).is_in(gone)).fill_null(False)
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
