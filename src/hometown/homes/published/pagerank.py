"""PageRank over each account's moves between places."""

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats, Ints
from hometown.core.kernels import kernel, step

DAMPING = 0.85
_TOLERANCE = 1e-7


@kernel
def pageranks(starts: Ints, is_move: Bools, places: NDArray[np.int32], place_starts: Ints) -> Floats:
    """Two rows: each place's PageRank, and its PageRank with the moves reversed."""
    ranks = np.zeros((2, place_starts[-1]))
    sources, targets = np.empty(len(places), np.int64), np.empty(len(places), np.int64)
    for account in range(len(starts) - 1):
        moves, first, end = 0, place_starts[account], place_starts[account + 1]
        for visit in range(starts[account] + 1, starts[account + 1]):
            if is_move[visit - 1]:
                sources[moves], targets[moves] = places[visit - 1], places[visit]
                moves += 1
        _solve(sources[:moves], targets[:moves], ranks[0, first:end])
        _solve(targets[:moves], sources[:moves], ranks[1, first:end])
    return ranks


@step
def _solve(sources: Ints, targets: Ints, rank: Floats) -> None:
    """Fill in weighted PageRank, a move counting once each time it is listed.

    Solves rank = 1 + damping × inflow and scales the result to sum to 1, which equals
    spreading the rank of places with no way out evenly.
    """
    ways_out, sent, change = np.zeros(len(rank)), np.zeros(len(sources)), np.inf
    for source in sources:
        ways_out[source] += 1
    while change > _TOLERANCE * len(rank):
        change = 0.0
        for move, source in enumerate(sources):
            flow = DAMPING * (1 + rank[source]) / ways_out[source]
            rank[targets[move]] += flow - sent[move]
            change += flow - sent[move]
            sent[move] = flow
    total = len(rank) + sum(rank)  # NumPy's own sum would make Numba load SciPy
    for place in range(len(rank)):
        rank[place] = (1 + rank[place]) / total
