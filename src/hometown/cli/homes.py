"""`hometown homes`, and `train` and `evaluate` for homes and work places."""

from typing import Annotated, Any

from hometown.api.homes import find_homes
from hometown.cli.commands import command, evaluate_command, train_command
from hometown.core.files import POINT_SUFFIXES, write_table
from hometown.core.messages import note
from hometown.core.options import FilePath, Option, Written
from hometown.homes.task import HomesTask, WorkTask


@command(find_homes)
def homes(
    *,
    output: Annotated[FilePath, Written(POINT_SUFFIXES), Option("The table: .csv, .parquet or .geojson.")],
    **options: Any,
) -> None:
    """Find each account's home, to 100 m, from geotags."""
    write_table(find_homes(**options), output, private=True)
    note(f"Wrote {output}.")


train_homes = train_command(HomesTask)
evaluate_homes = evaluate_command(HomesTask)

train_work = train_command(WorkTask)
evaluate_work = evaluate_command(WorkTask)
