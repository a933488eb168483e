"""A publication's chart with its words round it: as a figure in the shape of a slide, or as a page."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from hometown.core.messages import warn
from hometown.report.canvas import ALERT, FAINT, LEFT, RIGHT, letters_without_font, save, shortened, styled
from hometown.report.charts import chart_named
from hometown.report.drawing import Drawing
from hometown.report.names import named_zones, wider_names, with_labels
from hometown.report.page import Section, page_html
from hometown.report.publication import Publication
from hometown.report.tables import as_table

_SIZE_IN = (12, 6.75)


def write_figure(publication: Publication, path: Path) -> None:
    """Write .png, .svg or .pdf."""
    drawing, words = Drawing.of(publication), [publication.title, publication.subtitle]
    if path.suffix.lower() != ".svg" and (missing := letters_without_font([*drawing.labels, *words])):
        warn(
            "No font on this machine has the letters of some names, so the figure gives those zones' ids. "
            "Install a font for their script, such as Noto, or write .svg, which uses the reader's fonts."
        )
        drawing = _with_ids(drawing, missing)
    with styled([*drawing.labels, *words]):
        figure = Figure(_SIZE_IN)
        _draw_words(figure, publication, chart_named(publication.chart).draw(figure, drawing, publication))
        save(figure, path, private=publication.is_private)


def _with_ids(drawing: Drawing, letters: frozenset[str]) -> Drawing:
    def relabelled(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(
            pl.when(pl.col(label).str.contains_any(list(letters)))
            .then(label.removesuffix("label").removesuffix("_") or "zone")
            .otherwise(label)
            .alias(label)
            for label in table.select("^.*label$").columns
        )

    return replace(drawing, rows=relabelled(drawing.rows), named=relabelled(drawing.named))


def _draw_words(figure: Figure, publication: Publication, remarks: Sequence[str]) -> None:
    title, subtitle = (
        re.sub(r"[\x00-\x1f]", " ", text) for text in (publication.title, publication.subtitle)
    )
    figure.text(
        LEFT, 0.925, shortened(title, 130), size=min(21, 1_450 / max(len(title[:130]), 1)), weight="bold"
    )
    lines = textwrap.wrap(subtitle, 160, max_lines=2, placeholder="…")
    figure.text(LEFT, 0.905, "\n".join(lines), size=12 if len(subtitle) < 130 else 10, color=FAINT, va="top")
    if publication.advice:
        figure.text(LEFT, 0.842, shortened(publication.advice.replace("`", ""), 180), color=ALERT)
    if publication.alert:
        figure.text(LEFT, 0.975, publication.alert, size=12, weight="bold", color=ALERT, va="center")
    footer = " ".join([*remarks, publication.small_print])
    figure.text(LEFT, 0.022, textwrap.fill(footer, 185), size=8.5, color=FAINT)
    figure.text(RIGHT, 0.022, f"Hometown {version('hometown')}", size=8.5, color=FAINT, ha="right")


def report_html(publication: Publication) -> str:
    """The whole page."""
    drawing = Drawing.of(publication)
    with styled(drawing.labels):
        sections = list(chart_named(publication.chart).sections(drawing, publication))
    for name, table in publication.more_tables.items():
        for column, zones in (("origin", publication.zones), ("destination", publication.destinations)):
            if column in table.columns:
                table = with_labels(
                    table, named_zones(zones or publication.zones, table[column]), column, column
                )
        filled = [column.name for column in table.drop("^.*_name$") if column.count()]
        sections.append(Section(name, tables=[as_table(table[filled] if table.height else table)]))
    wider = wider_names(publication.zones)
    sections = [replace(one, tables=[table.found_by(wider) for table in one.tables]) for one in sections]
    return page_html(
        publication.title,
        f"{publication.subtitle}.",
        sections,
        terms=publication.terms,
        findings=publication.findings,
        alert=publication.alert,
        advice=publication.advice,
        caveat=publication.small_print,
        funnels=publication.funnels,
        methods=publication.methods,
    )
