"""The estimator: totals of an outcome by zone, where nobody is sure which zone an account lives in.

An outcome either helped to place the account, so that the probabilities already allow for it (`expected`), or
it did not, and is regressed on them (`regressed`). Every total comes with replicates of the error that this
adds to plain sampling. In each, one random group of accounts is left out of what is learnt from the corpus,
and the model is perturbed. Where homes are certain they are all 0. docs/model.md has the formulas.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.lots import scrambled
from hometown.counts.assignment import GROUPS, LEAST_SUPPORT, POOLED, HeldOut

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ODDS_ERROR = 0.3
"""The standard error of the model's log odds, which all places of one zone share."""
RESIDENCE_ERROR = 1.3
"""That of the log odds of living outside the area that the corpus covers, which all accounts share."""
CORRECTION_ERROR = 0.2
"""How far the regression's correction may be off, since probabilities are not perfectly calibrated."""
PART_TO_CORRECT, PART_ERROR = 0.8, 0.3
"""Where words place the accounts: how much of that correction is right before labels tell, and its error."""
TAIL_DEVIATIONS = 3
"""Values this many standard deviations from the mean are replaced by their own mean."""
LEAST_SPREAD = 0.2
"""Zones' means are taken to differ by at least this many standard deviations of the accounts' values."""

_SUMS = ("total", "own", "evidence", "weighted", "squares")
_TINY = 1e-12
_IMAGINED_ACCOUNTS = 20
# Which accounts are those that were scaled up is a draw of its own, which the replicates do not repeat.
_DRAWN = (1 - 1 / pl.col("weight")) * pl.col("squares")


class ValueScale(NamedTuple):
    """What the publisher may know of the values that a mean is of, which are summed as 0 to 1."""

    low: float
    high: float
    usual_gap: float
    """How far a value lies from the median, on average, if it is not the median."""
    unseen: float
    """How much the values beyond the coded ones may add to the mean of all accounts."""


@dataclass(frozen=True)
class Totals:
    """Estimated numbers of accounts, or sums of their values, in cells. It holds no account."""

    cells: pl.DataFrame
    """The keys; the `total`; the part of it that is accounts' `own` probability, with none scaled up; the
    accounts that give `evidence`; the total `weighted` by how far one account can move it; and for a
    regression, the `squares` of the residuals."""
    errors: Floats
    """A row of replicates for each cell. Their squares sum to the variance."""

    @classmethod
    def empty(cls, keys: pl.DataFrame) -> Self:
        """Cells with nothing in them."""
        return cls(keys.with_columns(**dict.fromkeys(_SUMS, 0.0)), np.zeros((keys.height, GROUPS)))

    @property
    def keys(self) -> list[str]:
        return self.cells.drop(_SUMS).columns

    def by(self, *kept: str, **keys: pl.Expr | int) -> Self:
        """The cells added up by some of their keys, and by new ones."""
        cells = (
            self.cells.with_columns(**keys).with_columns(pl.col(*keys).cast(pl.Int64)) if keys else self.cells
        )
        cell, merged = _numbered(cells, [*kept, *keys])
        adder = _sparse(np.ones(len(cell)), cell, np.arange(len(cell)), (merged.height, len(cell)))
        sums = {name: adder @ cells[name].to_numpy() for name in _SUMS}
        return type(self)(merged.with_columns(**sums), adder @ self.errors)

    def where(self, condition: pl.Expr) -> Self:
        """Some of the cells."""
        is_kept = self.cells.select(condition).to_series()
        return type(self)(self.cells.filter(is_kept), self.errors[is_kept.to_numpy()])

    def emptied(self) -> Self:
        """The same cells with nothing in them."""
        return self.empty(self.cells.select(self.keys))

    def plus(self, *others: Self) -> Self:
        """The sum of tables with the same keys."""
        if not others:
            return self
        cells = pl.concat([one.cells for one in (self, *others)], how="diagonal")
        return type(self)(cells, np.concatenate([one.errors for one in (self, *others)])).by(*self.keys)


def expected(
    rows: pl.DataFrame, *keys: str, within: Sequence[str] = (), uncertain: Sequence[str] = ("zone",)
) -> Totals:
    """Each cell's accounts. Those whose homes do not show are spread as the others of their city are.

    Args:
        rows: Like the assignment's, with one for an account in a cell. A column `donor` is the part of the
            probability that may stand for unplaced accounts, if not all of it.
        keys: The columns that name a cell.
        within: The keys that are known of unplaced accounts too, so that they are spread within each value.
        uncertain: The keys that a model gave, whose odds the replicates perturb.
    """
    (cell, cells), (stratum, strata) = _numbered(rows, keys), _numbered(rows, ["city", *within])
    probability, unplaced, support = (
        rows[name].to_numpy() for name in ("probability", "unplaced", "support")
    )
    donor = rows["donor"].to_numpy() if "donor" in rows.columns else probability
    donors = np.bincount(stratum, donor).clip(_TINY)
    stands_for = np.bincount(stratum, unplaced) / donors
    spread = donor * stands_for[stratum]
    accounts = probability + spread
    doubt = (
        rows["doubt"].to_numpy()
        if "doubt" in rows.columns
        else ODDS_ERROR * accounts * (1 - probability).clip(0)
    )
    shares = _sparse(donor / donors[stratum], cell, stratum, (cells.height, strata.height))

    def replicates(row_cell: Ints, size: int) -> Floats:
        errors = _by_group(row_cell, size, rows, spread)
        for seed, (zone, zones) in enumerate(perturbed):
            doubtful = _sparse(doubt, row_cell, zone, (size, zones.height))
            errors += doubtful @ _signs(zones.to_series().to_numpy(), seed)
        return errors

    perturbed = [_numbered(rows, [name]) for name in uncertain]
    # A stratum's total is known, so what a replicate adds to one cell it takes from the others.
    errors = replicates(cell, cells.height) - shares @ replicates(stratum, strata.height)
    if "tilt" in rows.columns:
        tilt = rows["tilt"].fill_null(0).to_numpy()
        tilts = np.bincount(cell, probability * tilt, cells.height) + shares @ np.bincount(
            stratum, unplaced * tilt
        )
        errors += np.outer(RESIDENCE_ERROR * tilts, _signs(np.zeros(1, int), seed=5))
    total = np.bincount(cell, accounts, cells.height)
    # One more home in a cell draws unplaced accounts from the rest of its stratum.
    drawn = (shares - shares.power(2)) @ (donors * stands_for * (1 + stands_for))
    evidence = np.bincount(cell, support >= LEAST_SUPPORT, cells.height)
    is_pool = cells.select(pl.any_horizontal(pl.all() == POOLED)).to_series().to_numpy()
    sums = {
        "total": total,
        "own": np.bincount(cell, probability, cells.height),
        # A pool is no place, so all of its accounts are evidence.
        "evidence": np.where(is_pool, np.minimum(np.bincount(cell, minlength=cells.height), total), evidence),
        "weighted": total + drawn,
    }
    return Totals(cells.with_columns(**sums, squares=0.0).cast(dict.fromkeys(_SUMS, pl.Float64)), errors)


def extrapolated(rows: pl.DataFrame | None, values: Floats | None = None) -> list[Totals]:
    """By zone, what stands for accounts that were not seen: any rows' `accounts`, times any values."""
    if rows is None:
        return []
    cell, cells = _numbered(rows, ["zone"])
    amounts = rows["accounts"].to_numpy() * (1 if values is None else values[rows["account"].to_numpy()])
    errors = _by_group(cell, cells.height, rows, amounts)
    total = errors.sum(axis=1)
    cells = cells.with_columns(total=total, own=0.0, evidence=0.0, weighted=total, squares=0.0)
    return [Totals(cells, errors - total[:, None] / GROUPS)]


def regressed(
    rows: pl.DataFrame,
    values: Floats,
    *,
    posts: Ints | None = None,
    held_out: HeldOut | None = None,
) -> Totals:
    """Each zone's total of a value that played no part in placing the accounts.

    Plain weights would mix each zone's mean with the others'. With calibrated probabilities, an account's
    expected value is their product with the zones' means, so the values are regressed on them. What the ridge
    holds back goes to the zones by plain weights, so certain homes give exactly the plain sums.

    Args:
        rows: Of the assignment.
        values: One for each `account`.
        posts: Each account's number of them, to compare it with those that are about as busy.
        held_out: Where words placed the accounts, the assignment's field of that name.
    """
    residents = expected(rows, "zone")
    if rows.is_empty():
        return residents
    keys, sizes = residents.cells["zone"].to_numpy(), residents.cells["total"].to_numpy().clip(_TINY)
    usual, scale = _by_activity(values, posts, rows["account"].unique().to_numpy())
    table = _Probabilities(rows, scale)
    values, usual, scale = (of_all[table.accounts] for of_all in (values, usual, scale))
    usual = usual + scale * table.sums(values - usual).sum() / table.sums(scale).sum()
    plain, gaps, scaled = table.sums(values), table.sums(values - usual), table.sums(scale).clip(_TINY)
    noise, signs = max((values - usual).var(), _TINY), _signs(keys, seed=2)
    mixed = table.product(signs)
    # The variance of the zones' true means, by the method of moments.
    between = ((gaps**2 - noise * table.diagonal) / scaled).sum()
    between = max(between / (np.square(mixed).sum(axis=1) / scaled).sum(), LEAST_SPREAD**2 * noise)
    ridge = noise / between
    offsets = table.solve(gaps[:, None], ridge)[:, 0] * (1 + ridge / scaled)
    residuals, correction = values - usual - scale * table.means(offsets), offsets * scaled - gaps
    part, part_error = 1.0, CORRECTION_ERROR
    if held_out is not None:
        part, part_error = _part_to_correct(held_out, keys, table, offsets, values - usual, scale)

    scores, restored = table.sums_by_group(residuals), (scaled + ridge)[:, None]
    # The residuals of one group, and differences between zones that the ridge would not fully restore.
    errors = restored * table.solve(scores + between**0.5 * mixed, ridge) - scores
    errors -= between**0.5 * signs * scaled[:, None]
    errors *= max(part, 0.5)
    # As far as a zone's correction is noise, the replicates have it already.
    is_real = (table.diagonal / (table.diagonal + ridge)) ** 0.5
    errors += np.outer(part_error * is_real * correction, _signs(np.zeros(1, int), seed=3))
    # An account that may live in none of its zones may have brought a value from anywhere.
    errors += np.outer((sizes - table.sums(table.placed)) * offsets / 2, _signs(np.zeros(1, int), seed=4))
    if "tilt" in rows.columns:  # those who may not be residents at all may differ from those who are
        tilt = np.zeros(len(values))
        np.minimum.at(tilt, table.account, rows["tilt"].fill_null(0).to_numpy())
        gap = table.sums(tilt * values) - table.sums(tilt) * plain / sizes
        errors += np.outer(RESIDENCE_ERROR * gap, _signs(np.zeros(1, int), seed=6))
    total = plain + part * correction
    cells = residents.cells.with_columns(
        total=total,
        own=table.own_sums(values),
        weighted=total * (1 + part * ((scaled + ridge) / (table.diagonal + ridge) - 1)),
        squares=table.sums(residuals**2),
        evidence=np.bincount(
            table.zone, (rows["support"].to_numpy() >= LEAST_SUPPORT) * (values[table.account] > 0)
        ),
    )
    return Totals(cells, errors + (total / sizes)[:, None] * residents.errors)


def _by_activity(values: Floats, posts: Ints | None, counted: Ints) -> tuple[Floats, Floats]:
    """For each account: the mean value of those about as busy, and how far zones differ among those.

    Busy accounts match more often and are easier to place. A rate that is near 0 or 1 can differ little.
    """
    level = np.zeros(len(values), int) if posts is None else np.log2(posts.clip(1)).astype(int)
    count, overall = np.bincount(level[counted], minlength=level.max() + 1), values[counted].mean()
    sums = np.bincount(level[counted], values[counted], len(count))
    usual = ((sums + _IMAGINED_ACCOUNTS * overall) / (count + _IMAGINED_ACCOUNTS))[level]
    scale = usual * (1 - usual) + _TINY if np.isin(values[counted], (0, 1)).all() else np.ones(len(values))
    return usual, scale / scale[counted].mean()


def _part_to_correct(
    held_out: HeldOut, keys: Ints, table: "_Probabilities", offsets: Floats, gaps: Floats, scale: Floats
) -> tuple[float, float]:
    """How much of the regression's correction is right, and the standard error of that.

    All is, if the value follows the home. None is, if it follows the words, as a dialect's own words do. The
    labelled accounts tell which: their values either follow where they turn out to live, or do not.
    """
    rows = held_out.rows.filter(pl.col("account").is_in(table.accounts), pl.col("zone").is_in(keys))
    account, probability = np.searchsorted(table.accounts, rows["account"]), rows["probability"].to_numpy()
    placed, sums = (
        np.bincount(account, probability * factor, len(gaps))
        for factor in (1, offsets[np.searchsorted(keys, rows["zone"])])
    )
    by_words = sums / placed.clip(_TINY)
    news = (scale * (table.means(offsets) - by_words))[placed > 0]
    unexplained = (gaps - scale * by_words)[placed > 0]
    part, precision = 0 if held_out.saw_outcome else PART_TO_CORRECT, PART_ERROR**-2
    if squares := news @ news:
        unexplained -= unexplained.mean()
        slope = news @ unexplained / squares
        # White's variance, with one more account so that a few that happen to fit prove nothing.
        noise = news**2 @ (unexplained - slope * news) ** 2 + unexplained.var() * (news**2).max()
        weight = squares**2 / noise if noise else 0
        part, precision = (part * precision + slope * weight) / (precision + weight), precision + weight
    return float(np.clip(part, 0, 1)), float(np.hypot(precision**-0.5, CORRECTION_ERROR / 2))


def top_coded(values: Floats, is_shown: Bools, min_count: float) -> tuple[Floats, ValueScale]:
    """The values from 0 to 1, with extremes that no one account sets, and their scale.

    Fewer accounts than the minimum cannot lie beyond all others, and a tail's values are all given its mean.

    Args:
        values: One for each `account`.
        is_shown: Whether it is in a mean that will be published. Only those set the scale.
        min_count: At 1 or less, the values stay as they are.
    """
    ranked = np.sort(values[is_shown])
    if not len(ranked):
        return np.zeros(len(values)), ValueScale(0, 0, 0, 0)
    hidden, unseen = min(max(math.ceil(min_count) - 1, 0), (len(ranked) - 1) // 2), 0.0
    values = values.clip(ranked[hidden], ranked[-1 - hidden])
    deviations = (values - values[is_shown].mean()) / (values[is_shown].std() or 1)
    for is_tail in (deviations > TAIL_DEVIATIONS, deviations < -TAIL_DEVIATIONS) if hidden else ():
        if len(tail := values[is_tail & is_shown]):
            values[is_tail] = tail.mean()
            unseen += min_count * np.ptp(tail) / len(ranked)
    shown = values[is_shown]
    low, high, gaps = shown.min(), shown.max(), np.abs(shown - np.quantile(shown, 0.5, method="lower"))
    scale = ValueScale(low, high, gaps.sum() / max(np.count_nonzero(gaps), 1), unseen)
    return ((values - low) / (high - low or 1)).clip(0, 1), scale


class _Probabilities:
    """The table of accounts by zones, as `own + unplaced @ cities`. A dense one would not fit in memory."""

    def __init__(self, rows: pl.DataFrame, weights: Floats) -> None:
        from scipy import sparse

        (zone, zones), (city, cities) = _numbered(rows, ["zone"]), _numbered(rows, ["city"])
        is_present = np.bincount(rows["account"]) > 0
        account, self.accounts = (is_present.cumsum() - 1)[rows["account"]], np.flatnonzero(is_present)
        self.account, self.zone = account, zone
        probability, unplaced, count = (
            rows["probability"].to_numpy(),
            rows["unplaced"].to_numpy(),
            len(self.accounts),
        )
        self._group = np.zeros(count, np.int64)
        self._group[account] = rows["group"]
        self._own = _sparse(probability, account, zone, (count, zones.height))
        rest = _sparse(unplaced, account, city, (count, cities.height))
        shares = probability / np.bincount(city, probability)[city]
        spread = _sparse(shares, city, zone, (cities.height, zones.height))
        self._left = sparse.hstack([self._own, rest], format="csr")
        self._right = sparse.vstack([sparse.eye_array(zones.height), spread], format="csr")
        # An account that may live in no zone at all is taken to live in one, and weighs less.
        self.placed: Any = np.bincount(account, probability + unplaced)
        self._gram = (
            self._left.T @ self._left.multiply((weights[self.accounts] / self.placed)[:, None])
        ).tocsr()
        across, own = self._gram[zones.height :, : zones.height], self._gram.diagonal()
        self.diagonal = own[: zones.height] + 2 * across.multiply(spread).sum(axis=0)
        self.diagonal += own[zones.height :] @ spread.power(2)

    def sums(self, values: Floats) -> Floats:
        return self._right.T @ (self._left.T @ values)

    def own_sums(self, values: Floats) -> Floats:
        return self._own.T @ values

    def sums_by_group(self, values: Floats) -> Floats:
        groups = _sparse(values, np.arange(len(values)), self._group, (len(values), GROUPS))
        return self._right.T @ (self._left.T @ groups).toarray()

    def means(self, of_zones: Floats) -> Floats:
        """Each account's expected value."""
        return self._left @ (self._right @ of_zones) / self.placed

    def product(self, columns: Floats) -> Floats:
        """The normal equations' matrix times some columns."""
        return self._right.T @ (self._gram @ (self._right @ columns))

    def solve(self, columns: Floats, ridge: float) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        def operator(of_columns: Any) -> Any:
            shape = (columns.size, columns.size)
            return LinearOperator(
                shape, lambda flat: of_columns(flat.reshape(columns.shape)).ravel(), dtype=float
            )

        system = operator(lambda part: self.product(part) + ridge * part)
        guess = operator(lambda part: part / (self.diagonal + ridge)[:, None])
        # Replicates need only a few digits.
        tolerance = 1e-10 if columns.shape[1] == 1 else 1e-3
        return cg(system, columns.ravel(), rtol=tolerance, M=guess)[0].reshape(columns.shape)


def proportions(parts: Totals, wholes: Totals, *, are_values: bool = False) -> pl.DataFrame:
    """Each part beside the whole that has its values of the whole's keys: what the publisher is given.

    The parts are of accounts, unless they `are_values` from 0 to 1 that were regressed.

    Returns:
        The keys; `part` and `whole`, each with its `own` probability, `evidence` and `weight`; the
        `squares` of the values' residuals; and the standard `error` that uncertain homes add to the part.
    """
    cells, errors = _beside(parts, wholes, are_values)
    return cells.with_columns(error=(pl.lit(pl.Series(np.square(errors).sum(axis=1))) + _DRAWN).sqrt())


def of_certain_homes(cells: pl.DataFrame, part: pl.Expr, whole: pl.Expr, variance: pl.Expr) -> pl.DataFrame:
    """Cells like those of `proportions`, where a statistic knows each part's `variance` and `weight`."""
    variance = variance - part * (1 - part / whole)
    return cells.with_columns(
        part=part, own=part, whole=whole, weight_whole=1.0, error=variance.clip(0).sqrt()
    )


def weighted_to_census(
    parts: Totals, wholes: Totals, population: pl.DataFrame, *, are_values: bool = False
) -> pl.DataFrame:
    """One row like those of `proportions`: the zones' figures, each weighted by its `population`.

    Its `whole` is Kish's effective number of accounts.
    """
    cells, errors = _beside(parts, wholes, are_values)
    people = cells.join(population, on="zone", how="left", maintain_order="left")["population"].fill_null(0)
    cells = cells.with_columns(factor=people / cells["whole"])
    factor = pl.col("factor")
    cells = cells.with_columns(factor * factor.dot("whole") / (factor**2).dot("whole")).filter(people > 0)
    variance = np.square(cells["factor"].to_numpy() @ errors[people.to_numpy() > 0]).sum()
    overall = factor.dot("part") / factor.dot("whole")
    # Where the zones that weigh most also vary most, Kish's number is too large.
    excess = ((factor**2).dot("squares") - factor.dot("part") * (1 - overall)).clip(0)
    return cells.select(
        pl.col("own", "own_whole", "evidence", "evidence_whole").sum(),
        part=factor.dot("part"),
        whole=factor.dot("whole"),
        weight=(factor * pl.col("weight")).max().clip(1),
        weight_whole=1.0,
        squares=(factor**2).dot("squares"),
        error=(variance + excess + (factor**2).dot(_DRAWN)).sqrt(),
    )


def _beside(parts: Totals, wholes: Totals, are_values: bool) -> tuple[pl.DataFrame, Floats]:
    """The cells of both, and the replicates of each part's distance from its share of the whole."""
    weight = (pl.col("weighted") / pl.col("total")).fill_nan(1).clip(1).alias("weight")
    of_whole = wholes.cells.select(*wholes.keys, "own", "evidence", weight, whole="total").with_row_index(
        "row"
    )
    cells = parts.cells.with_columns(weight).rename({"total": "part"}).with_row_index("cell")
    on: dict[str, Any] = {"on": wholes.keys} if wholes.keys else {"how": "cross"}
    cells = cells.join(of_whole, suffix="_whole", maintain_order="left", **on).filter(pl.col("whole") > 0)
    share = (cells["part"] / cells["whole"]).to_numpy()[:, None]
    errors = parts.errors[cells["cell"].to_numpy()] - share * wholes.errors[cells["row"].to_numpy()]
    of_a_count = pl.col("whole") * pl.Series(share[:, 0].clip(0, 1) * (1 - share[:, 0].clip(0, 1)))
    squares = pl.col("squares") if are_values else of_a_count
    return cells.with_columns(squares=squares).drop("cell", "row", "weighted"), errors


def _numbered(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[Ints, pl.DataFrame]:
    """Each row's place among the distinct values of some keys, and those values in order."""
    if not keys:
        return np.zeros(rows.height, np.int64), pl.DataFrame(height=1)
    distinct = rows.select(keys).unique().sort(keys)
    found = rows.select(keys).join(distinct.with_row_index(), on=keys, how="left", maintain_order="left")
    return found["index"].cast(pl.Int32).to_numpy(), distinct


def _sparse(values: Floats, row: Ints, column: Ints, shape: tuple[int, int]) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((values, (row, column)), shape=shape)


def _by_group(cell: Ints, cells: int, rows: pl.DataFrame, amounts: Floats) -> Floats:
    sums = np.bincount(cell * np.int64(GROUPS) + rows["group"].to_numpy(), amounts, cells * GROUPS)
    return sums.astype(float, copy=False).reshape(cells, GROUPS)


def _signs(keys: Ints, seed: int) -> Floats:
    """For each key, an error of variance 1 that is up or down in each replicate, alike in every run."""
    bits = scrambled(keys, seed)[:, None] >> np.arange(GROUPS, dtype=np.uint64) & np.uint64(1)
    return (2.0 * bits - 1) / GROUPS**0.5
