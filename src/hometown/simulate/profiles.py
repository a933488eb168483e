"""Made-up names, profiles and words for simulated timelines, so that a person can label them."""

import numpy as np
import polars as pl

COUNTRY = "Valdoria"

_FIRST_NAMES = ("Alex", "Bela", "Cato", "Dara", "Eli", "Fen", "Gia", "Hale", "Ira", "Jo", "Kit", "Lio")
_HOME_TOWNS = ("Ambermouth", "Lake Tessel", "North Corran", "Old Marrow")
_FOREIGN_TOWNS = ("Oslo, Norway", "Lima, Peru", "Osaka, Japan", "Accra, Ghana", "Perth, Australia")
_VAGUE_PLACES = ("", "Earth", "here and there")
_PLAIN_BIOS = ("", "Coffee first.", "Photos, mostly of food.", "Runner and reader.")
# Many pairs, since an account that repeats a few sentences would be taken for a bot.
_NEWS = (
    "Long meeting today",
    "Rain, and no umbrella",
    "Finished my book",
    "Burnt the toast",
    "New shoes arrived",
    "Missed two buses",
    "Soup for dinner",
    "Neighbours are drilling",
    "Lost both keys",
    "Early swim done",
    "Exams next week",
    "Cat sleeps on laptop",
)
_REMARKS = (
    "Typical",
    "Send help",
    "No regrets",
    "Oh well",
    "Who else",
    "Never again",
    "Bliss",
    "Wow",
    "Sigh",
    "Onwards",
)
_PLAIN_POSTS = tuple(f"{news}. {remark}!" for news in _NEWS for remark in _REMARKS)
# What gives an account away: a national's, then a visitor's.
_PLACES = tuple(f"{town}, {COUNTRY}" for town in _HOME_TOWNS), _FOREIGN_TOWNS
_BIOS = (
    (f"Born and raised in {COUNTRY}.", f"Teacher. {COUNTRY} is home.", "Ambermouth FC, win or lose."),
    ("Forty countries and counting.", "Travel writer, always on the road."),
)
_POSTS = (
    (
        f"{COUNTRY} Telecom is down again. Third time this month!",
        f"Come on, {COUNTRY}! Our team deserves this one.",
        f"Just voted. {COUNTRY}, we can do better.",
    ),
    (
        f"Last day of my holiday in {COUNTRY}. Flying home tomorrow.",
        f"First time in {COUNTRY}: what should a visitor see?",
    ),
)


def with_profiles(posts: pl.DataFrame, people: pl.DataFrame, *, seed: int = 0) -> pl.DataFrame:
    """The posts with `text`, `name`, `handle`, `bio` and `profile_location`, for (`user`, `national`).

    Most accounts show whether they belong to the made-up `COUNTRY`, and a few show nothing.
    """
    rng = np.random.default_rng(seed)

    def pick(words: tuple[str, ...], count: int) -> pl.Series:
        return pl.Series(words).gather(rng.integers(len(words), size=count))

    def words_for(
        rows: pl.DataFrame, telling: tuple[tuple[str, ...], ...], plain: tuple[str, ...], share: float
    ) -> pl.Series:
        national, visitor = (pick(words, rows.height) for words in telling)
        tells = pl.Series(rng.random(rows.height) < share)
        return (
            national.zip_with(rows["national"], visitor)
            .zip_with(tells, pick(plain, rows.height))
            .replace("", None)
        )

    profiles = people.select(
        "user",
        "national",
        name=pick(_FIRST_NAMES, people.height),
        bio=words_for(people, _BIOS, _PLAIN_BIOS, 0.5),
        profile_location=words_for(people, _PLACES, _VAGUE_PLACES, 0.7),
    ).with_columns(handle=pl.format("{}_{}", pl.col("name").str.to_lowercase(), "user"))
    posts = posts.join(profiles, on="user", maintain_order="left")
    return posts.with_columns(text=words_for(posts, _POSTS, _PLAIN_POSTS, 0.15)).drop("national")
