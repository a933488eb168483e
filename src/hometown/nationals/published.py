"""The search of Quijano and Gil-Herrera (2023): 196,420 random forests of ten trees, judged on one split.

Departures: ties, which the paper leaves open, go to the forest with fewer columns; and the five folds of
its grid search are skipped, since a grid of one point leaves them nothing to decide.

The forests are grown by scikit-learn's rules and on its bootstrap samples. They draw columns from a stream
of their own, so they agree with scikit-learn's on average, not tree for tree.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from hometown.core.arrays import Arrays, Bools, Floats
from hometown.core.engine import Engine
from hometown.core.errors import InputError
from hometown.core.forests import LEAF, Forest
from hometown.core.kernels import kernel, step
from hometown.nationals.interactions import COUNTS, INTERACTIONS, PROFILE, REACTIONS

_FEWEST_LABELS = 20
_MOST_LABELS = 5_000
_SCORED_SHARE = 0.2

_SWITCHES = (*((name,) for name in INTERACTIONS), PROFILE, ("posts", *REACTIONS), ("activity",))


class Setting(NamedTuple):
    """A forest's options, under scikit-learn's names."""

    criterion: str
    class_weight: str


SETTINGS = [
    Setting(*pair) for pair in product(("gini", "entropy"), ("none", "balanced", "balanced_subsample"))
]
CONFUSION = ("true_negatives", "false_positives", "false_negatives", "true_positives")

_SWITCH_OF = np.array([next(bit for bit, names in enumerate(_SWITCHES) if name in names) for name in COUNTS])
_VOTES_AT_ONCE = 2**22

_TREES = 10
# Votes are whole numbers, so rounding cannot part a forest's score in the search from its later answers.
_VOTE = 6_000
_UNWEIGHTED_TRIES = 3

_Integers = NDArray[np.int32]
_trailing_zeros: Any = numbers.trailing_zeros
_UNDECIDED = -2


def columns_used(switches: NDArray[np.integer]) -> Bools:
    """Which of the 22 columns each bit set of switches turns on."""
    return (switches[..., None] >> _SWITCH_OF & 1).astype(bool)


def list_candidates(forests: int | None = None, seed: int = 0) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each candidate's switches and setting: all of them, or a random choice of so many."""
    widths = columns_used(np.arange(2 ** len(_SWITCHES))).sum(axis=1)
    # The authors' program skipped the unweighted forests that had fewer columns than they were to try.
    fewest = np.array([_UNWEIGHTED_TRIES if setting.class_weight == "none" else 1 for setting in SETTINGS])
    setting, switches = np.nonzero(widths >= fewest[:, None])
    chosen = np.sort(np.random.default_rng(seed).permutation(len(setting))[:forests])
    return switches[chosen], setting[chosen]


def paper_split(accounts: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows to fit on and to score on, as scikit-learn's `train_test_split` deals them."""
    scored, fit = np.split(
        np.random.RandomState(seed).permutation(accounts), [math.ceil(_SCORED_SHARE * accounts)]
    )
    return fit, scored


def search(
    counts: Floats, labels: Bools, *, seed: int, forests: int | None, scheduler: str | None
) -> tuple[dict[str, Any], Arrays]:
    """The forest with the fewest false positives, then the most true ones, and the ranking of them all."""
    if not _FEWEST_LABELS <= len(labels) <= _MOST_LABELS:
        raise InputError(
            f"The forest search takes {_FEWEST_LABELS} to {_MOST_LABELS:,} labelled accounts to fit on, "
            f"not {len(labels):,}. The default method has no such limit."
        )
    switches, setting = list_candidates(forests, seed)
    size = _VOTES_AT_ONCE // math.ceil(_SCORED_SHARE * len(labels))
    batches = [
        (SETTINGS[number], batch)
        for number in np.unique(setting)
        for batch in np.array_split(switches[setting == number], math.ceil((setting == number).sum() / size))
    ]
    with Engine(scheduler) as engine:
        scores = engine.map(partial(_score, counts, labels, seed), batches, label="Growing forests")
        confusion = np.concatenate(list(scores))
    _, false_positives, _, true_positives = confusion.T
    ranking = np.lexsort((columns_used(switches).sum(axis=1), -true_positives, false_positives))

    best, fit = ranking[0], paper_split(len(labels), seed)[0]
    uses, best_setting = columns_used(switches[best]), SETTINGS[setting[best]]
    ranked = {"switches": switches, "setting": setting, "confusion": confusion}
    settings = {
        "columns": [name for name, used in zip(COUNTS, uses, strict=True) if used],
        **best_setting._asdict(),
        **dict(zip(CONFUSION, confusion[best].tolist(), strict=True)),
        "seed": seed,
    }
    forest = grow_forest(counts[fit], labels[fit], uses, best_setting, seed)
    return settings, forest | {name: values[ranking].astype(np.uint16) for name, values in ranked.items()}


def _score(
    counts: Floats, labels: Bools, seed: int, batch: tuple[Setting, NDArray[np.intp]]
) -> NDArray[np.int64]:
    """The confusion matrix of each forest in a batch."""
    (setting, switches), (fit, scored) = batch, paper_split(len(labels), seed)
    kept = (
        vote_together(counts[fit], labels[fit], counts[scored], columns_used(switches), setting, seed) > 0.5
    )
    national = labels[scored]
    wrong, right = kept[:, ~national].sum(axis=1), kept[:, national].sum(axis=1)
    return np.column_stack([(~national).sum() - wrong, wrong, national.sum() - right, right])


def ranking_table(arrays: Arrays) -> pl.DataFrame:
    """The forests of a search, best first, scored on the search's split."""
    uses = pl.DataFrame(columns_used(arrays["switches"]), schema=COUNTS, orient="row")
    names = pl.concat_str(
        [pl.when(name).then(pl.lit(name)) for name in COUNTS], separator=" ", ignore_nulls=True
    )
    parts = [
        pl.DataFrame(arrays["confusion"].astype(np.int64), schema=CONFUSION, orient="row"),
        pl.DataFrame(SETTINGS)[arrays["setting"]],
        uses.select(columns=names),
    ]
    return pl.concat(parts, how="horizontal").with_row_index("rank", offset=1)


# The forests


class _Values(NamedTuple):
    """The accounts to fit on and to score, a row of each array for each column."""

    ranks: _Integers
    """Each fitting account's place among the column's distinct values."""
    levels: Floats
    """The value at each place."""
    scored: Floats


class _Bootstrap(NamedTuple):
    """One tree's sample. A set of accounts is summed up by the sum of their codes, which indexes tables."""

    codes: _Integers
    impurity: Floats
    """Weighted impurity times weight, by code; 0 for a set of one class."""
    vote: NDArray[np.uint16]
    seed: int


class _Forests(NamedTuple):
    """The columns that each forest may use, and how many it tries at a split."""

    keys: _Integers
    """A number for each set of columns, which seeds its choices."""
    columns: NDArray[np.uint8]
    widths: _Integers
    tries: _Integers


def vote_together(
    fit: Floats, labels: Bools, scored: Floats, uses: Bools, setting: Setting, seed: int
) -> Floats:
    """The vote for "national" of each forest on each scored account. `uses` has a row of columns for each."""
    values, forests = _values(fit, scored), _forests(uses, setting)
    votes = np.zeros((len(uses), len(scored)), np.uint16)
    for sample in _bootstraps(labels, setting, seed):
        _grow(values, sample, forests, votes, np.empty((0, 4)))
    return votes / (_TREES * _VOTE)


def grow_forest(fit: Floats, labels: Bools, uses: Bools, setting: Setting, seed: int) -> Arrays:
    """One of the forests of `vote_together`, as arrays. A node's left child comes next after it."""
    values, forests = _values(fit, fit[:0]), _forests(uses[None], setting)
    trees = []
    for sample in _bootstraps(labels, setting, seed):
        record = np.empty((2 * len(fit), 4))
        trees.append(record[: _grow(values, sample, forests, np.zeros((1, 0), np.uint16), record)])
    start, stop, column, value = np.concatenate(trees).T
    roots = np.cumsum([0, *map(len, trees[:-1])])
    right = np.zeros(len(start), np.int32)
    for node in np.flatnonzero(column != LEAF):
        right[node] = node + np.argmax(start[node:] == stop[node + 1])
    return {"roots": roots, "column": column.astype(np.int32), "value": value, "right": right}


def as_forest(arrays: Arrays) -> Forest:
    """The forest among a model's arrays."""
    return Forest(*(arrays[name] for name in ("roots", "column", "value", "right")))


def forest_vote(arrays: Arrays, counts: Floats) -> Floats:
    """A grown forest's vote for "national" on each account."""
    return as_forest(arrays).sum_votes(counts) / (_TREES * _VOTE)


def _values(fit: Floats, scored: Floats) -> _Values:
    ranks, levels = np.empty(fit.T.shape, np.int32), np.zeros(fit.T.shape)
    for column, values in enumerate(fit.T):
        distinct, ranks[column] = np.unique(values, return_inverse=True)
        levels[column, : len(distinct)] = distinct
    return _Values(ranks, levels, np.array(scored.T, float, order="C"))


def _forests(uses: Bools, setting: Setting) -> _Forests:
    widths = uses.sum(axis=1, dtype=np.int32)
    tries = np.minimum(_UNWEIGHTED_TRIES, widths) if setting.class_weight == "none" else np.sqrt(widths)
    keys = uses @ (1 << np.arange(uses.shape[1]))
    columns = np.argsort(~uses, axis=1, kind="stable").astype(np.uint8, order="C")
    return _Forests(keys.astype(np.int32), columns, widths, tries.astype(np.int32))


def _bootstraps(labels: Bools, setting: Setting, seed: int) -> Iterator[_Bootstrap]:
    for tree_seed in np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=_TREES):
        drawn = np.random.RandomState(tree_seed).randint(len(labels), size=len(labels), dtype=np.int32)
        sizes = np.bincount(labels[drawn], minlength=2)
        balanced = np.bincount(labels, minlength=2) if setting.class_weight == "balanced" else sizes
        weights = np.ones(2) if setting.class_weight == "none" else 1 / np.maximum(balanced, 1)
        # A set with this many others and nationals has the code: others * (nationals drawn + 1) + nationals.
        others, nationals = np.indices((sizes + 1).tolist()).reshape(2, -1) * weights[:, None]
        total = others + nationals
        share = np.divide(nationals, total, out=np.zeros_like(total), where=total > 0)
        codes = np.bincount(drawn, minlength=len(labels)) * np.where(labels, 1, sizes[1] + 1)
        impurity = total * _impurity(share, setting.criterion)
        yield _Bootstrap(
            codes.astype(np.int32), impurity, np.rint(share * _VOTE).astype(np.uint16), int(tree_seed)
        )


def _impurity(share: Floats, criterion: str) -> Floats:
    if criterion == "gini":
        return share * (1 - share)
    parts = np.array([share, 1 - share])
    return -(parts * np.log(np.where(parts > 0, parts, 1))).sum(axis=0)


# One tree of each of thousands of forests, grown at once


class _Node(NamedTuple):
    """Spans of fitting accounts, scored accounts and forests, and the split chosen for them."""

    start: int
    stop: int
    scored_start: int
    scored_stop: int
    forest_start: int
    forest_stop: int
    code: int
    column: int
    threshold: float


@kernel
def _grow(
    values: _Values, sample: _Bootstrap, forests: _Forests, votes: NDArray[np.uint16], record: Floats
) -> int:
    """Add each tree's votes on the scored accounts to `votes`.

    The forests share a bootstrap sample and differ in the columns they may use. They go down the tree
    together and part company only where they choose different splits, so each split is found once. A
    forest's random choices depend on nothing but its columns, the seed and the node, so growing it alone
    gives the same tree.

    If `record` has room, the nodes of a lone forest's tree go there as (start, stop, column, threshold
    or vote), parent before left before right, and their number is returned.
    """
    ranks, levels, scored = values
    codes, impurity, vote, seed = sample
    keys, columns, widths, tries = forests
    fitting = np.empty(len(codes), np.int32)
    size = code = recorded = 0
    for row in range(len(codes)):
        fitting[size] = row
        size += codes[row] > 0
        code += codes[row]
    scoring, members = np.arange(scored.shape[1], dtype=np.int32), np.arange(len(keys), dtype=np.int32)
    choices = np.empty(len(keys), np.int32)
    costs, thresholds = np.empty(len(ranks)), np.empty(len(ranks))
    bins, occupied = np.zeros(len(codes), np.int32), np.zeros(len(codes) // 64 + 1, np.int64)

    stack = [_Node(0, size, 0, len(scoring), 0, len(keys), code, _UNDECIDED, 0.0)]
    while stack:
        start, stop, scored_start, scored_stop, first, last, code, column, threshold = stack.pop()
        if column == _UNDECIDED and impurity[code] > 0:
            # Each forest picks the best of a few columns. As a step of its own this doubles the time.
            tried = chosen = 0
            for place in range(first, last):
                forest = members[place]
                state = _seeded(seed, keys[forest], start, stop)
                best, best_cost, drawn, draws = LEAF, np.inf, 0, 0
                # As in scikit-learn, constant columns use up tries, but only once one column can split.
                while draws < tries[forest] or (best == LEAF and draws < widths[forest]):
                    state = state * 6364136223846793005 + 1442695040888963407
                    column = columns[forest, (((state >> 33) & 0x7FFFFFFF) * widths[forest]) >> 31]
                    if drawn >> column & 1:
                        continue
                    drawn |= 1 << column
                    draws += 1
                    if not tried >> column & 1:
                        tried |= 1 << column
                        _fill_bins(ranks, column, codes, fitting, start, stop, bins, occupied)
                        costs[column], below, above = _best_cut(bins, occupied, code, impurity)
                        thresholds[column] = (levels[column, below] + levels[column, above]) / 2
                    if costs[column] < best_cost:
                        best, best_cost = column, costs[column]
                choices[forest] = best
                chosen |= 1 << (best - LEAF)
            while chosen:
                column = _trailing_zeros(chosen) + LEAF
                chosen &= chosen - 1
                end = _gather(members, first, last, choices, column) if chosen else last
                cut = thresholds[column]
                stack.append(_Node(start, stop, scored_start, scored_stop, first, end, code, column, cut))
                first = end
            continue

        if recorded < len(record):
            record[recorded, 0], record[recorded, 1] = start, stop
            record[recorded, 2] = max(column, LEAF)
            record[recorded, 3] = threshold if column > LEAF else vote[code]
            recorded += 1
        if column <= LEAF:
            for place in range(first, last):
                for slot in range(scored_start, scored_stop):
                    votes[members[place], scoring[slot]] += vote[code]
            continue
        middle, left = _split_fitting(fitting, start, stop, ranks, levels, column, threshold, codes)
        parting = _split_scoring(scoring, scored_start, scored_stop, scored, column, threshold)
        # A branch that no scored account takes cannot change the score.
        if parting < scored_stop or len(record):
            stack.append(_Node(middle, stop, parting, scored_stop, first, last, code - left, _UNDECIDED, 0.0))
        if scored_start < parting or len(record):
            stack.append(_Node(start, middle, scored_start, parting, first, last, left, _UNDECIDED, 0.0))
    return recorded


@step
def _seeded(seed: int, key: int, start: int, stop: int) -> int:
    """A well-mixed number for one node of one tree. Products wrap around."""
    state = seed * 0x2545F4914F6CDD1D + ((key << 40) | (start << 20) | stop)
    for _ in range(2):
        state = (state ^ ((state >> 32) & 0xFFFFFFFF)) * 0x5851F42D4C957F2D
    return state ^ ((state >> 32) & 0xFFFFFFFF)


@step
def _fill_bins(
    ranks: _Integers,
    column: int,
    codes: _Integers,
    fitting: _Integers,
    start: int,
    stop: int,
    bins: _Integers,
    occupied: NDArray[np.int64],
) -> None:
    """Sum the node's codes by rank, which sorts them without comparing. Unsigned indices run faster."""
    for place in range(np.uint32(start), np.uint32(stop)):
        row = np.uint32(fitting[place])
        rank = np.uint32(ranks[column, row])
        bins[rank] += codes[row]
        occupied[np.uint32(rank >> 6)] |= 1 << (rank & 63)


@step
def _best_cut(
    bins: _Integers, occupied: NDArray[np.int64], code: int, impurity: Floats
) -> tuple[float, int, int]:
    """The least impurity that a cut leaves and the ranks on either side of it. Empties the bins."""
    best, below, above = np.inf, 0, 0
    left, previous, cost = 0, 0, np.inf
    for word in range(len(occupied)):
        bits, occupied[word] = occupied[word], 0
        while bits:
            rank = 64 * word + _trailing_zeros(bits)
            bits &= bits - 1
            if cost < best:
                best, below, above = cost, previous, rank
            left += bins[np.uint32(rank)]
            bins[np.uint32(rank)] = 0
            previous, cost = rank, impurity[np.uint32(left)] + impurity[np.uint32(code - left)]
    return best, below, above


@step
def _gather(members: _Integers, start: int, stop: int, choices: _Integers, column: int) -> int:
    """Move the forests that chose a column to the front of the span, and say where they end."""
    for place in range(start, stop):
        forest = members[place]
        members[place], members[start] = members[start], forest
        start += choices[forest] == column
    return start


@step
def _split_fitting(
    fitting: _Integers,
    start: int,
    stop: int,
    ranks: _Integers,
    levels: Floats,
    column: int,
    threshold: float,
    codes: _Integers,
) -> tuple[int, int]:
    """Move the accounts that go left to the front. Returns where they end, and their code."""
    left = 0
    for place in range(np.uint32(start), np.uint32(stop)):
        row = np.uint32(fitting[place])
        goes_left = levels[column, np.uint32(ranks[column, row])] <= threshold
        fitting[place], fitting[np.uint32(start)] = fitting[np.uint32(start)], row
        start += goes_left
        left += goes_left * codes[row]
    return start, left


@step
def _split_scoring(
    scoring: _Integers, start: int, stop: int, values: Floats, column: int, threshold: float
) -> int:
    for place in range(start, stop):
        row = scoring[place]
        scoring[place], scoring[start] = scoring[start], row
        start += values[column, row] <= threshold
    return start
