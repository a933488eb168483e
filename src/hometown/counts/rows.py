"""From an assignment to the rows of a count that may be published: shares, a group's rates, and means."""

import polars as pl

from hometown.counts.aggregate import LEAST_SUPPORT, with_proportion, with_shares, zone_cells
from hometown.counts.census import with_census
from hometown.counts.disclosure import POOLED, can_show, coarse, rounded, rounded_mean
from hometown.counts.means import zone_means
from hometown.io.zones import NOWHERE

SMALL_ZONES = "(small zones)"
OUTSIDE = "(outside)"

# One account more or less in a hidden zone would show in the mean of a smaller pool than this many minimums.
_LEAST_POOL_FOR_A_MEAN = 20
# If more of the pool lives in zones that the census lacks, the pool cannot stand for the zones that it has.
_MOST_UNCOVERED = 0.1
_IS_INSIDE = pl.col("key") != NOWHERE
_OF_ZONES = ("^name$", "^population$", "^census_share$", "^representation$", "^weight$")
_OF_MEASURES = ("^all_accounts$", "^rate.*$", "^weighted_total$", "^representation_.*$", "^mean.*$")
_COLUMNS = ("zone", "accounts", "^share.*$", "key", *_OF_ZONES, *_OF_MEASURES)


def publishable_rows(
    assignment: pl.DataFrame,
    listing: pl.DataFrame,
    *,
    min_count: float,
    group: pl.Series | None = None,
    values: pl.DataFrame | None = None,
    cells: pl.DataFrame | None = None,
    unseen: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The largest zone first, then the rows that are not zones, whose `key` is null.

    Args:
        assignment: Of all accounts, as `assign` gives it.
        listing: The zones: `key`, `zone`, and where known `name` and `population`.
        min_count: The minimum count.
        group: The accounts to count, if not all.
        values: `user` and the `value` to average over the counted accounts.
        cells: The `zone_cells` of the assignment, if they are at hand.
        unseen: What moves that were not found add to the zones, from `Cohort.unseen_moves`.
    """
    members = assignment if group is None else assignment.filter(pl.col("user").is_in(group.implode()))
    of_all = _shifted(zone_cells(assignment) if cells is None else cells, unseen)
    of_members = of_all
    if group is not None:
        theirs = None if unseen is None else unseen.filter(pl.col("user").is_in(group.implode()))
        of_members = _shifted(zone_cells(members), theirs)
    shown = of_members.filter(can_show(min_count))["key"] if min_count else listing["key"]
    pooled = pl.when(pl.col("key").is_in(shown.implode()) | ~_IS_INSIDE).then("key").otherwise(POOLED)
    unseen = None if unseen is None else unseen.with_columns(pooled)
    described = _with_other_rows(listing, shown, of_all)

    cells = _published(of_members.with_columns(pooled), min_count)
    if not min_count:  # with nothing to hide, the empty zones are shown too
        cells = cells.join(
            pl.concat([listing["key"], of_all["key"]]).unique().to_frame(), on="key", how="right"
        )
        cells = cells.with_columns(pl.col("accounts").fill_null(0))
    if group is not None:
        cells = _with_rates(cells, assignment.with_columns(pooled), group, unseen, min_count)
    cells = everyone = _with_shares(cells, min_count)
    if values is not None:
        cells = cells.join(
            _means(members.with_columns(pooled), values, unseen, min_count), on="key", how="left"
        )
    rows = cells.join(described, on="key")
    if "population" in rows.columns:
        if group is not None:
            everyone = _with_shares(_published(of_all.with_columns(pooled), min_count), min_count)
        rows = with_census(rows, everyone.join(described, on="key"), listing, rounded_to=min_count)
    is_zone = pl.col("key") >= 0
    rows = rows.sort(is_zone, _IS_INSIDE, "accounts", "key", descending=[True, True, True, False])
    return rows.with_columns(pl.when(is_zone).then("key")).select(_COLUMNS)


def _shifted(cells: pl.DataFrame, unseen: pl.DataFrame | None) -> pl.DataFrame:
    """The cells with the unseen moves, which add to their accounts and their doubt but are no evidence."""
    if unseen is None:
        return cells
    accounts, sums = pl.col("accounts"), unseen.group_by("key").agg(pl.col("shift", "variance").sum())
    cells = cells.join(sums, on="key", how="left").with_columns(pl.col("shift", "variance").fill_null(0))
    return (
        cells.with_columns((accounts + pl.col("shift")).clip(0).round(3))
        .with_columns(pl.col("design_effect") + pl.col("variance") / accounts.clip(1))
        .drop("shift", "variance")
    )


def _published(cells: pl.DataFrame, min_count: float) -> pl.DataFrame:
    """The cells that may be shown, rounded. The pool is no place, so all its accounts are evidence."""
    accounts = pl.col("accounts")
    merged = cells.with_columns(pl.col("design_effect").fill_null(1) * accounts).group_by("key").sum()
    evidence = pl.when(pl.col("key") == POOLED).then(accounts.round(3)).otherwise("evidence")
    effect = coarse((pl.col("design_effect") / accounts).fill_nan(1), min_count)
    return (
        merged.with_columns(evidence=evidence)
        .filter(can_show(min_count))
        .select("key", rounded(accounts, min_count), design_effect=effect)
    )


def _with_shares(cells: pl.DataFrame, min_count: float) -> pl.DataFrame:
    inside = with_shares(cells.filter(_IS_INSIDE), rounded_to=min_count)
    return pl.concat([inside, cells.filter(~_IS_INSIDE)], how="diagonal")


def _with_rates(
    cells: pl.DataFrame,
    assignment: pl.DataFrame,
    group: pl.Series,
    unseen: pl.DataFrame | None,
    min_count: float,
) -> pl.DataFrame:
    """The group's cells with their `rate` and `all_accounts`, and the `accounts` that the rate implies."""
    values = assignment.select(pl.col("user").unique()).with_columns(
        value=pl.col("user").is_in(group.implode())
    )
    rates = _proportions(zone_means(assignment, values, unseen), "rate", min_count)
    cells = cells.select("key", own_effect="design_effect").join(rates, on="key", how="left")
    return cells.with_columns(
        pl.col("accounts", "all_accounts").fill_null(0),
        design_effect=pl.max_horizontal("design_effect", "own_effect"),
    ).filter(pl.col("accounts") >= min_count)


def _proportions(means: pl.DataFrame, name: str, min_count: float) -> pl.DataFrame:
    """Means of zeros and ones as the ratio of two rounded counts, `accounts` and `all_accounts`."""
    everyone, mean = pl.col("accounts"), pl.col("mean")
    steady = mean.clip(0.5 / (everyone + 1), 1 - 0.5 / (everyone + 1))
    effect = (pl.col("variance") * everyone / (steady * (1 - steady))).clip(1)
    cells = means.select(
        "key",
        accounts=rounded(mean.clip(0, 1) * everyone, min_count),
        all_accounts=rounded(everyone, min_count),
        design_effect=coarse(effect, min_count),
    )
    return with_proportion(
        cells, name, *map(pl.col, ("accounts", "all_accounts", "design_effect")), rounded_to=min_count
    )


def _means(
    members: pl.DataFrame, values: pl.DataFrame, unseen: pl.DataFrame | None, min_count: float
) -> pl.DataFrame:
    """`key`, `mean`, `mean_low` and `mean_high`, for the cells in which enough accounts have a value."""
    values = values.drop_nulls("value")
    members = members.filter(pl.col("user").is_in(values["user"].implode()))
    values = values.filter(pl.col("user").is_in(members["user"].implode()))
    # Only in the pool may an account have several rows, and the pool is judged by its size.
    evidence = members.filter(pl.col("support") >= LEAST_SUPPORT).group_by("key").len("evidence")
    means = zone_means(members, values, unseen).join(evidence, on="key", how="left")
    is_large = rounded(pl.col("accounts"), min_count) >= _LEAST_POOL_FOR_A_MEAN * min_count
    means = means.with_columns(pl.col("evidence").fill_null(0)).filter(
        can_show(min_count), (pl.col("key") != POOLED) | is_large
    )
    if values["value"].is_in([0.0, 1.0]).all():  # a count in disguise
        return _proportions(means, "mean", min_count).select("key", "^mean.*$")
    from scipy.special import stdtrit

    size = means.select(rounded(pl.col("accounts"), min_count).clip(2)).to_series()
    error = (pl.col("variance") * size / (size - 1)).sqrt()
    mean, step = rounded_mean(
        pl.col("mean").clip(pl.lit(values["value"]).min(), pl.lit(values["value"]).max()), error, min_count
    )
    margin = error * pl.Series(stdtrit(size.to_numpy() - 1, 0.975))
    if min_count:
        margin = (margin / step + 0.5).ceil() * step
    bounds = {"mean_low": (mean - margin).round_sig_figs(12), "mean_high": (mean + margin).round_sig_figs(12)}
    return means.select("key", mean=mean, **bounds)


def _with_other_rows(listing: pl.DataFrame, shown: pl.Series, cells: pl.DataFrame) -> pl.DataFrame:
    """The listing, with the pool and the outside. The pool has the population of all the zones in it."""
    hidden = listing.filter(~pl.col("key").is_in(shown.implode()))
    pool = hidden.select(pl.col("^population$").sum(), key=POOLED, zone=pl.lit(SMALL_ZONES))
    if "population" in listing.columns:
        pooled, accounts = cells.join(hidden, on="key"), pl.col("accounts")
        uncovered = accounts.filter(pl.col("population").is_null()).sum() > _MOST_UNCOVERED * accounts.sum()
        if pooled.select(uncovered).item():
            pool = pool.drop("population")
    outside = pl.DataFrame({"key": [NOWHERE], "zone": [OUTSIDE]})
    return pl.concat([listing, pool, outside], how="diagonal_relaxed")
