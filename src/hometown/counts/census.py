"""Each zone's population: from the zone file or a table of its own, with nobody counted twice."""

import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.errors import InputError
from hometown.core.frames import is_path, to_polars
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.io.tables import Column, read_table
from hometown.io.tables.names import match_columns
from hometown.io.tables.opening import open_table
from hometown.io.tables.text import File
from hometown.io.tables.values import holds_numbers
from hometown.io.zones import Polygons, Zones
from hometown.io.zones.hexagons import Hexagons
from hometown.io.zones.outlines import area_m2
from hometown.io.zones.polygons import head_counts

_FILE = re.compile(r"(.+\.(?:csv|tsv|txt|parquet|xlsx?|gz|zst|bz2|xz))(?::(.+))?", re.IGNORECASE | re.DOTALL)
_HEADS = ("pop", "total_population", "residents", "inhabitants", "people", "persons", "total")
_ID_NAME = re.compile(r"id\b|code|name|fips|iso|nuts|zone", re.IGNORECASE)
_FEW_RESIDENTS, _FEW_OF_MEAN_ZONE = 2_500, 0.05
_MOST_NAMED = 8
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
    """The file and column that `FILE[:COLUMN]` names. None for a table, or for the name of a property."""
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
    is_regions = isinstance(zones, WorldZones) and zones.level == "regions"
    listing = zones.listing(
        zones.table["key"] if isinstance(zones, WorldZones) else pl.Series(dtype=pl.Int64)
    )
    if name := census_property(population):
        if "population" not in listing.columns:
            raise InputError(f"These zones have no `{name}`. Give --population a table of their populations.")
        table = listing.select("key", pl.col("population").cast(pl.Float64))
    else:
        file, column = census_file(population) or (None, None)
        name = file.name if file else "The census table"
        census = _as_text(file or population, reading)
        table = _joined(
            _of_its_countries(listing, census, name) if is_regions else listing, census, column, name
        )
    return Census(name, _without_nested(zones, table) if isinstance(zones, Polygons) else table)


def _as_text(source: Source, reading: ReadOptions) -> pl.DataFrame:
    """Every column as it was written, so that ids keep their leading zeros."""
    if not is_path(source):
        return to_polars(source).select(
            pl.selectors.string(include_categorical=True) | pl.selectors.numeric()
        )
    if not source.is_file():
        raise InputError(f"{source}: no such file.")
    options = ReadOptions(encoding=reading.get("encoding"))
    hints = {
        "population": Column("text", _HEADS, False),
        "zone": Column("text", ("id", "name", "code", "geoid"), False),
    }
    header = [name for name in open_table(File.at(source), hints, options).header if name]
    own = {f"column {number}": name for number, name in enumerate(dict.fromkeys(header))}
    table = read_table(source, dict.fromkeys(own, Column("text")), {**options, "columns": own}, what="census")
    return table.rename(own).filter(pl.any_horizontal(pl.all().is_not_null()))


def _exact(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.String).str.strip_chars()


def _loose(text: pl.Expr) -> pl.Expr:
    """As a spreadsheet or a typist may have changed it: in letter case, spaces or leading zeros."""
    tidy = _exact(text).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return tidy.str.replace(r"^0*(\d+)(?:\.0)?$", "$1")


def _of_its_countries(regions: pl.DataFrame, census: pl.DataFrame, name: str) -> pl.DataFrame:
    """The world's regions in the countries that the census is of. There, Florida is only one place."""
    country = pl.col("zone").str.head(2)
    is_named = pl.col("key").is_in(_zone_of_each_row(regions, census, name).implode())
    return regions.filter(is_named.any().over(country))


def _joined(listing: pl.DataFrame, census: pl.DataFrame, column: str | None, name: str) -> pl.DataFrame:
    keys = _zone_of_each_row(listing, census.drop(column or [], strict=False), name)
    heads = census[_head_column(census.drop(keys.name), column, name)]
    people = head_counts(heads, f"{name}: `{heads.name}`")
    rows = pl.DataFrame({"key": keys, "written": census[keys.name].cast(pl.String), "population": people})
    rows = rows.drop_nulls("written").unique(maintain_order=True)
    matched = rows.drop_nulls("key")
    if len(twice := matched.filter(pl.col("key").is_duplicated())["written"]):
        raise InputError(
            f"{name}: {twice[0]} has several rows. Keep one for each zone, with its whole population."
        )
    table = listing.select("key", "zone").join(matched, on="key", how="left", maintain_order="left")
    _name_unmatched(f"{name}: these rows match no zone", rows.filter(pl.col("key").is_null())["written"])
    _name_unmatched(
        f"{name}: these zones have no population", table.filter(pl.col("population").is_null())["zone"]
    )
    if not table["population"].sum():
        raise InputError(f"{name}: `{heads.name}` holds no residents of these zones.")
    return table.select("key", "population")


def _zone_of_each_row(listing: pl.DataFrame, census: pl.DataFrame, name: str) -> pl.Series:
    """The zones' keys, under the name of the census column that matches the most ids or names."""
    joins = [_keys(listing, values) for values in census]
    most = max((keys.drop_nulls().n_unique() for keys in joins), default=0)
    if not most:
        raise InputError(
            f"{name}: no column holds the zones' ids or names, such as {listing['zone'][0]}. "
            "--zone-id chooses the property that names the zones."
        )
    best = [keys for keys in joins if keys.drop_nulls().n_unique() == most]
    # Row numbers or ranks may match as many numbered zones as their ids do.
    first, *others = [keys for keys in best if _ID_NAME.search(keys.name)] or best
    if rivals := [keys.name for keys in others if not keys.equals(first)]:
        raise InputError(
            f"{name}: the zones' ids could be in {_listed([first.name, *rivals])}. Keep one of those columns."
        )
    return first


def _keys(listing: pl.DataFrame, written: pl.Series) -> pl.Series:
    found = []
    for spell, ours in product((_exact, _loose), listing.select("zone", "^name$").columns):
        ids = listing.select("key", id=spell(pl.col(ours))).drop_nulls().filter(pl.col("id").is_unique())
        rows = pl.select(id=spell(pl.lit(written)))
        found.append(rows.join(ids, on="id", how="left", maintain_order="left")["key"])
    return max(found, key=pl.Series.count).alias(written.name)


def _head_column(census: pl.DataFrame, column: str | None, name: str) -> str:
    wanted = Column("count", () if column else _HEADS)
    if found := match_columns(census.columns, {column or "population": wanted}):
        return next(iter(found.values()))
    numeric = [
        values.name for values in census if values.dtype.is_numeric() or holds_numbers(values.cast(pl.String))
    ]
    if not column and len(numeric) == 1:
        return numeric[0]
    raise InputError(
        f"{name}: which column holds the population? Name it as FILE:COLUMN, or call it population. "
        f"Its other columns: {_listed(census.columns) or 'none'}."
    )


def _name_unmatched(message: str, names: pl.Series) -> None:
    if len(names):
        warn(f"{message}: {_listed(names.to_list())}.")


def _listed(names: list[str]) -> str:
    first = ", ".join("".join(filter(str.isprintable, name)) for name in names[:_MOST_NAMED])
    return first + (f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else "")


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
