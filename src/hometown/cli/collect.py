"""`hometown collect`."""

from typing import Any

from hometown.api.collect import collect_posts
from hometown.cli.commands import command


@command(collect_posts, without=("confirm", "clock"))
def collect(**options: Any) -> None:
    """Download posts, and then more about their authors.

    Bluesky is free and needs no login: give --network bluesky, and --minutes or --authors-of.
    X charges for posts: give a place, a period and --max-posts, and put the token in X_BEARER_TOKEN.
    """
    held = collect_posts(**options)
    print(f"{held.folder}: {held.summary}")
