"""Rain records as users download them: each file is read by its format, and tied to the table of stations."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.core.frames import is_path, listed, to_polars
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.io.tables.archives import input_files, list_files
from hometown.io.tables.opening import open_table
from hometown.io.tables.text import MIB, File
from hometown.io.tables.typed import open_frame
from hometown.io.weather import ghcnh, isd_lite, jma, open_meteo, plain
from hometown.io.weather.records import Site, SiteRecords
from hometown.io.weather.stations import StationFinder, read_stations

__all__ = ["read_stations", "read_weather"]

_DOWNLOADS = {"JMA": jma, "Open-Meteo": open_meteo, "GHCNh": ghcnh, "ISD-Lite": isd_lite}
_START_BYTES = 2**14
_MOST_MIB = 1024


def read_weather(sources: Source, stations: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """The records of those `stations` (from `read_stations`) that the files, archives or tables cover.

    One row a measured period: `station`, `time` (its end, in UTC), `hours`, `precip_mm`, and `wet`, which a
    trace makes true. A period that was not measured has no row. A provider's download is read by that
    provider's rules, whatever the options say; they bear on plain tables only.
    """
    finder, ids = StationFinder(stations), pl.Enum(stations["station"])
    by_station: list[tuple[str, pl.DataFrame]] = []
    grid: dict[tuple[float, float], list[pl.DataFrame]] = {}
    unlisted: dict[Site, None] = {}
    for where, read in _sites_in(sources, finder, options):
        if read.site.point and not read.site.names:
            grid.setdefault(read.site.point, []).append(read.records)
        elif (station := finder.find(read.site, where)) is None:
            unlisted[read.site] = None
        else:
            by_station.append((station, read.records))
    points = list(grid)
    served = finder.served_by(points, gauged={station for station, records in by_station if len(records)})
    for station, nearest_first in served.items():
        records = pl.concat(part for point in nearest_first for part in grid[points[point]])
        by_station.append((station, records.unique(["time", "hours"], keep="first", maintain_order=True)))
    idle = set(range(len(points))).difference(*served.values())
    unlisted |= {Site(point=points[point]): None for point in sorted(idle)}
    found = [records for _, records in by_station]
    if unlisted and not found:
        raise InputError(
            f"The weather records miss the stations: they are for {', '.join(map(str, list(unlisted)[:3]))}"
            f"{' and others' * (len(unlisted) > 3)}, which the table of stations does not list. "
            "List them there by the same id or name, with their coordinates."
        )
    if not any(map(len, found)):
        raise InputError("The weather records have no measured amount of rain for any of the stations.")
    owners = pl.Series("station", [station for station, _ in by_station], ids)
    owner = np.repeat(np.arange(len(found), dtype=np.uint32), list(map(len, found)))
    records = pl.concat(found, rechunk=True).insert_column(0, owners.gather(owner))
    _report(records, stations.height, len(unlisted))
    return records


def _sites_in(
    sources: Source, finder: StationFinder, options: ReadOptions
) -> Iterator[tuple[str, SiteRecords]]:
    for source in listed(sources):
        if not is_path(source):
            table = open_frame("The weather table", to_polars(source))
            yield from ((table.name, site) for site in plain.read(table, finder, options))
            continue
        files, passed_over = input_files(source)
        for file in files:
            sites = _read_download(file)
            if sites is None and len(files) > 1 and not plain.recognises(file, options):
                passed_over.append(file.name)
            elif sites is None:
                sites = plain.read(open_table(file, plain.COLUMNS, options), finder, options)
            yield from ((file.name, site) for site in sites or ())
        if passed_over:
            warn(f"Found no weather records in {list_files(passed_over)}")


def _read_download(file: File) -> list[SiteRecords] | None:
    """None if the file is in no provider's format."""
    path = Path(file.name)
    start = file.first_bytes(_START_BYTES)
    if start.startswith(b"PAR1"):
        start = "|".join(open_table(file, {}, {}).header).encode()
    name = next((name for name, provider in _DOWNLOADS.items() if provider.recognises(start)), None)
    if name is None:
        return None
    content = file.first_bytes(_MOST_MIB * MIB + 1)
    if len(content) > _MOST_MIB * MIB:
        raise InputError(
            f"{path}: past the limit of {_MOST_MIB} MiB a download. Get the records year by year."
        )
    try:
        return _DOWNLOADS[name].read(content, path)
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        csv.Error,
        pl.exceptions.PolarsError,
    ) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(
            f"{path}: this {name} file is cut short or was changed ({cause}). Use it as it was downloaded."
        ) from error


def _report(records: pl.DataFrame, stations: int, unlisted: int) -> None:
    recorded, wet = records["station"].n_unique(), int(records["wet"].sum())
    others = f" Left out {unlisted:,} that the table of stations does not list." * bool(unlisted)
    share = wet / records.height
    note(f"Read {records.height:,} weather records, {share:.0%} wet, of {recorded:,} stations.{others}")
    if recorded < stations:
        warn(f"{stations - recorded:,} of the {stations:,} stations have no weather records.")
    if wet == records.height:
        warn(
            "Every weather record is wet. List the dry hours too: an hour with no record is not taken as dry."
        )
