"""Where accounts themselves say that they live, anywhere on Earth and with no training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.gazetteer.places import COUNTRY, COUNTY, PARENTS, REGION, TOWN, nearest_towns, places
from hometown.areas.indexing import Index
from hometown.areas.labels import KNOWN
from hometown.areas.profiles import SHARE_TRUE, with_readings
from hometown.areas.tags import Away, VisitorModel, stays
from hometown.core.arrays import Floats
from hometown.core.geo import distance_m

BY_PROFILE, BY_TAGS, BY_LABEL, PRIOR = "profile", "geotags", "known home", "prior"
"""What an answer's `evidence` may be, besides the kinds that are trained."""
SURE = 0.9995
"""No answer is given a higher probability."""
CLAIMS = pl.Schema(
    {
        "row": pl.Int64(),
        "evidence": pl.String(),
        "place": pl.Int32(),
        "kind": pl.Int8(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "probability": pl.Float64(),
    }
)
"""A row for each place where an account may live. The `place` of a point is the nearest town."""

_MOST_SPOTS, _SPOT_DEGREES = 4, 0.5
_SAME_TOWN_KM = 100
# How often a tag would lie in a place of each kind by chance.
_COINCIDENCE = {TOWN: 0.02, COUNTY: 0.02, REGION: 0.1, COUNTRY: 0.5}


def profile_claims(
    accounts: pl.DataFrame, readings: pl.DataFrame, share_true: float = SHARE_TRUE
) -> pl.DataFrame:
    """The `CLAIMS` of a table of `row` and `location`."""
    meant = with_readings(accounts, readings)
    if meant.is_empty():
        return pl.DataFrame(schema=CLAIMS)
    meant = meant.hstack(places().select("kind", "lat", "lon")[meant["place"]])
    return _as_claims(
        meant.with_columns(evidence=pl.lit(BY_PROFILE), probability=share_true * pl.col("share"))
    )


@dataclass(frozen=True)
class Claimant:
    """Weighs each account's profile, geotags and known home against each other."""

    readings: pl.DataFrame
    homes: pl.DataFrame
    """Labels, each with its `certainty`."""
    visitors: VisitorModel
    away: Away | None
    """None to leave the geotags out."""
    share_true: float = SHARE_TRUE

    def claims(self, batch: AccountBatch) -> tuple[pl.DataFrame, Floats]:
        """The `CLAIMS`, and each account's probability of being in the corpus only as a visitor."""
        said = profile_claims(batch.locations, self.readings, self.share_true)
        visiting = np.zeros(len(batch.users))
        if self.away and batch.spots.height:
            table = stays(batch.spots)
            visiting[table["row"]] = self.visitors.probability(table)
            said = _combined(said, _tag_claims(batch.spots, table, self.away, visiting))
            # An account that mostly posts untagged is in the corpus for some other reason.
            visiting *= batch.table["share_tagged"].to_numpy() >= 0.5
        return self._with_homes(said, batch.users), visiting

    def homes_of(self, users: pl.Series) -> pl.DataFrame:
        """The labels of those with a known or confident home, each with its `row` among the users."""
        position = self._index.positions(users)
        row = np.flatnonzero(position >= 0)
        return self.homes[position[row]].with_columns(row=row).filter(pl.col("certainty") > 0)

    @cached_property
    def _index(self) -> Index:
        return Index(self.homes["user"])

    def _with_homes(self, claims: pl.DataFrame, users: pl.Series) -> pl.DataFrame:
        homes = self.homes_of(users)
        if homes.is_empty():
            return claims
        elsewhere = 1 - np.bincount(homes["row"], homes["certainty"], len(users))
        evidence = pl.when(source=KNOWN).then(pl.lit(BY_LABEL)).otherwise(pl.lit(BY_TAGS))
        others = claims.with_columns(pl.col("probability") * elsewhere[claims["row"].to_numpy()])
        known = _at_points(homes.with_columns(evidence=evidence, probability="certainty"))
        return pl.concat([known, others.filter(pl.col("probability") > 0)]).sort("row", maintain_order=True)


def _tag_claims(spots: pl.DataFrame, table: pl.DataFrame, away: Away, visiting: Floats) -> pl.DataFrame:
    days = pl.col("days")
    squares = (pl.col("lat", "lon") / _SPOT_DEGREES).floor().name.prefix("square_")
    towns = spots.group_by("row", squares).agg(days.sum(), pl.col("lat", "lon").get(days.arg_max()))
    towns = towns.sort("row", "days", "lat", "lon").group_by("row", maintain_order=True).tail(_MOST_SPOTS)
    total = np.bincount(table["row"], table["days"], len(visiting))
    at_home = (1 - away.rate(total) ** (1 + np.log(total.clip(min=1)))) * (1 - visiting)
    # Who tags elsewhere on a third of their days rarely lives there; on two thirds, usually.
    share = days**3 / (days**3).sum().over("row")
    return _at_points(
        towns.with_columns(evidence=pl.lit(BY_TAGS), probability=share * at_home[towns["row"].to_numpy()])
    )


def _combined(said: pl.DataFrame, tagged: pl.DataFrame) -> pl.DataFrame:
    """Bayes' rule for two witnesses: one is right, or both are, or neither."""
    claims = pl.concat([said, tagged]).with_row_index("claim")
    row, probability = claims["row"].to_numpy(), claims["probability"].to_numpy()
    is_said = np.arange(claims.height) < said.height
    untrue, away = (1 - np.bincount(row, probability * these) for these in (is_said, ~is_said))
    weight = probability * np.where(is_said, away[row], untrue[row])

    pairs = claims[: said.height].join(claims[said.height :], on="row", suffix="_tag")
    parents = places().select(PARENTS)[pairs["place_tag"]]
    is_inside = parents.select(pl.any_horizontal(pl.all() == pairs["place"]).fill_null(False)).to_series()
    is_near = (
        distance_m(*(pairs[name] for name in ("lat", "lon", "lat_tag", "lon_tag"))) <= _SAME_TOWN_KM * 1000
    )
    both = pairs.filter(is_inside | (pl.Series(is_near) & (pairs["kind"] <= COUNTY))).select(
        claim=pl.when(kind=TOWN).then("claim").otherwise("claim_tag"),
        weight=pl.col("probability")
        * pl.col("probability_tag")
        / pl.col("kind").replace_strict(_COINCIDENCE),
    )
    weight += np.bincount(both["claim"], both["weight"], claims.height)
    total = np.bincount(row, weight) + untrue * away
    return claims.drop("claim").with_columns(probability=weight / total[row]).sort("row", maintain_order=True)


def _at_points(points: pl.DataFrame) -> pl.DataFrame:
    return _as_claims(points.hstack(nearest_towns(points["lat"], points["lon"]).select("place", "kind")))


def _as_claims(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(CLAIMS.names()).cast(CLAIMS)
