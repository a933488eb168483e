"""The languages that an account's posts are in, those that it reposts included."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountBatch, Digest
from hometown.areas.candidates import CandidateAreas
from hometown.areas.claims import at_places
from hometown.areas.context import AreaData, Context, Saved, from_arrays, to_arrays
from hometown.areas.evidence import Evidence, Testimony
from hometown.areas.evidence.regression import product
from hometown.areas.gazetteer.languages import detect_languages, language_code, languages_by_country
from hometown.areas.indexing import Index
from hometown.areas.labels import FOLDS
from hometown.core.arrays import Singles
from hometown.io.posts.corpus import Corpus

_TEXTS_READ, _CHARACTERS_READ = 5, 300
_USUALLY_TRUE = 0.9
_SPOKEN_THERE, _LEAST_CLAIM, _LEAST_TOLD = 0.02, 0.01, 0.1


@dataclass(frozen=True)
class Language(Evidence):
    """An account lives in the country, or near the area, of the labelled accounts that share its language.

    Where few of them do, it lives where that language is usually written.
    """

    name: ClassVar[str] = "language"
    fields: ClassVar = ("language", "text")

    countries: pl.DataFrame
    """For each language, the `value`: the `probability` of each `place` that the labels leave open."""
    candidates: CandidateAreas = field(default_factory=lambda: CandidateAreas(pl.DataFrame()))
    speakers: pl.DataFrame = field(default_factory=pl.DataFrame)
    """`user`, `area`, `fold`, and the `share` of its posts in each language, the `value`."""

    @classmethod
    def digest(cls, corpus: Corpus) -> Digest | None:
        return (
            Digest(_written_in, is_read_whole=True)
            if corpus.filled["language"] or corpus.filled["text"]
            else None
        )

    @classmethod
    def untrained(cls, data: AreaData, labelled: pl.DataFrame) -> Self | None:
        """Nothing checks it then, so it counts only if it tells the country of a fair part of the corpus."""
        written = data.accounts.digested(cls.name)
        countries = _usual_countries(written["value"], pl.lit(_USUALLY_TRUE))
        told = written.join(countries.filter(pl.col("probability") >= 0.5), on="value")["user"].n_unique()
        return cls(countries) if told > _LEAST_TOLD * data.accounts.table.height else None

    @classmethod
    def fit(cls, context: Context, labelled: pl.DataFrame) -> Self | None:
        spoken = context.accounts.digested(cls.name)
        shares = spoken.join(labelled["user", "area", "fold"], on="user").sort("user", "value")
        shares = shares.select(
            "value", "user", "area", "fold", share=pl.col("posts") / pl.col("posts").sum().over("user")
        )
        return cls._of(shares, context)

    @classmethod
    def _of(cls, shares: pl.DataFrame, context: Context) -> Self | None:
        """How far languages are written where they usually are is measured, with a vote for each."""
        if (written := context.accounts.digested(cls.name)["value"]).is_empty():
            return None
        countries, in_countries = context.candidates.divisions("in_country")
        usual = (
            languages_by_country()
            .filter(pl.col("of_country") >= _SPOKEN_THERE)
            .select("place", value="language", is_usual=True)
        )
        homes = shares.with_columns(
            place=pl.Series(countries[in_countries.argmax(axis=1)][shares["area"]], dtype=pl.Int32)
        )
        share = pl.col("share")
        seen = (
            homes.join(usual, on=["place", "value"], how="left")
            .group_by("value")
            .agg(labelled=share.sum(), usual=(share * pl.col("is_usual")).sum() / share.sum())
            .sort("value")
        )
        votes = seen.filter(pl.col("value").is_in(usual["value"].implode()))["usual"].to_numpy()
        share_true = (votes.sum() + _USUALLY_TRUE) / (len(votes) + 1)
        labelled = pl.col("language").replace_strict(seen["value"], seen["labelled"], default=0.0)
        left_open = share_true / (1 + labelled) ** 2
        return cls(_usual_countries(written, left_open), context.candidates, shares)

    def testimony(self, batch: AccountBatch) -> Testimony:
        said = _shares(batch).join(self.countries, on="value").sort("row", "place", "value")
        claims = said.group_by("row", "place", maintain_order=True).agg(
            (pl.col("probability") * pl.col("share")).sum()
        )
        return Testimony(at_places(claims.with_columns(evidence=pl.lit(self.name))), is_prior=True)

    def is_in(self, data: AreaData) -> bool:
        return self.speakers["value"].n_unique() > 1

    def claimable(self) -> pl.Series:
        return self.countries["place"]

    def scores(self, batch: AccountBatch) -> Sequence[Singles]:
        from scipy.sparse import csr_array

        if self.speakers.is_empty():
            return ()
        spoken = _shares(batch).filter(pl.col("value").is_in(self._languages.implode()))
        fold = np.append(self._accounts["fold"].to_numpy(), FOLDS)[self._index.positions(spoken["user"])]
        cells = (
            spoken["row"],
            fold * len(self._languages) + self._languages.search_sorted(spoken["value"]).to_numpy(),
        )
        uses = csr_array((spoken["share"], cells), (len(batch.users), len(self._by_language[0])))
        return [product(uses, scores) for scores in self._by_language]

    @cached_property
    def _by_language(self) -> list[Singles]:
        """The scores of each language without each fold, and then with all: by country, and by nearness."""
        areas, speakers = self.candidates, self.speakers
        counts = np.zeros((FOLDS + 1, len(self._languages), len(areas)), np.float32)
        cells = speakers["fold"], self._languages.search_sorted(speakers["value"]), speakers["area"]
        np.add.at(counts, tuple(one.to_numpy() for one in cells), speakers["share"].to_numpy())
        counts = (counts.sum(axis=0) - counts).reshape(-1, len(areas))
        country = areas.divisions("in_country")[1].argmax(axis=1)
        same_country = np.equal.outer(country, country).astype(np.float32)
        same_country /= (same_country @ areas.prior)[:, None]
        # As if one more account of each language lived anywhere.
        return [np.log1p(counts @ ratios) for ratios in (same_country, areas.nearby)]

    @cached_property
    def _languages(self) -> pl.Series:
        return self.speakers["value"].unique().sort()

    @cached_property
    def _accounts(self) -> pl.DataFrame:
        return self.speakers.unique("user", maintain_order=True)

    @cached_property
    def _index(self) -> Index:
        return Index(self._accounts["user"])

    def save(self) -> Saved:
        return Saved({}, to_arrays(self.speakers, "speakers"))

    @classmethod
    def load(cls, saved: Saved, context: Context) -> Self | None:
        return cls._of(from_arrays(saved.arrays, "speakers"), context)


def _usual_countries(written: pl.Series, left_open: pl.Expr) -> pl.DataFrame:
    listed = languages_by_country().filter(pl.col("language").is_in(written.unique().implode()))
    listed = listed.select("place", value="language", probability=left_open * pl.col("of_language"))
    return listed.filter(pl.col("probability") >= _LEAST_CLAIM)


def _written_in(posts: pl.DataFrame) -> pl.DataFrame:
    """As the posts are marked or, for an account with no mark, as a few of its longest texts seem to be."""
    marked = posts.group_by("row", "language").len("posts").drop_nulls()
    texts = posts.select("row", "text").drop_nulls().join(marked, on="row", how="anti")
    length = pl.col("text").str.len_bytes()
    # Ties are settled by the text itself, so that the order of the posts does not matter.
    texts = texts.filter(length.rank("min", descending=True).over("row") <= _TEXTS_READ)
    texts = texts.select("row", pl.col("text").str.head(_CHARACTERS_READ)).sort("row", "text")
    samples = texts.group_by("row").agg(pl.col("text").str.join(" ").str.head(2 * _CHARACTERS_READ))
    detected = samples.select("row", language=detect_languages(samples["text"]), posts=pl.lit(1, pl.UInt32))
    return (
        pl.concat([marked, detected])
        .group_by("row", value=language_code(pl.col("language")))
        .agg(pl.sum("posts"))
    )


def _shares(batch: AccountBatch) -> pl.DataFrame:
    """Of each account's posts, by language."""
    posts = batch.digested(Language.name)
    share = pl.col("posts") / pl.col("posts").sum().over("row")
    return posts.select("row", "value", batch.users[posts["row"]], share=share)
