"""`collect_posts`: a corpus from Bluesky or X, into a folder that every other function reads."""

import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal

from hometown.api.keywords import keywords_of, public
from hometown.collect.bluesky import settings as bluesky
from hometown.collect.bluesky.collection import BlueskyCollection, collect_bluesky
from hometown.collect.bluesky.corpus import corpus_authors
from hometown.collect.bluesky.estimates import RequestEstimate
from hometown.collect.pacing import Clock
from hometown.collect.x import queries as x
from hometown.collect.x.client import Vocabulary
from hometown.collect.x.collection import XCollection, collect_x
from hometown.collect.x.prices import CostEstimate
from hometown.core.errors import CollectError, OptionError
from hometown.core.messages import flag_of, warn
from hometown.core.options import FilePath, Source
from hometown.counts.topics import Topic

_OWN_OPTIONS = {
    "x": ("country", "bbox", "end", "max_posts", "seed", "extend", "query_length", "vocabulary"),
    "bluesky": ("minutes", "matching", "authors_of", "columns", "recent_posts", "follows", "stream_url"),
}


@public()
def collect_posts(
    folder: FilePath,
    *,
    network: Literal["x", "bluesky"] = "x",
    start: str | date | None = None,
    lang: str | Sequence[str] | None = None,
    minutes: float | None = None,
    matching: str | re.Pattern[str] | None = None,
    authors_of: Source | None = None,
    columns: Mapping[str, str] | None = None,
    recent_posts: int = 0,
    follows: int = 0,
    stream_url: str | None = None,
    country: str | None = None,
    bbox: str | Sequence[float] | None = None,
    end: str | date | None = None,
    max_posts: int | None = None,
    seed: int = 0,
    extend: bool = False,
    query_length: int = x.QUERY_LENGTH,
    vocabulary: Vocabulary = "tweet",
    api_url: str | None = None,
    yes: bool = False,
    confirm: Callable[[Any], bool] | None = None,
    clock: Clock = time,
) -> BlueskyCollection | XCollection:
    """Download posts, and then more about their authors. The same call resumes an interrupted one.

    From Bluesky, it takes some minutes of the stream by language or topic, and then the authors' profiles.
    That is free and needs no login. Deleted posts, hidden accounts and accounts that opted out are erased.

    From X, it buys the posts geotagged in a country or a box, and then all posts of their authors. Each
    stage is priced and approved before it is bought, and again before it would pass that price. The token
    comes from X_BEARER_TOKEN.

    Args:
        folder: A new folder, or one to resume.
        network: Where to collect.
        start: The first day or instant, in UTC. For Bluesky it is in the last 36 hours, and by default now.
        lang: Only posts in these languages: es, or es,en.
        minutes: For Bluesky. How much of the stream to read. It may change from run to run.
        matching: For Bluesky. Only posts whose text matches this regular expression, in any case.
        authors_of: For Bluesky. Skip the stream, and get the profiles for this corpus of posts.
        columns: For Bluesky. That corpus's own names for fields, such as author for user.
        recent_posts: For Bluesky. Also get up to this many of each author's latest posts and reposts.
        follows: For Bluesky. Also get up to this many of the accounts that each author follows.
        stream_url: For Bluesky. The Jetstream server; by default wss://jetstream.us-east.bsky.network.
        country: For X. The place, as a two-letter ISO code.
        bbox: For X. The place, as west, south, east, north in degrees.
        end: For X. The last day, included.
        max_posts: For X. The most posts to buy, quoted, reposted and replied-to ones included.
        seed: For X. Fixes which authors are sampled if `max_posts` cannot cover them all.
        extend: For X. Go on in this folder with a higher `max_posts`.
        query_length: For X. The longest query that your plan allows; 4096 on Enterprise.
        vocabulary: For X. Ask for tweet.fields or for post.fields.
        api_url: The API's host; by default https://public.api.bsky.app or https://api.x.com. Plain HTTP is
            for loopback only.
        yes: Approve every estimate without asking. On X, only `max_posts` then limits the cost.
        confirm: Is given each estimate, and says whether to go on. X's has `low_usd` and `high_usd`.
            Bluesky's, for recent posts and follows, has `requests` and `seconds`. By default the user is
            asked at a prompt.
        clock: Has `time()` and `sleep()`, like the `time` module. Tests give one that does not wait.

    Returns:
        What the folder holds, such as its `posts` and `authors`. Other functions take it as they would the
        folder's path.

    Raises:
        CollectError: The download stopped short. What it collected is saved.

    Example:
        The first takes an hour. The second spends money, so it needs a token.

        >>> sky = hometown.collect_posts("sky", network="bluesky", minutes=60, lang="de")  # doctest: +SKIP
        >>> hometown.describe_posts(sky)["posts"] == sky.posts  # doctest: +SKIP
        True
        >>> panama = hometown.collect_posts(  # doctest: +SKIP
        ...     "panama",
        ...     country="PA",
        ...     start="2021-01-01",
        ...     end="2021-01-31",
        ...     max_posts=5_000,
        ...     confirm=lambda estimate: estimate.high_usd < 100,
        ... )
        >>> hometown.describe_posts(panama)["accounts"] == panama.authors  # doctest: +SKIP
        True
    """
    _check_network(network, locals())
    path = Path(folder).expanduser()
    approve = partial(_approve, (lambda _: True) if yes else confirm or _ask)
    if network == "bluesky":
        topic = None if matching is None else Topic.of(matching)
        has_corpus = authors_of is not None
        return collect_bluesky(
            path,
            bluesky.checked_settings(
                minutes=minutes,
                start=start,
                lang=lang,
                matching=topic.pattern if topic else None,
                has_corpus=has_corpus,
            ),
            minutes=minutes,
            matches=topic.matches() if topic else None,
            authors=corpus_authors(authors_of, columns) if has_corpus else (),
            recent_posts=recent_posts,
            follows=follows,
            api_url=api_url,
            stream_url=stream_url,
            approve=approve,
            clock=clock,
        )
    settings = x.checked_settings(
        country=country,
        bbox=bbox,
        start=start,
        end=end,
        lang=lang,
        max_posts=max_posts,
        seed=seed,
        query_length=query_length,
        now=clock.time(),
    )
    return collect_x(
        path, settings, api_url=api_url, vocabulary=vocabulary, extend=extend, approve=approve, clock=clock
    )


def _check_network(network: str, given: Mapping[str, Any]) -> None:
    """Refuse an option of another network, rather than ignore it."""
    if network not in _OWN_OPTIONS:
        raise OptionError("--network must be x or bluesky.")
    for owner, names in _OWN_OPTIONS.items():
        for name in names if owner != network else ():
            default = keywords_of(collect_posts)[name].default
            if given[name] is not None and (default is None or given[name] != default):
                raise OptionError(f"{flag_of(name)} is only for `--network {owner}`.")


def _approve(confirm: Callable[[Any], bool], estimate: CostEstimate | RequestEstimate) -> None:
    warn(str(estimate))
    if not confirm(estimate):
        raise CollectError(f"Stage {estimate.stage} was declined. Run the same command to be asked again.")


def _ask(estimate: CostEstimate | RequestEstimate) -> bool:
    verb = "Buy" if isinstance(estimate, CostEstimate) else "Run"
    print(f"{verb} stage {estimate.stage}? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    # Python raises the last two when stdin is unreadable or closed, as under nohup.
    except (EOFError, OSError, RuntimeError):
        print(file=sys.stderr)
        raise CollectError(
            f"Nobody answered, so stage {estimate.stage} did not start. In a script, add --yes."
        ) from None
