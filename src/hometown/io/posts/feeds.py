"""Feeds: accounts that post like machines, whatever app they name.

A sign counts only where it is unusual. If most busy accounts show it, or many that are otherwise
like people, it tells how the data was made: phone tracks tick like clocks, rounded times fall on the hour,
and a check-in app writes every text.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.geo import METRES_PER_DEGREE, distance_m
from hometown.core.lots import draw_lots, scrambled
from hometown.io.posts.local_time import known_instants

BUSY_POSTS = 20
USUAL_SHARE = 0.75
SCREENED_FROM_POSTS = 2_000_000
SIGNS = {
    "templated": "templated text",
    "is_even": "clockwork rhythm",
    "is_on_tick": "clockwork rhythm",
    "leaping": "impossible travel",
}

REFERENCE_ACCOUNTS = 200
_FEWEST_TO_COMPARE = 5
_STILL_DEGREES = 0.001
_DAY_S, _TICK_S = 86_400, 900
# Further than a misplaced venue, and faster than an airliner.
_LEAP_M, _AIRLINER_M_PER_S = 100_000, 280
_FEWEST_LEAPS, _LEAP_SHARE = 10, 0.2
# A stock word is in so many of an account's sampled texts. People's make up a tenth or two of their letters.
_STOCK_USES, _TEMPLATE_SHARE = 5, 0.6
# The reference is judged more loosely: in a nearly templated corpus, the few past the bar are its tail.
_REFERENCE_USES = 3
_MAY_BE_FEED = pl.any_horizontal("has_text", "is_still", "roams")
# People repeat themselves too, so a template needs one more sign.
_SECOND_SIGN = pl.any_horizontal("is_sleepless", "is_still", "has_links")
_COUNTED = {
    "templated": pl.col("templated") & _SECOND_SIGN,
    # A phone's track is as regular, but it moves, and any text is a label that it repeats.
    **{sign: pl.col(sign) & pl.any_horizontal("speaks", "is_still") for sign in ("is_even", "is_on_tick")},
    "leaping": pl.col("leaping"),
}
# Apps write these for a person who is at the place.
_CHECK_IN = (
    "I'm at ",
    "I’m at ",
    "Just posted a ",
    " @ ",
    "(@ ",
    "(at ",
    "4sq.com",
    "swarmapp.com",
    "instagr",
)


class Signs(NamedTuple):
    """What one partition's busy accounts show."""

    suspects: pl.DataFrame | None
    """`user`, `posts`, a flag for each sign, and `is_certain`."""
    reference: pl.DataFrame
    """The accounts of lowest `lot`: whether each shows a sign, and whether as a person. Null if not busy."""


def find_signs(posts: pl.DataFrame, *, corpus_posts: int, partitions: int) -> Signs | None:
    """None if these posts can bear on no verdict."""
    if "lat" not in posts.columns and "text" not in posts.columns:
        return None
    if "text" in posts.columns:
        is_own = ~pl.col("is_repost").fill_null(False) if "is_repost" in posts.columns else True
        posts = posts.with_columns(pl.when(is_own, pl.col("text") != "").then("text"))
    # Where bare points are many, a pass over them all would be a tenth of the time to find homes.
    is_screened = "text" not in posts.columns and corpus_posts > SCREENED_FROM_POSTS
    accounts = _busy_accounts(_an_eighth(posts), least=4) if is_screened else _busy_accounts(posts)
    if accounts.is_empty():
        return None
    # The corpus's lowest lots are all but surely among these, however its accounts were partitioned.
    expected = REFERENCE_ACCOUNTS / partitions
    offered = min(int(expected + 6 * expected**0.5 + 6), REFERENCE_ACCOUNTS)
    drawn = accounts.select("user", lot=draw_lots(accounts["user"])).bottom_k(offered, by=["lot", "user"])
    candidates = accounts.filter(_MAY_BE_FEED)
    if is_screened:
        posts = posts.filter(_is_among(pl.concat([drawn.select("user"), candidates.select("user")])))
        accounts = _busy_accounts(posts)
        candidates = accounts.filter(_MAY_BE_FEED, _is_among(candidates))
    suspects = _suspects(posts, candidates) if candidates.height else None
    if suspects is None and partitions == 1:
        return None
    reference = _with_signs(posts, accounts.filter(_is_among(drawn)), as_reference=True)
    in_people = {f"{sign} in a person": pl.col(sign) & ~counted for sign, counted in _COUNTED.items()}
    return Signs(suspects, drawn.join(reference.select("user", *SIGNS, **in_people), on="user", how="left"))


def choose_feeds(parts: Sequence[Signs]) -> pl.DataFrame:
    """`user`, `posts` and the first `sign` of each feed in a corpus, of which some part has suspects."""
    suspects = pl.concat(part.suspects for part in parts if part.suspects is not None)
    offered = pl.concat(part.reference for part in parts)
    reference = offered.bottom_k(REFERENCE_ACCOUNTS, by=["lot", "user"]).drop_nulls()

    def is_unusual(sign: str) -> bool:
        showing, in_people = reference[sign].sum(), reference[f"{sign} in a person"].sum()
        few = max((1 - USUAL_SHARE) * reference.height, 2)
        return showing <= USUAL_SHARE * reference.height and in_people <= few

    counts = {sign: pl.col(sign) & is_unusual(sign) for sign in SIGNS}
    if reference.height < _FEWEST_TO_COMPARE:
        counts["templated"] |= pl.col("is_certain")
    sign = pl.coalesce(pl.when(counts[name]).then(pl.lit(words)) for name, words in SIGNS.items())
    return suspects.select("user", "posts", sign=sign).drop_nulls()


def _is_among(accounts: pl.DataFrame, key: str = "user") -> pl.Expr:
    return pl.col(key).is_in(accounts[key].implode())


def _an_eighth(posts: pl.DataFrame) -> pl.DataFrame:
    """The points of some posts, chosen by their time alone."""
    times = posts.select(known_instants(posts).to_physical().fill_null(0)).to_series()
    return posts["user", "lat", "lon"].filter(scrambled(times.to_numpy()) < 2**61)


def _suspects(posts: pl.DataFrame, candidates: pl.DataFrame) -> pl.DataFrame | None:
    is_certain = pl.col("templated") & pl.col("is_sleepless") & pl.col("is_still")
    signs = _with_signs(posts, candidates).select("user", "posts", **_COUNTED, is_certain=is_certain)
    suspects = signs.filter(pl.any_horizontal(*SIGNS))
    return suspects if suspects.height else None


def _busy_accounts(posts: pl.DataFrame, least: int = BUSY_POSTS) -> pl.DataFrame:
    def filled(name: str) -> pl.Expr:
        if name not in posts.columns:
            return pl.lit(0)
        return pl.col(name).count() if posts[name].has_nulls() else pl.len()

    extents = {
        name: pl.col(name).max() - pl.col(name).min() if name in posts else pl.lit(0.0)
        for name in ("lat", "lon")
    }
    # With text, nearly every busy account is judged, and listing its rows now saves finding them again.
    rows = {"rows": pl.col("index")} if "text" in posts.columns else {}
    accounts = (
        (posts.with_row_index() if rows else posts)
        .group_by("user")
        .agg(posts=pl.len(), points=filled("lat"), texts=filled("text"), **extents, **rows)
    )
    extent, is_located = pl.max_horizontal("lat", "lon"), pl.col("points") >= least
    return accounts.filter(pl.col("posts") >= least).select(
        "user",
        "posts",
        *rows,
        is_located=is_located,
        has_text=pl.col("texts") >= BUSY_POSTS,
        is_still=is_located & (extent < _STILL_DEGREES),
        roams=is_located & (extent > _LEAP_M / METRES_PER_DEGREE / 2**0.5),
    )


def _with_signs(posts: pl.DataFrame, accounts: pl.DataFrame, *, as_reference: bool = False) -> pl.DataFrame:
    """The accounts with a flag for each sign, and for what else tells a machine from a person."""
    if "rows" not in accounts.columns:
        theirs = posts.select("user").with_row_index().filter(_is_among(accounts))
        accounts = accounts.join(theirs.group_by("user").agg(rows="index"), on="user")
    flags = ("is_even", "is_on_tick", "is_sleepless", "leaping", "has_links", "templated", "speaks")
    accounts = accounts.with_columns(**dict.fromkeys(flags, False)).with_row_index("account")
    posts = posts.select("^(lat|lon|text)$", second=known_instants(posts).dt.epoch("s")).rechunk()

    def posts_of(some: pl.DataFrame, *columns: str) -> pl.DataFrame:
        rows = some.select("account", "rows").explode("rows")
        return posts.select(columns)[rows["rows"]].with_columns(rows["account"])

    accounts = accounts.update(_rhythms(posts_of(accounts, "second"), as_reference), on="account")
    if accounts["roams"].any():
        tracks = posts_of(accounts.filter("roams"), "second", "lat", "lon")
        accounts = accounts.update(_leaps(tracks), on="account")
    if accounts["has_text"].any():
        accounts = _with_wording(accounts, posts["text"], as_reference)
    return accounts


def _with_wording(accounts: pl.DataFrame, text: pl.Series, as_reference: bool) -> pl.DataFrame:
    """Set `speaks`, `has_links` and `templated`. Words are slow, so are compared only if need be."""
    sample = _sample_of_rows(accounts, text)

    def texts_of(chosen: pl.Expr, every: int = 1) -> pl.DataFrame:
        numbers = accounts.filter(pl.col("has_text") & chosen)["account"].to_numpy()
        rows = sample[numbers, ::every]
        return pl.DataFrame({"account": numbers.repeat(rows.shape[1]), "text": text.gather(rows.ravel())})

    among = partial(_is_among, key="account")
    regular = texts_of(pl.col("is_even") | pl.col("is_on_tick"))
    varied = (
        regular.group_by("account").agg(pl.col("text").n_unique()).filter(pl.col("text") > BUSY_POSTS / 2)
    )
    # A quarter of the texts clears most people, of links and of templates alike.
    may_link = _with_marks(texts_of(pl.lit(True), every=4), ["://"], least=1)
    accounts = accounts.with_columns(
        speaks=pl.col("has_text") & (among(varied) | ~pl.col("is_located")),
        has_links=among(_with_marks(texts_of(among(may_link)), ["://"], least=0.8 * BUSY_POSTS)),
    )
    suspected = pl.lit(True)
    if not as_reference:
        shares = _stock_share(texts_of(_SECOND_SIGN, every=4), least_uses=2)
        suspected = among(shares.filter(pl.col("share") >= _TEMPLATE_SHARE / 2))
    check_ins = _with_marks(texts_of(suspected), _CHECK_IN, least=0.5 * BUSY_POSTS)
    least_uses = _REFERENCE_USES if as_reference else _STOCK_USES
    shares = _stock_share(texts_of(suspected & ~among(check_ins)), least_uses)
    return accounts.with_columns(templated=among(shares.filter(pl.col("share") >= _TEMPLATE_SHARE)))


def _rhythms(posts: pl.DataFrame, as_reference: bool) -> pl.DataFrame:
    """Whether most gaps equal the one before, or most posts fall on one minute of the quarter hour."""
    account, second = (column.to_numpy() for column in posts.select("account", "second").drop_nulls())
    # One sort of one key, as 2³² seconds hold any account's life.
    order = np.sort(account.astype(np.int64) << 32 | second.astype(np.int64).clip(0, 2**32 - 1))
    account, second = order >> 32, order & (2**32 - 1)
    starts = np.flatnonzero(np.diff(account, prepend=-1))
    gaps = np.diff(second, prepend=0)
    gaps[starts] = 0

    def total(values: NDArray[Any]) -> NDArray[np.float64]:
        return np.add.reduceat(values, starts, dtype=np.float64)

    def concentration(period_s: int) -> NDArray[np.float64]:
        angle = (second % period_s).astype(np.float32) * np.float32(2 * np.pi / period_s)
        return np.hypot(total(np.cos(angle)), total(np.sin(angle))) / count

    count = np.diff(starts, append=len(second))
    # A gap of a day to the second is also a person's in a table of bare dates.
    repeats_gap = np.abs(np.diff(gaps, prepend=0)) <= np.minimum(gaps // 10, 180)
    is_even = total(repeats_gap & (gaps >= 60) & (gaps != _DAY_S)) >= 0.7 * count
    is_on_tick = concentration(_TICK_S) > 0.95
    is_spread = np.maximum(concentration(_DAY_S), concentration(_DAY_S // 2)) < 0.1 + 1.5 / np.sqrt(count)
    lasts = (count >= BUSY_POSTS) & (total(gaps) >= _DAY_S - 4 * _TICK_S)
    # A burst also falls within one minute, so a feed's posts must be many quarters apart. The reference
    # shows whether the corpus's times were rounded, and for that every account counts.
    if not as_reference:
        is_on_tick &= lasts & (total(gaps > _TICK_S / 2) >= BUSY_POSTS - 1)
    return pl.DataFrame(
        {
            "account": account[starts].astype(np.uint32),
            "is_even": lasts & is_even,
            "is_on_tick": is_on_tick,
            "is_sleepless": lasts & is_spread,
        }
    )


def _leaps(posts: pl.DataFrame) -> pl.DataFrame:
    track = posts.select("account", "second", "lat", "lon").drop_nulls().sort("account", "second")
    account, second, lat, lon = (column.to_numpy() for column in track)
    reach_m = _LEAP_M + _AIRLINER_M_PER_S * np.diff(second)
    # Degrees bound the distance from above, and spare most steps the trigonometry.
    steps = np.flatnonzero((np.abs(np.diff(lat)) + np.abs(np.diff(lon))) * METRES_PER_DEGREE > reach_m)
    is_leap = np.zeros(len(reach_m), np.bool_)
    is_leap[steps] = distance_m(lat[steps], lon[steps], lat[steps + 1], lon[steps + 1]) > reach_m[steps]
    leaps = pl.DataFrame({"account": account[1:], "leaps": is_leap & (np.diff(account) == 0)}).group_by(
        "account"
    )
    return leaps.agg(
        leaping=(pl.col("leaps").sum() >= _FEWEST_LEAPS) & (pl.col("leaps").mean() >= _LEAP_SHARE)
    )


def _sample_of_rows(accounts: pl.DataFrame, text: pl.Series) -> NDArray[np.uint32]:
    """For each account that has so many texts, `BUSY_POSTS` rows with one, evenly spaced."""
    rows = accounts.select("account", "rows").explode("rows")
    if text.has_nulls():
        rows = rows.filter(text.is_not_null().gather(rows["rows"]))
    counts = np.bincount(rows["account"].to_numpy(), minlength=accounts.height)
    places = (counts.cumsum() - counts)[:, None] + counts[:, None] * np.arange(BUSY_POSTS) // BUSY_POSTS
    return rows["rows"].to_numpy().take(places, mode="clip")


def _with_marks(texts: pl.DataFrame, marks: Sequence[str], *, least: float) -> pl.DataFrame:
    """The accounts that have one of the marks in at least this many of their texts."""
    marked = texts.filter(pl.col("text").str.contains_any(list(marks)))
    return marked.group_by("account").len().filter(pl.col("len") >= least)


def _stock_share(texts: pl.DataFrame, least_uses: int) -> pl.DataFrame:
    words = pl.col("text").str.replace_all(r"https?://\S+|@\w+", "").str.extract_all(r"\p{L}+").list.unique()
    uses = texts.select("account", word=words).explode("word").drop_nulls().group_by("account", "word").len()
    letters = pl.col("word").str.len_bytes() * pl.col("len")
    return uses.group_by("account").agg(share=(letters * (pl.col("len") >= least_uses)).sum() / letters.sum())
