"""Turns a table's raw columns into typed ones, by decisions made once for the whole file."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, get_args

import polars as pl

from hometown.core.dates import clock_to_utc, named_zone
from hometown.core.errors import InputError
from hometown.core.files import unguard_formulas
from hometown.core.options import ReadOptions
from hometown.io.tables.names import (
    Column,
    Kind,
    describe_header,
    match_columns,
    offset_in_name,
    zone_in_name,
)
from hometown.io.tables.points import PAIR_FIELDS, PointColumn, chosen_points, find_points, named_points
from hometown.io.tables.table import Damage, InputTable, Part, RawRows
from hometown.io.tables.times import (
    DateOrder,
    date_orders,
    is_bare_date,
    is_time_of_day,
    joined_times,
    parse_times,
    unplaced_zone,
)
from hometown.io.tables.values import (
    Mark,
    ambiguous_numbers,
    as_text,
    decimal_mark,
    holds_numbers,
    is_missing,
    parse_counts,
    parse_degrees,
    parse_flags,
    parse_id_lists,
    parse_ids,
    parse_numbers,
    parse_text,
    without_missing,
)

TYPES: dict[str, pl.DataType] = {
    "id": pl.String(),
    "ids": pl.List(pl.String()),
    "text": pl.String(),
    "number": pl.Float64(),
    "degrees": pl.Float64(),
    "count": pl.Int64(),
    "time": pl.Datetime("us", "UTC"),
    "flag": pl.Boolean(),
}

_TIME_PARTS = {
    "date": Column("time", ("created_date", "created_at", "day", "fecha", "datum")),
    "hour": Column("time", ("time_of_day", "created_time", "hour_of_day", "hr", "hh", "hora")),
    "minute": Column("text", ("minutes", "min")),
}
_ZONE_IN_NAME = re.compile(
    r"(?<![a-z])([ecmp]t|[bcehijkmnp][sd]t|[acew]e[sd]t|[cew]et)(?![a-z])", re.IGNORECASE
)
_POINTS = "points in "
_PLAIN_TIME = r"^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d|1\d{9,}$)"
_NUMERIC = ("number", "count", "degrees")
_EXPECTED: dict[Kind, str] = {
    "id": "was rounded like 9.0E+17 by a spreadsheet or a float, so its digits are lost; export ids as text",
    "ids": "is not a list of ids or handles",
    "number": "is not a number",
    "degrees": "is not a number",
    "count": "is not a whole number",
    "time": "is not a date and time; write it as 2024-03-31T18:00:00Z",
    "flag": "is not 1 or 0, yes or no, or true or false",
}


class Parsed(NamedTuple):
    """A batch with typed columns. Local times stand in an added column, `local_` and the time's name."""

    rows: pl.DataFrame
    unreadable: dict[str, pl.Series]
    """For each column that has any, which values were there and could not be read. They are null."""
    batch: RawRows


@dataclass(frozen=True)
class Parser:
    """How to read one table. It pickles."""

    columns: Mapping[str, Column]
    found: Mapping[str, str]
    """Our name to the header's."""
    header: Sequence[str]
    mapped: Mapping[str, str] | None
    times: str | None
    separator: str | None
    date_order: DateOrder | None = None
    points: PointColumn | None = None
    """Where `lat` and `lon` share a cell."""
    typed: Collection[str] = ()
    """Columns that are spelled so plainly that their reader may type them."""
    mark: Mark | None = None
    whole_numbers: Collection[str] = ()
    """Columns of integer ids that are to stay integers."""

    @classmethod
    def of(cls, table: InputTable, columns: Mapping[str, Column], options: ReadOptions, *, what: str) -> Self:
        """Find the columns. The parser must be `settled` before it reads."""
        mapped, times, order = options.get("columns"), options.get("times"), options.get("date_order")
        named_zone(times)
        if order not in (*get_args(DateOrder), None):
            raise InputError(f"--date-order must be dmy, mdy or ymd, not {order!r}.")
        found, points = find_cells(table, columns, mapped or {})
        _check_columns(table, columns, found, mapped or {}, what)
        return cls(columns, found, table.header, mapped, times, table.separator, order, points)

    def settled(self, table: InputTable, only: Collection[str]) -> Self:
        """The parser of some of the columns, which knows how the table spells dates and numbers."""
        numeric = [
            cell
            for name, cell in self.found.items()
            if self.columns[name].kind in (*_NUMERIC, "any")
            and not (self.points and cell == self.points.cell)
        ]
        mark = decimal_mark(table.first_values(cell) for cell in numeric)
        columns = {name: column for name, column in self.columns.items() if name in only}
        found = {name: cell for name, cell in self.found.items() if name in only}
        for name in [name for name in found if columns[name].kind == "any"]:
            if (first := table.first_values(found[name])).dtype == pl.String:
                columns[name] = replace(columns[name], kind="number" if holds_numbers(first) else "text")
        typed = [name for name in found if columns[name].kind == "degrees" and mark != ","]
        for name in [name for name in found if columns[name].kind == "time"]:
            first = table.first_values(found[name])
            if parts := _time_parts(table, name, found[name]):
                found |= parts
            elif first.dtype == pl.String and first.str.contains(_PLAIN_TIME).all():
                typed.append(name)
        points = self.points if "lat" in found else None
        parser = replace(self, columns=columns, found=found, mark=mark, typed=typed, points=points)
        return replace(parser, date_order=self.date_order or parser._find_date_order(table))

    def has_bare_dates(self, table: InputTable, name: str) -> bool:
        """Whether a time column, with any that it is joined to, tells only the day."""
        cell = self.found.get(name)
        return (
            cell is not None and not _time_parts(table, name, cell) and is_bare_date(table.first_values(cell))
        )

    def pick(self, header: Sequence[str]) -> Mapping[str, str]:
        """The columns to read. In JSON lines, a key may first appear far down the file."""
        late = [cell for cell in header if cell not in self.header]
        picked = {**(match_columns(late, self.columns, self.mapped) if late else {}), **self.found}
        points = self.points
        if "lat" in self.columns and "lat" not in picked and (self.mapped or {}).get("lat") != "":
            points = next(iter(named_points(late)), None)
        if points:
            picked = {name: cell for name, cell in picked.items() if name not in ("lat", "lon")}
            picked[_POINTS + points.cell] = points.cell
        return picked

    def read(self, part: Part, damage: Damage) -> Iterator[Parsed]:
        """A part's rows."""
        for batch in part.batches(self.pick, damage, self.typed):
            typed, unreadable = [], {}
            for name in [name for name in self.columns if name in batch.rows.columns]:
                raw = self._raw(batch.rows, name, part)
                parsed = self._typed(raw, batch, part)
                typed += parsed
                if sum(column.count() for column in parsed) < raw.count():
                    failed = pl.select(pl.all_horizontal(column.is_null() for column in parsed)).to_series()
                    if (failed := failed & ~is_missing(raw)).any():
                        unreadable[name] = failed
                        self._check_zone(raw, failed, batch, part)
            for raw in [raw for raw in batch.rows if raw.name.startswith(_POINTS)][:1]:
                *degrees, failed = self._points(raw, part)
                typed += degrees
                unreadable |= {"lat": failed} if failed.any() else {}
            yield Parsed(pl.DataFrame(typed), unreadable, batch)

    def _points(self, raw: pl.Series, part: Part) -> tuple[pl.Series, ...]:
        column = self.points or named_points([raw.name.removeprefix(_POINTS)])[0]
        if parsed := column.parse(raw):
            return parsed
        raise InputError(
            f"{part.where(1)}: the points in `{column.cell}` could have latitude or longitude first. "
            f"Say which with `--column lat_lon={column.cell}` or `--column lon_lat={column.cell}`."
        )

    def _check_zone(self, raw: pl.Series, failed: pl.Series, batch: RawRows, part: Part) -> None:
        """Skipping the times in an ambiguous zone could skip a whole season."""
        if self.columns[raw.name].kind == "time" and raw.dtype == pl.String:
            for row in failed.arg_true().head(100):
                if name := unplaced_zone(raw[row], self.date_order, named_zone(self.times)):
                    raise InputError(
                        f"{part.where(batch.line_of(row))}: the time is in {name}, which does not name one "
                        "zone. Say where that is, as in `--times America/Chicago`."
                    )

    def cause(self, name: str) -> str:
        """Why a column's value could not be read."""
        if name == "lat" and self.points:
            return f"its `{self.points.cell}` is not a point."
        return f"its `{self.found.get(name, name)}` {_EXPECTED[self.columns[name].kind]}."

    def _raw(self, rows: pl.DataFrame, name: str, part: Part) -> pl.Series:
        raw, kind = rows[name], self.columns[name].kind
        if kind in ("any", "raw"):
            return raw
        holds = raw.dtype.inner if kind == "ids" and isinstance(raw.dtype, pl.List) else raw.dtype
        is_accounts = holds == pl.Struct and raw.dtype == pl.List
        if (
            (holds.is_nested() and not is_accounts)
            or holds in (pl.Object, pl.Duration)
            or (kind in _NUMERIC and holds.is_temporal())
        ):
            raise InputError(
                f"{part.where(1)}: the column `{self.found.get(name, name)}` holds "
                f"{raw.dtype.base_type()} values, which cannot be `{name}`. "
                f"Name another with `--column {name}=NAME`."
            )
        if raw.dtype in (pl.Binary, pl.Categorical, pl.Enum, pl.Null):
            raw = as_text(raw)
        if (day := rows.get_column(f"date of {name}", default=None)) is not None:
            return joined_times(day, raw, rows.get_column(f"minute of {name}", default=None)).alias(name)
        if self.separator and kind in ("id", "text") and raw.str.starts_with("'").any():
            return raw.to_frame().select(unguard_formulas(pl.first())).to_series()
        return raw

    def _typed(self, raw: pl.Series, batch: RawRows, part: Part) -> list[pl.Series]:
        column = self.columns[raw.name]
        match column.kind:
            case "time":
                return self._times(raw, batch, part)
            case "id" if raw.name in self.whole_numbers:
                typed = raw.cast(pl.Int64)
            case "id":
                ids = parse_ids(raw, ". " if self.mark == "," else ", ")
                typed = ids if column.required else without_missing(ids)
            case "number":
                typed = parse_numbers(raw, self.mark or self._likely_mark(raw, batch, part))
            case "count":
                typed = parse_counts(raw, self.mark)
            case "degrees":
                typed = parse_degrees(raw)
            case "flag":
                typed = parse_flags(raw)
            case "ids":
                typed = parse_id_lists(raw)
            case "text":
                typed = parse_text(raw)
            case "any" | "raw":
                typed = raw
        return [typed.alias(raw.name)]

    def _likely_mark(self, raw: pl.Series, batch: RawRows, part: Part) -> Mark | None:
        """Where no value proves the decimal mark, the separator or the column's other values may."""
        if raw.dtype != pl.String or self.separator == ",":
            return "."
        ambiguous = ambiguous_numbers(raw, ".," if self.separator == ";" else ",")
        if ambiguous.any() and ambiguous.sum() < (~is_missing(raw)).sum():
            raise InputError(
                f"{part.where(batch.line_of(ambiguous.arg_true()[0]))}: the mark in `{self.found[raw.name]}` "
                "could be a decimal mark or stand for thousands. Save the table without thousands marks."
            )
        return None

    def _times(self, raw: pl.Series, batch: RawRows, part: Part) -> list[pl.Series]:
        name, cell = raw.name, self.found.get(raw.name, raw.name)
        for order, row in date_orders(raw).items():
            if self.date_order is None or self.date_order not in (order or self.date_order, "ymd"):
                raise _date_order_error(part.where(batch.line_of(row)), cell, self.date_order)
        instants, clocks = parse_times(raw, self.date_order, named_zone(self.times))
        if not clocks.count():
            return [instants.alias(name)]
        said = zone_in_name(cell) or zone_in_name(self.found.get(f"date of {name}", ""))
        zone = "UTC" if said == "utc" else named_zone(self.times)
        if zone and not (said == "local" and zone == "UTC"):
            if not said and zone == "UTC" and (named := _ZONE_IN_NAME.search(cell)):
                raise InputError(
                    f"{part.where(1)}: `{cell}` says that its times are in {named[0]}, not UTC. "
                    "Name that zone, as in `--times Asia/Tokyo`."
                )
            placed = clock_to_utc(clocks - ahead if (ahead := offset_in_name(cell)) else clocks, zone)
            return [(instants.fill_null(placed) if instants.count() else placed).alias(name)]
        if not said and not self.times:
            raise InputError(
                f"{part.where(batch.line_of(clocks.is_not_null().arg_true()[0]))}: the time in `{cell}` "
                "has no zone or UTC offset. Say what such times are with `--times utc`, `--times local`, "
                "or a zone such as `--times Asia/Tokyo`."
            )
        local = clocks.alias(f"local_{name}")
        return [instants.alias(name), local] if instants.count() else [local]

    def _find_date_order(self, table: InputTable) -> DateOrder | None:
        """The order that some date in the file proves. The file is searched only if its head is ambiguous."""
        cells = {
            name: self.found.get(f"date of {name}", cell)
            for name, cell in self.found.items()
            if name in self.columns and self.columns[name].kind == "time"
        }
        orders = [order for cell in cells.values() for order in date_orders(table.first_values(cell))]
        if orders and not any(orders):
            batches = (batch for part in table.parts for batch in part.batches(lambda _: cells, Damage()))
            return next(
                (order for batch in batches for raw in batch.rows for order in date_orders(raw) if order),
                None,
            )
        return next(filter(None, orders), None)


def find_cells(
    table: InputTable, columns: Mapping[str, Column], mapped: Mapping[str, str]
) -> tuple[dict[str, str], PointColumn | None]:
    """Our name to the header's for each column found, and the column of points if one stands for two."""
    found = _best_cells(table, columns, mapped)
    if not {"lat", "lon"} <= columns.keys():
        return found, None
    if "" in (mapped.get("lat"), mapped.get("lon")):
        found = {name: cell for name, cell in found.items() if name not in ("lat", "lon")}
    points = chosen_points(table.header, mapped)
    if "lat" in found and found["lat"] == found.get("lon") and mapped.keys() >= {"lat", "lon"}:
        points = points or PointColumn(found["lat"])
    is_ignored = any(mapped.get(name) == "" for name in ("lat", "lon", *PAIR_FIELDS))
    if not (points or is_ignored or {"lat", "lon"} <= found.keys()):
        points = find_points(table, [cell for name, cell in found.items() if not columns[name].is_extra])
    return found | dict.fromkeys(("lat", "lon"), points.cell) if points else found, points


def _best_cells(
    table: InputTable, columns: Mapping[str, Column], mapped: Mapping[str, str]
) -> dict[str, str]:
    """The columns by their names, but a field comes before its record, and an instant before a clock."""
    found = match_columns(table.header, columns, mapped)
    records = {cell.rpartition(".")[0] for cell in table.nested}
    for name, cell in list(found.items()):
        kind = columns[name].kind
        if name in mapped or columns[name].is_extra:
            continue
        if kind in ("id", "text") and cell in records:
            header = [one for one in table.header if one not in records]
            found[name] = match_columns(header, columns, mapped).get(name, cell)
        elif kind == "time" and zone_in_name(cell) == "local":
            header = [one for one in table.header if zone_in_name(one) != "local"]
            if (other := match_columns(header, columns, mapped).get(name)) and _states_instants(table, other):
                found[name] = other
    return found


def _states_instants(table: InputTable, cell: str) -> bool:
    first = table.first_values(cell)
    if first.dtype.is_nested() or is_bare_date(first):
        return False
    return zone_in_name(cell) == "utc" or bool(parse_times(first).instants.count())


def _time_parts(table: InputTable, name: str, cell: str) -> dict[str, str]:
    """The columns to join, if this one holds only the time of day or only the date."""
    parts = match_columns([other for other in table.header if other != cell], _TIME_PARTS)
    if "date" in parts and is_time_of_day(table.first_values(cell)):
        parts["hour"] = cell
    elif (
        "hour" in parts
        and is_time_of_day(table.first_values(parts["hour"]))
        and is_bare_date(table.first_values(cell))
    ):
        parts["date"] = cell
    else:
        return {}
    return {name if part == "hour" else f"{part} of {name}": found for part, found in parts.items()}


def _check_columns(
    table: InputTable,
    columns: Mapping[str, Column],
    found: Mapping[str, str],
    mapped: Mapping[str, str],
    what: str,
) -> None:
    for name, column in columns.items():
        if column.required and name not in found:
            raise InputError(
                f"{table.name}: the {what} has no `{mapped.get(name, name)}` column."
                f"{describe_header(table.header)} Name the right one with `--column {name}=NAME`."
            )
        if name in found and table.header.count(found[name]) > 1:
            raise InputError(f"{table.name}: two columns are called `{found[name]}`. Rename one of them.")


def _date_order_error(where: str, cell: str, order: DateOrder | None) -> InputError:
    if order is None:
        return InputError(
            f"{where}: the dates in `{cell}` are ambiguous, as the day, the month or the year could come "
            "first. Say which with `--date-order dmy`, `--date-order mdy` or `--date-order ymd`."
        )
    return InputError(
        f"{where}: the date in `{cell}` does not have day and month in the order {order}, which --date-order "
        "or the file's other dates give. Correct the option, or write all dates one way."
    )
