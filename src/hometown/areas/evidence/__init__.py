"""The default method's kinds of evidence, one module each, and what it asks of a kind.

`scores` runs inside `AccountTables.map`, so an instance must pickle and be safe to share between threads.
To add a kind, write its module and list it in `hometown.areas.methods.combined.pool.KINDS`.
"""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.context import Context, Saved
from hometown.core.arrays import Singles


class Evidence(Protocol):
    """One kind of evidence for the default method."""

    name: ClassVar[str]

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        """Learn from the labelled accounts, or return None if the corpus has no evidence of this kind.

        They have `user`, `lat`, `lon`, `area` (the nearest candidate's index) and `fold` (0 to 4).
        Some have no geotag in the corpus: their homes were given with `--known`. A fit that needs only
        a sample takes the first ones. `context.accounts` is far quicker to read than `context.posts`.
        """

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        """Log-likelihoods of accounts by areas, each up to a constant per account and with its own weight.

        Values are finite, and an account with no such evidence has a row of zeros. The weights are learned
        on the labelled accounts' rows, so each must be scored as if it had no label: without its own home or
        geotags, for instance by the model that was fitted without its `fold`.
        """

    def save(self) -> Saved:
        """What scoring another corpus needs."""

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        """The saved evidence, for a new corpus and new weather records. None if the corpus lacks the kind.

        The candidates are those of the fit.
        """
