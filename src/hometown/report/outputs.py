"""Writing a publication as a table, zones with their counts, a figure or a page."""

import json
from pathlib import Path

import polars as pl
import shapely

from hometown.core.files import TABLE_SUFFIXES, write_table, write_text
from hometown.core.messages import note
from hometown.counts.counting import CountResult
from hometown.report import methods
from hometown.report.publication import Publication
from hometown.report.wording import total_sentence

PAGES = (".html", ".htm")
FIGURES = (".png", ".svg", ".pdf")
OUTPUTS = (*TABLE_SUFFIXES, ".geojson", *FIGURES, ".html")


def count_publication(result: CountResult, title: str | None) -> Publication:
    """A count with its words."""
    plan, first = result.plan, result.counts[0]
    periods = [count.period for count in result.counts if count.period]
    totals = (total_sentence(count.rows, count.period) for count in result.counts)
    group = {"rate": f"Of the accounts that live in the zone, the part that are {result.group_name}."}
    group["share"] = f"The zone's part of the {result.group_name}, among those that live in the zones."
    group["accounts"] = f"The {result.group_name}, by where they live."
    group["all_accounts"] = "All the accounts that live in the zone."
    stages = [
        {"period": count.period}
        | {stage.label.lower(): stage.size and round(stage.size) for stage in count.funnel}
        for count in result.counts
    ]
    return Publication(
        result.keyed_table(),
        plan.zones,
        title or methods.headline(plan),
        methods.subtitle(result),
        methods.methods_paragraph(result),
        methods.CAVEAT,
        plan.min_count,
        funnels={"Posts": result.post_funnel} | ({} if periods else {"Accounts": first.funnel}),
        findings=list(filter(None, totals)),
        advice=result.advice,
        terms=group if result.group_name else {},
        periods=sorted([*periods, *result.skipped_periods]) if periods else [],
        more_tables={"Accounts in each period": pl.DataFrame(stages, infer_schema_length=None)}
        if periods
        else {},
    )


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
    from hometown.report.sections import report_html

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
