"""Which accounts to keep for a wanted purity, and what keeping them does to the sample."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import OptionError
from hometown.core.messages import note, warn
from hometown.core.metrics import coverage_curve
from hometown.nationals.accounts import AccountCounts
from hometown.nationals.domain_shift import (
    ADVISED_LABELS,
    Prevalence,
    estimate_prevalence,
    has_labels_for,
    odds_shift,
    prevalence_shift,
    shift_odds,
)
from hometown.nationals.methods import Classifier
from hometown.nationals.profile_countries import ProfileCountries

DEFAULT_PRECISION = 0.9
_HOW_TO_LABEL = (
    f"Label {ADVISED_LABELS} accounts, drawn with `hometown sample --size {ADVISED_LABELS}`, "
    "and pass the labels with --known, in place of any --model."
)
_COMPARED = {"posts": "posts", "activity": "interactions", "followers": "followers"}


def check_precision(precision: float) -> None:
    """Refuse a purity that is not a share."""
    if not 0 < precision <= 1:
        raise OptionError(f"--precision is a share above 0 and at most 1, such as 0.9, not {precision}.")


def keep_purest(probability: Floats, precision: float) -> Bools:
    """The largest set of accounts whose mean probability reaches `precision`. Ties go together."""
    reached = coverage_curve(probability, probability) >= precision
    descending = np.sort(probability)[::-1]
    return probability > descending[~reached].max(initial=-1)


def keep(probability: Floats, precision: float, *, calibrated: bool) -> Bools:
    """The accounts to keep, by a method's probabilities or else by its vote."""
    return keep_purest(probability, precision) if calibrated else probability > 0.5


class Selection(NamedTuple):
    """Each account's probability and whether it is kept, with plausible shares of nationals."""

    probability: Floats
    kept: Bools
    purity: Floats | None = None
    """Draws of the share among the kept accounts, if the method can tell."""
    prevalence: Floats | None = None
    """Draws of the share among all accounts, where no labels on this corpus gave it."""
    shift: str = ""
    """Why labels are needed before anyone can be kept."""
    profiles: ProfileCountries | None = None
    """The profiles that narrowed the draws."""


def select(
    classifier: Classifier,
    accounts: AccountCounts,
    precision: float,
    profiles: ProfileCountries | None = None,
) -> Selection:
    """The accounts to keep: nobody, if the corpus seems to have far fewer nationals than the model's."""
    probability = classifier.score(accounts, slice(None))
    learnt = classifier.corpus if classifier.learns else {}
    if not classifier.calibrated or has_labels_for(accounts.statistics, learnt):
        probability, kept = _rounded_and_kept(probability, precision, calibrated=classifier.calibrated)
        return Selection(probability, kept, classifier.purity_draws(accounts, kept) if kept.any() else None)

    estimate, everyone = estimate_prevalence(accounts.table), np.ones(len(probability), bool)
    prevalence = profiles.narrowed(estimate.among_all, everyone) if profiles else estimate.among_all
    if shift := prevalence_shift(accounts.statistics, learnt):
        probability = shift_odds(probability, odds_shift(probability, np.median(prevalence)))
        return Selection(probability.round(6), ~everyone, None, prevalence, shift, profiles)
    probability, kept = _rounded_and_kept(probability, precision)
    purity = _purity(estimate, profiles, probability, kept)
    if profiles and purity is not None and interval(purity)[1] < precision:
        # The profiles rule out the model's purity, so they set the share of nationals, as labels would.
        probability = shift_odds(probability, odds_shift(probability[kept], np.median(purity)))
        probability, kept = _rounded_and_kept(probability, precision)
        purity = _purity(estimate, profiles, probability, kept)
    return Selection(probability, kept, purity, prevalence, "", profiles)


def _rounded_and_kept(
    probability: Floats, precision: float, *, calibrated: bool = True
) -> tuple[Floats, Bools]:
    """Rounded, so that accounts with equal counts tie and the written numbers give the same choice."""
    probability = probability.round(6)
    return probability, keep(probability, precision, calibrated=calibrated)


def _purity(
    estimate: Prevalence, profiles: ProfileCountries | None, probability: Floats, kept: Bools
) -> Floats | None:
    if not kept.any():
        return None
    draws = estimate.purity_draws(probability, kept)
    return profiles.narrowed(draws, kept) if profiles else draws


def interval(draws: Floats) -> tuple[float, float]:
    """The 95% interval of some draws."""
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return low, high


def tell(selection: Selection, table: pl.DataFrame, precision: float, *, calibrated: bool) -> None:
    """Say who is kept, how pure they should be, and what labels would add."""
    probability, kept, purity, prevalence, shift, profiles = selection
    how_many = f"Kept {kept.sum():,} of {len(kept):,} accounts ({kept.mean():.0%})"
    if profiles:
        note(
            f"The corpus seems to be of {profiles.country}: {profiles.at_home.sum():,} profiles name a place "
            f"there, and {profiles.abroad.sum():,} a place abroad. This narrows the ranges, and "
            "can lower how many are kept."
        )
    if prevalence is not None and not kept.any() and (shift or profiles):
        reason = f"The input seems to have far fewer nationals than the model's corpus: {shift}. " * bool(
            shift
        )
        warn(
            f"No account is kept. {reason}Nationals may be {_range(prevalence)} of all accounts, and the "
            f"model cannot promise this purity. {_HOW_TO_LABEL}"
        )
    elif not calibrated:
        note(f"{how_many}, by the method's vote.")
    elif not kept.any():
        _tell_reach(probability, precision)
    elif prevalence is not None and purity is not None:
        warn(
            f"{how_many}. Without labels, their share of nationals is known only within a range: "
            f"{_range(purity)} (95% interval), against {_range(prevalence)} of all accounts. {_HOW_TO_LABEL}"
        )
    else:
        bounds = "" if purity is None else " (95% interval {:.1%} to {:.1%})".format(*interval(purity))
        note(
            f"{how_many}. Expected share of nationals: {probability[kept].mean():.1%}{bounds}, "
            f"against {probability.mean():.1%} of all accounts."
        )
    _tell_bias(table, kept)


def _range(draws: Floats) -> str:
    low, high = interval(draws)
    return f"{np.floor(100 * low):.0f}% to {np.ceil(100 * high):.0f}%"


def _tell_reach(probability: Floats, precision: float) -> None:
    """Say what can be had when the wanted purity cannot."""
    purity = coverage_curve(probability, probability)
    sizes = sorted({max(round(share * len(purity)), 1) for share in (0.05, 0.25, 0.5)})
    offers = [f"{np.floor(1000 * purity[size - 1]) / 1000} keeping {size:,}" for size in sizes]
    warn(
        f"A precision of {precision} is out of reach, so no account is kept. Of these {len(purity):,} "
        f"accounts, --precision can reach {', '.join(offers)}."
    )


def _tell_bias(accounts: pl.DataFrame, kept: Bools) -> None:
    """Say how the kept accounts differ from the rest."""
    if kept.all() or not kept.any():
        return
    chosen, rest = (accounts.filter(side).select(*_COMPARED).median().row(0) for side in (kept, ~kept))
    clauses = [
        f"{ours:,.0f} {word} against {theirs:,.0f}"
        for word, ours, theirs in zip(_COMPARED.values(), chosen, rest, strict=True)
        if ours is not None and theirs is not None
    ]
    note(
        f"The median kept account differs from the median of the rest: {', '.join(clauses)}. "
        "The filter favours active, connected accounts, so the kept ones are no random sample of nationals."
    )
