"""Counts a query's posts over the whole period, also when X's pages of counts stop short of its start."""

import hashlib
from datetime import UTC, datetime, timedelta

from hometown.collect.client import BadRequestError, Client, check_moves_on
from hometown.collect.journal import Counted, Journal

COUNTS_PAGE = timedelta(days=31)


def digest(query: str, start: datetime, end: datetime) -> str:
    """The journal's name for a query over a period."""
    return hashlib.sha256(f"{start.timestamp():.0f} {end.timestamp():.0f} {query}".encode()).hexdigest()[:16]


def count_posts(client: Client, journal: Journal, query: str, start: datetime, end: datetime) -> int:
    """How many posts X says that a query has. Pages that the journal holds are not bought again."""
    nothing_yet = Counted(digest(query, start, end), at=0, posts=0, uncounted_before=end)
    last, may_start_over = journal.counts.get(nothing_yet.query, nothing_yet), True
    while not last.finished:
        try:
            last = _next_page(client, query, start, end, last)
        except BadRequestError:
            if last.next_token is None or not may_start_over:
                raise
            last, may_start_over = nothing_yet, False  # the paging token has expired
        else:
            journal.add(last)
    return last.posts


def _next_page(client: Client, query: str, start: datetime, end: datetime, last: Counted) -> Counted:
    """Follow the token or, if X sent none, ask anew for the days that are still uncounted."""
    until = (last.end if last.next_token else last.uncounted_before) or end
    page = client.count(query, start, until, next_token=last.next_token)
    check_moves_on(last.next_token, page.next_token)
    reached = last.uncounted_before
    if days := [day.start.astimezone(UTC) for day in page.data or [] if day.start]:
        reached = min(days) if min(days) < until else None
    elif page.total:
        reached = None  # with no days to go by, the token alone tells the end
    elif reached and (page.next_token or not last.next_token):
        reached -= COUNTS_PAGE  # an empty page that ends a chain of tokens is asked for again instead
    return Counted(
        query=last.query,
        at=client.clock.time(),
        posts=last.posts + (page.total or 0),
        next_token=page.next_token,
        end=None if until == end else until,
        uncounted_before=reached if reached and reached > start else None,
    )
