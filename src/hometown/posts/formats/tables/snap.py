"""The Gowalla and Brightkite check-ins of the Stanford Network Analysis Project."""

from hometown.posts.formats.tables import TableFormat, timed_only

FORMAT = TableFormat(
    cells={
        "user": r"\w+",
        "time": r"\d{4}-\d\d-\d\dT[\d:.]+Z",
        "lat": r"[-\d.,e]+?",
        "lon": r"[-\d.,e]+?",
        "venue": r"\w*",
    },
    needs={"user": ("time",)},
    finish=timed_only,
)
