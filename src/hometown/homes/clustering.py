"""One account's points into places. Positions are Earth-centred metres: the poles and 180° need no care."""

import numpy as np
from numpy.typing import NDArray

from hometown.core.kernels import step

PLACE_RADIUS_M = 100.0
CORE_RADIUS_M = 50.0

# Points are first pooled in small cubes, so that a crowded spot costs no more than a lone point.
_CUBE_M = 32.0
_FEW_KEYS = 400

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@step
def within(xyz: Floats, row: int, x: float, y: float, z: float, radius_m: float) -> bool:
    """Whether a row of positions is within a radius of a point."""
    return (xyz[row, 0] - x) ** 2 + (xyz[row, 1] - y) ** 2 + (xyz[row, 2] - z) ** 2 <= radius_m**2


@step
def sort_order(keys: Ints) -> Ints:
    """A stable argsort. For a few keys, counting the smaller ones is quicker than branching."""
    if len(keys) > _FEW_KEYS:
        return np.argsort(keys, kind="mergesort")
    order = np.empty(len(keys), np.int64)
    for index, key in enumerate(keys):
        rank = 0
        for other in range(len(keys)):
            rank += keys[other] < key + (other < index)
        order[rank] = index
    return order


@step
def _sweep_m(x: float, y: float, z: float) -> int:
    """The position along a slanting axis. Points close in space are at least as close on it."""
    return int(0.48 * x + 0.6 * y + 0.64 * z + 1e7)


@step
def pool(rows: Ints, xyz: Floats) -> tuple[Ints, Floats, Ints, Ints]:
    """Each row's cube; and the cubes' mean positions, weights and sweep positions, in sweep order."""
    size = 16
    while size < 2 * len(rows):
        size *= 2
    slots, keys = np.zeros(size, np.int64), np.empty(len(rows), np.int64)
    cube_of, sums, cubes = np.empty(len(rows), np.int64), np.zeros((len(rows), 4)), 0
    for index, row in enumerate(rows):
        key = 0
        for axis in range(3):
            key = key << 20 | int((xyz[row, axis] + 1e7) * (1 / _CUBE_M))
        slot = (key * 0x2545F4914F6CDD1D >> 40) & (size - 1)
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & (size - 1)
        if not slots[slot]:
            keys[cubes], slots[slot] = key, cubes + 1
            cubes += 1
        cube = cube_of[index] = slots[slot] - 1
        for axis in range(3):
            sums[cube, axis] += xyz[row, axis]
        sums[cube, 3] += 1
    for cube in range(cubes):
        for axis in range(3):
            sums[cube, axis] /= sums[cube, 3]
        keys[cube] = _sweep_m(sums[cube, 0], sums[cube, 1], sums[cube, 2])
    means, weights, sweep = np.empty((cubes, 3)), np.empty(cubes, np.int64), np.empty(cubes, np.int64)
    for rank, cube in enumerate(sort_order(keys[:cubes])):
        for axis in range(3):
            means[rank, axis] = sums[cube, axis]
        weights[rank], sweep[rank], slots[cube] = sums[cube, 3], keys[cube], rank
    for index in range(len(rows)):
        cube_of[index] = slots[cube_of[index]]
    return cube_of, means, weights, sweep


@step
def window(sweep: Ints, cube: int, radius_m: float) -> tuple[int, int]:
    """The range of cubes that can lie within a radius of this one."""
    low, high = cube, cube + 1
    while low > 0 and sweep[cube] - sweep[low - 1] <= radius_m + 1:
        low -= 1
    while high < len(sweep) and sweep[high] - sweep[cube] <= radius_m + 1:
        high += 1
    return low, high


@step
def density_peaks(rows: Ints, xyz: Floats) -> tuple[Ints, Floats]:
    """Each row's place, and the places' centres.

    The densest spot not yet taken takes everything within 100 m, so a place cannot grow along a street.
    Its centre is the mean of the points within 50 m of that centre, which stray fixes do not pull.
    """
    cube_of, means, weights, sweep = pool(rows, xyz)
    sparseness = np.empty(len(means), np.int64)
    for cube in range(len(means)):
        sparseness[cube] = -weights[cube]
        other = cube - 1
        while other >= 0 and sweep[cube] - sweep[other] <= CORE_RADIUS_M + 1:
            if within(means, other, means[cube, 0], means[cube, 1], means[cube, 2], CORE_RADIUS_M):
                sparseness[cube] -= weights[other]
                sparseness[other] -= weights[cube]
            other -= 1
    place_of, centres, places = np.empty(len(means), np.int64), np.empty((len(means), 3)), 0
    for peak in sort_order(sparseness):
        if weights[peak] == 0:
            continue
        low, high = window(sweep, peak, PLACE_RADIUS_M + 2 * CORE_RADIUS_M)
        x, y, z = means[peak, 0], means[peak, 1], means[peak, 2]
        for _ in range(2 if sparseness[peak] < -weights[peak] else 0):
            x, y, z = _core_mean(means, weights, low, high, x, y, z)
        for cube in range(low, high):
            if weights[cube] and within(means, cube, x, y, z, PLACE_RADIUS_M):
                place_of[cube], weights[cube] = places, 0
        centres[places, 0], centres[places, 1], centres[places, 2] = x, y, z
        places += 1
    for index in range(len(rows)):
        cube_of[index] = place_of[cube_of[index]]
    return cube_of, centres[:places]


@step
def _core_mean(
    means: Floats, weights: Ints, low: int, high: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    sum_x = sum_y = sum_z = total = 0.0
    for cube in range(low, high):
        if within(means, cube, x, y, z, CORE_RADIUS_M):
            sum_x += weights[cube] * means[cube, 0]
            sum_y += weights[cube] * means[cube, 1]
            sum_z += weights[cube] * means[cube, 2]
            total += weights[cube]
    return sum_x / total, sum_y / total, sum_z / total
