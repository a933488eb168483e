"""Ids, lists of ids, text and yes-or-no values, from columns of any type."""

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
