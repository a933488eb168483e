"""The same post counts once, and a deleted one not at all."""

from collections import Counter

import polars as pl

from hometown.posts.schema import DELETED, LOCAL_TIME

_TIMES = ("time", LOCAL_TIME)


def each_post_once(posts: pl.DataFrame) -> tuple[pl.DataFrame, Counter[str]]:
    """The posts that stand (the same object if all do), and how many were set aside, by reason."""
    set_aside: Counter[str] = Counter()
    if DELETED in posts.columns:
        is_notice = pl.col(DELETED).fill_null(False)
        notices, others = posts.filter(is_notice), posts.filter(~is_notice).drop(DELETED)
        posts = others.join(notices, on=["user", "post_id"], how="anti", maintain_order="left")
        set_aside["deleted by their author"] = others.height - posts.height
    repeated = _repeated(posts)
    if repeated.any():
        set_aside["repeats of another row"] = int(repeated.sum())
        posts = posts.filter(~repeated)
    return posts, set_aside


def _repeated(posts: pl.DataFrame) -> pl.Series:
    """Later rows with an earlier row's id or, lacking one, its time and every other value."""
    has_id = pl.col("post_id").is_not_null() if "post_id" in posts.columns else pl.lit(False)
    has_time = pl.any_horizontal(
        False, *(pl.col(name).is_not_null() for name in _TIMES if name in posts.columns)
    )
    repeated = pl.repeat(False, posts.height, eager=True)
    for applies, columns in ((has_id, ["user", "post_id"]), (has_time & ~has_id, posts.columns)):
        # Equal rows have equal hashes, and counting hashes is much quicker than comparing rows.
        if posts.select(applies.any()).item() and posts.select(columns).hash_rows().n_unique() < posts.height:
            repeated |= posts.select(applies & ~pl.struct(columns).is_first_distinct()).to_series()
    return repeated
