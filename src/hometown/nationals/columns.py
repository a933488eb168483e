"""The 22 counts of Quijano and Gil-Herrera (2023), under our names and theirs.

An account is In if it wrote a post of the corpus or is known to have geotagged in the country, else Out.
"""

PROFILE = ("followers", "following", "lifetime_posts", "lists")
REACTIONS = ("total_reposts", "total_replies", "total_likes", "total_quotes")

KINDS = ("mentions", "reposts", "replies", "quotes")
DIRECTIONS = ("to_in", "to_out", "from_in")
INTERACTIONS = tuple(f"{kind}_{direction}" for kind in KINDS for direction in DIRECTIONS)

COUNTS = (*PROFILE, "posts", *REACTIONS, *INTERACTIONS, "activity")

# The name in the published tables, then any other spelling in the paper's text.
PAPER_NAMES = {
    "lifetime_posts": ("tweet_count",),
    "lists": ("listed_count",),
    "posts": ("cant_tweets_muestra", "cant_tweets_sample"),
    "total_reposts": ("rt",),
    "total_replies": ("vreplicas", "vreplies"),
    "total_likes": ("likes",),
    "total_quotes": ("rtquotes", "rquotes"),
    "mentions_to_in": ("menciones_a_In", "mentions_a_In"),
    "mentions_to_out": ("menciones_a_Out", "mentions_a_Out"),
    "mentions_from_in": ("menciones_de_In", "mentions_of_In"),
    "reposts_to_in": ("rt_a_In",),
    "reposts_to_out": ("rt_a_Out",),
    "reposts_from_in": ("rt_de_In",),
    "replies_to_in": ("rp_a_In",),
    "replies_to_out": ("rp_a_Out",),
    "replies_from_in": ("rp_de_In",),
    "quotes_to_in": ("rq_a_In",),
    "quotes_to_out": ("rq_a_Out",),
    "quotes_from_in": ("rq_de_In",),
    "activity": ("Actividad",),
}

# Not a count: false for an account known to have only its geotagged posts in the corpus.
# A per-account table's own labels. They are never a feature.
LABEL = "label"
