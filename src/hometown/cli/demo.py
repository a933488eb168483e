"""`hometown demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hometown.cli.options import Seed


def demo(
    folder: Annotated[Path, Parameter(name="DIR", help="Where to leave its files.")] = Path("hometown-demo"),
    /,
    *,
    seed: Seed = 0,
) -> None:
    """Run a whole study on a simulated population."""
    import shlex

    import polars as pl

    from hometown.cli.printing import print_table
    from hometown.study.demo import demo as run_demo
    from hometown.study.wording import percent, summary_table

    found = run_demo(folder, seed=seed)
    print(
        f"\nA simulated town: {found.accounts:,} accounts, {found.posts:,} geotagged posts. Nobody here is real."
    )
    print(
        f"Homes were given for {found.answered:,} accounts; {found.accuracy:.1%} are within 100 m of the truth.\n"
    )
    tables = {
        "Where the accounts live": found.residents,
        "Where the island's visitors live (the top 5)": found.visitors.head(5),
    }
    for title, table in tables.items():
        truth = pl.Series("true share", [percent(share) for share in table["true_share"]])
        print_table(
            summary_table(table).select("zone", "accounts", "share", "95% interval", truth), title=title
        )
    posts, zones = (shlex.quote((folder / name).as_posix()) for name in ("posts.parquet", "zones.geojson"))
    print(f"Open the report: {found.report}")
    print(f"Then try: hometown count {posts} --zones {zones} --per quarter -o quarters.png")
