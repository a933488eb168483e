"""From claims and areas to ranked answers, with a country and a region."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hometown.areas.gazetteer.places import (
    COUNTRY,
    TOWN,
    describe_points,
    full_names,
    is_in_a_country,
    places,
    share_within,
)
from hometown.areas.indexing import ranges
from hometown.areas.method import RANKS
from hometown.areas.methods.combined.claims import BY_LABEL, BY_PROFILE, PRIOR, SURE
from hometown.areas.profiles import SHARE_TRUE
from hometown.core.arrays import Floats, Ints
from hometown.core.geo import arc_m, to_xyz_m

if TYPE_CHECKING:
    from hometown.areas.methods.combined.choice import Chooser
    from hometown.areas.methods.combined.local import Spread

LEVELS = {"country": "in_country", "region": "in_region"}
OUTSIDE, VISITOR = "outside the candidate areas", "seen too briefly"
# Of the profiles that name the wrong town, about this share name one in the right country.
_SAME_COUNTRY = 0.6
# An area is the answer unless a claim is likelier. A profile's own town wins a near tie: its name is better.
_TOWN_MARGIN, _POINT_MARGIN = 0.005, -0.01


def answers_from_claims(claims: pl.DataFrame, radius_km: float) -> pl.DataFrame:
    """Long predictions by `row`, where nothing was trained."""
    options = _claim_options(claims, radius_km).with_columns(merit="probability")
    levels = [_best_code(_claimed_codes(claims, level), level) for level in LEVELS]
    return _with_levels(_ranked(options, radius_km), levels)


def answers_from_spread(spread: "Spread", chooser: "Chooser") -> pl.DataFrame:
    """Long predictions by `row`. An answer is an area or, where that is likelier, a claim's own point."""
    of_areas = _area_options(spread, chooser)
    of_claims = _claim_options(spread.claims, chooser.radius_km)
    is_inside = np.asarray(spread.claimed.sum(axis=1))[of_claims["claim"]] > 0
    if chooser.candidates.are_stations:  # its station then answers for a claim
        of_claims, is_inside = of_claims.filter(~is_inside), is_inside[~is_inside]
    row, lat, lon = (of_claims[name].to_numpy() for name in ("row", "lat", "lon"))
    in_areas = np.vecdot(spread.unclaimed[row], chooser.covers(lat, lon))
    probability = of_claims["probability"].to_numpy() + in_areas
    inside = spread.inside[row].clip(min=1e-9)
    calibrated = inside * chooser.calibrated(probability / inside)
    is_town = (pl.col("evidence") == BY_PROFILE) & (pl.col("kind") == TOWN)
    of_claims = of_claims.with_columns(
        probability=np.where(
            is_inside & ~spread.posterior.unfitted[row], calibrated, probability.clip(max=SURE)
        ),
        row_of_area=pl.when(pl.Series(is_inside)).then(pl.Series(chooser.candidates.nearest(lat, lon)[0])),
    ).with_columns(merit=pl.col("probability") + pl.when(is_town).then(_TOWN_MARGIN).otherwise(_POINT_MARGIN))
    ranked = _ranked(pl.concat([of_areas, of_claims], how="diagonal_relaxed"), chooser.radius_km)
    claimed = np.bincount(spread.claims["row"], spread.claims["probability"], len(spread.inside))
    is_outside = np.maximum(claimed, spread.inside) < 0.5
    reason = pl.Series(np.where(spread.visiting > 0.5, VISITOR, np.where(is_outside, OUTSIDE, ""))).replace(
        "", None
    )
    levels = [_best_code(_all_codes(spread, chooser, level), level) for level in LEVELS]
    return _with_levels(ranked.with_columns(reason=reason.gather(ranked["row"])), levels)


def _claim_options(claims: pl.DataFrame, radius_km: float) -> pl.DataFrame:
    """Each claim as an answer, with the probability of all the claims within the radius of it."""
    near = np.where(claims["evidence"] == BY_LABEL, 1, share_within(claims["place"], radius_km))
    claims, near = claims.with_row_index("claim"), claims["probability"].to_numpy() * near
    one, other, km = _pairs(claims)
    share = 1 / (1 + (km / radius_km) ** 12)
    within = near + sum(
        np.bincount(a, near[b] * share, claims.height) for a, b in ((one, other), (other, one))
    )
    return claims.with_columns(probability=within.clip(max=SURE), own="probability", is_claim=True)


def _pairs(points: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
    """Each point with each later one of the same `row`, and the km between them. Rows must be sorted."""
    row, after = points["row"].to_numpy(), np.arange(points.height) + 1
    one, other = ranges(after, np.searchsorted(row, row, "right") - after)
    axes = np.ascontiguousarray(to_xyz_m(points["lat"], points["lon"]).T)
    chord_m = np.sqrt(sum((axis[one] - axis[other]) ** 2 for axis in axes))
    return one, other, arc_m(chord_m) / 1000


def _area_options(spread: "Spread", chooser: "Chooser") -> pl.DataFrame:
    posterior = spread.posterior
    ranked, raw = chooser.choose(posterior.probabilities)
    probability = np.where(posterior.unfitted[:, None], raw, chooser.calibrated(raw)) * spread.inside[:, None]
    evidence = posterior.deciding_kind(ranked[:, 0]).astype(object)
    # Where all areas are in one city, a claim favours none of them, and is still why the account is placed.
    best = spread.claims.filter(pl.col("probability") > 0.5)
    credited = best.filter(evidence[best["row"]] == PRIOR)
    evidence[credited["row"]] = credited["evidence"].to_numpy()
    evidence[spread.claims.filter(evidence=BY_LABEL)["row"]] = BY_LABEL
    row = np.repeat(np.arange(len(ranked)), ranked.shape[1])
    options = chooser.candidates.answers(ranked.ravel()).with_columns(
        row=row,
        row_of_area=ranked.ravel(),
        probability=probability.ravel(),
        merit=np.minimum.accumulate(probability, axis=1).ravel(),
        evidence=pl.Series(evidence.tolist(), dtype=pl.String).gather(row),
        is_claim=False,
    )
    return options.filter(posterior.informed[row])


def _ranked(options: pl.DataFrame, radius_km: float) -> pl.DataFrame:
    """By merit, less each answer that only repeats a better one. Claims get their names."""
    # Claims that cover each other have about one merit. The likeliest itself then comes first.
    order = pl.col("merit") + 0.05 * (pl.col("own") - pl.col("own").max().over("row")).fill_null(0)
    options = options.sort("row", -order, maintain_order=True)
    (better, worse, km), is_claim = _pairs(options), options["is_claim"].to_numpy()
    repeats = (km <= radius_km) & (is_claim[better] | is_claim[worse])
    if "row_of_area" in options.columns:
        area = options["row_of_area"].fill_null(-1).to_numpy()
        repeats |= (area[better] == area[worse]) & (is_claim[better] != is_claim[worse])
    kept = options.filter(np.bincount(worse[repeats], minlength=options.height) == 0)
    rank = np.arange(kept.height) + 1 - np.searchsorted(kept["row"], kept["row"])
    kept = kept.with_columns(rank=rank).filter(pl.col("rank") <= RANKS)
    said, tagged = (
        kept.filter("is_claim", (pl.col("evidence") == BY_PROFILE) == is_said) for is_said in (True, False)
    )
    parts = [kept.filter(~pl.col("is_claim"))]
    if said.height:
        parts.append(said.with_columns(area=full_names(said["place"])))
    if tagged.height:  # rounded, like the areas' centres
        names = describe_points(tagged["lat"].to_numpy(), tagged["lon"].to_numpy())
        parts.append(tagged.with_columns(pl.col("lat", "lon").round(2), area=names))
    return pl.concat(parts, how="diagonal").with_columns(score="probability")


def _claimed_codes(claims: pl.DataFrame, level: str) -> pl.DataFrame:
    """`row`, `division` and `probability` from the claims. `said` is the part from towns in profiles."""
    is_said = (pl.col("evidence") == BY_PROFILE) & (pl.col("kind") < COUNTRY)
    claims = claims.filter(is_in_a_country(claims))
    divisions = claims.with_columns(division=places()[LEVELS[level]].gather(claims["place"])).drop_nulls(
        "division"
    )
    return divisions.group_by("row", "division").agg(
        pl.col("probability").sum(), said=(pl.col("probability") * is_said).sum()
    )


def _all_codes(spread: "Spread", chooser: "Chooser", level: str) -> pl.DataFrame:
    """As `_claimed_codes`, with the probability that lies in the areas."""
    divisions, shares = chooser.candidates.divisions(LEVELS[level])
    claims, in_areas = spread.claims, spread.unclaimed
    if level != "country":  # other evidence may tell where in the country that a profile names
        wide = spread.claimed[np.flatnonzero(claims["kind"] == COUNTRY)].tocoo()
        in_areas = in_areas.copy()
        np.add.at(
            in_areas,
            (claims.filter(kind=COUNTRY)["row"].to_numpy()[wide.row], wide.col),
            wide.data.astype(np.float32),
        )
    in_areas = in_areas @ shares
    rows, best = np.arange(len(in_areas)), in_areas.argmax(axis=1)
    likeliest = pl.DataFrame({"row": rows, "division": divisions[best], "probability": 0.0, "said": 0.0})
    codes = pl.concat(
        [_claimed_codes(claims, level), likeliest.filter(spread.posterior.informed)], how="vertical_relaxed"
    )
    codes = codes.group_by("row", "division").sum()
    column = np.searchsorted(divisions, codes["division"]).clip(max=len(divisions) - 1)
    extra: Floats = in_areas[codes["row"].to_numpy(), column] * (
        divisions[column] == codes["division"].to_numpy()
    )
    return codes.with_columns(pl.col("probability") + extra).filter(pl.col("division") >= 0)


def _best_code(codes: pl.DataFrame, level: str) -> pl.DataFrame:
    probability = pl.col("probability")
    if level == "country":
        probability += (1 - probability) * _SAME_COUNTRY * (pl.col("said") / SHARE_TRUE).clip(0, 1) ** 4
    best = codes.with_columns(probability).sort("probability", "division").unique("row", keep="last")
    code = places()["code"].gather(best["division"])
    return best.select(
        "row", code.alias(level), pl.col("probability").clip(0, SURE).alias(f"{level}_probability")
    ).drop_nulls()


def _with_levels(ranked: pl.DataFrame, levels: list[pl.DataFrame]) -> pl.DataFrame:
    for table in levels:
        ranked = ranked.join(table.with_columns(rank=pl.lit(1, pl.Int64)), on=["row", "rank"], how="left")
    return ranked
