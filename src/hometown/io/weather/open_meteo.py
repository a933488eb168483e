"""Open-Meteo's CSV and JSON, at any time step, for one location or several."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.io.weather.records import MM_AN_INCH, Site, SiteRecords, clock_times, periods, rows_of

# A download of several weather models adds each model's name to the variable's.
_AMOUNT = re.compile(r"(precipitation|rain|showers)(_sum)?(?!_(?:probability|hours|type|spread))(_\w+)?")
_NAME_AND_UNIT = re.compile(r"(\w*)\s*(?:\((.*)\))?")
_LONGEST_STEP_HOURS = 6

Location = Mapping[str, Any]


class _Section(NamedTuple):
    """One location's variables at one time step, such as `hourly` or `daily`."""

    columns: Mapping[str, Any]
    units: Mapping[str, str | None]


def recognises(start: bytes) -> bool:
    """Whether a file that starts so has this format."""
    return b"utc_offset_seconds" in start.lower()


def read(content: bytes, path: Path) -> list[SiteRecords]:
    """An amount fell in the step before its time, or on its date, at the file's offset."""
    text = content.decode("utf-8-sig")
    locations = _from_json(text) if text.lstrip().startswith(("{", "[")) else _from_csv(text)
    remarks: dict[str, None] = {}
    sites = [
        SiteRecords(_site(place), _records(place, sections, path, remarks)) for place, sections in locations
    ]
    for remark in remarks:
        warn(f"{path}: {remark}")
    return sites


def _from_json(text: str) -> Iterator[tuple[Location, list[_Section]]]:
    parsed = json.loads(text)
    for place in parsed if isinstance(parsed, list) else [parsed]:
        steps = [step for step in place if f"{step}_units" in place and step != "current"]
        yield place, [_Section(place[step], place[f"{step}_units"]) for step in steps]


def _from_csv(text: str) -> Iterator[tuple[Location, list[_Section]]]:
    """A block of locations comes first, then any `current` weather, then a block for each time step."""
    (_, places), *blocks = _blocks(text)
    if len(blocks) > 1 and blocks[0][1].height == places.height:
        del blocks[0]
    for place in places.to_dicts():
        mine = pl.col("location_id") == place["location_id"] if "location_id" in place else pl.lit(True)
        yield place, [_Section(block.filter(mine).to_dict(), units) for units, block in blocks]


def _blocks(text: str) -> Iterator[tuple[dict[str, str], pl.DataFrame]]:
    rows = rows_of(text, marker="utc_offset_seconds")
    starts = [
        number for number, row in enumerate(rows) if {"latitude", "time"} & {cell.lower() for cell in row}
    ]
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        named = [_NAME_AND_UNIT.match(cell.lower()) for cell in rows[start]]
        found = {match[1]: (column, match[2]) for column, match in enumerate(named) if match and match[1]}
        cells = {name: [row[column] for row in rows[start + 1 : stop]] for name, (column, _) in found.items()}
        yield (
            {name: unit for name, (_, unit) in found.items()},
            pl.DataFrame(cells, dict.fromkeys(cells, pl.String)),
        )


def _site(location: Location) -> Site:
    return Site(point=(float(location["latitude"]), float(location["longitude"])))


def _records(place: Location, sections: list[_Section], path: Path, remarks: dict[str, None]) -> pl.DataFrame:
    """The finest time step, and coarser ones for the time that it does not cover."""
    steps = []
    for section in sections:
        if (mm := _amounts(section, remarks)) is not None:
            table = _periods(section, int(float(place["utc_offset_seconds"]))).with_columns(mm=mm)
            steps.append(periods(table, end=pl.col("end"), hours=pl.col("hours"), mm=pl.col("mm")))
    if not steps:
        raise InputError(f"{path}: no rain in this Open-Meteo file. Download it with `precipitation` ticked.")
    records, *coarser = sorted(steps, key=lambda step: step.select(pl.min("hours").fill_null(24)).item())
    middle = pl.col("time") - pl.duration(minutes=pl.col("hours") * 30)
    for step in coarser:
        covered = middle.is_between(pl.lit(records["time"]).min(), pl.lit(records["time"]).max())
        records = pl.concat([records, step.filter(~covered.fill_null(False))])
    return records


def _amounts(section: _Section, remarks: dict[str, None]) -> pl.Series | None:
    """In millimetres, from the first model that has a value."""
    models: dict[str, dict[str, pl.Series]] = {}
    for name, values in section.columns.items():
        if found := _AMOUNT.fullmatch(name):
            amounts = pl.Series(values, strict=False).cast(pl.String).replace("", None).cast(pl.Float64)
            scale = MM_AN_INCH if "in" in (section.units[name] or "") else 1
            models.setdefault(found[3] or "", {})[found[1]] = amounts.fill_nan(None) * scale
    totals = {}
    for model, kinds in models.items():
        if "precipitation" in kinds:
            totals[model] = kinds["precipitation"]
        elif "rain" in kinds and "showers" in kinds:
            totals[model] = kinds["rain"] + kinds["showers"].fill_null(0)
        elif "rain" in kinds:
            totals[model] = kinds["rain"]
            remarks["`rain` leaves out snow and, in forecasts, showers. Download `precipitation` too."] = None
    if len(totals) > 1:
        first = next(iter(totals)).lstrip("_") or "the first"
        remarks[f"of its {len(totals)} weather models, {first} is used, and the others fill its gaps."] = None
    return pl.select(pl.coalesce(totals.values())).to_series() if totals else None


def _periods(section: _Section, offset_s: int) -> pl.DataFrame:
    """Each row's `end` in UTC, and its `hours`. A model's own time step grows with the forecast's reach."""
    times = pl.Series(section.columns["time"], strict=False).cast(pl.String)
    if times.str.contains(r"^\d{9,}$").all():
        stamps = pl.from_epoch(times.cast(pl.Int64))
    else:
        stamps = clock_times(times) - pl.Series([offset_s * 1000], dtype=pl.Duration("ms"))
    table, end = pl.DataFrame({"end": stamps}), pl.col("end")
    if any("_sum" in name for name in section.columns):
        return table.select(end + pl.duration(days=1), hours=24)
    gap = end.diff().dt.total_seconds() / 3600
    step = pl.when((gap > 0) & (gap <= _LONGEST_STEP_HOURS)).then(gap)
    return table.with_columns(hours=step.backward_fill().forward_fill().fill_null(1))
