"""Inputs that only models stored by release 0.1 name. They tell how someone posts, not where they live."""

import numpy as np

from hometown.places.candidates import CandidatePlaces
from hometown.places.features import Features
from hometown.places.work_features import quick_moves

_LOG_HOURS = (32 * np.log1p(np.arange(1_000))).round() / 32


def posting_features(candidates: CandidatePlaces) -> Features:
    """A column for each, a row for each candidate place."""
    counts, steps = candidates.counts, candidates.visits.steps()
    visits, days, account_visits = counts.here("visits"), counts.here("days"), counts.total("visits")
    stays, (departures, arrivals) = counts.tally(np.flatnonzero(steps.is_stay)), quick_moves(counts)
    silences = np.where(steps.in_account, _LOG_HOURS.take(steps.hours, mode="clip"), 0)
    before, after = (counts.tally(end, silences) for end in (slice(1, None), slice(None, -1)))
    usual_silence = counts.account_tally(np.append(0, silences)) / account_visits * visits
    return {
        # The log of the posts in a visit. Read as it was, any burst made such a model deny a home.
        "repeats": np.zeros_like(visits),
        "account_visits": np.log(account_visits),
        "account_days": np.log(counts.of_account(counts.raw.active_days)),
        "account_places": np.log(counts.of_account(np.diff(candidates.visits.place_starts))),
        "return_rate": (visits - days - stays) / (days + 1),
        "stay_rate": stays / (visits + 1),
        "quick_arrival_rate": arrivals / (visits + 1),
        "quick_departure_rate": departures / (visits + 1),
        "silence_before": (before - usual_silence) / (visits + 2),
        "silence_after": (after - usual_silence) / (visits + 2),
    }
