"""What may be published, for every table, page and message: rounded counts, of cells with enough evidence.

As at statistics offices, each count of accounts is rounded to a multiple of the minimum count, and smaller
cells are withheld. All else is worked out from the rounded counts, so no difference gives back a hidden one.
"""

import math

import polars as pl

from hometown.core.errors import OptionError

POOLED = -2
"""The key of the cell that pools the withheld ones."""

_STEPS_A_DOUBLING = 4


def check_min_count(min_count: float) -> None:
    """Refuse a minimum that is no number of accounts."""
    if not 0 <= min_count < math.inf:
        raise OptionError("--min-count must be 0 or more.")


def is_private(min_count: float) -> bool:
    """Whether the output can show a single account, and so is written for its owner alone."""
    return min_count <= 1


def rounded(count: pl.Expr, min_count: float) -> pl.Expr:
    """To the nearest multiple of the minimum, and up from halfway."""
    count = count.cast(pl.Float64).round(3)
    return (count / min_count + 0.5).floor() * min_count if min_count else count


def head_count(count: float, min_count: float) -> float | None:
    """A number of accounts, or of a group's posts, as it may be published. None if under the minimum."""
    return None if count < min_count else float(pl.select(rounded(pl.lit(count), min_count)).item())


def in_words(count: float, min_count: float) -> str:
    """The same for a message: "about 35", or "fewer than 5"."""
    shown = head_count(count, min_count)
    if shown is None:
        return f"fewer than {min_count:g}"
    return f"{shown:,.0f}" if is_private(min_count) else f"about {shown:,.0f}"


def can_show(min_count: float) -> pl.Expr:
    """Of the cells of `aggregate`, those for which enough accounts give real evidence."""
    return (pl.col("evidence") >= min_count) & (rounded(pl.col("accounts"), min_count) >= min_count)


def coarse(design_effect: pl.Expr, min_count: float) -> pl.Expr:
    """A design effect in steps of a fifth or so, lest an interval's width give back the exact count."""
    steps = (design_effect.log(2) * _STEPS_A_DOUBLING).round()
    return 2 ** (steps / _STEPS_A_DOUBLING) if min_count else design_effect


def pool_small(rows: pl.DataFrame, key: str, cells: pl.DataFrame, *, min_count: float) -> pl.DataFrame:
    """The rows, with `POOLED` as the `key` of those in the `cells` of `aggregate` that cannot be shown."""
    if not min_count:
        return rows
    keys = cells.drop("accounts", "evidence").columns
    marked = rows.join(cells.filter(can_show(min_count)).select(*keys, is_shown=True), on=keys, how="left")
    pooled = pl.when("is_shown").then(key).otherwise(POOLED).alias(key)
    return marked.with_columns(pooled).drop("is_shown")


def rounded_mean(mean: pl.Expr, standard_error: pl.Expr, min_count: float) -> tuple[pl.Expr, pl.Expr]:
    """A mean with only the digits that its error warrants, and the step to which it was rounded."""
    if not min_count:
        return mean.round_sig_figs(12), pl.lit(0.0)
    step = 10.0 ** pl.max_horizontal(standard_error, mean.abs() * 1e-9, 1e-9).log10().floor()
    # A mean that lies just halfway must not be tipped by noise. Whole numbers have no negative zero.
    steps = (mean / step).round(4).round().cast(pl.Int64, strict=False)
    return (steps * step).round_sig_figs(12), step
