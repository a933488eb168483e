"""From a distribution over areas to the best answers, each with its probability of being right."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from hometown.areas.candidates import CandidateAreas
from hometown.areas.evidence.regression import product
from hometown.areas.method import RANKS, SURE, closeness
from hometown.core.arrays import Floats, Singles
from hometown.core.geo import distance_m, to_xyz_m

# The strength, in accounts, of the prior that the distribution is already calibrated.
_PRIOR_ACCOUNTS = 2.0
_KEPT = 1.001  # just over 1, so that areas can still be ranked once an answer covers them all
_FEW = 0.1


class CalibrationSample(NamedTuple):
    """Labelled accounts' homes, and their held-out distributions."""

    probabilities: Singles
    lat: Floats
    lon: Floats
    least_true: Floats
    """The probability of each home being true is at least this: 1, but for those from profiles."""


@dataclass(frozen=True)
class Chooser:
    """Prefers the likeliest station, or a cell that is likely itself and has likely neighbours."""

    candidates: CandidateAreas
    radius_km: float
    slope: float = 1.0
    intercept: float = 0.0

    def calibrated_on(self, sample: CalibrationSample) -> Self:
        """Platt's scaling of the best answer's probability.

        An untrue label makes a right answer look wrong, so the share of those is fitted too.
        """
        ranked, probability, _ = self.choose(sample.probabilities, ranks=1)
        best, odds = ranked[:, 0], logit(probability[:, 0])
        error_m = distance_m(sample.lat, sample.lon, self.candidates.lat[best], self.candidates.lon[best])
        is_hit, by_chance = error_m <= self.radius_km * 1000, (self.candidates.prior @ self._covers)[best]
        sign, if_untrue = np.where(is_hit, 1, -1), np.where(is_hit, by_chance, 1 - by_chance).clip(0, 1)

        def cost(values: Floats) -> float:
            untrue = values[2] * (1 - sample.least_true)
            likelihood = (1 - untrue) * expit(sign * (values[0] * odds + values[1])) + untrue * if_untrue
            return _PRIOR_ACCOUNTS * ((values - (1, 0, 0)) ** 2).sum() - np.log(likelihood + 1e-300).sum()

        slope, intercept, _ = minimize(cost, [1, 0, 0.5], bounds=[(0.1, None), (None, None), (0, 1)]).x
        return replace(self, slope=slope, intercept=intercept)

    def choose(self, probabilities: Singles, ranks: int = RANKS) -> tuple[NDArray[np.intp], Floats, Floats]:
        """The best areas of each row in order, with the probability within the radius and that close by.

        A cell is ranked by the product of the two, and a station by its own probability.
        """
        ranked = np.empty((len(probabilities), min(ranks, len(self.candidates))), np.intp)
        (within, close), rows = np.empty((2, *ranked.shape)), np.arange(len(probabilities))
        are_cells, merit = not self.candidates.are_stations, probabilities.copy()
        if are_cells:
            sums = probabilities, probabilities @ self._covers, probabilities @ self._closeness
        for rank in range(ranked.shape[1]):
            if are_cells:
                if rank:  # the next cell of the same city is no runner-up: ask where else the home may be
                    sums = self._beyond(ranked[:, rank - 1], *sums)
                probabilities, merit = sums[0], sums[1] * sums[2]
            merit[rows[:, None], ranked[:, :rank]] = -1
            ranked[:, rank] = best = merit.argmax(axis=1)
            within[:, rank] = np.vecdot(probabilities, self._covered_by[best])
            close[:, rank] = (sums[2] if are_cells else probabilities)[rows, best]
        return ranked, within.clip(1e-6, SURE), close

    def around(self, lat: ArrayLike, lon: ArrayLike, probabilities: Singles) -> tuple[Singles, Singles]:
        """The same two probabilities for a point of each row."""
        xyz = to_xyz_m(self.candidates.lat, self.candidates.lon) / 1000
        squares = (2 * (xyz**2).sum(axis=1) - to_xyz_m(lat, lon) / 500 @ xyz.T).astype(np.float32).clip(min=0)
        return np.vecdot(probabilities, self._within(squares)), np.vecdot(probabilities, self._close(squares))

    def _beyond(
        self, answer: NDArray[np.intp], probabilities: Singles, covered: Singles, close: Singles
    ) -> tuple[Singles, Singles, Singles]:
        """The probabilities less what each row's answer covers, and the same two products of those."""
        if self._few_covered is None:
            rest = probabilities * (_KEPT - self._covered_by[answer])
            return rest, rest @ self._covers, rest @ self._closeness
        # It is far less work to multiply the few cells that are taken away.
        taken = sparse.csr_array(self._few_covered[answer].multiply(probabilities))
        return (
            _KEPT * probabilities - taken.toarray(),
            _KEPT * covered - product(taken, self._covers),
            _KEPT * close - product(taken, self._closeness),
        )

    def calibrated(self, probability: Floats) -> Floats:
        return expit(self.slope * logit(probability.clip(1e-6, SURE)) + self.intercept)

    @cached_property
    def _covers(self) -> Singles:
        """The probability that a home in the row's area is within the radius of the column's candidate."""
        return np.ascontiguousarray(self._covered_by.T)

    @cached_property
    def _covered_by(self) -> Singles:
        return self._within(self.candidates.apart_km**2)

    @cached_property
    def _few_covered(self) -> sparse.csr_array | None:
        """`_covered_by`, if an answer covers few of the areas."""
        return sparse.csr_array(self._covered_by) if self._covered_by.astype(bool).mean() < _FEW else None

    def _within(self, square_km: Singles) -> Singles:
        """From the squared distances of points by areas."""
        spread_km = self.candidates.table["spread_km"].to_numpy().astype(np.float32)
        within = (1 + np.tanh((self.radius_km - np.sqrt(square_km + spread_km**2)) / spread_km)) / 2
        # A region's people are taken to lie round its centre in a normal distribution.
        wide, radius = self.candidates.is_wide, np.float32(self.radius_km)
        variance = 4 / np.pi * spread_km[wide] ** 2
        at_centre = 1 - np.exp(-(radius**2) / variance)
        within[:, wide] = at_centre * np.exp(-square_km[:, wide] / (radius**2 + variance))
        return within.round(6)

    def _close(self, square_km: Singles) -> Singles:
        spread_km = self.candidates.table["spread_km"].to_numpy().astype(np.float32)
        return closeness(np.sqrt(square_km + (self.candidates.is_wide * spread_km) ** 2), self.radius_km)

    @cached_property
    def _closeness(self) -> Singles:
        """Cells are small where labelled accounts are many, so a cell's own probability undersells a city."""
        return np.ascontiguousarray(self._close(self.candidates.apart_km**2).T)
