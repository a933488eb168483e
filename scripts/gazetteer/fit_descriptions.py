"""Fits the network that scores the names in a bio:

    python scripts/gazetteer/fit_descriptions.py FOLDER_OF_TEXT_SETS

It learns from `bios`, whose truth is where an account geotags, and `stream`, whose truth is the profile's
location, and from bios that are simulated with `phrasings.py`. docs/data.md gives the sources. The file that
it writes holds weights, and no words.
"""

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import phrasings
import polars as pl
from scipy.optimize import minimize

from hometown.areas.gazetteer.descriptions import (
    NETWORK_FILE,
    Network,
    commonness,
    competing,
    describe_matches,
    meanings,
)
from hometown.areas.gazetteer.locations import corpus_rates, usual_rates
from hometown.areas.gazetteer.places import COUNTY, PARENTS, TOWN, names, nearest_towns, places
from hometown.areas.profiles import SAME_COUNTRY, SHARE_TRUE, Profiles
from hometown.core.geo import to_xyz_m

HIDDEN_UNITS, NETWORKS, RIDGE = 8, 4, 3.0
NEAR_M = 161_000
EACH_PHRASING, LEAST_PEOPLE = 20, 30_000


class Examples(NamedTuple):
    """The matches in some bios."""

    features: np.ndarray
    commonness: np.ndarray
    text: np.ndarray
    ratios: np.ndarray
    """How much likelier than by chance the truth is, if the match is the home, and if it is a hint."""


def bios(folder: Path) -> Examples:
    """Mostly English."""
    homes = pl.read_parquet(folder / "bios.parquet").join(pl.read_csv(folder / "bios_homes.csv"), on="user")
    homes = homes.sort("user").with_columns(is_point=True)
    return examples(homes.with_columns(nearest_towns(homes["lat"], homes["lon"])["place"]), SHARE_TRUE)


def stream(folder: Path) -> Examples:
    """In all languages."""
    accounts = pl.read_parquet(folder / "stream.parquet").select("user", "bio", location="profile_location")
    profiles = Profiles.read(accounts.drop("bio"))
    towns = profiles.clear_homes.with_columns(is_point=True)
    towns = towns.with_columns(nearest_towns(towns["lat"], towns["lon"])["place"])
    homes = pl.concat([towns, profiles.clear_regions.with_columns(is_point=False)], how="diagonal")
    # A bio and a location are out of date together, so they agree more often than either is true.
    return examples(accounts.join(homes.unique("user", keep="first"), on="user").sort("user"), 0.95)


def simulated() -> Examples:
    """Each phrasing, filled with towns by the number of their people."""
    rng, rows = np.random.default_rng(0), []
    towns = places().filter(pl.col("population") >= LEAST_PEOPLE, kind=TOWN)
    country = places()[towns["in_country"]]
    towns = towns.with_columns(country=country["name"], code=country["code"]).drop_nulls("code")

    def drawn(among: pl.DataFrame) -> dict:
        return among.row(
            int(rng.choice(among.height, p=among["population"] / among["population"].sum())), named=True
        )

    def written(town: dict, form: str) -> str:
        flag = "".join(chr(0x1F1A5 + ord(letter)) for letter in town["code"])
        return {"": town["name"], "_country": town["country"], "_flag": flag}[form]

    for countries, listed in phrasings.PHRASINGS.items():
        among = towns.filter(pl.col("code").is_in(countries.split()))
        if script := phrasings.SCRIPTS.get(countries):
            own = names().filter(pl.col("name").str.contains(rf"^[\p{{{script}}} ]+$")).sort("use", "name")
            own = own.select(
                "place", pl.col("name").str.replace_all(" ", " " * (script in ("Arabic", "Cyrillic")))
            )
            among = among.drop("name").join(own.unique("place", keep="last"), on="place").sort("place")
        for phrasing in listed.split(";") * EACH_PHRASING:
            home = drawn(among)

            def filled(slot: re.Match, home: dict = home, among: pl.DataFrame = among) -> str:
                is_home = slot[1] == "home" or (slot[1] == "origin" and rng.random() < 0.4)
                return written(home if is_home else drawn(among), slot[2])

            parts = [
                *rng.choice(phrasings.AROUND.split("; "), 2),
                re.sub(r"{([a-z]+)(\w*)}", filled, phrasing.strip()),
            ]
            rows.append(
                home | {"bio": rng.choice(phrasings.BETWEEN).join(filter(None, rng.permutation(parts)))}
            )
    return examples(
        pl.DataFrame(rows, infer_schema_length=None).with_columns(is_point=True), 0.95, usual_rates()
    )


def examples(homes: pl.DataFrame, share_true: float, rates: np.ndarray | None = None) -> Examples:
    """From each `bio` and its true `place`: the town nearest to `lat` and `lon`, if it `is_point`."""
    homes = homes.drop_nulls("bio")
    scorer, features = describe_matches(homes["bio"])
    truth, named = places()[homes["place"]], places()[scorer.place]
    is_point, xyz = homes["is_point"].to_numpy(), to_xyz_m(homes["lat"], homes["lon"])

    def share_in(level: str, place: np.ndarray) -> np.ndarray:
        counts = np.bincount(truth[level].drop_nulls(), minlength=places().height)
        return (counts[place] + 1) / truth[level].count()

    def column(table: pl.DataFrame, name: str) -> np.ndarray:
        return table[name].fill_null(0).to_numpy()

    country, true_country = column(named, "in_country"), column(truth, "in_country")[scorer.text]
    of_country = (country == true_country) / share_in("in_country", country)
    # A reading is checked as finely as both it and the truth allow.
    level = np.maximum(column(named, "kind"), np.where(is_point, 0, column(truth, "kind"))[scorer.text])
    region = column(named, "in_region")
    of_region = (region == column(truth, "in_region")[scorer.text]) / share_in("in_region", region)
    of_place = np.where(level == len(PARENTS), of_country, of_region)
    points = to_xyz_m(named["lat"], named["lon"])
    is_near = np.linalg.norm(points - xyz[scorer.text], axis=1) <= NEAR_M
    for reading in np.flatnonzero(level <= COUNTY):
        near = is_near[reading] and (np.linalg.norm(xyz[is_point] - points[reading], axis=1) <= NEAR_M).mean()
        of_place[reading] = near and 1 / near
    untrue = (1 - share_true) * (SAME_COUNTRY * of_country + 1 - SAME_COUNTRY)
    if rates is None:
        rates = corpus_rates(np.bincount(homes["place"], minlength=places().height).astype(float))
    meant, count = meanings(scorer, rates), features.height
    ratios = [
        np.bincount(scorer.match, meant * (share_true * one + untrue), count)
        for one in (of_place, of_country)
    ]
    return Examples(
        features.to_numpy().astype(float),
        commonness(scorer, rates),
        scorer.match_text,
        np.column_stack(ratios),
    )


def fit(sets: list[Examples]) -> Network:
    """The mean of a few networks, each the likeliest from another start."""
    firsts = np.cumsum([0, *(one.text.max() + 1 for one in sets)])
    text = np.concatenate([one.text + first for one, first in zip(sets, firsts, strict=False)])
    features, common, _, ratios = map(np.concatenate, zip(*sets, strict=True))
    shapes = (features.shape[1], 2), (features.shape[1], HIDDEN_UNITS), (HIDDEN_UNITS, 2), (2,)
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def unpacked(values: np.ndarray) -> Network:
        return Network(
            *(part.reshape(shape) for part, shape in zip(np.split(values, ends), shapes, strict=False))
        )

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        network = unpacked(values)
        hidden = np.tanh(features @ network.hidden)
        scores = features @ network.linear + hidden @ network.output + np.outer(common, network.by_mix)
        probabilities = competing(scores, text)
        likelihood = 1 + np.bincount(text, (probabilities * (ratios - 1)).sum(axis=1))
        slope = probabilities * (1 - ratios / likelihood[text, None])
        parts = (
            features.T @ slope,
            features.T @ (slope @ network.output.T * (1 - hidden**2)),
            hidden.T @ slope,
        )
        gradient = np.concatenate([part.ravel() for part in (*parts, common @ slope)])
        return RIDGE * values @ values / 2 - np.log(likelihood).sum(), RIDGE * values + gradient

    starts = np.random.default_rng(0).normal(0, 0.1, (NETWORKS, ends[-1]))
    fits = [
        unpacked(minimize(cost, one, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x)
        for one in starts
    ]
    linear, hidden, output, by_mix = zip(*fits, strict=True)
    parts = np.mean(linear, axis=0), np.hstack(hidden), np.vstack(output) / NETWORKS, np.mean(by_mix, axis=0)
    return Network(*(part.round(3) for part in parts))


if __name__ == "__main__":
    network = fit([bios(Path(sys.argv[1])), stream(Path(sys.argv[1])), simulated()])
    NETWORK_FILE.write_text(
        json.dumps({name: part.tolist() for name, part in network._asdict().items()}) + "\n"
    )
