"""Self-contained HTML pages. Everything put into a template is escaped."""

from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template from a subpackage's `templates` folder; it may extend `page.html`."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("hometown.core")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return pages.get_template(template).render(version=version("hometown"), **values)
