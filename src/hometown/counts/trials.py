"""`evaluate areas --zones`: count labelled accounts as if they had no label, and compare with the truth."""

from collections.abc import Iterator

import polars as pl

from hometown.areas.context import AreaData
from hometown.areas.estimate import in_zones, zones_of_labels
from hometown.areas.method import AreaMethod
from hometown.core.errors import InputError
from hometown.core.lots import draw_lots
from hometown.counts.assignment import Assignment
from hometown.counts.publisher import Publisher
from hometown.counts.zone_table import ZoneTable
from hometown.io.zones import NOWHERE, Zones

_KEPT = 1 / 3
_FEWEST_SCORED = 5


def share_trials(method: AreaMethod, data: AreaData, zones: Zones, labels: pl.DataFrame) -> pl.DataFrame:
    """A row for each trial and zone, with the `truth` and the `share` that was counted.

    Args:
        method: Fitted without these labels.
        data: With the labelled accounts' own word hidden.
        zones: To count by.
        labels: The accounts to count.
    """
    homes = labels.select("user", key=zones_of_labels(labels, zones)).drop_nulls()
    if not (homes["key"] != NOWHERE).any():
        raise InputError("No labelled account is known to live in one of the zones. Check that they match.")
    tables = []
    for trial, (mix, corpus) in enumerate(_corpora(homes)):
        places = in_zones(method, data, zones, corpus["user"]).places
        rows, _ = ZoneTable(Assignment.of(places, by_city=False), Publisher(0)).published(zones, None)
        truth = corpus.filter(pl.col("key") != NOWHERE).group_by("key").len("residents")
        both = truth.join(
            rows.drop_nulls("key").select("key", "^share.*$"), on="key", how="full", coalesce=True
        )
        truths = pl.col("residents") / pl.col("residents").sum()
        tables.append(both.fill_null(0).with_columns(truth=truths, mix=pl.lit(mix), trial=trial))
    return pl.concat(tables).with_columns(method=pl.lit(method.name))


def _corpora(homes: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """The accounts as they are; then with every other zone cut to a third; then with the rest cut instead."""
    yield "as labelled", homes
    ranked = homes["key"].value_counts().sort("count", "key", descending=True)["key"]
    for first in range(2 * (len(ranked) > 1)):
        is_cut = pl.col("key").is_in(ranked.gather_every(2, first).implode())
        yield "changed", homes.filter(~is_cut | pl.Series(draw_lots(homes["user"], seed=2) < _KEPT))


def share_errors(folds: list[pl.DataFrame]) -> pl.DataFrame:
    """For each method and mix, the means of its `share_trials`. It holds no zone."""
    rows = pl.concat(trials.with_columns(fold=fold) for fold, trials in enumerate(folds))
    trials, is_scored = pl.struct("fold", "trial").n_unique(), pl.col("residents") >= _FEWEST_SCORED
    return rows.group_by("method", "mix", maintain_order=True).agg(
        accounts=(pl.col("residents").sum() / trials).round().cast(pl.Int64),
        in_wrong_zone=(pl.col("share") - pl.col("truth")).abs().sum() / 2 / trials,
        coverage=pl.col("truth").is_between("share_low", "share_high").filter(is_scored).mean(),
        median_width=(pl.col("share_high") - pl.col("share_low")).filter(is_scored).median(),
    )
