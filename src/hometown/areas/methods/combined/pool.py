"""The posterior over the candidate areas: every kind of evidence, weighted as held-out labels showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, arrays_under, under
from hometown.areas.evidence import Evidence
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.mentions import Mentions
from hometown.areas.evidence.place_names import PlaceNames
from hometown.areas.evidence.profile import Profile
from hometown.areas.evidence.weather import Weather
from hometown.areas.evidence.words import Words
from hometown.areas.methods.combined.choice import CalibrationSample
from hometown.areas.methods.combined.claims import PRIOR
from hometown.core.arrays import Arrays, Bools, Singles
from hometown.core.messages import warn

KINDS: Sequence[type[Evidence]] = (Geotags, Profile, PlaceNames, Words, Mentions, Weather)
OWN_KINDS = (Geotags.name, Profile.name)
"""The kinds in which an account itself says where it is. They mean something without training."""
_CONTACT_SCORES = 4  # the first scores of `Mentions`


class AreaPosterior(NamedTuple):
    """What is thought of a batch of accounts."""

    probabilities: Singles
    contributions: dict[str, Singles]
    """Each kind's weighted score, less its mean under the prior."""
    informed: Bools
    """The account has evidence of some kind."""
    unfitted: Bools
    """It has one of the pool's `unfitted` kinds, so the prior's weight and calibration do not hold."""
    learned: Singles
    """The sum of the contributions of words, mentions and weather."""
    contacts: Singles
    """As `Pool.contacts`."""
    prior: Singles

    def moved(self) -> Singles:
        """The share of the prior that each account's words, mentions and weather alone would move."""
        return np.abs(softmax(np.log(self.prior) + self.learned) - self.prior).sum(axis=1) / 2

    def ties(self) -> Singles:
        """Each account's `ties`."""
        return ties(self.learned, self.contacts, self.prior)

    def deciding_kind(self, best: NDArray[np.intp]) -> NDArray[np.str_]:
        """The kind that favours each account's answer most; the prior where none does to speak of."""
        rows = np.arange(len(best))
        support = [np.full(len(best), 0.1), *(scores[rows, best] for scores in self.contributions.values())]
        return np.array([PRIOR, *self.contributions])[np.argmax(support, axis=0)]


@dataclass(frozen=True)
class Pool:
    """A log-linear pool of the prior and the kinds of evidence."""

    candidates: CandidateAreas
    kinds: Mapping[str, Evidence]
    weights: Mapping[str, Singles]
    sample: CalibrationSample
    """Kept so that the probability can be calibrated for any radius."""
    unfitted: Sequence[str] = ()
    """The `OWN_KINDS` whose weights the labelled accounts could not test."""
    ties: Singles | None = None
    """A sample of the labelled accounts' ties to their region, to compare other accounts with."""

    def posterior(self, batch: AccountBatch) -> AreaPosterior:
        prior, accounts = self.candidates.prior, len(batch.users)
        contributions, informed, unfitted = {}, np.zeros(accounts, bool), np.zeros(accounts, bool)
        contacts = self.contacts((), accounts)
        for name, kind in self.kinds.items():
            views = kind.scores(batch)
            if name == Mentions.name:
                contacts = self.contacts(views, accounts)
            has_kind = np.any([view.any(axis=1) for view in views], axis=0)
            if has_kind.any():
                contributions[name] = self.contribution(name, views)
                informed |= has_kind
                unfitted |= has_kind & (name in self.unfitted)
        learned = self.learned(contributions, accounts)
        prior_weight = np.where(unfitted, np.float32(1), self.weights[PRIOR])[:, None]
        total = prior_weight * np.log(prior)
        for part in (learned, *(contributions[name] for name in OWN_KINDS if name in contributions)):
            total += part
        return AreaPosterior(softmax(total), contributions, informed, unfitted, learned, contacts, prior)

    def contribution(self, name: str, views: Sequence[Singles] | Singles) -> Singles:
        """A kind's weighted score, less its mean under the prior."""
        weighted = weighted_sum(views, self.weights[name])
        weighted -= np.vecdot(weighted, self.candidates.prior)[:, None]
        return weighted

    def contacts(self, mentions: Sequence[Singles] | Singles, accounts: int) -> Singles:
        """A column for each score of the labelled contacts: its mean under the prior."""
        means = np.zeros((accounts, _CONTACT_SCORES), np.float32)
        for column, view in enumerate(mentions[:_CONTACT_SCORES]):
            means[:, column] = np.vecdot(view, self.candidates.prior)
        return means

    def learned(self, contributions: Mapping[str, Singles], accounts: int) -> Singles:
        """The sum of those that are not the account's own word for where it lives."""
        total = np.zeros((accounts, len(self.candidates)), np.float32)
        for name in (name for name in contributions if name not in OWN_KINDS):
            total += contributions[name]
        return total

    def save(self) -> Saved:
        weights = {name: values.tolist() for name, values in self.weights.items()}
        settings: dict[str, Any] = {"weights": weights, "unfitted": list(self.unfitted)}
        arrays: Arrays = {
            "chances": self.sample.probabilities.astype(np.float16),
            "lat": self.sample.lat,
            "lon": self.sample.lon,
            "least_true": self.sample.least_true,
        }
        if self.ties is not None:
            arrays["ties"] = self.ties
        for name, kind in self.kinds.items():
            settings[name], own = kind.save()
            arrays |= under(name, own)
        return Saved(settings, arrays)

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        settings, arrays = saved
        if context.weather is not None and Weather.name not in settings:
            warn("This model learned nothing from the weather, so the records are not used.")
        kinds = {}
        for kind in KINDS:
            own = arrays_under(arrays, kind.name)
            if kind.name in settings and (loaded := kind.load(Saved(settings[kind.name], own), context)):
                kinds[kind.name] = loaded
        weights = {name: np.array(values, np.float32) for name, values in settings["weights"].items()}
        least_true = arrays.get("least_true", np.ones_like(arrays["lat"]))
        sample = CalibrationSample(
            arrays["chances"].astype(np.float32), arrays["lat"], arrays["lon"], least_true
        )
        return cls(
            context.candidates, kinds, weights, sample, settings.get("unfitted", ()), arrays.get("ties")
        )


def weighted_sum(views: Sequence[Singles] | Singles, weights: Singles) -> Singles:
    """The sum of each matrix times its weight."""
    total = weights[0] * views[0]
    for view, weight in zip(views[1:], weights[1:], strict=True):
        total += weight * view
    return total


def softmax(scores: Singles) -> Singles:
    """Each row as probabilities."""
    # The floor keeps products clear of subnormal numbers, which processors handle a hundred times slower.
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, -40, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def ties(learned: Singles, contacts: Singles, prior: Singles) -> Singles:
    """Signs that an account is like the labelled ones: how sharply it fits some area, and its contacts."""
    top = learned.max(axis=1)
    # Unlike `@`, `vecdot` rounds a row alike whichever others share its batch.
    log_bayes_factor = top + np.log(np.vecdot(np.exp((learned - top[:, None]).clip(min=-40)), prior))
    return np.column_stack([log_bayes_factor, contacts])
