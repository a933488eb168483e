"""`find_areas`: each account's home area; and how well such areas count by zone."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Unpack, cast

import polars as pl

from hometown.api.keywords import public
from hometown.areas.context import AreaData
from hometown.areas.method import NO_EVIDENCE, AreaMethod
from hometown.areas.task import RADIUS_KM, AreasTask
from hometown.core.errors import InputError
from hometown.core.evaluation import EvaluationTables
from hometown.core.frames import like_source
from hometown.core.messages import note
from hometown.core.methods import Choice, Method
from hometown.core.models import ModelSource
from hometown.core.options import FilePath, OneSource, Option, ReadOptions, Source, check_share, reading_in
from hometown.core.tasks import Scored

FOUND = "found"
_UNSURE = "under the minimum probability"
_LEAST_RUNNER_UP = 0.01


class AreaKeywords(ReadOptions, total=False):
    """The methods' own options, for editors."""

    lexicon: OneSource | None
    export_lexicon: FilePath | None


@dataclass(frozen=True, kw_only=True)
class AreasByZoneTask(AreasTask):
    """The task with what only `evaluate` asks of it: how well its probabilities count."""

    zones: Annotated[
        OneSource | None,
        Option("Also score the shares of these zones, given as to `count`.", jobs=("evaluate",)),
    ] = None
    zone_id: Annotated[str | None, Option("The property that names zones.", jobs=("evaluate",))] = None

    @contextmanager
    def open(self, source: Source, reading: ReadOptions) -> Iterator[tuple[AreaData, pl.DataFrame]]:
        from hometown.api.count import choose_zones

        if self.zones is None and self.zone_id is not None:
            raise InputError("--zone-id goes with --zones.")
        zones = None if self.zones is None else choose_zones(self.zones, self.zone_id)
        with super().open(source, reading) as (data, labels):
            data.cache.update(zones=zones, labels=labels, trials=[])
            yield data, labels

    def predict(
        self, methods: Sequence[Method[AreaData]], data: AreaData, users: pl.Series
    ) -> Sequence[pl.DataFrame]:
        if self.zones is not None:
            from hometown.counts.trials import share_trials

            labels = data.cache["labels"].filter(pl.col("user").is_in(users.implode()))
            whole = (one for one in cast(Sequence[AreaMethod], methods) if not one.is_ablation)
            data.cache["trials"] += [share_trials(one, data, data.cache["zones"], labels) for one in whole]
        return super().predict(methods, data, users)

    def summarise(
        self, data: AreaData, labels: pl.DataFrame, scored: Mapping[str, Scored[AreaData]]
    ) -> EvaluationTables:
        summary = super().summarise(data, labels, scored)
        if self.zones is None:
            return summary
        from hometown.counts.trials import share_errors

        return replace(
            summary,
            polars_tables={**summary.polars_tables, "shares": share_errors(data.cache["trials"])},
            description=f"{summary.description} For the shares, accounts that were held out together were "
            "counted as a corpus: as they are, and with every other zone cut to a third.",
        )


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
    if min_probability:
        table = table.with_columns(pl.when(pl.col("reason").ne_missing(NO_EVIDENCE)).then(pl.exclude("user")))

    def if_sure(columns: pl.Expr, probability: str = "probability") -> pl.Expr:
        return pl.when((pl.col(probability) >= min_probability).fill_null(True)).then(columns)

    status = (
        pl.when(pl.col("lat").is_null()).then(pl.lit(f"unknown: {NO_EVIDENCE}"))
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
