"""Zones laid out flat. Polygons' projection and frame depend on the zones alone, so that maps compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import pyproj
import shapely
from matplotlib.path import Path
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats
from hometown.core.geo import distance_m, to_lat_lon, to_xyz_m
from hometown.io.zones.outlines import Shapes, area_m2

_GAP = 0.35
"""Parts lie apart if the gap between them is this share of the reach of three quarters of the map."""
_LEAST_CLUSTER, _FARTHEST = 0.1, 4
"""A cluster stays in the frame if it has this share of the zones, and lies within so many such reaches."""
_MAIN_PART = 0.15
_CONTINENT_M = 6_000_000
_FAR_SIDE_M = 13_000_000
_MOST_INSETS, _MOST_GROUPS, _FEW_BOXES = 12, 6, 3
_USUAL_ASPECT, _TITLE_ROOM = 1.4, 1 / 22
_LARGE_LAND_M2 = 300_000**2
_LEAST_ISLAND, _LEAST_FILL = 0.005, 0.035
"""In a box: an island's area beside the largest, and all the land's beside the box's."""
_DETAIL = 1 / 1_500
_NONE = np.empty(0, object)

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Layout:
    """Each zone's shape on the plane. One that is also enlarged in a box has two."""

    zones: pl.DataFrame
    """`zone` and `label`, in the order of the shapes."""
    shapes: Shapes
    bounds: Floats
    unit: str
    """"m" where a scale bar holds, "degrees" for longitude and latitude, and else empty."""
    insets: dict[str, shapely.Polygon] = field(default_factory=dict)
    """By title, the boxes of remote or enlarged zones, each at a scale of its own."""
    beyond: int = 0
    """How many zones lie outside the frame."""
    land: Shapes = field(default_factory=lambda: _NONE)
    """The countries under and round the zones."""
    edge: shapely.Polygon | None = None
    """Where the map cuts off the land round it, if it does."""
    is_land_withheld: bool = False
    """Whether that land is in zones that are not shown, rather than in none."""
    credit: str = ""

    @property
    def stretch(self) -> float:
        """The length of a unit north over that of a unit east."""
        # A tall frame is given the shape of its temperate part, where most people live.
        south, north = self.bounds[[1, 3]]
        latitude = min(max(abs(south + north) / 2, (north - south) / 3.5), 70)
        return 1 / np.cos(np.radians(latitude)) if self.unit == "degrees" else 1

    @property
    def aspect(self) -> float:
        """The frame's width over its height."""
        width, height = self.bounds[2:] - self.bounds[:2]
        return width / height / self.stretch


class Parts(NamedTuple):
    """Shapes in degrees, as single polygons."""

    polygons: Shapes
    owner: Rows
    area_m2: Floats
    is_main: Bools
    """Of a good size beside its owner's largest."""

    @classmethod
    def of(cls, shapes: Shapes) -> Self:
        polygons, owner = shapely.get_parts(shapes, return_index=True)
        area, largest = area_m2(polygons), np.zeros(len(shapes))
        np.maximum.at(largest, owner, area)
        return cls(polygons, owner, area, area >= _MAIN_PART * largest[owner])

    def weights(self, owners: Rows) -> Floats:
        """The main parts of each of these owners share a weight of 1."""
        main_m2 = self.is_main * self.area_m2
        return np.isin(self.owner, owners) * main_m2 / np.bincount(self.owner, main_m2)[self.owner]

    def flat(self, projection: pyproj.Proj, which: Bools | None = None) -> Shapes:
        """Some or all of the polygons. Those on the far side of an azimuthal projection are None."""
        which = np.ones(len(self.owner), bool) if which is None else which
        if "laea" in projection.srs:
            lon, lat = projection(0, 0, inverse=True)
            which = which & (_reaches_m(self.polygons, lat, lon) < _FAR_SIDE_M)
        flat = np.full(len(which), None)
        flat[which] = shapely.transform(
            shapely.segmentize(self.polygons[which], 2), projection, interleaved=False
        )
        return flat


def projected(
    named: pl.DataFrame, parts: Parts, is_framed: Bools | None = None, land: Parts | None = None
) -> Layout:
    """Equal-area, round some or all zones. Remote ones go into boxes, so as not to shrink the rest."""
    is_framed = np.ones(named.height, bool) if is_framed is None else is_framed
    wanted = np.flatnonzero(is_framed)
    weight, owner, land = parts.weights(wanted), parts.owner, land or Parts.of(_NONE)
    projection, far_m, reach_m = _centred(parts.polygons, weight)
    if reach_m > _CONTINENT_M:
        return on_the_world(named, parts, is_framed, land)
    flat = parts.flat(projection)
    framed = _in_large_clusters(
        flat, weight * (far_m < _FAR_SIDE_M), far_m < _FARTHEST * reach_m, _GAP * reach_m
    )
    groups = _grouped(parts, np.setdiff1d(wanted, owner[framed]), _GAP * reach_m)
    if groups is None:
        if far_m[weight > 0].max() > _CONTINENT_M:
            return on_the_world(named, parts, is_framed, land)
        framed, groups = weight > 0, []
    # North is up in the middle of the frame, which for Russia is far from its usual zone.
    x, y = shapely.total_bounds(flat[framed]).reshape(2, 2).mean(axis=0)
    lon, lat = projection(x, y, inverse=True)
    flat = parts.flat(projection := _azimuthal(lat, lon))
    has_surroundings = len(land.owner) > 0 or len(wanted) < named.height
    frame = _round(shapely.total_bounds(flat[framed]), _USUAL_ASPECT if has_surroundings else 0)
    flat, around = (shapely.clip_by_rect(one, *frame) for one in (flat, land.flat(projection)))
    edge = shapely.box(*frame) if has_surroundings else None
    boxes = _remote_boxes(
        frame, np.r_[flat[~np.isin(owner, np.concatenate([[], *groups]))], edge], len(groups)
    )
    insets = {}
    for group, box in zip(groups, boxes, strict=True):
        is_own = np.isin(owner, group)
        flat[is_own] = _in_box(parts, is_own, box)
        insets[named["label"][int(group[0])] + f" and {len(group) - 1:,} more" * (len(group) > 1)] = box
    bounds = shapely.total_bounds([edge, *flat[framed], *boxes])
    rows, shapes = _simplified(flat, owner, bounds)
    beyond, around = len(np.setdiff1d(wanted, rows)), _simplified(around, land.owner, bounds)[1]
    return Layout(named[rows], shapes, bounds, "m", insets, beyond, around, edge)


def on_the_world(named: pl.DataFrame, parts: Parts, is_framed: Bools, land: Parts) -> Layout:
    """In the Equal Earth projection. The frame leaves out the far ocean, unless a framed zone lies there."""
    projection = pyproj.Proj(proj="eqearth", ellps="WGS84")
    flat, around = parts.flat(projection), land.flat(projection)
    large = np.r_[flat[parts.area_m2 > _LARGE_LAND_M2], around[land.area_m2 > _LARGE_LAND_M2]]
    bounds = shapely.total_bounds(np.r_[flat[is_framed[parts.owner] & parts.is_main], large])
    flat, around = (shapely.clip_by_rect(shapes, *bounds) for shapes in (flat, around))
    rows, shapes = _simplified(flat, parts.owner, bounds)
    return Layout(named[rows], shapes, bounds, "", land=_simplified(around, land.owner, bounds)[1])


def _round(bounds: Floats, least_aspect: float) -> Floats:
    """A frame with a margin round some bounds."""
    corners = bounds.reshape(2, 2)
    size = np.ptp(corners, axis=0) + np.ptp(corners, axis=0).max() / 12
    half = np.array([max(size[0], least_aspect * size[1]), size[1]]) / 2
    return np.r_[corners.mean(axis=0) - half, corners.mean(axis=0) + half]


def _in_box(parts: Parts, is_own: Bools, box: shapely.Polygon) -> Shapes:
    """Remote parts: the largest, and as many others as leave them large enough to see."""
    area = parts.area_m2[is_own]
    projection, far_m, _ = _centred(parts.polygons[is_own], (area == area.max()) * 1.0)
    flat = parts.flat(projection, is_own)[is_own]
    order = np.argsort(far_m, kind="stable")
    is_needed = np.isin(order, _largest(parts.owner[is_own], area))  # so that each zone of a group is seen
    is_counted = (is_needed | (area[order] >= _LEAST_ISLAND * area.max())) & ~shapely.is_missing(flat[order])
    order, is_needed = order[is_counted], is_needed[is_counted]
    corners = shapely.bounds(flat[order])
    bounds = np.c_[np.minimum.accumulate(corners[:, :2]), np.maximum.accumulate(corners[:, 2:])]
    fill = area[order].cumsum() / (bounds[:, 2:] - bounds[:, :2]).max(axis=1) ** 2
    last = np.flatnonzero((fill >= _LEAST_FILL) | is_needed)[-1]
    return shapely.clip_by_rect(_fitted(flat, bounds[last], box, 0.86), *box.bounds)


def _largest(owner: Rows, area: Floats) -> Rows:
    """Each owner's largest part, in the order of the owners."""
    largest_first = np.argsort(-area, kind="stable")
    return largest_first[np.unique(owner[largest_first], return_index=True)[1]]


class Enlargement(NamedTuple):
    """Some zones to draw again in a box, with all that lies between them."""

    title: str
    rows: Rows
    names: pl.Series
    """What the box calls them."""
    share: float
    """Of all the accounts. The box grows with it."""


def enlarged(
    layout: Layout, named: pl.DataFrame, parts: Parts, land: Parts, groups: Sequence[Enlargement]
) -> Layout:
    """The layout with these boxes. Its zones gain `name_here`, for those that are to be named in one."""
    views, sizes = [], []
    for group in groups:
        weight = parts.weights(group.rows)
        projection = _centred(parts.polygons, weight)[0]
        flat = parts.flat(projection)
        own = shapely.total_bounds(flat[weight > 0])
        frame = _round(own, 1.25 * np.ptp(own[::2]) / np.ptp(own[1::2]))  # with room for names beside it
        height = np.ptp(layout.bounds[::2]) * min(0.12 + 0.6 * group.share, 0.42)
        views.append((flat, land.flat(projection), frame))
        sizes.append((height * np.clip(np.ptp(frame[::2]) / np.ptp(frame[1::2]), 1.3, 2), height))
    # A box may hide small islands that have no figure.
    is_shown = layout.zones["accounts"].is_not_null().to_numpy()
    pieces = shapely.get_parts(np.r_[layout.shapes, layout.land])
    shown = Parts.of(layout.shapes[is_shown])
    taken = np.r_[pieces[shapely.area(pieces) > _LARGE_LAND_M2 / 10], shown.polygons[shown.is_main]]
    boxes = _free_boxes(layout.bounds, taken, sizes)
    zones, shapes, lands = [layout.zones], [_outside(layout.shapes, boxes)], [_outside(layout.land, boxes)]
    for group, (flat, around, frame), box in zip(groups, views, boxes, strict=True):
        flat, around = (
            shapely.clip_by_rect(_fitted(one, frame, box, 1), *box.bounds) for one in (flat, around)
        )
        rows, own = _simplified(flat, parts.owner, layout.bounds)
        name = pl.Series(rows).replace_strict(group.rows, group.names, default=None)
        zones.append(named[rows].with_columns(name_here=name))
        shapes.append(own)
        lands.append(_simplified(around, land.owner, layout.bounds)[1])
    is_left, is_land_left = (~shapely.is_empty(np.concatenate(one)) for one in (shapes, lands))
    return replace(
        layout,
        zones=pl.concat(zones, how="diagonal").filter(is_left),
        shapes=np.concatenate(shapes)[is_left],
        bounds=shapely.total_bounds([shapely.box(*layout.bounds), *boxes]),
        insets={group.title: box for group, box in zip(groups, boxes, strict=True)},
        land=np.concatenate(lands)[is_land_left],
    )


def _outside(shapes: Shapes, boxes: Sequence[shapely.Polygon]) -> Shapes:
    """Each shape without its parts that touch a box."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    is_kept = ~shapely.intersects(shapely.multipolygons(boxes), parts)
    return shapely.multipolygons(
        parts[is_kept], indices=owner[is_kept], out=np.full(len(shapes), shapely.MultiPolygon())
    )


def _reaches_m(polygons: Shapes, lat: float, lon: float) -> Floats:
    west, south, east, north = shapely.bounds(polygons).T
    return distance_m([south, south, north, north], [west, east, west, east], lat, lon).max(axis=0)


def _middles(polygons: Shapes) -> Floats:
    west, south, east, north = shapely.bounds(polygons).T
    return to_xyz_m((south + north) / 2, (west + east) / 2)


def _centred(parts: Shapes, weight: Floats) -> tuple[pyproj.Proj, Floats, float]:
    """A projection about the parts' centre, how far each reaches from there, and how far most do."""
    middle = np.quantile(_middles(parts), 0.5, axis=0, weights=weight, method="inverted_cdf")
    lat, lon = map(float, to_lat_lon(middle))
    far_m = _reaches_m(parts, lat, lon)
    over_half_m, most_m = np.quantile(far_m, [0.6, 0.75], weights=weight, method="inverted_cdf")
    reach_m = float(min(most_m, 2 * over_half_m))  # over a quarter of France's regions are overseas
    return _azimuthal(lat, lon), far_m, reach_m


def _azimuthal(lat: float, lon: float) -> pyproj.Proj:
    return pyproj.Proj(proj="laea", lat_0=lat, lon_0=lon, ellps="WGS84")


def _in_large_clusters(flat: Shapes, weight: Floats, is_near: Bools, gap: float) -> Bools:
    """Which weighted parts belong to a cluster whose near parts have a good share of the weight."""
    step, has_weight = gap / 8, weight > 0
    # On a coarse grid, so that many small zones are no more work than a few.
    corners, of_part = np.unique(
        (shapely.bounds(flat[has_weight]) / step).round(), axis=0, return_inverse=True
    )
    boxes = shapely.box(*(corners + np.array([-4, -4, 4, 4])).T)
    clusters = shapely.STRtree(shapely.get_parts(shapely.union_all(boxes)))
    cluster = clusters.nearest(shapely.centroid(boxes))[of_part]
    shares = np.bincount(cluster, (weight * is_near)[has_weight]) / weight[is_near].sum()
    is_large = np.zeros(len(flat), bool)
    is_large[has_weight] = shares[cluster] >= min(_LEAST_CLUSTER, shares.max())
    return is_large


def _grouped(parts: Parts, remote: Rows, gap_m: float) -> list[Rows] | None:
    """The zones for each box: one each if they are few, or else neighbours. None if that takes too many."""
    if len(remote) <= _MOST_INSETS:
        return list(remote[:, None])
    from scipy.cluster.hierarchy import fclusterdata

    largest = _largest(parts.owner, parts.area_m2)[remote]
    # On a coarse grid, so that many small zones are no more work than a few.
    spots, of_zone = np.unique(
        (_middles(parts.polygons[largest]) / gap_m * 4).round(), axis=0, return_inverse=True
    )
    group = fclusterdata(np.r_[spots, spots[:1]], 6, "distance")[of_zone]
    return [remote[group == one] for one in np.unique(group)] if group.max() <= _MOST_GROUPS else None


def _remote_boxes(frame: Floats, taken: Shapes, count: int) -> list[shapely.Polygon]:
    """A row of boxes: in a blank corner if they are few, and else below the frame."""
    size = np.ptp(frame.reshape(2, 2), axis=0)
    step = min(max(size[0], _USUAL_ASPECT * size[1]) / max(count, 1), size.max() / 6.5)
    left, top = frame[::2].mean() - step * count / 2, frame[1] - 1.3 * size.max() * _TITLE_ROOM
    if 0 < count <= _FEW_BOXES:
        left, _, _, top = _free_boxes(frame, taken, [(step * count, 0.75 * step)])[0].bounds
    lefts = left + step * np.arange(count)
    return list(shapely.box(lefts, top - 0.75 * step, lefts + 0.93 * step, top))


def _free_boxes(frame: Floats, taken: Shapes, sizes: Sequence[tuple[float, float]]) -> list[shapely.Polygon]:
    """A box of each size on blank ground along the frame's foot, where it adds least, and else leftmost."""
    boxes: list[shapely.Polygon] = []
    room = np.ptp(frame.reshape(2, 2), axis=0).max() * _TITLE_ROOM
    foot, tree = frame[1], shapely.STRtree(taken)
    for size in map(np.array, sizes):
        left = np.linspace(frame[0] - size[0] - room, frame[2] - size[0], 80)
        corners = np.stack(
            np.meshgrid(left, np.linspace(foot - size[1] - 1.5 * room, foot, 20)), axis=-1
        ).reshape(-1, 2)
        options = np.c_[corners, corners + size]
        needed = shapely.box(*(options + room * np.array([-0.25, -0.25, 0.25, 1])).T)
        width, height = (np.maximum(options[:, 2:], frame[2:]) - np.minimum(corners, frame[:2])).T
        cost = (
            np.maximum(width, _USUAL_ASPECT * height)
            + (width + height) / 4
            + (corners[:, 0] - frame[0]) / 100
        )
        cost[tree.query(needed, "intersects")[0]] = np.inf
        for box in boxes:
            cost[(options[:, 0] < box.bounds[2] + room / 4) & (options[:, 2] > box.bounds[0] - room / 4)] = (
                np.inf
            )
        boxes.append(shapely.box(*options[cost.argmin()]))
        frame = shapely.total_bounds([shapely.box(*frame), boxes[-1]])
    return boxes


def _fitted(flat: Shapes, bounds: Floats, box: shapely.Polygon, fill: float) -> Shapes:
    """The shapes, moved so that these bounds fill so much of the box."""
    own, room = bounds.reshape(2, 2), np.reshape(box.bounds, (2, 2))
    scale = fill * (np.ptp(room, axis=0) / np.ptp(own, axis=0)).min()
    return shapely.transform(flat, lambda points: (points - own.mean(axis=0)) * scale + room.mean(axis=0))


def _simplified(flat: Shapes, owner: Rows, bounds: Floats) -> tuple[Rows, Shapes]:
    """The owners that have a part on the map, and their shapes, less what is too small to see."""
    parts, source = shapely.get_parts(flat, return_index=True)
    detail, area, owner = _DETAIL * (bounds[2:] - bounds[:2]).max(), shapely.area(parts), owner[source]
    largest = np.zeros(owner.max(initial=0) + 1)
    np.maximum.at(largest, owner, area)
    is_kept = (area > 0) & (area >= np.minimum(largest[owner], detail**2))
    rows, group = np.unique(owner[is_kept], return_inverse=True)
    return rows, shapely.multipolygons(shapely.simplify(parts[is_kept], detail), indices=group)


def in_degrees(named: pl.DataFrame, outlines: Shapes) -> Layout:
    """A grid's cells in longitude and latitude, so that the axes can say where the map is."""
    if named.is_empty():
        return Layout(named, _NONE, np.array([0.0, 0, 2, 1]), "")
    accounts = named["accounts"].to_numpy() + 1e-9
    largest_parts = np.array([max(shapely.get_parts(shape), key=shapely.area) for shape in outlines], object)
    _, far_m, reach_m = _centred(largest_parts, accounts)
    # A few stray cells are left out of a grid's frame, unless they hold a twentieth of the accounts.
    framed = far_m <= 3 * reach_m
    if accounts[~framed].sum() > accounts.sum() / 20:
        framed[:] = True
    if np.ptp(shapely.total_bounds(outlines[framed])[::2]) > 300 and far_m[framed].max() < _CONTINENT_M:
        outlines = shapely.transform(outlines, lambda x, y: (x % 360, y), interleaved=False)  # across 180°
    bounds = shapely.total_bounds(outlines[framed])
    bounds = bounds + np.array([-1, -1, 1, 1]) * 0.06 * (bounds[2:] - bounds[:2]).max()
    return Layout(named.filter(framed), outlines[framed], bounds, "degrees", beyond=int((~framed).sum()))


def as_paths(shapes: Shapes) -> list[Path]:
    """Polygons as Matplotlib draws them, holes included."""
    parts, owner = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    codes = np.where(np.diff(ring, prepend=-1) != 0, Path.MOVETO, Path.LINETO)
    codes[np.diff(ring, append=-1) != 0] = Path.CLOSEPOLY
    ends = np.searchsorted(owner[part][ring], np.arange(1, len(shapes)))
    return [Path(*pair) for pair in zip(np.split(points, ends), np.split(codes, ends), strict=True)][
        : len(shapes)
    ]
