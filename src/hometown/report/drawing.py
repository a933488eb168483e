"""A published table made ready to draw: its zones named, and for a count laid out and classed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.errors import InputError
from hometown.io.zones import Polygons, Zones
from hometown.report.colours import classes_of
from hometown.report.maps import Choropleth
from hometown.report.names import named_zones, with_labels
from hometown.report.projection import Layout, Parts, in_degrees, projected
from hometown.report.publication import LEAST_CENSUS_SHOWN, Publication, is_zone
from hometown.report.tables import MOST_ROWS, Cell, Row, Table, percent
from hometown.report.world_map import lay_out_world

_NO_NAMES = pl.DataFrame(schema={"key": pl.Int64, "zone": pl.String, "label": pl.String})


@dataclass(frozen=True)
class Drawing:
    """The figure, the page and `plot` all draw from this."""

    rows: pl.DataFrame
    """The table with `label`, or `origin_label` and `destination_label`."""
    zones: Zones | None
    named: pl.DataFrame
    withheld_because: str = "Withheld"

    @classmethod
    def of_table(cls, table: pl.DataFrame, zones: Zones | None, destinations: Zones | None = None) -> Self:
        table = table.with_columns(pl.col("^(zone|origin|destination|period)$").cast(pl.String)).fill_nan(
            None
        )
        named = _NO_NAMES
        for column, label, among in (
            ("destination", "destination_label", destinations or zones),
            ("origin", "origin_label", zones),
            ("zone", "label", zones),
        ):
            if column in table.columns:
                named = _NO_NAMES if among is None else named_zones(among, table[column])
                table = with_labels(table, named, column, label)
        return cls(table, zones, named)

    @classmethod
    def of(cls, publication: Publication) -> Self:
        plain = cls.of_table(publication.table, publication.zones, publication.destinations)
        return cls(plain.rows, plain.zones, plain.named, publication.withheld_because)

    @property
    def labels(self) -> list[str]:
        """Every name that a drawing may show."""
        return [
            *(self.named["label"] if isinstance(self.zones, Polygons) else ()),
            *(name for names in self.rows.select("^.*label$") for name in names.unique()),
        ]

    @cached_property
    def shown(self) -> pl.DataFrame:
        """The rows that are zones."""
        return self.rows.filter(is_zone())

    @cached_property
    def layout(self) -> Layout:
        if self.zones is None:
            raise InputError("A count is drawn as a map, so it needs the --zones that it was made with.")
        if unknown := set(self.shown["zone"]) - set(self.named["zone"]):
            raise InputError(
                f"The table's zone {min(unknown)!r} is not among the zones. "
                "Give the --zones and --zone-id that it was made with."
            )
        if isinstance(self.zones, Polygons):
            return projected(self.named, Parts.of(self.zones.outlines(self.named["key"].to_numpy())))
        sizes = self.shown.group_by("zone").agg(pl.col("accounts").sum())
        if isinstance(self.zones, WorldZones):
            return lay_out_world(self.zones, self.named, sizes)
        cells = self.named.join(sizes, on="zone").sort("accounts", "zone", descending=[True, False])
        return in_degrees(cells, self.zones.outlines(cells["key"].to_numpy()))

    @property
    def census_bias(self) -> str | None:
        """Why the zones' representation would mislead, if the threshold decides it in any period."""
        rated = self.shown.drop_nulls("representation")
        periods = rated.partition_by("period") if "period" in rated.columns else [rated]
        covered = min((float(part["census_share"].sum()) for part in periods), default=0)
        if covered >= LEAST_CENSUS_SHOWN:
            return None
        return (
            f"The zones that can be shown hold only {percent(covered)} of the population, and a zone is "
            "shown because it has many accounts, so nearly all look over-represented by chance. "
            "Compare larger zones."
        )

    def choropleth(self, column: str) -> Choropleth:
        """The map of one column, on one scale for all periods."""
        return Choropleth(self.layout, column, classes_of(self.shown, column), self.withheld_because)

    def with_withheld(self, table: Table) -> Table:
        """A page's table, with a row for each zone that is not shown, unless they are the whole world's."""
        if isinstance(self.zones, WorldZones) and not self.zones.countries:
            return table
        hidden = self.named.join(self.shown, on="zone", how="anti").sort("label")
        listed = hidden.head(max(MOST_ROWS - len(table.rows), 0))
        rows = [
            Row([Cell(label)], zone, remark=self.withheld_because)
            for zone, label in listed["zone", "label"].rows()
        ]
        return table._replace(
            rows=[*table.rows, *rows], unlisted=table.unlisted + hidden.height - listed.height
        )

    def label_of(self, zone: str) -> str:
        return "The whole cohort" if zone == "(all)" else self.rows.filter(zone=zone)["label"][0]

    def by_size(self) -> list[str]:
        """The zones, the whole cohort first and then by their accounts."""
        sizes = self.rows.group_by("zone").agg(pl.col("accounts").sum())
        return sizes.sort(pl.col("zone") != "(all)", ~is_zone(), -pl.col("accounts"), "zone")[
            "zone"
        ].to_list()

    def worth_a_curve(self) -> list[str]:
        """The zones, by size, in which most periods have a figure."""
        filled = dict(self.rows.group_by("zone").agg(pl.col("displaced").is_not_null().mean()).rows())
        return [zone for zone in self.by_size() if zone != "(all)" and filled[zone] >= 0.5]


def evenly(periods: list[str], most: int) -> list[str]:
    """As many periods as there is room for, from the first to the last."""
    picks = np.linspace(0, len(periods) - 1, min(len(periods), most)).round()
    return [periods[int(pick)] for pick in picks]
