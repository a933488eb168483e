"""The default method: every kind of evidence, weighted by what it proved on held-out teachers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.candidates import Candidates
from hometown.areas.choice import Sample
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.mentions import Mentions
from hometown.areas.evidence.place_names import PlaceNames
from hometown.areas.evidence.profile import Profile
from hometown.areas.evidence.words import Words
from hometown.areas.interfaces import Batch, Evidence, Floats, Saved, Scores, Study
from hometown.areas.posts import hide_tags, map_batches, positions_in
from hometown.areas.storage import Arrays, arrays_under, under
from hometown.areas.teachers import ENOUGH_TEACHERS, KNOWN, within_reach
from hometown.areas.weather.evidence import Weather
from hometown.areas.weights import fit_weights, softmax
from hometown.core.errors import InputError
from hometown.core.notes import warn

KINDS: Sequence[type[Evidence]] = (Geotags, Profile, PlaceNames, Words, Mentions, Weather)
PRIOR = "prior"

# These scores mean something before any teacher vouches for them. All others start from nothing.
_USUAL_WEIGHTS = {PRIOR: [1.0], Geotags.name: [1.0], Profile.name: [1.0, 0.0]}
_MOST_SAMPLE_CELLS = 3_000_000
_MOST_SAMPLE_TEACHERS = 8_000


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
class Lesson:
    """The fitted kinds of evidence, and their scores for a sample of teachers seen as strangers."""

    candidates: Candidates
    kinds: Mapping[str, Evidence]
    teachers: pl.DataFrame
    scores: Mapping[str, Floats]
    """By kind: views by teachers by areas."""

    @classmethod
    def learn(cls, study: Study, teachers: pl.DataFrame) -> Self:
        inside = within_reach(teachers)
        kinds = {kind.name: fitted for kind in KINDS if (fitted := kind.fit(study, inside))}
        sample = teachers.filter("posts").head(
            min(_MOST_SAMPLE_CELLS // len(study.candidates), _MOST_SAMPLE_TEACHERS)
        )
        # Where a home was worked out from the tags, the tags would only repeat it.
        posts = study.posts.view(partial(hide_tags, sample.filter(pl.col("source") != KNOWN)["user"]))
        scores = {PRIOR: _prior_without_self(study.candidates, sample)[None]}
        for users, found in map_batches(
            posts, partial(_all_scores, kinds), label="Weighing evidence", users=sample["user"]
        ):
            for name, views in found.items():
                if name not in scores:
                    scores[name] = np.zeros((len(views), *scores[PRIOR].shape[1:]), np.float32)
                scores[name][:, positions_in(sample["user"], users)] = views
        return cls(study.candidates, kinds, sample, scores)

    @property
    def present(self) -> list[str]:
        """The kinds that some teacher has."""
        return [name for name in self.kinds if self.scores[name].any()]

    def combine(self, names: Sequence[str] | None = None) -> "Combined":
        """The method that uses these kinds, or all."""
        kinds = {name: self.kinds[name] for name in names or self.kinds}
        weights = {name: self._usual_weights(name) for name in (PRIOR, *kinds)}
        learned = [PRIOR, *(name for name in self.present if name in kinds)]
        scores = np.concatenate([self.scores[name] for name in learned])
        inside, area = self.teachers["inside"].to_numpy(), self.teachers["area"].to_numpy()
        usual = np.concatenate([weights[name] for name in learned])
        best = fit_weights(scores if inside.all() else scores[:, inside], area[inside], usual)
        ends = np.cumsum([len(weights[name]) for name in learned])
        weights |= dict(zip(learned, np.split(best, ends[:-1]), strict=True))
        informed = scores[1:].any(axis=(0, 2))
        chances = softmax(np.tensordot(best, scores, 1)[informed]).astype(np.float16).astype(np.float32)
        lat, lon = (self.teachers[name].to_numpy()[informed] for name in ("lat", "lon"))
        return Combined(self.candidates, kinds, weights, Sample(chances, lat, lon))

    def _usual_weights(self, name: str) -> Floats:
        return np.array(_USUAL_WEIGHTS.get(name, [0] * len(self.scores[name])), np.float32)


@dataclass(frozen=True)
class Combined:
    """A log-linear pool of the prior and the kinds of evidence."""

    name: ClassVar[str] = "default"

    candidates: Candidates
    kinds: Mapping[str, Evidence]
    weights: Mapping[str, Floats]
    sample: Sample
    """Kept so that the probability can be calibrated for any radius."""

    @classmethod
    def fit(cls, study: Study, teachers: pl.DataFrame) -> "Combined":
        lesson = Lesson.learn(study, teachers)
        if lesson.teachers.height < ENOUGH_TEACHERS:
            warn(f"Only {lesson.teachers.height} accounts teach, so the probabilities are rough.")
        return lesson.combine()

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
            raise InputError(
                "This model did not learn from the weather. Leave out --weather, or train with it."
            )
        kinds = {}
        for kind in KINDS:
            own = arrays_under(arrays, kind.name)
            if kind.name in settings and (loaded := kind.load(Saved(settings[kind.name], own), study)):
                kinds[kind.name] = loaded
        weights = {name: np.array(values, np.float32) for name, values in settings["weights"].items()}
        sample = Sample(arrays["chances"].astype(np.float32), arrays["lat"], arrays["lon"])
        return cls(study.candidates, kinds, weights, sample)


def _all_scores(kinds: Mapping[str, Evidence], batch: Batch) -> tuple[pl.Series, dict[str, Sequence[Scores]]]:
    return batch.users, {name: kind.scores(batch) for name, kind in kinds.items()}


def _prior_without_self(candidates: Candidates, teachers: pl.DataFrame) -> Floats:
    residents = np.tile(candidates.residents, (teachers.height, 1))
    residents[np.arange(teachers.height), teachers["area"].to_numpy()] -= teachers["inside"].to_numpy()
    return np.log(residents)
