"""Made-up timelines of a country's geotaggers. The habits are assumptions, not measurements."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

_KIND_SHARES = {"plain": 0.25, "repost": 0.35, "reply": 0.28, "quote": 0.07, "mention": 0.05}
_STRANGERS_PER_ACCOUNT = 20


def simulate_interactions(
    people: pl.DataFrame,
    *,
    seed: int = 0,
    median_posts: float = 50,
    first_day: date = date(2021, 1, 1),
    days: int = 90,
) -> pl.DataFrame:
    """Posts with mentions, references, reactions and profiles, in time order, for (`user`, `national`).

    Nationals address the listed accounts far more often than visitors do, and are addressed more.
    """
    rng = np.random.default_rng(seed)
    national = people["national"].to_numpy().astype(bool)
    posts_each = np.clip(
        rng.lognormal(np.log(median_posts), 1.7, people.height), 1, 200 * median_posts
    ).astype(int)
    author = np.repeat(np.arange(people.height), posts_each)
    kind = pl.Series(list(_KIND_SHARES)).gather(
        rng.choice(len(_KIND_SHARES), len(author), p=[*_KIND_SHARES.values()])
    )
    strangers = pl.select(
        pl.format("out{}", pl.int_range(_STRANGERS_PER_ACCOUNT * people.height))
    ).to_series()
    partner = pl.concat([people["user"], strangers]).gather(_partners(author, national, posts_each, rng))
    seconds = rng.integers(days * 86_400, size=len(author)).astype("timedelta64[s]")

    followers = rng.lognormal(4 + 0.4 * np.log(posts_each), 1.4).astype(int)
    profile = {
        "followers": followers,
        "following": (np.sqrt(followers + 20) * rng.lognormal(3, 0.8, people.height)).astype(int),
        "post_count": (posts_each * (1 + rng.lognormal(3.3, 1.2, people.height))).astype(int),
        "listed_count": rng.poisson(followers / 400),
    }
    reach = np.sqrt(followers[author]) / 30
    reactions = {"repost_count": 0.3, "reply_count": 0.3, "like_count": 2.0, "quote_count": 0.05}
    drawn = pl.DataFrame({"user": people["user"].gather(author), "kind": kind, "partner": partner})
    references = {"repost_of": "repost", "reply_to": "reply", "quote_of": "quote"}
    return drawn.select(
        "user",
        time=pl.Series(np.datetime64(first_day, "us") + seconds).dt.replace_time_zone("UTC"),
        post_id=pl.int_range(pl.len()).cast(pl.String),
        mentions=pl.when(~pl.col("kind").is_in(["plain", "quote"])).then(pl.concat_list("partner")),
        **{field: pl.when(kind=name).then("partner") for field, name in references.items()},
        **{field: rng.poisson(rate * reach) for field, rate in reactions.items()},
        **{field: values[author] for field, values in profile.items()},
    ).sort("time", "post_id")


def _partners(
    author: NDArray[np.intp],
    national: NDArray[np.bool_],
    posts_each: NDArray[np.int64],
    rng: np.random.Generator,
) -> NDArray[np.intp]:
    """Whom each post addresses: a listed account's row, or a later number for a stranger."""
    people = len(national)
    attachment = np.where(national, rng.beta(0.9, 4.5, people), rng.beta(0.25, 7, people))
    appeal = np.cumsum(posts_each**0.8 * attachment * rng.lognormal(0, 1, people))
    # People return to a circle of their own, so partners are fewer than interactions.
    circle = posts_each // 2 + 1
    owner = np.repeat(np.arange(people), circle)
    listed = np.searchsorted(appeal, rng.random(len(owner)) * appeal[-1])
    stranger = people + rng.integers(_STRANGERS_PER_ACCOUNT * people, size=len(owner))
    members = np.where(rng.random(len(owner)) < attachment[owner], listed, stranger)
    return members[
        (np.cumsum(circle) - circle)[author] + (circle[author] * rng.random(len(author)) ** 2).astype(int)
    ]
