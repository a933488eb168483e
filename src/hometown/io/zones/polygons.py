"""Zones drawn as polygons, with their names and census."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Floats
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.core.options import Source
from hometown.io.zones.files import Boundaries, read_boundaries
from hometown.io.zones.head_counts import head_counts, unit_of
from hometown.io.zones.ids import LABEL_NAMES, text_properties, zone_ids
from hometown.io.zones.locate import NOWHERE, locate, reach_m
from hometown.io.zones.outlines import Shapes, area_m2, joined, median_edge_m, small_pieces


@dataclass(frozen=True)
class Polygons:
    """A zone's `key` is its row in `table`."""

    source: str
    table: pl.DataFrame
    """`key`, `zone`, and where given `name` and `population`."""
    parts: Shapes
    key_of_part: NDArray[np.intp]
    id_property: str | None
    properties: tuple[pl.Series, ...] = ()
    """Those that hold text, with the value of each zone's first feature."""

    @classmethod
    def read(
        cls, source: Source, *, zone_id: str | None, population: str | None, encoding: str | None = None
    ) -> Self:
        """Features with the same `zone_id` become one zone; with none given, each feature is a zone."""
        boundaries = read_boundaries(source, encoding=encoding)
        features = _described(boundaries, zone_id, population).with_row_index("feature")
        features = features[np.unique(boundaries.feature_of_part)]
        if unnamed := features["zone"].null_count():
            if unnamed == features.height:
                raise InputError(f"{boundaries.name}: `{zone_id}` is empty in every feature.")
            warn(f"{boundaries.name}: {unnamed:,} features have no `{zone_id}`, and count as outside.")
        merged = features.drop_nulls("zone").group_by("zone", maintain_order=True)
        zones = merged.agg("feature", pl.col("^name$").unique(), pl.col("^population$").sum())
        zones = _with_plain_names(zones).with_columns(key=pl.int_range(pl.len()))
        key_of_feature = np.full(boundaries.features, NOWHERE)
        members = zones.select("key", "feature").explode("feature")
        key_of_feature[members["feature"].to_numpy()] = members["key"].to_numpy()
        keys = key_of_feature[boundaries.feature_of_part]
        parts, keys = boundaries.parts[keys != NOWHERE], keys[keys != NOWHERE]
        properties = tuple(
            values.gather(zones["feature"].list.first()) for values in text_properties(boundaries)
        )
        return cls(boundaries.name, zones.drop("feature"), parts, keys, zone_id, properties)

    @property
    def groupings(self) -> list[pl.Series]:
        """The properties by which the zones could be merged."""
        return [values for values in self.properties if 1 < values.n_unique() <= len(values) / 2]

    @cached_property
    def width_m(self) -> float:
        """The side of a square as large as the median zone."""
        return float(np.sqrt(np.median(self._areas_m2)))

    @cached_property
    def reach_m(self) -> float:
        """How far outside every zone a home may lie and still go to the nearest."""
        return reach_m(edge_m=median_edge_m(self.parts), width_m=self.width_m)

    def locate(self, lat: Floats, lon: Floats) -> NDArray[np.int64]:
        """Each point's zone key, or `NOWHERE`."""
        pieces, keys = self._pieces
        # An island can be a part of both a district and its country, so whole zones are ranked.
        piece = locate(pieces, lat, lon, within_m=self.reach_m, sizes=self._areas_m2[keys])
        return np.append(keys, NOWHERE)[piece]

    @cached_property
    def _pieces(self) -> tuple[Shapes, NDArray[np.intp]]:
        pieces, part = small_pieces(self.parts)
        return pieces, self.key_of_part[part]

    @cached_property
    def _areas_m2(self) -> Floats:
        return np.bincount(self.key_of_part, area_m2(self.parts)).astype(float)

    def listing(self, occupied: pl.Series) -> pl.DataFrame:
        """Every zone, since the empty ones are public too."""
        return self.table

    def outlines(self, keys: NDArray[np.int64]) -> Shapes:
        return joined(self.parts, self.key_of_part, keys)


def _described(boundaries: Boundaries, zone_id: str | None, population: str | None) -> pl.DataFrame:
    columns = {"zone": zone_ids(boundaries, zone_id)}
    if label := boundaries.find(LABEL_NAMES):
        columns["name"] = boundaries.values(label).cast(pl.String)
    if population:
        columns["population"] = _census(boundaries, population)
    return pl.DataFrame(columns)


def _with_plain_names(zones: pl.DataFrame) -> pl.DataFrame:
    """Keep names that add something to the ids. Only rows that are not zones may be in brackets."""
    if "name" in zones.columns:
        one_each = (zones["name"].list.len() == 1).all()
        zones = zones.with_columns(pl.col("name").list.first())
        if not one_each or zones["name"].eq_missing(zones["zone"]).all():
            zones = zones.drop("name")
    return zones.with_columns(pl.col("zone").str.replace(r"^\(", "zone ("))


def _census(boundaries: Boundaries, name: str) -> pl.Series:
    people = head_counts(
        boundaries.values(name, option="--population"), f"{boundaries.name}: `{name}`", unit=unit_of([name])
    )
    if people.has_nulls():
        warn(f"{boundaries.name}: {people.null_count():,} features have no `{name}`, and count as unpeopled.")
    return people.fill_null(0)
