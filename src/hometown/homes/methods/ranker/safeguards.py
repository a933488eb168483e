"""Plain rules that keep the network honest on a corpus unlike those that it was fitted to."""

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import InputError
from hometown.places.clock import DAY_STARTS_AT
from hometown.places.features import PlaceCounts

FEW_VISITS = 5

PLAIN_PROBABILITY = 0.7
"""Plain homes are right at least about this often in every labelled corpus."""

LEAST_PLAIN_SCORE = 1.0
USUAL_PLAIN_SCORE = 3.0
"""The median score of plain homes is about this in the corpora that the bundled model knows."""

_EARLY = slice(0, 9 - DAY_STARTS_AT)
_LATE = slice(21 - DAY_STARTS_AT, 24)
_FEW_ACCOUNTS = 20
_HANDFUL = 0.02
_MOST_NOISE_M = 75
"""Noise of 50 m puts 3 points too many of New York's accounts in Manhattan, and noise of 100 m puts 9."""


def is_plain_home(counts: PlaceCounts) -> Bools:
    """The candidates that any sensible rule picks: most nights and weeks, evenings, mornings and weekends."""
    nights, by_hour, whole = counts.here("nights"), counts.here("by_hour"), counts.raw
    weekends = counts.total("by_weekday")[5:].min(axis=0)
    return (
        (nights >= 5)
        & (3 * nights >= 2 * counts.total("nights"))
        & (counts.here("days") >= 0.4 * counts.of_account(whole.active_days))
        & (counts.here("weeks") >= 0.6 * counts.of_account(whole.active_weeks))
        & (2 * counts.here("by_weekday")[5:].min(axis=0) + 1 >= counts.share("days") * weekends)
        & (by_hour[_EARLY].sum(axis=0) >= 2)
        & (by_hour[_LATE].sum(axis=0) >= 2)
    )


def is_plain_work(counts: PlaceCounts) -> Bools:
    """The candidate with most visits in office hours, of those that are seen often and at few other times."""
    visits, office = counts.here("visits"), counts.here("office_visits")
    is_office = (
        (counts.here("days") >= 10)
        & (office >= 0.6 * visits)
        & (counts.here("weekend_visits") <= 0.1 * visits)
        & (counts.here("by_weekday")[:5].min(axis=0) > 0)
    )
    merit = is_office * office
    is_most = merit == counts.best(merit)
    return is_office & is_most & (counts.sum(is_most * np.float32(1)) == 1)


def score_shortfall(plain_scores: Floats, accounts: int) -> float:
    """How far the network underrates this corpus, going by its plain places. A few of them say little."""
    if len(plain_scores) < max(3, 0.005 * accounts):
        return 0.0
    margin = 2.5 / len(plain_scores) ** 0.5  # about two standard errors of the median
    gap = USUAL_PLAIN_SCORE - float(np.median(plain_scores)) - margin
    # Corpora differ by up to 1 with no fault in the model, so a small gap is left alone.
    return max(min(2 * (gap - 1), gap), 0)


def has_one_clock_time(counts: PlaceCounts) -> Bools:
    """For each account seen often and in many places, whether it is always at one hour, summer time aside."""
    by_hour = counts.raw.totals["by_hour"][:, counts.sizes >= 4]
    visits = by_hour.sum(axis=0)
    return ((by_hour + np.roll(by_hour, 1, axis=0)).max(axis=0) == visits)[visits >= 2 * FEW_VISITS]


def require_clock_times(has_one_time: Bools) -> None:
    """Refuse a corpus of bare dates, in which every place would seem to be slept at."""
    if len(has_one_time) >= _FEW_ACCOUNTS and has_one_time.mean() > 0.5:
        raise InputError(
            "The posts have dates but no time of day, so a home cannot be told from an office or a bar. "
            "Give the full times. `hometown areas` needs none, and finds each account's town."
        )


def find_caveat(accounts: pl.DataFrame, noise_m: float) -> str | None:
    """A sentence if the homes found cannot stand for the corpus."""
    if noise_m > _MOST_NOISE_M:
        return "With so much noise, a business district's offices and bars merge, and may pass for homes."
    active = accounts.filter(pl.col("visits") >= FEW_VISITS, pl.col("resident_probability") >= 0.5)
    found = (active["is_seen_there"] >= 0.5).sum()
    if active.height < _FEW_ACCOUNTS or found >= _HANDFUL * active.height:
        return None
    return (
        f"The model cannot vouch for this corpus: under {_HANDFUL:.0%} of the accounts with enough posts "
        "seem to post from home. Either the geotags are of venues and towns, or the times are not what they "
        "seem (see --times), or the corpus is unlike any that the model knows. One trained on known homes "
        "may do better."
    )
