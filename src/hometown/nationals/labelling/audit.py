"""The purity of a sample before and after filtering, from fresh labels on the kept accounts."""

from typing import Any

import numpy as np
import polars as pl

from hometown.core.errors import InputError
from hometown.core.evaluation import Evaluation
from hometown.core.frames import is_path
from hometown.core.messages import warn
from hometown.core.metrics import share_columns
from hometown.core.options import ReadOptions, Source
from hometown.io.tables import Column, find_columns, read_table
from hometown.nationals.accounts import LABEL, USER_COLUMN, Accounts, holds_counts
from hometown.nationals.labelling.votes import Votes
from hometown.nationals.methods.logistic.method import Logistic

_KEPT = {"user": USER_COLUMN, "national": Column("flag")}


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


def audit(accounts: Accounts, kept_users: pl.Series, fresh: Votes, first: Votes | None) -> Evaluation:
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
    return Evaluation(
        "nationals",
        "An audit: the share of nationals before and after filtering, with 95% intervals. After is measured "
        f"on fresh labels for a random sample of the kept accounts. {basis}",
        {"audit": pl.DataFrame(rows), "labels": pl.DataFrame([fresh.summary()])},
    )


def _measured_share(labels: pl.DataFrame) -> dict[str, Any]:
    purity = share_columns("purity", int(labels[LABEL].sum()), labels.height)
    return {"basis": "labels", "labelled": labels.height, **purity}


def _modelled_share(accounts: Accounts, labels: pl.DataFrame) -> dict[str, Any]:
    """Accounts were kept for their counts alone, so labels on them train the classifier without bias."""
    classifier = Logistic.fit(accounts, labels, None, seed=0)
    draws = classifier.purity_draws(accounts, np.ones(accounts.table.height, bool))
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    return {
        "basis": "model",
        "labelled": labels.height,
        "purity": middle,
        "purity_low": low,
        "purity_high": high,
    }
