"""`find_areas`: each account's home area."""

from functools import partial
from typing import Any, Unpack

import polars as pl

from hometown.api.keywords import public
from hometown.areas.context import AreaData
from hometown.areas.task import RADIUS_KM, AreasTask
from hometown.core.frames import like_source
from hometown.core.messages import note
from hometown.core.methods import Choice
from hometown.core.models import ModelSource
from hometown.core.options import FilePath, OneSource, ReadOptions, Source, check_share, reading_in

FOUND = "found"
_UNSURE = "under the minimum probability"
NO_EVIDENCE = "unknown: no evidence"
_LEAST_RUNNER_UP = 0.01


class AreaKeywords(ReadOptions, total=False):
    """The methods' own options, for editors."""

    lexicon: OneSource | None
    export_lexicon: FilePath | None


@public(AreasTask)
def find_areas(
    source: Source,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    min_probability: float = 0.5,
    radius_km: float = RADIUS_KM,
    known: Source | None = None,
    weather: Source | None = None,
    stations: OneSource | None = None,
    seed: int = 0,
    **options: Unpack[AreaKeywords],
) -> Any:
    """Each account's home area, from its geotags, profile, words, mentions and the weather.

    Args:
        method: Only the default gives a probability.
        model: A trained areas model. Without it, one is fitted to the corpus's own labelled accounts.
        min_probability: Under this, the area, country or region is left empty.
        radius_km: The probability is that of the home being this near the answer.

    Returns:
        A row for each account: `user`, `lat`, `lon`, `probability`, `status`, `area`, the `evidence` that
        decided, two runners-up with their probabilities, any `station`, and the ISO codes of the
        `country` and `region`, each with its own probability. It is private.

    Example:
        >>> areas = hometown.find_areas("areas/posts.parquet")
        >>> areas.columns[:6]
        ['user', 'lat', 'lon', 'probability', 'status', 'area']
    """
    check_share("minimum probability", min_probability)
    task = AreasTask(known=known, weather=weather, stations=stations, radius_km=radius_km, seed=seed)
    choice = task.choose(method, model, options)
    areas = pl.concat(_tables(task, choice, source, reading_in(options), min_probability)).sort("user")
    counts = areas["status"].value_counts().sort("status").iter_rows()
    note("\n".join([f"{areas.height:,} accounts:", *(f"  {count:,} {status}" for status, count in counts)]))
    return like_source(areas, source)


def _tables(
    task: AreasTask, choice: Choice[AreaData], source: Source, reading: ReadOptions, min_probability: float
) -> list[pl.DataFrame]:
    """The result in parts. The corpus and the fit are freed before these are joined."""
    with task.open(source, reading) as (data, _):
        fitted = task.ready(choice, data)
        with_stations = bool(fitted.candidates and fitted.candidates.are_stations)
        summary = partial(_as_table, min_probability=min_probability, with_stations=with_stations)
        return fitted.summarise(data, summary)


def _as_table(predictions: pl.DataFrame, min_probability: float, *, with_stations: bool) -> pl.DataFrame:
    answers = predictions.with_columns(pl.col("^.*probability$").round(4))
    runners_up: dict[str, pl.Expr] = {}
    for step, name in enumerate(("runner_up", "third"), 1):
        rank, area, probability = (pl.col(column).shift(-step) for column in ("rank", "area", "probability"))
        shown = pl.when(rank == step + 1, (probability >= _LEAST_RUNNER_UP).fill_null(True)).then
        runners_up |= {name: shown(area), f"{name}_probability": shown(probability)}
    table = answers.with_columns(**runners_up).filter(rank=1)

    def if_sure(columns: pl.Expr, probability: str = "probability") -> pl.Expr:
        return pl.when((pl.col(probability) >= min_probability).fill_null(True)).then(columns)

    status = (
        pl.when(pl.col("lat").is_null()).then(pl.lit(NO_EVIDENCE))
        .when(pl.col("probability") < min_probability).then("unknown: " + pl.col("reason").fill_null(_UNSURE))
        .otherwise(pl.lit(FOUND))
    )  # fmt: skip
    return table.select(
        "user",
        if_sure(pl.col("lat", "lon")),
        "probability",
        status.alias("status"),
        if_sure(pl.col("area")),
        "evidence",
        if_sure(pl.col("^(runner_up|third).*$")),
        *([if_sure(pl.col("station"))] if with_stations else []),
        if_sure(pl.col("country"), "country_probability"),
        if_sure(pl.col("region"), "region_probability"),
        "country_probability",
        "region_probability",
    )
