from types import SimpleNamespace

import numpy as np
import polars as pl

from hometown.areas.candidates import CandidateAreas
from hometown.areas.methods.combined.claims import PRIOR
from hometown.areas.methods.combined.pool import Pool, weighted_sum


def test_an_account_with_a_score_is_informed_even_at_no_weight():
    views = np.random.default_rng(1).normal(size=(2, 3, 5)).astype(np.float32)
    views[0, 1:], views[1, 2] = 0, 0
    weights = {PRIOR: np.ones(1, np.float32), "words": np.array([2, 0], np.float32)}
    np.testing.assert_allclose(weighted_sum(views, weights["words"]), 2 * views[0])
    kinds = {"words": SimpleNamespace(scores=lambda batch: views)}
    pool = Pool(CandidateAreas(pl.DataFrame({"labelled": [1] * 5})), kinds, weights, sample=None)
    assert pool.posterior(SimpleNamespace(users="abc")).informed.tolist() == [True, True, False]
