"""PageRank over one account's moves between places."""

import numpy as np
from numpy.typing import NDArray

from hometown.core.kernels import step

DAMPING = 0.85


@step
def pagerank(
    sources: NDArray[np.int64], targets: NDArray[np.int64], places: int, tolerance: float
) -> NDArray[np.float64]:
    """Weighted PageRank, a move counting once each time it is listed.

    Solves rank = 1 + damping × inflow and scales the result to sum to 1, which equals
    spreading the rank of places with no way out evenly.
    """
    passed_on = np.zeros(places)
    for source in sources:
        passed_on[source] += 1
    shares = np.empty(len(sources))
    for move, source in enumerate(sources):
        shares[move] = DAMPING / passed_on[source]
    rank, sent = np.zeros(places), np.zeros(len(sources))
    change = np.inf
    while change > tolerance * places:
        change = 0.0
        for move in range(len(sources)):
            flow = shares[move] * (1 + rank[sources[move]])
            rank[targets[move]] += flow - sent[move]
            change += flow - sent[move]
            sent[move] = flow
    total = float(places)
    for place in range(places):
        total += rank[place]
    for place in range(places):
        rank[place] = (1 + rank[place]) / total
    return rank
