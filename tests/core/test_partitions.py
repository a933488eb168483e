"""Polars' hash, which changes between releases, decides an account's partition and nothing else."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hometown
from hometown.core import partitions
from hometown.io.posts import feeds
from hometown.places import resolution
from hometown.simulate.geotags import simulate_geotags


@pytest.fixture(scope="module")
def posts():
    """People, and still accounts that post hourly: near the share at which that stops marking a feed."""
    rng = np.random.default_rng(0)
    lat, lon = rng.normal([48.85, 2.35], 0.03, (150, 2)).T
    people = simulate_geotags(pl.DataFrame({"user": np.arange(150).astype(str), "lat": lat, "lon": lon}))
    people = people.with_columns(time=pl.col("local_time").dt.replace_time_zone("UTC"))
    number, hour = np.divmod(np.arange(300 * 60), 60)
    beacons = pl.DataFrame(
        {
            "user": np.char.add("beacon ", number.astype(str)),
            "time": pl.from_epoch(pl.Series(1_551_657_600 + 3_600 * hour + number)),
            "lat": 48 + number / 1_013,
            "lon": 2.0,
        }
    )
    return pl.concat([people.select(beacons.columns), beacons.cast({"time": people["time"].dtype})])


@pytest.fixture(params=[False, True], ids=["whole", "screened"])
def run(request, monkeypatch):
    """Call a function under another hash, in many partitions. Gives its result, and the samples it drew."""
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)
    monkeypatch.setattr(feeds, "REFERENCE_ACCOUNTS", 12)
    monkeypatch.setattr(resolution, "_SAMPLE", 500)
    if request.param:
        monkeypatch.setattr(feeds, "SCREENED_FROM_POSTS", 0)
    hash_values, hash_rows, spacing_m = pl.Expr.hash, pl.DataFrame.hash_rows, resolution._spacing_m

    def call(function, posts, seed):
        samples, used = [], []

        def record(*drawn):
            samples.extend(sorted(rows.tolist()) for rows in drawn)
            return spacing_m(*drawn)

        def hash_series(values):
            used.append(seed)
            return pl.select(hash_values(pl.lit(values), seed)).to_series()

        monkeypatch.setattr(partitions, "PARTITION_BYTES", 200_000 + 50_000 * seed)
        monkeypatch.setattr(pl.Series, "hash", hash_series)
        monkeypatch.setattr(pl.Expr, "hash", lambda values: hash_values(values, seed))
        monkeypatch.setattr(pl.DataFrame, "hash_rows", lambda table: hash_rows(table, seed))
        monkeypatch.setattr(resolution, "_spacing_m", record)
        result = function(posts)
        assert used
        return result, samples

    return call


def test_the_same_accounts_are_feeds(run, posts):
    first, *others = (run(hometown.read_posts, posts, seed)[0] for seed in range(8))
    for other in others:
        assert_frame_equal(other, first)


def test_the_same_homes_are_found_from_the_same_sample_of_places(run, posts):
    (first, sample), *others = (run(hometown.find_homes, posts, seed) for seed in range(3))
    assert sample
    for other, its_sample in others:
        assert_frame_equal(other, first, rel_tol=0, abs_tol=1.1e-4)
        assert its_sample == sample


@pytest.mark.parametrize(
    "change",
    [
        lambda posts: posts.drop("time"),
        lambda posts: posts.with_columns(pl.col("time").filter(False).first()),
        lambda posts: posts.with_columns(text=pl.lit(None, pl.String)).drop("lat", "lon"),
        lambda posts: posts.group_by("user", maintain_order=True).head(19),
    ],
    ids=["no times", "empty times", "empty texts", "nobody busy"],
)
def test_a_sample_with_nothing_to_show_makes_no_feed(run, posts, change):
    assert not run(hometown.read_posts, change(posts), 0)[0]["bot"].any()
