import numpy as np
import polars as pl
import pytest

from hometown.areas.evidence.mentions import MOST_FRIENDS, Graph


def test_ties_by_hand():
    edges = [("a", "b", 4), ("b", "a", 1), ("a", "cafe", 1), ("c", "cafe", 9), ("d", "cafe", 1)]
    edges += [(f"fan{number}", "star", 1) for number in range(MOST_FRIENDS + 1)]
    table = pl.DataFrame(edges, schema=["user", "named", "times"], orient="row")
    graph = Graph.of(table, pl.Series(["a"]))
    third = 2**-1.5  # a friend in common with one other account
    expected = [
        [0, 6, 3 * third, third],
        [6, 0, 0, 0],
        [3 * third, 0, 0, 3 * third],
        [third, 0, 3 * third, 0],
    ]
    assert graph.ties.toarray()[:4, :4] == pytest.approx(np.array(expected))
    assert graph.ties[4:].sum() == 0
    assert graph.public.sum(axis=0).tolist() == [MOST_FRIENDS + 1]
