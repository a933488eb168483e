"""The accounts to learn from: known homes, confident homes, steady geotags and clear profiles."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from hometown.areas.accounts import AccountTables
from hometown.areas.candidates import REACH_KM, CandidateAreas
from hometown.areas.gazetteer.locations import read_divisions
from hometown.areas.gazetteer.places import places
from hometown.areas.profiles import Profiles
from hometown.areas.tags import STEADY_DAYS, VisitorModel
from hometown.core.arrays import Bools
from hometown.core.errors import InputError
from hometown.core.geo import distance_m
from hometown.core.messages import note, warn
from hometown.io.posts.corpus import Corpus

FOLDS = 5
CONFIDENT_HOME = 0.8
LEAST_SHARE_STAYING = 0.75
FEWEST_LABELLED, ENOUGH_LABELLED = 5, 100

NO_FOLDS = pl.DataFrame(schema={"user": pl.String, "fold": pl.Int64})
KNOWN, HOME, TAGS, PROFILE = "known", "home", "tags", "profile"
IS_OWN_WORD = ~pl.col("source").is_in([KNOWN, HOME, TAGS])
"""The other sources are named after their kind of evidence."""
_SOURCE_NAMES = {KNOWN: "known homes", HOME: "confident homes", TAGS: "geotags", PROFILE: "clear profiles"}
_SCHEMA = pl.Schema(
    {"user": str, "lat": float, "lon": float, "place": pl.Int32, "source": str, "certainty": float}
)
NO_LABELS = pl.DataFrame(schema={**_SCHEMA, "posts": pl.Boolean})


def has_tags(filled: Collection[str]) -> bool:
    """Whether posts with these fields have a point or a place tag."""
    return any(name in filled for name in ("lat", "place_west", "place_name"))


def find_labelled(
    corpus: Corpus,
    accounts: AccountTables,
    known: pl.DataFrame | None,
    profiles: Profiles,
    visitors: VisitorModel,
) -> pl.DataFrame:
    """`user`, `lat`, `lon`, `place`, `source`, `certainty` (that it is true) and `posts` (has any).

    The `place` is the gazetteer's region or country, if the label is that wide. Each account takes its label
    from the most trusted source that it has.
    """
    found = []
    if known is not None:
        found.append(known.with_columns(source=pl.lit(KNOWN), certainty=1.0))
    if corpus.filled["lat"] and corpus.filled["time"]:
        found += _confident_homes(accounts)
    said = profiles.clear_homes.with_columns(source=pl.lit(PROFILE), certainty=0.0)
    if has_tags(+corpus.filled):
        staying = _staying_accounts(accounts.tags, visitors)
        found += [staying.filter(pl.col("days") >= STEADY_DAYS), said]
        # A day or two of tags may be a trip, so such accounts are used only where labels are scarce.
        if _merged(found).height < ENOUGH_LABELLED:
            found.append(staying)
    wide = profiles.clear_regions.with_columns(source=pl.lit(PROFILE), certainty=0.0)
    labelled = _merged([*found, said, wide])
    has_posts = True if known is None else pl.col("user").is_in(profiles.accounts["user"].implode())
    return labelled.with_columns(posts=has_posts)


def with_more(
    labelled: pl.DataFrame, source: str, more: Sequence[pl.DataFrame], users: pl.Series
) -> pl.DataFrame:
    """With more labels from accounts' own word. A town outranks a wider word. The `users` have posts."""
    if not sum(table.height for table in more):
        return labelled
    new = _merged([table.with_columns(source=pl.lit(source), certainty=0.0) for table in more])
    new = new.with_columns(posts=pl.col("user").is_in(users.implode()))
    both = pl.concat([labelled, new]).sort(IS_OWN_WORD & pl.col("place").is_not_null(), maintain_order=True)
    return both.unique("user", keep="first").sort("user")


def tell_sources(labelled: pl.DataFrame) -> None:
    """Say where the labels come from, with no counts, as `count` is publishable."""
    found = set(labelled["source"].unique())
    names = [name for source, name in _SOURCE_NAMES.items() if source in found]
    if names := names + [f"each account's {source}" for source in sorted(found - _SOURCE_NAMES.keys())]:
        note(f"Labels come from {', '.join(names)}.")


def _merged(tables: list[pl.DataFrame]) -> pl.DataFrame:
    labels = pl.concat([pl.DataFrame(schema=_SCHEMA), *tables], how="diagonal_relaxed")
    labels = labels.select(_SCHEMA.names()).cast(_SCHEMA)
    return labels.unique("user", keep="first").sort("user")


def require_some(labelled: pl.DataFrame) -> None:
    """Refuse a corpus with next to nobody to learn from."""
    if (count := int(labelled["posts"].sum())) >= FEWEST_LABELLED:
        return
    absent = labelled.filter(~pl.col("posts"), source=KNOWN).height
    raise InputError(
        f"Too few accounts to learn from: {count} have posts and a known home, a clear profile or bio, "
        f"a local forum or geotags that stay in one area, and at least {FEWEST_LABELLED} are needed. "
        + (
            f"{absent:,} accounts of --known are not in the posts; check that both use the same ids."
            if absent
            else "Give homes with --known, or a model with --model."
        )
    )


def within_reach(labelled: pl.DataFrame) -> pl.DataFrame:
    """The labelled accounts who live in some area. Only stations can leave too few."""
    inside = labelled.filter("inside")
    if inside["posts"].sum() < min(FEWEST_LABELLED, labelled["posts"].sum()):
        raise InputError(
            f"The stations and their weather miss the posts' places: {inside.height} of the "
            f"{labelled.height:,} accounts with a known home live within {REACH_KM:.0f} km of one. "
            "Give stations for where they live."
        )
    return inside


def in_areas(labelled: pl.DataFrame, candidates: CandidateAreas, seed: int) -> pl.DataFrame:
    """The labels in a random order, with `fold`, `inside` (some area is within reach) and `area`.

    That is -1 for a label so wide that no area holds half of its people.
    """
    labelled = labelled[np.random.default_rng(seed).permutation(labelled.height)]
    shares = candidates.shares_of_labels(labelled).tocoo()
    area, is_most = np.full(labelled.height, -1), shares.data >= 0.5
    area[shares.row[is_most]] = shares.col[is_most]
    inside = np.bincount(shares.row, minlength=labelled.height) > 0
    return labelled.with_columns(area=area, inside=inside, fold=np.arange(labelled.height) % FOLDS)


def with_places(known: pl.DataFrame) -> pl.DataFrame:
    """From the table of `--known`: `user`, `lat`, `lon`, and the `place` of those that have no point."""
    points, named = (known.filter(pl.col("lat").is_null() == lacks) for lacks in (False, True))
    named = named.filter(pl.col("region").is_not_null() | pl.col("country").is_not_null())
    if named.is_empty():
        return points.select("user", "lat", "lon")
    divisions = named.select("region", "country").unique().sort(pl.all())
    divisions = divisions.with_columns(place=read_divisions(divisions["region"], divisions["country"]))
    if (
        unread := divisions.filter(pl.col("place").is_null())
        .select(pl.coalesce("region", "country"))["region"]
        .to_list()
    ):
        problem = f"--known names no region or country that is known by {', '.join(map(repr, unread[:5]))}."
        if points.is_empty():
            raise InputError(f"{problem} Give ISO 3166 codes, such as US-TX and KE, or leave those rows out.")
        warn(f"{problem} Those rows have no point either, and are not used.")
    named = named.join(divisions, on=["region", "country"], nulls_equal=True).drop_nulls("place")
    named = named.with_columns(places().select("lat", "lon")[named["place"]])
    return pl.concat([points, named], how="diagonal").select("user", "lat", "lon", "place")


def agreeing(pairs: pl.DataFrame) -> Bools:
    """For two tables of `lat` and `lon`, joined by account: whether both put it within reach of one area."""
    return distance_m(*(pairs[name] for name in ("lat", "lon", "lat_right", "lon_right"))) <= REACH_KM * 1000


def _confident_homes(accounts: AccountTables) -> list[pl.DataFrame]:
    from hometown.homes.methods.ranker.estimate import estimate_homes

    try:
        homes = estimate_homes(accounts.points).accounts.filter(pl.col("probability") >= CONFIDENT_HOME)
    except InputError:  # such as dates with no hours; the tags still tell the town
        return []
    return [homes.with_columns(source=pl.lit(HOME), certainty="probability")]


def _staying_accounts(tags: pl.DataFrame, visitors: VisitorModel) -> pl.DataFrame:
    """The median spot of each account that spends most of its tagged days near it."""
    staying = tags.filter(
        pl.col("share_near") >= LEAST_SHARE_STAYING - 1e-6, visitors.probability(tags) < 0.5
    )
    return staying.with_columns(lat="usual_lat", lon="usual_lon", source=pl.lit(TAGS), certainty=0.0)
