"""Counting interactions, keeping a country's nationals, and drawing accounts to label."""

from typing import Annotated, Any, Unpack, cast

import numpy as np
import polars as pl

from hometown.api.keywords import public
from hometown.core.errors import InputError, ModelError
from hometown.core.files import write_text
from hometown.core.frames import like_source
from hometown.core.models import ModelSource, load_model
from hometown.core.options import FilePath, OneSource, ReadOptions, Source, Written, check_whole, reading_in
from hometown.nationals.accounts import LABEL, AccountCounts, load_accounts
from hometown.nationals.domain_shift import refuse_domain_shift
from hometown.nationals.evaluation import read_kept
from hometown.nationals.interactions import Interactions
from hometown.nationals.methods import Classifier
from hometown.nationals.methods.forest_search import ForestSearch
from hometown.nationals.profile_countries import ProfileCountries, profile_countries
from hometown.nationals.sampling import draw_sample, labelling_page, sample_size
from hometown.nationals.selection import DEFAULT_PRECISION, select, tell
from hometown.nationals.task import SEED, NationalsTask, TalkOverPath
from hometown.nationals.votes import AUDIT, LABELS, PURPOSE, read_votes

PagePath = Annotated[FilePath, Written((".html", ".htm"))]


class NationalsKeywords(ReadOptions, total=False):
    """The methods' own options and the reading options, for editors."""

    forests: int | None


@public()
def count_interactions(
    source: Source,
    *,
    authors: OneSource | None = None,
    interactions: Interactions = "partners",
    **reading: Unpack[ReadOptions],
) -> Any:
    """Count whom each account talks to, as Quijano and Gil-Herrera (2023) did.

    An account is In if it wrote a post or is listed in `authors`; any other is Out.

    Args:
        source: Posts, or a ready table of counts with our column names or the paper's.
        authors: A table whose user column lists more accounts that geotagged in the country.
        interactions: Count distinct "partners", or all "events".

    Returns:
        A private table of `user` and the paper's 22 counts, a row for each account.

    Example:
        >>> counts = hometown.count_interactions("nationals/timelines.parquet")
        >>> counts.select("mentions_to_in", "mentions_to_out").shape
        (1000, 2)
    """
    return like_source(
        load_accounts(source, authors=authors, interactions=interactions, options=reading), source
    )


@public(NationalsTask)
def find_nationals(
    source: Source,
    *,
    method: str | None = None,
    model: ModelSource | None = None,
    known: Source | None = None,
    precision: float | None = None,
    authors: OneSource | None = None,
    interactions: Interactions | None = None,
    talk_over: TalkOverPath | None = None,
    seed: int = SEED,
    **options: Unpack[NationalsKeywords],
) -> Any:
    """Keep the accounts that belong to a country.

    This measures attachment to a country, not citizenship, and is no ground for a decision about a person.

    Args:
        method: How to tell nationals from the rest.
        model: A trained model, in place of the bundled one.
        precision: Keep the largest set expected to be this pure. By default, 0.9.

    Returns:
        A private table of `user`, `probability`, `national` (1 if kept) and the counts, a row an account.

    Example:
        >>> found = hometown.find_nationals("nationals/timelines.parquet", known="nationals/first.csv")
        >>> round(found.filter(national=1)["probability"].mean(), 2)
        0.9
    """
    choice, reading = NationalsTask.choose(method, model, options), reading_in(options)
    if model is not None and known is not None:
        raise InputError("Give --model or --known, not both. To use more labels, train again on them all.")
    if precision is not None and not cast(type[Classifier], choice.method).calibrated:
        raise InputError(f"--precision needs probabilities, and {choice.method.name} gives only votes.")
    task = NationalsTask(
        known=known,
        seed=seed,
        authors=authors,
        interactions=interactions,
        talk_over=talk_over,
        precision=DEFAULT_PRECISION if precision is None else precision,
    ).suited_to(choice.model)

    accounts, own_labels = task.read(source, reading, locations=known is None)
    if choice.needs_labels or (known is not None and choice.method.learns):
        classifier = task.fit(choice, accounts, task.votes(own_labels, reading).labels_of(accounts))
    else:
        classifier = cast(Classifier, choice.load(accounts))
        if choice.method.learns:
            refuse_domain_shift(accounts.statistics, classifier.corpus, source)
    selection = select(classifier, accounts, task.precision, _profile_countries(accounts))
    tell(selection, accounts.table, task.precision, calibrated=classifier.calibrated)
    answers = accounts.table.select(
        "user", probability=selection.probability, national=selection.kept.astype(np.int8)
    )
    return like_source(answers.hstack(accounts.table.drop("user")), source)


def _profile_countries(accounts: AccountCounts) -> ProfileCountries | None:
    if accounts.locations is None:
        return None
    from hometown.areas.profiles import Profiles

    profiles = Profiles.read(accounts.table.select("user", location=accounts.locations))
    return profile_countries(accounts.table, profiles.clear_countries)


@public()
def merge_labels(known: Source, **reading: Unpack[ReadOptions]) -> Any:
    """Merge labellers' answers by vote. Notes tell their agreement and the share of nationals.

    Args:
        known: Labels (user, label), a file or table for each labeller.

    Returns:
        A private table of `user`, `label` (empty where there is no majority), the votes `yes`, `no` and
        `unsure`, `talk_over`, and the `purpose` if the files state one.

    Example:
        >>> hometown.merge_labels(["nationals/first.csv", "nationals/second.csv"]).height
        385
    """
    votes = read_votes(known, reading)
    votes.tell()
    stated = [pl.lit(votes.purpose).alias(PURPOSE)] if votes.purpose else []
    return like_source(votes.table.drop("number").with_columns(pl.col(LABEL).cast(pl.Int8), *stated), known)


@public()
def sample(
    source: Source,
    output: PagePath | None = None,
    *,
    among: OneSource | None = None,
    confidence: float = 0.95,
    margin: float = 0.05,
    size: int | None = None,
    country: str = "the country",
    seed: int = SEED,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Draw accounts at random, and write a private page for labelling them.

    Args:
        source: Posts (files, folders, globs or tables), or a ready table of counts.
        output: The HTML page to write.
        among: An output of the nationals filter: draw only its kept accounts, for an audit.
        confidence: How sure to be of the share of nationals.
        margin: How far off that share may be.
        size: Draw this many, whatever the confidence and margin.
        country: The country's name, for the page.
        seed: The seed of the draw.

    Returns:
        A private table of the drawn accounts' `user`, in the page's order.

    Example:
        >>> hometown.sample("nationals/timelines.parquet", "label.html", size=100).height
        100
    """
    check_whole("seed", seed, least=0)
    size = sample_size(confidence, margin, size)
    drawn = draw_sample(source, None if among is None else read_kept(among, reading), size, seed, reading)
    if output is not None:
        write_text(labelling_page(drawn, country, LABELS if among is None else AUDIT), output, private=True)
    return like_source(drawn.cards.select("user"), source)


@public()
def ranked_forests(model: ModelSource) -> pl.DataFrame:
    """List every forest that a forest-search model was chosen from, best first.

    Args:
        model: A model trained with the method "forest-search", or its file.

    Returns:
        `rank`, the confusion matrix on the search's own split, `criterion`, `class_weight` and `columns`.

    Example:
        >>> posts, labels = "nationals/timelines.parquet", "nationals/first.csv"
        >>> model = hometown.train("nationals", posts, known=labels, method="forest-search", forests=50)
        >>> hometown.ranked_forests(model).height
        50
    """
    from hometown.nationals.published import ranking_table

    model = load_model(model, kind="nationals")
    if model.method != ForestSearch.name:
        raise ModelError(f"Only a model made with `--method {ForestSearch.name}` has candidates.")
    return ranking_table(model.arrays)
