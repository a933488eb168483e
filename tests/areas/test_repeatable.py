"""Polars' hash changes between its releases, and with it the accounts that share a partition."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hometown
from hometown.areas.methods.combined import mix
from hometown.core import partitions


@pytest.fixture
def under_two_hashes(monkeypatch):
    """Gives a job's result with Polars' own hash, and with another."""
    monkeypatch.setattr(partitions, "SMALL_BYTES", 0)

    def run(job):
        first = job()
        for kind in (pl.Series, pl.Expr):
            monkeypatch.setattr(kind, "hash", lambda self, seed=0, own=kind.hash: own(self, seed + 1))
        return first, job()

    return run


def assert_same_areas(under_two_hashes, posts, **options):
    found = under_two_hashes(lambda: hometown.find_areas(posts, min_probability=0, **options))
    assert_frame_equal(*found, abs_tol=1.1e-4)  # the last digit that is written


def test_labels_from_profiles_alone_fall_into_the_same_folds(under_two_hashes, region):
    assert_same_areas(under_two_hashes, region.posts.select("user", "text", "profile_location"))


def test_the_same_accounts_are_compared_with_a_labelled_region(under_two_hashes, region, monkeypatch):
    monkeypatch.setattr(mix, "_MOST_SAMPLED", 200)
    known = region.homes.filter(pl.col("lon") < -100).select("user", "lat", "lon")
    assert_same_areas(under_two_hashes, region.posts.select("user", "text"), known=known)


def test_tied_areas_draw_the_same_lots(under_two_hashes, region):
    assert_same_areas(under_two_hashes, region.posts, method="post-vote")


def test_the_weather_fit_is_the_same_to_the_last_bit(under_two_hashes, region):
    records = {"weather": region.weather, "stations": region.stations}
    first, second = under_two_hashes(lambda: hometown.train("areas", region.posts, **records).arrays)
    for name in ("codes", "dry", "wet", "shares"):
        np.testing.assert_array_equal(first[f"method/weather/{name}"], second[f"method/weather/{name}"])


def test_counting_samples_the_same_unlikely_areas(under_two_hashes, region):
    def count():
        return hometown.assign_zones(region.posts, "regions", by="areas").sort("user", "zone")

    assert_frame_equal(*under_two_hashes(count), abs_tol=1e-5)
