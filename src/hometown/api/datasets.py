"""Simulated inputs on which the guides to rates, areas, weather and nationals run."""

import numpy as np
import polars as pl

from hometown.api.nationals import count_interactions, find_nationals, sample
from hometown.nationals.votes import AUDIT, LABELS
from hometown.simulate.interactions import simulate_interactions
from hometown.simulate.profiles import COUNTRY, with_profiles
from hometown.simulate.regions import TOWNS, simulate_region

FILES = {
    "opinion/posts.csv": "posts with profiles and a sentiment score, some of them about vaccines",
    "opinion/census.csv": "a made-up population for each of their states",
    "opinion/truth.csv": "each state's true rate and mean",
    "areas/posts.parquet": "posts from 24 towns, by accounts that mostly never geotag",
    "areas/homes.csv": "the true homes of those that never do",
    "areas/stations.csv": "a weather station in each town",
    "areas/weather.csv": "their hourly rain",
    "nationals/timelines.parquet": f"the timelines of those who geotagged in {COUNTRY}, a made-up country",
    "nationals/first.csv": "the guide's sample, as a labeller who sometimes errs would label it",
    "nationals/second.csv": "the same sample, by another",
    "nationals/third.csv": "and by a third",
    "nationals/audit.csv": "the true labels of the guide's audit sample",
}
_STATES = {
    "Arizona": "AZ", "Colorado": "CO", "Florida": "FL", "Georgia": "GA", "Illinois": "IL", "Michigan": "MI",
    "Massachusetts": "MA", "Minnesota": "MN", "Missouri": "MO", "Nebraska": "NE", "New York": "NY",
    "North Carolina": "NC", "Ohio": "OH", "Pennsylvania": "PA", "Tennessee": "TN", "Texas": "TX",
    "Washington": "WA",
}  # fmt: skip
_GEOTAGGERS, _SHARE_NATIONAL, _SHARE_MISLABELLED = 1_000, 0.77, 0.04


def example_tables(seed: int) -> dict[str, pl.DataFrame]:
    """The table for each of `FILES`."""
    return dict(zip(FILES, [*_for_rates(seed), *_for_areas(seed), *for_nationals(seed)], strict=True))


def _for_rates(seed: int) -> list[pl.DataFrame]:
    """Talk of vaccines rises toward the north, and sentiment toward the west."""
    rng, region = np.random.default_rng([seed, 2]), simulate_region(4_000, posts_each=5, seed=seed)
    states = TOWNS.group_by(state="region", maintain_order=True).agg(
        rate=(0.15 + (pl.col("lat").mean() - 28) / 40).round(2),
        mean=(-(pl.col("lon").mean() + 92) / 60).round(2),
    )
    states = states.with_columns(
        code="US-" + pl.col("state").replace_strict(_STATES),
        population=1_000 * rng.integers(2_000, 20_000, states.height),
    )
    people = region.homes.join(TOWNS.select("station", state="region"), on="station", maintain_order="left")
    people = people.join(states, on="state", maintain_order="left").select(
        "user",
        talks=pl.col("rate") > rng.random(people.height),
        mood=pl.col("mean") + rng.normal(0, 0.25, people.height),
    )
    is_on_topic = pl.col("talks") & pl.col("user").is_first_distinct()
    posts = region.posts.join(people, on="user", maintain_order="left").select(
        "user",
        "time",
        "profile_location",
        text=pl.when(is_on_topic).then(pl.col("text") + " got my vaccine").otherwise("text"),
        sentiment=(pl.col("mood") + rng.normal(0, 0.3, region.posts.height)).round(2),
    )
    return [
        posts,
        states.select("code", "state", "population"),
        states.select("code", "state", "rate", "mean"),
    ]


def _for_areas(seed: int) -> list[pl.DataFrame]:
    # `weather-match` learns only from accounts with many geotagged weather posts.
    region = simulate_region(1_000, posts_each=80, share_with_points=0.8, seed=seed)
    homes = region.homes.filter(~pl.col("geotags")).select("user", "lat", "lon")
    return [region.posts, homes, region.stations, region.weather]


def for_nationals(seed: int) -> list[pl.DataFrame]:
    """The timelines and four tables of labels, which are for the pages that the guide's commands make."""
    rng = np.random.default_rng([seed, 1])
    users = [f"sim{number:06}" for number in range(_GEOTAGGERS)]
    people = pl.DataFrame({"user": users, "national": rng.random(_GEOTAGGERS) < _SHARE_NATIONAL})
    posts = with_profiles(simulate_interactions(people, seed=seed), people, seed=seed)
    counts = count_interactions(posts)

    def label(drawn: pl.DataFrame, labeller: str, share_wrong: float, purpose: str = LABELS) -> pl.DataFrame:
        wrong = pl.Series(rng.random(drawn.height) < share_wrong)
        return drawn.join(people, on="user", maintain_order="left").select(
            "user",
            label=(pl.col("national") ^ wrong).cast(pl.Int8),
            number=pl.int_range(1, pl.len() + 1),
            labeller=pl.lit(labeller),
            purpose=pl.lit(purpose),
        )

    labels = [label(sample(counts), name, _SHARE_MISLABELLED) for name in ("first", "second", "third")]
    # Through the majority, lest the demo warn of accounts to talk over.
    majority = pl.concat(labels).group_by("user").agg(pl.col("label").median().cast(pl.Int8))
    audit = label(sample(counts, among=find_nationals(counts, known=majority)), "auditor", 0, AUDIT)
    return [posts, *labels, audit]
