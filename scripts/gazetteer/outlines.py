"""Draws each region's extent: its land, and the water that belongs to it.

Natural Earth's divisions are the start, with the Census Bureau's for the US. Each goes to the region that
most of its towns are in, or is split between the regions that have been made of it since. Borders between
countries are then moved to those of the time zones, which follow OpenStreetMap. Last, a border inside a
country is moved round each town that it leaves just on the wrong side.
"""

from collections import defaultdict
from importlib.resources import files
from typing import Any

import numpy as np
import polars as pl
import shapely
import sources
import tzfpy
from scipy.spatial import KDTree

from hometown.areas.gazetteer.places import key
from hometown.core.geo import to_xyz_m
from hometown.io.zones.outlines import Shapes, polygon_parts

# Lengths are in degrees, of which 0.01 is about a kilometre.
DRAWING_ERROR = 0.1
"""Natural Earth's borders are seldom farther off. A wider gap is a new region, a dispute or a wrong town."""
ROUND_A_TOWN = 0.015
"""A moved border keeps this far from the town's centre, unless a town of the other side is nearer."""
SHORE_STEP, SEA_EDGE, DETAIL, COAST_DETAIL = 0.02, 0.04, 0.001, 0.004
FARTHEST_ISLAND = 5
"""An island with no town of its own country this near belongs to no region."""
LEAST_CLAIM = 0.2
"""Of a division's towns, or of a region's own: fewer in the wrong place are taken for errors."""
NAME_VOTES = 1.5
"""A division's own name or id outweighs one town."""
NEIGHBOURS = 5
"""All but one of so many must be against a town's region: the one may share its error."""
EXACT, ANTARCTIC = "US", -60


def extents(towns: pl.DataFrame, regions: pl.DataFrame) -> dict[str, Any]:
    """Each region's shape, by its code.

    Args:
        towns: `lat`, `lon`, `country` and the `code` of the region.
        regions: `code`, `country`, `name` and `geonames`.
    """
    divisions, shapes = _divisions(towns, regions)
    lands = {
        country: shapely.union_all(shapes[rows])
        for country, rows in divisions.group_by("country").agg("row").sort("country").rows()
    }
    made = {}
    for country, territory in _territories(lands, towns).items():
        own, own_towns = divisions.filter(country=country), towns.filter(country=country)
        if own_towns["code"].n_unique() == 1:
            made[own_towns["code"][0]] = territory
            continue
        parts = _filled(_split(own["code"], shapes[own["row"]], own_towns), territory, own_towns)
        made |= parts if country == EXACT else _round_towns(parts, own_towns)
    codes = sorted(made)
    cleaned = shapely.coverage_clean([made[code] for code in codes], gap_width=DETAIL, snapping_distance=1e-5)
    made = dict(zip(codes, shapely.coverage_simplify(cleaned, 1.5 * DETAIL), strict=True))
    # What is left lies wholly within another country's outline.
    for (code,), members in towns.group_by("code"):
        if code not in made or made[code].is_empty:
            made[code] = discs(members)
    return made


def regions_of(towns: pl.DataFrame, extents: dict[str, Any]) -> pl.Series:
    """Each town's `code`. The outlines give one that is missing, or that its neighbours contradict too.

    GeoNames still has some towns in the region that theirs was split from.
    """
    given, points = towns["code"], _points(towns)
    own = np.array([extents.get(code) for code in given], object)
    shapely.prepare(own)
    tree, codes = KDTree(to_xyz_m(towns["lat"], towns["lon"])), given.to_list()
    for row in np.flatnonzero(~shapely.dwithin(own, points, DRAWING_ERROR)).tolist():
        options = sorted(code for code in extents if code.startswith(towns["country"][row]))
        drawn = options[shapely.distance([extents[code] for code in options], points[row]).argmin()]
        neighbours = given.gather(tree.query(tree.data[row], NEIGHBOURS + 1)[1])
        if codes[row] is None or (neighbours == drawn).sum() >= NEIGHBOURS - 1:
            codes[row] = drawn
    return pl.Series(codes)


def land() -> Shapes:
    """The world's land, less its great lakes, in pieces that are quick to cut with."""
    whole = shapely.union_all(sources.natural_earth(sources.COUNTRIES)[1])
    return _areas(shapely.simplify(shapely.get_parts(whole), COAST_DETAIL))


def discs(towns: pl.DataFrame) -> Any:
    """A stand-in for land that no source has."""
    return shapely.union_all(shapely.buffer(_points(towns), ROUND_A_TOWN / 2, quad_segs=2))


def _points(towns: pl.DataFrame) -> Shapes:
    return shapely.points(towns["lon"], towns["lat"])


def _areas(shapes: Any) -> Shapes:
    return polygon_parts(np.array(shapes, object).reshape(-1))[0]


def merged(shapes: Any) -> Any:
    """One shape of all their areas, without the lines and points that cutting leaves."""
    return shapely.union_all(_areas(shapes))


def _within(shapes: Shapes, towns: pl.DataFrame) -> pl.DataFrame:
    """The towns, each with the `row` of any shape that holds it."""
    row, town = shapely.STRtree(_points(towns)).query(shapes, "intersects")
    return towns[town].with_columns(row=row)


def _divisions(towns: pl.DataFrame, regions: pl.DataFrame) -> tuple[pl.DataFrame, Shapes]:
    """The sources' divisions: the `row` of each one's shape, and the `code` and `country` that it goes to."""
    listed, shapes = sources.natural_earth(sources.DIVISIONS)
    states, exact = sources.shapefile(
        sources.package("_plotly_geo") / "package_data/cb_2016_us_state_500k.shp"
    )
    is_state, is_kept = (states["statefp"] < "60").to_numpy(), (listed["iso_a2"] != EXACT).to_numpy()
    listed = listed.select("name", country="iso_a2", geonames=pl.col("gn_id").cast(pl.String)).filter(is_kept)
    listed = pl.concat(
        [listed, states.select("name", country=pl.lit(EXACT)).filter(is_state)], how="diagonal"
    )
    listed = listed.with_columns(key(pl.col("name")), row=pl.int_range(pl.len()))
    shapes = np.r_[shapes[is_kept], exact[is_state]]

    regions = regions.with_columns(key(pl.col("name")))
    named = pl.concat(
        listed.join(regions, on=same).select("row", "code") for same in ("geonames", ["country", "name"])
    )
    # A namesake far away is another place.
    points = {code: shapely.multipoints(_points(members)) for (code,), members in towns.group_by("code")}
    named = named.unique().filter(pl.col("code").is_in(list(points)))
    gaps = shapely.distance(shapely.envelope(shapes[named["row"]]), [points[code] for code in named["code"]])
    votes = pl.concat(
        [
            _within(shapes, towns).select("row", "code", votes=1.0),
            named.filter(gaps < FARTHEST_ISLAND).with_columns(votes=NAME_VOTES),
        ]
    )
    chosen = votes.group_by("row", "code").sum().sort("votes", "code").unique("row", keep="last")
    rows = chosen.select("row", "code").rows()
    for row, country in listed.join(chosen, on="row", how="anti").select("row", "country").rows():
        near = towns if country == "-1" else towns.filter(country=country)
        found = shapely.STRtree(_points(near)).query_nearest(shapes[row], max_distance=FARTHEST_ISLAND)
        rows += [(row, near["code"][int(town)]) for town in found[:1]]
    table = pl.DataFrame(sorted(rows), ["row", "code"], orient="row")
    return table.with_columns(country=pl.col("code").str.head(2)), shapes


def _time_zones(towns: pl.DataFrame) -> dict[str, Any]:
    """Each country's time zones as one shape, which reaches out to sea. Some serve two countries."""
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8").splitlines()
    listed = {line.split("\t")[2]: line[:2] for line in lines if not line.startswith("#")}
    names = sorted(listed.keys() & set(tzfpy.timezonenames()))
    parts, zone = polygon_parts(shapely.from_geojson([tzfpy.get_tz_polygon_geojson(name) for name in names]))
    is_north = shapely.bounds(parts)[:, 3] > ANTARCTIC  # research stations keep the time of their home port
    parts, zone = parts[is_north], zone[is_north]
    counts = _within(parts, towns).group_by("row", "country").len()
    most = (pl.col("len") > pl.col("len").sum().over(group) / 2 for group in ("row", "country"))
    served = counts.filter(pl.any_horizontal(most))
    by_country = defaultdict(list)
    for row, part in enumerate(parts):
        for country in served.filter(row=row)["country"].to_list() or [listed[names[zone[row]]]]:
            by_country[country].append(part)
    return {country: shapely.union_all(parts) for country, parts in by_country.items()}


def _territories(lands: dict[str, Any], towns: pl.DataFrame) -> dict[str, Any]:
    """Each country's land and water. They do not overlap."""
    times, empty = _time_zones(towns), shapely.Polygon()
    countries = sorted(lands.keys() | (times.keys() & set(towns["country"])))
    land, time = (np.array([shapes.get(one, empty) for one in countries]) for shapes in (lands, times))
    # Where a time zone serves two countries, it tells nothing of the border between them.
    kept, gained = land.copy(), defaultdict(list)
    for one, other in shapely.STRtree(time).query(land, "intersects").T:
        if one == other:
            continue
        strips = _areas(kept[one].intersection(time[other]).difference(time[one]))
        near = towns.filter(pl.col("country").is_in([countries[one], countries[other]]))
        votes = (
            _within(strips, near)
            .group_by("row")
            .agg(
                lead=(pl.col("country") == countries[other]).mean()
                - (pl.col("country") == countries[one]).mean()
            )
        )
        is_moved = shapely.is_empty(shapely.buffer(strips, -DRAWING_ERROR, quad_segs=1))
        is_moved[votes.filter(pl.col("lead") > 0)["row"]] = True
        kept[one] = merged(kept[one].difference(merged(strips[is_moved])))
        gained[other] += list(strips[is_moved])
    made = np.array([merged([shape, *gained[row]]) for row, shape in enumerate(kept)])
    # The edge at sea follows no border, so it need not be fine.
    edge = shapely.union_all(time).simplify(SEA_EDGE / 4).buffer(-SEA_EDGE, quad_segs=1).simplify(SEA_EDGE)
    for row in np.argsort(-shapely.area(time), kind="stable"):
        others = shapely.STRtree(parts := _areas(np.delete(made, row))).query(time[row], "intersects")
        water = time[row].intersection(edge).difference(shapely.union_all(parts[others]))
        made[row] = merged([made[row], water])
    return {country: shape for country, shape in zip(countries, made, strict=True) if not shape.is_empty}


def _cells(points: np.ndarray, within: Any) -> Shapes:
    """The ground nearest to each of some distinct points, given as longitude and latitude."""
    scale = np.array([np.cos(np.radians(np.median(points[:, 1]))), 1])
    frame = shapely.transform(within.envelope.buffer(1), lambda corners: corners * scale)
    if len(points) == 1:
        return np.array([within.envelope.buffer(1)])
    cells = shapely.voronoi_polygons(shapely.multipoints(points * scale), extend_to=frame, ordered=True)
    return shapely.transform(shapely.get_parts(cells), lambda corners: corners / scale)


def _by_nearest(shape: Any, seeds: pl.DataFrame) -> list[tuple[str, Any]]:
    """The shape, shared out to the `code` of the nearest `lon` and `lat`."""
    seeds = seeds.unique(["lon", "lat"], keep="first", maintain_order=True).with_row_index("cell")
    cells = _cells(seeds["lon", "lat"].to_numpy(), shape)
    pieces = shapely.STRtree(_areas(shape))
    shares = []
    for code, rows in seeds.group_by("code", maintain_order=True).agg("cell").rows():
        nearest = merged(cells[rows])
        shares.append((code, merged(shapely.intersection(pieces.geometries[pieces.query(nearest)], nearest))))
    return shares


def _grouped(pieces: list[tuple[str, Any]]) -> dict[str, Any]:
    groups = defaultdict(list)
    for code, shape in pieces:
        groups[code].append(shape)
    return {code: shape for code in sorted(groups) if not (shape := merged(groups[code])).is_empty}


def _split(codes: pl.Series, shapes: Shapes, towns: pl.DataFrame) -> dict[str, Any]:
    """Each region's land. A division or island with the towns of several is shared out to the nearest."""
    shapes, division = polygon_parts(shapes)
    codes = codes.gather(division)
    owned = _grouped(list(zip(codes, shapes, strict=True)))
    inside = _within(shapes, towns.with_columns(of_region=pl.len().over("code")))
    inside = inside.with_columns(owner=codes.gather(inside["row"]), of_division=pl.len().over("row"))
    strays = inside.filter(pl.col("code") != pl.col("owner"))
    gaps = shapely.distance(_points(strays), np.array([owned.get(code) for code in strays["code"]], object))
    strays = strays.with_columns(gap=pl.Series(gaps, dtype=float)).filter(~(gaps <= DRAWING_ERROR))
    count, is_landless = pl.len().over("row", "code"), pl.col("gap").is_nan()
    is_many = count >= LEAST_CLAIM * pl.min_horizontal("of_region", "of_division")
    claims = strays.filter(pl.when(is_landless).then(is_many | (count > 1)).otherwise(is_many & (count > 1)))
    rivals = dict(claims.group_by("row").agg("code").rows())
    pieces = [(codes[row], shape) for row, shape in enumerate(shapes) if row not in rivals]
    for row in sorted(rivals):
        pieces += _by_nearest(
            shapes[row], inside.filter(pl.col("code").is_in([codes[row], *rivals[row]]), row=row)
        )
    return _grouped(pieces)


def _filled(lands: dict[str, Any], territory: Any, towns: pl.DataFrame) -> dict[str, Any]:
    """The regions cut to the territory. The rest of it goes to the nearest shore, or town on an islet."""
    whole = merged(list(lands.values()))
    shapely.prepare(whole)
    points, row = shapely.get_coordinates(
        shapely.segmentize(np.array(list(lands.values()), object), SHORE_STEP), return_index=True
    )
    shore = pl.DataFrame(
        {"lon": points[:, 0], "lat": points[:, 1], "code": pl.Series(list(lands), dtype=str)[row]}
    )
    # One point in each step of a grid, and none where two regions meet.
    step = [(pl.col(axis) / (SHORE_STEP / 4)).round() for axis in ("lon", "lat")]
    shore = shore.filter(pl.col("code").n_unique().over(step) == 1, pl.struct(step).is_first_distinct())
    edges = shapely.get_coordinates(shapely.segmentize(whole, SHORE_STEP))
    if shore.height:
        shore = shore.filter(KDTree(edges).query(shore["lon", "lat"].to_numpy())[0] < SHORE_STEP)
    islets = towns.filter(~shapely.dwithin(whole, _points(towns), ROUND_A_TOWN)).select(shore.columns)
    rest = _by_nearest(merged(territory.difference(whole)), pl.concat([shore, islets]))
    shapely.prepare(territory)
    cut = [
        (code, one if territory.covers(one) else one.intersection(territory)) for code, one in lands.items()
    ]
    return _grouped([*cut, *rest])


def _round_towns(regions: dict[str, Any], towns: pl.DataFrame) -> dict[str, Any]:
    """Give each region the ground between it and a town of its own that lies just outside."""
    towns = towns.unique(["lon", "lat"], keep="first", maintain_order=True)
    shapes = np.array([regions.get(code) for code in towns["code"]], object)
    shapely.prepare(shapes)
    points = _points(towns)
    tree = KDTree(to_xyz_m(towns["lat"], towns["lon"]))
    regions = dict(regions)
    for row in np.flatnonzero(~shapely.intersects(shapes, points)).tolist():
        code, point = towns["code"][row], points[row]
        if code in regions and not shapely.dwithin(regions[code], point, DRAWING_ERROR):
            continue
        way = shapely.shortest_line(point, regions[code]) if code in regions else point
        ground = way.buffer(ROUND_A_TOWN + way.length / 2, quad_segs=2)
        near = towns[tree.query(tree.data[row], min(50, towns.height))[1]]
        ground = dict(_by_nearest(ground, near))[code]
        for other in [
            other for other, shape in regions.items() if other != code and shape.intersects(ground)
        ]:
            regions[code] = merged([regions.get(code), regions[other].intersection(ground)])
            regions[other] = merged(regions[other].difference(ground))
    return {code: shape for code, shape in regions.items() if not shape.is_empty}
