"""Each account's probability of living in one zone and working in another."""

from typing import NamedTuple

import polars as pl

from hometown.core.models import Model
from hometown.counts.assign import assign, with_weights
from hometown.counts.estimators import ByHomes, Located, in_zones, located_homes
from hometown.counts.movement.study import Study
from hometown.counts.relocation import is_near
from hometown.homes.labels import HIT_M
from hometown.homes.methods.ranker.method import Ranker
from hometown.io.posts.corpus import Corpus

# Four fifths of the pairs are under this many accounts, and hold 0.3% of them in all.
_NEGLIGIBLE = 0.001
# Pairing all places at once would fill the memory.
_BATCH_ROWS = 500_000


class Candidates(NamedTuple):
    """Both ends of the commutes."""

    homes: Located
    work: pl.DataFrame
    """`user`, `lat`, `lon`, `probability` and zone `key`."""
    accounts: int


def locate_both(study: Study, corpus: Corpus, work_model: Model | None) -> Candidates:
    """With the default method of homes, both come from one pass over the posts."""
    from hometown.homes.methods.ranker.estimate import rank_homes_and_work
    from hometown.places.candidates import extract_places

    estimator = study.estimator
    is_ranked = isinstance(estimator, ByHomes) and estimator.choice.method is Ranker
    home_model = estimator.model if isinstance(estimator, ByHomes) and is_ranked else None
    extracted = extract_places(corpus.posts)
    if is_ranked:
        corpus.posts.discard()
    homes, work = rank_homes_and_work(extracted, home_model, work_model)
    del extracted
    located = located_homes(homes, study.zones) if is_ranked else estimator.locate(corpus, study.zones)
    offices = work.places.select("user", "lat", "lon", pl.col("probability").cast(pl.Float64))
    if is_ranked and not work.grid_m:  # the same places in the same order
        offices = offices.with_columns(located.places["key"])
    else:
        offices = in_zones(offices, study.zones, work.grid_m)
    located = located._replace(places=study.of_members(located.places))
    return Candidates(located, offices, study.of_members(work.accounts).height)


def commutes(homes: pl.DataFrame, work: pl.DataFrame) -> pl.DataFrame:
    """Rows for `aggregate`, from the candidates of `locate_both`. No place is both home and work."""
    origins = with_weights(assign(homes, by_city=True)).rename({"key": "origin"})
    batches = homes.height // _BATCH_ROWS + 1
    batch = pl.col("user").hash() % batches
    return pl.concat(
        _pairs(*(table.filter(batch == number) if batches > 1 else table for table in (origins, homes, work)))
        for number in range(batches)
    )


def _pairs(origins: pl.DataFrame, homes: pl.DataFrame, work: pl.DataFrame) -> pl.DataFrame:
    work = work.filter(pl.col("probability") > 0).with_row_index("place")
    same = (
        work.lazy()
        .drop("probability")
        .join(homes.lazy().select("user", "lat", "lon", "probability"), on="user", suffix="_place")
        .filter(is_near(HIT_M))
        .group_by("place")
        .agg(is_home=pl.col("probability").sum().clip(upper_bound=1))
    )
    is_home = pl.col("is_home").fill_null(0)
    works_there = pl.min_horizontal("probability", 1 - is_home)
    # Given that the account works at a place, its other places share the whole probability of being the home.
    part = works_there / (1 - is_home).clip(1e-9)
    ends = (
        work.lazy()
        .join(same, on="place", how="left")
        .group_by("user", destination="key")
        .agg(part=part.sum(), at_home=(part * is_home).sum())
    )
    rows = origins.lazy().join(ends, on="user")
    one_place = pl.col("at_home") * (pl.col("origin") == pl.col("destination"))
    both = pl.col("probability") * pl.col("part") - one_place
    support = pl.min_horizontal("support", both / pl.col("probability"))
    rows = rows.select("user", "origin", "destination", "city", "weight", probability=both, support=support)
    return rows.filter(pl.col("probability") * pl.col("weight") > _NEGLIGIBLE).collect()
