"""The features by which the default ranker tells homes and work places.

None is geometric, and none that new models take says how often an account posts. Stored models name their
features, so a feature whose meaning changes needs a new name beside the old.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hometown.core.arrays import Ints, Singles
from hometown.core.kernels import kernel, natural
from hometown.places.visit_counts import count_visits
from hometown.places.visitor_grid import VisitorCounts, VisitorGrid
from hometown.places.visits import PlaceVisits

Features = dict[str, Singles]

_DAY_PARTS = ("dawn", "early", "morning", "noon", "afternoon", "evening", "late", "night")
"""Three hours each, from 03:00 on."""

_USUAL_LOG_VISITS = 3.0
_TRAINED_LOG_VISITS = (2.0, 4.5)
_FEW_ACCOUNTS = 10
_USUAL_NIGHT_RATE, _FEW_NIGHTS_RATE = 0.2, 0.04


class PlaceCounts:
    """Visit counts by name, for each candidate place (`here`) and for its whole account (`total`)."""

    def __init__(self, visits: PlaceVisits, *, most_places: int) -> None:
        self.visits, self.raw = visits, count_visits(visits, most_places=most_places)
        self.sizes = np.diff(self.raw.starts)

    def here(self, name: str) -> Singles:
        return self.raw.at_place[name]

    def total(self, name: str) -> Singles:
        return self.of_account(self.raw.totals[name])

    def share(self, name: str) -> Singles:
        """The place's part of the account's count; 0 if that is 0."""
        return self.here(name) / self.of_account(np.maximum(self.raw.totals[name], 1))

    def of_account(self, values: NDArray[Any]) -> Singles:
        """Repeat each account's value for its candidates."""
        return values.astype(np.float32, copy=False).take(self.accounts, axis=-1)

    def best(self, values: Singles) -> Singles:
        """For each candidate, the highest value among its account's."""
        return _over_accounts(values, self.raw.starts, True)

    def sum(self, values: Singles) -> Singles:
        """For each candidate, the sum over its account's."""
        return _over_accounts(values, self.raw.starts, False)

    def count_among(self, visits: Ints | slice, weights: NDArray[Any] | None = None) -> Singles:
        """How many of some visits each candidate has, or the sum of their weights."""
        sums = np.bincount(self._visited[visits], weights, len(self.visits.lat))
        return sums[self.raw.places].astype(np.float32)

    @cached_property
    def accounts(self) -> Ints:
        """The account of each candidate."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _visited(self) -> Ints:
        return self.visits.place_indices


@kernel
def _over_accounts(values: Singles, starts: Ints, takes_best: bool) -> Singles:
    result = np.empty(len(values), np.float32)
    for account in range(len(starts) - 1):
        first, end = natural(starts[account]), natural(starts[account + 1])
        summary = np.float32(-np.inf if takes_best else 0)
        for row in range(first, end):
            summary = max(summary, values[row]) if takes_best else summary + values[row]
        for row in range(first, end):
            result[row] = summary
    return result


def describe_home(counts: PlaceCounts, visitors: VisitorCounts, visitor_grid: VisitorGrid) -> Features:
    """A column for each feature, a row for each candidate place."""
    features = {
        **_amounts(counts, visitor_grid),
        **_persistence(counts),
        **_clock(counts),
        **_daily_round(counts),
        **_nights(counts),
        **_days_off(counts),
        **_visitors(counts, visitors),
    }
    compared = ("visits", "weeks", "hour_entropy", "own_share", "closes", "opens", "nights")
    return features | _behind_best(counts, features, *compared, "own_nights", "own_days", "days_off")


def _behind_best(counts: PlaceCounts, features: Features, *names: str) -> Features:
    """How far each candidate is from its account's highest value of some features."""
    return {f"{name}_behind_best": counts.best(features[name]) - features[name] for name in names}


def _amounts(counts: PlaceCounts, visitor_grid: VisitorGrid) -> Features:
    visits = counts.here("visits")
    log_visits = visitor_grid.log_visits / 1_000 + _USUAL_LOG_VISITS * _FEW_ACCOUNTS
    corpus_visits = log_visits / (visitor_grid.accounts + _FEW_ACCOUNTS)
    night_rate = (visitor_grid.night_visits + 100 * _USUAL_NIGHT_RATE) / (visitor_grid.visits + 100)
    return {
        # No nights say nothing in a corpus that was collected only by day.
        "daytime_corpus": np.full_like(visits, max(1 - night_rate / _FEW_NIGHTS_RATE, 0)),
        # Many visits say less in a corpus where everyone has many.
        "corpus_visits": np.full_like(visits, np.clip(corpus_visits, *_TRAINED_LOG_VISITS)),
        "visits": np.log(visits),
        "visit_share": counts.share("visits"),
        "days": np.log(counts.here("days")),
        "day_share": counts.here("days") / counts.of_account(counts.raw.active_days),
    }


def _persistence(counts: PlaceCounts) -> Features:
    """Home is there all along; a holiday is not."""
    span = counts.here("last_day") - counts.here("first_day") + 1
    visit_span = counts.here("last_visit") - counts.here("first_visit") + 1
    return {
        "weeks": np.log(counts.here("weeks")),
        "week_share": counts.here("weeks") / counts.of_account(counts.raw.active_weeks),
        "months": np.log(counts.here("months")),
        "span_share": span / counts.of_account(counts.raw.days_spanned),
        "visit_span_share": visit_span / counts.total("visits"),
    }


def _sum_of_products(rows: Singles, others: Singles) -> Singles:
    return np.einsum("ij,ij->j", rows, others)


def _entropy(counts: Singles) -> Singles:
    """Of each column of whole numbers."""
    total, logs = counts.sum(axis=0), np.maximum(counts, 1)
    return np.log(total) - _sum_of_products(counts, np.log(logs, out=logs)) / total


def _clock(counts: PlaceCounts) -> Features:
    """People post from home at all hours and on all days, and elsewhere at set ones."""
    visits, by_hour = counts.here("visits"), counts.here("by_hour")
    account_by_hour, account_visits = counts.raw.totals["by_hour"], counts.raw.totals["visits"]
    by_part = by_hour.reshape(len(_DAY_PARTS), 3, -1).sum(axis=1)
    account_by_part = account_by_hour.reshape(len(_DAY_PARTS), 3, -1).sum(axis=1)
    at_weekends = counts.here("by_weekend_part")
    on_weekdays = by_part - at_weekends
    usual = counts.of_account((account_by_part + 0.25) / (account_visits + 2))
    profile = (by_part + 2 * usual) / (visits + 2)
    neg_log_hour_share = counts.of_account(-np.log((account_by_hour + 0.5) / (account_visits + 12)))
    log_ratio = np.log(profile / usual)
    thirds = [by_part[:3].sum(axis=0), by_part[3:5].sum(axis=0), by_part[5:].sum(axis=0)]
    rates, shares = np.sqrt(by_part / (visits + 1)), by_part / counts.of_account(account_by_part + 1)
    return {
        "hour_entropy": _entropy(by_hour),
        "part_entropy": _entropy(by_part),
        "week_entropy": _entropy(np.vstack([on_weekdays, at_weekends])),
        "rare_hours": _sum_of_products(by_hour, neg_log_hour_share) / visits,
        "weeknights": np.log1p(on_weekdays[0] + on_weekdays[-1]),
        "weekend_mornings": np.log1p(at_weekends[1] + at_weekends[2]),
        "round_the_clock": np.log1p(np.minimum.reduce(thirds)),
        "weekday_entropy": _entropy(counts.here("by_weekday")),
        "unlike_account": _sum_of_products(profile, log_ratio),
        "misses_account": -_sum_of_products(usual, log_ratio),
        "weekend_rate": (counts.here("weekend_visits") + 0.6) / (visits + 2),
        "weekend_share": counts.share("weekend_visits"),
        "office_rate": (counts.here("office_visits") + 0.6) / (visits + 2),
        **{f"{part}_rate": row for part, row in zip(_DAY_PARTS, rates, strict=True)},
        **{f"{part}_share": row for part, row in zip(_DAY_PARTS, shares, strict=True)},
    }


def _daily_round(counts: PlaceCounts) -> Features:
    """Days open and close at home."""
    days = counts.here("days")
    busy_days = days - counts.here("only_place")
    return {
        "opens": np.log1p(counts.here("opens")),
        "closes": np.log1p(counts.here("closes")),
        "open_rate": (counts.here("opens") + 0.4) / (busy_days + 1),
        "close_rate": (counts.here("closes") + 0.4) / (busy_days + 1),
        "only_place_rate": counts.here("only_place") / (days + 1),
        "day_end_share": counts.share("day_ends"),
        "weekend_day_end_share": counts.share("weekend_day_ends"),
        "overnights": np.log1p(counts.here("overnights")),
        "overnight_rate": counts.here("overnights") / (counts.here("mornings_after") + 1),
    }


def _nights(counts: PlaceCounts) -> Features:
    """Counted in nights and days, which no rate of posting inflates."""
    nights, days, account_nights = counts.here("nights"), counts.here("days"), counts.total("nights")
    return {
        "nights": np.log1p(nights),
        "night_lead": (2 * nights - account_nights) / (account_nights + 2),
        "nights_a_day": nights / (days + 1),
    }


def _days_off(counts: PlaceCounts) -> Features:
    """Whatever hours someone works, on some days of the week they do not, and are still at home."""
    here, days = counts.here("by_weekday"), counts.here("days")
    expected = (
        counts.of_account(counts.raw.totals["by_weekday"] / np.maximum(counts.raw.totals["days"], 1)) * days
    )
    in_pairs = (here + np.roll(here, 1, axis=0) + 1) / (expected + np.roll(expected, 1, axis=0) + 1)
    return {
        "day_off": np.log(((here + 1) / (expected + 1)).min(axis=0)),
        "days_off": np.log(in_pairs.min(axis=0)),
    }


def _visitors(counts: PlaceCounts, visitors: VisitorCounts) -> Features:
    """Few others come to a home, and those come often and late. In a dense corpus some pass by everywhere."""
    visits, here, beside = counts.here("visits"), visitors.here, visitors.beside
    excess = {
        kind: np.maximum(here[kind] - 2 * beside[kind], 0) / (1 + beside["accounts"] / 8) for kind in here
    }
    others = np.log1p(excess["accounts"])
    square, district = np.log1p(here["accounts"]), np.log1p(beside["accounts"])

    def usual(values: Singles) -> Singles:
        return counts.sum(values) / counts.of_account(counts.sizes)

    return {
        "others": others,
        "usual_others": usual(others),
        "busier_district": district - usual(district),
        "busier_square": square - usual(square),
        "passers": np.log1p(excess["passers"]),
        "regulars": np.log1p(here["regulars"] / (1 + 2 * beside["regulars"])),
        "passers_beside_usual": excess["passers"] / (1 + excess["passers"] + usual(excess["passers"])),
        "sleepers": np.log1p(excess["sleepers"]),
        "sleeper_share": here["sleepers"] / (here["accounts"] + 2),
        "guests_a_sleeper": np.log1p(
            np.maximum(excess["accounts"] - here["sleepers"], 0) / (1 + here["sleepers"])
        ),
        "own_nights": np.log1p(counts.here("nights") / (1 + excess["accounts"] / 4)),
        "own_days": np.log1p(counts.here("days") / (1 + excess["accounts"] / 4)),
        "own_share": visits / (visits + 1 + excess["visits"]),
        "others_office_rate": (here["office_visits"] + 1.4) / (here["visits"] + 5),
        "others_night_rate": (here["night_visits"] + 0.8) / (here["visits"] + 5),
    }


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
    return features | _behind_best(counts, features, "workdays", "office_visits", "office_lead")


def quick_moves(counts: PlaceCounts) -> tuple[Singles, Singles]:
    """Each candidate's departures and arrivals within two clock hours of a post elsewhere."""
    steps = counts.visits.steps()
    left = np.flatnonzero(steps.is_move & (steps.hours <= 2))
    return counts.count_among(left), counts.count_among(left + 1)


def describe_posting(counts: PlaceCounts) -> Features:
    """Features that only models stored by release 0.1 name. They tell how someone posts."""
    steps, log_hours = counts.visits.steps(), (32 * np.log1p(np.arange(1_000))).round() / 32
    visits, days, account_visits = counts.here("visits"), counts.here("days"), counts.total("visits")
    stays, (departures, arrivals) = counts.count_among(np.flatnonzero(steps.is_stay)), quick_moves(counts)
    silences = np.where(steps.in_account, log_hours.take(steps.hours, mode="clip"), 0)
    before, after = (counts.count_among(end, silences) for end in (slice(1, None), slice(None, -1)))
    account_silence = np.diff(np.append([0, 0], silences.cumsum())[counts.visits.starts])
    usual_silence = counts.of_account(account_silence) / account_visits * visits
    return {
        # The log of the posts in a visit. Read as it was, any burst made such a model deny a home.
        "repeats": np.zeros_like(visits),
        "account_visits": np.log(account_visits),
        "account_days": np.log(counts.of_account(counts.raw.active_days)),
        "account_places": np.log(counts.of_account(np.diff(counts.visits.place_starts))),
        "return_rate": (visits - days - stays) / (days + 1),
        "stay_rate": stays / (visits + 1),
        "quick_arrival_rate": arrivals / (visits + 1),
        "quick_departure_rate": departures / (visits + 1),
        "silence_before": (before - usual_silence) / (visits + 2),
        "silence_after": (after - usual_silence) / (visits + 2),
    }
