"""What a stage will cost, at X's pay-per-use list prices of August 2026."""

from collections.abc import Sequence
from dataclasses import dataclass

POST_USD = 0.005
PLACE_USD = 0.005
PROFILE_USD = 0.010
COUNT_USD = 0.010
MONTHLY_POSTS = 3_000_000


@dataclass(frozen=True)
class Estimate:
    """The part of a stage that is still to buy. Its `str` is the table that the user sees."""

    stage: int
    subject: str
    posts: int
    referenced: int
    """Reposted, quoted and replied-to posts: one for each post, or as many as the budget leaves."""
    profiles: int
    """One for each author; in stage 1, where the authors are not known yet, one for each post."""
    remarks: Sequence[str] = ()

    @property
    def low_usd(self) -> float:
        """The posts alone."""
        return self.posts * POST_USD

    @property
    def high_usd(self) -> float:
        """With referenced posts and profiles."""
        return (self.posts + self.referenced) * POST_USD + self.profiles * PROFILE_USD

    def __str__(self) -> str:
        rows = [
            ("posts", "", self.posts, POST_USD),
            ("quoted, reposted and replied-to posts", "up to", self.referenced, POST_USD),
            ("profiles", "up to", self.profiles, PROFILE_USD),
        ]
        lines = [
            f"Stage {self.stage} of 2: {self.subject}",
            *(f"  {name:<38}{bound:>6}{n:>12,}{f'${n * usd:,.2f}':>13}" for name, bound, n, usd in rows),
            f"Estimated cost: ${self.low_usd:,.2f} to ${self.high_usd:,.2f} at X's list prices, "
            f"and ${PLACE_USD} for each distinct tagged place.",
            *self.remarks,
        ]
        if self.posts + self.referenced > MONTHLY_POSTS:
            lines.append(f"Pay-per-use plans stop at {MONTHLY_POSTS:,} posts a month; resume in the next.")
        return "\n".join(lines)
