"""Classes of values and their colours, which read in order in grey and to colour-blind eyes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from hometown.core.arrays import Floats
from hometown.report.canvas import INK
from hometown.report.tables import significant

WITHHELD = "#e4e2de"
BLUES = LinearSegmentedColormap.from_list("", ["#cbe5f2", "#6cb0d0", "#2a76ad", "#123a66"])
_PALETTES = {
    "rate": LinearSegmentedColormap.from_list("", ["#fde3c0", "#f4945a", "#c64e35", "#74202a"]),
    "mean": LinearSegmentedColormap.from_list("", ["#f3efc2", "#a3d3a5", "#45a5a8", "#2b4c8c"]),
}
_DIVERGING = LinearSegmentedColormap.from_list("", ["#a8560f", "#f0b96a", "#eeecd2", "#88bdd8", "#1d5a92"])
_RATIO_BREAKS = (1 / 2, 2 / 3, 0.9, 1.1, 1.5, 2)
_MOST_CLASSES, _FEW_ZONES, _DWARFED = 6, 25, 5


@dataclass(frozen=True)
class Classes:
    """One more colour than breaks. A value on a break belongs to the class above."""

    breaks: Sequence[float]
    labels: Sequence[str]
    palette: Colormap

    @property
    def colours(self) -> Floats:
        return self.palette(np.linspace(0, 1, len(self.breaks) + 1) if self.breaks else [0.35])

    def colours_of(self, values: ArrayLike) -> Floats:
        """A row of red, green, blue and opacity for each value. NaN is withheld."""
        values = np.asarray(values, float)
        colours = self.colours[np.searchsorted(self.breaks, values, "right")]
        colours[np.isnan(values)] = (*to_rgb(WITHHELD), 1)
        return colours


def ink_on(colour: Floats) -> str:
    """The colour of text that can be read on this one."""
    return "white" if colour[:3] @ [0.3, 0.59, 0.11] < 0.53 else INK


def classes_of(rows: pl.DataFrame, column: str) -> Classes:
    """One scale for a column of the zones' rows, in all periods."""
    if column == "representation":
        return Classes(_RATIO_BREAKS, [f"{value:.2g}×" for value in _RATIO_BREAKS], _DIVERGING)
    rows = rows.drop_nulls(column)
    values = rows[column].to_numpy()
    from_zero = column != "mean"
    has_spread = values.any() if from_zero else len(set(values)) > 1
    breaks = _breaks(values, from_zero=from_zero) if has_spread else []
    if "period" in rows.columns and f"{column}_low" in rows.columns:
        breaks = _steady(breaks, rows, column)
    is_share = column in ("share", "rate", "census_share", "displaced")
    labels = [f"{100 * value:g}%" if is_share else f"{value:z,g}" for value in breaks]
    return Classes(breaks, labels, _PALETTES.get(column, BLUES))


def _breaks(values: Floats, *, from_zero: bool) -> list[float]:
    """Equal round steps, so that a slight difference does not look large.

    With many zones, midway between those and equal counts, so that both the hot spots and the rest show.
    Where a few zones dwarf the usual one, steps of 1, 2, 5 and 10.
    """
    if from_zero and len(values) > _MOST_CLASSES and values.max() > _DWARFED * np.median(values) > 0:
        steps = np.outer(10.0 ** np.arange(-6, 10), [1, 2, 5]).ravel()
        steps = steps[(steps > values.min()) & (steps < 0.75 * values.max())]
        return [significant(step, 1) for step in steps[1 - _MOST_CLASSES :]]
    if len(values) <= _FEW_ZONES or not from_zero:
        locator = MaxNLocator(_MOST_CLASSES, steps=[1, 2, 2.5, 5, 10])
        ticks = np.asarray(locator.tick_values(0 if from_zero else values.min(), values.max()))[1:-1]
        return [significant(tick, 6) for tick in ticks.round(12) if tick <= values.max()]
    levels = np.arange(1, _MOST_CLASSES) / _MOST_CLASSES
    steps = values.min() + levels * (np.quantile(values, 0.99) - values.min())
    midway = (steps + np.quantile(values, levels)) / 2
    # The roundest numbers that keep the classes apart.
    decimals = -int(np.floor(np.log10(np.diff(midway).min() or 1)))
    rounded = midway.round(decimals)
    options = ((midway, 1), (rounded, 2), (midway, 2))
    between = max(({significant(value, digits) for value in near} for near, digits in options), key=len)
    return sorted(value for value in between if value > values.min())


def _steady(breaks: list[float], rows: pl.DataFrame, column: str) -> list[float]:
    """Move each break a little, to where it recolours the fewest zones that did not clearly change."""
    unchanged = (
        rows.group_by("zone")
        .agg(
            least=pl.col(column).min(),
            most=pl.col(column).max(),
            overlap=pl.col(f"{column}_low").max() <= pl.col(f"{column}_high").min(),
        )
        .filter("overlap")
    )
    least, most = unchanged["least"].to_numpy(), unchanged["most"].to_numpy()
    reach = 0.45 * min((after - before for before, after in pairwise(breaks)), default=0)

    def best_near(usual: float) -> float:
        steps = np.linspace(usual - reach, usual + reach, 19).round(12)  # or zero is 1.7e-18
        options = {usual, *(significant(value, 2) for value in steps)}
        near = (option for option in sorted(options) if abs(option - usual) <= reach)
        return min(near, key=lambda at: (np.sum((least < at) & (at <= most)), abs(at - usual)))

    return [best_near(usual) for usual in breaks]
