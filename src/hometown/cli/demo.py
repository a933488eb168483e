"""`hometown demo`."""

import logging
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from hometown.core.messages import log

if TYPE_CHECKING:
    import polars as pl


def demo(
    folder: Annotated[Path, Parameter(name="DIR", help="Where to leave its files.")] = Path("hometown-demo"),
    /,
    *,
    seed: Annotated[int, Parameter(help="The seed of the simulation.")] = 0,
) -> None:
    """Run a whole study on a simulated population."""
    from hometown.api.demo import demo as run_demo

    log.setLevel(logging.ERROR)  # the notes of several runs would bury the result
    found = run_demo(folder, seed=seed)
    print("A simulated corpus of posts and bios, with no geotags. One bio in five names the home.\n")
    _print_beside_truth(found.states.head(5), "The states with most accounts")
    print(f"Open the report: {folder / 'states.html'}\n")
    print(f"A simulated town: {found.accounts:,} made-up accounts and {found.posts:,} geotagged posts.")
    print(f"Homes found within 100 m: {found.accuracy:.1%} of the accounts that ever post from home,")
    print(
        f"and {found.confident_accuracy:.1%} of the {found.confident:,} with a probability of 0.8 or more.\n"
    )
    _print_beside_truth(found.residents, "Where the accounts live")
    _print_beside_truth(found.visitors.head(3), "Where most of those who visited the island live")
    posts, zones = (shlex.quote((folder / name).as_posix()) for name in ("posts.parquet", "zones.geojson"))
    print(f"Open the report: {found.report}")
    print(f"Reports on commuting and on a storm: {folder / 'commuting.html'}, {folder / 'storm.html'}")
    print(f"Then try: hometown count {posts} --zones {zones} --per quarter -o quarters.png")
    print(f"Inputs for the other guides are listed in {folder / 'README.txt'}.")


def _print_beside_truth(table: "pl.DataFrame", title: str) -> None:
    import polars as pl

    from hometown.cli.printing import print_table, summary_table
    from hometown.report.tables import percent

    truth = pl.Series("truth", [percent(share) for share in table["true_share"]])
    shares = table.select("zone", "accounts", "^share.*$")
    print_table(summary_table(shares).with_columns(truth), title=title)
