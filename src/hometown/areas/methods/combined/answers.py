"""From the posterior to ranked answers, with a country and a region."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hometown.areas.candidates import TOWN_KM, CandidateAreas
from hometown.areas.gazetteer.places import (
    COUNTRY,
    MOSTLY,
    TOWN,
    describe_points,
    full_names,
    is_in_a_country,
    places,
    share_within,
)
from hometown.areas.indexing import ranges
from hometown.areas.method import NO_EVIDENCE, RANKS, SURE, closeness
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.geo import arc_m, to_xyz_m

if TYPE_CHECKING:
    from hometown.areas.methods.combined.choice import Chooser
    from hometown.areas.methods.combined.posterior import Posterior

LEVELS = {"country": "in_country", "region": "in_region"}
OUTSIDE, VISITOR = "outside the candidate areas", "seen too briefly"
_WITHIN_TOWN_KM = 3  # so that of two claims at one point, the likelier is the answer


def answers_from_claims(claims: pl.DataFrame, radius_km: float) -> pl.DataFrame:
    """Long predictions by `row`, where nothing was trained."""
    options = _claim_options(claims, radius_km).with_columns(within=0.0, close=0.0)
    levels = [_best_code(_claimed_codes(claims, level), level) for level in LEVELS]
    return _with_levels(_ranked(options, radius_km), levels)


def answers_from_posterior(posterior: "Posterior", chooser: "Chooser") -> pl.DataFrame:
    """Long predictions by `row`. An answer is an area or a claim's own point."""
    candidates, claims = chooser.candidates, posterior.claims
    has_claim = np.bincount(claims["row"], minlength=len(posterior.in_areas)) > 0
    has_evidence, is_guess = (
        posterior.likelihood.informed | has_claim,
        ~posterior.likelihood.is_telling & ~has_claim,
    )
    # The areas tell where in a place that is wider than the radius. Stations answer for all within reach.
    is_wide = ~claims["is_point"].to_numpy() & (share_within(claims["place"], chooser.radius_km) < MOSTLY)
    has_areas = ((claims["kind"] != TOWN) | (claims["km"] <= TOWN_KM)).to_numpy()
    claims, in_areas = posterior.resolved(is_wide & has_areas | candidates.are_stations)
    inside = in_areas.sum(axis=1).clip(1e-12)
    in_areas = in_areas / inside[:, None]

    ranked, within, close = chooser.choose(in_areas)
    row = np.repeat(np.arange(len(ranked)), ranked.shape[1])
    of_areas = candidates.answers(ranked.ravel()).with_columns(
        row=row,
        within=within.ravel(),
        close=close.ravel(),
        evidence=_evidence(posterior, ranked[:, 0]).gather(row),
        is_claim=False,
    )
    of_claims = _claim_options(claims, chooser.radius_km)
    covered, near = chooser.around(of_claims["lat"], of_claims["lon"], in_areas[of_claims["row"]])
    options = pl.concat(
        [of_claims.with_columns(within=covered, close=near), of_areas.filter(has_evidence[row])],
        how="diagonal_relaxed",
    ).sort("row", maintain_order=True)
    part = inside[options["row"].to_numpy()]
    options = options.with_columns(
        within=part * chooser.calibrated(options["within"].to_numpy()), close=pl.col("close") * part
    )
    answers = _ranked(options, chooser.radius_km, are_stations=candidates.are_stations)
    reason = np.select(
        [posterior.visiting > 0.5, posterior.elsewhere > 0.5, is_guess], [VISITOR, OUTSIDE, NO_EVIDENCE], ""
    )
    levels = [_best_code(_all_codes(posterior, candidates, level, has_evidence), level) for level in LEVELS]
    return _with_levels(
        answers.with_columns(reason=pl.Series(reason).replace("", None)[answers["row"]]), levels
    )


def _evidence(posterior: "Posterior", best: Ints) -> pl.Series:
    """What favours each account's best area: a claim that is probably true, or else the posts."""
    evidence = pl.Series(posterior.likelihood.deciding_kind(best))
    likely = posterior.claims.filter(pl.col("probability") > 0.5).drop_nulls("evidence")
    return evidence.scatter(likely["row"], likely["evidence"])


def _claim_options(claims: pl.DataFrame, radius_km: float) -> pl.DataFrame:
    """Each claim as an answer, with its `own` probability of a home within the radius of its point."""
    claims = claims.drop_nulls("evidence")
    near = np.where(claims["is_point"], 1, share_within(claims["place"], radius_km))
    return claims.with_columns(own=pl.col("probability") * near, is_claim=True).drop("probability")


def _pairs(points: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
    """Each point with each later one of the same `row`, and the km between them. Rows must be sorted."""
    row, after = points["row"].to_numpy(), np.arange(points.height) + 1
    one, other = ranges(after, np.searchsorted(row, row, "right") - after)
    axes = np.ascontiguousarray(to_xyz_m(points["lat"], points["lon"]).T)
    chord_m = np.sqrt(sum((axis[one] - axis[other]) ** 2 for axis in axes))
    return one, other, arc_m(chord_m) / 1000


def _ranked(options: pl.DataFrame, radius_km: float, *, are_stations: bool = False) -> pl.DataFrame:
    """The best answers by the `Chooser`'s measure, less each that only repeats a better one.

    The options have the probability that lies in the areas `within` the radius, and `close` by.
    """
    (one, other, km), own = _pairs(options), options["own"].fill_null(0).to_numpy()

    def of_claims(nearness: Floats) -> Floats:
        sums = (np.bincount(a, own[b] * nearness, len(own)) for a, b in ((one, other), (other, one)))
        return own + sum(sums)

    probability = options["within"].to_numpy() + of_claims(1 / (1 + (km / radius_km) ** 12))
    merit = options["close"].to_numpy() + of_claims(closeness(km + _WITHIN_TOWN_KM, radius_km))
    order = np.lexsort([-merit if are_stations else -merit * probability, options["row"].to_numpy()])
    place, is_claim = np.argsort(order), options["is_claim"].to_numpy()
    repeats = np.where(place[one] > place[other], one, other)[
        (km <= radius_km) & (is_claim[one] | is_claim[other])
    ]
    kept = options.with_columns(probability=probability.clip(max=SURE))[order[~np.isin(order, repeats)]]
    rank = np.arange(kept.height) + 1 - np.searchsorted(kept["row"], kept["row"])
    return _named(kept.with_columns(rank=rank, score="probability").filter(pl.col("rank") <= RANKS))


def _named(answers: pl.DataFrame) -> pl.DataFrame:
    said, tagged = (answers.filter("is_claim", is_point=is_point) for is_point in (False, True))
    parts = [answers.filter(~pl.col("is_claim"))]
    if said.height:
        parts.append(said.with_columns(area=full_names(said["place"])))
    if tagged.height:  # rounded, like the areas' centres
        names = describe_points(tagged["lat"].to_numpy(), tagged["lon"].to_numpy())
        parts.append(tagged.with_columns(pl.col("lat", "lon").round(2), area=names))
    return pl.concat(parts, how="diagonal")


def _claimed_codes(claims: pl.DataFrame, level: str) -> pl.DataFrame:
    """`row`, `division` and `probability` from the claims."""
    claims = claims.filter(is_in_a_country(claims))
    divisions = claims.with_columns(division=places()[LEVELS[level]].gather(claims["place"]))
    return divisions.drop_nulls("division").group_by("row", "division").agg(pl.col("probability").sum())


def _all_codes(
    posterior: "Posterior", candidates: CandidateAreas, level: str, has_evidence: Bools
) -> pl.DataFrame:
    """As `_claimed_codes`, with the probability that lies in the areas."""
    divisions, shares = candidates.divisions(LEVELS[level])
    claims, in_areas = posterior.resolved(
        (posterior.claims["kind"] == COUNTRY).to_numpy() & (level == "region")
    )
    in_divisions: Singles = in_areas @ shares
    rows, best = np.arange(len(in_areas)), in_divisions.argmax(axis=1)
    likeliest = pl.DataFrame({"row": rows, "division": divisions[best], "probability": 0.0})
    codes = pl.concat([_claimed_codes(claims, level), likeliest.filter(has_evidence)], how="vertical_relaxed")
    codes = codes.group_by("row", "division").sum()
    column = np.searchsorted(divisions, codes["division"]).clip(max=len(divisions) - 1)
    extra = in_divisions[codes["row"].to_numpy(), column] * (
        divisions[column] == codes["division"].to_numpy()
    )
    return codes.with_columns(pl.col("probability") + extra).filter(pl.col("division") >= 0)


def _best_code(codes: pl.DataFrame, level: str) -> pl.DataFrame:
    best = codes.sort("probability", "division").unique("row", keep="last")
    code = places()["code"].gather(best["division"])
    return best.select(
        "row", code.alias(level), pl.col("probability").clip(0, SURE).alias(f"{level}_probability")
    ).drop_nulls()


def _with_levels(ranked: pl.DataFrame, levels: list[pl.DataFrame]) -> pl.DataFrame:
    for table in levels:
        ranked = ranked.join(table.with_columns(rank=pl.lit(1, pl.Int64)), on=["row", "rank"], how="left")
    return ranked
