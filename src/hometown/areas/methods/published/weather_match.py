"""The system of "Home Location Estimation Using Weather Observation Data"."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from hometown.areas.candidates import CandidateAreas
from hometown.areas.context import Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence.rain import Rain, nearest_gauge, rain_for, sum_by_account
from hometown.areas.methods.published.lexicon import (
    Splitter,
    choose_words,
    count_matrix,
    rank_words,
    read_lexicon,
    write_lexicon,
)
from hometown.core.arrays import Bools, Floats, Singles
from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.partitions import Partitions

SVM_COST = 0.025
MORE_WEATHER_POSTS_THAN = 10
LEAST_SHARE_IN_ONE_AREA = 0.9

STATION_KM = 10


@dataclass(frozen=True)
class _RainClassifier:
    """A linear SVM on which words a post has."""

    vocabulary: pl.Series
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, words: pl.DataFrame, wet: Bools, seed: int) -> Self:
        from sklearn.svm import LinearSVC

        vocabulary = words["word"].filter(words["word"].is_duplicated()).unique().sort()
        svm = LinearSVC(C=SVM_COST, loss="hinge", class_weight="balanced", max_iter=20_000, random_state=seed)
        svm.fit(count_matrix(words, vocabulary, len(wet)).sign(), wet)
        return cls(vocabulary, svm.coef_[0], float(svm.intercept_[0]))

    def says_wet(self, words: pl.DataFrame, posts: int) -> Bools:
        return count_matrix(words, self.vocabulary, posts).sign() @ self.weights + self.intercept > 0


@dataclass(frozen=True)
class WeatherMatch:
    """Reads rain or no rain from each weather post, and picks the station with the fewest mismatches.

    Departures from the paper: the lexicon is chosen by `choose_words` unless one is given; the SVM's classes
    are balanced, or it would call every post dry; and an hour that a station did not record is neither
    a match nor a mismatch.
    """

    splitter: Splitter
    lexicon: list[str]
    classifier: _RainClassifier
    labels: Rain

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame, options: Any) -> Self:
        rain, splitter = rain_for(context), Splitter.for_corpus(context)
        rain_posts = rain_labelled_posts(context, labelled, rain)
        lexicon = _lexicon(options, rain_posts, splitter)
        training = pl.concat(
            rain_posts.map(partial(_training_posts, splitter, lexicon), label="Choosing training posts")
        )
        if training["wet"].n_unique() < 2:
            raise InputError(
                f"weather-match needs accounts with over {MORE_WEATHER_POSTS_THAN} geotagged weather posts, "
                f"{LEAST_SHARE_IN_ONE_AREA:.0%} of them in one area, some made in rain and some not. "
                f"The corpus has {training.height} such posts. Use a longer corpus, or the default method."
            )
        training = training.sort("user", "row", "text", "wet")
        note(
            f"weather-match: {len(lexicon)} weather words; "
            f"{training['user'].n_unique():,} training accounts with {training.height:,} weather posts."
        )
        classifier = _RainClassifier.fit(
            splitter.words(training["text"]), training["wet"].to_numpy(), context.seed
        )
        return cls(splitter, lexicon, classifier, _as_labels(rain))

    def scores(self, posts: pl.DataFrame, accounts: int) -> Singles:
        """Minus the count of mismatches."""
        posts = posts.select("text", account="row", row=self.labels.rows_at(posts["time"]))
        posts = self.splitter.having(self.lexicon, posts.filter(pl.col("row") >= 0))
        said_wet = self.classifier.says_wet(self.splitter.words(posts["text"]), posts.height)
        account, row = posts["account"].to_numpy(), posts["row"].to_numpy()
        shape = (accounts, self.labels.probability.shape[1])

        def mismatched(block: slice) -> Singles:
            return np.abs(self._filled.probability[row[block]] - said_wet[block, None])

        def is_recorded(block: slice) -> Singles:
            return np.isfinite(self.labels.probability[row[block]]).astype(np.float32)

        mismatches, recorded = (sum_by_account(of, account, shape) for of in (mismatched, is_recorded))
        # Gaps draw a station's count to the mean; stretching it back lets it win as often by chance as any.
        stretch = np.sqrt(np.bincount(account, minlength=shape[0])[:, None] / recorded.clip(1))
        mismatches += (mismatches - mismatches.mean(axis=1, keepdims=True)) * (stretch - 1)
        return np.where(recorded > 0, -mismatches, np.float32(-np.inf))

    @cached_property
    def _filled(self) -> Rain:
        return self.labels.filled()

    def save(self) -> Saved:
        settings = {
            "mecab": self.splitter.mecab,
            "lexicon": self.lexicon,
            "intercept": self.classifier.intercept,
        }
        vocabulary = to_arrays(self.classifier.vocabulary.to_frame(), "vocabulary")
        return Saved(settings, {**vocabulary, "weights": self.classifier.weights})

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self:
        rain, (settings, arrays) = rain_for(context), saved
        vocabulary = from_arrays(arrays, "vocabulary")["word"]
        classifier = _RainClassifier(vocabulary, arrays["weights"], settings["intercept"])
        return cls(Splitter(settings["mecab"]), settings["lexicon"], classifier, _as_labels(rain))


def _as_labels(rain: Rain) -> Rain:
    """1 for every hour of a wet period, however long, as the paper labels a post by its date."""
    return Rain(rain.hours, np.ceil(rain.probability))


def _lexicon(options: Any, rain_posts: Partitions, splitter: Splitter) -> list[str]:
    if options.lexicon is not None:
        words = pl.DataFrame({"word": read_lexicon(options.lexicon)})
    else:
        words = choose_words(rank_words(rain_posts, splitter), rain_posts, splitter)
    if options.export_lexicon is not None:
        write_lexicon(words, options.export_lexicon)
    return words["word"].to_list()


def _training_posts(splitter: Splitter, lexicon: list[str], posts: pl.DataFrame) -> pl.DataFrame:
    written = pl.len().over("user")
    in_one_area = pl.len().over("user", "area")
    weather = splitter.having(lexicon, posts).with_columns(share=in_one_area / written)
    return weather.filter(
        written > MORE_WEATHER_POSTS_THAN, pl.col("share").max().over("user") >= LEAST_SHARE_IN_ONE_AREA
    )


def rain_labelled_posts(context: Context, labelled: pl.DataFrame, rain: Rain) -> Partitions:
    """`user`, `text`, `area`, `row` of the rain grid and `wet`. This is steps 1 to 4 of the paper.

    In a corpus with no geotags, the posts of accounts with a known home count as made at home.
    """
    posts = context.posts
    if not any(posts.map(_has_geotags, label="Looking for geotags")):
        warn("No post is geotagged, so the posts of accounts with a known home are taken as made at home.")
        posts = posts.view(partial(_at_home, labelled.select("user", "lat", "lon")))
    rain_posts = posts.rewrite(partial(_label, context.candidates, rain), label="Labelling posts with rain")
    if not any(rain_posts.map(len, label="Counting labels")):
        raise InputError(
            "The weather records miss the posts' places: no geotagged post was made within "
            f"{STATION_KM} km of a station at an hour that it recorded. Get records for where the posts are."
        )
    return rain_posts


def _has_geotags(posts: pl.DataFrame) -> bool:
    return posts["lat"].count() > 0


def _at_home(homes: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.select("user", "time", "text").join(homes, on="user")


def _label(candidates: CandidateAreas, rain: Rain, posts: pl.DataFrame) -> pl.DataFrame:
    posts = posts.select("user", "time", "text", "lat", "lon").drop_nulls()
    area, row = nearest_gauge(candidates, rain, posts, within_km=STATION_KM), rain.rows_at(posts["time"])
    probability = rain.probability[row, area]
    rain_posts = posts.select("user", "text", area=area, row=row, wet=probability > 0)
    return rain_posts.filter((area >= 0) & (row >= 0) & ~np.isnan(probability))
