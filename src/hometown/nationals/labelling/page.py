"""The page on which people label a sample: one HTML file that needs no server."""

import hashlib

import polars as pl

from hometown.core.files import guard_formulas
from hometown.core.messages import warn
from hometown.core.pages import render
from hometown.nationals.labelling.sampling import Sample


def labelling_page(sample: Sample, country: str, *, is_audit: bool) -> str:
    """The page. A browser keeps its answers by labeller and by account number, and keeps no ids."""
    # The size is no part of the key, since a larger draw begins with the smaller one.
    key = hashlib.sha256(repr((country, is_audit, sample.order)).encode()).hexdigest()[:16]
    accounts = sample.cards.with_columns(cell=guard_formulas(pl.col("user")).alias("cell")).to_dicts()
    if not any(post["text"] for account in accounts for post in account.get("latest", ())):
        warn("The input has no text of posts, so the page shows little to judge by.")
    return render(
        __package__, "labelling.html", accounts=accounts, country=country, key=key, is_audit=is_audit
    )
