"""Published tables written out by hand, over a row of square zones."""

from datetime import date, timedelta

import geopandas
import polars as pl
import shapely

from hometown.api.count import choose_zones
from hometown.report.publication import Publication

MARKUP = '<img src=x onerror="alert(1)">&$x^2$'
EVENT = date(2012, 10, 29)


def squares(names, columns=5, side=0.05):
    corners = [
        (-80.5 + place % columns * side, 25.7 + place // columns * side) for place in range(len(names))
    ]
    shapes = [shapely.box(x, y, x + side, y + side) for x, y in corners]
    return geopandas.GeoDataFrame({"name": names}, geometry=shapes, crs=4326)


def opened(zones):
    return choose_zones(zones, None)


def with_intervals(rows, column="share", half=0.02):
    value = pl.col(column)
    bounds = {f"{column}_low": (value - half).clip(0), f"{column}_high": value + half}
    return pl.DataFrame(rows).with_columns(**bounds)


def count_table(accounts, **more):
    shares = [size / sum(accounts.values()) for size in accounts.values()]
    rows = {"zone": list(accounts), "accounts": [float(size) for size in accounts.values()], "share": shares}
    return with_intervals(rows).with_columns(**more)


def flows_table():
    pairs = [("A", "A", 30, 0.6), ("A", "B", 20, 0.4), ("B", "B", 15, 0.75), ("B", "(outside)", 5, 0.25)]
    return with_intervals(pl.DataFrame(pairs, ["origin", "destination", "accounts", "share"], orient="row"))


def displacement_table():
    """The day after the event is withheld."""
    rows = [
        (zone, str(EVENT + timedelta(day)), 50, 0.3 if day >= 0 else 0.1, 0.1)
        for zone in ("(all)", "A")
        for day in (-2, -1, 0, 2, 3)
    ]
    table = with_intervals(
        pl.DataFrame(rows, ["zone", "period", "accounts", "share", "usual_share"], orient="row")
    )
    return table.with_columns(((pl.col("^share.*$") - 0.1) / 0.9).name.replace("share", "displaced"))


def publication(table, names, *, chart="map", title="Title", min_count=5, **more):
    zones = opened(names if isinstance(names, str) or hasattr(names, "geometry") else squares(names))
    return Publication(table, chart, zones, title, "Subtitle", "We counted.", "Caveat.", min_count, **more)
