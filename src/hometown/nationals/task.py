"""Nationals as a task: its input and labels, and how its methods are judged."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, cast

import numpy as np
import polars as pl

from hometown.core.errors import InputError, ModelError
from hometown.core.evaluation import EvaluationTables
from hometown.core.files import TABLE_SUFFIXES
from hometown.core.messages import warn
from hometown.core.methods import BUNDLED, DEFAULT, Choice, Method
from hometown.core.models import Model, ModelSource, load_model
from hometown.core.options import FilePath, OneSource, Option, ReadOptions, Source, Written, reading_in
from hometown.core.tasks import Scored, Task
from hometown.nationals.accounts import LABEL, AccountCounts, load_accounts
from hometown.nationals.evaluation import audit, holds_estimates, read_kept, summarise
from hometown.nationals.interactions import LOCATION, Interactions
from hometown.nationals.methods import Classifier
from hometown.nationals.methods.logistic.method import bundled_classifier
from hometown.nationals.selection import DEFAULT_PRECISION, check_precision
from hometown.nationals.votes import AUDIT, LABELS, Purpose, Votes, require_both_labels, votes_for

# The paper's seed, which gives its split.
SEED = 123
_FEWEST_OF_EACH_TO_HIDE = 10

TalkOverPath = Annotated[FilePath, Written(TABLE_SUFFIXES)]


@dataclass(frozen=True, kw_only=True)
class NationalsTask(Task[AccountCounts]):
    """Whether an account belongs to the country in which it geotagged."""

    kind = "nationals"
    package = "hometown.nationals.methods"
    compared = (DEFAULT, BUNDLED)
    source_help = "Posts (files, folders, globs or tables), or a ready table of counts."

    known: Annotated[
        Source | None, Option("Labels (user, label), a file or table for each labeller; merged by vote.")
    ] = None
    seed: Annotated[int, Option("The seed of every random choice.")] = SEED
    authors: Annotated[
        OneSource | None,
        Option("A table whose user column lists more accounts that geotagged in the country."),
    ] = None
    interactions: Annotated[
        Interactions | None, Option("Count distinct partners (the default) or every event.")
    ] = None
    talk_over: Annotated[
        TalkOverPath | None, Option("Write the accounts with split or unsure votes to this file.")
    ] = None
    precision: Annotated[
        float, Option("Keep the largest set expected to be this pure.", jobs=("evaluate",))
    ] = DEFAULT_PRECISION
    among: Annotated[
        OneSource | None,
        Option("Audit this output of the filter; `known` then labels its kept accounts.", jobs=("evaluate",)),
    ] = None
    before: Annotated[
        Source | None, Option("For an audit: labels on a sample of all accounts.", jobs=("evaluate",))
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_precision(self.precision)

    def suited_to(self, model: Model | None) -> "NationalsTask":
        """The task, counting interactions as the model's corpus did unless it was told otherwise."""
        if model is None:
            return self
        if "interactions" not in model.settings.get("corpus", ()):
            raise ModelError("The model is damaged. Make it again with `hometown train nationals`.")
        return replace(self, interactions=self.interactions or model.settings["corpus"]["interactions"])

    def read(
        self, source: Source, reading: ReadOptions, *, locations: bool = False
    ) -> tuple[AccountCounts, pl.DataFrame | None]:
        """The accounts, and the labels that a ready table has in a column of its own."""
        interactions = self.interactions or "partners"
        table = load_accounts(
            source, authors=self.authors, interactions=interactions, options=reading, locations=locations
        )
        accounts = AccountCounts(
            table.drop(LABEL, LOCATION, strict=False),
            interactions,
            reading.get("scheduler"),
            locations=table.get_column(LOCATION, default=None),
        )
        return accounts, table.select("user", LABEL) if LABEL in table.columns else None

    def votes(
        self, own_labels: pl.DataFrame | None, reading: ReadOptions, purpose: Purpose = LABELS
    ) -> Votes:
        """The labellers' votes, with the accounts to talk over written out if a file is named."""
        votes = votes_for(self.known, own_labels, reading, purpose)
        if self.talk_over is not None:
            votes.write_disputed(self.talk_over)
        return votes

    @contextmanager
    def open(self, source: Source, reading: ReadOptions) -> Iterator[tuple[AccountCounts, pl.DataFrame]]:
        accounts, own_labels = self.read(source, reading)
        votes = self.votes(own_labels, reading)
        yield replace(accounts, agreement=votes.summary()), votes.labels_of(accounts)

    def check_labels(
        self, data: AccountCounts, labels: pl.DataFrame, choices: Sequence[Choice[AccountCounts]]
    ) -> None:
        for choice in choices:
            cast(type[Classifier], choice.method).check_labels(data, labels)

    def fit(self, choice: Choice[AccountCounts], data: AccountCounts, labels: pl.DataFrame) -> Classifier:
        fitted = cast(Classifier, super().fit(choice, data, labels))
        fitted.note_fit()
        return fitted

    def hides_labels(self, labels: pl.DataFrame) -> bool:
        # A model's step from the bundled one is mostly made by the accounts with the rarer answer.
        rarer = int(np.bincount(labels[LABEL], minlength=2).min())
        return super().hides_labels(labels) and rarer >= _FEWEST_OF_EACH_TO_HIDE

    def to_score(self, data: AccountCounts, labels: pl.DataFrame, *, in_folds: bool) -> pl.DataFrame:
        require_both_labels(
            labels, *((self.folds, f"Scoring in {self.folds} folds") if in_folds else (1, "Scoring"))
        )
        probability = bundled_classifier().score(data, slice(None))
        standard_error = probability.std() / np.sqrt(labels.height)
        if probability[data.rows_of(labels["user"])].mean() - probability.mean() > 4 * standard_error + 1e-9:
            warn(
                "The labelled accounts score too high to be a random sample of the input, so the figures do "
                "not describe it. If `hometown sample --among FILE` drew them, audit with `--among FILE`."
            )
        return labels

    def strata(self, labels: pl.DataFrame) -> pl.Series:
        return labels[LABEL]

    def judge(
        self, method: Method[AccountCounts], predictions: pl.DataFrame, labels: pl.DataFrame
    ) -> pl.DataFrame:
        return predictions.select("user", "probability")

    def summarise(
        self, data: AccountCounts, labels: pl.DataFrame, scored: Mapping[str, Scored[AccountCounts]]
    ) -> EvaluationTables:
        return summarise(data, labels, scored, precision=self.precision, seed=self.seed)

    def evaluate(
        self, source: Source, names: Sequence[str], model: ModelSource | None, keywords: Mapping[str, Any]
    ) -> EvaluationTables:
        """Audit the output in `among`, or a source that is such an output; else score the methods."""
        reading, among = reading_in(keywords), self.among
        if among is None and not names and model is None and holds_estimates(source, reading):
            among = source
        if among is not None:
            return self._audit(source, read_kept(among, reading), reading)
        if self.before is not None:
            raise InputError("--before belongs to an audit. Name the output to audit with --among.")
        task = self.suited_to(None if model is None else load_model(model, kind=self.kind))
        return Task.evaluate(task, source, names, model, keywords)

    def _audit(self, source: Source, kept: pl.Series, reading: ReadOptions) -> EvaluationTables:
        accounts, own_labels = self.read(source, reading)
        fresh = self.votes(own_labels, reading, AUDIT)
        has_first = self.before is not None or (self.known is not None and own_labels is not None)
        return audit(
            accounts, kept, fresh, votes_for(self.before, own_labels, reading, LABELS) if has_first else None
        )
