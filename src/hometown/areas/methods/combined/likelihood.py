"""How well each area explains an account's words, mentions and weather, as held-out labels showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hometown.areas import evidence
from hometown.areas.accounts import AccountBatch
from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, arrays_under, under
from hometown.areas.evidence import Evidence, Signs
from hometown.areas.evidence.known import KnownHomes
from hometown.areas.evidence.own_word import OwnWord
from hometown.areas.evidence.place_names import PlaceNames
from hometown.areas.evidence.weather import Weather
from hometown.areas.methods.combined.choice import CalibrationSample
from hometown.core.arrays import Arrays, Bools, Floats, Ints, Singles
from hometown.core.messages import warn

PRIOR = "prior"
FIT = "fit"
"""The name of one more sign: how far the evidence favours some areas over others."""
MISLEADING = 0.02
"""The share of accounts whose posts may be taken to say nothing, so that no area is ever ruled out."""

_LEAST_MOVED = 0.15  # of the prior
_SPARSE = ("data", "indices", "indptr")


class Likelihood(NamedTuple):
    """Of a batch of accounts."""

    ratios: Singles
    """Accounts by areas: how much likelier the evidence is there than among all labelled accounts."""
    contributions: dict[str, Singles]
    """Each kind's weighted score, less its mean under the labels' mix."""
    signs: dict[str, Signs]
    informed: Bools
    """The account has a score of some kind."""

    @property
    def is_telling(self) -> Bools:
        """Whether each account's posts favour some areas to speak of, or tie it to them all."""
        return np.sum([signs.local for signs in self.signs.values()], axis=0) >= _LEAST_MOVED**2

    def deciding_kind(self, best: NDArray[np.intp]) -> NDArray[np.str_]:
        """The kind that favours each account's answer most; the prior where none does to speak of."""
        rows = np.arange(len(best))
        support = [np.full(len(best), 0.1), *(scores[rows, best] for scores in self.contributions.values())]
        return np.array([PRIOR, *self.contributions])[np.argmax(support, axis=0)]


class Sample(NamedTuple):
    """Some labelled accounts, each judged as if it had no label. Other accounts are compared with them."""

    ratios: Singles
    signs: Mapping[str, Signs]
    activity: Ints
    areas: csr_array
    """Accounts by areas: the share of the label's people in each."""
    lat: Floats
    lon: Floats
    """NaN for a label that is no point."""
    least_true: Floats
    """The probability of each label being true is at least this: 1, but for an account's own word."""

    def at_points(self, candidates: CandidateAreas) -> CalibrationSample:
        """Those with a point and some evidence, each with its distribution under the other labels' mix."""
        rows = np.flatnonzero(~np.isnan(self.lat) & (np.ptp(self.ratios, axis=1) > 0))
        # A cell with one labelled account would not exist without it.
        others = candidates.residents - self.areas[rows].astype(np.float32).toarray()
        is_alone = (others < 1) & (others < candidates.residents) & (not candidates.are_stations)
        probabilities = self.ratios[rows] * np.where(is_alone, np.float32(1e-6), others)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return CalibrationSample(probabilities, self.lat[rows], self.lon[rows], self.least_true[rows])


@dataclass(frozen=True)
class Trained:
    """All that was learnt from the labels. None of it depends on the mix of places in another corpus."""

    candidates: CandidateAreas
    kinds: Mapping[str, Evidence]
    weights: Mapping[str, Singles]
    offsets: Singles
    """What makes the ratios of each area average 1 among the labelled accounts."""
    sample: Sample

    def likelihood(self, batch: AccountBatch) -> Likelihood:
        contributions, informed = {}, np.zeros(len(batch.users), bool)
        for name, kind in self.kinds.items():
            if views := kind.scores(batch):
                has_kind = np.any([view.any(axis=1) for view in views], axis=0)
                if has_kind.any():
                    contributions[name] = contribution(views, self.weights[name], self.candidates.prior)
                    informed |= has_kind
        total = np.zeros((len(informed), len(self.candidates)), np.float32)
        for part in contributions.values():
            total += part
        ratios = as_ratios(total, self.offsets, self.candidates.prior)
        signs = {name: given for name, kind in self.kinds.items() if (given := kind.signs(batch))}
        return Likelihood(ratios, contributions, signs | {FIT: fit_signs(ratios, self.candidates)}, informed)

    def save(self) -> Saved:
        settings: dict[str, Any] = {"weights": {name: one.tolist() for name, one in self.weights.items()}}
        sample = self.sample
        arrays: Arrays = {
            "offsets": self.offsets,
            "ratios": sample.ratios.astype(np.float16),
            **under("signs", {name: np.array(signs, np.float32) for name, signs in sample.signs.items()}),
            **under("areas", {name: getattr(sample.areas, name) for name in _SPARSE}),
            "activity": sample.activity,
            "lat": sample.lat,
            "lon": sample.lon,
            "least_true": sample.least_true,
        }
        for name, kind in self.kinds.items():
            settings[name], own = kind.save()
            arrays |= under(name, own)
        return Saved(settings, arrays)

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        settings, arrays = saved if "chances" not in saved.arrays else _migrated(saved, context.candidates)
        if context.weather is not None and Weather.name not in settings:
            warn("This model learned nothing from the weather, so the records are not used.")
        kinds = {}
        for kind in evidence.kinds():
            own = arrays_under(arrays, kind.name)
            # An account's own word needs no training, so it counts even if the model never met that kind.
            is_ready = kind.name in settings or issubclass(kind, OwnWord)
            if is_ready and (loaded := kind.load(Saved(settings.get(kind.name, {}), own), context)):
                kinds[kind.name] = loaded
        ratios = arrays["ratios"].astype(np.float32)
        sample = Sample(
            ratios,
            {name: Signs(*rows.astype(float)) for name, rows in arrays_under(arrays, "signs").items()},
            arrays["activity"],
            csr_array(tuple(arrays[f"areas/{name}"] for name in _SPARSE), ratios.shape),
            arrays["lat"],
            arrays["lon"],
            arrays["least_true"],
        )
        weights = {name: np.array(values, np.float32) for name, values in settings["weights"].items()}
        return cls(context.candidates, kinds, weights, arrays["offsets"], sample)


def _migrated(saved: Saved, candidates: CandidateAreas) -> Saved:
    """The first two layouts, whose sample has distributions, and no areas to check a mix by."""
    chances = saved.arrays["chances"].astype(np.float32)
    no_areas = csr_array(chances.shape)
    arrays = {
        "least_true": np.ones(len(chances)),
        "activity": np.zeros(len(chances), int),
        "offsets": np.zeros(len(candidates), np.float32),
        "ratios": chances / candidates.prior + np.float32(1e-6),
        **under("areas", {name: getattr(no_areas, name) for name in _SPARSE}),
        **saved.arrays,
    }
    if "ties" in arrays:  # of the second layout; they begin with the near and the far places named
        near, far = arrays["ties"].T[:2]
        arrays[f"signs/{PlaceNames.name}"] = np.array([near + far, near])
    return Saved(saved.settings | {KnownHomes.name: {}}, arrays)


def contribution(views: Sequence[Singles] | Singles, weights: Singles, prior: Singles) -> Singles:
    """The sum of each matrix times its weight, less each row's mean under the prior."""
    total = weights[0] * views[0]
    for view, weight in zip(views[1:], weights[1:], strict=True):
        total += weight * view
    # Unlike `@`, `vecdot` rounds a row alike whichever others share its batch.
    total -= np.vecdot(total, prior)[:, None]
    return total


def strength(scores: Singles, prior: Singles) -> Singles:
    """From 0 to 1, how much each row of centred scores says. The offsets count that much."""
    return np.tanh(np.sqrt(np.vecdot(np.square(scores), prior)))


def as_ratios(scores: Singles, offsets: Singles, prior: Singles) -> Singles:
    """Likelihood ratios from centred scores. They average 1 under the prior."""
    ratios = softmax(scores + np.outer(strength(scores, prior), offsets))
    ratios *= ((1 - MISLEADING) / np.vecdot(ratios, prior))[:, None]
    ratios += MISLEADING
    return ratios


def fit_signs(ratios: Singles, candidates: CandidateAreas) -> Signs:
    """Each account gives one sign, which is as local as the part of the prior that its evidence moves."""
    moved = np.vecdot(np.abs(ratios - 1), candidates.prior).astype(float) / 2
    return Signs((moved > 1e-4) * 1.0, moved**2)


def softmax(scores: Singles) -> Singles:
    """Each row as probabilities."""
    # The floor keeps products clear of subnormal numbers, which processors handle a hundred times slower.
    odds = scores - scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(odds, -40, out=odds), out=odds)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
