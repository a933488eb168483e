"""Covering a box with the small boxes that X's `bounding_box:` operator accepts."""

import math

from hometown.core.errors import InputError
from hometown.core.geo import METRES_PER_DEGREE
from hometown.core.options import Box

# X wants each side under 25 miles, which is 40,234 m.
SIDE_M = 40_000
# A tagged place matches only if it lies whole in one tile, so neighbours share a strip.
OVERLAP = 0.25
MOST_TILES = 1000


def tiles(box: Box) -> list[Box]:
    """Tiles that cover the box and nothing else; the box itself when it is small enough."""
    spans = [(box.west, box.east)] if box.west < box.east else [(box.west, 180.0), (-180.0, box.east)]
    side = SIDE_M / METRES_PER_DEGREE
    found = []
    for south, north in _cover(box.south, box.north, side):
        widest_lat = max(south, -north, 0)
        width = side / math.cos(math.radians(widest_lat))
        found += [Box(west, south, east, north) for span in spans for west, east in _cover(*span, width)]
        if len(found) > MOST_TILES:
            raise InputError(
                f"--bbox needs over {MOST_TILES} of the 25-mile boxes that X searches. Check that its order "
                "is west,south,east,north; for a large area, use --country."
            )
    return found


def _cover(low: float, high: float, side: float) -> list[tuple[float, float]]:
    spare = high - low - side
    if spare <= 0:
        return [(low, high)] if low < high else []
    steps = math.ceil(spare / (side * (1 - OVERLAP)))
    starts = [low + spare * step / steps for step in range(steps)]
    return [(start, start + side) for start in starts] + [(high - side, high)]
