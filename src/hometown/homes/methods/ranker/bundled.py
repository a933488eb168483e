"""Regenerates the bundled models: python -m hometown.homes.methods.ranker.bundled FOLDER.

In its subfolders checkins, tweets and tracks, each corpus is NAME.parquet, with NAME_homes.csv and any
NAME_flats.csv, NAME_never_home.csv and NAME_works.csv. docs/data.md says where they come from.
"""

import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from hometown.core.models import Model
from hometown.core.partitions import in_memory
from hometown.homes.labels import read_labels
from hometown.homes.method import FIELDS
from hometown.homes.methods.ranker import crops
from hometown.homes.methods.ranker.augmentation import LabelledPosts
from hometown.homes.methods.ranker.estimate import estimate_homes
from hometown.homes.methods.ranker.network import BUNDLED, BUNDLED_RESIDENTS, BUNDLED_WORK
from hometown.homes.methods.ranker.training import Examples, fit_to_corpora, gather_examples
from hometown.io.posts.corpus import open_corpus
from hometown.io.posts.schema import LOCAL_TIME
from hometown.places import town_tags
from hometown.places.candidates import extract_places

SOURCES = ("checkins", "tweets", "tracks")
REAL_COORDINATES = ("nyc", "singapore", "california", "sandy")
_SURE = 0.8
_LABEL_FILES = {"homes": ("homes", "flats", "never_home"), "work": ("works",)}


def labelled_corpora(folder: Path) -> dict[str, Path]:
    """The files of posts by name, from a subfolder for each of `SOURCES`."""
    return {path.stem: path for source in SOURCES for path in sorted((folder / source).glob("*.parquet"))}


def label_files(posts: Path, kind: str = "homes") -> list[Path]:
    """The files that label a corpus's homes, or with the kind "work" its work places."""
    files = (posts.with_name(f"{posts.stem}_{name}.csv") for name in _LABEL_FILES[kind])
    return [file for file in files if file.exists()]


def train_on_corpora(
    folder: Path, *, kind: str = "homes", leave_out: Collection[str] = (), seed: int = 0
) -> Model:
    """A bundled model, or with `leave_out` one that never saw some corpora."""
    corpora = [path for name, path in labelled_corpora(folder).items() if name not in leave_out]
    examples = [_corpus_examples(path, kind) for path in corpora if label_files(path, kind)]
    return fit_to_corpora(examples, kind=kind, seed=seed)


@cache
def _corpus_examples(path: Path, kind: str) -> Examples:
    known = read_labels(label_files(path, kind), {})
    with open_corpus(path, FIELDS, {}) as corpus:
        return gather_examples(corpus.posts, extract_places(corpus.posts), known, kind=kind, seed=0)


def train_on_crops(folder: Path, *, kind: str, leave_out: Collection[str] = (), seed: int = 0) -> Model:
    """The bundled "residents" or "tags" model, or with `leave_out` one that never saw some corpora."""
    paths = labelled_corpora(folder)
    names = REAL_COORDINATES if kind == "residents" else (*REAL_COORDINATES, "jakarta", "kualalumpur")
    sources = [*(paths[name] for name in names if name not in leave_out), 0, 1, *[2] * (kind == "residents")]
    return crops.fit_classifier([_crop_examples(source, kind) for source in sources], kind=kind, seed=seed)


def with_known_homes(path: Path) -> LabelledPosts:
    """The accounts whose home is labelled, or else model-labelled from all their posts."""
    with open_corpus(path, FIELDS, {}) as corpus:
        posts = corpus.posts.table().sort(pl.all())
    found = estimate_homes(in_memory(posts)).accounts.filter(pl.col("probability") >= _SURE)
    labels = read_labels(label_files(path), {})
    known = pl.concat([labels, found.select(labels.columns).join(labels, on="user", how="anti")]).drop_nulls()
    posts = posts.join(known, on="user", how="semi", maintain_order="left")
    return LabelledPosts(posts.select("user", LOCAL_TIME, "lat", "lon"), known.sort("user"))


@cache
def _crop_examples(source: Path | int, kind: str) -> Examples:
    """Of a real corpus, or of the simulated town with this number."""
    corpus = with_known_homes(source) if isinstance(source, Path) else list(crops.simulated_towns())[source]
    examples = crops.resident_examples if kind == "residents" else crops.tag_examples
    return examples(corpus, np.random.default_rng(0))


if __name__ == "__main__":
    # Each model's examples are made with the bundled ones, so the order matters.
    train_on_crops(Path(sys.argv[1]), kind="tags").save(town_tags.BUNDLED)
    train_on_corpora(Path(sys.argv[1])).save(BUNDLED)
    train_on_corpora(Path(sys.argv[1]), kind="work").save(BUNDLED_WORK)
    train_on_crops(Path(sys.argv[1]), kind="residents").save(BUNDLED_RESIDENTS)
