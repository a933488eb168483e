"""`hometown sample`."""

from typing import Any

from hometown.api import nationals
from hometown.cli.commands import command
from hometown.core.messages import note


@command(nationals.sample)
def sample(*, output: nationals.PagePath, **options: Any) -> None:
    """Draw accounts and write a page for labelling them."""
    nationals.sample(output=output, **options)
    note(f"Wrote {output}. Open it in a browser; it holds people's posts, so keep it private.")
