"""Each account's probability of living in each zone, for counting."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.context import AreaData
from hometown.areas.evidence import Evidence, testimony_of
from hometown.areas.evidence.language import Language
from hometown.areas.gazetteer.places import (
    LEAST_POPULATION,
    MOSTLY,
    TOWN,
    is_in_a_country,
    places,
    towns,
    towns_in,
)
from hometown.areas.gazetteer.zones import LEAST_WIDTH_BY_TOWNS_M, WorldZones
from hometown.areas.labels import HOME, IS_OWN_WORD, KNOWN
from hometown.areas.method import AreaMethod
from hometown.areas.methods.combined.method import Combined, claims_by_location
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.errors import InputError
from hometown.core.lots import draw_lots
from hometown.io.zones import NOWHERE, Zones

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from hometown.areas.methods.combined.mix import Mix
    from hometown.areas.methods.combined.posterior import Placer

_FEWEST_DRAWS, _MOST_DRAWS = 8, 128
_MOST_ROWS, _MOST_HELD_OUT = 10_000_000, 20_000
# Zones are refused when the candidates lie this many zone widths apart.
_MOST_ZONES_A_CANDIDATE = 2
# Of those who live in no area, as many as this share of a country's people are taken to live abroad.
_ABROAD = 0.05
_ROWS = pl.Schema(
    {"user": str, "lat": float, "lon": float, "key": pl.Int64, "probability": float, "is_evidence": bool}
)


class InZones(NamedTuple):
    """Where the accounts live, as the assignment takes it."""

    places: pl.DataFrame
    """`user`, `lat`, `lon`, zone `key`, `probability`, and `is_evidence`: the account's own evidence points
    there. Where a model was trained, `doubt` is the row's part of its zone's standard error. An account may
    have several rows for a zone, and what it lacks of 1 is unplaced."""
    held_out: pl.DataFrame | None = None
    """The same for some labelled accounts, from their posts alone."""


def in_zones(fitted: AreaMethod, data: AreaData, zones: Zones, users: pl.Series | None = None) -> InZones:
    """Place all the accounts, or some `users` as if they were the whole corpus."""
    _require_coarse_zones(fitted.candidates, data.labelled, zones)
    if not isinstance(fitted, Combined):  # it has no probabilities, so it is taken at its word
        candidates = cast(CandidateAreas, fitted.candidates)
        best = fitted.predict(data, users).filter(pl.col("lat").is_not_null(), rank=1)
        split = _Split.of(candidates, data.labelled.filter(pl.col("place").is_null()), zones)
        shares = split.shares[candidates.nearest(best["lat"], best["lon"])[0]].tocoo()
        return InZones(_sorted([split.rows(best["user"], shares.row, shares.col, shares.data, True)]))
    kinds = list(fitted.trained.kinds.values()) if fitted.trained else fitted.untrained(data)
    named = pl.concat([*(kind.claimable() for kind in kinds), data.labelled["place"].drop_nulls()]).unique()
    wide = _wide_places(pl.concat([named, places()["in_country"].gather(named).drop_nulls()]).unique(), zones)
    if fitted.needs_only_profiles(data):
        accounts, said = claims_by_location(data)
        accounts = accounts if users is None else accounts.filter(pl.col("user").is_in(users.implode()))
        return InZones(_sorted([_claims_in_zones(accounts.join(said, on="row"), wide, zones)]))
    if fitted.trained is None:
        step = partial(_by_claims, kinds)
        parts = data.accounts.map(step, label="Placing accounts", users=users)
        return InZones(_counted_claims(pl.concat(parts), wide, zones))

    placer, sample = fitted.placer(fitted.trained, data, users), fitted.trained.sample
    points = fitted.labelled.filter(pl.col("place").is_null())["lat", "lon"]
    sampled = pl.DataFrame({"lat": sample.lat, "lon": sample.lon}).drop_nans()
    points = points if points.height >= sampled.height else sampled
    split = _Split.of(fitted.trained.candidates, points, zones, with_elsewhere=placer.mix.outsiders.share > 0)
    draws = min(max(_MOST_ROWS // max(data.profiles.accounts.height, 1), _FEWEST_DRAWS), _MOST_DRAWS)
    labelled = fitted.labelled.filter("posts", "inside")["user"].head(_MOST_HELD_OUT)
    is_narrow = zones.width_m < LEAST_WIDTH_BY_TOWNS_M
    counter = _Counter(placer, split, wide["place"], is_narrow, labelled, draws)
    claims, spread, held_out, totals = zip(
        *data.accounts.map(counter, label="Placing accounts", users=users, areas=len(placer.mix.areas)),
        strict=True,
    )
    errors = split.zones.select(
        "key", error=split.errors(placer.mix, fitted.trained.candidates, np.sum(totals, axis=0))
    )
    unsure = pl.col("probability") * (1 - pl.col("probability")) + 1e-9
    rows = _sorted(spread).join(errors, on="key", maintain_order="left")
    rows = rows.with_columns(doubt=pl.col("error") * unsure / unsure.sum().over("key")).drop("error")
    claimed = _counted_claims(pl.concat(claims), wide, zones)
    return InZones(pl.concat([claimed, rows]).sort("user", maintain_order=True), _sorted(held_out))


def zones_of_labels(labels: pl.DataFrame, zones: Zones) -> pl.Series:
    """Each label's key. It is null if the label is too wide to tell."""
    wide = _wide_places(labels["place"].drop_nulls().unique(), zones)
    of_wide = pl.col("place").replace_strict(wide["place"], wide["key"], default=None)
    key = pl.when(pl.col("place").is_null()).then("key").otherwise(of_wide)
    return _with_keys(labels, zones).select(key.cast(pl.Int64)).to_series()


def _sorted(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(part.select(_ROWS.names()).cast(_ROWS) for part in parts).sort(_ROWS.names())


def _by_claims(kinds: Sequence[Evidence], batch: AccountBatch) -> pl.DataFrame:
    return batch.accounts.join(testimony_of(kinds, batch)[0], on="row")


class _Split(NamedTuple):
    """How each area's people, and then those who live elsewhere, are shared among the zones."""

    shares: "csr_array"
    zones: pl.DataFrame
    """Each column's `key`, and the `lat` and `lon` of its main area."""

    @classmethod
    def of(
        cls, candidates: CandidateAreas, points: pl.DataFrame, zones: Zones, *, with_elsewhere: bool = False
    ) -> Self:
        """A cell is split as the labelled `points` in it are, and any other area as its towns' people are."""
        from scipy.sparse import csr_array

        area, km = candidates.nearest(points["lat"], points["lon"])
        homes = points.select("lat", "lon", area=area, people=1.0).filter(
            (km <= REACH_KM) & ~candidates.is_wide[area]
        )
        people = [homes, *([_elsewhere(candidates)] if with_elsewhere else [])]
        if candidates.is_wide.any():
            listed = candidates.towns.filter(candidates.is_wide[candidates.towns["area"]])
            people.append(listed.select("lat", "lon", "area", people="population"))
        homes = pl.concat(people, how="vertical_relaxed")
        centres = candidates.table.select("lat", "lon", area=pl.int_range(pl.len()), people=1.0)
        homes = _with_keys(pl.concat([homes, centres.join(homes, on="area", how="anti")]), zones)
        parts = (
            homes.sort("people", "lat", "lon")
            .group_by("area", "key")
            .agg(pl.col("people").sum(), pl.last("lat", "lon"))
        )
        parts = parts.sort("area", "key").with_columns(
            part=pl.col("people") / pl.col("people").sum().over("area")
        )
        weight = parts["part"] * np.append(candidates.prior, 0)[parts["area"]]
        main = parts.sort(weight, "area").unique("key", keep="last").sort("key").select("key", "lat", "lon")
        cells = parts["area"], main["key"].search_sorted(parts["key"])
        return cls(
            csr_array((parts["part"].cast(pl.Float32), cells), (len(candidates) + 1, main.height)), main
        )

    def rows(
        self, users: pl.Series, row: Ints, column: Ints, probability: Floats, is_evidence: Bools | bool
    ) -> pl.DataFrame:
        return self.zones[column].with_columns(
            user=users[row], probability=probability, is_evidence=is_evidence
        )

    def errors(self, mix: "Mix", candidates: CandidateAreas, totals: Floats) -> Floats:
        """Each zone's standard error, from how many accounts the mix put in each area and elsewhere."""
        from scipy.special import logit

        from hometown.areas.methods.combined.mix import LIKELY_BIAS, STEP_ERROR

        areas, counted, inside = self.shares[:-1], totals.sum(), totals[:-1].sum()
        variance = np.square(areas.T @ mix.errors * counted).sum(axis=1)
        share, of_labels = (np.clip(one @ areas, 1e-6, 1 - 1e-6) for one in (mix.areas, candidates.prior))
        variance += np.square(STEP_ERROR * inside * share * (1 - share) * (logit(share) - logit(of_labels)))
        # The labels may favour one side of a border, and those who seem to live elsewhere may not.
        variance += LIKELY_BIAS**2 * totals**2 @ (self.shares - self.shares.power(2)).power(2)
        variance += np.square(totals[-1] / 2 * (self.shares[[-1]].toarray()[0] - mix.areas @ areas))
        # The estimator draws each zone's error alone, and then takes its share of their sum away again.
        return np.sqrt(variance / (1 - totals @ self.shares / max(counted, 1e-9)).clip(0.25))


def _elsewhere(candidates: CandidateAreas) -> pl.DataFrame:
    """A sample of the towns in no area, by their people and by how many labels are from their country."""
    listed, (countries, shares) = towns(LEAST_POPULATION), candidates.divisions("in_country")
    people = pl.col("population").cast(float)
    labels = pl.col("in_country").replace_strict(countries, candidates.prior @ shares, default=0.0)
    listed = listed.with_columns(
        people=people * (labels / people.sum().over("in_country") + _ABROAD / people.sum())
    )
    outside = listed.join(candidates.towns, on="place", how="anti").sort("in_country", "in_region", "place")
    ends = outside["people"].cum_sum() / outside["people"].sum()
    drawn = outside[ends.search_sorted((np.arange(_MOST_DRAWS) + 0.5) / _MOST_DRAWS)]
    return drawn.select("lat", "lon", area=len(candidates), people=1.0)


@dataclass(frozen=True)
class _Counter:
    """Gives a batch's claims, its other rows, its held-out rows, and its total in each area and elsewhere."""

    placer: "Placer"
    split: _Split
    countable: pl.Series
    """The wide places that lie in one zone."""
    are_zones_narrow: bool
    labelled: pl.Series
    draws: int

    def __call__(self, batch: AccountBatch) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, Floats]:
        posterior, prior = self.placer.posterior(batch), self.placer.trained.candidates.prior
        ratios, kind = posterior.likelihood.ratios, pl.col("kind")
        # Other evidence may tell where in a wider place than a zone the account lives.
        in_town = pl.when(kind == TOWN).then(~pl.col("is_point") & self.are_zones_narrow)
        is_vague = in_town.otherwise(~pl.col("place").is_in(self.countable.implode()))
        claims, in_areas = posterior.resolved(posterior.claims.select(is_vague).to_series().to_numpy())
        # Leaving out those who say little would leave too many of the labelled, and too few of the quiet.
        is_counted = posterior.likelihood.informed | (
            np.bincount(batch.texts["row"], minlength=len(ratios)) > 0
        )
        spread = np.column_stack([in_areas, posterior.elsewhere.astype(np.float32)]) * is_counted[:, None]
        is_evidence = posterior.likelihood.is_telling
        held_out = np.flatnonzero(batch.users.is_in(self.labelled.implode()))
        return (
            claims.with_columns(user=batch.users[claims["row"]]),
            self._rows(batch.users, spread, is_evidence),
            self._rows(
                batch.users[held_out],
                np.pad(ratios[held_out] * prior, [(0, 0), (0, 1)]),
                is_evidence[held_out],
            ),
            spread.sum(axis=0, dtype=float),
        )

    def _rows(self, users: pl.Series, spread: Singles, is_evidence: Bools) -> pl.DataFrame:
        probabilities = _thinned(spread @ self.split.shares, users, self.draws)
        row, column = np.nonzero(probabilities > 1e-9)
        return self.split.rows(users, row, column, probabilities[row, column], is_evidence[row])


def _thinned(probabilities: Singles, users: pl.Series, draws: int) -> Floats:
    """Probabilities of 1/draws or more stay as they are. The rest are sampled evenly, which biases no sum."""
    tail = np.where(probabilities < 1 / draws, probabilities.astype(float), 0)
    tail_sum = tail.sum(axis=1, keepdims=True).clip(min=1e-300)
    tail_draws = np.ceil(tail_sum * draws).clip(1)
    offset = draw_lots(users)[:, None]
    drawn = np.diff(np.floor(tail.cumsum(axis=1) / tail_sum * tail_draws + offset), axis=1, prepend=0)
    return probabilities + drawn * tail_sum / tail_draws - tail


def _wide_places(place: pl.Series, zones: Zones) -> pl.DataFrame:
    """`place` and `key`, for the countries, regions and counties that lie in one zone or outside all."""
    if place.is_empty():
        return pl.DataFrame(schema={"place": pl.Int32, "key": pl.Int64})
    wide = places()[place].filter(pl.col("kind") != TOWN)
    if isinstance(zones, WorldZones):
        return wide.select("place", key=zones.holding(wide["place"])).filter(
            ~zones.spans_several(wide["place"])
        )
    members = towns_in(wide["place"], towns(LEAST_POPULATION)).select("lat", "lon", "part", place="wide")
    townless = wide.join(members, on="place", how="anti").select("lat", "lon", part=1.0, place="place")
    parts = (
        _with_keys(pl.concat([members, townless]), zones).group_by("place", "key").agg(pl.col("part").sum())
    )
    return parts.filter(pl.col("part") >= MOSTLY).drop("part")


def _claims_in_zones(claims: pl.DataFrame, wide: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    points = claims.filter(kind=TOWN)
    if isinstance(zones, WorldZones):
        points = points.with_columns(
            key=np.where(is_in_a_country(points), zones.holding(points["place"]), NOWHERE)
        )
    else:
        points = points.join(_with_keys(points.select("lat", "lon").unique(), zones), on=["lat", "lon"])
    return pl.concat([points, claims.join(wide, on="place")]).with_columns(is_evidence=True)


def _counted_claims(claims: pl.DataFrame, wide: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    """With their `doubt`. All of a corpus's speakers of a language may live in just one of its countries."""
    is_prior, probability = pl.col("evidence").eq_missing(Language.name), pl.col("probability")
    rows = _claims_in_zones(claims, wide, zones).with_columns(is_evidence=~is_prior | (probability > 0.5))
    doubt = is_prior * pl.min_horizontal(probability, (probability * (1 - probability)).sqrt())
    return rows.select(*_ROWS, doubt=doubt).cast(_ROWS).sort(pl.all())


def _with_keys(points: pl.DataFrame, zones: Zones) -> pl.DataFrame:
    return points.with_columns(key=zones.locate(points["lat"].to_numpy(), points["lon"].to_numpy()))


def _require_coarse_zones(candidates: CandidateAreas | None, labelled: pl.DataFrame, zones: Zones) -> None:
    """Refuse zones so fine that the evidence cannot tell one from the next."""
    if isinstance(zones, WorldZones):
        return
    exact, said = labelled["source"].is_in([KNOWN, HOME]).sum(), labelled.filter(IS_OWN_WORD).height
    # Most accounts with a profile are counted at its own town, whatever the areas.
    spaced = candidates if said <= labelled.height / 2 else None
    if spaced and len(spaced) == 1 and zones.width_m < LEAST_WIDTH_BY_TOWNS_M:
        cause = "there is only one candidate area"
    elif (
        spaced
        and len(spaced) > 1
        and (km := _spacing_km(spaced, zones)) * 1000 > _MOST_ZONES_A_CANDIDATE * zones.width_m
    ):
        cause = f"the candidate areas lie about {km:,.0f} km apart"
    elif (exact < labelled.height / 2 or not candidates) and zones.width_m < LEAST_WIDTH_BY_TOWNS_M:
        cause = "most labels come from tags or profiles, which show the town and not the district"
    else:
        return
    raise InputError(
        "The zones are much finer than `--by areas` can tell apart: they are about "
        f"{zones.width_m / 1000:,.1f} km across, and {cause}. "
        "Use coarser zones, or merge them with --zone-id. Only exact points tell districts apart."
    )


def _spacing_km(candidates: CandidateAreas, zones: Zones) -> float:
    """The usual distance from a candidate inside the zones to the next."""
    gaps_km = np.where(candidates.apart_km > 0, candidates.apart_km, np.inf).min(axis=1)
    inside = zones.locate(candidates.lat, candidates.lon) != NOWHERE
    return float(np.median(gaps_km[inside] if inside.any() else gaps_km))
