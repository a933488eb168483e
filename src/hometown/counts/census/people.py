"""Which of a census table's figures are the zones' people: the column, the rows, the year and the unit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from hometown.core.errors import InputError
from hometown.counts.census.keys import Join
from hometown.counts.census.tables import YEAR, CensusTable, listed
from hometown.io.tables.names import plain_name
from hometown.io.zones.head_counts import COUNT, NO_HEAD_COUNT, NOT_KNOWN, head_counts, unit_of

LAST_ESTIMATE = 2025
"""In a table that runs more than five years past this, the later years are taken for projections."""

# Headings of a population, the surest first, without years, brackets, punctuation and the `_FILLERS`.
_HEADINGS = (
    r"(total)?(resident|mid(year)?)?pop(ulation)?(total)?|sexandagetotalpopulation|b01003001e|p0*1001n?"
    r"|tpopulation1july|allages|allpersons|allusualresidents|bevölkerung|einwohner(zahl)?|población(total)?"
    r"|população(total)?|popolazione|populationmunicipale|pmun"
    r"|総?人口(総数)?|население|jumlahpenduduk",
    r"residents|inhabitants|people|persons",
    r"total(persons)?|bothsexes|insgesamt|総数",
    r"(obs)?value|observation",
    r"(mid|x|y|yr)?",
)
_FILLERS = rf"[(\[][^()\[\]]*[)\]]|{YEAR}(-\d\d)*|estimates?|as of 1 july|in (thousands|millions)|thousands"
_OF_A_PART = re.compile(r"male|\b(wo)?men\b|urban|rural|aged", re.IGNORECASE)
_DESCRIBES = re.compile(
    r"\b(year|time|period|date|code|id|fips|rank|index|unit|mult|flag|status|notes?|lat\w*|lon\w*|lng|age|sex)\b",
    re.IGNORECASE,
)
_SAYS_UNIT = re.compile(r"unit|series|indicator|measure|scale", re.IGNORECASE)
_EVERYONE = re.compile(
    r"_?t|tot(al)?|all( ages| persons| people)?|both( sexes)?|persons|people|medium|estimates?|nr|jan|number"
    r"|sp\.pop\.totl|(total )?population(, total| on 1 january.*| mid-year estimates \(\w+\))?|insgesamt",
    re.IGNORECASE,
)


class People(NamedTuple):
    """A table's answer."""

    rows: pl.DataFrame
    """`key`, `population` and any `year`, for each zone that has a row."""
    about: str
    """What was chosen."""


def everyone(labels: Sequence[str]) -> str | None:
    """Of some sheets or categories, the one that is the whole population, if one plainly is."""
    whole = [
        label
        for label in labels
        if any(map(_EVERYONE.fullmatch, re.split(r" - |[:|]|(?<=^\w{4}) ", label.strip())))
    ]
    whole = whole or [label for label in labels if any(map(_EVERYONE.fullmatch, label.split()))]
    whole = [label for label in whole if not _OF_A_PART.search(label)]
    return whole[0] if len(whole) == 1 else None


def titled_everyone(tables: Sequence[CensusTable]) -> str | None:
    """Of sheets whose titles differ only in a category, as Eurostat's do, the name of the one for totals."""
    titles = [{cell for cells in table.headings for cell in cells} for table in tables]
    shared = set.intersection(*titles)
    whole = [
        table.name
        for table, own in zip(tables, titles, strict=True)
        if all(map(_EVERYONE.fullmatch, own - shared))
    ]
    return whole[0] if len(whole) == 1 else None


def column_named(table: CensusTable, word: str) -> str | None:
    """The column that has this heading, in any of its header rows."""
    for spell in (str, plain_name, lambda heading: plain_name(re.sub(r"[(\[].*[)\]]", "", heading))):
        found = [column for column in table.rows.columns if spell(word) in map(spell, table.above(column))]
        if found and spell(word):
            return found[0]
    return None


def people_of(table: CensusTable, join: Join, words: Sequence[str], source: str) -> People:
    """The populations. Each of the user's `words` is a column's heading, a year, or a value in the rows."""
    rows = table.rows.with_columns(key=join.keys).drop_nulls("key")
    _require_headings(table, rows, join, source)
    others = [column for column in table.rows.columns if column not in join.columns]
    years = [int(word) for word in words if re.fullmatch(YEAR, word)]
    named = [column for word in words if (column := column_named(table, word))]
    columns = named[-1:] or _head_columns(table, rows, others, source)
    others = [column for column in others if column not in columns and not _are_figures(table, rows[column])]
    for word in words:
        if not column_named(table, word) and not re.fullmatch(YEAR, word):
            rows = _having(
                rows,
                others,
                word,
                f"{source}: it has no sheet, column or value `{word}`. "
                f"Its columns: {_headings(table, table.rows.columns)}.",
            )
    dated = next((column for column in others if _are_years(table, rows[column])), None)
    rows, chosen = _of_everyone(rows, [column for column in others if column != dated], dated)
    if dated:  # of a year's months or quarters, the last
        date = pl.col(dated).cast(pl.String)
        rows = rows.filter(date.eq_missing(date.max().over("key", date.str.head(4))))

    about = [
        cell
        for column in others
        if _SAYS_UNIT.search(table.heading(column))
        for cell in rows[column].drop_nulls().cast(pl.String).unique(maintain_order=True)
    ]
    if not named and (wrong := next(filter(NO_HEAD_COUNT.search, about), None)):
        raise InputError(f"{source}: its figures are `{wrong}`, and --population names a head count.")
    titles = [cell for column in table.rows.columns[:3] for cell in table.above(column)[:-1]]
    powers = (f"10^{rows[column][0]}" for column in others if plain_name(table.heading(column)) == "unitmult")
    parts = []
    for column in columns:
        if rows[column].count() or len(columns) == 1:
            unit = unit_of([*reversed(table.above(column)), *about, *powers, *titles])
            year = (
                rows[dated].cast(pl.String).str.extract(f"^({YEAR})").cast(int)
                if dated
                else _year(table, column)
            )
            where = f"{source}: `{table.heading(column)}`"
            people = head_counts(rows[column], where, unit=unit, may_be_empty=len(columns) > 1)
            parts.append(
                rows.select("key", *others, *join.columns, population=people, year=pl.lit(year).cast(int))
            )
    figures = _of_a_year(pl.concat(parts), years, source)
    _require_one_row_each(table, figures, join, others, source)
    heading = table.heading(columns[0]) if len(columns) == 1 else ""
    latest = str(figures["year"].max() or "")
    said = [
        f"`{heading}`" * bool(heading),
        *chosen,
        "" if latest in heading else latest,
        f"times {unit:,}" * (unit > 1),
    ]
    return People(
        figures.select("key", "population", "year").unique("key", keep="first", maintain_order=True),
        ", ".join(filter(None, said)),
    )


def _require_headings(table: CensusTable, rows: pl.DataFrame, join: Join, source: str) -> None:
    """Without quotes, 822,000 is split in two, and its end falls past the last heading."""
    headed = max((number for number, cells in enumerate(table.headings) if cells), default=0)
    if table.is_delimited and headed + 1 < table.rows.width:
        longer = rows.filter(pl.col(str(headed + 1)).str.contains(COUNT))
        if longer.height:
            raise InputError(
                f"{source}: the row of {listed([longer[join.columns[0]][0]])} has more cells than the "
                "header. Put quotes round numbers that hold a comma."
            )


def _headings(table: CensusTable, columns: Sequence[str]) -> str:
    return listed([table.heading(column) for column in columns if table.above(column)], 12) or "none"


def _words(heading: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading)


def _year(table: CensusTable, column: str) -> int | None:
    found = (re.search(rf"(?<!\d){YEAR}(?!\d)", heading) for heading in reversed(table.above(column)[-2:]))
    return next((int(year[0]) for year in found if year), None)


def _sureness(table: CensusTable, column: str) -> int | None:
    """How surely a column's headings say that it is the population. The lower, the surer."""
    headings = table.above(column)[-3:]
    if any(_OF_A_PART.search(one) or NO_HEAD_COUNT.search(_words(one)) for one in headings[-1:]):
        return None
    plain = [(plain_name(re.sub(_FILLERS, "", one, flags=re.IGNORECASE)), one) for one in headings]
    ranks = (
        rank
        for rank, pattern in enumerate(_HEADINGS)
        for name, heading in plain
        if re.fullmatch(pattern, name) and (rank < len(_HEADINGS) - 1 or re.search(YEAR, heading))
    )
    return next(ranks, None)


def _are_years(table: CensusTable, values: pl.Series) -> bool:
    is_year = values.cast(pl.String).str.contains(rf"^{YEAR}(\.0|-?Q\d|-\d\d(-\d\d.*)?)?$")
    goes_far_back = plain_name(table.heading(values.name)) == "year" and is_year.any()
    return values.count() > 0 and (is_year.all() or goes_far_back) and _sureness(table, values.name) is None


def _are_figures(table: CensusTable, values: pl.Series) -> bool:
    """Whether a column holds something measured, rather than says what its row is about."""
    text = values.cast(pl.String)
    figures = text.str.contains(COUNT).sum()
    is_numeric = figures > 0 and 2 * figures > (~text.str.contains(NOT_KNOWN)).sum()
    is_about = _DESCRIBES.search(_words(table.heading(values.name))) and _sureness(table, values.name) is None
    return is_numeric and not is_about and not _are_years(table, values)


def _head_columns(table: CensusTable, rows: pl.DataFrame, others: Sequence[str], source: str) -> list[str]:
    """The column of populations, or one for each year."""
    figures = [column for column in others if _are_figures(table, rows[column])]
    sureness = {
        column: rank for column in figures or others if (rank := _sureness(table, column)) is not None
    }
    best = [column for column, rank in sureness.items() if rank == min(sureness.values())]
    # Some offices head a column by its year alone, and the ones beside it by nothing.
    if len(best) > 1 and len({_year(table, column) for column in best} - {None}) > 1:
        return list(
            {_year(table, column): column for column in reversed(best) if _year(table, column)}.values()
        )
    counts = [column for column in figures if not NO_HEAD_COUNT.search(_words(table.heading(column)))]
    if best or len(counts) == 1:
        return (best or counts)[:1]
    raise InputError(
        f"{source}: which column holds the population? Name it as FILE:COLUMN, or call it population. "
        f"Its other columns: {_headings(table, others)}."
    )


def _having(rows: pl.DataFrame, columns: Sequence[str], word: str, refusal: str) -> pl.DataFrame:
    for column in columns:
        if (has_it := rows[column].cast(pl.String).str.to_lowercase() == word.lower()).any():
            return rows.filter(has_it)
    raise InputError(refusal)


def _of_everyone(
    rows: pl.DataFrame, columns: Sequence[str], dated: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """Where a zone has rows for sexes, ages or indicators: the totals, and what they are called."""
    chosen = []
    for column in columns:
        values = pl.col(column).cast(pl.String)
        varies = rows.select((values.n_unique().over("key", *filter(None, [dated])) > 1).any()).item()
        if varies and (whole := everyone(rows.select(values.drop_nulls().unique()).to_series().to_list())):
            rows = rows.filter(values == whole)
            chosen.append(whole)
    return rows, chosen


def _of_a_year(figures: pl.DataFrame, wanted: Sequence[int], source: str) -> pl.DataFrame:
    """The rows of the year that is asked for, or else of each zone's latest."""
    year, known = pl.col("year"), figures["year"].drop_nulls().unique().sort().to_list()
    if wanted and wanted[0] not in known:
        has = f" Its years run from {known[0]} to {known[-1]}." if known else ""
        raise InputError(f"{source}: it has no figures for {wanted[0]}.{has}")
    if wanted:
        return figures.filter(year == wanted[0])
    if not known:
        return figures
    if known[0] <= LAST_ESTIMATE < known[-1] - 5:
        figures = figures.filter(year <= LAST_ESTIMATE)
    return figures.drop_nulls("population").filter(year == year.max().over("key"))


def _require_one_row_each(
    table: CensusTable, figures: pl.DataFrame, join: Join, others: Sequence[str], source: str
) -> None:
    twice = figures.filter(pl.col("population").drop_nulls().n_unique().over("key") > 1)
    if twice.is_empty():
        return
    twice = twice.filter(key=twice["key"][0])
    advice = "Keep one for each zone, with its whole population."
    for column in others:
        if len(values := twice[column].drop_nulls().cast(pl.String).unique(maintain_order=True)) > 1:
            advice = (
                f"They differ in `{table.heading(column)}`: {listed(values.to_list())}. "
                "Choose one as FILE:VALUE, or add them up."
            )
            break
    raise InputError(f"{source}: {listed([str(twice[join.columns[-1]][0])])} has several rows. {advice}")
