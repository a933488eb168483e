"""The default method's kinds of evidence, one module each. It finds them by looking through this folder.

Every module here is imported before any post is read, so each imports Numba and SciPy's parts only when used.
"""

import inspect
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.claims import CLAIMS, together
from hometown.areas.context import AreaData, Context, Saved
from hometown.core.arrays import Floats, Singles


class Signs(NamedTuple):
    """What tells the residents of the candidate areas from people elsewhere, for each account."""

    given: Floats
    """How many signs it gives, such as places named."""
    local: Floats
    """How many of them point into the areas."""


class Testimony(NamedTuple):
    """An account's own word for where it lives."""

    claims: pl.DataFrame
    """The `CLAIMS`. What an account's lack of 1 is the probability that this evidence is untrue."""
    visiting: Floats | float = 0.0
    """For each account, the probability that it is in the corpus only as a visitor."""


class Evidence:
    """One kind of evidence. It gives `scores` of the areas or a `testimony`, so that it counts only once.

    An instance must pickle, and be safe to share between threads.
    """

    name: ClassVar[str]
    fields: ClassVar[tuple[str, ...]]
    """The columns of the posts that it reads. `AccountBatch.values` has those with no table of their own."""

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        """Learn from the labelled accounts, or return None if the corpus has no evidence of this kind.

        Args:
            context: The corpus and the areas. `context.accounts` is far quicker to read than `context.posts`.
            labelled: `user`, `lat`, `lon`, `area` and `fold` (0 to 4) of those whose label tells the area.
                A fit that needs only a sample takes the first ones.
        """
        raise NotImplementedError

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self | None:
        """The evidence where there are no areas and nothing to train, if it means something then."""
        return None

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        """Log-likelihoods of accounts by areas, each up to a constant per account and with its own weight.

        Values are finite, and an account with no such evidence has a row of zeros. The weights are learned
        on the labelled accounts' rows, so each must be scored as if it had no label, for instance by the
        model that was fitted without its `fold`.
        """
        return ()

    def signs(self, batch: AccountBatch) -> Signs | None:
        """Whether the accounts live in any of the areas, if this kind can tell."""
        return None

    def testimony(self, batch: AccountBatch) -> Testimony | None:
        """Places anywhere on Earth that the accounts give as their own."""
        return None

    def save(self) -> Saved:
        """What scoring another corpus needs."""
        return Saved({}, {})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        """The saved evidence, for a new corpus and the fit's areas. None if the corpus lacks the kind."""
        raise NotImplementedError


@cache
def kinds() -> list[type[Evidence]]:
    """Every kind, in the order of the modules' names."""
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    members = (member for module in modules for _, member in inspect.getmembers(module, inspect.isclass))
    return [*dict.fromkeys(one for one in members if issubclass(one, Evidence) and "name" in vars(one))]


def testimony_of(evidence: Iterable[Evidence], batch: AccountBatch) -> tuple[pl.DataFrame, Floats]:
    """The claims of several kinds together, and each account's probability of only visiting."""
    claims, visiting = pl.DataFrame(schema=CLAIMS), np.zeros(len(batch.users))
    for given in filter(None, (kind.testimony(batch) for kind in evidence)):
        claims, visiting = together(claims, given.claims), np.maximum(visiting, given.visiting)
    return claims, visiting


def declared_fields() -> tuple[str, ...]:
    """The columns that any kind reads."""
    return tuple(dict.fromkeys(field for kind in kinds() for field in kind.fields))
