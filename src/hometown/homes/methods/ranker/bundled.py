"""Regenerates the bundled models: python -m hometown.homes.methods.ranker.bundled FOLDER.

In its subfolders checkins, tweets and tracks, each corpus is NAME.parquet, with NAME_homes.csv and any
NAME_flats.csv, NAME_never_home.csv and NAME_works.csv. docs/home-methods.md says where they come from.
"""

import sys
from collections.abc import Collection
from functools import cache
from pathlib import Path

from hometown.core.models import Model
from hometown.homes.labels import read_labels
from hometown.homes.method import FIELDS
from hometown.homes.methods.ranker.network import BUNDLED, BUNDLED_WORK
from hometown.homes.methods.ranker.training import Examples, fit_to_corpora, gather_examples
from hometown.io.posts.corpus import open_corpus
from hometown.places.candidates import extract_places

SOURCES = ("checkins", "tweets", "tracks")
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


if __name__ == "__main__":
    train_on_corpora(Path(sys.argv[1])).save(BUNDLED)
    train_on_corpora(Path(sys.argv[1]), kind="work").save(BUNDLED_WORK)
