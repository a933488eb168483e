"""The likelihood of living in none of the areas, for which there is no label to learn from.

Outsiders show as a shortfall of local signs among the accounts with no label, beside those with one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, softmax

from hometown.areas.evidence import Signs
from hometown.areas.evidence.place_names import PlaceNames
from hometown.areas.methods.combined.likelihood import Trained
from hometown.core.arrays import Floats, Singles

# How often an outsider's signs may point into the areas, beside a resident's.
_OUTSIDERS_RATES = np.linspace(0.05, 0.45, 9)
# Anybody's words fit some area, and anybody's ties reach a labelled account, about this much by chance.
_BY_CHANCE = 0.08
# Unlabelled residents may be less tied than labelled ones, by these standard deviations of the log rate.
_LESS_TIED, _NAMES_LESS_LOCAL = 0.5, 0.1


class Outsiders(NamedTuple):
    """The accounts that live in none of the areas."""

    share: float = 0.0
    kinds: tuple[str, ...] = ()
    slopes: Floats = np.zeros(0)
    intercept: float = 0.0
    look: Singles | None = None
    """The mix of areas that they would pass for. Without it they would fill those that are least known."""

    def ratios(self, signs: Mapping[str, Signs], of_areas: Singles) -> Floats:
        """How much likelier each account's evidence is for an outsider than for a labelled account."""
        by_signs = np.exp(_features(signs, self.kinds, len(of_areas)) @ self.slopes + self.intercept)
        return by_signs if self.look is None else by_signs * np.vecdot(of_areas, self.look)


def find_outsiders(trained: Trained, signs: Mapping[str, Signs], weights: Singles) -> Outsiders:
    """How many there are, and how their signs differ: by a tilt of the labelled accounts' distribution.

    Args:
        trained: With the labelled accounts' signs.
        signs: Those of the other accounts.
        weights: What makes the labelled accounts as busy as the others.
    """
    if not signs:
        return Outsiders()
    labelled, kinds = trained.sample.signs, tuple(signs)
    residents, others = (_features(one, kinds, len(one[kinds[0]].given)) for one in (labelled, signs))
    weights = weights if trained.sample.areas.nnz else np.ones(len(residents), np.float32)
    share = _rough_share(labelled, weights, signs, trained.candidates.covered_share)
    if not share:
        return Outsiders()

    weights, usual_odds = weights / weights.mean(), np.log(len(others) / len(residents))

    def tilted(values: Floats) -> Outsiders:
        return Outsiders(float(expit(logit(share) + values[0] / 2)), kinds, values[2:], values[1])

    def cost(values: Floats) -> float:
        """Of telling the two samples apart (Qin, 1998)."""
        part, _, slopes, intercept, _ = tilted(values)
        ours, theirs = (
            usual_odds + np.logaddexp(np.log1p(-part), np.log(part) + rows @ slopes + intercept)
            for rows in (residents, others)
        )
        return (
            np.square(values - start).sum() / 2
            + np.logaddexp(0, ours) @ weights
            + np.logaddexp(0, -theirs).sum()
        )

    start = np.append([0, 0], np.ones(others.shape[1]))
    return tilted(minimize(cost, start, bounds=[(-2, 2), (None, None), *[(0, None)] * others.shape[1]]).x)


def _rough_share(
    labelled: Mapping[str, Signs], weights: Singles, signs: Mapping[str, Signs], covered: float
) -> float:
    """The posterior median, on a grid of the share, the outsiders' rate of signs and the residents'.

    Before the signs are seen, there are likelier none than some, the more so as the areas have `covered` the
    people of their countries.
    """
    shares, spreads = np.linspace(0, 0.98, 50), np.linspace(0.05, 2.5, 25)
    if_any = shares[1:] ** (2 - 2 * covered) * (1 - shares[1:]) ** (2 * covered)
    log_posterior = np.log(np.append(1.1 + covered, (1.001 - covered) * if_any / if_any.sum()) + 1e-9)
    for name, theirs in signs.items():
        usual, usual_error = _local_rate(labelled[name], weights / weights.mean())
        found, error = _local_rate(theirs, np.ones(len(theirs.given), np.float32))
        spread, by_chance = (_NAMES_LESS_LOCAL, 0) if name == PlaceNames.name else (_LESS_TIED, _BY_CHANCE)
        shortfall = np.outer(shares, 1 - _OUTSIDERS_RATES) * max(usual - by_chance, 0)
        expected = (usual - shortfall)[..., None] * np.exp(-spreads * spread)
        fits = -((min(found, usual) - expected) ** 2) / (usual_error + error) / 2 - spreads**2 / 2
        log_posterior += logsumexp(fits, axis=(1, 2))
    return float(shares[np.searchsorted(softmax(log_posterior).cumsum(), 0.5)])


def _local_rate(signs: Signs, weights: Singles) -> tuple[float, float]:
    """The mean part of an account's signs that is local, and the variance of that mean."""
    weights = weights * (signs.given > 0)
    parts, total = signs.local / signs.given.clip(1e-9), np.sum(weights) + 1e-9
    rate = np.sum(weights * parts) / total
    # One more account, which could be anything, keeps a few alike from looking certain.
    return rate, (np.sum((weights * (parts - rate)) ** 2) + 1) / total**2


def _features(signs: Mapping[str, Signs], kinds: tuple[str, ...], accounts: int) -> Floats:
    """For each kind: the want of local signs, and the others. Both grow with living elsewhere."""
    columns = [
        column
        for given, local in (signs[name] for name in kinds)
        for column in (-np.sqrt(local), np.log1p((given - local).clip(0)) / 2)
    ]
    return np.array(columns).reshape(-1, accounts).T
