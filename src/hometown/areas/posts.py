"""The posts as the areas estimator sees them: only an account's own words and places."""

import polars as pl

from hometown.io.posts.schema import PLACE_BOX

TAG_FIELDS = ("lat", "lon", "place_name", *PLACE_BOX)
_OWN_FIELDS = ("text", "mentions", "reply_to", *TAG_FIELDS)
FIELDS = ("time", "handle", "profile_location", "bot", "is_repost", *_OWN_FIELDS)


def own_evidence(posts: pl.DataFrame) -> pl.DataFrame:
    """The same rows, less what bots wrote and what was only passed on."""
    is_own = ~(posts["bot"] | posts["is_repost"])
    if not is_own.all():
        # Gathering is ten times quicker than `when` on a column of lists.
        rows = pl.when(is_own).then(pl.int_range(pl.len()))
        profile = pl.when(~pl.col("bot")).then("profile_location")
        posts = posts.with_columns(pl.col(_OWN_FIELDS).gather(rows), profile)
    return posts.select("user", "time", "handle", "profile_location", *_OWN_FIELDS)


def hide_tags(users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    """The posts, as if these accounts had never given a point or a place tag."""
    return posts.with_columns(pl.when(~pl.col("user").is_in(users.implode())).then(pl.col(TAG_FIELDS)))


def hide_profiles(users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    """The posts, as if these accounts had given no location."""
    return posts.with_columns(pl.when(~pl.col("user").is_in(users.implode())).then("profile_location"))
