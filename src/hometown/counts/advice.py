"""What to try when the zones are too fine, or the accounts too few, for most to be shown."""

from collections.abc import Iterator

import polars as pl

from hometown.counts.aggregate import FEWEST_STEPS, aggregate, by_account
from hometown.counts.disclosure import can_show
from hometown.io.zones import NOWHERE, Polygons, Zones
from hometown.io.zones.hexagons import Hexagons

_TOO_LITTLE_SHOWN, _ENOUGH_SHOWN = 0.5, 0.75


def advise_coarser_zones(
    places: pl.DataFrame, rows: pl.DataFrame, zones: Zones, min_count: float
) -> str | None:
    """A sentence, unless the `rows` show most of the accounts that own these places by zone."""
    inside = rows.drop_nulls("share_low")
    if inside.height and not inside["share"].count():
        fewest = FEWEST_STEPS * min_count
        return f"Fewer than {fewest:g} accounts are counted, so each share is given only as an interval."
    shown = float(inside.drop_nulls("key")["accounts"].sum())
    is_enough = shown > 0 and shown >= _TOO_LITTLE_SHOWN * float(inside["accounts"].sum())
    if is_enough or not 0 < min_count <= places["user"].n_unique():
        return None
    places = places.filter(pl.col("key") != NOWHERE).select("user", "key", "probability")
    problem = f"The zones are too fine: most accounts are in those with fewer than {min_count:g}."
    accounts = pl.col("accounts")
    for option, merged in _coarser(zones, places["key"].unique()):
        cells = aggregate(by_account(places.join(merged, on="key"), ["merged"]), ["merged"])
        if cells.select(accounts.filter(can_show(min_count)).sum() > _ENOUGH_SHOWN * accounts.sum()).item():
            return f"{problem} Try `{option}`."
    return f"{problem} Use larger zones, or more posts."


def _coarser(zones: Zones, keys: pl.Series) -> Iterator[tuple[str, pl.DataFrame]]:
    """Options that merge the zones, finest first, each with what every `key` is `merged` into."""
    if isinstance(zones, Hexagons):
        from h3.api.basic_int import cell_to_parent

        for resolution in reversed(range(zones.resolution)):
            parents = pl.Series([cell_to_parent(key, resolution) for key in keys], dtype=pl.Int64)
            yield f"--zones h3:{resolution}", pl.DataFrame({"key": keys, "merged": parents})
    elif isinstance(zones, Polygons):
        for values in sorted(zones.groupings, key=pl.Series.n_unique, reverse=True):
            yield f"--zone-id {values.name}", zones.table.select("key", merged=values)
