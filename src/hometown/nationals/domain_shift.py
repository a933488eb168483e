"""How a corpus differs from the one that a model was fitted to: in its counts, and its share of nationals."""

import math
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.arrays import Bools, Floats
from hometown.core.errors import InputError
from hometown.core.frames import is_path, listed
from hometown.core.options import Source
from hometown.io.posts.authors import TIMELINE
from hometown.nationals.features import TYPICAL_DENSITY, density, partners, relative_density, whole_timelines

# For a corpus that is unlike the model's.
FEWEST_LABELS = 30
ADVISED_LABELS = 100

# Keys in the description of a corpus, beside those of `STATISTICS`.
CONNECTED, LABELLED = "connected", "labelled"
# Costa Rica has 80% of Panama's value, with as many nationals. Panama with a quarter nationals has 65%.
_FEWEST_CONNECTED = 0.76

DRAWS = 1_000

# An account is active if a typical national with as many partners would have this many that are In.
_ACTIVE_FROM = 4
# An active account is connected if it has more than this part of that number.
_CONNECTED_FROM = 0.05
# The parts of active accounts that may be connected, as uniform priors that reach well beyond both labelled
# countries. Panama has 95% of nationals and 34% of others; Costa Rica has 87% and 14%.
_SENSITIVITY = (0.75, 1.0)
_FALSE_POSITIVE_RATE = (0.02, 0.68)
_SHARE = (0.2, 0.98)
_PRIOR_DRAWS = 20_000
# How far the kept accounts' log-odds may be off once those of all connected accounts are right.
_RANKING_ERROR = 0.5
_LOG_ODDS_GRID = np.linspace(-10, 10, 101)
_ACCOUNTS_IN_DRAWS = 500


class _Statistic(NamedTuple):
    """A measure of a corpus, and the fraction of the model's own value under which it is unlike it."""

    measure: Callable[[pl.DataFrame], float]
    least: float
    complaint: str


def _of_accounts(summary: pl.Expr) -> Callable[[pl.DataFrame], float]:
    return lambda accounts: whole_timelines(accounts).select(summary).item() or 0.0


# Panama and Costa Rica lie within 10% of each other's value on each, so these floors leave room for others.
# Nicaragua has a third of Panama's accounts, so its ties may be far less dense.
STATISTICS = {
    "reposting": _Statistic(
        _of_accounts((pl.col("reposts_to_in") + pl.col("reposts_to_out") > 0).mean()),
        0.3,
        "it has few or no reposts: {:.0%} of accounts repost, against {:.0%}",
    ),
    "posts": _Statistic(
        _of_accounts(pl.col("posts").quantile(0.75)),
        0.25,
        "it is short or thinned: a quarter of accounts have {:,.0f} posts or more, against {:,.0f}",
    ),
    "partners": _Statistic(
        _of_accounts((partners("to_in") + partners("to_out")).quantile(0.75)),
        0.25,
        "it has few interactions: a quarter of accounts have {:,.0f} partners or more, against {:,.0f}",
    ),
    "density": _Statistic(
        density,
        1 / 3,
        "it holds too few of the country's accounts: {:.0%} of connected accounts' partners are In, "
        "against {:.0%}",
    ),
}


def describe_corpus(accounts: pl.DataFrame, interactions: str) -> dict[str, Any]:
    """What a model remembers of its corpus."""
    active, connected = connections(accounts)
    return {
        "interactions": interactions,
        **{name: float(statistic.measure(accounts)) for name, statistic in STATISTICS.items()},
        CONNECTED: float(connected[active].mean()) if active.any() else None,
    }


def domain_shift(found: Mapping[str, Any], learnt: Mapping[str, Any]) -> str:
    """The ways in which a corpus falls short of a model's; empty if there are none."""
    if found["interactions"] != learnt["interactions"]:
        return f"it counts {found['interactions']}, against {learnt['interactions']}"
    return "; ".join(
        statistic.complaint.format(found[name], learnt[name])
        for name, statistic in STATISTICS.items()
        if found[name] < statistic.least * learnt[name]
    )


def prevalence_shift(found: Mapping[str, Any], learnt: Mapping[str, Any]) -> str:
    """The sign that a corpus has far fewer nationals than a model's had; empty if there is none."""
    ours, theirs = found[CONNECTED], learnt.get(CONNECTED)
    if ours is None or theirs is None or ours >= _FEWEST_CONNECTED * theirs:
        return ""
    return f"{ours:.0%} of its active accounts are connected to the rest, against {theirs:.0%}"


def has_labels_for(found: Mapping[str, Any], learnt: Mapping[str, Any]) -> bool:
    """Whether a model was fitted to this very corpus, with enough labels to tell its share of nationals."""
    is_same = all(math.isclose(found[name], learnt.get(name, math.nan)) for name in STATISTICS)
    return is_same and learnt.get(LABELLED, 0) >= FEWEST_LABELS


def refuse_domain_shift(found: Mapping[str, Any], learnt: Mapping[str, Any], source: Source) -> None:
    """Refuse a corpus that falls short of a model's, with the steps for labelling some of it."""
    if reasons := domain_shift(found, learnt):
        paths = listed(source)
        inputs = shlex.join(map(os.fspath, paths)) if len(paths) < 4 and all(map(is_path, paths)) else "INPUT"
        raise InputError(
            f"The input is unlike the corpus that the model learnt from: {reasons}. Its answers would be "
            f"wrong, so label {ADVISED_LABELS} accounts ({FEWEST_LABELS} at the least):\n"
            f"  1. Run `hometown sample {inputs} --size {ADVISED_LABELS} -o label.html`.\n"
            "  2. Open label.html, label the accounts, and save the labels.\n"
            "  3. Run this again with `--known FILE`, and no --model.\n"
            "If the corpus lacks accounts that geotagged in the country, list them all with --authors. "
            "The counts alone need no labels."
        )


# The share of nationals, where there are no labels


def connections(table: pl.DataFrame) -> tuple[Bools, Bools]:
    """Which accounts are active, and which are connected too. Quiet ones say too little either way."""
    expected = (partners("to_in") + partners("to_out")) * relative_density(table) * TYPICAL_DENSITY
    active = (expected >= _ACTIVE_FROM) & (pl.col(TIMELINE) if TIMELINE in table.columns else True)
    found = table.select(active=active, connected=active & (partners("to_in") > _CONNECTED_FROM * expected))
    return found["active"].to_numpy(), found["connected"].to_numpy()


class Prevalence(NamedTuple):
    """Plausible shares of nationals, a value for each draw."""

    among_all: Floats
    among_connected: Floats
    connected: Bools
    """Which accounts are connected."""

    def purity_draws(self, probability: Floats, kept: Bools) -> Floats:
        """Plausible shares of nationals among the kept accounts, from a model's probabilities."""
        rng = np.random.default_rng(0)
        shifts = odds_shift(
            probability[self.connected if self.connected.any() else kept], self.among_connected
        )
        expected = _mean_after(probability[kept], shifts + rng.normal(0, _RANKING_ERROR, DRAWS))
        return rng.binomial(kept.sum(), expected) / kept.sum()


def estimate_prevalence(table: pl.DataFrame) -> Prevalence:
    """The posterior, by resampling draws from the priors in proportion to their likelihood.

    Being connected serves as an imperfect test of being a national, whose positive rate is corrected for its
    errors (Rogan and Gladen, 1978). Those errors differ between countries, so the answers are wide intervals.
    """
    rng = np.random.default_rng(0)
    active, connected = connections(table)
    share, sensitivity, false_positive_rate = (
        rng.uniform(*bounds, _PRIOR_DRAWS) for bounds in (_SHARE, _SENSITIVITY, _FALSE_POSITIVE_RATE)
    )
    positive = share * sensitivity + (1 - share) * false_positive_rate
    # Past a thousand accounts the priors alone set the width, and a sharper likelihood would waste draws.
    trials, found = min(active.sum(), 1_000), connected.sum() / max(active.sum(), 1)
    log_likelihood = trials * (found * np.log(positive) + (1 - found) * np.log1p(-positive))
    weight = np.exp(log_likelihood - log_likelihood.max())
    drawn = rng.choice(_PRIOR_DRAWS, DRAWS, p=weight / weight.sum())
    return Prevalence(share[drawn], (share * sensitivity / positive)[drawn], connected)


def shift_odds(probability: Floats | float, shift: Floats | float) -> Floats:
    """Probabilities with a number added to their log-odds, which is all that another prevalence does."""
    raised = probability * np.exp(shift)
    return raised / (raised + 1 - probability)


def odds_shift(probability: Floats, mean: Floats | float, *, penalty: float = 0) -> Floats:
    """The shift that gives the probabilities this mean. A `penalty` on its square shrinks it towards 0."""
    means = _mean_after(probability, _LOG_ODDS_GRID) + penalty * _LOG_ODDS_GRID
    return np.asarray(np.interp(mean, means, _LOG_ODDS_GRID))


def evenly_by(values: Floats) -> NDArray[np.intp]:
    """The rows of a few hundred of the values, or all, that are spread as the whole is."""
    count = min(len(values), _ACCOUNTS_IN_DRAWS)
    return np.argsort(values)[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _mean_after(probability: Floats, shifts: Floats) -> Floats:
    return shift_odds(probability[evenly_by(probability)], shifts[:, None]).mean(axis=1)
