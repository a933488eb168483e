"""Simulated timelines, whose accounts' profiles name real places."""

import re

import numpy as np
import polars as pl
import pytest

from hometown import find_nationals
from hometown.simulate.interactions import simulate_interactions

PANAMA = ["Panamá", "Ciudad de Panamá", "David, Chiriquí"]
ABROAD = ["Miami, FL", "Bogotá, Colombia", "Madrid, España"]


def timelines(share):
    """Three accounts in four have local ties. Only this share of all are nationals, who are among those."""
    rng = np.random.default_rng(0)
    draw = rng.random(1_500)
    people = pl.DataFrame(
        {"user": [f"person{number:04}" for number in range(len(draw))], "national": draw < 0.77}
    )
    says_home = (draw < share) ^ (rng.random(len(draw)) < 0.08)
    places = np.where(says_home, rng.choice(PANAMA, len(draw)), rng.choice(ABROAD, len(draw)))
    profiles = people.select("user", profile_location=np.where(rng.random(len(draw)) < 0.6, places, "Earth"))
    return simulate_interactions(people, median_posts=35).join(profiles, on="user"), draw < share


@pytest.fixture
def run(caplog):
    """The kept accounts, and the stated range of their purity."""

    def find(posts):
        caplog.set_level("INFO")
        caplog.clear()
        kept = find_nationals(posts)["national"].to_numpy() == 1
        told = re.search(r"within a range: (\d+)% to (\d+)%", caplog.text)
        return kept, told and [int(end) / 100 for end in told.groups()]

    return find


def test_without_labels_no_single_figure_is_given(counts, caplog):
    caplog.set_level("INFO")
    find_nationals(counts)
    assert "within a range" in caplog.text and not re.search("Expected|about \\d|90", caplog.text)


def test_profiles_narrow_the_range_and_leave_a_sound_choice_alone(run, caplog):
    posts, national = timelines(0.77)
    kept, (low, high) = run(posts)
    assert "seems to be of Panama" in caplog.text
    kept_blind, wide = run(posts.drop("profile_location"))
    assert (kept == kept_blind).all()
    assert wide[0] + 0.1 < low <= national[kept].mean() <= high


def test_profiles_that_rule_out_the_purity_keep_the_filter_from_promising_it(run, caplog):
    posts, national = timelines(0.45)
    kept_blind, _ = run(posts.drop("profile_location"))
    assert national[kept_blind].mean() < 0.6 < kept_blind.mean()
    kept, told = run(posts)
    assert kept.mean() < 0.1 and "seems to be of Panama" in caplog.text
    assert told is None or told[0] <= national[kept].mean() <= told[1]


@pytest.mark.parametrize(("share", "home", "country"), [(0.4, "Panamá", "Panama"), (0.77, "Earth", None)])
def test_the_visitors_country_is_not_taken_for_the_corpus_own(run, caplog, share, home, country):
    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {"user": [f"person{number:04}" for number in range(900)], "national": rng.random(900) < share}
    )
    posts = simulate_interactions(people, median_posts=35).join(people, on="user")
    run(
        posts.with_columns(profile_location=pl.when("national").then(pl.lit(home)).otherwise(pl.lit("Texas")))
    )
    assert re.findall(r"seems to be of (\w+)", caplog.text) == ([country] if country else [])
