"""`hometown collect`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from hometown.cli.options import Seed
from hometown.collect.api import API_URL, collect_posts
from hometown.collect.client import Vocabulary
from hometown.collect.settings import QUERY_LENGTH

_PLACE = Group("The place (give one)", sort_key=1, validator=validators.LimitedChoice(1))
_SERVICE = Group("The service", sort_key=9)


def collect(
    folder: Annotated[Path, Parameter(name="DIR", help="A new folder, or one to resume.")],
    /,
    *,
    country: Annotated[str | None, Parameter(help="A two-letter ISO code.", group=_PLACE)] = None,
    bbox: Annotated[
        str | None, Parameter(help="W,S,E,N in degrees.", group=_PLACE, allow_leading_hyphen=True)
    ] = None,
    start: Annotated[str, Parameter(name="--from", help="The first day, in UTC.")],
    end: Annotated[str, Parameter(name="--to", help="The last day, included.")],
    max_posts: Annotated[
        int,
        Parameter(
            help="The most posts to buy, quoted, reposted and replied-to ones included.",
            validator=validators.Number(gte=1),
        ),
    ],
    lang: Annotated[str | None, Parameter(help="Only posts in these languages: es, or es,en.")] = None,
    seed: Seed = 0,
    yes: Annotated[bool, Parameter(help="Buy each stage without asking.")] = False,
    extend: Annotated[bool, Parameter(help="Go on in this folder with a higher --max-posts.")] = False,
    api_url: Annotated[
        str, Parameter(help="The host. Plain HTTP is for loopback only.", group=_SERVICE)
    ] = API_URL,
    query_length: Annotated[
        int, Parameter(help="The longest query your plan allows; 4096 on Enterprise.", group=_SERVICE)
    ] = QUERY_LENGTH,
    vocabulary: Annotated[
        Vocabulary, Parameter(help="Ask for tweet.fields or for post.fields.", group=_SERVICE)
    ] = "tweet",
) -> None:
    """Download the posts geotagged in a place, then all posts of their authors.

    X charges for posts: each stage is priced before it is bought. The token comes from X_BEARER_TOKEN.
    """
    held = collect_posts(
        folder,
        country=country,
        bbox=bbox,
        start=start,
        end=end,
        max_posts=max_posts,
        lang=lang,
        seed=seed,
        yes=yes,
        extend=extend,
        api_url=api_url,
        query_length=query_length,
        vocabulary=vocabulary,
    )
    print(
        f"{held.folder}: {held.posts:,} posts and {held.referenced:,} that they refer to; "
        f"whole timelines of {held.timelines:,} of {held.authors:,} authors."
    )
