"""Gives every region an id: its ISO 3166-2 code, or else its country's code and its name."""

import polars as pl

from hometown.areas.gazetteer.places import WHOLE, key, unaccented

# By GeoNames' code: the divisions that ISO has under another name, or as parts of one.
IN_ISO = {"TW.04": "TW-TPE", **dict.fromkeys(["IE.L.33", "IE.L.34", "IE.L.35", "IE.L.39"], "IE-D")}
# These each span several of ISO's regions, and hold the towns for which GeoNames does not say which.
SPANNING = ["PS.GZ", "PS.WE", "ST.02"]
# Large towns that GeoNames still has in the region that theirs was split from, as it has their neighbours.
MOVED = {"Batam, ID": "ID-KR", "Thika, KE": "KE-13"} | dict.fromkeys(
    ["Pasarkemis, ID", "Cikupa, ID", "Kresek, ID"], "ID-BT"
)
# A territory that ISO does not divide is one region if it is smaller than most of the world's regions.
LEAST_DIVIDED_KM2 = 10_000


def with_ids(towns: pl.DataFrame, divisions: pl.DataFrame, facts: dict) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The towns and divisions, once each `region_id` has a `code`. Regions that merge become counties."""
    country, code = pl.col("country"), pl.col("code")
    divisions = divisions.with_columns(
        country=pl.coalesce("code", "geonames_code").str.head(2), spelled=key(pl.col("name"))
    )
    spanning = divisions.filter(pl.col("geonames_code").is_in(SPANNING))["id"].implode()
    towns = towns.with_columns(pl.when(~pl.col("region_id").is_in(spanning)).then("region_id"))
    ids = {town: divisions.filter(code=into)["id"].item() for town, into in MOVED.items()}
    moved_to = pl.format("{}, {}", "name", "country").replace_strict(ids, default=None)
    towns = towns.with_columns(
        pl.when(moved_to.is_null()).then("county_id"), region_id=moved_to.fill_null(pl.col("region_id"))
    )
    used = divisions.filter(pl.col("id").is_in(towns["region_id"].implode()))
    undivided = [
        name
        for name in towns["country"].unique().sort()
        if (own := used.filter(country=name))["code"].count() == 0
        and (own.height <= 1 or facts[name]["areakm2"] < LEAST_DIVIDED_KM2)
    ]
    wholes = pl.DataFrame({"country": undivided}).with_columns(
        id="whole " + country,
        code=country + WHOLE,
        name=pl.Series(facts[one]["name"].strip() for one in undivided),
    )

    coded = divisions.filter(code.is_not_null(), level="1")
    namesakes = coded.unique(["country", "spelled"], keep="none").select("country", "spelled", same="code")
    uncoded = used.filter(code.is_null()).join(namesakes, on=["country", "spelled"], how="left")
    iso = pl.col("geonames_code").replace_strict(IN_ISO, default=pl.col("same"))
    moved = uncoded.select("id", iso=iso).join(coded.select(iso="code", into="id"), on="iso")
    region = pl.when(country.is_in(undivided)).then("whole " + country)
    towns = towns.with_columns(
        former="region_id",
        region_id=region.otherwise(pl.col("region_id").replace(moved["id"], moved["into"])),
    )
    is_merged = pl.col("former").drop_nulls().n_unique().over("region_id") > 1
    is_merged &= pl.col("former") != pl.col("region_id")
    towns = towns.with_columns(county_id=pl.when(is_merged).then("former").otherwise("county_id"))

    words = unaccented(pl.col("name")).str.extract_all("[A-Za-z]+").list.join("-")
    divisions = divisions.with_columns(code.fill_null(country + "-" + words))
    return towns.drop("former"), pl.concat([divisions, wholes], how="diagonal").drop("country", "spelled")
