"""What the ranker of work places takes besides the features of homes."""

import numpy as np

from hometown.core.arrays import Singles
from hometown.places.features import Features, PlaceCounts


def describe_work(counts: PlaceCounts) -> Features:
    """People come to work on most weekdays, stay for hours, and keep away at weekends."""
    visits, weekdays = counts.here("visits"), counts.here("by_weekday")[:5]
    office, weekend = counts.here("office_visits"), counts.here("weekend_visits")
    departures, arrivals = quick_moves(counts)
    features = {
        "workdays": np.log1p(weekdays.sum(axis=0)),
        "every_workday": np.log1p(weekdays.min(axis=0)),
        "office_visits": np.log1p(office),
        "office_lead": np.log1p(np.maximum(office - 2.5 * weekend, 0)),
        "weekday_odds": np.log((visits - weekend + 2.5) / (weekend + 1)),
        "soon_left": (departures + 0.3) / (visits + 1),
        "soon_reached": (arrivals + 0.3) / (visits + 1),
    }
    for name in ("workdays", "office_visits", "office_lead"):
        features[f"{name}_behind_best"] = counts.best(features[name]) - features[name]
    return features


def quick_moves(counts: PlaceCounts) -> tuple[Singles, Singles]:
    """Each candidate's departures and arrivals within two clock hours of a post elsewhere."""
    steps = counts.visits.steps()
    left = np.flatnonzero(steps.is_move & (steps.hours <= 2))
    return counts.tally(left), counts.tally(left + 1)
