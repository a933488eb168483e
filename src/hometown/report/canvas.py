"""Matplotlib as Hometown uses it: one style, fonts for any script, and drawings with tooltips.

Nothing here touches pyplot or outlasts its block, so a caller's own settings are left alone.
"""

import io
import logging
import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.ticker import FuncFormatter
from rich.cells import cell_len, set_cell_size

from hometown.core.evaluation import Chart
from hometown.core.files import whole_file, write_text

INK, FAINT, LINE, ACCENT, BAR = "#1c2733", "#5b6875", "#dde3e9", "#17618c", "#8fc3da"
ALERT = "#b4560a"
PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.3g}%")

_SVG = "{http://www.w3.org/2000/svg}"
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_LINK = "{http://www.w3.org/1999/xlink}href"
_STYLE = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,  # a zone's name may hold a dollar sign
    "axes.edgecolor": LINE,
    "axes.labelcolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": LINE,
    "grid.linewidth": 0.6,
    "xtick.color": LINE,
    "ytick.color": LINE,
    "xtick.labelcolor": FAINT,
    "ytick.labelcolor": FAINT,
    "legend.frameon": False,
    "legend.labelcolor": FAINT,
    "svg.fonttype": "none",
    "svg.hashsalt": "hometown",
    "pdf.fonttype": 42,  # text that journals can edit and readers can search
}
# Okabe and Ito's colours, with dashes for print in grey.
_LINE_COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_DASHES = ("-", "--", "-.", ":")
LEFT, RIGHT, TOP = 0.035, 0.965, 0.825
"""The edges of a figure's chart."""


class Marks(PathCollection):
    """Shapes of which each has a name, by which a table's row marks it, and a tooltip."""

    def __init__(self, paths: Any, *, names: Sequence[str], tooltips: Sequence[str], **style: Any) -> None:
        # With one value of everything, a lone shape would be written as a marker, which has no outline.
        super().__init__(paths, antialiaseds=[True, True], **style)
        self.names, self.tooltips = names, tooltips


@contextmanager
def styled(texts: Iterable[str] = (), *, own_figure: bool = True) -> Iterator[None]:
    """Hometown's look, with fonts for these texts. A caller's figure keeps its look and gains the fonts."""
    fallbacks = _fonts_for(frozenset("".join(texts)))[0]
    if own_figure:
        styles: list[Any] = ["default", _STYLE | {"font.family": [*_usual_fonts(), *fallbacks, "sans-serif"]}]
    else:
        families = [*matplotlib.rcParams["font.family"], *fallbacks]
        styles = [{"text.parse_math": False, "font.family": families}]
    with matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # see `letters_without_font`
        # A fallback font with no bold is used as it is, which needs no remark.
        fonts_log, is_news = (
            logging.getLogger("matplotlib.font_manager"),
            lambda record: "weight" not in record.msg,
        )
        fonts_log.addFilter(is_news)
        try:
            yield
        finally:
            fonts_log.removeFilter(is_news)


def letters_without_font(texts: Iterable[str]) -> frozenset[str]:
    """Those that no font on this machine has. In SVG and on pages, the reader's fonts are used instead."""
    return _fonts_for(frozenset("".join(texts)))[1]


def _usual_fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [*[name for name in ("Liberation Sans", "Arial") if name in installed][:1], "DejaVu Sans"]


@cache
def _fonts_for(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The installed families that fill the usual font's gaps, and the letters that are still missing."""

    def lacking(file: Any, wanted: frozenset[str]) -> frozenset[str]:
        font = get_font(file)
        return frozenset(letter for letter in wanted if not font.get_char_index(ord(letter)))

    families, missing = [], lacking(findfont("DejaVu Sans"), frozenset(filter(str.isprintable, letters)))
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        # The last-resort font has a box for every letter, and emoji fonts hold bitmaps.
        if missing and not re.search("Last Resort|Emoji", font.name) and Path(font.fname).exists():
            if (left := lacking(font.fname, missing)) != missing:
                families.append(font.name)
            missing = left
    return families, missing


def save(figure: Figure, path: Path, *, private: bool) -> None:
    """Write .png, .pdf or .svg. The same figure gives the same bytes."""
    form = path.suffix.lower().removeprefix(".")
    if form == "svg":
        root = _svg(figure)
        root.set("xmlns", _SVG.strip("{}"))
        write_text(ElementTree.tostring(root, "unicode"), path, private=private)
        return
    # Drawn in memory, since Matplotlib hides a failed write of a PDF behind an error of its own.
    drawn = io.BytesIO()
    figure.savefig(drawn, format=form, dpi=200, metadata={"CreationDate": None} if form == "pdf" else None)
    with whole_file(path, private=private) as draft:
        draft.write_bytes(drawn.getvalue())


def inline_svg(figure: Figure, description: str) -> str:
    """The figure as an element of a page, which sizes it."""
    root = _svg(figure)
    del root.attrib["width"], root.attrib["height"]
    root.attrib |= {"role": "group", "aria-label": description}
    return ElementTree.tostring(root, "unicode")


def _svg(figure: Figure) -> ElementTree.Element:
    """Matplotlib can only link a collection's shapes, so the links are made and then turned into titles."""
    notes: list[tuple[str, str]] = []
    for marks in figure.findobj(Marks):
        marks.set_urls([str(len(notes) + number) for number in range(len(marks.names))])
        notes += zip(marks.names, marks.tooltips, strict=True)
    figure.savefig(
        text := io.StringIO(), format="svg", metadata=dict.fromkeys(["Date", "Type", "Format", "Creator"])
    )
    root = ElementTree.fromstring(_NOT_XML.sub(" ", text.getvalue()))
    for element in list(root.iter()):
        element.tag, link = element.tag.removeprefix(_SVG), element.attrib.pop(_LINK, None)
        if element.tag == "a" and link:
            name, tooltip = (_NOT_XML.sub(" ", words) for words in notes[int(link)])
            element.tag, element.attrib = "g", {"data-mark": name}
            ElementTree.SubElement(element, "title").text = tooltip
        elif link:
            element.set("href", link)
        elif element.tag == "g":
            element.attrib.pop("id", None)  # a page holds several drawings
        elif element.tag == "style":
            element.text = "svg path{stroke-linejoin:round}"
        if outline := element.get("d"):  # six decimals of a point would double the size
            element.set("d", " ".join(re.sub(r"(\.\d\d)\d+", r"\1", outline).split()))
    return root


def shortened(text: str, letters: int) -> str:
    """Text cut to a length. A wide letter, as in Japanese, counts twice."""
    return text if cell_len(text) <= letters else set_cell_size(text, letters - 1).rstrip() + "…"


def on_two_lines(name: str, letters: int) -> str:
    """A long name, wrapped once and then cut short."""
    lines = textwrap.wrap(name, letters, max_lines=2, placeholder="…")
    return "\n".join(shortened(line, letters + 4) for line in lines)


def new_figure(**options: Any) -> Any:
    """One of pyplot's, so that a notebook shows it."""
    from matplotlib import pyplot

    return pyplot.figure(**options)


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
