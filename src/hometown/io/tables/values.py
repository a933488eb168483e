"""Numbers, ids, lists of ids, text and yes-or-no values, from columns of any type."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

# How R, pandas, databases and spreadsheets write a missing value, in lower case.
MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", r"\n", "-", "--", ".", "[]", "{}")

_SAYS_MISSING = rf"(?i)^\s*(?:{'|'.join(map(pl.escape_regex, MISSING))})\s*$"
_YES = ("1", "1.0", "1,0", "true", "t", "yes", "y", "si", "sí", "verdadero", "wahr", "vrai")
_NO = ("0", "0.0", "0,0", "false", "f", "no", "n", "falso", "falsch", "faux")
_ROUNDED = r"^\d+(?:[.,]\d+)?[eE]\+\d+$|^\d[.,]\d+[eE]\d+$|^\d{16,}[.,]0+$"
_ID_LETTERS = bytes(range(ord("!"), ord("~") + 1)).translate(None, b"+,.")
_LOOSE_ACCENTS = r"[\u0300-\u036f\u1100-\u11ff\u3099\u309a]"  # as macOS stores them
_LIST_ITEM = r"""[^\s,;|\[\]"']+|"[^"]*"|'[^']*'"""


def is_missing(values: pl.Series) -> pl.Series:
    """Which values are empty, or say that they are missing."""
    if values.dtype == pl.String:
        return values.str.contains(_SAYS_MISSING).fill_null(True)
    return (values.fill_nan(None) if values.dtype.is_float() else values).is_null()


def without_missing(ids: pl.Series) -> pl.Series:
    """Tidy ids, null where one says that it is missing. Only the shortest can."""
    short = ids.filter(ids.str.len_bytes() <= max(map(len, MISSING)))
    return ids.set(is_missing(ids), None) if is_missing(short).any() else ids


def as_text(values: pl.Series) -> pl.Series:
    """A column of any type as text, with lists and objects as JSON."""
    if values.dtype.is_nested() or isinstance(values.dtype, pl.BaseExtension):
        spelled = values.to_frame("v").to_struct().struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        return spelled.set(spelled.str.contains(r'^(null|\{("\w+":null,?)*\})$'), None).alias(values.name)
    if values.dtype == pl.Binary:  # how older Parquet writers mark text
        texts = [None if value is None else value.decode(errors="backslashreplace") for value in values]
        return pl.Series(values.name, texts, pl.String)
    if values.dtype in (pl.Object, pl.Duration):
        return pl.Series(values.name, [None if value is None else str(value) for value in values], pl.String)
    return values.cast(pl.String)


def parse_text(values: pl.Series) -> pl.Series:
    """Text with its accents composed and no spaces around it, null where there is none."""
    text = values.cast(pl.String).str.strip_chars()
    beyond_ascii = text.filter(text.str.len_bytes() != text.str.len_chars())  # far quicker than searching all
    if beyond_ascii.str.contains(_LOOSE_ACCENTS).any():
        text = text.str.normalize("NFC")
    is_empty = text == ""
    return text.set(is_empty, None) if is_empty.any() else text


def parse_ids(values: pl.Series, thousands: str = ", ") -> pl.Series:
    """Ids as text. One that passed through a float and may have lost digits becomes null."""
    if values.dtype.is_float():
        exact_below = 2**24 if values.dtype == pl.Float32 else 2**53
        is_exact = (values.abs() < exact_below) & (values == values.floor())
        return values.set(~is_exact, None).cast(pl.Int64).cast(pl.String)
    if values.dtype != pl.String or _need_no_tidying(values):
        return values.cast(pl.String)
    text = parse_text(values)
    is_grouped = text.str.contains(rf"^[1-9]\d{{0,2}}(?:[{thousands}\xa0\u202f]\d{{3}})+$")
    if is_grouped.any():
        text = text.str.replace_all(r"\D", "").zip_with(is_grouped, text)
    return text.set(text.str.contains(f"{_ROUNDED}|^-+$"), None).str.replace(r"^(\d+)[.,]0$", "$1")


def _need_no_tidying(ids: pl.Series) -> bool:
    """An empty id, and one of dashes alone, would sort before the full stop."""
    return not ids.count() or (str(ids.min()) > "." and is_spelt_with(ids, _ID_LETTERS))


def is_spelt_with(values: pl.Series, letters: bytes) -> bool:
    """Whether text has no letter but these. One search of it all is far quicker than one for each value."""
    return not values.str.join("").cast(pl.Binary).item().translate(None, letters)


def parse_id_lists(values: pl.Series) -> pl.Series:
    """Lists of ids or handles, from lists or from text such as `["@a", "@b"]` and `a, b`."""
    if isinstance(values.dtype, pl.List) and values.dtype.inner == pl.Struct:
        values = as_text(values)
    if values.dtype != pl.List:
        text = parse_ids(values, thousands="")
        text = text.set(is_missing(text) & (text != "[]"), None)
        if (has_objects := text.str.contains("{", literal=True)).any():
            text = _accounts_in(text).zip_with(has_objects, text)
        values = text.str.extract_all(_LIST_ITEM)
    elif values.dtype == pl.List(pl.Float64):
        values = values.list.eval(pl.element().filter(pl.element().abs() < 2**53).cast(pl.Int64))
    bare = pl.element().cast(pl.String).str.strip_chars("\"'").str.strip_prefix("@")
    ids = values.list.eval(bare)
    # Dropping is ten times slower than looking.
    return ids.list.drop_nulls() if ids.explode(empty_as_null=False, keep_nulls=False).has_nulls() else ids


def _accounts_in(objects: pl.Series) -> pl.Series:
    """The id, or else the handle, of each account in a list of objects as JSON or Python writes it."""
    value = r"""["'](?:%s)["']: ?u?["']?([\w.:@-]+)"""
    account = pl.coalesce(
        pl.element().str.extract(value % keys)
        for keys in ("id_str|id|user_id|did", "screen_name|username|acct")
    )
    return objects.str.extract_all(r"\{[^{}]*").list.eval(account).list.join(" ")


def parse_flags(values: pl.Series) -> pl.Series:
    """Yes or no, null where a value is neither."""
    if values.dtype == pl.Boolean:
        return values
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    text = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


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
