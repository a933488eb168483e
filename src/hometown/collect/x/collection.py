"""A whole run against X, and what it tells the user at its end."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from hometown.collect.connections import connect, safe_url
from hometown.collect.folder import Collection, open_folder
from hometown.collect.pacing import Clock
from hometown.collect.x.client import API_URL, COUNTS, SEARCH, Client, Vocabulary
from hometown.collect.x.credentials import Token
from hometown.collect.x.downloader import Downloader
from hometown.collect.x.prices import CostEstimate
from hometown.collect.x.purchases import Counted, Purchases, Searched
from hometown.collect.x.queries import XSettings
from hometown.collect.x.stages import EXTEND, Stages
from hometown.core.errors import InputError
from hometown.core.messages import warn
from hometown.io.posts.authors import AUTHORS_FILE


@dataclass(frozen=True)
class XCollection(Collection):
    """`authors` geotagged in the place. A geotagged post counts again in its author's timeline."""

    referenced: int
    """Reposted, quoted and replied-to posts that came with the posts."""
    timelines: int
    """Authors whose timeline is whole."""

    @property
    def summary(self) -> str:
        return (
            f"{self.posts:,} posts and {self.referenced:,} that they refer to; "
            f"whole timelines of {self.timelines:,} of {self.authors:,} authors."
        )


def collect_x(
    path: Path,
    settings: XSettings,
    *,
    api_url: str | None,
    vocabulary: Vocabulary,
    extend: bool,
    approve: Callable[[CostEstimate], None],
    clock: Clock,
) -> XCollection:
    """Buy what the folder lacks of both stages. `collect_posts` documents the options."""
    url = safe_url(API_URL if api_url is None else api_url, option="--api-url", example=API_URL)
    if vocabulary not in get_args(Vocabulary):
        raise InputError("--vocabulary must be tweet or post.")
    token = Token()
    with connect(url, token.header) as http, open_folder(path, settings, Purchases, extend=extend) as folder:
        journal = folder.journal
        earlier = {SEARCH: journal.times[Searched], COUNTS: journal.times[Counted]}
        downloader = Downloader(Client(http, token, vocabulary, clock, earlier), folder, settings)
        stages = Stages(downloader, approve)
        try:
            stages.buy_place()
            downloader.list_authors()
            stages.buy_timelines()
            folder.files.bundle()
        finally:
            downloader.list_authors()
    _tell_gaps(downloader)
    authors = journal.authors
    return XCollection(path, journal.posts, len(authors), journal.referenced, sum(authors.values()))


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
