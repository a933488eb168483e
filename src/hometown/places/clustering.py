"""One account's points into places. Positions are Earth-centred metres: the poles and 180° need no care."""

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Floats, Ints
from hometown.core.kernels import natural, step

PLACE_RADIUS_M = 100.0
CORE_RADIUS_M = 50.0

# Points are first pooled in small cubes, so that a crowded spot costs no more than a lone point.
_CUBE_M = 32.0
_FEW_KEYS = 800


@step
def within(xyz: Floats, row: int, x: float, y: float, z: float, radius_m: float) -> bool:
    """Whether a row of positions is within a radius of a point."""
    row = natural(row)
    return (xyz[row, 0] - x) ** 2 + (xyz[row, 1] - y) ** 2 + (xyz[row, 2] - z) ** 2 <= radius_m**2


@step
def sort_order(keys: Ints) -> Ints:
    """A stable argsort. Every sort goes through this one, which is compiled once."""
    return np.argsort(keys, kind="mergesort")


@step
def _sort_small(keys: Ints) -> Ints:
    """The same for keys under 2³¹. Counting the smaller keys, 16 at a time, beats branching on them."""
    if len(keys) > _FEW_KEYS:
        return sort_order(keys)
    padded = (len(keys) + 31) // 32 * 32
    narrow, ranks = np.zeros(padded, np.int32), np.zeros(padded, np.int32)
    for index, key in enumerate(keys):
        narrow[index] = key
    for index in range(len(keys)):
        key = narrow[index]
        for other in range(padded):
            ranks[other] += np.int32(key < narrow[other])
    order, taken = np.empty(len(keys), np.int64), np.zeros(len(keys), np.int32)
    for index in range(len(keys)):  # equal keys share a rank, and follow each other from there
        order[ranks[index] + taken[ranks[index]]] = index
        taken[ranks[index]] += 1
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
    for index in range(len(rows)):
        row, key = natural(rows[index]), 0
        for axis in range(3):
            key = key << 20 | int((xyz[row, axis] + 1e7) * (1 / _CUBE_M))
        slot = natural((key * 0x2545F4914F6CDD1D >> 40) & (size - 1))
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = natural((slot + 1) & (size - 1))
        if not slots[slot]:
            keys[cubes], slots[slot] = key, cubes + 1
            cubes += 1
        cube = cube_of[index] = natural(slots[slot] - 1)
        for axis in range(3):
            sums[cube, axis] += xyz[row, axis]
        sums[cube, 3] += 1
    for cube in range(cubes):
        for axis in range(3):
            sums[cube, axis] /= sums[cube, 3]
        keys[cube] = _sweep_m(sums[cube, 0], sums[cube, 1], sums[cube, 2])
    means, weights, sweep = np.empty((cubes, 3)), np.empty(cubes, np.int64), np.empty(cubes, np.int64)
    for rank, cube in enumerate(_sort_small(keys[:cubes])):
        for axis in range(3):
            means[rank, axis] = sums[cube, axis]
        weights[rank], sweep[rank], slots[cube] = sums[cube, 3], keys[cube], rank
    for index in range(len(rows)):
        cube_of[index] = slots[natural(cube_of[index])]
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
    Its centre is the mean of the points within 50 m of that centre, which stray fixes do not shift.
    """
    cube_of, means, weights, sweep = pool(rows, xyz)
    nearby, has_neighbour = _look_around(means, weights, sweep)
    place_of, centres, places = np.empty(len(means), np.int64), np.empty((len(means), 3)), 0
    # Most cubes stand alone, and are places as they are. The others close ranks, for shorter searches.
    crowded, count = np.empty(len(means), np.int64), 0
    for cube in range(len(means)):
        place_of[cube], crowded[count] = places, cube
        for axis in range(3):
            centres[places, axis] = means[count, axis] = means[cube, axis]
        weights[count], sweep[count], nearby[count] = weights[cube], sweep[cube], -nearby[cube]
        places += not has_neighbour[cube]
        count += has_neighbour[cube]
    sweep = sweep[:count]
    for peak in _sort_small(nearby[:count]):
        if weights[peak] == 0:
            continue
        low, high = window(sweep, peak, PLACE_RADIUS_M + 2 * CORE_RADIUS_M)
        x, y, z = means[peak, 0], means[peak, 1], means[peak, 2]
        for _ in range(2 if -nearby[peak] > weights[peak] else 0):
            x, y, z = _core_mean(means, weights, low, high, x, y, z)
        for cube in range(natural(low), high):
            if (weights[cube] > 0) & within(means, cube, x, y, z, PLACE_RADIUS_M):
                place_of[crowded[cube]], weights[cube] = places, 0
        centres[places, 0], centres[places, 1], centres[places, 2] = x, y, z
        places += 1
    for index in range(len(rows)):
        cube_of[index] = place_of[natural(cube_of[index])]
    return cube_of, centres[:places]


@step
def _look_around(means: Floats, weights: Ints, sweep: Ints) -> tuple[Ints, NDArray[np.bool_]]:
    """The points within 50 m of each cube, and whether another cube is within 100 m."""
    nearby, has_neighbour = np.empty(len(means), np.int64), np.empty(len(means), np.bool_)
    for cube in range(len(means)):
        x, y, z, other = means[cube, 0], means[cube, 1], means[cube, 2], cube - 1
        nearby[cube], has_neighbour[cube] = weights[cube], False
        while other >= 0 and sweep[cube] - sweep[other] <= PLACE_RADIUS_M + 1:
            if within(means, other, x, y, z, PLACE_RADIUS_M):
                is_core = within(means, other, x, y, z, CORE_RADIUS_M)
                nearby[cube] += is_core * weights[other]
                nearby[other] += is_core * weights[cube]
                has_neighbour[cube] = has_neighbour[other] = True
            other -= 1
    return nearby, has_neighbour


@step
def _core_mean(
    means: Floats, weights: Ints, low: int, high: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    sum_x = sum_y = sum_z = total = 0.0
    for cube in range(natural(low), high):
        weight = weights[cube] * within(means, cube, x, y, z, CORE_RADIUS_M)
        sum_x += weight * means[cube, 0]
        sum_y += weight * means[cube, 1]
        sum_z += weight * means[cube, 2]
        total += weight
    return sum_x / total, sum_y / total, sum_z / total
