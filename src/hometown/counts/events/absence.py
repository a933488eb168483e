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
from hometown.counts.events.recapture import Recapture, over
from hometown.counts.events.routine import find_routine, usual_weights
from hometown.counts.publisher import Publisher

_USUAL_SCATTER, _IMAGINED_DAYS = 0.015, 3
_USUAL_LOG_SCATTER = 0.05


class Absence:
    """Tables of the cohort's zones, the whole last, by its days. `periods` weigh the days, a column each."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self._members, self._zones = cohort, cohort.members, np.append(cohort.zones, ALL)
        is_home = cohort.sightings["near"].to_numpy() > 0
        self._at_home, self._away = cohort.by_day(is_home), cohort.by_day(~is_home)
        self._home_days, self._away_days = cohort.by_zone(self._at_home), cohort.by_zone(self._away)
        self._usual_days = usual_weights(cohort, self._home_days[-1], self._away_days[-1])
        self._routine = find_routine(cohort, self._home_days, self._away_days, self._usual_days)

    def published(self, periods: Any, publisher: Publisher) -> pl.DataFrame:
        """The cells that may be shown, by `zone` and the number of the `period`.

        Beside the published columns, `unsettled` is how far silence widened the interval of `displaced`.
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
        return Recapture.of(self.cohort, self._at_home, self._away, self._routine.away)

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
