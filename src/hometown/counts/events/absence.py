"""How many of a cohort are away beyond what is usual, in each zone and period.

The days before the event are placebos. Each is compared with the others as a later day is, and how far they
scatter beyond chance is an error of every figure. docs/model.md has the formulas.
"""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hometown.core.arrays import Floats
from hometown.counts.assignment import ALL, LEAST_SUPPORT
from hometown.counts.estimator import of_certain_homes
from hometown.counts.events import silence
from hometown.counts.events.cohort import MOST_USUAL_DAYS, Cohort
from hometown.counts.events.days import dated
from hometown.counts.events.recapture import Recapture, over
from hometown.counts.publisher import Publisher

_KEPT = 1 / 3
"""The usual days are thinned to this part of their hours, to learn what posting less does."""
_THINNING_ERROR = 0.25
_USUAL_SCATTER, _IMAGINED_DAYS = 0.015, 3
_USUAL_LOG_SCATTER = 0.05
_IMAGINED_ACCOUNTS = 100
_TINY = 1e-9


class Absence:
    """Tables of the cohort's zones, the whole last, by its days. `periods` weigh the days, a column each."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self._members, self._zones = cohort, cohort.members, np.append(cohort.zones, ALL)
        self._near, self._far = (cohort.sightings[name].to_numpy().astype(int) for name in ("near", "far"))
        self._at_home, self._away = cohort.by_day(self._near > 0), cohort.by_day(self._near == 0)
        self._home_days, self._away_days = self.cohort.by_zone(self._at_home), self.cohort.by_zone(self._away)

    def published(self, periods: Any, publisher: Publisher) -> pl.DataFrame:
        """The cells that may be shown: `zone`, the number of the `period`, `accounts`, `usual_share`, and
        `share` and `displaced` with their intervals. `unsettled` is how far silence widened the latter.
        """
        figures = self._compared(periods)
        figures["scatter"] = self._scatter(figures, periods)
        figures |= self._followed(periods, figures)
        zones, count = figures["share"].shape
        keys = {"zone": np.repeat(self._zones, count), "period": np.tile(np.arange(count), zones)}
        cells = pl.DataFrame(keys | {name: values.ravel() for name, values in figures.items()})
        cells = cells.filter(pl.col("seen") > 0, pl.col("usually_seen") > 0)
        seen, share = pl.col("seen"), pl.col("share")
        cells = of_certain_homes(cells, share * seen, seen, pl.col("variance") * seen**2)
        cells = publisher.rounded(cells).filter(
            publisher.can_show("all_accounts"), pl.col("all_accounts") > 0
        )
        usual = publisher.usual_share(
            *cells.select("usual_share", pl.min_horizontal("all_accounts", "usually_seen")).to_numpy().T
        )
        cells = publisher.with_proportion(cells, "share").with_columns(
            usual_share=pl.Series(usual, nan_to_null=True)
        )
        cells = silence.with_readings(publisher.with_excess(cells, "displaced"), publisher)
        return cells.select(
            "zone",
            "period",
            "^share.*$",
            "usual_share",
            "^displaced.*$",
            "unsettled",
            accounts="all_accounts",
        )

    def of_the_whole(self, periods: Any) -> tuple[Floats, Floats]:
        """In each period, the part of those seen that is away beyond the usual, and its standard error."""
        figures = self._compared(periods)
        error = np.sqrt(
            figures["variance"] + figures["usual_variance"] + self._scatter(figures, periods) ** 2
        )
        return figures["excess"][-1], over(error, 1 - figures["usual_share"])[-1]

    @cached_property
    def _usual_days(self) -> Floats:
        """For each day, a column of weights for the other usual days that stand for it.

        They are all days, those that are days off or not as it is, or those of its weekday: whichever
        foretells the placebos best.
        """
        cohort = self.cohort
        is_off = np.array([cohort.days_off.holds(day) for day in dated(cohort.days, cohort.event)])
        others = cohort.is_usual[:, None] * (1 - np.eye(len(is_off)))
        alike = others * np.where(is_off[:, None] == is_off, 1, 1e-3)
        weekly = alike * np.where((cohort.days[:, None] - cohort.days) % 7 == 0, 1, 1e-3)
        away, seen = self._away_days[-1], self._away_days[-1] + self._home_days[-1]

        def misfit(weights: Floats) -> float:
            gaps = away - seen * over(away @ weights, seen @ weights)
            return float(over(gaps**2, seen)[cohort.is_usual].sum().round(6))

        best = min((others, alike, weekly), key=misfit)
        return over(best, best.sum(axis=0))

    @cached_property
    def _routine(self) -> tuple[Floats, Floats]:
        """For each zone and day, those who would be seen only away had nobody left, and its standard error.

        Whoever posts less is more often seen only at work. How much those at home post on the day shows in
        how many of them post from there twice, and thinning the usual days shows what follows from that.
        """
        cohort, near, far, lost = self.cohort, self._near, self._far, 1 - _KEPT
        usual = cohort.is_usual[cohort.sightings["day"].to_numpy()]
        home, away, twice = (
            ((1 - lost**near)[usual].sum(), (near > 0)[usual].sum()),
            ((lost**near - lost ** (near + far))[usual].sum(), (near == 0)[usual].sum()),
            ((1 - lost**near - near * _KEPT * lost ** (near - 1.0))[usual].sum(), (near > 1)[usual].sum()),
        )
        odds, twice_rate = over(np.add(away, 0.5), home), over(np.array(twice), home)
        twice_days, weights = self.cohort.by_zone(cohort.by_day(near > 1)), self._usual_days
        usual_home = self._home_days @ weights
        fewer = self._home_days * over(twice_days @ weights, usual_home) - twice_days
        pooled = self._home_days + _IMAGINED_ACCOUNTS
        span = max(twice_rate[1] - twice_rate[0], _TINY)
        thinning = (fewer + _IMAGINED_ACCOUNTS * over(fewer[-1], self._home_days[-1])) / pooled / span
        noise = twice_rate[1] * (1 - twice_rate[1]) / np.minimum(pooled, self._home_days[-1] + 1) / span**2
        is_real = -np.expm1(-0.5 * over(thinning**2, noise))
        # The more post twice already, the more posting it takes to raise that part.
        thinning *= np.sqrt((1 - twice_rate[0]) / (1 - twice_rate[1] + thinning * span).clip(0.1))
        thinning, rise = (thinning * is_real).clip(-3, 1.5), np.log(odds[0] / odds[1])
        routine = self._home_days * over(self._away_days @ weights, usual_home) * np.exp(rise * thinning)
        return routine, routine * abs(rise) * np.sqrt(
            np.minimum(noise * is_real, 1) + (_THINNING_ERROR * thinning) ** 2
        )

    def _compared(self, periods: Any) -> dict[str, Floats]:
        """Each zone and period beside what is usual, if leavers and stayers post alike."""
        home, away, weights = self._home_days @ periods, self._away_days @ periods, self._usual_days @ periods
        sightings, usual_home, usual_away = home + away, self._home_days @ weights, self._away_days @ weights
        usual = over(usual_away, usual_home + usual_away)
        routine, routine_error = (days @ periods for days in self._routine)
        excess = over(away - routine, sightings).clip(-over(usual, 1 - usual))
        share, plain = usual + (1 - usual) * excess, over(away, sightings)

        # An account's days are alike, so each account is one draw.
        own_away = self._away @ periods
        own_seen = own_away + self._at_home @ periods
        squares = [
            self.cohort.by_zone(one * other)
            for one, other in ((own_away, own_away), (own_away, own_seen), (own_seen, own_seen))
        ]
        spread = (squares[0] - 2 * plain * squares[1] + plain**2 * squares[2]).clip(0)
        accounts, lengths = self.cohort.by_zone(own_seen > 0), periods.sum(axis=0)
        is_counted = (self._members >= LEAST_SUPPORT).astype(float)
        usual_sightings = over((usual_home + usual_away) * lengths, np.square(weights).sum(axis=0))
        return {
            "seen": accounts,
            "evidence": (is_counted @ (own_seen > 0)).toarray(),
            "usually_seen": over(usual_home + usual_away, lengths),
            "weight": over(accounts * lengths, sightings).clip(1),
            "size": over(sightings**2, squares[2]),
            "share": share,
            "usual_share": usual,
            "excess": excess,
            "variance": over(spread, sightings**2) * np.square(over(1 - share, 1 - plain).clip(0.5, 2)),
            "usual_variance": over((1 - excess) ** 2 * usual * (1 - usual), usual_sightings)
            + ((1 - usual) * over(routine_error, sightings)) ** 2,
            "level": np.log((sightings + 0.5) / (usual_home + usual_away + 0.5)),
        }

    @cached_property
    def _placebos(self) -> dict[str, Floats]:
        from scipy.sparse import eye_array

        periods = eye_array(len(self.cohort.days), format="csr")[:, self.cohort.is_usual]
        figures = self._compared(periods)
        return figures | self._recapture.measures(periods, figures["size"])

    def _beyond_chance(self, gaps: Floats, variances: Floats, usual: float) -> Floats:
        """A column of the placebos' variance that chance does not explain. No zone's is under the whole's."""
        weights = (self._placebos["seen"] > 0) / (variances + usual**2) ** 2
        of_zones, of_all = (
            over((weights[rows] * (gaps**2 - variances)[rows]).sum(), weights[rows].sum()).clip(0)
            for rows in (slice(-1), slice(-1, None))
        )
        found, days = np.append(np.full(len(gaps) - 1, max(of_zones, of_all)), of_all), gaps.shape[1]
        return ((days * found + _IMAGINED_DAYS * usual**2) / (days + _IMAGINED_DAYS))[:, None]

    def _scatter(self, figures: dict[str, Floats], periods: Any) -> Floats:
        """The standard error of a share that days' own ways add. What is usual drifts as the days pass."""
        placebos, cohort = self._placebos, self.cohort
        usual = (placebos["usual_share"] * placebos["seen"] + 0.5) / (placebos["seen"] + 1)
        chance = over(usual * (1 - usual), placebos["seen"]) + placebos["usual_variance"]
        variance = self._beyond_chance(placebos["share"] - placebos["usual_share"], chance, _USUAL_SCATTER)
        drift = over(cohort.days.clip(0) @ periods, periods.sum(axis=0)) / MOST_USUAL_DAYS
        return np.sqrt(variance * (1 + drift)) * (1 - figures["excess"].clip(0))

    @cached_property
    def _recapture(self) -> Recapture:
        return Recapture.of(self.cohort, self._at_home, self._away, self._routine[0])

    def _followed(self, periods: Any, figures: dict[str, Floats]) -> dict[str, Floats]:
        """What `silence` needs, each with an error that allows for the placebos' scatter."""
        placebos, found = self._placebos, self._recapture.measures(periods, figures["size"])
        more = {
            name: self._beyond_chance(placebos[name], placebos[f"{name}_variance"], _USUAL_LOG_SCATTER)
            for name in ("level", "stayers")
        }
        more["leavers"] = more["stayers"]
        errors = {f"{name}_error": np.sqrt(found.pop(f"{name}_variance") + more[name]) for name in more}
        return found | errors
