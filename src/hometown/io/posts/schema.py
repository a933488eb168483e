"""The posts table: one row a post, whatever file it came from."""

import polars as pl

SCHEMA = pl.Schema(
    {
        "user": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        # Never a place's box, centre or corner, a point vaguer than 2 km, or a repost's.
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        # On a repost these are the original author's words, and say nothing about `user`.
        "text": pl.String(),
        "post_id": pl.String(),
        "place_name": pl.String(),
        "place_country": pl.String(),
        "place_west": pl.Float64(),
        "place_south": pl.Float64(),
        "place_east": pl.Float64(),
        "place_north": pl.Float64(),
        "language": pl.String(),
        "app": pl.String(),
        # From a known bot or advert app, or from a feed: no evidence of where anyone lives.
        "bot": pl.Boolean(),
        # Accounts are named by id where the format gives one, else by handle without the @.
        "mentions": pl.List(pl.String()),
        "is_repost": pl.Boolean(),
        "is_reply": pl.Boolean(),
        "is_quote": pl.Boolean(),
        "repost_of": pl.String(),
        "reply_to": pl.String(),
        "quote_of": pl.String(),
        "repost_count": pl.Int64(),
        "reply_count": pl.Int64(),
        "like_count": pl.Int64(),
        "quote_count": pl.Int64(),
        # The author's profile when the post was collected.
        "handle": pl.String(),
        "name": pl.String(),
        "bio": pl.String(),
        "profile_location": pl.String(),
        "followers": pl.Int64(),
        "following": pl.Int64(),
        "post_count": pl.Int64(),
        "listed_count": pl.Int64(),
        # The subreddit that the post is in, or the Mastodon server that its account is on.
        "community": pl.String(),
        # What the author shows beside its name in that community.
        "flair": pl.String(),
        # The accounts that the author follows. Any one of its posts may hold them.
        "followed": pl.List(pl.String()),
        # How far the author may have been from the point, or from the centre of the place tag.
        "radius_m": pl.Float64(),
        # Where a row is a stay: when it ended.
        "end_time": pl.Datetime("us", "UTC"),
    }
)

# The time on the poster's clock. A command may ask for it as a field. Readers fill it instead of
# `time` when a file's times are local; the corpus then works out the other from the coordinates.
LOCAL_TIME = "local_time"

# The same, but only where the input gave it: asking for this field works nothing out.
CLOCK = "clock"

# The length of a stay, whichever clock its times are on.
DURATION = "length of stay"

# Asking for this gives the `EXTENT_FIELDS`, but only those that some post has.
EXTENT = "extent"

# A post's place in the input, for a command that asks for it: sorting by it restores the files' order.
ROW = "row"

# Readers set this on a row that is no post but a notice, with the `user` and `post_id` that it names.
NOTICE = "notice"
# When this copy of a post, a profile or a notice was made, in microseconds. The last one counts.
VERSION = "version"
NOTICE_COLUMNS = pl.Schema(
    {
        NOTICE: pl.String,
        "user": pl.String,
        "post_id": pl.String,
        "notice_at": pl.String,
        "is_undone": pl.Boolean,
        VERSION: pl.Int64,
    }
)
DELETE_POST, DELETE_ACCOUNT, HIDE_ACCOUNT = "delete post", "delete account", "hide account"
PROTECT_ACCOUNT = "protect account"
DELETE_GEOTAG, DELETE_GEOTAGS = "delete geotag of post", "delete geotags up to post"
# These notices have fields of the table, which are joined to their account's posts.
ABOUT_ACCOUNT, ABOUT_FRIEND, FOLLOW, ANSWER = "profile", "profile of a followed account", "follow", "answer"
ABOUT = (ABOUT_ACCOUNT, ABOUT_FRIEND, FOLLOW)

# These tell posts apart, and are dropped once each counts once: the id that an edited post first had, a hash
# of what a row with no id says, and the UTC offset of a `local_time` that stands in for `time`.
FIRST_VERSION, CONTENT, MINUTES_AHEAD = "first_version", "content_hash", "minutes_ahead"
# So are the id by which one server's notices name a post, and the id of the post that a reply answers.
SERVER_ID, PARENT = "server_id", "parent_post"
# Why a row is left out, and why every row of its account is.
LEFT_OUT, ACCOUNT_LEFT_OUT = "left_out", "account_left_out"

FIELD_TYPES = pl.Schema(
    {
        **SCHEMA,
        LOCAL_TIME: pl.Datetime("us"),
        CLOCK: pl.Datetime("us"),
        DURATION: pl.Duration("us"),
        ROW: pl.Int64(),
    }
)
PLACE_BOX = ("place_west", "place_south", "place_east", "place_north")
EXTENT_FIELDS = ("radius_m", DURATION, *PLACE_BOX)
PROFILE = (
    "handle",
    "name",
    "bio",
    "profile_location",
    "followers",
    "following",
    "post_count",
    "listed_count",
)
GEOTAG = ("lat", "lon", "radius_m", "place_name", "place_country", *PLACE_BOX)

# While it is read, a table's own column has this before its name, lest it meet one of ours.
EXTRA = "extra "
