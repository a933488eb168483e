"""The areas task: its inputs and labels, and what cross-validation must hide."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Annotated, cast

import numpy as np
import polars as pl

from hometown.areas import metrics
from hometown.areas.accounts import CORE_FIELDS, TAG_FIELDS, hide, own_evidence
from hometown.areas.candidates import CandidateAreas, station_areas
from hometown.areas.context import AreaData
from hometown.areas.evidence import declared_fields, kinds, read_accounts
from hometown.areas.labels import (
    ENOUGH_LABELLED,
    FEWEST_LABELLED,
    IS_OWN_WORD,
    KNOWN,
    NO_LABELS,
    PROFILE,
    find_labelled,
    tell_sources,
    with_more,
    with_places,
)
from hometown.areas.method import AreaMethod
from hometown.areas.profiles import Profiles
from hometown.areas.tags import VisitorModel
from hometown.core.engine import importing
from hometown.core.errors import InputError, OptionError
from hometown.core.evaluation import EvaluationTables
from hometown.core.geo import to_xyz_m
from hometown.core.messages import warn
from hometown.core.methods import Choice, Method
from hometown.core.options import OneSource, Option, ReadOptions, Source
from hometown.core.tasks import Scored, Task
from hometown.io.known import read_known_areas
from hometown.io.posts.corpus import Corpus, open_corpus
from hometown.io.weather import read_stations, read_weather

RADIUS_KM = 161.0
_TRAINING = "hometown.areas.methods.combined.training"
_KERNELS = "hometown.areas.kernels"
_RADII_KM = (1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, RADIUS_KM)


def area_fields() -> tuple[str, ...]:
    """The columns of the posts to read."""
    return tuple(dict.fromkeys([*CORE_FIELDS, *declared_fields()]))


def _suitable_radius_km(labelled: pl.DataFrame) -> float:
    """Near a quarter of the mean distance between labelled accounts, so that a blind guess mostly misses."""
    xyz = to_xyz_m(labelled["lat"], labelled["lon"])[:: labelled.height // 500 + 1]
    apart_km = np.linalg.norm(xyz[:, None] - xyz, axis=2).mean() / 1000 if len(xyz) else 0
    return min(_RADII_KM, key=lambda km: abs(math.log(4 * km / apart_km))) if apart_km else RADIUS_KM


@dataclass(frozen=True, kw_only=True)
class AreasTask(Task[AreaData]):
    """Each account's home area."""

    kind = "areas"
    package = "hometown.areas.methods"

    known: Annotated[
        Source | None, Option("Labels to train on: tables of user with lat and lon, region or country.")
    ] = None
    weather: Annotated[Source | None, Option("Files, folders or globs of rain records.")] = None
    stations: Annotated[
        OneSource | None,
        Option("The candidate areas: a table of station, lat, lon, and maybe name and region."),
    ] = None
    radius_km: Annotated[
        float | None,
        Option(
            "An answer this near the home counts as right. By default 161, or less if the labels lie close.",
            jobs=("find", "evaluate"),
        ),
    ] = None
    own_geotags: Annotated[
        bool,
        Option(
            "Let scored accounts use their own geotags: only if `known` owes nothing to them.",
            jobs=("evaluate",),
        ),
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        radius_km = RADIUS_KM if self.radius_km is None else self.radius_km
        if not isinstance(radius_km, int | float) or not 0 < radius_km < math.inf:
            raise OptionError("The radius must be a number of kilometres above 0.")
        if self.weather is not None and self.stations is None:
            raise InputError("--weather needs --stations: a table of each station's id, `lat` and `lon`.")
        if self.own_geotags and self.known is None:
            raise InputError(
                "--own-geotags needs --known: without it, the homes to score are made from the geotags."
            )

    @contextmanager
    def open(self, source: Source, reading: ReadOptions) -> Iterator[tuple[AreaData, pl.DataFrame]]:
        # Stations and known homes mean a fit or a model, whose slow imports can run beside the reading.
        has_model = self.stations is not None or self.known is not None
        with ExitStack() as stack:
            with importing(_TRAINING if has_model else None), importing(_KERNELS if has_model else None):
                # First, so that their faults are found before the long work.
                tables = self._read_tables(reading)
                corpus = stack.enter_context(open_corpus(source, area_fields(), reading, lone_profiles=True))
            data = self._prepare(corpus, *tables)
            yield data, data.labelled

    def prepare(self, corpus: Corpus, reading: ReadOptions) -> AreaData:
        """As `open`, for a corpus that is already open with the `area_fields`."""
        return self._prepare(corpus, *self._read_tables(reading))

    def _read_tables(
        self, reading: ReadOptions
    ) -> tuple[pl.DataFrame | None, CandidateAreas | None, pl.DataFrame | None]:
        known = None if self.known is None else with_places(read_known_areas(self.known, reading))
        if self.stations is None:
            return known, None, None
        stations = read_stations(self.stations, reading)
        records = None if self.weather is None else read_weather(self.weather, stations, reading)
        return known, station_areas(stations, records), records

    def _prepare(
        self,
        corpus: Corpus,
        known: pl.DataFrame | None,
        stations: CandidateAreas | None,
        records: pl.DataFrame | None,
    ) -> AreaData:
        with importing(_TRAINING if corpus.filled["text"] else None):
            accounts = read_accounts(corpus)
        data = AreaData(
            corpus.posts.view(own_evidence),
            accounts,
            NO_LABELS,
            Profiles.read(accounts.table.select("user", "location")),
            VisitorModel.fit(accounts.tags, accounts.hours["hour"]),
            frozenset(name for name in area_fields() if corpus.filled[name]),
            stations,
            records,
            self.radius_km or RADIUS_KM,
            self.seed,
        )
        if not (data.has_text or data.has_tags or stations is not None or known is not None):
            return data
        labelled = find_labelled(corpus, accounts, known, data.profiles, data.visitors)
        # Where they differ, an account's own description outranks its community.
        for kind in reversed(kinds()):
            labelled = with_more(labelled, kind.name, kind.labels(data, labelled), accounts.table["user"])
        tell_sources(labelled)
        return replace(data, labelled=labelled, radius_km=self.radius_km or _suitable_radius_km(labelled))

    def ready(self, choice: Choice[AreaData], data: AreaData) -> AreaMethod:
        """The method with its model or, if it has none, fitted to all the corpus's labels."""
        method = self.fit(choice, data, data.labelled) if choice.needs_labels else choice.load(data)
        return cast(AreaMethod, method)

    def check_labels(self, data: AreaData, labels: pl.DataFrame, choices: Sequence[Choice[AreaData]]) -> None:
        for method in (cast(type[AreaMethod], choice.method) for choice in choices):
            method.check_inputs(data)
            method.check_labels(data, labels)

    def to_score(self, data: AreaData, labels: pl.DataFrame, *, in_folds: bool) -> pl.DataFrame:
        eligible = labels.filter(source=KNOWN) if self.known is not None else labels.filter(~IS_OWN_WORD)
        if self.known is None and eligible.height < ENOUGH_LABELLED and data.has_text:
            eligible = labels.filter("posts", pl.col("place").is_null())
        scored = eligible.filter("posts")
        if scored.height < eligible.height:
            warn(
                f"{eligible.height - scored.height:,} accounts of --known have no posts, and are not scored."
            )
        if scored.height < (fewest := max(self.folds, 2 * FEWEST_LABELLED)):
            raise InputError(
                f"Only {scored.height} accounts have both posts and a home to score; {fewest} are needed. "
                "Give homes with --known."
            )
        return scored.with_columns(radius_km=data.radius_km)

    def hide(self, data: AreaData, users: pl.Series) -> tuple[AreaData, AreaData]:
        """No fit sees a scored account's label, points or place tags: known homes often come from these.

        Where the label came from the account's own word, that is hidden too.
        """
        is_scored = pl.col("user").is_in(users.implode())
        scored = data.labelled.filter(is_scored, IS_OWN_WORD)
        said = scored.filter(source=PROFILE)["user"]
        accounts = data.accounts.without_profiles(said)
        for (source,), own in scored.filter(pl.col("source") != PROFILE).group_by("source"):
            accounts = accounts.without_digest(str(source), own["user"])
        with_tags = replace(
            data,
            posts=data.posts.view(partial(hide, "profile_location", said)),
            accounts=accounts,
            labelled=data.labelled.filter(~is_scored),
            is_evaluation=True,
        )
        hidden = replace(
            with_tags,
            posts=with_tags.posts.view(partial(hide, TAG_FIELDS, users)),
            accounts=with_tags.accounts.without_tags(users),
        )
        return hidden, with_tags if self.own_geotags else hidden

    def predict(
        self, methods: Sequence[Method[AreaData]], data: AreaData, users: pl.Series
    ) -> Sequence[pl.DataFrame]:
        alike = groupby(cast(Sequence[AreaMethod], methods), lambda method: type(method))
        return [table for kind, these in alike for table in kind.predict_together(list(these), data, users)]

    def judge(
        self, method: Method[AreaData], predictions: pl.DataFrame, labels: pl.DataFrame
    ) -> pl.DataFrame:
        return metrics.judge(predictions, labels, cast(AreaMethod, method).candidates, labels["radius_km"][0])

    def summarise(
        self, data: AreaData, labels: pl.DataFrame, scored: Mapping[str, Scored[AreaData]]
    ) -> EvaluationTables:
        description = (
            f"Scored: {labels.height:,} accounts "
            f"{'with a known home' if self.known is not None else 'labelled by geotags or their own word'}, "
            f"with their own points and place tags {'in view' if self.own_geotags else 'hidden'}. "
            f"Accuracy is the share placed within {data.radius_km:g} km"
            f"{', or in the labelled region or country' * labels['place'].is_not_null().any()}; "
            "an account with no answer is a miss."
        )
        tables = metrics.tables(scored, labels.height)
        settings = {"radius_km": data.radius_km, "own_geotags": self.own_geotags}
        return EvaluationTables(
            "areas", description, tables, metrics.charts(scored, tables.get("precision")), settings
        )
