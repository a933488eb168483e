"""Each account's best areas under a fitted method, a batch at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.choice import RANKS, Chooser
from hometown.areas.combined import PRIOR, Belief, Combined
from hometown.areas.interfaces import Batch, Published, Study
from hometown.areas.posts import positions_in

AREAS = [f"area_{rank}" for rank in range(RANKS)]
PROBABILITIES = [f"probability_{rank}" for rank in range(RANKS)]
_SCHEMA = pl.Schema(
    {
        "user": pl.String(),
        **dict.fromkeys(AREAS, pl.Int64()),
        **dict.fromkeys(PROBABILITIES, pl.Float64()),
        "evidence": pl.String(),
        "outside": pl.Boolean(),
    }
)


def no_answers() -> pl.DataFrame:
    """The columns of the answers: areas by their row, best first, and null where there is none."""
    return pl.DataFrame(schema=_SCHEMA)


def answerer(
    method: Combined | Published, study: Study, radius_km: float, homes: pl.DataFrame | None = None
) -> Callable[[Batch], pl.DataFrame]:
    """A step for `map_batches`. `homes` are teachers whose own homes count."""
    if isinstance(method, Combined):
        return partial(
            _by_belief, method, Chooser(method.candidates, radius_km).calibrated_on(method.sample), homes
        )
    return partial(_by_score, method, study.seed)


def believe(method: Combined, homes: pl.DataFrame | None, batch: Batch) -> Belief:
    """The method's belief, moved to each known or confident home as far as that is certain."""
    belief = method.believe(batch)
    if homes is not None:
        at = positions_in(homes["user"], batch.users)
        rows, mine = np.flatnonzero(at >= 0), homes[at[at >= 0]]
        certainty, inside = mine["certainty"].to_numpy(), mine["inside"].to_numpy()
        belief.chances[rows] *= 1 - certainty[:, None]
        belief.chances[rows, mine["area"].to_numpy()] += certainty
        belief.outside[rows] = belief.outside[rows] * (1 - certainty) + certainty * ~inside
        belief.informed[rows] = True
    return belief


def _by_belief(method: Combined, chooser: Chooser, homes: pl.DataFrame | None, batch: Batch) -> pl.DataFrame:
    belief = believe(method, homes, batch)
    ranked, probability = chooser.choose(belief.chances)
    answers = pl.DataFrame(
        {
            **dict(zip(AREAS, ranked.T, strict=False)),
            **dict(zip(PROBABILITIES, probability.T * (1 - belief.outside), strict=False)),
            "evidence": _deciding_kind(belief, ranked[:, 0]),
            "outside": belief.outside > 0.5,
        }
    )
    return _complete(batch.users, answers.select(pl.when(pl.Series(belief.informed)).then(pl.all())))


def _deciding_kind(belief: Belief, best: NDArray[np.intp]) -> NDArray[np.str_]:
    """The kind that favours the answer most; the prior where none does to speak of."""
    rows = np.arange(len(best))
    support = [np.full(len(best), 0.1), *(pull[rows, best] for pull in belief.pulls.values())]
    return np.array([PRIOR, *belief.pulls])[np.argmax(support, axis=0)]


def _by_score(method: Published, seed: int, batch: Batch) -> pl.DataFrame:
    scores = method.scores(batch)
    rows = np.arange(len(scores))
    # Each account draws its own lots, so a tie favours no station, however the accounts are batched.
    lots = (
        batch.users.hash(seed).to_numpy()[:, None]
        ^ pl.int_range(scores.shape[1], eager=True).hash(seed).to_numpy()
    )
    ranked = {}
    for name in AREAS:
        top = scores.max(axis=1)
        best = np.where(scores == top[:, None], lots | np.uint64(1), np.uint64(0)).argmax(axis=1)
        ranked[name] = pl.Series(np.where(np.isfinite(top), best, -1)).replace(-1, None)
        scores[rows, best] = -np.inf
    return _complete(batch.users, pl.DataFrame(ranked))


def _complete(users: pl.Series, answers: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([no_answers(), answers.with_columns(user=users)], how="diagonal_relaxed")
