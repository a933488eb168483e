"""Geotags as collectors get them: python benchmarks/geotags.py tags|residents|sparse|nights|masts|box

Each real corpus is scored by models that never saw it. The posts are tweets of Hurricanes Irma and Sandy
(Project EPIC) and check-ins at Foursquare and Gowalla. docs/data.md gives each file's source and layout.
"""

import argparse
import logging
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from measure import SHARED, print_table
from movement import local_posts, run, unseen_model

import hometown
from hometown.areas.gazetteer.zones import WorldZones
from hometown.core.geo import distance_m
from hometown.homes.labels import read_labels
from hometown.homes.methods.ranker import augmentation, crops, network
from hometown.homes.methods.ranker.bundled import labelled_corpora, train_on_crops, with_known_homes
from hometown.places import town_tags
from hometown.simulate.distortions import KnownCorpus, snap_to_masts
from hometown.simulate.geotags import simulate_geotags
from hometown.simulate.taggers import scattered_homes
from hometown.simulate.tracks import simulate_tracks

DATA = SHARED / "data"
PATHS = labelled_corpora(DATA)


@contextmanager
def never_seen(name, *kinds):
    """The ranker that never saw a corpus, with the bundled networks of some kinds fitted again without it."""
    owners = {"residents": (network, "BUNDLED_RESIDENTS"), "tags": (town_tags, "BUNDLED")}
    models = {kind: train_on_crops(DATA, kind=kind, leave_out=[name]) for kind in kinds}
    ranker = unseen_model(name)
    with tempfile.TemporaryDirectory() as folder:
        patches = [patch.object(*owners[kind], Path(folder, kind)) for kind in kinds]
        for kind, change in zip(kinds, patches, strict=True):
            models[kind].save(change.start())
        yield ranker
        patch.stopall()


def errors_m(found, known):
    """For each known home, how far the answer is from it, or NaN."""
    both = known.join(found, on="user", how="left", suffix="_found", maintain_order="left")
    return distance_m(*both.select("lat", "lon", "lat_found", "lon_found").to_numpy().T)


def percent(share):
    return f"{share:.1%}"


def tags():
    """No model saw Irma. The towns' points are those that two captions or more call a town."""
    posts, towns = (
        pl.read_parquet(DATA / "storms/irma.parquet"),
        pl.read_csv(DATA / "storms/irma_town_points.csv"),
    )
    rows = []
    for title, given in (("Irma, with the captions", posts), ("Irma, without them", posts.drop("text"))):
        pairs = hometown.find_homes(given).drop_nulls("lat").join(towns["lat", "lon"], how="cross")
        pairs = pairs.with_columns(on_tag=distance_m(*pairs["lat", "lon", "lat_right", "lon_right"]) < 30)
        homes = pairs.group_by("user").agg(pl.col("on_tag").any())
        rows.append([title, homes.height, percent(homes["on_tag"].mean())])
    print_table(["Posts", "Homes found", "On a town's tag"], rows)
    rows = []
    for name in ("nyc", "kualalumpur", "jakarta"):
        flats, posts = read_labels(DATA / f"checkins/{name}_flats.csv", {}), local_posts(f"checkins/{name}")
        with never_seen(name, "tags") as model:
            found = run(hometown.find_homes, posts, model=model, min_probability=0)
        with patch("hometown.places.candidates.find_town_tags", lambda visits: np.empty(0, np.int64)):
            plain = run(hometown.find_homes, posts, model=model, min_probability=0)
        rows.append(
            [name, flats.height, *(percent((errors_m(one, flats) <= 100).mean()) for one in (found, plain))]
        )
    print_table(["Check-ins", "Flats", "Found", "With no search for tags"], rows)


def residents():
    """Boxes 6 to 100 km wide. Half the accounts never post from home, and half the boxes get tourists."""
    rows = []
    for name in ("nyc", "california", "sandy", "singapore"):
        corpus, rng, scores = with_known_homes(PATHS[name]), np.random.default_rng(7), []
        with never_seen(name, "residents") as model:
            while len(scores) < 30:
                copy = augmentation.never_home(corpus, rng)
                copy = crops.cropped(crops.with_tourists(copy, corpus, rng) if len(scores) % 2 else copy, rng)
                if copy.posts["user"].n_unique() < 40:
                    continue
                found = run(hometown.find_homes, copy.posts, model=model, keep_feeds=True)
                found = found.drop_nulls("resident_probability")
                truth = found["user"].is_in(copy.known.drop_nulls()["user"].implode()).to_numpy()
                spans = copy.posts.group_by("user").agg(
                    span=pl.col("local_time").max() - pl.col("local_time").min()
                )
                rule = (
                    found.join(spans, on="user", maintain_order="left")["span"].dt.total_days().to_numpy()
                    >= 30
                )
                guesses = (found["resident_probability"].to_numpy(), rule)
                scores.append(
                    [
                        score
                        for one in guesses
                        for score in (((one >= 0.5) == truth).mean(), abs(one.mean() - truth.mean()))
                    ]
                )
        rows.append([name, *map(percent, np.mean(scores, axis=0))])
    print_table(
        ["Crops of", "Rightly called", "Share of residents off by", "Rule of 30 days", "Off by"], rows
    )


def sparse():
    """A few random posts of each account, by state. The truth is the home that all its posts show."""
    regions, rows = WorldZones("regions"), []
    irma = hometown.find_homes(DATA / "storms/irma.parquet", min_probability=0.8).drop_nulls("lat")
    corpora = {name: (*with_known_homes(PATHS[name]), unseen_model(name)) for name in ("sandy", "california")}
    corpora["irma"] = (local_posts("storms/irma").join(irma, on="user", how="semi"), irma, None)
    for name, (posts, homes, model) in corpora.items():
        keys = pl.Series(regions.locate(homes["lat"].to_numpy(), homes["lon"].to_numpy()))
        truth = homes.select("user", truth=keys.replace_strict(*regions.table["key", "zone"], default=None))
        for most in (3, 10):
            few = posts.filter(pl.int_range(pl.len()).shuffle(seed=0).over("user") < most)
            zones = run(hometown.assign_zones, few, zones="regions", model=model).join(truth, on="user")
            zones = zones.filter(pl.col("zone") != "(outside)")
            wrong = zones.filter(pl.col("zone") != pl.col("truth"))["probability"].sum()
            shares = zones.group_by("zone").agg(pl.col("probability").sum() / zones["probability"].sum())
            true = truth["truth"].alias("zone").value_counts(normalize=True)
            gaps = shares.join(true, on="zone", how="full").select(
                pl.col("probability", "proportion").fill_null(0)
            )
            figures = (
                zones["probability"].sum() / truth.height,
                wrong / zones["probability"].sum(),
                (gaps["probability"] - gaps["proportion"]).abs().sum() / 2,
            )
            rows.append([f"{name}, {most} posts each", truth.height, *map(percent, figures)])
    print_table(["Posts", "Accounts", "Counted", "In the wrong state", "Shares misplaced"], rows)


def nights():
    """15% of the accounts start their day in the evening. The figures are of those."""
    rows = []

    def add(title, posts, known, **options):
        found = run(hometown.find_homes, posts, min_probability=0, **options)
        guessed, given = (errors_m(found.filter(pl.col("probability") >= least), known) for least in (0, 0.5))
        shares = (guessed <= 100).mean(), (given <= 100).mean(), (given > 100).mean()
        rows.append([title, known.height, *map(percent, shares)])

    for name in ("sandy", "nyc", "kualalumpur", "stops"):
        posts, rng = local_posts(PATHS[name].relative_to(DATA).with_suffix("")), np.random.default_rng(0)
        known = read_labels(PATHS[name].with_name(f"{name}_homes.csv"), {})
        known = known.sample(min(known.height, round(0.15 * posts["user"].n_unique())), seed=0)
        shifted = augmentation.LabelledPosts(posts.join(known, on="user", how="semi"), known)
        shifted = augmentation.on_night_shifts(shifted, rng, 1).posts
        add(f"{name}, as they are", posts, known, model=unseen_model(name))
        add(
            f"{name}, 10 to 15 hours later",
            pl.concat([posts.join(known, on="user", how="anti"), shifted]),
            known,
            model=unseen_model(name),
        )
    homes = scattered_homes(2_000, 4_000, np.random.default_rng(1))
    for title, simulate in (("Simulated geotags", simulate_geotags), ("Simulated tracks", simulate_tracks)):
        night, day = (
            simulate(homes[:300], seed=1, late_risers=1),
            simulate(homes[300:], seed=2, late_risers=0),
        )
        seen = night.filter(pl.col("^at_home$") if "at_home" in night else True)
        add(title, pl.concat([night, day]), homes.join(seen, on="user", how="semi"))
    print_table(
        ["Posts", "Night workers", "Best guess right", "Given their home", "Given a wrong home"], rows
    )


def masts():
    """Simulated tracks and real tweets, with every point moved to the nearest of some scattered masts."""
    rng, rows = np.random.default_rng(0), []
    homes = scattered_homes(1_000, 4_000, rng)
    sandy = read_labels(DATA / "tweets/sandy_homes.csv", {})
    corpora = {
        "Simulated tracks": (simulate_tracks(homes, seed=0), homes, None),
        "Simulated geotags": (simulate_geotags(homes, seed=0, posts_at_home=1), homes, None),
        "Sandy": (local_posts("tweets/sandy"), sandy, unseen_model("sandy")),
    }
    for title, (posts, known, model) in corpora.items():
        posts = snap_to_masts(KnownCorpus(posts, known, {}, None), rng).posts
        for radius_m in (100, 1_000):
            found = run(hometown.find_homes, posts, model=model, radius_m=radius_m)
            errors = errors_m(found, known)
            answered = found.drop_nulls("lat").join(known, on="user", how="semi")
            shares = (
                answered.height / known.height,
                (errors <= radius_m).sum() / max(answered.height, 1),
                answered["probability"].mean() or 0,
            )
            rows.append([title, radius_m, *map(percent, shares)])
    print_table(["Posts", "`--radius-m`", "Answered", "Of those, right", "Their mean probability"], rows)


def box():
    """Gowalla's check-ins in New York, tourists and all, which no model saw."""
    zones = {"zones": DATA / "zones/nyc_nta_2010.geojson", "zone_id": "borough"}
    for function in (hometown.count, hometown.visitors):
        table = function(DATA / "checkins/nyc_box.parquet", **zones).select("zone", "accounts", "^share.*$")
        rows = (
            [zone, f"{count:,.0f}", *(percent(one) if one is not None else "" for one in shares)]
            for zone, count, *shares in table.rows()
            if count
        )
        print_table([f"`{function.__name__}`", "Accounts", "Share", "Low", "High"], rows)


if __name__ == "__main__":
    questions = {one.__name__: one for one in (tags, residents, sparse, nights, masts, box)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="+", choices=questions)
    logging.getLogger("hometown").setLevel(logging.ERROR)
    for question in parser.parse_args().question:
        questions[question]()
