import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hometown.areas.evidence import mentions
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


@pytest.mark.parametrize("least", [1e-9, 0.4, 50])
def test_a_pruned_product_is_the_dense_one_less_its_small_cells(least, monkeypatch):
    monkeypatch.setattr(mentions, "_LEAST_VOTE", least)
    monkeypatch.setattr(mentions, "_BLOCK_ROWS", 7)
    rng = np.random.default_rng(0)
    left, right = (rng.random(shape, np.float32) * (rng.random(shape) < 0.3) for shape in ((40, 30), (30, 9)))
    whole, pruned = left @ right, mentions._pruned_product(sparse.csr_array(left), sparse.csr_array(right))
    np.testing.assert_allclose(pruned.toarray(), whole * (whole >= least), 1e-5)
