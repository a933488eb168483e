"""What became of the rows that were read."""

from collections import Counter
from dataclasses import dataclass, field

from hometown.io.tables.table import Damage

BROKEN = "broken lines"
NOTICES = "deletion notices"
DELETED = "deleted by their author"
HIDDEN, OPTED_OUT = "of accounts that the network hides", "of accounts that opted out"


@dataclass
class ReadStatistics:
    """Rows kept and rows set aside always add up to the rows read."""

    rows: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    """Rows left out, by reason."""
    remarks: Counter[str] = field(default_factory=Counter)
    """Counts of other things worth telling, such as impossible points on rows that were kept."""
    advice: list[str] = field(default_factory=list)
    """Sentences that say where to look."""
    posts: int = 0
    """Rows that were posts, whether kept or not."""
    profiles: int = 0
    """Rows that were profiles or follows."""
    feeds: int = 0
    """Accounts that post like machines."""
    points: int = 0
    """Rows that had coordinates, possible or not."""
    damage: Damage = field(default_factory=Damage)
    """Of one chunk; statistics that are added up leave it behind."""

    @property
    def kept(self) -> int:
        return self.rows - self.set_aside.total()

    def skip(self, reason: str, count: int = 1) -> None:
        """Count rows that are read and set aside at once."""
        self.rows += count
        self.set_aside += {reason: count}

    def add(self, other: "ReadStatistics") -> None:
        self.rows += other.rows
        self.set_aside += other.set_aside
        self.remarks += other.remarks
        self.advice += other.advice
        self.posts += other.posts
        self.profiles += other.profiles
        self.points += other.points

    def __str__(self) -> str:
        lines = [f"Read {self.rows:,} rows and kept {self.kept:,}."]
        lines += [f"  {count:,} set aside: {reason}" for reason, count in (+self.set_aside).most_common()]
        lines += [f"  {count:,} {remark}" for remark, count in (+self.remarks).most_common()]
        return "\n".join(lines + [f"  {sentence}" for sentence in self.advice])
