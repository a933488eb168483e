"""`find_homes`."""

from typing import Any, Unpack

import polars as pl

from hometown.core.frames import like_source
from hometown.core.models import ModelSource
from hometown.core.notes import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.homes.estimate import FIELDS, estimate_homes, require_exact_points
from hometown.posts.corpus import open_corpus

FEW_VISITS = 5
FEW_EXACT_POINTS = 0.02


def find_homes(
    source: Source,
    *,
    model: ModelSource | None = None,
    min_probability: float = 0.5,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Each account's home from its geotags: `user`, `lat`, `lon`, `probability`, `status`.

    `probability` is the chance that the answer is within 100 m of home. Under `min_probability`,
    `lat` and `lon` are empty and `status` says why.
    """
    with open_corpus(source, FIELDS, reading) as corpus:
        require_exact_points(corpus)
        if corpus.filled["lat"] < FEW_EXACT_POINTS * corpus.tally.kept:
            warn(
                f"Only {corpus.filled['lat']:,} posts have exact coordinates. `hometown areas` can place more accounts."
            )
        homes = estimate_homes(corpus.posts, model)
    for reason, rows in homes.tally.set_aside.most_common():
        warn(f"  {rows:,} set aside: {reason}")
    answered = pl.col("probability") >= min_probability
    status = (
        pl.when(answered)
        .then(pl.lit("found"))
        .when(pl.col("visits") == 0)
        .then(pl.lit("unknown: no usable points"))
        .when(pl.col("visits") < FEW_VISITS)
        .then(pl.lit("unknown: too few posts"))
        .when(pl.col("posts_from_home") < min_probability)
        .then(pl.lit("unknown: no place looks like a home"))
        .otherwise(pl.lit("unknown: several places could be the home"))
    )
    table = homes.accounts.with_columns(pl.col("probability").round(4)).select(
        "user", pl.when(answered).then(pl.col("lat", "lon").round(6)), "probability", status=status
    )
    note(f"{table.height:,} accounts:")
    for name, accounts in table["status"].value_counts(sort=True).iter_rows():
        note(f"  {accounts:,} {name}")
    return like_source(table, source)
