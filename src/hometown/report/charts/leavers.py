"""A map of the part of each zone that ever left, beside the zones' ranking."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from hometown.report.charts import map as zone_map
from hometown.report.drawing import Drawing
from hometown.report.page import Section
from hometown.report.publication import Publication, is_zone
from hometown.report.tables import as_table, with_interval

draw = zone_map.draw


def sections(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    """The map and its table, the middle leavers, and each zone against the rest."""
    rows = drawing.rows
    yield zone_map.mapped("", [], drawing, rows, "displaced", "accounts")
    if (told := rows.drop_nulls("km")).height:
        yield Section("The middle leaver", tables=[as_table(told["label", "left_on", "back_on", "km"])])
    if (compared := rows.drop_nulls("difference").sort(~is_zone(), maintain_order=True)).height:
        table = as_table(compared.select("label", *with_interval(rows, "difference")))
        yield Section("Each zone against the rest", tables=[table])


def plot(drawing: Drawing, ax: Any, *, column: str | None, event: date | None) -> Any:
    """The map on the axes."""
    return zone_map.plot(drawing, ax, column=column, event=event)
