"""What a home method is given, and what it gives."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import polars as pl

from hometown.core.errors import InputError
from hometown.core.methods import Method
from hometown.core.partitions import Partitions
from hometown.homes.labels import HIT_M
from hometown.homes.scoring import Scores
from hometown.io.posts.corpus import Corpus
from hometown.io.posts.schema import EXTENT, LOCAL_TIME
from hometown.io.posts.statistics import ReadStatistics

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class HomeData:
    """A corpus opened with `FIELDS`, and what its methods and folds have worked out so far."""

    posts: Partitions
    labelled: pl.DataFrame | None = None
    """All folds' labels, for work that they share. A fit learns only from the accounts that it is given."""
    seed: int = 0
    radius_m: float = HIT_M
    """The scale of the answers: vaguer points make no places, and a probability is for this distance."""
    _results: dict[object, Any] = field(default_factory=dict, init=False)

    def shared(self, work: Callable[["HomeData"], Shared]) -> Shared:
        """The result of a module-level function of the data, which runs only the first time."""
        if work not in self._results:
            self._results[work] = work(self)
        return self._results[work]


class HomeEstimate(NamedTuple):
    """What a method finds in one corpus."""

    accounts: pl.DataFrame
    """A row for each account: `user`, its usable `visits`, and its best guess, if any: `lat`, `lon`, `score`
    and `probability`. A method that can tell adds the `resident_probability`, and where the account is most
    often seen by any post, however vague: `seen_lat` and `seen_lon`."""
    places: pl.DataFrame
    """Every guess, the best included, with `user`, `lat`, `lon`, `score`, `probability` and any
    `resident_probability` and `visits`."""
    statistics: ReadStatistics
    grid_m: float = 0.0
    """The size of the grid that the corpus's coordinates lie on, or 0 if they are exact. On a grid, a
    probability in `places` is that the home is in that cell."""
    caveat: str | None = None
    """Why the guesses cannot stand for the corpus, if they cannot."""


class HomeMethod(Method[HomeData]):
    """A method whose answer is a point: `lat`, `lon`."""

    repeats = 2
    kind: ClassVar[str] = "homes"
    """The task that it serves: "homes" or "work"."""
    kernels: ClassVar[str]
    """The module of its compiled code, which is imported while the posts are read."""
    adapts_to_corpus: ClassVar[bool] = False
    """Its probabilities allow for each corpus's share of accounts that never post from home."""

    @abstractmethod
    def estimate(self, data: HomeData, users: pl.Series | None = None) -> HomeEstimate:
        """Guesses for at least these labelled accounts, or for everyone."""

    def reasons_to_withhold(self, min_probability: float) -> dict[str, pl.Expr]:
        """The reasons to answer "unknown", and of which rows of `HomeEstimate.accounts` each holds."""
        return {"under the minimum probability": pl.col("probability") < min_probability}

    def guess_counts(self) -> dict[str, pl.Expr]:
        """More columns for `ablation_tables`: sums over an account's guesses, which have `is_home`."""
        return {}

    @classmethod
    def ablation_tables(cls, ablations: Mapping[str, Scores]) -> dict[str, pl.DataFrame]:
        """What an evaluation says of the method's `ablations`."""
        return {}

    def predict(self, data: HomeData, users: pl.Series | None = None) -> pl.DataFrame:
        estimate, columns = self.estimate(data, users), ["user", "lat", "lon", "score", "probability"]
        is_asked = pl.lit(True) if users is None else pl.col("user").is_in(users.implode())
        best = estimate.accounts.filter(is_asked, pl.col("lat").is_not_null()).select(columns)
        others = estimate.places.filter(is_asked).join(
            best, on=columns[:3], how="anti", maintain_order="left"
        )
        others = others.select(columns).sort("score", descending=True, maintain_order=True)
        return pl.concat([best, others]).with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))


FIELDS = (LOCAL_TIME, "lat", "lon", "bot", EXTENT)
FEW_EXACT_POINTS = 0.02
"""Under this share of posts with exact points, areas would place more accounts."""


def require_exact_points(corpus: Corpus) -> None:
    """Refuse a corpus that no home method can use."""
    if not corpus.statistics.kept:
        raise InputError("The input holds no posts" + (" that were kept." if corpus.statistics.rows else "."))
    if not corpus.filled["lat"]:
        raise InputError(
            "No post has exact coordinates, so no home can be found to 100 m. "
            "`hometown areas` finds home areas from place tags, profiles, words and mentions."
        )
    if not corpus.filled[LOCAL_TIME]:
        raise InputError(
            "No post has a time, which finding homes needs. Name the column with `--column time=NAME`."
        )
