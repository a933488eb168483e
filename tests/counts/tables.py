"""The published rows of an assignment, without posts or outlines."""

from types import SimpleNamespace

import numpy as np
import polars as pl

from hometown.counts.census import Census
from hometown.counts.publisher import Publisher
from hometown.counts.zone_table import ZoneTable


def published(homes, zones, *, min_count=5, group=None, values=None, population=None):
    """The rows of so many zones, named a, b, c..., and the figures weighted to their `population`."""
    listing = pl.DataFrame({"key": range(zones), "zone": [chr(ord("a") + key) for key in range(zones)]})
    census = population and Census("", listing.select("key", population=pl.Series(population, dtype=float)))
    table = ZoneTable(homes, Publisher(min_count))
    if group is not None:
        table.count_group(group)
    if values is not None:
        table.add_means(np.where(True if group is None else group, np.array(values, float), np.nan))
    return table.published(SimpleNamespace(listing=lambda keys: listing), census)
