"""Which zone each row of a census is for: by an id, a name, a country's other codes, or two columns."""

import re
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import polars as pl

from hometown.areas.gazetteer.locations import read_divisions
from hometown.areas.gazetteer.places import MOSTLY, folded, unaccented
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.errors import InputError
from hometown.counts.census.tables import CensusTable, listed
from hometown.io.zones import Polygons, Zones

_ID_NAME = re.compile(r"id\b|code|name|fips|iso|nuts|zone|geo", re.IGNORECASE)
_OF_COUNTRIES = re.compile(r"m49|iso|numeric|loc.*(id|code)|country", re.IGNORECASE)
_KINDS = r"county|parish|borough|census area|municipio|municipality|district|province|prefecture|region|state"
_LEADING_COLUMNS, _MOST_PAIRED = 12, 6
"""Offices put the ids first, so later columns of figures are not tried."""

Spelling = Callable[[pl.Expr], pl.Expr]


class Join(NamedTuple):
    """A way to tell each row's zone."""

    columns: tuple[str, ...]
    keys: pl.Series
    """Null for a row that is for no zone."""
    by_other_property: bool = False

    @property
    def zones(self) -> int:
        return self.keys.drop_nulls().n_unique()


def _exact(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.String).str.strip_chars()


def _loose(text: pl.Expr) -> pl.Expr:
    """As a spreadsheet or a typist may have changed it: in letter case, accents, spaces or leading zeros."""
    # ISO's AT-1 is Burgenland, and Eurostat's AT1 is all eastern Austria.
    text = _exact(text).str.replace(r"^([A-Za-z]{2})-(\d+)$", "${1}iso${2}")
    words = unaccented(text.str.replace(r"^(\d+)\.0$", "$1")).str.extract_all(r"[\p{L}\p{M}\d]+")
    return (
        words.list.eval(folded(pl.element())).list.join("").str.replace(r"^0*(\d+)$", "$1").replace("", None)
    )


def _bare(text: pl.Expr) -> pl.Expr:
    """Without what an office puts round it: 0500000US06037, US-CA, DE:Germany, Cook County, Malta (p)."""
    text = _exact(text).str.replace(
        r"^(?:\d{7}US|[A-Z]{2}-)(\w+)$|^[A-Z]{1,3}(\d+)$|^(\w+) ?: ?\D.*", "$1$2$3"
    )
    return _loose(text.str.replace(rf"(?i)(?:,? (?:{_KINDS})|\s*\*+|\s*[(\[][^()]*[)\]])$", ""))


# Only one side loses its prefix, or England's E06000001 would be Wales's W06000001.
_SPELLINGS: tuple[tuple[Spelling, Spelling], ...] = (
    (_exact, _exact),
    (_loose, _loose),
    (_bare, _loose),
    (_loose, _bare),
)


class Zoning:
    """All that the zones are called."""

    def __init__(self, zones: Zones, listing: pl.DataFrame) -> None:
        """Take the zones' ids and names from the `listing`, and their other properties from their file."""
        self.keys, self._own = listing["key"], listing.select("zone", "^name$")
        others = zones.properties if isinstance(zones, Polygons) else ()
        self._spelled = [_spellings(names) for names in (*self._own, *others)]
        country = pl.select(pl.coalesce(_countries(names, digits=False) for names in self._own)).to_series()
        # Half of the US's states have a country's code.
        self._country = country if country.count() >= MOSTLY * len(country) else None
        self._are_regions = isinstance(zones, WorldZones) and zones.level == "regions"
        self._in_country = self._own["zone"][0][:2] if self._own["zone"].str.head(2).n_unique() == 1 else None

    def best_join(self, table: CensusTable, unused: set[str], source: str) -> Join | None:
        """The one that finds most zones, and of those the one with fewest rows for each."""
        written = dict(_written(table, unused))
        spelled = {columns: _spellings(values) for columns, values in written.items()}
        # "Cook County, Illinois" is no row for Illinois.
        written = {columns: values for columns, values in written.items() if columns[-1] != "last"}
        joins = [join for columns in written for join in self._joins(columns, spelled[columns])]
        if self._are_regions:
            joins += [Join(columns, self._regions(values)) for columns, values in written.items()]
        elif self._country is not None:
            for columns, values in written.items():
                country = _countries(values, digits=bool(_OF_COUNTRIES.search(table.heading(columns[0]))))
                joins.append(Join(columns[:1], self._keys_of(country, self._country)))
        joins = [
            join._replace(columns=tuple(dict.fromkeys(filter(str.isdigit, join.columns))))
            for join in (*joins, *self._pairs(spelled))
        ]

        def merit(join: Join) -> tuple[int, int, int, bool, bool]:
            # Row numbers or ranks may match as many numbered zones as their ids do.
            is_id = any(_ID_NAME.search(heading) for heading in table.above(join.columns[0])[-2:])
            return join.zones, -join.keys.count(), -len(join.columns), not join.by_other_property, is_id

        if not (joins := sorted((join for join in joins if join.zones), key=merit, reverse=True)):
            return None
        first, *others = (join for join in joins if merit(join) == merit(joins[0]))
        rivals = (
            join for join in others if join.columns != first.columns and (join.keys != first.keys).any()
        )
        if names := list(dict.fromkeys(table.heading(join.columns[0]) for join in rivals)):
            raise InputError(
                f"{source}: the zones' ids could be in {listed([table.heading(first.columns[0]), *names])}. "
                "Keep one of those columns."
            )
        return first

    def _joins(self, columns: tuple[str, ...], written: dict[Spelling, pl.Series]) -> Iterator[Join]:
        """A join on each property. A looser spelling gets only the zones that a stricter one left."""
        for number, spelled in enumerate(self._spelled):
            keys = pl.repeat(None, len(written[_exact]), dtype=self.keys.dtype, eager=True)
            for theirs, ours in _SPELLINGS:
                more = self._keys_of(written[theirs], spelled[ours])
                keys = keys.fill_null(
                    more.set(more.is_in(keys.drop_nulls().implode()).fill_null(False), None)
                )
            yield Join(columns, keys, number >= self._own.width)

    def _pairs(self, spelled: dict[tuple[str, ...], dict[Spelling, pl.Series]]) -> Iterator[Join]:
        """Joins on two columns, such as a district and its state, each beside the property most like it."""
        alike = []
        for columns, written in spelled.items():
            for ours in self._spelled:
                names = ours[_loose].drop_nulls().unique().implode()
                theirs = pl.select(
                    pl.when(written[_loose].is_in(names)).then(written[_loose]).otherwise(written[_bare])
                ).to_series()
                if shared := theirs.drop_nulls().unique().is_in(names).sum():
                    alike.append((shared, columns, theirs, ours[_loose]))
        best = {columns: rest for _, columns, *rest in sorted(alike, key=lambda one: one[0])}
        for one, other in combinations(list(best)[:_MOST_PAIRED], 2):
            both = (first + "|" + second for first, second in zip(best[one], best[other], strict=True))
            yield Join((*one, *other), self._keys_of(*both), by_other_property=True)

    def _regions(self, written: pl.Series) -> pl.Series:
        """The keys of the world's regions, by any of their names: Bavaria is Bayern."""
        distinct = written.drop_nulls().unique()
        distinct = distinct.filter(distinct.str.contains(r"\p{L}{4}|[^\x00-\x7f]"))
        found = read_divisions(
            distinct, pl.repeat(self._in_country, len(distinct), dtype=pl.String, eager=True)
        )
        return self._keys_of(
            written.replace_strict(distinct, found, default=None, return_dtype=self.keys.dtype), self.keys
        )

    def _keys_of(self, theirs: pl.Series, ours: pl.Series) -> pl.Series:
        is_clear = ours.is_unique() & ours.is_not_null()
        return theirs.replace_strict(
            ours.filter(is_clear), self.keys.filter(is_clear), default=None, return_dtype=self.keys.dtype
        )


def _spellings(values: pl.Series) -> dict[Spelling, pl.Series]:
    rows = values.cast(pl.String).to_frame("text")
    spells = (_exact, _loose, _bare)
    distinct = rows.unique().with_columns(spell(pl.col("text")).alias(spell.__name__) for spell in spells)
    return dict(
        zip(
            spells,
            rows.join(distinct, on="text", how="left", maintain_order="left").drop("text"),
            strict=True,
        )
    )


def _countries(values: pl.Series, *, digits: bool) -> pl.Series:
    """The gazetteer's country for each code or name. Any small number is some country's code."""
    text = values.cast(pl.String).str.replace(r"^([A-Z]{2,3}) ?:.*|\s*\*+$", "$1")
    distinct = text.unique().drop_nulls()
    distinct = distinct if digits else distinct.filter(distinct.str.contains(r"\p{L}"))
    found = read_divisions(pl.repeat(None, len(distinct), dtype=pl.String, eager=True), distinct)
    return text.replace_strict(distinct, found, default=None, return_dtype=pl.Int32)


def _written(table: CensusTable, unused: set[str]) -> Iterator[tuple[tuple[str, ...], pl.Series]]:
    """What may name the zones, by its columns: each column, the parts of one, and codes that are in two."""
    digits = []
    for values in table.rows.drop(unused).cast(pl.String):
        is_digits = values.count() > 0 and values.str.contains(r"^\d+$").all()
        has_words = values.str.contains(r"\p{L}{2}|^\p{L}").any()
        if (
            not has_words
            and int(values.name) >= _LEADING_COLUMNS
            and not _ID_NAME.search(table.heading(values.name))
        ):
            continue
        yield (values.name,), values
        digits += [values] * is_digits
        if 2 * values.str.contains(r"\p{L}[,;] \p{L}").sum() > len(values):  # "Cook County, Illinois"
            yield (values.name, "first"), values.str.extract(r"^([^,;]*)")
            yield (values.name, "last"), values.str.extract(r"[,;]([^,;]*)$")
    # A state's code and then a county's, and perhaps a tract's
    runs = [*pairwise(digits), *zip(digits, digits[1:], digits[2:], strict=False)]
    for run in runs:
        if all(values.str.len_bytes().n_unique() == 1 for values in run):
            yield tuple(values.name for values in run), pl.select(pl.concat_str(run)).to_series()
