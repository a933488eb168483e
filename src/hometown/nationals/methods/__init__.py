"""The methods that tell nationals from other accounts, and what they add to the shape of every method."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.methods import Method
from hometown.nationals.accounts import AccountCounts, Rows


class Classifier(Method[AccountCounts]):
    """A method that gives each account one number between 0 and 1."""

    calibrated: ClassVar[bool] = True
    """Whether the number is a probability. If it is only a vote, the accounts above a half are kept."""

    corpus: Mapping[str, Any]
    """The statistics of the corpus that it was fitted to. A model keeps them in its setting `corpus`."""

    @abstractmethod
    def score(self, accounts: AccountCounts, rows: Rows) -> Floats:
        """The number for these rows of the table."""

    def predict(self, data: AccountCounts, users: pl.Series | None = None) -> pl.DataFrame:
        rows = slice(None) if users is None else data.rows_of(users)
        score = self.score(data, rows)
        return pl.DataFrame(
            {"user": data.table["user"][rows], "rank": 1, "score": score, "probability": score}
        )

    @classmethod
    def check_labels(cls, accounts: AccountCounts, labels: pl.DataFrame) -> None:
        """Refuse labels that are too few for this method."""

    def note_fit(self) -> None:
        """Say what fitting found. This is not called inside cross-validation."""

    def purity_draws(self, accounts: AccountCounts, kept: Bools) -> Floats | None:
        """Plausible shares of nationals among the kept accounts, if the method can tell."""
        return None

    @classmethod
    def own_scores(
        cls, accounts: AccountCounts, labels: pl.DataFrame, options: Any, *, seed: int
    ) -> dict[str, float | None]:
        """Columns of an evaluation that only this method has."""
        return {}
