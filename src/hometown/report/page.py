"""The one page: sections of drawings and tables, which loads nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hometown.core.pages import render
from hometown.report.comparison import Comparison
from hometown.report.tables import Table, heading

_TERMS = {
    "interval": "Holds the true value 19 times in 20, for accounts like these.",
    "(small zones)": "The pool of all withheld zones, added together.",
}


@dataclass(frozen=True)
class Section:
    """A row of one of its tables marks the shapes of that name in its drawings."""

    heading: str = ""
    paragraphs: Sequence[str] = ()
    drawings: Sequence[tuple[str, str]] = ()
    """Each one's caption, which may be empty, and its SVG."""
    tables: Sequence[Table] = ()
    layout: str = "beside"
    """The drawing is "beside" the table; or the drawings are "wide", "panels" or "charts" above it."""
    legend: str = ""
    comparison: Comparison | None = None


def page_html(
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    *,
    terms: Mapping[str, str] | None = None,
    findings: Sequence[str] = (),
    alert: str | None = None,
    advice: str | None = None,
    caveat: str = "",
    funnels: Mapping[str, Any] | None = None,
    methods: str = "",
) -> str:
    """The whole page. It defines those terms that its tables use."""
    tables = [table for section in sections for table in section.tables]
    return render(
        "hometown.report",
        "report.html",
        title=title,
        subtitle=subtitle,
        findings=findings,
        alert=alert,
        advice=advice,
        caveat=caveat,
        sections=sections,
        withheld=list(
            dict.fromkeys(row.cells[0].text for table in tables for row in table.rows if row.remark)
        ),
        terms=_used(_TERMS | dict(terms or {}), tables),
        funnels=funnels or {},
        methods=methods,
    )


def _used(terms: Mapping[str, str], tables: Iterable[Table]) -> dict[str, str]:
    """By heading: the columns, then the methods and the rows in brackets. `x_1` and `x_3` share `x_N`."""
    columns: list[str] = []
    rows: list[str] = []
    for table in tables:
        columns += table.columns
        rows += [cell.text for row in table.rows for cell in row.cells[: table.words]]
    used = {}
    for column in columns:
        stem, _, end = column.rpartition("_")
        name = "interval" if end == "low" else f"{stem}_N" if end.isdigit() else column
        if name in terms:
            used[heading(column if end == "low" else name)] = terms[name]
    is_of_methods = "method" in columns
    return used | {name: terms[name] for name in rows if name in terms and (is_of_methods or name[0] == "(")}
