"""What every statistic starts from: the request, the corpus, its accounts, and the run's own record."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

import polars as pl

from hometown.core.engine import importing
from hometown.core.errors import InputError
from hometown.core.frames import is_path
from hometown.core.messages import note, warn
from hometown.core.options import ReadOptions, Source
from hometown.core.partitions import Partitions
from hometown.counts.assignment import ALL, MOVED, POOLED, UNPLACED
from hometown.counts.locators import ByAreas, ByHomes, Located, Locator
from hometown.counts.periods import day_of
from hometown.counts.publisher import Publisher
from hometown.homes.method import FIELDS
from hometown.io.posts.authors import TIMELINE, author_lists, read_authors
from hometown.io.posts.corpus import Corpus, open_corpus
from hometown.io.posts.schema import LOCAL_TIME
from hometown.io.tables import USER_ALIASES, Column, read_table
from hometown.io.zones import NOWHERE, Zones
from hometown.report.publication import Stage

LABELS = {
    POOLED: "(small zones)",
    NOWHERE: "(outside)",
    UNPLACED: "(unplaced)",
    MOVED: "(moved)",
    ALL: "(all)",
}
"""The names of the rows that are not zones."""

_COLUMNS = {"user": Column("id", (*USER_ALIASES, "id")), "national": Column("flag", required=False)}
_SIGNS_OF_A_TABLE = re.compile('[,;\t|"{\0\ufffd]')


@dataclass(frozen=True)
class Request:
    """The options that all statistics share."""

    source: Source
    zones: Zones
    locator: Locator
    publisher: Publisher
    reading: ReadOptions
    members: pl.Series | None = None
    """The accounts that `--only` lists."""
    all_authors: bool = False
    title: str | None = None

    @contextmanager
    def open(
        self,
        fields: Collection[str],
        *,
        numbers: Collection[str] = (),
        dated: bool = False,
        by_scale: bool = False,
    ) -> Iterator["Run"]:
        """Read the posts.

        Args:
            fields: Those that the statistic needs beside the locator's.
            numbers: Numeric columns of the tables' own.
            dated: Whether the statistic needs the days of the first and last post.
            by_scale: Whether it reads the points itself, and so needs those of towns turned into tags.
        """
        locator = self.locator
        fields = {*fields, *locator.fields, *[locator.clock] * dated, *FIELDS * by_scale}
        with (
            open_corpus(
                self.source,
                fields,
                self.reading,
                numbers=numbers,
                integer_users=isinstance(locator, ByHomes) and self.members is None,  # listed ids are text
                lone_profiles=isinstance(locator, ByAreas),
                kernels=locator.kernels if isinstance(locator, ByHomes) else None,
            ) as corpus,
            importing("scipy.sparse"),
        ):
            locator.check(corpus)
            cut_short = None if self.all_authors else _without_timelines(self.source, self.publisher)
            parts = corpus.posts.map(partial(_listing, dated), label="Listing accounts")
            accounts, days = map(pl.concat, zip(*parts, strict=True))
            run = Run(
                self, corpus, accounts, *days.select(pl.col("first").min(), pl.col("last").max()).row(0)
            )
            if cut_short is not None:
                run.leave_out(cut_short)
            if by_scale and corpus.filled["lat"] and corpus.filled[LOCAL_TIME]:
                from hometown.places.town_tags import with_town_tags

                run.corpus = replace(run.corpus, posts=with_town_tags(run.corpus.posts))
            yield run


@dataclass
class Run:
    """One pass from posts to a table. Nothing about one account outlives it."""

    request: Request
    corpus: Corpus
    accounts: pl.DataFrame
    """Each `user` and its number of `posts`."""
    first_day: date
    last_day: date
    unused: Counter[str] = field(default_factory=Counter)
    """The posts that were set aside after reading, by reason."""
    whole_timelines_only: bool = False

    def leave_out(self, users: pl.Series) -> None:
        """Drop the collected accounts that lack a timeline."""
        kept = _without(users, self.accounts)
        posts = self.accounts["posts"].to_numpy().sum() - kept["posts"].to_numpy().sum()
        publisher, read = self.request.publisher, self.corpus.statistics
        told = round(publisher.head_count(posts) or 0) if publisher.head_count(len(users)) else 0
        reason = Counter({"by accounts whose timelines were not collected": told})
        self.corpus = replace(
            self.corpus,
            posts=self.corpus.posts.view(partial(_without, users)),
            statistics=replace(read, set_aside=read.set_aside + reason),
        )
        self.accounts, self.whole_timelines_only = kept, True

    def locate(self, posts: Partitions | None = None, *, remark: str = "") -> Located:
        """Every account's candidate homes, from all the posts or some."""
        corpus = self.corpus if posts is None else replace(self.corpus, posts=posts)
        located = self.request.locator.locate(corpus, self.request.zones)
        self.unused += {reason + remark: count for reason, count in located.set_aside.items()}
        return located

    def of_members(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of the accounts that `--only` lists, or all."""
        if (members := self.request.members) is None or table.is_empty():
            return table
        return table.filter(pl.col("user").is_in(members.implode()))

    def count_members(self) -> int:
        """How many of the accounts are to be counted."""
        if not (count := self.of_members(self.accounts).height):
            raise InputError("No account that --only lists is in the posts. Check that the ids match.")
        return count

    def require_days_round(self, event: date, days: int) -> None:
        """Refuse an event that lacks this many days of posts before it, or from it on."""
        if min((event - self.first_day).days, (self.last_day - event).days + 1) < days:
            needed = "posts" if days == 1 else f"{days} days of posts"
            raise InputError(
                f"--event {event} needs {needed} both before and after it, "
                f"and the posts run from {self.first_day} to {self.last_day}."
            )

    def post_stages(self) -> list[Stage]:
        """From rows read to posts used, as that may be published. It tells what was set aside."""
        read, posts = self.corpus.statistics, self.accounts["posts"].to_numpy()
        rounded = partial(self.request.publisher.post_count, usual=posts.mean(), most=posts.max())
        unused = +Counter({reason: rounded(count) for reason, count in sorted(self.unused.items())})
        stages = [
            Stage("Rows read", read.rows),
            Stage("Posts kept", read.kept, "; ".join(_reasons(read.set_aside))),
        ]
        for reason in (reasons := _reasons(unused, "about " * (self.request.publisher.min_count > 1))):
            warn(f"  {reason}")
        if unused:
            stages.append(Stage("Posts used", max(read.kept - unused.total(), 0), "; ".join(reasons)))
        return stages

    def account_stages(self, counts: Mapping[str, float], *, tell: bool = True) -> list[Stage]:
        """How many accounts got how far, as that may be published."""
        publisher = self.request.publisher
        for label, count in counts.items() if tell else ():
            note(f"{label}: {publisher.in_words(count)}.")
        return [Stage(label, publisher.head_count(count)) for label, count in counts.items()]


def with_labels(rows: pl.DataFrame, zones: Zones, key: str, name: str = "name") -> pl.DataFrame:
    """The rows with each zone's id in place of its key, and its `name` if the zones have names."""
    listing = zones.listing(rows[key].filter(rows[key] >= 0)).select("key", "zone", "^name$")
    others = pl.DataFrame({"key": LABELS.keys(), "zone": LABELS.values()})
    listing = pl.concat([listing, others], how="diagonal_relaxed").rename(
        {"zone": key, "name": name}, strict=False
    )
    return rows.rename({key: "key"}).join(listing, on="key", maintain_order="left").drop("key")


def read_members(source: Source, options: ReadOptions) -> pl.Series:
    """The ids in a bare list or a table's `user` column; of a `nationals` output, the nationals."""
    ids = _bare_ids(source, options)
    given = source if ids is None else pl.DataFrame({"user": ids}, schema={"user": pl.String})
    table = read_table(given, _COLUMNS, options, what="list of accounts")
    users = (table.filter("national") if "national" in table.columns else table)["user"].drop_nulls()
    if users.is_empty():
        raise InputError(f"{source if is_path(source) else '`only`'}: it names no accounts to keep.")
    return users.unique()


def _bare_ids(source: Source, options: ReadOptions) -> list[str] | None:
    """The ids of a Python collection, or of a file with one a line. A header is an id that nobody has."""
    if not is_path(source):
        return None if hasattr(source, "columns") else [str(user) for user in source]
    path = Path(source)
    if not path.is_file() or path.suffix.lower() not in ("", ".txt", ".csv") or options.get("encoding"):
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return None if _SIGNS_OF_A_TABLE.search(text) else text.splitlines()


def _without_timelines(source: Source, publisher: Publisher) -> pl.Series | None:
    """A `collect` folder's accounts that lack a timeline, unless all of them do.

    They have only their geotags inside the place, so a visitor among them looks like a resident.
    """
    authors = read_authors(author_lists(source), {}).drop_nulls()
    cut_short = authors.filter(~pl.col(TIMELINE))["user"]
    if cut_short.is_empty():
        return None
    if len(cut_short) == authors.height:
        warn("No timelines were collected, so visitors to the place cannot be told from its residents.")
        return None
    warn(
        f"Left out {publisher.in_words(len(cut_short))} collected accounts: without their timelines, "
        "visitors among them look like residents. --all-authors counts them too."
    )
    return cut_short


def _without(users: pl.Series, posts: pl.DataFrame) -> pl.DataFrame:
    return posts.filter(~pl.col("user").cast(pl.String).is_in(users.implode()))


def _listing(dated: bool, posts: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    day = day_of(posts) if dated else pl.lit(None, pl.Date)
    return posts.group_by("user").len("posts"), posts.select(first=day.min(), last=day.max())


def _reasons(set_aside: Counter[str], about: str = "") -> list[str]:
    return [f"{about}{count:,} set aside: {reason}" for reason, count in (+set_aside).most_common()]
