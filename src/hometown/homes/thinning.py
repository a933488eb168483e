"""Which of an account's posts count as visits."""

import numpy as np
from numpy.typing import NDArray

from hometown.core.kernels import step
from hometown.homes.clustering import PLACE_RADIUS_M, within

VISIT_S = 3_600
TRACK_GAP_S = 300
TRACK_POSTS = 12


@step
def thin(
    rows: NDArray[np.int64], seconds: NDArray[np.int64], xyz: NDArray[np.float64], drop_tracks: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows to keep, of rows in time order, and how many posts each stands for.

    As in Kavak et al. (2018), a post under an hour and 100 m from the last kept one joins it.
    With `drop_tracks`, the points that a GPS track only passes through are left out as well.
    """
    kept, posts = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    count = first = run_start = run_end = 0
    while first < len(rows):
        if first >= run_end:
            run_start, run_end = first, _end_of_run(rows, seconds, first)
        row, after = rows[first], first + 1
        while after < len(rows) and seconds[rows[after]] - seconds[row] < VISIT_S:
            if not within(xyz, rows[after], xyz[row, 0], xyz[row, 1], xyz[row, 2], PLACE_RADIUS_M):
                break
            after += 1
        inside_track = run_end - run_start >= TRACK_POSTS and run_start < first and after < run_end
        if not (drop_tracks and inside_track and seconds[rows[after]] - seconds[row] <= 2 * TRACK_GAP_S):
            kept[count], posts[count] = row, after - first
            count += 1
        first = after
    return kept[:count], posts[:count]


@step
def _end_of_run(rows: NDArray[np.int64], seconds: NDArray[np.int64], start: int) -> int:
    """Where posts stop following each other within minutes. Equal times are a coarse clock, not a track."""
    end = start + 1
    while end < len(rows) and seconds[rows[end]] - seconds[rows[end - 1]] <= TRACK_GAP_S:
        end += 1
    return end if seconds[rows[end - 1]] > seconds[rows[start]] else start + 1
