"""Fits the default method: each kind of evidence, then its weight on teachers scored as strangers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.areas.candidates import Candidates
from hometown.areas.choice import Sample
from hometown.areas.combined import KINDS, PRIOR, Combined
from hometown.areas.evidence.geotags import Geotags
from hometown.areas.evidence.profile import Profile
from hometown.areas.interfaces import Batch, Evidence, Floats, Scores, Study
from hometown.areas.posts import hide_tags, map_batches, positions_in
from hometown.areas.teachers import KNOWN, TAGS, within_reach
from hometown.areas.weights import fit_weights, softmax
from hometown.core.geo import moved

# These scores mean something before any teacher vouches for them. All others start from nothing.
_USUAL_WEIGHTS = {PRIOR: [1.0], Geotags.name: [1.0], Profile.name: [1.0, 0.0]}
_MOST_SAMPLE_CELLS = 3_000_000
_MOST_SAMPLE_TEACHERS = 8_000
_TOO_MANY_TO_OVERFIT = 1_000
# An assumption: the usual spot of an account's tags is in its town, but is not its home.
_TAGS_FROM_HOME_M = 3_000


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
        by_tags = sample.filter(pl.col("source") != KNOWN)["user"]
        posts = study.placed_posts.view(partial(hide_tags, by_tags))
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

    def combine(self, names: Sequence[str] | None = None) -> Combined:
        """The method that uses these kinds, or all."""
        kinds = {name: self.kinds[name] for name in names or self.kinds}
        weights = {name: self._usual_weights(name) for name in (PRIOR, *kinds)}
        learned = [PRIOR, *(name for name in self.present if name in kinds)]
        scores = np.concatenate([self.scores[name] for name in learned])
        usual = np.concatenate([weights[name] for name in learned])
        best = self._fit(scores, usual, np.ones(self.teachers.height, bool))
        ends = np.cumsum([len(weights[name]) for name in learned])
        weights |= dict(zip(learned, np.split(best, ends[:-1]), strict=True))
        return Combined(self.candidates, kinds, weights, self._sample(scores, usual, best))

    def _fit(self, scores: Floats, usual: Floats, chosen: NDArray[np.bool_]) -> Floats:
        chosen = chosen & self.teachers["inside"].to_numpy()
        area = self.teachers["area"].to_numpy()[chosen]
        return fit_weights(scores if chosen.all() else scores[:, chosen], area, usual)

    def _sample(self, scores: Floats, usual: Floats, best: Floats) -> Sample:
        """What calibration sees, with nothing left in it that would flatter a teacher over a stranger."""
        total = np.tensordot(best, scores, 1)
        area, fold = self.teachers["area"].to_numpy(), self.teachers["fold"].to_numpy()
        if len(total) < _TOO_MANY_TO_OVERFIT:
            for out in (fold == number for number in np.unique(fold)):
                total[out] = np.tensordot(self._fit(scores, usual, ~out), scores[:, out], 1)
        if not self.candidates.are_stations:  # a cell with one teacher would not exist without it
            alone = np.flatnonzero(self.candidates.table["teachers"].to_numpy()[area] == 1)
            total[alone, area[alone]] = total[alone].min(axis=1) - 40
        # Rounded as a model file rounds them, so that a saved model gives the same answers.
        chances = softmax(total).astype(np.float16).astype(np.float32)
        blur_m = _TAGS_FROM_HOME_M * (self.teachers["source"] == TAGS).to_numpy()
        north_m, east_m = np.random.default_rng(0).normal(0, blur_m, (2, len(total)))
        lat, lon = moved(*self.teachers.select("lat", "lon").to_numpy().T, north_m=north_m, east_m=east_m)
        informed = scores[1:].any(axis=(0, 2))
        return Sample(chances[informed], lat[informed], lon[informed])

    def _usual_weights(self, name: str) -> Floats:
        return np.array(_USUAL_WEIGHTS.get(name, [0] * len(self.scores[name])), np.float32)


def _all_scores(kinds: Mapping[str, Evidence], batch: Batch) -> tuple[pl.Series, dict[str, Sequence[Scores]]]:
    return batch.users, {name: kind.scores(batch) for name, kind in kinds.items()}


def _prior_without_self(candidates: Candidates, teachers: pl.DataFrame) -> Floats:
    residents = np.tile(candidates.residents, (teachers.height, 1))
    residents[np.arange(teachers.height), teachers["area"].to_numpy()] -= teachers["inside"].to_numpy()
    return np.log(residents)
