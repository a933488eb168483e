"""`hometown homes`."""

from hometown.cli.options import DEFAULT_READING, Output, Posts, Reading


def homes(posts: Posts, /, *, output: Output, reading: Reading = DEFAULT_READING) -> None:
    """Find each account's home, to 100 m, from geotags."""
    print(posts, output, reading.options())
