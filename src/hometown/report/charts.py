"""The drawings that are not maps: a ranking, a matrix of flows, curves of displacement and of evaluations."""

import textwrap
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, cast

import numpy as np
import polars as pl
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import IdentityTransform

from hometown.core.arrays import Floats
from hometown.core.evaluation import Chart
from hometown.report.canvas import ACCENT, ALERT, BAR, FAINT, INK, LINE, PERCENT, Marks
from hometown.report.colours import classes_of, ink_on
from hometown.report.maps import shortened
from hometown.report.publication import is_zone
from hometown.report.tables import format_of, heading, tooltips, with_interval

MOST_RANKED = 15
MOST_IN_MATRIX = 14
_ROOMY = 8
_MARGINS = ["(all)", "(moved)"]
_NEARLY_ALL, _STAYED = 0.8, "#f3e3b8"
_WEEKS_BEFORE = 8
# Okabe and Ito's colours, with dashes for print in grey.
_LINE_COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_DASHES = ("-", "--", "-.", ":")


def draw_ranking(ax: Axes, rows: pl.DataFrame, column: str) -> None:
    """The largest zones in order of a column, then the rows that are not zones, which get no bar.

    The highest rates and means would be those of the smallest zones, by chance.
    """
    rows = rows.drop_nulls(column).sort(column, descending=True, maintain_order=True)
    zones = rows.filter(is_zone())
    size = pl.col("all_accounts" if column == "rate" and "all_accounts" in rows.columns else "accounts")
    top = zones.filter(size.rank("ordinal", descending=True) <= MOST_RANKED)
    write = format_of(rows[column])
    value, low, high = (top[name].to_numpy() for name in with_interval(rows, column))
    place = np.arange(top.height)
    if column == "mean":  # its scale has no natural zero
        ax.plot(value, place, "o", color=ACCENT, markersize=5)
    else:
        ax.barh(place, value, 0.62, color="#f7bd80" if column == "rate" else BAR)
    ax.errorbar((low + high) / 2, place, xerr=(high - low) / 2, fmt="none", color=INK, capsize=3, linewidth=1)
    lines = [(label, write(figure)) for label, figure in top["label", column].rows()]
    if more := zones.height - top.height:
        lines.append((f"and {more:,} smaller zone" + "s" * (more > 1), ""))
    lines += [(label, write(figure)) for label, figure in rows.filter(~is_zone())["label", column].rows()]
    ax.set_ylim(max(len(lines), 10) - 0.5, -0.7)
    ax.set_axis_off()
    for row, (label, figure) in enumerate(lines):
        style: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "va": "center"}
        style["color"] = INK if row < top.height else FAINT
        name = _on_two_lines(label, 28)
        ax.text(-1.15, row, name, size="small" if len(name) > 23 else "medium", linespacing=1, **style)
        ax.text(1.36, row, figure, ha="right", weight="bold", **style)
    ax.plot([-1.15, 1.36], [1, 1], transform=ax.transAxes, color=LINE, linewidth=1, clip_on=False)
    about = f"{heading(column).capitalize()}, with its 95% interval"
    for x, text, side in ((-1.15, "Zone", "left"), (1.36, about, "right")):
        ax.text(x, 1.015, text, transform=ax.transAxes, ha=side, color=FAINT, size="small")


def _on_two_lines(name: str, letters: int) -> str:
    lines = textwrap.wrap(name, letters, max_lines=2, placeholder="…")
    return "\n".join(shortened(line, letters + 4) for line in lines)


def busiest(flows: pl.DataFrame, end: str, most: int) -> pl.DataFrame:
    """`end` and its label, for the zones with most accounts at that end, then the rows that are not zones."""
    sums = flows.group_by(end, f"{end}_label").agg(pl.col("accounts").sum())
    sums = sums.sort("accounts", end, descending=[True, False]).drop("accounts")
    return pl.concat([sums.filter(is_zone(end)).head(most), sums.filter(~is_zone(end))])


def draw_matrix(ax: Axes, flows: pl.DataFrame, withheld_because: str, *, most: int = MOST_IN_MATRIX) -> None:
    """Origins down and destinations across, coloured by the share of the origin's accounts."""
    is_margin = pl.any_horizontal(pl.col("origin", "destination").is_in(_MARGINS))
    flows = flows.drop_nulls("share").filter(~is_margin)
    origins, destinations = busiest(flows, "origin", most), busiest(flows, "destination", most)
    # The same order both ways, so that those who stay lie on the diagonal.
    order = pl.col("destination").replace_strict(origins["origin"], range(origins.height), default=most)
    destinations = destinations.sort(~is_zone("destination"), order, maintain_order=True)
    cells = origins.with_row_index("y").join(destinations.with_row_index("x"), how="cross")
    cells = cells.join(flows, on=["origin", "destination"], how="left", suffix="_again").sort("y", "x")
    cells = cells.with_columns(label=pl.format("{} → {}", "origin_label", "destination_label"))
    colours = _matrix_colours(cells)
    texts = tooltips(cells.select("label", *with_interval(cells, "share"), "accounts"))
    marks = Marks(
        [
            Path(Path.unit_rectangle().vertices + np.array(corner) - 0.5, closed=True)
            for corner in cells["x", "y"].rows()
        ],
        names=pair_names(cells).to_list(),
        tooltips=[
            text if share is not None else f"{label}\n{withheld_because}"
            for text, label, share in zip(texts, cells["label"], cells["share"], strict=True)
        ],
        facecolors=colours,
        edgecolors="white",
        linewidths=1.5,
    )
    ax.add_collection(marks, autolim=False)
    size = "medium" if max(origins.height, destinations.height) <= _ROOMY else "small"
    for (x, y, share), colour in zip(cells["x", "y", "share"].rows(), colours, strict=True):
        if share is not None:
            text = f"{share:.0%}" if share >= 0.005 or not share else "<1%"
            ax.text(x, y, text, ha="center", va="center", color=ink_on(colour), size=size)
    ax.set(xlim=(-0.5, max(destinations.height, 1) - 0.5), ylim=(max(origins.height, 1) - 0.5, -0.5))
    for axis, ends, name in ((ax.xaxis, destinations, "destination"), (ax.yaxis, origins, "origin")):
        is_tight = name == "origin" and ends.height > _ROOMY
        labels = [
            shortened(label, 32) if is_tight else _on_two_lines(label, 20) for label in ends[f"{name}_label"]
        ]
        axis.set_ticks(range(ends.height), labels, color=INK, size=size, parse_math=False)
        left_out = flows[name].n_unique() - ends.height
        axis.set_label_text(name.capitalize() + (f" (and {left_out:,} more)" if left_out else ""))
    for label in ax.get_xticklabels():
        label.set(rotation=35, ha="right", rotation_mode="anchor")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _matrix_colours(cells: pl.DataFrame) -> Floats:
    """Where nearly all stay, they get a colour apart, or every move would be in the palest class."""
    stays = (pl.col("origin") == pl.col("destination")) & pl.col("share").is_not_null()
    most_stay = (stays & (pl.col("share") > _NEARLY_ALL)).sum() > pl.col("origin").n_unique() / 2
    is_apart = cells.select(stays & most_stay).to_series()
    colours = classes_of(cells.filter(~is_apart), "share").colours_of(cells["share"].to_numpy())
    colours[is_apart.to_numpy()] = to_rgba(_STAYED)
    return colours


def pair_names(flows: pl.DataFrame) -> pl.Series:
    """What ties a row of flows to its cell."""
    return flows.select(pl.format("{} → {}", "origin", "destination")).to_series()


def point_names(displacement: pl.DataFrame) -> pl.Series:
    """What ties a row of displacement to its point."""
    return displacement.select(pl.format("{}, {}", "zone", "period")).to_series()


def draw_displacement(ax: Axes, rows: pl.DataFrame, days: pl.Series, event: date | None) -> None:
    """One zone's share away from home, with its band. The line breaks at those `days` that are withheld."""
    shown = rows.drop_nulls("share").filter(pl.col("day").is_in(days.implode()))
    whole = days.to_frame("day").join(shown, on="day", how="left", maintain_order="left")
    x, share, low, high = (whole[name].to_numpy() for name in ("day", *with_interval(rows, "share")))
    ax.fill_between(x, low, high, color=BAR, alpha=0.45, linewidth=0, label="95% interval")
    is_gap = np.pad(np.isnan(share), 1, constant_values=True)
    is_alone = is_gap[:-2] & is_gap[2:]
    ax.vlines(x[is_alone], low[is_alone], high[is_alone], color=BAR, alpha=0.6, linewidth=3)
    ax.plot(x, share, color=ACCENT, linewidth=1.8, label="Away from home")
    ax.plot(x, whole["usual_share"].to_numpy(), color=FAINT, linestyle="--", linewidth=1, label="Usual share")
    if event:
        ax.axvline(dates.date2num(event), color=ALERT, linewidth=1.2, label=f"Event, {event}")
    points = Marks(
        [Path.unit_circle()] * shown.height,
        names=point_names(shown).to_list(),
        tooltips=tooltips(shown.select("period", *with_interval(rows, "share"), "usual_share", "accounts")),
        sizes=[np.clip(ax.get_window_extent().width / max(len(days), 1) - 3, 1, 6)],
        offsets=np.column_stack([dates.date2num(shown["day"].to_numpy()), shown["share"]]),
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        color=ACCENT,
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
    ax.set_ylim(bottom=0)
    ax.grid(axis="y", color=LINE)


def draw_seen(ax: Axes, rows: pl.DataFrame, days: pl.Series) -> None:
    """A strip under a curve of displacement: how many accounts each point rests on."""
    rows, step = rows.filter(pl.col("day").is_in(days.implode())), days.to_physical().diff().min()
    ax.bar(rows["day"].to_numpy(), rows["accounts"], 0.8 * cast(int, step or 1), color="#c5ccd3")
    ax.set_ylabel("Seen", size="small")
    ax.yaxis.set_major_locator(MaxNLocator(2))
    ax.tick_params(axis="y", labelsize="small")


def every_period(displacement: pl.DataFrame, event: date | None) -> pl.Series:
    """The first day of each period to draw, those that have no row included. It starts near the event."""
    days = displacement["day"].unique().sort()
    if event:
        days = days.filter(days >= event - timedelta(weeks=_WEEKS_BEFORE))
    if len(days) < 2:
        return days
    step = int(np.gcd.reduce(np.diff(days.to_physical())))
    return pl.date_range(days[0], days[-1], "7d" if step % 7 == 0 else "1d", eager=True)


def draw_lines(ax: Axes, chart: Chart, names: Sequence[str]) -> None:
    """An evaluation's curves. A method has the same line in every chart, by its place among the `names`."""
    if chart.diagonal:
        ax.axline((0, 0), (1, 1), color=FAINT, linewidth=0.8, linestyle=":")
    for name, points in chart.lines.items():
        place = names.index(name)
        colour, dashes = _LINE_COLOURS[place % len(_LINE_COLOURS)], _DASHES[place % len(_DASHES)]
        ax.plot(*np.reshape(points, (-1, 2)).T, color=colour, linestyle=dashes, linewidth=1.8, label=name)
    widest = max((x for line in chart.lines.values() for x, _ in line), default=1)
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label, xlim=(0, max(widest, 1)), ylim=(0, 1.02))
    for axis in (ax.yaxis, ax.xaxis) if widest <= 1 else (ax.yaxis,):
        axis.set_major_formatter(PERCENT)
    ax.grid(axis="y")
    ax.legend(loc="upper left", bbox_to_anchor=(-0.02, -0.17), ncols=3, fontsize="small", columnspacing=1)
