"""How fine each post's location is. A point that is too vague to be one becomes a place tag."""

import polars as pl

from hometown.core.geo import METRES_PER_DEGREE
from hometown.io.posts.schema import PLACE_BOX

VENUE_RADIUS_M = 250.0
"""Of a point that its author chose from a list of places."""
WIDEST_POINT_M = 2_000.0
TOWN_RADIUS_M = 5_000.0

_WEST, _SOUTH, _EAST, _NORTH = map(pl.col, PLACE_BOX)
_WIDTH = (_EAST - _WEST) % 360
BOX_CENTRE = {"lat": (_SOUTH + _NORTH) / 2, "lon": (_WEST + _WIDTH / 2 + 180) % 360 - 180}

# Instagram closes a post with its place, and writes a town as "Doral, Florida".
_CAPTION = r"(?:^|\s)@ (\p{Lu}[^@\n]{0,100}?)(?:\s+https?://\S+)?\s*$"
_NAME = r"\p{Lu}[\p{L}.'’-]*(?: [\p{L}.'’-]+){0,3}"
_TOWN = rf"^{_NAME},(?:\s*…| {_NAME}…?)$"


def radius_of_tag(name: pl.Expr) -> pl.Expr:
    """That of a place on Instagram, by its name."""
    return pl.when(name.str.contains(_TOWN)).then(TOWN_RADIUS_M).otherwise(VENUE_RADIUS_M)


def with_radii(posts: pl.DataFrame) -> pl.DataFrame:
    """The posts with `radius_m`, where the format or the app tells it. The vaguest points become tags."""
    radii: list[pl.Expr] = []
    if "radius_m" in posts.columns:
        radii.append(pl.when(pl.col("radius_m") > 0).then("radius_m"))
    if (tagged := _radii_on_instagram(posts)) is not None:
        radii.append(pl.lit(tagged))
    if not radii:
        return posts
    is_located = pl.any_horizontal(pl.col("lat", "^place_west$").is_not_null())
    posts = posts.with_columns(radius_m=pl.when(is_located).then(pl.max_horizontal(radii)))
    return as_place_tags(posts, pl.col("radius_m") > WIDEST_POINT_M)


def as_place_tags(posts: pl.DataFrame, is_vague: pl.Expr) -> pl.DataFrame:
    """Some posts with a box that reaches `radius_m` from their point, in place of the point."""
    is_vague = is_vague & pl.col("lat").is_not_null()
    if not posts.select(is_vague.any()).item():
        return posts
    posts = posts.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in PLACE_BOX if name not in posts
    )
    lat, lon, up = pl.col("lat"), pl.col("lon"), pl.col("radius_m") / METRES_PER_DEGREE
    across = (up / lat.radians().cos()).clip(upper_bound=179)
    box = (
        (lon - across + 180) % 360 - 180,
        (lat - up).clip(-90),
        (lon + across + 180) % 360 - 180,
        (lat + up),
    )
    return posts.with_columns(
        *(
            pl.when(is_vague).then(edge.clip(upper_bound=most)).otherwise(name).alias(name)
            for name, edge, most in zip(PLACE_BOX, box, (180, 90, 180, 90), strict=True)
        ),
        pl.when(~is_vague.fill_null(False)).then(pl.col("lat", "lon")),
    )


def with_radii_of_boxes(posts: pl.DataFrame) -> pl.DataFrame:
    """A place tag's radius is half its longer side. A box of no size does not tell."""
    if not {*PLACE_BOX} <= {*posts.columns} or not posts["place_west"].count():
        return posts
    side = pl.max_horizontal(_NORTH - _SOUTH, _WIDTH * BOX_CENTRE["lat"].radians().cos())
    radius = pl.when(side > 0).then((side * METRES_PER_DEGREE / 2).round())
    if "lat" in posts.columns:
        radius = pl.when(pl.col("lat").is_null()).then(radius)
    return posts.with_columns(radius_m=pl.coalesce(pl.col("^radius_m$"), radius))


def _radii_on_instagram(posts: pl.DataFrame) -> pl.Series | None:
    has_point = posts["lat"].is_not_null()
    radii = pl.repeat(None, posts.height, dtype=pl.Float64, eager=True)
    if "app" in posts.columns:
        radii = radii.set(
            (has_point & posts["app"].str.contains("(?i)^instagram")).fill_null(False), VENUE_RADIUS_M
        )
    if "text" in posts.columns and posts["text"].dtype == pl.String:
        rows = (has_point & posts["text"].str.contains("@ ", literal=True)).arg_true()
        names = pl.DataFrame({"row": rows, "name": posts["text"][rows].str.extract(_CAPTION)}).drop_nulls()
        radii = radii.scatter(*names.select("row", radius_of_tag(pl.col("name"))))
    return radii if radii.count() else None
