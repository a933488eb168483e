import numpy as np
import polars as pl

from hometown.counts.movement import displacement


def test_sums_that_are_folded_as_they_arrive_lose_nothing(monkeypatch):
    monkeypatch.setattr(displacement, "_MOST_ROWS_WAITING", 0)
    cells = np.random.default_rng(0).integers(4, size=(20, 2, 5))
    parts = (pl.DataFrame({"key": key, "period": period, "seen": 1}) for key, period in cells)
    expected = np.bincount((4 * cells[:, 0] + cells[:, 1]).ravel())
    assert displacement._added_up(parts).sort("key", "period")["seen"].to_list() == expected.tolist()
