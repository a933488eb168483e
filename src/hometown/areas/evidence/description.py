"""What an account says of itself in its bio, its name, a flair or a post."""

from functools import partial
from typing import ClassVar

import polars as pl

from hometown.areas.accounts import AccountBatch, Digest
from hometown.areas.context import AreaData, Context
from hometown.areas.evidence.own_word import OwnWord
from hometown.areas.gazetteer.descriptions import read_descriptions
from hometown.areas.profiles import Profiles
from hometown.io.posts.corpus import Corpus

_BETWEEN = " | "
_MOST_STATEMENTS = 3
# The rest of a name is the person's own, and Victoria or Austin is no place.
_IN_A_NAME = r"[\x{1F1E6}-\x{1F1FF}]{2}|📍[^|]+|\s(?:in|aus|en|em|à|di)\s+\p{Lu}[^|]+|[@＠][\p{Han}]+"
_I_LIVE = (
    r"(?:i|we)(?: (?:currently|now|still|also|actually))? (?:live|reside) (?:in|near|outside)",
    r"(?:i['’]?m|i am|we['’]re|we are)(?: currently| now)? (?:based|living|located) (?:in|near)",
    r"(?:i|we)(?:['’]ve| have) (?:lived|been living) in",
    r"(?:ich (?:wohne|lebe)|wir (?:wohnen|leben)|wohne) (?:in|bei)",
    r"(?:vivo|vivimos|resido) (?:en|em|a)|(?:moro|moramos) (?:em|no|na)|abito (?:a|in)",
    r"(?:j['’]habite|je vis|nous habitons|on habite) (?:à|a|en|au|sur)",
    r"(?:ik woon|we wonen|wij wonen) in|(?:jag|jeg) bor i|mieszkam we?|asun",
    r"(?:aku|saya|gue|gw) tinggal di|nakatira ako sa|я живу в|(?:انا|أنا) (?:ساكن|ساكنة|اعيش|أعيش) في",
)
_CLAUSE = rf"(?i)\b(?:{'|'.join(_I_LIVE)}) [^.!?;:()\n]{{2,40}}\??"
_VERB_LAST = r"[\p{Han}\p{Hangul}]{2,8}(?:に住んでい?(?:ます|る)|在住です|에 살아요|에 삽니다)"
_STATEMENT = rf"{_CLAUSE}|{_VERB_LAST}|\p{{L}}+['’]?[dt][ae] yaşıyorum|我住在\p{{Han}}{{2,6}}"
# A quotation, a supposition or a question says nothing of its author.
_NOT_OWN = (
    r"(?mi)^(?:>|&gt;|RT @).*|[\"“«][^\"”»]*[\"”»]"
    r"|\b(?:if|wish|when|pretend|say|think|si|se|wenn|should|can|do) \S+ \S+"
)
_HAS_STATEMENT = (
    "(?i)live|livi|resid|based|located|wohne|lebe|viv|mor[oa]|abit|je vis|woon|wonen| bor |mieszk|asun|"
    "tinggal|nakatira|живу|ساكن|عيش|住|살아|삽니|yaşıy"
)


class Description(OwnWord):
    """All of them are read as one text, in which the places compete."""

    name: ClassVar[str] = "description"
    fields: ClassVar = ("bio", "name", "flair", "text")
    usually_true: ClassVar[float] = 0.9

    @classmethod
    def digest(cls, corpus: Corpus) -> Digest | None:
        """Statements are taken out of the posts, or the words would give away the labels made from them."""
        fields = [name for name in cls.fields if corpus.filled[name]]
        return (
            Digest(partial(_descriptions, fields), _without_statements, is_read_whole=True)
            if fields
            else None
        )

    @classmethod
    def read(cls, data: AreaData | Context, labelled: pl.DataFrame) -> Profiles:
        """With the accounts that are only followed, which are labels for the ties."""
        if cls.name not in data.cache:
            accounts = [data.accounts.digested(cls.name).select("user", location="value")]
            if "bio" in data.accounts.followed.columns:
                accounts.append(data.accounts.followed.select("user", location="bio").drop_nulls())
            data.cache[cls.name] = Profiles.read(pl.concat(accounts), read_descriptions)
        return data.cache[cls.name]

    def locations(self, batch: AccountBatch) -> pl.DataFrame:
        return batch.digested(self.name).select("row", location="value")


def _descriptions(fields: list[str], posts: pl.DataFrame) -> pl.DataFrame:
    """One text for each account that says anything. What is likeliest to name the home comes first."""
    parts = [pl.DataFrame(schema={"row": pl.Int32, "value": pl.String})]
    if "text" in fields:
        parts.append(_statements(posts))
    for name in ("bio", "flair", "name"):
        if name in fields:
            given = posts.select("row", "time", value=name).drop_nulls("value")
            if not given["row"].is_unique().all():
                # A flair holds for one forum, so each counts. Of the others, the latest does.
                is_latest = pl.col("time").eq_missing(pl.col("time").max().over("row"))
                given = (
                    given.unique(["row", "value"])
                    if name == "flair"
                    else given.filter(is_latest).group_by("row").max()
                )
            if name == "name":
                given = given.filter(pl.col("value").str.contains(_IN_A_NAME))
                given = given.with_columns(pl.col("value").str.extract_all(_IN_A_NAME).list.join(_BETWEEN))
            parts.append(given.sort("row", "value").drop("time"))
    texts = pl.concat(parts).filter(pl.col("value") != "")
    if not texts["row"].is_unique().all():
        texts = texts.group_by("row").agg(pl.col("value").str.join(_BETWEEN))
    return texts.with_columns(posts=pl.lit(1, pl.UInt32))


def _statements(posts: pl.DataFrame) -> pl.DataFrame:
    """Each account's latest, in a form that a bio might have."""
    text = pl.col("text")
    own = posts.select("row", "time", "text", "is_repost").filter(
        text.str.contains(_HAS_STATEMENT), ~pl.col("is_repost")
    )
    said = own.select("row", "time", value=text.str.replace_all(_NOT_OWN, ".").str.extract_all(_STATEMENT))
    said = said.explode("value", empty_as_null=False).filter(~pl.col("value").str.ends_with("?"))
    latest = said.sort("time", "value", descending=True, nulls_last=True).unique(
        ["row", "value"], keep="first", maintain_order=True
    )
    return latest.group_by("row", maintain_order=True).head(_MOST_STATEMENTS).drop("time")


def _without_statements(posts: pl.DataFrame) -> pl.DataFrame:
    rows = posts["text"].str.contains(_HAS_STATEMENT).arg_true()
    if rows.is_empty():
        return posts
    return posts.with_columns(
        posts["text"].clone().scatter(rows, posts["text"][rows].str.replace_all(_STATEMENT, ""))
    )
