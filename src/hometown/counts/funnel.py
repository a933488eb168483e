"""The way from rows read to accounts counted, as it may be published."""

from collections import Counter
from typing import NamedTuple

from hometown.core.messages import note, warn
from hometown.counts.disclosure import in_words
from hometown.counts.estimators import Located
from hometown.io.posts.statistics import ReadStatistics

_NEARLY_ALL = 0.9


class Stage(NamedTuple):
    """How many rows or accounts got this far."""

    label: str
    size: float | None
    """None for fewer accounts than the minimum count."""
    remark: str = ""


def post_stages(statistics: ReadStatistics, unused: Counter[str]) -> list[Stage]:
    """From rows read to the posts that the estimator could use."""
    stages = [
        Stage("Rows read", statistics.rows),
        Stage("Posts kept", statistics.kept, _reasons(statistics.set_aside)),
    ]
    if +unused:
        stages.append(Stage("Posts used", statistics.kept - unused.total(), _reasons(unused)))
    return stages


def _reasons(set_aside: Counter[str]) -> str:
    return "; ".join(f"{count:,} set aside: {reason}" for reason, count in (+set_aside).most_common())


def tell_losses(
    unused: Counter[str], accounts: int, located: Located, min_count: float, *, by_city: bool
) -> None:
    """Say which posts were set aside, and how many accounts could not be placed."""
    for reason, posts in (+unused).most_common():
        warn(f"  {posts:,} set aside: {reason}")
    placed = located.places["user"].n_unique()
    say = warn if accounts - placed >= max(min_count, 1) else note
    found, lost = (in_words(count, min_count) for count in (placed, accounts - placed))
    say(f"Placed {found} accounts; {lost} could not be placed.")
    if located.visitors >= max(min_count, 1):
        warn(f"  Of those, {in_words(located.visitors, min_count)} were seen too briefly to be residents.")
    if (homes := float(located.places["probability"].sum()) / placed) < _NEARLY_ALL:
        part = f"about {round(20 * homes) / 20 or 0.01:.0%}"
        note(
            f"The posts show the home of {part} of the placed accounts. Each city's homes stand for the rest."
            if by_city
            else f"Each counts only as far as its evidence can be trusted, so the table holds {part} of them."
        )
