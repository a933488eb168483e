"""The publisher: it alone rounds, withholds and pools, for every table, page and message.

As at statistics offices, each count of accounts is rounded to a multiple of the minimum count, and smaller
cells are withheld. Shares and intervals are worked out from the rounded figures, so none gives back a hidden
one. It sees the estimator's cells, and never an account.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.core.errors import OptionError
from hometown.core.metrics import Z_95
from hometown.counts.estimator import ValueScale
from hometown.report.publication import is_private

FEWEST_STEPS = 4
"""Of a smaller multiple of the rounding step, rounding leaves only shares such as 0, a half and all."""


@dataclass(frozen=True)
class Publisher:
    """With a `min_count` of 0 nothing is rounded or withheld, and the output is private."""

    min_count: float

    def __post_init__(self) -> None:
        if not 0 <= self.min_count < math.inf:
            raise OptionError("--min-count must be 0 or more.")

    def head_count(self, count: float) -> float | None:
        """A number of accounts for a page. None if it is under the minimum."""
        return None if count < self.min_count else float(_to_steps(np.float64(count), self.min_count))

    def in_words(self, count: float) -> str:
        """The same for a message: "about 35", or "fewer than 5"."""
        shown = self.head_count(count)
        if shown is None:
            return f"fewer than {self.min_count:g}"
        return f"{shown:,.0f}" if is_private(self.min_count) else f"about {shown:,.0f}"

    def post_count(self, posts: int, *, usual: float, most: int) -> int:
        """A number of posts that depends on where their authors were. One account's alone come to 0.

        Args:
            posts: The number.
            usual: The posts of an average account.
            most: Those of the busiest.
        """
        if is_private(self.min_count):
            return posts
        return int(_to_steps(np.float64(posts), _round_number(max(self.min_count * usual, 2 * most + 1))))

    def shown(self, evidence: pl.DataFrame) -> pl.DataFrame:
        """The keys of the cells for which enough accounts give `evidence`. The others are to be pooled."""
        return evidence.filter(pl.col("evidence") >= self.min_count).drop("evidence")

    def can_show(self, count: str = "accounts", evidence: str = "evidence") -> pl.Expr:
        """Of rounded cells, those that may be published."""
        return (pl.col(evidence).round(3) >= self.min_count) & (pl.col(count) >= self.min_count)

    def rounded(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Cells of `proportions` with `accounts` and `all_accounts`: their part and whole, rounded.

        Where one account stands for more than the minimum, the `step` is a larger multiple of it. Under half
        the minimum of accounts' own probability counts as none, so none, one and two accounts look alike.
        """
        part, whole, own, weight, weight_whole = _arrays(
            cells, "part", "whole", "own", "weight", "weight_whole"
        )
        is_blank = own.round(3) < self.min_count / 2
        weight = np.where(is_blank | (part <= 0), weight_whole, weight)
        step, step_whole = self._step(weight), self._step(weight_whole)
        all_accounts = _to_steps(whole, step_whole)
        return cells.with_columns(
            accounts=np.where(is_blank, 0, _to_steps(part.clip(0, whole), step).clip(max=all_accounts)),
            all_accounts=all_accounts,
            step=step,
            step_whole=step_whole,
            weight=_to_steps(weight, 0.5 * bool(self.min_count)),
            error=np.where(is_blank, 0, _to_steps(cells["error"].to_numpy(), step / 2)),
        )

    def summing_to_one(self, cells: pl.DataFrame, *within: str) -> pl.DataFrame:
        """Rounded cells with their own sum as the whole. Those that came to 0 are rounded as one."""

        def total(amounts: pl.Expr) -> pl.Expr:
            return amounts.sum().over(within) if within else amounts.sum()

        rests = cells.with_columns(total(pl.col("part", "own") * (pl.col("accounts") == 0)).clip(0))
        part, own = _arrays(rests, "part", "own")
        step = cells["step"].to_numpy().max(initial=0)
        rest = pl.Series(np.where(own.round(3) < self.min_count / 2, 0, _to_steps(part, step)))
        return cells.with_columns(all_accounts=total(pl.col("accounts")) + rest, step_whole=self.min_count)

    def with_proportion(
        self, cells: pl.DataFrame, name: str, *, z: float = Z_95, in_odds: bool = False
    ) -> pl.DataFrame:
        """Rounded cells with `name`, `name_low` and `name_high`. The interval allows for the rounding.

        An error that is `in_odds`, as that of a zone's share is, is skewed like sampling error.
        """
        part, whole, step, step_whole = _arrays(cells, "accounts", "all_accounts", "step", "step_whole")
        whole = np.where(whole > 0, whole, np.nan)
        least, most = (
            (part - step / 2) / (whole + step_whole / 2),
            (part + step / 2) / (whole - step_whole / 2),
        )
        weight, error = _arrays(cells, "weight", "error")
        if in_odds:
            weight = np.maximum(weight, 1 + error**2 / (part * (1 - part / whole)).clip(1))
        low, high = _interval(part / whole, least, most, whole, weight, error, z=z)
        if not in_odds:  # a few accounts that were wrongly placed can make a small part out of none
            even_low, even_high = _interval(
                part / whole, least, most, whole, np.ones_like(weight), error, z=z
            )
            low, high = np.minimum(low, even_low), np.maximum(high, even_high)
        share = np.where(whole >= FEWEST_STEPS * np.maximum(step, step_whole), part / whole, np.nan)
        return _with_figure(cells, name, share, low, high)

    def with_mean(self, cells: pl.DataFrame, scale: ValueScale) -> pl.DataFrame:
        """Cells of `proportions` with `mean`, `mean_low` and `mean_high`, on the values' own scale.

        The mean is rounded to a step that no one account can pass, and that is the minimum count's worth
        of usual values. Values that are all alike have no interval.
        """
        part, whole, own, own_whole, squares = _arrays(cells, "part", "whole", "own", "own_whole", "squares")
        weight, span = cells["weight"].to_numpy(), scale.high - scale.low or np.nan
        size = _to_steps(whole, self._step(cells["weight_whole"].to_numpy())).clip(1e-9)
        # As with a count, a few accounts that differ from all others of their zone leave no trace.
        least_seen = self.min_count / 2 * scale.usual_gap / span
        is_lowest, is_highest = own.round(3) < least_seen, (own_whole - own).round(3) < least_seen
        is_blank = is_lowest != is_highest
        share = np.where(is_blank, is_highest, (part / whole).clip(0, 1))
        weight = np.where(is_blank, cells["weight_whole"], weight)
        one_step = np.maximum(self.min_count * scale.usual_gap, np.ceil(weight.round(1)) * span) / size
        step = _round_number(np.maximum(one_step, scale.unseen)) * bool(self.min_count)
        mean = _to_steps(scale.low + span * share, step)
        share, slack = ((mean - scale.low) / span).clip(0, 1), step / 2 / span
        error = np.where(is_blank, 0, _to_steps(cells["error"].to_numpy(), slack * size))
        error = np.hypot(error, scale.unseen / span * size)
        dispersion = _dispersion(part / whole, whole, squares, is_blank)
        bounds = _interval(
            share, share - slack, share + slack, size, _to_steps(weight, 0.5), error, dispersion
        )
        low, high = (_to_steps(scale.low + span * bound, step / 2) for bound in bounds)
        mean = np.where(FEWEST_STEPS * step > span * 1.001, np.nan, mean if span > 0 else scale.low)
        return _with_figure(
            cells, "mean", mean, np.fmin(low, mean) + 0 * span, np.fmax(high, mean) + 0 * span
        )

    def with_excess(self, cells: pl.DataFrame, name: str) -> pl.DataFrame:
        """Rounded cells with how far their `share` lies from the `usual_share` towards all, and its interval.

        The cells have the share's own `variance`; and those that the usual adds, as `usual_variance` and as
        the standard error `scatter`.
        """
        part, whole, step, usual = _arrays(cells, "accounts", "all_accounts", "step", "usual_share")
        variance, usual_variance, scatter = _arrays(cells, "variance", "usual_variance", "scatter")
        share, exact = part / whole, cells["part"].to_numpy() / cells["whole"].to_numpy()
        # Over several days an account tells more than on one, or else a few busy ones outweigh the others.
        effect = (variance * whole**2 + 1) / (exact * (1 - exact) * whole + 1)
        size = whole / _to_steps(effect, 0.1 * bool(self.min_count)).clip(0.2)
        error = np.hypot(
            _to_steps(np.sqrt(usual_variance + scatter**2), step / whole / 2), step / whole / 12**0.5
        )
        bounds = _interval(share, share, share, size, np.ones(len(size)), error * size)
        figures = (cells["share"].to_numpy(), *bounds)
        return _with_figure(
            cells, name, *(((one - usual) / (1 - usual).clip(0.05)).clip(-1) for one in figures)
        )

    def blurred(self, value: Floats, error: Floats, accounts: Floats) -> tuple[Floats, Floats]:
        """A log ratio of so many accounts and its standard error, in steps of at least the minimum count."""
        if not self.min_count:
            return value, error
        step = _round_number(np.maximum(error / 4, self.min_count / accounts))
        return _to_steps(value, step), np.hypot(_to_steps(error, step / 2), step / 12**0.5)

    def in_steps(self, accounts: Floats) -> Floats:
        """Numbers of accounts that were worked out from published figures."""
        return _to_steps(accounts, np.float64(self.min_count))

    def with_days(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Counted `accounts`, and `account_days` in steps of at least the `most` of one account."""
        accounts, days, most = _arrays(cells, "accounts", "account_days", "most")
        step = 0 if is_private(self.min_count) else _round_number(np.maximum(most, self.min_count))
        accounts = self.in_steps(accounts)
        return cells.drop("most").with_columns(
            accounts=accounts, account_days=np.maximum(_to_steps(days, step), accounts)
        )

    def usual_share(self, share: Floats, accounts: Floats) -> Floats:
        """A mean of accounts' own shares, in steps that no one of them can pass. Of too few, it is empty."""
        if not self.min_count:
            return share.round(12)
        rounded = _to_steps(share, _round_number(np.maximum(1 / accounts, 0.01)))
        return np.where(accounts >= FEWEST_STEPS * self.min_count, rounded.round(12), np.nan)

    def _step(self, weight: Floats) -> Floats:
        if is_private(self.min_count):
            return np.full(len(weight), float(self.min_count))
        return self.min_count * np.ceil(weight.round(3) / self.min_count)


def _interval(
    share: Floats,
    least: Floats,
    most: Floats,
    size: Floats,
    weight: Floats,
    error: Floats,
    dispersion: Floats | float = 1,
    z: float = Z_95,
) -> tuple[Floats, Floats]:
    """Every published interval: Wilson's, for a share that may be from `least` to `most`, with the `error`.

    As much of the error as the weights explain shrinks the sample, which keeps the skew of a small count.
    The rest is added in quadrature (Zou and Donner, 2008).
    """
    sampling = size * share * (1 - share) * dispersion
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = np.where(sampling > 0, np.minimum(weight, 1 + error**2 / sampling), weight)
    rest = z * np.sqrt((error**2 - (effect - 1) * sampling).clip(0)) / size
    spread = z**2 * effect * dispersion / size

    def bound(start: Floats, side: int) -> Floats:
        start = start.clip(0, 1)
        wilson = (start + spread / 2 + side * np.sqrt(spread * start * (1 - start) + spread**2 / 4)) / (
            1 + spread
        )
        return (start + side * np.hypot(wilson - start, rest)).clip(0, 1)

    return bound(least, -1), bound(most, 1)


def _dispersion(share: Floats, size: Floats, squares: Floats, is_blank: Any) -> Floats:
    """The values' variance over that of zeros and ones with their mean.

    A zone that drew none of the rare large values would look too steady, so none gets less than all together.
    """
    from scipy.special import stdtrit

    most, squares = (np.where(is_blank, 0, sums) for sums in ((size * share * (1 - share)).clip(0), squares))
    freedom = (size - 1).clip(1)
    squares = squares * (stdtrit(freedom, 0.975) / Z_95) ** 2 * (freedom + 1) / freedom
    with np.errstate(divide="ignore", invalid="ignore"):
        own, pooled = squares / most, squares.sum() / most.sum()
    return np.nan_to_num(np.fmax(own, pooled), nan=1).clip(0, 1)


def _arrays(cells: pl.DataFrame, *names: str) -> list[Floats]:
    return [cells[name].cast(pl.Float64).to_numpy() for name in names]


def _with_figure(cells: pl.DataFrame, name: str, value: Floats, low: Floats, high: Floats) -> pl.DataFrame:
    figures = {name: value, f"{name}_low": low, f"{name}_high": high}
    columns = (pl.Series(column, values + 0.0, nan_to_null=True) for column, values in figures.items())
    return cells.with_columns(column.round_sig_figs(12) if name == "mean" else column for column in columns)


def _to_steps(value: Any, step: Any) -> Any:
    """To the nearest multiple, and up from halfway. The order in which a sum was added cannot tip it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(step > 0, np.floor(np.round(value / step, 4) + 0.5) * step, np.round(value, 9))


def _round_number(least: Any) -> Any:
    """The first of 1, 2 and 5 times a power of ten that is no less."""
    power = 10.0 ** np.floor(np.log10(least))
    digit = np.round(least / power, 6)
    return power * np.select([digit <= 1, digit <= 2, digit <= 5], [1, 2, 5], 10)
