"""The `--known` table of homes."""

from dataclasses import replace

import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.options import ReadOptions, Source
from hometown.io.tables import LAT_ALIASES, LON_ALIASES, USER_ALIASES, Column, read_table

_COLUMNS = {
    "user": Column("id", (*USER_ALIASES, "id")),
    "lat": Column("degrees", ("home_lat", "home_latitude", *LAT_ALIASES)),
    "lon": Column("degrees", ("home_lon", "home_lng", "home_longitude", *LON_ALIASES)),
}
_DIVISIONS = {
    "region": Column("text", ("region_code", "state", "state_code", "province", "canton", "admin1"), False),
    "country": Column("text", ("country_code", "nation"), False),
}


def read_known_homes(source: Source, options: ReadOptions) -> pl.DataFrame:
    """`user`, `lat`, `lon`, one row an account. Empty coordinates: it never posts from home."""
    return _checked(read_table(source, _COLUMNS, options, what="table of known homes"), source)


def read_known_areas(source: Source, options: ReadOptions) -> pl.DataFrame:
    """The same with `region` and `country`, which a table may give in place of the point."""
    optional = {name: replace(column, required=name == "user") for name, column in _COLUMNS.items()}
    homes = read_table(source, optional | _DIVISIONS, options, what="table of known homes")
    if homes.width == 1:
        raise InputError("--known needs `lat` and `lon`, or `region`, or `country`, beside `user`.")
    schema = {"user": str, "lat": float, "lon": float, "region": str, "country": str}
    homes = pl.concat([pl.DataFrame(schema=schema), homes], how="diagonal")
    return _checked(homes.with_columns(pl.when(pl.col("lat").is_null()).then(pl.col(*_DIVISIONS))), source)


def _checked(homes: pl.DataFrame, source: Source) -> pl.DataFrame:
    homes = homes.filter(pl.any_horizontal(pl.all().is_not_null())).unique(maintain_order=True)
    lat, lon = pl.col("lat"), pl.col("lon")
    faults = {
        "have no `user`": pl.col("user").is_null(),
        "have only one of `lat` and `lon`; give both, or neither": lat.is_null() != lon.is_null(),
        "have impossible coordinates; check that `lat` and `lon` are not swapped": (
            (lat.abs() > 90) | (lon.abs() > 180)
        ),
        "lie at (0, 0); remove those whose home is not known": (lat == 0) & (lon == 0),
        "give a second, different home for an account; keep one": ~pl.col("user").is_first_distinct(),
    }
    for fault, rows in faults.items():
        if count := homes.select(rows.sum()).item():
            name = source if is_path(source) else "The table"
            raise InputError(f"{name}: {count:,} of the {homes.height:,} known homes {fault}.")
    return homes
