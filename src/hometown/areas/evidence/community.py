"""The forums and servers that are for a place, and the country or city that a handle ends in."""

from functools import partial
from typing import ClassVar

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch, Digest
from hometown.areas.context import AreaData, Context
from hometown.areas.evidence.own_word import OwnWord
from hometown.areas.gazetteer.communities import read_communities
from hometown.areas.gazetteer.places import COUNTRY, REGION, nearest_towns, places
from hometown.areas.labels import agreeing
from hometown.areas.profiles import Profiles
from hometown.io.posts.corpus import Corpus

# As if each account had this much of a post in the forum of a place where it does not live.
_STRAY_POSTS = 0.2
# How many labelled members live in the place that a community seems named for: if it is, and if not.
_IF_LOCAL, _BY_CHANCE, _SUREST_NAME = 0.7, 0.15, 0.99
FORUM = pl.col("community").str.to_lowercase().str.replace("^/?r/", "")
_ENDING = pl.col("handle").str.to_lowercase().str.extract(r"^@?[^@]+(\.[a-z]+)$")


class Community(OwnWord):
    """An account lives in the places of its communities, in proportion to its posts in each."""

    name: ClassVar[str] = "community"
    fields: ClassVar = ("community", "handle")

    @classmethod
    def digest(cls, corpus: Corpus) -> Digest | None:
        """What is posted in a town's forum is about the town, and unlike what those with no label write.

        So it is hidden from the other kinds, unless the forum is most of the corpus.
        """
        if not (corpus.filled["community"] or corpus.filled["handle"]):
            return None
        counts = (
            pl.concat(corpus.posts.map(_count_posts, label="Listing communities")).group_by("value").sum()
        )
        readings = read_communities(counts["value"].sort())
        if readings.is_empty():
            return None
        local = counts.join(_for_one_place(readings.rename({"location": "value"})), on="value").filter(
            pl.col("posts") < corpus.statistics.kept / 2,
            ~pl.col("value").str.contains(".", literal=True),  # a server is not where a post was made
        )
        return Digest(
            partial(_memberships, readings["location"].unique()),
            partial(_without_posts, local["value"]),
            is_read_whole=True,
        )

    @classmethod
    def read(cls, data: AreaData | Context, labelled: pl.DataFrame) -> Profiles:
        """Each account is its own `location`. Labelled members show whether a community is for its place."""
        return _by_account(*cls._checked(data, labelled))

    @classmethod
    def labels(cls, data: AreaData, labelled: pl.DataFrame) -> list[pl.DataFrame]:
        """A name is taken at its likeliest, or a town with a namesake would have no labels, and so no area.

        A country's forum or domain is no label, as what is posted there is not hidden.
        """
        members, readings = cls._checked(data, labelled)
        said = _by_account(members, _for_one_place(readings).with_columns(share=1.0))
        wide = said.clear_regions
        return [said.clear_homes, wide.filter(places()["kind"].gather(wide["place"]) < COUNTRY)]

    @classmethod
    def _checked(cls, data: AreaData | Context, labelled: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The members of the communities, and the `share` of each `place` that each, the `value`, is for."""
        members = data.accounts.digested(cls.name)
        readings = read_communities(members["value"].unique().sort()).rename({"location": "value"})
        trust = _trust(readings, members, labelled.filter(pl.col("source") != cls.name))
        readings = readings.join(trust, on="value", how="left")
        return members, readings.select("value", "place", pl.col("share") * pl.col("trust").fill_null(1))

    def locations(self, batch: AccountBatch) -> pl.DataFrame:
        rows = batch.digested(self.name)["row"].unique(maintain_order=True)
        return pl.DataFrame({"row": rows, "location": batch.users[rows]})


def _for_one_place(readings: pl.DataFrame) -> pl.DataFrame:
    """Those that are likelier than not, and narrower than a country."""
    if readings.is_empty():
        return readings
    return readings.filter(pl.col("share") > 0.5, places()["kind"].gather(readings["place"]) < COUNTRY)


def _by_account(members: pl.DataFrame, readings: pl.DataFrame) -> Profiles:
    meant = members.join(readings, on="value").sort("user", "place", "value")
    # A community that may be for no place takes from the others only as far as it is for one.
    posts, share = pl.col("posts"), pl.col("share")
    placed = (share * posts).sum()
    rivals = placed.over("user") - placed.over("user", "value") + _STRAY_POSTS
    shares = meant.select("place", location="user", share=share * posts / (posts + rivals))
    shares = shares.group_by("location", "place", maintain_order=True).sum()
    return Profiles(shares.select("location", user="location").unique(maintain_order=True), shares)


def _count_posts(posts: pl.DataFrame) -> pl.DataFrame:
    return (
        pl.concat(
            posts.group_by(column).len("posts").select(value=spelled, posts=pl.col("posts").cast(pl.Int64))
            for column, spelled in (("community", FORUM), ("handle", _ENDING))
        )
        .drop_nulls()
        .group_by("value")
        .sum()
    )


def _memberships(local: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    """A handle counts as one post."""
    forums = posts.group_by("row", "community").len("posts").select("row", value=FORUM, posts="posts")
    endings = posts.select("row", "handle").unique().select("row", value=_ENDING, posts=pl.lit(1, pl.UInt32))
    return (
        pl.concat([forums, endings])
        .filter(pl.col("value").is_in(local.implode()))
        .group_by("row", "value")
        .sum()
    )


def _without_posts(local: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    rows = pl.when(~FORUM.is_in(local.implode()).fill_null(False)).then(pl.int_range(pl.len()))
    return posts.with_columns(pl.col("text", "mentions", "reply_to").gather(rows)) if len(local) else posts


def _trust(readings: pl.DataFrame, members: pl.DataFrame, labelled: pl.DataFrame) -> pl.DataFrame:
    """For each community, the `value`: the factor on its readings, given where its labelled members live."""
    pairs = members.join(labelled.select("user", "lat", "lon", home="place"), on="user").join(
        readings, on="value"
    )
    if pairs.is_empty():
        return pl.DataFrame(schema={"value": pl.String, "trust": pl.Float64})
    own, towns = places()[pairs["place"]], nearest_towns(pairs["lat"], pairs["lon"])
    # Each pair is compared as finely as both places allow.
    level = np.maximum(own["kind"], places()["kind"].gather(pairs["home"]).fill_null(0))
    same = [(own[name] == towns[name]).fill_null(False) for name in ("in_region", "in_country")]
    is_near = agreeing(pairs.with_columns(lat_right=own["lat"], lon_right=own["lon"]))
    pairs = pairs.with_columns(agrees=np.select([level == REGION, level == COUNTRY], same, is_near))
    voters = pairs.group_by("value", "user").agg(pl.col("agrees").any())
    vote = pl.when("agrees").then(_IF_LOCAL / _BY_CHANCE).otherwise((1 - _IF_LOCAL) / (1 - _BY_CHANCE))
    by_name = readings.group_by("value").agg(pl.col("share").sum().clip(0, _SUREST_NAME))
    ratios = voters.group_by("value").agg(ratio=vote.log().sum().clip(-30, 30).exp().round_sig_figs(9))
    share, ratio = pl.col("share"), pl.col("ratio")
    trust = ratios.join(by_name, on="value").select("value", trust=ratio / (share * ratio + 1 - share))
    whole = readings.group_by("value").agg(pl.col("share").sum())
    return trust.join(whole, on="value").select("value", trust=pl.min_horizontal("trust", 1 / share))
