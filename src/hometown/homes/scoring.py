"""Guesses and their errors become tables and curves. Each figure is the mean over the repeats."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.core.evaluation import Chart
from hometown.core.metrics import (
    accuracy_at,
    calibration_bins,
    calibration_error,
    difference_row,
    share_columns,
)
from hometown.homes.labels import HAS_HOME, HIT_M

_COVERAGES = (0.8, 0.3, 0.1)  # those of the cascade paper's Table III
_POST_BANDS = (0, 10, 25, 50, 100, 250, np.inf)
_CURVE_COVERAGES = np.arange(5, 101) / 100


@dataclass(frozen=True)
class Scores:
    """One method's figures on some accounts. An account with no answer is a miss, and the least confident."""

    repeats: list[pl.DataFrame]
    """For each repeat, the labelled accounts with the best guess's `error_m`, `score` and `probability`."""
    radius_m: float

    def known_homes(self) -> "Scores":
        return Scores([table.filter(HAS_HOME) for table in self.repeats], self.radius_m)

    def column(self, name: str) -> Floats:
        """A row for each repeat."""
        return np.array([table[name].cast(float).fill_null(-np.inf).to_numpy() for table in self.repeats])

    @property
    def hits(self) -> Floats:
        """For each account, the share of the repeats that placed it rightly."""
        return (self.column("error_m") <= self.radius_m).mean(axis=0)

    def accuracy_at(self, coverage: float) -> float:
        pairs = zip(self.column("score"), self.column("error_m") <= self.radius_m, strict=True)
        return float(np.mean([accuracy_at(scores, hits, coverage) for scores, hits in pairs]))

    def by_coverage(self) -> dict[str, float]:
        return {f"most_confident_{round(100 * share)}": self.accuracy_at(share) for share in _COVERAGES}

    def curve(self) -> list[tuple[float, float]]:
        return [(float(share), self.accuracy_at(share)) for share in _CURVE_COVERAGES]

    def claims(self) -> list[tuple[pl.Series, pl.Series]]:
        """Each repeat's probabilities, and whether they came true at the distance that they speak of."""
        stated = (table.drop_nulls("probability") for table in self.repeats)
        return [(table["probability"], table["error_m"] <= HIT_M) for table in stated if table.height]

    def calibration_error(self) -> float | None:
        errors = [calibration_error(*claims) for claims in self.claims()]
        return float(np.mean(errors)) if errors else None


def tables(methods: Mapping[str, Scores]) -> dict[str, pl.DataFrame]:
    """The tables that every evaluation of homes has, less those that would be empty."""
    known = {name: scores.known_homes() for name, scores in methods.items()}
    hits = {name: scores.hits for name, scores in known.items()}
    rows = {
        "methods": [_summary(name, known[name], scores) for name, scores in methods.items()],
        "all_labelled_accounts": [_mixed(*method) for method in methods.items() if _is_mixed(methods)],
        "differences": [difference_row(hits, *pair) for pair in combinations(known, 2)],
        "accuracy_by_posts": _by_posts(known),
    }
    return {name: as_table(table) for name, table in rows.items() if table}


def as_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Rows as a table, in which a column with no value is of numbers."""
    return pl.DataFrame(rows).cast({pl.Null: pl.Float64})


def _is_mixed(methods: Mapping[str, Scores]) -> bool:
    return any(scores.repeats[0]["home_lat"].has_nulls() for scores in methods.values())


def _summary(name: str, known: Scores, everyone: Scores) -> dict[str, Any]:
    median_m = float(np.median(known.column("error_m")))
    return {
        "method": name,
        "accounts": len(known.hits),
        **share_columns("accuracy", known.hits.sum(), len(known.hits)),
        **known.by_coverage(),
        "median_error_m": round(median_m) if np.isfinite(median_m) else None,
        "calibration_error": everyone.calibration_error(),
    }


def _mixed(name: str, scores: Scores) -> dict[str, Any]:
    """All labelled accounts. `answered` is under the minimum probability that `homes` applies by default."""
    is_given = np.isfinite(scores.column("lat")) & (
        scores.column("probability") >= 0.5 if scores.claims() else True
    )
    hits = scores.column("error_m")[is_given] <= scores.radius_m
    return {
        "method": name,
        "accounts": len(scores.hits),
        "most_confident_10": scores.accuracy_at(0.1),
        "answered": float(is_given.mean()),
        "right_when_answered": float(hits.mean()) if hits.size else None,
    }


def _by_posts(known: Mapping[str, Scores]) -> list[dict[str, Any]]:
    posts, rows = next(iter(known.values())).column("posts")[0], []
    for least, beyond in pairwise(_POST_BANDS):
        if (in_band := (posts >= least) & (posts < beyond)).any():
            band = f"{least}-{beyond - 1}" if np.isfinite(beyond) else f"{least}+"
            accuracies = {name: float(scores.hits[in_band].mean()) for name, scores in known.items()}
            rows.append({"posts": band, "accounts": int(in_band.sum()), **accuracies})
    return rows


def charts(methods: Mapping[str, Scores], radius_m: float, place: str) -> list[Chart]:
    """Accuracy at every coverage and every distance, and calibration."""
    known = {name: scores.known_homes() for name, scores in methods.items()}
    coverage = ("most confident share of the accounts", f"within {radius_m:g} m of the {place}")
    distances_m = np.arange(1, 101) * radius_m / 10
    by_distance = {
        name: [(float(limit), float((scores.column("error_m") <= limit).mean())) for limit in distances_m]
        for name, scores in known.items()
    }
    mixed = {name: scores.curve() for name, scores in methods.items() if _is_mixed(methods)}
    calibration = {name: _calibration(scores) for name, scores in methods.items() if scores.claims()}
    drawn = [
        Chart("Accuracy by coverage", *coverage, {name: scores.curve() for name, scores in known.items()}),
        Chart("Accuracy by distance", f"metres from the {place}", "accounts placed this near", by_distance),
        Chart(f"With accounts that never post from their {place}", *coverage, mixed),
        Chart(
            "Calibration",
            "stated probability",
            f"within {HIT_M:g} m of the {place}",
            calibration,
            diagonal=True,
        ),
    ]
    return [chart for chart in drawn if chart.lines]


def _calibration(scores: Scores) -> list[tuple[float, float]]:
    probabilities, hits = map(pl.concat, zip(*scores.claims(), strict=True))
    return [(stated, came_true) for stated, came_true in calibration_bins(probabilities, hits).tolist()]
