"""The field's scores and the weather paper's, as tables and charts that hold no account."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import AreaData
from hometown.areas.gazetteer.places import PARENTS, REGION, TOWN, nearest_towns, places
from hometown.areas.indexing import Index
from hometown.areas.method import RANKS
from hometown.core.evaluation import Chart
from hometown.core.geo import distance_m
from hometown.core.metrics import calibration_bins, calibration_error, paired_interval, share_columns
from hometown.core.tasks import Scored

_TOP = (1, 3, 5)
_DISTANCES_KM = range(10, 161, 10)
_FEWEST_SHOWN = 5
"""A region with fewer accounts counts in the averages, but has no row."""

_ERRORS = [f"km_{rank}" for rank in range(RANKS)]
_SAME_REGION = [f"same_region_{rank}" for rank in range(RANKS)]
_NO_REGION = "(none)"


def judge(
    predictions: pl.DataFrame, homes: pl.DataFrame, candidates: CandidateAreas | None, radius_km: float
) -> pl.DataFrame:
    """For each account, how far each of its answers is from its home. A missing answer is infinitely far.

    A label that is a region or a country is judged by the answer's code at that level.
    """
    table = homes.select("user", "lat", "lon")
    by_rank = [
        table.select("user").join(
            predictions.filter(rank=rank + 1), on="user", how="left", maintain_order="left"
        )
        for rank in range(RANKS)
    ]
    lat, lon = (np.array([answers[axis].to_numpy() for answers in by_rank]) for axis in ("lat", "lon"))
    km = np.nan_to_num(distance_m(table["lat"], table["lon"], lat, lon) / 1000, nan=np.inf)
    truth, iso = nearest_towns(table["lat"], table["lon"]).select("kind", *PARENTS), places()["code"]
    if len(wide := homes["place"].is_not_null().arg_true()):
        listed = places()[homes["place"].drop_nulls()]
        truth = truth.with_columns(truth[name].clone().scatter(wide, listed[name]) for name in truth.columns)
    right = {level: pl.col(level) == iso.gather(truth[f"in_{level}"]) for level in ("country", "region")}

    def at_level(of_point: pl.Expr, of_region: pl.Expr, of_country: pl.Expr) -> pl.Expr:
        kind = pl.lit(truth["kind"])
        return pl.when(kind == TOWN).then(of_point).when(kind == REGION).then(of_region).otherwise(of_country)

    judged = by_rank[0].select(
        "user",
        at_level(*map(pl.col, ("probability", "region_probability", "country_probability"))),
        hit=at_level(pl.lit(pl.Series(km[0] <= radius_km)), right["region"], right["country"]).fill_null(
            False
        ),
        right_country=right["country"].fill_null(False),
        right_region=pl.when(iso.gather(truth["in_region"]).is_not_null()).then(
            right["region"].fill_null(False)
        ),
        is_point=truth["kind"] == TOWN,
        **dict(zip(_ERRORS, km, strict=True)),
    )
    if candidates is None or not candidates.are_stations:
        return judged
    home, _ = candidates.nearest(table["lat"], table["lon"])
    stations = Index(candidates.table["station"])
    ranked = np.array([stations.positions(answers["station"]) for answers in by_rank])
    judged = judged.with_columns(right_station=ranked[0] == home)
    if "region" in candidates.table.columns:
        region = candidates.table["region"].fill_null(_NO_REGION)
        code = region.rank("dense").to_numpy()
        same = (code[ranked] == code[home]) & (ranked >= 0)
        judged = judged.with_columns(region=region[home], **dict(zip(_SAME_REGION, same, strict=True)))
    return judged


def tables(scored: Mapping[str, Scored[AreaData]], accounts: int) -> dict[str, pl.DataFrame]:
    """The tables of an evaluation of so many accounts. Repeats are averaged."""
    judged, methods = {name: pl.concat(one.repeats) for name, one in scored.items()}, list(scored)
    made = {
        "methods": pl.DataFrame(
            [{"method": name, **_summary(one.repeats, accounts)} for name, one in scored.items()]
        ),
    }
    if judged[methods[0]]["is_point"].any():
        points = {name: judged[name].filter("is_point") for name in methods}
        made["precision"] = pl.DataFrame([row for name in methods for row in _precisions(name, points[name])])
    alone = [
        {"evidence": kind, **_summary(repeats, accounts)}
        for one in scored.values()
        for kind, repeats in one.ablations.items()
        if any(judged[_ERRORS[0]].is_finite().any() for judged in repeats)
    ]
    if alone:
        made["evidence_alone"] = pl.DataFrame(alone).select("evidence", "answered", "accuracy", "median_km")
    if len(methods) > 1:
        made["comparisons"] = _comparisons(scored)
    if "region" in judged[methods[0]].columns:
        regions = [
            _by_region(judged[name], 1, _DISTANCES_KM[0]).insert_column(0, pl.lit(name).alias("method"))
            for name in methods
        ]
        made["regions"] = (
            pl.concat(regions)
            .filter(pl.col("accounts") >= _FEWEST_SHOWN)
            .rename({"precision": "precision_at_1_10_km"})
        )
    return made


def charts(scored: Mapping[str, Scored[AreaData]], precision: pl.DataFrame | None) -> list[Chart]:
    """Precision against distance for each k, and the calibration of methods that give a probability."""
    drawn = []
    if precision is not None:
        for top in _TOP:
            columns = "km", f"precision_at_{top}"
            lines = {name: precision.filter(method=name).select(columns).rows() for name in scored}
            drawn.append(
                Chart(f"Precision@{top}", "Distance that counts as right, km", "Share of accounts", lines)
            )
    rated = {name: pl.concat(one.repeats).drop_nulls("probability") for name, one in scored.items()}
    bins = {
        name: calibration_bins(rows["probability"], rows["hit"]).tolist()
        for name, rows in rated.items()
        if rows.height
    }
    if bins:
        drawn.append(Chart("Calibration", "Stated probability", "Share right", bins, diagonal=True))
    return drawn


def _summary(repeats: Sequence[pl.DataFrame], accounts: int) -> dict[str, object]:
    judged = pl.concat(repeats)
    answered, rated = judged.filter(pl.col(_ERRORS[0]).is_finite()), judged.drop_nulls("probability")
    summary: dict[str, object] = {
        "accounts": accounts,
        "answered": answered.height / len(repeats) / accounts,
        **share_columns("accuracy", int(judged["hit"].sum()) / len(repeats), accounts),
        "median_km": answered.filter("is_point")[_ERRORS[0]].median(),
        "mean_km": answered.filter("is_point")[_ERRORS[0]].mean(),
        "calibration_error": calibration_error(rated["probability"], rated["hit"]) if rated.height else None,
        "right_country": judged["right_country"].sum() / len(repeats) / accounts,
        "right_region": judged["right_region"].mean(),
    }
    if "right_station" in judged.columns:
        summary["right_station"] = judged["right_station"].sum() / len(repeats) / accounts
    if "region" in judged.columns:
        summary["macro_precision"] = _by_region(judged, 1, _DISTANCES_KM[0])["precision"].mean()
    return summary


def _precisions(method: str, judged: pl.DataFrame) -> list[dict[str, object]]:
    rows = []
    for km in _DISTANCES_KM:
        row: dict[str, object] = {"method": method, "km": km}
        for top in _TOP:
            row[f"precision_at_{top}"] = judged.select((pl.min_horizontal(_ERRORS[:top]) < km).mean()).item()
        if "region" in judged.columns:
            row |= {f"macro_at_{top}": _by_region(judged, top, km)["precision"].mean() for top in _TOP}
        rows.append(row)
    return rows


def _by_region(judged: pl.DataFrame, top: int, km: float) -> pl.DataFrame:
    """The paper's Precision@k': an answer must also lie in the home's own region."""
    right = pl.any_horizontal(
        (pl.col(_ERRORS[rank]) < km) & pl.col(_SAME_REGION[rank]) for rank in range(top)
    )
    return (
        judged.group_by("region")
        .agg(accounts=pl.col("user").n_unique(), precision=right.mean())
        .sort("region")
    )


def _comparisons(scored: Mapping[str, Scored[AreaData]]) -> pl.DataFrame:
    """How far the first method's accuracy is above each other's on the same accounts, with a 95% interval."""
    hits = {name: np.mean([one["hit"] for one in method.repeats], axis=0) for name, method in scored.items()}
    first, *others = hits
    rows = [(first, name, *paired_interval(hits[first], hits[name])) for name in others]
    return pl.DataFrame(rows, schema=["method", "against", "gain", "gain_low", "gain_high"], orient="row")
