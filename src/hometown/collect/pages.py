"""The few parts of an answer that the download steers by, in both of X's vocabularies."""

from datetime import datetime

import msgspec


class Post(msgspec.Struct):
    """A post that matched the query."""

    author_id: str | None = None
    created_at: datetime | None = None


class Includes(msgspec.Struct):
    """What expansions brought along. X charges for each."""

    tweets: list[msgspec.Raw] = []
    posts: list[msgspec.Raw] = []


class Meta(msgspec.Struct):
    """Paging, and the total of a counts page."""

    next_token: str | None = None
    total_tweet_count: int | None = None
    total_post_count: int | None = None


class Problem(msgspec.Struct):
    """The body of a refusal, or one of a page's partial errors."""

    type: str = ""
    title: str = ""
    detail: str = ""
    message: str = ""
    errors: "list[Problem]" = []

    def __str__(self) -> str:
        parts = (self.title, self.detail, self.message, *map(str, self.errors))
        return ": ".join(dict.fromkeys(part.rstrip(".") for part in parts if part))


class Page(msgspec.Struct):
    """One answer of the search or the counts endpoint."""

    meta: Meta
    data: list[Post] | None = None
    includes: Includes = msgspec.field(default_factory=Includes)
    errors: list[msgspec.Raw] = []

    @property
    def referenced(self) -> int:
        """How many reposted, quoted and replied-to posts came along."""
        return len(self.includes.tweets) + len(self.includes.posts)
