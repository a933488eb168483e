"""What a corpus holds, and which estimators it can feed."""

from typing import Any

import polars as pl

from hometown.io.posts.corpus import Corpus

FIELDS = (
    *("time", "lat", "lon", "text", "place_name", "place_country", "place_west", "app", "bot", "mentions"),
    *("is_repost", "is_reply", "is_quote", "profile_location", "bio", "flair", "community"),
)
MOST_APPS = 15

_IS_OWN = ~pl.col("bot") & ~pl.col("is_repost")
_HAS_POINT = pl.col("lat").is_not_null()
_HAS_PLACE = pl.any_horizontal(pl.col("place_name", "place_country", "place_west").is_not_null())
_HAS_MENTIONS = pl.col("mentions").list.len() > 0
_IS_PLACED = (
    ~pl.col("bot") & pl.any_horizontal(pl.col("profile_location", "bio", "flair", "community").is_not_null())
) | (_IS_OWN & (_HAS_POINT | _HAS_PLACE))
_COUNTS = {
    "posts": pl.len(),
    "accounts": pl.col("user").n_unique(),
    "exact_points": _HAS_POINT.sum(),
    "place_only": (_HAS_PLACE & ~_HAS_POINT).sum(),
    "with_text": pl.col("text").count(),
    "reposts": pl.col("is_repost").sum(),
    "replies": pl.col("is_reply").sum(),
    "quotes": pl.col("is_quote").sum(),
    "mentions": pl.col("mentions").list.len().sum(),
    "from_bot_apps": pl.col("bot").sum(),
}
# What each estimator needs of an account, in words and as a test of a post.
_EVIDENCE = {
    "homes": ("exact points with times", _IS_OWN & _HAS_POINT & pl.col("time").is_not_null()),
    "areas": (
        "profiles, communities or geotags; words and mentions alone may need known homes or a model",
        _IS_PLACED | (_IS_OWN & (pl.col("text").is_not_null() | _HAS_MENTIONS)),
    ),
    "nationals": (
        "mentions, reposts, replies or quotes",
        ~pl.col("bot") & (_HAS_MENTIONS | pl.any_horizontal("is_repost", "is_reply", "is_quote")),
    ),
}


def summarise(corpus: Corpus) -> dict[str, Any]:
    """Plain data with no account id, point or text in it."""
    parts = list(corpus.posts.map(_summarise_part, label="Counting"))
    totals, apps, months = (pl.concat(tables) for tables in zip(*parts, strict=True))
    counts = totals.drop("earliest", "latest").sum().row(0, named=True)
    counts["areas"] *= counts["placed"] > 0
    span = totals.select(pl.col("earliest").min(), pl.col("latest").max()).select(
        pl.all().dt.strftime("%FT%TZ")
    )
    return {
        **{name: counts[name] for name in _COUNTS},
        **span.row(0, named=True),
        "feeds": corpus.statistics.feeds,
        "rows_read": corpus.statistics.rows,
        "set_aside": dict((+corpus.statistics.set_aside).most_common()),
        "remarks": dict((+corpus.statistics.remarks).most_common()),
        "posts_by_app": _most_used(apps).to_dicts(),
        "exact_points_by_month": months.group_by("month").sum().sort("month").to_dicts(),
        "estimators": [
            {"estimator": name, "can_run": counts[name] > 0, "accounts": counts[name], "needs": needs}
            for name, (needs, _) in _EVIDENCE.items()
        ],
    }


def _summarise_part(posts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    fed = {name: pl.col("user").filter(evidence).n_unique() for name, (_, evidence) in _EVIDENCE.items()}
    totals = posts.select(
        *(count.cast(pl.Int64).alias(name) for name, count in (_COUNTS | fed).items()),
        placed=_IS_PLACED.sum().cast(pl.Int64),
        earliest=pl.col("time").min(),
        latest=pl.col("time").max(),
    )
    sizes = {"posts": pl.len().cast(pl.Int64), "exact_points": _HAS_POINT.sum().cast(pl.Int64)}
    apps = posts.group_by(pl.col("app").fill_null("(not given)")).agg(**sizes, bot=pl.col("bot").all())
    months = posts.group_by(month=pl.col("time").dt.date().dt.truncate("1mo")).agg(**sizes)
    return totals, apps, months.drop_nulls().with_columns(pl.col("month").dt.strftime("%Y-%m"))


def _most_used(apps: pl.DataFrame) -> pl.DataFrame:
    def merged(table: pl.DataFrame) -> pl.DataFrame:
        sums = pl.col("posts", "exact_points").sum()
        return table.group_by("app", maintain_order=True).agg(sums, pl.col("bot").all())

    ranked = merged(apps).sort("posts", "app", descending=[True, False])
    is_shown = pl.int_range(pl.len()) < MOST_APPS
    return merged(ranked.with_columns(app=pl.when(is_shown).then("app").otherwise(pl.lit("(other apps)"))))
