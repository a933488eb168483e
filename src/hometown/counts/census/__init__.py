"""Each zone's population: from the zone file or a table of its own, with nobody counted twice."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.counts.census.keys import Join, Zoning
from hometown.counts.census.people import People, column_named, everyone, people_of, titled_everyone
from hometown.counts.census.tables import YEAR, CensusTable, listed, read_tables
from hometown.io.tables.names import plain_name
from hometown.io.zones import Polygons, Zones
from hometown.io.zones.head_counts import COUNT
from hometown.io.zones.hexagons import Hexagons
from hometown.io.zones.outlines import area_m2

_FILE = re.compile(
    r"(.+?\.(?:csv|tsv|txt|parquet|xlsx?|zip|gz|zst|bz2|xz))(?::(.+))?", re.IGNORECASE | re.DOTALL
)
_FEW_RESIDENTS, _FEW_OF_MEAN_ZONE = 2_500, 0.05
_MOSTLY = 0.9
# What is left of a total once its parts are taken away may be only their rounding.
_NEGLIGIBLE = 0.01


class Census(NamedTuple):
    """The zones' populations, and where they came from."""

    name: str
    table: pl.DataFrame
    """`key` and `population`, which is null where it is not known."""

    @property
    def fewest_residents(self) -> float:
        """A park or an airport has fewer than this."""
        return min(
            _FEW_RESIDENTS, _FEW_OF_MEAN_ZONE * self.table["population"].drop_nulls().to_numpy().mean()
        )


def census_file(population: Source) -> tuple[Path, str | None] | None:
    """The file of `FILE[:CHOICE]`, and the choice. None for a table, or for the name of a property."""
    if not is_path(population):
        return None
    if found := _FILE.fullmatch(str(population)):
        return Path(found[1]).expanduser(), found[2]
    return None if isinstance(population, str) else (Path(population).expanduser(), None)


def census_property(population: Source) -> str | None:
    """The property of the zones that the option names, if it names one."""
    return population if isinstance(population, str) and not census_file(population) else None


def read_census(zones: Zones, population: Source, reading: ReadOptions) -> Census | None:
    """The census that `--population` names, if any."""
    if population is None:
        return None
    if isinstance(zones, Hexagons):
        raise InputError("H3 cells have no census: --population needs a boundary file.")
    listing = zones.listing(
        zones.table["key"] if isinstance(zones, WorldZones) else pl.Series(dtype=pl.Int64)
    )
    if name := census_property(population):
        if "population" not in listing.columns:
            raise InputError(f"These zones have no `{name}`. Give --population a table of their populations.")
        table = listing.select("key", pl.col("population").cast(pl.Float64))
    else:
        file, choice = census_file(population) or (None, None)
        name = file.name if file else "The census table"
        table = _joined(zones, listing, read_tables(file or population, reading), choice, name)
    return Census(name, _without_nested(zones, table) if isinstance(zones, Polygons) else table)


def _joined(
    zones: Zones, listing: pl.DataFrame, tables: list[CensusTable], choice: str | None, name: str
) -> pl.DataFrame:
    """`key` and `population`. The `choice` is a sheet, column, year or value, or several with colons."""
    is_whole = choice is not None and any(column_named(table, choice) for table in tables)
    words = (
        [choice]
        if choice and is_whole
        else [word.strip() for word in (choice or "").split(":") if word.strip()]
    )
    sheets = [
        (table, word) for table in tables for word in words if plain_name(word) == plain_name(table.name)
    ]
    if sheets and len(tables) > 1:
        tables, words = [sheets[0][0]], [word for word in words if word != sheets[0][1]]
    table, join = _best_table(zones, listing, tables, words, name)
    if isinstance(zones, WorldZones) and zones.level == "regions" and not zones.countries:
        # Among the regions of the countries that the census is of, Florida is only one place.
        is_named = pl.col("key").is_in(join.keys.implode())
        listing = listing.filter(is_named.any().over(pl.col("zone").str.head(2)))
        table, join = _best_table(zones, listing, [table], words, name)
    people = _in_people(people_of(table, join, words, name), listing)
    note(f"{name}: the population is {f'`{table.name}`, ' * (len(tables) > 1)}{people.about}.")
    found = listing.select("key", "zone").join(people.rows, on="key", how="left", maintain_order="left")
    has_figures = pl.any_horizontal(pl.exclude(join.columns).cast(pl.String).str.contains(COUNT))
    strays = (
        table.rows.filter(join.keys.is_null(), has_figures)
        .select(pl.concat_str(join.columns, separator=" "))
        .to_series()
    )
    for message, names in {
        "these rows match no zone": strays.drop_nulls().unique(maintain_order=True),
        "these zones have no population": found.filter(pl.col("population").is_null())["zone"],
        "these zones' figures are of an earlier year": found.filter(pl.col("year") < pl.col("year").max())[
            "zone"
        ],
    }.items():
        if len(names):
            warn(f"{name}: {message}: {listed(names.to_list())}.")
    if not found["population"].sum():
        raise InputError(f"{name}: it holds no residents of these zones.")
    return found.select("key", "population")


def _best_table(
    zones: Zones, listing: pl.DataFrame, tables: list[CensusTable], words: list[str], name: str
) -> tuple[CensusTable, Join]:
    """Of those with populations for the most zones: the only one, that of everyone, or the latest."""
    zoning = Zoning(zones, listing)
    joins = [
        (table, zoning.best_join(table, {column_named(table, word) or "" for word in words} - {""}, name))
        for table in tables
    ]
    found = [(table, join) for table, join in joins if join]
    if not found:
        advice = " --zone-id chooses the property that names the zones." * isinstance(zones, Polygons)
        raise InputError(
            f"{name}: no column holds the zones' ids or names, such as {listing['zone'][0]}.{advice}"
        )
    found.sort(key=lambda pair: pair[1].zones, reverse=True)
    usable = [pair for pair in found if _has_people(*pair, words)] if len(found) > 1 else []
    best = {table.name: (table, join) for table, join in usable if join.zones >= _MOSTLY * usable[0][1].zones}
    if len(best) <= 1:
        return (usable or found)[0]
    latest = max(best) if all(re.fullmatch(rf"(?i)(mid-?)?{YEAR}", sheet) for sheet in best) else None
    if chosen := everyone(list(best)) or latest or titled_everyone([table for table, _ in best.values()]):
        return best[chosen]
    raise InputError(
        f"{name}: which table holds the population? Name it as FILE:SHEET. Its tables: {listed(list(best))}."
    )


def _has_people(table: CensusTable, join: Join, words: list[str]) -> bool:
    """An office's download also lists the zones in its notes."""
    try:
        people_of(table, join, words, "")
    except InputError:
        return False
    return True


def _in_people(people: People, listing: pl.DataFrame) -> People:
    """The UN's files are in thousands without saying so. Countries' known sizes give that away."""
    if "population" not in listing.columns:
        return people
    both = people.rows.join(listing.select("key", known="population"), on="key").drop_nulls("population")
    ratio = both["known"] / both["population"]
    if both.height < 2 or ratio.is_between(700, 1_400).sum() < 0.75 * both.height:
        return people
    return People(people.rows.with_columns(pl.col("population") * 1_000), f"{people.about}, times 1,000")


def _without_nested(zones: Polygons, census: pl.DataFrame) -> pl.DataFrame:
    """A home goes to the smallest zone that holds it, so a zone that contains others keeps only the rest."""
    parts, keys = zones.parts, zones.key_of_part
    sizes = area_m2(parts)
    rank = np.argsort(np.argsort(np.bincount(keys, sizes), kind="stable"))
    outer, inner = shapely.STRtree(shapely.point_on_surface(parts)).query(parts, predicate="contains")
    is_larger = rank[keys[outer]] > rank[keys[inner]]
    outer, inner = outer[is_larger], inner[is_larger]
    overlaps = area_m2(shapely.intersection(parts[outer], parts[inner]))
    pairs = pl.DataFrame(
        {
            "parent": keys[outer],
            "key": keys[inner],
            "overlap": overlaps / np.bincount(keys, sizes)[keys[inner]],
            "rank": rank[keys[outer]],
        }
    )
    pairs = pairs.group_by("parent", "key", "rank").sum().filter(pl.col("overlap") >= _MOSTLY)
    known = census.drop_nulls()
    parents = pairs.join(known.select(parent="key"), on="parent").sort("rank").unique("key", keep="first")
    inside = parents.join(known, on="key").group_by(key="parent").agg(inside=pl.col("population").sum())
    if inside.is_empty():
        return census
    note(f"{inside.height:,} zones contain others, whose population is taken out of theirs.")
    whole, rest = pl.col("population"), pl.col("population") - pl.col("inside").fill_null(0)
    # A zone with far fewer people than its parts never included them.
    own = (
        pl.when(rest.abs() <= _NEGLIGIBLE * whole)
        .then(0)
        .when(rest > 0)
        .then(rest)
        .when(rest > -(1 - _MOSTLY) * whole)
        .then(0)
        .otherwise(whole)
    )
    return census.join(inside, on="key", how="left", maintain_order="left").select("key", population=own)
