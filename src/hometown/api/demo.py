"""`demo`: a study of simulated bios and one of a simulated town, with the truth beside it."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from hometown.api import datasets
from hometown.api.count import count
from hometown.api.homes import find_homes
from hometown.api.keywords import public
from hometown.api.movement import displacement, flows
from hometown.api.read import read_posts
from hometown.core.errors import InputError
from hometown.core.files import write_table, write_text
from hometown.core.geo import distance_m
from hometown.core.options import FilePath, check_whole
from hometown.counts.assignment import POOLED
from hometown.counts.run import LABELS
from hometown.homes.labels import HIT_M
from hometown.simulate.bios import simulate_bios
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.movement import choose_accounts, with_evacuation, with_moves
from hometown.simulate.town import Town, island_geojson, simulate_town, with_trips

_PEOPLE = 3_000
_CONFIDENT = 0.8
_STORM_DAY, _MOVING_DAY = date(2016, 4, 18), date(2016, 5, 15)
_COAST = ("Harbourside", "Saltmarsh", "Lighthouse")
_FILES = {
    "bios.parquet": "posts and bios from 24 US towns, with no location field and no geotags",
    "states.png": "the share of those accounts in each state",
    "states.html": "the same, as a report",
    "posts.parquet": "the geotagged posts",
    "known.csv": "the true homes",
    "zones.geojson": "the districts, with their census",
    "island.geojson": "a region that some residents visit",
    "counts.csv": "the residents of each district",
    "map.png": "the same, as a figure",
    "report.html": "the same, as a report",
    "visitors.html": "the report on those who visited the island",
    "storm.parquet": f"the posts, if 40% of the coast had fled for a week on {_STORM_DAY}",
    "moves.parquet": f"the posts, if a tenth of the town had moved house on {_MOVING_DAY}",
    "commuting.html": "the report on where the accounts work",
    "storm.html": "the report on who was away in the storm",
    **datasets.FILES,
}
_README = "README.txt"
_FIRST_LINE = "Made by `hometown demo`. Every person, post and place here is simulated."


@dataclass(frozen=True)
class Demo:
    """What the study found, and what was true."""

    report: Path
    accounts: int
    posts: int
    accuracy: float
    """Of the accounts that post from home, the share whose best guess is within 100 m of the truth."""
    confident: int
    """The accounts, with a home in the data or not, whose best guess has a probability of 0.8 or more."""
    confident_accuracy: float
    residents: pl.DataFrame
    """The table of `count`, with each district's `true_share`."""
    visitors: pl.DataFrame
    """The same for the island's visitors."""
    states: pl.DataFrame
    """The same for the states of a second corpus, which has only posts and bios."""


@public()
def demo(folder: FilePath = "hometown-demo", *, seed: int = 0) -> Demo:
    """Count simulated accounts by their bios and by their geotags, and leave files for every guide.

    Args:
        folder: Where to leave the files. Those of an earlier demo are replaced, and no others.
        seed: The seed of the simulation.

    Returns:
        The path of the report, and the study's figures beside the truth.

    Example:
        >>> found = hometown.demo("another-town", seed=1)
        >>> found.accuracy > 0.75
        True
    """
    folder = Path(folder)
    check_whole("seed", seed, least=0)
    _claim(folder)
    for name, table in datasets.example_tables(seed).items():
        write_table(table, folder / name, private=True)
    town = simulate_town(_PEOPLE, seed=seed)
    posts, known = _write_inputs(town, folder, seed)
    guesses = _scored_guesses(posts, known)
    confident = guesses.filter(pl.col("probability") >= _CONFIDENT)

    zones, title = folder / "zones.geojson", "Where the accounts of a simulated town live"
    counted = partial(count, posts, zones=zones, population="population")
    residents = counted(output=folder / "map.png", report=folder / "report.html", title=title)
    write_table(residents, folder / "counts.csv", private=False)
    title = "Where a simulated island's visitors live"
    visitors = counted(visited=folder / "island.geojson", report=folder / "visitors.html", title=title)
    title = "Where the accounts of a simulated town work"
    flows(posts, zones=zones, report=folder / "commuting.html", title=title)
    title = "Who fled a simulated storm"
    displacement(
        folder / "storm.parquet", zones=zones, event=_STORM_DAY, report=folder / "storm.html", title=title
    )
    return Demo(
        report=folder / "report.html",
        accounts=posts["user"].n_unique(),
        posts=posts.height,
        accuracy=float(guesses.drop_nulls("lat_true")["hit"].to_numpy().mean()),
        confident=confident.height,
        confident_accuracy=float(confident["hit"].to_numpy().mean()),
        residents=_beside_truth(residents, town.homes["district"]),
        visitors=_beside_truth(visitors, town.homes.filter("visitor")["district"]),
        states=_study_of_bios(folder, seed),
    )


def _study_of_bios(folder: Path, seed: int) -> pl.DataFrame:
    posts, homes = simulate_bios(_PEOPLE, seed=seed)
    write_table(posts, folder / "bios.parquet", private=True)
    title = "Where simulated accounts live, by their bios and posts"
    states = count(
        posts, zones="regions:US", output=folder / "states.png", report=folder / "states.html", title=title
    )
    return _beside_truth(states.with_columns(zone=pl.coalesce("name", "zone")).drop("name"), homes["state"])


def _claim(folder: Path) -> None:
    """Make the folder, and refuse one in which the demo would replace files that it did not write."""
    readme = folder / _README
    ours = readme.is_file() and readme.read_bytes().startswith(_FIRST_LINE.encode())
    if not ours and (taken := [name for name in (_README, *_FILES) if (folder / name).exists()]):
        raise InputError(f"{folder} holds {taken[0]}, which the demo would replace. Name a new folder.")
    try:
        for name in _FILES:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: the folder could not be made: {error.strerror}.") from error
    contents = "".join(f"{name:30}{meaning}\n" for name, meaning in _FILES.items())
    write_text(f"{_FIRST_LINE}\nRunning it again replaces these files.\n\n{contents}", readme, private=False)


def _write_inputs(town: Town, folder: Path, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    simulated = with_trips(simulate_geotags(town.homes, seed=seed), town, seed=seed)
    posts = _in_utc(simulated)
    for name, changed in _changed_posts(simulated, town, seed).items():
        write_table(_in_utc(changed), folder / name, private=True)
    posts_at_home = pl.col("user").is_in(simulated.filter("at_home")["user"].implode())
    known = town.homes.select("user", pl.when(posts_at_home).then(pl.col("lat", "lon")))
    write_table(posts, folder / "posts.parquet", private=True)
    write_table(known, folder / "known.csv", private=True)
    write_text(town.districts_geojson(), folder / "zones.geojson", private=False)
    write_text(island_geojson(), folder / "island.geojson", private=False)
    return posts, known


def _changed_posts(posts: pl.DataFrame, town: Town, seed: int) -> dict[str, pl.DataFrame]:
    """By file name, the town's posts with a change planted in them."""
    evacuees = choose_accounts(town.homes.filter(pl.col("district").is_in(_COAST))["user"], 0.4, seed=seed)
    spring = posts.filter(pl.col("local_time").dt.date() < _STORM_DAY + timedelta(weeks=3))
    movers = choose_accounts(town.homes["user"], 0.1, seed=seed)
    return {
        "storm.parquet": with_evacuation(spring, evacuees, _STORM_DAY, days=7, seed=seed),
        "moves.parquet": with_moves(posts, town.homes, movers, _MOVING_DAY, seed=seed),
    }


def _in_utc(simulated: pl.DataFrame) -> pl.DataFrame:
    posts = read_posts(simulated.select("user", "lat", "lon", time="local_time"), times="local")
    return posts.select("user", "time", "lat", "lon").sort("time", "user")


def _scored_guesses(posts: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    guesses = find_homes(posts, min_probability=0).join(known, on="user", suffix="_true")
    misses_m = distance_m(*guesses.select("lat", "lon", "lat_true", "lon_true").to_numpy().T)
    return guesses.with_columns(hit=misses_m <= HIT_M)


def _beside_truth(table: pl.DataFrame, true_zones: pl.Series) -> pl.DataFrame:
    truth = true_zones.alias("zone").value_counts(normalize=True, name="true_share")
    table = table.drop_nulls("share").join(truth, on="zone", how="left", maintain_order="left")
    pooled = pl.when(pl.col("zone") == LABELS[POOLED]).then(1 - pl.col("true_share").sum()).otherwise(0)
    return table.with_columns(pl.col("true_share").fill_null(pooled))
