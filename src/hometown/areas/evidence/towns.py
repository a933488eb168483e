"""From the towns that a name may mean to the candidate areas."""

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.candidates import REACH_KM, Candidates

# In a corpus from Alabama, Birmingham is seldom the larger one in England.
_WEIGHT_OUT_OF_REACH = 0.05


def area_shares(meant: pl.DataFrame, rows: int, candidates: Candidates) -> sparse.csr_array:
    """Rows by areas, from `row`, `lat`, `lon` and `share`. What a row lacks of 1 lies in no area."""
    row = meant["row"].to_numpy()
    area, km = candidates.nearest(meant["lat"], meant["lon"])
    inside = km <= REACH_KM
    weight = meant["share"].to_numpy() * np.where(inside, 1, _WEIGHT_OUT_OF_REACH)
    share = (weight / np.bincount(row, weight)[row]).astype(np.float32)
    return sparse.csr_array((share[inside], (row[inside], area[inside])), shape=(rows, len(candidates)))
