"""How well accounts are placed with no location field: by bios, languages and forums.

    python benchmarks/networks.py [bios] [bluesky] [stream] [forums] [speed]

The bios are from GeoCOV19Tweets (Lamsal), and the stream is Twitter's sample. Each is scored by a network
that is fitted anew without it. Bluesky's bios, which no network is fitted to, are model-labelled. The words
of `forums` are Reddit's (Pushshift), and who posts in a local forum is simulated. docs/data.md gives each
file's source and layout.
"""

import logging
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from measure import HOMETOWN, SHARED, print_machine, print_table, side_by_side

import hometown
from hometown.areas.gazetteer.descriptions import Network
from hometown.areas.gazetteer.places import places
from hometown.areas.profiles import Profiles
from hometown.core.geo import distance_m

sys.path.append(str(Path(__file__).parents[1] / "scripts/gazetteer"))
import fit_descriptions

TEXT = SHARED / "data/text"


def fitted_to(real):
    """Use a network that knows only this real corpus and the simulated bios."""
    network = fit_descriptions.fit([real(TEXT), fit_descriptions.simulated()])
    return patch.object(Network, "bundled", lambda: network)


def percents(*shares):
    return [f"{share:.1%}" for share in shares]


def is_near(rows):
    return distance_m(rows["lat"], rows["lon"], rows["lat_right"], rows["lon_right"]) <= 161_000


def bios():
    with fitted_to(fit_descriptions.stream):
        answers = hometown.find_areas(TEXT / "bios.parquet")
    found = answers.filter(status="found").join(pl.read_csv(TEXT / "bios_homes.csv"), on="user")
    row = percents(found.height / answers.height, is_near(found).mean(), found["probability"].mean())
    print_table(["Found", "Of those, within 161 km", "Stated"], [row])


def bluesky():
    answers = hometown.find_areas(TEXT / "bluesky.parquet")
    rows = answers.join(pl.read_csv(TEXT / "bluesky_labels.csv"), on="user")
    homes, points = rows.filter(kind="home"), rows.filter(status="found").drop_nulls("country_right")
    towns, is_same = homes.drop_nulls("lat_right"), pl.col("country").eq_missing(pl.col("country_right"))
    measures = {
        "All accounts that get a point": answers["lat"].count() / answers.height,
        "All accounts that get a country": answers["country"].count() / answers.height,
        f"Of {towns.height} stated towns, found": is_near(towns).mean(),
        f"Of {homes.height} stated countries, found": homes.select(is_same.mean()).item(),
        f"Of {points.height} points with a labelled country, in it": points.select(is_same.mean()).item(),
        "Of all labelled bios' points, in a labelled country": (
            rows.filter(status="found").select(is_same.mean()).item()
        ),
    }
    print_table(["Bluesky", "Share"], zip(measures, percents(*measures.values()), strict=True))


def stream():
    """The truth is the country of the hidden location, where that is clear."""
    posts = pl.read_parquet(TEXT / "stream.parquet")
    is_hidden = pl.Series(np.random.default_rng(0).random(posts.height) < 0.3)
    clear = Profiles.read(posts.select("user", location="profile_location")).clear_regions
    truth = clear.select("user", true=places()["code"].gather(places()["in_country"].gather(clear["place"])))
    truth = truth.join(posts.filter(is_hidden), on="user", how="semi")
    posts, rows = posts.with_columns(pl.when(~is_hidden).then("profile_location")), []
    cases = {
        "All evidence": posts,
        "Languages detected": posts.drop("language"),
        "No location at all": posts.drop("profile_location"),
        "Language alone": posts.select("user", "language"),
    }
    with fitted_to(fit_descriptions.bios):
        for name, source in cases.items():
            answers = hometown.find_areas(source, min_probability=0).join(truth, on="user")
            is_right = answers["country"].eq_missing(answers["true"])
            stated = answers["country_probability"].fill_null(0)
            is_sure = stated >= 0.5
            shares = is_right.mean(), stated.mean(), is_sure.mean(), is_right.filter(is_sure).mean()
            rows.append([name, *percents(*shares, stated.filter(is_sure).mean())])
    print_table([f"{truth.height:,} accounts", "Right", "Stated", "At 0.5 or more", "Right", "Stated"], rows)


def forums(runs=4):
    """Every real post is moved to one general forum, and some accounts get a post in a local one."""
    homes = pl.read_csv(TEXT / "reddit_homes.csv").drop_nulls("region")
    posts = pl.read_parquet(TEXT / "reddit.parquet").join(homes, on="user", how="semi")
    usual = posts.group_by("user").agg(pl.col("subreddit").mode().min()).sort("user")
    homes, posts = usual.join(homes, on="user"), posts.with_columns(subreddit=pl.lit("AskReddit"))
    truth = homes["region"].value_counts(normalize=True).filter(pl.col("proportion") >= 0.01)
    is_west = homes["region"].is_in(["US-CA", "US-WA", "US-OR", "US-CO", "US-NV", "US-AZ"]).to_numpy()
    busy = posts["user"].value_counts().join(homes, on="user", how="right")["count"].to_numpy() >= 3
    cases = {
        "One in five, fairly": (0.2, 0, None),
        "The west three times as often": (np.where(is_west, 0.36, 0.12), 0, None),
        "The busy five times as often": (np.where(busy, 0.5, 0.1), 0, None),
        "A fifth of them in any other forum": (0.2, 0.2, None),
        "A tenth of them in r/Hawaii, as tourists": (0.2, 0.1, "Hawaii"),
    }
    rows = []
    for name, (chance, strays, resort) in cases.items():
        errors, covered, widths = [], [], []
        for rng in map(np.random.default_rng, range(runs)):
            other = pl.lit(resort or homes["subreddit"][rng.permutation(homes.height)])
            forum = pl.when(pl.Series(rng.random(homes.height) < strays)).then(other).otherwise("subreddit")
            local = homes.select("user", subreddit=forum, text=pl.lit("Hello"))
            source = pl.concat([posts, local.filter(rng.random(homes.height) < chance)], how="diagonal")
            table = hometown.count(source, zones="regions")
            table = truth.join(table, left_on="region", right_on="zone", how="left").fill_null(0)
            errors.append((table["share"] - table["proportion"]).abs().sum() / 2)
            covered += table["proportion"].is_between(table["share_low"], table["share_high"]).to_list()
            widths += (table["share_high"] - table["share_low"]).to_list()
        rows.append([name, *percents(np.mean(errors), np.mean(covered), np.median(widths))])
    print_table(["Who posts in a local forum", "In the wrong state", "Intervals that cover", "Width"], rows)


def speed(accounts=200_000):
    """Real texts are joined in pairs, so that nearly all are distinct."""
    rng, commands = np.random.default_rng(0), []
    texts = {
        "profile_location": pl.read_csv(TEXT / "profiles.csv")["profile_location"],
        "bio": pl.read_parquet(TEXT / "bios.parquet")["bio"].drop_nulls(),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, real in texts.items():
            first, second = (real[rng.integers(len(real), size=accounts)] for _ in range(2))
            # Halves of two bios are as long as one.
            text = first.str.head(55) + " / " + second.str.tail(55)
            pl.select(user=pl.int_range(accounts), **{name: text}).write_parquet(f"{folder}/{name}.parquet")
            commands.append([*HOMETOWN, "areas", f"{folder}/{name}.parquet", "-o", f"{folder}/areas.parquet"])
        costs = side_by_side(*commands, runs=3)
    print_table(
        [f"{accounts:,}", "Seconds", "Peak MB"],
        [[name, *cost.cells()] for name, cost in zip(texts, costs, strict=True)],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bios, bluesky, stream, forums, speed)}
    logging.getLogger("hometown").setLevel(logging.ERROR)
    print_machine()
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
