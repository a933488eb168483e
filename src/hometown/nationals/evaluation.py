"""How well the filter does on labelled accounts: methods' scores, and the audit of a filtered sample."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import InputError
from hometown.core.evaluation import Chart, EvaluationTables
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.metrics import calibration_bins, calibration_error, coverage_curve, share_columns
from hometown.core.options import ReadOptions, Source
from hometown.core.tasks import Scored
from hometown.io.tables import Column, find_columns, read_table
from hometown.nationals.accounts import LABEL, USER_COLUMN, AccountCounts, holds_counts
from hometown.nationals.methods import Classifier
from hometown.nationals.methods.logistic.method import Logistic
from hometown.nationals.selection import keep
from hometown.nationals.votes import Votes

_KEPT_SHARES = (0.25, 0.4, 0.55, 0.7, 0.85, 1.0)
_CHARTED_SHARES = [step / 20 for step in range(1, 21)]

_KEPT = {"user": USER_COLUMN, "national": Column("flag")}


def summarise(
    accounts: AccountCounts,
    labels: pl.DataFrame,
    scored: Mapping[str, Scored[AccountCounts]],
    *,
    precision: float,
    seed: int,
) -> EvaluationTables:
    """The evaluation of some methods, each figure a mean over the repeats."""
    national = labels[LABEL].to_numpy()
    # For each method, a row of probabilities for each repeat.
    answers = {
        name: np.array([table["probability"] for table in one.repeats]) for name, one in scored.items()
    }
    rows = []
    for name, one in scored.items():
        method = cast(type[Classifier], one.choice.method)
        kept = np.array([keep(row, precision, calibrated=method.calibrated) for row in answers[name]])
        own = {} if one.choice.model else method.own_scores(accounts, labels, one.choice.options, seed=seed)
        rows.append(
            {"method": name, "accounts": labels.height, **_scores(answers[name], kept, national), **own}
        )
    purity = {name: _purity_keeping(repeats, national, _KEPT_SHARES) for name, repeats in answers.items()}
    tables = {
        "methods": pl.DataFrame(rows).cast({pl.Null: pl.Float64}),
        "precision_by_share_kept": pl.DataFrame({"kept": _KEPT_SHARES, **purity}),
        "labels": pl.DataFrame([accounts.agreement]),
    }
    description = (
        f"{labels.height:,} labelled accounts. A method keeps the largest set that it expects to be "
        f"{precision:.1%} pure or, if it only votes, those with over half its vote. Precision is the share "
        "of nationals among the kept accounts, with its 95% interval."
    )
    return EvaluationTables(
        "nationals", description, tables, _charts(answers, national), {"precision": precision}
    )


def _scores(repeats: Floats, kept: Bools, national: Bools) -> dict[str, float | None]:
    # The AUC is the Mann-Whitney statistic, which comes from the nationals' mean rank.
    mean_rank = np.mean([pl.Series(row).rank().to_numpy()[national] for row in repeats])
    return {
        "auc": float((mean_rank - (national.sum() + 1) / 2) / (~national).sum()),
        "precision_keeping_55": _purity_keeping(repeats, national, [0.55])[0],
        "calibration_error": float(np.mean([calibration_error(row, national) for row in repeats])),
        "kept": float(kept.mean()),
        **share_columns("precision", (kept & national).sum(axis=1).mean(), kept.sum(axis=1).mean()),
    }


def _purity_keeping(repeats: Floats, national: Bools, shares: Sequence[float]) -> list[float]:
    curve = np.mean([coverage_curve(row, national) for row in repeats], axis=0)
    return [float(curve[max(round(share * len(curve)), 1) - 1]) for share in shares]


def _charts(answers: Mapping[str, Floats], national: Bools) -> list[Chart]:
    purity, calibration = {}, {}
    for name, repeats in answers.items():
        purity[name] = list(
            zip(_CHARTED_SHARES, _purity_keeping(repeats, national, _CHARTED_SHARES), strict=True)
        )
        bins = np.mean([calibration_bins(row, national) for row in repeats], axis=0)
        calibration[name] = bins.tolist()
    return [
        Chart("Purity", "Share of accounts kept", "Nationals among them", purity),
        Chart("Calibration", "Probability", "Share of nationals", calibration, diagonal=True),
    ]


# The audit: purity before and after filtering, from fresh labels on the kept accounts


def holds_estimates(source: Source, options: ReadOptions) -> bool:
    """Whether a source is an output of `hometown nationals`."""
    return holds_counts(source, options) and "national" in find_columns(source, _KEPT, options)


def read_kept(among: Source, options: ReadOptions) -> pl.Series:
    """The ids of the kept accounts in an output of `hometown nationals`."""
    table = read_table(among, _KEPT, options, what="output of `hometown nationals`")
    kept = table.drop_nulls().unique("user", keep="first", maintain_order=True).filter("national")["user"]
    if kept.is_empty():
        raise InputError(f"{among if is_path(among) else 'The table of estimates'}: no account is kept.")
    return kept


def audit(
    accounts: AccountCounts, kept_users: pl.Series, fresh: Votes, first: Votes | None
) -> EvaluationTables:
    """`fresh` labels a random sample of the kept accounts; `first`, if there is one, of all accounts."""
    kept = accounts.table["user"].is_in(kept_users.implode())
    labels = fresh.labels_of(accounts)
    inside = labels["user"].is_in(kept_users.implode())
    if not inside.any():
        raise InputError(
            "None of the labelled accounts is kept. Draw them with `hometown sample --among FILE`."
        )
    if not inside.all():
        warn(
            f"{(~inside).sum():,} labelled accounts are not kept, and do not count towards the purity after. "
            "If these labels also trained the model, that purity flatters it: draw afresh with "
            "`hometown sample --among FILE`."
        )
    if first is None:
        before = _modelled_share(accounts, labels)
        basis = (
            "Before is an estimate that leans on the classifier for the accounts that were not kept; "
            "pass labels on a sample of all accounts with --before to measure it."
        )
    else:
        before = _measured_share(first.labels_of(accounts))
        basis = "Before is measured on labels for a random sample of all accounts."
    rows = [
        {"stage": "before", "accounts": len(kept), **before},
        {"stage": "after", "accounts": int(kept.sum()), **_measured_share(labels.filter(inside))},
    ]
    return EvaluationTables(
        "nationals",
        "An audit: the share of nationals before and after filtering, with 95% intervals. After is measured "
        f"on fresh labels for a random sample of the kept accounts. {basis}",
        {"audit": pl.DataFrame(rows), "labels": pl.DataFrame([fresh.summary()])},
    )


def _measured_share(labels: pl.DataFrame) -> dict[str, Any]:
    purity = share_columns("purity", int(labels[LABEL].sum()), labels.height)
    return {"basis": "labels", "labelled": labels.height, **purity}


def _modelled_share(accounts: AccountCounts, labels: pl.DataFrame) -> dict[str, Any]:
    """Accounts were kept for their counts alone, so labels on them train the classifier without bias."""
    classifier = Logistic.fit(accounts, labels, None, seed=0)
    draws = classifier.purity_draws(accounts, np.ones(accounts.table.height, bool))
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    purity = {"purity": middle, "purity_low": low, "purity_high": high}
    return {"basis": "model", "labelled": labels.height, **purity}
