"""A whole run against Bluesky, and what it tells the user at its end."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from hometown.collect.bluesky.authors import FOLLOWS, RECENT_POSTS, AuthorStages, ListStage
from hometown.collect.bluesky.client import API_URL, LARGEST_PAGE, Client
from hometown.collect.bluesky.estimates import RequestEstimate
from hometown.collect.bluesky.index import Index
from hometown.collect.bluesky.jetstream import REPLAY_HOURS, STREAM_URL
from hometown.collect.bluesky.lines import Kind
from hometown.collect.bluesky.listener import Listener
from hometown.collect.bluesky.progress import Progress
from hometown.collect.bluesky.settings import BlueskySettings
from hometown.collect.bluesky.store import open_store
from hometown.collect.connections import connect, safe_url
from hometown.collect.folder import Collection, open_folder
from hometown.collect.pacing import Clock
from hometown.core.errors import InputError
from hometown.core.messages import note, warn
from hometown.core.options import check_whole
from hometown.io.posts.caveats import write_caveats

# The posts and follows of fewer accounts would be a file on each, and no study of a population.
FEWEST_AUTHORS = 10
# A stream that was read later than this has missed enough deletions to be worth asking the API.
_MOST_LAG_S = 600
_UNFINISHED = (
    "This collection is unfinished, so it may lack posts and bios, and hold accounts that opted out. "
    "Run its command again to finish it."
)


@dataclass(frozen=True)
class BlueskyCollection(Collection):
    """`posts` came from the stream, and `authors` have a profile in the folder."""

    recent_posts: int
    """Further posts and reposts from the authors' feeds."""
    deleted: int
    """Posts that were collected, and erased when they were deleted."""
    hidden: int
    """Accounts that are left out because the network hides them."""
    opted_out: int
    """Accounts that are left out because they ask not to be shown to readers who are logged out."""
    gaps: tuple[tuple[datetime, datetime], ...]
    """The parts of the period that the stream did not give."""

    @property
    def summary(self) -> str:
        held = [f"{self.posts:,} posts"] if self.posts else []
        held += [f"{self.recent_posts:,} recent posts"] if self.recent_posts else []
        return (
            f"{', '.join([*held, f'the profiles of {self.authors:,} authors'])}. Left out: {self.deleted:,} "
            f"deleted posts, {self.hidden:,} hidden accounts and {self.opted_out:,} that opted out."
        )


def collect_bluesky(
    path: Path,
    settings: BlueskySettings,
    *,
    minutes: float | None,
    matches: pl.Expr | None,
    authors: Iterable[str],
    recent_posts: int,
    follows: int,
    api_url: str | None,
    stream_url: str | None,
    approve: Callable[[RequestEstimate], None],
    clock: Clock,
) -> BlueskyCollection:
    """Collect what the folder lacks. `collect_posts` documents the options.

    `matches` tells the topic's posts by their `text`, and `authors` are those of a corpus from elsewhere.
    """
    api = safe_url(API_URL if api_url is None else api_url, option="--api-url", example=API_URL)
    stream = safe_url(
        STREAM_URL if stream_url is None else stream_url, option="--stream-url", example=STREAM_URL
    )
    wanted = {RECENT_POSTS: recent_posts, FOLLOWS: follows}
    for stage, number in wanted.items():
        check_whole(f"number of {stage.items}, {stage.option},", number, least=0)
    with (
        connect(api, {}) as http,
        open_folder(path, settings, Progress) as folder,
        open_store(folder, clock) as store,
    ):
        progress, index = store.progress, store.index
        index.list_authors(authors)
        write_caveats(path, [_UNFINISHED])
        gaps = []
        if minutes is not None:
            listener = Listener(stream, store, settings, matches, clock)
            listener.listen(minutes)
            gaps = _tell_period(path, progress, listener.end_us)
        stages = AuthorStages(Client(http, clock, progress.request_times), store, clock)
        stages.fetch_profiles()
        if progress.gaps or progress.lag_s > _MOST_LAG_S:
            stages.check_posts()
        write_caveats(path, [_about_gap(*gap) for gap in gaps])
        store.erase()  # before a prompt, which may wait for hours
        _run_further_stages(stages, wanted, index.count(Kind.PROFILE), approve)
        return _totals(path, index, gaps)


def _tell_period(path: Path, progress: Progress, end_us: int) -> list[tuple[datetime, datetime]]:
    """Warn of what the period lacks, and give its gaps."""
    assert progress.opened
    start, heard, end = map(_instant, (progress.opened.start_us, progress.heard_us, end_us))
    gaps = [(_instant(since), _instant(until)) for since, until in progress.gaps]
    for gap in gaps:
        warn(f"{_about_gap(*gap)} The stream could not replay them: it keeps about {REPLAY_HOURS} hours.")
    if heard < end:
        gaps.append((heard, end))
        warn(f"{_about_gap(heard, end)} The stream fell silent. Run the same command to ask for them again.")
    elif heard > end:
        warn(f"{path} already holds more than --minutes, and keeps it.")
    note(f"The period runs {_from_to(start, max(heard, end))}.")
    if progress.unreadable:
        warn(f"Passed over {progress.unreadable:,} events that could not be read.")
    if not progress.pages:
        warn("No post was collected. Check --lang and --matching, or raise --minutes.")
    return gaps


def _instant(time_us: int) -> datetime:
    return datetime.fromtimestamp(time_us / 1e6, UTC)


def _from_to(start: datetime, end: datetime) -> str:
    return f"from {start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S} UTC"


def _about_gap(start: datetime, end: datetime) -> str:
    return f"The collection has a gap: it lacks the posts {_from_to(start, end)}."


def _run_further_stages(
    stages: AuthorStages,
    wanted: Mapping[ListStage, int],
    authors: int,
    approve: Callable[[RequestEstimate], None],
) -> None:
    """Run those that were asked for, and offer the others."""
    if authors < FEWEST_AUTHORS:
        if any(wanted.values()):
            raise InputError(
                f"The profiles are saved, but --recent-posts and --follows need {FEWEST_AUTHORS} authors or "
                f"more, and there are {authors}. Hometown studies populations, and not single accounts."
            )
        return
    for stage, number in wanted.items():
        estimate = stages.estimate(stage, number or LARGEST_PAGE)
        if estimate.requests and number:
            approve(estimate)
            stages.fetch_lists(stage, number)
        elif estimate.requests:
            note(f"For their {stage.items} too, add `{stage.option} {LARGEST_PAGE}`: about {estimate.size}.")


def _totals(path: Path, index: Index, gaps: list[tuple[datetime, datetime]]) -> BlueskyCollection:
    return BlueskyCollection(
        folder=path,
        posts=index.count(Kind.POST),
        authors=index.count(Kind.PROFILE),
        recent_posts=index.count(Kind.RECENT_POST),
        deleted=index.count(Kind.DELETION),
        hidden=index.count_left_out(Kind.HIDDEN),
        opted_out=index.count_left_out(Kind.OPTED_OUT),
        gaps=tuple(gaps),
    )
