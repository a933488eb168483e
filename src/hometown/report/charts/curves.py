"""Curves of the part displaced, from the placebos before the event on."""

import math
from collections.abc import Iterator
from datetime import date
from typing import Any, cast

import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import IdentityTransform

from hometown.report.canvas import (
    ACCENT,
    ALERT,
    BAR,
    FAINT,
    LEFT,
    LINE,
    PERCENT,
    RIGHT,
    Marks,
    inline_svg,
    new_figure,
    shortened,
)
from hometown.report.drawing import Drawing
from hometown.report.page import Section
from hometown.report.publication import DaysOff, Publication
from hometown.report.tables import (
    Table,
    as_table,
    tooltips,
    with_interval,
)

_DAY = pl.col("period").str.head(10).str.to_date("%Y-%m-%d").alias("day")
_FIGURES = ("displaced", "displaced_low", "displaced_high", "share", "usual_share", "accounts")
_WEEKEND, _HOLIDAY = "#f1f2f4", "#fbe9c9"
_MOST_SMALL_CURVES, _MOST_CURVES = 6, 12


def draw(figure: Figure, drawing: Drawing, publication: Publication) -> list[str]:
    """The whole cohort, and beside it the largest zones on the same scale."""
    first, *others = drawing.by_size() or ["(all)"]
    shown = [zone for zone in drawing.worth_a_curve() if zone != first][:_MOST_SMALL_CURVES]
    days = _every_period(drawing.rows)
    columns, lines = math.ceil(len(shown) / 3), max(min(len(shown), 3), 2)
    grid = figure.add_gridspec(
        lines,
        1 + columns,
        width_ratios=[2.4, *[1] * columns],
        left=0.065,
        right=RIGHT,
        top=0.78,
        bottom=0.17,
        hspace=0.55,
        wspace=0.16,
    )
    halves: Any = grid[:, 0].subgridspec(2, 1, height_ratios=[6, 1], hspace=0.08)
    main, seen = halves.subplots(sharex=True)
    small = [figure.add_subplot(grid[place // columns, 1 + place % columns]) for place in range(len(shown))]
    for zone, ax in zip([first, *shown], [main, *small], strict=True):
        _draw_displacement(
            ax,
            drawing.rows.filter(zone=zone),
            days,
            publication.event,
            publication.days_off,
            is_named=ax is main,
        )
        ax.set_title(shortened(drawing.label_of(zone), 30), loc="left", size="medium", weight="bold")
    _draw_seen(seen, drawing.rows.filter(zone=first), days)
    seen.legend(
        *main.get_legend_handles_labels(),
        loc="upper left",
        bbox_to_anchor=(0, -0.4),
        ncols=5,
        columnspacing=1,
        fontsize="small",
    )
    for ax in small:
        ax.set_ylim(min(other.get_ylim()[0] for other in small), max(other.get_ylim()[1] for other in small))
        ax.tick_params(labelsize="small")
    if not publication.advice:
        figure.text(LEFT, 0.848, shortened(" ".join(publication.findings[:1]), 190), size=9.5)
    more = [f"Zones that are only in the table: {len(others) - len(shown):,}."] * (len(others) > len(shown))
    return ["A line breaks where too few accounts were seen, or collection stopped.", *more]


def sections(drawing: Drawing, publication: Publication) -> Iterator[Section]:
    """The whole cohort's curve and table, and then the zones'."""
    zones, days = drawing.by_size(), _every_period(drawing.rows)
    bounds = drawing.rows.filter(pl.col("zone").is_in(drawing.worth_a_curve())).drop_nulls("displaced")
    bottom, top = bounds.select(pl.col("displaced_low").min(), pl.col("displaced_high").max()).row(0)

    def curves(zone: str) -> tuple[str, str]:
        rows, name = drawing.rows.filter(zone=zone), drawing.label_of(zone)
        figure = Figure((4.8, 4.2 if zone == "(all)" else 2.9), layout="constrained")
        ax, seen = figure.subplots(2, sharex=True, height_ratios=[5, 1])
        _draw_displacement(ax, rows, days, publication.event, publication.days_off, is_named=zone == "(all)")
        _draw_seen(seen, rows, days)
        if zone == "(all)":
            figure.legend(loc="outside lower left", ncols=2)
        elif top:
            ax.set_ylim(min(bottom, 0) - 0.01, top + 0.01)
        return name, inline_svg(figure, f"The part displaced: {name}")

    def table(rows: pl.DataFrame, *names: str) -> Table:
        holiday = _DAY.replace_strict(dict(publication.days_off.holidays), default="", return_dtype=pl.String)
        period = pl.concat_str("period", holiday.replace("", None), separator=", ", ignore_nulls=True)
        listed = rows.with_columns(period).select(*names, *_FIGURES)
        return as_table(listed, marks=_point_names(rows))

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
            [drawing.with_withheld(by_zone)],
            "charts",
        )


def plot(drawing: Drawing, ax: Any, *, column: str | None, event: date | None) -> Any:
    """On the axes, the whole cohort's curve or else the largest zone's."""
    ax = ax or new_figure(layout="constrained").add_subplot()
    rows = drawing.rows.filter(zone=next(iter(drawing.by_size()), ""))
    _draw_displacement(ax, rows, _every_period(drawing.rows), event, DaysOff(), is_named=False)
    ax.legend(frameon=False, fontsize="small")
    return ax


def _point_names(displacement: pl.DataFrame) -> pl.Series:
    """What ties a row of displacement to its point."""
    return displacement.select(pl.format("{}, {}", "zone", "period")).to_series()


def _draw_displacement(
    ax: Axes, rows: pl.DataFrame, days: pl.Series, event: date | None, days_off: DaysOff, *, is_named: bool
) -> None:
    """One zone's part displaced, with its band. The line breaks at those `days` that are withheld."""
    shown = rows.with_columns(_DAY).drop_nulls("displaced")
    whole = days.to_frame("day").join(shown, on="day", how="left", maintain_order="left")
    x, part, low, high = (whole[name].to_numpy() for name in ("day", *with_interval(rows, "displaced")))
    is_placebo = (days < event).to_numpy() if event else np.zeros(len(days), bool)
    ax.axhline(0, color=FAINT, linewidth=0.8)
    for is_drawn, line, band, label in (
        (~is_placebo, ACCENT, BAR, "Displaced, 95% interval"),
        (is_placebo, FAINT, "#c5ccd3", "Placebo"),
    ):
        if is_drawn.any():
            ends = x[is_drawn], low[is_drawn], high[is_drawn]
            ax.fill_between(*ends, color=band, alpha=0.5, linewidth=0)
            is_gap = np.pad(np.isnan(part[is_drawn]), 1, constant_values=True)
            ax.vlines(*(end[is_gap[:-2] & is_gap[2:]] for end in ends), color=band, alpha=0.7, linewidth=3)
            ax.plot(x[is_drawn], part[is_drawn], color=line, linewidth=1.8, label=label)
    if event:
        ax.axvline(dates.date2num(event) - 0.5, color=ALERT, linewidth=1.2, label=f"Event, {event}")
    _mark_days_off(ax, days, days_off, is_named=is_named)
    points = Marks(
        [Path.unit_circle()] * shown.height,
        names=_point_names(shown).to_list(),
        tooltips=tooltips(shown.select("period", *_FIGURES)),
        sizes=[np.clip(ax.get_window_extent().width / max(len(days), 1) - 3, 1, 6)],
        offsets=np.column_stack([dates.date2num(shown["day"].to_numpy()), shown["displaced"]]),
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        color=[FAINT if event and day < event else ACCENT for day in shown["day"]] or ACCENT,
        zorder=3,
    )
    ax.add_collection(points, autolim=False)
    locator = dates.AutoDateLocator(
        minticks=2, maxticks=max(round(ax.get_window_extent().width / ax.figure.dpi), 4)
    )
    ax.xaxis.set(
        major_locator=locator, major_formatter=dates.DateFormatter("%d %b" if len(days) < 300 else "%b %Y")
    )
    ax.yaxis.set_major_formatter(PERCENT)
    if len(days):
        ax.set_xlim(*(dates.date2num([days.min(), days.max()]) + np.array([-1, 1])))
    ax.grid(axis="y", color=LINE)


def _mark_days_off(ax: Axes, days: pl.Series, days_off: DaysOff, *, is_named: bool) -> None:
    """Holidays, and weekends where the periods are days and few enough to tell apart."""
    is_daily = len(days) < 150 and days.to_physical().diff().min() == 1
    weekend = [day for day in days if day.weekday() in days_off.weekend] * is_daily
    for marked, colour, label in (
        (weekend, _WEEKEND, "Weekend"),
        (list(days_off.holidays), _HOLIDAY, "Public holiday"),
    ):
        if marked:
            spans = [(start - 0.5, 1.0) for start in dates.date2num(marked)]
            ax.broken_barh(
                spans,
                (0, 1),
                transform=ax.get_xaxis_transform(),
                color=colour,
                linewidth=0,
                zorder=0,
                label=label,
            )
    for day, name in days_off.holidays.items() if is_named and len(days_off.holidays) <= 8 else ():
        style: dict[str, Any] = {
            "rotation": 90,
            "ha": "center",
            "va": "top",
            "size": "x-small",
            "color": FAINT,
        }
        ax.text(
            dates.date2num(day),
            0.99,
            shortened(name, 28),
            transform=ax.get_xaxis_transform(),
            clip_on=True,
            **style,
        )


def _draw_seen(ax: Axes, rows: pl.DataFrame, days: pl.Series) -> None:
    """A strip under a curve of displacement: how many accounts each point rests on."""
    rows, step = (
        rows.with_columns(_DAY).filter(pl.col("day").is_in(days.implode())),
        days.to_physical().diff().min(),
    )
    ax.bar(rows["day"].to_numpy(), rows["accounts"], 0.8 * cast(int, step or 1), color="#c5ccd3")
    ax.set_ylabel("Seen", size="small")
    ax.yaxis.set_major_locator(MaxNLocator(2))
    ax.tick_params(axis="y", labelsize="small")


def _every_period(displacement: pl.DataFrame) -> pl.Series:
    """The first day of each period, those that have no row included."""
    days = displacement.select(_DAY)["day"].unique().sort()
    if len(days) < 2:
        return days
    step = int(np.gcd.reduce(np.diff(days.to_physical())))
    return pl.date_range(days[0], days[-1], "7d" if step % 7 == 0 else "1d", eager=True)
