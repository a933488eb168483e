"""The probability that an account lives inside the area that the corpus covers.

A network that was fitted to crops of labelled corpora tells residents from commuters and tourists, by when
and where each is seen, beside what is usual in its corpus.
"""

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.core.models import load_model
from hometown.core.network import estimate_share, probability_at, score
from hometown.homes.methods.ranker import network
from hometown.places.extent import Extent

CITY_WIDTH_M = 100_000
"""The crops that the network knows are no wider."""
_USUAL_SHARE, _DISTRUST = 0.6, 0.3
"""The share of residents is shrunk however large the corpus, lest a slight bias of the network run away."""
_REACH = 0.8
"""Of a city's outsiders, those who live beyond a wider area fall as this power of its width."""
_LASTING_PART = 0.25

_SPAN = pl.when(pl.col("seen") > 0).then(pl.col("last_day") - pl.col("first_day") + 1).cast(pl.Float32)
# A survey may follow each person for a week of their own, so a corpus is as long as its long records.
_LENGTH = _SPAN.quantile(0.98, "higher")


def resident_probability(accounts: pl.DataFrame, extent: Extent) -> Floats:
    """For accounts with their presence and `home_odds`. NaN for one that is never seen."""
    is_seen = accounts["seen"].to_numpy() > 0
    probability = np.full(accounts.height, np.nan)
    if is_seen.any():
        features = describe_residence(accounts.filter(is_seen), extent)
        odds = score(load_model(network.BUNDLED_RESIDENTS), features)
        outside = 1 - probability_at(odds, estimate_share(odds, _USUAL_SHARE, 20 + _DISTRUST * len(odds)))
        probability[is_seen] = 1 - outside * (CITY_WIDTH_M / max(extent.width_m, CITY_WIDTH_M)) ** _REACH
    return probability


def lasting(accounts: pl.DataFrame) -> pl.Series:
    """From 0 to 1, how far each record is too long for a stay. At 1, a home that it shows is no hotel."""
    return accounts.select((_SPAN / _LENGTH / _LASTING_PART).clip(upper_bound=1)).to_series()


def describe_residence(accounts: pl.DataFrame, extent: Extent) -> dict[str, Floats]:
    """The features of accounts that were seen. Each is bounded, so no corpus lies far from the known ones."""
    seen, days, first, last = (
        pl.col(name).cast(pl.Float32) for name in ("seen", "days", "first_day", "last_day")
    )
    span, length, usual_gap = _SPAN, _LENGTH, _SPAN / days
    odds = pl.col("home_odds").fill_nan(-4).clip(-6, 6)
    edge_m = pl.lit(extent.from_edge_m(accounts["seen_lat"].to_numpy(), accounts["seen_lon"].to_numpy()))
    width_m = float(np.clip(extent.width_m, 5_000, CITY_WIDTH_M))

    def log(value: pl.Expr, most: float) -> pl.Expr:
        return value.clip(upper_bound=most).log1p()

    def rate(name: str, usual: float) -> pl.Expr:
        return (pl.col(name) + 3 * usual) / (seen + 3)

    def beside_usual(value: pl.Expr) -> pl.Expr:
        return (value.log() - value.log().mean()).clip(-4, 3)

    has_home, is_short = 1 / (1 + (-odds).exp()), (1 - 8 * span / length).clip(0)

    def mean(value: pl.Expr, weight: pl.Expr) -> pl.Expr:
        return ((value * weight).sum() + 2 * value.mean()) / (weight.sum() + 2)

    def settled(least: float, most: float) -> pl.Expr:
        return ((span / length).is_between(least, most) * has_home).sum() + 2

    features = accounts.lazy().select(
        *(log(pl.col(name), 100) for name in ("seen", "days", "places", "base_days")),
        *(log(pl.col(name), 30) for name in ("weeks", "stays", "at_night", "at_weekends", "at_home_hours")),
        span=log(span, 365),
        span_share=(span / length).clip(upper_bound=1),
        span_beside_usual=beside_usual(span),
        days_beside_usual=beside_usual(days),
        busiest=(seen / seen.quantile(0.9, "higher")).clip(upper_bound=1.5),
        density=(days - 0.5) / span,
        gap_share=pl.col("longest_gap") / span,
        visits_a_day=log(seen / days, 8),
        base_share=pl.col("base_days") / (days + 1),
        overnight_rate=pl.col("overnight") / days,
        night_rate=rate("at_night", 0.15),
        home_hour_rate=rate("at_home_hours", 0.35),
        office_rate=rate("in_office_hours", 0.3),
        weekend_rate=rate("at_weekends", 0.3),
        silent_before=log((first - first.quantile(0.01, "lower")).clip(0) / usual_gap, 100),
        silent_after=log((last.quantile(0.99, "higher") - last).clip(0) / usual_gap, 100),
        home_odds=odds,
        has_home=has_home,
        has_venue_home=has_home * pl.col("is_pinned"),
        # Where those with a home have short records too, a short record is no short stay.
        span_beside_settled=(span.log() - mean(span.log(), has_home**4)).clip(-4, 2),
        short_like_settled=is_short * mean(is_short, has_home**4).sqrt(),
        short_have_homes=is_short * mean(has_home, is_short),
        # Records that were cut come in every length. Tourists and residents leave a gap between them.
        short_like_cut=is_short * (settled(1 / 12, 1 / 2) / settled(1 / 2, np.inf)).log().clip(-3, 2),
        from_edge=log(edge_m / 500, 40),
        width=pl.repeat(np.log(width_m / CITY_WIDTH_M), pl.len()),
        corpus_days=log(length, 365),
    )
    return {column.name: column.to_numpy() for column in features.collect().cast(pl.Float32)}
