"""The corpus's own mix of places: the prior of the accounts that have no label.

Those who reveal where they live are seldom a fair sample. So the mix is the one that best explains the other
accounts' posts (Saerens and colleagues, 2002), and keeps to the labels' as far as the posts allow.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import softmax

from hometown.areas.accounts import AccountBatch, AccountTables
from hometown.areas.candidates import CandidateAreas
from hometown.areas.evidence import Signs
from hometown.areas.indexing import Index
from hometown.areas.methods.combined.likelihood import Trained
from hometown.areas.methods.combined.outsiders import Outsiders, find_outsiders
from hometown.core.arrays import Floats, Ints, Singles
from hometown.core.lots import draw_lots

LIKELY_BIAS = 0.7
"""Intervals allow for labels that favour some places by this standard deviation of the log odds."""

# The ratios are not perfectly true, so the mix may be off by these parts of the labels' bias.
_MIX_ERROR = 1 / 3  # of the usual bias, in any group
STEP_ERROR = 1 / 5  # of a zone's own

_MOST_CELLS, _MOST_SAMPLED = 3_000_000, 10_000
_BIASES = 0.0, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 4.0
_ROUNDS = 5


def sample_size(areas: int) -> int:
    """How many accounts a fit may hold at once."""
    return min(_MOST_CELLS // areas, _MOST_SAMPLED)


@dataclass(frozen=True)
class Mix:
    """Where an account lives before any of its own evidence is seen."""

    areas: Singles
    """Among those who live in some area."""
    outsiders: Outsiders
    errors: Floats
    """Areas by independent sources of error: how far each would move the areas' shares of the accounts."""

    @classmethod
    def of_labels(cls, candidates: CandidateAreas) -> Self:
        """Where nothing can check the labels' mix."""
        return cls(
            candidates.prior, Outsiders(), _moved(candidates.prior[None], LIKELY_BIAS * candidates.groups)
        )

    @classmethod
    def estimate(cls, trained: Trained, accounts: AccountTables, unlabelled: pl.Series) -> Self:
        """From a sample of the accounts that have no label."""
        candidates, size = trained.candidates, sample_size(len(trained.candidates))
        sample = unlabelled[np.argsort(draw_lots(unlabelled))[:size]] if len(unlabelled) else unlabelled
        step = partial(_Unlabelled.of, trained)
        parts = list(accounts.map(step, label="Estimating the mix", users=sample, areas=len(candidates)))
        if not sum(len(part.users) for part in parts):
            return cls.of_labels(candidates)
        order = np.argsort(Index(sample).positions(pl.concat(part.users for part in parts)))
        ratios = np.concatenate([part.ratios for part in parts])[order]
        signs = {
            name: Signs(*np.hstack([part.signs[name] for part in parts])[:, order])
            for name in sorted(trained.sample.signs.keys() & parts[0].signs.keys())
        }
        reference = _Reference.of(trained, np.concatenate([part.activity for part in parts]))
        outsiders = find_outsiders(trained, signs, reference.weights(candidates.prior))
        problem = _Problem(ratios, candidates, reference, np.zeros(len(ratios), np.float32))
        shift = problem.solve()
        if outsiders.share:
            outsiders = outsiders._replace(look=shift.mix)
            odds = outsiders.share / (1 - outsiders.share) * outsiders.ratios(signs, ratios)
            problem = problem._replace(elsewhere=odds.astype(np.float32))
            shift = problem.solve()
        return cls(shift.mix, outsiders, problem.errors(shift, sum(part.silent for part in parts)))


def _moved(posterior: Singles, odds: Floats | Singles) -> Floats:
    """How far each column of changes to the areas' log odds would move the accounts' mean probabilities."""
    means = posterior @ odds.astype(np.float32) / posterior.sum(axis=1, keepdims=True)
    return (posterior.sum(axis=0)[:, None] * odds - posterior.T @ means).astype(float) / len(posterior)


class _Unlabelled(NamedTuple):
    """Those of a batch's accounts that have some evidence."""

    users: pl.Series
    ratios: Singles
    signs: dict[str, Floats]
    activity: Ints
    silent: int
    """How many others wrote something."""

    @classmethod
    def of(cls, trained: Trained, batch: AccountBatch) -> Self:
        likelihood = trained.likelihood(batch)
        rows = np.flatnonzero(likelihood.informed)
        signs = {name: np.array(one)[:, rows] for name, one in likelihood.signs.items()}
        silent = int((~likelihood.informed & (batch.activity > 0)).sum())
        return cls(batch.users[rows], likelihood.ratios[rows], signs, batch.activity[rows], silent)


class _Reference(NamedTuple):
    """The labelled accounts, which show what the ratios are like where nothing has shifted."""

    ratios: Singles
    residents: Singles
    """Accounts by areas. Each area's column sums to 1."""
    usual: Singles
    """Each area's mean ratio. It would be 1 if the model were true."""

    @classmethod
    def of(cls, trained: Trained, activity: Ints) -> Self:
        """Weighted to be as busy as the other accounts, since those who reveal a home often write more."""
        sample, prior = trained.sample, trained.candidates.prior
        if not sample.areas.nnz:
            return cls(
                np.ones_like(sample.ratios),
                np.full_like(sample.ratios, 1 / max(len(sample.lat), 1)),
                np.ones_like(prior),
            )
        # The posts tell where in a wide label its account lives, and whether a profile is untrue.
        true, areas = sample.least_true.astype(np.float32)[:, None], sample.areas.sign().astype(np.float32)
        homes = sample.ratios * prior * (true * areas.toarray() + (1 - true) * (areas @ prior)[:, None])
        homes /= homes.sum(axis=1, keepdims=True).clip(1e-30)
        homes += sample.ratios / sample.ratios.sum(axis=0)  # one imagined account, so that no area is empty
        levels = max(activity.max(), sample.activity.max()) + 1
        theirs, ours = (np.bincount(one, minlength=levels) / len(one) for one in (activity, sample.activity))
        homes *= ((theirs + 0.01) / (ours + 0.01)).astype(np.float32)[sample.activity, None]
        homes /= homes.sum(axis=0)
        return cls(sample.ratios, homes, (homes @ prior / (sample.ratios @ prior)) @ sample.ratios)

    def weights(self, mix: Singles) -> Singles:
        return self.residents @ mix


class _Shift(NamedTuple):
    """A mix, with the log odds of each group of areas beside the labels', and their standard deviation."""

    mix: Singles
    odds: Floats
    bias: float


class _Local(NamedTuple):
    """The log-likelihood of the odds near one shift."""

    weight: float
    """Of an account. The labelled accounts are a sample too, so it says less than it seems to."""
    information: Floats
    pull: Floats
    """The slope at odds of 0."""
    noise: Floats
    """The covariance of that."""


class _Problem(NamedTuple):
    """The likelihood of a mix, which is the labels' times a factor for each group that an area is in."""

    ratios: Singles
    candidates: CandidateAreas
    reference: _Reference
    elsewhere: Singles
    """For each account, what living elsewhere adds to its likelihood."""

    def solve(self) -> _Shift:
        """The size of the bias is the likeliest too (empirical Bayes), by Laplace's approximation."""
        shift = _Shift(self.candidates.prior, np.zeros(self.candidates.groups.shape[1]), 0)
        for _ in range(_ROUNDS):
            local, before = self._near(shift), shift.mix
            bias = max(_BIASES, key=partial(self._support, local))
            shift = self._best(shift._replace(bias=bias), local)
            if np.abs(shift.mix - before).sum() < 0.02:
                break
        return shift

    def errors(self, shift: _Shift, silent: int) -> Floats:
        """Where the posts cannot tell groups apart, the labels may be biased however fair they look."""
        local, precision = self._near(shift), np.diag(1 / self._variance(max(shift.bias, LIKELY_BIAS)))
        inverse = np.linalg.inv(local.information + precision)
        variances, axes = np.linalg.eigh(inverse @ (local.noise + precision) @ inverse)
        missed = _MIX_ERROR * shift.bias * np.eye(len(axes))
        held_back = inverse @ local.pull - shift.odds
        odds = self.candidates.groups @ np.column_stack(
            [axes * np.sqrt(variances.clip(0)), held_back, missed]
        )
        posterior = self.ratios * shift.mix / (self.ratios @ shift.mix + self.elsewhere)[:, None]
        part = silent / (silent + len(posterior))
        return (1 - part) * _moved(posterior, odds) + part * _moved(shift.mix[None], odds)

    def _variance(self, bias: float) -> Floats:
        """Of each group's odds. Even fair labels are few."""
        squares = self.candidates.groups**2
        return bias**2 + 1 / ((self.candidates.table["labelled"].to_numpy() + 0.5) @ squares / squares.max())

    def _support(self, local: _Local, bias: float) -> float:
        spread = np.sqrt(self._variance(bias))
        root = np.linalg.cholesky(np.eye(len(spread)) + local.information * np.outer(spread, spread))
        fit = solve_triangular(root, spread * local.pull, lower=True)
        return float(fit @ fit / 2 - np.log(root.diagonal()).sum())

    def _near(self, shift: _Shift) -> _Local:
        mix, groups, labelled = shift.mix, self.candidates.groups, self.reference.ratios
        weights, of_labelled = self.reference.weights(mix), 1 / (labelled @ mix)
        usual = self.reference.usual
        centred = mix[:, None] * (groups - (mix * usual) @ groups / (mix @ usual))
        scores = self.ratios @ centred / (self.ratios @ mix + self.elsewhere)[:, None]
        theirs = labelled @ centred * (len(scores) * weights * of_labelled)[:, None]
        weight, squares = 1 / (1 + len(scores) * float(weights @ weights)), (scores.T @ scores).astype(float)
        pull = weight * (scores.sum(axis=0) + squares @ shift.odds)
        return _Local(weight, weight * squares, pull, weight**2 * (squares + theirs.T @ theirs))

    def _best(self, start: _Shift, local: _Local) -> _Shift:
        groups, variance, usual = self.candidates.groups, self._variance(start.bias), self.reference.usual
        # In units in which the curvature is alike, the search takes few steps.
        unit = (local.information.diagonal() + 1 / variance) ** -0.5

        def mix_at(odds: Floats) -> Singles:
            return softmax(np.log(self.candidates.prior) + groups @ odds).clip(1e-12).astype(np.float32)

        def cost(scaled: Floats) -> tuple[float, Floats]:
            mix = mix_at(odds := scaled * unit)
            mix /= mix @ usual
            likelihood = self.ratios @ mix + self.elsewhere
            homes = mix * ((1 / likelihood) @ self.ratios)
            value = odds @ (odds / variance) / 2 - local.weight * np.log(likelihood, dtype=float).sum()
            slope = (homes - homes.sum() * mix * usual) @ groups
            return value, (odds / variance - local.weight * slope) * unit

        odds = minimize(cost, start.odds / unit, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x * unit
        return _Shift(mix_at(odds), odds, start.bias)
