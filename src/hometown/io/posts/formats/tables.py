"""Tables that a known tool or data set wrote. Each is a few lines of data, and is listed in `FORMATS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from hometown.core.geo import METRES_PER_DEGREE
from hometown.io.posts.formats import unescaped
from hometown.io.posts.radii import TOWN_RADIUS_M, radius_of_tag
from hometown.io.posts.schema import ABOUT_ACCOUNT, CLOCK, LEFT_OUT, LOCAL_TIME, NOTICE, PARENT
from hometown.io.posts.statistics import DELETED
from hometown.io.tables.names import Kind

_ANY = "(?s).*"
_SOME_TIME = r".*\d[ T]\d?\d:\d\d.*"
_DEGREES = r"\D{0,3}\d{1,3}[.,]\d+\S*"


@dataclass(frozen=True)
class TableFormat:
    """A format with a header is known by its `marks`; one without, by the `cells` of its first rows."""

    marks: tuple[str, ...] = ()
    """Each is some column names, with spaces between, that together appear only in this format's header."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Each column's name, and a regular expression for its values."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Its own names for the columns of `columns.py`, the best first. An empty one: it has no such column."""
    times: str | None = None
    """What its times mean if `--times` does not say."""
    clock_ahead: pl.Expr | None = None
    """How far its times, which are in `time`, are ahead of UTC, if each row tells."""
    derived: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Fields that are worked out from other fields and from `_cell`s."""
    expects_points: bool = False
    """Whether a row without a point is worth a remark."""


def inputs_of(*values: pl.Expr | None) -> set[str]:
    """The fields and cells from which some of a format's expressions are worked out."""
    return {root for value in values if value is not None for root in value.meta.root_names()}


def _cell(name: str, kind: Kind = "text") -> pl.Expr:
    """One of the table's own columns, which is null if the table lacks it."""
    return pl.col(f"{kind}:{name}")


def numbers_in(text: pl.Expr) -> pl.Expr:
    """The list of all numbers in a text."""
    return text.str.extract_all(r"-?\d+(?:\.\d+)?(?:[eE]-?\d+)?").cast(pl.List(pl.Float64))


_TEXT = {"text": unescaped(pl.col("text"))}  # for a table that holds the text as an API gave it

# The table that academictwitteR's `bind_tweets` makes in its tidy format. Its JSON is X's own.
_KIND, _AUTHOR = _cell("sourcetweet_type"), _cell("sourcetweet_author_id", "id")

_ACADEMICTWITTER = TableFormat(
    marks=("tweet_id user_username author_id",),
    names={
        "handle": "user_username",
        "name": "user_name",
        "following": "user_following_count",
        "post_count": "user_tweet_count",
    },
    derived=_TEXT
    | {"is_repost": _KIND == "retweeted", "repost_of": pl.when(_KIND == "retweeted").then(_AUTHOR)}
    | {"is_quote": _KIND == "quoted", "quote_of": pl.when(_KIND == "quoted").then(_AUTHOR)},
)

# The CSV that 4CAT exports, for X and its other platforms. From the API, `long_lat` is the post's point,
# with a space after the comma. From Zeeschuimer it is made of the place's box, with none.
_IS_PLACE = pl.col("place_name").is_not_null() & ~_cell("long_lat").str.contains(", ")

_FOUR_CAT = TableFormat(
    marks=("thread_id body unix_timestamp", "thread_id body long_lat"),
    names={
        "time": "unix_timestamp",
        "handle": "author",
        "name": "author_fullname",
        "language": "language_guess",
        "followers": "author_followers",
        "following": "author_following",
        "replied_handle": "replied_user replied_author",
        "quoted_handle": "quote_author",
    },
    derived=_TEXT
    | {name: pl.when(_IS_PLACE).then("lon") for name in ("place_west", "place_east")}
    | {name: pl.when(_IS_PLACE).then("lat") for name in ("place_south", "place_north")},
)

_FOUR_CAT_BLUESKY = TableFormat(
    marks=("thread_id body author_id replied_to_user",),
    names={"handle": "author", "name": "author_display_name", "replied_handle": "replied_to_user"},
    derived={"language": _cell("languages").str.extract("([^,]+)")},
)

# Every point on Instagram is that of a place from its list.
_FOUR_CAT_INSTAGRAM = TableFormat(
    marks=("thread_id body location_latlong",),
    names={
        "time": "unix_timestamp",
        "handle": "author",
        "name": "author_fullname",
        "place_name": "location_name",
        "lat_lon": "location_latlong",
    },
    derived={
        "radius_m": pl.when(pl.col("place_name") == _cell("location_city").str.extract("^([^,]+)"))
        .then(TOWN_RADIUS_M)
        .otherwise(pl.when(pl.col("lat").is_not_null()).then(radius_of_tag(pl.col("place_name"))))
    },
)

# iNaturalist's export, and its open data. `created_at` is the upload. An obscured point is a random one in a
# cell of 0.2 degrees, and its true place in `private_latitude` is never read.
_OBSCURED_M = 25_000.0
_IS_OBSCURED = pl.any_horizontal(
    _cell("coordinates_obscured", "flag"),
    _cell("geoprivacy") == "obscured",
    _cell("taxon_geoprivacy") == "obscured",
)

_INATURALIST = TableFormat(
    marks=("observed_on user_id", "observed_on user_login", "observed_on observer_id"),
    names={
        "user": "user_id observer_id user_login",
        "time": "time_observed_at observed_on",
        "post_id": "id observation_uuid",
        "handle": "user_login",
        "text": "description",
        "place_name": "place_guess",
        "radius_m": "public_positional_accuracy positional_accuracy",
    },
    times="local",
    derived={"radius_m": pl.max_horizontal("radius_m", pl.when(_IS_OBSCURED).then(_OBSCURED_M))},
)


def flickr_radius_m(accuracy: pl.Expr) -> pl.Expr:
    """The accuracy is the zoom of the map on which a photo was placed: 16 is a street, and 11 a town."""
    return pl.when(accuracy.is_between(1, 15)).then((TOWN_RADIUS_M * 2.0 ** (11 - accuracy)).round())


def flickr_clock(taken: pl.Expr) -> pl.Expr:
    """Midnight on the first of a month stands for a day that is not known."""
    return pl.when(taken != taken.dt.truncate("1mo")).then(taken)


_IS_ROUGH = (_cell("datetakengranularity", "count") > 0) | _cell("datetakenunknown", "flag")
_FLICKR = TableFormat(
    marks=("owner datetaken",),
    names={"user": "owner", "time": "datetaken", "text": "title"},
    times="local",
    derived={"radius_m": flickr_radius_m(pl.col("radius_m"))}
    | {
        name: pl.when(~_IS_ROUGH.fill_null(False)).then(flickr_clock(pl.col(CLOCK)))
        for name in (LOCAL_TIME, CLOCK)
    },
)

# Flickr's photos in YFCC100M (Thomee and colleagues, 2016). Its texts are encoded as in a URL.
_YFCC = TableFormat(
    cells={
        **{"line": r"\d+", "post_id": r"\d+", "hash": _ANY, "owner": r"\d+@N\d+", "nickname": _ANY},
        "time": _SOME_TIME,
        **dict.fromkeys(("uploaded", "camera", "heading", "caption", "tags", "machine tags"), _ANY),
        **dict.fromkeys(("lon", "lat", "accuracy", "page", "file", "licence", "licence page"), _ANY),
        **dict.fromkeys(("server", "farm", "secret", "original secret", "extension", "is video"), _ANY),
    },
    names={"user": "owner"},
    times="local",
    derived=_FLICKR.derived,
)

# The Foursquare check-ins of Yang, Zhang, Zheng and Yu (IEEE TSMC: Systems, 2015).
_FOURSQUARE = TableFormat(
    cells={
        "user": _ANY,
        "venue": _ANY,
        "category id": _ANY,
        "category": _ANY,
        "lat": _DEGREES,
        "lon": _DEGREES,
        "minutes ahead": _ANY,
        "time": _SOME_TIME,
    },
    expects_points=True,
)

# The Geotweet Archive of Harvard's Center for Geographic Analysis.
_GPS_ERROR_M = 100
_ERROR_M = _cell("spatialerror", "number")
# Without GPS, the point is the centre of the tagged place. As the centre of a box it is no exact point.
_IS_CENTRE = pl.coalesce(~_cell("GPS", "flag"), _ERROR_M > _GPS_ERROR_M)
_HALF_HEIGHT = pl.when(_IS_CENTRE).then(_ERROR_M.fill_null(0) / METRES_PER_DEGREE)
_HALF_WIDTH = _HALF_HEIGHT / pl.col("lat").radians().cos().clip(lower_bound=0.1)

_GEOTWEETS = TableFormat(
    marks=("message_id GPS", "message_id spatialerror", "message_id tweet_favorites"),
    names={
        "post_id": "message_id",
        "place_name": "place",
        "like_count": "tweet_favorites",
        "following": "friends",
    },
    times="utc",
    derived={
        "place_west": pl.col("lon") - _HALF_WIDTH,
        "place_south": pl.col("lat") - _HALF_HEIGHT,
        "place_east": pl.col("lon") + _HALF_WIDTH,
        "place_north": pl.col("lat") + _HALF_HEIGHT,
    },
)


# The CSV of DocNow's Hydrator, and of twarc 1, which it follows.
def _by_kind(flag: str, account: str, kind: str) -> dict[str, pl.Expr]:
    """twarc has one column for the reposted or quoted account, and one that says which it is."""
    is_so = _cell("tweet_type") == kind
    return {
        flag: pl.coalesce(is_so, flag),
        account: pl.coalesce(pl.when(is_so).then(_cell("retweet_or_quote_user_id", "id")), account),
    }


_HYDRATOR = TableFormat(
    marks=("user_screen_name tweet_url", "user_screen_name coordinates user_default_profile_image"),
    names={
        "lon_lat": "coordinates",
        "place_name": "place",
        "name": "user_name",
        "reposted_post": "reweet_id",  # as early versions spell it
        "quoted_post": "quote_id",
    },
    derived=_TEXT | _by_kind("is_repost", "repost_of", "retweet") | _by_kind("is_quote", "quote_of", "quote"),
)

# The CSVs of minet, whose `local_time` is on the collector's clock. On Bluesky, a post's `did` is its own
# key, and a repost is the original's row, with who reposted it.
_REPOSTER = _cell("repost_by_user_did")

_MINET_POSTS = TableFormat(
    marks=("uri user_did",),
    names={
        "user": "user_did",
        "time": "timestamp_utc time",
        CLOCK: "",
        "post_id": "uri",
        "handle": "user_handle",
        "name": "user_display_name user_name",
        "mentions": "mentioned_user_dids",
        "reply_to": "to_user_did",
        "quote_of": "quoted_user_did",
    },
    derived={
        "user": pl.coalesce(_REPOSTER, "user"),
        "time": pl.coalesce(
            pl.from_epoch(_cell("repost_timestamp_utc", "count")).dt.replace_time_zone("UTC"), "time"
        ),
        "is_repost": _REPOSTER.is_not_null(),
        "repost_of": pl.when(_REPOSTER.is_not_null()).then("user"),
        "handle": pl.when(_REPOSTER.is_null()).then("handle").otherwise(_cell("repost_by_user_handle")),
        "name": pl.when(_REPOSTER.is_null()).then("name"),
        "language": _cell("user_langs").str.extract("([^|]+)"),
    },
)
_MINET_TWEETS = TableFormat(
    marks=("timestamp_utc local_time user_screen_name",),
    names={
        "time": "timestamp_utc",
        CLOCK: "",
        "name": "user_name",
        "mentions": "mentioned_ids",
        "reply_to": "to_userid",
        "replied_post": "to_tweetid",
        "replied_handle": "to_username",
        "post_count": "user_tweets",
        "listed_count": "user_lists",
    },
)
_MINET_PROFILES = TableFormat(
    marks=("did handle description",),
    names={"user": "did", "bio": "description", "following": "follows", "post_count": "posts"}
    | dict.fromkeys(("time", CLOCK), ""),
    derived={NOTICE: pl.when(pl.col("user").is_not_null()).then(pl.lit(ABOUT_ACCOUNT))},
)


def reddit_fields(text: pl.Expr, promoted: pl.Expr, deleted_later: pl.Expr) -> dict[str, pl.Expr]:
    """What follows from an item's `user` and these, in a dump or a table."""
    user, mentioned = pl.col("user"), text.str.extract_all(r"(?-u:\b)u/[A-Za-z0-9_-]{3,20}")
    return {
        "text": unescaped(text.str.replace(r"(^|\n)\[(deleted|removed| Removed by [^\]]*)\]$", "")).replace(
            "", None
        ),
        "mentions": mentioned.list.eval(pl.element().str.slice(2)),
        "handle": user,
        "bot": (user == "AutoModerator") | user.str.ends_with("-ModTeam") | promoted.fill_null(False),
        LEFT_OUT: pl.when((user == "[deleted]") | deleted_later).then(pl.lit(DELETED)),
    }


# Reddit's items with the archives' own names, or with 4CAT's.
_REDDIT = TableFormat(
    marks=("subreddit author", "subreddit user"),
    names={"user": "author", "time": "created_utc unix_timestamp", "like_count": "score"},
    derived=reddit_fields(
        pl.concat_str(
            _cell("title"),
            _cell("subject"),
            pl.coalesce("text", _cell("selftext")),
            separator="\n",
            ignore_nulls=True,
        ),
        _cell("promoted", "flag"),
        pl.lit(False),
    )
    | {
        PARENT: pl.coalesce(_cell("parent_id"), _cell("parent")),
        "is_reply": pl.coalesce(_cell("parent_id"), _cell("parent")).is_not_null(),
    },
)

# The CSV of R's rtweet up to version 0.7. Its ids start with an x, lest a spreadsheet round them.
# Its box is the four corners' longitudes, then their latitudes.
_LONS, _LATS = (numbers_in(_cell("bbox_coords")).list.slice(start, 4) for start in (0, 4))


def _bare(ids: pl.Expr) -> pl.Expr:
    return ids.str.replace(r"^x(\d+)$", "$1").replace(["xNA", "NA"], None)


_RTWEET = TableFormat(
    marks=("status_id coords_coords", "status_id geo_coords", "status_id screen_name is_retweet"),
    # Its `lat` and `lng`, if added, hold a place's centre where the post has no point.
    names={
        "lon_lat": "coords_coords",
        "lat_lon": "geo_coords",
        "profile_location": "location",
        "bio": "description",
    },
    times="utc",
    derived=_TEXT
    | {name: _bare(pl.col(name)) for name in ("user", "post_id", "repost_of", "reply_to", "quote_of")}
    | {
        "mentions": pl.col("mentions").list.eval(_bare(pl.element().str.extract(r"(x?\d+)")).drop_nulls()),
        "place_west": _LONS.list.min(),
        "place_south": _LATS.list.min(),
        "place_east": _LONS.list.max(),
        "place_north": _LATS.list.max(),
    },
)

# The Gowalla and Brightkite check-ins of the Stanford Network Analysis Project.
_SNAP = TableFormat(
    cells={"user": _ANY, "time": _SOME_TIME, "lat": _DEGREES, "lon": _DEGREES, "venue": _ANY},
    expects_points=True,
)

# The CSV and TSV that DMI-TCAT exports.
_TCAT = TableFormat(
    marks=("from_user_name from_user_id", "from_user_name to_user_name"),
    names={
        "handle": "from_user_name",
        "name": "from_user_realname",
        "bio": "from_user_description",
        "profile_location": "location",
        "followers": "from_user_followercount",
        "following": "from_user_friendcount",
        "post_count": "from_user_tweetcount",
        "listed_count": "from_user_listed",
        "reply_to": "to_user_id",
        "replied_handle": "to_user_name",
    },
    derived=_TEXT,
)

# The CSV that twarc-csv makes of X API v2 pages. Mentions are bare handles, or else whole user objects.
_MENTION = r'"@(\w+)"|"username": "(\w+)"'
_MENTIONS = (
    _cell("entities.mentions")
    .fill_null("")
    .str.extract_all(_MENTION)
    .list.eval(pl.element().str.replace(_MENTION, "$1$2"))
)
# By handle like the other mentions, lest one partner count as two.
_REPOSTED = pl.coalesce(_cell("retweeted_username"), pl.col("text").str.extract(r"^RT @(\w+): "), "repost_of")

_TWARC_CSV = TableFormat(
    marks=("author_id author.username",),
    names={
        "reposted_post": "referenced_tweets.retweeted.id",
        "replied_post": "referenced_tweets.replied_to.id",
        "quoted_post": "referenced_tweets.quoted.id",
        "repost_count": "public_metrics.retweet_count",
        "reply_count": "public_metrics.reply_count",
        "like_count": "public_metrics.like_count",
        "quote_count": "public_metrics.quote_count",
        "followers": "author.public_metrics.followers_count",
        "following": "author.public_metrics.following_count",
        "post_count": "author.public_metrics.tweet_count",
        "listed_count": "author.public_metrics.listed_count",
    },
    derived={
        name: unescaped(pl.col(name).str.replace_all(r"\n", "\n", literal=True)) for name in ("text", "bio")
    }
    # A repost's row holds the original's mentions and counts. Its own are the original's author, and none.
    | {
        name: pl.when("is_repost").then(0).otherwise(name)
        for name in ("reply_count", "like_count", "quote_count")
    }
    | {
        "mentions": pl.when("is_repost")
        .then(pl.concat_list(_REPOSTED).list.drop_nulls())
        .otherwise(_MENTIONS)
    },
)

# Twint's CSV and JSON. Its `geo`, `near` and `source` are the search's, and no facts of the post.
_TWITTER_EPOCH_MS, _QUARTER_HOUR_MS = 1_288_834_974_657, 900_000

# `timezone` is the offset on the day of scraping, which is an hour off for posts of the other season. An
# id since 2010 holds its post's millisecond, and so shows the offset that the post was written with.
_AHEAD_MS = pl.col("time").dt.epoch("ms") - (
    pl.col("post_id").cast(pl.Int64, strict=False) // 2**22 + _TWITTER_EPOCH_MS
)
_QUARTERS = (_AHEAD_MS / _QUARTER_HOUR_MS).round().cast(pl.Int64)
_FITS_ID = (_QUARTERS.abs() <= 14 * 4) & ((_AHEAD_MS - _QUARTERS * _QUARTER_HOUR_MS).abs() < 62_000)
_STATED = _cell("timezone").replace(["UTC", "GMT"], "0").str.replace(":", "").cast(pl.Int64, strict=False)
_STATED_MINUTES = _STATED.sign() * (_STATED.abs() // 100 * 60 + _STATED.abs() % 100)

# The accounts that the post starts with, which `mentions` leaves out. Early versions list the author too.
_ADDRESSED = _cell("reply_to", "ids").fill_null([]).list.set_difference(pl.concat_list("user"))

# `place` is the point, latitude first. Early versions put the place's name there.
_HAS_POINT = _cell("place").str.starts_with("{")
_PLACE_POINT = pl.when(_HAS_POINT).then(numbers_in(_cell("place")))

_TWINT = TableFormat(
    marks=("conversation_id timezone tweet", "user_id timezone tweet place"),
    names={"time": "date", "is_repost": "retweet", "repost_of": "user_rt_id"}
    | {"like_count": "nlikes", "reply_count": "nreplies", "repost_count": "nretweets"}
    | dict.fromkeys(("app", "reply_to", "reposted_post", "lat_lon"), ""),
    clock_ahead=pl.duration(minutes=pl.when(_FITS_ID).then(15 * _QUARTERS).otherwise(_STATED_MINUTES)),
    derived=_TEXT
    | {
        "lat": pl.coalesce("lat", _PLACE_POINT.list.first()),
        "lon": pl.coalesce("lon", _PLACE_POINT.list.get(1, null_on_oob=True)),
        "place_name": pl.when(~_HAS_POINT).then(_cell("place")),
        "reply_to": _ADDRESSED.list.first(),
        "is_reply": (_ADDRESSED.list.len() > 0) | (_cell("conversation_id", "id") != pl.col("post_id")),
        "mentions": _ADDRESSED.list.set_union(pl.col("mentions").fill_null([])),
        "is_quote": _cell("quote_url").is_not_null(),
    },
)

FORMATS = (
    _ACADEMICTWITTER,
    _REDDIT,
    _FOUR_CAT_BLUESKY,
    _FOUR_CAT_INSTAGRAM,
    _FOUR_CAT,
    _FLICKR,
    _YFCC,
    _FOURSQUARE,
    _GEOTWEETS,
    _HYDRATOR,
    _INATURALIST,
    _MINET_POSTS,
    _MINET_PROFILES,
    _MINET_TWEETS,
    _RTWEET,
    _SNAP,
    _TCAT,
    _TWARC_CSV,
    _TWINT,
)
"""A table is in the first of these that it fits."""
