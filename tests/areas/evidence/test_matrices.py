import numpy as np
import pytest
from scipy import sparse

from hometown.areas.evidence.matrices import dense_product, pruned_product, weighted_sum


def random_matrix(rng, rows, columns, filled=0.3):
    return sparse.csr_array(rng.random((rows, columns), np.float32) * (rng.random((rows, columns)) < filled))


@pytest.mark.parametrize("least", [1e-9, 0.4, 50])
def test_a_pruned_product_is_the_dense_one_less_its_small_cells(least):
    rng = np.random.default_rng(0)
    left, right = random_matrix(rng, 40, 30), random_matrix(rng, 30, 9)
    whole = left.toarray() @ right.toarray()
    np.testing.assert_allclose(pruned_product(left, right, least).toarray(), whole * (whole >= least), 1e-5)


@pytest.mark.parametrize("filled", [0.01, 0.3])
def test_a_dense_product_is_scipys(filled):
    rng = np.random.default_rng(2)
    dense, other = rng.random((7, 30), np.float32), random_matrix(rng, 30, 90, filled)
    np.testing.assert_allclose(dense_product(dense, other), dense @ other, 1e-5)


def test_a_weighted_sum_tells_which_rows_have_a_value_even_at_no_weight():
    matrices = np.random.default_rng(1).normal(size=(2, 3, 5)).astype(np.float32)
    matrices[0, 1:], matrices[1, 2] = 0, 0
    total, is_filled = weighted_sum(matrices, np.array([2, 0], np.float32))
    np.testing.assert_allclose(total, 2 * matrices[0])
    assert is_filled.tolist() == [True, True, False]
