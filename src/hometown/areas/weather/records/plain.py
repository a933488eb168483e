"""A plain table of station, time and amount."""

import polars as pl

from hometown.areas.weather.records.reading import Reading, Site, periods
from hometown.areas.weather.records.stations import StationFinder
from hometown.core.options import ReadOptions, Source
from hometown.core.tables import Column, read_table


def read(source: Source, finder: StationFinder, options: ReadOptions, where: object) -> list[Reading]:
    """Each station's records."""
    columns = {"station": Column("id"), "time": Column("time"), "precip_mm": Column("number")}
    table = read_table(source, columns, options, what="weather table")
    return [
        Reading(Site((str(name),)), periods(rows, end=pl.col("time"), hours=1, mm=pl.col("precip_mm")))
        for (name,), rows in table.partition_by("station", as_dict=True).items()
    ]
