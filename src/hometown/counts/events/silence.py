"""What silence may hide: leavers who post more or less than stayers, and accounts that vanish.

A reading says how much leavers post beside stayers, and what part of the cohort has vanished. Each is weighed
by how well it explains the accounts that were seen, and seen again. Whoever vanished may have left the area
that the corpus covers, or may have stayed without power. No data tell which, so the interval holds both.
"""

from itertools import product

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.counts.publisher import Publisher

_LOG_RATIOS, _VANISHED = (
    np.linspace(-2.4, 2.4, 17),
    np.array([0, *np.arange(0.05, 0.5, 0.05), 0.6, 0.7, 0.85]),
)
_RATIO, _GONE = np.array([*product(_LOG_RATIOS, _VANISHED)]).T
_NO_CHANGE = 0.7
"""Before the data: that the two groups post alike, and that nobody has vanished."""
_TAIL = 0.1
"""Readings with this much weight at each end are left out. Each has a 95% interval of its own."""
_MEASURES = ("level", "stayers", "leavers")
_CELLS_AT_ONCE = 10_000


def with_readings(cells: pl.DataFrame, publisher: Publisher) -> pl.DataFrame:
    """The cells with a `displaced` that allows for silence, and how much of its interval is `unsettled`.

    Args:
        cells: With `displaced` and its interval if the groups post alike. Beside what is usual, and each as a
            log with its `_error`: the `level` of accounts seen, and the `stayers` and `leavers` that show.
        publisher: Rounds those, so that no figure follows one account.
    """
    names = ["displaced", "displaced_low", "displaced_high"]
    rows = cells["displaced_low"].is_not_null().arg_true()
    known = cells[rows]
    measures = [
        publisher.blurred(*known.select(name, f"{name}_error", "all_accounts").to_numpy().T)
        for name in _MEASURES
    ]
    alike = known.select(pl.col(names[0]).fill_null(pl.mean_horizontal(names[1:])), *names[1:]).to_numpy().T
    inputs = np.vstack([alike, *measures])[:, :, None]
    parts = np.array_split(inputs, len(rows) // _CELLS_AT_ONCE + 1, axis=1)
    found = np.hstack([_weighed(*part) for part in parts]).round(3) + 0.0
    figures = {
        name: cells[name].clone().scatter(rows, values) for name, values in zip(names, found, strict=True)
    }
    width = pl.col("displaced_high") - pl.col("displaced_low")
    return (
        cells.with_columns(plain=width, is_shown=pl.col("displaced").is_not_null())
        .with_columns(**figures)
        .with_columns(pl.when("is_shown").then("displaced"), unsettled=(width - pl.col("plain")).clip(0))
    )


def _left(seen_away: Floats, log_ratio: Floats) -> Floats:
    """The leavers' part of those who show, if they are this part of those seen and post so much more."""
    odds = seen_away.clip(0) * np.exp(-log_ratio)
    return odds / (odds + 1 - seen_away.clip(0, 1 - 1e-9)) + seen_away.clip(max=0)


def _normal(gap: Floats, error: Floats | float) -> Floats:
    return np.exp(-0.5 * (gap / error) ** 2) / error


def _prior() -> Floats:
    def spiked(weights: Floats, is_none: Bools) -> Floats:
        return np.where(is_none, _NO_CHANGE, (1 - _NO_CHANGE) * weights / weights[~is_none].sum())

    ratios = spiked(_normal(_LOG_RATIOS, 1), np.isclose(_LOG_RATIOS, 0))
    return np.outer(ratios, spiked(np.gradient(_VANISHED) * np.exp(-_VANISHED / 0.4), _VANISHED == 0)).ravel()


def _weighed(alike: Floats, low: Floats, high: Floats, *measures: Floats) -> Floats:
    """For a column of cells, the estimate and its bounds."""
    level, level_error, stayers, stayers_error, leavers, leavers_error = measures
    left, shows = _left(alike, _RATIO).clip(0, 1 - 1e-3), 1 - _GONE
    staying, leaving = np.log(shows * (1 - left)), np.log(shows * left + 1e-3)
    # How much stayers post beside the usual. Often one group posts as it always did.
    posting, grain = level + np.log((1 - alike).clip(1e-3, 1)) - staying, np.hypot(level_error, 0.06)
    weight = _prior() * (
        0.3 * (_normal(posting, grain) + _normal(posting + _RATIO, grain)) + 0.4 * _normal(posting, 0.6)
    )
    # Those who come and go make both groups look larger, and heavy tails let either measure be wrong.
    for gap, error in (
        (stayers - staying, np.hypot(stayers_error, 0.2 * alike)),
        (leavers - leaving, np.hypot(leavers_error, 0.15)),
    ):
        weight *= (1 + (gap / error) ** 2 / 8) ** -4.5
    weight = (weight + 1e-300) / (weight + 1e-300).sum(axis=1, keepdims=True)

    def lowest(values: Floats) -> Floats:
        order = np.argsort(values, axis=1)
        place = (np.take_along_axis(weight, order, axis=1).cumsum(axis=1) < _TAIL).sum(axis=1, keepdims=True)
        return np.take_along_axis(values, np.take_along_axis(order, place, axis=1), axis=1)

    estimate = _left(alike, weight @ _RATIO[:, None])
    least, most = lowest(shows * _left(low, _RATIO)), -lowest(-shows * _left(high, _RATIO) - _GONE)
    return np.hstack([estimate, np.minimum(least, estimate), np.maximum(most, estimate)]).T
