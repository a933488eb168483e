"""`hometown areas`, `hometown train areas` and `hometown evaluate areas`."""

from typing import Annotated, Any

from hometown.api.areas import AreasByZoneTask, find_areas
from hometown.areas.task import AreasTask
from hometown.cli.commands import command, evaluate_command, train_command
from hometown.core.files import POINT_SUFFIXES, write_table
from hometown.core.messages import note
from hometown.core.options import FilePath, Option, Written


@command(find_areas)
def areas(
    *, output: Annotated[FilePath, Written(POINT_SUFFIXES), Option("The file to write.")], **options: Any
) -> None:
    """Find each account's home area from its geotags, profile, words, mentions and the weather."""
    write_table(find_areas(**options), output, private=True)
    note(f"Wrote {output}.")


train_areas = train_command(AreasTask)
evaluate_areas = evaluate_command(AreasByZoneTask)
