"""What figures and pages call each zone. Names and outlines are public, whatever is withheld."""

from typing import Protocol, cast

import h3.api.basic_int as h3
import numpy as np
import polars as pl

from hometown.areas.gazetteer.places import nearest_towns, places
from hometown.areas.gazetteer.zones import WorldZones
from hometown.io.zones import Polygons, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.report.tables import labelled


class _Listed(Protocol):
    """Zones that are no grid have a table of them all."""

    table: pl.DataFrame


def named_zones(zones: Zones, published: pl.Series) -> pl.DataFrame:
    """`key`, `zone` and `label` of every zone. Of a grid only the published cells are listed."""
    if isinstance(zones, Hexagons):
        return _named_cells(published)
    table = zones.with_countries() if isinstance(zones, WorldZones) else cast(_Listed, zones).table
    listed = labelled(table)
    return listed.select("key", "zone", pl.col("label").str.replace_all(r"\p{Cc}", " "))


def wider_names(zones: Zones | None) -> dict[str, str]:
    """By `zone`, the names of the wider places that hold it: its country, or its borough."""
    if isinstance(zones, WorldZones):
        return dict(zip(zones.table["zone"], places()["name"].gather(zones.table["country"]), strict=True))
    if isinstance(zones, Polygons) and (wider := [one for one in zones.groupings if one.dtype == pl.String]):
        names = pl.select(pl.concat_str(wider, separator=" ", ignore_nulls=True)).to_series()
        return dict(zip(zones.table["zone"], names, strict=True))
    return {}


def with_labels(
    table: pl.DataFrame, named: pl.DataFrame, column: str = "zone", to: str = "label"
) -> pl.DataFrame:
    """The table with each row's label. A row that is not a zone keeps its name."""
    return table.with_columns(pl.col(column).replace(named["zone"], named["label"]).alias(to))


def with_cell_names(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The table with names for the hexagons' ids in these columns, for the terminal and for sentences."""
    for column in columns:
        if any(map(_index, table[column])):
            table = with_labels(table, _named_cells(table[column]), column, to=column)
    return table


def _index(cell: str) -> int:
    return int(cell, 16) if len(cell) == 15 and not cell.strip("0123456789abcdef") else 0


def _named_cells(cells: pl.Series) -> pl.DataFrame:
    """A cell goes by its own centre and the nearest town, which may lie outside it."""
    cells = cells.unique().sort().rename("zone")
    cells = cells.filter(np.array([h3.is_valid_cell(_index(cell)) for cell in cells], bool))
    keys = pl.Series("key", map(_index, cells), pl.Int64)
    lat, lon = np.reshape([h3.cell_to_latlng(key) for key in keys], (-1, 2)).T
    towns = nearest_towns(lat, lon)
    digits = 2 if keys.is_empty() or h3.get_resolution(keys[0]) < 8 else 3 + (h3.get_resolution(keys[0]) > 10)
    labels = [
        f"cell near {town} ({y:.{digits}f},\N{NO-BREAK SPACE}{x:.{digits}f})"
        if km < 100
        else f"{y:.{digits}f}, {x:.{digits}f}"
        for town, km, y, x in zip(towns["name"], towns["km"], lat, lon, strict=True)
    ]
    return pl.DataFrame([keys, cells, pl.Series("label", labels, pl.String)])
