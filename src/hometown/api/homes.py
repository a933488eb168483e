"""`find_homes`."""

from typing import Any, Unpack, cast

import polars as pl

from hometown.api.keywords import public
from hometown.core.errors import OptionError
from hometown.core.frames import like_source
from hometown.core.geo import distance_m
from hometown.core.messages import note, warn
from hometown.core.models import ModelSource
from hometown.core.options import ReadOptions, Source, check_share, reading_in
from hometown.homes.labels import HIT_M
from hometown.homes.method import FEW_EXACT_POINTS, FIELDS, HomeData, HomeMethod, require_exact_points
from hometown.homes.methods.ranker.method import Ranker, WorkRanker
from hometown.homes.task import HomesTask, WorkTask
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.radii import WIDEST_POINT_M


class HomeKeywords(ReadOptions, total=False):
    """The methods' options, for editors that do not run the code."""

    threshold: float | None


@public(HomesTask)
def find_homes(
    source: Source,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    min_probability: float = 0.5,
    radius_m: float = HIT_M,
    work: bool = False,
    work_model: ModelSource | None = None,
    **options: Unpack[HomeKeywords],
) -> Any:
    """Each account's home, to 100 m, from its geotags. The table is private.

    Args:
        source: Posts with exact coordinates: files, folders, globs or tables.
        method: How to choose among an account's places. A model alone implies its method.
        model: A model trained on known homes.
        min_probability: Under this, the home is left empty and the status says why. A rule has no
            probability, and ignores it.
        radius_m: How near the home an answer must be, from 100 to 2,000. Points that may be further off
            than this are not used. Phone masts need about 1,000.
        work: Also find each account's work place.
        work_model: A model trained on known work places. It implies `work`.

    Returns:
        A row for each account: `user`, `lat`, `lon`, `probability`, `status` and `resident_probability`. The
        first probability is that the best guess is within the radius of home. The second is that the account
        lives inside the area that the corpus covers. With `work`, `work_lat`, `work_lon` and
        `work_probability` follow.

    Example:
        >>> homes = hometown.find_homes("posts.parquet", min_probability=0.8)
        >>> homes.columns
        ['user', 'lat', 'lon', 'probability', 'status', 'resident_probability']
        >>> homes.filter(status="found")["probability"].min() >= 0.8
        True
    """
    choice = HomesTask.choose_ready(method, model, options)
    work_choice = WorkTask.choose_ready(None, work_model, {}) if work or work_model is not None else None
    check_share("minimum probability", min_probability)
    if not HIT_M <= radius_m <= WIDEST_POINT_M:
        raise OptionError(
            f"--radius-m must be from {HIT_M:g} to {WIDEST_POINT_M:,.0f}. `hometown areas` finds home towns."
        )
    kernels = cast(type[HomeMethod], choice.method).kernels
    with open_corpus(source, FIELDS, reading_in(options), integer_users=True, kernels=kernels) as corpus:
        require_exact_points(corpus)
        if corpus.filled["lat"] < FEW_EXACT_POINTS * corpus.statistics.kept:
            warn(
                f"Only {corpus.filled['lat']:,} posts have exact coordinates. "
                "`hometown areas` can place more accounts."
            )
        data = HomeData(corpus.posts, radius_m=radius_m)
        finder = cast(HomeMethod, choice.load(data))
        both = work_choice and cast(WorkRanker, work_choice.load(data)).estimate_with_homes(data)
        # Work places are always weighed against the bundled model's homes, so any other needs its own pass.
        is_bundled = choice.method is Ranker and model is None
        estimate = both[0] if both and is_bundled else finder.estimate(data)
    for reason, rows in estimate.statistics.set_aside.most_common():
        warn(f"  {rows:,} set aside: {reason}")
    reasons = {"no usable points": pl.col("visits") == 0, **finder.reasons_to_withhold(min_probability)}
    table = _answers(estimate.accounts, reasons)
    note(f"{table.height:,} accounts:")
    statuses = table["status"].value_counts().sort("count", "status", descending=[True, False])
    for status, count in statuses.iter_rows():
        note(f"  {count:,} {status}")
    if both:
        table = _with_work(table, both[1].accounts, min_probability)
        note(f"{table['work_lat'].count():,} have a work place.")
    if estimate.grid_m > radius_m:
        warn(
            f"The coordinates are those of a grid or of masts about {estimate.grid_m:,.0f} m apart, so a "
            "home is known only to its cell. `hometown count` still works for zones far larger than that"
            + (", and so does a wider --radius-m." if estimate.grid_m < WIDEST_POINT_M else ".")
        )
    if estimate.caveat:
        warn(f"{estimate.caveat} Do not take the homes found as the corpus's residents.")
    return like_source(table, source)


def _answers(accounts: pl.DataFrame, reasons: dict[str, pl.Expr]) -> pl.DataFrame:
    """The public columns. The first reason that holds of an account withholds its point and is its status."""
    unknown = (pl.when(holds).then(pl.lit(f"unknown: {reason}")) for reason, holds in reasons.items())
    status = pl.coalesce(*unknown, pl.lit("found"))
    accounts = accounts.with_columns(pl.col("user").cast(pl.String), pl.col("probability").round(4))
    resides = pl.coalesce(pl.col("^resident_probability$").round(4), pl.lit(None, pl.Float64))
    point = pl.when(status == "found").then(pl.col("lat", "lon").round(6))
    return accounts.sort("user").select(
        "user", point, "probability", status=status, resident_probability=resides
    )


def _with_work(homes: pl.DataFrame, accounts: pl.DataFrame, min_probability: float) -> pl.DataFrame:
    """Add the work places. One that is probably the home, by the method of homes, is withheld."""
    work = accounts.select(
        pl.col("user").cast(pl.String),
        pl.col("lat", "lon").round(6).name.prefix("work_"),
        work_probability=pl.col("probability").round(4),
    )
    table = homes.join(work, on="user", how="left", maintain_order="left")
    is_home = pl.Series(distance_m(*table.select("lat", "lon", "work_lat", "work_lon")) < HIT_M / 2)
    is_home &= table["probability"].fill_null(1) >= 0.5
    is_given = (pl.col("work_probability") >= min_probability) & ~is_home
    return table.with_columns(pl.when(is_given).then(pl.col("work_lat", "work_lon")))
