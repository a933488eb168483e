"""A made-up corpus like Bluesky's: posts and bios, with no location field and no geotags.

The towns are real. The people and their words are not, and the rates are assumptions.
"""

import numpy as np
import polars as pl

from hometown.simulate.regions import TOWNS, simulate_region

_INTERESTS = pl.Series(["Teacher", "Nurse", "Illustrator", "Keen cyclist", "Reads too much", "Bakes bread"])
_WAYS = (  # the share of the accounts that write so, and the end of their bio
    (0.08, "📍 {town}, {state}"),
    (0.06, "Based in {town}"),
    (0.03, "{former} → {town}"),
    (0.03, "Living in {state}"),
    (0.03, "Born in {former}"),
    (0.77, "Opinions my own"),
)


def simulate_bios(people: int, *, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The posts (`user`, `time`, `text`, `bio`), and each account's true `state`.

    One bio in five names the home. A few name only a town that the person has left.
    """
    rng, region = np.random.default_rng([seed, 3]), simulate_region(people, posts_each=20, seed=seed)
    towns = TOWNS.select("station", town="name", state="region")
    homes = region.homes.join(towns, on="station", maintain_order="left").with_columns(
        former=towns["town"][rng.integers(towns.height, size=people)],
        interest=_INTERESTS[rng.integers(len(_INTERESTS), size=people)],
    )
    shares, endings = zip(*_WAYS, strict=True)
    bios = [
        f"{person['interest']}. {endings[way].format(**person)}"
        for person, way in zip(homes.to_dicts(), rng.choice(len(endings), people, p=shares), strict=True)
    ]
    posts = region.posts.select("user", "time", "text").join(
        homes.select("user", bio=pl.Series(bios)), on="user", maintain_order="left"
    )
    return posts, homes.select("user", "state")
