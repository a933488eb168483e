"""What became of the rows that were read."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    """Rows kept and rows set aside always add up to the rows read."""

    rows: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    """Rows left out, by reason."""
    remarks: Counter[str] = field(default_factory=Counter)
    """Counts of other things worth telling, such as impossible points on rows that were kept."""

    @property
    def kept(self) -> int:
        return self.rows - self.set_aside.total()

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.set_aside += other.set_aside
        self.remarks += other.remarks

    def __str__(self) -> str:
        lines = [f"Read {self.rows:,} rows and kept {self.kept:,}."]
        lines += [f"  {count:,} set aside: {reason}" for reason, count in (+self.set_aside).most_common()]
        lines += [f"  {count:,} {remark}" for remark, count in (+self.remarks).most_common()]
        return "\n".join(lines)
