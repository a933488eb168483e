"""Writing a publication as a table, zones with their counts, a figure or a page."""

import json
from pathlib import Path

import shapely

from hometown.core.files import TABLE_SUFFIXES, write_table, write_text
from hometown.core.messages import note
from hometown.report.publication import Publication

PAGES = (".html", ".htm")
FIGURES = (".png", ".svg", ".pdf")
OUTPUTS = (*TABLE_SUFFIXES, ".geojson", *FIGURES, ".html")


def publish(publication: Publication, path: Path) -> None:
    """Write the format that the suffix names."""
    suffix = path.suffix.lower()
    if suffix in PAGES:
        return write_report(publication, path)
    if suffix in FIGURES:
        from hometown.report.figure import write_figure

        write_figure(publication, path)
    elif suffix == ".geojson":
        write_text(_zones_with_counts(publication), path, private=publication.is_private)
    else:
        write_table(publication.table.drop("key", strict=False), path, private=publication.is_private)
    return note(f"Wrote {path}.")


def write_report(publication: Publication, path: Path) -> None:
    """Write the self-contained page."""
    from hometown.report.figure import report_html

    write_text(report_html(publication), path, private=publication.is_private)
    note(f"Wrote {path}.")


def _zones_with_counts(count: Publication) -> str:
    """A feature for each row. The rows that are not zones have no geometry."""
    keys = count.table["key"].drop_nulls().unique()
    shapes = shapely.to_geojson(shapely.orient_polygons(count.zones.outlines(keys.to_numpy())))
    geometry = dict(zip(keys, shapes, strict=True))
    features = (
        '{"type":"Feature","geometry":' + geometry.get(key, "null") + ',"properties":' + json.dumps(row) + "}"
        for key, row in zip(count.table["key"], count.table.drop("key").to_dicts(), strict=True)
    )
    return '{"type":"FeatureCollection","features":[\n' + ",\n".join(features) + "\n]}\n"
