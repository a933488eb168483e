"""The bundled classifier. To make it again: python -m hometown.nationals.bundled FOLDER_OF_LABELLED_TABLES

It is fitted to the Panama and Costa Rica tables of Quijano and Gil-Herrera (doi:10.5281/zenodo.7254534).
"""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hometown.core.files import find_files
from hometown.core.models import Model, load_model
from hometown.core.notes import note
from hometown.nationals.accounts import read_accounts
from hometown.nationals.classifier import Belief, Classifier, Floats
from hometown.nationals.columns import INTERACTIONS, LABEL
from hometown.nationals.features import FEATURES, feature_matrix
from hometown.nationals.likeness import TRAITS, describe_corpus

MODEL_FILE = Path(__file__).with_name("bundled.model")

# A country's weights are common ones plus its own; these are the variances of each, intercept first.
_COMMON = np.diag([2.0, *(0.4 * feature.travels for feature in FEATURES.values())]) ** 2
_OWN = np.diag([0.35, *(0.05 if feature.travels else 0.15 for feature in FEATURES.values())]) ** 2
_SHARED_ROWS = 3


def bundled_classifier(*, blind_to: pl.DataFrame | None = None) -> Classifier:
    """The bundled classifier, less any country that it learnt from and the given accounts come from.

    That keeps the published labels from counting twice, or from being both fitted and scored.
    """
    model = load_model(MODEL_FILE)
    classifier = Classifier.from_model(model)
    if blind_to is None:
        return classifier
    countries, checksums = model.settings["countries"], _checksums(blind_to)
    seen = [np.isin(model.arrays[f"checksums_{name}"], checksums).sum() >= _SHARED_ROWS for name in countries]
    for name in np.compress(seen, countries):
        note(f"The bundled model learnt from these very accounts ({name}), so it starts without them.")
    without = sum(int(left_out) << bit for bit, left_out in enumerate(seen))
    belief = Belief(model.arrays["weights_without"][without], model.arrays["doubt_without"][without])
    return replace(classifier, belief=belief)


def _checksums(accounts: pl.DataFrame) -> NDArray[np.uint32]:
    """A CRC of each busy account's counts. Quiet accounts look alike in every country."""
    counts = accounts.select("posts", *INTERACTIONS).filter(pl.sum_horizontal(INTERACTIONS) >= 50)
    rows = np.ascontiguousarray(counts.to_numpy(), "<i8")
    return np.unique(np.array([zlib.crc32(row.tobytes()) for row in rows], np.uint32))


def _next_country(countries: Sequence[tuple[Floats, NDArray[np.bool_]]]) -> Belief:
    """What some countries' designs and labels lead one to expect of another country's weights."""
    blocks, width = len(countries) + 1, len(_OWN)
    doubt = np.kron(np.ones((blocks, blocks)), _COMMON) + np.kron(np.eye(blocks), _OWN)
    joint = Belief(np.zeros(blocks * width), doubt)
    if countries:
        designs = [np.kron(np.eye(blocks)[block], design) for block, (design, _) in enumerate(countries, 1)]
        joint = joint.refined(np.vstack(designs), np.concatenate([labels for _, labels in countries]))
    return Belief(joint.weights[:width], joint.doubt[:width, :width])


def fit_bundled(tables: dict[str, pl.DataFrame]) -> Model:
    """The classifier of all the countries, and its belief without each subset of them."""
    values = np.vstack([feature_matrix(table) for table in tables.values()])
    each = [describe_corpus(table, "partners") for table in tables.values()]
    corpus = each[0] | {name: float(np.mean([measured[name] for measured in each])) for name in TRAITS}
    blank = Classifier(_next_country([]), values.mean(axis=0), np.cov(values.T), corpus)
    countries = [(blank.design(table), table[LABEL].to_numpy()) for table in tables.values()]
    beliefs = [
        _next_country([country for bit, country in enumerate(countries) if not without >> bit & 1])
        for without in range(2 ** len(tables))
    ]
    model = replace(blank, belief=beliefs[0]).to_model()
    model.settings["countries"] = list(tables)
    model.arrays["weights_without"], model.arrays["doubt_without"] = map(np.array, zip(*beliefs, strict=True))
    model.arrays.update({f"checksums_{name}": _checksums(table) for name, table in tables.items()})
    return model


if __name__ == "__main__":
    fit_bundled({file.stem: read_accounts(file, {}) for file in find_files(sys.argv[1])}).save(MODEL_FILE)
