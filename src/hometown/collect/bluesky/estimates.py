"""How many requests a stage will make, and how long they will take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RequestEstimate:
    """The part of a stage that is still to do. Its `str` is what the user sees."""

    stage: int
    subject: str
    requests: int
    """If every page is full, and the profiles' counts are right."""
    seconds: float
    """At the pace of the requests so far. Before the first, at the fastest pace that is allowed."""

    @property
    def size(self) -> str:
        """The requests and their time, in words."""
        units = (("days", 86_400), ("hours", 3_600), ("minutes", 60))
        unit, unit_s = next((unit for unit in units if self.seconds >= 2 * unit[1]), ("s", 1))
        return (
            f"{self.requests:,} requests, which take {max(1, round(self.seconds / unit_s)):,} {unit} or more"
        )

    def __str__(self) -> str:
        return f"Stage {self.stage}: {self.subject}. About {self.size}."
