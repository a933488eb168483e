"""Reads the names of forums and servers, and the domains of handles, into the places that they may be for."""

import tomllib
from functools import cache
from typing import Any

import polars as pl

from hometown.areas.gazetteer.locations import LEAST_SHARE, READINGS, read_locations, usual_rates
from hometown.areas.gazetteer.places import COUNTRY, COUNTY, DATA, REGION, TOWN, key, names, places

_LEAST_POPULATION, _LEAST_USE = 20_000, 0.1
# A name is as often a topic's as a place's that has this share of a usual corpus: a US town of 20,000.
_AS_TOPIC = 2e-5
_AS_WORD = 3  # times the name's frequency as an ordinary word
_NAMESAKES = 3
_COUNTY_WEIGHT = 0.1  # a forum is seldom for the county that bears its name


def read_communities(communities: pl.Series) -> pl.DataFrame:
    """The `READINGS` of distinct names in lower case. One with a dot is a domain.

    Of a domain, the narrowest place that any part names counts, or else its country's ending.
    """
    if communities.is_empty():
        return pl.DataFrame(schema=READINGS)
    listed, name, known = _listed(), pl.col("name"), _known()
    parts = (
        communities.to_frame("location").with_columns(name=pl.col("location").str.split(".")).explode("name")
    )
    is_domain = pl.col("location").str.contains(".", literal=True)
    parts = parts.with_columns(
        key(name).str.replace_all(" ", ""), is_ending=is_domain & pl.col("location").is_last_distinct()
    )
    before, after = ("|".join(listed[side].split()) for side in ("before", "after"))
    stripped = name.str.replace(f"^(?:{before})", "").str.replace(f"(?:{after})$", "")
    parts = parts.with_columns(
        name=pl.when(name.is_in(known["name"].implode())).then(name).otherwise(stripped)
    )
    is_code = is_domain & (name.str.len_bytes() == 2) & (name != "uk")
    countries = (
        places().filter(kind=COUNTRY).select("place", name=pl.col("code").str.to_lowercase(), share=1.0)
    )
    countries = countries.filter(~name.is_in(listed["vanity"].split()))
    found = pl.concat(
        [
            parts.filter(~is_code).join(known, on="name"),
            parts.filter(is_code, "is_ending").join(countries, on="name"),
        ]
    )
    found = found.with_columns(kind=places()["kind"].gather(found["place"]))
    merits = found.group_by("location", "name").agg(
        sure=pl.col("share").sum() > 0.5, kind=pl.col("kind").min()
    )
    best = merits.sort("sure", -pl.col("kind"), "name").unique("location", keep="last")
    found = found.join(best, on=["location", "name"], how="semi").unique(["location", "place"])
    return found.select(READINGS.names()).cast(READINGS).sort("location", "place")


@cache
def _listed() -> dict[str, Any]:
    return tomllib.loads((DATA / "communities.toml").read_text(encoding="utf-8"))


@cache
def _known() -> pl.DataFrame:
    """Each `name` without its spaces, with the `share` of each `place` that a forum so called is for."""
    listed, name, kind = _listed(), pl.col("name"), pl.col("kind")
    usual = names().filter(pl.col("use") >= _LEAST_USE, ~pl.col("is_code")).drop_nulls("place")
    usual = usual.hstack(places().select("kind", "population", "in_region", "in_country")[usual["place"]])
    usual = usual.filter(pl.col("population") >= _LEAST_POPULATION)
    saints = usual.filter(name.str.starts_with("saint "))
    usual = pl.concat([usual, saints.with_columns(name.str.replace("saint", "st"))])
    # A short name that a place seldom goes by is likelier a game's or a firm's.
    usual = usual.filter((name.str.len_bytes() > 4) | (pl.col("use") >= 0.5))
    weight = pl.col("population") * pl.col("use") * usual_rates()[usual["place"]]
    usual = usual.with_columns(
        name.str.replace_all(" ", ""),
        weight=weight * pl.when(kind == COUNTY).then(_COUNTY_WEIGHT).otherwise(1),
    )
    # As in SeattleWA or LondonOntario, which nothing else is called.
    towns = usual.filter(kind == TOWN, pl.col("use") == 1).drop_nulls("in_region")
    regions = places().filter(kind=REGION).drop_nulls("code")
    regions = regions.select(
        in_region="place",
        after=pl.concat_list(pl.col("code").str.slice(3), key(name).str.replace_all(" ", "")),
    )
    qualified = towns.join(regions.explode("after"), on="in_region").filter(
        pl.col("after").str.contains(r"^\D\D")
    )
    qualified = qualified.select(
        "place", name=name + pl.col("after").str.to_lowercase(), weight=20 * pl.col("weight"), word_rate=0.0
    )
    qualified = qualified.filter(name.str.len_bytes() > 6).join(usual, on="name", how="anti")
    weights = pl.concat([usual.select(qualified.columns), qualified], how="vertical_relaxed")
    weights = weights.group_by("name", "place").max()
    others, weight = _AS_TOPIC + _AS_WORD * pl.col("word_rate").max().over("name"), pl.col("weight")
    # Only one place can have the forum's name, and the largest takes it.
    of_places = weight**_NAMESAKES / (weight**_NAMESAKES).sum().over("name")
    total = weight.sum().over("name")
    shares = weights.select("name", "place", share=of_places * total / (total + others))
    own = pl.DataFrame(
        {"location": list(listed["names"]), "name": [one.split() for one in listed["names"].values()]}
    )
    meant = read_locations(own["location"]).sort("share").unique("location", keep="last")
    own = own.explode("name").join(meant, on="location").select("name", "place", share=1.0)
    is_kept = ~name.is_in([*listed["topics"].split(), *own["name"]]) & (name.str.len_bytes() > 2)
    return pl.concat([shares.filter(is_kept, pl.col("share") >= LEAST_SHARE), own])
