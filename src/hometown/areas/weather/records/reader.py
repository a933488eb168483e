"""Reads each file of rain records by its format, and ties the records to the stations."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from hometown.areas.weather.records import ghcnh, isd_lite, jma, open_meteo, plain
from hometown.areas.weather.records.reading import Reading, Site
from hometown.areas.weather.records.stations import StationFinder
from hometown.core.errors import InputError
from hometown.core.files import find_files
from hometown.core.frames import is_path, listed
from hometown.core.notes import note, warn
from hometown.core.options import ReadOptions, Source

_DOWNLOADS = {"JMA": jma, "Open-Meteo": open_meteo, "GHCNh": ghcnh, "ISD-Lite": isd_lite}
_START_BYTES = 2**14


def read_weather(sources: Source, stations: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    """The records of those `stations` (from `read_stations`) that the files, folders, globs or tables cover.

    One row a measured period: `station`, `time` (its end, in UTC), `hours`, `precip_mm`, and `wet`, which a
    trace makes true. A period that was not measured has no row. A provider's download is read by that
    provider's rules, whatever the options say; they bear on plain tables only.
    """
    finder, ids = StationFinder(stations), pl.Enum(stations["station"])
    found, unlisted = [], dict[Site, None]()
    for where, reading in _readings(sources, finder, options):
        if (station := finder.find(reading.site, where)) is None:
            unlisted[reading.site] = None
        else:
            found.append(reading.records.select(pl.lit(station, ids).alias("station"), pl.all()))
    if unlisted and not found:
        raise InputError(
            f"The weather records miss the stations: they are for {', '.join(map(str, list(unlisted)[:3]))}"
            f"{' and others' * (len(unlisted) > 3)}, which the table of stations does not list. "
            "List them there by the same id or name, with their coordinates."
        )
    if not any(map(len, found)):
        raise InputError("The weather records have no measured amount of rain for any of the stations.")
    records = pl.concat(found, rechunk=True)
    _report(records, stations.height, len(unlisted))
    return records


def _readings(
    sources: Source, finder: StationFinder, options: ReadOptions
) -> Iterator[tuple[object, Reading]]:
    for source in listed(sources):
        for item in find_files(source) if is_path(source) else [source]:
            where = item if is_path(item) else "The weather table"
            readings = _read_download(item) if is_path(item) else None
            for reading in plain.read(item, finder, options, where) if readings is None else readings:
                yield where, reading


def _read_download(path: Path) -> list[Reading] | None:
    """None if the file is in no provider's format."""
    name = "weather"
    try:
        start = _start_of(path)
        for name, provider in _DOWNLOADS.items():  # noqa: B007
            if provider.recognises(start):
                return provider.read(_content(path), path)
    except InputError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: could not be read: {getattr(error, 'strerror', None) or error}."
        ) from error
    except (ValueError, LookupError, TypeError, csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path}: this {name} file is cut short or was changed ({cause}). Use it as it was downloaded."
        ) from error
    return None


def _start_of(path: Path) -> bytes:
    if path.suffix.lower() == ".parquet":
        return "|".join(pl.read_parquet_schema(path)).encode()
    return _content(path, _START_BYTES)


def _content(path: Path, size: int = -1) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(size)


def _report(records: pl.DataFrame, stations: int, unlisted: int) -> None:
    recorded, wet = records["station"].n_unique(), int(records["wet"].sum())
    others = f" Left out {unlisted:,} that the table of stations does not list." * bool(unlisted)
    note(
        f"Read {records.height:,} weather records, {wet / records.height:.0%} wet, of {recorded:,} stations.{others}"
    )
    if recorded < stations:
        warn(f"{stations - recorded:,} of the {stations:,} stations have no weather records.")
    if wet == records.height:
        warn(
            "Every weather record is wet. List the dry hours too: an hour with no record is not taken as dry."
        )
