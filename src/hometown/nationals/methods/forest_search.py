"""The forest search as a method: fitting runs the search, and the winning forest answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import polars as pl

from hometown.core.arrays import Floats
from hometown.core.messages import note
from hometown.core.models import Model
from hometown.core.options import Option, check_whole
from hometown.nationals.accounts import LABEL, AccountCounts, Rows
from hometown.nationals.interactions import COUNTS
from hometown.nationals.methods import Classifier
from hometown.nationals.votes import require_both_labels


@dataclass(frozen=True)
class ForestSearch(Classifier):
    """The search over random forests of Quijano and Gil-Herrera (2023), which needs labels."""

    name = "forest-search"
    calibrated = False

    @dataclass(frozen=True)
    class Options:
        """What a user may set."""

        forests: Annotated[int | None, Option("Search only this many of the 196,420 forests.")] = None

        def __post_init__(self) -> None:
            check_whole("number of forests", 1 if self.forests is None else self.forests, least=1)

    model: Model
    corpus: Mapping[str, Any]

    @classmethod
    def check_labels(cls, accounts: AccountCounts, labels: pl.DataFrame) -> None:
        require_both_labels(labels, 5, "The forest search")

    @classmethod
    def fit(cls, data: AccountCounts, labels: pl.DataFrame, options: Options, *, seed: int) -> Self:
        from hometown.nationals.published import search

        counts, national = count_matrix(data.table[data.rows_of(labels["user"])]), labels[LABEL].to_numpy()
        best, arrays = search(counts, national, seed=seed, forests=options.forests, scheduler=data.scheduler)
        return cls(Model("nationals", cls.name, best | {"corpus": data.statistics}, arrays), data.statistics)

    def note_fit(self) -> None:
        best = self.model.settings
        note(
            f"The best of {len(self.model.arrays['switches']):,} forests uses {', '.join(best['columns'])} "
            f"({best['criterion']}, class weight {best['class_weight']}). The split that chose it flatters "
            f"it, with {best['true_positives']} true and {best['false_positives']} false positives. "
            "`hometown evaluate nationals` scores the search fairly."
        )

    def score(self, accounts: AccountCounts, rows: Rows) -> Floats:
        from hometown.nationals.published import forest_vote

        return forest_vote(self.model.arrays, count_matrix(accounts.table[rows]))

    @classmethod
    def own_scores(
        cls, accounts: AccountCounts, labels: pl.DataFrame, options: Options, *, seed: int
    ) -> dict[str, float | None]:
        """The flattering figures of the split that chooses the forest."""
        confusion = cls.fit(accounts, labels, options, seed=seed).model.arrays["confusion"][0].tolist()
        _, wrong, _, right = confusion
        return {
            "own_split_kept": (right + wrong) / sum(confusion),
            "own_split_precision": right / (right + wrong) if right + wrong else None,
        }

    def to_model(self) -> Model:
        return self.model

    @classmethod
    def from_model(cls, model: Model, data: AccountCounts, options: Options) -> Self:
        from hometown.nationals.published import as_forest

        if not as_forest(model.arrays).is_sound(len(COUNTS)):
            raise ValueError("a walk down the trees would leave the arrays")
        return cls(model, model.settings["corpus"])


def count_matrix(table: pl.DataFrame) -> Floats:
    """The 22 columns as the forests see them. A count that the input lacks is 0."""
    return table.select(pl.col(COUNTS).fill_null(0).cast(pl.Float64)).to_numpy()
