"""Whether an account lives in the labelled region at all, where the corpus reaches beyond it.

This is learning from positive and unlabelled examples. Accounts with the strongest ties to the region mostly
live there, so how much rarer they are among the unlabelled gives a rough share of those who do. A curve of
the probability by the ties is then fitted, which leans to that share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from hometown.areas.accounts import AccountBatch, AccountTables
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.gazetteer.places import LEAST_POPULATION, REGION, TOWN, common_names, places, towns
from hometown.areas.tokens import Phrases
from hometown.core.arrays import Bools, Floats, Ints, Singles
from hometown.core.geo import EARTH_RADIUS_M, to_xyz_m
from hometown.core.lots import draw_lots
from hometown.core.messages import warn

MOST_SAMPLED = 3_000
# The columns of an account's ties. The first three come from the places that it names.
NEAR, FAR, DENSITY, BAYES_FACTOR, CONTACTS = range(5)

_WELL_KNOWN_POPULATION = 100_000
_AROUND_KM = 240
_NEAR_SHARE = 0.05
"""A place is wholly near if this share of the labelled accounts live around it."""
_LEAST_COVERAGE, _ONE_CITY = 0.3, 0.8
_SURE_Z, _LEAST_DROP, _LEAST_TIE_DROP = 3.0, 0.1, 0.2
_LEAST_LOG_BAYES_FACTOR = 0.05
_STRONGEST = 0.2
# How firmly the fit leans to the rough share. Where ties tell little, nothing else would settle it.
_TRUST_IN_ROUGH_SHARE = 10
_INSIDE_WITHOUT_TIES = 0.2
_INTERCEPT_COLUMN = 10  # large, so that the intercept is hardly shrunk


@dataclass(frozen=True)
class NamedPlaces:
    """Finds the world's well-known places in posts."""

    phrases: Phrases
    density: Floats
    """For each phrase, the share of the labelled accounts who live around the place."""

    @classmethod
    def around(cls, candidates: CandidateAreas) -> Self:
        phrases, place = _well_known()
        distinct, row = np.unique(place, return_inverse=True)
        listed = places()[distinct]
        xyz, areas = to_xyz_m(listed["lat"], listed["lon"]), to_xyz_m(candidates.lat, candidates.lon)
        least_cosine = np.cos(_AROUND_KM * 1000 / EARTH_RADIUS_M)
        density = [
            (block @ areas.T >= least_cosine * EARTH_RADIUS_M**2) @ candidates.prior
            for block in np.array_split(xyz, 20)  # to keep places by areas small
        ]
        return cls(phrases, np.concatenate(density).astype(float)[row])

    def ties(self, batch: AccountBatch) -> Floats:
        """`NEAR`, `FAR` and `DENSITY`: how many places each account names, and their mean density."""
        row, phrase = batch.uses(self.phrases)
        density = self.density[phrase]
        near = np.minimum(density / _NEAR_SHARE, 1)
        sums = [np.bincount(row, values, len(batch.users)) for values in (near, 1 - near, density)]
        return np.column_stack([sums[0], sums[1], sums[2] / np.maximum(sums[0] + sums[1], 1)])


@dataclass(frozen=True)
class DomainShift:
    """The probability that an account lives in the labelled region, from its ties to it."""

    coefficients: Floats
    """Of the log-odds: one for each of `_features`, then the intercept."""
    share: float
    """Of the accounts with no label, those that live in the region."""

    @classmethod
    def find(
        cls,
        labelled: Singles,
        accounts: AccountTables,
        others: pl.Series,
        candidates: CandidateAreas,
        names: Callable[[AccountBatch], Floats],
        ties: Callable[[AccountBatch], Floats],
    ) -> Self | None:
        """None if the `others` name the same places, and the labels are nationwide or no better tied."""

        def of_others(step: Callable[[AccountBatch], Floats]) -> Floats:
            tables = list(accounts.map(step, label="Comparing accounts", users=others, areas=len(candidates)))
            return np.concatenate(tables) if tables else np.empty((0, labelled.shape[1]))

        differ = _names_differ(labelled, of_others(names))
        if not differ and not _is_regional(candidates):
            return None
        unlabelled = of_others(ties)
        if not len(unlabelled) or (not differ and _are_as_tied(labelled, unlabelled)):
            return None
        shift = cls._fit(labelled.astype(float), unlabelled[np.lexsort(unlabelled.T)])
        if shift.share < 0.75:
            warn(
                f"The labelled accounts are from one region, and only about {shift.share:.0%} of the others "
                "seem to live there. Those that nothing ties to it are unknown."
            )
        return shift

    @classmethod
    def _fit(cls, labelled: Floats, others: Floats) -> Self:
        rows = _features(np.concatenate([labelled, others]))
        if not is_tied(labelled).any():
            return cls(np.append(rows[0] * 0, logit(_INSIDE_WITHOUT_TIES)), _INSIDE_WITHOUT_TIES)
        mean, scale = rows.mean(axis=0), rows.std(axis=0).clip(min=0.1)
        rows = np.column_stack([(rows - mean) / scale, np.full(len(rows), _INTERCEPT_COLUMN)])
        is_labelled = np.arange(len(rows)) < len(labelled)
        tied = np.concatenate([is_tied(labelled), is_tied(others)])
        weights = _residence_curve(rows, is_labelled, _rough_share(rows, is_labelled, tied))
        coefficients = weights[:-1] / scale
        share = float(expit(rows[~is_labelled] @ weights).mean())
        return cls(np.append(coefficients, _INTERCEPT_COLUMN * weights[-1] - mean @ coefficients), share)

    def inside(self, ties: Floats) -> Floats:
        """For each row of ties. An account with no tie is no likelier to be local than any other."""
        probability = expit(_features(ties) @ self.coefficients[:-1] + self.coefficients[-1])
        return np.where(is_tied(ties), probability, np.minimum(probability, self.share))


def is_tied(ties: Floats) -> Bools:
    """Whether each account names a place in the region, has a contact there, or fits one part of it."""
    return (
        (ties[:, NEAR] >= 0.5) | (ties[:, BAYES_FACTOR] >= _LEAST_LOG_BAYES_FACTOR) | (ties[:, CONTACTS] > 0)
    )


def sample_of_others(accounts: AccountTables, labelled: pl.Series) -> pl.Series:
    """At most about `MOST_SAMPLED` accounts that have no label."""
    others = accounts.table.select("user").filter(~pl.col("user").is_in(labelled.implode()))
    share = 1 / (others.height // MOST_SAMPLED + 1)
    parts = (part["user"].filter(draw_lots(part["user"]) < share) for part in others.iter_slices())
    return pl.concat([others["user"].clear(), *parts])


@cache
def _well_known() -> tuple[Phrases, Ints]:
    """Large towns and regions, each name for the largest that bears it."""
    listed = places().filter(
        pl.col("population") >= _WELL_KNOWN_POPULATION, pl.col("kind").is_in([TOWN, REGION])
    )
    named = common_names(listed).filter(pl.col("word_rate") < 3e-6).sort("population", "place", "name")
    phrases, phrase = Phrases.of(named["name"])
    place = np.empty(len(phrases.keys), np.int64)
    place[phrase] = named["place"]
    return phrases, place


def _is_regional(candidates: CandidateAreas) -> bool:
    """Whether the labels are from one city, or from a small part of their commonest country."""
    around = (candidates.apart_km <= REACH_KM) @ candidates.prior
    if around.max() >= _ONE_CITY:
        return True
    covered = candidates.towns.filter(around[candidates.towns["area"].to_numpy()] >= 0.01)
    countries, shares = candidates.divisions("in_country")
    country = countries[(candidates.prior @ shares).argmax()]
    people = [
        table.filter(in_country=country)["population"].to_numpy().sum()
        for table in (covered, towns(LEAST_POPULATION))
    ]
    return people[0] < _LEAST_COVERAGE * people[1]


def _names_differ(labelled: Singles, others: Floats) -> bool:
    """Whether the others name places where fewer labelled accounts live, surely and by much."""
    naming = [ties[ties[:, NEAR] + ties[:, FAR] > 0].astype(float) for ties in (labelled, others)]
    if min(map(len, naming)) < 2:
        return False
    ours, theirs = (
        np.column_stack([ties[:, DENSITY], ties[:, NEAR] / (ties[:, NEAR] + ties[:, FAR])]) for ties in naming
    )
    error = np.sqrt(ours.var(axis=0) / len(ours) + theirs.var(axis=0) / len(theirs))
    least = np.maximum(_SURE_Z * error, _LEAST_DROP * ours.mean(axis=0))
    return bool((ours.mean(axis=0) - theirs.mean(axis=0) > least).any())


def _are_as_tied(labelled: Singles, others: Floats) -> bool:
    """Whether the labelled accounts have ties, and the others have each kind about as often."""
    contacts = labelled[labelled[:, CONTACTS] > 0, CONTACTS]
    least = np.array([0.5, _LEAST_LOG_BAYES_FACTOR, np.median(contacts) if len(contacts) else np.inf])
    ours, theirs = (
        (ties[:, [NEAR, BAYES_FACTOR, CONTACTS]] >= least).mean(axis=0) for ties in (labelled, others)
    )
    error = np.sqrt(ours * (1 - ours) * (1 / len(labelled) + 1 / len(others)))
    is_rarer = ours - theirs > np.maximum(_SURE_Z * error, _LEAST_TIE_DROP * ours)
    return bool((ours > _SURE_Z * error).any() and not is_rarer.any())


def _features(ties: Floats) -> Floats:
    """The roots tell a faint tie from none."""
    ties = ties.clip(min=0)
    return np.column_stack([np.log1p(ties), np.sqrt(ties[:, BAYES_FACTOR:])])


def _rough_share(rows: Floats, is_labelled: Bools, tied: Bools) -> float:
    """Too high, if anything: it takes all accounts with the strongest ties to be local."""

    def loss(weights: Floats) -> tuple[float, Floats]:
        """Of a ridge logistic regression."""
        odds = rows @ weights
        value = np.logaddexp(0, odds).sum() - odds[is_labelled].sum() + weights @ weights
        return value, (expit(odds) - is_labelled) @ rows + 2 * weights

    strength = rows @ minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
    strong = tied & (strength >= np.quantile(strength[tied & is_labelled], 1 - _STRONGEST, method="lower"))
    # Two imagined accounts keep a handful of ties from proving that everybody is local.
    expected = strong[~is_labelled].mean() * is_labelled.sum() + 2 * _INSIDE_WITHOUT_TIES
    return float(np.clip(expected / (strong[is_labelled].sum() + 2), 0.01, 0.99))


def _residence_curve(rows: Floats, is_labelled: Bools, rough_share: float) -> Floats:
    """The weights of the log-odds that an unlabelled account lives in the region.

    The labelled are a fair sample of the residents, so the odds that an account is labelled are its
    probability of being a resident, times a constant. The last value searched for is that constant's log.
    """
    expected = np.log(is_labelled.sum() / (rough_share * (~is_labelled).sum()))

    def loss(values: Floats) -> tuple[float, Floats]:
        weights, change = values[:-1], values[-1] - expected
        resident = rows @ weights
        odds = log_expit(resident) + values[-1]
        error = expit(odds) - is_labelled
        value = np.logaddexp(0, odds).sum() - odds[is_labelled].sum()
        by_weight = (error * expit(-resident)) @ rows + 2 * weights
        return (
            value + weights @ weights + _TRUST_IN_ROUGH_SHARE * change**2,
            np.append(by_weight, error.sum() + 2 * _TRUST_IN_ROUGH_SHARE * change),
        )

    return minimize(loss, np.append(np.zeros(rows.shape[1]), expected), jac=True, method="L-BFGS-B").x[:-1]
