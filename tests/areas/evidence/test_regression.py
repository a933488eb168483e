import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from hometown.areas.evidence import regression
from hometown.areas.evidence.regression import product


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.poisson(0.2, (100, 60)))
    rows, _ = regression.features(counts, regression.idf(counts))
    return rows, rng.normal(size=(100, 3)).astype(np.float32), np.arange(100) % 5


@pytest.mark.parametrize("width", [1, 7, 64])
def test_the_product_is_scipys(problem, width):
    rows, dense = problem[0], np.random.default_rng(1).normal(size=(60, width))
    assert product(rows, dense) == pytest.approx(rows @ dense, abs=1e-5)


def test_without_locality_it_is_ridge_regression(problem, monkeypatch):
    monkeypatch.setattr(regression, "_LOCALITY_GAIN", 0)
    rows, targets, _ = problem
    expected = Ridge(alpha=6).fit(rows.toarray(), targets).coef_.T
    assert regression.fit_regression(*problem).coefficients == pytest.approx(expected, abs=1e-4)


def test_a_held_out_position_owes_nothing_to_the_labelled_accounts_own_home(problem):
    rows, targets, fold = problem
    moved = targets + 50 * (fold == 0)[:, None].astype(np.float32)
    before, after = (regression.fit_regression(rows, homes, fold).held_out for homes in (targets, moved))
    assert before[fold == 0] == pytest.approx(after[fold == 0], abs=1e-5)
    assert not np.allclose(before[fold == 1], after[fold == 1])
