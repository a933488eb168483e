"""What `evaluate` returns for any estimator: tables and curves that hold no account."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Chart:
    """Lines on shared axes, with y between 0 and 1."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    diagonal: bool = False
    """Draw y = x, as a calibration chart needs."""


@dataclass(frozen=True)
class EvaluationTables:
    """Scores on accounts that fitting never saw. `report.evaluation` adds the ways to read them."""

    kind: str
    description: str
    """How the scores were made, in a sentence or two."""
    polars_tables: Mapping[str, pl.DataFrame]
    """By snake_case name. The first, `methods`, has a row for each method."""
    charts: Sequence[Chart] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        """The whole evaluation as one JSON object, with each table as a list of rows."""
        tables = {name: table.fill_nan(None).to_dicts() for name, table in self.polars_tables.items()}
        curves = {chart.title: chart.lines for chart in self.charts}
        about = {"kind": self.kind, "description": self.description, "settings": self.settings}
        return json.dumps({**about, **tables, "curves": curves}, indent=1)
