"""The pages of a count, of flows and of displacement."""

from collections.abc import Iterator

import polars as pl
from matplotlib.figure import Figure

from hometown.report import charts
from hometown.report.canvas import inline_svg, styled
from hometown.report.changes import change_sentence, tables_over_time
from hometown.report.drawing import Drawing, evenly
from hometown.report.maps import Choropleth
from hometown.report.names import named_zones, with_labels
from hometown.report.page import Section, page_html
from hometown.report.publication import Publication, is_zone, main_measure
from hometown.report.tables import MOST_ROWS, Cell, Row, Table, as_table, heading, with_interval

# Small, so that text is still legible when a phone scales the drawing down.
_MAP_IN, _PANEL_IN = 4.8, 2.6
_MOST_PANELS, _MOST_PANEL_SHAPES, _MOST_CURVES = 24, 30_000, 12


def report_html(publication: Publication) -> str:
    """The whole page."""
    drawing = Drawing.of(publication)
    make = {"count": _count, "flows": _flows, "displacement": _displacement}[drawing.kind]
    with styled(drawing.labels):
        sections = list(make(drawing, publication))
    for name, table in publication.more_tables.items():
        for column, zones in (("origin", publication.zones), ("destination", publication.destinations)):
            if column in table.columns:
                table = with_labels(
                    table, named_zones(zones or publication.zones, table[column]), column, column
                )
        filled = [column.name for column in table.drop("^.*_name$") if column.count()]
        sections.append(Section(name, tables=[as_table(table[filled] if table.height else table)]))
    shares = {
        "flows": {"share": "The destination's part of the origin's accounts."},
        "displacement": {
            "share": "Of the accounts seen in the period, the part that posted only away from home.",
            "accounts": "The cohort's accounts that were seen in the period.",
        },
    }
    return page_html(
        publication.title,
        f"{publication.subtitle}.",
        sections,
        terms=shares.get(drawing.kind, {}) | dict(publication.terms),
        findings=publication.findings,
        advice=publication.advice,
        caveat=publication.small_print,
        funnels=publication.funnels,
        methods=publication.methods,
    )


def _count(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    column, rows = main_measure(drawing.rows), drawing.rows
    if publication.periods:
        yield from _periods(drawing, publication, column)
        return
    dashes = [f"A zone has no {column} if too few of its accounts bear on it."] * drawing.shown[
        column
    ].has_nulls()
    yield _mapped("", dashes, drawing, rows, column, "accounts", "all_accounts" if column == "rate" else "")
    if column != "share":
        yield _mapped("Where these accounts live", [], drawing, rows, "share", "accounts")
    if "representation" in rows.columns:
        yield _against_census(drawing, publication.min_count)


def _mapped(
    title: str, paragraphs: list[str], drawing: Drawing, rows: pl.DataFrame, column: str, *others: str
) -> Section:
    """A map beside the table of every zone: the shown ones, the rows in brackets, then the withheld."""
    rows = rows.sort(~is_zone(), -pl.col(column), nulls_last=True, maintain_order=True)
    columns = ["label", *with_interval(rows, column), *(name for name in others if name in rows.columns)]
    table = as_table(rows[columns], marks=rows["zone"], bars=column if f"{column}_low" in columns else None)
    svg = _map_svg(drawing.choropleth(column), rows, full=True)
    return Section(title, paragraphs, [("", svg)], [_with_withheld(table, drawing)])


def _with_withheld(table: Table, drawing: Drawing) -> Table:
    hidden = drawing.named.join(drawing.shown, on="zone", how="anti").sort("label")
    listed = hidden.head(max(MOST_ROWS - len(table.rows), 0))
    rows = [
        Row([Cell(label)], zone, remark=drawing.withheld_because)
        for zone, label in listed["zone", "label"].rows()
    ]
    return table._replace(rows=[*table.rows, *rows], unlisted=table.unlisted + hidden.height - listed.height)


def _map_svg(choropleth: Choropleth, rows: pl.DataFrame, *, full: bool, period: str = "") -> str:
    has_axes = full and choropleth.layout.unit == "degrees"
    left, below, width = 0.55 * has_axes, 0.02 + 0.66 * full + 0.22 * has_axes, _MAP_IN if full else _PANEL_IN
    height = (width - left) / min(max(choropleth.layout.aspect, 0.9), 2.2)
    figure = Figure((width, height + below + 0.05))
    total = figure.get_figheight()
    box = (left / width, below / total, 0.99 - left / width, height / total)
    choropleth.draw(figure.add_axes(box), rows, full=full)
    return inline_svg(figure, f"Map of each zone's {heading(choropleth.column)}{period and ' in '}{period}")


def _against_census(drawing: Drawing, min_count: float) -> Section:
    title, rows = "Against the census", drawing.rows
    if min_count and drawing.census_bias:
        return Section(title, [f"There is no map of representation. {drawing.census_bias}"])
    everyone = "all_accounts" if "all_accounts" in rows.columns else "accounts"
    inside = rows.filter(pl.col("share_low").is_not_null())[everyone].sum()
    is_judged = (pl.col("census_share") * inside >= min_count) | ~is_zone()
    rows = rows.with_columns(pl.when(is_judged).then(pl.col("^(representation.*|weight)$")))
    about = (
        "Each zone's share of all accounts over its share of the population. A zone has no ratio if its "
        "population is so small that it could only be shown by being over-represented."
    )
    rows = rows.filter(is_zone() | pl.col("representation").is_not_null())
    return _mapped(title, [about], drawing, rows, "representation", "census_share", "weight")


def _periods(drawing: Drawing, publication: Publication, column: str) -> Iterator[Section]:
    rows, periods, choropleth = drawing.rows, list(publication.periods), drawing.choropleth(column)
    room = min(_MOST_PANELS, max(_MOST_PANEL_SHAPES // max(choropleth.layout.zones.height, 1), 2))
    mapped, with_zones = evenly(periods, room), set(drawing.shown.drop_nulls(column)["period"])
    paragraphs = [change_sentence(drawing.shown, column, periods)]
    if gaps := [period for period in periods if period not in with_zones]:
        paragraphs.append(f"No zone can be shown in {', '.join(gaps)}. {drawing.withheld_because}.")
    if len(mapped) < len(periods):
        paragraphs.append(
            f"{len(mapped)} of the {len(periods)} periods are mapped. The tables have them all."
        )
    panels = [
        (period, _map_svg(choropleth, rows.filter(period=period), full=False, period=period))
        for period in mapped
    ]
    legend = Figure((_MAP_IN, 0.7))
    (ax := legend.add_axes((0.01, 0.97, 0.99, 0.02))).set_axis_off()
    choropleth.draw_legend(ax, withheld=True)
    zones = [zone for zone in drawing.by_size() if not zone.startswith("(")]
    first, *more = tables_over_time(drawing.shown, column, periods, zones)
    paragraphs.append(
        "All maps share one scale. An arrow marks a figure whose interval lies wholly above or below that of "
        "the period just before it; there is none after a period that is withheld."
    )
    tables = [_with_withheld(first, drawing), *more]
    yield Section("", paragraphs, panels, tables, "panels", inline_svg(legend, "Legend"))
    columns = dict.fromkeys([*with_interval(rows, column), *with_interval(rows, "share"), "accounts"])
    if "representation" in rows.columns and not drawing.census_bias:
        columns |= dict.fromkeys(with_interval(rows, "representation"))
    yield Section("Each period in full", tables=[as_table(rows.select("period", "label", *columns))])


def _flows(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    rows = drawing.rows.sort(
        ~is_zone("origin") | ~is_zone("destination"), -pl.col("accounts"), maintain_order=True
    )
    height = min(rows["origin"].n_unique(), charts.MOST_IN_MATRIX)
    is_narrow = rows["destination"].n_unique() <= 7 and "visitor_share" not in rows.columns
    figure = Figure((4.8 if is_narrow else 7.5, 1.8 + 0.36 * height), layout="constrained")
    charts.draw_matrix(figure.add_subplot(), drawing.rows, drawing.withheld_because)
    listed = rows.select(
        pl.col("origin_label").alias("origin"),
        pl.col("destination_label").alias("destination"),
        *with_interval(rows, "share"),
        *with_interval(rows, "visitor_share"),
        "accounts",
    )
    about = (
        "Each row of the matrix gives shares of that origin's accounts. "
        f"A pair that is grey, or is not in the table, has no figure. {drawing.withheld_because}."
    )
    svg, table = inline_svg(figure, "Matrix of flows"), as_table(listed, marks=charts.pair_names(rows))
    yield Section("", [about], [("", svg)], [table], "beside" if is_narrow else "wide")


def _displacement(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    zones, days = drawing.by_size(), charts.every_period(drawing.rows, publication.event)
    top = (
        drawing.rows.filter(pl.col("zone").is_in(drawing.worth_a_curve()))
        .drop_nulls("share")
        .select(pl.col("share_high").max())
        .item()
    )

    def curves(zone: str) -> tuple[str, str]:
        rows, name = drawing.rows.filter(zone=zone), drawing.label_of(zone)
        figure = Figure((4.8, 4.2 if zone == "(all)" else 2.9), layout="constrained")
        ax, seen = figure.subplots(2, sharex=True, height_ratios=[5, 1])
        charts.draw_displacement(ax, rows, days, publication.event)
        charts.draw_seen(seen, rows, days)
        if zone == "(all)":
            figure.legend(loc="outside lower left", ncols=2)
        elif top:
            ax.set_ylim(0, 1.04 * top)
        return name, inline_svg(figure, f"The share away from home: {name}")

    def table(rows: pl.DataFrame, *names: str) -> Table:
        listed = rows.select(*names, *with_interval(rows, "share"), "usual_share", "accounts")
        return as_table(listed, marks=charts.point_names(rows))

    gaps = f"A line breaks at a period that has no figure. {drawing.withheld_because}."
    whole = [curves("(all)")] if "(all)" in zones else []
    yield Section("", [gaps], whole, [table(drawing.rows.filter(zone="(all)"), "period")])
    if others := [zone for zone in zones if zone != "(all)"]:
        drawn = drawing.worth_a_curve()[:_MOST_CURVES]
        which = (
            f"{len(drawn)} of the {len(others):,} zones are drawn: the largest of those in which "
            "enough accounts are usually seen for a share."
        )
        by_zone = table(drawing.rows.filter(pl.col("zone") != "(all)"), "label", "period")
        panels = [curves(zone) for zone in drawn]
        yield Section(
            "By zone of home",
            [which] * (len(drawn) < len(others)),
            panels,
            [_with_withheld(by_zone, drawing)],
            "charts",
        )
