"""The charts that a statistic may name. Each has `draw` for a figure, `sections` for a page, and `plot`."""

from importlib import import_module
from types import ModuleType


def chart_named(name: str) -> ModuleType:
    """Matplotlib is loaded with it."""
    return import_module(f"{__name__}.{name}")
