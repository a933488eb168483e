import numpy as np
import polars as pl
import pytest

from hometown import count_interactions
from hometown.simulate.interactions import simulate_interactions


@pytest.fixture(scope="session")
def people():
    national = np.random.default_rng(0).random(800) < 0.77
    return pl.DataFrame({"user": [f"person{number:03}" for number in range(800)], "national": national})


@pytest.fixture(scope="session")
def truth(people):
    return people.select("user", label=pl.col("national").cast(pl.Int8))


@pytest.fixture(scope="session")
def timelines(people):
    return simulate_interactions(people, median_posts=35)


@pytest.fixture(scope="session")
def counts(timelines):
    return count_interactions(timelines)


@pytest.fixture(scope="session")
def published(shared):
    return {country: shared / "data" / "nationals" / f"{country}.csv" for country in ("panama", "costa_rica")}
