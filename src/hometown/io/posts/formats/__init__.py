"""The formats of posts: known tables in `tables.py`, and a module for each kind of JSON in `dumps.py`."""

import polars as pl


def unescaped(text: pl.Expr) -> pl.Expr:
    """Without the three HTML escapes that the APIs of Twitter and X add."""
    return text.str.replace_many({"&amp;": "&", "&lt;": "<", "&gt;": ">"}).str.strip_chars()
