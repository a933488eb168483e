"""The Foursquare check-ins of Yang, Zhang, Zheng and Yu (IEEE TSMC: Systems, 2015)."""

from hometown.posts.formats.tables import TableFormat, timed_only

FORMAT = TableFormat(
    cells={
        "user": r"\w+",
        "venue": r"\w+",
        "category id": r"\w+",
        "category": r"[^\t\r\n]*?",
        "lat": r"[-\d.,e]+?",
        "lon": r"[-\d.,e]+?",
        "minutes ahead": r"-?\d+",
        "time": r"\w{3} \w{3} \d\d [\d:]{8} \+0000 \d{4}",
    },
    needs={"user": ("time",)},
    finish=timed_only,
)
