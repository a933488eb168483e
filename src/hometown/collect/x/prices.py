"""What a stage will cost, at X's pay-per-use list prices of August 2026."""

from collections.abc import Sequence
from dataclasses import dataclass

from hometown.collect.x.client import Page

POST_USD = 0.005
PLACE_USD = 0.005
PROFILE_USD = 0.010
COUNT_USD = 0.010
MONTHLY_POSTS = 3_000_000

SMALLEST_PAGE = 10
# A reply that also quotes brings two posts along. It can bring two profiles and a tagged place too.
MOST_POSTS_PER_RESULT = 3
_MOST_USD_PER_RESULT = MOST_POSTS_PER_RESULT * POST_USD + 2 * PROFILE_USD + PLACE_USD
_LAST_PAGE_USD = SMALLEST_PAGE * _MOST_USD_PER_RESULT
_DAY_S = 86_400


@dataclass(frozen=True)
class CostEstimate:
    """The part of a stage that is still to buy. Its `str` is the table that the user sees."""

    stage: int
    subject: str
    posts: int
    referenced: int
    """Reposted, quoted and replied-to posts: one for each post, or as many as the budget leaves."""
    profiles: int
    """One for each author; in stage 1, where the authors are not known yet, one for each post."""
    remarks: Sequence[str] = ()
    spent_usd: float = 0.0
    """What this run has spent on the stage under earlier estimates. Both prices include it."""

    @property
    def low_usd(self) -> float:
        """The posts alone."""
        return self.spent_usd + self.posts * POST_USD

    @property
    def high_usd(self) -> float:
        """With referenced posts, profiles and one small page. To spend more takes another approval."""
        return self.low_usd + self.referenced * POST_USD + self.profiles * PROFILE_USD + _LAST_PAGE_USD

    def __str__(self) -> str:
        rows = [
            ("posts", "", self.posts, POST_USD),
            ("quoted, reposted and replied-to posts", "up to", self.referenced, POST_USD),
            ("profiles", "up to", self.profiles, PROFILE_USD),
        ]
        lines = [
            f"Stage {self.stage} of 2: {self.subject}",
            *(f"  {name:<38}{bound:>6}{n:>12,}{f'${n * usd:,.2f}':>13}" for name, bound, n, usd in rows),
            f"  {'room for a last page':<38}{'up to':>6}{f'${_LAST_PAGE_USD:.2f}':>25}",
            f"Estimated cost: ${self.low_usd:,.2f} to ${self.high_usd:,.2f} at X's list prices. "
            "Nothing past that is bought without a new estimate.",
            *self.remarks,
        ]
        if self.spent_usd:
            lines.insert(1, f"  {'spent so far, and X has more to send':<38}{f'${self.spent_usd:,.2f}':>31}")
        if self.posts + self.referenced > MONTHLY_POSTS:
            lines.append(f"Pay-per-use plans stop at {MONTHLY_POSTS:,} posts a month; resume in the next.")
        return "\n".join(lines)


class Allowance:
    """The price that the user approved for a stage, and how much of it is spent."""

    def __init__(self) -> None:
        self.approved_usd = self.spent_usd = 0.0
        self._day = 0
        self._charged: set[tuple[float, str]] = set()

    @property
    def results(self) -> int:
        """The largest page that cannot cost more than is left."""
        return int(round((self.approved_usd - self.spent_usd) / _MOST_USD_PER_RESULT, 6))

    def spend(self, page: Page, at: float) -> None:
        """Take off a page's price. X charges for a profile or a place once in a UTC day."""
        if at // _DAY_S != self._day:
            self._day, self._charged = int(at // _DAY_S), set()
        items = {(PROFILE_USD, user.id) for user in page.includes.users}
        items |= {(PLACE_USD, place.id) for place in page.includes.places}
        self.spent_usd += (len(page.data or []) + page.referenced) * POST_USD
        self.spent_usd += sum(usd for usd, _ in items - self._charged)
        self._charged |= items
