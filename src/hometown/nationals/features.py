"""What the classifier sees: logs and ratios of the counts, corrected for how closely knit the corpus is."""

from typing import NamedTuple

import polars as pl

from hometown.core.arrays import Floats
from hometown.io.posts.authors import TIMELINE
from hometown.nationals.interactions import KINDS, REACTIONS

# The density of both Panama and Costa Rica, to two figures.
TYPICAL_DENSITY = 0.2
# Whole countries have about 0.7 of an In tie received for each one sent, on a log scale.
_FEWEST_RECEIVED = 0.45
# How much larger the In share is there among addressed accounts than among all.
_ADDRESSED_PER_ANY = 1.6


class _Feature(NamedTuple):
    """A feature, and whether its weight carries over from one country to another."""

    value: pl.Expr
    transfers: bool = True


def partners(direction: str) -> pl.Expr:
    """The fewest partners that an account can have. On X these are its mentions, which cover the rest."""
    return pl.max_horizontal(f"{kind}_{direction}" for kind in KINDS)


def whole_timelines(accounts: pl.DataFrame) -> pl.DataFrame:
    """The accounts that have more than their geotagged posts in the corpus."""
    return accounts.filter(TIMELINE) if TIMELINE in accounts.columns else accounts


def _received_known(accounts: pl.DataFrame) -> bool:
    """False where many In accounts' posts are missing, as when only some timelines were collected."""
    sent, received = partners("to_in").log1p().sum(), partners("from_in").log1p().sum()
    return whole_timelines(accounts).select(received >= _FEWEST_RECEIVED * sent).item()


def density(accounts: pl.DataFrame, *, typical_weight: float = 0) -> float:
    """The share of partners that are In, among accounts that In accounts address.

    It falls in proportion as a corpus is thinned, but not with the number of visitors, whom few address.
    """
    everyone = partners("to_in") + partners("to_out")
    share, weight = partners("to_in") / everyone, partners("from_in").log1p()
    if not _received_known(accounts):
        share, weight = _ADDRESSED_PER_ANY * share, everyone.sign()
    sums = {"inside": (weight * share).sum(), "total": weight.sum()}
    inside, total = whole_timelines(accounts).filter(everyone > 0).select(**sums).row(0)
    return (inside + typical_weight * TYPICAL_DENSITY) / max(total + typical_weight, 1e-9)


def relative_density(accounts: pl.DataFrame) -> float:
    """The density as a multiple of the typical one, to which a tiny corpus's is drawn."""
    return max(density(accounts, typical_weight=5) / TYPICAL_DENSITY, 0.1)


def _definitions(closeness: float, received_known: bool, quotes_known: bool) -> dict[str, _Feature]:
    def received(count: pl.Expr) -> pl.Expr:
        return pl.when(received_known).then(count)

    def exchanged(kind: str) -> pl.Expr:
        return (pl.col(f"{kind}_to_in") + received(pl.col(f"{kind}_from_in"))).log1p()

    # Where ties are half as dense, it takes twice the activity to show the same attachment.
    outside, posts = partners("to_out") * closeness, pl.col("posts") * closeness
    inside, heard = partners("to_in"), received(partners("from_in"))
    features = {
        "partners_in": _Feature(inside.log1p()),
        "partners_out": _Feature(outside.log1p()),
        "partners_received": _Feature(heard.log1p()),
        "posts": _Feature(posts.log1p()),
        "in_per_out": _Feature(((inside + 0.5) / (outside + 3)).log()),
        "ties_per_post": _Feature(((inside + heard + 0.5) / (posts + 5)).log()),
        "replies_exchanged": _Feature(exchanged("replies")),
        "quotes_exchanged": _Feature(pl.when(quotes_known).then(exchanged("quotes"))),
        "followers_per_following": _Feature(((pl.col("followers") + 10) / (pl.col("following") + 10)).log()),
        "lists": _Feature(pl.col("lists").log1p()),
        "lifetime_posts": _Feature(pl.col("lifetime_posts").log1p()),
    }
    # Reactions point one way in Panama and the other in Costa Rica, so only a user's labels can weigh them.
    for name in REACTIONS:
        features[name] = _Feature(pl.col(name).log1p(), transfers=False)
        per_post = pl.col(name) / pl.col("posts").clip(lower_bound=1)
        features[f"{name}_per_post"] = _Feature(per_post.log1p(), transfers=False)
    return features


FEATURES = _definitions(1, True, True)


def feature_matrix(accounts: pl.DataFrame) -> Floats:
    """A row of features for each account of one corpus; NaN where the corpus cannot tell."""
    quotes_known = accounts.select((pl.col("quotes_to_in") + pl.col("quotes_to_out") > 0).any()).item()
    features = _definitions(relative_density(accounts), _received_known(accounts), quotes_known)
    values = {name: feature.value.cast(pl.Float64) for name, feature in features.items()}
    return accounts.select(**values).to_numpy(writable=True)
