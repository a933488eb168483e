"""The default method's kinds of evidence, one module each. It finds them by looking through this folder.

Every module here is imported before any post is read, so each imports Numba and SciPy's parts only when used.
"""

import inspect
import pkgutil
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from importlib import import_module
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch, AccountTables, Digest
from hometown.areas.claims import CLAIMS, beneath, of_own_word, together
from hometown.areas.context import AreaData, Context, Saved
from hometown.core.arrays import Floats, Singles
from hometown.io.posts.corpus import Corpus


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
    share_true: float | None = None
    """Of a text that the account wrote: how many such are true. They do not vouch for each other."""
    is_prior: bool = False
    """The claims hold only for what all other claims leave open."""


class Evidence:
    """One kind of evidence. It gives `scores` of the areas or a `testimony`, so that it counts only once.

    An instance must pickle, and be safe to share between threads.
    """

    name: ClassVar[str]
    fields: ClassVar[tuple[str, ...]]
    """The columns of the posts that it reads. `AccountBatch.values` has those with no table of their own."""

    @classmethod
    def digest(cls, corpus: Corpus) -> Digest | None:
        """How to sum up its `fields`, if `AccountBatch.values` will not do; then `digested` has them."""
        return None

    @classmethod
    def labels(cls, data: AreaData, labelled: pl.DataFrame) -> list[pl.DataFrame]:
        """Tables of `user`, `lat`, `lon` and any wide `place` to train on, beside the `labelled`."""
        return []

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

    def claimable(self) -> pl.Series:
        """The gazetteer's places that a testimony may name, beside those of the labels."""
        return pl.Series("place", [], pl.Int32)

    def is_in(self, data: AreaData) -> bool:
        """Whether the corpus has anything for it to go on."""
        return bool(data.filled & {*self.fields} - {"time"})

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
    return combined([one for kind in evidence if (one := kind.testimony(batch))], len(batch.users))


def combined(given: Sequence[Testimony], accounts: int) -> tuple[pl.DataFrame, Floats]:
    """As `testimony_of`, from the testimonies of so many accounts."""
    said = of_own_word([(one.claims, one.share_true) for one in given if one.share_true])
    others = (one.claims for one in given if not (one.share_true or one.is_prior))
    claims = together(reduce(together, others, pl.DataFrame(schema=CLAIMS)), said)
    visiting = reduce(np.maximum, (one.visiting for one in given), np.zeros(accounts))
    return reduce(beneath, (one.claims for one in given if one.is_prior), claims), np.asarray(visiting)


def read_accounts(corpus: Corpus) -> AccountTables:
    """The corpus by account, with all that each kind needs."""
    raw = [kind for kind in kinds() if "digest" not in vars(kind)]
    digests = {kind.name: digest for kind in kinds() if (digest := kind.digest(corpus))}
    return AccountTables.read(corpus, [*dict.fromkeys(name for kind in raw for name in kind.fields)], digests)


def declared_fields() -> tuple[str, ...]:
    """The columns that any kind reads."""
    return tuple(dict.fromkeys(field for kind in kinds() for field in kind.fields))
