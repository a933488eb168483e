"""Learns from the labelled accounts which posts are about the weather, and how they follow the rain."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from hometown.areas.batches import AccountBatch
from hometown.areas.context import Context
from hometown.areas.evidence.weather.activity import Activity
from hometown.areas.evidence.weather.coverage import nearest_gauge
from hometown.areas.evidence.weather.rain import Rain
from hometown.areas.evidence.weather.rate_model import RateModel, fit_rate_model
from hometown.areas.evidence.weather.terms import WeatherTerms, choose_terms
from hometown.areas.indexing import Index
from hometown.areas.text.tokens import Tokens, tokenise
from hometown.core.arrays import Singles
from hometown.core.errors import InputError
from hometown.core.messages import warn

GAUGE_KM = 50
_SAMPLE_TEXT_BYTES = 40 * 2**20
_MOST_POSTS_AN_ACCOUNT = 5000
# Only for finding the terms. The lags that score are then learned from the terms' posts.
_FIRST_LAGS = {0: 0.5, 1: 0.3, 2: 0.2}
_MOST_OFFSET_HOURS = 26
_NATURAL_LAG_HOURS = 3


class WeatherModel(NamedTuple):
    """All that scoring needs, but for the records."""

    terms: WeatherTerms
    rate_model: RateModel
    activity: Activity


def fit(context: Context, labelled: pl.DataFrame, rain: Rain) -> WeatherModel | None:
    """None if no term follows the rain at the labelled accounts' homes."""
    posts, tokens = _training_posts(context, _near_gauges(context, labelled, rain), rain)
    rain = rain.filled()
    terms = _find_terms(posts, tokens, rain) if posts.height else None
    if not terms:
        return None
    posts = terms.mark(posts, tokens)
    rate_model = fit_rate_model(posts, rain, len(terms), _clock_offset_hours(posts, rain))
    return WeatherModel(terms, rate_model, Activity.fit(posts, rain.hours))


def _near_gauges(context: Context, labelled: pl.DataFrame, rain: Rain) -> pl.DataFrame:
    home = nearest_gauge(context.candidates, rain, labelled, within_km=GAUGE_KM)
    near = labelled.select("user", home=home).filter(pl.col("home") >= 0)
    if near.is_empty():
        raise InputError(
            f"The weather records miss the posts' places: none of the {labelled.height:,} known homes "
            f"is within {GAUGE_KM} km of a station that has records. Get records for those places."
        )
    if near.height < labelled.height / 2:
        warn(f"Only {near.height:,} of {labelled.height:,} known homes have records within {GAUGE_KM} km.")
    return near


def _training_posts(context: Context, homes: pl.DataFrame, rain: Rain) -> tuple[pl.DataFrame, Tokens]:
    """`account`, `home` and `row`, with the tokens: of the first labelled accounts if their text is large."""
    hours = context.accounts.hours
    covered = hours["texts"].filter(rain.rows_in(hours["hour"]) >= 0).sum() / hours["texts"].to_numpy().sum()
    size = pl.col("bytes") * (_MOST_POSTS_AN_ACCOUNT / pl.col("texts")).clip(upper_bound=covered)
    writers = homes.join(context.accounts.table.filter(pl.col("texts") > 0), on="user", maintain_order="left")
    chosen = writers.filter(size.cum_sum() - size <= _SAMPLE_TEXT_BYTES)
    step = partial(_latest_texts, Index(chosen["user"]), rain.without_stations())
    parts = list(context.accounts.map(step, label="Learning weather talk", users=chosen["user"]))
    if not parts:
        return pl.DataFrame(), tokenise(pl.Series(dtype=pl.String))
    posts, tokens = pl.concat(posts for posts, _ in parts), Tokens.concat([tokens for _, tokens in parts])
    return posts.with_columns(chosen["home"].gather(posts["account"])), tokens


def _latest_texts(users: Index, rain: Rain, batch: AccountBatch) -> tuple[pl.DataFrame, Tokens]:
    account = users.positions(batch.users)[batch.texts["row"].to_numpy()]
    posts = pl.DataFrame({"account": account, "row": rain.rows_in(batch.texts["hour"])})
    is_kept = pl.col("row") >= 0
    if np.bincount(account).max() > _MOST_POSTS_AN_ACCOUNT:
        is_kept &= pl.col("row").rank("max", descending=True).over("account") <= _MOST_POSTS_AN_ACCOUNT
    kept = np.flatnonzero(posts.select(is_kept).to_series())
    return posts[kept], batch.tokens.take(kept)


def _find_terms(posts: pl.DataFrame, tokens: Tokens, rain: Rain) -> WeatherTerms:
    _, term, offsets = tokens.counts(np.arange(posts.height + 1))
    cells = np.ones(len(term), bool), term, offsets.astype(np.int32)
    uses = sparse.csr_array(cells, shape=(posts.height, tokens.terms.height))
    row, home, account = (posts[name].to_numpy() for name in ("row", "home", "account"))
    wet = rain.lagged(_FIRST_LAGS)[row, home].astype(float)
    chosen = tokens.terms[choose_terms(uses, wet, account, row // 24)]
    return WeatherTerms(chosen["code"].to_numpy(), chosen["word"].to_list())


def _clock_offset_hours(posts: pl.DataFrame, rain: Rain) -> int:
    """How far the posts' clock runs ahead of the records', where that is plain; else 0."""
    row, home = posts["row"].to_numpy(), posts["home"].to_numpy()
    wet_now = posts.select("term", wet=rain.at(row, home))
    is_rain_talk = pl.col("term").is_not_null() & (pl.col("wet").mean().over("term") > pl.col("wet").mean())
    talked = wet_now.select(is_rain_talk).to_series().to_numpy()
    if not talked.any():
        return 0
    lags = np.arange(-_MOST_OFFSET_HOURS, _MOST_OFFSET_HOURS + 1)
    row, home = row[talked], home[talked]
    wet: Singles = np.stack([rain.at(rain.rows_before(lag)[row], home) for lag in lags.tolist()])
    share = wet.mean(axis=1)
    best, natural = share.argmax(), np.where(np.abs(lags) <= _NATURAL_LAG_HOURS, share, -1).argmax()
    gain = wet[best] - wet[natural]
    if gain.mean() <= max(5 * gain.std() / np.sqrt(len(gain)), 0.1 * share[natural]):
        return 0
    offset = int(lags[best])
    warn(
        f"Talk of rain comes {abs(offset)} hours {'after' if offset > 0 else 'before'} the recorded rain, "
        "so the posts or the records were probably read in the wrong time zone. "
        "The estimates allow for that; check --times."
    )
    return offset
