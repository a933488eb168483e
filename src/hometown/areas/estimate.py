"""Each account's probability of living in each zone, for counting."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from hometown.areas.accounts import FIELDS, AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import AreaData
from hometown.areas.gazetteer.places import LEAST_POPULATION, TOWN, is_in_a_country, places, towns, towns_in
from hometown.areas.gazetteer.zones import WorldZones
from hometown.areas.labels import HOME, KNOWN, PROFILE, in_areas
from hometown.areas.methods.combined.claims import Claimant
from hometown.areas.methods.combined.method import Combined, claims_by_location
from hometown.areas.task import AreasTask
from hometown.core.arrays import Floats, Singles
from hometown.core.errors import InputError
from hometown.core.lots import draw_lots
from hometown.core.models import ModelSource
from hometown.core.options import ReadOptions, Source
from hometown.io.posts.corpus import Corpus
from hometown.io.zones import NOWHERE, Zones

if TYPE_CHECKING:
    from hometown.areas.methods.combined.local import LocalModel

__all__ = ["FIELDS", "zone_probabilities"]

_FEWEST_DRAWS, _MOST_DRAWS = 8, 128
_MOST_ROWS = 10_000_000
# A wide place counts in a zone that holds this share of its people. Otherwise it does not tell the zone.
_MOSTLY = 0.8
# An account is evidence for a zone if its posts make an area there likely, or this many times likelier, and
# the whole zone is plausible.
_LEAST_LIFT, _LIKELY, _LEAST_IN_ZONE = 2.0, 0.5, 0.3
# Zones are refused when the candidates lie this many zone widths apart.
_MOST_ZONES_A_CANDIDATE = 2
# Profiles and the middle of an account's tags point at the centre of town, not at a district.
_LEAST_WIDTH_BY_TOWNS_M = 20_000
_CLAIMED = {
    "user": pl.String,
    "place": pl.Int32,
    "kind": pl.Int8,
    "lat": float,
    "lon": float,
    "probability": float,
}
_IN_AREAS = {"user": pl.String, "area": pl.Int64, "probability": pl.Float64, "is_evidence": pl.Boolean}


def zone_probabilities(
    corpus: Corpus,
    zones: Zones,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    known: Source | None = None,
    weather: Source | None = None,
    stations: Source | None = None,
    reading: ReadOptions | None = None,
) -> pl.DataFrame:
    """`user`, `lat`, `lon`, zone `key`, `probability` and `is_evidence`, for a corpus opened with `FIELDS`.

    An account may have several rows for a zone. What it lacks of 1 is unplaced: nothing is spread by the
    prior alone. `is_evidence` says that the account's own evidence points there.
    """
    choice = AreasTask.choose(method, model, {})
    task = AreasTask(known=known, weather=weather, stations=stations)
    data = task.prepare(corpus, reading or {})
    fitted = task.ready(choice, data)
    _require_coarse_zones(fitted.candidates, data.labelled, zones)
    wide = _wide_places(data.profiles.readings["place"].unique(), zones)
    if isinstance(fitted, Combined):
        claimed, in_an_area = _distributions(fitted, data, wide["place"])
    else:  # it has no probabilities, so it is taken at its word
        best = fitted.predict(data).filter(pl.col("lat").is_not_null(), rank=1)
        area = cast(CandidateAreas, fitted.candidates).nearest(best["lat"], best["lon"])[0]
        claimed = pl.DataFrame(schema=_CLAIMED)
        in_an_area = best.select("user", area=area, probability=1.0, is_evidence=True)
    parts = [_claims_in_zones(claimed, wide, zones)]
    if fitted.candidates:
        split = in_an_area.join(_split_areas(fitted.candidates, data, zones), on="area")
        split = split.with_columns(pl.col("probability") * pl.col("part"))
        is_plausible = pl.col("probability").sum().over("user", "key") >= _LEAST_IN_ZONE
        parts.append(split.with_columns(pl.col("is_evidence") & is_plausible))
    rows = pl.concat(part.select("user", "lat", "lon", "key", "probability", "is_evidence") for part in parts)
    return rows.sort("user", "key", "lat", "lon", "probability", "is_evidence")


def _distributions(
    fitted: Combined, data: AreaData, countable: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The probability at claims, and that in areas."""
    none = pl.DataFrame(schema=_CLAIMED), pl.DataFrame(schema=_IN_AREAS)
    if fitted.needs_only_profiles(data):
        accounts, claims = claims_by_location(data)
        return accounts.join(claims, on="row").select(*_CLAIMED), none[1]
    if fitted.pool is None:
        step = partial(_by_claims, fitted.claimant(data))
        return pl.concat([none[0], *data.accounts.map(step, label="Placing accounts")]), none[1]
    from hometown.areas.methods.combined.local import LocalModel

    draws = min(max(_MOST_ROWS // max(data.profiles.accounts.height, 1), _FEWEST_DRAWS), _MOST_DRAWS)
    counter = _Counter(LocalModel.of(fitted.pool, data, fitted.labelled), countable, draws)
    claimed, in_an_area = zip(
        none,
        *data.accounts.map(counter, label="Placing accounts", areas=len(fitted.pool.candidates)),
        strict=True,
    )
    return pl.concat(claimed), pl.concat(in_an_area)


def _by_claims(claimant: Claimant, batch: AccountBatch) -> pl.DataFrame:
    return batch.accounts.join(claimant.claims(batch)[0], on="row").select(*_CLAIMED)


@dataclass(frozen=True)
class _Counter:
    """Leaves out the areas of an account whose words, mentions and weather say nothing."""

    model: "LocalModel"
    countable: pl.Series
    """The wide places that lie in one zone."""
    draws: int

    def __call__(self, batch: AccountBatch) -> tuple[pl.DataFrame, pl.DataFrame]:
        spread = self.model.spread(batch)
        claims, posterior = spread.claims, spread.posterior.probabilities
        row, is_learned = claims["row"].to_numpy(), spread.is_learned()
        # Other evidence may tell where in a wide place the account lives.
        vague = np.flatnonzero((claims["kind"] != TOWN) & ~claims["place"].is_in(self.countable.implode()))
        np.add.at(spread.unclaimed, row[vague], spread.claimed[vague].toarray())
        probabilities = _thinned(spread.unclaimed * is_learned[:, None], batch.users, self.draws)
        account, area = np.nonzero(probabilities > 1e-9)
        enough = np.minimum(_LEAST_LIFT * self.model.pool.candidates.prior, _LIKELY)
        in_an_area = {
            "user": batch.users[account],
            "area": area,
            "probability": probabilities[account, area],
            "is_evidence": posterior[account, area] >= enough[area],
        }
        claims = claims.with_columns(
            user=batch.users[row],
            probability=np.where(is_learned[row], claims["probability"], claims["own"]),
        )
        return claims.select(*_CLAIMED), pl.DataFrame(in_an_area)


def _thinned(probabilities: Singles, users: pl.Series, draws: int) -> Floats:
    """Probabilities of 1/draws or more stay as they are. The rest are sampled evenly, which biases no sum."""
    tail = np.where(probabilities < 1 / draws, probabilities.astype(float), 0)
    tail_sum = tail.sum(axis=1, keepdims=True).clip(min=1e-300)
    tail_draws = np.ceil(tail_sum * draws)
    offset = draw_lots(users)[:, None]
    drawn = np.diff(np.floor(tail.cumsum(axis=1) / tail_sum * tail_draws + offset), axis=1, prepend=0)
    return probabilities + drawn * tail_sum / tail_draws - tail


def _wide_places(place: pl.Series, zones: Zones) -> pl.DataFrame:
    """`place` and `key`, for the countries, regions and counties that lie in one zone or outside all."""
    if place.is_empty():
        return pl.DataFrame(schema={"place": pl.Int32, "key": pl.Int64})
    wide = places()[place].filter(pl.col("kind") != TOWN)
    if isinstance(zones, WorldZones):
        return wide.select("place", key=zones.holding(wide["place"])).filter(pl.col("key") != NOWHERE)
    members = towns_in(wide["place"], towns(LEAST_POPULATION)).select("lat", "lon", "part", place="wide")
    townless = wide.join(members, on="place", how="anti").select("lat", "lon", part=1.0, place="place")
    parts = (
        _with_keys(pl.concat([members, townless]), zones).group_by("place", "key").agg(pl.col("part").sum())
    )
    return parts.filter(pl.col("part") >= _MOSTLY).drop("part")


def _claims_in_zones(claims: pl.DataFrame, wide: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    points = claims.filter(kind=TOWN)
    if isinstance(zones, WorldZones):
        points = points.with_columns(
            key=np.where(is_in_a_country(points), zones.holding(points["place"]), NOWHERE)
        )
    else:
        points = points.join(_with_keys(points.select("lat", "lon").unique(), zones), on=["lat", "lon"])
    return pl.concat([points, claims.join(wide, on="place")]).with_columns(is_evidence=True)


def _split_areas(candidates: CandidateAreas, data: AreaData, zones: Zones) -> pl.DataFrame:
    """An area that crosses a zone border is split in proportion to the labelled accounts on each side."""
    centres = candidates.table.select("lat", "lon", area=pl.int_range(pl.len()))
    homes = in_areas(data.labelled, candidates, data.seed).filter("inside").select(centres.columns)
    homes = pl.concat([homes, centres.join(homes, on="area", how="anti")])
    parts = _with_keys(homes, zones).group_by("area", "key").len()
    return parts.with_columns(part=pl.col("len") / pl.col("len").sum().over("area")).join(centres, on="area")


def _with_keys(points: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    return points.with_columns(key=zones.locate(points["lat"].to_numpy(), points["lon"].to_numpy()))


def _require_coarse_zones(candidates: CandidateAreas | None, labelled: pl.DataFrame, zones: Zones) -> None:
    """Refuse zones so fine that the evidence cannot tell one from the next."""
    if isinstance(zones, WorldZones):
        return
    exact, said = (labelled["source"].is_in(sources).sum() for sources in ([KNOWN, HOME], [PROFILE]))
    # Most accounts with a profile are counted at its own town, whatever the areas.
    spaced = candidates if said <= labelled.height / 2 else None
    if spaced and len(spaced) == 1 and zones.width_m < _LEAST_WIDTH_BY_TOWNS_M:
        cause = "there is only one candidate area"
    elif (
        spaced
        and len(spaced) > 1
        and (km := _spacing_km(spaced, zones)) * 1000 > _MOST_ZONES_A_CANDIDATE * zones.width_m
    ):
        cause = f"the candidate areas lie about {km:,.0f} km apart"
    elif (exact < labelled.height / 2 or not candidates) and zones.width_m < _LEAST_WIDTH_BY_TOWNS_M:
        cause = "most labels come from tags or profiles, which show the town and not the district"
    else:
        return
    raise InputError(
        "The zones are much finer than `--by areas` can tell apart: they are about "
        f"{zones.width_m / 1000:,.1f} km across, and {cause}. "
        "Use coarser zones, merge them with --zone-id, or count `--by homes`."
    )


def _spacing_km(candidates: CandidateAreas, zones: Zones) -> float:
    """The usual distance from a candidate inside the zones to the next."""
    gaps_km = np.where(candidates.apart_km > 0, candidates.apart_km, np.inf).min(axis=1)
    inside = zones.locate(candidates.lat, candidates.lon) != NOWHERE
    return float(np.median(gaps_km[inside] if inside.any() else gaps_km))
