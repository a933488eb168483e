"""Numbers as people and spreadsheets write them."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

from hometown.io.tables.values import is_missing

Mark = Literal[".", ","]

_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+$"
# 1.234 shows neither mark to be the decimal one; 1.23, 0.234, 1234.567 and 1,234.5 do.
_PROVES = {
    mark: rf"[{mark}](?:\d{{1,2}}|\d{{4,}})$|(?:^[-+]?0|\d{{4}}|[{other}]\d{{3}})[{mark}]\d+$"
    rf"|[{other}]\d{{3}}[{other}]\d{{3}}$"
    for mark, other in (".,", ",.")
}


def decimal_mark(columns: Iterable[pl.Series]) -> Mark | None:
    """The decimal mark that a table's numeric columns prove, if they prove one."""
    texts = [_tidied(column) for column in columns if column.dtype == pl.String]
    points, commas = (sum(int(text.str.contains(_PROVES[mark]).sum()) for text in texts) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def ambiguous_numbers(values: pl.Series, marks: str) -> pl.Series:
    """Which values, such as 1,234, read one way with a decimal mark and another with thousands."""
    return _tidied(values).str.contains(_GROUPED.format(mark=marks)).fill_null(False)


def parse_numbers(values: pl.Series, mark: Mark | None = ".") -> pl.Series:
    """Floats, null where a value is missing or unreadable. With no mark, either one is a decimal mark."""
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        return values.cast(pl.Float64).fill_nan(None)
    if mark != ",":
        quick = values.cast(pl.Float64, strict=False)
        if quick.null_count() == values.null_count():
            return quick.fill_nan(None)
    text = _tidied(values)
    if mark:
        group = "," if mark == "." else "."
        is_grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{mark}]\d*)?$")
        text = text.str.replace_all(group, "", literal=True).zip_with(is_grouped, text)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def holds_numbers(values: pl.Series) -> bool:
    """Whether some texts are numbers, and not codes or ids that would lose digits as floats."""
    values = values.filter(~is_missing(values))
    is_code = values.str.contains(r"^\s*(0\d+|\d{16,})\s*$").any()
    readable = parse_numbers(values, ".").fill_null(parse_numbers(values, ","))
    return len(values) == readable.count() > 0 and not is_code


def parse_counts(values: pl.Series, mark: Mark | None = None) -> pl.Series:
    """Whole numbers, null where a value is missing, unreadable or has a fraction."""
    if values.dtype.is_integer():
        return values.cast(pl.Int64, strict=False)
    if values.dtype == pl.String and (plain := values.cast(pl.Int64, strict=False)).count() == values.count():
        values = plain
    if values.dtype == pl.String and mark is None:
        values = values.str.replace_all("[.,]", "").zip_with(ambiguous_numbers(values, ".,"), values)
    numbers = parse_numbers(values, mark)
    return numbers.set(numbers != numbers.floor(), None).cast(pl.Int64, strict=False)


def parse_degrees(values: pl.Series) -> pl.Series:
    """Decimal degrees, with either decimal mark, and with a sign or a compass letter."""
    degrees = parse_numbers(values, None)
    if values.dtype != pl.String or degrees.null_count() == values.null_count():
        return degrees
    bare = values.str.replace(r"^([\d.,\s]+)°?\s*[SW]\s*$", "-$1").str.replace(r"°?\s*[NE]?\s*$", "")
    return degrees.fill_null(parse_numbers(bare, None))


def _tidied(values: pl.Series) -> pl.Series:
    text = values.str.normalize("NFKC").str.replace_all(r"[\s'’]", "").str.replace_all("[−–]", "-")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
