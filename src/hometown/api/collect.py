"""`collect_posts`: a place's corpus from the X API, into a folder that every other function reads."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import get_args

from hometown.api.keywords import public
from hometown.collect.client import COUNTS, SEARCH, Client, Clock, Vocabulary, connect
from hometown.collect.credentials import Token, safe_url
from hometown.collect.downloader import Downloader
from hometown.collect.folder import open_folder
from hometown.collect.journal import Counted, Searched
from hometown.collect.prices import CostEstimate
from hometown.collect.queries import QUERY_LENGTH, checked_settings
from hometown.collect.stages import EXTEND, Stages
from hometown.core.errors import CollectError, InputError
from hometown.core.messages import warn
from hometown.core.options import FilePath
from hometown.io.posts.authors import AUTHORS_FILE

API_URL = "https://api.x.com"


@dataclass(frozen=True)
class Collection:
    """What a folder holds. Give it to another function as you would the folder's path."""

    folder: Path
    posts: int
    """Of both stages, so a geotagged post counts twice if its author's timeline was bought."""
    referenced: int
    """Reposted, quoted and replied-to posts that came with them."""
    authors: int
    """Accounts that geotagged in the place."""
    timelines: int
    """Authors whose timeline is whole."""

    def __fspath__(self) -> str:
        return str(self.folder)


@public()
def collect_posts(
    folder: FilePath,
    *,
    country: str | None = None,
    bbox: str | Sequence[float] | None = None,
    start: str | date,
    end: str | date,
    max_posts: int,
    lang: str | Sequence[str] | None = None,
    seed: int = 0,
    yes: bool = False,
    confirm: Callable[[CostEstimate], bool] | None = None,
    extend: bool = False,
    api_url: str = API_URL,
    query_length: int = QUERY_LENGTH,
    vocabulary: Vocabulary = "tweet",
    clock: Clock = time,
) -> Collection:
    """Download the posts geotagged in a country or a box, then all posts of their authors.

    X charges for posts, so each of the two stages is priced and approved before it is bought, and
    again before it would pass that price. The token comes from X_BEARER_TOKEN. The same call resumes an
    interrupted one.

    Args:
        folder: A new folder, or one to resume.
        country: The place, as a two-letter ISO code.
        bbox: The place, as west, south, east, north in degrees.
        start: The first day, in UTC.
        end: The last day, included.
        max_posts: The most posts to buy, quoted, reposted and replied-to ones included.
        lang: Only posts in these languages: es, or es,en.
        seed: Fixes which authors are sampled if `max_posts` cannot cover them all.
        yes: Approve every estimate without asking, so that only `max_posts` limits the cost.
        confirm: Is given each `CostEstimate`, and says whether to buy it. By default the user is asked at
            a prompt.
        extend: Go on in this folder with a higher `max_posts`.
        api_url: The host. Plain HTTP is for loopback only.
        query_length: The longest query that your plan allows; 4096 on Enterprise.
        vocabulary: Ask for tweet.fields or for post.fields.
        clock: Has `time()` and `sleep()`, like the `time` module. Tests give one that does not wait.

    Returns:
        What the folder holds. Other functions take it as they would the folder's path.

    Raises:
        CollectError: The download stopped short. What it bought is saved.

    Example:
        This one spends money, so it needs a token.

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
    url = safe_url(api_url)
    if vocabulary not in get_args(Vocabulary):
        raise InputError("--vocabulary must be tweet or post.")
    settings = checked_settings(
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
    token, path = Token(), Path(folder).expanduser()
    approve = partial(_approve, (lambda _: True) if yes else confirm or _ask)
    with connect(url, token) as http, open_folder(path, settings, extend=extend) as opened:
        journal = opened.journal
        earlier = {SEARCH: journal.times[Searched], COUNTS: journal.times[Counted]}
        downloader = Downloader(Client(http, token, vocabulary, clock, earlier), opened, settings)
        stages = Stages(downloader, approve)
        stages.buy_place()
        opened.list_authors()
        stages.buy_timelines()
        opened.files.bundle()
    _tell_gaps(downloader)
    authors = journal.authors
    return Collection(path, journal.posts, journal.referenced, len(authors), sum(authors.values()))


def _approve(confirm: Callable[[CostEstimate], bool], estimate: CostEstimate) -> None:
    warn(str(estimate))
    if not confirm(estimate):
        raise CollectError(f"Stage {estimate.stage} was declined. Run the same command to be asked again.")


def _ask(estimate: CostEstimate) -> bool:
    print(f"Buy stage {estimate.stage}? [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    # Python raises the last two when stdin is unreadable or closed, as under nohup.
    except (EOFError, OSError, RuntimeError):
        print(file=sys.stderr)
        raise CollectError(
            f"Nobody answered, so stage {estimate.stage} was not bought. In a script, add --yes."
        ) from None


def _tell_gaps(downloader: Downloader) -> None:
    journal = downloader.journal
    if partial_errors := downloader.partial_errors:
        warn(f"The pages report {partial_errors:,} partial errors, as for deleted or protected posts.")
    if journal.shortfall:
        warn(
            f"Some searches ended under half of their count, {journal.shortfall:,} posts short, and asking "
            "again brought no earlier ones. X also counts posts that are now deleted or protected."
        )
    whole = sum(journal.authors.values())
    withheld = sum(len(downloader.progress(query).authors) for query in downloader.cut_short)
    if withheld:
        warn(
            f"X's search ended early, far under its count, in the timelines of {withheld:,} authors. They "
            f"have timeline 0 in {AUTHORS_FILE}. Run the same command later to ask for the rest."
        )
    if cut := len(journal.begun) - whole - withheld:
        warn(
            f"X sent more posts than its counts foretold, and --max-posts ended within the timelines of "
            f"{cut:,} authors. They have timeline 0 in {AUTHORS_FILE}."
        )
    if whole + withheld < len(journal.authors):
        warn(
            f"--max-posts covered a random sample of {whole:,} of the {len(journal.authors):,} authors; "
            f"{AUTHORS_FILE} lists them all. For more, {EXTEND}."
        )
