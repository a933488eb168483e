"""Populations as statistics offices write them: with flags, marks for "not known", and in thousands."""

import re
from collections.abc import Iterable

import polars as pl

from hometown.core.errors import InputError
from hometown.io.tables.values import ambiguous_numbers, decimal_mark, is_missing, parse_counts, parse_numbers

_FLAGS = r"(?: [a-z]{1,3}|\s*\*+|\s*[(\[]\w{1,6}[)\]])"
COUNT = rf"^[-+]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?{_FLAGS}?$"
"""A cell that holds a figure, perhaps with a flag such as Eurostat's "84300000 b"."""
NOT_KNOWN = rf"(?i)^(?:[-–—….:*]+{_FLAGS}?|[(\[]?[nxcz][)\]]?|n[./]?[ad]\.?|nan|null|none|#n/a)$"
NO_HEAD_COUNT = re.compile(
    r"%|percent|\bpc\b|\bpct\b|densi|\bper\b|\brat(e|io)\b|share|growth|change|margin|\bmoe\b|median"
    r"|\barea\b|km|\bsq\b|gdp|income|\$",
    re.IGNORECASE,
)
_UNITS = {
    1_000: r"thousand|\bths\b|\btsd\b|tausend|milliers|\bmiles de|\(miles\)|\bribu\b|千人"
    r"|['’(]000s?\b|\b000s\b|(\bin|\bx|\(|×) ?1[,. ]?000s?\b(?![,. ]\d)|^10\^3$"
    r"|^pop ?total$|^tpopulation1",  # the UN's headings
    10_000: r"万人",
    1_000_000: r"million|\bmio\b|millones|^10\^6$",
}


def unit_of(texts: Iterable[str]) -> int:
    """How many people a figure of 1 stands for, by the first of some headings that says."""
    # "Rounded to the nearest thousand" is no unit.
    said = (
        re.sub(r"nearest \S+|over \S+ \S+", "", text.replace("_", " "), flags=re.IGNORECASE) for text in texts
    )
    return next(
        (unit for text in said for unit, words in _UNITS.items() if re.search(words, text, re.IGNORECASE)), 1
    )


def head_counts(raw: pl.Series, where: str, *, unit: int = 1, may_be_empty: bool = False) -> pl.Series:
    """Numbers of people, with null for "not known". `where` names the column in errors."""
    if not raw.dtype.is_numeric():
        raw = raw.cast(pl.String).str.strip_chars()
        raw = raw.set(raw.str.contains(NOT_KNOWN).fill_null(False), None).str.replace(rf"(\d){_FLAGS}$", "$1")
    mark = decimal_mark([raw])
    people = parse_numbers(raw, mark)
    if unit == 1 or mark is None:
        people = parse_counts(raw, mark).cast(pl.Float64).fill_null(people)
    if (
        unit > 1
        and mark is None
        and raw.dtype == pl.String
        and len(unclear := raw.filter(ambiguous_numbers(raw, ".")))
    ):
        raise InputError(
            f"{where} is in units of {unit:,}, so {unclear[0]} could be a fraction or not. Write it in full."
        )
    if len(unreadable := raw.filter(people.is_null() & ~is_missing(raw))):
        raise InputError(f"{where} holds {unreadable[0]!r}, which is not a head count.")
    # Statistics offices write -999 and the like for "not known".
    people = people.set(~(people.is_finite() & (people >= 0)).fill_null(False), None)
    if not people.sum() and not may_be_empty:
        raise InputError(f"{where} holds no residents. --population names a head count.")
    return (people * unit).round(6)
