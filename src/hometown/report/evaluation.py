"""An evaluation as its reader gets it: a verdict, tables, a page, and a view for notebooks."""

import io
import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from hometown.core.evaluation import EvaluationTables
from hometown.core.files import write_text
from hometown.core.options import FilePath
from hometown.report.tables import as_table, format_of, heading

GOOD_CALIBRATION = 0.05

_TERMS = {
    "share": "The share of nationals among the labelled accounts.",
    "accuracy": "The share of accounts placed near enough to their known home. No answer is a miss.",
    "most_confident_N": "The accuracy among that share of the accounts of which the method is surest.",
    "calibration_error": "The mean gap between the stated probability and how often the answer is right, "
    "over ten bins of equal count. At 0 the probabilities hold exactly, on accounts like the labelled ones.",
    "median_error_m": "Half of the accounts are placed nearer to their home than this.",
    "median_km": "Half of the answers are nearer to the home than this.",
    "mean_km": "The answers' mean distance from the home.",
    "answered": "The share of accounts that get an answer.",
    "right_when_answered": "The share of those answers that are right.",
    "difference": "How far the method's accuracy is above the other's, on the same accounts. It is clear if "
    "its interval leaves out 0.",
    "right_region": "The share of accounts whose likeliest region is the right one.",
    "in_wrong_zone": "The part of the accounts that the counted shares put in the wrong zone: half the "
    "summed error of the shares.",
    "coverage": "The share of the 95% intervals that hold the true share, in zones with 5 accounts or more.",
    "median_width": "Half of those intervals are narrower than this.",
    "right_station": "The share placed at the station nearest to their home.",
    "precision_at_N": "The share of accounts with a right area among their best N.",
    "macro_at_N": "The same as a mean over regions, where the area must also lie in the home's region.",
    "macro_precision": "The mean over regions of the share placed within 10 km, in the right region.",
    "auc": "The chance that a national scores above another account: 0.5 is guessing and 1 is perfect.",
    "precision": "The share of nationals among the accounts that the method keeps.",
    "precision_keeping_N": "The share of nationals among that share of the accounts which score highest.",
    "kept": "The share of accounts kept.",
    "purity": "The share of nationals.",
    "own_split_kept": "The share kept, on the split that chose the forest.",
    "own_split_precision": "The precision on the split that chose the forest, which flatters it.",
    "agreement": "The share of pairs of votes on one account that agree.",
    "kappa": "Fleiss's kappa: agreement beyond chance, where 0 is none and 1 is perfect.",
    "recall": "The share of homes that the forest keeps.",
    "kept_share": "The share of all places that the forest keeps.",
    "accepted": "The share of accounts whose score reaches the threshold.",
    "bundled": "The default method with the model that ships, not fitted to these labels.",
}


@dataclass(frozen=True, repr=False)
class Evaluation(EvaluationTables):
    """Scores on accounts that fitting never saw. It holds no account, so it can be published."""

    as_pandas: bool = False

    @property
    def tables(self) -> dict[str, Any]:
        """By snake_case name: pandas tables for a caller who gave pandas, else Polars ones.

        The first, `methods`, has a row for each method, led by `method` and `accounts`. Shares run from 0
        to 1, and the 95% interval of a column `x` is `x_low` to `x_high`.
        """
        tables = self.polars_tables.items()
        return {name: table.to_pandas() if self.as_pandas else table for name, table in tables}

    @property
    def verdict(self) -> str | None:
        """One sentence on which method is best and whether its probabilities hold. An audit has none."""
        methods = self.polars_tables.get("methods", pl.DataFrame())
        column = next((name for name in ("accuracy", "auc") if name in methods.columns), None)
        if column is None or not methods[column].count():
            return None
        best, *others = (
            methods.drop_nulls(column).sort(column, descending=True, maintain_order=True).to_dicts()
        )
        write = format_of(methods[column])
        score = f"an {heading(column)} of {write(best[column])}"
        if not others:
            return f"“{best['method']}” has {score}; {self._calibration(best)}."
        rival = f"“{others[0]['method']}” ({write(others[0][column])})"
        lead = {True: "clearly ahead of", False: "but not clearly ahead of", None: "before"}
        is_clear = self._is_clearly_ahead(best["method"], others[0]["method"])
        return (
            f"“{best['method']}” is best, with {score}, {lead[is_clear]} {rival}; {self._calibration(best)}."
        )

    def _is_clearly_ahead(self, *pair: str) -> bool | None:
        for table in self.polars_tables.values():
            for row in table.to_dicts() if "difference_low" in table.columns else ():
                if {row["method"], row["against"]} == set(pair):
                    return row["difference_low"] > 0 or row["difference_high"] < 0
        return None

    def _calibration(self, method: dict[str, Any]) -> str:
        if (error := method.get("calibration_error")) is None:
            return "it gives no probabilities"
        labelled = self.polars_tables.get("all_labelled_accounts", self.polars_tables["methods"])["accounts"][
            0
        ]
        gap = f"{100 * error:.1f} points on average"
        if error <= GOOD_CALIBRATION:
            return f"its probabilities hold, to {gap}"
        if self._may_be_labels_bias(method["method"]):
            return (
                "these labels cannot tell whether its probabilities hold, since those allow for accounts "
                "that never post from the place sought, and no such account is labelled"
            )
        # True probabilities near a half miss by about 1.26 / sqrt(n) over ten bins, by chance alone.
        if error <= 1.5 / math.sqrt(labelled):
            return f"its probabilities are off by {gap}, which may be chance with so few labels"
        return f"its probabilities do not hold: they are off by {gap}"

    def _may_be_labels_bias(self, method: str) -> bool:
        """Whether a method looks too unsure on labels that hold only accounts whose answer can be found."""
        if self.kind not in ("homes", "work") or "all_labelled_accounts" in self.polars_tables:
            return False
        bins = [point for chart in self.charts if chart.diagonal for point in chart.lines.get(method, ())]
        return sum(came_true - stated for stated, came_true in bins) > 0

    def write_report(self, path: FilePath) -> None:
        """Write the verdict, tables and curves as one HTML page that loads nothing.

        Args:
            path: The file to write.
        """
        from matplotlib.figure import Figure

        from hometown.report.canvas import draw_lines, inline_svg, styled
        from hometown.report.page import Section, page_html

        names, curves = list(dict.fromkeys(name for chart in self.charts for name in chart.lines)), []
        with styled(names):
            for chart in self.charts:
                figure = Figure((4.8, 4), layout="constrained")
                draw_lines(figure.add_subplot(), chart, names)
                curves.append((chart.title, inline_svg(figure, chart.title)))
        first, *others = (
            Section("Scores" if name == "methods" else heading(name).capitalize(), tables=[as_table(table)])
            for name, table in self.polars_tables.items()
        )
        page = page_html(
            f"Evaluation of {self.kind}",
            "Scores on labelled accounts",
            [first, *([Section("Curves", drawings=curves, layout="charts")] if curves else []), *others],
            findings=[self.verdict] if self.verdict else [],
            terms=_TERMS,
            methods=self.description,
        )
        write_text(page, path, private=False)

    def __repr__(self) -> str:
        from rich import box
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        first, *others = self.polars_tables
        table = as_table(self.polars_tables[first])
        printed = Table(*table.headings, box=box.SIMPLE_HEAD, show_edge=False)
        for row in table.rows:
            printed.add_row(*(Text(cell.text) for cell in row.cells))
        printed.columns[0].no_wrap = True
        console = Console(file=(text := io.StringIO()), width=120, force_jupyter=False, color_system=None)
        console.print(Text(" ".join(filter(None, [self.verdict, self.description]))), printed)
        return text.getvalue() + f"Other tables: {', '.join(others)}." * bool(others)

    def _repr_html_(self) -> str:
        from hometown.core.pages import render

        tables = {name: as_table(table) for name, table in self.polars_tables.items()}
        return render("hometown.report", "notebook.html", evaluation=self, tables=tables)
