"""The default method: every kind of evidence, weighted by what it proved on held-out teachers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hometown.areas.candidates import Candidates
from hometown.areas.choice import Sample
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.mentions import Mentions
from hometown.areas.evidence.place_names import PlaceNames
from hometown.areas.evidence.profile import Profile
from hometown.areas.evidence.words import Words
from hometown.areas.interfaces import Batch, Evidence, Floats, Saved, Scores, Study
from hometown.areas.storage import Arrays, arrays_under, under
from hometown.areas.weather.evidence import Weather
from hometown.areas.weights import softmax
from hometown.core.notes import warn

KINDS: Sequence[type[Evidence]] = (Geotags, Profile, PlaceNames, Words, Mentions, Weather)
PRIOR = "prior"


class Belief(NamedTuple):
    """What is thought of a batch of accounts."""

    chances: Floats
    pulls: dict[str, Scores]
    """Each kind's weighted score, less its mean under the prior."""
    informed: NDArray[np.bool_]
    """The account has evidence of some kind."""
    outside: NDArray[np.float64]
    """The chance that the home is in none of the areas."""


@dataclass(frozen=True)
class Combined:
    """A log-linear pool of the prior and the kinds of evidence."""

    name: ClassVar[str] = "default"

    candidates: Candidates
    kinds: Mapping[str, Evidence]
    weights: Mapping[str, Floats]
    sample: Sample
    """Kept so that the probability can be calibrated for any radius."""

    def believe(self, batch: Batch) -> Belief:
        prior = self.candidates.prior
        total = np.tile(self.weights[PRIOR] * np.log(prior), (len(batch.users), 1))
        pulls, informed = {}, np.zeros(len(batch.users), bool)
        for name, kind in self.kinds.items():
            views = kind.scores(batch)
            has_kind = np.any([view.any(axis=1) for view in views], axis=0)
            if has_kind.any():
                pull = np.tensordot(self.weights[name], views, 1)
                pulls[name] = pull - (pull @ prior)[:, None]
                total += pulls[name]
                informed |= has_kind
        tags = self.kinds.get(Geotags.name)
        outside = tags.share_outside(batch) if isinstance(tags, Geotags) else np.zeros(len(informed))
        # Who tags abroad on a third of their days rarely lives there; on two thirds, usually.
        outside = outside**3 / (outside**3 + (1 - outside) ** 3)
        return Belief(softmax(total), pulls, informed | (outside > 0), outside)

    def save(self) -> Saved:
        settings = {"weights": {name: weights.tolist() for name, weights in self.weights.items()}}
        arrays: Arrays = {
            "chances": self.sample.chances.astype(np.float16),
            "lat": self.sample.lat,
            "lon": self.sample.lon,
        }
        for name, kind in self.kinds.items():
            settings[name], own = kind.save()
            arrays |= under(name, own)
        return Saved(settings, arrays)

    @classmethod
    def load(cls, saved: Saved, study: Study) -> Self:
        settings, arrays = saved
        if study.weather is not None and Weather.name not in settings:
            warn("This model learned nothing from the weather, so the records are not used.")
        kinds = {}
        for kind in KINDS:
            own = arrays_under(arrays, kind.name)
            if kind.name in settings and (loaded := kind.load(Saved(settings[kind.name], own), study)):
                kinds[kind.name] = loaded
        weights = {name: np.array(values, np.float32) for name, values in settings["weights"].items()}
        sample = Sample(arrays["chances"].astype(np.float32), arrays["lat"], arrays["lon"])
        return cls(study.candidates, kinds, weights, sample)
